//! Turns a tree that has passed into a commit with a receipt. A commit whose tree is any other is thrown away.

use std::path::Path;

use super::receipt::Receipt;
use crate::config::{Policy, Seconds};
use crate::exec::environment::withheld_error;
use crate::exec::execute;
use crate::exec::local::LocalExecutor;
use crate::git::CommitRequest;
use crate::git::slop_hook::{self, SEAL_VARIABLE};
use crate::model::{CommitId, Finding, Rule, Seal, TreeId, Waiver};
use crate::ops::Context;
use crate::ops::package_worktree::base_of;
use crate::prompts;
use crate::store::Package;
use crate::store::package::{ID_TRAILER, TREE_TRAILER, UID_TRAILER};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::set;
use crate::verify::{Bench, Passed, fingerprint, with_output};
use crate::worktree::{Committed, WithHooks};

pub enum Sealed {
    Made(Box<Seal>),
    /// A hook changed tracked files to this tree.
    Rewritten(TreeId),
    Rejected(Box<Finding>),
}

/// No ref moves here: the caller puts the commit on a branch.
pub fn seal(
    context: &Context,
    package: &Package,
    policy: &Policy,
    bench: &mut LocalExecutor,
    passed: &Passed,
    notes: &[Finding],
    waivers: Vec<Waiver>,
) -> Result<Sealed> {
    let repo = &context.repo;
    let record = &package.record;
    let tree = passed.tree();
    let base = base_of(record)?;
    let trailers =
        [(ID_TRAILER, record.id.to_string()), (UID_TRAILER, record.uid.clone()), (TREE_TRAILER, tree.to_string())];
    // A trailer counts on any line, so one in a brief's text would mark another package as landed.
    let as_text = |line: &str| {
        let is_trailer = trailers.iter().any(|(key, _)| line.trim_start().starts_with(&format!("{key}:")));
        format!("{}{line}\n", if is_trailer { "> " } else { "" })
    };
    let prose = prompts::commit_message(&context.home, record.id, &package.brief)?;
    let mut message = prose.lines().map(as_text).collect::<String>() + "\n";
    message.extend(trailers.iter().map(|(key, value)| format!("{key}: {value}\n")));

    let log = context.log_file(&record.id.to_string(), "commit");
    let timeout = Seconds::or_default(None).max(policy.timeout);
    let request = CommitRequest { parent: base, tree, message: &message, timeout, log: &log };
    let hooks = repo.hooks_dir(&context.home)?;
    let has_hooks = !repo.commit_hooks(&hooks)?.iter().all(|file| slop_hook::is_only_ours(file));
    let committed = if !has_hooks {
        Committed::Made(repo.commit_without_hooks(&context.home, &request)?)
    } else {
        context.progress.activity(&record.id.to_string(), "committing, with your hooks");
        commit_with_hooks(context, bench, &request, &hooks)?
    };

    let commit = match committed {
        Committed::Made(commit) => commit,
        Committed::Rejected(finished) => {
            context.store.log_event(&record.uid, "the pre-commit hook rejected the commit", Some(&log))?;
            // Fixers rewrite files and then fail, to make a person look again.
            let left = bench.tree()?;
            if left != *tree {
                return Ok(Sealed::Rewritten(left));
            }
            let finding = Finding::new(
                Rule::HOOK_REJECTED,
                "the project's pre-commit hook rejected the commit",
                "Fix what it reports.",
            );
            let output = execute::plain(&finished.output, &bench.slot.path);
            return Ok(Sealed::Rejected(Box::new(with_output(finding, &output, &log, repo, tree))));
        }
    };
    let committed_tree = repo.tree_of(&commit)?;
    if committed_tree != *tree {
        return Ok(Sealed::Rewritten(committed_tree));
    }
    let (parents, written) = repo.parents_and_message(&commit)?;
    if parents != [base.clone()] || !trailers.iter().all(|(key, value)| written.contains(&format!("{key}: {value}"))) {
        let hint = "make the hook leave that alone, then run this again; the work is kept";
        return Err(Error::new(
            Kind::CommitFailed,
            "one of your hooks removed a trailer, or made a commit of its own",
            hint,
        ));
    }
    // The hooks ran under the guard, where there is no key to sign with.
    let commit = if has_hooks {
        repo.commit_without_hooks(&context.home, &CommitRequest { message: &written, ..request })?
    } else {
        commit
    };
    let scope = package.brief.scope.clone();
    let pin = fingerprint(policy, &package.brief);
    let seal = Seal { commit, tree: tree.clone(), base: base.clone(), scope, pin, waivers };
    repo.write_note(&seal.commit, &Receipt::new(context, package, policy, &seal, passed, notes)?.to_json())?;
    Ok(Sealed::Made(Box::new(seal)))
}

fn commit_with_hooks(
    context: &Context,
    bench: &mut LocalExecutor,
    request: &CommitRequest,
    hooks: &Path,
) -> Result<Committed> {
    let sandbox_env = bench.load_for_hooks(hooks)?;
    let guard = &sandbox_env.guard;
    let mut env = guard.env().clone();
    env.push(set(SEAL_VARIABLE, "1"));
    let how =
        WithHooks { folder: hooks, checkout: &context.home, env: &env, fence: guard.fence(), scratch: guard.scratch() };
    let committed = bench.slot.commit(request, &how)?;
    if let Committed::Rejected(finished) = &committed {
        let what = "your pre-commit hook fails";
        withheld_error(guard, what, "", &finished.output, request.log).map_or(Ok(()), Err)?;
    }
    Ok(committed)
}

/// The tip of the package's branch, which a new seal may replace only if it is an earlier seal that nobody has checked out.
pub fn replaceable_tip(context: &Context, package: &Package) -> Result<Option<CommitId>> {
    let repo = &context.repo;
    let branch = package.id().branch();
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
            format!("rename it: `git branch -m {branch} my-{}`", package.id()),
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
