//! The reads that are too frequent to start a process for.
//!
//! Who serves them is decided once, when the repository is opened. An error is never a reason to ask the other.

use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::diff::{RAW, parse_raw};
use super::{Git, Repo, path_of};
use crate::model::{Change, CommitId, Entry, EntryId, TreeId, Treeish};
use crate::sys::error::{Error, Kind, Result};

/// As in git, a longer chain of symbolic refs leads nowhere.
const MOST_REF_LINKS: usize = 5;

pub(super) trait Reader {
    fn blob(&self, oid: &EntryId) -> Result<Vec<u8>>;
    fn blob_size(&self, oid: &EntryId) -> Result<u64>;
    fn tree_of(&self, commit: &dyn Treeish) -> Result<TreeId>;
    fn entry(&self, tree: &dyn Treeish, path: &Path) -> Result<Option<Entry>>;
    fn changes(&self, old: &dyn Treeish, new: &dyn Treeish) -> Result<Vec<Change>>;
    /// The id that the ref of exactly this full name leads to.
    fn ref_target(&self, name: &str) -> Result<Option<String>>;
}

/// What gix can read in one repository. It follows alternates and replace refs, so those need no decision.
#[derive(Clone)]
pub(super) struct GixAccess {
    repo: gix::ThreadSafeRepository,
    /// Only the git program can fetch what a partial clone lacks.
    reads_objects: bool,
    /// Gix opens a repository with reftable, but cannot read its refs.
    reads_refs: bool,
}

impl GixAccess {
    /// `None` for a repository that git accepts and gix does not, such as one with a newer extension.
    pub fn open(common_dir: &Path) -> Option<Self> {
        match gix::ThreadSafeRepository::open_opts(common_dir, gix::open::Options::isolated()) {
            Ok(repo) => {
                let reads_objects = !is_partial_clone(&repo.to_thread_local());
                Some(Self { repo, reads_objects, reads_refs: !has_reftable(common_dir) })
            }
            Err(cause) => {
                tracing::debug!("gix cannot open the repository, so the git program reads it: {cause:#}");
                None
            }
        }
    }
}

pub(super) fn has_reftable(common_dir: &Path) -> bool {
    common_dir.join("reftable").is_dir()
}

fn is_partial_clone(repo: &gix::Repository) -> bool {
    let config = repo.config_snapshot();
    let mut remotes = config.plumbing().sections_by_name("remote").into_iter().flatten();
    config.string("extensions.partialClone").is_some()
        || remotes
            .any(|remote| remote.contains_value_name("promisor") || remote.contains_value_name("partialCloneFilter"))
}

impl Repo {
    pub(super) fn object_reader(&self) -> Box<dyn Reader> {
        match self.gix_for_objects() {
            Some(gix) => Box::new(Gix(gix)),
            None => Box::new(Program(self.git())),
        }
    }

    pub(super) fn gix_for_objects(&self) -> Option<gix::Repository> {
        self.gix.as_ref().filter(|gix| gix.reads_objects).map(|gix| gix.repo.to_thread_local())
    }

    /// The bytes in an object's id, if that can be told without starting git.
    pub(super) fn id_length(&self) -> Option<usize> {
        Some(self.gix.as_ref()?.repo.to_thread_local().object_hash().len_in_bytes())
    }

    pub(super) fn ref_reader(&self) -> Box<dyn Reader> {
        match &self.gix {
            Some(gix) if gix.reads_refs => Box::new(Gix(gix.repo.to_thread_local())),
            _ => Box::new(Program(self.git())),
        }
    }

    /// The second in which a commit was made, if that can be read without starting git.
    pub fn commit_time(&self, commit: &CommitId) -> Option<i64> {
        let repo = self.gix.as_ref()?.repo.to_thread_local();
        Some(repo.find_commit(object_id(commit.as_str()).ok()?).ok()?.time().ok()?.seconds)
    }

    /// A commit's parents, if they can be read without starting git.
    pub fn known_parents(&self, commit: &CommitId) -> Option<Vec<CommitId>> {
        let repo = self.gix.as_ref()?.repo.to_thread_local();
        let commit = repo.find_commit(object_id(commit.as_str()).ok()?).ok()?;
        Some(commit.parent_ids().map(|parent| parent.to_string().into()).collect())
    }
}

struct Gix(gix::Repository);

impl Gix {
    fn tree(&self, commit: &dyn Treeish) -> Result<gix::Tree<'_>> {
        let object = self.0.find_object(object_id(commit.hex())?).map_err(unreadable(commit))?;
        object.peel_to_tree().map_err(unreadable(commit))
    }
}

