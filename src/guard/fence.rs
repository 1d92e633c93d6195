//! The guard's second layer: what a process may do at each path, as the supervisor is told it and applies it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::seatbelt;
use crate::model::GuardLevel;
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{Process, Supervised};
use crate::text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permission {
    Hidden,
    Read,
    Write,
    /// This other folder takes its place. Only a namespace can do that; at other levels it is plain writing.
    Replaced(PathBuf),
    /// Writes go to this other folder, and are seen only here. That too takes a namespace.
    Layered(PathBuf),
    /// As `Layered`, but where no layer can be mounted it is only read.
    Shielded(PathBuf),
}

/// The deeper of two nested paths decides, and comes later. Where there is no rule, a process may only read.
#[derive(Debug, Clone, Default)]
pub struct Rules(pub BTreeMap<PathBuf, Permission>);

impl Permission {
    pub fn allows_writing(&self) -> bool {
        !matches!(self, Self::Hidden | Self::Read)
    }
}

impl Rules {
    /// A later rule for the same place replaces the earlier one. A path that does not exist gets none.
    pub fn add<T: AsRef<Path>>(&mut self, paths: impl IntoIterator<Item = T>, permission: &Permission) {
        for path in paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()) {
            self.0.insert(path, permission.clone());
        }
    }

    pub fn at(&self, path: &Path) -> Permission {
        path.ancestors().find_map(|place| self.0.get(place)).cloned().unwrap_or(Permission::Read)
    }

    /// What [`Fence`] reads back.
    pub(super) fn arguments(&self, level: GuardLevel) -> Vec<OsString> {
        let mut arguments = vec![format!("--level={level}").into()];
        if level == GuardLevel::Watch {
            return arguments;
        }
        for (path, permission) in &self.0 {
            let (flag, other) = match permission {
                Permission::Hidden => ("--hidden", None),
                Permission::Read => ("--read", None),
                Permission::Write => ("--write", None),
                Permission::Replaced(other) => ("--replaced", Some(other)),
                Permission::Layered(other) => ("--layered", Some(other)),
                Permission::Shielded(other) => ("--shielded", Some(other)),
            };
            arguments.extend([flag.into(), path.into()]);
            if let Some(other) = other {
                arguments.push(other.into());
            }
        }
        arguments
    }
}

#[derive(Debug, clap::Args)]
pub struct Fence {
    #[arg(long, default_value = "watch")]
    level: GuardLevel,
    #[arg(long)]
    hidden: Vec<PathBuf>,
    #[arg(long)]
    read: Vec<PathBuf>,
    #[arg(long)]
    write: Vec<PathBuf>,
    #[arg(long, num_args = 2)]
    replaced: Vec<PathBuf>,
    #[arg(long, num_args = 2)]
    layered: Vec<PathBuf>,
    #[arg(long, num_args = 2)]
    shielded: Vec<PathBuf>,
}

impl Fence {
    /// Confines this process, which must have one thread, and returns the command line to start inside.
    pub fn enter(&self, command: Vec<OsString>) -> io::Result<Vec<OsString>> {
        match self.level {
            GuardLevel::Watch => Ok(command),
            GuardLevel::Seatbelt => seatbelt::wrap(&self.rules(), command),
            #[cfg(target_os = "linux")]
            GuardLevel::Namespace => super::namespace::enter(&self.rules()).map(|()| command),
            #[cfg(target_os = "linux")]
            GuardLevel::Landlock => super::landlock::enter(&self.rules()).map(|()| command),
            #[cfg(not(target_os = "linux"))]
            GuardLevel::Namespace | GuardLevel::Landlock => Err(io::Error::other("it needs Linux")),
        }
    }

    fn rules(&self) -> Rules {
        let mut rules = BTreeMap::new();
        rules.extend(self.hidden.iter().map(|path| (path.clone(), Permission::Hidden)));
        rules.extend(self.read.iter().map(|path| (path.clone(), Permission::Read)));
        rules.extend(self.write.iter().map(|path| (path.clone(), Permission::Write)));
        for [path, other] in self.replaced.as_chunks().0 {
            rules.insert(path.clone(), Permission::Replaced(other.clone()));
        }
        for [path, other] in self.layered.as_chunks().0 {
            rules.insert(path.clone(), Permission::Layered(other.clone()));
        }
        for [path, other] in self.shielded.as_chunks().0 {
            rules.insert(path.clone(), Permission::Shielded(other.clone()));
        }
        Rules(rules)
    }
}

impl GuardLevel {
    /// Tries the level for real: one write must succeed, and another write and a read must fail.
    ///
    /// The error says why it cannot be used.
    pub fn probe(self) -> Result<(), String> {
        if self == Self::Watch {
            return Ok(());
        }
        let scratch = tempfile::tempdir().map_err(|cause| cause.to_string())?;
        let outer = scratch.path();
        let inner = outer.join("inner");
        std::fs::create_dir(&inner).map_err(|cause| cause.to_string())?;
        std::fs::write(outer.join("hidden"), "seen\n").map_err(|cause| cause.to_string())?;
        let mut rules = Rules::default();
        rules.add([inner.as_path(), Path::new("/dev/null")], &Permission::Write);
        rules.add([outer.join("hidden")], &Permission::Hidden);

        let fence = rules.arguments(self);
        let how = Supervised { mode: Mode::Detached, fence: &fence, timeout: Duration::from_secs(20), log: None };
        let script = "echo > allowed; read -r line < ../hidden && echo > seen; echo > ../forbidden";
        let tried = Process::shell(script, &inner).run(&how).map_err(|err| err.message)?;
        if !inner.join("allowed").exists() {
            Err(text::last_lines(&tried.output, 1).rsplit("guard: ").next().unwrap_or_default().into())
        } else if outer.join("forbidden").exists() || inner.join("seen").exists() {
            Err("it does not stop reads and writes on this system".into())
        } else {
            Ok(())
        }
    }
}
