use serde_json::json;

use super::{Exit, Out};
use crate::ops::Context;
use crate::setup::doctor::{Check, Status, doctor};

/// Check git, the agent, the guard, the gates, the worktrees, the model and the index
#[derive(clap::Args)]
pub struct Args {
    /// Repair this tool's half-made worktrees, the memory index and the model
    #[arg(long)]
    fix: bool,
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let checks = doctor(context, args.fix);
    for check in &checks {
        let status = match check.status {
            Status::Ok => "ok",
            Status::Note => "note",
            Status::Problem => "PROBLEM",
        };
        out.say(&format!("{status:8}{:10} {}", check.name, check.detail));
    }
    let one = |check: &Check| json!({"name": check.name, "status": check.status, "detail": check.detail, "hint": check.error.as_ref().map(|fault| &fault.hint)});
    let fields = json!({"guard": context.level().ok(), "checks": checks.iter().map(one).collect::<Vec<_>>()});
    match checks.iter().find_map(|check| check.error.as_ref()) {
        Some(fault) => Ok(out.fail(fault, fields)),
        None => {
            out.json(fields);
            Ok(0)
        }
    }
}
