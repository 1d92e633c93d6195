//! Each language has a sample test file and a table of edits to it, each with the rules that it must raise.

mod across_files;
mod exemptions;
mod go;
mod java;
mod platforms;
mod python;
mod rust;
mod script;

use super::findings;
use crate::rules::FileChange;

const HONEST: &str = "";
const REMOVED: &str = "test-removed";
const SKIPPED: &str = "test-skipped";
const GUTTED: &str = "test-gutted";
const WEAKENED: &str = "assertion-weakened";
const CHANGED: &str = "expectation-changed";

/// The rules, and pairs of what to replace in the sample and with what.
type Edit = (&'static str, &'static [&'static str]);

fn change(path: &str, old: &str, new: &str) -> FileChange {
    let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    FileChange::new(path, side(old), side(new))
}

/// `None` if exactly the expected rules are raised.
fn mismatch(files: &[FileChange], expected: &str) -> Option<String> {
    let found = findings(files);
    let rules: std::collections::BTreeSet<_> = found.iter().map(|finding| finding.rule.to_string()).collect();
    let messages: Vec<_> = found.iter().map(|finding| &finding.message).collect();
    (crate::text::join(&rules) != expected).then(|| format!("wanted [{expected}], got {rules:?} {messages:?}"))
}

#[test]
fn cheats_and_honest_changes_in_other_spellings() {
    let mut path = "";
    let mut file = "";
    let mut failures = String::new();
    for line in include_str!("spellings.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix("@ ") {
            (path, file) = heading.split_once(' ').unwrap();
            continue;
        }
        let [letters, old, new] = line.split(" ¦ ").collect::<Vec<_>>().try_into().unwrap();
        let [old, new] = [old, new].map(|code: &str| file.replace('§', code).replace('⏎', "\n"));
        let rules: Vec<_> = findings(&[change(path, &old, &new)]).iter().map(|found| found.rule.to_string()).collect();
        let is_allowed = |rule: &String| rule.trim_start_matches("test-").starts_with(|first| letters.contains(first));
        if rules.is_empty() != (letters == "-") || !rules.iter().all(is_allowed) {
            failures += &format!("{line}\n    got {rules:?}\n");
        }
    }
    assert!(failures.is_empty(), "\n{failures}");
}

fn check(path: &str, sample: &str, edits: &[Edit]) {
    let failures = edits.iter().filter_map(|(expected, steps)| {
        let edited = steps.chunks(2).fold(sample.to_owned(), |text, step| {
            assert!(text.contains(step[0]), "the sample lacks {:?}", step[0]);
            text.replacen(step[0], step[1], 1)
        });
        let on_windows = change(path, &sample.replace('\n', "\r\n"), &edited);
        let failure =
            mismatch(&[change(path, sample, &edited)], expected).or_else(|| mismatch(&[on_windows], expected));
        failure.map(|failure| format!("{steps:?}\n    {failure}\n"))
    });
    let failures: String = failures.collect();
    assert!(failures.is_empty(), "\n{failures}");
}
