//! `handoff`: a worktree, a packet, and one round of the agent's work. However the agent ends, its files are kept.

use std::path::PathBuf;

use super::base::{Base, finished_dependencies, fresh_base};
use super::forewarning::red_on_base;
use super::package::Packages;
use super::turn::{Briefing, work};
use super::workplace::{Workplace, base_of};
use super::{Package, Project, correct, inherited, relay, workers};
use crate::agent::Agent;
use crate::agent::guard::Level;
use crate::board::{Lane, Stage};
use crate::error::{Error, Kind, Result};
use crate::gate::{Command, Pin, Rule};
use crate::packet::{self, Strategy};
use crate::plan::Id;
use crate::repo::Pool;
use crate::settings::Policy;
use crate::{files, text};

#[derive(Default)]
pub struct Request<'a> {
    pub agent: Option<&'a str>,
    pub manual: bool,
    pub in_place: bool,
    /// The lane that it must still be in.
    pub from: Option<Lane>,
}

pub struct Handed {
    pub package: Package,
    pub worktree: PathBuf,
    pub packet: PathBuf,
    pub guard: Level,
}

#[derive(Clone, Copy)]
struct Round<'a> {
    policy: &'a Policy,
    pool: &'a Pool<'a>,
    /// `None` for a person, and where the workers have done the work.
    agent: Option<&'a Agent>,
    manual: bool,
    level: Level,
    in_place: bool,
}

pub fn handoff(project: &Project, id: Id, request: &Request) -> Result<Handed> {
    let user = project.repo.require_identity(&project.home)?;
    let (package, _held) = project.hold_in(id, request.from)?;
    if !matches!(package.lane(), Lane::Backlog | Lane::Doing | Lane::Review) {
        return Err(package.wrong_lane("hand off"));
    }
    let policy = project.policy_for(&package.record.target)?;
    project.validate(&package, &policy)?;
    packet::commit_message(&project.home, id, &package.brief)?;
    finished_dependencies(&project.related(&package)?, id)?;
    project.target_tip(&package)?;
    let mut candidates = relay::candidates(project, &package, request.agent).into_iter().peekable();
    let (mut read, mut limited) = (Some(package), None);
    loop {
        let package = read.take().map_or_else(|| project.package(id), Ok)?;
        match with_agent(project, package, request, &policy, &user, candidates.next().flatten().as_deref()) {
            Err(fault) if relay::is_the_agents_own(&fault) => match candidates.peek() {
                Some(next) => {
                    let next = next.as_deref().unwrap_or_default();
                    project.progress.warn(&format!("{id}: {}; {next} takes over", text::one_line(&fault.message)));
                    limited = limited.or(Some(fault).filter(|fault| fault.kind == Kind::AgentRateLimited));
                }
                // A rate limit passes, so a run can wait for that agent.
                None => return Err(limited.unwrap_or(fault)),
            },
            result => return result,
        }
    }
}

fn with_agent(
    project: &Project,
    mut package: Package,
    request: &Request,
    policy: &Policy,
    user: &str,
    name: Option<&str>,
) -> Result<Handed> {
    let id = package.id();
    let needs_agent = !request.manual && !workers::is_for_merging(&package);
    let agent = needs_agent.then(|| Agent::choose(name, &project.config, &project.home)).transpose()?;
    package.record.may_relay = request.agent.is_none() && package.brief.agent.is_none();
    let level = project.level_for(agent.as_ref())?;
    let in_place = request.in_place || package.record.is_in_place();
    let pool = project.pool(in_place)?;
    project.settle_in()?;

    // The lease comes before the base: only then is every overlapping package either sealed or yet to start.
    project.take_lease(&mut package, agent.as_ref().map_or(user, |agent| &agent.name))?;
    let round = Round { policy, pool: &pool, agent: agent.as_ref(), level, in_place, manual: request.manual };
    hand_over(project, package, &round).inspect_err(|_| {
        if project.board.record(id).is_ok_and(|record| !record.is_some_and(|record| record.lane().is_under_way())) {
            // Another package may take the lease of one that is not under way, so a failure here loses nothing.
            let _ = project.board.end_lease(id);
        }
    })
}

