//! Where a package's files are, and how they become an attempt. Nothing is reset before git has a copy of it.

pub mod hidden_sources;
mod imports;
mod in_place;
mod removal;

use std::path::{Path, PathBuf};

use super::base::{Base, conflict_findings, replay};
use super::{Context, scrub};
use crate::exec::Owner;
use crate::guard::{Watch, WatchedPlace};
use crate::model::{Change, CommitId, Finding, GuardLevel, TreeId, Treeish};
use crate::rules::manifests;
use crate::store::{Attempt, Location, Package, Record};
use crate::sys::error::Result;
use crate::verify::delta;
use crate::worktree::rescue::{rescue, undo_submodule_edits};
use crate::worktree::witness::Witness;
use crate::worktree::{Pool, PooledWorktree};

pub struct PackageWorktree<'a> {
    pub context: &'a Context<'a>,
    pub pool: &'a Pool<'a>,
    /// `None` in place, and when the package has no worktree now.
    pub pooled: Option<PooledWorktree<'a>>,
    /// Present once this command has let a worker into the user's checkout.
    pub(super) witness: Option<Witness>,
}

impl<'a> PackageWorktree<'a> {
    /// A worktree that has gone is forgotten. The last attempt stands in for it.
    pub fn open(context: &'a Context<'a>, pool: &'a Pool<'a>, package: &mut Package) -> Result<Self> {
        let owner = Some(package.id().to_string());
        let is_ours = |path: &&PathBuf| pool.owns(path) && pool.state(path).is_none_or(|state| state.owner == owner);
        let pooled = package.worktree().filter(is_ours).map(|path| pool.open(path)).transpose()?;
        let mut worktree = Self { context, pool, pooled, witness: None };
        if worktree.pooled.is_none() {
            worktree.forget(package);
        }
        // After `clean`, only a landed commit holds the attempt, and the user may have dropped that since.
        if package.record.work.place.is_none() {
            package.record.work.attempt.take_if(|attempt| !context.repo.has_tree(&attempt.tree));
        }
        worktree.finish_switch(package)?;
        Ok(worktree)
    }

    /// After a kill in the middle of [`Self::switch`], the files go back to the attempt that the record names.
    fn finish_switch(&mut self, package: &mut Package) -> Result<()> {
        let tree = self
            .pooled
            .as_ref()
            .filter(|pooled| pooled.state.switching)
            .map(|_| self.tree(&package.record))
            .transpose()?;
        let (Some(tree), Some(pooled)) = (tree, &mut self.pooled) else { return Ok(()) };
        rescue(self.context.workspace(), self.pool, pooled, &tree)?;
        pooled.reset(self.pool, package.record.base()?, &tree, true)?;
        self.context.workspace().copy_files(&self.context.config.worktree, pooled, &tree)?;
        hidden_sources::restore(self.context, &package.record, &pooled.path)?;
        package.record.work.watch = None;
        self.context.store.save(&mut package.record)?;
        pooled.state.switching = false;
        pooled.save()
    }

    /// Changes the worktree's files from `from` to `to`, and saves the record that goes with `to`.
    fn switch(&mut self, record: &mut Record, from: &TreeId, to: &TreeId, is_new_base: bool) -> Result<()> {
        let Some(pooled) = &mut self.pooled else { return Ok(()) };
        pooled.state.switching = true;
        pooled.save()?;
        pooled.switch(from, to)?;
        if is_new_base {
            pooled.fill_submodules(to, self.pool.home, self.pool.keep)?;
            pooled.restore_git_state(record.base()?, record.base()?)?;
        }
        self.context.store.save(record)?;
        pooled.state.saved =
            pooled.state.saved.take().map(|saved| if saved == *from || is_new_base { to.clone() } else { saved });
        pooled.state.switching = false;
        pooled.save()
    }

    pub fn path(&self) -> &Path {
        self.pooled.as_ref().map_or(&self.context.home, |pooled| &pooled.path)
    }

    /// Gives the package a worktree with its last attempt or its base in it, unless it has one.
    pub fn ensure_checked_out(&mut self, package: &mut Package) -> Result<()> {
        let context = self.context;
        let repo = &self.context.repo;
        let base = package.record.base()?.clone();
        if let Some(pooled) = &self.pooled {
            return pooled.restore_git_state(&base, &base);
        }
        let mut pooled = self.claim(package)?;
        let tree = self.tree(&package.record)?;
        pooled.state.switching = false;
        let just_snapshotted = pooled.state.saved.is_some();
        pooled.reset(self.pool, &base, &tree, just_snapshotted)?;

        let policy = context.policy_for(&package.record.target)?;
        context.workspace().copy_files(&policy.worktree, &pooled, &tree)?;
        context.workspace().link_siblings(&policy, &pooled.path)?;
        let mut after = tree.clone();
        package.record.work.setup_made.clear();
        if !policy.worktree.setup.is_empty() {
            let owner = Owner::package(package.id(), &package.record.uid);
            // On an attempt, a failure may be the very thing that the agent is to fix.
            if let Some(failed) =
                context.sandbox()?.set_up_for_work(self.pool, &policy, &mut pooled, &base, &tree, &owner)?
                && tree == repo.tree_of(&base)?
            {
                return Err(failed.setup_error());
            }
            after = pooled.snapshot(&tree)?;
            let made = pooled.extras(&self.pool.private)?;
            package.record.work.setup_made = made.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        }
        hidden_sources::restore(context, &package.record, &pooled.path)?;
        package.record.work.setup_wrote = repo.changes(&tree, &after)?;
        package.record.work.setup_wrote.retain(|change| change.path.to_str().is_some());
        package.record.work.place = Some(Location::Worktree(pooled.path.clone()));
        self.pooled = Some(pooled);
        Ok(())
    }

