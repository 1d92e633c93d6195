use std::io::{BufRead, IsTerminal};
use std::time::Duration;

use serde::Serialize;

use super::out::to_value;
use super::{Exit, Out};
use crate::ops::job::{JobEnding, serve};
use crate::remote::{CANCEL, HELLO, Signal};
use crate::sys::error::Kind;
use crate::sys::process::{interrupt, is_output_closed};
use crate::sys::progress::Progress;
use crate::text::secret;

const TICK: Duration = Duration::from_millis(200);

/// Do one job for another machine (your runner calls this)
///
/// A job is one agent round or one run of the gates. The command fetches it from the exchange, and sends the result
/// back the same way.
#[derive(clap::Args)]
pub struct Args {
    /// The URL or path of the exchange, the git repository that holds the job
    exchange: String,
    /// The job's name
    job: String,
}

#[derive(Serialize)]
#[serde(tag = "event", rename = "ended")]
struct Ended {
    outcome: JobEnding,
}

/// Tells home what the job does, in lines of JSON.
struct Signals<'a>(&'a Out);

pub fn run(args: &Args, out: &Out) -> Exit {
    std::thread::spawn(listen_to_the_caller);
    std::thread::spawn(watch_the_caller);
    let signals = Signals(out);
    let on_start = |worker: &str| signals.send(Signal::Started { worker: worker.to_owned() });
    match args.job.parse().and_then(|name| serve(&args.exchange, &name, &signals, &on_start)) {
        Ok(outcome) => signals.send(Ended { outcome }),
        Err(error) => {
            // A try that was stopped says nothing against a further one.
            if error.kind != Kind::Interrupted {
                signals.send(Signal::Failed { error: error.clone() });
            }
            return Err(error);
        }
    }
    Ok(0)
}

/// Where nobody has said hello, as in CI, the end of the input means nothing.
fn listen_to_the_caller() {
    if std::io::stdin().is_terminal() {
        return;
    }
    let mut has_a_caller = false;
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        has_a_caller |= line.trim() == HELLO;
        if line.trim() == CANCEL {
            return interrupt::raise();
        }
    }
    if has_a_caller {
        interrupt::raise();
    }
}

fn watch_the_caller() {
    let parent = rustix::process::getppid();
    while rustix::process::getppid() == parent && !is_output_closed() {
        std::thread::sleep(TICK);
    }
    interrupt::raise();
}

impl Signals<'_> {
    fn send(&self, signal: impl Serialize) {
        self.0.bytes(format!("{}\n", to_value(signal)).as_bytes());
    }
}

impl Progress for Signals<'_> {
    fn step(&self, text: &str) {
        self.send(Signal::Step { text: secret::redact(text) });
    }

    fn activity(&self, _: &str, text: &str) {
        self.send(Signal::Activity { text: secret::redact(text) });
    }

    fn rest(&self, _: &str) {}

    fn warn(&self, text: &str) {
        self.send(Signal::Warning { text: secret::redact(text) });
    }
}
