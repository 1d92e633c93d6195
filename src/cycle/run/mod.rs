//! `run`: repeats handoff, verify and land over the plan, several packages at a time, until each is done or stuck.

mod schedule;
mod step;

use std::time::{Duration, Instant};

use self::schedule::Schedule;
use super::base::finished_dependencies;
use super::package::{Packages, graph};
use super::verify::Verified;
use super::{Package, Project, batch};
use crate::agent::Usage;
use crate::board::Lane;
use crate::error::{Error, Kind, Result};
use crate::gate::Finding;
use crate::plan::Id;
use crate::process::interrupt;
use crate::text;

pub struct Options<'a> {
    pub agent: Option<&'a str>,
    pub land: bool,
    pub on_verdict: &'a (dyn Fn(&Verified) + Sync),
}

pub struct Summary {
    pub packages: Vec<Package>,
    /// Those of them that had something left to do when the run began.
    pub taken_up: Vec<Id>,
    /// The batch's checks that fail on the result.
    pub findings: Vec<Finding>,
    /// The rounds, time, usage and friction-log entries of this run alone.
    pub rounds: u32,
    pub time: Duration,
    pub usage: Usage,
    pub friction: Vec<String>,
    /// The first failure of the surroundings.
    pub error: Option<Error>,
}

pub fn run(project: &Project, named: &[Id], options: &Options) -> Result<Summary> {
    let started = Instant::now();
    project.refuse_under_guard()?;
    project.repo.require_identity(&project.home)?;
    let before = project.packages()?;
    let order = select(project, &before, named)?;
    let policy = project.policy()?;
    let mut open = Vec::new();
    for package in order.iter().map(|id| &before[id]).filter(|package| package.landed.is_none()) {
        if !matches!(package.lane(), Lane::Done | Lane::Cancelled) {
            project.validate(package, &policy)?;
        }
        open.push((package.clone(), project.pin(&policy, &package.brief)?));
    }
    let taken_up: Vec<_> = open.iter().map(|(package, _)| package.id()).collect();
    let friction = project.friction().len();

    let mut error = Schedule::new(project, open, options)?.work().unwrap_or_else(Some);
    let mut findings = Vec::new();
    if !interrupt::raised() {
        if options.land {
            findings = batch::check(project).unwrap_or_else(|fault| {
                error.get_or_insert(fault);
                Vec::new()
            });
        }
        explain_waiting(project, &taken_up)?;
    }

    let mut after = project.packages()?;
    let packages: Vec<_> = before.keys().filter(|id| order.contains(id)).filter_map(|id| after.remove(id)).collect();
    let (mut rounds, mut usage) = (0, Usage::default());
    for package in &packages {
        let (old, new) = (&before[&package.id()].record, &package.record);
        rounds += new.round.saturating_sub(old.round);
        usage.add(new.usage.beyond(old.usage));
    }
    let friction = project.friction().into_iter().skip(friction).collect();
    Ok(Summary { packages, taken_up, findings, rounds, time: started.elapsed(), usage, friction, error })
}

/// The named packages, or all that were planned in this clone, with what they depend on.
fn select(project: &Project, packages: &Packages, named: &[Id]) -> Result<Vec<Id>> {
    named.iter().try_for_each(|id| project.package(*id).map(drop))?;
    let mut wanted = named.to_vec();
    if named.is_empty() {
        let (seen, unseen): (Vec<_>, Vec<_>) =
            packages.values().partition(|package| package.planned || package.landed.is_some());
        if !unseen.is_empty() {
            let ids = text::some_of(unseen.iter().map(|package| package.id()), 8);
            project.progress.warn(&format!("skipping {ids}, which `git dual plan` has not seen in this clone"));
        }
        wanted.extend(seen.iter().filter(|package| package.lane() != Lane::Cancelled).map(|package| package.id()));
    }
    let mut order = graph(packages).order_for(wanted.clone())?;
    order.retain(|id| !named.is_empty() || wanted.contains(id));
    Ok(order)
}

/// Gives each package that could not start the dependency that holds it up.
fn explain_waiting(project: &Project, ids: &[Id]) -> Result<()> {
    let packages = project.packages()?;
    let is_open =
        |id: &&Id| packages.get(id).is_some_and(|package| matches!(package.lane(), Lane::Backlog | Lane::Review));
    for id in ids.iter().filter(is_open) {
        if let Some(fault) = finished_dependencies(&packages, *id).err().filter(|fault| fault.kind == Kind::Waiting) {
            step::explain(project, *id, &fault.message)?;
        }
    }
    Ok(())
}
