use std::path::Path;

use serde_json::json;

use super::{Exit, Out, json};
use crate::cycle::hook::Hook;
use crate::error::IoContext;
use crate::progress::Progress;
use crate::repo::Repo;

/// Add the slop check to the pre-commit hook, beside what is there
#[derive(clap::Args)]
pub struct InstallArgs {
    /// Install the git hook
    #[arg(long, required = true)]
    git_hook: bool,
}

/// Take the slop check out of the pre-commit hook, and leave the rest as it was
#[derive(clap::Args)]
pub struct UninstallArgs {
    /// Only the git hook, which is all that install adds
    #[arg(long)]
    git_hook: bool,
}

pub fn install(out: &Out) -> Exit {
    let hook = find()?;
    if hook.is_shared {
        out.warn(
            "core.hooksPath leads out of this repository, so the check runs in every repository that uses that folder",
        );
    }
    let changed = hook.install()?;
    hook.moved_notice().inspect(|notice| out.warn(notice));
    tell(&hook, changed, ["Added the slop check to", "The slop check is already in"], out)
}

pub fn uninstall(out: &Out) -> Exit {
    let hook = find()?;
    tell(&hook, hook.uninstall()?, ["Took the slop check out of", "There is no slop check in"], out)
}

fn find() -> crate::error::Result<Hook> {
    let here = std::env::current_dir().at("find", Path::new("."))?;
    Hook::find(&Repo::discover(&here)?, crate::repo::checkout_around(&here))
}

fn tell(hook: &Hook, changed: bool, [did, had]: [&str; 2], out: &Out) -> Exit {
    out.say(&format!("{} {}.", if changed { did } else { had }, hook.file.display()));
    out.json(json!({"hook": json::path(&hook.file), "changed": changed}));
    Ok(0)
}
