//! Linked, detached worktrees at stable paths outside the repository, reused so that their caches stay warm.
//!
//! A work slot belongs to one package until it is released. A gate slot belongs to whoever holds its lock.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::worktree::thorough;
use super::{Git, Oid, Repo, Worktree, path_of};
use crate::error::{Error, IoContext, Kind, Result};
use crate::files::{self, Lock};

pub struct Pool<'r> {
    pub repo: &'r Repo,
    pub root: PathBuf,
    /// Patterns of untracked files that stay out of snapshots.
    pub private: Vec<String>,
}

pub struct Slot<'r> {
    worktree: Worktree<'r>,
    pub state: SlotState,
    _held: Option<Lock>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SlotState {
    pub owner: Option<String>,
    /// A person was given this folder and may still be in it, so it is never reused.
    pub given: bool,
    /// The tree that the files last matched, which git already has.
    pub saved: Option<Oid>,
    /// A digest of the set-up commands that last succeeded here, and the tree that they saw.
    pub setup: Option<(String, Oid)>,
    /// A digest of the test command and environment for which the canary has held since that set-up.
    pub proof: Option<String>,
}

impl<'r> Pool<'r> {
    /// The slot that `owner` holds already, or else a free or a new one.
    pub fn claim(&self, owner: &str) -> Result<Slot<'r>> {
        let _turn = self.repo.lock()?;
        let mut number = 0;
        let mut free = None;
        let path = loop {
            number += 1;
            let path = self.root.join(format!("work-{number}"));
            match read_state(self.repo, &path) {
                Some(state) if state.owner.as_deref() == Some(owner) => break path,
                Some(state) if state.owner.is_none() && !(state.given && path.exists()) => free = free.or(Some(path)),
                None if !path.exists() => break free.unwrap_or(path),
                _ => {}
            }
        };
        let mut slot = self.open(&path)?;
        slot.state.owner = Some(owner.to_owned());
        slot.save()?;
        Ok(slot)
    }

    pub fn gate(&self) -> Result<Slot<'r>> {
        let mut number = 0;
        loop {
            number += 1;
            let name = format!("gate-{number}");
            if let Some(lock) = Lock::try_take(&self.repo.lock_file(&name))? {
                return Ok(Slot { _held: Some(lock), ..self.open(&self.root.join(name))? });
            }
        }
    }

    pub fn is_gate(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(|name| name.to_string_lossy().starts_with("gate-"))
    }

    pub fn open(&self, path: &Path) -> Result<Slot<'r>> {
        let worktree = Worktree::new(self.repo, path, data_file(self.repo, path, "index"), &self.private)?;
        let mut state = read_state(self.repo, path).unwrap_or_default();
        if !path.exists() {
            files::remove(&worktree.index)?;
            state = SlotState { owner: state.owner, ..SlotState::default() };
        }
        Ok(Slot { worktree, state, _held: None })
    }

    /// Whether `path` holds this repository's files. A copied repository remembers the original's worktrees.
    pub fn owns(&self, path: &Path) -> bool {
        let elsewhere = linked_git_dir(path).is_some_and(|dir| dir.exists() && !dir.starts_with(&self.repo.common_dir));
        path.is_dir() && (path.starts_with(&self.root) || !elsewhere)
    }
}

