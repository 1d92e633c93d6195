//! Snapshots and resets that show git only the paths that a [`Scan`] finds changed.
//!
//! The invariant: but for the unsure paths and the caches, a path that is as it was scanned is as the index has it.
//! Each function gives `None` at the first doubt, and the caller then has git look at every file.

mod scan;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::scan::Scan;
use super::Worktree;
use crate::git::diff::{set_entries, write_entries};
use crate::git::path_of;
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
}

/// The folder as it is now.
struct Look {
    known: Known,
    /// `None` if the stored one still holds.
    scan: Option<Scan>,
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
        if !cfg!(target_os = "linux") || self.repo.entry(tree, ".gitmodules".as_ref())?.is_some() {
            return Ok(());
        }
        self.scan(&Scan::default(), keep, &[tree])
            .map_or(Ok(()), |(scan, racy)| self.remember(tree, keep, Some(&scan), &racy))
    }

    /// Brings the index up to date with the files that `base` tracks, and `with_new` those that nothing ignores.
    pub(super) fn record_quickly(&self, base: &dyn Treeish, with_new: bool) -> Option<TreeId> {
        let base = self.repo.tree_of(base).ok()?;
        let Look { known, scan, mut racy, touched, suspects } = self.look(&base, false)?;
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
        set_entries(self.git(), &base, dropped.iter().map(|path| (&**path, None))).ok()?;
        if !wanted.is_empty() {
            self.git().args(["update-index", "--add", "--remove", "-z", "--stdin"]).input_paths(&wanted).run().ok()?;
        }
        let is_unchanged = self.stamps() == known.stamps;
        let tree = if is_unchanged { known.tree } else { self.git().arg("write-tree").oid().ok()? };
        self.remember(&tree, &known.keep, scan.as_ref(), &racy).ok().map(|()| tree)
    }

    /// `is_scanned` says that a snapshot has only just been taken, so that its scan will do.
    pub(super) fn reset_quickly(&self, tree: &TreeId, keep: &[String], is_scanned: bool) -> Option<()> {
        let Look { known, scan, mut racy, suspects, .. } =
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
        write_entries(self.git(), &self.path, tree, &entries).ok()?;
        // The scan is older than these writes.
        racy.extend(suspects.iter().filter(|path| was_or_is_there(path)).cloned());
        self.remember(tree, keep, scan.as_ref(), &racy).ok()
    }

    fn look(&self, tree: &TreeId, is_scanned: bool) -> Option<Look> {
        let known = self.known()?;
        let trees = [tree, &known.tree];
        let mut scan = None;
        let mut racy = BTreeSet::new();
        let mut touched = BTreeSet::new();
        if !is_scanned {
            let earlier = Scan::decode(&std::fs::read(self.index.with_extension("scan")).ok()?)?;
            let now;
            (now, racy) = self.scan(&earlier, &known.keep, &trees)?;
            touched = earlier.differences(&now);
            scan = (now != earlier).then_some(now);
        }
        touched.extend(known.unsure.iter().map(|path| path_of(path)));
        let mut suspects = touched.clone();
        suspects.extend(self.repo.changes(&known.tree, tree).ok()?.into_iter().map(|change| change.path));
        // A folder that belongs here says nothing by itself: what it holds is listed too.
        let belongs = |path: &PathBuf| {
            let is_folder_in = |tree: &TreeId| {
                self.repo.entry(tree, path).is_ok_and(|entry| entry.is_some_and(|entry| entry.is_folder()))
            };
            self.has_folder(path) && (self.is_cache(path, &known.keep, &trees) || trees.into_iter().all(is_folder_in))
        };
        suspects.retain(|path| !belongs(path));
        let steers = |path: &PathBuf| STEERING.iter().any(|name| path.ends_with(name));
        (suspects.len() <= MOST_PATHS && !suspects.iter().any(steers)).then_some(Look {
            known,
            scan,
            racy,
            touched,
            suspects,
        })
    }

    fn scan(&self, earlier: &Scan, keep: &[String], trees: &[&TreeId]) -> Option<(Scan, BTreeSet<PathBuf>)> {
        earlier.again(&self.path, &|folder| self.is_cache(folder, keep, trees)).ok()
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

    fn remember(&self, tree: &TreeId, keep: &[String], scan: Option<&Scan>, unsure: &BTreeSet<PathBuf>) -> Result<()> {
        scan.map_or(Ok(()), |scan| files::write_anew(&self.index.with_extension("scan"), &scan.encode()))?;
        let unsure = unsure.iter().map(|path| path.as_os_str().as_encoded_bytes().to_vec()).collect();
        let known = Known { stamps: self.stamps(), tree: tree.clone(), keep: keep.to_vec(), unsure };
        files::write(&self.index.with_extension("known"), serde_json::to_vec(&known).unwrap_or_default())
    }

    fn stamps(&self) -> [String; 2] {
        [files::stamp(&self.index), files::stamp(&self.index.with_extension("scan"))]
    }
}
