//! A private mount namespace in which the protected paths are mounted read-only.

use std::io;
use std::path::Path;

use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::mount::{MountFlags, MountPropagationFlags, mount_bind_recursive, mount_change, mount_remount};
use rustix::process::{getegid, geteuid};
use rustix::thread::UnshareFlags;

use super::Fence;

pub fn enter(fence: &Fence) -> io::Result<()> {
    let folder = std::env::current_dir()?;
    // Root keeps its hold on other users' files only outside a user namespace, so it first tries without one.
    if !(geteuid().is_root() && unshare(UnshareFlags::NEWNS).is_ok()) {
        enter_user_namespace()
            .map_err(|cause| io::Error::other(format!("user namespaces are not allowed ({cause})")))?;
    }
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;

    // A remount changes one mount only, so a writable folder that is a mount already stays writable inside.
    for path in &fence.writable {
        mount_bind_recursive(path, path)?;
    }
    for path in fence.read_only.iter().filter(|path| path.exists()) {
        mount_bind_recursive(path, path)?;
        mount_remount(path, MountFlags::BIND | MountFlags::RDONLY | locked_flags(path)?, "")?;
    }
    // The old working directory still lies on the mounts underneath.
    std::env::set_current_dir(folder)
}

/// Maps the user to their own id, or programs would believe that they are root.
fn enter_user_namespace() -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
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

/// The kernel refuses a remount in a user namespace that would clear one of these.
fn locked_flags(path: &Path) -> io::Result<MountFlags> {
    let current = statvfs(path)?.f_flag;
    let pairs = [
        (StatVfsMountFlags::NOSUID, MountFlags::NOSUID),
        (StatVfsMountFlags::NODEV, MountFlags::NODEV),
        (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
    ];
    Ok(pairs.into_iter().filter(|(set, _)| current.contains(*set)).map(|(_, flag)| flag).collect())
}
