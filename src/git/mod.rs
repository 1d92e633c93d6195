//! Git. gix reads objects; the git program does whatever needs an index, hooks or signing.
//!
//! Every command names its git directory, so nothing that an agent does to a worktree can redirect it.

pub mod admin;
mod advance;
mod batch;
pub mod commit;
pub mod dependency;
pub mod diff;
mod filters;
mod index;
mod index_file;
mod journal;
mod lefthook;
mod listing;
mod mirror;
mod notes;
mod objects;
mod others;
mod program;
mod reader;
mod refs;
mod remote;
pub mod signing;
pub mod slop_hook;
pub mod spelling;
mod staged;
mod tags;
mod tree_edit;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use self::advance::Advance;
pub use self::batch::{TreePair, read_blobs};
pub use self::commit::CommitRequest;
pub use self::index_file::IndexFile;
pub use self::listing::{Listed, Listing};
pub use self::mirror::{is_moved_by_submitting, mirror_ref};
pub use self::notes::NOTES_REF;
pub use self::objects::Merged;
pub use self::program::Git;
use self::reader::GixAccess;
pub use self::remote::exchange::Exchange;
pub use self::remote::{Push, Pushed, Remote};
pub use self::tags::Tag;
use crate::model::CommitId;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::sys::process::Process;

/// `merge-tree --write-tree` came with this release.
const OLDEST_GIT: [u32; 2] = [2, 38];
const REPOSITORY_LOCK: &str = "repository";

#[derive(Clone)]
pub struct Repo {
    pub program: PathBuf,
    /// The git directory that all worktrees share.
    pub common_dir: PathBuf,
    /// Absent where gix cannot open the repository.
    gix: Option<GixAccess>,
    excludes_file: OnceLock<Result<Option<String>>>,
}

/// An entry of `git worktree list` that has files.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub path: PathBuf,
    pub branch: Option<String>,
}

impl Repo {
    pub fn discover(folder: &Path) -> Result<Self> {
        let program = git_program()?;
        let location = Git::new(&program, folder).args(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        let (version, asked) = std::thread::scope(|threads| {
            let version = threads.spawn(|| git_version(&program, folder));
            let asked = location.path();
            (version.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), asked)
        });
        let version = version?;
        let numbers: Vec<u32> = version.split(['.', ' ']).filter_map(|part| part.parse().ok()).collect();
        if numbers[..] < OLDEST_GIT[..] {
            let hint = format!("install git {}.{} or later", OLDEST_GIT[0], OLDEST_GIT[1]);
            return Err(Error::new(Kind::Git, format!("{version} is too old"), hint));
        }
        let common_dir = asked.map_err(|err| {
            let plain = err.message.contains("not a git repository");
            let message = if plain { format!("{} is not in a git repository", folder.display()) } else { err.message };
            Error::new(Kind::NotARepository, message, "go to your project's folder, or run `git init` and commit")
        })?;
        let common_dir = common_dir.canonicalize().at("find", &common_dir)?;
        let gix = GixAccess::open(&common_dir);
        Ok(Self { program, common_dir, gix, excludes_file: OnceLock::new() })
    }

    fn has_reftable(&self) -> bool {
        reader::has_reftable(&self.common_dir)
    }

