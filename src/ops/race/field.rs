//! The entrants at work, each on a thread of its own. Only the caller's thread stores what they bring.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;

use super::{Course, attempts_of, logs_of, measure, race_in, ready_to_hide, trial};
use crate::agent::{Agent, Budget};
use crate::config::{CONFIG_FILE, Policy};
use crate::model::{GuardLevel, Id};
use crate::ops::agent_round::{self, MOST_JOBS, RoundOrder, RoundOutcome};
use crate::ops::package_worktree::PackageWorktree;
use crate::ops::transition::{budget_of, save};
use crate::ops::{Context, friction, lease, locking};
use crate::plan::{Report, Stop};
use crate::store::{Entrant, Fate, Package};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::interrupt;
use crate::text::{self, secret};

const LONGEST_DETAIL: usize = 300;
/// These say nothing of an entrant, whose finished work may be waiting in the exchange.
const FAULTS_ON_THE_WAY: &[Kind] =
    &[Kind::ExchangeUnreachable, Kind::RunnerFailed, Kind::NoWorker, Kind::WorkerVersion];

type Arrival = (usize, Result<RoundOutcome>);

pub struct Field<'scope, 'env> {
    course: Course<'env>,
    threads: &'scope Scope<'scope, 'env>,
    sender: Sender<Arrival>,
    arrivals: Receiver<Arrival>,
    running: BTreeMap<usize, Lap>,
    /// Dropping one lets a thread give up its worktree.
    holds: Vec<Sender<()>>,
    errors: BTreeMap<usize, Error>,
}

/// One entrant's part in this handoff.
struct Lap {
    jobs: u32,
    /// What is left of its share of the budget.
    funds_usd: Option<f64>,
    /// As in the order that it was sent.
    asked: String,
}

impl<'scope, 'env> Field<'scope, 'env> {
    pub fn new(course: Course<'env>, threads: &'scope Scope<'scope, 'env>) -> Self {
        let (sender, arrivals) = mpsc::channel();
        Self { course, threads, sender, arrivals, running: BTreeMap::new(), holds: Vec::new(), errors: BTreeMap::new() }
    }

    /// Returns once every pending entrant has ended and is stored. Its failure is no error here.
    pub fn run(&mut self, package: &mut Package) -> Result<()> {
        let context = self.course.context;
        let id = package.id();
        let mut pending: Vec<_> = race_in(&mut package.record).entrants.iter().cloned().enumerate().collect();
        pending.retain(|(_, entrant)| entrant.fate == Fate::Pending);
        // An agent may name its cost only at its end, so each is promised no more than its share.
        let spenders = pending.iter().filter(|(_, entrant)| spends(context, package, entrant)).count().max(1);
        let share = |budget: &Budget| (budget.limit_usd() - budget.spent_usd()) / spenders as f64;
        let funds_usd = budget_of(context, &package.record).as_deref().map(share);
        lease::renewing(context, id, || {
            for (position, _) in pending {
                self.start(package, position, Lap { jobs: 0, funds_usd, asked: String::new() })?;
            }
            while !self.running.is_empty() {
                let Ok((position, outcome)) = self.arrivals.recv() else { break };
                self.take_in(package, position, outcome)?;
            }
            Ok(())
        })
    }

    /// Fails if an entrant could not be reached, since the race must not be decided without it.
    pub fn require_all_reached(&self) -> Result<()> {
        self.errors.values().find(|err| FAULTS_ON_THE_WAY.contains(&err.kind)).cloned().map_or(Ok(()), Err)
    }

    /// For when no entrant has a result. A rate limit passes, so a run can wait for that agent.
    pub fn error(&self) -> Error {
        let limited = self.errors.values().find(|err| err.kind == Kind::AgentRateLimited);
        let none_ran = || Error::new(Kind::AgentFailed, "no entrant has finished", "read the package's `git dual log`");
        limited.or(self.errors.values().next_back()).cloned().unwrap_or_else(none_ran)
    }

