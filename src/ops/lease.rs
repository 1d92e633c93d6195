//! A package enters `doing` only with a lease on its write scope, and no two leases overlap.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::Context;
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::store::package::graph;
use crate::store::{Lease, Package, Store};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::text;

const LONGEST_BEAT: Duration = Duration::from_secs(60);

impl Context<'_> {
    /// Takes or extends the lease, or fails as [`Kind::Waiting`] with no other lease touched.
    pub fn take_lease(&self, package: &mut Package, owner: &str) -> Result<()> {
        let id = package.id();
        let scope = &package.brief.scope;
        let _lock = Lock::take(&self.repo.lock_file("leases"))?;
        let mut displaced = Vec::new();
        for (other, lease) in
            self.store.leases()?.into_iter().filter(|(other, lease)| *other != id && lease.scope.overlaps(scope))
        {
            // While a command works on a package its lease holds, whatever the clock says.
            let idle = self.lock_if_idle(other)?.ok_or_else(|| waiting(id, other, &lease))?;
            // A holder that waits for this very package could never finish first.
            let holder = self.catalog().find(other)?.filter(|holder| holder.lane().is_under_way());
            if let Some(holder) = holder.as_ref().filter(|_| !lease.has_expired())
                && !graph(&self.related(holder)?).dependants_of(id).contains(&other)
            {
                return Err(waiting(id, other, &lease));
            }
            displaced.push((other, holder, idle));
        }
        for (other, holder, _idle) in displaced {
            if let Some(mut holder) = holder.filter(|holder| holder.lane() == Lane::Doing) {
                let reason = format!("its lease went to {id}; its work is kept");
                self.progress.warn(&format!("{other}: {reason}"));
                holder.record.move_to(Lane::Backlog, Some(reason.clone()))?;
                self.record(&holder, &reason)?;
            }
            self.store.end_lease(other)?;
        }
        self.store.grant_lease(id, owner, scope, self.lease_term())?;
        package.lease = self.store.leases()?.remove(&id);
        package.record.owner = owner.to_owned();
        Ok(())
    }

    /// Back to `doing`, or to the backlog until the package that holds its scope is through.
    pub fn resume(&self, package: &mut Package) -> Result<()> {
        match self.take_lease(package, &package.record.owner.clone()) {
            Ok(()) => package.record.move_to(Lane::Doing, None),
            Err(fault) if fault.kind == Kind::Waiting => {
                self.store.end_lease(package.id())?;
                self.progress.warn(&fault.message);
                package.record.move_to(Lane::Backlog, None)
            }
            Err(fault) => Err(fault),
        }
    }

    /// Keeps the lease from expiring while `work` runs, and gives it a full term afterwards.
    pub fn renewing<T>(&self, id: Id, work: impl FnOnce() -> T) -> T {
        let term = self.lease_term();
        let store = Store::new(&self.repo.state_dir());
        let (alive, beat) = mpsc::channel::<()>();
        // A failed renewal costs nothing: the package's lock protects the lease too.
        let result = std::thread::scope(|threads| {
            threads.spawn(move || {
                while beat.recv_timeout(LONGEST_BEAT.min(term / 3)) == Err(RecvTimeoutError::Timeout) {
                    let _ = store.extend_lease(id, term);
                }
            });
            let _alive = alive;
            work()
        });
        let _ = self.store.extend_lease(id, term);
        result
    }

    fn lease_term(&self) -> Duration {
        Duration::from_secs(self.config.lease_seconds.get().into())
    }
}

/// `renew`. It takes no package lock, so it works beside an open `shell`.
pub fn renew(context: &Context, id: Id) -> Result<Package> {
    context.refuse_under_guard()?;
    let mut package = context.package(id)?;
    if !package.lane().is_under_way() {
        return Err(package.wrong_lane("renew the lease of"));
    }
    let owner = package.record.owner.clone();
    context.take_lease(&mut package, &owner)?;
    context.package(id)
}

fn waiting(id: Id, holder: Id, lease: &Lease) -> Error {
    let scope = text::some_of(lease.scope.patterns(), 3);
    Error::new(
        Kind::Waiting,
        format!("{id} waits for {holder}, which holds a lease on {scope} (owner: {})", lease.owner),
        format!("finish, block or cancel {holder}; unless it is renewed, the lease ends at {:.0}", lease.expires),
    )
}
