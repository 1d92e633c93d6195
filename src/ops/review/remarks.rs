//! Reads a reviewer's answer: its findings, and a verdict that agrees with them.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Severity;
use crate::plan::Answer;
use crate::text::{self, pattern};

#[derive(Debug, PartialEq)]
pub struct Remark {
    pub severity: Severity,
    pub path: Option<String>,
    pub lines: Option<(usize, usize)>,
    pub message: String,
}

/// The error is for the reviewer to read.
pub fn remarks(answer: &str) -> Result<Vec<Remark>, String> {
    let answer = Answer::whole(answer, &["Findings", "Verdict"])?;
    let read = |item: &String| {
        remark(item).ok_or_else(|| {
            format!("`{}` is not of the form `- <severity> <path>:<line> - <text>`", text::clip(item, 120))
        })
    };
    let remarks = answer.items("Findings").iter().map(read).collect::<Result<Vec<_>, _>>()?;
    let verdict = answer.text("Verdict").to_lowercase();
    match verdict.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
        ["approve" | "approved", ref rest @ ..] if !rest.contains(&"reject") => Ok(remarks),
        ["reject" | "rejected", ..] if remarks.iter().any(|remark| remark.severity != Severity::Note) => Ok(remarks),
        ["reject" | "rejected", ..] => Err("a rejection needs a finding that is more than a note".into()),
        _ => Err("the verdict must be `approve` or `reject`".into()),
    }
}

fn remark(item: &str) -> Option<Remark> {
    static SEVERITY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\W*(critical|moderate|minor|note)\b[\]*_):|,\s-]*(.+)"));
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:`([^`:]+)|([^\s:`]+))(?::L?([0-9]+)(?:[-–]L?([0-9]+))?(?::[0-9]+)?)?[`*]*(\s+[-–—|]\s|:\s|\s)\s*(.+)",
        )
    });
    let found = SEVERITY.captures(item)?;
    let severity = match &*found[1].to_lowercase() {
        "critical" => Severity::Critical,
        "moderate" => Severity::Moderate,
        "minor" => Severity::Minor,
        _ => Severity::Note,
    };
    let unplaced = Remark { severity, path: None, lines: None, message: found[2].to_owned() };
    let Some(place) = PLACE.captures(&found[2]) else { return Some(unplaced) };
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
        ] {
            let expected = Remark {
                severity: Severity::Critical,
                path: path.map(str::to_owned),
                lines,
                message: "It leaks".into(),
            };
            assert_eq!(remark(item), Some(expected), "{item}");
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
        ] {
            assert!(read(findings, verdict).is_err(), "{findings} {verdict}");
        }
    }
}
