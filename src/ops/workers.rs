//! A package that was split: its workers have done the work, and it only joins their results.

use super::package_worktree::PackageWorktree;
use super::{Context, inspect, report};
use crate::config::Policy;
use crate::lifecycle::Lane;
use crate::model::GuardLevel;
use crate::plan::Report;
use crate::store::package::Packages;
use crate::store::{Package, Stage};
use crate::sys::error::{Error, Kind, Result};
use crate::text;
use crate::verify::fingerprint;

/// The first round of a package that was split only puts its workers' results together, unless it now asks for more.
pub fn is_for_merging(package: &Package) -> bool {
    let brief = &package.brief;
    let record = &package.record;
    let is_as_split = record.split_for.as_ref().is_none_or(|prose| *prose == brief.prose_digest());
    !brief.workers.is_empty() && record.round == 0 && record.correction.is_none() && is_as_split
}

/// Either brief may have been edited since the split.
pub fn refuse_escapes(context: &Context, package: &Package) -> Result<()> {
    let relatives = package.brief.parent.iter().chain(&package.brief.workers);
    for other in relatives.filter_map(|id| context.package(*id).ok()) {
        let (parent, worker) =
            if package.brief.parent == Some(other.id()) { (&other, package) } else { (package, &other) };
        let outside = text::join(parent.brief.scope.escapes(&worker.brief.scope));
        if !outside.is_empty() && worker.lane() != Lane::Cancelled {
            let message = format!("the scope of {} reaches outside that of {}: {outside}", worker.id(), parent.id());
            return Err(Error::new(Kind::Plan, message, "change Write scope in one of the two briefs"));
        }
    }
    Ok(())
}

pub fn merge_results(
    context: &Context,
    packages: &Packages,
    package: &mut Package,
    workplace: &mut PackageWorktree,
    policy: &Policy,
    level: GuardLevel,
) -> Result<()> {
    let id = package.id();
    let report = merged(context, packages, package);
    let guards = package.brief.workers.iter().filter_map(|worker| packages.get(worker)?.record.guard);
    let record = &mut package.record;
    record.round = 1;
    record.stage = Stage::Finished;
    record.guard = guards.max().or(Some(level));
    record.pin = Some(fingerprint(policy, &package.brief));
    record.brief = Some(package.text.clone());
    report::keep(context, package, &report)?;
    package.record.questions.clear();
    package.record.admission = None;
    workplace.snapshot_attempt(package)?;
    package.record.move_to(Lane::Review, None)?;
    let line = format!("holds the merged work of {}", text::join(&package.brief.workers));
    context.progress.step(&format!("{id}: {line}"));
    context.record(package, &line)
}

/// The workers' reports as one.
fn merged(context: &Context, packages: &Packages, parent: &Package) -> String {
    let workers = parent.brief.workers.iter().filter_map(|id| packages.get(id));
    let report_of = |worker: &Package| Report::parse(&inspect::report(context, worker).unwrap_or_default());
    Report::merge(&workers.map(|worker| (worker.id(), report_of(worker))).collect::<Vec<_>>())
}
