//! One command at a time works on a package. A person's `block`, `cancel` or `reopen` stops that work and goes first.

use std::path::PathBuf;
use std::time::Duration;

use super::{Context, ledger, scrub, transition};
use crate::guard::secrets;
use crate::lifecycle::{Action, Event};
use crate::model::Id;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::{self, Lock};
use crate::sys::process::interrupt::Listening;
use crate::sys::progress;

/// Others take the lock for a moment, to move a lane or to see whether it is free.
const PATIENCE: Duration = Duration::from_secs(2);
/// Enough for a holder to end its processes and store their work.
const STOPPING: Duration = Duration::from_secs(60);

pub struct PackageGuard {
    _listening: Listening,
    _lock: Lock,
}

/// Takes the package's lock, and reads it as it is under that lock.
pub fn lock_package(context: &Context, id: Id) -> Result<(Package, PackageGuard)> {
    context.refuse_under_guard()?;
    if context.store.record(id)?.is_none() {
        context.package(id)?;
    }
    lock::wait_for(|| Ok((!Lock::is_taken(&stop_request(context, id))).then_some(())))?;
    read_under(context, id, Lock::within(&package_lock(context, id), PATIENCE)?)
}

/// As [`lock_package`], for a step that `run` chose, and that is void if another action is due by now.
pub fn lock_for_step(context: &Context, id: Id, chosen: Option<Action>) -> Result<(Package, PackageGuard)> {
    let (package, guard) = lock_package(context, id)?;
    if chosen.is_some_and(|action| action != package.next_action()) {
        return Err(package.wrong_lane("go on with"));
    }
    Ok((package, guard))
}

/// As [`lock_package`], and whoever is at work on it stops first. `check` is asked before that, and after.
pub fn stop_and_lock(
    context: &Context,
    id: Id,
    check: impl Fn(&Package) -> Result<()>,
) -> Result<(Package, PackageGuard)> {
    context.refuse_under_guard()?;
    check(&context.package(id)?)?;
    let request = ask_to_stop(context, id)?;
    let wait = || Lock::within(&package_lock(context, id), STOPPING);
    let lock = progress::if_slow(context.progress, &id.to_string(), "waiting for its work to stop", wait)?;
    drop(request);
    let (package, guard) = read_under(context, id, lock)?;
    check(&package)?;
    Ok((package, guard))
}

/// The lock of a package that nobody is at work on.
pub fn lock_if_idle(context: &Context, id: Id) -> Result<Option<Lock>> {
    Lock::within(&package_lock(context, id), Duration::from_millis(20))
}

pub fn is_busy(context: &Context, id: Id) -> bool {
    Lock::is_taken(&package_lock(context, id))
}

/// For a further thread that works under the package's lock.
pub fn listen_for_a_stop(context: &Context, id: Id) -> Listening {
    Listening::to(stop_request(context, id))
}

/// Stops every thread that works under the package's lock, for as long as the result is held.
pub fn ask_to_stop(context: &Context, id: Id) -> Result<Lock> {
    Lock::wait(&stop_request(context, id))
}

/// Waits for the repository's lock of this name. `who` is shown as waiting if that takes a while.
pub fn wait_for(context: &Context, name: &str, who: &str) -> Result<Lock> {
    let waiting = format!("waiting for the {name} lock, which other work holds");
    progress::if_slow(context.progress, who, &waiting, || Lock::wait(&context.repo.lock_file(name)))
}

fn read_under(context: &Context, id: Id, lock: Option<Lock>) -> Result<(Package, PackageGuard)> {
    let lock = lock.ok_or_else(|| {
        let hint = format!("wait for it, or stop it with `git dual block {id} --why …`; leave a shell with `exit`");
        Error::new(Kind::Busy, format!("another git dual is working on {id}"), hint)
    })?;
    secrets::learn_all(context.workspace());
    if !context.workspace().folders()?.is_settled() {
        context.register_home()?;
        context.workspace().settle_numbers()?;
    }
    let mut package = context.package(id)?;
    scrub::fall_back_on_copy(&context.repo, &mut package.record)?;
    ledger::note(context, [&package])?;
    if package.is_newly_void {
        transition::unseal_dependants(context, id)?;
        let line = "its brief was edited, so it must pass again";
        context.store.save_event(&mut package.record, Event::BriefEdited.kind(), line)?;
    }
    Ok((package, PackageGuard { _listening: listen_for_a_stop(context, id), _lock: lock }))
}

fn package_lock(context: &Context, id: Id) -> PathBuf {
    context.repo.lock_file(&id.to_string())
}

fn stop_request(context: &Context, id: Id) -> PathBuf {
    package_lock(context, id).with_extension("stop")
}
