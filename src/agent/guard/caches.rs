//! The folders in a user's home that build tools must be able to write.

use std::path::PathBuf;

use crate::files;

/// The program that needs it, the variable that moves it, and its usual place.
const CACHES: &[(&str, &str, &str)] = &[
    ("sh", "XDG_CACHE_HOME", ".cache"),
    ("cargo", "CARGO_HOME", ".cargo"),
    ("npm", "npm_config_cache", ".npm"),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm"),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn"),
    ("uv", "UV_PYTHON_INSTALL_DIR", ".local/share/uv"),
    ("go", "GOMODCACHE", "go/pkg"),
    ("java", "MAVEN_USER_HOME", ".m2"),
    ("java", "GRADLE_USER_HOME", ".gradle"),
    ("sandbox-exec", "", "Library/Caches"),
];

/// The caches of the tools that are installed.
pub fn folders() -> Vec<PathBuf> {
    let place =
        |variable: &str, usual| files::path_from_env(variable).or_else(|| Some(files::user_home()?.join(usual)));
    let installed = CACHES.iter().filter(|(program, ..)| which::which(program).is_ok());
    installed.filter_map(|(_, variable, usual)| place(variable, usual)).collect()
}

pub(super) fn prepare(agent_folders: &[&str]) {
    let agents = agent_folders.iter().filter_map(|name| Some(files::user_home()?.join(name)));
    for folder in folders().into_iter().chain(agents) {
        // If it cannot be made, the tool that needs it will say so.
        let _ = std::fs::create_dir_all(folder);
    }
}
