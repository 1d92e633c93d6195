//! One landing: a commit of one seal's work on the target's tip, and the move of the branch to it.

use std::collections::BTreeMap;

use super::TRIES;
use crate::config::Policy;
use crate::exec::Command;
use crate::git::Advance;
use crate::lifecycle::{Event, TakenOut};
use crate::model::{CommitId, Id, Seal};
use crate::ops::base::{Base, finished_dependencies, replay, target_tip};
use crate::ops::inherited::{self, Reach};
use crate::ops::package_worktree::PackageWorktree;
use crate::ops::retest::{Patch, Retest};
use crate::ops::transition::{transition, transition_in};
use crate::ops::validation::validate;
use crate::ops::verification::{Conclusion, Foreseen};
use crate::ops::{Context, catalog, consent, examine, history, ledger, locking};
use crate::seal::UID_TRAILER;
use crate::seal::receipt::StoredReceipt;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::verify::fingerprint;

/// Afterwards the package has landed, or has been sent back. One with nothing to land is left as it is, and so is
/// one that `admits` turns down, or for which `foreseen` no longer holds. The caller holds the queue's lock.
pub fn land(
    context: &Context,
    id: Id,
    admits: &dyn Fn(&Package) -> bool,
    foreseen: Option<&Foreseen>,
) -> Result<Package> {
    let (mut package, _guard) = locking::lock_package(context, id)?;
    let Some(seal) = package.record.life.seal().cloned().filter(|_| package.awaits_landing() && admits(&package))
    else {
        return Ok(package);
    };
    consent::require(context, &package)?;
    let related = catalog::with_dependencies(context, vec![id], Some(&package))?;
    if let Some(need) = finished_dependencies(&related, id)?.into_iter().find(|need| need.awaits_landing()) {
        let message = format!("{id} waits for {}, which has not landed", need.id());
        return Err(Error::new(Kind::Waiting, message, format!("run `git dual land {}`", need.id())));
    }
    warn_of_a_moved_branch(context, id, &seal)?;
    if history::was_dropped(&context.repo, &package.record, &seal, &target_tip(context, &package)?)? {
        return note_as_taken_out(context, package);
    }

    let target = package.record.target.clone();
    for _ in 0..TRIES {
        let tip = target_tip(context, &package)?;
        // It may have been merged by hand since it was read.
        let current = context.package(id)?;
        if !current.awaits_landing() {
            return Ok(current);
        }
        let Some(commit) = tested_on(context, &mut package, &seal, &tip, foreseen)? else { return context.package(id) };
        refuse_unless_recognised(context, &package, &tip, &commit)?;
        if context.repo.advance(&step(context, &package, &seal, &tip, &commit)?)? {
            let line = format!("landed on {target} as {}", commit.short());
            let landed = note_as_landed(context, id, commit, &line)?;
            ledger::note(context, [&landed])?;
            return Ok(landed);
        }
    }
    Err(Error::new(
        Kind::Busy,
        format!("{target} kept moving while {id} was tested on it"),
        "run `git dual land` again",
    ))
}

pub fn warn_of_a_moved_branch(context: &Context, id: Id, seal: &Seal) -> Result<()> {
    let branch = id.branch();
    if context.repo.branch_tip(&branch)?.is_some_and(|tip| tip != seal.commit) {
        let commit = seal.commit.short();
        context.progress.warn(&format!("{branch} has moved since the seal; only the seal {commit} lands"));
    }
    Ok(())
}

/// The caller holds the package's lock, and notes it in the ledger.
pub fn note_as_landed(context: &Context, id: Id, commit: CommitId, line: &str) -> Result<Package> {
    context.progress.step(&format!("{id}: {line}"));
    let mut landed = context.package(id)?;
    transition(context, &mut landed, Event::Landed { commit }, line)?;
    examine::forget(&context.workspace().pool(true)?, &landed.record)?;
    Ok(landed)
}

/// Whether the seal itself can be the target's next commit.
pub fn lands_as_it_is(
    context: &Context,
    policy: &Policy,
    package: &Package,
    seal: &Seal,
    tip: &CommitId,
) -> Result<bool> {
    // With its branch deleted, `git gc` may have taken the seal's commit. Its attempt has the same tree.
    Ok(seal.base == *tip
        && seal.fingerprint == fingerprint(policy, &package.brief)
        && context.repo.has_tree(&seal.commit)
        && has_run_all_checks(context, policy, package, seal)?)
}

