//! After landings, the checks of all their packages run once on the result.
//!
//! A landing runs only those of the packages that came after its base. The batch is on the board, so a kill loses none.

use std::collections::{BTreeMap, BTreeSet};

use super::bench::GateBench;
use super::land::QUEUE_LOCK;
use super::package::ID_TRAILER;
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

/// Returns a finding for each check that fails. Its package stays in the batch until the check passes again.
///
/// The branch stays where it is, since every landing passed its gates.
pub fn check(project: &Project) -> Result<Vec<Finding>> {
    let waiting = || Ok(project.board.fact(FACT)?.unwrap_or_default());
    if waiting()?.is_empty() {
        return Ok(Vec::new());
    }
    let _turn = Lock::wait(&project.repo.lock_file(QUEUE_LOCK))?;
    let ids: String = waiting()?;
    let mut by_target: BTreeMap<String, Vec<Package>> = BTreeMap::new();
    for package in landed_among(project, ids.split_whitespace().filter_map(|id| id.parse().ok()).collect())? {
        by_target.entry(package.record.target.clone()).or_default().push(package);
    }
    let (mut findings, mut red) = (Vec::new(), String::new());
    for (target, packages) in by_target {
        let Some(tip) = project.repo.branch_tip(&target)? else { continue };
        let policy = project.policy_for(&target)?;
        let failed = failures(project, &policy, &checks_of(project, &policy, &packages), &tip)?;
        for mut package in packages {
            let own = failed.iter().filter(|run| run.command.inherited_from == Some(package.id()));
            let own = own.map(|run| finding(project, &policy, run, &package, &tip)).collect::<Result<Vec<_>>>()?;
            if own.is_empty() && !package.record.findings.iter().any(Finding::blocks) {
                continue;
            }
            package.record.findings.retain(|earlier| !earlier.blocks());
            package.record.findings.extend(own.iter().cloned());
            project.record(&package, own.first().map_or("its checks pass again", |first| &first.message))?;
            red.extend(own.first().map(|_| format!(" {}", package.id())));
            findings.extend(own);
        }
    }
    project.board.set_fact(FACT, &red).map(|()| findings)
}

pub(super) fn inherited_checks(project: &Project, policy: &Policy, package: &Package) -> Result<Vec<Command>> {
    Ok(checks_of(project, policy, &landed_among(project, package.record.inherited.clone())?))
}

fn landed_among(project: &Project, ids: BTreeSet<Id>) -> Result<Vec<Package>> {
    let (mut catalog, mut landed) = (project.catalog(), Vec::new());
    for id in ids {
        landed.extend(catalog.find(id)?.filter(|package| package.landed.is_some()));
    }
    Ok(landed)
}

/// Each check once.
fn checks_of(project: &Project, policy: &Policy, packages: &[Package]) -> Vec<Command> {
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
        due.extend(project.recall(policy, &tree, check)?.is_none_or(|run| !run.passed()).then_some(check));
    }
    if due.is_empty() {
        return Ok(Vec::new());
    }
    let pool = project.pool(true)?;
    let (mut bench, failed_setup) = GateBench::loaded(project, &pool, policy, "batch", commit)?;
    failed_setup.map_or(Ok(()), |failed| Err(failed.setup_error()))?;
    for build in policy.gates().filter(|gate| gate.kind() == GateKind::Build) {
        bench.run(&Command::gate(build))?;
    }
    let mut runs = due.into_iter().map(|check| bench.run(check)).collect::<Result<Vec<_>>>()?;
    runs.retain(|run| !run.passed());
    Ok(runs)
}

/// It names the commit that broke the check, by bisecting those since the owner's, where it passed.
fn finding(project: &Project, policy: &Policy, failed: &Run, owner: &Package, tip: &Oid) -> Result<Finding> {
    let repo = &project.repo;
    let later = repo.commits(owner.landed.as_ref().unwrap_or(tip), tip)?;
    let (mut good, mut bad) = (0, later.len().saturating_sub(1));
    while good < bad {
        let middle = usize::midpoint(good, bad);
        if failures(project, policy, std::slice::from_ref(&failed.command), &later[middle])?.is_empty() {
            good = middle + 1;
        } else {
            bad = middle;
        }
    }
    let mut message = format!("on {} as it is now, {}", owner.record.target, failed.summary());
    if let Some(commit) = later.get(bad) {
        let parent = repo.parents_and_message(commit)?.0.into_iter().next();
        let whose =
            text::join(repo.trailers(ID_TRAILER, parent.as_ref(), commit)?.pop().map(|(id, _)| format!("{id}'s ")));
        message += &format!("; it first fails at {whose}commit {}", commit.short());
    }
    let advice = format!(
        "Mend or revert that commit, or take the check out of {} if it is outdated. Then run `git dual land`.",
        project.brief_name(owner.id())
    );
    let finding = Finding::new(Rule::CHECK_FAILED, message, advice);
    Ok(with_output(finding, &failed.output, &failed.log, repo, &repo.tree_of(tip)?))
}
