//! Remembers runs by tree, command and environment, so that the base is not tested again for every package.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Command, Results, Run};
use crate::config::Policy;
use crate::guard::places;
use crate::model::TreeId;
use crate::ops::Context;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Ending;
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

/// An upgrade of one of these voids what was set up and tested with the old one.
const TOOLCHAINS: &[&str] = &["cc", "go", "java", "node", "npm", "pnpm", "python3", "ruby", "rustc", "uv", "yarn"];

/// Where version managers note which toolchain their shims start.
const VERSION_CHOICES: &[&str] =
    &[".tool-versions", ".config/mise/config.toml", ".rustup/settings.toml", ".volta/tools/user/platform.json"];

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The uid of the package for which it ran.
    owner: String,
    code: i32,
    time: Duration,
    log: PathBuf,
    results: Results,
}

impl Context<'_> {
    /// What a command sees beside the tree, as far as that can be known.
    pub fn environment_digest(&self, policy: &Policy) -> Result<String> {
        let lasting = |name: &std::ffi::OsStr| !VOLATILE.iter().any(|start| name.to_string_lossy().starts_with(start));
        let variables: std::collections::BTreeMap<_, _> =
            std::env::vars_os().filter(|(name, _)| lasting(name)).collect();
        let content = |path: PathBuf| (text::digest(std::fs::read(self.home.join(&path)).unwrap_or_default()), path);
        let copies: Vec<_> = self.copied_files(&policy.worktree)?.into_iter().map(content).collect();
        let worktree = &policy.worktree;
        let scripts = policy.files.scripts_digest();
        let installed = TOOLCHAINS.iter().filter_map(|name| which::which(name).ok()?.canonicalize().ok());
        let mut toolchains = places::existing(VERSION_CHOICES);
        for program in installed {
            // pyenv and its like keep their choice beside their shims.
            toolchains.extend(program.ancestors().nth(2).map(|root| root.join("version")));
            toolchains.push(program);
        }
        let toolchains: Vec<_> = toolchains.iter().map(|file| files::stamp(file)).collect();
        let settings = (&worktree.setup, &worktree.keep, &policy.grant);
        Ok(text::digest(format!("{variables:?}{copies:?}{settings:?}{scripts}{toolchains:?}")))
    }

    /// It comes without its output.
    pub fn recall(&self, policy: &Policy, tree: &TreeId, command: &Command) -> Result<Option<Run>> {
        self.recall_for(None, policy, tree, command)
    }

    /// With an `owner`, only that package's own runs count, so that no seal rests on another's.
    pub fn recall_for(
        &self,
        owner: Option<&str>,
        policy: &Policy,
        tree: &TreeId,
        command: &Command,
    ) -> Result<Option<Run>> {
        let stored = self
            .store
            .run(&self.run_key(policy, tree, command)?)?
            .and_then(|json| serde_json::from_str::<Stored>(&json).ok());
        let holds = |stored: &Stored| stored.time <= command.timeout && owner.is_none_or(|uid| uid == stored.owner);
        Ok(stored.filter(holds).map(|Stored { code, time, log, results, .. }| Run {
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
    pub fn remember(&self, owner: &str, policy: &Policy, tree: &TreeId, run: &Run) -> Result<()> {
        let (Ending::Exited(code), false) = (run.ending, run.did_not_start()) else { return Ok(()) };
        let stored = Stored {
            owner: owner.to_owned(),
            code,
            time: run.time,
            log: run.log.clone(),
            results: run.results.clone(),
        };
        self.store
            .store_run(&self.run_key(policy, tree, &run.command)?, &serde_json::to_string(&stored).unwrap_or_default())
    }

    fn run_key(&self, policy: &Policy, tree: &TreeId, command: &Command) -> Result<String> {
        Ok(text::digest(format!(
            "{tree}{:?}{}",
            (&command.text, &command.argv, &command.junit),
            self.environment_digest(policy)?
        )))
    }
}
