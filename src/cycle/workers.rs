//! A package that was split: its workers have done the work, and it only joins their results.

use super::package::Packages;
use super::workplace::Workplace;
use super::{Package, Project, inspect, report};
use crate::agent::guard::Level;
use crate::board::{Lane, Stage};
use crate::error::{Error, Kind, Result};
use crate::gate::Pin;
use crate::plan::Report;
use crate::settings::Policy;
use crate::text;

/// The first round of a package that was split only puts its workers' results together, unless it now asks for more.
pub fn is_for_merging(package: &Package) -> bool {
    let (brief, record) = (&package.brief, &package.record);
    let is_as_split = record.split_for.as_ref().is_none_or(|prose| *prose == brief.prose_digest());
    !brief.workers.is_empty() && record.round == 0 && record.correction.is_none() && is_as_split
}

/// Either brief may have been edited since the split.
pub fn refuse_escapes(project: &Project, package: &Package) -> Result<()> {
    let relatives = package.brief.parent.iter().chain(&package.brief.workers);
    for other in relatives.filter_map(|id| project.package(*id).ok()) {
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
    project: &Project,
    packages: &Packages,
    package: &mut Package,
    workplace: &mut Workplace,
    policy: &Policy,
    level: Level,
) -> Result<()> {
    let (id, report) = (package.id(), merged(project, packages, package));
    let guards = package.brief.workers.iter().filter_map(|worker| packages.get(worker)?.record.guard);
    let record = &mut package.record;
    (record.round, record.stage, record.guard) = (1, Stage::Finished, guards.max().or(Some(level)));
    (record.pin, record.brief) = (Some(Pin::new(policy, &package.brief)), Some(package.text.clone()));
    report::keep(project, package, &report)?;
    package.record.questions.clear();
    package.record.admission = None;
    workplace.collect(package)?;
    package.record.move_to(Lane::Review, None)?;
    let line = format!("holds the merged work of {}", text::join(&package.brief.workers));
    project.progress.step(&format!("{id}: {line}"));
    project.record(package, &line)
}

/// The workers' reports as one.
fn merged(project: &Project, packages: &Packages, parent: &Package) -> String {
    let workers = parent.brief.workers.iter().filter_map(|id| packages.get(id));
    let report_of = |worker: &Package| Report::parse(&inspect::report(project, worker).unwrap_or_default());
    Report::merge(&workers.map(|worker| (worker.id(), report_of(worker))).collect::<Vec<_>>())
}
