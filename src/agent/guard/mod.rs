//! Keeps an agent, and the gates that run its code, from changing the repository.
//!
//! Three layers: git itself is steered ([`steer`], [`shim`]), the file system is fenced ([`fence`]), and the
//! state is compared before and after ([`watch`]). It is built for carelessness, and does not contain hostile code.

pub mod caches;
mod fence;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod namespace;
mod seatbelt;
pub mod shim;
mod steer;
pub mod variables;
mod watch;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
pub use fence::Fence;
use serde::{Deserialize, Serialize};
pub use steer::{GUARDED_VARIABLE, REFUSALS_VARIABLE};
pub use watch::{Watch, Watched, Worker};

use crate::error::{Error, IoContext, Kind, Result};
use crate::files;
use crate::process::{Env, set, supervisor};
use crate::repo::Repo;
use crate::settings::CONFIG_FILE;

/// Strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Namespace,
    Landlock,
    Seatbelt,
    Watch,
}

/// The `guard` key of the config.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    Auto,
    Namespace,
    Landlock,
    Seatbelt,
    Watch,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Namespace, Self::Landlock, Self::Seatbelt, Self::Watch];

    pub fn choose(choice: Choice) -> Result<Self> {
        let named = match choice {
            Choice::Auto => {
                return Ok(Self::ALL.into_iter().find(|level| level.probe().is_ok()).unwrap_or(Self::Watch));
            }
            Choice::Namespace => Self::Namespace,
            Choice::Landlock => Self::Landlock,
            Choice::Seatbelt => Self::Seatbelt,
            Choice::Watch => Self::Watch,
        };
        named.probe().map(|()| named).map_err(|cause| {
            crate::process::interrupt::check().err().unwrap_or_else(|| {
                let hint = format!("set `guard = \"auto\"` in {CONFIG_FILE}; `git dual doctor` lists what works here");
                Error::new(Kind::GuardUnavailable, format!("the {named} guard is not available: {cause}"), hint)
            })
        })
    }

    /// Whether a sandbox of the agent's own can start inside this level.
    pub fn allows_nesting(self) -> bool {
        matches!(self, Self::Namespace | Self::Watch)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Where guarded work happens, and what surrounds it.
pub struct Site<'a> {
    pub repo: &'a Repo,
    pub worktree: &'a Path,
    /// This repository's pool, inside the folder of all pools.
    pub pool: &'a Path,
    /// Further paths to keep read-only.
    pub protected: &'a [PathBuf],
    /// The agent's folders in the user's home.
    pub state_folders: &'a [&'a str],
    /// The worktree itself is not to be written either.
    pub is_read_only: bool,
}

pub struct Guard {
    worktree: PathBuf,
    fence: Vec<OsString>,
    env: Env,
    scratch: tempfile::TempDir,
}

impl Guard {
    /// `path` is the PATH to put behind the shim.
    pub fn new(level: Level, site: &Site, path: Vec<PathBuf>) -> Result<Self> {
        let remotes = steer::remotes(site.repo)?;
        let mut env = steer::install(site.repo, &site.pool.join("guard"), &remotes, path)?;

        let mut checkouts: Vec<_> = site.repo.checkouts()?.into_iter().map(|checkout| checkout.path).collect();
        checkouts.retain(|path| !path.starts_with(site.pool));
        let local_remotes = remotes.iter().filter_map(|remote| remote.local_path(checkouts.first()?));
        let mut read_only = vec![site.repo.common_dir.clone(), site.pool.parent().unwrap_or(site.pool).to_owned()];
        read_only.extend(local_remotes.chain(checkouts.iter().cloned()).chain(global_config()));
        read_only.extend(site.protected.iter().cloned().chain([site.worktree.join(".git"), site.worktree.to_owned()]));
        // Nothing runs with a read-only home or temporary folder, so a checkout that holds one is left to the watch.
        let needed: Vec<_> = files::user_home().into_iter().chain([std::env::temp_dir()]).collect();
        let needed: Vec<_> = needed.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let mut read_only: Vec<_> = read_only.iter().filter_map(|path| path.canonicalize().ok()).collect();
        read_only.retain(|path| {
            (site.is_read_only || path != site.worktree) && !needed.iter().any(|folder| folder.starts_with(path))
        });
        read_only.sort();
        read_only.dedup();

        // Landlock forbids new entries in every folder above a protected path, so what is needed there is made first.
        let scratch = tempfile::Builder::new().prefix("git-dual-").tempdir().at("write in", &std::env::temp_dir())?;
        if level == Level::Landlock {
            caches::prepare(site.state_folders);
            env.push(set("TMPDIR", scratch.path()));
        }
        let writable = Vec::from_iter((!site.is_read_only).then(|| site.worktree.to_owned()));
        let mut fence = Fence { level, read_only, writable }.arguments();
        fence.extend(supervisor::occupying(&site.repo.occupancy_lock(site.worktree)));
        Ok(Self { worktree: site.worktree.to_owned(), fence, env, scratch })
    }

    pub fn worktree(&self) -> &Path {
        &self.worktree
    }

    /// A folder that guarded commands can write, at the same path for them and for the tool. It goes with the guard.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn fence(&self) -> &[OsString] {
        &self.fence
    }

    pub fn env(&self) -> &Env {
        &self.env
    }

    /// Adds changes to the environment, which the guard's own settings override.
    pub fn with_env(mut self, changes: Env) -> Self {
        self.env.splice(0..0, changes);
        self
    }
}

/// Every file that git may read as the user's global config. The first is the one that it writes.
fn global_config() -> Vec<PathBuf> {
    let home = files::user_home();
    let xdg = files::path_from_env("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
    let standard = [home.map(|home| home.join(".gitconfig")), xdg.map(|folder| folder.join("git/config"))];
    files::path_from_env("GIT_CONFIG_GLOBAL")
        .into_iter()
        .chain(standard.into_iter().flatten())
        .filter(|file| !file.starts_with("/dev"))
        .collect()
}
