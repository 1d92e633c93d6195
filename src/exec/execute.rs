//! Runs one command under the guard, and reads its results.

use std::path::Path;

use super::reporters::{self, Reporters};
use super::{Command, JunitFiles, Owner, Results, Run, Sandbox, linters};
use crate::config::GateKind;
use crate::guard::{Guard, RefusedSandbox};
use crate::sys::error::Result;
use crate::sys::lock::Lock;
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{Ending, Process, Supervised};
use crate::sys::progress::if_slow;
use crate::text;
use crate::worktree::log_file_in;

impl Sandbox<'_> {
    /// `suffix` is added to the lines that tell of the run, such as " on the base".
    pub fn execute(&self, command: &Command, guard: &Guard, owner: &Owner, suffix: &str) -> Result<Run> {
        let folder = guard.worktree();
        let process = match command.argv.as_deref() {
            Some([program, arguments @ ..]) => Process::new(program, folder).args(arguments),
            _ => Process::shell(&command.text, folder),
        };
        let lock_file = self.workspace.repo.lock_file(&format!("exclusive-{}", &text::digest(&command.name)[..16]));
        let waiting = format!("waiting for another run of {}", command.describe());
        let wait = || if_slow(self.workspace.progress, &owner.name, &waiting, || Lock::wait(&lock_file));
        let _lock = command.exclusive.then(wait).transpose()?;
        self.workspace.progress.activity(&owner.name, &format!("running {}{suffix}", command.describe()));

        let log = match &command.private_logs {
            Some(folder) => log_file_in(folder, &command.name),
            None => self.workspace.log_file(&owner.name, &command.name),
        };
        let how = Supervised { mode: Mode::Detached, fence: guard.fence(), timeout: command.timeout, log: Some(&log) };
        let mut process = process.envs(guard.env()).env("CI", "1").env("GIT_DUAL_PACKAGE", &owner.name);
        let runs_tests = command.kind == GateKind::Test;
        let state_dir = &self.workspace.repo.state_dir();
        let mut reporters = None;
        if runs_tests || reporters::is_thorough(command) {
            let installed = Reporters::install(command, guard.scratch(), guard.env(), state_dir)?;
            process = process.envs(installed.env());
            reporters = Some(installed);
        }
        let junit = runs_tests.then(|| JunitFiles::before(command, folder, state_dir));

        let finished = process.envs(&command.env).run(&how)?;
        let output = plain(&finished.output, folder);
        let passed = finished.ending == Ending::Exited(0);
        let mut results = Results::default();
        if let (Some(reporters), Some(junit)) = (reporters, junit) {
            results = reporters.results(folder, &output, junit.results(&output, passed), passed);
        } else if command.kind == GateKind::Analysis {
            results.abandoned = linters::gave_up(&output, passed);
        }
        let run = Run {
            command: command.clone(),
            ending: finished.ending,
            output,
            time: finished.time,
            log,
            results,
            cached: false,
        };
        self.workspace.progress.rest(&owner.name);
        self.blame_its_own_sandbox(&run, guard)?;
        if command.private_logs.is_some() {
            return Ok(run);
        }
        let place = if suffix.is_empty() { String::new() } else { format!("{}, ", suffix.trim()) };
        let is_as_hoped = command.is_meant_to_fail && !passed && matches!(run.ending, Ending::Exited(_));
        let line = format!("{}{place}{}", if is_as_hoped { "as expected, " } else { "" }, run.summary());
        self.workspace.progress.step(&format!("{}: {line}", owner.name));
        self.history.log_run(&owner.uid, &line, &run.log)?;
        Ok(run)
    }

    /// A run that fails because the guard refused its sandbox says nothing of the code, so it is an error.
    ///
    /// Some tools only try a sandbox, and go on without. One that has passed despite the refusal is not excused by it.
    fn blame_its_own_sandbox(&self, run: &Run, guard: &Guard) -> Result<()> {
        let Some(refused) = RefusedSandbox::in_output(guard.level, &run.output) else { return Ok(()) };
        let key = text::digest(format!("passes despite {}", refused.sign));
        if run.passed() {
            return self.history.store_run(&key, "passed");
        }
        if self.history.stored_run(&key)?.is_some() {
            return Ok(());
        }
        let mut err = refused.error(&run.command.describe());
        if run.command.private_logs.is_none() {
            err.hint += &format!("; the log is {}", run.log.display());
        }
        Err(err)
    }
}

/// Output without colour, and with paths that are as true in the agent's worktree as in this one.
pub fn plain(output: &str, worktree: &Path) -> String {
    text::sanitize_for_terminal(&output.replace("\r\n", "\n").replace('\r', "\n"))
        .replace(&format!("{}/", worktree.display()), "")
}
