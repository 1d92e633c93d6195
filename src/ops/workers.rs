//! A package that was split: its workers have done the work, and it only joins their results.

use super::package_worktree::PackageWorktree;
use super::transition::transition;
use super::{Context, inspect, report};
use crate::config::Policy;
use crate::lifecycle::Event;
use crate::model::GuardLevel;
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

/// The workers' reports as one.
fn merged(context: &Context, packages: &Packages, parent: &Package) -> String {
    let workers = parent.brief.workers.iter().filter_map(|id| packages.get(id));
    let report_of = |worker: &Package| Report::parse(&inspect::report(context, worker).unwrap_or_default());
    Report::merge(&workers.map(|worker| (worker.id(), report_of(worker))).collect::<Vec<_>>())
}
