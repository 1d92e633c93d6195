//! Which commits a package landed as, and which receipt speaks for them.

use crate::git::Repo;
use crate::model::CommitId;
use crate::seal::UID_TRAILER;
use crate::seal::matching::{Filed, Match, Receipts};
use crate::seal::receipt::StoredReceipt;
use crate::sys::error::Result;

pub struct Landing<'a> {
    /// The change is the one from here to the commit that was found in the history. `None` if that is a root.
    pub base: Option<CommitId>,
    /// `None` if no receipt of the package has that change.
    pub matched: Option<Match<'a>>,
}

impl<'a> Landing<'a> {
    /// `commit` is where a search has found the package.
    pub fn of(repo: &Repo, receipts: &'a Receipts, uid: &str, commit: &CommitId) -> Result<Self> {
        let is_its = |filed: &Filed| filed.receipt.uid == uid && filed.receipt.is_of_a_seal();
        if let Some(own) = receipts.of(commit).filter(|own| is_its(own))
            && own.receipt.tree == repo.tree_of(commit)?
        {
            let matched = Some(Match::exactly(own));
            return Ok(Self { base: base_of(repo, commit, &own.receipt)?, matched });
        }

        // It is one commit, or the last of a rebased branch that began with a seal.
        let listing = repo.run_up_to(commit)?;
        let last = listing.commits.len().saturating_sub(1);
        let mut firsts = vec![last];
        let edge = listing.commits.first().and_then(|oldest| oldest.parents.first());
        let trailers = repo.trailers(UID_TRAILER, edge, commit)?;
        let own_trailers = trailers.iter().rev().filter(|(found, _)| found == uid);
        let seals: Vec<_> = own_trailers.filter_map(|(_, seal)| listing.position(seal)).collect();
        firsts
            .extend(seals.iter().filter(|first| listing.run_after(**first, |at| seals.contains(&at)).contains(&last)));
        let (firsts, changes): (Vec<_>, Vec<_>) =
            firsts.into_iter().filter_map(|first| Some((first, listing.change(first, last)?))).unzip();
        let tops: Vec<_> = receipts.all().filter(|top| receipts.chain(top).any(is_its)).collect();
        let base_at = |first: usize| listing.commits[first].parents.first().cloned();
        for (first, matches) in firsts.iter().zip(receipts.matches(repo, commit, &tops, &changes)?) {
            if let Some(matched) = matches.into_iter().find(|found| found.of_uid(uid).is_some()) {
                return Ok(Self { base: base_at(*first), matched: Some(matched) });
            }
        }

        // With no receipt to go by, the commits in a row that have its trailer are its own.
        let mut first = last;
        while first > 0 && firsts.contains(&(first - 1)) && seals.contains(&first) {
            first -= 1;
        }
        Ok(Self { base: base_at(first), matched: None })
    }
}

/// Where the change of a commit with this receipt starts. On a branch that has grown, that is not its parent.
pub fn base_of(repo: &Repo, commit: &CommitId, receipt: &StoredReceipt) -> Result<Option<CommitId>> {
    let (parents, _) = repo.parents_and_message(commit)?;
    let is_below = |base: &&CommitId| parents.contains(base) || repo.is_ancestor(base, commit).unwrap_or(false);
    Ok(receipt.base.as_ref().filter(is_below).or(parents.first()).cloned())
}
