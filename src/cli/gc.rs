use serde::Serialize;

use super::memory::{SavedAnswer, tell, tell_choices};
use super::{Exit, Out};
use crate::memory::edit;
use crate::memory::gc::{self, Proposal};
use crate::memory::lint::Fault;
use crate::ops::Context;
use crate::sys::error::Result;
use crate::sys::progress::Progress;
use crate::text;

/// Tidy the project's memory, and list facts that may repeat each other
///
/// It compacts the memory file, and drops old history and old outcomes. At a terminal, it asks which fact of each
/// similar pair to keep.
#[derive(clap::Args)]
pub struct Args {}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer {
    #[serde(flatten)]
    saved: SavedAnswer,
    /// How many old versions of facts were dropped from the history.
    expired: usize,
    /// The pairs of facts that may repeat or contradict each other.
    proposals: Vec<Proposal>,
    /// The facts that may no longer hold, because their files are gone or have changed much.
    doubts: Vec<Fault>,
}

pub fn run(context: &Context, out: &Out) -> Exit {
    let memory = context.memory();
    let (saved, expired) = gc::collect(&memory)?;
    let saved = tell("", &saved, out);
    out.say(&format!("Dropped {} from the history.", text::count(expired, "old version")));
    let mut doubts = edit::faults(&memory, &context.repo, false)?;
    doubts.retain(|fault| fault.rule.starts_with("path-"));
    for doubt in &doubts {
        out.warn(&format!("the fact on line {} may no longer hold: {}", doubt.line, doubt.message));
    }
    let proposals = gc::proposals(&memory)?;
    if out.can_ask() && !out.is_json {
        ask_about(&proposals, context, out)?;
    } else {
        for proposal in &proposals {
            show(proposal, out);
            tell_choices(&proposal.older, out);
        }
    }
    out.json(Answer { saved, expired, proposals, doubts });
    Ok(0)
}

fn show(Proposal { newer, older }: &Proposal, out: &Out) {
    out.say("These may repeat or contradict each other:");
    out.say(&format!("  newer  {}  {}", newer.id, newer.text));
    out.say(&format!("  older  {}  {}", older.id, older.text));
}

fn ask_about(proposals: &[Proposal], context: &Context, out: &Out) -> Result<()> {
    let memory = context.memory();
    let mut archived = Vec::new();
    for proposal in proposals {
        let newer = &proposal.newer.id;
        let older = &proposal.older.id;
        if archived.contains(&newer) || archived.contains(&older) {
            continue;
        }
        show(proposal, out);
        let (goes, stays) = match &*out.ask("Keep which? [newer/older/both, or Enter to decide later]")?.to_lowercase()
        {
            "newer" => (older, newer),
            "older" => (newer, older),
            "both" => {
                tell("Confirmed", &edit::confirm(&memory, &[newer.clone(), older.clone()], false)?, out);
                continue;
            }
            _ => {
                out.say("Both stay for now.");
                continue;
            }
        };
        tell("Replaced", &edit::replace(&memory, goes, stays, false)?, out);
        archived.push(goes);
    }
    Ok(())
}
