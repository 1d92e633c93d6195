//! Reading users' files within limits, and replacing files by rename.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::error::{Error, IoContext, Kind, Result};
use crate::text;

pub const MIB: u64 = 1024 * 1024;

/// Reads a file that a person saved, or `None` if there is none. Faults are errors of `kind`.
pub fn read_text(path: &Path, limit: u64, kind: Kind) -> Result<Option<String>> {
    let name = path.display().to_string();
    match File::open(path) {
        Ok(file) => read_text_from(file, &name, limit, kind).map(Some),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(unreadable(&name, cause, kind)),
    }
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and turns every line ending into `\n`.
pub fn read_text_from(source: impl Read, name: &str, limit: u64, kind: Kind) -> Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    source.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(name, cause, kind))?;
    if bytes.len() as u64 > limit {
        let message = format!("{name} is larger than the limit of {} MiB", limit / MIB);
        return Err(Error::new(kind, message, "check that it is the right file, or split it"));
    }
    let decoded = decode(&bytes).map_err(|line| {
        Error::new(kind, format!("{name}:{line}: this is not UTF-8 or UTF-16 text"), "save the file as UTF-8")
    })?;
    Ok(decoded.replace("\r\n", "\n").replace('\r', "\n"))
}

fn unreadable(name: &str, cause: io::Error, kind: Kind) -> Error {
    Error::new(kind, format!("cannot read {name}: {cause}"), "check that it is a file that you can read")
        .caused_by(cause)
}

/// On failure, gives the line of the first bad byte.
fn decode(bytes: &[u8]) -> std::result::Result<String, usize> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().map(|pair| unit(*pair))).map(|c| c.map_err(|_| 1)).collect(),
        _ => Err(1_usize),
    };
    let decoded: String = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes)?,
        [1..=255, 0, ..] => wide(bytes, u16::from_le_bytes)?,
        [0, 1..=255, ..] => wide(bytes, u16::from_be_bytes)?,
        _ => str::from_utf8(bytes)
            .map_err(|err| text::line_at(&String::from_utf8_lossy(bytes), err.valid_up_to()))?
            .trim_start_matches('\u{feff}')
            .to_owned(),
    };
    match decoded.find('\0') {
        Some(offset) => Err(text::line_at(&decoded, offset)),
        None => Ok(decoded),
    }
}

/// Replaces a file in one step, so that a reader or a crash sees the old content or the new.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), 0o666)
}

/// As [`write`], for a large file that is known to differ.
pub fn write_anew(path: &Path, content: &[u8]) -> Result<()> {
    put(path, content, 0o666)
}

/// As [`write_anew`], for a file whose modification time has a meaning, as an index's has.
pub fn write_with_time(path: &Path, content: &[u8], modified: std::time::SystemTime) -> Result<()> {
    let mut draft = draft_of(path, 0o666)?;
    draft.write_all(content).and_then(|()| draft.as_file().set_modified(modified)).at("write", path)?;
    draft.persist(path).map(drop).map_err(|err| err.error).at("write", path)
}

pub fn write_script(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, content.as_ref(), 0o777)
}

/// Replaces the content of one of the user's files, and keeps its mode and any link to it.
pub fn rewrite(path: &Path, content: &[u8]) -> Result<()> {
    let path = path.canonicalize().at("find", path)?;
    let permissions = path.metadata().at("read", &path)?.permissions();
    replace(&path, content, permissions.mode())?;
    fs::set_permissions(&path, permissions).at("write", &path)
}

/// Returns whether it wrote.
pub fn write_if_absent(path: &Path, content: &str) -> Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    write(path, content).map(|()| true)
}

pub fn append(path: &Path, content: &str) -> Result<()> {
    make_parent(path)?;
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all(content.as_bytes()))
        .at("write", path)
}

fn replace(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) { Ok(()) } else { put(path, content, mode) }
}

fn put(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let mut draft = draft_of(path, mode)?;
    draft.write_all(content).at("write", path)?;
    draft.persist(path).map(drop).map_err(|err| err.error).at("write", path)
}

