//! Reads a reviewer's answer: its findings, and a verdict that agrees with them.
//!
//! Prose around the findings is dropped only if it is known to be harmless. Otherwise it becomes a note.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Severity;
use crate::plan::Answer;
use crate::plan::nothing::{after_nothing, has_caveat, is_harmless, says_nothing, without_nothing};
use crate::text::{self, markdown, pattern};

const SEVERITIES: &str = "critical|moderate|minor|note";
/// These are common words too, so they count only where they are set off as a label.
const OTHER_SEVERITIES: &str = "blocker|high|major|medium|low|nit|nitpick|suggestion|info";
const APPROVES: &str = "approved?|accept(?:ed)?|lgtm|looks good(?: to me)?";
const REJECTS: &str = "reject(?:ed)?|request(?:ing)? changes|changes (?:are )?(?:requested|required|needed)|\
    needs (?:changes|work)|(?:do not|cannot|not) approved?";

#[derive(Debug, PartialEq)]
pub struct Remark {
    pub severity: Severity,
    pub path: Option<String>,
    pub lines: Option<(usize, usize)>,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Approve,
    /// As in "approve once the leak is fixed".
    ApproveIf,
    Reject,
}

/// The error is for the reviewer to read.
pub fn remarks(answer: &str) -> Result<Vec<Remark>, String> {
    static VERDICT_IN_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([.;!]) +([*_]*Verdict[*_]*:)"));
    let source = VERDICT_IN_LINE.replace_all(answer, "$1\n$2");
    let answer = Answer::parse(&source, &["Findings", "Verdict"]);
    let findings = answer.written("Findings");
    let conclusion = answer.written("Verdict");
    let verdict = conclusion.map_or_else(|| closing_verdict(&source), verdict);
    let verdict = verdict.ok_or("end with the heading `## Verdict`, and under it `approve` or `reject`")?;

    let mut remarks = Vec::new();
    let mut prose = Vec::new();
    let is_none = findings.is_some_and(|findings| after_nothing(findings).is_some());
    for block in blocks(findings.unwrap_or(&source)) {
        match block.remark(block.is_item && findings.is_some() && !is_none) {
            Some(remark) => remarks.push(remark),
            None if is_aside(&block.text) => {}
            None => prose.push(block),
        }
    }
    // What stands in the place of a finding may be a grave one, so its severity is not guessed.
    let unread = prose.iter().find(|block| block.is_item || remarks.is_empty());
    if let Some(block) = unread.filter(|_| findings.is_some() && !is_none) {
        let text = text::clip(&block.text, 120);
        return Err(format!("`{text}` is not of the form `- <severity> <path>:<line> - <text>`"));
    }
    // As in "Critical: none".
    remarks.retain(|remark| remark.path.is_some() || !says_nothing(&remark.message));
    let has_fault = remarks.iter().any(|remark| remark.severity != Severity::Note);
    if !has_fault && verdict != Verdict::Approve {
        return Err("a rejection, or an approval with a condition, needs a finding that is more than a note".into());
    }
    // The words of a verdict give its reasons. They add something only where they qualify a plain approval.
    if let Some(conclusion) = conclusion.filter(|_| !has_fault && findings.is_some()) {
        let qualifies =
            |block: &Block| block.remark(false).is_some() || (has_caveat(&block.text) && !is_aside(&block.text));
        prose.extend(blocks(conclusion).into_iter().filter(qualifies));
    }
    let note = |message| Remark { severity: Severity::Note, path: None, lines: None, message };
    remarks.extend(prose.into_iter().map(|block| block.remark(false).unwrap_or_else(|| note(block.text))));
    Ok(remarks)
}

