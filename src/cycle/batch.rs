//! After landings, the checks of all their packages run once on the result.
//!
//! A landing runs only those of the packages that came after its base. The batch is on the board, so a kill loses none.

use std::collections::BTreeMap;

use super::bench::GateBench;
use super::land::QUEUE_LOCK;
use super::{Package, Project};
use crate::error::Result;
use crate::gate::{Bench, Command, Finding, Rule, Run, with_output};
use crate::lock::Lock;
use crate::plan::Id;
use crate::repo::Oid;
use crate::settings::{GateKind, Policy};
use crate::text;

const FACT: &str = "batch";

/// The caller holds the queue's lock.
pub(super) fn join(project: &Project, id: Id) -> Result<()> {
    let earlier = project.board.fact(FACT)?.unwrap_or_default();
    project.board.set_fact(FACT, &format!("{earlier} {id}"))
}

/// Returns a finding for each check that fails. The branch stays where it is, since every landing passed its gates.
pub fn check(project: &Project) -> Result<Vec<Finding>> {
    let waiting = || Ok(project.board.fact(FACT)?.unwrap_or_default());
    if waiting()?.is_empty() {
        return Ok(Vec::new());
    }
    let _turn = Lock::wait(&project.repo.lock_file(QUEUE_LOCK))?;
    let (policy, ids): (_, String) = (project.policy()?, waiting()?);
    let mut by_target: BTreeMap<String, Vec<Package>> = BTreeMap::new();
    for package in landed_among(project, ids.split_whitespace().filter_map(|id| id.parse().ok()))? {
        by_target.entry(package.record.target.clone()).or_default().push(package);
    }
    let mut findings = Vec::new();
    for (target, packages) in &by_target {
        let Some(tip) = project.repo.branch_tip(target)? else { continue };
        for run in failures(project, &policy, &checks_of(project, &policy, packages), &tip)? {
            let message =
                format!("on {target} as it is now, {}{}", run.summary(), culprit(project, &policy, &run, packages)?);
            if let Some(owner) = packages.iter().find(|package| Some(package.id()) == run.command.inherited_from) {
                project.board.tell(&owner.record.uid, &message, None)?;
            }
            let finding =
                Finding::new(Rule::CHECK_FAILED, message, "Plan a package that mends it, or revert that commit.");
            findings.push(with_output(finding, &run.output, &run.log, &project.repo, &project.repo.tree_of(&tip)?));
        }
    }
    project.board.set_fact(FACT, "").map(|()| findings)
}

pub(super) fn landed_among(project: &Project, ids: impl Iterator<Item = Id>) -> Result<Vec<Package>> {
    let (mut catalog, mut landed) = (project.catalog(), Vec::new());
    for id in ids {
        landed.extend(catalog.find(id)?.filter(|package| package.landed.is_some()));
    }
    Ok(landed)
}

/// Each check once.
pub(super) fn checks_of(project: &Project, policy: &Policy, packages: &[Package]) -> Vec<Command> {
    let mut checks = Vec::new();
    for package in packages {
        for text in &package.brief.checks {
            match Command::check(text, policy) {
                Ok(check) => checks.push(Command { inherited_from: Some(package.id()), ..check }),
                Err(fault) => project.progress.warn(&format!("{} {fault}, so it does not run again", package.id())),
            }
        }
    }
    let mut distinct = Vec::new();
    Command::add_new(&mut distinct, checks);
    distinct
}

/// Runs the checks that have not passed on this very tree, after the gates that build what they need.
fn failures(project: &Project, policy: &Policy, checks: &[Command], commit: &Oid) -> Result<Vec<Run>> {
    let (tree, mut due) = (project.repo.tree_of(commit)?, Vec::new());
    for check in checks {
        due.extend(project.recall(&tree, check)?.is_none_or(|run| !run.passed()).then_some(check));
    }
    if due.is_empty() {
        return Ok(Vec::new());
    }
    let pool = project.pool(true)?;
    let (mut bench, failed_setup) = GateBench::loaded(project, &pool, "batch", commit)?;
    failed_setup.map_or(Ok(()), |failed| Err(failed.setup_error()))?;
    for build in policy.gates().filter(|gate| gate.kind() == GateKind::Build) {
        bench.run(&Command::gate(build))?;
    }
    let mut runs = due.into_iter().map(|check| bench.run(check)).collect::<Result<Vec<_>>>()?;
    runs.retain(|run| !run.passed());
    Ok(runs)
}

/// Bisects the batch's landings after that of the check's own package, where it passed.
fn culprit(project: &Project, policy: &Policy, failed: &Run, packages: &[Package]) -> Result<String> {
    let later = packages.iter().skip_while(|package| Some(package.id()) != failed.command.inherited_from).skip(1);
    let later: Vec<_> = later.filter_map(|package| Some((package.id(), package.landed.as_ref()?))).collect();
    let (mut good, mut bad) = (0, later.len());
    while good < bad {
        let middle = usize::midpoint(good, bad);
        if failures(project, policy, std::slice::from_ref(&failed.command), later[middle].1)?.is_empty() {
            good = middle + 1;
        } else {
            bad = middle;
        }
    }
    Ok(text::join(later.get(bad).map(|(id, commit)| format!("; it first fails at {id}'s commit {}", commit.short()))))
}
