//! Decides which receipts speak for each commit of a range.

use super::{Audited, Signature, Standing};
use crate::git::{Listed, Listing, Repo};
use crate::model::CommitId;
use crate::seal::matching::{Filed, Match, Receipts};
use crate::seal::signature::AllowedSigners;
use crate::seal::{TREE_TRAILER, uids_in};
use crate::sys::error::Result;

pub struct Judge<'a> {
    pub repo: &'a Repo,
    pub listing: &'a Listing,
    pub receipts: &'a Receipts,
    pub signers: Option<&'a AllowedSigners>,
}

/// Receipts that may speak for a commit.
struct Evidence<'a> {
    found: Match<'a>,
    /// The positions of the other commits that make the change with it.
    covers: Vec<usize>,
    /// The base is not what the commit stands on.
    is_on_other_work: bool,
}

impl<'a> Evidence<'a> {
    fn alone(found: Match<'a>) -> Self {
        Self { found, covers: Vec::new(), is_on_other_work: false }
    }
}

impl<'a> Judge<'a> {
    /// One for each commit of the listing, in its order.
    pub fn all(&self, tip: &CommitId) -> Result<Vec<Audited>> {
        let commits = &self.listing.commits;
        let message = |commit: &Listed| self.repo.parents_and_message(&commit.id).map(|(_, message)| message);
        let messages = commits.iter().map(message).collect::<Result<Vec<_>>>()?;
        let mut audited = Vec::new();
        for (at, mut evidence) in self.by_change(tip, &messages)?.into_iter().enumerate() {
            let commit = &commits[at];
            let mut this = self.without_evidence(commit, &messages[at]);
            let own = self.own(commit)?;
            if commit.parents.len() > 1 && own.is_none() {
                evidence = self.judge_merge(commit, evidence, &audited, &mut this)?;
            }
            evidence.splice(0..0, own);
            if let Some((best, signature)) = self.best(evidence)? {
                this.standing = if best.found.is_exact { Standing::Verified } else { Standing::SameChange };
                this.receipts = best.found.chain.into_iter().cloned().collect();
                this.merged.clear();
                this.signature = signature;
                // What a commit has changed may be gone from the head's tree, and still come in by another child.
                let bypassing = self.listing.bypassing(&best.covers, at);
                for earlier in best.covers.into_iter().filter(|earlier| !bypassing.contains(earlier)) {
                    cover(&mut audited[earlier], &this);
                }
            }
            self.count_rerun(commit, &mut this)?;
            audited.push(this);
        }
        Ok(audited)
    }

    fn without_evidence(&self, commit: &Listed, message: &str) -> Audited {
        let note = self.receipts.of(&commit.id);
        let claimed = message.lines().rev().find_map(|line| line.trim().strip_prefix(TREE_TRAILER)?.strip_prefix(':'));
        let standing = match claimed.map(str::trim) {
            _ if note.is_some() => Standing::OtherTree,
            _ if self.receipts.has_bad_note(&commit.id) => Standing::BadReceipt,
            Some(claimed) if claimed != commit.tree.as_str() => Standing::OtherTree,
            Some(_) => Standing::NoReceipt,
            None => Standing::Unsealed,
        };
        Audited {
            commit: commit.id.clone(),
            subject: message.lines().next().unwrap_or_default().to_owned(),
            standing,
            receipts: note.into_iter().cloned().collect(),
            merged: Vec::new(),
            covered_by: None,
            signature: None,
            rerun: None,
        }
    }