/// The verdict opens its section, or else stands alone as the last sentence.
fn verdict(section: &str) -> Option<Verdict> {
    static OPENING: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"^\W*(?:i )?(?:(?<yes>{APPROVES})|{REJECTS})\b(?<rest>(?s).*)")));
    static OTHER_WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?:^|[^\w\s]|\n|\bor|\bi) *(?:{REJECTS})\b")));
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^[^\w.\n]*(?:only )?(?:if|once|after|when|pending|provided|subject to|on condition)\b")
    });
    let words = section.to_lowercase().replace('_', " ");
    let Some(found) = OPENING.captures(&words) else { return closing_verdict(section) };
    match () {
        () if found.name("yes").is_none() => Some(Verdict::Reject),
        () if OTHER_WORD.is_match(&found["rest"]) => None,
        () if CONDITION.is_match(&found["rest"]) => Some(Verdict::ApproveIf),
        () => Some(Verdict::Approve),
    }
}

/// With no label before it, a verdict counts only as a sentence of its own.
fn closing_verdict(text: &str) -> Option<Verdict> {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?i)(?:^|\n|[.!] )[^\w\n>]*(?:i )?(?:(?<yes>{APPROVES})|{REJECTS})[^\w?]*$"))
    });
    let found = CLOSING.captures(text)?;
    Some(if found.name("yes").is_some() { Verdict::Approve } else { Verdict::Reject })
}

/// Whether the text holds no more than a verdict, a lead-in, or harmless words.
fn is_aside(text: &str) -> bool {
    static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?i)(?:^|[.!] )\W*(?:(?:\w+ )?verdict\W*)?(?:(?:i )?(?:{APPROVES}|{REJECTS})\b|$)"))
    });
    static LEAD_IN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:\w+ ){0,5}(?:findings?|issues?|problems?|following|things?)(?: found)?:\W*$")
    });
    LEAD_IN.is_match(text) || is_harmless(&VERDICT.replace_all(text, "\n"))
}

/// An item of a list, or a paragraph.
struct Block {
    text: String,
    is_item: bool,
    is_numbered: bool,
    /// The heading above it, if that names a severity.
    group: Option<String>,
}

impl Block {
    /// Only where a finding is expected does a bare first word give a severity: "Critical paths are tested" does not.
    fn remark(&self, is_expected: bool) -> Option<Remark> {
        let own = remark(without_nothing(&self.text), is_expected);
        own.or_else(|| remark(&format!("{}: {}", self.group.as_ref()?, self.text), true))
    }
}

fn blocks(section: &str) -> Vec<Block> {
    static GROUP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?i)^\W*({SEVERITIES}|{OTHER_SEVERITIES})s?(?: (?:issues?|findings?|severity))?[^\w.]*$"))
    });
    let lines: Vec<_> = section.lines().collect();
    let mut blocks = Vec::<Block>::new();
    let mut group = None;
    let mut is_after_gap = true;
    for (line, kind) in lines.iter().zip(markdown::fences(&lines)) {
        let item = markdown::list_item(line);
        let heading = markdown::heading(line);
        let text = item.as_ref().map(|item| item.text).or(heading.as_ref().map(|heading| heading.title));
        let text = text.unwrap_or(line).trim();
        let is_code = kind.is_code();
        if let Some(found) = GROUP.captures(text).filter(|_| !is_code) {
            group = Some(found[1].to_owned());
            is_after_gap = true;
            continue;
        }
        if !text.contains(char::is_alphanumeric) {
            is_after_gap |= !is_code;
            continue;
        }
        let is_outer = markdown::indent(line) == 0;
        let has_severity = remark(text, is_outer && item.is_some()).is_some();
        if heading.is_some() && !is_code && !has_severity {
            group = None;
        }
        let is_numbered = item.as_ref().is_some_and(|item| item.is_numbered);
        let is_detail = !is_numbered && blocks.last().is_some_and(|last| last.is_numbered);
        let opens = match item {
            Some(_) => (is_outer && !is_detail) || blocks.last().is_some_and(|last| !last.is_item),
            None => is_outer && (is_after_gap || heading.is_some()),
        };
        match blocks.last_mut() {
            Some(last) if is_code || !(has_severity || opens || last.group != group) => {
                last.text.extend([" ", line.trim()]);
            }
            _ => {
                // After its list, a group's heading does not reach a closing remark.
                if item.is_none() && blocks.last().is_some_and(|last| last.is_item && last.group == group) {
                    group = None;
                }
                blocks.push(Block {
                    text: text.to_owned(),
                    is_item: item.is_some(),
                    is_numbered,
                    group: group.clone(),
                });
            }
        }
        is_after_gap = false;
    }
    blocks
}

