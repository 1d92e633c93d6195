//! Runs a process under the supervisor, with a deadline, a log and a view of each line as it comes.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::capture::Capture;
use super::supervisor::{self, Mode};
use super::{Process, collect_exit, interrupt, own_group, own_program};
use crate::sys::error::{IoContext, Result};

/// How long a process may linger after it has given its result.
const LINGER: Duration = Duration::from_secs(5);
/// How long output is still read after the supervisor has gone, should something outside it hold the pipe.
const DRAIN: Duration = Duration::from_millis(500);
/// How many reads may wait to be dealt with.
const QUEUE: usize = 64;
const TICK: Duration = Duration::from_millis(50);
const LONGEST_LINE: usize = 16 << 20;

pub struct Supervised<'a> {
    pub mode: Mode,
    /// Further arguments for the supervisor, which describe the guard.
    pub fence: &'a [OsString],
    pub timeout: Duration,
    pub log: Option<&'a Path>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What a line of output means for the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Unchanged,
    Working,
    /// The result is in. The process gets a short while to exit by itself.
    Done,
    Abort,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// Death by a signal is 128 plus its number, as in a shell.
    Exited(i32),
    TimedOut,
    /// Ended because of [`Flow::Done`] or [`Flow::Abort`].
    Stopped,
}

#[derive(Debug, Clone)]
pub struct Finished {
    pub ending: Ending,
    /// Both streams, redacted, in the order in which their lines arrived.
    pub output: String,
    pub time: Duration,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

impl Process {
    /// Runs with both streams on one pipe, which keeps their order.
    pub fn run(&self, how: &Supervised) -> Result<Finished> {
        self.log_start();
        self.logged(|| self.supervise(how, true, &mut |_, _| Flow::Unchanged), |finished| finished.ending)
    }

    pub fn follow(&self, how: &Supervised, on_line: &mut dyn FnMut(Stream, &str) -> Flow) -> Result<Finished> {
        self.log_start();
        self.logged(|| self.supervise(how, false, on_line), |finished| finished.ending)
    }

    /// Gives the terminal to the process, and returns its exit code.
    pub fn interact(&self, fence: &[OsString]) -> Result<i32> {
        self.log_start();
        let run = || self.supervisor(Mode::Interactive, fence)?.run().at("start", Path::new(&self.program));
        let output = self.logged(run, |output| Ending::Exited(supervisor::exit_code(output.status)))?;
        interrupt::clear();
        Ok(output.status.code().unwrap_or(1))
    }

    /// Runs with this program's own streams, for at most `timeout`.
    pub fn pass_through(&self, timeout: Duration) -> Result<Ending> {
        self.log_start();
        self.logged(|| self.run_on_own_streams(timeout), |ending| *ending)
    }

    fn run_on_own_streams(&self, timeout: Duration) -> Result<Ending> {
        let program = Path::new(&self.program);
        let started = Instant::now();
        let handle = self.supervisor(Mode::Interactive, &[])?.start().at("start", program)?;
        while started.elapsed() < timeout && !interrupt::raised() {
            if let Some(output) = handle.wait_timeout(TICK).at("wait for", program)? {
                return interrupt::check().map(|()| Ending::Exited(supervisor::exit_code(output.status)));
            }
        }
        terminate(&handle);
        handle.wait().at("wait for", program)?;
        interrupt::check().map(|()| Ending::TimedOut)
    }

    /// Starts a helper that outlives this program. Its input ends when the pipe is dropped, or when this program dies.
    pub fn start_on_pipe(&self) -> Result<PipeWriter> {
        self.log_start();
        let program = Path::new(&self.program);
        let (input, pipe) = io::pipe().at("start", program)?;
        let expression = self.expression(&self.program, &self.args).stdin_file(input).stdout_null().stderr_null();
        let handle = own_group(&expression).start().at("start", program)?;
        collect_exit(handle);
        Ok(pipe)
    }

    fn supervisor(&self, mode: Mode, fence: &[OsString]) -> Result<duct::Expression> {
        let mut args = supervisor::arguments(mode);
        args.extend_from_slice(fence);
        args.extend(["--".into(), self.program.clone()]);
        args.extend_from_slice(&self.args);
        let expression = self.expression(own_program()?.as_os_str(), &args);
        Ok(if mode.has_terminal() { expression } else { own_group(&expression) })
    }

