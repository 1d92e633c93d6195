//! Life inside the user's own coding agent: its hooks, and their installation.

mod conversation;
pub mod hook;
pub mod install;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
