//! `submit`: starts a job's workflow or attaches to it, passes on what the job says, and waits for its end.
//!
//! Only a `cancel` line stops the job. When this program ends in any other way, the job goes on.

use std::io::{self, BufRead, IsTerminal};
use std::time::{Duration, Instant};

use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    Client, WorkflowCancelOptions, WorkflowDescribeOptions, WorkflowExecutionDescription, WorkflowGetResultOptions,
    WorkflowHandle, WorkflowIdConflictPolicy, WorkflowStartOptions, WorkflowTerminateOptions,
};
use temporalio_common::error::IncomingError;
use temporalio_sdk::workflows::WorkflowImplementation;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::VERSION;
use crate::delivery::Delivery;
use crate::engine::{self, Engine, TIME_TO_ANSWER};
use crate::lines::{self, CANCEL, Failure, HELLO, Kind, Line};
use crate::names::{self, Queue};
use crate::progress::Progress;
use crate::vacancy::Vacancy;
use crate::workflow::{GitDualJob, MOST_TRIES, Outcome, Request};

/// A frozen worker can take a workflow task and hold it for this long.
const WORKFLOW_TASK_TIMEOUT: Duration = Duration::from_secs(5);
const TIME_TO_REPEAT: Duration = Duration::from_secs(2);
/// The job is looked at after a tenth of the time that it has been waited for, within these bounds.
const SHORTEST_POLL: Duration = Duration::from_millis(500);
const LONGEST_POLL: Duration = Duration::from_secs(5);

type Workflow = WorkflowHandle<Client, <GitDualJob as WorkflowImplementation>::Run>;

/// Get one job run by a worker, and wait for its end; this is a runner for [remote]
#[derive(clap::Args)]
pub struct Args {
    /// The repository through which the job travels
    #[arg(value_parser = names::exchange)]
    exchange: String,
    /// The job's name
    job: String,
    /// How long a worker may be silent before its job goes to another
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(3..))]
    heartbeat_timeout: u32,
}

struct Submission {
    args: Args,
    queue: Queue,
    engine: Engine,
    is_cancelled: watch::Receiver<bool>,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let queue = Queue::of(&args.job)?;
    let is_cancelled = listen_to_the_caller();
    let engine = Engine::connect("git-dual-temporal submit", TIME_TO_REPEAT).await?;
    let submission = Submission { args, queue, engine, is_cancelled };
    let mut seen = Progress::default();
    loop {
        let workflow = submission.start().await?;
        if end_if_cancelled(&workflow).await {
            continue;
        }
        let result = tokio::select! {
            result = wait_for_result(&workflow) => result,
            () = submission.watch(&workflow, &mut seen) => return Err(submission.give_up(&workflow).await),
            never = submission.pass_on_cancel(&workflow) => match never {},
        };
        match result {
            Ok(outcome) => {
                seen.advance_to(outcome.progress).iter().for_each(lines::print);
                return outcome.failure.map_or(Ok(()), Err);
            }
            // A server without a database file forgets its workflows when it restarts.
            Err(WorkflowGetResultError::NotFound(_)) => sleep(SHORTEST_POLL).await,
            Err(error) => return Err(submission.explain(&error)),
        }
    }
}

/// Where nobody has said hello, the end of the input means nothing.
fn listen_to_the_caller() -> watch::Receiver<bool> {
    let (sender, is_cancelled) = watch::channel(false);
    std::thread::spawn(move || {
        if io::stdin().is_terminal() {
            return;
        }
        let mut has_a_caller = false;
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            has_a_caller |= line.trim() == HELLO;
            if line.trim() == CANCEL {
                sender.send_replace(true);
                return;
            }
        }
        if has_a_caller {
            std::process::exit(130);
        }
    });
    is_cancelled
}

/// An earlier `submit` has cancelled it, and its worker has not answered. It would end with no further try.
async fn end_if_cancelled(workflow: &Workflow) -> bool {
    let Ok(now) = workflow.describe(WorkflowDescribeOptions::default()).await else { return false };
    let options = WorkflowTerminateOptions::builder().reason("the job is wanted again".to_owned()).build();
    engine::is_cancelled(&now) && workflow.terminate(options).await.is_ok()
}

/// Outlasts a server that is away, however long.
async fn wait_for_result(workflow: &Workflow) -> Result<Outcome, WorkflowGetResultError> {
    loop {
        match workflow.get_result(WorkflowGetResultOptions::default()).await {
            Err(WorkflowGetResultError::Rpc(_)) => sleep(SHORTEST_POLL).await,
            result => return result,
        }
    }
}

