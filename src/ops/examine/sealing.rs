//! The held-out files that `seal_held_out` adds to a seal.

use crate::git::Repo;
use crate::model::{Change, Entry, TreeId};
use crate::seal::receipt::HeldOut;
use crate::sys::error::Result;

/// They never replace a file of the worker's. Whether they pass the gates is for the caller to find out.
pub fn additions_to_the_seal(repo: &Repo, tree: &TreeId, held_out: &HeldOut) -> Result<Vec<Change>> {
    let mut additions = Vec::new();
    for file in held_out.files.iter().filter(|_| !held_out.examination.tests.is_empty()) {
        if repo.entry(tree, file.path.as_ref())?.is_none() {
            let mode = if file.text.starts_with("#!") { 0o100_755 } else { 0o100_644 };
            let new = Some(Entry { mode, oid: repo.write_blob(file.text.as_str())? });
            additions.push(Change { path: file.path.clone().into(), old: None, new });
        }
    }
    Ok(additions)
}
