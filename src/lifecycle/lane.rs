//! The lanes, and the one table of legal moves between them.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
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

    pub fn may_become(self, next: Self) -> bool {
        use Lane::{Backlog, Blocked, Cancelled, Doing, Done, Review};
        let legal: &[Self] = match self {
            Backlog => &[Backlog, Doing, Review, Blocked, Cancelled],
            Doing => &[Backlog, Doing, Review, Blocked, Cancelled],
            Review => &[Backlog, Doing, Review, Done, Blocked, Cancelled],
            Done => &[Backlog, Doing, Review, Cancelled],
            Blocked => &[Backlog, Doing, Review, Blocked, Cancelled],
            Cancelled => &[Backlog, Doing, Review],
        };
        legal.contains(&next)
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
