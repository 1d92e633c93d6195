//! A package's own round on a worker: the jobs that it takes, and those that it has no use for any more.

use super::Briefing;
use super::apart::work_apart;
use super::ending::{Ended, fail_round};
use super::order::RoundOrder;
use super::sending::job_key;
use super::taking::{keep_work, take_outcome, withdraw_counted};
use crate::agent::{Agent, Budget};
use crate::config::{CONFIG_FILE, Policy};
use crate::lifecycle::Lane;
use crate::ops::Context;
use crate::ops::package_worktree::PackageWorktree;
use crate::ops::transition::save;
use crate::remote::{JobName, Queue};
use crate::store::{OpenJob, Package, Record};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::interrupt;

/// For one agent in one handoff. A worker that stops every job must not keep a run busy for ever.
pub const MOST_JOBS: u32 = 4;

/// Work in place needs the user's own checkout.
pub fn runs_elsewhere(context: &Context, record: &Record) -> bool {
    Queue::Agent.runner(&context.config).is_some() && !record.is_in_place()
}

/// The name of the agent that a worker is to start. It need not be installed here.
pub fn remote_agent(context: &Context, name: Option<&str>) -> Result<String> {
    let Some(name) = name.or(context.config.agent.first()).or_else(|| Agent::installed().next()) else {
        let hint = format!("name the one that the workers have, as in `agent = \"claude\"`, in {CONFIG_FILE}");
        return Err(Error::new(Kind::AgentMissing, "no coding agent is named, and none is installed here", hint));
    };
    match Agent::choose(Some(name), &context.config, &context.home) {
        Err(err) if err.kind != Kind::AgentMissing => Err(err),
        _ => Ok(name.to_owned()),
    }
}

/// Whether an earlier command has sent the package's current round to this agent, and has not had its outcome.
pub fn is_out(context: &Context, record: &Record, agent: &str) -> Result<bool> {
    let key = job_key(record.life.round(), agent);
    let jobs = context.store.jobs_of(&record.uid)?;
    let is_awaited = jobs.iter().any(|job| job.key == key && !record.work.counted_jobs.contains(&job.name));
    Ok(is_awaited && !record.life.is_between_rounds())
}

/// Until a handoff has fetched the round's work, a verdict would be on the files from before it.
pub fn refuse_while_out(context: &Context, package: &Package) -> Result<()> {
    let record = &package.record;
    let Some(agent) = record.work.agent.as_deref() else { return Ok(()) };
    if package.lane() == Lane::Review || !is_out(context, record, agent)? {
        return Ok(());
    }
    let message = format!("the work of {agent} on {} has not come back from its worker", record.id);
    Err(Error::new(Kind::Usage, message, format!("run `git dual run {}`, which waits for that job", record.id)))
}

/// Withdraws the package's jobs, but for those of these agents in its current round that are still awaited.
pub fn withdraw_stale(context: &Context, record: &Record, agents: &[&str]) -> Result<()> {
    for job in context.store.jobs_of(&record.uid)? {
        if job.is_spent() || record.work.counted_jobs.contains(&job.name) {
            context.dispatch().withdraw_or_warn(&job);
        } else if !is_for_a_trial(record, &job)
            && agents.iter().all(|agent| job.key != job_key(record.life.round(), agent))
        {
            let line = format!("the job for {} is of no use any more; what it cost is not known", job.what);
            context.progress.warn(&format!("{}: {line}", record.id));
            context.store.log_event(&record.uid, &line, None)?;
            context.dispatch().discard_or_warn(&job);
        }
    }
    Ok(())
}

/// A handoff tests the base and judges a race's entrants, and so attaches to the gate jobs that a killed one has left.
fn is_for_a_trial(record: &Record, job: &OpenJob) -> bool {
    let runs_gates = record.open_race().is_some() || record.work.base_is_untested;
    runs_gates && job.name.parse::<JobName>().is_ok_and(|name| name.queue == Queue::Gate)
}

/// As [`super::work`], on a worker. A job that was cut short there is followed by another, in the same round.
pub fn work_elsewhere(
    worktree: &mut PackageWorktree,
    package: &mut Package,
    policy: &Policy,
    agent: &str,
    briefing: &Briefing,
    budget: Option<&Budget>,
) -> Result<Ended> {
    let context = worktree.context;
    let id = package.id();
    let mut jobs = 0;
    loop {
        jobs += 1;
        let order = RoundOrder::new(context, package, agent, briefing, budget)?;
        let mut outcome = match work_apart(context, worktree.pool, policy, &order) {
            Ok(outcome) => outcome,
            Err(err) => return fail_round(context, package, &err, Vec::new()).and(Err(err)),
        };
        // The examiner draws on the same meter.
        if let Some((budget, cost_usd)) = budget.zip(outcome.usage.cost_usd) {
            budget.charge(cost_usd);
        }
        let stopped = outcome.error.take_if(|err| err.kind == Kind::Interrupted);
        let is_unfinished = stopped.is_some() || (outcome.error.is_none() && outcome.asked != order.asked);
        if !is_unfinished {
            return take_outcome(worktree, package, outcome);
        }
        let cause = stopped.map_or_else(|| "the job was sent before the task changed".to_owned(), |err| err.message);
        outcome.error = interrupt::check().err();
        if outcome.error.is_none() && jobs >= MOST_JOBS {
            let message = format!("{cause}, and none of {jobs} jobs has finished the round; the work is kept");
            outcome.error = Some(Error::new(Kind::WorkerLost, message, "look at the workers' logs"));
        }
        if outcome.error.is_some() {
            return take_outcome(worktree, package, outcome);
        }
        keep_work(worktree, package, &outcome)?;
        let line = format!("{cause}; its work is kept, and the round goes on in a new job");
        context.progress.step(&format!("{id}: {line}"));
        save(context, package, &line)?;
        withdraw_counted(context, id);
    }
}