impl Slot<'_> {
    pub fn save(&self) -> Result<()> {
        files::write(&data_file(self.repo, &self.path, "json"), serde_json::to_vec(&self.state).unwrap_or_default())
    }

    /// Makes the files those of `tree`, on top of commit `head`. Of all else, only what matches `keep` survives.
    pub fn reset(&mut self, head: &Oid, tree: &Oid, keep: &[String]) -> Result<()> {
        self.register(head)?;
        self.state.saved = None;
        self.save()?;
        let replace_files = || {
            self.git().args(["read-tree", "--reset", "-u"]).arg(tree).run()?;
            self.git().args(["clean", "-ffdxq"]).args(keep.iter().map(|pattern| format!("--exclude={pattern}"))).run()
        };
        // Tests leave read-only folders behind, which git cannot empty.
        if replace_files().is_err() {
            files::unlock_folders(&self.path);
            replace_files().map_err(|fault| self.placed(fault))?;
        }
        self.restore_git_state(head, head)?;
        self.state.saved = Some(tree.clone());
        self.save()
    }

    /// Puts the `.git` file, `HEAD` and the worktree's own index back, and leaves every other file as it is.
    pub fn restore_git_state(&self, head: &Oid, staged: &Oid) -> Result<()> {
        let git_dir = self.register(head)?;
        for leftover in ["index.lock", "HEAD.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply"] {
            files::remove(&git_dir.join(leftover))?;
        }
        if self.index.exists() {
            files::copy_with_time(&self.index, &git_dir.join("index"))?;
        }
        let git = self.own_git(&git_dir).without_hooks();
        git.clone().args(["update-ref", "--no-deref", "HEAD"]).arg(head).run()?;
        git.args(["read-tree", "--reset", "-i"]).arg(staged).run()
    }

    /// Fingerprints of what [`Self::restore_git_state`] puts back, by a name that a person can read.
    pub fn git_state(&self) -> BTreeMap<String, String> {
        let git_dir = self.git_dir().unwrap_or_default();
        let file = |path: PathBuf| std::fs::read(path).unwrap_or_default();
        let ask = |args: &[&str]| self.own_git(&git_dir).args(args).bytes().unwrap_or_default();
        let head = [file(git_dir.join("HEAD")), file(git_dir.join("logs/HEAD")), ask(&["rev-parse", "HEAD"])];
        let parts = [
            ("the worktree's .git file changed", file(self.path.join(".git"))),
            ("its HEAD moved", head.concat()),
            ("its index changed", ask(&["ls-files", "-z", "--stage", "-v"])),
            ("a commit, ref change or push was refused", file(self.refusals_file())),
        ];
        parts.into_iter().map(|(name, content)| (name.to_owned(), crate::text::digest(content))).collect()
    }

    pub fn head(&self) -> Option<Oid> {
        self.own_git(&self.git_dir()?).args(["rev-parse", "--verify", "HEAD^{commit}"]).oid().ok()
    }

    pub fn refusals_file(&self) -> PathBuf {
        data_file(self.repo, &self.path, "refused")
    }

    /// Git as the worktree's user sees it: with its own `HEAD` and index.
    pub(super) fn own_git(&self, git_dir: &Path) -> Git {
        thorough(Git::new(&self.repo.program, &self.path)).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", &self.path)
    }

    /// Found from the repository's side, since the worktree's `.git` file may have been changed.
    pub fn git_dir(&self) -> Option<PathBuf> {
        let link = self.path.join(".git");
        let points_here = |folder: &PathBuf| {
            std::fs::read(folder.join("gitdir")).is_ok_and(|text| path_of(text.trim_ascii_end()) == link)
        };
        files::children(&self.repo.common_dir.join("worktrees")).into_iter().find(points_here)
    }

    /// Makes git know this folder as a worktree, whichever half of that link is missing.
    pub(super) fn register(&self, head: &Oid) -> Result<PathBuf> {
        let git_dir = self.git_dir().map_or_else(|| self.add(head), Ok)?;
        if linked_git_dir(&self.path).as_ref() != Some(&git_dir) {
            let link = self.path.join(".git");
            files::remove(&link)?;
            files::write(&link, [b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat())?;
        }
        Ok(git_dir)
    }

    /// Git adds only an empty folder, so one is added beside the slot and the link is then pointed at the slot.
    fn add(&self, head: &Oid) -> Result<PathBuf> {
        let _turn = self.repo.lock()?;
        let parent = files::make_parent(&self.path)?;
        let scratch = tempfile::tempdir_in(parent).at("write in", parent)?;
        let draft = scratch.path().join(self.path.file_name().unwrap_or_default());
        let git = self.repo.git().config("core.sparseCheckout", "false").config("worktree.useRelativePaths", "false");
        git.args(["worktree", "add", "--quiet", "--detach", "--no-checkout"]).arg(&draft).arg(head).run()?;
        let git_dir = linked_git_dir(&draft).ok_or_else(|| {
            Error::new(
                Kind::NoWorktree,
                format!("git made no worktree at {}", draft.display()),
                "run `git dual doctor`",
            )
        })?;
        files::write(&git_dir.join("gitdir"), [self.path.join(".git").as_os_str().as_bytes(), b"\n"].concat())?;
        Ok(git_dir)
    }
}

impl<'r> Deref for Slot<'r> {
    type Target = Worktree<'r>;

    fn deref(&self) -> &Worktree<'r> {
        &self.worktree
    }
}

/// Kept in the git directory, which the guard makes read-only. The digest tells equal names in two pools apart.
fn data_file(repo: &Repo, slot: &Path, extension: &str) -> PathBuf {
    let name = slot.file_name().unwrap_or_default().display();
    let pool = crate::text::digest(slot.as_os_str().as_bytes());
    repo.state_dir().join("slots").join(format!("{name}-{}.{extension}", &pool[..8]))
}

fn read_state(repo: &Repo, slot: &Path) -> Option<SlotState> {
    serde_json::from_slice(&std::fs::read(data_file(repo, slot, "json")).ok()?).ok()
}

fn linked_git_dir(worktree: &Path) -> Option<PathBuf> {
    let link = std::fs::read(worktree.join(".git")).ok()?;
    Some(path_of(link.strip_prefix(b"gitdir: ")?.trim_ascii_end()))
}
