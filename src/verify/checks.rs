//! What is held against a change once its commands have run. A new kind of evidence is one more [`Check`].

use std::time::Duration;

use super::canary::Canary;
use super::{GateRunner, Side, VerifyInput, evidence};
use crate::exec::{Command, Run};
use crate::model::{Finding, Rule};
use crate::sys::error::Result;
use crate::text;

/// In the order in which they run.
pub const CHECKS: &[&dyn Check] = &[&LostTests, &IdleChecks, &Canary];

pub trait Check {
    /// `runs` are those of the commands on the change. It may run more, on either side.
    fn findings(&self, input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<Vec<Finding>>;

    /// Whether it is worth its time while a correction is due anyway.
    fn helps_a_correction(&self) -> bool {
        false
    }
}

pub struct ExplainedRun {
    pub run: Run,
    /// For a run that failed: the failure, or the note that lets it through.
    pub finding: Option<Finding>,
    /// The base's run, if that is what lets it through.
    pub excusing_base: Option<Run>,
}

/// A test that ran on the base must still run.
struct LostTests;

impl Check for LostTests {
    fn findings(&self, input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for ExplainedRun { run, finding, excusing_base } in runs {
            let has_failed = finding.as_ref().is_some_and(Finding::blocks);
            if has_failed || !run.command.is_test_gate() || run.results.ran == Some(0) {
                continue;
            }
            let base = match excusing_base {
                Some(base) => Some(base.clone()),
                None => on_base(input, run, runner)?,
            };
            let Some(base) = base else { continue };
            match silence(input, run, &base) {
                Some(silence) => findings.push(silence),
                None => {
                    findings.extend(evidence::lost_tests(&base.results, &run.results, input.files, &input.findings))
                }
            }
        }
        Ok(findings)
    }

    fn helps_a_correction(&self) -> bool {
        true
    }
}

/// A brief's check that the base passes too, with no fewer tests, proves nothing.
struct IdleChecks;

impl Check for IdleChecks {
    fn findings(&self, input: &VerifyInput, runs: &[ExplainedRun], runner: &mut GateRunner) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        let runs = runs.iter().map(|explained| &explained.run);
        for run in runs.filter(|run| run.command.required && run.command.inherited_from.is_none()) {
            let Some(base) = on_base(input, run, runner)? else { continue };
            if let Some(silence) = silence(input, run, &base) {
                findings.push(silence);
            } else if base.passed() && base.results.ran >= run.results.ran {
                findings.push(run.note(Rule::CHECK_PROVES_NOTHING, "passes without this change too"));
            }
        }
        Ok(findings)
    }
}

/// The same command's run on the base. The base may hang, if that was the job, so it gets less time.
fn on_base(input: &VerifyInput, run: &Run, runner: &mut GateRunner) -> Result<Option<Run>> {
    let tree = input.repo.tree_of(runner.base)?;
    if let Some(cache) = runner.cache
        && let Some(known) = cache.get(&tree, &run.command)?
    {
        return Ok(Some(known));
    }
    let timeout = run.command.timeout.min(run.time * 10 + Duration::from_secs(120));
    let base = runner.alone(&Command { timeout, ..run.command.clone() }, Side::Base)?;
    if let Some(base) = &base {
        runner.remember(&tree, base)?;
    }
    Ok(base)
}

/// The failure of a run that gives no result where the base gave one.
fn silence(input: &VerifyInput, run: &Run, base: &Run) -> Option<Finding> {
    let before = base.results.ran.filter(|ran| *ran > 0)?;
    if run.results.ran.is_some() || run.results.has_failure() {
        return None;
    }
    let mut silent = run.clone();
    silent.results.abandoned = Some(format!("it gave no result, and the base ran {}", text::count(before, "test")));
    Some(input.failure(&silent, &run.output))
}
