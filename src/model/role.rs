//! The parts that an agent can play beside the worker's. In none of them does it change the work.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub const ROLE_VARIABLE: &str = "GIT_DUAL_ROLE";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Planner,
    RightBrain,
    LeftBrain,
    Synthesis,
    Examiner,
    Arbiter,
    /// The config names this one's agent under `reviewer`.
    #[serde(skip)]
    Reviewer,
}

impl Role {
    /// The value of `GIT_DUAL_ROLE`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Planner => "planner",
            Self::RightBrain => "right-brain",
            Self::LeftBrain => "left-brain",
            Self::Synthesis => "synthesis",
            Self::Examiner => "examiner",
            Self::Arbiter => "arbiter",
            Self::Reviewer => "reviewer",
        }
    }
}

/// What a reviewer looks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ReviewRole {
    Code,
    Tests,
    Security,
    Frontend,
}