impl Submission {
    async fn start(&self) -> Result<Workflow, Failure> {
        let request = Request { version: VERSION.to_owned(), heartbeat_timeout_seconds: self.args.heartbeat_timeout };
        let options = WorkflowStartOptions::new(self.queue.task_queue(&self.args.exchange), self.args.job.clone())
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .task_timeout(WORKFLOW_TASK_TIMEOUT)
            .build();
        let address = &self.engine.address;
        match timeout(TIME_TO_ANSWER, self.engine.client.start_workflow(GitDualJob::run, request, options)).await {
            Ok(Ok(workflow)) => Ok(workflow),
            Ok(Err(WorkflowStartError::Rpc(status))) => Err(engine::refusal(address, &status)),
            Ok(Err(error)) => Err(engine::unreachable(address, &engine::root_cause(&error))),
            Err(_) => Err(engine::silence(address)),
        }
    }

    /// Passes on what the job says. Returns only if its queue has no worker.
    async fn watch(&self, workflow: &Workflow, seen: &mut Progress) {
        let began = Instant::now();
        let mut vacancy = Vacancy::new(Duration::from_secs(self.args.heartbeat_timeout.into()));
        let mut delivery = Delivery::default();
        let mut has_warned = false;
        loop {
            sleep((began.elapsed() / 10).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
            match workflow.describe(WorkflowDescribeOptions::default()).await {
                Ok(now) => {
                    has_warned = false;
                    if let Some(progress) = last_heartbeat(&now) {
                        seen.advance_to(progress).iter().for_each(lines::print);
                    }
                    delivery.check(&self.engine.client, &now, seen.attempt).await;
                    if now.close_time().is_none() && vacancy.is_certain(&self.engine.client, &now).await {
                        return;
                    }
                }
                Err(error) => {
                    vacancy.forget();
                    delivery = Delivery::default();
                    if !std::mem::replace(&mut has_warned, true) {
                        let cause = match &error {
                            WorkflowInteractionError::Rpc(status) => engine::root_cause(status),
                            error => engine::root_cause(error),
                        };
                        let failure = engine::unreachable(&self.engine.address, &cause);
                        lines::print(&Line::Warning { text: format!("{}; waiting for it", failure.message) });
                    }
                }
            }
        }
    }

    async fn pass_on_cancel(&self, workflow: &Workflow) -> std::convert::Infallible {
        if self.is_cancelled.clone().wait_for(|is_cancelled| *is_cancelled).await.is_ok() {
            while workflow.cancel(WorkflowCancelOptions::default()).await.is_err() {
                sleep(SHORTEST_POLL).await;
            }
        }
        std::future::pending().await
    }

    /// A cancel would need a worker. A workflow that stays does no harm, since home takes the job back.
    async fn give_up(&self, workflow: &Workflow) -> Failure {
        let _ = workflow.terminate(WorkflowTerminateOptions::builder().reason("no worker".to_owned()).build()).await;
        let exchange = shell_words::quote(&self.args.exchange);
        let flag = if self.queue == Queue::Gate { " --gates" } else { "" };
        let message = format!(
            "no worker at Temporal on {} takes the {} jobs of {exchange}",
            self.engine.address,
            self.queue.word()
        );
        let hint = format!(
            "start `git-dual-temporal worker --exchange {exchange}{flag}`, with exactly that address, \
             then run this again; no work is lost"
        );
        Failure::new(Kind::NoWorker, message, hint)
    }

    fn explain(&self, error: &WorkflowGetResultError) -> Failure {
        let again = "run this again; no round was used";
        match error {
            _ if *self.is_cancelled.borrow() => Failure::new(Kind::Interrupted, "the job was cancelled", again),
            WorkflowGetResultError::Failed(error) => {
                let message = format!("the job's worker was lost in each of {MOST_TRIES} tries; {}", last_loss(error));
                Failure::new(Kind::WorkerLost, message, format!("look at the workers' logs, then {again}"))
            }
            WorkflowGetResultError::Cancelled { .. } | WorkflowGetResultError::Terminated { .. } => {
                Failure::new(Kind::WorkerLost, "the job's workflow was ended at the Temporal server", again)
            }
            WorkflowGetResultError::PayloadConversion(_) => {
                let message = format!("git-dual-temporal {VERSION} cannot read what the worker has answered");
                Failure::new(
                    Kind::WorkerVersion,
                    message,
                    "install the same version on your machine and on each worker",
                )
            }
            error => Failure::new(Kind::RunnerFailed, format!("Temporal did not finish the job: {error}"), again),
        }
    }
}

fn last_heartbeat(workflow: &WorkflowExecutionDescription) -> Option<Progress> {
    let details = workflow.raw().pending_activities.first()?.heartbeat_details.as_ref()?;
    serde_json::from_slice(&details.payloads.first()?.data).ok()
}

fn last_loss(error: &IncomingError) -> String {
    let chain = || std::iter::successors(Some(error), |error| error.cause());
    let activity =
        chain().find_map(|error| if let IncomingError::Activity(failed) = error { Some(failed) } else { None });
    let worker = activity.map(|failed| failed.identity()).filter(|name| !name.is_empty());
    let cause = activity.and_then(|failed| failed.cause()).unwrap_or(error);
    let cause = if cause.as_timeout().is_some() { "it stopped answering" } else { &cause.failure().message };
    format!("in the last one{}, {cause}", worker.map(|name| format!(", on {name}")).unwrap_or_default())
}
