//! Failures that end a command. A failed gate is a verdict, not an [`Error`].
//!
//! Every error has a kind, which fixes the exit code, a message and a next step.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

/// The spelling of each kind is public: it is `error.kind` in JSON, and a heading in `docs/troubleshooting.md`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    OverBudget,
    SetupFailed,
    GateCannotStart,
    GateGaveUp,
    BaseTimeout,
    Unsteady,
    TestsReadElsewhere,
    Withheld,
    NotInWorktree,
    CommitFailed,
    CheckoutInTheWay,
    ForgeUnreachable,
    ForgeLoggedOut,
    ForgeRateLimited,
    ForgeRefused,
    PushRejected,
    NotPushed,
    ExchangeUnreachable,
    RunnerFailed,
    NoWorker,
    WorkerVersion,
    WorkerLost,
    BadResult,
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
    /// The failure of the system or a library behind this one. It is for the log, and is not part of the JSON.
    #[serde(skip)]
    pub source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: hint.into(), source: None }
    }

    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(cause)), ..self }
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

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Names the action and the path of a failed file operation.
pub trait IoContext<T> {
    fn at(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn at(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let message = format!("cannot {action} {}: {cause}", path.display());
            let hint = "check the path, its permissions and the free disk space, then try again";
            Error::new(Kind::Io, message, hint).caused_by(cause)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    fn missing_file() -> Error {
        Err::<(), _>(io::Error::from(io::ErrorKind::NotFound)).at("read", Path::new("notes")).unwrap_err()
    }

    #[test]
    fn a_reworded_copy_keeps_its_source() {
        let reworded = Error { message: "another message".into(), ..missing_file().clone() };
        let cause = reworded.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(cause.kind(), io::ErrorKind::NotFound);
    }

    #[test]
    fn the_source_is_not_in_the_json() {
        let json = serde_json::to_value(missing_file()).unwrap();
        assert_eq!(json.as_object().unwrap().keys().collect::<Vec<_>>(), ["kind", "message", "hint"]);
    }

    #[test]
    fn the_troubleshooting_page_has_one_heading_for_each_kind() {
        let schema = serde_json::to_value(schemars::schema_for!(Kind)).unwrap();
        let mut kinds: Vec<_> = schema["enum"].as_array().unwrap().iter().map(|kind| kind.as_str().unwrap()).collect();
        kinds.sort_unstable();

        let page = include_str!("../../docs/troubleshooting.md");
        let mut headings: Vec<_> =
            page.lines().filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`')).collect();
        headings.sort_unstable();

        assert_eq!(headings, kinds);
    }
}
