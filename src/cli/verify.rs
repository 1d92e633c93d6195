use serde_json::json;

use super::{Exit, Out, json, views};
use crate::cycle::Project;
use crate::cycle::verify::{Accept, Verdict, default_packages, verify};
use crate::error::Kind;
use crate::gate::{Rule, Waivable};
use crate::plan::Id;
use crate::progress::Progress;

/// Run the gates on a package's work, then seal it or write a correction packet
#[derive(clap::Args)]
pub struct Args {
    /// [default: the package whose worktree this is, else all in review]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Waive the findings of this rule that are at hand; may be repeated
    #[arg(long, value_name = "RULE", requires = "why", value_parser = waivable)]
    accept: Vec<Rule>,
    /// The reason for the waiver, which goes into the receipt
    #[arg(long, value_name = "TEXT", requires = "accept", allow_hyphen_values = true, value_parser = super::steer::reason)]
    why: Option<String>,
}

fn waivable(id: &str) -> Result<Rule, String> {
    Waivable::try_from(id.to_owned()).map(|rule| rule.0)
}

pub fn run(args: &Args, project: &Project, out: &Out) -> Exit {
    args.ids.iter().try_for_each(|id| project.package(*id).map(drop))?;
    let ids = if args.ids.is_empty() { default_packages(project)? } else { args.ids.clone() };
    let accept = args.why.as_deref().map(|why| Accept { rules: &args.accept, why });
    let (mut results, mut code) = (Vec::new(), 0);
    for id in ids {
        let verified = match verify(project, id, None, accept.as_ref()) {
            Ok(verified) => verified,
            Err(fault) if fault.kind == Kind::Waiting && args.ids.is_empty() => {
                out.warn(&fault.message);
                code = 1;
                continue;
            }
            Err(fault) => return Ok(out.fail(&fault, json!({"results": results}))),
        };
        out.say(&views::verdict(&verified));
        views::next_steps(&verified.package).inspect(|command| out.next(command));
        code |= u8::from(matches!(verified.verdict, Verdict::Correction | Verdict::Blocked));
        results.push(json::verified(&verified));
    }
    out.json(json!({"results": results}));
    Ok(code)
}
