//! Which files declare dependencies, and which lock file belongs to which of them.

use std::path::Path;

const LOCKS: &[(&str, &[&str])] = &[
    ("Cargo.toml", &["Cargo.lock"]),
    (
        "package.json",
        &["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"],
    ),
    ("pyproject.toml", &["uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"]),
    ("Pipfile", &["Pipfile.lock"]),
    ("go.mod", &["go.sum", "go.work.sum"]),
    ("Gemfile", &["Gemfile.lock"]),
    ("composer.json", &["composer.lock"]),
    ("mix.exs", &["mix.lock"]),
    ("build.gradle", &["gradle.lockfile"]),
    ("build.gradle.kts", &["gradle.lockfile"]),
];

const OTHER_MANIFESTS: &[&str] = &[
    "setup.py",
    "setup.cfg",
    "pom.xml",
    "go.work",
    "settings.gradle",
    "settings.gradle.kts",
    "pnpm-workspace.yaml",
    ".python-version",
    ".npmrc",
    ".yarnrc.yml",
];

/// The names of the manifests that `path` locks; none if it is no lock file.
pub fn locked_by(path: &Path) -> impl Iterator<Item = &'static str> {
    LOCKS.iter().filter(move |(_, locks)| locks.iter().any(|lock| path.ends_with(lock))).map(|(manifest, _)| *manifest)
}

pub fn is_lock(path: &Path) -> bool {
    locked_by(path).next().is_some()
}

/// Whether a change to `path` calls for the set-up to run again.
pub fn affects_setup(path: &Path) -> bool {
    let named = LOCKS.iter().map(|(manifest, _)| manifest).chain(OTHER_MANIFESTS).any(|name| path.ends_with(name));
    named || is_lock(path) || is_requirements(path)
}

pub fn is_requirements(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "txt") && path.to_string_lossy().contains("requirements")
}

/// The module that the text of a go.mod declares.
pub fn go_module_name(manifest: &str) -> Option<&str> {
    let name = manifest.lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next())?;
    Some(name.trim_matches(['"', '`']))
}
