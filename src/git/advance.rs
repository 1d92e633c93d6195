//! Moves a branch forward together with the checkouts that have it, without a stash.
//!
//! The user's unrelated changes stay as they are. If any is in the way, nothing is touched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::diff::set_entries;
use super::journal::{IndexTurn, Journal};
use super::{Git, Repo, linked_git_dir, spelling};
use crate::model::{Change, CommitId, Treeish};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::sys::lock::{self, Lock};
use crate::text;

pub struct Advance<'a> {
    pub branch: &'a str,
    pub old: &'a CommitId,
    pub new: &'a CommitId,
    /// A checkout, and changes that its files already hold because the work was done there.
    pub already_there: Option<(&'a Path, Vec<Change>)>,
}

const UNFINISHED: &[&str] = &["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
const FRESH: Duration = Duration::from_secs(10);
/// Git writes `HEAD` just after it has released the index.
const HEAD_FOLLOWS: Duration = Duration::from_millis(100);
pub(super) const CHECKOUTS_LOCK: &str = "checkouts";

impl Repo {
    /// Returns `false`, with nothing touched, if the branch is no longer at `old` or a checkout is changing branches.
    ///
    /// The files change first, since that takes longest and may fail. The branch and the indexes then move at once.
    pub fn advance(&self, step: &Advance) -> Result<bool> {
        self.let_checkouts_settle()?;
        let _unwatched = Lock::take(&self.lock_file(CHECKOUTS_LOCK))?;
        let _lock = self.lock()?;
        self.finish_noted_landing()?;
        let mut journal =
            Journal { branch: step.branch.into(), old: step.old.clone(), new: step.new.clone(), written: Vec::new() };
        self.note_landing(&journal)?;
        let landed = self.advance_noted(step, &mut journal);
        // Whatever stopped it, this puts the files in step with the branch as it now is.
        let settled =
            if matches!(landed, Ok(true)) { self.forget_landing() } else { self.finish_noted_landing().map(drop) };
        landed.and_then(|landed| settled.map(|()| landed))
    }

    fn advance_noted(&self, step: &Advance, journal: &mut Journal) -> Result<bool> {
        let checkouts = self.checkouts_of(step.branch)?;
        let mut turns = Vec::new();
        for (checkout, git_dir) in &checkouts {
            turns.push((IndexTurn::take(checkout, git_dir)?, checkout));
        }
        let is_as_found = || {
            Ok(self.branch_tip(step.branch)?.as_ref() == Some(step.old) && self.checkouts_of(step.branch)? == checkouts)
        };
        if !is_as_found()? {
            return Ok(false);
        }
        turns.iter().try_for_each(|(turn, checkout)| self.try_in(checkout, turn.git(self, checkout), step))?;
        let changes = self.changes(step.old, step.new)?;
        for (turn, checkout) in &turns {
            let mut due = changes.clone();
            due.retain(|change| !step.present_in(checkout).contains(change));
            self.try_filters(checkout, &due, step.new).map_err(|err| in_the_way(checkout, &err.message))?;
            journal.note_writing(checkout, step.present_in(checkout));
            self.note_landing(journal)?;
            update_files(turn.git(self, checkout), step, false).map_err(|err| in_the_way(checkout, &err.message))?;
        }
        if !is_as_found()? {
            return Ok(false);
        }
        if let Err(err) =
            self.move_ref(&format!("refs/heads/{}", step.branch), Some(step.old), step.new, "git dual: land")
        {
            return if is_as_found()? { Err(err) } else { Ok(false) };
        }
        for (turn, checkout) in turns {
            spelling::finish_renames(&turn.git(self, checkout), checkout, &changes)?;
            turn.finish()?;
        }
        let origin = self.before_landings(step.branch, step.old);
        files::write(&self.landings_file(step.branch), format!("{} {origin}", step.new)).map(|()| true)
    }

    /// A `git switch` names its new branch only at its end. A lock that is no longer fresh is an editor's or a leftover.
    fn let_checkouts_settle(&self) -> Result<()> {
        let locks: Vec<_> = self
            .checkouts()?
            .iter()
            .filter_map(|checkout| Some(linked_git_dir(&checkout.path)?.join("index.lock")))
            .collect();
        let is_fresh = |lock: &PathBuf| {
            lock.metadata()
                .and_then(|data| data.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age < FRESH))
        };
        if locks.iter().any(is_fresh) {
            lock::wait_for(|| Ok((!locks.iter().any(is_fresh)).then_some(())))?;
            std::thread::sleep(HEAD_FOLLOWS);
        }
        Ok(())
    }

    /// Writes the new files somewhere else first. Git deletes the old file before it finds that a filter fails.
    fn try_filters(&self, checkout: &Path, changes: &[Change], sample: &dyn Treeish) -> Result<()> {
        let scratch = self.scratch()?;
        let git = self
            .git_in(checkout)
            .config("core.sparseCheckout", "false")
            .env("GIT_INDEX_FILE", scratch.path().join("index"));
        set_entries(
            git.clone(),
            sample,
            changes.iter().filter(|change| change.new.is_some()).map(|change| (&*change.path, change.new.as_ref())),
        )?;
        git.args(["checkout-index", "--all", "--prefix"]).arg(scratch.path().join("files/")).run()
    }

    /// Where `branch`, now at `tip`, stood before the landings that have moved it since anyone else did.
    pub fn before_landings(&self, branch: &str, tip: &CommitId) -> CommitId {
        let noted = std::fs::read_to_string(self.landings_file(branch)).unwrap_or_default();
        noted.strip_prefix(tip.as_str()).map_or_else(|| tip.clone(), |origin| origin.trim().to_owned().into())
    }

    fn landings_file(&self, branch: &str) -> PathBuf {
        self.state_dir().join("landings").join(&text::digest(branch)[..16])
    }

    /// Tries the step on a copy of each index, so that a landing that cannot happen is not tested first.
    pub fn rehearse(&self, step: &Advance) -> Result<()> {
        for (checkout, git_dir) in self.checkouts_of(step.branch)? {
            let scratch = self.scratch()?;
            let index = scratch.path().join("index");
            files::copy_with_time(&git_dir.join("index"), &index)?;
            let tried = self.try_in(&checkout, self.git_in(&checkout).env("GIT_INDEX_FILE", index), step);
            // A commit of the user's meanwhile is in nobody's way. The landing finds it, and starts again.
            if self.branch_tip(step.branch)?.as_ref() == Some(step.old) {
                tried?;
            }
        }
        Ok(())
    }

    /// The checkouts that have the branch, each with its git directory.
    fn checkouts_of(&self, branch: &str) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut found = Vec::new();
        for checkout in self.checkouts()? {
            let has_it = checkout.branch.as_deref() == Some(branch);
            let git_dir = linked_git_dir(&checkout.path).unwrap_or_default();
            let rebases_it = ["rebase-merge", "rebase-apply"].iter().any(|folder| {
                std::fs::read_to_string(git_dir.join(folder).join("head-name"))
                    .is_ok_and(|name| name.trim().strip_prefix("refs/heads/") == Some(branch))
            });
            if rebases_it || (has_it && UNFINISHED.iter().any(|name| git_dir.join(name).exists())) {
                return Err(in_the_way(&checkout.path, "a merge, rebase or other git command is under way there"));
            }
            if has_it {
                found.push((checkout.path, git_dir));
            }
        }
        Ok(found)
    }

    /// `git` has a copy of the checkout's index, which this makes ready for the step.
    fn try_in(&self, checkout: &Path, git: Git, step: &Advance) -> Result<()> {
        let blocking = self.blocking_paths(checkout, &self.changes(step.old, step.new)?, step)?;
        if !blocking.is_empty() {
            let paths = text::some_of(blocking.iter().map(|path| path.display()), 8);
            return Err(in_the_way(checkout, &format!("it would overwrite your uncommitted {paths}")));
        }
        // A two-tree `read-tree` leaves a file alone when its index entry is already the new one.
        let present = step.present_in(checkout).iter().map(|change| (&*change.path, change.new.as_ref()));
        set_entries(git.clone(), step.new, present)?;
        git.clone().args(["update-index", "-q", "--refresh"]).allowing(&[0, 1])?;
        update_files(git, step, true).map_err(|err| in_the_way(checkout, &err.message))
    }

    /// `read-tree` overwrites ignored files without a word, so what is in the way is worked out here.
    fn blocking_paths(&self, checkout: &Path, changes: &[Change], step: &Advance) -> Result<BTreeSet<PathBuf>> {
        let present: BTreeSet<_> = step.present_in(checkout).iter().map(|change| &change.path).collect();
        // Untracked files are looked for below, and only where they matter.
        let dirty = self.status(checkout, "no", &[])?;
        let is_staged = |path: &PathBuf| dirty.get(path).is_some_and(|status| !status.starts_with([' ', '?']));
        let mut blocking: BTreeSet<_> = present.iter().copied().filter(|path| is_staged(path)).cloned().collect();

        // Where case is ignored, the new name of a renamed file already leads to the old file.
        let ignores_case = files::ignores_case(checkout);
        let key = |path: &Path| if ignores_case { spelling::folded(path) } else { path.to_owned() };
        let removed = changes.iter().filter(|change| change.new.is_none());
        let removed: BTreeSet<_> = removed.map(|change| key(&checkout.join(&change.path))).collect();
        for change in changes.iter().filter(|change| !present.contains(&change.path)) {
            let occupied = change.new.is_some()
                && change.path.ancestors().filter(|part| part.file_name().is_some()).any(|part| {
                    let on_disk = checkout.join(part);
                    match on_disk.symlink_metadata() {
                        Ok(data) if data.is_dir() && part != change.path => false,
                        Ok(data) if data.is_dir() && change.old.is_none() => {
                            files::files_below(&on_disk).iter().any(|file| !removed.contains(&key(file)))
                        }
                        Ok(_) => change.old.is_none() && !removed.contains(&key(&on_disk)),
                        Err(_) => false,
                    }
                });
            if occupied || dirty.contains_key(&change.path) {
                blocking.insert(change.path.clone());
            }
        }
        Ok(blocking)
    }
}

impl Advance<'_> {
    fn present_in(&self, checkout: &Path) -> &[Change] {
        self.already_there.as_ref().filter(|(path, _)| *path == checkout).map_or(&[], |(_, changes)| changes)
    }
}

fn update_files(git: Git, step: &Advance, dry_run: bool) -> Result<()> {
    let git = git.config("submodule.recurse", "false").args(["read-tree", "-m", "-u"]);
    git.args(dry_run.then_some("-n")).args([step.old, step.new]).run()
}

pub(super) fn in_the_way(checkout: &Path, cause: &str) -> Error {
    Error::new(
        Kind::CheckoutInTheWay,
        format!("cannot land in {}: {cause}", checkout.display()),
        "commit or move those files, or finish that git command, then run `git dual land` again; the seal is kept",
    )
}
