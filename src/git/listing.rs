//! A part of the history, with each commit's tree and parents.

use std::collections::{BTreeMap, BTreeSet};

use super::{Repo, TreePair};
use crate::model::{CommitId, TreeId};
use crate::sys::error::Result;

/// How many commits may follow a seal on a branch that is then rebased, and still be read as one change with it.
const LONGEST_RUN: usize = 20;

pub struct Listed {
    pub id: CommitId,
    pub tree: TreeId,
    pub time: i64,
    pub parents: Vec<CommitId>,
}

#[derive(Default)]
pub struct Listing {
    /// Parents before their children.
    pub commits: Vec<Listed>,
    positions: BTreeMap<CommitId, usize>,
    /// The trees of the parents that are not listed.
    boundary: BTreeMap<CommitId, TreeId>,
}

impl Listing {
    pub fn position(&self, commit: &CommitId) -> Option<usize> {
        self.positions.get(commit).copied()
    }

    /// What the commits from position `first` to position `last` change. `None` for a root commit.
    pub fn change(&self, first: usize, last: usize) -> Option<TreePair> {
        let parent = self.commits[first].parents.first()?;
        let old = self.position(parent).map(|at| &self.commits[at].tree).or_else(|| self.boundary.get(parent))?;
        Some(TreePair { old: old.clone(), new: self.commits[last].tree.clone() })
    }

    /// The positions of the commits that follow `first` in a straight line, and may end a branch that it began.
    ///
    /// Such a commit is a seal, or brings a tree that is new in that line.
    pub fn run_after(&self, first: usize, is_a_seal: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut trees = BTreeSet::from([&self.commits[first].tree]);
        let follows = |at: &usize| self.commits[*at].parents == std::slice::from_ref(&self.commits[at - 1].id);
        let run = (first + 1..self.commits.len()).take(LONGEST_RUN).take_while(follows);
        run.filter(|at| trees.insert(&self.commits[*at].tree) || is_a_seal(*at)).collect()
    }

    /// Those of the positions in `span` that are in the history of some commit by a way that does not pass `head`.
    pub fn bypassing(&self, span: &[usize], head: usize) -> BTreeSet<usize> {
        let span: BTreeSet<_> = span.iter().copied().collect();
        let mut bypassing = BTreeSet::new();
        let Some(lowest) = span.first() else { return bypassing };
        for child in (*lowest..self.commits.len()).rev().filter(|child| *child != head) {
            if !span.contains(&child) || bypassing.contains(&child) {
                let parents = self.commits[child].parents.iter().filter_map(|parent| self.position(parent));
                bypassing.extend(parents.filter(|parent| span.contains(parent)));
            }
        }
        bypassing
    }
}

impl Repo {
    /// The commits after `since` up to `tip`.
    pub fn listing(&self, since: Option<&CommitId>, tip: &CommitId) -> Result<Listing> {
        self.list([tip.to_string()].into_iter().chain(since.map(|commit| format!("^{commit}"))))
    }

    /// `last`, and as many of its first parents as [`Listing::run_after`] spans.
    pub fn run_up_to(&self, last: &CommitId) -> Result<Listing> {
        self.list(["--first-parent".into(), format!("--max-count={}", LONGEST_RUN + 1), last.to_string()])
    }

    fn list(&self, selection: impl IntoIterator<Item = String>) -> Result<Listing> {
        let walk = self.git().args(["rev-list", "--reverse", "--topo-order", "--boundary", "--no-commit-header"]);
        let mut listing = Listing::default();
        for line in walk.arg("--format=%m %H %T %ct %P").args(selection).arg("--").text()?.lines() {
            let words: Vec<_> = line.trim_end().split(' ').collect();
            let [mark, id, tree, time, parents @ ..] = &words[..] else { continue };
            let id = CommitId::from((*id).to_owned());
            let tree = TreeId::from((*tree).to_owned());
            if *mark == "-" {
                listing.boundary.insert(id, tree);
                continue;
            }
            let parents = parents.iter().map(|parent| (*parent).to_owned().into()).collect();
            listing.positions.insert(id.clone(), listing.commits.len());
            listing.commits.push(Listed { id, tree, time: time.parse().unwrap_or_default(), parents });
        }
        Ok(listing)
    }

    /// The commits up to `tip` that `branch` has neither here nor on any remote.
    pub fn ahead_of(&self, branch: &str, tip: &CommitId) -> Result<BTreeSet<CommitId>> {
        let walk = self.git().args(["rev-list", "--ignore-missing", tip.as_str(), "--not"]);
        let listing = walk.args([format!("refs/heads/{branch}"), format!("--remotes=*/{branch}")]).arg("--").text()?;
        Ok(listing.lines().map(|hex| hex.to_owned().into()).collect())
    }

    /// `None` if they have none, or if this clone lacks one of them.
    pub fn common_ancestor(&self, commits: &[&CommitId]) -> Option<CommitId> {
        self.git().args(["merge-base", "--octopus"]).args(commits).oid().ok()
    }

    /// Whether the tree is the one that git makes of the parents by itself.
    pub fn is_clean_merge(&self, merge: &Listed) -> Result<bool> {
        let Some((first, others)) = merge.parents.split_first() else { return Ok(false) };
        let mut ours = first.clone();
        for (number, theirs) in (1..).zip(others) {
            let git = self.git().args(["merge-tree", "--write-tree", "--no-messages", "--allow-unrelated-histories"]);
            let Some(tree) = git.args([&ours, theirs]).answer()?.map(TreeId::from) else { return Ok(false) };
            if number == others.len() {
                return Ok(tree == merge.tree);
            }
            ours = self.record_merge(&tree, &[&ours, theirs], "A part of a merge")?;
        }
        Ok(false)
    }
}
