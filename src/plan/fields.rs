//! Finds labelled fields in Markdown, as people and agents write them.
//!
//! A label is English, Turkish or both, as a heading or before a colon. Inside a code fence or a quotation it is text.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{markdown, pattern};

pub struct Label {
    pub english: &'static str,
    pub turkish: &'static str,
    /// Its value may run over several lines between quotation marks.
    pub is_quotation: bool,
    /// Set for a field of a model's answer, with the other names that models give it. Where such a field is not found
    /// in the usual forms, looser ones count.
    pub loose_names: Option<&'static [&'static str]>,
}

pub const fn label(english: &'static str, turkish: &'static str) -> Label {
    Label { english, turkish, is_quotation: false, loose_names: None }
}

impl Label {
    pub const fn or_loosely(self, other_names: &'static [&'static str]) -> Self {
        Self { loose_names: Some(other_names), ..self }
    }
}

#[derive(Debug)]
pub struct Section {
    /// An index into the labels that were looked for.
    pub label: usize,
    pub line: usize,
    pub text: String,
}

/// The labelled sections in order. Where headings alone give every label, a line such as `Goal: x` is text.
pub fn sections(source: &str, labels: &[Label]) -> Vec<Section> {
    let missing = |sections: &[Section]| -> Vec<usize> {
        (0..labels.len()).filter(|label| sections.iter().all(|section| section.label != *label)).collect()
    };
    let by_heading = split(source, labels, true, &[]);
    if missing(&by_heading).is_empty() {
        return by_heading;
    }
    let usual = split(source, labels, false, &[]);
    let mut loose = missing(&usual);
    loose.retain(|label| labels[*label].loose_names.is_some());
    if loose.is_empty() { usual } else { split(source, labels, false, &loose) }
}

/// Whether `text`, written under a heading, would be read back as anything but itself.
pub fn needs_quoting(text: &str) -> bool {
    text.lines().any(|line| line.trim_start().starts_with(['#', '>']) || markdown::is_fence(line))
}

/// A Markdown quotation; empty for no text.
pub fn quote(text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let line = |line: &str| if line.is_empty() { ">".to_owned() } else { format!("> {line}") };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The value of a field: without its quotation marks if all of it is quoted, and empty for `none`.
pub fn value(text: &str) -> String {
    if matches!(&*fold(text), "none" | "yok") {
        return String::new();
    }
    let inner = |line: &str| line.strip_prefix('>').map(|rest| rest.strip_prefix(' ').unwrap_or(rest).to_owned());
    text.split('\n').map(inner).collect::<Option<Vec<_>>>().map_or_else(|| text.to_owned(), |lines| lines.join("\n"))
}

/// The items of a list. An indented line goes on with the item above it.
pub fn items(text: &str) -> Vec<String> {
    static BOX: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[[ xX]\]\s+"));
    let mut items: Vec<String> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        match (markdown::list_item(line), items.last_mut()) {
            (Some(item), _) => items.push(BOX.replace(item.text, "").trim().to_owned()),
            (None, Some(last)) if line.starts_with([' ', '\t']) => last.extend([" ", line.trim()]),
            (None, _) => items.push(line.trim().to_owned()),
        }
    }
    items
}

/// The labels at the positions `loose` count in their looser forms too.
fn split(source: &str, labels: &[Label], headings_only: bool, loose: &[usize]) -> Vec<Section> {
    let spellings: Vec<_> = labels.iter().map(spellings).collect();
    let mut sections: Vec<Section> = Vec::new();
    let lines: Vec<_> = source.lines().collect();
    let mut kinds = markdown::fences(&lines);
    let last_quotation_end = lines.iter().rposition(|line| ends_quotation(line));
    let mut is_quoted = false;
    let mut is_first_quotation = true;
    for (index, line) in lines.iter().copied().enumerate() {
        let skip = is_quoted || kinds[index].is_code() || (headings_only && markdown::loose_heading(line).is_none());
        let label = || labelled(line, &spellings).or_else(|| loosely_labelled(line, labels, loose));
        match (if skip { None } else { label() }, sections.last_mut()) {
            (Some((label, rest)), _) => sections.push(Section { label, line: index + 1, text: rest.to_owned() }),
            (None, Some(section)) => section.text.extend(["\n", line]),
            (None, None) => {}
        }
        let opens = |section: &Section| {
            let text = section.text.trim_start();
            labels[section.label].is_quotation
                && text.starts_with(['"', '“', '«'])
                && !text.contains('\n')
                && text.matches(QUOTATION_MARKS).count() % 2 == 1
        };
        if !is_quoted {
            is_quoted =
                !line.trim().is_empty() && last_quotation_end > Some(index) && sections.last().is_some_and(opens);
        } else if ends_quotation(line) {
            is_quoted = false;
            // A fence ends with the quotation that holds it. A field stands once, so one more reading is enough.
            if is_first_quotation {
                is_first_quotation = false;
                kinds.truncate(index + 1);
                kinds.extend(markdown::fences(&lines[index + 1..]));
            }
        }
    }
    for section in &mut sections {
        let quoted = section.text.trim_start().starts_with('>');
        let blank = |c: char| if quoted { c == '\n' } else { c.is_whitespace() };
        section.text = section.text.trim_start().trim_end_matches(blank).to_owned();
    }
    sections
}

const QUOTATION_MARKS: [char; 5] = ['"', '“', '”', '«', '»'];

fn ends_quotation(line: &str) -> bool {
    line.trim_end().trim_end_matches('.').ends_with(QUOTATION_MARKS) && line.matches(QUOTATION_MARKS).count() % 2 == 1
}

