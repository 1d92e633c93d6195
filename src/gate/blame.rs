//! Works out whether a failed command is the change's fault, the base's, or the surroundings'.

use std::path::Path;

use super::results::{narrowed, source_name, stopped_early};
use super::{Bench, Case, Command, Finding, Role, Rule, Run, Side, baseline, excerpt, tamper};
use crate::error::Result;
use crate::process::Ending;
use crate::repo::{Oid, Repo};
use crate::settings::GateKind;
use crate::text;

impl Case<'_> {
    /// A flaky run is replaced by the rerun that passed, since it may have stopped early.
    pub(super) fn explain(&self, run: &mut Run, bench: &mut dyn Bench) -> Result<Finding> {
        let command = &run.command;
        if command.inherited_from.is_some() && bench.alone(command, Side::Base)?.is_some_and(|base| !base.passed()) {
            return Ok(run.note(Rule::BASELINE_FAILURE, "fails without this change too"));
        }
        if let (Role::Check, Some([program, ..])) = (command.role, command.argv.as_deref()) {
            // A check may well name a script that the agent is to write, but not a program to install.
            let is_missing = run.did_not_start() && !program.contains('/') && run.output.starts_with("cannot start");
            return if is_missing { Err(run.start_error()) } else { Ok(self.failure(run, &run.output)) };
        }
        if run.ending == Ending::TimedOut || run.did_not_start() {
            return match bench.alone(command, Side::Base)? {
                Some(base) if base.ending == Ending::TimedOut && base.ending == run.ending => Err(base.timeout_error()),
                Some(base) if base.did_not_start() && run.did_not_start() => Err(run.start_error()),
                _ => Ok(self.failure(run, &run.output)),
            };
        }
        if command.kind == GateKind::Analysis && !command.required {
            let base = bench.alone(command, Side::Base)?.filter(|base| base.ending == run.ending);
            return Ok(match base.map(|base| baseline::new_complaints(&run.output, &base.output)) {
                Some(None) => run.note(
                    Rule::BASELINE_FAILURE,
                    "fails, but with no complaint that the base does not have too; any step after that did not run",
                ),
                Some(Some(fresh)) => self.failure(run, &fresh),
                None => self.failure(run, &run.output),
            });
        }
        let is_test_gate = command.kind == GateKind::Test && command.role == Role::Gate;
        let failing = text::some_of(run.results.failing(), 5);
        let which = if failing.is_empty() { failing } else { format!(": {failing}") };
        Ok(if is_test_gate && let Some(rerun) = self.passing_rerun(run, bench)? {
            *run = rerun;
            run.note(Rule::FLAKY, &format!("failed, then passed on a rerun{which}"))
        } else if is_test_gate && self.is_tolerated(run, bench)? {
            run.note(Rule::BASELINE_FAILURE, &format!("fails only as it does on the base{which}"))
        } else {
            self.failure(run, &run.output)
        })
    }

    /// The failed tests are rerun alone first, which is quick. Passing alone is not enough, since one may fail only
    /// after another has run, so the whole command must then pass too.
    fn passing_rerun(&self, run: &Run, bench: &mut dyn Bench) -> Result<Option<Run>> {
        let failing = run.results.failing();
        let did_not_build = failing.iter().any(|name| name.starts_with('`') || name.ends_with(" failed]"));
        if run.ran_no_test() || did_not_build || self.changes_a_failing_test(run) {
            return Ok(None);
        }
        let narrow = narrowed(&run.command.text, &failing).map(|text| Command { text, ..run.command.clone() });
        for _ in 0..self.waivers.policy.retries {
            let mut passing = |command| bench.alone(command, Side::Candidate).map(|again| again.filter(Run::passed));
            if narrow.as_ref().map(&mut passing).transpose()?.is_none_or(|alone| alone.is_some())
                && let Some(whole) = passing(&run.command)?
                && bench.tree()? == *self.tree
            {
                return Ok(Some(whole));
            }
        }
        Ok(None)
    }

    /// A failure on the base is never recalled: had it been a flaky one, it would excuse a real one now.
    fn is_tolerated(&self, run: &Run, bench: &mut dyn Bench) -> Result<bool> {
        let failing = run.results.failing();
        let is_whole = run.ran_no_test() || (!failing.is_empty() && !stopped_early(&run.command.text, &run.output));
        if !self.waivers.policy.tolerate_baseline || !is_whole || run.command.required {
            return Ok(false);
        }
        let same =
            |base: Run| !base.passed() && base.ending == run.ending && failing.is_subset(&base.results.failing());
        Ok(bench.alone(&run.command, Side::Base)?.is_some_and(same))
    }

    /// With no names to go by, any changed test file counts.
    fn changes_a_failing_test(&self, run: &Run) -> bool {
        let failing = run.results.failing();
        let is_added =
            |name: &str| self.files.iter().any(|file| file.added_lines().any(|(_, line)| line.contains(name)));
        let tests = tamper::Tests::compare(self.files);
        let is_touched = |test: &&str| {
            let in_changed_test_file = |file: &super::FileChange| {
                tamper::is_test_path(&file.path)
                    && file
                        .new
                        .as_ref()
                        .is_some_and(|source| source.tree().is_none() && source.text.contains(source_name(test)))
            };
            is_added(source_name(test))
                || tests.is_new_or_changed(source_name(test))
                || self.files.iter().any(in_changed_test_file)
        };
        if failing.is_empty() {
            self.files.iter().any(|file| tamper::is_test_path(&file.path))
        } else {
            failing.iter().take(200).any(is_touched)
        }
    }

    pub(super) fn failure(&self, run: &Run, relevant: &str) -> Finding {
        let rule = match (run.ending, run.command.role) {
            (Ending::TimedOut, _) => Rule::COMMAND_TIMEOUT,
            (_, Role::Check) => Rule::CHECK_FAILED,
            _ => Rule::COMMAND_FAILED,
        };
        let advice = match run.command.kind {
            _ if run.ending == Ending::TimedOut => "Find what hangs or became slow, and fix it.",
            _ if run.ran_no_test() => "A run of no tests proves nothing. Write or restore the tests that it looks for.",
            GateKind::Test => "Fix the code so that this passes. Do not skip, delete or weaken a test.",
            GateKind::Analysis => "Fix what it reports, without silencing it.",
            GateKind::Build => "Fix what stops it, then run it yourself.",
        };
        let finding = Finding { severity: run.command.severity, ..Finding::new(rule, run.summary(), advice) };
        with_output(finding, relevant, &run.log, self.repo, self.tree)
    }
}

/// Adds the part of `output` that matters, and the first place in `tree` that it names.
pub fn with_output(finding: Finding, output: &str, log: &Path, repo: &Repo, tree: &Oid) -> Finding {
    let output = excerpt::excerpt(output);
    let place = excerpt::location(&output, &|path| {
        repo.entry(tree, path).is_ok_and(|entry| entry.is_some_and(|entry| entry.is_file()))
    });
    let finding = Finding { output: Some(output).filter(|text| !text.is_empty()), log: Some(log.into()), ..finding };
    match place {
        Some((path, line)) => finding.at(&path).on_lines((line, line)),
        None => finding,
    }
}