    fn supervise(
        &self,
        how: &Supervised,
        merged: bool,
        on_line: &mut dyn FnMut(Stream, &str) -> Flow,
    ) -> Result<Finished> {
        interrupt::check()?;
        let program = Path::new(&self.program);
        let mut capture = Capture::new(how.log)?;
        let (sender, chunks) = mpsc::sync_channel(QUEUE);
        let expression = self.with_input(self.supervisor(how.mode, how.fence)?);
        let handle = start(expression, merged, sender).at("start", program)?;

        let started = Instant::now();
        let mut pending = [Vec::new(), Vec::new()];
        let mut stop_at = None;
        let mut stopped = None;
        let mut gone_at = None;
        let mut read_since_gone = 0;
        loop {
            let received = chunks.recv_timeout(TICK);
            let is_idle = received.is_err();
            match received {
                Ok((stream, bytes)) => {
                    capture.push(stream, &bytes);
                    for line in whole_lines(&mut pending[stream as usize], if merged { &[] } else { &bytes }) {
                        match on_line(stream, &line) {
                            Flow::Unchanged => {}
                            Flow::Working => stop_at = None,
                            Flow::Done => stop_at = Some(Instant::now() + LINGER),
                            Flow::Abort => stop_at = Some(started),
                        }
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if handle.try_wait().at("wait for", program)?.is_some() {
                // What it wrote before it went is read however long that takes: the queue, and what the pipes held.
                read_since_gone += 1;
                let has_caught_up = is_idle || read_since_gone > 2 * QUEUE;
                if gone_at.get_or_insert_with(Instant::now).elapsed() > DRAIN && has_caught_up {
                    break;
                }
                continue;
            }
            let late = started.elapsed() >= how.timeout;
            if stopped.is_none()
                && (late || interrupt::check().is_err() || stop_at.is_some_and(|at| at <= Instant::now()))
            {
                stopped = Some(if stop_at.is_some() { Ending::Stopped } else { Ending::TimedOut });
                terminate(&handle);
            }
        }
        for (stream, rest) in [Stream::Out, Stream::Err].into_iter().zip(pending).filter(|(_, rest)| !rest.is_empty()) {
            on_line(stream, &String::from_utf8_lossy(&rest));
        }
        let code = supervisor::exit_code(handle.wait().at("wait for", program)?.status);
        let output = capture.finish();
        interrupt::check()?;
        Ok(Finished { ending: stopped.unwrap_or(Ending::Exited(code)), output, time: started.elapsed() })
    }
}

type Chunk = (Stream, Vec<u8>);

/// Takes the expression by value: the pipes reach their end only once its copies of them are closed.
fn start(expression: duct::Expression, merged: bool, sender: SyncSender<Chunk>) -> io::Result<duct::Handle> {
    let (out, out_writer) = io::pipe()?;
    let err_writer = if merged {
        out_writer.try_clone()?
    } else {
        let (err, err_writer) = io::pipe()?;
        forward(err, Stream::Err, sender.clone());
        err_writer
    };
    forward(out, Stream::Out, sender);
    expression.stdout_file(out_writer).stderr_file(err_writer).start()
}

fn forward(mut pipe: PipeReader, stream: Stream, sender: SyncSender<Chunk>) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            match pipe.read(&mut buffer) {
                Ok(size @ 1..) if sender.send((stream, buffer[..size].to_vec())).is_ok() => {}
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    });
}

fn whole_lines(pending: &mut Vec<u8>, bytes: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
        if pending.len() < LONGEST_LINE {
            pending.extend_from_slice(piece);
        }
        if piece.ends_with(b"\n") {
            lines.push(String::from_utf8_lossy(pending).trim_end_matches(['\n', '\r']).to_owned());
            pending.clear();
        }
    }
    lines
}

fn terminate(handle: &duct::Handle) {
    for pid in handle.pids().into_iter().filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
        // It can only fail when the supervisor has just exited.
        let _ = kill_process(pid, Signal::TERM);
    }
}