    fn start(&mut self, package: &mut Package, position: usize, lap: Lap) -> Result<()> {
        let Course { context, policy, briefing, .. } = self.course;
        let id = package.id();
        let entrants = &race_in(&mut package.record).entrants;
        let agent = entrants[position].agent.clone();
        let rivals = (0..entrants.len()).filter(|other| *other != position);
        let mut hidden: Vec<_> = rivals.map(|rival| log_folder(context, id, rival)).collect();
        hidden.push(attempts_of(context, id));
        let budget = lap.funds_usd.map(|funds_usd| Budget::new(funds_usd, 0.0));
        let mut order =
            RoundOrder::new(context, &trial::copy_for(context, package, position)?, &agent, briefing, budget.as_ref())?;
        order.unseen = ready_to_hide(hidden)?;
        self.running.insert(position, Lap { jobs: lap.jobs + 1, asked: order.asked.clone(), ..lap });

        let is_remote = agent_round::runs_elsewhere(context, &package.record);
        let logs = log_folder(context, id, position);
        let twin = context.clone_for_thread();
        let sender = self.sender.clone();
        let (hold, held) = mpsc::channel::<()>();
        self.holds.push(hold);
        self.threads.spawn(move || {
            let _listening = locking::listen_for_a_stop(&twin, id);
            // The receiver has gone only after a failure, and then it has an error of its own to tell.
            let arrive = |outcome| {
                let _ = sender.send((position, outcome));
                let _ = held.recv();
            };
            let worked = catch_unwind(AssertUnwindSafe(|| work(&twin, policy, &order, is_remote, &logs, &arrive)));
            let crashed = || Error::new(Kind::Io, format!("the work of {agent} crashed"), "run this again");
            if let Err(err) = worked.unwrap_or_else(|_| Err(crashed())) {
                arrive(Err(err));
            }
        });
        Ok(())
    }

    fn take_in(&mut self, package: &mut Package, position: usize, outcome: Result<RoundOutcome>) -> Result<()> {
        let context = self.course.context;
        let Some(mut lap) = self.running.remove(&position) else { return Ok(()) };
        let error = match outcome {
            Ok(outcome) => {
                self.keep(package, position, &outcome)?;
                lap.funds_usd = lap.funds_usd.map(|funds_usd| funds_usd - outcome.usage.cost_usd.unwrap_or(0.0));
                let is_outdated = outcome.asked != lap.asked;
                let outdated = || Error::new(Kind::Interrupted, "its job was sent before the task changed", "");
                outcome.error.or_else(|| is_outdated.then(outdated))
            }
            Err(err) => Some(err),
        };
        let error = error.map(|err| as_an_entrants(err, &lap));
        let entrant = &mut race_in(&mut package.record).entrants[position];
        let line = settle(entrant, error.as_ref());
        let goes_on = error.as_ref().is_some_and(|err| err.kind == Kind::Interrupted) && interrupt::check().is_ok();
        save(context, package, &line)?;
        agent_round::withdraw_counted(context, package.id());
        let line = format!("{}: {line}", package.id());
        match error {
            Some(_) if goes_on => return self.start(package, position, lap),
            Some(err) if err.kind == Kind::Interrupted => {}
            Some(err) => {
                context.progress.warn(&line);
                self.errors.insert(position, err);
            }
            None => context.progress.step(&line),
        }
        Ok(())
    }

