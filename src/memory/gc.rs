//! `gc`: compacts, drops what is old, and finds the pairs that the user may want to merge.

use std::collections::HashMap;

use super::edit::{Near, Saved};
use super::pairs::{self, Pairs};
use super::routing::{ModelUse, SearchScope};
use super::{ContextItem, Document, Item, ProjectMemory, private, save, today};
use crate::sys::error::Result;

/// How long the mark of a forgotten fact stays, for the branches that still have the fact.
const MARK_DAYS: i32 = 180;

/// A pair, of which `older` could go into `newer`.
#[derive(serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Proposal {
    /// The newer fact.
    pub newer: Newer,
    /// The older fact, with the commands that settle the pair.
    pub older: Near,
}

#[derive(serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Newer {
    /// The fact's id.
    pub id: String,
    /// The fact.
    pub text: String,
}

/// Returns how many versions left the history.
pub fn collect(memory: &ProjectMemory) -> Result<(Saved, usize)> {
    memory.require_writable()?;
    let by_meaning = memory.with_brain(|brain| {
        let document = Document::read(&memory.file(false)?)?;
        brain.follow(&document)?;
        // The file does not say which of two facts of one day came first, and the history does.
        let arrival: HashMap<_, _> = brain.versions(None)?.into_iter().map(|version| version.id).zip(0..).collect();
        let live = document.items().filter(|item| item.is_live());
        let mut pieces: Vec<_> = live.map(|item| ContextItem::of(item, false)).collect();
        pieces.sort_by_key(|piece| arrival.get(&piece.id));
        Ok(memory.router(brain, pieces, ModelUse::Serving)?.pairs_by_meaning())
    })?;
    let saved = save::edit(memory, false, true, |document, _| {
        for item in document.items_mut().filter(|item| item.is_live()) {
            let id = item.id();
            for (_, older) in by_meaning.iter().filter(|(newer, _)| *newer == id) {
                item.add_tag(pairs::NEAR_TAG, older);
            }
        }
        document.drop_marks(|day| (today() - day).get_days() > MARK_DAYS);
        Ok(())
    })?;
    let expired = memory.with_brain(|brain| {
        brain.expire_outcomes()?;
        memory.router(brain, memory.pieces(brain, SearchScope::All)?, ModelUse::Off)?.vacuum()?;
        brain.expire_history()
    })?;
    Ok((saved, expired))
}

pub fn proposals(memory: &ProjectMemory) -> Result<Vec<Proposal>> {
    let document = Document::read(&memory.file(false)?)?;
    let items: Vec<_> = document.items().collect();
    let proposal = |newer: &Item, older: &Item| Proposal {
        newer: Newer { id: newer.id(), text: private::redact(&newer.text) },
        older: Near::new(newer, older, false),
    };
    let pairs = Pairs::among(document.items()).all();
    Ok(pairs.into_iter().map(|(newer, older)| proposal(items[newer], items[older])).collect())
}
