//! A folder of files, read and reset through an index that only the tool writes.
//!
//! The worktree's own index can hide a change (`assume-unchanged`), so it is never consulted.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::git::diff::set_entries;
use crate::git::{Git, Repo, spelling};
use crate::model::{Entry, TreeId, Treeish};
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;

/// Left behind by running tests, and never part of anyone's work, even where the project does not ignore it.
const LITTER: &[&str] = &["__pycache__/", ".pytest_cache/", ".ruff_cache/", ".mypy_cache/", ".DS_Store"];

/// Settings of the user's that would let a change go unseen, or leave files out of a checkout.
const THOROUGH: &[(&str, &str)] = &[
    ("core.bare", "false"),
    ("core.ignoreStat", "false"),
    ("core.trustctime", "true"),
    ("core.checkStat", "default"),
    ("core.untrackedCache", "false"),
    ("core.splitIndex", "false"),
    ("core.sparseCheckout", "false"),
    ("core.safecrlf", "false"),
    ("index.sparse", "false"),
    ("submodule.recurse", "false"),
];

pub struct Worktree<'r> {
    pub(super) repo: &'r Repo,
    pub path: PathBuf,
    pub(super) index: PathBuf,
    pub(super) excludes: PathBuf,
    pub(super) private: Vec<String>,
}

impl<'r> Worktree<'r> {
    /// The caller must be the only user of `index`. Untracked files that match `private` stay out of snapshots.
    pub fn new(repo: &'r Repo, path: &Path, index: PathBuf, private: &[String]) -> Result<Self> {
        let configured = repo.excludes_file()?;
        let config_home =
            || files::path_from_env("XDG_CONFIG_HOME").or_else(|| Some(files::user_home()?.join(".config")));
        let users = configured.or_else(|| Some(config_home()?.join("git/ignore")));
        let mut patterns = users.and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
        for pattern in LITTER.iter().copied().chain(private.iter().map(String::as_str)) {
            patterns.extend(["\n", pattern].concat().bytes());
        }
        let excludes = index.with_extension("exclude");
        files::write(&excludes, patterns)?;
        files::remove(&index.with_added_extension("lock"))?;
        Ok(Self { repo, path: path.to_owned(), index, excludes, private: private.to_vec() })
    }

    pub(super) fn git(&self) -> Git {
        let git = self.repo.git_in(&self.path).env("GIT_DIR", &self.repo.common_dir).env("GIT_WORK_TREE", &self.path);
        let git = thorough(git).env("GIT_INDEX_FILE", &self.index).config("index.skipHash", "true");
        // The pool may be on another kind of file system than the repository.
        let git = git.config("core.ignoreCase", files::ignores_case(&self.path).to_string());
        git.config("core.excludesFile", &self.excludes).tied()
    }

    /// Git's checksum takes half the time of writing an index, so ours has none. Older libgit2 needs one in the copy.
    pub(super) fn copy_index_to(&self, copy: &Path, sample: &dyn Treeish) -> Result<()> {
        let modified = self.index.metadata().and_then(|data| data.modified()).at("read", &self.index)?;
        let mut index = std::fs::read(&self.index).at("read", &self.index)?;
        let is_sha1 = sample.hex().len() == 40;
        index.truncate(index.len().saturating_sub(sample.hex().len() / 2));
        index.extend(if is_sha1 { Sha1::digest(&index).to_vec() } else { Sha256::digest(&index).to_vec() });
        files::write_with_time(copy, &index, modified)
    }

    /// Makes the files those of `tree`. Of all else, only what matches `keep` survives.
    pub(super) fn reset_all(&self, tree: &TreeId, keep: &[String]) -> Result<()> {
        let replace_files = || {
            self.git().args(["read-tree", "--reset", "-u"]).arg(tree).run()?;
            self.cleaning(keep).run()?;
            spelling::respell_files(&self.git(), &self.path)
        };
        // Tests leave read-only folders behind, which git cannot empty.
        replace_files().or_else(|_| {
            files::unlock_folders(&self.path);
            replace_files().map_err(|err| self.placed(err))
        })
    }

    /// Leaves only what matches `keep`. An attribute file that stayed would still count, though no index has it.
    pub(super) fn remove_all(&self, keep: &[String]) -> Result<()> {
        files::remove(&self.index)?;
        self.cleaning(keep).run().or_else(|_| {
            files::unlock_folders(&self.path);
            self.cleaning(keep).run().map_err(|err| self.placed(err))
        })
    }

    pub(super) fn cleaning(&self, keep: &[String]) -> Git {
        self.git().args(["clean", "-ffdxq"]).args(keep.iter().map(|pattern| format!("--exclude={pattern}")))
    }

    /// The tree of all files that `base` tracks or that nothing ignores. Nested repositories count as plain files.
    pub fn snapshot(&self, base: &dyn Treeish) -> Result<TreeId> {
        self.less_untouched(base, &self.record_quickly(base, true).map_or_else(|| self.record_all(base), Ok)?)
    }

