//! The machine's temporary folders. Gates get empty ones, so that nothing left there by an agent or a run reaches them.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::files;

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

/// The entries of a shared folder that gates still see: the sockets of services, and what `mentions` has a path into.
pub fn still_seen(folder: &Path, mentions: &str) -> Vec<PathBuf> {
    let is_socket = |entry: &Path| entry.symlink_metadata().is_ok_and(|data| data.file_type().is_socket());
    let is_mentioned = |entry: &Path| {
        let path = entry.to_string_lossy();
        let goes_on = |c: char| c.is_alphanumeric() || "._-".contains(c);
        mentions.match_indices(&*path).any(|(start, _)| !mentions[start + path.len()..].starts_with(goes_on))
    };
    let mut entries = files::children(folder);
    entries.retain(|entry| is_mentioned(entry) || entry.ends_with(".X11-unix") || is_socket(entry));
    entries
}
