//! A private mount namespace in which every mount is read-only unless a rule allows writing.

use std::collections::BTreeMap;
use std::ffi::{CString, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change, mount_remount};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

use super::fence::{Permission, Rules};

pub fn enter(rules: &Rules) -> io::Result<()> {
    let folder = std::env::current_dir()?;
    // Root keeps its hold on other users' files only outside a user namespace, so it first tries without one.
    if !(geteuid().is_root() && unshare(UnshareFlags::NEWNS).is_ok()) {
        enter_user_namespace()
            .map_err(|cause| io::Error::other(format!("user namespaces are not allowed ({cause})")))?;
    }
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;

    // A mount covers the paths below it, so everything is opened before the first one.
    let mut steps = Vec::new();
    for (path, permission) in &rules.0 {
        let other = match permission {
            Permission::Replaced(other) | Permission::Layered(other) | Permission::Shielded(other) => {
                Some(Opened::new(other)?)
            }
            _ => None,
        };
        // A path that has gone since the rule was made needs none.
        if let Ok(original) = Opened::new(path) {
            steps.push((path, permission, original, other));
        }
    }
    let null = Opened::new(Path::new("/dev/null"))?;
    let mut in_force = rules.clone();
    for (path, permission, original, other) in &steps {
        make_mount_point(path, original)?;
        match (permission, other) {
            (Permission::Hidden, _) if original.path().is_dir() => {
                mount("tmpfs", *path, "tmpfs", MountFlags::empty(), c"mode=755")?;
            }
            (Permission::Hidden, _) => mount_bind_recursive(null.path(), *path)?,
            (Permission::Replaced(_), Some(other)) => mount_bind_recursive(other.path(), *path)?,
            (Permission::Layered(_) | Permission::Shielded(_), Some(layer))
                if mount_layer(path, original, layer).is_ok() => {}
            (Permission::Shielded(_), _) => {
                mount_bind_recursive(original.path(), *path)?;
                in_force.0.insert(path.to_path_buf(), Permission::Read);
            }
            _ => mount_bind_recursive(original.path(), *path)?,
        }
    }
    forbid_writing(&in_force)?;
    // The old working directory still lies on the mounts underneath.
    std::env::set_current_dir(folder)
}

/// A file or a folder that stays within reach when a mount covers its path.
struct Opened(OwnedFd);

impl Opened {
    fn new(path: &Path) -> io::Result<Self> {
        Ok(Self(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?))
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// One is missing only inside a folder that was hidden or replaced.
fn make_mount_point(path: &Path, original: &Opened) -> io::Result<()> {
    if path.exists() {
        Ok(())
    } else if original.path().is_dir() {
        std::fs::create_dir_all(path)
    } else {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        std::fs::write(path, "")
    }
}

/// It fails before Linux 5.11, and on some file systems.
fn mount_layer(path: &Path, original: &Opened, layer: &Opened) -> io::Result<()> {
    let written = layer.path().join("written");
    let work = layer.path().join("work");
    std::fs::create_dir_all(&written)?;
    std::fs::create_dir_all(&work)?;
    let lower = original.path();
    let options =
        format!("lowerdir={},upperdir={},workdir={},userxattr", lower.display(), written.display(), work.display());
    Ok(mount("overlay", path, "overlay", MountFlags::empty(), CString::new(options)?.as_c_str())?)
}

/// A remount changes one mount only, so each is taken in turn.
fn forbid_writing(rules: &Rules) -> io::Result<()> {
    for (path, mut flags) in mounts()? {
        let permission = rules.at(&path);
        if permission == Permission::Hidden {
            // A hidden file is covered by a device, which can then not be opened at all.
            flags |= MountFlags::NODEV;
        } else if permission.allows_writing() || flags.contains(MountFlags::RDONLY) {
            continue;
        }
        let remounted = mount_remount(&path, MountFlags::BIND | MountFlags::RDONLY | flags, "");
        // The list also has mounts that are covered, or that this user cannot reach.
        if rules.0.contains_key(&path) && path.exists() || path == Path::new("/") {
            remounted?;
        }
    }
    Ok(())
}

/// Each mount point, with the flags that the kernel does not let a user namespace clear. The format is in proc(5).
fn mounts() -> io::Result<BTreeMap<PathBuf, MountFlags>> {
    let mut found = BTreeMap::new();
    for line in std::fs::read("/proc/self/mountinfo")?.split(|byte| *byte == b'\n') {
        let fields: Vec<_> = line.split(|byte| *byte == b' ').collect();
        let [_, _, _, _, path, options, ..] = fields[..] else { continue };
        let flag = |option: &[u8]| match option {
            b"ro" => MountFlags::RDONLY,
            b"nosuid" => MountFlags::NOSUID,
            b"nodev" => MountFlags::NODEV,
            b"noexec" => MountFlags::NOEXEC,
            _ => MountFlags::empty(),
        };
        found.insert(unescape(path), options.split(|byte| *byte == b',').map(flag).collect());
    }
    Ok(found)
}

/// A space, a tab, a newline or a backslash stands as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        if let Ok(byte) = u8::from_str_radix(&String::from_utf8_lossy(digits), 8) {
            path.push(byte);
        }
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// Maps the user to their own id, or programs would believe that they are root.
fn enter_user_namespace() -> io::Result<()> {
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

#[expect(unsafe_code, reason = "rustix marks unshare as unsafe for all flags")]
fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only `UnshareFlags::FILES` can invalidate descriptors, and no caller passes it.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}
