//! What every guarded command is started from.

use std::path::Path;

use crate::model::{GuardLevel, Id};
use crate::sys::error::Result;
use crate::worktree::Workspace;

#[derive(Clone, Copy)]
pub struct Sandbox<'a> {
    pub workspace: Workspace<'a>,
    pub level: GuardLevel,
    pub history: &'a dyn RunHistory,
}

/// All that running commands needs of the board.
pub trait RunHistory {
    /// Adds a line to the history of the package with this uid. `log` is the file with the command's output.
    fn log_run(&self, uid: &str, line: &str, log: &Path) -> Result<()>;
    fn stored_run(&self, key: &str) -> Result<Option<String>>;
    fn store_run(&self, key: &str, run: &str) -> Result<()>;
    fn forget_runs(&self) -> Result<()>;
}

/// Whose commands these are, for logs and progress lines.
#[derive(Clone)]
pub struct Owner {
    pub name: String,
    pub uid: String,
}

impl Owner {
    pub fn package(id: Id, uid: &str) -> Self {
        Self { name: id.to_string(), uid: uid.to_owned() }
    }
}