/// The label that opens a line, and the text after it.
fn labelled<'a>(line: &'a str, spellings: &[[String; 4]]) -> Option<(usize, &'a str)> {
    let line = line.trim();
    let (head, rest) = line.split_once([':', '：']).unwrap_or((line, ""));
    let marked = head.len() < line.len() || markdown::loose_heading(line).is_some() || line.ends_with("**");
    if !marked || head.len() > 120 || head.contains(['>', '"', '“']) {
        return None;
    }
    let name = fold(head.trim_start_matches(|c: char| !c.is_alphabetic()));
    let label = spellings
        .iter()
        .position(|known| known.contains(&name))
        .or_else(|| super::bilingual::position(head, spellings))?;
    let close = ["**", "__"].into_iter().find(|mark| head.matches(mark).count() % 2 == 1);
    Some((label, close.and_then(|mark| rest.strip_prefix(mark)).unwrap_or(rest).trim()))
}

/// As in `1. Outcome - done`, `**Outcome** done`, `| Outcome | done |`, `Final verdict: approve`, or a name alone.
fn loosely_labelled<'a>(line: &'a str, labels: &[Label], wanted: &[usize]) -> Option<(usize, &'a str)> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?i)^[^\p{L}>"“]*(?:(?:final|overall|review|my) )?(?<name>[a-z][a-z ]{1,40}?)(?: \([^)]*\))?"#,
            r"(?:[*_`]*(?:\s*[:：|—–]|\s+-\s|\s*$)(?:\*\*\s|\*\*$)?|\.?\*\*\s)(?<rest>.*)"
        ))
    });
    if wanted.is_empty() {
        return None;
    }
    let found = FORM.captures(line.trim())?;
    let rest = found.name("rest")?.as_str().trim_end_matches('|').trim();
    let is_bullet = markdown::list_item(line).is_some_and(|item| !item.is_numbered);
    if is_bullet && rest.is_empty() {
        return None;
    }
    let name = fold(&found["name"]);
    let is_named = |label: &Label| {
        let mut names = label.loose_names.into_iter().flatten().chain([&label.english]);
        names.any(|known| fold(known).trim_end_matches('s') == name.trim_end_matches('s'))
    };
    Some((wanted.iter().copied().find(|label| is_named(&labels[*label]))?, rest))
}

fn spellings(label: &Label) -> [String; 4] {
    let english = fold(label.english);
    let turkish = fold(label.turkish);
    [format!("{english}{turkish}"), format!("{turkish}{english}"), english, turkish]
}

/// Only the letters and digits, in lower case and without Turkish marks.
pub(super) fn fold(text: &str) -> String {
    let plain = |c| match c {
        'ı' => 'i',
        'ç' => 'c',
        'ğ' => 'g',
        'ö' => 'o',
        'ş' => 's',
        'ü' => 'u',
        other => other,
    };
    text.chars().flat_map(char::to_lowercase).filter(|c| c.is_alphanumeric()).map(plain).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LABELS: &[Label] = &[label("Goal", "Hedef"), label("Evidence", "Kanıt")];

    #[test]
    fn labels_are_found_however_they_are_dressed() {
        for source in [
            "Evidence: x",
            "## evidence\n\nx\n",
            "2. **Evidence:** x",
            "- **Evidence** (Kanıt): x",
            "KANIT / EVİDENCE: x",
            "**Evidence**\nx",
        ] {
            let found = sections(source, LABELS);
            assert_eq!(found.iter().map(|s| (s.label, &*s.text)).collect::<Vec<_>>(), [(1, "x")], "{source}");
        }
    }

    #[test]
    fn fenced_and_quoted_labels_are_text() {
        let found = sections("Goal: a\n```\nEvidence: b\n```\n> Evidence: c\nThe evidence: d", LABELS);
        assert_eq!(found.len(), 1);
    }

    #[test]
    fn only_a_fence_hides_a_label() {
        for source in [
            "Goal: a\n\n        Evidence: b",
            "Goal: a\n<details>\nEvidence: b",
            "Goal: a\n<!--\nEvidence: b\n-->",
            "Goal: a\n~~~gone~~~\nEvidence: b",
            "Goal: a\n- b\n  ```\nGoal: c\n  ```\nEvidence: d",
        ] {
            assert_eq!(sections(source, LABELS).iter().map(|s| s.label).collect::<Vec<_>>(), [0, 1], "{source}");
        }
    }

    #[test]
    fn a_fence_ends_with_the_quotation_that_holds_it() {
        let labels = [Label { is_quotation: true, ..label("Words", "Söz") }, label("Goal", "Hedef")];
        assert_eq!(sections("Words: \"a\n```\nb\"\nGoal: c", &labels).len(), 2);
    }

    #[test]
    fn an_answers_labels_count_in_looser_forms() {
        let labels = [label("Risks", "Riskler").or_loosely(&["Concerns"])];
        for source in [
            "4. Risks - x",
            "**Risks** — x",
            "**4. Risks** x",
            "| **Risks** | x |",
            "Risk: x",
            "**Overall risks:** x",
            "Risks\nx",
            "### Concerns (1)\nx",
        ] {
            let found = sections(source, &labels);
            assert_eq!(found.iter().map(|section| &*section.text).collect::<Vec<_>>(), ["x"], "{source}");
        }
    }

    #[test]
    fn a_looser_form_is_text_beside_the_usual_one_or_in_a_brief() {
        let labels = [label("Risks", "Riskler").or_loosely(&[]), label("Goal", "Hedef")];
        let found = sections("Risks: a\nRisks - b\nGoal - c", &labels);
        assert_eq!(found.iter().map(|section| &*section.text).collect::<Vec<_>>(), ["a\nRisks - b\nGoal - c"]);
    }
}
