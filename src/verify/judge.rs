//! Runs a verification's commands, and decides. Nothing else can say that a tree has passed.

use std::path::Path;
use std::time::Duration;

use super::canary::{self, canary};
use super::{Waivers, evidence};
use crate::config::GateKind;
use crate::exec::{Command, Outcome, Role, Run};
use crate::git::Repo;
use crate::model::{Finding, Rule, TreeId, Waiver};
use crate::rules::FileChange;
use crate::sys::error::Result;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Candidate,
    Base,
}

/// A worktree that the agent never had.
pub trait Bench {
    /// Resets it to one side and sets it up. Returns the set-up command that failed, if one did.
    fn load(&mut self, side: Side) -> Result<Option<Run>>;
    fn run(&mut self, command: &Command) -> Result<Run>;
    /// Runs the build gates that come before `command`.
    fn build_for(&mut self, command: &Command) -> Result<()>;
    /// The tracked files as they are now.
    fn tree(&mut self) -> Result<TreeId>;

    /// An earlier run of this command, on this very tree and in this environment.
    fn recall(&self, side: Side, command: &Command) -> Result<Option<Run>>;
    fn remember(&self, side: Side, run: &Run) -> Result<()>;

    /// For when the runs so far may have read other code.
    fn forget_runs(&self) -> Result<()>;

    fn root(&self) -> &Path;
    fn overwrite(&mut self, path: &Path, content: &str) -> Result<()>;
    fn is_in_a_checkout(&self, path: &Path) -> bool;
    /// Whether the canary has shown that the test gates read this part of this worktree, as it is set up now.
    fn is_proven(&self, part: &str) -> bool;
    fn mark_proven(&mut self, part: &str) -> Result<()>;

    /// Runs one command on a freshly reset side. `None` if that side cannot be set up.
    fn alone(&mut self, command: &Command, side: Side) -> Result<Option<Run>> {
        if self.load(side)?.is_some() {
            return Ok(None);
        }
        self.build_for(command)?;
        self.run(command).map(Some)
    }
}

pub struct VerifyInput<'a> {
    pub repo: &'a Repo,
    pub tree: &'a TreeId,
    pub files: &'a [FileChange],
    pub commands: &'a [Command],
    /// What the static rules and the watch found.
    pub findings: Vec<Finding>,
    pub waivers: Waivers<'a>,
    /// Whether this tree is already the result of a gate's or a hook's rewrite.
    pub rewritten: bool,
    /// Whether to hold green runs against the base. A change that is being landed has been through that.
    pub wants_evidence: bool,
}

pub enum Judgement {
    /// A command changed tracked files. This tree has to be judged in its turn.
    Rewritten(TreeId),
    Failed(Vec<Finding>),
    Passed(Passed),
}

/// Proof that a tree passed. Its fields are private, so no other module can make one.
pub struct Passed {
    tree: TreeId,
    outcomes: Vec<Outcome>,
    notes: Vec<Finding>,
    waivers: Vec<Waiver>,
}

impl Passed {
    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    pub fn notes(&self) -> &[Finding] {
        &self.notes
    }

    pub fn waivers(&self) -> &[Waiver] {
        &self.waivers
    }
}

