use serde::Serialize;

use super::{Exit, Out, json, views};
use crate::model::{CommitId, Id};
use crate::ops::Context;
use crate::ops::revert::{Reverted, Tested, revert};
use crate::sys::progress::Progress;
use crate::text;

/// Undo a landed package with a revert commit
///
/// The target moves only if the revert passes the gates.
#[derive(clap::Args)]
pub struct Args {
    /// The package, such as WP-3
    #[arg(value_name = "WP")]
    id: Id,
    /// The reason, which goes into the commit message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = super::steer::reason)]
    why: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer<'a> {
    #[serde(flatten)]
    packages: json::PackagesJson,
    /// The revert commit, or null if it did not pass and the target did not move.
    commit: Option<&'a CommitId>,
    /// The landed packages that depend on this one.
    dependants: &'a [Id],
    /// Why the revert did not pass.
    findings: Vec<json::FindingJson>,
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let id = args.id;
    let Reverted { package, outcome, dependants } = revert(context, id, args.why.as_deref())?;
    let (commit, findings) = match &outcome {
        Tested::Passed(commit) => (Some(commit), &[][..]),
        Tested::Failed(findings) => (None, &findings[..]),
    };
    match commit {
        Some(_) => out.say(&views::table([&package])),
        None => out.say(&format!(
            "{id} stays on {}, since its revert does not pass:{}",
            package.record.target,
            views::findings(findings)
        )),
    }
    if !dependants.is_empty() {
        out.warn(&format!("these have landed, and depend on {id}: {}", text::join(&dependants)));
    }
    out.json(Answer {
        packages: json::packages([&package]),
        commit,
        dependants: &dependants,
        findings: json::findings(findings),
    });
    match (commit, dependants.first()) {
        (Some(_), _) => out.next(&format!("git dual reopen {id} --why \"…\"    (to have it done again)")),
        (None, Some(latest)) => out.next(&format!("git dual revert {latest}")),
        (None, None) => out.next(&format!("git dual plan --goal \"take out {id}, and fix what depends on it\"")),
    }
    Ok(u8::from(commit.is_none()))
}
