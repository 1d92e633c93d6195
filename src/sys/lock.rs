//! Locks between processes and threads. The system releases one when its holder dies, so none is ever stale.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use super::error::{IoContext, Result};
use super::files;
use super::process::interrupt;

const LONGEST_NAP: Duration = Duration::from_millis(20);

/// Held until dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        Self::attempt(path, File::try_lock)
    }

    pub fn try_share(path: &Path) -> Result<Option<Self>> {
        Self::attempt(path, File::try_lock_shared)
    }

    /// For a lock that is held only for moments. Ctrl-C does not end the wait, so that work can still be stored.
    pub fn take(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().at("lock", path).map(|()| Self(file))
    }

    /// As [`Self::take`], beside other sharers.
    pub fn share(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().at("lock", path).map(|()| Self(file))
    }

    /// Waits until it is free, or until an interruption.
    pub fn wait(path: &Path) -> Result<Self> {
        wait_for(|| Self::try_take(path))
    }

    /// `None` if it is not free in time.
    pub fn within(path: &Path, patience: Duration) -> Result<Option<Self>> {
        let started = Instant::now();
        wait_for(|| {
            let lock = Self::try_take(path)?;
            if lock.is_none() && started.elapsed() < patience {
                return Ok(None);
            }
            Ok(Some(lock))
        })
    }

    /// Whether someone has it to themselves. It creates nothing.
    pub fn is_taken(path: &Path) -> bool {
        File::open(path).map(Self).is_ok_and(|probe| matches!(probe.0.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn attempt(path: &Path, lock: fn(&File) -> std::result::Result<(), TryLockError>) -> Result<Option<Self>> {
        let file = open(path)?;
        match lock(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).at("lock", path),
        }
    }
}

/// Closing is not enough: a child that another thread is starting shares the file until it runs its program.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Repeats `attempt` until it gives something, or until an interruption.
pub fn wait_for<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let mut nap = Duration::from_millis(1);
    loop {
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        interrupt::check()?;
        std::thread::sleep(nap);
        nap = LONGEST_NAP.min(nap * 2);
    }
}

fn open(path: &Path) -> Result<File> {
    files::make_parent(path)?;
    File::options().create(true).append(true).read(true).open(path).at("lock", path)
}
