//! `run`: repeats handoff and verify over the plan, one package at a time, until each is done or stuck.

use std::collections::BTreeMap;

use super::handoff::{Request, handoff};
use super::land::land;
use super::package::graph;
use super::verify::{Verified, verify};
use super::{Package, Project};
use crate::board::Lane;
use crate::error::{Error, Kind, Result};
use crate::gate::{Pin, Rule};
use crate::plan::Id;
use crate::process::interrupt;
use crate::text;

pub struct Options<'a> {
    pub agent: Option<&'a str>,
    pub land: bool,
    pub on_verdict: &'a dyn Fn(&Verified),
}

pub struct Summary {
    pub packages: Vec<Package>,
    /// The first failure of the surroundings.
    pub error: Option<Error>,
}

/// Whether a later walk over the plan may take a package up again.
enum Next {
    Revisit,
    Drop,
}

pub fn run(project: &Project, named: &[Id], options: &Options) -> Result<Summary> {
    project.refuse_under_guard()?;
    project.repo.require_identity(&project.home)?;
    let order = select(project, named)?;
    let policy = project.policy()?;
    let mut pins = BTreeMap::new();
    for id in &order {
        let package = project.package(*id)?;
        if !matches!(package.lane(), Lane::Done | Lane::Cancelled) {
            project.validate(&package, &policy)?;
        }
        pins.insert(*id, project.pin(&policy, &package.brief)?);
    }

    let mut error = None;
    let mut open = order.clone();
    // A failed landing sends sealed packages back, so the plan is walked until a walk changes nothing.
    let mut moved = true;
    while std::mem::take(&mut moved) {
        for id in open.clone() {
            match drive(project, id, &pins[&id], options, &mut moved) {
                Ok(Next::Revisit) => {}
                Ok(Next::Drop) => open.retain(|other| *other != id),
                Err(fault) if fault.kind == Kind::Waiting => explain(project, id, &fault.message)?,
                Err(fault) if concerns_one_package(fault.kind) => {
                    project.progress.warn(&format!("{id}: {}", fault.message));
                    open.retain(|other| *other != id);
                    error.get_or_insert(fault);
                }
                Err(fault) => return summary(project, &order, Some(fault)),
            }
        }
    }
    summary(project, &order, error)
}

/// The named packages, or all that were planned in this clone, with what they depend on.
fn select(project: &Project, named: &[Id]) -> Result<Vec<Id>> {
    named.iter().try_for_each(|id| project.package(*id).map(drop))?;
    let packages = project.packages()?;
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
    let mut order = graph(&packages).order_for(wanted.clone())?;
    order.retain(|id| !named.is_empty() || wanted.contains(id));
    Ok(order)
}

/// Takes one package as far as it will go.
fn drive(project: &Project, id: Id, pin: &Pin, options: &Options, moved: &mut bool) -> Result<Next> {
    loop {
        interrupt::check()?;
        let package = project.package(id)?;
        let lands = options.land && package.awaits_landing();
        if matches!(package.lane(), Lane::Blocked | Lane::Cancelled) || (package.lane() == Lane::Done && !lands) {
            return Ok(Next::Revisit);
        }
        if package.lane() == Lane::Doing && package.record.manual {
            return explain(project, id, "it was handed to a person").map(|()| Next::Drop);
        }
        // A handoff accepts a changed policy in the user's name, and nobody is here to vouch for this change.
        if let Some(changed) = pin.difference(&project.pin(&project.policy()?, &package.brief)?)
            && package.lane() != Lane::Review
        {
            return explain(
                project,
                id,
                &format!("policy-changed: its {changed} changed during the run; look at that before you go on"),
            )
            .map(|()| Next::Drop);
        }
        match package.lane() {
            Lane::Done => drop(land(project, id)?),
            Lane::Review => {
                let verified = verify(project, id, None)?;
                (options.on_verdict)(&verified);
                let found =
                    verified.package.record.findings.iter().find(|finding| finding.rule == Rule::POLICY_CHANGED);
                if let Some(finding) = found.filter(|_| verified.package.lane() == Lane::Doing) {
                    explain(
                        project,
                        id,
                        &format!("policy-changed: {}; look at that before you go on", finding.message),
                    )?;
                    return Ok(Next::Drop);
                }
            }
            _ => drop(handoff(project, id, &Request { agent: options.agent, ..Request::default() })?),
        }
        *moved = true;
    }
}

/// Records why a package was passed over, where `status` shows it.
fn explain(project: &Project, id: Id, reason: &str) -> Result<()> {
    let (mut package, _held) = project.hold(id)?;
    package.record.reason = Some(reason.to_owned());
    project.board.save(&package.record)
}

fn concerns_one_package(kind: Kind) -> bool {
    matches!(kind, Kind::AgentTimeout | Kind::AgentFailed | Kind::Busy | Kind::CheckoutInTheWay)
}

fn summary(project: &Project, order: &[Id], error: Option<Error>) -> Result<Summary> {
    let packages = project.packages()?.into_values().filter(|package| order.contains(&package.id()));
    Ok(Summary { packages: packages.collect(), error })
}
