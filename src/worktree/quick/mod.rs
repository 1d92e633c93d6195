//! Snapshots and resets that show git only the paths that a [`Scan`] finds changed.
//!
//! The invariant: but for the unsure paths and the caches, a path that is as it was scanned is as the index has it.
//! Each function gives `None` at the first doubt, and the caller then has git look at every file.

mod part;
mod scan;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
pub mod watcher;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use self::part::Edit;
use self::scan::{Scan, Scanned};
use self::watcher::{Token, Watcher};
use super::Worktree;
use crate::git::diff::{set_entries, write_entries};
use crate::git::{IndexFile, path_of};
use crate::model::{Entry, TreeId, Treeish};
use crate::sys::error::Result;
use crate::sys::files;

/// A change to one of these can change what git makes of any other path.
const STEERING: &[&str] = &[".gitattributes", ".gitmodules", ".git"];
/// With more paths than this, git's own pass is as quick.
const MOST_PATHS: usize = 5000;
const MOST_PATHSPECS: usize = 50;

#[derive(Serialize, Deserialize)]
struct Known {
    /// Of the index and of the stored scan. Any other write to them, or a crash, voids all of this.
    stamps: [String; 2],
    tree: TreeId,
    keep: Vec<String>,
    /// Untracked paths, and those that were written since the scan or in its tick.
    unsure: Vec<Vec<u8>>,
    /// The watcher's last answer before the scan.
    #[serde(default)]
    token: Option<Token>,
}

/// The folder as it is now.
struct Look {
    known: Known,
    /// `None` if the stored one still holds.
    scan: Option<Scan>,
    /// `None` if the files were not scanned again.
    scanned_at: Option<SystemTime>,
    racy: BTreeSet<PathBuf>,
    /// The paths at which the files and the index may differ.
    touched: BTreeSet<PathBuf>,
    /// Those, and the paths at which the index differs from the tree in question.
    suspects: BTreeSet<PathBuf>,
}

