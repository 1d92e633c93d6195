//! Runs one command under the guard, and reads its results.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Project;
use super::setup::Owner;
use crate::agent::guard::Guard;
use crate::error::{Kind, Result};
use crate::gate::{Command, Results, Run};
use crate::lock::Lock;
use crate::plan::Scope;
use crate::process::supervisor::Mode;
use crate::process::{Process, Supervised};
use crate::{files, text};

impl Project<'_> {
    /// `context` is added to the lines that tell of the run, such as " on the base".
    pub fn execute(&self, command: &Command, guard: &Guard, owner: &Owner, context: &str) -> Result<Run> {
        let folder = guard.worktree();
        let process = match command.argv.as_deref() {
            Some([program, arguments @ ..]) => Process::new(program, folder).args(arguments),
            _ => Process::shell(&command.text, folder),
        };
        self.progress.activity(&owner.name, &format!("running {}{context}", command.describe()));
        let lock_file = self.repo.lock_file(&format!("exclusive-{}", &text::digest(&command.name)[..16]));
        let _turn = command.exclusive.then(|| Lock::wait(&lock_file)).transpose()?;

        let log = self.log_file(&owner.name, &command.name);
        let how = Supervised { mode: Mode::Detached, fence: guard.fence(), timeout: command.timeout, log: Some(&log) };
        let process = process.envs(guard.env()).env("CI", "1").env("GIT_DUAL_PACKAGE", &owner.name);
        // Unasked, pytest names only the tests that fail.
        let pytest = format!("{} -rfEp", std::env::var("PYTEST_ADDOPTS").unwrap_or_default());
        let earlier_reports = junit_reports(command, folder);
        let finished = process.env("PYTEST_ADDOPTS", pytest.trim()).envs(&command.env).run(&how)?;
        let output = plain(&finished.output, folder);
        let written = junit_reports(command, folder).into_iter().filter(|report| !earlier_reports.contains(report));
        let reports: Vec<_> =
            written.filter_map(|(file, _)| files::read_text(&file, 64 * files::MIB, Kind::Io).ok()?).collect();
        let results = Results::from_junit(&reports).unwrap_or_else(|| Results::parse(&output));
        let run = Run {
            command: command.clone(),
            ending: finished.ending,
            output,
            time: finished.time,
            log,
            results,
            cached: false,
        };
        let line = format!(
            "{}{}",
            if context.is_empty() { String::new() } else { format!("{}, ", context.trim()) },
            run.summary()
        );
        self.progress.rest(&owner.name);
        self.progress.step(&format!("{}: {line}", owner.name));
        self.board.tell(&owner.uid, &line, Some(&run.log))?;
        Ok(run)
    }
}

/// Each with its time, since a kept cache may hold the reports of an earlier run.
fn junit_reports(command: &Command, worktree: &Path) -> BTreeSet<(PathBuf, Option<SystemTime>)> {
    let mut places: Vec<_> = command.junit.iter().flat_map(Scope::roots).map(|root| worktree.join(root)).collect();
    if command.junit.is_none() && ["mvn", "gradle"].iter().any(|tool| command.text.contains(tool)) {
        let modules = files::children(worktree).into_iter().chain([worktree.to_owned()]);
        places
            .extend(modules.flat_map(|module| {
                ["target/surefire-reports", "build/test-results"].map(|folder| module.join(folder))
            }));
    }
    let matcher = command.junit.as_ref().map(|scope| scope.matcher());
    let is_report = |file: &PathBuf| {
        let wanted = matcher.as_ref().is_none_or(|matcher| matcher.covers(file.strip_prefix(worktree).unwrap_or(file)));
        wanted && file.extension().is_some_and(|extension| extension == "xml")
    };
    let found =
        places.into_iter().flat_map(|place| if place.is_file() { vec![place] } else { files::files_below(&place) });
    found.filter(is_report).map(|file| (file.clone(), file.metadata().and_then(|data| data.modified()).ok())).collect()
}

/// Output without colour, and with paths that are as true in the agent's worktree as in this one.
pub fn plain(output: &str, worktree: &Path) -> String {
    text::inert(&output.replace("\r\n", "\n").replace('\r', "\n")).replace(&format!("{}/", worktree.display()), "")
}