    /// The commit's own note, if that is a receipt for its tree.
    fn own(&self, commit: &Listed) -> Result<Option<Evidence<'a>>> {
        let is_for_it = |filed: &&Filed| filed.receipt.tree == commit.tree && !filed.receipt.is_rerun();
        let Some(own) = self.receipts.of(&commit.id).filter(is_for_it) else { return Ok(None) };
        let mut evidence = Evidence::alone(Match::exactly(own));
        let Some(base) = own.receipt.base.as_ref().filter(|base| commit.parents != std::slice::from_ref(*base)) else {
            return Ok(Some(evidence));
        };
        if self.repo.is_ancestor(base, &commit.id).unwrap_or(false) {
            let between = self.repo.commits(base, &commit.id)?;
            let others = between.iter().filter(|other| **other != commit.id);
            let positions: Vec<_> = others.map(|other| self.listing.position(other)).collect();
            evidence.is_on_other_work = positions.contains(&None);
            evidence.covers = positions.into_iter().flatten().collect();
        } else {
            let parents_tree = commit.parents.first().and_then(|parent| self.repo.tree_of(parent).ok());
            evidence.is_on_other_work = commit.parents.len() != 1 || parents_tree != own.base_tree;
        }
        Ok(Some(evidence))
    }

    /// For each commit, the receipts of its own change, then those of a rebased branch that it ends.
    fn by_change(&self, tip: &CommitId, messages: &[String]) -> Result<Vec<Vec<Evidence<'a>>>> {
        let commits = &self.listing.commits;
        let has_own = |at: usize| {
            let own = self.receipts.of(&commits[at].id);
            own.is_some_and(|own| own.receipt.tree == commits[at].tree && !own.receipt.is_rerun())
        };
        let mut runs: Vec<_> = (0..commits.len()).map(|at| (at, at)).collect();
        for first in (0..commits.len()).filter(|at| !has_own(*at) && uids_in(&messages[*at]).next().is_some()) {
            let is_its_seal = |at: usize| uids_in(&messages[at]).eq(uids_in(&messages[first]));
            runs.extend(self.listing.run_after(first, is_its_seal).into_iter().map(|last| (first, last)));
        }
        runs.retain(|(_, last)| !has_own(*last));
        let with_change = |(first, last)| Some(((first, last), self.listing.change(first, last)?));
        let (runs, changes): (Vec<_>, Vec<_>) = runs.into_iter().filter_map(with_change).unzip();
        let matches = self.receipts.matches(self.repo, tip, &self.receipts.all().collect::<Vec<_>>(), &changes)?;

        let mut evidence: Vec<Vec<_>> = commits.iter().map(|_| Vec::new()).collect();
        for ((first, last), mut matches) in runs.into_iter().zip(matches) {
            let is_named = |found: &Match| uids_in(&messages[first]).any(|uid| found.top().receipt.uid == uid);
            matches.retain(|found| first == last || (found.chain.len() == 1 && is_named(found)));
            matches.sort_by_key(|found| (!found.is_exact, !found.is_placed, !is_named(found)));
            let in_run = |found| Evidence { covers: (first..last).collect(), ..Evidence::alone(found) };
            evidence[last].extend(matches.into_iter().map(in_run));
        }
        for evidence in &mut evidence {
            evidence.sort_by_key(|evidence| !evidence.found.is_exact);
        }
        Ok(evidence)
    }

    /// Gives a merge the standing that follows from the commits it brings in, and returns what else speaks for it.
    ///
    /// Its change to its first parent proves nothing by itself, since it may drop the work of another parent.
    fn judge_merge(
        &self,
        merge: &Listed,
        mut by_change: Vec<Evidence<'a>>,
        earlier: &[Audited],
        this: &mut Audited,
    ) -> Result<Vec<Evidence<'a>>> {
        let in_range = |commit: &CommitId| earlier.get(self.listing.position(commit)?);
        let first = &merge.parents[0];
        let mut sides: Vec<_> = self.repo.commits(first, &merge.id)?.iter().filter_map(in_range).collect();
        // It brings only the target into a branch.
        if sides.is_empty() {
            sides.extend(in_range(first));
        }
        let is_of_sealed_work = !sides.is_empty() && sides.iter().all(|side| side.is_sealed_work());
        let with_its_tree = self.receipts.all().filter(|filed| filed.receipt.tree == merge.tree);
        let with_its_tree = with_its_tree.map(|filed| Evidence::alone(Match::exactly(filed)));
        let with_its_tree: Vec<_> = with_its_tree.collect();
        if !is_of_sealed_work && with_its_tree.is_empty() {
            return Ok(Vec::new());
        }

        let merged: Vec<_> = sides.iter().flat_map(|side| side.receipts.iter().chain(&side.merged)).collect();
        by_change.retain(|evidence| evidence.found.is_exact);
        if !self.repo.is_clean_merge(merge)? {
            if is_of_sealed_work {
                this.standing = Standing::OtherTree;
            }
            // The same packages may have been sealed again on the first parent, with the conflict resolved.
            let has_all = |found: &Match| merged.iter().all(|filed| found.of_uid(&filed.receipt.uid).is_some());
            by_change.retain(|evidence| is_of_sealed_work && has_all(&evidence.found));
            return Ok(by_change);
        }
        if is_of_sealed_work {
            this.standing = Standing::SameChange;
            // The note of a covered commit may be anyone's.
            let tested = sides.iter().filter(|side| side.standing != Standing::Covered);
            this.merged = tested.flat_map(|side| side.receipts.iter().chain(&side.merged)).cloned().collect();
            this.merged.sort_by(|a, b| a.commit.cmp(&b.commit));
            this.merged.dedup_by(|a, b| a.commit == b.commit);
            this.signature = weakest(sides.iter().filter_map(|side| side.signature.clone()).collect());
        }
        by_change.extend(with_its_tree);
        Ok(by_change)
    }

    /// The first that has good signatures, or else the first.
    fn best(&self, all: Vec<Evidence<'a>>) -> Result<Option<(Evidence<'a>, Option<Signature>)>> {
        let mut first = None;
        for evidence in all {
            let signatures = evidence.found.chain.iter().filter_map(|filed| self.signature_of(filed).transpose());
            let signature = match weakest(signatures.collect::<Result<_>>()?) {
                Some(Signature::Good(_)) if evidence.is_on_other_work => Some(Signature::OtherBase),
                Some(Signature::Good(_)) if !evidence.found.is_placed => Some(Signature::UnknownPlace),
                signature => signature,
            };
            if signature.as_ref().is_none_or(Signature::is_good) {
                return Ok(Some((evidence, signature)));
            }
            first.get_or_insert((evidence, signature));
        }
        Ok(first)
    }

    /// `None` if signatures are not required.
    fn signature_of(&self, filed: &Filed) -> Result<Option<Signature>> {
        let Some(signers) = self.signers else { return Ok(None) };
        let Some(envelope) = &filed.receipt.envelope else { return Ok(Some(Signature::Missing)) };
        Ok(Some(signers.signer_of(envelope)?.map_or(Signature::Untrusted, Signature::Good)))
    }

    /// A rerun runs the commands and none of the rules, so its signature never stands in for that of the seal's receipt.
    fn count_rerun(&self, commit: &Listed, this: &mut Audited) -> Result<()> {
        let is_for_it = |filed: &&Filed| filed.receipt.is_rerun() && filed.receipt.tree == commit.tree;
        let Some(rerun) = self.receipts.of(&commit.id).filter(is_for_it) else { return Ok(()) };
        if !this.is_sealed_work() {
            this.standing = Standing::Verified;
            this.signature = self.signers.map(|_| Signature::Missing);
        } else if self.signature_of(rerun)?.as_ref().is_none_or(Signature::is_good) {
            this.standing = Standing::Verified;
        }
        Ok(())
    }
}

fn cover(earlier: &mut Audited, head: &Audited) {
    if earlier.is_accounted_for() || (earlier.is_sealed_work() && !head.is_accounted_for()) {
        return;
    }
    earlier.standing = Standing::Covered;
    earlier.covered_by = Some(head.commit.clone());
    earlier.signature.clone_from(&head.signature);
}

fn weakest(signatures: Vec<Signature>) -> Option<Signature> {
    signatures.into_iter().min_by_key(Signature::is_good)
}