/// The severity that an item names, and the rest of it, which starts with its place if it has one.
fn severity_in(item: &str, is_expected: bool) -> Option<(Severity, String)> {
    static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let word = format!("(?<word>{SEVERITIES}|{OTHER_SEVERITIES})(?: (?:issues?|findings?|severity))?");
        let place = r"(?:`[^`]+`|[^\s:`]+:L?[0-9][0-9L–-]*|brief\b)";
        let marks = r"[\]*_):|,\s—–-]*";
        [
            format!(
                r"(?i)^\W*(?:severity\W+)?{word}(?:(?:[\]*_):|]|\s+[-—–|]){marks}|\s+(?<place>{place}))(?<rest>.+)"
            ),
            format!(r"(?i)^[*_]*(?<place>{place})[*_]*[\s:—–-]*[\[(*]+{word}[\])*:]{marks}(?<after>.+)"),
            format!(r"(?i)^\W*(?<word>{SEVERITIES})\b{marks}(?<rest>.+)"),
        ]
        .map(|form| pattern(&form))
    });
    let forms = if is_expected { &FORMS[..] } else { &FORMS[..2] };
    let found = forms.iter().find_map(|form| form.captures(item))?;
    let severity = match &*found["word"].to_lowercase() {
        "critical" | "blocker" | "high" => Severity::Critical,
        "moderate" | "major" | "medium" => Severity::Moderate,
        "minor" | "low" => Severity::Minor,
        _ => Severity::Note,
    };
    let place = found.name("place").map_or("", |place| place.as_str());
    let rest = match found.name("after") {
        Some(after) => format!("{place} - {}", after.as_str()),
        None => format!("{place}{}", &found["rest"]),
    };
    Some((severity, rest))
}

