//! Finds the commits that landed a package and lack its trailer: by the receipts, and by what a forge has said.

use std::collections::{BTreeMap, BTreeSet};

use super::Found;
use crate::git::{Listed, Listing, NOTES_REF, Repo};
use crate::model::CommitId;
use crate::ops::ledger;
use crate::seal::matching::{Filed, Match, Receipts};
use crate::seal::uids_in;
use crate::store::Standing;
use crate::sys::error::Result;

/// A seal's change is looked for in this many commits after its base, so that an abandoned one costs no more each year.
const REACH: usize = 2000;
/// By how many seconds a forge's clock may be behind the sealer's.
const CLOCK_SLACK: i64 = 3600;
/// How far a base that is not in the history is followed towards it.
const MOST_STEPS: usize = 200;

/// A search, as far as the commit messages take it.
pub struct Searched<'a> {
    pub repo: &'a Repo,
    pub since: Option<&'a CommitId>,
    pub tip: &'a CommitId,
    pub lines: &'a [(String, CommitId)],
    pub found: &'a Found,
}

pub struct Merge {
    pub uid: String,
    pub commit: CommitId,
    /// It ends a branch that grew after its first seal, and so is the landing even where that seal has the trailer.
    pub is_the_head: bool,
}

#[derive(Default)]
pub struct Merges {
    pub found: Vec<Merge>,
    /// The uids, each with its base, whose change is among the commits, but whose base is before them.
    pub unsettled: Vec<(String, CommitId)>,
    /// Empty if there was nothing to look for.
    pub listing: Listing,
    receipts: Option<Receipts>,
}

/// The uids that each commit's message lands.
type Trailers<'a> = BTreeMap<&'a CommitId, Vec<&'a str>>;

struct Finder<'a> {
    searched: &'a Searched<'a>,
    trailers: &'a Trailers<'a>,
    listing: &'a Listing,
    receipts: &'a Receipts,
}

impl Searched<'_> {
    fn has_landed(&self, uid: &str) -> bool {
        matches!(self.found.get(uid), Some(Standing::Landed(_)))
    }

    /// As after `land`: nothing is new but a line of seals.
    fn is_explained_by(&self, trailers: &Trailers) -> bool {
        let mut commit = self.tip.clone();
        while Some(&commit) != self.since {
            let parents = trailers.get(&commit).and_then(|_| self.repo.known_parents(&commit));
            let Some([parent]) = parents.as_deref() else { return false };
            commit = parent.clone();
        }
        true
    }
}

impl Merges {
    pub fn find(searched: &Searched) -> Result<Self> {
        let repo = searched.repo;
        let mut trailers = Trailers::new();
        for (line, commit) in searched.lines {
            for uid in uids_in(line) {
                trailers.entry(commit).or_default().push(uid);
            }
        }
        let mut merges = Self::default();
        for (uid, entry) in ledger::read(repo)?.into_iter().filter(|(uid, _)| !searched.has_landed(uid)) {
            let merge = |commit| Merge { uid: uid.clone(), commit, is_the_head: false };
            merges.found.extend(entry.merged_in.into_iter().map(merge));
        }
        if merges.found.is_empty() && repo.ref_target(NOTES_REF)?.is_none() {
            return Ok(merges);
        }
        if searched.is_explained_by(&trailers) {
            merges.found.retain(|merge| trailers.contains_key(&merge.commit));
            if merges.found.is_empty() {
                return Ok(merges);
            }
        }

        let receipts = Receipts::read_preferring_own(repo, |commit| !trailers.contains_key(commit))?;
        let seals: Vec<_> = receipts.all().filter(|filed| filed.receipt.is_of_a_seal()).collect();
        let mut seals_of = BTreeMap::<&str, Vec<&Filed>>::new();
        for filed in &seals {
            seals_of.entry(&filed.receipt.uid).or_default().push(filed);
        }
        let is_grown = |filed: &Filed| {
            repo.known_parents(&filed.commit).is_some_and(|parents| parents != filed.receipt.base.as_slice())
        };
        seals_of.retain(|uid, seals| !searched.has_landed(uid) || seals.len() > 1 || is_grown(seals[0]));
        if merges.found.is_empty() && seals_of.is_empty() {
            return Ok(merges);
        }

        let listing = repo.listing(searched.since, searched.tip)?;
        merges.found.retain(|merge| listing.position(&merge.commit).is_some());
        let finder = Finder { searched, trailers: &trailers, listing: &listing, receipts: &receipts };
        merges.found.extend(seals.iter().filter_map(|filed| finder.head(filed)));
        merges.found.extend(finder.rebased_heads(&seals_of)?);
        let unlanded: Vec<_> = seals.into_iter().filter(|filed| !searched.has_landed(&filed.receipt.uid)).collect();
        finder.add_squashes(&unlanded, &mut merges)?;
        Ok(Self { listing, receipts: Some(receipts), ..merges })
    }

    /// The uids that the commits after `parent` up to `commit` land. Those need not be in the history any more.
    pub fn brought_by(&self, repo: &Repo, parent: &CommitId, commit: &CommitId) -> Result<Vec<String>> {
        let Some(receipts) = &self.receipts else { return Ok(Vec::new()) };
        let brought = repo.listing(Some(parent), commit)?;
        let among_them = self.found.iter().filter(|merge| brought.position(&merge.commit).is_some());
        let mut uids: Vec<_> = among_them.map(|merge| merge.uid.clone()).collect();
        let rewritten =
            (0..brought.commits.len()).filter(|at| self.listing.position(&brought.commits[*at].id).is_none());
        let changes: Vec<_> = rewritten.filter_map(|at| brought.change(at, at)).collect();
        let seals: Vec<_> = receipts.all().filter(|filed| filed.receipt.is_of_a_seal()).collect();
        for found in receipts.matches(repo, parent, &seals, &changes)?.into_iter().flatten() {
            uids.extend(found.chain.iter().map(|filed| filed.receipt.uid.clone()));
        }
        Ok(uids)
    }
}

