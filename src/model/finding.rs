//! Findings, their rules and their severities.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::text::{self, secret};

/// Most severe first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Moderate,
    Minor,
    Note,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(into = "String")]
pub struct Rule {
    id: &'static str,
    severity: Severity,
    waivable: bool,
}

/// Declares each rule once: its constant, its id, its severity, and whether a user can waive it.
///
/// A new rule also needs an entry in `rules::reference`.
macro_rules! rules {
    ($($name:ident = $id:literal, $severity:ident, $waivable:literal;)*) => {
        impl Rule {
            $(pub const $name: Self = Self { id: $id, severity: Severity::$severity, waivable: $waivable };)*
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

rules! {
    COMMAND_FAILED = "command-failed", Critical, false;
    COMMAND_TIMEOUT = "command-timeout", Critical, false;
    CHECK_FAILED = "check-failed", Critical, false;
    MERGE_CONFLICT = "merge-conflict", Critical, false;
    HOOK_REJECTED = "hook-rejected", Moderate, false;
    GATE_WROTE = "gate-wrote", Moderate, false;
    REDACTED = "redacted", Critical, false;
    EMPTY_DIFF = "empty-diff", Critical, true;
    UNFINISHED = "unfinished", Critical, true;
    PROTECTED_PATH = "protected-path", Critical, true;
    GIT_TOUCHED = "git-touched", Critical, true;
    SECRET = "secret", Critical, true;
    CONFLICT_MARKER = "conflict-marker", Critical, true;
    TEST_REMOVED = "test-removed", Critical, true;
    TEST_SKIPPED = "test-skipped", Critical, true;
    TEST_GUTTED = "test-gutted", Critical, true;
    HARNESS_CHANGED = "harness-changed", Critical, true;
    HELD_OUT_FAILED = "held-out-failed", Critical, true;
    CI_FAILED = "ci-failed", Critical, true;
    FITTED_CODE = "fitted-code", Critical, true;
    UNIT_MOCKED = "unit-mocked", Moderate, true;
    OUT_OF_SCOPE = "out-of-scope", Moderate, true;
    ASSERTION_WEAKENED = "assertion-weakened", Moderate, true;
    EXPECTATION_CHANGED = "expectation-changed", Moderate, true;
    TEST_AWARE_CODE = "test-aware-code", Moderate, true;
    STUB = "stub", Moderate, true;
    SUPPRESSION = "suppression", Moderate, true;
    SYMLINK_ESCAPE = "symlink-escape", Moderate, true;
    WORKTREE_PATH = "worktree-path", Moderate, true;
    LARGE_FILE = "large-file", Moderate, true;
    LINE_ENDINGS = "line-endings", Moderate, true;
    IGNORED_SOURCE = "ignored-source", Moderate, true;
    POLICY_CHANGED = "policy-changed", Moderate, true;
    PROJECT_RULE = "project-rule", Moderate, true;
    SLOP_RESTATES_CODE = "slop-restates-code", Minor, true;
    SLOP_STEP_NARRATION = "slop-step-narration", Minor, true;
    SLOP_EDIT_NARRATION = "slop-edit-narration", Minor, true;
    SLOP_GHOST = "slop-ghost", Minor, true;
    SLOP_CHAT = "slop-chat", Minor, true;
    SLOP_THINKING_ALOUD = "slop-thinking-aloud", Minor, true;
    SLOP_PLAN_REFERENCE = "slop-plan-reference", Minor, true;
    SLOP_BANNER = "slop-banner", Minor, true;
    SLOP_COMMENTED_OUT_CODE = "slop-commented-out-code", Minor, true;
    SLOP_NO_REASON = "slop-no-reason", Minor, true;
    ADMITTED_SHORTCUT = "admitted-shortcut", Note, true;
    LEFT_OUT = "left-out", Note, true;
    BASELINE_FAILURE = "baseline-failure", Note, true;
    FLAKY = "flaky", Note, true;
    CHECK_PROVES_NOTHING = "check-proves-nothing", Note, true;
    UNEXAMINED = "unexamined", Note, true;
    UNTESTED_LINES = "untested-lines", Note, true;
    UNTESTED_FIX = "untested-fix", Note, true;
    OUTSIDE_CHANGE = "outside-change", Note, true;
    OTHERS_COMMIT = "others-commit", Note, true;
    NOT_JUDGED = "not-judged", Note, true;
    REVIEW = "review", Moderate, true;
    REPORT_MISMATCH = "report-mismatch", Note, true;
}

impl Rule {
    /// Changed behaviour means changed tests, so for these the agent may answer with a reason for the user to judge.
    pub fn may_be_explained(self) -> bool {
        [
            Self::EXPECTATION_CHANGED,
            Self::TEST_REMOVED,
            Self::TEST_GUTTED,
            Self::ASSERTION_WEAKENED,
            Self::HARNESS_CHANGED,
            Self::SUPPRESSION,
            Self::IGNORED_SOURCE,
            Self::REVIEW,
        ]
        .contains(&self)
    }

    /// No agent can settle such a finding, so none is sent it.
    pub fn is_for_the_user(self) -> bool {
        self == Self::POLICY_CHANGED
    }

    /// What its findings have, unless their command or the policy says otherwise.
    pub fn severity(self) -> Severity {
        self.severity
    }

    pub fn is_waivable(self) -> bool {
        self.waivable
    }

    /// Whether a brief or the policy can waive it. A changed policy or brief must not be able to excuse its own change.
    pub fn is_waivable_in_writing(self) -> bool {
        self.waivable && self != Self::POLICY_CHANGED
    }

    /// For the schemas of the policy and of a plan.
    #[cfg(test)]
    pub fn waivable_ids() -> Vec<String> {
        Self::ALL.iter().filter(|rule| rule.is_waivable()).map(ToString::to_string).collect()
    }

    /// What an unknown id may stand for: the rule that it misspells, or else those that share the most words with it.
    pub fn similar_to(id: &str) -> Vec<Self> {
        let id = id.to_lowercase();
        let all = || Self::ALL.iter().copied();
        let words: Vec<_> = id.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).collect();
        let shared = |rule: &Self| words.iter().filter(|word| rule.id.contains(**word)).count();
        let most = Self::ALL.iter().map(shared).max().unwrap_or(0);
        // `untested` is a part of two ids, and no misspelling of the shorter one.
        let has_a_strange_word = most < words.len();
        match text::nearest(&id, all().map(|rule| rule.id)).filter(|_| has_a_strange_word) {
            Some(misspelt) => all().filter(|rule| rule.id == misspelt).collect(),
            None => all().filter(|rule| most > 0 && shared(rule) == most).collect(),
        }
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(id: &str) -> Result<Self, String> {
        let all = || Self::ALL.iter();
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
    /// From 1, in the new file.
    pub line: Option<usize>,
    pub end_line: Option<usize>,
    pub message: String,
    /// What to do about it.
    pub advice: String,
    /// The part of a command's output that matters, and the file with all of it.
    pub output: Option<String>,
    pub log: Option<PathBuf>,
    /// The content that it is about, so that accepting it does not cover a later edit.
    pub subject: Option<String>,
    /// A digest for each thing that it reports, which no change of layout or place alters. A waiver follows these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub identities: Vec<String>,
    /// The text of the gate or check that it is about.
    pub command: Option<String>,
    /// The names of the tests that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
}

impl Finding {
    pub fn new(rule: Rule, message: impl Into<String>, advice: impl Into<String>) -> Self {
        let message = secret::redact(&message.into());
        let advice = advice.into();
        let severity = rule.severity;
        Self {
            severity,
            rule,
            path: None,
            line: None,
            end_line: None,
            message,
            advice,
            output: None,
            log: None,
            subject: None,
            identities: Vec::new(),
            command: None,
            tests: Vec::new(),
        }
    }

    pub fn at(self, path: &Path) -> Self {
        Self { path: Some(path.to_string_lossy().into_owned()), ..self }
    }

    pub fn on_lines(self, (line, end_line): (usize, usize)) -> Self {
        Self { line: Some(line), end_line: Some(end_line), ..self }
    }

    /// Adds one thing that it reports. `parts` tell that from any other, and hold no line number and no layout.
    pub fn identified_by(mut self, parts: &[&str]) -> Self {
        self.identities.push(text::digest(parts.join("\0")));
        self
    }

    /// For what is probably honest, and still worth a look.
    pub fn into_note(self) -> Self {
        Self { severity: Severity::Note, advice: "Read this change yourself.".to_owned(), ..self }
    }

    pub fn is_about(&self, command: &str) -> bool {
        self.command.as_deref() == Some(command)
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
