//! Decides whether a gate's failure is one that the base has too. Only what is shown to be the same is excused.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;

use super::{GateRunner, Side, VerifyInput, complaints, old_complaints};
use crate::config::{GateKind, POLICY_FOLDER};
use crate::exec::results::{Results, Status, Test, Unit};
use crate::exec::steps::{self, Step};
use crate::exec::{Run, linters, reporters};
use crate::model::{Finding, Rule};
use crate::rules::{FileChange, tamper};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Ending;
use crate::text;

/// A test gate's run with old failures only, and the base's run that shows them to be old.
pub(super) struct Tolerated {
    pub run: Run,
    pub base: Run,
}

impl VerifyInput<'_> {
    /// The finding for a failed lint, format or type gate. It is an error if the gate can check nothing on the base too.
    pub(super) fn judge_complaints(&self, run: &Run, runner: &mut GateRunner) -> Result<Finding> {
        let Some(base) = runner.alone(&run.command, Side::Base)?.filter(|base| !base.passed()) else {
            return Ok(self.failure(run, &run.output));
        };
        match (why_unchecked(run), why_unchecked(&base)) {
            (Some(cause), Some(_)) => return Err(run.gave_up_error(&cause)),
            (Some(_), None) => return Ok(self.failure(run, &run.output)),
            _ => {}
        }

        let thorough = if linters::has_machine_format(&run.output) { thorough_runs(run, runner)? } else { None };
        let (now, before) = thorough.as_ref().map_or((run, &base), |(now, before)| (now, before));
        let found = complaints::read(&now.output);
        let fresh = old_complaints::new_complaints(&found, &complaints::read(&before.output), self.files);
        if !fresh.is_empty() {
            return Ok(self.failure(run, &text::join_lines(fresh.iter().map(|complaint| complaint.shown.clone()))));
        }
        if old_complaints::located(&found) == 0 {
            return Ok(self.failure(run, &run.output));
        }
        if now.output.lines().any(tells_of_a_broken_library) {
            return Err(run.gave_up_error("a crate does not compile, so those that use it are not checked"));
        }
        let went_on = now.ending == Ending::Exited(0);
        if !went_on && self.chain(run, runner).is_some_and(|steps| !linters::reached_last(&steps, &run.output)) {
            return Err(run.cut_off_error());
        }
        Ok(run.note(Rule::BASELINE_FAILURE, "fails, but with no complaint that the base does not have too"))
    }

    /// A failure on the base is never recalled: had it been a flaky one, it would excuse a real one now.
    pub(super) fn tolerate(&self, run: &Run, runner: &mut GateRunner) -> Result<Option<Tolerated>> {
        if !self.waivers.policy.tolerate_baseline || run.command.required || run.results.abandoned.is_some() {
            return Ok(None);
        }
        if run.ran_no_test() {
            let base = runner.alone(&run.command, Side::Base)?.filter(Run::ran_no_test);
            return Ok(base.map(|base| Tolerated { run: run.clone(), base }));
        }
        if !run.results.has_failure() {
            return Ok(None);
        }
        // Where every test fails, as at a missing import, none can tell working code from broken code.
        Ok(self.old_failures(run, runner)?.filter(|old| old.run.results.has_pass()))
    }

    /// Whether another package's check is shown to fail in the same way on the base.
    pub(super) fn fails_the_same(&self, run: &Run, runner: &mut GateRunner) -> Result<bool> {
        let results = &run.results;
        if results.failed_tests().any(|test| test.unit != Unit::Build) {
            return Ok(self.old_failures(run, runner)?.is_some());
        }
        let stopped_midway = results.ran > Some(0) && (results.is_partial || results.abandoned.is_some());
        if stopped_midway {
            return Ok(false);
        }
        let Some(base) = runner.alone(&run.command, Side::Base)? else { return Ok(false) };
        if base.passed() || base.ending != run.ending || !results.fails_only_as(&base.results) {
            return Ok(false);
        }
        if run.command.kind == GateKind::Analysis && why_unchecked(run).is_none() {
            let found = complaints::read(&run.output);
            return Ok(old_complaints::new_complaints(&found, &complaints::read(&base.output), self.files).is_empty());
        }
        Ok(old_complaints::says_the_same(&run.output, &base.output))
    }

    /// The runs which show that nothing was cut off, and that each failing test fails on the base too.
    fn old_failures(&self, run: &Run, runner: &mut GateRunner) -> Result<Option<Tolerated>> {
        let Some((now, base)) = thorough_runs(run, runner)? else { return Ok(None) };
        let known = after_moves(&base.results, &now.results, self.files);
        let is_same = now.results.has_failure()
            && now.ending == base.ending
            && now.results.fails_only_as(&known)
            && run.results.failing().is_subset(&known.failing())
            && (!misses_its_coverage(&now) || misses_its_coverage(&base));
        let is_excused = is_same && self.ran_everything(&now, runner) && !self.changes_a_broken_suite(&now);
        Ok(is_excused.then_some(Tolerated { run: now, base }))
    }

    /// In a thorough run the runners exit with 0, so the command does too unless something else failed.
    /// Others, such as Gradle and TAP scripts, still fail it, and then it must have no later step.
    fn ran_everything(&self, run: &Run, runner: &GateRunner) -> bool {
        if run.results.is_partial || run.results.abandoned.is_some() {
            return false;
        }
        let stopped_make = run.output.lines().any(|line| line.starts_with("make") && line.contains(": *** "));
        match run.ending {
            Ending::Exited(0) if run.results.goes_on => true,
            Ending::Exited(0..128) => {
                let is_hidden_make = stopped_make && !run.command.text.starts_with("make ");
                !run.results.goes_on && !is_hidden_make && self.chain(run, runner).is_none()
            }
            _ => false,
        }
    }

    /// A file that does not load runs none of its tests, so its old failure says nothing about a change to it.
    fn changes_a_broken_suite(&self, run: &Run) -> bool {
        let mut suites = run.results.failed_tests().filter(|test| test.unit == Unit::Suite);
        suites.any(|suite| {
            let module = suite.name.replace('.', "/");
            self.files.iter().any(|file| {
                file.path == Path::new(&suite.place)
                    || (!module.is_empty() && file.path.with_extension("").ends_with(&module))
            })
        })
    }

    fn chain(&self, run: &Run, runner: &GateRunner) -> Option<Vec<Step>> {
        let read = |path: &Path| {
            // The gate worktree has the user's `.verify/`, whichever side it holds.
            if path.starts_with(POLICY_FOLDER) {
                return std::fs::read_to_string(runner.executor.folder().join(path)).ok();
            }
            let entry = self.repo.entry(self.tree, path).ok()??;
            if self.repo.blob_size(&entry.oid).ok()? > files::MIB {
                return None;
            }
            String::from_utf8(self.repo.blob(&entry.oid).ok()?).ok()
        };
        steps::chain(&run.command.text, &read)
    }
}

