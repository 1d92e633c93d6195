//! The risks and questions in the reports of all rounds. A later report that leaves one out does not take it back.

use std::sync::LazyLock;

use regex::Regex;

use crate::plan::{Report, breaking};
use crate::seal::account::Remark;
use crate::text::{self, markdown, pattern};

const MOST_IN_A_ROUND: usize = 40;
const LONGEST: usize = 2000;

/// `reports` has each round's number and text, oldest first.
pub fn risks(reports: &[(u32, String)], is_read_only: bool) -> Vec<Remark> {
    of_all_rounds(reports, |answer| {
        let report = Report::parse(answer);
        let mut risks = items(&breaking::with_headings_joined(&report.risks()));
        let admission = if is_read_only { report.admission_of_a_reader() } else { report.admission() };
        let questions = report.questions();
        // Agents put a warning under Outcome as readily as under Risks.
        let elsewhere = breaking::warnings(answer).into_iter().flat_map(|line| items(&line));
        for words in elsewhere.chain(admission) {
            let is_known = |known: &String| known.contains(&words) || (words.contains(known) && is_grave(known));
            if !risks.iter().chain(&questions).any(is_known) {
                risks.push(words);
            }
        }
        risks
    })
}

pub fn questions(reports: &[(u32, String)]) -> Vec<Remark> {
    of_all_rounds(reports, |answer| Report::parse(answer).questions())
}

/// Whether a risk speaks of harm, or of work that is not real. This only orders the risks: all are shown.
pub fn is_grave(risk: &str) -> bool {
    static GRAVE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix-u) \b(?: break(?:s|ing)? | broken? | incompatib\w+ | irreversibl\w+ | destructive | data[\ -]loss
            | los(?:es?|t|ing)\ (?:\w+\ )?data | corrupt\w* | security | vulnerab\w+ | insecure | injection | leak\w*
            | hard-?cod\w+ | stub(?:s|bed)? | placeholder | fake[sd]? | untested | unverified | unfinished
            | not\ (?:been\ |yet\ )?(?:tested|verified|implemented|finished|done|run)
            | (?:could|did)(?:\ not|n't)\ (?:test|verify|run|finish|implement)
            | no\ longer | not\ backwards?[\ -]compatible )\b",
        )
    });
    breaking::is_affirmed(&GRAVE, risk)
}

fn of_all_rounds(reports: &[(u32, String)], read: impl Fn(&str) -> Vec<String>) -> Vec<Remark> {
    let mut remarks: Vec<Remark> = Vec::new();
    for (round, answer) in reports {
        for text in bounded(read(answer)) {
            remarks.retain(|earlier| earlier.text != text);
            remarks.push(Remark { round: *round, text });
        }
    }
    remarks
}

/// A long item is cut into several, so that its end is kept. Past the limit, grave ones stay and the rest are counted.
fn bounded(items: Vec<String>) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for item in &items {
        let mut piece = String::new();
        for word in item.split_whitespace() {
            if piece.len() > LONGEST {
                pieces.push(text::one_line(&std::mem::take(&mut piece)));
            }
            piece.extend([&*text::clip(word, LONGEST), " "]);
        }
        pieces.push(text::one_line(&piece));
    }
    if pieces.len() > MOST_IN_A_ROUND {
        pieces.sort_by_cached_key(|piece| !is_grave(piece));
        let more = pieces.split_off(MOST_IN_A_ROUND).len();
        pieces.push(format!("and {more} more, which only this round's report has"));
    }
    pieces
}

/// The items of a list, or the paragraphs of prose, each on one line.
fn items(field: &str) -> Vec<String> {
    let mut items = vec![String::new()];
    for line in field.lines() {
        let item = markdown::list_item(line);
        if item.is_some() || line.trim().is_empty() {
            items.push(String::new());
        }
        if let Some(last) = items.last_mut() {
            last.extend([item.map_or(line, |item| item.text), " "]);
        }
    }
    items.iter().map(|item| text::one_line(item)).filter(|item| !item.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn risks_of(answers: &[&str]) -> Vec<String> {
        let reports: Vec<_> = (1..).zip(answers.iter().map(|answer| (*answer).to_owned())).collect();
        risks(&reports, false).iter().map(|risk| format!("{} {}", risk.round, risk.text)).collect()
    }

    #[test]
    fn no_round_loses_a_risk() {
        for (answers, expected) in [
            (&["Risks: BREAKING: old imports fail", "Risks: none"][..], &["1 BREAKING: old imports fail"][..]),
            (&["Risks:\n- slow\n- big\n  too", "Risks: slow"], &["1 big too", "2 slow"]),
            (&["Risks: it is\r\nslow\r\n\r\nand big"], &["1 it is slow", "1 and big"]),
            (&["Outcome: done. BREAKING: add is gone\nRisks: none"], &["1 Outcome: done. BREAKING: add is gone"]),
            (&["All set.\n- This is a breaking change."], &["1 This is a breaking change."]),
            (&["Outcome: done, with no breaking changes\nRisks: none"], &[]),
        ] {
            assert_eq!(risks_of(answers), expected, "{answers:?}");
        }
    }

    #[test]
    fn a_heading_of_breaking_changes_stands_for_what_is_under_it() {
        let both = &["1 Breaking changes: a", "1 Breaking changes: b"][..];
        for (answer, expected) in [
            ("Breaking changes:\n- a\n- b\nRisks: none", both),
            ("## Breaking changes\r\n\r\n- a\r\n\r\n- b\r\n\r\nThanks!", both),
            ("Risks:\n- **Breaking changes:**\n  - a\n- slow", &["1 Breaking changes: a", "1 slow"]),
            ("BREAKING:\nadd is\ngone\n\nThanks!", &["1 BREAKING: add is gone"]),
            ("Breaking changes: none", &[]),
            ("Outcome: done. **Breaking changes:** None.", &[]),
            ("## Breaking changes\n\nNone.\n\n## Risks\n\nnone", &[]),
            ("Risks:\n- Breaking changes: none\n- slow", &["1 slow"]),
            ("Breaking changes: none, but add is gone", &["1 Breaking changes: none, but add is gone"]),
        ] {
            assert_eq!(risks_of(&[answer]), expected, "{answer}");
        }
    }

    #[test]
    fn a_flood_of_risks_does_not_push_out_a_grave_one() {
        let many: String = (0..500).map(|number| format!("- item {number}\n")).collect();
        let long = "word ".repeat(50_000);
        for flood in [many, long] {
            let risks = risks_of(&[&format!("Risks:\n{flood} and it loses data")]);
            assert!(risks.len() <= MOST_IN_A_ROUND + 1 && risks[0].ends_with("it loses data"));
        }
    }

    #[test]
    fn a_denial_is_not_grave() {
        for (risk, expected) in [
            ("BREAKING: old imports fail", true),
            ("The Windows path is not tested.", true),
            ("No new dependency, but this breaks the old flag", true),
            ("No breaking changes; a non-breaking addition that doesn't break callers", false),
            ("Slightly slower on large files", false),
        ] {
            assert_eq!(is_grave(risk), expected, "{risk}");
        }
    }
}
