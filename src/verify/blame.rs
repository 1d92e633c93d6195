//! Works out whether a failed command is the change's fault, the base's, or the surroundings'.

use std::path::Path;

use super::checks::ExplainedRun;
use super::place::{self, JudgedTree};
use super::{GateRunner, Side, VerifyInput, evidence, excerpt};
use crate::config::GateKind;
use crate::exec::results::Results;
use crate::exec::{Role, Run};
use crate::git::Repo;
use crate::model::{Finding, Rule, TreeId};
use crate::sys::error::Result;
use crate::sys::process::Ending;
use crate::sys::process::supervisor::CANNOT_START;
use crate::text;

impl VerifyInput<'_> {
    /// A run that is let through is replaced by the one that showed why, since it may have stopped early itself.
    pub(super) fn explain(&self, run: Run, runner: &mut GateRunner) -> Result<ExplainedRun> {
        let explained = |run, finding| Ok(ExplainedRun::new(run, finding, None));
        if run.passed() {
            return explained(run, None);
        }
        if let Some(finding) = self.explain_without_rerun(&run, runner)? {
            return explained(run, Some(finding));
        }
        if let Some(rerun) = self.passing_rerun(&run, runner)? {
            let note = rerun.note(Rule::FLAKY, &format!("failed, then passed on a rerun{}", failing_names(&run)));
            return explained(rerun, Some(note));
        }
        let Some(tolerated) = self.tolerate(&run, runner)? else {
            self.refuse_if_the_base_has_turned_red(&run, runner)?;
            let failure = self.failure(&run, &run.output);
            return explained(run, Some(failure));
        };
        let what = format!("fails only as it does on the base{}", failing_names(&tolerated.run));
        let finding = Some(run.note(Rule::BASELINE_FAILURE, &what));
        Ok(ExplainedRun::new(tolerated.run, finding, Some(tolerated.base)))
    }

    /// `None` for a test gate that ran to its end.
    fn explain_without_rerun(&self, run: &Run, runner: &mut GateRunner) -> Result<Option<Finding>> {
        let command = &run.command;
        let failure = || Ok(Some(self.failure(run, &run.output)));
        if command.inherited_from.is_some() && self.fails_the_same(run, runner)? {
            return Ok(Some(run.note(Rule::BASELINE_FAILURE, "fails without this change too")));
        }
        if command.inherited_from.is_some() && run.ran_no_test() && self.has_lost_no_test(run, runner)? {
            return Ok(Some(
                run.note(Rule::BASELINE_FAILURE, "has no test left, since its tests were moved or removed"),
            ));
        }
        if let (Role::Check, Some([program, ..])) = (command.role, command.argv.as_deref()) {
            // A check may well name a script that the agent is to write, but not a program to install.
            let is_missing = run.did_not_start() && !program.contains('/') && run.output.starts_with(CANNOT_START);
            return if is_missing { Err(run.start_error()) } else { failure() };
        }
        if run.ending == Ending::TimedOut || run.did_not_start() {
            return match runner.alone(command, Side::Base)? {
                Some(base) if base.ending == Ending::TimedOut && base.ending == run.ending => Err(base.timeout_error()),
                Some(base) if base.did_not_start() && run.did_not_start() => Err(run.start_error()),
                _ => failure(),
            };
        }
        if command.kind == GateKind::Analysis && !command.required {
            return self.judge_complaints(run, runner).map(Some);
        }
        if command.kind == GateKind::Test && command.role == Role::Gate { Ok(None) } else { failure() }
    }

    /// Whether each test that the command ran on the base has moved, or is the subject of a finding of its own.
    fn has_lost_no_test(&self, run: &Run, runner: &mut GateRunner) -> Result<bool> {
        let Some(base) = runner.alone(&run.command, Side::Base)?.filter(Run::passed) else { return Ok(false) };
        Ok(evidence::lost_tests(&base.results, &run.results, self.files, &self.findings).is_empty())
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
            GateKind::Test if run.results.abandoned.is_some() => {
                "Find what ends the run before its tests do, and fix it."
            }
            GateKind::Test => "Fix the code so that this passes. Do not skip, delete or weaken a test.",
            GateKind::Analysis => "Fix what it reports, without silencing it.",
            GateKind::Build => "Fix what stops it, then run it yourself.",
        };
        let command = Some(run.command.text.clone());
        let finding = Finding { severity: run.command.severity, command, ..Finding::new(rule, run.summary(), advice) };
        with_output_and_results(finding, relevant, &run.results, &run.log, self.repo, self.tree)
    }
}

fn failing_names(run: &Run) -> String {
    let names = text::some_of(run.results.failing(), 5);
    if names.is_empty() { names } else { format!(": {}", crate::text::secret::redact(&names)) }
}

/// Adds the part of `output` that matters, and the place in `tree` where it says that the failure is.
pub fn with_output(finding: Finding, output: &str, log: &Path, repo: &Repo, tree: &TreeId) -> Finding {
    with_output_and_results(finding, output, &Results::default(), log, repo, tree)
}

fn with_output_and_results(
    finding: Finding,
    output: &str,
    results: &Results,
    log: &Path,
    repo: &Repo,
    tree: &TreeId,
) -> Finding {
    let shown = excerpt::excerpt(output);
    let place = place::find(output, &shown, results, &JudgedTree { repo, id: tree });
    let finding = Finding { output: Some(shown).filter(|text| !text.is_empty()), log: Some(log.into()), ..finding };
    match place {
        Some((path, line)) => finding.at(&path).on_lines((line, line)),
        None => finding,
    }
}
