//! What a receipt says of its change, so that a clone without the seal's objects can recognise it in another commit.

use serde::{Deserialize, Serialize};

use super::matching::Receipts;
use crate::git::{Repo, TreePair};
use crate::model::{CommitId, TreeId};
use crate::sys::error::Result;

/// In a longer chain of seals, a squash is known only if it starts this near to its top, or at its bottom.
const NEAREST_SEALS: usize = 16;

/// The change from `base` to the receipt's tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChangeDigest {
    pub base: CommitId,
    pub base_tree: TreeId,
    pub paths: String,
    pub patch: String,
    #[serde(default)]
    pub files: String,
}

/// From `base` first, then from the bases of the seals below it that `target` does not have.
pub fn digests(repo: &Repo, target: &str, base: &CommitId, tree: &TreeId) -> Result<Vec<ChangeDigest>> {
    let mut bases = vec![base.clone()];
    if repo.branch_tip(target)?.as_ref() != Some(base) {
        bases.extend(bases_below(repo, target, base)?);
    }
    let mut starts = Vec::new();
    for base in bases {
        starts.push((TreePair { old: repo.tree_of(&base)?, new: tree.clone() }, base));
    }
    let pairs: Vec<_> = starts.iter().map(|(pair, _)| pair).collect();
    let digests = repo.path_digests(&pairs)?.into_iter().zip(repo.patch_digests(&pairs)?);
    let digests = digests.zip(repo.file_digests(&pairs)?);
    let mut changes = Vec::new();
    for ((pair, base), ((paths, patch), files)) in starts.into_iter().zip(digests) {
        changes.push(ChangeDigest { base, base_tree: pair.old, paths, patch, files });
    }
    Ok(changes)
}

fn bases_below(repo: &Repo, target: &str, base: &CommitId) -> Result<Vec<CommitId>> {
    let unlanded = repo.ahead_of(target, base)?;
    if unlanded.is_empty() {
        return Ok(Vec::new());
    }
    let receipts = Receipts::read(repo, |commit| unlanded.contains(commit))?;
    let chain = receipts.of(base).into_iter().flat_map(|top| receipts.chain(top));
    let mut bases: Vec<_> = chain.filter_map(|filed| filed.receipt.base.clone()).collect();
    if bases.len() > NEAREST_SEALS {
        bases.drain(NEAREST_SEALS..bases.len() - 1);
    }
    bases.retain(|base| repo.has_tree(base));
    Ok(bases)
}