fn draft_of(path: &Path, mode: u32) -> Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(make_parent(path)?).at("write", path)
}

/// Waits until the file is on the disk.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).at("write", path)
}

pub fn make_parent(path: &Path) -> Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).at("create", folder)?;
    Ok(folder)
}

/// Copies a file with its modification time, which git needs in order to trust an index.
pub fn copy_with_time(from: &Path, to: &Path) -> Result<()> {
    let modified = fs::metadata(from).and_then(|data| data.modified()).at("read", from)?;
    let mut draft = tempfile::NamedTempFile::new_in(make_parent(to)?).at("write", to)?;
    io::copy(&mut File::open(from).at("read", from)?, &mut draft).at("write", to)?;
    draft.as_file().set_modified(modified).at("write", to)?;
    draft.persist(to).map(drop).map_err(|err| err.error).at("write", to)
}

/// Copies `relative` from one root to another. A link in the way is replaced, never written through.
pub fn copy_into(from: &Path, to: &Path, relative: &Path) -> Result<()> {
    let mut folder = to.to_owned();
    for part in relative.parent().into_iter().flatten() {
        folder.push(part);
        if folder.symlink_metadata().is_ok_and(|data| !data.is_dir()) {
            remove(&folder)?;
        }
    }
    let source = from.join(relative);
    let copy = to.join(relative);
    make_parent(&copy)?;
    remove(&copy)?;
    fs::copy(&source, &copy).map(drop).at("copy", &source)
}

/// Removes a file, link or folder, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        // Tests leave read-only folders behind.
        Ok(data) if data.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            unlock_folders(path);
            fs::remove_dir_all(path).at("remove", path)
        }),
        Ok(_) => fs::remove_file(path).at("remove", path),
        Err(_) => Ok(()),
    }
}

/// Gives the owner full access to a folder and all folders below it, as far as that is allowed.
pub fn unlock_folders(folder: &Path) {
    if let Some(data) = folder.symlink_metadata().ok().filter(fs::Metadata::is_dir) {
        let _ = fs::set_permissions(folder, Permissions::from_mode(data.permissions().mode() | 0o700));
        for child in children(folder) {
            unlock_folders(&child);
        }
    }
}

/// What a folder holds, sorted; nothing if it cannot be read.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Every file below a folder, sorted. Links to files count; links to folders are not followed.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match path.symlink_metadata() {
        Ok(data) if data.is_dir() => files_below(&path),
        _ if path.is_file() => vec![path],
        _ => Vec::new(),
    };
    children(folder).into_iter().flat_map(expand).collect()
}

/// Whether a link takes `path` out of the checkout that it is written as being in, or into its git directory.
pub fn leaves_checkout(path: &Path) -> bool {
    let is_root =
        |folder: &&Path| folder.join(".git").exists() && folder.canonicalize().is_ok_and(|real| real == *folder);
    let Some(root) = path.ancestors().find(is_root) else { return false };
    path.canonicalize().is_ok_and(|real| !real.starts_with(root) || real.starts_with(root.join(".git")))
}

/// The same on macOS, whose own folder has a space in its name that many build scripts cannot take.
pub fn state_home() -> Option<PathBuf> {
    let platform = || path_from_env("XDG_STATE_HOME").or_else(|| Some(user_home()?.join(".local/state")));
    path_from_env("GIT_DUAL_HOME").or_else(|| Some(platform()?.join("git-dual")))
}

/// The temporary folder is shared, so a folder there counts only if this user owns it alone.
pub fn private_temp_dir() -> Option<PathBuf> {
    let folder = std::env::temp_dir().join(format!("git-dual-{}", rustix::process::geteuid().as_raw()));
    make_private(&folder).ok().map(|()| folder)
}

