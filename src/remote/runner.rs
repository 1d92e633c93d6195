//! Runs the user's runner for one job, and listens to it.

use std::io::{PipeWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::signals::{CANCEL, HELLO, Signal};
use crate::sys::error::{IoContext, Result};
use crate::sys::process::interrupt::{self, Shield};
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{self, Finished, Flow, Process, Stream, Supervised};

const TICK: Duration = Duration::from_millis(50);
/// How long a job that is at work gets to stop its agent and send the files.
const TIME_TO_STOP: Duration = Duration::from_secs(20);
/// How long an engine gets to drop a job that no worker has taken.
const TIME_TO_DROP: Duration = Duration::from_secs(3);
/// A runner that has not told of a start is noticed after this long, and then each time that the wait has doubled.
const FIRST_SILENCE: Duration = Duration::from_secs(4);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// A job has its own time limits, and the engine decides how long it may wait in a queue.
const NO_LIMIT: Duration = Duration::MAX;

pub struct Runner<'a> {
    pub words: &'a [String],
    pub folder: &'a Path,
    pub exchange: &'a str,
    pub job: &'a str,
    /// After this long the job is asked to stop.
    pub limit: Option<Duration>,
}

pub enum Heard {
    Signal(Signal),
    /// The job is in a queue, or its lines do not come through.
    Silence,
}

impl Runner<'_> {
    /// After an interruption the job is asked to stop. `None` if the runner then had to be ended.
    pub fn run(&self, hear: &mut dyn FnMut(Heard)) -> Result<Option<Finished>> {
        let (input, mut to_runner) = process::pipe().at("start", Path::new(&self.words[0]))?;
        say(&mut to_runner, HELLO);
        let process = self.process().input_from(input);
        let must_end = Arc::<AtomicBool>::default();
        let (sender, signals) = mpsc::sync_channel(64);
        std::thread::scope(|threads| {
            let flag = Arc::clone(&must_end);
            let following = threads.spawn(move || {
                let _shield = Shield::until(flag);
                let how = Supervised { mode: Mode::Unattended, fence: &[], timeout: NO_LIMIT, log: None };
                process.follow(&how, &mut |stream, line| {
                    if let Some(signal) = serde_json::from_str(line).ok().filter(|_| stream == Stream::Out) {
                        let _ = sender.send(signal);
                    }
                    Flow::Unchanged
                })
            });
            listen(&signals, &mut to_runner, &must_end, self.limit, hear);
            match following.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                Err(_) if must_end.load(Ordering::Relaxed) => Ok(None),
                finished => finished.map(Some),
            }
        })
    }

    fn process(&self) -> Process {
        let program = &self.words[0];
        // ssh joins its arguments, and gives them to a shell on the other machine.
        let exchange =
            if Path::new(program).ends_with("ssh") { shell_words::quote(self.exchange) } else { self.exchange.into() };
        let fill = |word: &String| word.replace("{job}", self.job).replace("{exchange}", &exchange);
        Process::new(program, self.folder).args(self.words[1..].iter().map(fill))
    }
}

/// Returns when the runner has ended.
fn listen(
    signals: &Receiver<Signal>,
    to_runner: &mut PipeWriter,
    must_end: &AtomicBool,
    limit: Option<Duration>,
    hear: &mut dyn FnMut(Heard),
) {
    let began = Instant::now();
    let mut next_silence = FIRST_SILENCE;
    let mut has_started = false;
    let mut cancelled_at: Option<Instant> = None;
    loop {
        match signals.recv_timeout(TICK) {
            Ok(signal) => {
                has_started |= matches!(signal, Signal::Started { .. });
                hear(Heard::Signal(signal));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if !has_started && cancelled_at.is_none() && began.elapsed() > next_silence {
            hear(Heard::Silence);
            next_silence = began.elapsed() + LONGEST_SILENCE.min(began.elapsed());
        }
        let is_late = limit.is_some_and(|limit| began.elapsed() > limit);
        if cancelled_at.is_none() && (is_late || interrupt::check().is_err()) {
            say(to_runner, CANCEL);
            cancelled_at = Some(Instant::now());
        }
        let patience = if has_started { TIME_TO_STOP } else { TIME_TO_DROP };
        if cancelled_at.is_some_and(|at| at.elapsed() > patience) {
            must_end.store(true, Ordering::Relaxed);
        }
    }
}

/// A runner need not read it.
fn say(to_runner: &mut PipeWriter, line: &str) {
    let _ = writeln!(to_runner, "{line}");
}
