use super::{Exit, Out, json, views};
use crate::model::{Id, Rule, Waivable};
use crate::ops::Context;
use crate::ops::learning::run_command;
use crate::ops::verify::{Accept, Request, VerifyEnding, default_packages, verify};
use crate::sys::error::{Error, Kind};
use crate::sys::process::Ending;
use crate::sys::progress::Progress;

/// Test a package's work, and seal it if it passes
///
/// The work is judged by the gates, the checks, the rules and the held-out tests. If it passes, it is committed on the
/// package's branch. If not, the findings go into a correction for the next handoff.
#[derive(clap::Args)]
pub struct Args {
    /// The packages [default: the one whose worktree you are in, else the one with the findings that --accept names,
    /// else all in review]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Waive this rule's findings from the last verification that you saw; may be repeated
    #[arg(long, value_name = "RULE", requires = "why", value_parser = waivable)]
    accept: Vec<Rule>,
    /// The reason for the waiver, which goes into the receipt
    #[arg(long, value_name = "TEXT", requires = "accept", allow_hyphen_values = true, value_parser = super::steer::reason)]
    why: Option<String>,
    /// With CMD: the route that gets credit for the outcome [default: the latest from this worktree]
    #[arg(long, value_name = "ID", requires = "command")]
    route: Option<String>,
    /// Instead of verifying a package, run this command and record its outcome in memory. The policy must allow it. Its
    /// exit code is passed on
    #[arg(last = true, value_name = "CMD", conflicts_with_all = ["ids", "accept"])]
    command: Vec<String>,
}

impl Args {
    pub fn has_command(&self) -> bool {
        !self.command.is_empty()
    }
}

/// The command's own code passes through, so a timeout is 124 and any failure of the tool's is 125.
pub fn command(args: &Args, context: Result<Context, Error>, out: &Out) -> u8 {
    let ran = context
        .and_then(Context::prefer_main_checkout)
        .and_then(|context| run_command(&context, &args.command, args.route.as_deref()));
    match ran {
        Ok(Ending::Exited(code)) => u8::try_from(code).unwrap_or(1),
        Ok(_) => {
            out.aside("error: the command timed out");
            out.hint("raise `timeout_seconds` in .verify/verify.toml");
            124
        }
        Err(err) => {
            let code = out.fail(&err, ());
            if err.kind == Kind::Interrupted { code } else { 125 }
        }
    }
}

fn waivable(id: &str) -> Result<Rule, String> {
    Waivable::try_from(id.to_owned()).map(|rule| rule.0)
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    args.ids.iter().try_for_each(|id| context.package(*id).map(drop))?;
    let accept = args.why.as_deref().map(|why| Accept { rules: &args.accept, why });
    let ids = if args.ids.is_empty() { default_packages(context, accept)? } else { args.ids.clone() };
    let mut results = json::VerdictsJson::default();
    let mut code = 0;
    for id in ids {
        let verified = match verify(context, id, &Request { accept, ..Request::default() }) {
            Ok(verified) => verified,
            Err(err) if err.kind == Kind::Waiting && args.ids.is_empty() => {
                out.warn(&err.message);
                code = 1;
                continue;
            }
            Err(err) => return Ok(out.fail(&err, results)),
        };
        out.say(&views::verdict(&verified));
        if let Some(command) = views::next_steps(&verified.package) {
            out.next(&command);
        }
        code |= u8::from(matches!(verified.ending, VerifyEnding::Correction | VerifyEnding::Blocked));
        results.add(&verified);
    }
    out.json(results);
    Ok(code)
}
