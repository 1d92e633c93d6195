//! `handoff`: a worktree, a packet, and one round of the agent's work. However the agent ends, its files are kept.

use std::path::PathBuf;

use super::agent_round::{Briefing, work};
use super::base::{Base, finished_dependencies, fresh_base};
use super::baseline::failing_on_base;
use super::package_worktree::{PackageWorktree, base_of};
use super::{Context, agent_fallback, correct, inherited, workers};
use crate::agent::Agent;
use crate::config::Policy;
use crate::exec::Command;
use crate::lifecycle::Lane;
use crate::model::{GuardLevel, Id, Rule};
use crate::prompts::{self, Strategy};
use crate::store::package::Packages;
use crate::store::{Package, Stage};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;
use crate::verify::fingerprint;
use crate::worktree::Pool;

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
    pub guard: GuardLevel,
}

#[derive(Clone, Copy)]
struct Round<'a> {
    policy: &'a Policy,
    pool: &'a Pool<'a>,
    /// `None` for a person, and where the workers have done the work.
    agent: Option<&'a Agent>,
    manual: bool,
    level: GuardLevel,
    in_place: bool,
}

pub fn handoff(context: &Context, id: Id, request: &Request) -> Result<Handed> {
    let user = context.repo.require_identity(&context.home)?;
    let (package, _guard) = context.hold_in(id, request.from)?;
    if !matches!(package.lane(), Lane::Backlog | Lane::Doing | Lane::Review) {
        return Err(package.wrong_lane("hand off"));
    }
    let policy = context.policy_for(&package.record.target)?;
    context.validate(&package, &policy)?;
    prompts::commit_message(&context.home, id, &package.brief)?;
    finished_dependencies(&context.related(&package)?, id)?;
    context.target_tip(&package)?;
    let mut candidates = agent_fallback::candidates(context, &package, request.agent).into_iter().peekable();
    let mut read = Some(package);
    let mut limited = None;
    loop {
        let package = read.take().map_or_else(|| context.package(id), Ok)?;
        match with_agent(context, package, request, &policy, &user, candidates.next().flatten().as_deref()) {
            Err(fault) if agent_fallback::is_the_agents_own(&fault) => match candidates.peek() {
                Some(next) => {
                    let next = next.as_deref().unwrap_or_default();
                    context.progress.warn(&format!("{id}: {}; {next} takes over", text::one_line(&fault.message)));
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
    context: &Context,
    mut package: Package,
    request: &Request,
    policy: &Policy,
    user: &str,
    name: Option<&str>,
) -> Result<Handed> {
    let id = package.id();
    let needs_agent = !request.manual && !workers::is_for_merging(&package);
    let agent = needs_agent.then(|| Agent::choose(name, &context.config, &context.home)).transpose()?;
    package.record.may_relay = request.agent.is_none() && package.brief.agent.is_none();
    let level = context.level_for(agent.as_ref())?;
    let in_place = request.in_place || package.record.is_in_place();
    let pool = context.pool(in_place)?;
    context.register_home()?;

    // The lease comes before the base: only then is every overlapping package either sealed or yet to start.
    context.take_lease(&mut package, agent.as_ref().map_or(user, |agent| &agent.name))?;
    let round = Round { policy, pool: &pool, agent: agent.as_ref(), level, in_place, manual: request.manual };
    hand_over(context, package, &round).inspect_err(|_| {
        if context.store.record(id).is_ok_and(|record| !record.is_some_and(|record| record.lane().is_under_way())) {
            // Another package may take the lease of one that is not under way, so a failure here loses nothing.
            let _ = context.store.end_lease(id);
        }
    })
}

fn hand_over(context: &Context, mut package: Package, round: &Round) -> Result<Handed> {
    let &Round { policy, pool, agent, manual, level, in_place } = round;
    let packages = if in_place { context.packages()? } else { context.related(&package)? };
    let base =
        if in_place { base_in_place(context, &packages, &package)? } else { fresh_base(context, &packages, &package)? };
    let mut workplace = PackageWorktree::open(context, pool, &mut package)?;
    if package.record.place.is_some() {
        workplace.snapshot_attempt(&mut package)?;
    }
    if let Some(base) = base {
        let conflicts = workplace.move_onto(&mut package, base)?;
        if !conflicts.is_empty() {
            package.record.findings.extend(conflicts);
            correct::write_packet(context, &mut package, &workplace)?;
        }
    }
    if agent.is_none() && !manual {
        workers::merge_results(context, &packages, &mut package, &mut workplace, policy, level)?;
        let packet = context.report_file(&package.record);
        let worktree = workplace.path().to_owned();
        return Ok(Handed { package: context.package(package.id())?, worktree, packet, guard: level });
    }
    let is_new_round = package.record.stage == Stage::Due;
    package.record.noticed.retain(|finding| !is_new_round && finding.rule != Rule::MERGE_CONFLICT);
    let mut commands = Command::plan(policy, &package.brief, |gate| {
        gate.paths.as_ref().is_none_or(|paths| paths.is_read_only() || paths.overlaps(&package.brief.scope))
    })?;
    Command::add_new(&mut commands, inherited::checks(context, policy, &package)?);
    if package.record.round == 0 {
        warn_of_empty_submodules(context, &package)?;
        package.record.failing_on_base = failing_on_base(context, pool, policy, &package, &commands)?;
    }
    let mut files = Vec::new();
    if agent.is_some_and(Agent::must_be_given_files) {
        files = context.repo.files(&workplace.tree(&package.record)?, &package.brief.scope.roots())?;
        let scope = package.brief.scope.matcher();
        files.retain(|file| scope.covers(file) && !context.is_own(file));
    }
    let briefing = Briefing {
        strategy: write_strategy(context, &packages, &package, &commands, in_place)?,
        files,
        correction: correct::read_packet(context, &mut package, &workplace)?,
    };
    if in_place {
        workplace.begin_in_place(&mut package)?
    } else {
        workplace.ensure_checked_out(&mut package)?
    }

    let guard = if in_place || agent.is_none() { GuardLevel::Watch } else { level };
    std::thread::scope(|threads| {
        if package.record.round == 0 {
            let twin = context.clone_for_thread();
            let fate = if in_place { "stay out of the seal" } else { "are not in the worktree" };
            // In a large checkout this is slow, so the agent starts meanwhile, unless it could change what is looked at.
            let warning = threads.spawn(move || twin.warn_of_uncommitted(fate));
            drop((guard != GuardLevel::Namespace).then(|| warning.join()));
        }
        begin_round(context, &mut package, &mut workplace, policy, agent, guard)?;
        agent.map_or(Ok(()), |agent| work(context, &mut package, &mut workplace, agent, level, &briefing))
    })?;
    let packet = correct::current_packet(context, &package);
    Ok(Handed { package: context.package(package.id())?, worktree: workplace.path().to_owned(), packet, guard })
}

fn warn_of_empty_submodules(context: &Context, package: &Package) -> Result<()> {
    for path in context.repo.uninitialised_submodules(base_of(&package.record)?, &context.home)? {
        context.progress.warn(&format!(
            "the submodule {} is empty in your checkout, and so in worktrees; `git submodule update --init` fills it",
            path.display()
        ));
    }
    Ok(())
}

/// In place the files are those of `HEAD`, so that is the base, and it must hold the dependencies.
fn base_in_place(context: &Context, packages: &Packages, package: &Package) -> Result<Option<Base>> {
    let id = package.id();
    let record = &package.record;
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
    let head = context.repo.head_of(&context.home)?;
    Ok(record.base.is_none().then(|| Base { commit: head, built_on: std::collections::BTreeMap::new() }))
}

fn write_strategy(
    context: &Context,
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
        files: &context.repo.files(base_of(&package.record)?, &package.brief.scope.roots())?,
        reports: &read_only.map(|need| context.report_file(&need.record)).collect::<Vec<_>>(),
        failing_on_base: &package.record.failing_on_base,
        route: &crate::memory::routing::route_of(&package.record),
        memory: &context.context_for(package, commands),
        in_place,
    };
    let text = strategy.render(&context.home)?;
    files::write(&context.packet_file(package.id(), "strategy.md"), &text).map(|()| text)
}

/// Pins the policy, starts the watch, and saves the package as `doing`.
fn begin_round(
    context: &Context,
    package: &mut Package,
    workplace: &mut PackageWorktree,
    policy: &Policy,
    agent: Option<&Agent>,
    guard: GuardLevel,
) -> Result<()> {
    let id = package.id();
    let pin = fingerprint(policy, &package.brief);
    if let Some(changed) = package.record.pin.as_ref().and_then(|earlier| earlier.difference(&pin)) {
        context.progress.warn(&format!("{id} is now judged by what has changed since its last handoff: {changed}"));
    }
    let record = &mut package.record;
    record.round += u32::from(record.stage == Stage::Due);
    record.stage = Stage::Working;
    record.manual = false;
    record.pin = Some(pin);
    record.brief = Some(package.text.clone());
    record.agent = agent.map(|agent| agent.name.clone()).or(record.agent.take());
    record.guard = record.guard.max(Some(guard));
    record.move_to(Lane::Doing, None)?;
    let round = record.round;
    let in_place = record.is_in_place();
    let worker = agent.map_or("a person", |agent| &agent.name);
    if guard == GuardLevel::Watch {
        let how = if in_place {
            "in place (--in-place), with no isolation"
        } else {
            "with only the watch guard, and no isolation"
        };
        context.log_friction(&format!("{id} round {round}: {worker} worked {how}"))?;
    }
    if agent.is_none() {
        package.record.manual = true;
        package.record.admission = None;
        workplace.give_to_person(package)?;
    }
    package.record.watch = Some(workplace.watch(&package.record)?);
    let line = format!("round {round} goes to {worker}, under the {guard} guard");
    context.progress.step(&format!("{id}: {line}"));
    context.record(package, &line)
}
