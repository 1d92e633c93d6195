//! Keeps what belongs to no attempt under `refs/dual/rescued/`, before its worktree is reset or removed.

use super::{Edit, Pool, PooledWorktree, Workspace};
use crate::model::{CommitId, Finding, Rule, TreeId};
use crate::sys::error::Result;
use crate::text;

const SUBMODULE: &str = "The files of an edited submodule";

/// Someone may have edited the worktree since its files were `saved`.
pub fn rescue(workspace: Workspace, pool: &Pool, pooled: &PooledWorktree, saved: &TreeId) -> Result<()> {
    let repo = workspace.repo;
    // No ref holds that tree if it has files that the attempt leaves out, so `git gc` may have taken it.
    let saved =
        repo.tree_of(saved).or_else(|_| pooled.head().map_or_else(|| repo.empty_tree(), |head| repo.tree_of(&head)))?;
    let files = pooled.snapshot(&saved)?;
    let mut kept = Vec::new();
    if files != saved {
        kept.push(keep(workspace, &files, pooled.head().as_ref(), "Edits found in a worktree before its reset")?);
    }
    for (path, _) in pooled.edited_submodules(&saved, pool.home)? {
        kept.push(keep(workspace, &pooled.snapshot_of_submodule(&path)?, None, SUBMODULE)?);
    }
    for commit in if pooled.state.given { pooled.visited() } else { Vec::new() } {
        if !repo.is_kept(&commit)? {
            kept.push(format!("refs/dual/rescued/{}", repo.keep("rescued", &commit)?));
        }
    }
    if !kept.is_empty() {
        workspace.progress.warn(&format!("work left in {} is kept as {}", pooled.path.display(), text::join(kept)));
    }
    Ok(())
}

/// A seal cannot hold an edit inside a submodule, and the gates never see one. So it is kept, undone and reported.
pub fn undo_submodule_edits(
    workspace: Workspace,
    pool: &Pool,
    pooled: &PooledWorktree,
    base: &CommitId,
) -> Result<Vec<Finding>> {
    let tree = workspace.repo.tree_of(base)?;
    let mut findings = Vec::new();
    for (path, edit) in pooled.edited_submodules(&tree, pool.home)? {
        let name = keep(workspace, &pooled.snapshot_of_submodule(&path)?, None, SUBMODULE)?;
        // Running the tests may well leave files there.
        let (rule, verb) =
            if edit == Edit::Changed { (Rule::OUT_OF_SCOPE, "changed") } else { (Rule::OUTSIDE_CHANGE, "added") };
        let message = format!(
            "files were {verb} in this submodule, which a seal cannot hold; it is put back, and {name} has them"
        );
        let advice = "Do without that change. If the goal needs it, write `decision: <why>` under Open questions.";
        findings.push(Finding::new(rule, message, advice).at(&path));
    }
    if !findings.is_empty() {
        pooled.fill_submodules(&tree, pool.home, pool.keep)?;
    }
    Ok(findings)
}

/// Returns the name of the ref.
pub fn keep(workspace: Workspace, tree: &TreeId, parent: Option<&CommitId>, what: &str) -> Result<String> {
    let number = workspace.repo.keep("rescued", &workspace.repo.record_commit(tree, parent, what)?)?;
    Ok(format!("refs/dual/rescued/{number}"))
}
