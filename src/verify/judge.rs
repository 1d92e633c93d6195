//! Runs a verification's commands, and decides. Nothing else can say that a tree has passed.

use super::checks::{self, CHECKS, ExplainedRun};
use super::{GateRunner, Side, Waivers, canary};
use crate::config::Policy;
use crate::exec::{JobOutcome, Outcome, Run};
use crate::git::Repo;
use crate::model::{Finding, Rule, TreeId, Waiver};
use crate::rules::FileChange;
use crate::sys::error::Result;

pub struct VerifyInput<'a> {
    pub repo: &'a Repo,
    pub tree: &'a TreeId,
    pub files: &'a [FileChange],
    /// What the static rules and the watch found.
    pub findings: Vec<Finding>,
    pub waivers: Waivers<'a>,
    /// Whether this tree is already the result of a gate's or a hook's rewrite.
    pub rewritten: bool,
    /// Whether to hold green runs against the base. A change that is being landed has been through that.
    pub wants_evidence: bool,
    /// It is being landed, so no failure of the base can be one that it was meant to mend.
    pub has_passed_before: bool,
    /// The brief asks for no change of behaviour, so no test is expected to fail without the change.
    pub is_refactor: bool,
}

impl<'a> VerifyInput<'a> {
    /// For a tree that only its commands judge: no rule on the diff, no waiver and no further evidence.
    pub fn of_commands_alone(repo: &'a Repo, tree: &'a TreeId, files: &'a [FileChange], policy: &'a Policy) -> Self {
        let waivers = Waivers { policy, allow: &[], accepted: &[] };
        Self {
            repo,
            tree,
            files,
            findings: Vec::new(),
            waivers,
            rewritten: false,
            wants_evidence: false,
            has_passed_before: false,
            is_refactor: false,
        }
    }
}

pub enum Verdict {
    /// A command changed tracked files. This tree has to be judged in its turn.
    Rewritten(TreeId),
    Failed(Vec<Finding>),
    Passed(Passed),
}

/// Proof that a tree passed. Its fields are private, so no other module can make one.
pub struct Passed {
    tree: TreeId,
    runs: Vec<Run>,
    outcomes: Vec<Outcome>,
    notes: Vec<Finding>,
    waivers: Vec<Waiver>,
}

impl Passed {
    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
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

pub fn judge(input: &VerifyInput, runner: &mut GateRunner) -> Result<Verdict> {
    let mut findings = input.findings.clone();
    let mut runs = remembered_passes(input, runner)?;
    if runs.len() < runner.commands.len() {
        match runner.executor.run(&runner.job(Side::Candidate, runner.commands.to_vec()))? {
            JobOutcome::SetupFailed(setup) => findings.push(blame_the_change_for(&setup, input, runner)?),
            JobOutcome::Ran(fresh) => {
                runs = fresh;
                let left = runner.executor.tree_left()?;
                if left == *input.tree {
                    runs.iter().try_for_each(|run| runner.remember(input.tree, run))?;
                } else if !input.rewritten {
                    return Ok(Verdict::Rewritten(left));
                }
                findings.extend(rewrite_findings(input.repo, input.tree, &left, "a gate")?);
            }
        }
    }

    let runs = runs.into_iter().map(|run| input.explain(run, runner)).collect::<Result<Vec<ExplainedRun>>>()?;
    findings.extend(runs.iter().filter_map(|explained| explained.finding.clone()));
    if input.wants_evidence {
        for check in CHECKS {
            let is_failing = input.waivers.apply(findings.clone()).0.iter().any(Finding::blocks);
            if !is_failing || check.helps_a_correction() {
                findings.extend(check.findings(input, &runs, runner)?);
            }
        }
    }
    let (mut findings, waivers) = input.waivers.apply(findings);
    if findings.iter().any(Finding::blocks) {
        return Ok(Verdict::Failed(findings));
    }
    findings.extend(checks::marks(input, &runs, runner)?);
    let outcomes = runs.iter().map(ExplainedRun::outcome).collect();
    let runs = runs.into_iter().map(|explained| explained.run).collect();
    Ok(Verdict::Passed(Passed { tree: input.tree.clone(), runs, outcomes, notes: findings, waivers }))
}

/// Commands may depend on one another, so this has a run for all of them, or for none.
fn remembered_passes(input: &VerifyInput, runner: &GateRunner) -> Result<Vec<Run>> {
    let Some(cache) = runner.cache.filter(|_| !canary::is_due(input, runner)) else { return Ok(Vec::new()) };
    let mut runs = Vec::new();
    for command in runner.commands {
        match cache.get_own(input.tree, command)? {
            Some(run) if run.passed() => runs.push(run),
            _ => return Ok(Vec::new()),
        }
    }
    Ok(runs)
}

/// A set-up that fails on the base too is an error, and no finding.
fn blame_the_change_for(setup: &Run, input: &VerifyInput, runner: &mut GateRunner) -> Result<Finding> {
    match runner.executor.run(&runner.job(Side::Base, []))? {
        JobOutcome::SetupFailed(on_base) => Err(on_base.setup_error()),
        JobOutcome::Ran(_) => Ok(input.failure(setup, &setup.output)),
    }
}

/// One `gate-wrote` for each file that differs between the tree that was tested and the tree that was left.
pub fn rewrite_findings(repo: &Repo, tested: &TreeId, left: &TreeId, writer: &str) -> Result<Vec<Finding>> {
    let advice = "Make the result stable: running the gates twice must not change a tracked file.";
    let finding = Finding::new(Rule::GATE_WROTE, format!("{writer} rewrites this file on every run"), advice);
    Ok(repo.changes(tested, left)?.iter().map(|change| finding.clone().at(&change.path)).collect())
}
