//! Finds the receipts that speak for a change, whichever commits they are on.
//!
//! The number of git processes is fixed, but for a replay where the target too has changed the files of a match.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::receipt::StoredReceipt;
use super::replay;
use crate::git::{Repo, TreePair};
use crate::model::{CommitId, TreeId};
use crate::sys::error::Result;

/// A receipt, and the commit whose note it is.
#[derive(Clone)]
pub struct Filed {
    pub commit: CommitId,
    pub receipt: StoredReceipt,
    /// `None` for an old receipt whose base this clone lacks.
    pub base_tree: Option<TreeId>,
}

pub struct Receipts {
    filed: BTreeMap<CommitId, Filed>,
    /// The commits whose note is no receipt.
    unreadable: BTreeSet<CommitId>,
    /// The commits whose note came from a remote. Empty unless this clone's own are preferred.
    fetched: BTreeSet<CommitId>,
}

#[derive(Clone)]
pub struct Match<'a> {
    /// One receipt, or for a squash of several seals, each on top of the next. It is never empty.
    pub chain: Vec<&'a Filed>,
    /// The tree and the base's tree are the verified ones. If not, it is the same change on a target that has moved.
    pub is_exact: bool,
    /// The change is known to be at the verified place in its files. If not, only its lines and their neighbours agree.
    pub is_placed: bool,
}

/// That the seals from `top` down, `length` in all, make a change with these paths.
struct Claim<'a> {
    top: &'a Filed,
    length: usize,
    base_tree: &'a TreeId,
    paths: String,
    /// `None` until it is needed, for a receipt that has no digests of its own.
    patch: Option<String>,
    files: Option<&'a String>,
}

impl<'a> Match<'a> {
    /// For a commit that has the receipt's tree.
    pub fn exactly(filed: &'a Filed) -> Self {
        Self { chain: vec![filed], is_exact: true, is_placed: true }
    }

    pub fn top(&self) -> &'a Filed {
        self.chain[0]
    }

    pub fn bottom(&self) -> &'a Filed {
        self.chain[self.chain.len() - 1]
    }

    pub fn of_uid(&self, uid: &str) -> Option<&'a Filed> {
        self.chain.iter().copied().find(|filed| filed.receipt.uid == uid)
    }
}

impl Claim<'_> {
    fn pair(&self) -> TreePair {
        TreePair { old: self.base_tree.clone(), new: self.top.receipt.tree.clone() }
    }
}

impl Receipts {
    /// Those on the commits that `is_wanted` picks.
    pub fn read(repo: &Repo, is_wanted: impl Fn(&CommitId) -> bool) -> Result<Self> {
        let mut notes = repo.notes()?;
        notes.retain(|commit, _| is_wanted(commit));
        let texts = repo.blobs(&notes.values().collect::<Vec<_>>())?;
        let mut receipts = Self { filed: BTreeMap::new(), unreadable: BTreeSet::new(), fetched: BTreeSet::new() };
        for (commit, text) in notes.into_keys().zip(texts) {
            let Some(receipt) = StoredReceipt::parse(&String::from_utf8_lossy(&text)) else {
                receipts.unreadable.insert(commit);
                continue;
            };
            let base_tree = receipt.changes.first().map(|change| change.base_tree.clone());
            receipts.filed.insert(commit.clone(), Filed { commit, receipt, base_tree });
        }
        let is_old = |filed: &&mut Filed| filed.base_tree.is_none() && filed.receipt.base.is_some();
        let old: Vec<_> = receipts.filed.values_mut().filter(is_old).collect();
        let bases: Vec<_> = old.iter().flat_map(|filed| &filed.receipt.base).map(CommitId::as_str).collect();
        let trees = repo.trees_of(&bases)?;
        for (filed, tree) in old.into_iter().zip(trees) {
            filed.base_tree = tree;
        }
        Ok(receipts)
    }

    /// For telling what has landed. Anyone can publish a note, so none from a remote counts for what this clone sealed.
    pub fn read_preferring_own(repo: &Repo, is_wanted: impl Fn(&CommitId) -> bool) -> Result<Self> {
        let mut receipts = Self::read(repo, &is_wanted)?;
        let mut fetched = repo.fetched_notes()?;
        fetched.retain(|commit, _| receipts.filed.contains_key(commit));
        if fetched.is_empty() {
            return Ok(receipts);
        }
        let own = repo.own_notes()?;
        fetched.retain(|commit, _| !own.contains_key(commit));
        let unwanted = Self::read(repo, |commit| own.contains_key(commit) && !is_wanted(commit))?;
        let is_own_seal = |filed: &&Filed| own.contains_key(&filed.commit) && filed.receipt.is_of_a_seal();
        let seals = receipts.all().chain(unwanted.all()).filter(is_own_seal);
        let sealed_here: BTreeSet<_> = seals.map(|filed| filed.receipt.uid.clone()).collect();
        receipts.filed.retain(|commit, filed| own.contains_key(commit) || !sealed_here.contains(&filed.receipt.uid));
        receipts.fetched = fetched.into_keys().collect();
        Ok(receipts)
    }

