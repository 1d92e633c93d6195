//! The guard's second layer: which paths a process may not write, as the supervisor is told it and applies it.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::{Level, seatbelt};
use crate::process::supervisor::Mode;
use crate::process::{Process, Supervised};
use crate::text;

/// The deeper of two nested paths decides.
#[derive(Debug, clap::Args)]
pub struct Fence {
    #[arg(long, default_value = "watch")]
    pub level: Level,
    #[arg(long)]
    pub read_only: Vec<PathBuf>,
    #[arg(long)]
    pub writable: Vec<PathBuf>,
}

impl Fence {
    pub(super) fn arguments(&self) -> Vec<OsString> {
        let flags = [("--read-only", &self.read_only), ("--writable", &self.writable)];
        let paths =
            flags.into_iter().flat_map(|(flag, paths)| paths.iter().flat_map(move |path| [flag.into(), path.into()]));
        paths.chain([format!("--level={}", self.level).into()]).collect()
    }

    /// Confines this process, which must have one thread, and returns the command line to start inside.
    pub fn enter(&self, command: Vec<OsString>) -> io::Result<Vec<OsString>> {
        match self.level {
            Level::Watch => Ok(command),
            Level::Seatbelt => seatbelt::wrap(self, command),
            #[cfg(target_os = "linux")]
            Level::Namespace => super::namespace::enter(self).map(|()| command),
            #[cfg(target_os = "linux")]
            Level::Landlock => super::landlock::enter(self).map(|()| command),
            #[cfg(not(target_os = "linux"))]
            Level::Namespace | Level::Landlock => Err(io::Error::other("it needs Linux")),
        }
    }
}

impl Level {
    /// Tries the level for real: one write must fail and another succeed. The error says why it cannot be used.
    pub fn probe(self) -> Result<(), String> {
        if self == Self::Watch {
            return Ok(());
        }
        let scratch = tempfile::tempdir().map_err(|cause| cause.to_string())?;
        let outer = scratch.path().canonicalize().map_err(|cause| cause.to_string())?;
        let inner = outer.join("inner");
        std::fs::create_dir(&inner).map_err(|cause| cause.to_string())?;
        let fence = Fence { level: self, read_only: vec![outer.clone()], writable: vec![inner.clone()] }.arguments();
        let how = Supervised { mode: Mode::Detached, fence: &fence, timeout: Duration::from_secs(20), log: None };
        let tried =
            Process::shell("echo > allowed; echo > ../forbidden", &inner).run(&how).map_err(|fault| fault.message)?;
        match (inner.join("allowed").exists(), outer.join("forbidden").exists()) {
            (true, false) => Ok(()),
            (true, true) => Err("it does not stop writes on this system".into()),
            (false, _) => Err(text::last_lines(&tried.output, 1).rsplit("guard: ").next().unwrap_or_default().into()),
        }
    }
}
