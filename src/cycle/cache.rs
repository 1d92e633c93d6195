//! Remembers runs by tree, command and environment, so that the base is not tested again for every package.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Project;
use crate::error::Result;
use crate::gate::{Command, Results, Run};
use crate::process::Ending;
use crate::repo::Oid;
use crate::settings::Policy;
use crate::text;

/// Starts of the names of variables that differ from one terminal or folder to the next, and decide no test.
const VOLATILE: &[&str] = &[
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "TERM",
    "COLORTERM",
    "COLUMNS",
    "LINES",
    "SSH_",
    "TMUX",
    "WINDOWID",
    "XDG_SESSION_",
    "GIT_PREFIX",
    "GPG_TTY",
];

#[derive(Serialize, Deserialize)]
struct Stored {
    code: i32,
    time: Duration,
    log: PathBuf,
    results: Results,
}

impl Project<'_> {
    /// All that a command sees, beside the tree and the programs that are installed.
    pub fn environment_digest(&self, policy: &Policy) -> Result<String> {
        let lasting = |name: &std::ffi::OsStr| !VOLATILE.iter().any(|start| name.to_string_lossy().starts_with(start));
        let variables: std::collections::BTreeMap<_, _> =
            std::env::vars_os().filter(|(name, _)| lasting(name)).collect();
        let content = |path: PathBuf| (text::digest(std::fs::read(self.home.join(&path)).unwrap_or_default()), path);
        let copies: Vec<_> = self.copied_files(&policy.worktree)?.into_iter().map(content).collect();
        let (worktree, scripts) = (&policy.worktree, policy.files.scripts_digest());
        Ok(text::digest(format!("{variables:?}{copies:?}{:?}{:?}{scripts}", worktree.setup, worktree.keep)))
    }

    /// It comes without its output.
    pub fn recall(&self, policy: &Policy, tree: &Oid, command: &Command) -> Result<Option<Run>> {
        let stored = self
            .board
            .run(&self.run_key(policy, tree, command)?)?
            .and_then(|json| serde_json::from_str::<Stored>(&json).ok());
        Ok(stored.filter(|stored| stored.time <= command.timeout).map(|Stored { code, time, log, results }| Run {
            command: command.clone(),
            ending: Ending::Exited(code),
            output: String::new(),
            time,
            log,
            results,
            cached: true,
        }))
    }

    /// A run that timed out or could not start says nothing about the tree.
    pub fn remember(&self, policy: &Policy, tree: &Oid, run: &Run) -> Result<()> {
        let (Ending::Exited(code), false) = (run.ending, run.did_not_start()) else { return Ok(()) };
        let stored = Stored { code, time: run.time, log: run.log.clone(), results: run.results.clone() };
        self.board
            .store_run(&self.run_key(policy, tree, &run.command)?, &serde_json::to_string(&stored).unwrap_or_default())
    }

    fn run_key(&self, policy: &Policy, tree: &Oid, command: &Command) -> Result<String> {
        Ok(text::digest(format!(
            "{tree}{:?}{}",
            (&command.text, &command.argv, &command.junit),
            self.environment_digest(policy)?
        )))
    }
}