    /// The tool's own folder in the git directory.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir.join("dual")
    }

    /// It holds copies of files that git ignores, which may be secrets.
    pub fn saved_files_dir(&self) -> PathBuf {
        self.state_dir().join("saved")
    }

    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.state_dir().join("locks").join(name)
    }

    /// Git's own locks fail rather than wait, and parallel note writes lose notes, so such writes take turns.
    pub fn lock(&self) -> Result<Lock> {
        Lock::take(&self.lock_file(REPOSITORY_LOCK))
    }

    /// While it lives, no landing moves a branch or changes a checkout.
    pub fn block_landings(&self) -> Result<Lock> {
        Lock::share(&self.lock_file(advance::CHECKOUTS_LOCK))
    }

    /// Shared by the supervisors of the processes that run in `folder`. They may outlive a killed run for a moment.
    pub fn occupancy_lock(&self, folder: &Path) -> PathBuf {
        self.lock_file(&format!("in-{}", &crate::text::digest(folder.as_os_str().as_bytes())[..16]))
    }

    /// Git for the repository as a whole, with no hooks.
    pub fn git(&self) -> Git {
        self.git_in(&self.common_dir).env("GIT_DIR", &self.common_dir)
    }

    /// Git in one of the user's checkouts, with no hooks.
    pub fn git_in(&self, checkout: &Path) -> Git {
        Git::new(&self.program, checkout).without_hooks()
    }

    /// The main checkout first, unless the repository is bare.
    pub fn checkouts(&self) -> Result<Vec<Checkout>> {
        let mut found: Vec<Checkout> = Vec::new();
        let listing = self.git().args(["worktree", "list", "--porcelain", "-z"]);
        for field in listing.fields().or_else(|_| self.drop_half_made().and_then(|_| listing.fields()))? {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                found.push(Checkout { path: self.files_of(path_of(path)), branch: None });
            } else if field == b"bare" {
                found.pop();
            } else if let (Some(name), Some(last)) = (field.strip_prefix(b"branch refs/heads/"), found.last_mut()) {
                last.branch = Some(String::from_utf8_lossy(name).into_owned());
            }
        }
        found.retain(|checkout| checkout.path.join(".git").exists());
        Ok(found)
    }

    /// For a submodule, `worktree list` names the git directory in place of the checkout.
    fn files_of(&self, listed: PathBuf) -> PathBuf {
        if listed != self.common_dir {
            return listed.canonicalize().unwrap_or(listed);
        }
        let configured = self.git().args(["config", "core.worktree"]).path().ok();
        let here = || self.git_in(Path::new(".")).args(["rev-parse", "--show-toplevel"]).path().ok();
        let is_main = |top: &PathBuf| self.git_dir_of(top).is_ok_and(|folder| folder == self.common_dir);
        configured
            .and_then(|path| listed.join(path).canonicalize().ok())
            .or_else(|| here().filter(is_main))
            .unwrap_or(listed)
    }

    pub fn git_dir_of(&self, checkout: &Path) -> Result<PathBuf> {
        self.git_in(checkout).args(["rev-parse", "--absolute-git-dir"]).path()
    }

    pub fn head_of(&self, checkout: &Path) -> Result<CommitId> {
        let head = self.git_in(checkout).args(["rev-parse", "-q", "--verify", "HEAD^{commit}"]).answer()?;
        head.map(CommitId::from).ok_or_else(|| {
            Error::new(
                Kind::NoCommits,
                "this branch has no commits yet",
                "commit your files first: `git add -A && git commit`",
            )
        })
    }

    /// Returns the user's name.
    pub fn require_identity(&self, checkout: &Path) -> Result<String> {
        let mut identity = String::new();
        for role in ["GIT_COMMITTER_IDENT", "GIT_AUTHOR_IDENT"] {
            identity = self.git_in(checkout).args(["var", role]).text().map_err(|_| {
                Error::new(
                    Kind::NoIdentity,
                    "git has no identity for you, and a seal is a commit in your name",
                    "run `git config user.name \"Your Name\"` and `git config user.email you@example.com`",
                )
            })?;
        }
        Ok(identity.split(" <").next().unwrap_or_default().to_owned())
    }

    pub fn has_remote(&self) -> Result<bool> {
        Ok(!self.git().arg("remote").text()?.is_empty())
    }

    /// The value of `core.excludesFile`.
    pub fn excludes_file(&self) -> Result<Option<PathBuf>> {
        let ask = || self.git().args(["config", "--type=path", "core.excludesFile"]).answer();
        Ok(self.excludes_file.get_or_init(ask).clone()?.map(PathBuf::from))
    }

    /// Where the user's hooks are. A relative `core.hooksPath` counts from `checkout`.
    pub fn hooks_dir(&self, checkout: &Path) -> Result<PathBuf> {
        Git::new(&self.program, checkout).args(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]).path()
    }

    /// Untracked files of `checkout` that match `patterns`, which are in the syntax of `.gitignore`.
    pub fn untracked_matching(&self, checkout: &Path, patterns: &[String]) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let patterns = patterns.iter().map(|pattern| format!("--exclude={pattern}"));
        self.others_in(checkout, &Vec::from_iter(patterns.chain(["--ignored".to_owned()])))
    }

    /// A worker's repository has no index, so there `head` tells what is tracked.
    pub fn tracks_any(&self, checkout: &Path, head: &CommitId, patterns: &[String]) -> Result<bool> {
        let with_tree = format!("--with-tree={head}");
        let mut which = vec!["--cached"];
        if !self.common_dir.join("index").exists() {
            which.push(with_tree.as_str());
        }
        Ok(!self.matching(checkout, &which, patterns)?.is_empty())
    }

    fn matching(&self, checkout: &Path, which: &[&str], patterns: &[String]) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let listing = self.git_in(checkout).args(["ls-files", "-z", "--ignored"]).args(which);
        listing.args(patterns.iter().map(|pattern| format!("--exclude={pattern}"))).paths()
    }

    /// Changed and untracked files of one of the user's checkouts, with git's two status letters.
    pub fn uncommitted(&self, checkout: &Path, except: &[PathBuf]) -> Result<BTreeMap<PathBuf, String>> {
        self.status(checkout, "all", except)
    }

    fn status(&self, checkout: &Path, untracked: &str, except: &[PathBuf]) -> Result<BTreeMap<PathBuf, String>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", &format!("--untracked-files={untracked}"), "--"];
        let except = except.iter().map(|folder| format!(":(exclude,literal){}", folder.display()));
        let fields = self.git_in(checkout).env("GIT_OPTIONAL_LOCKS", "0").args(status).args(except).fields()?;
        let entries = fields.iter().filter_map(|field| field.split_at_checked(3));
        Ok(entries.map(|(status, path)| (path_of(path), String::from_utf8_lossy(status).into_owned())).collect())
    }

    /// Adds patterns to `info/exclude`, so that the tool's files stay out of `git status` with no tracked file changed.
    pub fn ignore(&self, patterns: &[String]) -> Result<()> {
        let file = self.common_dir.join("info/exclude");
        let missing = || {
            let present = std::fs::read(&file).unwrap_or_default();
            let is_missing =
                |pattern: &&String| !present.split(|byte| *byte == b'\n').any(|line| line == pattern.as_bytes());
            patterns.iter().filter(is_missing).map(String::as_str).collect::<Vec<_>>()
        };
        if missing().is_empty() {
            return Ok(());
        }
        let _lock = self.lock()?;
        match &missing()[..] {
            [] => Ok(()),
            lines => files::append(&file, &format!("\n# git dual\n{}\n", lines.join("\n"))),
        }
    }

    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        let parent = self.state_dir().join("tmp");
        files::make_parent(&parent.join("any"))?;
        tempfile::tempdir_in(&parent).at("write in", &parent)
    }
}

/// The root of the checkout that holds `folder`, or else `folder` itself.
pub fn checkout_around(folder: &Path) -> &Path {
    folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
}

/// Where a checkout's `.git` leads.
pub fn linked_git_dir(checkout: &Path) -> Option<PathBuf> {
    let link = checkout.join(".git");
    match std::fs::read(&link) {
        Ok(text) => Some(checkout.join(path_of(text.strip_prefix(b"gitdir: ")?.trim_ascii_end()))),
        Err(_) => link.is_dir().then_some(link),
    }
}

pub fn git_program() -> Result<PathBuf> {
    which::which("git").map_err(|_| Error::new(Kind::Git, "git is not on PATH", "install git"))
}

pub fn git_version(program: &Path, folder: &Path) -> Result<String> {
    let output = Process::new(program, folder).arg("version").output()?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Whether this is a whole id of SHA-1 or SHA-256, as git writes them.
pub fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
