//! A list of agents in the config: when one cannot start, or is stuck, the next takes over.

use super::Context;
use crate::agent::Agent;
use crate::store::{Package, Record};
use crate::sys::error::{Error, Kind};

/// The agents to try for a round, in order. `None` stands for whichever is installed.
pub fn candidates(context: &Context, package: &Package, named: Option<&str>) -> Vec<Option<String>> {
    if let Some(name) = named.or(package.brief.agent.as_deref()) {
        return vec![Some(name.to_owned())];
    }
    let record = &package.record;
    let mut names: Vec<_> =
        context.config.agent.0.iter().filter(|name| !record.gave_up.contains(name)).cloned().map(Some).collect();
    // The one that has the conversation goes on with it.
    names.sort_by_key(|name| *name != record.agent || record.round == 0);
    if names.is_empty() { vec![None] } else { names }
}

/// Whether another agent might not meet this fault.
pub fn is_the_agents_own(fault: &Error) -> bool {
    matches!(
        fault.kind,
        Kind::AgentMissing | Kind::AgentLoggedOut | Kind::AgentRateLimited | Kind::AgentTimeout | Kind::AgentFailed
    )
}

/// Gives the package to the next agent, with a full set of rounds. `false` if there is none.
pub fn try_next_agent(context: &Context, record: &mut Record, reason: &str) -> bool {
    let Some(stuck) = record.agent.clone().filter(|_| record.may_relay && !record.manual) else { return false };
    let is_fresh = |name: &&String| **name != stuck && !record.gave_up.contains(name);
    let is_installed = |name: &&String| Agent::choose(Some(name), &context.config, &context.home).is_ok();
    let Some(next) = context.config.agent.0.iter().filter(is_fresh).find(is_installed) else { return false };
    context.progress.warn(&format!("{}: {stuck} is stuck ({reason}), so {next} takes over", record.id));
    record.gave_up.push(stuck);
    record.rounds_forgiven = record.round;
    record.last_failure = None;
    true
}