/// The base's results, with each failing test that only moved under the identity that it has now.
fn after_moves(base: &Results, now: &Results, files: &[FileChange]) -> Results {
    let mut known = base.clone();
    // Where only failures are named, a namesake that passed on the base would be out of sight.
    if !base.tests.values().any(|test| test.status == Status::Passed) {
        return known;
    }
    let tests = LazyCell::new(|| tamper::Tests::compare(files));
    let arrived = only_in(now, base);
    for (name, left) in only_in(base, now) {
        let ([(old_id, test)], Some([(new_id, _)])) = (&left[..], arrived.get(&name).map(Vec::as_slice)) else {
            continue;
        };
        if test.status == Status::Failed && !tests.is_new_or_changed(&test.title) {
            known.tests.remove(*old_id);
            known.tests.insert((*new_id).to_owned(), (*test).clone());
        }
    }
    known
}

/// Tests with their identities, by title and case.
type Namesakes<'a> = HashMap<(&'a str, &'a str), Vec<(&'a str, &'a Test)>>;

fn only_in<'a>(results: &'a Results, other: &Results) -> Namesakes<'a> {
    let mut found = Namesakes::new();
    for (id, test) in
        results.tests.iter().filter(|(id, test)| test.unit == Unit::Test && !other.tests.contains_key(*id))
    {
        found.entry((&test.title, &test.case)).or_default().push((id, test));
    }
    found
}

/// On the change, and then on the base.
fn thorough_runs(run: &Run, runner: &mut GateRunner) -> Result<Option<(Run, Run)>> {
    let command = reporters::thorough(&run.command);
    let Some(now) = runner.alone(&command, Side::Candidate)? else { return Ok(None) };
    Ok(runner.alone(&command, Side::Base)?.map(|base| (now, base)))
}

/// Nothing is built on a bench, an example, a test or a program, such as one that needs a nightly compiler.
fn tells_of_a_broken_library(line: &str) -> bool {
    let is_a_leaf = [" (bench ", " (example ", " (test ", " (bin "].iter().any(|kind| line.contains(kind));
    line.starts_with("error: could not compile") && !is_a_leaf
}

/// A runner tells of this only in its text and its exit code, and the old failures have that code already.
fn misses_its_coverage(run: &Run) -> bool {
    let is_a_miss = |line: &str| {
        let line = line.to_lowercase();
        line.contains("coverage")
            && ["not met", "does not meet", "not reached"].iter().any(|words| line.contains(words))
    };
    run.output.lines().any(is_a_miss)
}

/// Why a failed run of a linter has checked nothing, if that is so.
pub fn why_unchecked(run: &Run) -> Option<String> {
    if run.results.abandoned.is_some() {
        return run.results.abandoned.clone();
    }
    match run.ending {
        Ending::Exited(0..128) if old_complaints::located(&complaints::read(&run.output)) > 0 => None,
        Ending::Exited(0..128) => Some("it fails without naming a file".to_owned()),
        _ => Some("it was killed".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RED: &str = "def test_a():\n    assert f(1) == 2\n";

    /// Each run has one more test, which passes.
    fn is_old(base: &[(&str, Status)], now: &[(&str, Status)], moved_code: &str) -> bool {
        let [base, now] = [base, now].map(|tests| {
            let mut results = Results::reported();
            results.add(Test::named("test_z.py", "test_z", Status::Passed));
            for (place, status) in tests {
                results.add(Test::named(place, "test_a", *status));
            }
            results
        });
        let files = [
            FileChange::new("test_a.py", Some(RED.into()), None),
            FileChange::new("test_b.py", None, Some(moved_code.into())),
        ];
        now.fails_only_as(&after_moves(&base, &now, &files))
    }

    #[test]
    fn a_failing_test_that_only_moved_is_an_old_failure() {
        assert!(is_old(&[("test_a.py", Status::Failed)], &[("test_b.py", Status::Failed)], RED));
    }

    #[test]
    fn a_namesake_of_an_old_failure_is_a_new_one() {
        let old = ("test_a.py", Status::Failed);
        let moved = ("test_b.py", Status::Failed);
        assert!(!is_old(&[old], &[moved], &RED.replace("f(1)", "g(3)")));
        assert!(!is_old(&[old], &[old, moved], RED));
        assert!(!is_old(&[old], &[moved, ("test_c.py", Status::Failed)], RED));
        assert!(!is_old(&[old, ("test_c.py", Status::Passed)], &[moved], RED));
        assert!(!is_old(&[("test_a.py", Status::Passed)], &[moved], RED));
    }
}
