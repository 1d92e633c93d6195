//! Failures that end a command. A failed gate is a verdict, not an [`Error`].
//!
//! Every error has a kind, which fixes the exit code, a cause and a next step.

use std::path::Path;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// The spelling of each kind is public: it is `error.kind` in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Usage,
    NotARepository,
    NoCommits,
    NoIdentity,
    Config,
    Plan,
    NewerFormat,
    UnknownPackage,
    WrongLane,
    Waiting,
    Busy,
    Git,
    Io,
    Board,
    IndexDamaged,
    Model,
    NoWorktree,
    FilterMissing,
    SubmoduleMissing,
    GuardUnavailable,
    AgentMissing,
    AgentLoggedOut,
    AgentRateLimited,
    AgentTimeout,
    AgentFailed,
    BadAnswer,
    SetupFailed,
    GateCannotStart,
    GateGaveUp,
    BaseTimeout,
    TestsReadElsewhere,
    Withheld,
    CommitFailed,
    CheckoutInTheWay,
    Interrupted,
}

impl Kind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Usage
            | Self::NotARepository
            | Self::NoCommits
            | Self::NoIdentity
            | Self::Config
            | Self::Plan
            | Self::NewerFormat
            | Self::UnknownPackage
            | Self::WrongLane
            | Self::Waiting => 2,
            Self::Interrupted => 130,
            _ => 3,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: String,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: hint.into() }
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted; the work so far is kept", "run the same command again to go on")
    }

    /// Refuses data that a later release wrote, so that it is never rewritten.
    pub fn newer_format(place: impl fmt::Display, found: u32, known: u32) -> Self {
        Self::new(
            Kind::NewerFormat,
            format!("{place} has format version {found}, and this program knows only up to {known}"),
            "install a newer git dual",
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Names the action and the path of a failed file operation.
pub trait IoContext<T> {
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            Error::new(
                Kind::Io,
                format!("cannot {action} {}: {cause}", path.display()),
                "check the path, its permissions and the free disk space, then try again",
            )
        })
    }
}