impl Worktree<'_> {
    /// The tree that the index holds, if that is known without reading it.
    pub(super) fn indexed_tree(&self) -> Option<TreeId> {
        self.known().map(|known| known.tree)
    }

    /// Call when git has just reset and cleaned every file.
    pub(super) fn remember_reset(&self, tree: &TreeId, keep: &[String]) -> Result<()> {
        // It relies on change times and on exact names, which is tested on Linux only.
        let is_exact = cfg!(target_os = "linux") && !files::ignores_case(&self.path);
        if !is_exact || self.repo.entry(tree, ".gitmodules".as_ref())?.is_some() {
            return Ok(());
        }
        // The user's settings may ask for a later version.
        if IndexFile::read(&self.index, tree.as_str().len() / 2).is_none() {
            self.git().args(["update-index", "--index-version", "2"]).run()?;
        }
        let Some(Scanned { scan, racy, .. }) = self.scan(&Scan::default(), keep, &[tree], &HashSet::new()) else {
            return Ok(());
        };
        self.remember(tree, keep, Some(&scan), &racy, None)
    }

    /// Brings the index up to date with the files that `base` tracks, and `with_new` those that nothing ignores.
    pub(super) fn record_quickly(&self, base: &dyn Treeish, with_new: bool) -> Option<TreeId> {
        let base = self.repo.tree_of(base).ok()?;
        let Look { known, scan, scanned_at, mut racy, touched, suspects } = self.look(&base, false)?;
        let mut wanted = Vec::new();
        let mut others = Vec::new();
        for path in suspects {
            let is_folder = self.has_folder(&path);
            match self.file_in(&base, &path)? {
                Some(entry) if entry.is_submodule() => return None,
                Some(_) if !is_folder => wanted.push(path),
                _ => others.push((path, is_folder)),
            }
        }
        let mut new: BTreeSet<_> =
            others.iter().filter(|(_, is_folder)| with_new && !is_folder).map(|(path, _)| path.clone()).collect();
        new.retain(|path| self.has(path));
        self.drop_ignored(&mut new)?;

        let mut dropped = Vec::new();
        for (path, _) in others.into_iter().filter(|(path, _)| !new.contains(path)) {
            dropped.extend(self.file_in(&known.tree, &path)?.map(|_| path.clone()));
            if self.has(&path) {
                racy.insert(path);
            }
        }
        wanted.extend(new);
        wanted.retain(|path| touched.contains(path) || self.file_in(&known.tree, path).flatten().is_none());
        let paths = dropped.iter().chain(&wanted).map(PathBuf::as_path).collect();
        let changes = self.edit_index(&Edit { tree: &known.tree, paths, unsure: &wanted, scanned_at }, |git| {
            set_entries(git.clone(), &base, dropped.iter().map(|path| (&**path, None)))?;
            if wanted.is_empty() {
                return Ok(());
            }
            git.args(["update-index", "--add", "--remove", "-z", "--stdin"]).input_paths(&wanted).run()
        })?;
        let edited = self.repo.edited_tree(&known.tree, &changes).ok()?;
        let tree = edited.or_else(|| self.git().arg("write-tree").oid().ok())?;
        racy.extend(self.untracked_folders_above(changes.keys(), &tree));
        self.remember(&tree, &known.keep, scan.as_ref(), &racy, known.token).ok().map(|()| tree)
    }

    /// `is_scanned` says that a snapshot has only just been taken, so that its scan will do.
    pub(super) fn reset_quickly(&self, tree: &TreeId, keep: &[String], is_scanned: bool) -> Option<()> {
        let Look { known, scan, scanned_at, mut racy, suspects, .. } =
            self.look(tree, is_scanned).filter(|look| look.known.keep == keep)?;
        let mut entries = Vec::new();
        let mut untracked = BTreeSet::new();
        for path in &suspects {
            match (self.file_in(&known.tree, path)?, self.file_in(tree, path)?) {
                (None, None) if !self.has(path) => {}
                (None, None) => untracked.extend(path.iter().next()),
                // A folder in a file's place, or a submodule, takes more care than is taken here.
                (_, wanted) if self.has_folder(path) || wanted.as_ref().is_some_and(Entry::is_submodule) => {
                    return None;
                }
                (_, wanted) => entries.push((&**path, wanted)),
            }
        }
        let present: BTreeSet<_> = suspects.iter().filter(|path| self.has(path)).collect();
        let was_or_is_there = |path: &PathBuf| present.contains(path) || self.has(path);
        if !untracked.is_empty() {
            let narrow = untracked.iter().filter(|_| untracked.len() <= MOST_PATHSPECS);
            self.cleaning(keep).env("GIT_LITERAL_PATHSPECS", "1").arg("--").args(narrow).run().ok()?;
        }
        let paths = entries.iter().map(|(path, _)| *path).collect();
        let edit = Edit { tree: &known.tree, paths, unsure: &[], scanned_at };
        self.edit_index(&edit, |git| write_entries(git, &self.path, tree, &entries))?;
        // The scan is older than these writes.
        racy.extend(suspects.iter().filter(|path| was_or_is_there(path)).cloned());
        self.remember(tree, keep, scan.as_ref(), &racy, known.token).ok()
    }

    fn look(&self, tree: &TreeId, is_scanned: bool) -> Option<Look> {
        let mut known = self.known()?;
        let trees = [tree, &known.tree];
        let mut scan = None;
        let mut scanned_at = None;
        let mut racy = BTreeSet::new();
        let mut touched = BTreeSet::new();
        if !is_scanned {
            let earlier = Scan::read(&self.index.with_extension("scan"))?;
            let answer = self.watcher().ask(known.token.as_ref(), || earlier.entries());
            let quiet = crate::text::count(answer.quiet.len(), "folder");
            tracing::debug!(worktree = %self.path.display(), "scanning, with a watcher's word for {quiet}");
            let now = self.scan(&earlier, &known.keep, &trees, &answer.quiet)?;
            known.token = answer.token;
            touched = earlier.differences(&now.scan);
            racy = now.racy;
            scanned_at = Some(now.began);
            scan = (now.scan != earlier).then_some(now.scan);
        }
        touched.extend(known.unsure.iter().map(|path| path_of(path)));
        let mut suspects = touched.clone();
        suspects.extend(self.repo.changes(&known.tree, tree).ok()?.into_iter().map(|change| change.path));
        suspects.extend(self.untracked_folders_above(&touched, &known.tree));
        // A folder that belongs here says nothing by itself: what it holds is listed too.
        let belongs = |path: &PathBuf| {
            let is_folder_in = |tree: &TreeId| self.is_folder_in(tree, path);
            self.has_folder(path) && (self.is_cache(path, &known.keep, &trees) || trees.into_iter().all(is_folder_in))
        };
        suspects.retain(|path| !belongs(path));
        let steers = |path: &PathBuf| STEERING.iter().any(|name| path.ends_with(name));
        (suspects.len() <= MOST_PATHS && !suspects.iter().any(steers)).then_some(Look {
            known,
            scan,
            scanned_at,
            racy,
            touched,
            suspects,
        })
    }

    fn scan(&self, earlier: &Scan, keep: &[String], trees: &[&TreeId], quiet: &HashSet<PathBuf>) -> Option<Scanned> {
        earlier.again(&self.path, &|folder| self.is_cache(folder, keep, trees), quiet).ok()
    }

    fn watcher(&self) -> Watcher {
        Watcher::of(&self.path, self.index.with_extension("scan"))
    }

    /// Whether a reset keeps the folder, no snapshot takes it and no tree tracks it. Only plain patterns are read.
    fn is_cache(&self, folder: &Path, keep: &[String], trees: &[&TreeId]) -> bool {
        let names_it = |pattern: &String| match pattern.trim_end_matches('/') {
            name if name.contains('/') => folder == Path::new(name.trim_start_matches('/')),
            name => folder.file_name().is_some_and(|own| own == name),
        };
        keep.iter().any(|pattern| names_it(pattern) && self.private.contains(pattern))
            && !self.private.iter().any(|pattern| pattern.starts_with('!'))
            && trees.iter().all(|tree| matches!(self.repo.entry(*tree, folder), Ok(None)))
    }

    /// A folder that has lost its last file has not changed itself, and yet a fresh clone would lack it.
    fn untracked_folders_above<'p>(&self, paths: impl IntoIterator<Item = &'p PathBuf>, tree: &TreeId) -> Vec<PathBuf> {
        let mut above: BTreeSet<_> = paths.into_iter().flat_map(|path| path.ancestors().skip(1)).collect();
        above.retain(|folder| *folder != "" && self.has_folder(folder) && !self.is_folder_in(tree, folder));
        above.into_iter().map(Path::to_owned).collect()
    }

    fn is_folder_in(&self, tree: &TreeId, path: &Path) -> bool {
        self.repo.entry(tree, path).is_ok_and(|entry| entry.is_some_and(|entry| entry.is_folder()))
    }

    fn has_folder(&self, path: &Path) -> bool {
        self.path.join(path).symlink_metadata().is_ok_and(|data| data.is_dir())
    }

    fn has(&self, path: &Path) -> bool {
        self.path.join(path).symlink_metadata().is_ok()
    }

    /// The outer `None` is a failure to read.
    fn file_in(&self, tree: &TreeId, path: &Path) -> Option<Option<Entry>> {
        Some(self.repo.entry(tree, path).ok()?.filter(|entry| !entry.is_folder()))
    }

    fn drop_ignored(&self, paths: &mut BTreeSet<PathBuf>) -> Option<()> {
        if !paths.is_empty() {
            // A leading `./` keeps a name that starts with a colon from being read as pathspec magic.
            let asked: Vec<_> = paths.iter().map(|path| Path::new(".").join(path)).collect();
            let question = self.git().args(["check-ignore", "--no-index", "-z", "--stdin"]).input_paths(&asked);
            for ignored in question.allowing(&[0, 1]).ok()?.stdout.split(|byte| *byte == 0) {
                paths.remove(&path_of(ignored.strip_prefix(b"./").unwrap_or(ignored)));
            }
        }
        Some(())
    }

    fn known(&self) -> Option<Known> {
        let known: Known = serde_json::from_slice(&std::fs::read(self.index.with_extension("known")).ok()?).ok()?;
        (known.stamps == self.stamps()).then_some(known)
    }

    fn remember(
        &self,
        tree: &TreeId,
        keep: &[String],
        scan: Option<&Scan>,
        unsure: &BTreeSet<PathBuf>,
        token: Option<Token>,
    ) -> Result<()> {
        scan.map_or(Ok(()), |scan| files::write_anew(&self.index.with_extension("scan"), &scan.encode()))?;
        let unsure = unsure.iter().map(|path| path.as_os_str().as_encoded_bytes().to_vec()).collect();
        let known = Known { stamps: self.stamps(), tree: tree.clone(), keep: keep.to_vec(), unsure, token };
        files::write(&self.index.with_extension("known"), serde_json::to_vec(&known).unwrap_or_default())
    }

    fn stamps(&self) -> [String; 2] {
        [files::stamp(&self.index), files::stamp(&self.index.with_extension("scan"))]
    }
}
