//! Starts every process. Each needs a folder, and inherits no variable that points git at a repository.
//!
//! Anything that runs other people's code goes through the [`supervisor`], which ends its whole tree.

mod capture;
mod dialogue;
pub mod interrupt;
mod lines;
mod pipes;
mod stream;
pub mod supervisor;
mod trace;

use std::ffi::{OsStr, OsString};
use std::io::PipeReader;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::Signal;

pub use self::capture::Capture;
pub use self::dialogue::Dialogue;
pub use self::lines::{Follower, lines_in};
pub use self::pipes::pipe;
use self::pipes::{Pipes, spawn};
pub use self::stream::{Ending, Finished, Flow, Stream, Supervised};
use super::error::{Error, IoContext, Kind, Result};

/// Far above a checkout of the largest repositories; it only ends a git that hangs.
const HELPER_TIMEOUT: Duration = Duration::from_secs(3600);

const GIT_LOCATION: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
];

/// Changes to the inherited environment, applied in order. `None` removes a variable.
pub type Env = Vec<(OsString, Option<OsString>)>;

pub fn set(name: impl Into<OsString>, value: impl Into<OsString>) -> (OsString, Option<OsString>) {
    (name.into(), Some(value.into()))
}

#[derive(Debug, Clone)]
pub struct Process {
    program: OsString,
    args: Vec<OsString>,
    folder: PathBuf,
    env: Env,
    input: Option<Input>,
    tied: bool,
}

#[derive(Debug, Clone)]
enum Input {
    Bytes(Vec<u8>),
    Pipe(Arc<PipeReader>),
}

impl Process {
    pub fn new(program: impl Into<OsString>, folder: &Path) -> Self {
        let env = GIT_LOCATION.iter().map(|name| (name.into(), None)).collect();
        let process = Self {
            program: program.into(),
            args: Vec::new(),
            folder: folder.to_owned(),
            env,
            input: None,
            tied: false,
        };
        if folder.is_absolute() { process.env("PWD", folder) } else { process }
    }

    pub fn shell(script: &str, folder: &Path) -> Self {
        Self::new("/bin/sh", folder).args(["-c", script])
    }

    /// For the git shim, which must see the same repository as the command that it judges.
    pub fn with_inherited_git_location(mut self) -> Self {
        self.env.retain(|(name, _)| !GIT_LOCATION.iter().any(|known| name == known));
        self
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push(set(name, value));
        self
    }

    pub fn envs(mut self, changes: &Env) -> Self {
        self.env.extend_from_slice(changes);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(Input::Bytes(bytes.into()));
        self
    }

    /// For input that is written while it runs. Writes do not fail when it has gone, so they block once the pipe is full.
    pub fn input_from(mut self, pipe: PipeReader) -> Self {
        self.input = Some(Input::Pipe(Arc::new(pipe)));
        self
    }

    /// Ends the helper if this program is killed, so that it cannot go on writing under the next command.
    pub fn tied(mut self) -> Self {
        self.tied = true;
        self
    }

    /// Runs a trusted helper to its end. It has a process group of its own, so Ctrl-C cannot cut a git write in half.
    pub fn output(&self) -> Result<Output> {
        self.logged(|| self.collect_output(), |output| Ending::Exited(supervisor::exit_code(output.status)))
    }

    fn collect_output(&self) -> Result<Output> {
        let program = Path::new(&self.program);
        let mut expression = self.with_input(self.expression(&self.program, &self.args));
        if self.tied {
            // On SIGTERM git removes its lock files.
            expression = expression.before_spawn(|command| {
                die_with_parent(command, Signal::TERM);
                Ok(())
            });
        }
        let deadline = Instant::now() + HELPER_TIMEOUT;
        let (mut pipes, handle) = Pipes::start(own_group(&expression), false).at("start", program)?;
        let mut written = [Vec::new(), Vec::new()];
        while !pipes.have_ended()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            let mut keep = |stream, bytes: &[u8]| written[stream as usize].extend_from_slice(bytes);
            pipes.read(left, &mut keep).at("read from", program)?;
        }
        if pipes.have_ended()
            && let Some(output) = handle.wait_deadline(deadline).at("wait for", program)?
        {
            let [stdout, stderr] = written;
            return Ok(Output { status: output.status, stdout, stderr });
        }
        handle.kill().at("stop", program)?;
        let message = format!("{} did not finish within an hour", program.display());
        Err(Error::new(Kind::Io, message, "run `git dual doctor`, then try again"))
    }

    /// Starts a program that outlives this one, in a process group of its own. It keeps any lock that `output` has.
    pub fn detach(&self, output: std::fs::File, errors: std::fs::File) -> Result<()> {
        self.log_start();
        let expression =
            self.expression(&self.program, &self.args).stdin_null().stdout_file(output).stderr_file(errors);
        let handle = spawn(&own_group(&expression)).at("start", Path::new(&self.program))?;
        collect_exit(handle);
        Ok(())
    }

    /// Replaces this process. It returns only on failure.
    pub fn exec(&self) -> Error {
        let mut command = Command::new(&self.program);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let cause = command.args(&self.args).exec();
        let message = format!("cannot start {}: {cause}", self.program.display());
        Error::new(Kind::Io, message, "run `git dual doctor`").caused_by(cause)
    }

    fn expression(&self, program: &OsStr, args: &[OsString]) -> duct::Expression {
        // duct lets the innermost setting win, so the last change goes on first.
        let start = duct::cmd(program, args).dir(&self.folder).unchecked();
        self.env.iter().rev().fold(start, |expression, (name, value)| match value {
            Some(value) => expression.env(name, value),
            None => expression.env_remove(name),
        })
    }

    fn with_input(&self, expression: duct::Expression) -> duct::Expression {
        match &self.input {
            Some(Input::Bytes(bytes)) => expression.stdin_bytes(bytes.clone()),
            Some(Input::Pipe(pipe)) => {
                let pipe = Arc::clone(pipe);
                expression.before_spawn(move |command| {
                    command.stdin(pipe.try_clone()?);
                    Ok(())
                })
            }
            None => expression.stdin_null(),
        }
    }
}

/// Somebody has to, or the process stays a zombie for as long as this one lives.
fn collect_exit(handle: duct::Handle) {
    std::thread::spawn(move || {
        let _ = handle.wait();
    });
}

fn own_group(expression: &duct::Expression) -> duct::Expression {
    expression.before_spawn(|command| {
        command.process_group(0);
        Ok(())
    })
}

/// Only Linux offers this.
#[cfg_attr(target_os = "linux", expect(unsafe_code, reason = "the standard library cannot set this for a child"))]
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
fn die_with_parent(command: &mut Command, signal: Signal) {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{getpid, getppid, set_parent_process_death_signal};
        let parent = getpid();
        let tie = move || {
            set_parent_process_death_signal(Some(signal))?;
            if getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
        };
        // SAFETY: the closure makes two system calls, and allocates nothing.
        unsafe { command.pre_exec(tie) };
    }
}

/// This program's own file, which serves as supervisor and git shim.
pub fn own_program() -> Result<PathBuf> {
    let path = std::env::current_exe().at("find", Path::new("the git-dual program"))?;
    // Linux appends this to the path of a running program that an upgrade has replaced.
    Ok(path.to_str().and_then(|text| text.strip_suffix(" (deleted)")).map_or_else(|| path.clone(), PathBuf::from))
}

/// Whether standard output is a pipe whose reader has left, as `head` does.
pub fn is_output_closed() -> bool {
    let output = std::io::stdout();
    let mut watched = [PollFd::new(&output, PollFlags::OUT)];
    rustix::event::poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
