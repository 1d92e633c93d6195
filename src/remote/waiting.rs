//! Has the runner run a job that is in the exchange, until there is a result or no hope of one.

use std::time::Duration;

use super::errand::Errand;
use super::message::Order;
use super::outage::{Outage, Part};
use super::runner::{Heard, Runner};
use super::standing::Standing;
use super::untrusted::{cleaned, from_afar, line_from_afar, shown};
use super::{Queue, Returned, Signal};
use crate::config::CONFIG_FILE;
use crate::store::OpenJob;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::{Ending, Finished, interrupt};
use crate::text;

/// The pauses after each lost worker, where the runner is no engine and does not try again by itself.
const AFTER_A_LOSS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(15)];
/// The faults of a runner that has worked, which a wait may mend.
const MAY_PASS: &[Kind] = &[Kind::ExchangeUnreachable, Kind::RunnerFailed, Kind::NoWorker];
/// The runner starts a moment after the clock of its limit.
const SLACK: Duration = Duration::from_secs(1);

/// One run of the runner.
struct Followed {
    /// `None` if it had to be ended.
    finished: Option<Finished>,
    /// The error that it has named.
    refusal: Option<Error>,
    /// It has passed on a job's own lines, so it passes ours on too.
    has_signalled: bool,
}

impl<O: Order> Errand<'_, O> {
    /// `tries` is how many workers had taken the job before.
    pub fn wait(&self, mut job: OpenJob, mut tries: u32) -> Result<Returned<O>> {
        let dispatch = &self.dispatch;
        let queue = self.request.order.queue();
        let words = queue.runner(dispatch.workspace.config).ok_or_else(|| self.no_runner())?;
        let mut after_a_loss = AFTER_A_LOSS.into_iter();
        let mut outage = Outage::default();
        loop {
            let followed = self.follow(words, &mut job)?;
            dispatch.workspace.progress.rest(&self.request.owner.name);
            let claim = match self.patiently(|| dispatch.standing(&job))? {
                Standing::Finished { by, commit, result } => {
                    Part::Runner(queue).note_working();
                    self.note_worker(&mut job, Some(&by.worker));
                    return dispatch.open(job, &by, &commit, result);
                }
                Standing::Withdrawn => {
                    dispatch.withdraw_or_warn(&job);
                    return Err(interrupt::check().err().unwrap_or_else(|| taken_out(&job)));
                }
                Standing::Claimed(claim) => Some(claim),
                Standing::Waiting => None,
            };
            // The lines may be those of a try that only waited for an earlier one, which then has heard nothing.
            let has_heard_us = followed.has_signalled && followed.finished.is_some();
            let may_be_at_work = claim.as_ref().is_some_and(|claim| !has_heard_us || claim.number <= tries);
            let (fault, pause) = match claim.as_ref().filter(|claim| claim.number > tries) {
                Some(claim) => {
                    Part::Runner(queue).note_working();
                    tries = claim.number;
                    outage = Outage::default();
                    let lost = lost_worker(&job, &shown(&claim.worker), followed.finished.as_ref());
                    let may_pass = followed.refusal.as_ref().is_none_or(|err| MAY_PASS.contains(&err.kind));
                    (followed.refusal.unwrap_or(lost), after_a_loss.next().filter(|_| may_pass))
                }
                None => {
                    let fault = followed.refusal.unwrap_or_else(|| self.not_taken(words, followed.finished.as_ref()));
                    let may_pass = MAY_PASS.contains(&fault.kind) && Part::Runner(queue).has_worked();
                    (fault, outage.next_pause().filter(|_| may_pass))
                }
            };
            if job.worker.is_some() && interrupt::check().is_ok() {
                self.log(&text::one_line(&fault.message));
                self.note_worker(&mut job, None);
            }
            if let Err(err) = self.pause_after(fault, pause) {
                let stays = if err.kind == Kind::Interrupted { may_be_at_work } else { claim.is_some() };
                self.give_up(&job, &err, stays);
                return Err(err);
            }
        }
    }

    /// A job that a worker may still finish stays out for the next command, unless its package was told to stop.
    fn give_up(&self, job: &OpenJob, err: &Error, may_get_a_result: bool) {
        let owner = self.request.owner;
        let is_interrupted = err.kind == Kind::Interrupted;
        let outlives_a_ctrl_c = interrupt::raised() && self.request.order.queue() == Queue::Agent;
        if !may_get_a_result || owner.uid.is_empty() || (is_interrupted && !outlives_a_ctrl_c) {
            self.dispatch.withdraw_or_warn(job);
        } else if is_interrupted {
            let name = &owner.name;
            self.dispatch.workspace.progress.warn(&format!(
                "{name}: {} may still be at work; `git dual run` attaches to it, and `git dual cancel {name}` stops it",
                job.what
            ));
        }
    }

    fn follow(&self, words: &[String], job: &mut OpenJob) -> Result<Followed> {
        let workspace = self.dispatch.workspace;
        let progress = workspace.progress;
        let who = &self.request.owner.name;
        let OpenJob { name, exchange, what, .. } = job.clone();
        let place = job.worker.as_ref().map_or("waits for a worker".to_owned(), |worker| format!("runs on {worker}"));
        progress.activity(who, &format!("{what} {place}"));
        let owners_prefix = format!("{who}: ");
        let mut refusal = None;
        let mut has_signalled = false;
        let runner = Runner { words, folder: workspace.home, exchange: &exchange, job: &name, limit: self.limit };
        let finished = runner.run(&mut |heard| {
            let on = job.worker.as_ref().map(|worker| format!("on {worker}, ")).unwrap_or_default();
            let line = |text: &str| format!("{who}: {on}{}", line_from_afar(text.trim_start_matches(&owners_prefix)));
            match heard {
                Heard::Signal(Signal::Started { worker }) => {
                    has_signalled = true;
                    Part::Runner(self.request.order.queue()).note_working();
                    self.note_worker(job, Some(&worker));
                }
                Heard::Signal(Signal::Activity { text }) => {
                    progress.activity(who, &format!("{on}{}", line_from_afar(&text)));
                }
                Heard::Signal(Signal::Step { text }) => progress.step(&line(&text)),
                Heard::Signal(Signal::Warning { text }) => progress.warn(&line(&text)),
                Heard::Signal(Signal::Failed { error }) => refusal = Some(from_afar(error, None)),
                Heard::Silence if job.worker.is_none() => self.look_for_a_worker(job),
                Heard::Silence => {}
            }
        })?;
        Ok(Followed { finished, refusal, has_signalled })
    }

    /// For a runner that passes no lines on.
    fn look_for_a_worker(&self, job: &mut OpenJob) {
        if let Ok(Standing::Claimed(claim)) = self.dispatch.read_standing(job) {
            self.note_worker(job, Some(&claim.worker));
            let activity = format!("{} runs on {}", job.what, shown(&claim.worker));
            self.dispatch.workspace.progress.activity(&self.request.owner.name, &activity);
        }
    }

    fn not_taken(&self, words: &[String], finished: Option<&Finished>) -> Error {
        let key = self.request.order.queue().key();
        if let Some(limit) = self.limit.filter(|limit| finished.is_none_or(|finished| finished.time + SLACK >= *limit))
        {
            let message = format!("no worker took the job within {}", text::duration(limit));
            let hint = format!("check that a worker serves `{key}` in {CONFIG_FILE}, and that it is free");
            return Error::new(Kind::NoWorker, message, hint);
        }
        let message = format!("no worker took the job, and `{}` ended{}", words[0], last_words(finished));
        let hint = format!(
            "check that `{key}` in {CONFIG_FILE} runs `git dual job` and waits for its end; `git dual doctor` tries it"
        );
        Error::new(Kind::RunnerFailed, message, hint)
    }
}

fn last_words(finished: Option<&Finished>) -> String {
    let Some(finished) = finished else { return String::new() };
    let said = finished.output.lines().filter(|line| serde_json::from_str::<Signal>(line).is_err());
    let said = text::last_lines(&text::join_lines(said.map(cleaned)), 6);
    let code = if let Ending::Exited(code) = finished.ending { format!(" with code {code}") } else { String::new() };
    format!("{code}{}{}", if said.trim().is_empty() { "" } else { ":\n" }, text::clip(said.trim(), 1500))
}

fn lost_worker(job: &OpenJob, worker: &str, finished: Option<&Finished>) -> Error {
    let message = format!("{worker} was lost during {}, and the runner ended{}", job.what, last_words(finished));
    Error::new(Kind::WorkerLost, message, "look at that machine, then run this again; no round was used")
}

fn taken_out(job: &OpenJob) -> Error {
    let message = format!("someone else has taken {} out of the exchange {}", job.what, job.exchange);
    Error::new(Kind::WorkerLost, message, "leave the refs under refs/dual/ there alone, and run this again")
}
