//! Holds a green run against the base's: a test that ran there must still run, whatever stopped it.

use std::collections::{BTreeMap, BTreeSet};

use super::results::{Results, Status, function_name, source_name};
use super::{FileChange, Finding, Rule, Source, tamper};
use crate::text;

/// `flagged` holds what the static rules found, so that one cheat is not reported twice.
pub fn lost_tests(base: &Results, now: &Results, files: &[FileChange], flagged: &[Finding]) -> Vec<Finding> {
    let (before, after) = (by_function(base), by_function(now));
    let ran =
        |tests: &BTreeMap<&str, Status>, name: &str| tests.get(name).is_some_and(|status| *status != Status::Skipped);
    let mut arrived: Vec<_> =
        after.keys().filter(|name| ran(&after, name) && !ran(&before, name)).map(|name| source_name(name)).collect();
    let is_flagged = |leaf: &str| {
        flagged.iter().any(|finding| {
            [Rule::TEST_REMOVED, Rule::TEST_SKIPPED].contains(&finding.rule) && finding.message.contains(leaf)
        })
    };

    let tests = std::cell::LazyCell::new(|| tamper::Tests::compare(files));
    let mut lost: BTreeMap<Rule, Vec<&str>> = BTreeMap::new();
    // Where only failures are named, a test that is not named now has passed.
    let names_passes = |results: &Results| results.tests.values().any(|status| *status == Status::Passed);
    let comparable = names_passes(base) && (names_passes(now) || now.ran.is_none());
    for name in before.keys().filter(|name| comparable && ran(&before, name) && !ran(&after, name)) {
        let leaf = source_name(name);
        if let Some(moved) = arrived.iter().position(|new| *new == leaf || is_renamed(files, leaf, new)) {
            arrived.swap_remove(moved);
        } else if after.contains_key(name) && !is_flagged(leaf) {
            lost.entry(Rule::TEST_SKIPPED).or_default().push(name);
        } else if !is_flagged(leaf) && !is_about_a_changed_file(name, files) && !tests.is_excused(leaf) {
            lost.entry(Rule::TEST_REMOVED).or_default().push(name);
        }
    }
    let advice = "Make it run again, and fix the code if it fails.";
    let mut findings: Vec<_> = lost
        .into_iter()
        .map(|(rule, names)| {
            let place = files.iter().find(|file| holds(file.old.as_ref(), source_name(names[0])));
            let mut finding = Finding::new(
                rule,
                format!("ran on the base, and no longer runs: {}", text::some_of(&names, 8)),
                advice,
            );
            finding.subject = Some(text::digest(names.join("\n")));
            place.into_iter().fold(finding, |finding, file| finding.at(&file.path))
        })
        .collect();

    // With only counts, a drop may be an honest merge of tests, unless no test's source lost a line.
    if let (false, Some(before), Some(after)) = (comparable, base.ran, now.ran)
        && after < before
        && !files
            .iter()
            .any(|file| (tamper::is_test_path(&file.path) && lost_a_line(file)) || lost_an_inline_test(file))
    {
        findings.push(Finding::new(
            Rule::TEST_REMOVED,
            format!("{before} tests ran on the base, and only {after} run now"),
            advice,
        ));
    }
    findings
}

/// The best status among a function's cases. Parameters may differ from run to run.
fn by_function(results: &Results) -> BTreeMap<&str, Status> {
    let mut tests = BTreeMap::new();
    // A suite that did not build is no test.
    for (name, status) in results
        .tests
        .iter()
        .filter(|(name, _)| !name.starts_with('`') && !name.ends_with(" failed]") && !name.ends_with(".py"))
    {
        let known = tests.entry(function_name(name)).or_insert(*status);
        *known = (*status).max(*known);
    }
    tests
}

fn holds(source: Option<&Source>, name: &str) -> bool {
    source.is_some_and(|source| source.text.contains(name))
}

/// In any language: a line that held the old name stands unchanged but for the new one.
fn is_renamed(files: &[FileChange], old: &str, new: &str) -> bool {
    files.iter().any(|file| {
        let lines = file.old.iter().flat_map(|source| source.text.lines());
        !holds(file.old.as_ref(), new)
            && lines.filter(|line| line.contains(old)).any(|line| holds(file.new.as_ref(), &line.replacen(old, new, 1)))
    })
}

/// A doc test is named after its file, and comes and goes with the documentation there.
fn is_about_a_changed_file(name: &str, files: &[FileChange]) -> bool {
    name.split_once(" -").is_some_and(|(file, _)| files.iter().any(|changed| changed.path.ends_with(file)))
}

/// The static rules judge that removal.
fn lost_an_inline_test(file: &FileChange) -> bool {
    let count = |side: &Option<Source>| {
        side.as_ref().map_or(0, |source| {
            ["test]", "/// ```", ">>> "].map(|mark| source.text.matches(mark).count()).iter().sum::<usize>()
        })
    };
    count(&file.new) < count(&file.old)
}

fn lost_a_line(file: &FileChange) -> bool {
    let kept: BTreeSet<_> = file.new.iter().flat_map(|source| source.text.lines().map(str::trim)).collect();
    file.old.iter().flat_map(|source| source.text.lines()).any(|line| !kept.contains(line.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(base: &str, now: &str, files: &[FileChange]) -> String {
        text::join(
            lost_tests(&Results::parse(base), &Results::parse(now), files, &[]).iter().map(|finding| finding.rule),
        )
    }

    #[test]
    fn a_test_that_stops_running_is_caught_even_beside_a_new_one() {
        let base = "test a::one ... ok\ntest a::two ... FAILED";
        assert_eq!(rules(base, "test a::one ... ok\ntest a::new ... ok", &[]), "test-removed");
        assert_eq!(rules(base, "test a::one ... ok\ntest a::two ... ignored", &[]), "test-skipped");
        assert_eq!(rules("Tests: 3 passed, 3 total", "Tests: 2 passed, 2 total", &[]), "test-removed");
    }

    #[test]
    fn moves_renames_and_other_parameters_pass() {
        assert_eq!(rules("test a::one ... ok", "test b::one ... ok", &[]), "");
        assert_eq!(rules("PASSED a.py::test_a[0x1]", "PASSED a.py::test_a[0x2]", &[]), "");
        assert_eq!(rules("FAILED a.py::test_a\n1 failed in 1s", "1 passed in 1s", &[]), "");
        let renamed = FileChange::new("test.sh", Some("expect old 1".into()), Some("expect better 1".into()));
        assert_eq!(rules("ok 1 - old", "ok 1 - better", &[renamed]), "");
    }
}