impl Reader for Gix {
    fn blob(&self, oid: &EntryId) -> Result<Vec<u8>> {
        Ok(self.0.find_object(object_id(oid.as_str())?).map_err(unreadable(oid))?.detach().data)
    }

    fn blob_size(&self, oid: &EntryId) -> Result<u64> {
        Ok(self.0.find_header(object_id(oid.as_str())?).map_err(unreadable(oid))?.size())
    }

    fn tree_of(&self, commit: &dyn Treeish) -> Result<TreeId> {
        Ok(self.tree(commit)?.id.to_string().into())
    }

    // Gix's own lookup would try to load the commit of a submodule on the way, which this repository does not have.
    fn entry(&self, tree: &dyn Treeish, path: &Path) -> Result<Option<Entry>> {
        let mut folder = self.tree(tree)?;
        let mut names = path.iter().peekable();
        while let Some(name) = names.next() {
            let Some(found) = folder.find_entry(name.as_bytes()) else { break };
            let id = found.object_id();
            let entry = entry_of(found.mode(), id);
            if names.peek().is_none() {
                return Ok(Some(entry));
            }
            if !entry.is_folder() {
                break;
            }
            folder = self.0.find_tree(id).map_err(unreadable(id))?;
        }
        Ok(None)
    }

    // The same list as git's, in the same order.
    fn changes(&self, old: &dyn Treeish, new: &dyn Treeish) -> Result<Vec<Change>> {
        use gix::diff::tree::recorder::Change::{Addition, Deletion, Modification};
        let trees = [self.tree(old)?, self.tree(new)?];
        let [from, to] =
            trees.each_ref().map(|tree| gix::objs::TreeRefIter::from_bytes(&tree.data, self.0.object_hash()));
        let mut recorder = gix::diff::tree::Recorder::default();
        gix::diff::tree(from, to, gix::diff::tree::State::default(), &self.0.objects, &mut recorder)
            .map_err(unreadable(format!("the changes from {old} to {new}")))?;

        let file = |mode, oid| Some(entry_of(mode, oid)).filter(|entry| !entry.is_folder());
        let change = |record| match record {
            Addition { entry_mode, oid, path, .. } => (path, None, file(entry_mode, oid)),
            Deletion { entry_mode, oid, path, .. } => (path, file(entry_mode, oid), None),
            Modification { previous_entry_mode, previous_oid, entry_mode, oid, path } => {
                (path, file(previous_entry_mode, previous_oid), file(entry_mode, oid))
            }
        };
        let mut changes: Vec<_> = recorder.records.into_iter().map(change).filter(|(_, old, new)| old != new).collect();
        changes.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(changes.into_iter().map(|(path, old, new)| Change { path: path_of(&path), old, new }).collect())
    }

    fn ref_target(&self, name: &str) -> Result<Option<String>> {
        let mut name = gix::bstr::BString::from(name);
        for _ in 0..MOST_REF_LINKS {
            if gix::validate::reference::name(name.as_ref()).is_err() {
                return Ok(None);
            }
            let found = self.0.try_find_reference(&name).map_err(unreadable(&name))?;
            // Gix also tries the name below `refs/tags/` and the like.
            let Some(found) = found.filter(|found| *found.name().as_bstr() == name) else { return Ok(None) };
            match found.target() {
                gix::refs::TargetRef::Object(id) => return Ok(Some(id.to_string())),
                gix::refs::TargetRef::Symbolic(next) => name = next.as_bstr().to_owned(),
            }
        }
        Ok(None)
    }
}

pub(super) fn object_id(hex: &str) -> Result<gix::ObjectId> {
    gix::ObjectId::from_hex(hex.as_bytes()).map_err(unreadable(hex))
}

/// Old trees hold modes such as 100664, which git reads as the nearest standard one.
fn entry_of(mode: gix::objs::tree::EntryMode, oid: gix::ObjectId) -> Entry {
    Entry { mode: u32::from(mode.kind() as u16), oid: oid.to_string().into() }
}

pub(super) fn unreadable<Cause: Display>(what: impl Display) -> impl FnOnce(Cause) -> Error {
    move |cause| {
        Error::new(Kind::Git, format!("cannot read {what}: {cause:#}"), "run `git fsck`, and fix what it names")
    }
}

struct Program(Git);

impl Program {
    fn git(&self) -> Git {
        self.0.clone()
    }
}

impl Reader for Program {
    fn blob(&self, oid: &EntryId) -> Result<Vec<u8>> {
        self.git().args(["cat-file", "blob"]).arg(oid).bytes()
    }

