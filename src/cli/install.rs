use std::path::{Path, PathBuf};

use clap_complete::Shell;
use serde::Serialize;

use super::{Exit, Out, json, manuals};
use crate::git::slop_hook::Hook;
use crate::git::{Repo, checkout_around};
use crate::hosts::Host;
use crate::hosts::install::{self, Change, Done, Request};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::progress::Progress;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Only for this coding agent; may be repeated [default: all that are found]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    host: Vec<Host>,
    /// Change your own settings, for all projects, instead of this project's
    #[arg(long)]
    global: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Only the slop check in git's pre-commit hook, which `init` adds too
    #[arg(long, conflicts_with_all = ["host", "global", "dry_run"])]
    git_hook: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HostsAnswer<'a> {
    /// The hosts that the command dealt with.
    hosts: &'a [Host],
    /// Whether any file changed.
    changed: bool,
    /// The files that changed.
    files: &'a [Change],
    /// The settings that could not be changed, each with the reason.
    untouched: &'a [String],
    /// If true, nothing was changed, and the other fields say what would be.
    dry_run: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HookAnswer {
    /// The path of the pre-commit hook.
    hook: String,
    /// Whether the hook changed.
    changed: bool,
}

pub fn install(args: &Args, out: &Out) -> Exit {
    if !args.git_hook {
        let done = for_hosts(args, Shell::from_env().as_slice(), install::install)?;
        let code = show(args, &done, out);
        done.hosts
            .iter()
            .filter_map(|host| install::advice(*host, args.global))
            .for_each(|advice| out.aside(&format!("note: {advice}")));
        if let Some(folder) = manuals::folder_off_the_path() {
            out.aside(&format!(
                "note: for `git dual --help`, set MANPATH=\"{}:$MANPATH\" in your shell",
                folder.display()
            ));
        }
        return Ok(code);
    }
    let (repo, checkout) = repository()?;
    let hook = Hook::find(&repo, &checkout)?;
    if hook.is_shared {
        out.warn(
            "core.hooksPath leads out of this repository, so the check runs in every repository that uses that folder",
        );
    }
    let changed = hook.install()?;
    if let Some(notice) = hook.notice() {
        out.warn(&notice);
    }
    let did = if changed { "Added the slop check to" } else { "The slop check is already in" };
    out.say(&format!("{did} {}.", hook.file.display()));
    out.json(HookAnswer { hook: json::path(&hook.file), changed });
    Ok(0)
}

pub fn uninstall(args: &Args, out: &Out) -> Exit {
    if args.git_hook {
        return uninstall_git_hook(out);
    }
    let done = for_hosts(args, &[Shell::Bash, Shell::Zsh, Shell::Fish], install::uninstall)?;
    let code = show(args, &done, out);
    let has_hook =
        |(repo, checkout): (Repo, PathBuf)| Hook::find(&repo, &checkout).is_ok_and(|hook| hook.is_installed());
    if !args.global && repository().is_ok_and(has_hook) {
        out.aside("note: the pre-commit hook stays; `git dual uninstall --git-hook` takes that out");
    }
    Ok(code)
}

fn for_hosts(args: &Args, shells: &[Shell], work: fn(&Request) -> Result<Done>) -> Result<Done> {
    let here = std::env::current_dir().at("find", Path::new("."))?;
    let checkout = (!args.global).then(|| checkout_around(&here));
    if checkout.is_some_and(|checkout| !checkout.join(".git").exists()) {
        return Err(Error::new(
            Kind::NotARepository,
            format!("{} is not in a git repository", here.display()),
            "go to your project, or give --global",
        ));
    }
    work(&Request { checkout, hosts: &args.host, is_dry: args.dry_run, manuals: manuals::files(shells) })
}

fn show(args: &Args, done: &Done, out: &Out) -> u8 {
    let (pages, others): (Vec<_>, Vec<_>) =
        done.changes.iter().partition(|change| change.path.extension().is_some_and(|end| end == "1"));
    let would = if args.dry_run { "would " } else { "" };
    others.iter().for_each(|change| out.say(&format!("{would}{}  {}", change.action, change.path.display())));
    if let Some((first, folder)) = pages.first().and_then(|first| Some((first, first.path.parent()?))) {
        out.say(&format!("{would}{}  {} in {}", first.action, text::count(pages.len(), "man page"), folder.display()));
    }
    if done.changes.is_empty() {
        out.say("No file had to change.");
    }
    done.notices.iter().chain(&done.refused).for_each(|notice| out.warn(notice));
    if !done.refused.is_empty() {
        out.aside("hint: correct each such file or make it writable, then run this again");
    }
    out.json(HostsAnswer {
        hosts: &done.hosts,
        changed: !done.changes.is_empty(),
        files: &done.changes,
        untouched: &done.refused,
        dry_run: args.dry_run,
    });
    u8::from(!done.refused.is_empty())
}

fn repository() -> Result<(Repo, PathBuf)> {
    let here = std::env::current_dir().at("find", Path::new("."))?;
    Ok((Repo::discover(&here)?, checkout_around(&here).to_owned()))
}

fn uninstall_git_hook(out: &Out) -> Exit {
    let (repo, checkout) = repository()?;
    let hook = Hook::find(&repo, &checkout)?;
    let files = hook.uninstall()?;
    for file in &files {
        out.say(&format!("Took the slop check out of {}.", file.display()));
    }
    if files.is_empty() {
        out.say(&format!("There is no slop check in {}.", hook.file.display()));
    }
    out.json(HookAnswer { hook: json::path(files.first().unwrap_or(&hook.file)), changed: !files.is_empty() });
    Ok(0)
}
