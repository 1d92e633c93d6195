//! Labels that give two names, such as `Kapsam / Yazma kapsamı` or `Ziel / Goal`.

use super::fields::fold;

const SHORTEST_NAME: usize = 4;
const MOST_WORDS: usize = 4;

/// The one label that `head` stands for. Each label is given as its folded spellings.
pub(super) fn position<const N: usize>(head: &str, labels: &[[String; N]]) -> Option<usize> {
    let head = head.trim_start_matches(|c: char| !c.is_alphabetic());
    let parts: Vec<_> = head.split(['/', '／', '|', '(', ')']).filter(|part| !fold(part).is_empty()).collect();
    if !(2..=3).contains(&parts.len()) {
        return None;
    }
    let names: Vec<_> = parts.iter().map(|part| fold(part)).collect();
    let are_short_forms = |spellings: &[String; N]| {
        names.iter().all(|name| name.len() >= SHORTEST_NAME && spellings.iter().any(|full| full.contains(name)))
    };
    // Only a slash between spaces vouches for a name that we do not know: `docs/goal` is a path, and `Goal (old)` a remark.
    let is_translated = head.matches(" / ").count() + 1 == parts.len()
        && parts.iter().all(|part| part.split_whitespace().count() <= MOST_WORDS);
    let is_named = |spellings: &[String; N]| is_translated && names.iter().any(|name| spellings.contains(name));
    let mut found = (0..labels.len()).filter(|label| are_short_forms(&labels[*label]) || is_named(&labels[*label]));
    found.next().filter(|_| found.next().is_none())
}

#[cfg(test)]
mod tests {
    use crate::plan::brief::LABELS;
    use crate::plan::fields::sections;

    #[test]
    fn two_names_give_one_label_only_if_they_agree() {
        for (line, expected) in [
            ("- Kapsam / Yazma kapsamı: src", Some("Write scope")),
            ("## KAPSAM/YAZMA KAPSAMI", Some("Write scope")),
            ("3. **Scope** (Kapsam): src", Some("Write scope")),
            ("**Ziel / Goal:** x", Some("Goal")),
            ("完成标准 / Done when：x", Some("Done when")),
            ("Goal / Evidence: x", None),
            ("- docs/goal: x", None),
            ("Evidence (from the log): x", None),
            ("Out of scope / Kapsam dışı: x", None),
            ("This is what we would call a target / goal: x", None),
        ] {
            let found = sections(line, &LABELS).first().map(|section| LABELS[section.label].english);
            assert_eq!(found, expected, "{line}");
        }
    }
}
