//! A package that was split: its workers have done the work, and it only joins their results.

use super::package_worktree::PackageWorktree;
use super::transition::transition;
use super::{Context, inspect, report};
use crate::config::Policy;
use crate::git::Repo;
use crate::lifecycle::Event;
use crate::model::{CommitId, GuardLevel, TreeId};
use crate::plan::Report;
use crate::store::Package;
use crate::store::package::Packages;
use crate::sys::error::Result;
use crate::text;
use crate::verify::fingerprint;

/// The first round of a package that was split only puts its workers' results together, unless it now asks for more.
pub fn is_for_merging(package: &Package) -> bool {
    let brief = &package.brief;
    let record = &package.record;
    let is_as_split = record.split_brief_digest.as_ref().is_none_or(|prose| *prose == brief.prose_digest());
    !brief.workers.is_empty() && record.life.round() == 0 && record.life.correction().is_none() && is_as_split
}

pub fn merge_results(
    context: &Context,
    packages: &Packages,
    package: &mut Package,
    worktree: &mut PackageWorktree,
    policy: &Policy,
    level: GuardLevel,
) -> Result<()> {
    let id = package.id();
    let report = merged(context, packages, package);
    let guards = package.brief.workers.iter().filter_map(|worker| packages.get(worker)?.record.work.guard);
    let record = &mut package.record;
    record.work.guard = guards.max().or(Some(level));
    record.work.fingerprint = Some(fingerprint(policy, &package.brief));
    record.brief = Some(package.text.clone());
    report::write_copies(context, record, 1, &report)?;
    worktree.snapshot_attempt(package)?;
    let line = format!("holds the merged work of {}", text::join(&package.brief.workers));
    context.progress.step(&format!("{id}: {line}"));
    transition(context, package, Event::WorkersMerged, &line)
}

/// The package's base, less the work of its parts. What others have changed meanwhile stays.
pub fn base_without_parts(context: &Context, package: &Package) -> Result<CommitId> {
    let repo = &context.repo;
    let base = package.record.base()?;
    let mut parts = Vec::new();
    for id in &package.brief.workers {
        parts.extend(PartsWork::of(repo, &context.package(*id)?)?);
    }
    if parts.is_empty() {
        return Ok(base.clone());
    }
    let mut tree = repo.tree_of(base)?;
    while !parts.is_empty() {
        tree = take_one_out(repo, &mut parts, &tree)?;
    }
    repo.record_commit(&tree, Some(base), &format!("The project before the parts of {}", package.id()))
}

struct PartsWork {
    before: TreeId,
    after: TreeId,
}

impl PartsWork {
    /// Once a part has landed, `git gc` may have taken its seal.
    fn of(repo: &Repo, part: &Package) -> Result<Option<Self>> {
        let seal = part.record.life.seal().map(|seal| &seal.commit).filter(|commit| repo.has_tree(*commit));
        let Some(commit) = seal.or(part.landed()) else { return Ok(None) };
        let parents = repo.parents_and_message(commit)?.0;
        let Some(parent) = parents.first().filter(|parent| repo.has_tree(*parent)) else { return Ok(None) };
        Ok(Some(Self { before: repo.tree_of(parent)?, after: repo.tree_of(commit)? }))
    }
}

/// A part on whose lines another has built conflicts until that one is out, so it waits. `parts` is not empty.
fn take_one_out(repo: &Repo, parts: &mut Vec<PartsWork>, tree: &TreeId) -> Result<TreeId> {
    for (position, part) in parts.iter().enumerate().rev() {
        let undone = repo.replay(&part.after, &part.before, tree)?;
        if undone.conflicts.is_empty() {
            parts.remove(position);
            return Ok(undone.tree);
        }
    }
    // Someone else has changed the same lines since, so those files go back as a whole.
    let part = parts.pop().expect("there is a part");
    let undone = repo.replay(&part.after, &part.before, tree)?;
    let mut conflicted = repo.changes(&part.before, &undone.tree)?;
    conflicted.retain(|change| undone.conflicts.contains(&change.path));
    repo.without(&undone.tree, &conflicted)
}

/// The workers' reports as one.
fn merged(context: &Context, packages: &Packages, parent: &Package) -> String {
    let workers = parent.brief.workers.iter().filter_map(|id| packages.get(id));
    let report_of = |worker: &Package| Report::parse(&inspect::report(context, worker).unwrap_or_default());
    Report::merge(&workers.map(|worker| (worker.id(), report_of(worker))).collect::<Vec<_>>())
}
