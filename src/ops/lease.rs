//! A package enters `doing` only with a lease on its write scope, and no two leases overlap.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::catalog::{self, Catalog};
use super::transition::transition;
use super::{Context, locking};
use crate::lifecycle::{Event, Lane};
use crate::model::Id;
use crate::store::package::graph;
use crate::store::{Lease, Package, Store};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::text;

const LONGEST_BEAT: Duration = Duration::from_secs(60);

/// Takes or extends the lease, or fails as [`Kind::Waiting`] with no other lease touched.
pub fn take(context: &Context, package: &mut Package, owner: &str) -> Result<()> {
    let id = package.id();
    let scope = &package.brief.scope;
    let _lock = Lock::take(&context.repo.lock_file("leases"))?;
    let mut displaced = Vec::new();
    for (other, lease) in
        context.store.leases()?.into_iter().filter(|(other, lease)| *other != id && lease.scope.overlaps(scope))
    {
        // While a command works on a package its lease holds, whatever the clock says.
        let idle = locking::lock_if_idle(context, other)?.ok_or_else(|| waiting(id, other, &lease))?;
        // A holder that waits for this very package could never finish first.
        let holder = Catalog::new(context).find(other)?.filter(|holder| holder.lane().is_under_way());
        if let Some(holder) = holder.as_ref().filter(|_| !lease.has_expired())
            && !graph(&catalog::related(context, holder)?).dependants_of(id).contains(&other)
        {
            return Err(waiting(id, other, &lease));
        }
        displaced.push((other, holder, idle));
    }
    for (other, holder, _idle) in displaced {
        if let Some(mut holder) = holder.filter(|holder| holder.lane() == Lane::Doing) {
            let line = format!("its lease went to {id}; its work is kept");
            context.progress.warn(&format!("{other}: {line}"));
            transition(context, &mut holder, Event::LeaseLost { to: id }, &line)?;
        }
        context.store.end_lease(other)?;
    }
    context.store.grant_lease(id, owner, scope, lease_term(context))?;
    package.lease = context.store.leases()?.remove(&id);
    package.record.work.owner = owner.to_owned();
    Ok(())
}

/// Keeps the lease from expiring while `work` runs, and gives it a full term afterwards.
pub fn renewing<T>(context: &Context, id: Id, work: impl FnOnce() -> T) -> T {
    let term = lease_term(context);
    let store = Store::new(&context.repo.state_dir());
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
    let _ = context.store.extend_lease(id, term);
    result
}

fn lease_term(context: &Context) -> Duration {
    Duration::from_secs(context.config.lease_seconds.get().into())
}

/// `false` if another package holds its scope. It then waits in the backlog until that one is through.
pub fn try_take(context: &Context, package: &mut Package) -> Result<bool> {
    match take(context, package, &package.record.work.owner.clone()) {
        Ok(()) => Ok(true),
        Err(err) if err.kind == Kind::Waiting => {
            context.store.end_lease(package.id())?;
            context.progress.warn(&err.message);
            Ok(false)
        }
        Err(err) => Err(err),
    }
}

/// `renew`. It takes no package lock, so it works beside an open `shell`.
pub fn renew(context: &Context, id: Id) -> Result<Package> {
    context.refuse_under_guard()?;
    let mut package = context.package(id)?;
    if !package.lane().is_under_way() {
        return Err(package.wrong_lane("renew the lease of"));
    }
    let owner = package.record.work.owner.clone();
    take(context, &mut package, &owner)?;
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
