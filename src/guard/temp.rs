//! The machine's temporary folders. Gates get empty ones, so that nothing left there by an agent or a run reaches them.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::sys::error::{IoContext, Result};
use crate::sys::files;

const SHARED: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// Those that every user has.
pub fn shared() -> Vec<PathBuf> {
    SHARED.iter().map(PathBuf::from).filter(|folder| folder.is_dir()).collect()
}

/// All that stay writable. The last two are where macOS and systemd keep a user's own.
pub fn writable() -> Vec<PathBuf> {
    let mut folders = shared();
    folders.extend([std::env::temp_dir(), "/var/folders".into()]);
    folders.extend(files::path_from_env("XDG_RUNTIME_DIR"));
    folders
}

/// A new folder for one guard, in which its commands get their `TMPDIR`.
pub fn scratch() -> Result<tempfile::TempDir> {
    let make_in =
        |folder: &Path| tempfile::Builder::new().prefix("git-dual-").tempdir_in(folder).at("write in", folder);
    // A socket's path holds 104 bytes on macOS, and the user's own temporary folder takes half of them.
    if cfg!(target_os = "macos")
        && let Ok(folder) = make_in(Path::new("/private/tmp"))
    {
        return Ok(folder);
    }
    make_in(&std::env::temp_dir())
}

/// Whether gates still see this entry of a shared folder: it is a service's socket, or `mentions` has a path into it.
pub fn is_still_seen(entry: &Path, mentions: &str) -> bool {
    let is_socket = entry.symlink_metadata().is_ok_and(|data| data.file_type().is_socket());
    is_socket || entry.ends_with(".X11-unix") || names_path(mentions, &entry.to_string_lossy())
}

/// Whether `text` holds this path, or one below it.
pub fn names_path(text: &str, path: &str) -> bool {
    let goes_on = |c: char| c.is_alphanumeric() || "._-".contains(c);
    text.match_indices(path).any(|(start, _)| !text[start + path.len()..].starts_with(goes_on))
}
