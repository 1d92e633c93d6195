//! Runs a process under the supervisor, with a deadline, a log and a view of its output as it comes.

use std::ffi::OsString;
use std::io::PipeWriter;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::capture::Capture;
use super::lines::{EachLine, Follower, OpenLine};
use super::pipes::Pipes;
use super::supervisor::{self, Mode};
use super::{Process, collect_exit, interrupt, own_group, own_program, spawn};
use crate::sys::error::{IoContext, Result};

/// How long a process may linger after it has given its result.
const LINGER: Duration = Duration::from_secs(5);
/// How long output is still read after the supervisor has gone, should something outside it hold the pipe.
const DRAIN: Duration = Duration::from_millis(500);
/// More reads than it takes to empty the largest pipe.
const READS_TO_EMPTY: usize = 128;
const TICK: Duration = Duration::from_millis(50);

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

impl Flow {
    /// What this line and a later one mean together.
    pub fn then(self, later: Self) -> Self {
        if later == Self::Unchanged { self } else { later }
    }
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
        self.logged(|| self.supervise(how, None), |finished| finished.ending)
    }

    pub fn follow(&self, how: &Supervised, on_line: &mut dyn FnMut(Stream, &str) -> Flow) -> Result<Finished> {
        self.follow_in_blocks(how, &mut EachLine(on_line))
    }

    pub fn follow_in_blocks(&self, how: &Supervised, follower: &mut dyn Follower) -> Result<Finished> {
        self.log_start();
        self.logged(|| self.supervise(how, Some(follower)), |finished| finished.ending)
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
        let handle = spawn(&self.supervisor(Mode::Interactive, &[])?).at("start", program)?;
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
        let (input, pipe) = super::pipe().at("start", program)?;
        let expression = self.expression(&self.program, &self.args).stdin_file(input).stdout_null().stderr_null();
        let handle = spawn(&own_group(&expression)).at("start", program)?;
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

    /// With no follower, both streams share one pipe.
    fn supervise(&self, how: &Supervised, mut follower: Option<&mut dyn Follower>) -> Result<Finished> {
        interrupt::check()?;
        let program = Path::new(&self.program);
        let mut capture = Capture::new(how.log)?;
        let expression = self.with_input(self.supervisor(how.mode, how.fence)?);
        let (mut pipes, handle) = Pipes::start(expression, follower.is_none()).at("start", program)?;

        let started = Instant::now();
        let mut open_lines = [OpenLine::default(), OpenLine::default()];
        let mut ticked_at = started;
        let mut is_quiet = true;
        let mut stop_at = None;
        let mut stopped = None;
        let mut gone_at: Option<Instant> = None;
        let mut reads_since_gone = 0;
        while !pipes.have_ended() {
            let mut flow = Flow::Unchanged;
            let was_ready = pipes.read(TICK, &mut |stream, bytes| {
                capture.push(stream, bytes);
                if let Some(follower) = &mut follower {
                    open_lines[stream as usize].push(bytes, &mut |block| {
                        is_quiet = false;
                        flow = flow.then(follower.read(stream, block));
                    });
                }
            });
            let is_idle = !was_ready.inspect_err(|_| terminate(&handle)).at("read from", program)?;
            let is_tick = is_idle || ticked_at.elapsed() >= TICK;
            if is_tick {
                if let Some(follower) = &mut follower {
                    flow = follower.tick(is_quiet).then(flow);
                }
                is_quiet = true;
                ticked_at = Instant::now();
            }
            match flow {
                Flow::Unchanged => {}
                Flow::Working => stop_at = None,
                Flow::Done => stop_at = Some(Instant::now() + LINGER),
                Flow::Abort => stop_at = Some(started),
            }
            if let Some(gone_at) = gone_at {
                // What it wrote before it went is read however long that takes.
                reads_since_gone += 1;
                if gone_at.elapsed() > DRAIN && (is_idle || reads_since_gone > READS_TO_EMPTY) {
                    break;
                }
            } else if !is_tick && flow != Flow::Abort {
                // The checks below make system calls, which a flood of output must not multiply.
            } else if handle.try_wait().at("wait for", program)?.is_some() {
                gone_at = Some(Instant::now());
            } else if stopped.is_none() {
                let is_late = started.elapsed() >= how.timeout;
                if is_late || interrupt::check().is_err() || stop_at.is_some_and(|at| at <= Instant::now()) {
                    stopped = Some(if stop_at.is_some() { Ending::Stopped } else { Ending::TimedOut });
                    terminate(&handle);
                }
            }
        }
        if let Some(follower) = follower {
            for (stream, mut line) in [Stream::Out, Stream::Err].into_iter().zip(open_lines) {
                line.close(&mut |block| {
                    follower.read(stream, block);
                });
            }
        }
        let code = supervisor::exit_code(handle.wait().at("wait for", program)?.status);
        let output = capture.finish();
        interrupt::check()?;
        Ok(Finished { ending: stopped.unwrap_or(Ending::Exited(code)), output, time: started.elapsed() })
    }
}

fn terminate(handle: &duct::Handle) {
    for pid in handle.pids().into_iter().filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
        // It can only fail when the supervisor has just exited.
        let _ = kill_process(pid, Signal::TERM);
    }
}
