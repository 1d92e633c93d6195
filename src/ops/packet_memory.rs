//! The few facts, rules and past mistakes that a package starts with.

use super::Context;
use crate::exec::Command;
use crate::memory::routing::{DEFAULT_BUDGET, HURRIED, ModelUse, SearchScope, ids};
use crate::memory::{ContextItem, Task, library};
use crate::store::{Package, Record};
use crate::text;

/// What the package's strategy packet carries. Memory is advice, so its failure is only a warning.
pub fn for_packet(context: &Context, package: &Package, commands: &[Command]) -> String {
    let memory = context.memory();
    let brief = &package.brief;
    let id = package.id().to_string();
    let text = [&brief.title, &brief.goal]
        .into_iter()
        .chain(&brief.done_when)
        .chain(&brief.checks)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join("\n");
    let routed = memory.with_brain_within(HURRIED, &mut |brain| {
        let mut pieces = memory.pieces(brain, SearchScope::Current)?;
        // The packet names its commands anyway, and a correction says which of them failed.
        let is_said = |piece: &ContextItem| {
            (piece.kind == library::Kind::Recipe
                || (piece.kind == library::Kind::Trap && package.record.life.round() > 0))
                && commands.iter().any(|command| command.text == piece.topic)
        };
        // A worker cannot plan, so a workflow is of no use to it.
        pieces.retain(|piece| !is_said(piece) && !piece.id.starts_with("workflow:"));
        let mut router = memory.router(brain, pieces, ModelUse::IfCached)?;
        let routing =
            memory.ask(&mut router, &Task { text: &text, paths: &brief.scope, is_search: false }, DEFAULT_BUDGET)?;
        brain.log_route(&route_of(&package.record), id.as_ref(), &text, &ids(&routing))?;
        brain.link_to_package(&ids(&routing), &id).map(|()| routing.text())
    });
    routed.inspect_err(|err| context.progress.warn(&format!("{id} starts without memory: {err}"))).unwrap_or_default()
}

/// It is the same in every round, so that a resumed agent need not be sent its strategy again.
pub fn route_of(record: &Record) -> String {
    format!("r-{}", &text::digest(&record.uid)[..10])
}