    fn record_all(&self, base: &dyn Treeish) -> Result<TreeId> {
        self.index_from(base)?;
        spelling::respell_index(&self.git(), &self.path, base)?;
        // Git descends into a folder that has an index entry, repository or not. `add` then drops the missing entry.
        let mut opened = Vec::new();
        loop {
            let mut nested = self.new_files()?;
            nested.retain(|path| path.as_os_str().as_bytes().ends_with(b"/") && !opened.contains(path));
            if nested.is_empty() {
                break;
            }
            let empty = Entry { mode: 0o100_644, oid: self.git().args(["hash-object", "-w", "--stdin"]).oid()? };
            let markers: Vec<_> = nested.iter().map(|folder| folder.join(".git-dual-marker")).collect();
            set_entries(self.git(), base, markers.iter().map(|marker| (&**marker, Some(&empty))))?;
            opened.append(&mut nested);
        }
        self.record("--all")
    }

    /// The tree of the files that were last checked out, as they are now.
    pub fn tracked_tree(&self, checked_out: &dyn Treeish) -> Result<TreeId> {
        let tree = self.record_quickly(checked_out, false).map_or_else(|| self.record("--update"), Ok)?;
        self.less_untouched(checked_out, &tree)
    }

    fn record(&self, which: &str) -> Result<TreeId> {
        self.git().args(["add", which]).run().map_err(|err| self.placed(err))?;
        self.git().arg("write-tree").oid()
    }

    /// A file that was committed before its `text` attribute looks changed to `git add`, though nobody touched it.
    fn less_untouched(&self, base: &dyn Treeish, tree: &TreeId) -> Result<TreeId> {
        let mut untouched = self.repo.changes(base, tree)?;
        untouched.retain(|change| {
            let file = self.path.join(&change.path);
            change.old.as_ref().zip(change.new.as_ref()).is_some_and(|(old, new)| {
                let same_size = || file.metadata().ok().map(|data| data.len()) == self.repo.blob_size(&old.oid).ok();
                old.is_file()
                    && old.mode == new.mode
                    && same_size()
                    && std::fs::read(&file).ok() == self.repo.blob(&old.oid).ok()
            })
        });
        self.repo.without(tree, &untouched)
    }

    pub(super) fn placed(&self, err: Error) -> Error {
        Error { hint: format!("fix or delete that in {}, then try again", self.path.display()), ..err }
    }

    /// Changes the files from tree `from` to tree `to`. It refuses if that would overwrite anything else.
    pub fn switch(&self, from: &TreeId, to: &TreeId) -> Result<()> {
        self.index_from(from)?;
        self.git().args(["update-index", "-q", "--refresh"]).allowing(&[0, 1])?;
        self.git().args(["read-tree", "-m", "-u"]).args([from, to]).run()?;
        spelling::finish_renames(&self.git(), &self.path, &self.repo.changes(from, to)?)
    }

    /// Files and folders that are not in the index, less litter and those that match `except`.
    pub fn extras(&self, except: &[String]) -> Result<Vec<PathBuf>> {
        self.list(self.others(except).arg("--no-empty-directory"))
    }

    pub fn extras_and_empty_folders(&self, except: &[String]) -> Result<Vec<PathBuf>> {
        self.list(self.others(except))
    }

    fn others(&self, except: &[String]) -> Git {
        let patterns = LITTER.iter().copied().chain(except.iter().map(String::as_str));
        let listing = self.git().args(["ls-files", "-z", "--others", "--directory"]);
        listing.args(patterns.map(|pattern| format!("--exclude={pattern}")))
    }

    /// Files and folders that are not in the index, and that match one of `patterns`.
    pub fn untracked(&self, patterns: &[String]) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let listing = self.git().args(["ls-files", "-z", "--others", "--ignored", "--directory"]);
        let listed = self.list(listing.args(patterns.iter().map(|pattern| format!("--exclude={pattern}"))))?;
        // Git also lists a folder that holds nothing else.
        let holds_another = |path: &PathBuf| listed.iter().any(|other| other != path && other.starts_with(path));
        Ok(listed.iter().filter(|path| !holds_another(path)).map(|path| path.components().collect()).collect())
    }

    /// Files that are not in the index, and that nothing ignores.
    pub fn new_files(&self) -> Result<Vec<PathBuf>> {
        self.list(self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]))
    }

    /// Files and folders that git ignores.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        self.list(self.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]))
    }

    fn list(&self, others: Git) -> Result<Vec<PathBuf>> {
        self.repo.others(others, &self.path, &self.index)
    }

    /// Keeps the cached file times of entries that stay the same, which is what makes a snapshot fast.
    fn index_from(&self, tree: &dyn Treeish) -> Result<()> {
        self.git().args(["read-tree", "--reset", "-i"]).arg(tree).run()
    }
}

pub(super) fn thorough(git: Git) -> Git {
    THOROUGH.iter().fold(git, |git, (key, value)| git.config(key, value))
}
