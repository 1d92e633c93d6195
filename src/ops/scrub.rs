//! Keeps secrets out of `refs/dual/`, since refs get mirrored and backed up. A redacted copy stands in for the work.

use std::path::Path;

use super::Context;
use super::catalog::Catalog;
use crate::git::Repo;
use crate::guard::secrets;
use crate::model::{Change, CommitId, Entry, Id, TreeId, Treeish};
use crate::store::Record;
use crate::sys::error::Result;
use crate::text::secret;
use crate::verify::delta::Delta;
use crate::verify::{LARGEST_SOURCE, Sources};

/// `tree` without the secrets that it adds to `base`; `None` if it adds none.
pub(super) fn without_secrets(repo: &Repo, base: &dyn Treeish, tree: &TreeId) -> Result<Option<TreeId>> {
    let changes = repo.changes(base, tree)?;
    let findings = Delta { repo, tree, changes: &changes }.secrets(&Sources::read(repo, &changes)?)?;
    let holds_one = |path: &Path| findings.iter().any(|found| found.path.as_deref() == Some(&*path.to_string_lossy()));
    let mut replacements = Vec::new();
    for change in changes.iter().filter(|change| holds_one(&change.path)) {
        let new = redacted(repo, change)?.or_else(|| change.old.clone());
        replacements.push(Change { new, ..change.clone() });
    }
    if replacements.is_empty() { Ok(None) } else { repo.with(tree, &replacements).map(Some) }
}

/// `None` for a file that is large or is not text.
fn redacted(repo: &Repo, change: &Change) -> Result<Option<Entry>> {
    let Some(entry) = &change.new else { return Ok(None) };
    if repo.blob_size(&entry.oid)? > LARGEST_SOURCE {
        return Ok(None);
    }
    match String::from_utf8(repo.blob(&entry.oid)?) {
        Ok(text) if !text.contains('\0') => {
            Ok(Some(Entry { mode: entry.mode, oid: repo.write_blob(secret::redact(&text))? }))
        }
        _ => Ok(None),
    }
}

/// No ref leads to an attempt that holds a secret. Once `git gc` has taken it, its redacted copy is the attempt.
pub(super) fn fall_back_on_copy(repo: &Repo, record: &mut Record) -> Result<()> {
    if let Some(attempt) = record.work.attempt.as_mut().filter(|attempt| !repo.has_tree(&attempt.commit))
        && let Some(copy) = repo.ref_target(&format!("refs/dual/{}/{}", record.id, attempt.number))?
    {
        attempt.tree = repo.tree_of(&copy)?;
        attempt.commit = copy;
    }
    Ok(())
}

/// Replaces each kept commit that leads to a secret by a redacted copy. Returns the names of those refs.
pub fn refs(context: &Context, dry_run: bool) -> Result<Vec<String>> {
    secrets::learn_all(context.workspace());
    let repo = &context.repo;
    let mut scrubbed = Vec::new();
    for (name, tip) in repo.refs(&["refs/dual/"])? {
        if is_needed_as_it_is(context, &name)? {
            continue;
        }
        let Some(copy) = redacted_copy(context, &name, &tip)? else { continue };
        if !dry_run {
            repo.replace_kept(&name, &tip, &copy)?;
        }
        scrubbed.push(name);
    }
    Ok(scrubbed)
}

/// Work in place tells the user's edits from the agent's by that tree.
fn is_needed_as_it_is(context: &Context, name: &str) -> Result<bool> {
    let Some(id) = name.strip_prefix("refs/dual/checkout/").and_then(|id| id.parse::<Id>().ok()) else {
        return Ok(false);
    };
    Ok(Catalog::new(context)
        .find(id)?
        .is_some_and(|package| package.record.is_in_place() && package.landed().is_none()))
}

/// One commit in place of all from the first that holds a secret up to `tip`; `None` if none holds one.
fn redacted_copy(context: &Context, name: &str, tip: &CommitId) -> Result<Option<CommitId>> {
    let repo = &context.repo;
    let head = repo.head_of(&context.home)?;
    for commit in repo.on_no_branch(tip)? {
        let (parents, message) = repo.parents_and_message(&commit)?;
        let base = parents.first().unwrap_or(&head);
        if secret::redact(&message) != message || without_secrets(repo, base, &repo.tree_of(&commit)?)?.is_some() {
            let tree = repo.tree_of(tip)?;
            let tree = without_secrets(repo, base, &tree)?.unwrap_or(tree);
            return repo.record_commit(&tree, parents.first(), &format!("{name}, with its secrets redacted")).map(Some);
        }
    }
    Ok(None)
}
