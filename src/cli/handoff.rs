use serde::Serialize;

use super::{Exit, Out, json, views};
use crate::lifecycle::Lane;
use crate::model::{GuardLevel, Id, Usage};
use crate::ops::Context;
use crate::ops::handoff::{Request, handoff};
use crate::text::shell_path;

/// Give a package to an agent for one round
///
/// The agent gets a worktree and a packet, which is its prompt. If the last verification failed, the packet is the
/// correction. Run `git dual verify` afterwards, or use `git dual run` to do both.
#[derive(clap::Args)]
pub struct Args {
    /// The package, such as WP-3
    #[arg(value_name = "WP")]
    id: Id,
    /// The agent for this round
    #[arg(long, value_name = "NAME", conflicts_with = "manual")]
    agent: Option<String>,
    /// Race these agents, separated by commas, in the first round, and keep the best work
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with_all = ["agent", "manual", "in_place"])]
    race: Vec<String>,
    /// Prepare the worktree and the packet but start no agent, so that you can do the round yourself
    #[arg(long)]
    manual: bool,
    /// Let the agent work in your own checkout, without isolation. Use it only if a worktree cannot be made
    #[arg(long)]
    in_place: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer {
    /// The package.
    id: Id,
    /// Its lane afterwards.
    lane: Lane,
    /// The number of this round.
    round: u32,
    /// The path of its worktree, or null if only a worker has one.
    worktree: Option<String>,
    /// The path of the packet that the agent got.
    packet: String,
    /// The [guard](../topics/guard.md) level of this round.
    guard: GuardLevel,
    /// Why the package is blocked, if it is.
    reason: Option<String>,
    /// What the package has used in all its rounds.
    usage: Usage,
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let request = Request {
        agent: args.agent.as_deref(),
        race: &args.race,
        manual: args.manual,
        in_place: args.in_place,
        chosen: None,
    };
    let handed = handoff(context, args.id, &request)?;
    let id = args.id;
    let package = &handed.package;
    out.say(&views::table([package]));
    if let Some(worktree) = handed.worktree.as_ref().filter(|_| args.manual) {
        out.say(&format!(
            "\nworktree  {}\npacket    {}\n\nIn another terminal, open a guarded shell there and give your agent the packet:\n  \
             git dual shell {id}\nor go there with no guard:\n  cd {}",
            worktree.display(),
            handed.packet.display(),
            shell_path(worktree),
        ));
    }
    out.json(Answer {
        id,
        lane: package.lane(),
        round: package.record.life.round(),
        worktree: handed.worktree.as_deref().map(json::path),
        packet: json::path(&handed.packet),
        guard: handed.guard,
        reason: package.record.reason(),
        usage: package.record.work.usage,
    });
    if let Some(command) = package.next_command() {
        out.next(&command);
    }
    Ok(u8::from(package.lane() == Lane::Blocked))
}
