use serde::Serialize;

use super::{Exit, Out};
use crate::model::GuardLevel;
use crate::ops::Context;
use crate::setup::doctor::{Check, Status, doctor};

/// Check that everything git dual needs is working
///
/// It checks git, the agent, the guard, the gates, the runners, the worktrees, the embedding model and the memory
/// index, and says how to fix each problem.
#[derive(clap::Args)]
pub struct Args {
    /// Repair half-made worktrees, the memory index and the embedding model
    #[arg(long)]
    fix: bool,
    /// Skip the trial run of the set-up, the gates, the pre-commit hook and the runners
    #[arg(long)]
    no_try: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer<'a> {
    /// The [guard](../topics/guard.md) level that would be used, or null if it cannot be set up.
    guard: Option<GuardLevel>,
    /// What was examined.
    checks: Vec<ListedCheck<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct ListedCheck<'a> {
    /// The subject, such as `git`, `agent` or `guard`. A name can appear more than once.
    name: &'a str,
    /// The result. Any `problem` makes the command fail.
    status: Status,
    /// What was found.
    detail: &'a str,
    /// How to fix a problem.
    hint: Option<&'a str>,
}

impl<'a> ListedCheck<'a> {
    fn new(check: &'a Check) -> Self {
        let hint = check.error.as_ref().map(|err| err.hint.as_str());
        Self { name: check.name, status: check.status, detail: &check.detail, hint }
    }
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let checks = doctor(context, args.fix, !args.no_try);
    for check in &checks {
        let status = match check.status {
            Status::Ok => "ok",
            Status::Note => "note",
            Status::Problem => "PROBLEM",
        };
        out.say(&format!("{status:8}{:10} {}", check.name, check.detail));
    }
    let answer = Answer { guard: context.level().ok(), checks: checks.iter().map(ListedCheck::new).collect() };
    if let Some(err) = checks.iter().find_map(|check| check.error.as_ref()) {
        return Ok(out.fail(err, answer));
    }
    out.json(answer);
    Ok(0)
}
