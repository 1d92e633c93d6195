//! Commits a tree that has passed, with the user's hooks and signature.

use std::path::Path;

use super::Message;
use crate::config::Seconds;
use crate::exec::environment::withheld_error;
use crate::exec::{Executor, LocalExecutor, execute};
use crate::git::slop_hook::{self, SEAL_VARIABLE};
use crate::git::{CommitRequest, Repo};
use crate::model::{CommitId, Finding, Id, Rule, TreeId};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::set;
use crate::verify::{Passed, with_output};
use crate::worktree::{Committed, WithHooks};

pub enum CommitOutcome {
    Made(CommitId),
    /// A hook changed tracked files to this tree.
    Rewritten(TreeId),
    Rejected(Box<Finding>),
}

/// No ref moves here: the caller puts the commit on a branch. `attempt` is a commit of the tree that has passed.
pub fn commit(
    executor: &mut LocalExecutor,
    passed: &Passed,
    attempt: &CommitId,
    parent: &CommitId,
    message: &Message,
) -> Result<CommitOutcome> {
    let workspace = executor.sandbox.workspace;
    let repo = workspace.repo;
    let tree = passed.tree();
    let log = workspace.log_file(&executor.owner.name, "commit");
    let timeout = Seconds::or_default(None).max(executor.policy.timeout);
    let request = CommitRequest { parent, tree, message: &message.text, timeout, log: &log };
    let hooks = repo.hooks_dir(workspace.home)?;
    if repo.commit_hooks(&hooks)?.iter().all(|file| slop_hook::is_only_ours(file)) {
        return repo.commit_without_hooks(workspace.home, &request).map(CommitOutcome::Made);
    }

    workspace.progress.activity(&executor.owner.name, "committing, with your hooks");
    let unsigned = match commit_with_hooks(executor, attempt, &request, &hooks)? {
        Committed::Made(commit) => commit,
        Committed::Rejected(finished) => return explain_rejection(executor, &request, &finished.output),
    };
    let committed_tree = repo.tree_of(&unsigned)?;
    if committed_tree != *tree {
        return Ok(CommitOutcome::Rewritten(committed_tree));
    }
    let (parents, written) = repo.parents_and_message(&unsigned)?;
    if parents != [parent.clone()] || !message.required.iter().all(|line| written.contains(line)) {
        let cause = "one of your hooks removed a trailer, or made a commit of its own";
        let hint = "make the hook leave that alone, then run this again; the work is kept";
        return Err(Error::new(Kind::CommitFailed, cause, hint));
    }
    // The hooks ran under the guard, where there is no key to sign with.
    repo.commit_without_hooks(workspace.home, &CommitRequest { message: &written, ..request }).map(CommitOutcome::Made)
}

fn commit_with_hooks(
    executor: &mut LocalExecutor,
    attempt: &CommitId,
    request: &CommitRequest,
    hooks: &Path,
) -> Result<Committed> {
    let sandbox_env = executor.load_for_hooks(attempt, hooks)?;
    let guard = &sandbox_env.guard;
    let mut env = guard.env().clone();
    env.push(set(SEAL_VARIABLE, "1"));
    let checkout = executor.sandbox.workspace.home;
    let how = WithHooks { folder: hooks, checkout, env: &env, fence: guard.fence(), scratch: guard.scratch() };
    let committed = executor.pooled.commit(request, &how)?;
    if let Committed::Rejected(finished) = &committed
        && let Some(err) = withheld_error(guard, "your pre-commit hook fails", "", &finished.output, request.log)
    {
        return Err(err);
    }
    Ok(committed)
}

fn explain_rejection(executor: &mut LocalExecutor, request: &CommitRequest, output: &str) -> Result<CommitOutcome> {
    let sandbox = executor.sandbox;
    sandbox.history.log_run(&executor.owner.uid, "the pre-commit hook rejected the commit", request.log)?;
    // Fixers rewrite files and then fail, to make a person look again.
    let left = executor.tree_left()?;
    if left != *request.tree {
        return Ok(CommitOutcome::Rewritten(left));
    }
    let finding =
        Finding::new(Rule::HOOK_REJECTED, "the project's pre-commit hook rejected the commit", "Fix what it reports.");
    let output = execute::plain(output, executor.folder());
    let finding = with_output(finding, &output, request.log, sandbox.workspace.repo, request.tree);
    Ok(CommitOutcome::Rejected(Box::new(finding)))
}

/// The tip of the package's branch, which a new seal may replace only if it is an earlier seal that nobody has checked out.
pub fn replaceable_tip(repo: &Repo, id: Id) -> Result<Option<CommitId>> {
    let branch = id.branch();
    let refuse = |message: String, hint: String| Err(Error::new(Kind::CommitFailed, message, hint));
    if repo.branch_tip("dual")?.is_some() {
        return refuse(
            format!("git cannot have both the branch dual and {branch}"),
            "rename it: `git branch -m dual my-dual`".into(),
        );
    }
    let Some(tip) = repo.branch_tip(&branch)? else { return Ok(None) };
    if repo.note(&tip)?.is_none() {
        return refuse(
            format!("the branch {branch} holds a commit that is not a seal"),
            format!("rename it: `git branch -m {branch} my-{id}`"),
        );
    }
    if let Some(checkout) = repo.checkouts()?.into_iter().find(|checkout| checkout.branch.as_ref() == Some(&branch)) {
        return refuse(
            format!("{branch} is checked out in {}", checkout.path.display()),
            "switch to another branch there".into(),
        );
    }
    Ok(Some(tip))
}
