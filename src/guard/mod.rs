//! Keeps an agent, and all that runs its code, from changing the user's files and from reading their credentials.
//!
//! Three layers: the environment is steered ([`home`], [`steer`], [`shim`]), the file system is fenced ([`fence`]), and
//! the state is compared before and after ([`watch`]). It is built for carelessness, and does not contain hostile code.

mod access;
pub mod belongings;
pub mod blind_git;
mod compiler_caches;
mod fence;
pub mod forge_logins;
mod git_env;
mod home;
mod inside;
#[cfg(target_os = "linux")]
mod landlock;
mod logins;
#[cfg(target_os = "linux")]
mod namespace;
mod nesting;
mod outside;
pub mod places;
mod seatbelt;
pub mod secrets;
pub mod shim;
mod site;
mod temp;
pub mod variables;
mod watch;
mod withheld;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use self::access::AgentAccess;
pub use self::fence::Fence;
pub use self::git_env::{GUARDED_VARIABLE, REFUSALS_VARIABLE};
use self::home::StandIn;
pub use self::inside::{is_inner, refuse_if_inner};
pub use self::nesting::RefusedSandbox;
pub use self::outside::Outside;
pub use self::site::Site;
pub use self::watch::{Watch, Watched, WatchedPlace};
pub use self::withheld::Withheld;
use crate::config::CONFIG_FILE;
use crate::model::{GuardChoice, GuardLevel};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::sys::process::{Env, set, supervisor};

impl GuardLevel {
    pub fn choose(choice: GuardChoice) -> Result<Self> {
        let named = match choice {
            GuardChoice::Auto => {
                return Ok(Self::ALL.into_iter().find(|level| level.probe().is_ok()).unwrap_or(Self::Watch));
            }
            GuardChoice::Namespace => Self::Namespace,
            GuardChoice::Landlock => Self::Landlock,
            GuardChoice::Seatbelt => Self::Seatbelt,
            GuardChoice::Watch => Self::Watch,
        };
        if let Err(cause) = named.probe() {
            crate::sys::process::interrupt::check()?;
            let hint = format!("set `guard = \"auto\"` in {CONFIG_FILE}; `git dual doctor` lists what works here");
            return Err(Error::new(
                Kind::GuardUnavailable,
                format!("the {named} guard is not available: {cause}"),
                hint,
            ));
        }
        Ok(named)
    }
}

pub struct Guard {
    pub level: GuardLevel,
    worktree: PathBuf,
    fence: Vec<OsString>,
    env: Env,
    scratch: tempfile::TempDir,
    /// The folders outside the worktree that a project's commands may write.
    pub tool_folders: Vec<PathBuf>,
    /// The links and copies in the stand-in home.
    pub furniture: Vec<PathBuf>,
    pub withheld: Withheld,
}

impl Guard {
    /// `path` is the PATH to put behind the shim.
    pub fn new(level: GuardLevel, site: &Site, who: &AgentAccess, mut path: Vec<PathBuf>) -> Result<Self> {
        let mut access = who.access(site.grants, site.checkout);
        access.hidden.extend(site.repo.signing_key_files(site.checkout)?);
        let mut own_caches = Env::new();
        if let Some(port) = site.held_out_cache_port {
            let folder = site.outside.compiler_caches();
            files::make_private(&folder)?;
            own_caches = compiler_caches::kept_in(&folder, port);
            access.caches.push(folder);
        }
        let remotes = git_env::remotes(site.repo)?;
        path.splice(0..0, forge_logins::stand_in_for_gh(&access, &site.shim_folder())?);
        let mut env = git_env::install(site.repo, &site.shim_folder(), &remotes, path)?;
        if places::locate(places::GH_LOGIN).is_some_and(|store| access.hidden.contains(&store)) {
            env.push(("GH_CONFIG_DIR".into(), None));
        }

        let home = site.outside.home();
        let stand_in = StandIn {
            folder: &home,
            withheld_variables: &access.withheld_variables,
            hidden: &access.hidden,
            shared: &[&access.caches[..], &access.writable].concat(),
            readable: &access.readable,
        };
        env.extend(stand_in.ensure_checked_out()?);
        env.extend(own_caches);
        for name in &access.withheld_variables {
            let value = if access.emptied_variables.contains(name) { Some(OsString::new()) } else { None };
            env.push((name.into(), value));
        }
        let scratch = temp::scratch()?;
        env.extend(stand_in.java_env(scratch.path())?);
        let has_own_temp = level == GuardLevel::Namespace && !matches!(who, AgentAccess::Agent { .. });
        let temp = scratch.path().join("tmp");
        files::make_private(&temp)?;
        env.push(set("TMPDIR", if has_own_temp { Path::new("/tmp") } else { &temp }));

        let ignored = if level == GuardLevel::Watch { Vec::new() } else { site.ignored_files(who, &access)? };
        let mut rules = site.rules(level, who, &access, &remotes, &ignored, scratch.path())?;
        let unseen = if has_own_temp { site.replace_temp_folders(&mut rules, &access)? } else { Vec::new() };
        let mut fence = rules.arguments(level);
        fence.extend(supervisor::occupying(&site.repo.occupancy_lock(site.worktree)));

        let mut tool_folders = access.caches.clone();
        tool_folders.extend(access::resolve(&site.grants.write, site.checkout));
        // Codex's sandbox does not start if a writable folder has a link named `.codex`, as the home does.
        tool_folders.extend([home.join(".cache"), scratch.path().to_owned()]);
        tool_folders.retain(|folder| folder.is_dir());
        let furniture = stand_in.furniture();
        let withheld = Withheld {
            variables: access.withheld_variables,
            paths: [access.hidden, ignored, unseen].concat(),
            rules: if level == GuardLevel::Watch { None } else { Some(rules) },
            stand_in: home,
        };
        Ok(Self { level, worktree: site.worktree.to_owned(), fence, env, scratch, tool_folders, furniture, withheld })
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

    /// Hides more paths. Landlock could do that only by also hiding what git later writes beside them.
    pub fn hiding(mut self, paths: &[PathBuf]) -> Self {
        if matches!(self.level, GuardLevel::Namespace | GuardLevel::Seatbelt) {
            let existing = paths.iter().filter_map(|path| path.canonicalize().ok());
            self.fence.extend(existing.flat_map(|path| ["--hidden".into(), path.into()]));
        }
        self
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
        .filter(|file| file != Path::new("/dev/null"))
        .collect()
}
