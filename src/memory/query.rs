//! The project's own facts as whole items, for advisers who must be able to name and judge each.

use super::routing::{HURRIED, ModelUse};
use super::{Budget, ContextItem, Document, Item, ProjectMemory, Task};
use crate::model::Scope;
use crate::sys::error::Result;

const MOST_DECISIONS: usize = 20;

impl ProjectMemory<'_> {
    pub fn facts(&self) -> Result<Vec<Item>> {
        Ok(Document::read(&self.file(false)?)?.items().cloned().collect())
    }

    /// A worker may quote the user-wide facts of its packet, and its words go on into briefs and snapshots.
    pub fn without_global_facts(&self, answer: &str) -> String {
        let own = self.file(true).and_then(|file| Document::read(&file)).unwrap_or_default();
        let sentences = own.items().map(|item| item.text.trim_end_matches('.')).filter(|text| text.contains(' '));
        sentences.fold(answer.to_owned(), |answer, sentence| answer.replace(sentence, "[a user-wide fact]"))
    }

    /// Those of `items` that bear on the task, best first.
    pub fn relevant(&self, items: &[Item], task: &str, paths: &Scope, limit: usize) -> Result<Vec<Item>> {
        let routing = self.with_brain_within(HURRIED, &mut |brain| {
            let pieces =
                items.iter().map(|item| ContextItem { pinned: false, ..ContextItem::of(item, false) }).collect();
            let budget = Budget { tokens: usize::MAX / 8, limit, spares_hot: false };
            self.ask(
                &mut self.router(brain, pieces, ModelUse::IfCached)?,
                &Task { text: task, paths, is_search: true },
                budget,
            )
        })?;
        Ok(routing.all().filter_map(|routed| items.iter().find(|item| item.id() == routed.piece.id)).cloned().collect())
    }

    /// What is pinned, then the decisions that bear on the task, then others. Memory is advice, so its failure is a warning.
    pub fn decisions(&self, task: &str, paths: &Scope) -> Vec<Item> {
        let ranked = self.facts().and_then(|mut items| {
            items.retain(|item| item.is_live() && item.is_decision());
            let relevant = if items.len() > MOST_DECISIONS {
                self.relevant(&items, task, paths, MOST_DECISIONS)?
            } else {
                Vec::new()
            };
            items.sort_by_key(|item| (!item.is_pinned(), !relevant.contains(item), item.tier));
            Ok(items.into_iter().take(MOST_DECISIONS).collect())
        });
        ranked.inspect_err(|err| self.progress.warn(&format!("going on without memory: {err}"))).unwrap_or_default()
    }
}
