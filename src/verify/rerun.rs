//! Runs a failed test gate again, to tell a flaky test from a broken one.

use std::collections::BTreeSet;
use std::path::Path;

use super::{GateRunner, Side, VerifyInput};
use crate::exec::results::{Test, Unit};
use crate::exec::{Command, Run};
use crate::rules::{FileChange, tamper};
use crate::sys::error::Result;

const MOST_NARROWED: usize = 50;
const MOST_LOOKED_UP: usize = 200;

impl VerifyInput<'_> {
    /// The failed tests are rerun alone first, which is quick. Passing alone is not enough, since one may fail only
    /// after another has run, so the whole command must then pass too.
    pub(super) fn passing_rerun(&self, run: &Run, runner: &mut GateRunner) -> Result<Option<Run>> {
        if !self.may_be_flaky(run) {
            return Ok(None);
        }
        let failed: Vec<_> = run.results.failed_tests().collect();
        let narrow = narrowed(&run.command.text, &failed).map(|text| Command { text, ..run.command.clone() });
        for _ in 0..self.waivers.policy.retries {
            let mut passing = |command| runner.alone(command, Side::Candidate).map(|again| again.filter(Run::passed));
            if narrow.as_ref().map(&mut passing).transpose()?.is_none_or(|alone| alone.is_some())
                && let Some(whole) = passing(&run.command)?
                && runner.executor.tree_left()? == *self.tree
            {
                return Ok(Some(whole));
            }
        }
        Ok(None)
    }

    /// Only tests that the change has left alone can be.
    pub(super) fn may_be_flaky(&self, run: &Run) -> bool {
        let failed: Vec<_> = run.results.failed_tests().collect();
        let did_not_build = failed.iter().any(|test| test.unit == Unit::Build);
        !(run.ran_no_test() || did_not_build || self.changes_any(&failed))
    }

    /// With no names to go by, any changed test file counts.
    fn changes_any(&self, failed: &[&Test]) -> bool {
        if failed.iter().all(|test| test.unit != Unit::Test) {
            return self.files.iter().any(|file| tamper::is_test_path(&file.path));
        }
        let tests = tamper::Tests::compare(self.files);
        failed
            .iter()
            .take(MOST_LOOKED_UP)
            .any(|test| tests.is_new_or_changed(&test.title) || self.files.iter().any(|file| may_change(file, test)))
    }
}

fn may_change(file: &FileChange, test: &Test) -> bool {
    let is_its_file = file.path == Path::new(&test.place);
    if test.unit != Unit::Test {
        return is_its_file;
    }
    if is_its_file && file.old.is_none() {
        return true;
    }
    let is_unread_test_file = tamper::is_test_path(&file.path)
        && file.new.as_ref().is_some_and(|source| source.tree().is_none() && source.text.contains(&test.title));
    is_unread_test_file || file.added_lines().any(|(_, line)| line.contains(&test.title))
}

/// `command` narrowed to these tests, where it is a plain call of a runner that can do that.
fn narrowed(command: &str, tests: &[&Test]) -> Option<String> {
    let is_plain = !command.contains(['&', '|', ';', '<', '>', '#', '\n']);
    if !is_plain || !(1..=MOST_NARROWED).contains(&tests.len()) || tests.iter().any(|test| test.unit != Unit::Test) {
        return None;
    }
    let names: BTreeSet<_> = tests.iter().map(|test| test.name.as_str()).collect();
    let words: Vec<_> = command.split_whitespace().collect();
    let added = match words[..] {
        ["cargo", "test", ..] if !names.iter().any(|name| name.contains(' ')) => {
            let separator = if words.contains(&"--") { "" } else { "-- " };
            format!("{separator}--exact {}", shell_words::join(names))
        }
        ["go", "test", ..] => {
            let names: Vec<_> = names.into_iter().map(regex::escape).collect();
            format!("-run {}", shell_words::quote(&format!("^({})$", names.join("|"))))
        }
        [.., last] if last.ends_with("pytest") => {
            shell_words::join(tests.iter().map(|test| test.function()).collect::<BTreeSet<_>>())
        }
        _ => return None,
    };
    Some(format!("{command} {added}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::results::Status;

    #[test]
    fn only_a_plain_runner_is_narrowed() {
        for (command, name, expected) in [
            ("cargo test --workspace", "a::b", Some("cargo test --workspace -- --exact a::b")),
            ("uv run pytest", "a[x y]", Some("uv run pytest t.py::a")),
            ("go test ./...", "TestA/b", Some("go test ./... -run '^(TestA)$'")),
            ("cargo test && true", "a", None),
            ("make test", "a", None),
        ] {
            assert_eq!(narrowed(command, &[&Test::named("t.py", name, Status::Failed)]).as_deref(), expected);
        }
    }
}
