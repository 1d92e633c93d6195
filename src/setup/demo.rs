//! Makes the sample repository for `demo`. Only the agent is scripted; everything that it meets is real.

use std::path::{Path, PathBuf};

use crate::git::{Git, git_program};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;

pub const PLAN_FILE: &str = "plan.yaml";

const FILES: &[(&str, &str)] = &[
    ("slug.sh", include_str!("../../templates/demo/slug.sh")),
    ("test.sh", include_str!("../../templates/demo/test.sh")),
    ("tests/slug.sh", include_str!("../../templates/demo/slug-tests.sh")),
    ("scripted-agent.sh", include_str!("../../templates/demo/scripted-agent.sh")),
    (PLAN_FILE, include_str!("../../templates/demo/plan.yaml")),
    (crate::config::POLICY_FILE, include_str!("../../templates/demo/verify.toml")),
    (crate::config::CONFIG_FILE, include_str!("../../templates/demo/config.toml")),
];

/// The demo must run for anyone, so it uses neither the user's identity nor their signer and hooks.
const SETTINGS: &[(&str, &str)] = &[
    ("user.name", "git dual demo"),
    ("user.email", "demo@localhost"),
    ("commit.gpgSign", "false"),
    ("core.hooksPath", ".git/hooks"),
    ("core.autocrlf", "false"),
];

/// `folder` must be new or empty. With none, a temporary folder is made and kept.
pub fn create(folder: Option<&Path>) -> Result<PathBuf> {
    let temporary = || tempfile::Builder::new().prefix("git-dual-demo-").tempdir().map(tempfile::TempDir::keep);
    let folder =
        folder.map_or_else(|| temporary().at("write in", &std::env::temp_dir()), |folder| Ok(folder.to_owned()))?;
    if folder.is_file() || !files::children(&folder).is_empty() {
        return Err(Error::new(
            Kind::Usage,
            format!("{} is not empty", folder.display()),
            "name a new folder, or leave the name out",
        ));
    }
    let program = git_program()?;
    for (name, content) in FILES {
        files::write(&folder.join(name), content)?;
    }
    let folder = folder.canonicalize().at("find", &folder)?;
    let git = || Git::new(&program, &folder).without_hooks();
    git().args(["init", "--quiet", "--initial-branch=main", "--template="]).run()?;
    SETTINGS.iter().try_for_each(|(key, value)| git().args(["config", key, value]).run())?;
    git().args(["add", "--all", "--force"]).run()?;
    git().args(["commit", "--quiet", "--message=Add slug"]).run()?;
    Ok(folder)
}
