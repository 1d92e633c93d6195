//! The digest as text, and its short form.

use super::rows::{self, Detail, Row, Tone};
use super::{outline, race};
use crate::ops::digest::{Digest, Entry, Need};
use crate::text;

/// The short form has every grave admission, and this many of each other kind.
const MOST_OF_A_KIND: usize = 4;

pub fn page(digest: &Digest, detail: Detail) -> String {
    let mut lines = vec![outline::headline(digest)];
    for section in outline::sections(digest) {
        lines.push(format!("\n{}\n{}", section.heading, "-".repeat(section.heading.len())));
        let mut needs_a_gap = false;
        for entry in section.entries {
            let rows = rows::of(entry, detail);
            if needs_a_gap {
                lines.push(String::new());
            }
            lines.push(format!("{}  {}  ({})", entry.id, title(entry), rows::facts(entry, !rows.is_empty())));
            lines.extend(rows.iter().map(line));
            needs_a_gap = !rows.is_empty() && section.need != Need::Later;
        }
    }
    let closing = outline::closing(digest);
    if !closing.is_empty() {
        lines.push(format!("\n{}", closing.join("\n")));
    }
    lines.join("\n")
}

/// The end of a run, which has already said where each package is. `None` if that is all there is to say.
pub fn short_form(digest: &Digest) -> Option<String> {
    let mut lines = Vec::new();
    for entry in digest.entries.iter().filter(|entry| entry.need != Need::Cancelled) {
        let rows = short_rows(entry);
        if rows.is_empty() && !matches!(entry.need, Need::Read | Need::Skim) {
            continue;
        }
        let mut facts = vec![outline::words(entry.need).1.to_owned()];
        if entry.commit.is_some() {
            facts.extend(rows::criteria_shown(entry).map(|count| format!("shown: {count}")));
        }
        if entry.lines_to_read() > 0 {
            facts.push(format!("read {}", rows::share(entry)));
        }
        lines.push(format!("{}  {}  ({})", entry.id, title(entry), facts.join("; ")));
        lines.extend(rows.iter().map(line));
    }
    if lines.is_empty() && !digest.entries.iter().any(|entry| entry.stage.has_passed()) {
        return None;
    }
    lines.insert(0, format!("Digest of {}", outline::headline(digest)));
    if lines.len() > 1 {
        lines.push("`git dual digest` has the evidence and the lines to read.".into());
    }
    Some(lines.join("\n"))
}

fn short_rows(entry: &Entry) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    let mut more = 0;
    for row in rows::admissions(entry) {
        if row.tone == Tone::Grave || rows.iter().filter(|kept| kept.label == row.label).count() < MOST_OF_A_KIND {
            rows.push(row);
        } else {
            more += 1;
        }
    }
    if more > 0 {
        let text = format!("and {more} more, which `git dual digest {}` lists", entry.id);
        rows.push(Row { label: "", text, tone: Tone::Plain });
    }
    rows.extend(race::decision(entry));
    rows
}

fn title(entry: &Entry) -> String {
    text::clip(&rows::plain(&entry.title), 200)
}

fn line(row: &Row) -> String {
    format!("  {:9}  {}", row.label, row.text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::digest::Stage;

    fn without_criteria(need: Need) -> Digest {
        let commit = Some("3f1c09ab2e".to_owned().into());
        let entry = Entry { title: "Trim names".into(), stage: Stage::Sealed, need, commit, ..Entry::default() };
        Digest { entries: vec![entry], earlier: 0, is_being_landed: false }
    }

    #[test]
    fn the_short_form_counts_no_criteria_where_there_are_none() {
        let text = short_form(&without_criteria(Need::Skim)).unwrap();
        assert!(text.contains("Trim names  (to skim)"), "{text}");
    }

    #[test]
    fn the_page_counts_no_criteria_where_there_are_none() {
        let text = page(&without_criteria(Need::Clear), Detail::Brief);
        assert!(text.contains("Trim names  (sealed as 3f1c09ab2e; 0 lines)"), "{text}");
    }
}
