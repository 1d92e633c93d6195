//! A copy of the user's ignored files, for as long as work in place could harm them.
//!
//! They hold secrets, so the copy is a private folder and no git object. Only files that were harmed stay in it.

use std::io;
use std::path::{Path, PathBuf};

use super::{files_in, is_cache};
use crate::config::CONFIG_FILE;
use crate::model::Id;
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files::{self, MIB};
use crate::worktree::{Workspace, Worktree};

/// More is saved only where the file system can share the data with the original.
const MOST_COPIED: u64 = 1024 * MIB;

/// It holds one folder for each copy.
pub fn folder(workspace: Workspace) -> PathBuf {
    workspace.repo.saved_files_dir()
}

/// Copies all but the caches, and returns the copy's name. A snapshot of `checkout` must have just been taken.
pub fn make(workspace: Workspace, checkout: &Worktree, id: Id) -> Result<String> {
    let home = workspace.home;
    let is_skipped = |path: &Path| workspace.is_own(path) || is_cache(&home.join(path));
    let mut paths = files_in(home, &checkout.extras(&workspace.config.worktree.keep)?, &is_skipped);
    paths.retain(|path| !workspace.is_own(path));
    let size = |path: &PathBuf| home.join(path).symlink_metadata().map_or(0, |data| data.len());
    let total: u64 = paths.iter().map(size).sum();

    let draft = workspace.repo.scratch()?;
    files::make_private(draft.path())?;
    for path in &paths {
        let copy = draft.path().join(path);
        files::make_parent(&copy)?;
        match copy_file(&home.join(path), &copy, total <= MOST_COPIED) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            Err(_) if total > MOST_COPIED => {
                return Err(too_large(total, paths.iter().max_by_key(|path| size(path)).unwrap_or(path)));
            }
            copied => copied.at("save a copy of", &home.join(path))?,
        }
    }
    let name = format!("{id}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f"));
    files::make_private(&folder(workspace))?;
    std::fs::rename(draft.path(), folder(workspace).join(&name)).at("write in", &folder(workspace))?;
    Ok(name)
}

fn too_large(total: u64, largest: &Path) -> Error {
    let message = format!(
        "work in place first saves your ignored files, and {} MiB is over the limit of {} MiB; the largest is {}",
        total / MIB,
        MOST_COPIED / MIB,
        largest.display()
    );
    let hint =
        format!("hand off without --in-place, or list what needs no copy under `worktree.keep` in {CONFIG_FILE}");
    Error::new(Kind::NoWorktree, message, hint)
}

fn copy_file(from: &Path, to: &Path, may_take_space: bool) -> io::Result<()> {
    let data = from.symlink_metadata()?;
    if data.is_symlink() {
        return std::os::unix::fs::symlink(from.read_link()?, to);
    }
    if may_take_space {
        reflink_copy::reflink_or_copy(from, to)?;
    } else {
        reflink_copy::reflink(from, to)?;
    }
    std::fs::File::open(to)?.set_modified(data.modified()?)
}

/// The saved files that the checkout no longer has as they were.
pub fn harmed(workspace: Workspace, name: &str) -> Vec<PathBuf> {
    let copy = folder(workspace).join(name);
    let mut paths = files_in(&copy, &[PathBuf::new()], &|_| false);
    paths.retain(|path| !is_same(&copy.join(path), &workspace.home.join(path)));
    paths
}

fn is_same(copy: &Path, file: &Path) -> bool {
    let Ok(saved) = copy.symlink_metadata() else { return false };
    let Ok(now) = file.symlink_metadata() else { return false };
    if saved.is_symlink() {
        return copy.read_link().ok() == file.read_link().ok();
    }
    now.is_file() && saved.len() == now.len() && saved.modified().ok() == now.modified().ok()
}

/// Deletes the copies of the files that came to no harm, and the folders that this leaves empty.
pub fn prune(workspace: Workspace, name: &str) -> Result<()> {
    prune_below(&folder(workspace).join(name), workspace.home)
}

fn prune_below(copy: &Path, original: &Path) -> Result<()> {
    if !copy.symlink_metadata().is_ok_and(|data| data.is_dir()) {
        return if is_same(copy, original) { files::remove(copy) } else { Ok(()) };
    }
    for child in files::children(copy) {
        prune_below(&child, &original.join(child.file_name().unwrap_or_default()))?;
    }
    if files::children(copy).is_empty() { files::remove(copy) } else { Ok(()) }
}
