//! Which agents examine and arbitrate.

use crate::agent::Agent;
use crate::model::Role;
use crate::ops::{Context, agent_fallback};
use crate::plan::Brief;
use crate::sys::error::{Error, Kind, Result};
use crate::text;

/// In the order in which they are tried. Empty where the package is not examined.
pub fn examiners(context: &Context, brief: &Brief, worker: Option<&str>) -> Vec<String> {
    let is_wanted = brief.examine.unwrap_or(context.config.examine) && !brief.scope.is_read_only();
    if !is_wanted {
        return Vec::new();
    }
    match context.config.roles.get(&Role::Examiner) {
        Some(name) => vec![name.clone()],
        None => {
            built_in_worker(context, brief, worker).map_or_else(Vec::new, |worker| built_in_beside(context, &worker))
        }
    }
}

pub fn arbiters(context: &Context, brief: &Brief, worker: Option<&str>) -> Vec<String> {
    match context.config.roles.get(&Role::Arbiter) {
        Some(name) => vec![name.clone()],
        None => examiners(context, brief, worker),
    }
}

/// The work of a split package is that of its parts' agents too.
///
/// A custom worker counts as none: its program may know no other role, or be there because the code must not go to a vendor.
fn built_in_worker(context: &Context, brief: &Brief, worker: Option<&str>) -> Option<String> {
    let of_parts = brief.workers.iter().filter_map(|part| context.store.record(*part).ok()??.work.agent);
    worker.map(str::to_owned).into_iter().chain(of_parts).find(|name| is_built_in(name))
}

fn is_built_in(name: &str) -> bool {
    Agent::built_in().any(|known| known == name)
}

/// Another agent comes first, since each is blind to its own habits. It may be installed and never have been set up.
fn built_in_beside(context: &Context, worker: &str) -> Vec<String> {
    let listed = context.config.agent.0.iter().map(String::as_str);
    let mut names = listed.chain(Agent::installed().collect::<Vec<_>>());
    let is_usable = |name: &str| is_built_in(name) && Agent::choose(Some(name), &context.config, &context.home).is_ok();
    let other = names.find(|name| *name != worker && is_usable(name));
    other.into_iter().chain([worker]).map(str::to_owned).collect()
}

/// Goes on to the next agent after a fault that is an agent's own. `agents` is not empty.
pub fn with_first_able<T>(context: &Context, agents: &[String], mut ask: impl FnMut(&str) -> Result<T>) -> Result<T> {
    let (last, others) = agents.split_last().expect("there is an agent");
    for (position, name) in others.iter().enumerate() {
        match ask(name) {
            Err(err) if agent_fallback::is_the_agents_own(&err) => {
                let next = &agents[position + 1];
                context.progress.warn(&format!("{}; {next} takes its place", text::one_line(&err.message)));
            }
            result => return result,
        }
    }
    ask(last)
}

/// Whether the package goes on without this adviser. A wait, more money or a mended config would bring back the others.
pub fn can_do_without(err: &Error) -> bool {
    matches!(err.kind, Kind::AgentLoggedOut | Kind::AgentTimeout | Kind::AgentFailed | Kind::BadAnswer)
}
