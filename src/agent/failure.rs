//! Why an agent stopped. Only text that the agent gave as an error is read for a cause, never its answer.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::sys::error::{Error, Kind};
use crate::text::{self, pattern, secret};

pub struct Failure {
    kind: Kind,
    detail: String,
}

impl Failure {
    pub fn new(http_status: Option<u64>, detail: &str) -> Self {
        static LIMITED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\b429\b|rate.?limit|usage.limit|hit your .{0,20}limit|limit reached|too many requests|quota|credit balance",
            )
        });
        static LOGGED_OUT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)\b401\b|unauthori[sz]ed|not logged in|logged out|(?:log|sign) ?in again|/login|authentication|auth method|autherror|api.key|missing environment variable",
            )
        });
        let kind = match http_status {
            Some(401) => Kind::AgentLoggedOut,
            Some(429) => Kind::AgentRateLimited,
            _ if LIMITED.is_match(detail) => Kind::AgentRateLimited,
            _ if LOGGED_OUT.is_match(detail) => Kind::AgentLoggedOut,
            _ => Kind::AgentFailed,
        };
        Self { kind, detail: text::clip(&secret::redact(detail.trim()), 1500) }
    }

    pub fn with_status(self, http_status: Option<u64>) -> Self {
        if http_status.is_some() { Self::new(http_status, &self.detail) } else { self }
    }

    pub fn is_rate_limit(&self) -> bool {
        self.kind == Kind::AgentRateLimited
    }

    pub fn from_exit(code: i32, output: &str) -> Self {
        let failure = Self::new(None, &text::last_lines(output, 3));
        Self { detail: format!("exit code {code}\n{}", failure.detail).trim().to_owned(), ..failure }
    }

    pub fn into_error(self, agent: &str, log: &Path) -> Error {
        let (what, hint) = match self.kind {
            Kind::AgentLoggedOut => ("is not logged in", format!("log in to {agent}")),
            Kind::AgentRateLimited => ("hit a rate limit or usage limit", "wait until the limit resets".to_owned()),
            _ => ("failed", format!("read {}", log.display())),
        };
        Error::new(self.kind, format!("{agent} {what}: {}", self.detail), hint)
    }
}
