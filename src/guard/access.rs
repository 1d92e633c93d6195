//! Who runs under the guard, and so which of the user's files and variables they get.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::belongings::Belongings;
use super::{forge_logins, logins, places, variables};
use crate::config::Grants;
use crate::sys::files;

/// Parts of the names of variables with which package managers log in.
const REGISTRY_VARIABLES: &[&str] = &[
    "ARTIFACT",
    "BUNDLE_",
    "BUN_",
    "COMPOSER_",
    "COREPACK_",
    "GOPROXY",
    "GRADLE",
    "HEX_",
    "INDEX",
    "JFROG",
    "MAVEN",
    "NEXUS",
    "NODE_AUTH",
    "NPM",
    "NUGET",
    "PACKAGES",
    "PDM_",
    "PIP_",
    "POETRY_",
    "PYPI",
    "REGISTR",
    "UV_",
    "YARN_",
];
const GIT_VARIABLES: &[&str] = &["SSH_", "GIT_", "GH_", "GITHUB_", "GITLAB_", "CI_JOB_TOKEN"];
/// A project's own settings, which may name a variable that holds a registry's token.
const PROJECT_SETTINGS: &[&str] = &[".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "requirements.txt", "Pipfile"];

pub enum AgentAccess {
    Agent {
        belongings: Belongings,
        is_read_only: bool,
    },
    /// It gets the logins of package registries.
    Setup,
    /// A set-up that has failed without them also gets git's logins, and the variables that `script` names.
    SetupWithLogins {
        script: String,
    },
    Gate,
    /// The user's commit hooks, which are in this folder.
    Hooks(PathBuf),
}

/// What one guarded command gets beyond its worktree, and what it does not.
pub struct Access {
    pub caches: Vec<PathBuf>,
    /// The agent's own state, and what the config grants.
    pub writable: Vec<PathBuf>,
    /// These can be read even if they lie in a place that is hidden.
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    pub withheld_variables: Vec<String>,
    /// Those of them that are left empty, since npm and yarn stop at a variable that their settings name and nobody set.
    pub emptied_variables: Vec<String>,
}

impl AgentAccess {
    /// A person in a guarded shell may start any agent.
    pub fn person() -> Self {
        Self::Agent { belongings: Belongings::of_all(), is_read_only: false }
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self, Self::Agent { is_read_only: true, .. })
    }

    /// `checkout` is the user's, and relative grants count from there.
    pub fn access(&self, grants: &Grants, checkout: &Path) -> Access {
        let mut writable = resolve(&grants.write, checkout);
        let mut readable = resolve(&grants.read, checkout);
        for folder in &writable {
            if !folder.exists() {
                // If it cannot be made, the command that needs it will say so.
                let _ = std::fs::create_dir_all(folder);
            }
        }
        match self {
            Self::Agent { belongings, .. } => {
                writable.extend(belongings.make_state_folders());
                writable.extend(belongings.shared.iter().cloned());
                readable.extend(belongings.logins.iter().chain(&belongings.programs).cloned());
            }
            Self::Hooks(folder) => readable.push(folder.clone()),
            _ => {}
        }

        let mut hidden = self.stores_to_hide();
        hidden.retain(|store| !writable.iter().chain(&readable).any(|open| open == store));
        hidden.retain(|store| !resolve(&grants.read, checkout).iter().any(|open| store.starts_with(open)));

        let settings = registry_settings(checkout);
        let mut withheld_variables: Vec<_> = variables::credentials().into_keys().collect();
        withheld_variables.retain(|name| !grants.covers_variable(name) && !self.needs_variable(name, &settings));
        let emptied = withheld_variables.iter().filter(|name| variables::is_named_in(name, &settings));
        let emptied_variables = emptied.cloned().collect();
        Access { caches: places::caches(), writable, readable, hidden, withheld_variables, emptied_variables }
    }

    fn stores_to_hide(&self) -> Vec<PathBuf> {
        let mut stores = places::everywhere(places::OTHER_LOGINS);
        stores.extend(in_runtime_folder(&["gnupg", "keyring", "containers/auth.json"]));
        if !matches!(self, Self::Setup | Self::SetupWithLogins { .. }) {
            stores.extend(places::everywhere(places::REGISTRY_LOGINS));
            stores.extend(places::everywhere(places::REGISTRY_SETTINGS).into_iter().filter(|file| holds_a_login(file)));
        }
        if matches!(self, Self::SetupWithLogins { .. }) {
            stores.retain(|store| !store.ends_with("keyring"));
        } else {
            stores.extend(places::everywhere(places::GIT_LOGINS));
            stores.extend(files::path_from_env("SSH_AUTH_SOCK"));
        }
        let agents = Belongings::of_all();
        stores.extend(agents.logins);
        // What an agent leaves among its own state must not reach a gate either.
        if !matches!(self, Self::Agent { .. }) {
            stores.extend(agents.state);
        }
        if let Self::Agent { belongings, .. } = self {
            stores.retain(|store| !belongings.logins.iter().any(|own| store.starts_with(own)));
        }
        // People link a history to /dev/null, which must then stay usable.
        stores.retain(|store| store.metadata().is_ok_and(|data| !data.file_type().is_char_device()));
        stores
    }

    fn needs_variable(&self, name: &str, registry_settings: &str) -> bool {
        if forge_logins::is_variable(name) {
            return false;
        }
        let capitals = name.to_ascii_uppercase();
        let is_for_a_registry = REGISTRY_VARIABLES.iter().any(|part| capitals.contains(part))
            || variables::is_named_in(name, registry_settings);
        match self {
            Self::Agent { belongings, .. } => belongings.has_variable(name),
            Self::Setup => is_for_a_registry,
            Self::SetupWithLogins { script } => {
                let is_for_git = GIT_VARIABLES.iter().any(|start| capitals.starts_with(start));
                is_for_a_registry || is_for_git || variables::is_named_in(name, script)
            }
            Self::Gate | Self::Hooks(_) => false,
        }
    }
}

pub(super) fn resolve(granted: &[PathBuf], checkout: &Path) -> Vec<PathBuf> {
    let resolve_one = |path: &PathBuf| match path.strip_prefix("~") {
        Ok(rest) => Some(files::user_home()?.iter().chain(rest).collect()),
        Err(_) => Some(checkout.join(path).components().collect()),
    };
    granted.iter().filter_map(resolve_one).collect()
}

fn in_runtime_folder(names: &[&str]) -> Vec<PathBuf> {
    let Some(folder) = files::path_from_env("XDG_RUNTIME_DIR") else { return Vec::new() };
    names.iter().map(|name| folder.join(name)).collect()
}

fn holds_a_login(settings: &Path) -> bool {
    let text = read_or_empty(settings);
    logins::removed_from(settings, &text) != text
}

/// The user's own copies, so that an agent cannot get a variable by naming it.
fn registry_settings(checkout: &Path) -> String {
    let mut settings = places::existing(places::REGISTRY_SETTINGS);
    settings.extend(PROJECT_SETTINGS.iter().map(|name| checkout.join(name)));
    settings.iter().map(|file| read_or_empty(file) + "\n").collect()
}

fn read_or_empty(file: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned()
}
