//! What holds a package up that is none of its own state. It is worked out when asked for, so it is never stale.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, conflicts, locking};
use crate::config::CONFIG_FILE;
use crate::lifecycle::{Action, Lane, State};
use crate::model::Id;
use crate::store::{Lease, Package, Packages, SeenJob};
use crate::sys::error::Result;

/// All packages, as `status` shows them.
pub fn overview(context: &Context) -> Result<Packages> {
    let mut packages = context.packages()?;
    explain(context, &mut packages)?;
    Ok(packages)
}

/// Gives a reason to those that other packages bear on. Returns those that wait for one.
pub fn explain(context: &Context, packages: &mut Packages) -> Result<BTreeSet<Id>> {
    let leases = context.store.leases()?;
    let mut reasons = BTreeMap::new();
    let mut waiting = BTreeSet::new();
    for (id, package) in packages.iter().filter(|(_, package)| package.substitute_target.is_none()) {
        if let Some(reason) = wait_of(package, packages, &leases) {
            reasons.insert(*id, reason);
            waiting.insert(*id);
        } else if package.reason().is_none()
            && let Some(reason) = conflicts::describe(package, packages)
        {
            reasons.insert(*id, reason);
        }
    }
    for (id, reason) in reasons {
        packages.entry(id).and_modify(|package| package.stall_reason = Some(reason));
    }
    add_jobs(context, packages.values_mut())?;
    Ok(waiting)
}

/// Tells each package which of its jobs are out on other machines.
pub fn add_jobs<'a>(context: &Context, packages: impl IntoIterator<Item = &'a mut Package>) -> Result<()> {
    let mut by_uid: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for job in context.store.jobs()?.into_iter().filter(|job| !job.is_spent()) {
        let is_awaited = context.dispatch().is_awaited(&job);
        by_uid.entry(job.uid.clone()).or_default().push(SeenJob { job, is_awaited });
    }
    for package in packages {
        package.jobs = by_uid.remove(&package.record.uid).unwrap_or_default();
    }
    Ok(())
}

fn wait_of(package: &Package, packages: &Packages, leases: &BTreeMap<Id, Lease>) -> Option<String> {
    let id = package.id();
    if !matches!(package.lane(), Lane::Backlog | Lane::Review) {
        return None;
    }
    let mut needs = package.brief.depends_on.iter().filter_map(|need| packages.get(need));
    if let Some(need) = needs.find(|need| matches!(need.lane(), Lane::Blocked | Lane::Cancelled)) {
        return Some(format!("{id} waits for {}, which is {}", need.id(), need.lane()));
    }
    if package.lane() != Lane::Backlog || package.record.life.is_by_hand() {
        return None;
    }
    let is_in_the_way = |lease: &Lease| !lease.has_expired() && lease.scope.overlaps(&package.brief.scope);
    let (holder, _) = leases.iter().find(|(other, lease)| **other != id && is_in_the_way(lease))?;
    Some(format!("{id} waits for {holder}, which holds a lease on its write scope"))
}

/// What the package's own surroundings say: its target, its worktree, its runner and its lease.
pub(super) fn stall_reason(context: &Context, package: &Package) -> Option<String> {
    let id = package.id();
    let record = &package.record;
    if let Some(substitute) = &package.substitute_target
        && package.next_action() == Action::Retarget
    {
        return Some(format!(
            "its target, the branch {}, has gone; `git dual reopen {id}` makes {substitute} its target, \
             and `target` in {CONFIG_FILE} sets one for all packages",
            record.target
        ));
    }
    if !package.lane().is_under_way() || locking::is_busy(context, id) {
        return None;
    }
    if package.worktree().is_some_and(|path| !path.is_dir()) {
        return Some("its worktree has gone; it goes on from its last attempt".into());
    }
    if record.life.note().is_some() {
        return None;
    }
    // The record may have been read just before its writer finished.
    let is_as_read = || context.store.record(id).is_ok_and(|now| now.is_some_and(|now| now.life == record.life));
    if *record.life.state() == State::Working && !record.life.is_by_hand() && is_as_read() {
        return Some(
            "interrupted: the command that ran it has ended; its work is kept; `git dual run` resumes it".into(),
        );
    }
    let has_expired = package.lease.as_ref().is_some_and(Lease::has_expired);
    has_expired.then(|| format!("its lease has expired; `git dual renew {id}` extends it"))
}