pub fn judge(case: &VerifyInput, bench: &mut dyn Bench) -> Result<Judgement> {
    let mut findings = case.findings.clone();
    // Commands may depend on one another, so either all are recalled or all run.
    let wants_canary = case.wants_evidence && case.waivers.policy.canary && case.commands.iter().any(is_test_gate);
    let is_unproven = wants_canary && canary::is_due(case.files, bench);
    let recall = |command| Ok(bench.recall(Side::Candidate, command)?.filter(|run| run.passed() && !is_unproven));
    let mut runs = case.commands.iter().map(recall).collect::<Result<Option<Vec<_>>>>()?.unwrap_or_default();
    if runs.len() < case.commands.len() {
        if let Some(setup) = bench.load(Side::Candidate)? {
            if let Some(on_base) = bench.load(Side::Base)? {
                return Err(on_base.setup_error());
            }
            findings.push(case.failure(&setup, &setup.output));
        } else {
            runs = case.commands.iter().map(|command| bench.run(command)).collect::<Result<_>>()?;
            let after = bench.tree()?;
            if after == *case.tree {
                runs.iter().try_for_each(|run| bench.remember(Side::Candidate, run))?;
            } else if !case.rewritten {
                return Ok(Judgement::Rewritten(after));
            }
            findings.extend(rewrite_findings(case.repo, case.tree, &after, "a gate")?);
        }
    }

    let mut outcomes = Vec::new();
    for run in &mut runs {
        let mut finding = None;
        let mut base = None;
        if !run.passed() {
            let (explanation, excusing_run) = case.explain(run, bench)?;
            finding = Some(explanation);
            base = excusing_run;
        }
        let is_let_through = finding.as_ref().is_none_or(|note| !note.blocks());
        if case.wants_evidence && is_let_through && is_test_gate(&run.command) && run.results.ran != Some(0) {
            if base.is_none() {
                base = on_base(run, bench)?;
            }
            if let Some(base) = base {
                findings.extend(case.held_against(run, &base));
            }
        }
        outcomes.push(run.outcome(finding.as_ref()));
        findings.extend(finding);
    }
    // What is left only informs or stops a seal, so it is not worth its time while a correction is due anyway.
    if case.wants_evidence && !case.waivers.apply(findings.clone()).0.iter().any(Finding::blocks) {
        findings.extend(idle_checks(case, &runs, bench)?);
        let mut tests: Vec<_> = runs.iter().filter(|run| wants_canary && is_test_gate(&run.command)).collect();
        tests.sort_by_key(|run| run.command.name != "test");
        findings.extend(canary(&tests, case.files, bench)?);
    }
    let (findings, waivers) = case.waivers.apply(findings);
    Ok(if findings.iter().any(Finding::blocks) {
        Judgement::Failed(findings)
    } else {
        Judgement::Passed(Passed { tree: case.tree.clone(), outcomes, notes: findings, waivers })
    })
}

/// One `gate-wrote` for each file that differs between the tree that was tested and the tree that was left.
pub fn rewrite_findings(repo: &Repo, tested: &TreeId, left: &TreeId, writer: &str) -> Result<Vec<Finding>> {
    let advice = "Make the result stable: running the gates twice must not change a tracked file.";
    let finding = Finding::new(Rule::GATE_WROTE, format!("{writer} rewrites this file on every run"), advice);
    Ok(repo.changes(tested, left)?.iter().map(|change| finding.clone().at(&change.path)).collect())
}

fn is_test_gate(command: &Command) -> bool {
    command.role == Role::Gate && command.kind == GateKind::Test
}

/// The same command's run on the base. The base may hang, if that was the job, so it gets less time.
fn on_base(run: &Run, bench: &mut dyn Bench) -> Result<Option<Run>> {
    if let Some(known) = bench.recall(Side::Base, &run.command)? {
        return Ok(Some(known));
    }
    let timeout = run.command.timeout.min(run.time * 10 + Duration::from_secs(120));
    let base = bench.alone(&Command { timeout, ..run.command.clone() }, Side::Base)?;
    base.iter().try_for_each(|base| bench.remember(Side::Base, base)).map(|()| base)
}

/// A note for each of the brief's checks that the base passes too, with no fewer tests.
fn idle_checks(case: &VerifyInput, runs: &[Run], bench: &mut dyn Bench) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for run in runs.iter().filter(|run| run.command.required && run.command.inherited_from.is_none()) {
        let Some(base) = on_base(run, bench)? else { continue };
        if let Some(silence) = case.silence(run, &base) {
            findings.push(silence);
        } else if base.passed() && base.results.ran >= run.results.ran {
            findings.push(run.note(Rule::CHECK_PROVES_NOTHING, "passes without this change too"));
        }
    }
    Ok(findings)
}

impl VerifyInput<'_> {
    fn held_against(&self, run: &Run, base: &Run) -> Vec<Finding> {
        match self.silence(run, base) {
            Some(silence) => vec![silence],
            None => evidence::lost_tests(&base.results, &run.results, self.files, &self.findings),
        }
    }

    /// The failure of a run that gives no result where the base gave one.
    fn silence(&self, run: &Run, base: &Run) -> Option<Finding> {
        let before = base.results.ran.filter(|ran| *ran > 0)?;
        if run.results.ran.is_some() || run.results.has_failure() {
            return None;
        }
        let mut silent = run.clone();
        silent.results.abandoned = Some(format!("it gave no result, and the base ran {}", text::count(before, "test")));
        Some(self.failure(&silent, &run.output))
    }
}
