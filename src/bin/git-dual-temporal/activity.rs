//! The activity: runs `git-dual job` once, and keeps the server told.
//!
//! An error that it returns costs a try. What no further try would mend is an [`Outcome`] with a failure.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use temporalio_client::WorkflowDescribeOptions;
use temporalio_common::UntypedWorkflow;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use crate::lines::{self, CANCEL, Failure, HELLO, Kind, Line};
use crate::names::Queue;
use crate::progress::Progress;
use crate::workflow::{Outcome, Request};
use crate::{VERSION, engine, log};

pub const WORKER_VARIABLE: &str = "GIT_DUAL_WORKER";
const BEGAN_VARIABLE: &str = "GIT_DUAL_TRY_BEGAN";
/// A cancel arrives as the answer to a heartbeat, and home waits 20 seconds for the job to stop.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
const HEARTBEATS_IN_A_TIMEOUT: u32 = 4;
/// The exit code of a job that was stopped with nothing to hand in.
const INTERRUPTED: i32 = 130;

pub struct Jobs {
    pub program: PathBuf,
    pub exchange: String,
    pub queue: Queue,
    pub worker: String,
    pub is_stopping: watch::Receiver<bool>,
}

#[activities]
impl Jobs {
    #[activity(name = "git-dual-job")]
    pub async fn run_job(
        self: Arc<Self>,
        context: ActivityContext,
        request: Request,
    ) -> Result<Outcome, ActivityError> {
        let job = context.info().workflow_id.clone().unwrap_or_default();
        if let Err(failure) = self.admit(&job, &request) {
            log(&format!("refused a job: {}", failure.message));
            return Ok(Outcome { failure: Some(failure), ..Outcome::default() });
        }
        log(&format!("{job}: try {} begins", context.info().attempt));
        match self.try_job(&context, &job).await {
            Ok(outcome) => {
                log(&format!("{job}: {}", outcome.failure.as_ref().map_or("ended", |failure| &failure.message)));
                Ok(outcome)
            }
            Err(cause) => {
                log(&format!("{job}: {cause}"));
                Err(ActivityError::application(ApplicationFailure::new(cause)))
            }
        }
    }
}

impl Jobs {
    fn admit(&self, job: &str, request: &Request) -> Result<(), Failure> {
        let worker = &self.worker;
        if request.version != VERSION {
            let theirs = lines::clip(&request.version, 40).escape_debug().to_string();
            let message = format!("the worker {worker} has git-dual-temporal {VERSION}, and the job is from {theirs}");
            let hint =
                "install the same version on your machine and on each worker, and restart the workers; no work is lost";
            return Err(Failure::new(Kind::WorkerVersion, message, hint));
        }
        if Queue::of(job)? != self.queue {
            let message = format!("the worker {worker} takes only {} jobs, and got {job}", self.queue.word());
            return Err(Failure::new(Kind::RunnerFailed, message, "send jobs with `git-dual-temporal submit`"));
        }
        Ok(())
    }

    async fn try_job(&self, context: &ActivityContext, job: &str) -> Result<Outcome, String> {
        let mut child = self.start(context, job).map_err(|cause| format!("cannot start `git-dual job`: {cause}"))?;
        let (Some(mut input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err("`git-dual job` has no pipes".into());
        };
        // A job that has ended already reads nothing, and its output tells why.
        let _ = input.write_all(format!("{HELLO}\n").as_bytes()).await;

        let mut output = BufReader::new(output).split(b'\n');
        let mut stop = std::pin::pin!(self.order_to_stop(context));
        let mut is_cancelled = false;
        let mut progress = Progress::of_attempt(context.info().attempt);
        let mut last_line = None;
        loop {
            // The SDK holds back those that come too fast.
            let _ = context.record_heartbeat(progress.clone()).await;
            tokio::select! {
                read = output.next_segment() => {
                    let Ok(Some(bytes)) = read else { break };
                    match serde_json::from_slice(&bytes) {
                        Ok(line @ (Line::Ended { .. } | Line::Failed { .. })) => last_line = Some(line),
                        Ok(line) => progress.add(line),
                        Err(_) => {}
                    }
                }
                () = &mut stop, if !is_cancelled => {
                    is_cancelled = true;
                    let _ = input.write_all(format!("{CANCEL}\n").as_bytes()).await;
                }
                () = tokio::time::sleep(pause(context)) => {}
            }
        }

        let status = child.wait().await.map_err(|cause| format!("cannot wait for `git-dual job`: {cause}"))?;
        match last_line {
            Some(Line::Failed { error }) => Ok(Outcome { failure: Some(error), progress }),
            Some(_) => Ok(Outcome { failure: None, progress }),
            None if is_cancelled || status.code() == Some(INTERRUPTED) => Err("the job was stopped".into()),
            None => Err(format!("`git-dual job` died ({status})")),
        }
    }

    /// Its standard error is not redacted, so that stays in this machine's log.
    fn start(&self, context: &ActivityContext, job: &str) -> std::io::Result<Child> {
        let mut command = Command::new(&self.program);
        command.args(["job", &self.exchange, job]).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Whoever has the server's login can run code on each worker.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TEMPORAL_")) {
            command.env_remove(name);
        }
        command.env(WORKER_VARIABLE, &self.worker).env_remove(BEGAN_VARIABLE);
        if let Some(began) = context.info().started_time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()) {
            command.env(BEGAN_VARIABLE, began.as_millis().to_string());
        }
        command.spawn()
    }

    async fn order_to_stop(&self, context: &ActivityContext) {
        let mut is_stopping = self.is_stopping.clone();
        tokio::select! {
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => {}
            () = until_unwanted(context) => {}
        }
    }
}

/// The SDK also cancels a try that has only timed out, as after a freeze or while the server is down. Such a job goes
/// on. It stops by itself once another try takes its claim, and until then its result is as good as any.
async fn until_unwanted(context: &ActivityContext) {
    context.cancelled().await;
    let job = context.info().workflow_id.clone().unwrap_or_default();
    let workflow = context.client().get_workflow_handle::<UntypedWorkflow>(&job);
    let mut has_told = false;
    loop {
        if let Ok(now) = workflow.describe(WorkflowDescribeOptions::default()).await {
            if engine::is_cancelled(&now) || now.close_time().is_some() {
                return;
            }
            if !std::mem::replace(&mut has_told, true) {
                log(&format!("{job}: this try has timed out, and goes on until another takes its place"));
            }
        }
        tokio::time::sleep(LONGEST_SILENCE).await;
    }
}

fn pause(context: &ActivityContext) -> Duration {
    let timeout = context.info().heartbeat_timeout.filter(|timeout| !timeout.is_zero());
    timeout.map_or(LONGEST_SILENCE, |timeout| LONGEST_SILENCE.min(timeout / HEARTBEATS_IN_A_TIMEOUT))
}
