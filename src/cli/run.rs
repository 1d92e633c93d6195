use super::{Exit, Out, json, views};
use crate::board::Lane;
use crate::cycle::run::{self, Options};
use crate::cycle::{Package, Project};
use crate::plan::Id;
use crate::progress::Progress;

/// Repeat handoff and verify over the plan, in dependency order, until it is done or stuck
#[derive(clap::Args)]
pub struct Args {
    /// These packages and what they depend on [default: the whole plan]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Land each package once it is sealed
    #[arg(long)]
    land: bool,
    /// The agent for all packages
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub fn run(args: &Args, project: &Project, out: &Out) -> Exit {
    let on_verdict = &|verified: &_| out.step(&views::verdict(verified));
    let summary = run::run(project, &args.ids, &Options { agent: args.agent.as_deref(), land: args.land, on_verdict })?;
    let packages = &summary.packages;
    out.say(&if packages.is_empty() { "Nothing is planned.".to_owned() } else { views::table(packages) });
    if let Some(fault) = &summary.error {
        return Ok(out.fail(fault, json::packages(packages)));
    }
    out.json(json::packages(packages));
    let is_finished = |package: &Package| package.lane() == Lane::Done && !(args.land && package.awaits_landing());
    for stuck in packages.iter().filter(|package| !is_finished(package) && package.lane() != Lane::Backlog) {
        views::next_steps(stuck).inspect(|command| out.next(command));
    }
    if packages.iter().any(Package::awaits_landing) && !args.land {
        out.next("git dual land");
    }
    Ok(u8::from(!packages.iter().all(is_finished)))
}