fn hand_over(project: &Project, mut package: Package, round: &Round) -> Result<Handed> {
    let &Round { policy, pool, agent, manual, level, in_place } = round;
    let packages = if in_place { project.packages()? } else { project.related(&package)? };
    let base =
        if in_place { base_in_place(project, &packages, &package)? } else { fresh_base(project, &packages, &package)? };
    let mut workplace = Workplace::open(project, pool, &mut package)?;
    if package.record.place.is_some() {
        workplace.collect(&mut package)?;
    }
    if let Some(base) = base {
        let conflicts = workplace.move_onto(&mut package, base)?;
        if !conflicts.is_empty() {
            package.record.findings.extend(conflicts);
            correct::write_packet(project, &mut package, &workplace)?;
        }
    }
    if agent.is_none() && !manual {
        workers::merge_results(project, &packages, &mut package, &mut workplace, policy, level)?;
        let (packet, worktree) = (project.report_file(&package.record), workplace.path().to_owned());
        return Ok(Handed { package: project.package(package.id())?, worktree, packet, guard: level });
    }
    let is_new_round = package.record.stage == Stage::Due;
    package.record.noticed.retain(|finding| !is_new_round && finding.rule != Rule::MERGE_CONFLICT);
    let mut commands = Command::plan(policy, &package.brief, |gate| {
        gate.paths.as_ref().is_none_or(|paths| paths.is_read_only() || paths.overlaps(&package.brief.scope))
    })?;
    Command::add_new(&mut commands, inherited::checks(project, policy, &package)?);
    if package.record.round == 0 {
        warn_of_empty_submodules(project, &package)?;
        package.record.red_on_base = red_on_base(project, pool, policy, &package, &commands)?;
    }
    let mut files = Vec::new();
    if agent.is_some_and(Agent::must_be_given_files) {
        files = project.repo.files(&workplace.tree(&package.record)?, &package.brief.scope.roots())?;
        let scope = package.brief.scope.matcher();
        files.retain(|file| scope.covers(file) && !project.is_own(file));
    }
    let briefing = Briefing {
        strategy: write_strategy(project, &packages, &package, &commands, in_place)?,
        files,
        correction: correct::read_packet(project, &mut package, &workplace)?,
    };
    if in_place {
        workplace.begin_in_place(&mut package)?
    } else {
        workplace.furnish(&mut package)?
    }

    let guard = if in_place || agent.is_none() { Level::Watch } else { level };
    std::thread::scope(|threads| {
        if package.record.round == 0 {
            let (twin, fate) =
                (project.twin(), if in_place { "stay out of the seal" } else { "are not in the worktree" });
            // In a large checkout this is slow, so the agent starts meanwhile, unless it could change what is looked at.
            let warning = threads.spawn(move || twin.warn_of_uncommitted(fate));
            drop((guard != Level::Namespace).then(|| warning.join()));
        }
        begin_round(project, &mut package, &mut workplace, policy, agent, guard)?;
        agent.map_or(Ok(()), |agent| work(project, &mut package, &mut workplace, agent, level, &briefing))
    })?;
    let packet = correct::current_packet(project, &package);
    Ok(Handed { package: project.package(package.id())?, worktree: workplace.path().to_owned(), packet, guard })
}

fn warn_of_empty_submodules(project: &Project, package: &Package) -> Result<()> {
    for path in project.repo.uninitialised_submodules(base_of(&package.record)?, &project.home)? {
        project.progress.warn(&format!(
            "the submodule {} is empty in your checkout, and so in worktrees; `git submodule update --init` fills it",
            path.display()
        ));
    }
    Ok(())
}

