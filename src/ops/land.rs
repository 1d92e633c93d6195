//! `land`, the merge queue: puts seals on the target branch, dependencies first. The branch only ever gets a tree that has passed.

use std::collections::BTreeMap;

use super::base::{Base, finished_dependencies, replay};
use super::package_worktree::{PackageWorktree, keep_attempt};
use super::verification::{Landing, Ruling, Verification};
use super::{Context, correct, history, inherited, inspect, ledger};
use crate::config::Policy;
use crate::exec::Command;
use crate::git::Advance;
use crate::lifecycle::Lane;
use crate::model::{CommitId, Finding, Id, Seal};
use crate::store::Package;
use crate::store::package::{ID_TRAILER, UID_TRAILER, graph};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::verify::fingerprint;

/// How often the branch may move under a landing before it gives up.
const TRIES: usize = 5;
/// One landing at a time, in all processes, since each would void the test of the others.
const QUEUE_LOCK: &str = "landing";

/// The named packages and what they depend on, or all sealed ones, in the order in which they must land.
pub fn queue(context: &Context, named: &[Id]) -> Result<Vec<Id>> {
    for id in named {
        let package = context.package(*id)?;
        if package.lane() != Lane::Done && !package.is_newly_void {
            return Err(package.wrong_lane("land"));
        }
    }
    let unlanded =
        if named.is_empty() { context.store.unlanded(context.config.target.as_deref())? } else { Vec::new() };
    let packages =
        context.with_dependencies(named.iter().copied().chain(unlanded.iter().map(|(id, _)| *id)).collect(), None)?;
    let is_due = |package: &Package| package.awaits_landing() || package.is_newly_void;
    let all = packages.values().filter(|package| named.is_empty() && is_due(package)).map(Package::id);
    let order = graph(&packages).order_for(named.iter().copied().chain(all))?;
    Ok(order.into_iter().filter(|id| named.contains(id) || is_due(&packages[id])).collect())
}

/// Afterwards the package has landed, or has been sent back. One with nothing to land is left as it is.
pub fn land(context: &Context, id: Id) -> Result<Package> {
    context.refuse_under_guard()?;
    context.repo.require_identity(&context.home)?;
    let _lock = Lock::wait(&context.repo.lock_file(QUEUE_LOCK))?;
    let (mut package, _guard) = context.hold(id)?;
    let Some(seal) = package.record.seal.clone().filter(|_| package.awaits_landing()) else { return Ok(package) };
    if let Some(need) =
        finished_dependencies(&context.related(&package)?, id)?.into_iter().find(|need| need.awaits_landing())
    {
        let message = format!("{id} waits for {}, which has not landed", need.id());
        return Err(Error::new(Kind::Waiting, message, format!("run `git dual land {}`", need.id())));
    }
    if context.repo.branch_tip(&id.branch())?.is_some_and(|tip| tip != seal.commit) {
        context.progress.warn(&format!(
            "{} has moved since the seal; only the seal {} lands",
            id.branch(),
            seal.commit.short()
        ));
    }

    if history::was_dropped(&context.repo, &package.record, &seal, &context.target_tip(&package)?)? {
        return note_as_taken_out(context, package);
    }

    let target = package.record.target.clone();
    for _ in 0..TRIES {
        let tip = context.target_tip(&package)?;
        // It may have been merged by hand since it was read.
        let current = context.package(id)?;
        if !current.awaits_landing() {
            return Ok(current);
        }
        let Some(commit) = tested_on(context, &mut package, &seal, &tip)? else { return context.package(id) };
        refuse_unless_recognised(context, &package, &tip, &commit)?;
        if context.repo.advance(&step(context, &package, &seal, &tip, &commit)?)? {
            let line = format!("landed on {target} as {}", commit.short());
            context.progress.step(&format!("{id}: {line}"));
            let mut landed = Package { landed: Some(commit), ..context.package(id)? };
            landed.record.may_land_again = false;
            ledger::note(context, [&landed])?;
            context.record(&landed, &line)?;
            return Ok(landed);
        }
    }
    Err(Error::new(
        Kind::Busy,
        format!("{target} kept moving while {id} was tested on it"),
        "run `git dual land` again",
    ))
}

/// With this in the ledger, it is read as cancelled until the user reopens it.
fn note_as_taken_out(context: &Context, mut package: Package) -> Result<Package> {
    package.was_taken_out = true;
    package.record.may_land_again = false;
    ledger::note(context, [&package])?;
    let line = format!("not landed: it was merged into {} by hand, and taken out again", package.record.target);
    context.progress.step(&format!("{}: {line}", package.id()));
    context.record(&package, &line)?;
    context.package(package.id())
}

