//! One command at a time works on a package. A person's `block`, `cancel` or `reopen` stops that work and goes first.

use std::path::PathBuf;
use std::time::Duration;

use super::Context;
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::{self, Lock};
use crate::sys::process::interrupt::Listening;

/// Others take the lock for a moment, to move a lane or to see whether it is free.
const PATIENCE: Duration = Duration::from_secs(2);
/// Enough for a holder to end its processes and store their work.
const STOPPING: Duration = Duration::from_secs(60);

pub struct PackageGuard {
    _listening: Listening,
    _lock: Lock,
}

impl Context<'_> {
    /// Takes the package's lock, and reads it as it is under that lock.
    pub fn hold(&self, id: Id) -> Result<(Package, PackageGuard)> {
        self.refuse_under_guard()?;
        if self.store.record(id)?.is_none() {
            self.package(id)?;
        }
        lock::wait_for(|| Ok((!Lock::is_taken(&self.stop_request(id))).then_some(())))?;
        self.held(id, Lock::within(&self.package_lock(id), PATIENCE)?)
    }

    /// As [`Self::hold`], for a step that was chosen when the package was in `lane`, and is void if it has moved since.
    pub fn hold_in(&self, id: Id, lane: Option<Lane>) -> Result<(Package, PackageGuard)> {
        let (package, held) = self.hold(id)?;
        if lane.is_some_and(|lane| lane != package.lane() || package.is_with_a_person()) {
            return Err(package.wrong_lane("go on with"));
        }
        Ok((package, held))
    }

    /// As [`Self::hold`], and whoever is at work on it stops first. `refuse` is asked before that, and after.
    pub fn stop_and_lock(&self, id: Id, refuse: impl Fn(&Package) -> Option<Error>) -> Result<(Package, PackageGuard)> {
        self.refuse_under_guard()?;
        refuse(&self.package(id)?).map_or(Ok(()), Err)?;
        let request = Lock::wait(&self.stop_request(id))?;
        let lock = Lock::within(&self.package_lock(id), STOPPING)?;
        drop(request);
        let (package, held) = self.held(id, lock)?;
        refuse(&package).map_or(Ok((package, held)), Err)
    }

    /// The lock of a package that nobody is at work on.
    pub fn lock_if_idle(&self, id: Id) -> Result<Option<Lock>> {
        Lock::within(&self.package_lock(id), Duration::from_millis(20))
    }

    pub fn is_busy(&self, id: Id) -> bool {
        Lock::is_taken(&self.package_lock(id))
    }

    fn held(&self, id: Id, lock: Option<Lock>) -> Result<(Package, PackageGuard)> {
        let lock = lock.ok_or_else(|| {
            let hint = format!("wait for it, or stop it with `git dual block {id} --why …`; leave a shell with `exit`");
            Error::new(Kind::Busy, format!("another git dual is working on {id}"), hint)
        })?;
        self.learn_secrets();
        let mut package = self.package(id)?;
        super::scrub::fall_back_on_copy(&self.repo, &mut package.record)?;
        super::ledger::note(self, [&package])?;
        if package.is_newly_void {
            self.record(&package, "its pass is void, because its brief was edited")?;
        }
        Ok((package, PackageGuard { _listening: Listening::to(self.stop_request(id)), _lock: lock }))
    }

    fn package_lock(&self, id: Id) -> PathBuf {
        self.repo.lock_file(&id.to_string())
    }

    fn stop_request(&self, id: Id) -> PathBuf {
        self.package_lock(id).with_extension("stop")
    }
}
