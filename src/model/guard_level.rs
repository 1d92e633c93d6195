//! How strongly the guard fences a process in.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// Strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum GuardLevel {
    Namespace,
    Landlock,
    Seatbelt,
    Watch,
}

/// The `guard` key of the config.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GuardChoice {
    Auto,
    Namespace,
    Landlock,
    Seatbelt,
    Watch,
}

impl GuardLevel {
    pub const ALL: [Self; 4] = [Self::Namespace, Self::Landlock, Self::Seatbelt, Self::Watch];

    /// Whether a sandbox of the agent's own can start inside this level.
    pub fn allows_nesting(self) -> bool {
        matches!(self, Self::Namespace | Self::Watch)
    }

    /// What the level enforces, in the words of a receipt.
    pub fn enforces(self) -> &'static [&'static str] {
        const ALL: &[&str] =
            &["variables-withheld", "own-home", "writes-fenced", "credentials-hidden", "temp-folders-apart"];
        match self {
            Self::Namespace => ALL,
            Self::Landlock | Self::Seatbelt => &ALL[..4],
            Self::Watch => &ALL[..2],
        }
    }
}

impl fmt::Display for GuardLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
