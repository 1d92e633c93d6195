//! A package enters `doing` only with a lease on its write scope, and no two leases overlap.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::package::graph;
use super::{Package, Project};
use crate::board::{Board, Lane, Lease};
use crate::error::{Error, Kind, Result};
use crate::lock::Lock;
use crate::plan::Id;
use crate::text;

const LONGEST_BEAT: Duration = Duration::from_secs(60);

impl Project<'_> {
    /// Takes or extends the lease, or fails as [`Kind::Waiting`] with no other lease touched.
    pub fn take_lease(&self, package: &mut Package, owner: &str) -> Result<()> {
        let (id, scope) = (package.id(), &package.brief.scope);
        let _turn = Lock::take(&self.repo.lock_file("leases"))?;
        let mut displaced = Vec::new();
        for (other, lease) in
            self.board.leases()?.into_iter().filter(|(other, lease)| *other != id && lease.scope.overlaps(scope))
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
            self.board.end_lease(other)?;
        }
        self.board.grant_lease(id, owner, scope, self.lease_term())?;
        package.lease = self.board.leases()?.remove(&id);
        package.record.owner = owner.to_owned();
        Ok(())
    }

    /// Back to `doing`, or to the backlog until the package that holds its scope is through.
    pub fn resume(&self, package: &mut Package) -> Result<()> {
        match self.take_lease(package, &package.record.owner.clone()) {
            Ok(()) => package.record.move_to(Lane::Doing, None),
            Err(fault) if fault.kind == Kind::Waiting => {
                self.board.end_lease(package.id())?;
                self.progress.warn(&fault.message);
                package.record.move_to(Lane::Backlog, None)
            }
            Err(fault) => Err(fault),
        }
    }

    /// Keeps the lease from expiring while `work` runs, and gives it a full term afterwards.
    pub fn renewing<T>(&self, id: Id, work: impl FnOnce() -> T) -> T {
        let (term, board) = (self.lease_term(), Board::new(&self.repo.state_dir()));
        let (alive, beat) = mpsc::channel::<()>();
        // A failed renewal costs nothing: the package's lock protects the lease too.
        let result = std::thread::scope(|threads| {
            threads.spawn(move || {
                while beat.recv_timeout(LONGEST_BEAT.min(term / 3)) == Err(RecvTimeoutError::Timeout) {
                    let _ = board.extend_lease(id, term);
                }
            });
            let _alive = alive;
            work()
        });
        let _ = self.board.extend_lease(id, term);
        result
    }

    fn lease_term(&self) -> Duration {
        Duration::from_secs(self.config.lease_seconds.get().into())
    }
}

/// `renew`. It takes no package lock, so it works beside an open `shell`.
pub fn renew(project: &Project, id: Id) -> Result<Package> {
    project.refuse_under_guard()?;
    let mut package = project.package(id)?;
    if !package.lane().is_under_way() {
        return Err(package.wrong_lane("renew the lease of"));
    }
    let owner = package.record.owner.clone();
    project.take_lease(&mut package, &owner)?;
    project.package(id)
}

fn waiting(id: Id, holder: Id, lease: &Lease) -> Error {
    let scope = text::some_of(lease.scope.patterns(), 3);
    Error::new(
        Kind::Waiting,
        format!("{id} waits for {holder}, which holds a lease on {scope} (owner: {})", lease.owner),
        format!("finish, block or cancel {holder}; unless it is renewed, the lease ends at {:.0}", lease.expires),
    )
}