/// A commit that is not found in the history afterwards would be landed over and over.
fn refuse_unless_recognised(context: &Context, package: &Package, tip: &CommitId, commit: &CommitId) -> Result<()> {
    if context.repo.trailers(UID_TRAILER, Some(tip), commit)?.iter().any(|(uid, _)| *uid == package.record.uid) {
        return Ok(());
    }
    let id = package.id();
    let message =
        format!("the message of {id}'s commit {} has no line that starts with {UID_TRAILER}:", commit.short());
    let hint = format!("make your hooks leave that line alone, then run `git dual reopen {id}`");
    Err(Error::new(Kind::CommitFailed, message, hint))
}

/// Another package may have got a check since the seal was made.
fn has_run_all_checks(context: &Context, policy: &Policy, package: &Package) -> Result<bool> {
    let mut due = Command::plan(policy, &package.brief, |_| false)?;
    due.retain(|command| command.required);
    due.extend(inherited::checks(context, policy, package)?);
    if due.is_empty() {
        return Ok(true);
    }
    let receipt = inspect::receipt(context, package)?.unwrap_or_default();
    let ran: Vec<_> = receipt["commands"].as_array().into_iter().flatten().map(|run| &run["command"]).collect();
    Ok(due.iter().all(|check| ran.iter().any(|text| **text == check.text)))
}

/// A commit on `tip` that has passed, or `None` once the package has been sent back.
fn tested_on(context: &Context, package: &mut Package, seal: &Seal, tip: &CommitId) -> Result<Option<CommitId>> {
    let policy = context.policy_for(&package.record.target)?;
    let is_judged_as_before = seal.pin == fingerprint(&policy, &package.brief);
    // With its branch deleted, `git gc` may have taken the seal's commit. Its attempt has the same tree.
    if seal.base == *tip
        && is_judged_as_before
        && context.repo.has_tree(&seal.commit)
        && has_run_all_checks(context, &policy, package)?
    {
        return Ok(Some(seal.commit.clone()));
    }
    context.validate(package, &policy)?;
    let merged = replay(context, &seal.base, &seal.tree, tip)?;
    if merged.conflicts.is_empty() {
        let draft = context.repo.record_commit(&merged.tree, Some(tip), "A rehearsal of a landing")?;
        context.repo.rehearse(&step(context, package, seal, tip, &draft)?)?;
    }
    context.progress.step(&format!("{}: testing it on {} as it is now", package.id(), package.record.target));

    let pool = context.pool(package.record.is_in_place())?;
    let mut workplace = PackageWorktree::open(context, &pool, package)?;
    // An earlier landing that stopped halfway may have left an attempt that was never judged.
    package.record.base = Some(seal.base.clone());
    keep_attempt(context, &mut package.record, &seal.tree)?;
    let built_on: Vec<_> = package.record.built_on.keys().copied().collect();
    let conflicts = workplace.move_onto(package, Base { commit: tip.clone(), built_on: BTreeMap::new() })?;
    package.record.inherited.extend(built_on);
    let since = context.repo.trailers(ID_TRAILER, Some(&seal.base), tip)?;
    package.record.inherited.extend(since.iter().filter_map(|(id, _)| id.parse::<Id>().ok()));
    let landing = Landing { already_waived: is_judged_as_before.then(|| seal.waivers.clone()) };
    let trial = Verification { context, policy: &policy, findings: Vec::new(), landing: Some(landing), verifier: None };
    let ruling = if conflicts.is_empty() { trial.hold(package, &mut workplace)? } else { Ruling::Failed(conflicts) };
    match ruling {
        Ruling::Passed(landing, _) => Ok(landing.map(|landing| landing.commit)),
        Ruling::Failed(findings) => send_back(context, package, &workplace, findings).map(|()| None),
    }
}

fn send_back(
    context: &Context,
    package: &mut Package,
    workplace: &PackageWorktree,
    findings: Vec<Finding>,
) -> Result<()> {
    correct::unseal(context, package)?;
    correct::send_back(context, package, workplace, findings)?;
    let reason = format!("it does not pass on {} as that is now", package.record.target);
    package.record.reason = Some(reason.clone());
    context.record(package, &format!("not landed: {reason}"))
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