/// Makes a folder that only this user can enter. One that is someone else's, or a link, is refused.
pub fn make_private(folder: &Path) -> Result<()> {
    if folder.symlink_metadata().is_err() {
        make_parent(folder)?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).at("create", folder)?;
    }
    let data = folder.symlink_metadata().at("read", folder)?;
    if !data.is_dir() || data.uid() != rustix::process::geteuid().as_raw() {
        return Err(Error::new(Kind::Io, format!("{} is not a folder of yours", folder.display()), "remove it"));
    }
    if data.mode() & 0o077 != 0 {
        fs::set_permissions(folder, Permissions::from_mode(0o700)).at("protect", folder)?;
    }
    Ok(())
}

pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// A path from an environment variable that is set and not empty.
pub fn path_from_env(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Changes whenever the file does; empty if there is none.
pub fn stamp(file: &Path) -> String {
    let describe = |data: fs::Metadata| {
        format!("{} {} {} {}.{}", data.ino(), data.mode(), data.len(), data.mtime(), data.mtime_nsec())
    };
    file.symlink_metadata().map(describe).unwrap_or_default()
}

/// Whether it is on a file system that only this kernel writes, and that keeps change times by this machine's clock.
pub fn is_local(path: &Path) -> bool {
    // As in statfs(2): ext2 to ext4, XFS, Btrfs, tmpfs and F2FS.
    const KINDS: &[u32] = &[0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010];
    let is_known = |kind: i128| KINDS.contains(&(kind as u32));
    cfg!(target_os = "linux") && rustix::fs::statfs(path).is_ok_and(|system| is_known(system.f_type.into()))
}

/// Whether `a` and `A` are one name in this worktree or checkout. `core.ignoreCase` tells only of the repository's place.
pub fn ignores_case(worktree: &Path) -> bool {
    let identity = |path: &Path| path.symlink_metadata().ok().map(|data| (data.dev(), data.ino()));
    let answer_at = |path: &Path| {
        let name = path.file_name()?;
        let other = [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)?;
        Some(Some(identity(path)?) == identity(&path.with_file_name(other)))
    };
    worktree.join(".git").ancestors().find_map(answer_at).unwrap_or(false)
}

/// The disk space that a file or a folder takes.
pub fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(data) if data.is_dir() => data.blocks() * 512 + children(path).iter().map(|child| size(child)).sum::<u64>(),
        Ok(data) => data.blocks() * 512,
        Err(_) => 0,
    }
}

/// A folder in the user's state that only they can enter.
pub fn private_state_folder(name: &str) -> Result<PathBuf> {
    let missing =
        || Error::new(Kind::Config, "there is no place for git dual's own state", "set GIT_DUAL_HOME or HOME");
    let folder = state_home().ok_or_else(missing)?.join(name);
    make_private(&folder).map(|()| folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String> {
        read_text_from(bytes, "f", MIB, Kind::Plan)
    }

    #[test]
    fn encodings_and_line_endings_give_the_same_text() {
        let wide: Vec<u8> = "\u{feff}a: ş\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["a: ş\n".as_bytes(), "\u{feff}a: ş\r\n".as_bytes(), &wide, &wide[2..]] {
            assert_eq!(read(bytes).unwrap(), "a: ş\n");
        }
    }

    #[test]
    fn bad_bytes_are_placed_and_endless_input_is_refused() {
        assert!(read(b"ok\ncaf\xe9\n").unwrap_err().message.starts_with("f:2:"));
        assert!(read_text_from(io::repeat(b'a'), "f", MIB, Kind::Plan).unwrap_err().message.contains("1 MiB"));
    }

    #[test]
    fn a_copy_never_goes_through_a_link() {
        let root = tempfile::tempdir().unwrap();
        let [from, to, outside] = ["from", "to", "outside"].map(|name| root.path().join(name));
        write(&from.join("dir/file"), "new").unwrap();
        write(&outside.join("file"), "old").unwrap();
        fs::create_dir(&to).unwrap();
        std::os::unix::fs::symlink(&outside, to.join("dir")).unwrap();
        copy_into(&from, &to, Path::new("dir/file")).unwrap();
        assert_eq!(fs::read(outside.join("file")).unwrap(), b"old");
        assert_eq!(fs::read(to.join("dir/file")).unwrap(), b"new");
    }
}
