//! Life inside the user's own coding agent: the MCP server and its daemon, hooks, their installation, and skill packages.

mod conversation;
pub mod daemon;
pub mod hook;
pub mod install;
pub mod mcp;
pub mod registry;
mod scouts;

use std::path::PathBuf;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::agent::ROLE_VARIABLE;
use crate::agent::guard::GUARDED_VARIABLE;
use crate::error::{Error, Kind, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Antigravity,
}

impl Host {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Whether git dual itself started the agent that this process belongs to.
pub fn is_inner() -> bool {
    // Codex gives an MCP server few variables, but PATH is among them, and that has the git shim.
    let is_shim =
        |folder: PathBuf| folder.ends_with("guard/bin") && folder.join("../hooks/reference-transaction").exists();
    [GUARDED_VARIABLE, ROLE_VARIABLE].iter().any(|name| std::env::var_os(name).is_some())
        || std::env::var_os("PATH").is_some_and(|path| std::env::split_paths(&path).any(is_shim))
}

pub fn refuse_if_inner() -> Result<()> {
    if is_inner() {
        let hint = "finish your own work, and say in your report what else is needed";
        return Err(Error::new(Kind::Usage, "an agent that git dual started cannot do this", hint));
    }
    Ok(())
}

/// A folder in the user's state that only they can enter.
fn private_folder(name: &str) -> Result<PathBuf> {
    let missing =
        || Error::new(Kind::Config, "there is no place for git dual's own state", "set GIT_DUAL_HOME or HOME");
    let folder = crate::files::state_home().ok_or_else(missing)?.join(name);
    crate::files::make_private(&folder).map(|()| folder)
}
