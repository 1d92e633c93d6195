//! Moves a branch forward together with the checkouts that have it, without a stash.
//!
//! The user's unrelated changes stay as they are. If any is in the way, nothing is touched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::diff::set_entries;
use super::{Change, Git, Oid, Repo};
use crate::error::{Error, Kind, Result};
use crate::{files, text};

pub struct Advance<'a> {
    pub branch: &'a str,
    pub old: &'a Oid,
    pub new: &'a Oid,
    /// A checkout, and changes that its files already hold because the work was done there.
    pub already_there: Option<(&'a Path, Vec<Change>)>,
}

const UNFINISHED: &[&str] = &["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "index.lock"];

impl Repo {
    /// Returns `false`, with nothing touched, if the branch is no longer at `old`.
    pub fn advance(&self, step: &Advance) -> Result<bool> {
        let _turn = self.lock()?;
        if self.branch_tip(step.branch)?.as_ref() != Some(step.old) {
            return Ok(false);
        }
        let checkouts = self.rehearse(step)?;
        let name = format!("refs/heads/{}", step.branch);
        self.move_ref(&name, Some(step.old), step.new, "git dual: land")?;
        for checkout in checkouts {
            if let Err(fault) = update_files(self.git_in(&checkout), &checkout, step, false) {
                self.move_ref(&name, Some(step.new), step.old, "git dual: undo a landing")?;
                return Err(in_the_way(&checkout, &fault.message));
            }
        }
        Ok(true)
    }

    /// Tries the step on a copy of each index, and returns the checkouts that it would change.
    pub fn rehearse(&self, step: &Advance) -> Result<Vec<PathBuf>> {
        let changes = self.changes(step.old, step.new)?;
        let mut affected = Vec::new();
        for checkout in self.checkouts()? {
            let has_it = checkout.branch.as_deref() == Some(step.branch);
            let git_dir = match self.git_dir_of(&checkout.path) {
                Err(_) if !has_it => continue,
                found => found?,
            };
            let rebases_it = ["rebase-merge", "rebase-apply"].iter().any(|folder| {
                std::fs::read_to_string(git_dir.join(folder).join("head-name"))
                    .is_ok_and(|name| name.trim().strip_prefix("refs/heads/") == Some(step.branch))
            });
            if rebases_it || (has_it && UNFINISHED.iter().any(|name| git_dir.join(name).exists())) {
                return Err(in_the_way(&checkout.path, "a merge, rebase or other git command is under way there"));
            }
            if !has_it {
                continue;
            }
            let blocking = self.blocking_paths(&checkout.path, &changes, step)?;
            if !blocking.is_empty() {
                let paths = text::some_of(blocking.iter().map(|path| path.display()), 8);
                return Err(in_the_way(&checkout.path, &format!("it would overwrite your uncommitted {paths}")));
            }
            let scratch = self.scratch()?;
            let index = scratch.path().join("index");
            files::copy_with_time(&git_dir.join("index"), &index)?;
            update_files(self.git_in(&checkout.path).env("GIT_INDEX_FILE", index), &checkout.path, step, true)
                .map_err(|fault| in_the_way(&checkout.path, &fault.message))?;
            affected.push(checkout.path);
        }
        Ok(affected)
    }

    /// `read-tree` overwrites ignored files without a word, so what is in the way is worked out here.
    fn blocking_paths(&self, checkout: &Path, changes: &[Change], step: &Advance) -> Result<BTreeSet<PathBuf>> {
        let present: BTreeSet<_> = step.present_in(checkout).iter().map(|change| &change.path).collect();
        let staged = ["diff-index", "--cached", "-z", "--name-only", "--no-renames", "HEAD"];
        let mut blocking: BTreeSet<_> = self.git_in(checkout).args(staged).paths()?.into_iter().collect();
        blocking.retain(|path| present.contains(path));

        let dirty = self.uncommitted(checkout)?;
        let removed: BTreeSet<_> = changes.iter().filter(|c| c.new.is_none()).map(|c| checkout.join(&c.path)).collect();
        for change in changes.iter().filter(|change| !present.contains(&change.path)) {
            let occupied = change.new.is_some()
                && change.path.ancestors().filter(|part| part.file_name().is_some()).any(|part| {
                    let on_disk = checkout.join(part);
                    match on_disk.symlink_metadata() {
                        Ok(data) if data.is_dir() && part != change.path => false,
                        Ok(data) if data.is_dir() && change.old.is_none() => {
                            files::files_below(&on_disk).iter().any(|file| !removed.contains(file))
                        }
                        Ok(_) => change.old.is_none() && !removed.contains(&on_disk),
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

/// A two-tree `read-tree` leaves a file alone when its index entry is already the new one.
fn update_files(git: Git, checkout: &Path, step: &Advance, dry_run: bool) -> Result<()> {
    let git = git.config("submodule.recurse", "false");
    let present = step.present_in(checkout).iter().map(|change| (&*change.path, change.new.as_ref()));
    set_entries(git.clone(), step.new, present)?;
    git.clone().args(["update-index", "-q", "--refresh"]).allowing(&[0, 1])?;
    git.args(["read-tree", "-m", "-u"]).args(dry_run.then_some("-n")).args([step.old, step.new]).run()
}

fn in_the_way(checkout: &Path, cause: &str) -> Error {
    Error::new(
        Kind::CheckoutInTheWay,
        format!("cannot land in {}: {cause}", checkout.display()),
        "commit, finish or move that away, then run `git dual land` again; the seal is kept",
    )
}
