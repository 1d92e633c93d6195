//! Runs the change's tests on the base's product code, at most once in a verification.

use std::path::Path;
use std::time::Duration;

use super::drives_the_run;
use super::inline_tests::{self, Graft};
use crate::config::GateKind;
use crate::exec::{Command, Run};
use crate::model::{CommitId, TreeId};
use crate::rules::{FileChange, tamper};
use crate::sys::error::Result;
use crate::verify::checks::{ExplainedRun, on_base};
use crate::verify::{GateRunner, VerifyInput};

/// The test gates, and the package's own checks.
pub fn is_tried(command: &Command) -> bool {
    command.kind == GateKind::Test && command.inherited_from.is_none()
}

pub fn changes_tests(files: &[FileChange]) -> bool {
    let is_test_file = |file: &FileChange| file.new.is_some() && tamper::is_test_path(&file.path);
    files.iter().any(|file| is_test_file(file) || inline_tests::graft(file) != Graft::Needless)
}

/// Fills in `fails_on_old_code` for each run that [`is_tried`].
pub fn try_tests(input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<()> {
    let tried: Vec<_> = runs.iter().filter(|explained| is_tried(&explained.run.command)).collect();
    if tried.iter().all(|explained| explained.fails_on_old_code.get().is_some()) {
        return Ok(());
    }
    let outcome = run_on_old_code(input, &Vec::from_iter(tried.iter().map(|explained| &explained.run)), runner);
    for (index, explained) in tried.iter().enumerate() {
        let old = outcome.as_ref().ok().and_then(|old| old.as_ref()?.get(index));
        explained.fails_on_old_code.get_or_init(|| fails(old?, &explained.run));
    }
    outcome.map(drop)
}

/// `None` if fewer tests ran, since one of the others might have failed.
fn fails(old: &Run, new: &Run) -> Option<bool> {
    let fails_anew = if new.passed() { !old.passed() } else { !old.results.fails_only_as(&new.results) };
    (fails_anew || old.results.ran >= new.results.ran).then_some(fails_anew)
}

fn run_on_old_code(input: &VerifyInput, runs: &[&Run], runner: &mut GateRunner) -> Result<Option<Vec<Run>>> {
    if !changes_tests(input.files) {
        // The other checks have made these runs already.
        return runs.iter().map(|run| on_base(input, run, runner)).collect();
    }
    let Some(tree) = old_code_with_new_tests(input, runner.base)? else { return Ok(None) };
    if tree == *input.tree {
        return Ok(Some(runs.iter().copied().cloned().collect()));
    }
    let commit = input.repo.record_commit(&tree, Some(runner.base), "The old code with the new tests")?;
    // The old code may hang, if mending that was the job.
    let command = |run: &&Run| Command {
        purpose: " on the old code with the new tests",
        is_meant_to_fail: true,
        timeout: run.command.timeout.min(run.time * 3 + Duration::from_secs(30)),
        ..run.command.clone()
    };
    runner.aside(&tree, &commit, &Vec::from_iter(runs.iter().map(command)))
}

/// Manifests stay new, since the tests may need a new dependency. `None` if some test cannot be parted from the new code.
fn old_code_with_new_tests(input: &VerifyInput, base: &CommitId) -> Result<Option<TreeId>> {
    let stays = |path: &Path| tamper::is_test_path(path) || drives_the_run(path);
    let mut taken_back = input.repo.changes(base, input.tree)?;
    taken_back.retain(|change| !stays(&change.path));
    for file in input.files.iter().filter(|file| !stays(&file.path)) {
        match inline_tests::graft(file) {
            Graft::Needless => {}
            Graft::Impossible => return Ok(None),
            Graft::Text(text) => {
                let change = taken_back.iter_mut().find(|change| change.path == file.path);
                let Some(old) = change.and_then(|change| change.old.as_mut()) else { return Ok(None) };
                old.oid = input.repo.write_blob(text)?;
            }
        }
    }
    input.repo.without(input.tree, &taken_back).map(Some)
}