    /// The report stays out of the package's files, where a rival could read it.
    fn keep(&self, package: &mut Package, position: usize, outcome: &RoundOutcome) -> Result<()> {
        let Course { context, pool, .. } = self.course;
        let id = package.id();
        let mut copy = trial::copy_for(context, package, position)?;
        let mut worktree = PackageWorktree::open(context, pool, &mut copy)?;
        agent_round::keep_work(&mut worktree, &mut copy, &RoundOutcome { logs: Vec::new(), ..outcome.clone() })?;
        if outcome.worker.is_none() && outcome.guard == GuardLevel::Watch {
            let how = format!("{} worked with only the watch guard, and no isolation", outcome.agent);
            friction::log(context, &format!("{id} round {}: {how}", package.record.life.round()))?;
        }
        let size = measure::of(&context.repo, copy.record.base()?, &worktree.tree(&copy.record)?)?.size;

        agent_round::count_usage(context, &mut package.record, outcome)?;
        let entrant = &mut race_in(&mut package.record).entrants[position];
        entrant.copy_from(copy.record.work);
        entrant.size = Some(size);
        entrant.usage.add(outcome.usage);
        entrant.took = entrant.took.saturating_add(outcome.took);
        if outcome.error.is_none() || !outcome.answer.trim().is_empty() {
            entrant.report = secret::redact(&outcome.answer);
        }
        Ok(())
    }
}

/// On this machine, the worktree is held until `arrive` returns, so that no rival gets one with this work's traces.
fn work(
    context: &Context,
    policy: &Policy,
    order: &RoundOrder,
    is_remote: bool,
    logs: &Path,
    arrive: &dyn Fn(Result<RoundOutcome>),
) -> Result<()> {
    let pool = context.workspace().pool(false)?;
    if is_remote {
        arrive(agent_round::work_apart(context, &pool, policy, order));
        return Ok(());
    }
    let agent = order.find_agent(context)?;
    let mut worktree = order.borrow_a_worktree(context, &pool)?;
    arrive(agent_round::work_in(&mut worktree, policy, order, &agent, logs));
    Ok(())
}

/// Sets the entrant's fate, and returns a line for the package's history.
fn settle(entrant: &mut Entrant, error: Option<&Error>) -> String {
    let (fate, detail) = match (error, Report::parse(&entrant.report).stop()) {
        (Some(err), _) if err.kind == Kind::Interrupted || FAULTS_ON_THE_WAY.contains(&err.kind) => {
            (Fate::Pending, Some(err.message.clone()))
        }
        (Some(err), _) => (Fate::Stopped, Some(err.message.clone())),
        (None, Some(Stop::Asks(question))) => (Fate::Asked, Some(question)),
        (None, Some(Stop::Stuck(why) | Stop::Impossible(why))) => (Fate::Stuck, Some(why)),
        (None, None) => (Fate::Finished, None),
    };
    entrant.fate = fate;
    entrant.detail = detail.map(|detail| text::clip(&text::one_line(&secret::redact(&detail)), LONGEST_DETAIL));
    let agent = &entrant.agent;
    match (error, &entrant.detail) {
        (Some(_), Some(detail)) if fate == Fate::Pending => format!("{agent} was stopped: {detail}"),
        (Some(_), Some(detail)) => format!("{agent} is out of the race: {detail}"),
        _ => {
            let used = entrant.usage.describe().map(|usage| format!(" ({usage})")).unwrap_or_default();
            format!("{agent} finished in {}{used}", text::duration(entrant.took))
        }
    }
}

fn as_an_entrants(err: Error, lap: &Lap) -> Error {
    match err.kind {
        Kind::OverBudget => {
            let hint = format!("raise `budget_usd` in {CONFIG_FILE}");
            Error::new(Kind::OverBudget, "an entrant's share of budget_usd is spent", hint)
        }
        Kind::Interrupted if lap.jobs >= MOST_JOBS && interrupt::check().is_ok() => {
            let message = format!("{}, and none of {} jobs has finished the round", err.message, lap.jobs);
            Error::new(Kind::WorkerLost, message, "look at the workers' logs")
        }
        _ => err,
    }
}

/// Of an agent that only the workers have, that is not known.
fn spends(context: &Context, package: &Package, entrant: &Entrant) -> bool {
    match Agent::choose(Some(&entrant.agent), &context.config, &context.home) {
        Ok(agent) => agent.names_its_cost(),
        Err(_) => agent_round::runs_elsewhere(context, &package.record),
    }
}

fn log_folder(context: &Context, id: Id, position: usize) -> PathBuf {
    logs_of(context, id).join(format!("entrant-{}", position + 1))
}
