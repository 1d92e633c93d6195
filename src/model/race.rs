//! How the entrants of a race compare. Receipts and the digest's JSON hold this, so fields may only be added.

use serde::{Deserialize, Serialize};

use super::Usage;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Comparison {
    /// The agent whose work went on. There is none until the race is decided, or if it was called off.
    pub winner: Option<String>,
    /// Why that agent won, or why none did.
    pub why: Option<String>,
    /// The agents that took part.
    pub entrants: Vec<Placing>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Placing {
    /// The agent's name.
    pub agent: String,
    /// `passed`, `failed`, `asked`, `stuck`, `stopped`, `withdrawn`, `pending`, or `finished` if it is not yet judged.
    // Plain text, so that a receipt of a later release still opens.
    pub result: String,
    /// More about that result.
    pub detail: Option<String>,
    /// The size of its change, in added and removed lines.
    pub size: Option<DiffSize>,
    /// How long it took.
    pub seconds: u64,
    /// What its own calls used.
    pub usage: Usage,
    /// The ref of its work, in the clone where it raced.
    pub attempt: Option<String>,
}

/// Added and removed lines. A file that has no lines to show counts as one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct DiffSize {
    /// The lines outside tests.
    pub lines: usize,
    /// The lines of tests.
    pub test_lines: usize,
}
