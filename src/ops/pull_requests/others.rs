//! Commits that someone else has pushed to a package's branch. They become part of its work, and stay on the branch.

use super::stack::seal_of;
use super::visit::Visit;
use crate::git::Repo;
use crate::model::{Change, CommitId, Finding, Rule, TreeId};
use crate::ops::base::{conflict_findings, replay};
use crate::ops::digest::account::for_others;
use crate::ops::retest::Patch;
use crate::seal::receipt::StoredReceipt;
use crate::seal::{UID_TRAILER, uids_in};
use crate::store::{FromTheForge, Package, Record, Submission};
use crate::sys::error::{Error, Kind, Result};
use crate::text;

/// A branch's head that is not ours, merged with the work of the last package on that branch.
pub struct Addition {
    pub head: CommitId,
    pub patch: Patch,
    pub conflicts: Vec<Finding>,
    commits: Vec<String>,
    changes: Vec<Change>,
}

/// The heads that the branch holds unless someone else has moved it. The packages have all their changes.
///
/// An older head is not among them: whoever takes the branch back there means to drop what came after.
pub fn known_heads(visit: &Visit, submission: &Submission, members: &[Package]) -> Result<Vec<CommitId>> {
    let repo = &visit.context.repo;
    let confirmed = submission.pushed.iter().position(|commit| Some(commit) == submission.head.as_ref());
    let mut known = submission.pushed[confirmed.unwrap_or(0)..].to_vec();
    for member in members {
        if submission.head.is_none() {
            known.extend(earlier_seals(repo, member)?);
        }
        let taken_in = member.record.work.from_the_forge.taken_in.iter();
        known.extend(taken_in.filter(|commit| !submission.pushed.contains(commit)).cloned());
    }
    known.extend(members.last().and_then(|top| top.record.life.seal()).map(|seal| seal.commit.clone()));
    known.retain(|commit| repo.has_tree(commit));
    Ok(known)
}

/// The user may have pushed one by hand, or from a board that was lost since. One that holds others' work is left out.
fn earlier_seals(repo: &Repo, package: &Package) -> Result<Vec<CommitId>> {
    let branch = package.id().branch();
    let mut seals = Vec::new();
    if repo.branch_tip(&branch)?.is_none() {
        return Ok(seals);
    }
    for (commit, _) in repo.recent_tips(&branch, None)? {
        let (parents, message) = repo.parents_and_message(&commit)?;
        let is_ours = uids_in(&message).any(|uid| uid == package.record.uid);
        let is_alone = StoredReceipt::of(repo, &commit)?.is_some_and(|receipt| parents == Vec::from_iter(receipt.base));
        if is_ours && is_alone && repo.has_own_note(&commit)? {
            seals.push(commit);
        }
    }
    Ok(seals)
}

/// A commit on top could take a package's files out, and its trailer would still land it with the merge.
pub fn refuse_if_it_holds_strays(
    visit: &Visit,
    submission: &Submission,
    head: &CommitId,
    due: &[&Package],
) -> Result<()> {
    let context = visit.context;
    for (uid, _) in context.repo.trailers(UID_TRAILER, Some(&visit.tip), head)? {
        let is_due = due.iter().any(|package| package.record.uid == uid);
        let Some(id) = context.store.holder_of(&uid)?.filter(|_| !is_due) else { continue };
        if context.package(id)?.landed().is_none() {
            let name = submission.name();
            let message = format!(
                "the {name} holds {id}, which is no longer part of it, and commits cannot be taken off its branch"
            );
            let hint =
                format!("get {id} sealed again; or close the {name}, run `git dual sync`, and reopen its packages");
            return Err(Error::new(Kind::PushRejected, message, hint));
        }
    }
    Ok(())
}

/// The newest commit of the target that `head` has.
pub fn share_of_the_target(visit: &Visit, head: &CommitId) -> Result<CommitId> {
    visit.context.repo.merge_base(head, &visit.tip).map_err(|err| {
        let message = format!("cannot compare {} with the remote's {}: {err}", head.short(), visit.target);
        Error::new(Kind::Git, message, "in a shallow clone, run `git fetch --unshallow`; or rename the remote's branch")
    })
}

