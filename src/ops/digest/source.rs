//! Finds the receipt and the change that a digest tells of a package. After a squash or a rebase, no commit has both.

use std::rc::Rc;

use super::find::Found;
use crate::git::{Repo, TreePair};
use crate::model::CommitId;
use crate::ops::history::{self, Landing};
use crate::seal::matching::{Filed, Receipts};
use crate::seal::receipt::{self, StoredReceipt};
use crate::sys::error::Result;

#[derive(Default)]
pub struct Source {
    pub note: Option<String>,
    /// `None` for a root commit.
    pub change: Option<TreePair>,
    pub warnings: Vec<String>,
}

impl Source {
    pub fn find(repo: &Repo, found: &Found, commit: &CommitId) -> Result<Self> {
        let tree = repo.tree_of(commit)?;
        let change_from = |base: Option<&CommitId>| {
            base.map(|base| Ok(TreePair { old: repo.tree_of(base)?, new: tree.clone() })).transpose()
        };
        let note = repo.note(commit)?;
        let own = note.as_deref().and_then(StoredReceipt::parse);
        let for_its_tree = own.as_ref().filter(|own| own.tree == tree);
        if let Some(own) = for_its_tree.filter(|own| !own.is_rerun()) {
            let change = change_from(history::base_of(repo, commit, own)?.as_ref())?;
            return Ok(Self { note, change, ..Self::default() });
        }

        let receipts = found.receipts.clone().map_or_else(|| Receipts::read(repo, |_| true).map(Rc::new), Ok)?;
        let landing = Landing::of(repo, &receipts, &found.uid, commit)?;
        let mut source = Self { change: change_from(landing.base.as_ref())?, ..Self::default() };
        let filed = if let Some(matched) = &landing.matched {
            if !matched.is_exact && for_its_tree.is_none() {
                source.warn("what landed is a squash or a rebase that was not tested; this is about its seal");
            }
            matched.of_uid(&found.uid)
        } else if note.is_some() && for_its_tree.is_none() {
            if note.as_deref().and_then(receipt::fields).is_some() {
                source.warn("the commit was changed after its seal: its receipt is for another tree");
            }
            return Ok(Self { note, ..source });
        } else {
            let last = last_seal(found, &receipts);
            if last.is_some_and(|last| last.receipt.tree != tree) {
                source.warn("what landed is not the change that was tested; this is about its seal");
            }
            last
        };
        let Some(filed) = filed else { return Ok(source) };

        source.note = repo.note(&filed.commit)?;
        // The receipt's line numbers are those of the seal.
        let sealed = filed.base_tree.clone().map(|old| TreePair { old, new: filed.receipt.tree.clone() });
        match sealed.filter(|sealed| repo.has_tree(&sealed.old) && repo.has_tree(&sealed.new)) {
            Some(sealed) => source.change = Some(sealed),
            None if landing.matched.is_some_and(|matched| matched.chain.len() > 1) => {
                source.warn("it was squashed with other packages, and their lines are shown with its own");
            }
            None => {}
        }
        Ok(source)
    }

    fn warn(&mut self, warning: &str) {
        self.warnings.push(warning.to_owned());
    }
}

/// This clone's own, or else the newest.
fn last_seal<'a>(found: &Found, receipts: &'a Receipts) -> Option<&'a Filed> {
    let seal = found.package.as_ref().and_then(|package| package.record.life.seal());
    seal.and_then(|seal| receipts.of(&seal.commit)).or_else(|| receipts.newest_of(&found.uid))
}