/// With this in the ledger, it is read as cancelled until the user reopens it.
fn note_as_taken_out(context: &Context, mut package: Package) -> Result<Package> {
    package.was_taken_out = true;
    ledger::note(context, [&package])?;
    let line = format!("not landed: it was merged into {} by hand, and taken out again", package.record.target);
    context.progress.step(&format!("{}: {line}", package.id()));
    transition(context, &mut package, Event::TakenOut(TakenOut { reverted_by: None }), &line)?;
    context.package(package.id())
}

/// A commit that is not found in the history afterwards would be landed over and over.
pub fn refuse_unless_recognised(context: &Context, package: &Package, tip: &CommitId, commit: &CommitId) -> Result<()> {
    if context.repo.trailers(UID_TRAILER, Some(tip), commit)?.iter().any(|(uid, _)| *uid == package.record.uid) {
        return Ok(());
    }
    let id = package.id();
    let message =
        format!("the message of {id}'s commit {} has no line that starts with {UID_TRAILER}:", commit.short());
    let hint = format!("make your hooks leave that line alone, then run `git dual reopen {id}`");
    Err(Error::new(Kind::CommitFailed, message, hint))
}

/// A run may have left the distant ones to the landing, and another package may have got one since the seal was made.
pub fn has_run_all_checks(context: &Context, policy: &Policy, package: &Package, seal: &Seal) -> Result<bool> {
    let mut due = Command::plan(policy, &package.brief, |_| false)?;
    due.retain(|command| command.required);
    due.extend(inherited::of(context, policy, package, Reach::All)?.checks);
    if due.is_empty() {
        return Ok(true);
    }
    let ran = StoredReceipt::of(&context.repo, &seal.commit)?.map(|receipt| receipt.commands).unwrap_or_default();
    Ok(due.iter().all(|check| ran.iter().any(|outcome| outcome.command == check.text)))
}

/// A commit on `tip` that has passed. `None` once the package has been sent back, and if `foreseen` is of no use.
fn tested_on(
    context: &Context,
    package: &mut Package,
    seal: &Seal,
    tip: &CommitId,
    foreseen: Option<&Foreseen>,
) -> Result<Option<CommitId>> {
    let policy = context.policy_for(&package.record.target)?;
    let judged_by = fingerprint(&policy, &package.brief);
    let base_tree = context.repo.tree_of(tip)?;
    if foreseen.is_some_and(|foreseen| !foreseen.is_for(seal, &judged_by, &base_tree)) {
        return Ok(None);
    }
    if foreseen.is_none() && lands_as_it_is(context, &policy, package, seal, tip)? {
        return Ok(Some(seal.commit.clone()));
    }
    validate(context, package, &policy)?;
    if foreseen.is_none() {
        let merged = replay(context, &seal.base, &seal.tree, tip)?;
        if merged.conflicts.is_empty() {
            let draft = context.repo.record_commit(&merged.tree, Some(tip), "A rehearsal of a landing")?;
            context.repo.rehearse(&step(context, package, seal, tip, &draft)?)?;
        }
        context.progress.step(&format!("{}: testing it on {} as it is now", package.id(), package.record.target));
    }

    let pool = context.workspace().pool(package.record.is_in_place())?;
    let mut worktree = PackageWorktree::open(context, &pool, package)?;
    let retest = Retest { context, policy: &policy, seal, patch: &Patch::of(seal), foreseen };
    let conclusion = retest.on(Base { commit: tip.clone(), built_on: BTreeMap::new() }, package, &mut worktree)?;
    match conclusion {
        Conclusion::Passed { seal, .. } => Ok(seal.map(|seal| seal.commit)),
        Conclusion::Failed(findings) => {
            let line = format!("not landed: it does not pass on {} as that is now", package.record.target);
            transition_in(&worktree, package, Event::LandingFailed { findings }, &line)?;
            Ok(None)
        }
    }
}

/// Work that was done in place is still in the checkout, where it must not count as being in the way.
fn step<'a>(
    context: &'a Context,
    package: &'a Package,
    seal: &Seal,
    old: &'a CommitId,
    new: &'a CommitId,
) -> Result<Advance<'a>> {
    let mut already_there = None;
    if package.record.is_in_place() {
        let sealed = context.repo.changes(&seal.base, &seal.tree)?;
        let dirty = context.repo.uncommitted(&context.home, &[])?;
        let mut changes = context.repo.changes(old, new)?;
        changes.retain(|change| dirty.contains_key(&change.path) && sealed.contains(change));
        already_there = Some((context.home.as_path(), changes));
    }
    Ok(Advance { branch: &package.record.target, old, new, already_there })
}
