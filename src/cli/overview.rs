//! `git dual` with no command: where the project stands, and the one thing to do next.

use super::{Exit, Out, json, views};
use crate::config::POLICY_FILE;
use crate::lifecycle::{Action, Lane};
use crate::ops::{Context, land, locking, waits};
use crate::store::Package;
use crate::store::package::Packages;
use crate::sys::error::{Kind, Result};
use crate::text;

/// More would push the summary off the screen.
const MOST_ROWS: usize = 10;

const INTRODUCTION: &str = "git dual hands work to a coding agent, and commits it only after it has passed your tests.";

/// `opened` is the repository around the current folder. With `--json`, the answer is that of `status`.
pub fn run(opened: Result<Context>, out: &Out) -> Exit {
    let next = match opened {
        Ok(context) => in_a_repository(&context, out)?,
        Err(err) if err.kind == Kind::NotARepository && !out.is_json => {
            out.say(&format!("{INTRODUCTION}\nThere is nothing to show here, since {}.", err.message));
            "git dual demo    (or `git dual init` in a repository of yours)".to_owned()
        }
        Err(err) => return Err(err),
    };
    out.say("\n`git dual -h` lists the commands.");
    out.next(&next);
    Ok(0)
}

/// Returns the next step.
fn in_a_repository(context: &Context, out: &Out) -> Result<String> {
    let packages = waits::overview(context)?;
    let next = if packages.is_empty() {
        before_the_first_package(context, out)?
    } else {
        with_packages(context, &packages, out)
    };
    out.json(json::packages(packages.values()));
    Ok(next)
}

fn with_packages(context: &Context, packages: &Packages, out: &Out) -> String {
    let mut open: Vec<_> = packages.values().filter(|package| is_open(package)).collect();
    open.sort_by_key(|package| !needs_the_user(package));
    out.say(&summary(&Vec::from_iter(packages.values())));
    if !open.is_empty() {
        out.say(&format!("\n{}", views::table(open.iter().copied().take(MOST_ROWS))));
    }
    if open.len() > MOST_ROWS {
        out.say(&format!("and {} more, which `git dual status` lists", open.len() - MOST_ROWS));
    }
    next_step(context, &open)
}

fn before_the_first_package(context: &Context, out: &Out) -> Result<String> {
    match context.policy() {
        Ok(_) => {
            out.say("This repository is set up, and has no packages yet.");
            Ok("git dual plan --goal \"what you want\"".to_owned())
        }
        Err(err) if context.home.join(POLICY_FILE).exists() => Err(err),
        Err(_) => {
            out.say(&format!("{INTRODUCTION}\nIt is not set up in this repository yet."));
            Ok("git dual init".to_owned())
        }
    }
}

fn is_open(package: &Package) -> bool {
    match package.lane() {
        Lane::Done => package.awaits_landing(),
        lane => lane != Lane::Cancelled,
    }
}

fn needs_the_user(package: &Package) -> bool {
    use Action::{AcceptPolicy, Answer, Reopen, Retarget, VerifyByHand};
    matches!(package.next_action(), AcceptPolicy | Answer | Reopen | Retarget | VerifyByHand)
}

/// For example: 5 packages: 1 blocked, 2 sealed, 2 landed.
fn summary(packages: &[&Package]) -> String {
    let state = |package: &Package| match package.lane() {
        Lane::Blocked => "blocked",
        Lane::Doing | Lane::Review => "under way",
        Lane::Backlog => "in the backlog",
        Lane::Done if package.awaits_landing() => "sealed",
        Lane::Done if package.landed().is_some() => "landed",
        Lane::Done => "done",
        Lane::Cancelled => "cancelled",
    };
    let mut parts = Vec::new();
    for name in ["blocked", "under way", "in the backlog", "sealed", "landed", "done", "cancelled"] {
        let count = packages.iter().filter(|package| state(package) == name).count();
        if count > 0 {
            parts.push(format!("{count} {name}"));
        }
    }
    format!("{}: {}.", text::count(packages.len(), "package"), text::join(parts))
}

/// The command for the first package that only the user can move on.
pub fn step_for_the_user<'a>(packages: impl Iterator<Item = &'a Package>) -> Option<String> {
    packages.filter(|package| is_open(package) && needs_the_user(package)).find_map(views::next_steps)
}

/// What only the user can do comes first, since other packages may wait for it.
fn next_step(context: &Context, open: &[&Package]) -> String {
    if let Some(step) = step_for_the_user(open.iter().copied()) {
        return step;
    }
    if land::is_under_way(context) || open.iter().any(|package| locking::is_busy(context, package.id())) {
        return "git dual board    (to watch the work that is under way)".to_owned();
    }
    let is_due = |action| open.iter().any(|package| package.next_action() == action);
    let step = if is_due(Action::HandOff) || is_due(Action::Verify) {
        "git dual run"
    } else if is_due(Action::Submit) {
        "git dual submit"
    } else if is_due(Action::Land) && context.repo.has_remote().unwrap_or(false) {
        "git dual digest    (read it, then `git dual land`, or `git dual submit` for pull requests)"
    } else if is_due(Action::Land) {
        "git dual digest    (read it, then `git dual land`)"
    } else if is_due(Action::Sync) {
        "git dual sync"
    } else {
        "git dual digest    (or `git dual plan --goal \"…\"` for new work)"
    };
    step.to_owned()
}
