//! Git's record of each of our worktrees, under `worktrees/` in the git directory.
//!
//! A half-written record breaks git for the whole repository, so one appears and goes by a single rename.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Repo, linked_git_dir, path_of};
use crate::model::CommitId;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;

impl Repo {
    /// Found from the repository's side, since the worktree's `.git` file may have been changed.
    pub fn admin_folder(&self, worktree: &Path) -> Option<PathBuf> {
        let points_here = |folder: &PathBuf| worktree_of(folder).as_deref() == Some(worktree);
        let linked = linked_git_dir(worktree).filter(|folder| folder.parent() == Some(&self.admin_root()));
        linked.filter(points_here).or_else(|| files::children(&self.admin_root()).into_iter().find(points_here))
    }

    /// What `git worktree add --detach --no-checkout` writes, as gitrepository-layout(5) describes it.
    pub fn add_admin_folder(&self, worktree: &Path, head: &CommitId) -> Result<PathBuf> {
        let scratch = self.scratch()?;
        let draft = scratch.path().join("admin");
        files::write(&draft.join("gitdir"), [worktree.join(".git").as_os_str().as_bytes(), b"\n"].concat())?;
        if self.has_reftable() {
            files::write(&draft.join("HEAD"), "ref: refs/heads/.invalid\n")?;
            files::write(&draft.join("reftable/tables.list"), "")?;
            files::write(&draft.join("commondir"), self.common_dir.as_os_str().as_bytes())?;
            self.git().env("GIT_DIR", &draft).args(["update-ref", "--no-deref", "HEAD"]).arg(head).run()?;
        } else {
            files::write(&draft.join("HEAD"), format!("{head}\n"))?;
        }
        files::write(&draft.join("commondir"), "../..\n")?;
        files::children(&draft).iter().try_for_each(|file| files::sync(file))?;

        let _lock = self.lock()?;
        let mut folder = self.admin_root().join(slot_name(worktree));
        while folder.symlink_metadata().is_ok() {
            folder.add_extension("x");
        }
        files::make_parent(&folder)?;
        std::fs::rename(&draft, &folder).at("create", &folder).map(|()| folder)
    }

    pub fn remove_admin_folder(&self, folder: &Path) -> Result<()> {
        let scratch = self.scratch()?;
        std::fs::rename(folder, scratch.path().join("admin")).at("remove", folder)
    }

    /// Our worktrees whose record is damaged or locked, or whose files have gone.
    pub fn half_made(&self) -> Vec<PathBuf> {
        let ours = |folder: PathBuf| Some((self.own_worktree(&folder)?, folder));
        let mut found: Vec<_> = files::children(&self.admin_root()).into_iter().filter_map(ours).collect();
        found.retain(|(worktree, folder)| {
            is_damaged(folder) || folder.join("index.lock").exists() || !worktree.exists()
        });
        found.into_iter().map(|(worktree, _)| worktree).collect()
    }

    /// Removes our damaged records. The files stay, and get a new record at their next use.
    pub(super) fn drop_half_made(&self) -> Result<()> {
        for folder in files::children(&self.admin_root()).iter().filter(|folder| is_damaged(folder)) {
            if self.own_worktree(folder).is_some() {
                self.remove_admin_folder(folder)?;
            } else if folder.join("commondir").metadata().is_ok_and(|data| data.len() == 0) {
                return Err(Error::new(
                    Kind::Git,
                    format!(
                        "git cannot list worktrees, because {} is incomplete; git dual did not make it",
                        folder.display()
                    ),
                    "write `../..` into its `commondir` file, or delete that folder",
                ));
            }
        }
        Ok(())
    }

    /// A worktree is ours only if we have noted it as part of the pool.
    fn own_worktree(&self, folder: &Path) -> Option<PathBuf> {
        worktree_of(folder).filter(|worktree| data_file(self, worktree, "json").exists())
    }

    fn admin_root(&self) -> PathBuf {
        self.common_dir.join("worktrees")
    }
}

pub fn is_damaged(folder: &Path) -> bool {
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap_or_default();
    read("commondir").is_empty() || read("HEAD").is_empty() || read("locked").starts_with(b"initializing")
}

fn worktree_of(folder: &Path) -> Option<PathBuf> {
    Some(path_of(std::fs::read(folder.join("gitdir")).ok()?.trim_ascii_end()).parent()?.to_owned())
}

/// The numbered folder, such as `work-1`, that holds a worktree. In the pools of earlier releases it is the worktree.
pub fn slot_of(pooled: &Path) -> &Path {
    pooled.parent().filter(|folder| is_slot(folder)).unwrap_or(pooled)
}

pub fn slot_name(pooled: &Path) -> String {
    slot_of(pooled).file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn is_slot(folder: &Path) -> bool {
    // A pool's own name ends in ten digits of a digest.
    let is_a_number = |text: &str| text.len() < 10 && text.parse::<u32>().is_ok();
    let parts = folder.file_name().and_then(|name| name.to_str()?.split_once('-'));
    parts.is_some_and(|(kind, number)| ["work", "gate", "held", "read", "exam"].contains(&kind) && is_a_number(number))
}

/// Kept in the git directory, which the guard makes read-only. The digest tells equal names in two pools apart.
pub fn data_file(repo: &Repo, pooled: &Path, extension: &str) -> PathBuf {
    let name = slot_name(pooled);
    let pool = crate::text::digest(pooled.as_os_str().as_bytes());
    repo.state_dir().join("slots").join(format!("{name}-{}.{extension}", &pool[..8]))
}
