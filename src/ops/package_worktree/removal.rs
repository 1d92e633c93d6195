//! A worktree that the user removes while its package is open. The last attempt stands in for it.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use super::PackageWorktree;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::interrupt;
use crate::worktree::rescue::rescue;

impl PackageWorktree<'_> {
    /// Runs an agent's `work`. If the worktree is removed meanwhile, it is made anew and the work starts over, once.
    pub fn outlasting_removal<T>(
        &mut self,
        package: &mut Package,
        work: impl Fn(&Self, &mut Package) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..2 {
            // An agent that goes on writing may make the folder again. While this one is open, none gets its number.
            let folder = self.pooled.as_ref().and_then(|pooled| File::open(&pooled.path).ok());
            let result = work(self, package);
            let number_now = self.path().metadata().ok().map(|data| data.ino());
            if folder.is_none_or(|folder| folder.metadata().ok().map(|data| data.ino()) == number_now) {
                return result;
            }
            if let Some(pooled) = &mut self.pooled {
                if let Some(saved) = pooled.state.saved.as_ref().filter(|_| pooled.path.is_dir()) {
                    rescue(self.context.workspace(), self.pool, pooled, saved)?;
                }
                pooled.remove(self.pool)?;
            }
            self.forget(package);
            // Its conversation tells of edits that have gone.
            package.record.work.session = None;
            self.context.store.save(&mut package.record)?;
            interrupt::check()?;
            self.ensure_checked_out(package)?;
            package.record.work.watch = Some(self.watch(&package.record)?);
            self.context.store.save(&mut package.record)?;
        }
        let id = package.id();
        let hint = format!("stop whatever removes it, then run `git dual run {id}`; this used no correction round");
        Err(Error::new(
            Kind::NoWorktree,
            format!("{id}'s worktree was removed twice while its agent was at work"),
            hint,
        ))
    }

    pub(super) fn forget_if_removed(&mut self, package: &mut Package) {
        if self.pooled.as_ref().is_some_and(|pooled| !pooled.path.is_dir()) {
            self.forget(package);
        }
    }

    pub(super) fn forget(&mut self, package: &mut Package) {
        let Some(path) = package.worktree() else { return };
        let id = package.id();
        self.context.progress.warn(&format!("{} has gone; {id} goes on from its last attempt", path.display()));
        package.record.work.place = None;
        package.record.work.watch = None;
        self.pooled = None;
    }
}