fn remark(item: &str, is_expected: bool) -> Option<Remark> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:`([^`:]+)|([^\s:`]+))(?::L?([0-9]+)(?:[-–]L?([0-9]+))?(?::[0-9]+)?)?[`*]*(\s+[-–—|]\s|:\s|\s)\s*(.+)",
        )
    });
    let (severity, rest) = severity_in(item, is_expected)?;
    let unplaced = Remark { severity, path: None, lines: None, message: rest.clone() };
    let Some(place) = PLACE.captures(&rest) else { return Some(unplaced) };
    let path = place.get(1).or(place.get(2))?.as_str();
    let number = |group: usize| Some(place.get(group)?.as_str().parse().unwrap_or(usize::MAX));
    let lines = number(3).map(|first| (first, number(4).unwrap_or(first).max(first)));
    Some(match () {
        () if path.eq_ignore_ascii_case("brief") => Remark { message: place[6].to_owned(), ..unplaced },
        () if lines.is_none() && (place[5].trim().is_empty() || !path.contains(['/', '.'])) => unplaced,
        () => Remark { severity, path: Some(path.to_owned()), lines, message: place[6].to_owned() },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_is_read_however_it_is_dressed() {
        for (item, path, lines) in [
            ("critical src/a.rs:12 - It leaks", Some("src/a.rs"), Some((12, 12))),
            ("**Critical**: `src/my a.rs:3-5`: It leaks", Some("src/my a.rs"), Some((3, 5))),
            ("🔴 [critical] .env — It leaks", Some(".env"), None),
            ("critical brief - It leaks", None, None),
            ("CRITICAL: It leaks", None, None),
            ("**High** — a.rs:1 — It leaks", Some("a.rs"), Some((1, 1))),
            ("`a.rs:1` (critical): It leaks", Some("a.rs"), Some((1, 1))),
        ] {
            let expected = Remark {
                severity: Severity::Critical,
                path: path.map(str::to_owned),
                lines,
                message: "It leaks".into(),
            };
            assert_eq!(remark(item, true), Some(expected), "{item}");
        }
    }

    #[test]
    fn only_a_plain_verdict_is_one() {
        let read = |findings, verdict| {
            remarks(&format!("## Findings\n{findings}\n## Verdict\n{verdict}")).map(|remarks| remarks.len())
        };
        assert_eq!((read("none", "**Approve.**"), read("- minor a.rs:1 - x", "reject")), (Ok(0), Ok(1)));
        for (findings, verdict) in [
            ("none", "I do not approve"),
            ("none", "reject"),
            ("- it is bad", "approve"),
            ("none", "`approve` or `reject`"),
            ("none", "Approve once the leak is fixed."),
            ("none", "Request changes"),
            ("It divides by zero.", "approve"),
        ] {
            assert!(read(findings, verdict).is_err(), "{findings} {verdict}");
        }
    }

    fn severities(answer: &str) -> Result<Vec<Severity>, String> {
        remarks(answer).map(|remarks| remarks.iter().map(|remark| remark.severity).collect())
    }

    #[test]
    fn an_approval_is_read_as_models_write_it() {
        for answer in [
            "## Findings\nNone. The change is complete and touches nothing else.\n\n## Verdict\nApprove.\n",
            "I read the diff.\n\n**Findings:** No issues found.\n\n**Verdict:** ✅ Approved\n\nLet me know if you need more.",
            "1. Findings - N/A\r\n2. Verdict - LGTM",
            "Findings: none. Verdict: approve",
            "Verdict: approve",
            "Findings: none\nVerdict: Approve. It adds `sub` beside `add`, with a test for negative numbers.",
            "The change is correct.\n\n## Final verdict\nApprove",
            "No issues found. LGTM!",
            "## Findings\nNone.\n- I checked the callers.\n- The tests cover both branches.\n## Verdict\nIt is correct. I approve.",
            "## Findings\n- Critical: none\n### Minor issues\nNone.\n## Verdict\napprove - the tests pass",
        ] {
            assert_eq!(severities(answer), Ok(vec![]), "{answer}");
        }
    }

    #[test]
    fn a_rejection_is_read_as_models_write_it() {
        for answer in [
            "## Findings\nI found one issue:\n\n- moderate a.rs:1 - x\n\nThe rest is fine.\n## Verdict\nRequest changes.",
            "Findings:\n1. **Moderate** `a.rs:1`: x\n- Fix: y\n\nVerdict: REQUEST_CHANGES",
            "## Findings\n### Moderate\n- a.rs:1 - x\n\nThanks!\n## Verdict\nChanges requested, since it leaks.",
            "- moderate a.rs:1 - x\n\nVerdict: needs work",
            "## Findings\nNone, except: moderate a.rs:1 - x\n## Verdict\nApprove once that is fixed",
            "## Findings\nNo critical issues.\n  - moderate a.rs:1 - x\n## Verdict\napprove",
            "## Findings\nnone\n## Verdict\nApprove.\n- moderate a.rs:1 - x",
        ] {
            assert_eq!(severities(answer), Ok(vec![Severity::Moderate]), "{answer}");
        }
    }

    #[test]
    fn a_reservation_beside_an_approval_becomes_a_note() {
        for answer in [
            "## Findings\nNone, except that it divides by zero.\n## Verdict\napprove",
            "## Findings\nNone.\n\nCritical paths aside, it divides by zero.\n## Verdict\napprove",
            "## Findings\nnone\n## Verdict\nApprove, though it divides by zero.",
            "It divides by zero.\n\nLGTM",
        ] {
            let remarks = remarks(answer).unwrap();
            let is_kept = |note: &Remark| note.severity == Severity::Note && note.message.contains("divides by zero");
            assert!(remarks.len() == 1 && is_kept(&remarks[0]), "{answer}: {remarks:?}");
        }
    }

    #[test]
    fn an_answer_with_no_verdict_is_no_approval() {
        for answer in ["", "## Findings\nnone", "I could not read the files.", "Should I approve?", "> LGTM"] {
            assert!(remarks(answer).is_err(), "{answer}");
        }
    }
}