impl Addition {
    pub fn read(
        visit: &Visit,
        submission: &Submission,
        top: &Package,
        head: &CommitId,
        known: &[CommitId],
    ) -> Result<Self> {
        let context = visit.context;
        let repo = &context.repo;
        let seal = seal_of(top)?;
        let shared = share_of_the_target(visit, head)?;
        // If they have amended or rebased our commit, it is no ancestor, and is still what they began with.
        let last_pushed = submission.head.as_ref().filter(|ours| repo.has_tree(*ours));
        let began_with = newest_below(repo, head, known)?.or(last_pushed).unwrap_or(&shared);
        let merged = replay(context, began_with, &seal.tree, head)?;
        let conflicts = conflict_findings(context, &merged, began_with, head, &submission.branch);

        // What they merged in from the target is not theirs, and not the package's.
        let base = if repo.is_ancestor(&shared, &seal.base)? {
            seal.base.clone()
        } else if repo.is_ancestor(&seal.base, &shared)? {
            shared.clone()
        } else {
            let older = share_of_the_target(visit, &seal.base)?;
            let newer = replay(context, &older, &repo.tree_of(&shared)?, &seal.base)?;
            repo.record_commit(&newer.tree, Some(&seal.base), "A base with more of its target")?
        };
        let ours_alone = replay(context, &seal.base, &seal.tree, &base)?.tree;
        let mut changes = repo.changes(&ours_alone, &merged.tree)?;
        changes.retain(|change| change.path.to_str().is_some());
        let not_theirs: Vec<_> = known
            .iter()
            .chain(submission.pushed.iter().filter(|ours| repo.has_tree(*ours)))
            .chain([&visit.tip, &seal.base])
            .collect();
        let words = for_others(context);
        let commits = repo.describe_commits(head, &not_theirs)?;
        let commits = commits.iter().map(|commit| text::clip(&words(commit), 200)).collect();
        Ok(Self { head: head.clone(), patch: Patch { base, tree: merged.tree }, conflicts, commits, changes })
    }

    /// What the rules must know to judge it. It does not count as taken in by this.
    pub fn announce(&self, from_the_forge: &mut FromTheForge) {
        for commit in &self.commits {
            if !from_the_forge.others_commits.contains(commit) {
                from_the_forge.others_commits.push(commit.clone());
            }
        }
        from_the_forge.others_changes.retain(|old| self.changes.iter().all(|new| new.path != old.path));
        from_the_forge.others_changes.extend(self.changes.iter().cloned());
    }

    pub fn describe(&self) -> String {
        text::some_of(&self.commits, 3)
    }
}

fn newest_below<'a>(repo: &Repo, head: &CommitId, known: &'a [CommitId]) -> Result<Option<&'a CommitId>> {
    let mut newest = None;
    for commit in known {
        if repo.is_ancestor(commit, head)? && newest.map_or(Ok(true), |newest| repo.is_ancestor(newest, commit))? {
            newest = Some(commit);
        }
    }
    Ok(newest)
}

/// The rules on a diff are for agents, and one that heard them would undo a person's commit. So they become notes.
pub fn pass_what_others_pushed(repo: &Repo, record: &Record, tree: &TreeId, findings: &mut Vec<Finding>) -> Result<()> {
    let from_the_forge = &record.work.from_the_forge;
    for change in &from_the_forge.others_changes {
        let is_as_pushed = repo.entry(tree, &change.path)? == change.new;
        let is_theirs = |finding: &&mut Finding| {
            finding.path.as_deref() == change.path.to_str()
                && finding.rule != Rule::CONFLICT_MARKER
                && (is_as_pushed || finding.rule == Rule::OUT_OF_SCOPE)
        };
        for finding in findings.iter_mut().filter(is_theirs) {
            *finding = finding.clone().into_note();
        }
    }
    for commit in &from_the_forge.others_commits {
        let message = format!("it holds a commit that was pushed to its branch: {commit}");
        findings.push(Finding::new(Rule::OTHERS_COMMIT, message, "Read that commit yourself."));
    }
    Ok(())
}
