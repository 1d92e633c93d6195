//! A package that was split: its workers have done the work, and it only joins their results.

use super::package::Packages;
use super::workplace::Workplace;
use super::{Package, Project, inspect, report};
use crate::agent::guard::Level;
use crate::board::{Lane, Stage};
use crate::error::Result;
use crate::plan::Report;
use crate::settings::Policy;
use crate::text;

/// The first round of a package that was split only puts its workers' results together.
pub fn is_for_merging(package: &Package) -> bool {
    !package.brief.workers.is_empty() && package.record.round == 0 && package.record.correction.is_none()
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
    (record.pin, record.brief) = (Some(project.pin(policy, &package.brief)?), Some(package.text.clone()));
    report::keep(project, package, &report)?;
    package.record.questions.clear();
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
