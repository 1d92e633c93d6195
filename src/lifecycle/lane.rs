//! The six public lanes, which are derived from the states.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Lane {
    #[default]
    Backlog,
    Doing,
    Review,
    Done,
    Blocked,
    Cancelled,
}

impl Lane {
    pub const ALL: [Self; 6] = [Self::Backlog, Self::Doing, Self::Review, Self::Done, Self::Blocked, Self::Cancelled];

    /// Whether a package holds its lease in this lane.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Doing | Self::Review)
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
