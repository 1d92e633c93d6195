//! Asks git's merge where a change belongs. Equal digests do not tell, since a file may have the same lines twice.

use std::collections::BTreeSet;

use crate::git::{Repo, TreePair};
use crate::model::TreeId;
use crate::sys::error::{Kind, Result};

/// Whether `change` is the `sealed` one on another base. `None` if the `present` trees are not enough to tell.
pub fn is_same(repo: &Repo, sealed: &TreePair, change: &TreePair, present: &BTreeSet<TreeId>) -> Result<Option<bool>> {
    if !present.contains(&sealed.old) {
        Ok(None)
    } else if present.contains(&sealed.new) {
        gives(repo, sealed, &change.old, &change.new)
    } else {
        // The seal's branch is often deleted, but its base stays on the target.
        gives(repo, change, &sealed.old, &sealed.new)
    }
}

/// Whether `tree` is known to have the change already.
pub fn is_in(repo: &Repo, change: &TreePair, tree: &TreeId) -> Result<bool> {
    Ok(gives(repo, change, tree, tree)? == Some(true))
}

/// `None` if git cannot read the trees, as in a partial clone with no network.
fn gives(repo: &Repo, change: &TreePair, onto: &TreeId, expected: &TreeId) -> Result<Option<bool>> {
    match repo.replay(&change.old, &change.new, onto) {
        Ok(merged) => Ok(Some(merged.conflicts.is_empty() && merged.tree == *expected)),
        Err(err) if err.kind == Kind::Git => Ok(None),
        Err(err) => Err(err),
    }
}
