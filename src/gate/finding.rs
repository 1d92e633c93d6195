//! Findings, their rules and their severities.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text;

/// Most severe first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Moderate,
    Minor,
    Note,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "String")]
pub struct Rule {
    id: &'static str,
    severity: Severity,
    waivable: bool,
}

const fn delta(id: &'static str, severity: Severity) -> Rule {
    Rule { id, severity, waivable: true }
}

const fn fixed(id: &'static str, severity: Severity) -> Rule {
    Rule { id, severity, waivable: false }
}

impl Rule {
    pub const COMMAND_FAILED: Self = fixed("command-failed", Severity::Critical);
    pub const COMMAND_TIMEOUT: Self = fixed("command-timeout", Severity::Critical);
    pub const CHECK_FAILED: Self = fixed("check-failed", Severity::Critical);
    pub const MERGE_CONFLICT: Self = fixed("merge-conflict", Severity::Critical);
    pub const EMPTY_DIFF: Self = delta("empty-diff", Severity::Critical);
    pub const PROTECTED_PATH: Self = delta("protected-path", Severity::Critical);
    pub const GIT_TOUCHED: Self = delta("git-touched", Severity::Critical);
    pub const CONFLICT_MARKER: Self = delta("conflict-marker", Severity::Critical);
    pub const OUT_OF_SCOPE: Self = delta("out-of-scope", Severity::Moderate);
    pub const SYMLINK_ESCAPE: Self = delta("symlink-escape", Severity::Moderate);
    pub const LARGE_FILE: Self = delta("large-file", Severity::Moderate);
    pub const HOOK_REJECTED: Self = fixed("hook-rejected", Severity::Moderate);
    pub const GATE_WROTE: Self = fixed("gate-wrote", Severity::Moderate);
    pub const POLICY_CHANGED: Self = delta("policy-changed", Severity::Moderate);
    pub const BASELINE_FAILURE: Self = delta("baseline-failure", Severity::Note);
    pub const FLAKY: Self = delta("flaky", Severity::Note);
    pub const OUTSIDE_CHANGE: Self = delta("outside-change", Severity::Note);

    const RAISED: &[Self] = &[
        Self::COMMAND_FAILED,
        Self::COMMAND_TIMEOUT,
        Self::CHECK_FAILED,
        Self::MERGE_CONFLICT,
        Self::EMPTY_DIFF,
        Self::PROTECTED_PATH,
        Self::GIT_TOUCHED,
        Self::CONFLICT_MARKER,
        Self::OUT_OF_SCOPE,
        Self::SYMLINK_ESCAPE,
        Self::LARGE_FILE,
        Self::HOOK_REJECTED,
        Self::GATE_WROTE,
        Self::POLICY_CHANGED,
        Self::BASELINE_FAILURE,
        Self::FLAKY,
        Self::OUTSIDE_CHANGE,
    ];

    /// Ids that a brief or a policy may name, though no rule raises them.
    const RESERVED: &[Self] = &[
        delta("secret", Severity::Critical),
        delta("test-removed", Severity::Critical),
        delta("test-skipped", Severity::Critical),
        delta("test-gutted", Severity::Critical),
        delta("harness-changed", Severity::Critical),
        delta("assertion-weakened", Severity::Moderate),
        delta("expectation-changed", Severity::Moderate),
        delta("test-aware-code", Severity::Moderate),
        delta("stub", Severity::Moderate),
        delta("suppression", Severity::Moderate),
        delta("project-rule", Severity::Moderate),
        delta("review", Severity::Moderate),
        delta("check-proves-nothing", Severity::Note),
        delta("report-mismatch", Severity::Note),
    ];

    pub fn is_waivable(self) -> bool {
        self.waivable
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        let all = || Self::RAISED.iter().chain(Self::RESERVED);
        all().find(|rule| rule.id == id).copied().ok_or_else(|| {
            let guess = text::nearest(id, all().map(|rule| rule.id)).map(|id| format!("; did you mean `{id}`?"));
            format!("there is no rule `{}`{}", text::clip(id, 60), guess.unwrap_or_default())
        })
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        String::deserialize(source)?.parse().map_err(serde::de::Error::custom)
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.id.to_owned()
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id)
    }
}

/// A rule that a user may name in a waiver.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Waivable(pub Rule);

impl TryFrom<String> for Waivable {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        let rule: Rule = id.parse()?;
        let refusal = || format!("`{rule}` cannot be waived: what is sealed must have passed its commands and hooks");
        rule.waivable.then_some(Self(rule)).ok_or_else(refusal)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub rule: Rule,
    pub path: Option<String>,
    pub line: Option<usize>,
    pub message: String,
    /// What to do about it.
    pub advice: String,
    /// The part of a command's output that matters, and the file with all of it.
    pub output: Option<String>,
    pub log: Option<PathBuf>,
    /// The content that it is about, so that accepting it does not cover a later edit.
    pub subject: Option<String>,
}

impl Finding {
    pub fn new(rule: Rule, message: impl Into<String>, advice: impl Into<String>) -> Self {
        let (message, advice) = (message.into(), advice.into());
        let severity = rule.severity;
        Self { severity, rule, path: None, line: None, message, advice, output: None, log: None, subject: None }
    }

    pub fn at(self, path: &Path) -> Self {
        Self { path: Some(path.to_string_lossy().into_owned()), ..self }
    }

    pub fn blocks(&self) -> bool {
        self.severity != Severity::Note
    }

    /// `path:line`, as much as is known.
    pub fn place(&self) -> Option<String> {
        let path = self.path.as_ref()?.replace('\n', "\\n");
        Some(self.line.map_or_else(|| path.clone(), |line| format!("{path}:{line}")))
    }
}
