//! One finished command, and the ways in which it is told: as a line, an error, a note or a receipt's entry.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::results::Unit;
use super::{Command, Results, reporters};
use crate::config::{CONFIG_FILE, GateKind, POLICY_FILE};
use crate::model::{Finding, Rule};
use crate::sys::error::{Error, Kind};
use crate::sys::process::Ending;
use crate::text;

#[derive(Debug, Clone)]
pub struct Run {
    pub command: Command,
    pub ending: Ending,
    /// Plain text, with paths relative to the worktree.
    pub output: String,
    pub time: Duration,
    pub log: PathBuf,
    pub results: Results,
    /// It passed earlier on this very tree, and was not run again.
    pub cached: bool,
}

/// One command's line in a receipt.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    name: String,
    pub command: String,
    pub role: String,
    /// `passed`, or the rule of the note that let it through.
    pub result: String,
    seconds: f64,
    pub tests: Option<usize>,
    cached: bool,
    /// The tool that measured which changed lines this gate's tests ran. With none, they were not measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<String>,
    /// It is a brief's check that tells the change from the old code, or a refactor's. A receipt has this in `checks`.
    #[serde(skip)]
    pub shows_the_change: bool,
}

impl Run {
    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0) && !self.has_bad_results() && !self.ran_no_test()
    }

    pub fn ran_no_test(&self) -> bool {
        // pytest and unittest exit with 5 then.
        let is_quiet_end = matches!(self.ending, Ending::Exited(0 | 5)) && !self.has_bad_results();
        is_quiet_end && self.command.kind == GateKind::Test && self.results.ran == Some(0)
    }

    /// These count whatever the exit code, which a pipe or a script may have hidden.
    fn has_bad_results(&self) -> bool {
        self.results.has_failure() || self.results.abandoned.is_some()
    }

    /// A shell's codes for a program that is missing or cannot be run. The supervisor uses them too.
    pub fn did_not_start(&self) -> bool {
        matches!(self.ending, Ending::Exited(126 | 127)) || self.lacks_its_tool()
    }

    /// Make, npm, Python and Cargo hide a missing tool behind an exit code of their own.
    fn lacks_its_tool(&self) -> bool {
        const SIGNS: &[&str] = &[
            "Error 127",
            "command not found",
            ": not found",
            ": No module named",
            "no such command:",
            "is not installed for the toolchain",
            "Failed to spawn:",
            "Missing script:",
        ];
        let is_sign =
            |line: &str| !line.contains("ModuleNotFoundError") && SIGNS.iter().any(|sign| line.contains(sign));
        self.ending != Ending::Exited(0)
            && self.results.tests.values().all(|test| test.unit == Unit::Build)
            && text::last_lines(&self.output, 8).lines().any(is_sign)
    }

    /// For example: gate test (`cargo test`) failed with exit code 101: date::week.
    pub fn summary(&self) -> String {
        let what = self.command.describe();
        match self.ending {
            _ if self.ran_no_test() => format!("{what} ran no test"),
            Ending::Exited(_)
                if !self.results.has_failure()
                    && let Some(cause) = &self.results.abandoned =>
            {
                format!("{what} failed: {cause}")
            }
            Ending::Exited(0) if reporters::is_thorough(&self.command) && self.command.kind == GateKind::Analysis => {
                format!("{what} finished")
            }
            Ending::Exited(0) if self.passed() => {
                let tests = self.results.ran.map(|ran| format!(" {}", text::count(ran, "test"))).unwrap_or_default();
                format!("{what} passed{tests} in {}", text::duration(self.time))
            }
            Ending::Exited(code) => match text::some_of(self.results.failing(), 3) {
                names if names.is_empty() => format!("{what} failed with exit code {code}"),
                names => crate::text::secret::redact(&format!("{what} failed: {}", text::clip(&names, 500))),
            },
            _ => format!("{what} did not finish within {} s", self.command.timeout.as_secs()),
        }
    }

    pub fn setup_error(&self) -> Error {
        self.error(Kind::SetupFailed, &self.summary(), format!("fix it, or change `worktree.setup` in {CONFIG_FILE}"))
    }

    pub fn start_error(&self) -> Error {
        let hint = format!("install what it needs, or add that to `worktree.setup` in {CONFIG_FILE}");
        self.error(Kind::GateCannotStart, &format!("{} could not start", self.command.describe()), hint)
    }

    pub fn timeout_error(&self) -> Error {
        let hint = format!("raise `timeout_seconds` in {POLICY_FILE}");
        self.error(Kind::BaseTimeout, &format!("{}, with the change or without it", self.summary()), hint)
    }

    /// For a run on the base.
    pub fn unsteady_error(&self) -> Error {
        let message = format!("even without the change, {}", self.summary());
        self.error(
            Kind::Unsteady,
            &message,
            "see whether the target branch is broken, the machine is busy, or something that the tests need is down"
                .into(),
        )
    }

    pub fn gave_up_error(&self, cause: &str) -> Error {
        let message = format!("{} checks nothing, with the change or without it: {cause}", self.command.describe());
        self.error(
            Kind::GateGaveUp,
            &message,
            format!("fix that on the target branch, or change the gate in {POLICY_FILE}"),
        )
    }

    pub fn cut_off_error(&self) -> Error {
        let message = format!(
            "{} stops at complaints that the base has too, so its later steps may not have run",
            self.command.describe()
        );
        let hint =
            format!("give each step a gate of its own in {POLICY_FILE}, or fix those complaints on the target branch");
        self.error(Kind::GateGaveUp, &message, hint)
    }

    fn error(&self, kind: Kind, cause: &str, hint: String) -> Error {
        let message = format!("{cause}\n{}", text::last_lines(&crate::text::secret::redact(&self.output), 8));
        Error::new(kind, message.trim_end(), format!("{hint}, then run this again; the log is {}", self.log.display()))
    }

    pub fn note(&self, rule: Rule, what: &str) -> Finding {
        let message = format!("{} {what}", self.command.describe());
        Finding {
            log: Some(self.log.clone()),
            command: Some(self.command.text.clone()),
            ..Finding::new(rule, message, "Leave it: it is not part of this package.")
        }
    }

    pub fn outcome(&self, finding: Option<&Finding>) -> Outcome {
        Outcome {
            tests: self.results.ran,
            cached: self.cached,
            coverage: None,
            shows_the_change: false,
            name: self.command.name.clone(),
            command: self.command.text.clone(),
            role: format!("{:?}", self.command.role).to_lowercase(),
            result: finding.map_or_else(|| "passed".to_owned(), |finding| finding.rule.to_string()),
            seconds: (self.time.as_secs_f64() * 100.0).round() / 100.0,
        }
    }
}