impl Finder<'_> {
    /// The receipt's own commit, if the history has it.
    fn head(&self, filed: &Filed) -> Option<Merge> {
        let commit = &self.listing.commits[self.listing.position(&filed.commit)?];
        let is_a_change = filed.base_tree.as_ref() != Some(&commit.tree);
        let merge = Merge { uid: filed.receipt.uid.clone(), commit: commit.id.clone(), is_the_head: true };
        (commit.tree == filed.receipt.tree && is_a_change).then_some(merge)
    }

    /// After a rebase, a grown branch is its first seal, with the trailer, and the commits that follow it.
    fn rebased_heads(&self, seals_of: &BTreeMap<&str, Vec<&Filed>>) -> Result<Vec<Merge>> {
        let mut runs = Vec::new();
        let mut changes = Vec::new();
        let mut tops = BTreeMap::new();
        for (commit, uids) in self.trailers {
            let [uid] = uids[..] else { continue };
            let Some(first) = self.listing.position(commit) else { continue };
            let Some(seals) = seals_of.get(uid) else { continue };
            tops.extend(seals.iter().map(|filed| (&filed.commit, *filed)));
            for last in self.listing.run_after(first, |_| false) {
                let last_id = &self.listing.commits[last].id;
                if let Some(change) = self.listing.change(first, last).filter(|_| !self.trailers.contains_key(last_id))
                {
                    runs.push((uid, last_id));
                    changes.push(change);
                }
            }
        }
        let tops: Vec<_> = tops.into_values().collect();
        let matches = self.receipts.matches(self.searched.repo, self.searched.tip, &tops, &changes)?;
        let mut heads = Vec::new();
        for ((uid, commit), matches) in runs.into_iter().zip(matches) {
            if matches.iter().any(|found| found.chain.len() == 1 && found.top().receipt.uid == uid) {
                heads.push(Merge { uid: uid.to_owned(), commit: commit.clone(), is_the_head: true });
            }
        }
        Ok(heads)
    }

    /// The single commits that make the change of one of these seals, or of a chain of them.
    fn add_squashes(&self, seals: &[&Filed], merges: &mut Merges) -> Result<()> {
        let commits = &self.listing.commits;
        let mut is_in_reach = vec![self.searched.since.is_some(); commits.len()];
        if self.searched.since.is_none() {
            for start in seals.iter().filter_map(|filed| self.start_of(filed)).collect::<BTreeSet<_>>() {
                is_in_reach[start..commits.len().min(start + REACH)].fill(true);
            }
        }
        // What a merge commit brings is read from its own commits. It may bring old work into a side branch.
        let may_be_a_squash = |commit: &Listed| commit.parents.len() == 1 && !self.trailers.contains_key(&commit.id);
        let unexplained = (0..commits.len()).filter(|at| is_in_reach[*at] && may_be_a_squash(&commits[*at]));
        let (positions, changes): (Vec<_>, Vec<_>) =
            unexplained.filter_map(|at| Some((at, self.listing.change(at, at)?))).unzip();
        let matches = self.receipts.matches(self.searched.repo, self.searched.tip, seals, &changes)?;
        for (at, matches) in positions.into_iter().zip(matches) {
            for found in matches.iter().filter(|found| !self.stands_on_another(found, &matches)) {
                let seals = found.chain.iter().filter(|filed| filed.receipt.is_of_a_seal());
                let uids = seals.map(|filed| filed.receipt.uid.clone());
                match (self.start_of(found.bottom()), &found.bottom().receipt.base) {
                    (Some(start), _) if (start..start + REACH).contains(&at) => {
                        let merge = |uid| Merge { uid, commit: commits[at].id.clone(), is_the_head: false };
                        merges.found.extend(uids.map(merge));
                    }
                    (None, Some(base)) if self.searched.since.is_some() => {
                        merges.unsettled.extend(uids.map(|uid| (uid, base.clone())));
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Two seals in a chain may make the same change. A commit that makes it once is then the lower one, unless its tree tells.
    fn stands_on_another(&self, found: &Match, all: &[Match]) -> bool {
        let is_matched = |lower: &Filed| all.iter().any(|other| other.top().commit == lower.commit);
        !found.is_exact && self.receipts.chain(found.bottom()).skip(1).any(is_matched)
    }

    /// The position of the first commit that can have merged this seal. An earlier one with its change is a coincidence.
    fn start_of(&self, filed: &Filed) -> Option<usize> {
        let after = |commit: &CommitId| match self.listing.position(commit) {
            Some(position) => Some(position + 1),
            None => (self.searched.since == Some(commit)).then_some(0),
        };
        let base = filed.receipt.base.as_ref()?;
        if let Some(start) = after(base) {
            return Some(start);
        }
        // The base is another seal, or the history was rewritten.
        let below = |commit: &CommitId| match self.receipts.of(commit) {
            Some(lower) => lower.receipt.base.clone(),
            None => self.searched.repo.known_parents(commit)?.into_iter().next(),
        };
        let fork = std::iter::successors(Some(base.clone()), below).take(MOST_STEPS).find_map(|commit| after(&commit));
        let fork = fork.or(self.searched.since.is_none().then_some(0))?;
        let earliest = filed.receipt.second()?.saturating_sub(CLOCK_SLACK);
        (fork..self.listing.commits.len()).find(|at| self.listing.commits[*at].time >= earliest)
    }
}
