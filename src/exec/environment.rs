//! The surroundings of an agent or a gate: guarded, and with nothing that leads back to the user's checkout.
//!
//! A shared build folder or the user's virtual environment makes tests pass on code that they never read.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use super::{Run, Sandbox, task_runners};
use crate::agent::Agent;
use crate::config::{GateKind, Grants, Policy};
pub use crate::guard::AgentAccess;
use crate::guard::{Guard, Outside, Site, Watch, Watched, WatchedPlace};
use crate::model::GuardLevel;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::sys::process::{Env, set};
use crate::text;
use crate::worktree::Pool;

const SHARED: &[&str] =
    &["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
const SEARCH_PATHS: &[&str] = &["PYTHONPATH", "NODE_PATH", "RUBYLIB", "CLASSPATH"];

/// Below the range from which Linux and macOS hand out ports on their own.
const FIRST_PORT: u16 = 20_000;
const PORT_BLOCKS: u16 = 1000;

/// A guard, and ten ports that are reserved while it lives.
pub struct SandboxEnv {
    pub guard: Guard,
    _ports: Lock,
    _cache_ports: Option<Lock>,
}

impl Sandbox<'_> {
    /// The guard that an agent can run under.
    pub fn level_for(&self, agent: Option<&Agent>) -> GuardLevel {
        let level = self.level;
        let Some(agent) = agent.filter(|agent| agent.has_own_sandbox() && !level.allows_nesting()) else {
            return level;
        };
        let name = &agent.name;
        self.workspace.progress.warn(&format!(
            "{name}'s own sandbox cannot start inside {level}, so it keeps that sandbox and gets only the watch guard"
        ));
        GuardLevel::Watch
    }

    /// For an agent or a person who works for the branch `target`. Advice needs no policy, so there may be none.
    pub fn sandbox_env(
        &self,
        target: &str,
        pool: &Pool,
        worktree: &Path,
        level: GuardLevel,
        access: AgentAccess,
    ) -> Result<SandboxEnv> {
        self.surround(self.workspace.policy_for(target).ok().as_ref(), pool, worktree, level, &access)
    }

    /// For the project's own commands: its set-up, its gates or its hooks.
    pub fn sandbox_env_for(
        &self,
        policy: &Policy,
        pool: &Pool,
        worktree: &Path,
        access: &AgentAccess,
    ) -> Result<SandboxEnv> {
        self.surround(Some(policy), pool, worktree, self.level, access)
    }

    fn surround(
        &self,
        policy: Option<&Policy>,
        pool: &Pool,
        worktree: &Path,
        level: GuardLevel,
        access: &AgentAccess,
    ) -> Result<SandboxEnv> {
        let config = self.workspace.config;
        let settings = policy.map_or(&config.worktree, |policy| &policy.worktree);
        let grants = policy.map_or(&config.grant, |policy| &policy.grant);
        let siblings = policy.map(|policy| self.workspace.link_siblings(policy, worktree)).transpose()?;
        let (port, ports) = reserve_ports(pool, worktree)?;
        let for_caches = pool.gets_held_out_tests(worktree).then(|| reserve_ports(pool, worktree));
        let (held_out_cache_port, cache_ports) = for_caches.transpose()?.unzip();
        let site = Site {
            repo: self.workspace.repo,
            worktree,
            checkout: self.workspace.home,
            own_folders: &self.workspace.own_folders(),
            copied: &self.workspace.copied_files(settings)?,
            pool: &pool.root,
            siblings: &siblings.unwrap_or_default(),
            outside: &Outside::new(pool.private_folder(worktree)),
            grants,
            held_out_cache_port,
        };
        let (mut env, mut path) =
            if worktree == self.workspace.home { (Env::new(), search_path("PATH")) } else { self.isolation(worktree) };
        match access {
            // They may need a tool from the user's own environment.
            AgentAccess::Hooks(_) => path.extend(search_path("PATH")),
            // Their install steps would try to rewrite the hooks that all worktrees share.
            _ if worktree != self.workspace.home => {
                env.extend([set("HUSKY", "0"), set("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1")]);
            }
            _ => {}
        }
        env.push(set("GIT_DUAL_PORT", port.to_string()));
        let guard = Guard::new(level, &site, access, path)?;
        env.extend(task_runners::environment(guard.scratch(), access));
        Ok(SandboxEnv { guard: guard.with_env(env), _ports: ports, _cache_ports: cache_ports })
    }

    /// The error for a run on the user's own code that failed for want of something that the guard withheld.
    pub fn blame_the_guard(&self, run: &Run, guard: &Guard) -> Option<Error> {
        // A linter quotes the source that it complains of, and a failing test need not be what a script's words are about.
        let script = match run.command.kind {
            GateKind::Analysis => run.command.text.clone(),
            _ if run.results.failing().is_empty() => {
                format!("{}\n{}", self.with_named_scripts(&run.command.text), run.output)
            }
            _ => run.output.clone(),
        };
        withheld_error(
            guard,
            &format!("{} fails without any change", run.command.describe()),
            &script,
            &run.output,
            &run.log,
        )
    }

    /// The error for a run on the user's own code that failed for want of a file that worktrees lack.
    pub fn blame_the_worktree(&self, policy: &Policy, run: &Run, worktree: &Path) -> Result<Option<Error>> {
        // Where the base's failures block nothing, their cause does not matter.
        let is_tolerated = match run.command.kind {
            GateKind::Analysis => run.results.abandoned.is_none(),
            GateKind::Test => policy.tolerate_baseline && run.results.has_pass(),
            GateKind::Build => false,
        };
        if is_tolerated && !run.did_not_start() {
            return Ok(None);
        }
        let command = if run.results.failing().is_empty() { run.command.text.as_str() } else { "" };
        let what = format!("{} fails without any change", run.command.describe());
        let missing = self.missing_place(policy, worktree, command, &run.output)?;
        Ok(missing.map(|missing| missing.error(&what, &run.output, &run.log)))
    }

    /// `commands`, followed by the text of the user's own scripts that they name.
    pub fn with_named_scripts(&self, commands: &str) -> String {
        let words = commands.split(|c: char| c.is_whitespace() || "\"';&|()<>".contains(c));
        let read = |word: &str| files::read_text(&self.workspace.home.join(word), files::MIB, Kind::Io).ok().flatten();
        let scripts = words.filter(|word| self.workspace.home.join(word).is_file()).filter_map(read);
        text::join_lines([commands.to_owned()].into_iter().chain(scripts))
    }

    /// Changes to the environment, and the PATH, for work in `worktree`.
    fn isolation(&self, worktree: &Path) -> (Env, Vec<PathBuf>) {
        let holds_home = files::user_home().is_some_and(|home| home.starts_with(self.workspace.home));
        let relocate = |entry: PathBuf| match entry.strip_prefix(self.workspace.home) {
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
        // With hard links, an edit in one environment would change uv's cache, and so every later environment.
        if cfg!(target_os = "linux") && std::env::var_os("UV_LINK_MODE").is_none() {
            env.push(set("UV_LINK_MODE", "copy"));
        }
        let venv = files::path_from_env("VIRTUAL_ENV").map(|venv| venv.join("bin"));
        let path = search_path("PATH").into_iter().map(relocate).filter(|entry| Some(entry) != venv.as_ref());
        (env, path.collect())
    }

    /// Where a fence stands, other worktrees of the pool cannot have been touched and are not looked at.
    pub fn watch(&self, pool: &Pool, worker: WatchedPlace, level: GuardLevel) -> Result<Watch> {
        let at_rest = |path: &Path| {
            let state = pool.state(path).filter(|_| level == GuardLevel::Watch && !pool.is_lent(path))?;
            (!pool.is_in_use(path)).then(|| format!("{} {state:?}", path.display()))
        };
        let repo = self.workspace.repo;
        let home = self.workspace.home;
        let own_folders = &self.workspace.own_folders();
        Watch::take(&Watched { repo, home, worker, level, pool: &pool.root, at_rest: &at_rest, own_folders })
    }
}

/// `None` unless `script` or `output` names something that the guard withheld.
pub fn withheld_error(guard: &Guard, what: &str, script: &str, output: &str, log: &Path) -> Option<Error> {
    let missed = Some(guard.withheld.missed_by(script, output)).filter(|missed| *missed != Grants::default())?;
    let last_lines = text::last_lines(&crate::text::secret::redact(output), 8);
    let message = format!("{what}, and the guard withheld {}\n{last_lines}", missed.describe());
    let hint = format!("{}, then run this again; the log is {}", missed.hint(), log.display());
    Some(Error::new(Kind::Withheld, message.trim_end(), hint))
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
    let digest = text::digest(worktree.as_os_str().as_encoded_bytes());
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