    fn blob_size(&self, oid: &EntryId) -> Result<u64> {
        self.git().args(["cat-file", "-s"]).arg(oid).text()?.parse().map_err(unreadable(oid))
    }

    fn tree_of(&self, commit: &dyn Treeish) -> Result<TreeId> {
        self.git().args(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).oid()
    }

    fn entry(&self, tree: &dyn Treeish, path: &Path) -> Result<Option<Entry>> {
        // Git would refuse such a path, or list a whole folder for it.
        if path.file_name().is_none() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Ok(None);
        }
        let listing = self.git().env("GIT_LITERAL_PATHSPECS", "1").args(["ls-tree", "-z"]).arg(tree);
        let line = listing.arg("--").arg(path.iter().collect::<PathBuf>()).text()?;
        let words: Vec<_> = line.split([' ', '\t']).collect();
        Ok(words.first().zip(words.get(2)).and_then(|(mode, oid)| Entry::parse(mode, oid)))
    }

    fn changes(&self, old: &dyn Treeish, new: &dyn Treeish) -> Result<Vec<Change>> {
        Ok(parse_raw(&self.git().args(["diff-tree", "-r"]).args(RAW).args([old, new]).fields()?))
    }

    fn ref_target(&self, name: &str) -> Result<Option<String>> {
        let refs = super::refs::list(self.git(), &[name])?;
        Ok(refs.into_iter().find(|(found, _)| found == name).map(|(_, oid)| oid.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::files;

    struct Sample {
        folder: tempfile::TempDir,
        repo: Repo,
        commit: CommitId,
    }

    /// One commit on `main`, with the file `a/file` and the submodule `module`.
    fn sample() -> Sample {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::new(&crate::git::git_program().unwrap(), folder.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["init", "-q"]).run().unwrap();
        let repo = Repo::discover(folder.path()).unwrap();
        let file = Entry { mode: 0o100_644, oid: repo.write_blob(b"text".to_vec()).unwrap() };
        let module = Entry { mode: 0o160_000, oid: "1".repeat(40).into() };
        let added = |path: &str, entry| Change { path: path.into(), old: None, new: Some(entry) };
        let tree = repo.with(&repo.empty_tree().unwrap(), &[added("a/file", file), added("module", module)]).unwrap();
        let commit = repo.record_commit(&tree, None, "One").unwrap();
        repo.git().args(["update-ref", "refs/heads/main"]).arg(&commit).run().unwrap();
        Sample { folder, repo, commit }
    }

    #[test]
    fn both_readers_find_the_same_entries() {
        let Sample { folder: _folder, repo, commit } = sample();
        for path in ["a", "a/", "a/file", "a/file/x", "module", "module/x", "missing", "", "../a", "/a", "./a"] {
            let by_git = Program(repo.git()).entry(&commit, path.as_ref()).unwrap();
            assert_eq!(repo.entry(&commit, path.as_ref()).unwrap(), by_git, "{path}");
        }
    }

    #[test]
    fn both_readers_find_the_same_refs() {
        let Sample { folder: _folder, repo, commit } = sample();
        repo.git().args(["symbolic-ref", "refs/heads/alias", "refs/heads/main"]).run().unwrap();
        repo.git().args(["symbolic-ref", "refs/heads/dangling", "refs/heads/gone"]).run().unwrap();
        for name in ["refs/tags/refs/heads/tag", "refs/heads/dual/WP-1"] {
            repo.git().args(["update-ref", name]).arg(&commit).run().unwrap();
        }
        for branch in ["main", "alias", "dangling", "tag", "dual", "main/x", "a b", "a..b", ""] {
            let name = format!("refs/heads/{branch}");
            let by_git = Program(repo.git()).ref_target(&name).unwrap();
            assert_eq!(repo.ref_reader().ref_target(&name).unwrap(), by_git, "{branch}");
        }
    }

    #[test]
    fn a_damaged_ref_is_an_error() {
        let sample = sample();
        files::write(&sample.repo.common_dir.join("refs/heads/main"), "damaged").unwrap();
        let message = sample.repo.branch_tip("main").unwrap_err().message;
        assert!(message.starts_with("cannot read refs/heads/main"), "{message}");
    }

    #[test]
    fn the_git_program_reads_the_objects_of_a_partial_clone() {
        for setting in [["remote.origin.promisor", "true"], ["remote.origin.partialclonefilter", "blob:none"]] {
            let sample = sample();
            sample.repo.git().arg("config").args(setting).run().unwrap();
            assert!(!Repo::discover(sample.folder.path()).unwrap().gix.unwrap().reads_objects, "{setting:?}");
        }
    }
}
