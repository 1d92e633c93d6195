//! Makes a landing survive a kill. It is noted before anything changes, and the next command finishes or undoes it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::advance::in_the_way;
use super::diff::{RAW, parse_raw, set_entries, write_entries};
use super::{Git, REPOSITORY_LOCK, Repo, linked_git_dir};
use crate::model::{Change, CommitId, Entry};
use crate::sys::error::{IoContext, Result};
use crate::sys::files;
use crate::sys::lock::{self, Lock};

/// What our `index.lock` holds, so that one left by a kill is known for ours.
const MARK: &str =
    "git dual is landing a package. If it was killed, `git dual status` tidies up and removes this file.\n";
/// A write that is cut off ends at a multiple of this, and a person's shortening of a file hardly ever.
const PAGE: usize = 4096;
/// Editors run `git status` all the time, which takes the index for a moment.
const INDEX_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub branch: String,
    pub old: CommitId,
    pub new: CommitId,
    /// The checkouts whose files may have been written, each with the paths that were left alone there.
    pub written: Vec<(OsString, Vec<OsString>)>,
}

impl Journal {
    pub fn note_writing(&mut self, checkout: &Path, spared: &[Change]) {
        self.written.push((checkout.into(), spared.iter().map(|change| change.path.clone().into()).collect()));
    }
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
        let lock = git_dir.join("index.lock");
        let started = Instant::now();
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
    pub(super) fn note_landing(&self, journal: &Journal) -> Result<()> {
        files::write(&self.journal_file(), serde_json::to_vec(journal).unwrap_or_default())?;
        files::sync(&self.journal_file())
    }

    pub(super) fn forget_landing(&self) -> Result<()> {
        files::remove(&self.journal_file())
    }

    /// Brings the checkouts in step with their branch after a killed landing. Returns that branch, if there was one.
    pub fn finish_killed_landing(&self) -> Result<Option<String>> {
        if !self.journal_file().exists() {
            return Ok(None);
        }
        // While the lock is held the landing may be alive, or only suspended, and its holder finishes a killed one.
        match Lock::within(&self.lock_file(REPOSITORY_LOCK), Duration::from_millis(200))? {
            Some(_lock) => self.finish_noted_landing(),
            None => Ok(None),
        }
    }

    /// The caller holds the repository's lock, so a landing that is noted is not running.
    pub(super) fn finish_noted_landing(&self) -> Result<Option<String>> {
        let noted = std::fs::read(self.journal_file()).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let Some(Journal { branch, old, new, written }) = noted else { return Ok(None) };
        for checkout in self.checkouts()? {
            let Some(git_dir) = linked_git_dir(&checkout.path) else { continue };
            if let Some((_, spared)) = written.iter().find(|(path, _)| *path == checkout.path) {
                let turn = IndexTurn::take(&checkout.path, &git_dir)?;
                self.clear_stale_lock(&git_dir.join("HEAD"))?;
                self.settle(&turn.git(self, &checkout.path), &checkout.path, &self.changes(&old, &new)?, spared)?;
                turn.finish()?;
            } else if is_ours(&git_dir.join("index.lock")) {
                files::remove(&git_dir.join("index.lock"))?;
            }
        }
        self.clear_stale_lock(&self.common_dir.join("refs/heads").join(&branch))?;
        self.forget_landing().map(|()| Some(branch))
    }

    /// Where the index is still as before the landing, makes it and the file what `HEAD` has, be that the new or the old.
    ///
    /// A file that the user has edited stays as it is.
    fn settle(&self, git: &Git, checkout: &Path, changes: &[Change], spared: &[OsString]) -> Result<()> {
        let staged = parse_raw(&git.clone().args(["diff-index", "--cached"]).args(RAW).arg("HEAD").fields()?);
        let staged: BTreeMap<_, _> = staged.iter().map(|change| (&change.path, &change.new)).collect();
        let head = self.tree_of(&self.head_of(checkout)?)?;
        let mut due = Vec::new();
        for change in changes {
            let committed = self.entry(&head, &change.path)?.filter(|entry| !entry.is_folder());
            if *staged.get(&change.path).copied().unwrap_or(&committed) == change.old {
                due.push((change, committed));
            }
        }
        // Deletions go first, since a file may take the place of a folder.
        for deletions in [true, false] {
            let (untouched, edited): (Vec<_>, Vec<_>) =
                due.iter().filter(|(_, entry)| entry.is_none() == deletions).partition(|(change, _)| {
                    !spared.iter().any(|path| *path == change.path) && holds_nothing_of_the_users(git, checkout, change)
                });
            set_entries(git.clone(), &head, edited.iter().map(|(change, entry)| (&*change.path, entry.as_ref())))?;
            let entries: Vec<_> = untouched.iter().map(|(change, entry)| (&*change.path, entry.clone())).collect();
            write_entries(git.clone(), checkout, &head, &entries)?;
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
        let mut path = OsString::from("--path=");
        path.push(&change.path);
        git.clone().args(["cat-file", "--filters"]).arg(path).arg(&entry.as_ref()?.oid).bytes().ok()
    };
    match content {
        Ok(content) => {
            written(&change.old).as_ref() == Some(&content)
                || written(&change.new)
                    .is_some_and(|new| new == content || (content.len() % PAGE == 0 && new.starts_with(&content)))
        }
        Err(cause) => cause.kind() == std::io::ErrorKind::NotFound,
    }
}

fn is_ours(lock: &Path) -> bool {
    std::fs::read(lock).is_ok_and(|content| content == MARK.as_bytes())
}
