//! Makes a landing survive a kill. It is noted before the branch moves, and the next command finishes it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::advance::in_the_way;
use super::diff::{RAW, parse_raw, set_entries, write_entries};
use super::{Change, Entry, Git, Oid, Repo, linked_git_dir};
use crate::error::{IoContext, Result};
use crate::{files, lock};

/// What our `index.lock` holds, so that one left by a kill is known for ours.
const MARK: &str =
    "git dual is landing a package. If it was killed, `git dual status` finishes that and removes this file.\n";
/// Editors run `git status` all the time, which takes the index for a moment.
const INDEX_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub branch: String,
    pub old: Oid,
    pub new: Oid,
}

/// A checkout's index, locked as git locks it, and a draft to replace it with.
///
/// A commit between the move of the branch and that of the index would undo the landing, and the lock forbids one.
pub(super) struct IndexTurn {
    index: PathBuf,
}

impl IndexTurn {
    /// The caller holds the repository's lock.
    pub fn take(checkout: &Path, git_dir: &Path) -> Result<Self> {
        let (lock, started) = (git_dir.join("index.lock"), Instant::now());
        lock::wait_for(|| {
            let mut mark = tempfile::NamedTempFile::new_in(git_dir).at("write in", git_dir)?;
            mark.write_all(MARK.as_bytes()).and_then(|()| mark.as_file().sync_all()).at("write", &lock)?;
            match mark.persist_noclobber(&lock).is_ok() || is_ours(&lock) {
                false if started.elapsed() > INDEX_PATIENCE => {
                    Err(in_the_way(checkout, "another git command has locked its index"))
                }
                taken => Ok(taken.then_some(())),
            }
        })?;
        let turn = Self { index: git_dir.join("index") };
        files::remove(&turn.draft().with_added_extension("lock"))?;
        files::copy_with_time(&turn.index, &turn.draft()).map(|()| turn)
    }

    pub fn git(&self, repo: &Repo, checkout: &Path) -> Git {
        repo.git_in(checkout).env("GIT_INDEX_FILE", self.draft()).tied()
    }

    pub fn finish(self) -> Result<()> {
        files::sync(&self.draft())?;
        std::fs::rename(self.draft(), &self.index).at("write", &self.index)
    }

    fn draft(&self) -> PathBuf {
        self.index.with_extension("git-dual")
    }
}

impl Drop for IndexTurn {
    fn drop(&mut self) {
        let _ = files::remove(&self.draft());
        let _ = files::remove(&self.index.with_extension("lock"));
    }
}

impl Repo {
    /// Runs `land` with the landing noted. It must leave the branch and its checkouts in step, even if it fails.
    pub(super) fn noting<T>(&self, journal: &Journal, land: impl FnOnce() -> Result<T>) -> Result<T> {
        files::write(&self.journal_file(), serde_json::to_vec(journal).unwrap_or_default())?;
        files::sync(&self.journal_file())?;
        let landed = land();
        files::remove(&self.journal_file()).and(landed)
    }

    /// Brings the checkouts in step with their branch after a killed landing. Returns that branch, if there was one.
    pub fn finish_killed_landing(&self) -> Result<Option<String>> {
        if !self.journal_file().exists() {
            return Ok(None);
        }
        let _turn = self.lock()?;
        self.finish_noted_landing()
    }

    /// The caller holds the repository's lock, so a landing that is noted is not running.
    pub(super) fn finish_noted_landing(&self) -> Result<Option<String>> {
        let noted = std::fs::read(self.journal_file()).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let Some(Journal { branch, old, new }) = noted else { return Ok(None) };
        self.clear_stale_lock(&self.common_dir.join("refs/heads").join(&branch))?;
        for checkout in self.checkouts()? {
            let Some(git_dir) = linked_git_dir(&checkout.path) else { continue };
            if checkout.branch.as_ref() == Some(&branch) {
                let turn = IndexTurn::take(&checkout.path, &git_dir)?;
                self.clear_stale_lock(&git_dir.join("HEAD"))?;
                self.catch_up(&turn.git(self, &checkout.path), &checkout.path, &old, &new)?;
                turn.finish()?;
            } else if is_ours(&git_dir.join("index.lock")) {
                files::remove(&git_dir.join("index.lock"))?;
            }
        }
        files::remove(&self.journal_file()).map(|()| Some(branch))
    }

    /// Updates each path at which the branch has moved and the index has not. A file that the user has edited stays.
    fn catch_up(&self, git: &Git, checkout: &Path, old: &Oid, new: &Oid) -> Result<()> {
        let staged = parse_raw(&git.clone().args(["diff-index", "--cached"]).args(RAW).arg("HEAD").fields()?);
        let mut behind = self.changes(old, new)?;
        behind.retain(|change| {
            let reverse = Change { path: change.path.clone(), old: change.new.clone(), new: change.old.clone() };
            staged.contains(&reverse)
        });
        // Deletions go first, since a new file may take the place of a folder.
        for deletions in [true, false] {
            let changes = behind.iter().filter(|change| change.new.is_none() == deletions);
            let (untouched, edited): (Vec<_>, Vec<_>) =
                changes.partition(|change| holds_nothing_of_the_users(git, checkout, change));
            set_entries(git.clone(), new, edited.iter().map(|change| (&*change.path, change.new.as_ref())))?;
            let entries: Vec<_> = untouched.iter().map(|change| (&*change.path, change.new.clone())).collect();
            write_entries(git.clone(), checkout, new, &entries)?;
        }
        Ok(())
    }

    fn journal_file(&self) -> PathBuf {
        self.state_dir().join("landing.json")
    }
}

/// Whether the file is missing, or as it was, or as far as git got in writing the new one.
fn holds_nothing_of_the_users(git: &Git, checkout: &Path, change: &Change) -> bool {
    let file = checkout.join(&change.path);
    let content = match file.read_link() {
        Ok(target) => Ok(target.into_os_string().into_encoded_bytes()),
        Err(_) => std::fs::read(&file),
    };
    let written = |entry: &Option<Entry>| {
        let mut path = std::ffi::OsString::from("--path=");
        path.push(&change.path);
        git.clone().args(["cat-file", "--filters"]).arg(path).arg(&entry.as_ref()?.oid).bytes().ok()
    };
    match content {
        Ok(content) => {
            written(&change.old).as_ref() == Some(&content)
                || written(&change.new).is_some_and(|new| new.starts_with(&content))
        }
        Err(cause) => cause.kind() == std::io::ErrorKind::NotFound,
    }
}

fn is_ours(lock: &Path) -> bool {
    std::fs::read(lock).is_ok_and(|content| content == MARK.as_bytes())
}
