//! The surroundings of an agent or a gate: guarded, and with nothing that leads back to the user's checkout.
//!
//! A shared build folder or the user's virtual environment makes tests pass on code that they never read.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use super::Project;
use crate::agent::Agent;
use crate::agent::guard::{Guard, Level, Site, Watch, Watched, Worker};
use crate::error::{Error, Kind, Result};
use crate::files;
use crate::lock::Lock;
use crate::process::{Env, set};
use crate::repo::Pool;

const SHARED: &[&str] =
    &["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
const SEARCH_PATHS: &[&str] = &["PYTHONPATH", "NODE_PATH", "RUBYLIB", "CLASSPATH"];

/// Below the range from which Linux and macOS hand out ports on their own.
const FIRST_PORT: u16 = 20_000;
const PORT_BLOCKS: u16 = 1000;

/// A guard, and ten ports that are reserved while it lives.
pub struct Surroundings {
    pub guard: Guard,
    _ports: Lock,
}

/// What an agent needs beyond a command.
#[derive(Clone, Copy, Default)]
pub struct Guest {
    pub state_folders: &'static [&'static str],
    pub is_read_only: bool,
}

impl Guest {
    pub fn agent(agent: &Agent, is_read_only: bool) -> Self {
        Self { state_folders: agent.state_folders(), is_read_only }
    }
}

impl Project<'_> {
    /// The guard that an agent can run under.
    pub fn level_for(&self, agent: Option<&Agent>) -> Result<Level> {
        let level = self.level()?;
        let Some(agent) = agent.filter(|agent| agent.has_own_sandbox() && !level.allows_nesting()) else {
            return Ok(level);
        };
        let name = &agent.name;
        self.progress.warn(&format!(
            "{name}'s own sandbox cannot start inside {level}, so it keeps its own and the guard drops to watch"
        ));
        Ok(Level::Watch)
    }

    pub fn surroundings(&self, pool: &Pool, worktree: &Path, level: Level, guest: Guest) -> Result<Surroundings> {
        let in_place = worktree == self.home;
        let protected = self.own_folders().map(|folder| self.home.join(folder));
        let Guest { state_folders, is_read_only } = guest;
        let site =
            Site { repo: &self.repo, worktree, pool: &pool.root, protected: &protected, state_folders, is_read_only };
        let (mut env, path) = if in_place { (Env::new(), search_path("PATH")) } else { self.isolation(worktree) };
        let (port, ports) = reserve_ports(pool, worktree)?;
        env.push(set("GIT_DUAL_PORT", port.to_string()));
        Ok(Surroundings { guard: Guard::new(level, &site, path)?.with_env(env), _ports: ports })
    }

    /// Changes to the environment, and the PATH, for work in `worktree`.
    pub fn isolation(&self, worktree: &Path) -> (Env, Vec<PathBuf>) {
        let holds_home = files::user_home().is_some_and(|home| home.starts_with(&self.home));
        let relocate = |entry: PathBuf| match entry.strip_prefix(&self.home) {
            Ok(inside) if !holds_home => worktree.join(inside),
            _ => entry,
        };
        let mut env: Env = SHARED.iter().map(|name| (name.into(), None)).collect();
        for name in SEARCH_PATHS.iter().filter(|name| std::env::var_os(name).is_some()) {
            env.extend(std::env::join_paths(search_path(name).into_iter().map(relocate)).map(|paths| set(name, paths)));
        }
        if cargo_config_moves_builds(worktree) {
            env.extend(
                ["CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|name| set(name, worktree.join("target"))),
            );
        }
        // husky's install step would rewrite the hooks path that all worktrees share.
        env.push(set("HUSKY", "0"));
        let venv = files::path_from_env("VIRTUAL_ENV").map(|venv| venv.join("bin"));
        let path = search_path("PATH").into_iter().map(relocate).filter(|entry| Some(entry) != venv.as_ref());
        (env, path.collect())
    }

    /// Where a fence stands, other worktrees of the pool cannot have been touched and are not looked at.
    pub fn watch(&self, pool: &Pool, worker: Worker, level: Level) -> Result<Watch> {
        let at_rest = |path: &Path| {
            let state = pool.state(path).filter(|_| level == Level::Watch && !pool.is_lent(path))?;
            (!pool.is_in_use(path)).then(|| format!("{} {state:?}", path.display()))
        };
        let (repo, home, own_folders) = (&self.repo, &*self.home, &self.own_folders());
        Watch::take(&Watched { repo, home, worker, level, pool: &pool.root, at_rest: &at_rest, own_folders })
    }
}

pub fn search_path(name: &str) -> Vec<PathBuf> {
    std::env::var_os(name).map(|value| std::env::split_paths(&value).collect()).unwrap_or_default()
}

/// Cargo's build folder is overridden only then, because scripts expect it in its usual place.
fn cargo_config_moves_builds(worktree: &Path) -> bool {
    let cargo_home = files::path_from_env("CARGO_HOME").or_else(|| Some(files::user_home()?.join(".cargo")));
    let moves = |file: PathBuf, own: bool| {
        let config =
            std::fs::read_to_string(file).ok().and_then(|text| text.parse::<toml::Table>().ok()).unwrap_or_default();
        let folders = ["target-dir", "build-dir"].map(|key| config.get("build")?.get(key)?.as_str());
        folders.into_iter().flatten().any(|folder| !own || folder.starts_with(['/', '{']) || folder.contains(".."))
    };
    let mut folders = worktree.ancestors().map(|folder| folder.join(".cargo")).chain(cargo_home);
    folders.any(|folder| {
        ["config.toml", "config"].iter().any(|name| moves(folder.join(name), folder.starts_with(worktree)))
    })
}

/// The search starts from the worktree's name, so that it tends to get the same ports each time.
fn reserve_ports(pool: &Pool, worktree: &Path) -> Result<(u16, Lock)> {
    let digest = crate::text::digest(worktree.as_os_str().as_encoded_bytes());
    let start = u16::from_str_radix(&digest[..3], 16).unwrap_or(0);
    let locks = pool.root.parent().unwrap_or(&pool.root).with_file_name("ports");
    let in_use = |port| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|cause| cause.kind() == std::io::ErrorKind::AddrInUse)
    };
    for first in (0..PORT_BLOCKS).map(|step| FIRST_PORT + (start + step) % PORT_BLOCKS * 10) {
        if let Some(lock) = Lock::try_take(&locks.join(first.to_string()))?.filter(|_| !(first..first + 10).any(in_use))
        {
            return Ok((first, lock));
        }
    }
    Err(Error::new(
        Kind::Io,
        "no ten free ports were found between 20000 and 29999",
        "stop some servers, then try again",
    ))
}
