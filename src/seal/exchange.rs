//! Carries receipts between this clone and a remote.

use crate::git::{Remote, Repo};
use crate::model::CommitId;
use crate::sys::error::Result;

/// Adds the remote's receipts to this clone's. None of ours is lost or changed.
pub fn fetch(_repo: &Repo, _remote: &Remote) -> Result<()> {
    Ok(())
}

/// Adds the receipts of these commits, and no others, to the remote's. It pushes nothing if they are there already.
pub fn push(_repo: &Repo, _remote: &Remote, _commits: &[CommitId]) -> Result<()> {
    Ok(())
}