    /// What was left in it is rescued. One that lacks the checkout's name makes way for one that has it.
    fn claim(&self, package: &Package) -> Result<PooledWorktree<'a>> {
        loop {
            let mut pooled = self.pool.claim(&package.id().to_string())?;
            if let Some(saved) = &pooled.state.saved {
                rescue(self.context.workspace(), self.pool, &pooled, saved)?;
            }
            if !self.pool.is_outdated(&pooled.path) {
                return Ok(pooled);
            }
            pooled.remove(self.pool)?;
        }
    }

    pub fn give_to_person(&mut self, package: &mut Package) -> Result<()> {
        package.record.work.ever_manual = true;
        self.pooled.as_mut().map_or(Ok(()), |pooled| {
            pooled.state.given = true;
            pooled.save()
        })
    }

    pub fn watch(&self, record: &Record) -> Result<Watch> {
        let worker = self.pooled.as_ref().map_or(WatchedPlace::InPlace, WatchedPlace::InPool);
        self.context.sandbox()?.watch(self.pool, worker, record.work.guard.unwrap_or(GuardLevel::Watch))
    }

    /// Ends the watch and stores the files as an attempt. Returns what stops the files from becoming one.
    pub fn snapshot_attempt(&mut self, package: &mut Package) -> Result<Vec<Finding>> {
        let Some(base) = package.record.work.base.clone() else { return Ok(Vec::new()) };
        self.forget_if_removed(package);
        if let Some(before) = package.record.work.watch.take() {
            let after = self.watch(&package.record)?;
            package.record.work.guard_findings.extend(before.compare(&after));
            if let Some(pooled) = self.pooled.as_ref().filter(|_| before.worktree_differs(&after)) {
                // The agent may have committed its work and then moved away from it.
                if let Some(head) = pooled.head().filter(|head| *head != base) {
                    self.context.repo.keep("rescued", &head)?;
                }
                pooled.restore_git_state(&base, &base)?;
            }
            if package.record.life.is_by_hand() {
                package.record.work.watch = Some(self.watch(&package.record)?);
            }
        }
        if let Some(pooled) = &mut self.pooled {
            let files = pooled.snapshot(&base)?;
            let tree = self.context.repo.without(&files, &not_the_agents(self.context, package, &base, &files)?)?;
            keep_attempt(self.context, &mut package.record, &tree)?;
            let record = &package.record;
            let is_new = |path: &Path| {
                record.work.hidden_sources.iter().any(|hidden| hidden.path == path)
                    || !record.work.setup_made.iter().any(|made| path.starts_with(made))
            };
            let hidden = hidden_sources::find(self.context, pooled, &self.pool.private, &base, &files, &is_new)?;
            hidden_sources::keep(self.context, &mut package.record, &pooled.path, hidden)?;
            pooled.state.saved = Some(files);
            pooled.save()?;
            package.record.work.guard_findings.extend(undo_submodule_edits(
                self.context.workspace(),
                self.pool,
                pooled,
                &base,
            )?);
        } else if let Some(Location::InPlace(place)) = package.record.work.place.clone() {
            return self.snapshot_in_place(package, &base, place);
        }
        Ok(Vec::new())
    }

    /// The last attempt's tree, or the base's.
    pub fn tree(&self, record: &Record) -> Result<TreeId> {
        record
            .work
            .attempt
            .as_ref()
            .map_or_else(|| self.context.repo.tree_of(record.base()?), |attempt| Ok(attempt.tree.clone()))
    }

    /// Makes the change from tree `from` to tree `to` in the files too, unless they were edited there meanwhile.
    pub fn apply(&mut self, package: &mut Package, from: &TreeId, to: &TreeId) -> Result<()> {
        self.forget_if_removed(package);
        let checkout = package.record.is_in_place().then(|| self.checkout(package)).transpose()?;
        let Some(worktree) = checkout.as_ref().or(self.pooled.as_deref()) else { return Ok(()) };
        let files = worktree.snapshot(from)?;
        let merged = self.context.repo.replay(from, to, &files)?;
        if !merged.conflicts.is_empty() {
            return Ok(());
        }
        if let (Some(checkout), Some(Location::InPlace(place))) = (&checkout, &mut package.record.work.place) {
            checkout.switch(&files, &merged.tree)?;
            place.seen = self.context.repo.replay(from, to, &place.seen)?.tree;
            self.context.repo.save_checkout_ref(&package.record.id.to_string(), &place.seen)?;
        }
        self.switch(&mut package.record, &files, &merged.tree, false)
    }

    /// Puts the collected work on a new base, and returns its conflicts.
    pub fn move_onto(&mut self, package: &mut Package, base: Base) -> Result<Vec<Finding>> {
        let old = package
            .record
            .work
            .base
            .clone()
            .map(|commit| self.tree(&package.record).map(|tree| (commit, tree)))
            .transpose()?;
        let mut conflicts = Vec::new();
        package.record.work.base = Some(base.commit.clone());
        package.record.work.built_on = base.built_on;
        if let Some((old_base, old_tree)) = old {
            let merged = replay(self.context, &old_base, &old_tree, &base.commit)?;
            conflicts = conflict_findings(self.context, &merged, &old_base, &base.commit, &package.record.target);
            package.record.work.guard_findings.extend(conflicts.iter().cloned());
            keep_attempt(self.context, &mut package.record, &merged.tree)?;
            if let Some(review) = &mut package.record.work.review {
                review.carry(&old_tree, &merged.tree);
            }
            if let Some(files) = self.pooled.as_ref().map(|pooled| pooled.snapshot(&old_base)).transpose()? {
                package.record.work.watch = None;
                self.switch(&mut package.record, &files, &merged.tree, true)?;
            } else if !conflicts.is_empty() {
                // Conflict markers do not belong in the user's checkout, so the package moves to a worktree.
                package.record.work.place = None;
            }
        }
        Ok(conflicts)
    }

    /// Hands the worktree back to the pool. It is reset only when another package takes it.
    pub fn release(&mut self, package: &mut Package) -> Result<()> {
        package.record.work.watch = None;
        match &mut package.record.work.place {
            Some(Location::InPlace(place)) => self.close(place)?,
            place => *place = None,
        }
        self.context.store.save(&mut package.record)?;
        self.pooled.take().map_or(Ok(()), |mut pooled| {
            pooled.state.owner = None;
            pooled.save()
        })
    }

    /// What the agent made that git ignores, so that the gates never see it.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let present = self.pooled.as_ref().filter(|pooled| pooled.path.is_dir());
        present.map_or(Ok(Vec::new()), |pooled| pooled.extras(&self.pool.private))
    }
}

