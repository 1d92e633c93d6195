//! Notes when the command that let a worker into the user's checkout ended, even by a kill.
//!
//! The worker ends with that command, so whatever changed later is the user's.

use std::io::PipeWriter;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::model::{Change, Id, TreeId};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Process;

pub struct Witness {
    _alive: PipeWriter,
}

impl Witness {
    pub fn start(workspace: Workspace, id: Id) -> Result<Self> {
        let mark = mark_file(workspace, id);
        files::remove(&mark)?;
        let helper = Process::shell("read -r line; echo > \"$0\"", files::make_parent(&mark)?).arg(&mark);
        Ok(Self { _alive: helper.start_on_pipe()? })
    }
}

/// Those of the changes since `seen` that may be later than the end. With no mark, as after a power cut, all may be.
pub fn later_changes(workspace: Workspace, id: Id, seen: &TreeId, files: &TreeId) -> Result<Vec<Change>> {
    let mut changes = workspace.repo.changes(seen, files)?;
    let Some(end) = change_time(&mark_file(workspace, id)) else { return Ok(changes) };
    let time_of = |path: &Path| change_time(&workspace.home.join(path));
    changes.retain(|change| {
        // A deleted file leaves its time on its folder, and a folder that is moved leaves none on its files.
        let own_time = change.path.ancestors().find_map(time_of);
        let is_new =
            |folder: &&Path| folder.file_name().is_some() && matches!(workspace.repo.entry(seen, folder), Ok(None));
        let new_folders = change.path.ancestors().skip(1).filter(is_new);
        own_time.into_iter().chain(new_folders.filter_map(time_of)).any(|time| time >= end)
    });
    Ok(changes)
}

fn mark_file(workspace: Workspace, id: Id) -> PathBuf {
    workspace.repo.state_dir().join(format!("slots/in-place-{id}.ended"))
}

/// No program can set this time back, as `cp -p` does with that of the last modification.
fn change_time(path: &Path) -> Option<(i64, i64)> {
    path.symlink_metadata().ok().map(|data| (data.ctime(), data.ctime_nsec()))
}
