use super::{Exit, Out, json, views};
use crate::model::{Id, ReviewRole};
use crate::ops::Context;
use crate::ops::review::{Verifier, review};
use crate::ops::verify::VerifyEnding;

/// Have an agent or a person review a package
///
/// The gates run first. The package is sealed if it passes both them and the review.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("verdict").args(["approve", "reject"]).requires("by")))]
pub struct Args {
    /// The package, such as WP-3
    #[arg(value_name = "WP")]
    id: Id,
    /// The agent that reviews [default: `reviewer` in the config, or else another agent than the author if there is
    /// one]
    #[arg(long, value_name = "NAME", conflicts_with = "by")]
    agent: Option<String>,
    /// What to look for; may be repeated [default: `review_roles` in the config, or else code]
    #[arg(long, value_delimiter = ',', conflicts_with = "by")]
    role: Vec<ReviewRole>,
    /// Record this person's verdict instead of asking an agent. Names are not authenticated
    #[arg(long, value_name = "NAME", requires = "verdict")]
    by: Option<String>,
    /// With --by: the person approves the work
    #[arg(long)]
    approve: bool,
    /// With --by: the person rejects the work
    #[arg(long)]
    reject: bool,
    /// With --by: the reason, which the agent is told
    #[arg(long, value_name = "TEXT", requires = "by", allow_hyphen_values = true)]
    why: Option<String>,
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let verifier = match &args.by {
        Some(name) => Verifier::Person { name, approves: args.approve, why: args.why.as_deref() },
        None => Verifier::Agent { name: args.agent.as_deref(), roles: &args.role },
    };
    let verified = review(context, args.id, verifier)?;
    out.say(&views::verdict(&verified));
    let mut results = json::VerdictsJson::default();
    results.add(&verified);
    out.json(results);
    if let Some(command) = views::next_steps(&verified.package) {
        out.next(&command);
    }
    Ok(u8::from(matches!(verified.ending, VerifyEnding::Correction | VerifyEnding::Blocked)))
}