/// Stores `tree` as an attempt, unless it is the last one already, and returns its commit. Its ref holds no secret.
pub fn keep_attempt(context: &Context, record: &mut Record, tree: &TreeId) -> Result<CommitId> {
    let base = record.base()?.clone();
    let is_the_same = |last: &&Attempt| last.tree == *tree && last.base == base && context.repo.has_tree(&last.commit);
    if let Some(last) = record.work.attempt.as_ref().filter(is_the_same) {
        return Ok(last.commit.clone());
    }
    let repo = &context.repo;
    let message = format!("{}: an attempt in round {}", record.id, record.life.round());
    let owner = attempt_trailer(&record.uid);
    let commit = repo.record_commit(tree, Some(&base), &format!("{message}\n\n{owner}"))?;
    let kept = match scrub::without_secrets(repo, &base, tree)? {
        Some(clean) => {
            repo.record_commit(&clean, Some(&base), &format!("{message}, with its secrets redacted\n\n{owner}"))?
        }
        None => commit.clone(),
    };
    let number = repo.keep(&record.id.to_string(), &kept)?;
    record.work.attempt = Some(Attempt { number, commit: commit.clone(), tree: tree.clone(), base });
    Ok(commit)
}

/// Tells whose an attempt is, since another package may have had the same number.
pub fn attempt_trailer(uid: &str) -> String {
    format!("Attempt-Of: {uid}")
}

/// What the set-up wrote, copies of the user's files, and a lock file that merely running a tool has made.
pub fn not_the_agents(
    context: &Context,
    package: &Package,
    before: &dyn Treeish,
    files: &TreeId,
) -> Result<Vec<Change>> {
    let changes = context.repo.changes(before, files)?;
    let copied = context.workspace().copied_files(&context.config.worktree)?;
    let scope = package.brief.scope.matcher();
    let is_stray = |change: &&Change| {
        let stray_lock = manifests::is_lock(&change.path) && !delta::in_scope(&change.path, &scope, &changes);
        (change.old.is_none() && (stray_lock || copied.contains(&change.path)))
            || package.record.work.setup_wrote.contains(change)
    };
    Ok(changes.iter().filter(is_stray).cloned().collect())
}