    pub fn of(&self, commit: &CommitId) -> Option<&Filed> {
        self.filed.get(commit)
    }

    pub fn has_bad_note(&self, commit: &CommitId) -> bool {
        self.unreadable.contains(commit)
    }

    /// All but those of reruns, which only add to another.
    pub fn all(&self) -> impl Iterator<Item = &Filed> {
        self.filed.values().filter(|filed| !filed.receipt.is_rerun())
    }

    /// That of the last seal of a package.
    pub fn newest_of(&self, uid: &str) -> Option<&Filed> {
        let seals = self.all().filter(|filed| filed.receipt.uid == uid && filed.receipt.is_of_a_seal());
        seals.max_by_key(|filed| filed.receipt.second())
    }

    /// `top`, then the receipt of its base, and so on. Anyone can write a note, so they may form a ring.
    pub fn chain<'a>(&'a self, top: &'a Filed) -> impl Iterator<Item = &'a Filed> {
        let below = |upper: &&'a Filed| {
            let lower = self.of(upper.receipt.base.as_ref()?)?;
            let fits = upper.base_tree.as_ref().is_none_or(|tree| *tree == lower.receipt.tree);
            (fits && !lower.receipt.is_rerun()).then_some(lower)
        };
        std::iter::successors(Some(top), below).take(self.filed.len())
    }

    /// For each change in the history of `tip`, the chains under `tops` that made it: exact ones first, then the newest.
    pub fn matches<'a>(
        &'a self,
        repo: &Repo,
        tip: &CommitId,
        tops: &[&'a Filed],
        changes: &[TreePair],
    ) -> Result<Vec<Vec<Match<'a>>>> {
        let mut found = vec![Vec::new(); changes.len()];
        let real: Vec<_> = changes.iter().enumerate().filter(|(_, change)| change.old != change.new).collect();
        if real.is_empty() || tops.is_empty() {
            return Ok(found);
        }
        let by_tree = grouped(tops.iter().map(|top| (&top.receipt.tree, *top)));
        for (at, change) in &real {
            for top in by_tree.get(&change.new).into_iter().flatten() {
                let depth = self.chain(top).position(|filed| filed.base_tree.as_ref() == Some(&change.old));
                found[*at].extend(depth.map(|depth| self.found(top, depth + 1)));
            }
        }
        for (at, moved) in self.on_moved_targets(repo, tip, tops, &real)? {
            found[at].push(moved);
        }
        let mut credible = Vec::new();
        for (matches, change) in found.into_iter().zip(changes) {
            let mut kept = Vec::new();
            for found in matches {
                if self.is_credible(repo, &found, &change.new)? {
                    kept.push(found);
                }
            }
            kept.sort_by_key(|found| Reverse((found.is_exact, found.is_placed, found.top().receipt.second())));
            credible.push(kept);
        }
        Ok(credible)
    }

    /// A fetched receipt can name any seal as its base. For a seal of this clone, `tree` must show that it has that work.
    fn is_credible(&self, repo: &Repo, found: &Match, tree: &TreeId) -> Result<bool> {
        let is_fetched = |filed: &&&Filed| self.fetched.contains(&filed.commit);
        let from_a_fetched_one = found.chain.iter().skip_while(|filed| !is_fetched(filed));
        let own: Vec<_> = from_a_fetched_one.filter(|filed| !is_fetched(filed)).collect();
        let Some((highest, lowest)) = own.first().zip(own.last()) else { return Ok(true) };
        let Some(old) = lowest.base_tree.clone() else { return Ok(false) };
        replay::is_in(repo, &TreePair { old, new: highest.receipt.tree.clone() }, tree)
    }

    /// Files are compared only where a change and a claim have the same paths.
    fn on_moved_targets<'a>(
        &'a self,
        repo: &Repo,
        tip: &CommitId,
        tops: &[&'a Filed],
        changes: &[(usize, &TreePair)],
    ) -> Result<Vec<(usize, Match<'a>)>> {
        let mut claims = self.claims(tops);
        claims.extend(self.claims_by_objects(repo, tip, tops)?);
        let by_paths = grouped(claims.iter().enumerate().map(|(index, claim)| (claim.paths.clone(), index)));
        let paths = repo.path_digests(&changes.iter().map(|(_, change)| *change).collect::<Vec<_>>())?;
        let mut suspects = Vec::new();
        for ((at, change), paths) in changes.iter().zip(paths) {
            let mut alike = by_paths.get(&paths).cloned().unwrap_or_default();
            // On the same base, another tree means that the lines were put elsewhere.
            alike.retain(|index| *claims[*index].base_tree != change.old);
            if !alike.is_empty() {
                suspects.push((*at, *change, alike));
            }
        }

        let needed = suspects.iter().flat_map(|(_, _, alike)| alike).copied();
        let needed: BTreeSet<_> = needed.filter(|index| claims[*index].patch.is_none()).collect();
        let pairs: Vec<_> = needed.iter().map(|index| claims[*index].pair()).collect();
        for (index, patch) in needed.iter().zip(repo.patch_digests(&pairs.iter().collect::<Vec<_>>())?) {
            claims[*index].patch = Some(patch);
        }
        let patches = repo.patch_digests(&suspects.iter().map(|(_, change, _)| *change).collect::<Vec<_>>())?;
        let mut same = Vec::new();
        for ((at, change, alike), patch) in suspects.iter().zip(patches) {
            let alike = alike.iter().map(|index| &claims[*index]).filter(|claim| claim.patch.as_ref() == Some(&patch));
            same.extend(alike.map(|claim| (*at, *change, claim)));
        }
        self.at_the_same_place(repo, &same)
    }

    /// Of the changes that have a claim's digest, it leaves out those that are known to be elsewhere in their files.
    fn at_the_same_place<'a>(
        &'a self,
        repo: &Repo,
        same: &[(usize, &TreePair, &Claim<'a>)],
    ) -> Result<Vec<(usize, Match<'a>)>> {
        let files = repo.file_digests(&same.iter().map(|(_, change, _)| *change).collect::<Vec<_>>())?;
        let trees = same.iter().flat_map(|(_, _, claim)| [claim.base_tree, &claim.top.receipt.tree]);
        let present = repo.present_trees(&trees.collect::<Vec<_>>())?;
        let mut found = Vec::new();
        for ((at, change, claim), files) in same.iter().zip(files) {
            let has_its_files = claim.files == Some(&files);
            let is_same =
                if has_its_files { Some(true) } else { replay::is_same(repo, &claim.pair(), change, &present)? };
            if is_same != Some(false) {
                let is_placed = is_same.is_some();
                found.push((*at, Match { is_exact: false, is_placed, ..self.found(claim.top, claim.length) }));
            }
        }
        Ok(found)
    }

    fn claims<'a>(&'a self, tops: &[&'a Filed]) -> Vec<Claim<'a>> {
        let mut claims = Vec::new();
        for top in tops {
            for change in &top.receipt.changes {
                let starts_there = |filed: &Filed| filed.receipt.base.as_ref() == Some(&change.base);
                claims.extend(self.chain(top).position(starts_there).map(|depth| Claim {
                    top,
                    length: depth + 1,
                    base_tree: &change.base_tree,
                    paths: change.paths.clone(),
                    patch: Some(change.patch.clone()),
                    files: Some(&change.files),
                }));
            }
        }
        claims
    }

    /// For the receipts that have no digests, where this clone has their trees. A chain ends at the history of `tip`.
    fn claims_by_objects<'a>(&'a self, repo: &Repo, tip: &CommitId, tops: &[&'a Filed]) -> Result<Vec<Claim<'a>>> {
        let is_old = |top: &&Filed| top.receipt.changes.is_empty() && top.base_tree.is_some();
        let old: Vec<_> = tops.iter().copied().filter(is_old).collect();
        if old.is_empty() {
            return Ok(Vec::new());
        }
        let bases: Vec<_> = old.iter().flat_map(|top| &top.receipt.base).collect();
        let unlanded = BTreeSet::from_iter(repo.outside_of(tip, &bases)?);
        let mut claims = Vec::new();
        for top in old {
            let below = self.chain(top).skip(1).take_while(|filed| unlanded.contains(&filed.commit));
            let base_trees = [top].into_iter().chain(below).map_while(|filed| filed.base_tree.as_ref());
            for (length, base_tree) in (1..).zip(base_trees) {
                claims.push(Claim { top, length, base_tree, paths: String::new(), patch: None, files: None });
            }
        }
        let trees = claims.iter().flat_map(|claim| [claim.base_tree, &claim.top.receipt.tree]);
        let present = repo.present_trees(&trees.collect::<Vec<_>>())?;
        claims.retain(|claim| present.contains(claim.base_tree) && present.contains(&claim.top.receipt.tree));
        let pairs: Vec<_> = claims.iter().map(Claim::pair).collect();
        for (claim, paths) in claims.iter_mut().zip(repo.path_digests(&pairs.iter().collect::<Vec<_>>())?) {
            claim.paths = paths;
        }
        Ok(claims)
    }

    fn found<'a>(&'a self, top: &'a Filed, length: usize) -> Match<'a> {
        Match { chain: self.chain(top).take(length).collect(), ..Match::exactly(top) }
    }
}

fn grouped<Key: Ord, Item>(items: impl Iterator<Item = (Key, Item)>) -> BTreeMap<Key, Vec<Item>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, item) in items {
        groups.entry(key).or_default().push(item);
    }
    groups
}