/// In place the files are those of `HEAD`, so that is the base, and it must hold the dependencies.
fn base_in_place(project: &Project, packages: &Packages, package: &Package) -> Result<Option<Base>> {
    let (id, record) = (package.id(), &package.record);
    let refuse = |message: String, hint: String| Err(Error::new(Kind::Waiting, message, hint));
    let is_open_here = |other: &&Package| other.record.is_in_place() && other.lane().is_under_way();
    if let Some(other) = packages.values().filter(is_open_here).map(Package::id).find(|other| *other != id) {
        return refuse(
            format!("{other} is at work in this checkout"),
            format!("run `git dual verify {other}`, or cancel it"),
        );
    }
    let overlapping = packages.values().filter(|other| other.brief.scope.overlaps(&package.brief.scope));
    if let Some(need) =
        finished_dependencies(packages, id)?.into_iter().chain(overlapping).find(|need| need.awaits_landing())
    {
        return refuse(
            format!("{id} needs {} in this checkout", need.id()),
            format!("run `git dual land {}`", need.id()),
        );
    }
    if record.base.is_some() && !record.is_in_place() {
        return Err(Error::new(Kind::Usage, format!("{id} began in a worktree"), "hand it off without --in-place"));
    }
    let head = project.repo.head_of(&project.home)?;
    Ok(record.base.is_none().then(|| Base { commit: head, built_on: std::collections::BTreeMap::new() }))
}

fn write_strategy(
    project: &Project,
    packages: &Packages,
    package: &Package,
    commands: &[Command],
    in_place: bool,
) -> Result<String> {
    let read_only = package
        .brief
        .depends_on
        .iter()
        .filter_map(|id| packages.get(id))
        .filter(|need| need.brief.scope.is_read_only());
    let strategy = Strategy {
        id: package.id(),
        brief: &package.brief,
        commands,
        files: &project.repo.files(base_of(&package.record)?, &package.brief.scope.roots())?,
        reports: &read_only.map(|need| project.report_file(&need.record)).collect::<Vec<_>>(),
        red_on_base: &package.record.red_on_base,
        route: &super::routing::route_of(&package.record),
        memory: &project.context_for(package, commands),
        in_place,
    };
    let text = strategy.render(&project.home)?;
    files::write(&project.packet_file(package.id(), "strategy.md"), &text).map(|()| text)
}

/// Pins the policy, starts the watch, and saves the package as `doing`.
fn begin_round(
    project: &Project,
    package: &mut Package,
    workplace: &mut Workplace,
    policy: &Policy,
    agent: Option<&Agent>,
    guard: Level,
) -> Result<()> {
    let (id, pin) = (package.id(), Pin::new(policy, &package.brief));
    if let Some(changed) = package.record.pin.as_ref().and_then(|earlier| earlier.difference(&pin)) {
        project.progress.warn(&format!("{id} is now judged by what has changed since its last handoff: {changed}"));
    }
    let record = &mut package.record;
    record.round += u32::from(record.stage == Stage::Due);
    (record.stage, record.manual, record.pin, record.brief) =
        (Stage::Working, false, Some(pin), Some(package.text.clone()));
    record.agent = agent.map(|agent| agent.name.clone()).or(record.agent.take());
    record.guard = record.guard.max(Some(guard));
    record.move_to(Lane::Doing, None)?;
    let (round, in_place) = (record.round, record.is_in_place());
    let worker = agent.map_or("a person", |agent| &agent.name);
    if guard == Level::Watch {
        let how = if in_place {
            "in place (--in-place), with no isolation"
        } else {
            "with only the watch guard, and no isolation"
        };
        project.log_friction(&format!("{id} round {round}: {worker} worked {how}"))?;
    }
    if agent.is_none() {
        package.record.manual = true;
        package.record.admission = None;
        workplace.give_to_person(package)?;
    }
    package.record.watch = Some(workplace.watch(&package.record)?);
    let line = format!("round {round} goes to {worker}, under the {guard} guard");
    project.progress.step(&format!("{id}: {line}"));
    project.record(package, &line)
}
