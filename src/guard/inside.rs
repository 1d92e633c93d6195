//! Tells whether this process belongs to an agent that git dual started.

use std::path::PathBuf;

use super::GUARDED_VARIABLE;
use crate::model::ROLE_VARIABLE;
use crate::sys::error::{Error, Kind, Result};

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
