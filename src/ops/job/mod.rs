//! `job`: does one job for another machine, in a repository of this machine's own that keeps its worktrees warm.

mod depot;
mod gates;
pub mod leftovers;
pub mod probe;
mod round;
mod upkeep;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use self::depot::Depot;
use self::probe::Probe;
use super::Context;
use super::agent_round::RoundJob;
use super::gates::order::{Judging, Running, Task, Trying};
use super::withheld::recall::{self, Recall};
use crate::config::Policy;
use crate::exec::Owner;
use crate::model::CommitId;
use crate::remote::{self, Claim, Claimed, Done, JobName, Order, Parcel};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::sys::process::{Process, interrupt};
use crate::sys::progress::Progress;
use crate::text::secret;

/// What this machine is called in the log and in receipts, in place of its host name.
const WORKER_VARIABLE: &str = "GIT_DUAL_WORKER";
/// When an engine began this try, as a number that grows with each try.
const BEGAN_VARIABLE: &str = "GIT_DUAL_TRY_BEGAN";
/// A job asks whether it is still wanted after a tenth of the time that it has run, within these bounds.
const SHORTEST_POLL: Duration = Duration::from_secs(2);
const LONGEST_POLL: Duration = Duration::from_secs(60);

/// What a task is done with. The context's config is the one that came with the job.
pub struct Assignment<'a> {
    pub context: &'a Context<'a>,
    pub policy: &'a Policy,
    pub owner: Owner,
    pub job: &'a JobName,
}

/// The spelling is public: it is `outcome` in the last line of the job's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum JobEnding {
    /// The exchange has a result, which may tell of a failure.
    Finished,
    /// It was withdrawn, or a later try has it.
    NotWanted,
}

pub fn serve(address: &str, name: &JobName, progress: &dyn Progress, on_start: &dyn Fn(&str)) -> Result<JobEnding> {
    let worker = worker_name()?;
    let serve = || {
        let Some(depot) = Depot::open(address, name)? else { return Ok(JobEnding::NotWanted) };
        let ending = take_and_work(&depot, name, &worker, progress, on_start)?;
        depot.forget(name);
        if let Err(err) = upkeep::when_due(&depot) {
            progress.warn(&format!("{} could not be tidied: {}", depot.folder.display(), err.message));
        }
        Ok(ending)
    };
    serve().map_err(|err: Error| redacted(Error { message: format!("on {worker}, {}", err.message), ..err }))
}

fn take_and_work(
    depot: &Depot,
    name: &JobName,
    worker: &str,
    progress: &dyn Progress,
    on_start: &dyn Fn(&str),
) -> Result<JobEnding> {
    let began = std::env::var(BEGAN_VARIABLE).ok().and_then(|number| number.parse().ok());
    let mut turn = Lock::try_take(&depot.try_lock(name))?;
    // An earlier try here has only lost its caller, and has work to hand in. An engine knows better: that try hangs.
    if turn.is_none() && began.is_none() {
        on_start(worker);
        progress.step("an earlier try is still at work, and is waited for");
        turn = Some(Lock::wait(&depot.try_lock(name))?);
    }
    let _turn = turn;
    let (claim, parcel, base) = match Claim::take(&depot.repo, &depot.exchange, name, worker, began)? {
        Claimed::Finished => return Ok(JobEnding::Finished),
        Claimed::NotWanted => return Ok(JobEnding::NotWanted),
        Claimed::Taken { claim, parcel, base } => (claim, parcel, base),
    };
    on_start(worker);
    let (result, tree) = match while_wanted(&claim, || work(depot, name, *parcel, &base, progress)) {
        Ok(Done { answer, tree }) => (Ok(answer), tree),
        Err(_) if interrupt::raised() && claim.is_lost() => return Ok(JobEnding::NotWanted),
        // It has nothing to show, so the job stays open for a further try.
        Err(_) if interrupt::raised() => return Err(Error::interrupted()),
        Err(err) => (Err(redacted(err)), None),
    };
    let on_delay = |err: &Error| progress.warn(&format!("{}; the result waits", err.message));
    let is_taken = claim.hand_in(result, tree, &on_delay)?;
    Ok(if is_taken { JobEnding::Finished } else { JobEnding::NotWanted })
}

fn work(depot: &Depot, job: &JobName, parcel: Parcel, base: &CommitId, progress: &dyn Progress) -> Result<Done<Value>> {
    depot.remember(base)?;
    let mut context = Context::open(&depot.folder, progress)?;
    context.refuse_under_guard()?;
    context.stand_at(base);
    parcel.settings.project.prepare(&depot.repo, &depot.folder, base)?;
    context.config = parcel.settings.config();
    let policy = &parcel.settings.policy(&depot.folder)?;
    let owner = Owner { name: parcel.owner, uid: parcel.uid };
    if ![&owner.name, &owner.uid].iter().all(|word| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')) {
        return Err(unknown("its owner"));
    }
    let assignment = &Assignment { context: &context, policy, owner, job };
    match parcel.task.as_str() {
        Probe::TASK => perform(assignment, parcel.order, probe::perform),
        RoundJob::TASK => perform(assignment, parcel.order, round::perform),
        Recall::TASK => perform(assignment, parcel.order, recall::perform),
        Judging::NAME => perform(assignment, parcel.order, gates::judge),
        Trying::NAME => perform(assignment, parcel.order, gates::try_out),
        Running::NAME => perform(assignment, parcel.order, gates::run),
        _ => Err(unknown("its task")),
    }
}

/// An order is done only for a job of its own queue, so an agent never runs where only gates were sent.
fn perform<O: Order>(
    assignment: &Assignment,
    order: Value,
    task: fn(&Assignment, O) -> Result<Done<O::Answer>>,
) -> Result<Done<Value>> {
    let order: O = remote::from_value(&assignment.job.to_string(), order)?;
    if order.queue() != assignment.job.queue {
        return Err(unknown("its queue"));
    }
    let Done { answer, tree } = task(assignment, order)?;
    Ok(Done { answer: remote::to_value(answer)?, tree })
}

/// Interrupts `work` once the job is withdrawn or has gone to another try.
fn while_wanted<T>(claim: &Claim, work: impl FnOnce() -> T) -> T {
    let (at_work, ended) = mpsc::channel::<()>();
    std::thread::scope(|threads| {
        threads.spawn(move || watch(claim, &ended));
        let _at_work = at_work;
        work()
    })
}

fn watch(claim: &Claim, ended: &Receiver<()>) {
    let started = Instant::now();
    let pause = || (started.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST_POLL);
    while ended.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
        if claim.is_lost() {
            return interrupt::raise();
        }
    }
}

fn worker_name() -> Result<String> {
    if let Some(name) = std::env::var(WORKER_VARIABLE).ok().filter(|name| !name.trim().is_empty()) {
        return Ok(name);
    }
    let output = Process::new("uname", "/".as_ref()).arg("-n").output()?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn redacted(err: Error) -> Error {
    Error::new(err.kind, secret::redact(&err.message), secret::redact(&err.hint))
}

fn unknown(part: &str) -> Error {
    let hint = "install the same build of git dual on your machine and on each worker";
    Error::new(
        Kind::WorkerVersion,
        format!("this version of git dual cannot do the job: it does not understand {part}"),
        hint,
    )
}
