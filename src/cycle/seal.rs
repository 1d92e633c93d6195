//! Turns a tree that has passed into a commit with a receipt. A commit whose tree is any other is thrown away.

use std::path::Path;

use super::bench::GateBench;
use super::environment::withheld_error;
use super::hook::{self, SEAL_VARIABLE};
use super::package::{ID_TRAILER, TREE_TRAILER, UID_TRAILER};
use super::receipt::Receipt;
use super::workplace::base_of;
use super::{Package, Project, execute};
use crate::board::Seal;
use crate::error::{Error, Kind, Result};
use crate::gate::{Bench, Finding, Passed, Pin, Rule, Waiver, with_output};
use crate::packet;
use crate::process::set;
use crate::repo::{CommitRequest, Committed, Oid, WithHooks};
use crate::settings::{Policy, Seconds};

pub enum Sealed {
    Made(Box<Seal>),
    /// A hook changed tracked files to this tree.
    Rewritten(Oid),
    Rejected(Box<Finding>),
}

/// No ref moves here: the caller puts the commit on a branch.
pub fn seal(
    project: &Project,
    package: &Package,
    policy: &Policy,
    bench: &mut GateBench,
    passed: &Passed,
    notes: &[Finding],
    waivers: Vec<Waiver>,
) -> Result<Sealed> {
    let (repo, record, tree) = (&project.repo, &package.record, passed.tree());
    let base = base_of(record)?;
    let trailers =
        [(ID_TRAILER, record.id.to_string()), (UID_TRAILER, record.uid.clone()), (TREE_TRAILER, tree.to_string())];
    // A trailer counts on any line, so one in a brief's text would mark another package as landed.
    let as_text = |line: &str| {
        let is_trailer = trailers.iter().any(|(key, _)| line.trim_start().starts_with(&format!("{key}:")));
        format!("{}{line}\n", if is_trailer { "> " } else { "" })
    };
    let prose = packet::commit_message(&project.home, record.id, &package.brief)?;
    let mut message = prose.lines().map(as_text).collect::<String>() + "\n";
    message.extend(trailers.iter().map(|(key, value)| format!("{key}: {value}\n")));

    let (log, timeout) =
        (project.log_file(&record.id.to_string(), "commit"), Seconds::or_default(None).max(policy.timeout));
    let request = CommitRequest { parent: base, tree, message: &message, timeout, log: &log };
    let hooks = repo.hooks_dir(&project.home)?;
    let has_hooks = !repo.commit_hooks(&hooks)?.iter().all(|file| hook::is_only_ours(file));
    let committed = if !has_hooks {
        Committed::Made(repo.commit_without_hooks(&project.home, &request)?)
    } else {
        project.progress.activity(&record.id.to_string(), "committing, with your hooks");
        commit_with_hooks(project, bench, &request, &hooks)?
    };

    let commit = match committed {
        Committed::Made(commit) => commit,
        Committed::Rejected(finished) => {
            project.board.tell(&record.uid, "the pre-commit hook rejected the commit", Some(&log))?;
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
        repo.commit_without_hooks(&project.home, &CommitRequest { message: &written, ..request })?
    } else {
        commit
    };
    let (scope, pin) = (package.brief.scope.clone(), Pin::new(policy, &package.brief));
    let seal = Seal { commit, tree: tree.clone(), base: base.clone(), scope, pin, waivers };
    repo.write_note(&seal.commit, &Receipt::new(project, package, policy, &seal, passed, notes)?.to_json())?;
    Ok(Sealed::Made(Box::new(seal)))
}

fn commit_with_hooks(
    project: &Project,
    bench: &mut GateBench,
    request: &CommitRequest,
    hooks: &Path,
) -> Result<Committed> {
    let surroundings = bench.load_for_hooks(hooks)?;
    let guard = &surroundings.guard;
    let mut env = guard.env().clone();
    env.push(set(SEAL_VARIABLE, "1"));
    let how =
        WithHooks { folder: hooks, checkout: &project.home, env: &env, fence: guard.fence(), scratch: guard.scratch() };
    let committed = bench.slot.commit(request, &how)?;
    if let Committed::Rejected(finished) = &committed {
        let what = "your pre-commit hook fails";
        withheld_error(guard, what, "", &finished.output, request.log).map_or(Ok(()), Err)?;
    }
    Ok(committed)
}

/// The tip of the package's branch, which a new seal may replace only if it is an earlier seal that nobody has checked out.
pub fn replaceable_tip(project: &Project, package: &Package) -> Result<Option<Oid>> {
    let (repo, branch) = (&project.repo, package.id().branch());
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
