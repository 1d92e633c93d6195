//! `.verify/verify.toml`: the commands that may run, and the severity of each rule.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

#[cfg(test)]
use super::reference::shapes;
use super::{Config, Grants, PolicyFiles, Seconds, WorktreeSettings};
use crate::model::{Rule, Scope, Severity};
use crate::rules::{ProjectRule, slop};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;

pub const POLICY_FOLDER: &str = ".verify";
pub const POLICY_FILE: &str = ".verify/verify.toml";

#[derive(Debug, Clone)]
pub struct Policy {
    /// In the file's order, which is the order in which they run.
    pub commands: Vec<Gate>,
    pub allow: Vec<String>,
    /// For `verify --` alone.
    pub allow_unlisted: bool,
    /// `None` switches a rule off.
    pub rules: BTreeMap<Rule, Option<Severity>>,
    pub timeout: Duration,
    pub retries: u8,
    pub tolerate_baseline: bool,
    pub canary: bool,
    pub project_rules: Vec<ProjectRule>,
    pub slop_level: slop::Level,
    pub slop_exclude: Scope,
    /// What this was parsed from, with the scripts beside it.
    pub files: PolicyFiles,
    /// From the config of the same branch, since the set-up and the grants decide verdicts too.
    pub worktree: WorktreeSettings,
    pub grant: Grants,
}

/// A listed command. Its serialised form is what a handoff pins, so it leaves out what cannot change a verdict.
#[derive(Debug, Clone, Serialize)]
pub struct Gate {
    pub name: String,
    pub run: String,
    pub paths: Option<Scope>,
    pub severity: Severity,
    pub is_gate: bool,
    pub junit: Option<Scope>,
    #[serde(skip)]
    pub timeout: Duration,
    #[serde(skip)]
    pub exclusive: bool,
}

/// What a failure means, going by the command's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum GateKind {
    /// Lists complaints, of which the base may have some too.
    Analysis,
    /// Makes what later gates need.
    Build,
    Test,
}

impl Gate {
    pub fn kind(&self) -> GateKind {
        let named = |words: &[&str]| self.name.split(['-', '_', ':', '.']).any(|part| words.contains(&part));
        if named(&["test", "tests"]) {
            GateKind::Test
        } else if named(&["lint", "fmt", "format", "types", "typecheck", "clippy", "vet"]) {
            GateKind::Analysis
        } else if named(&["build"]) {
            GateKind::Build
        } else {
            GateKind::Test
        }
    }
}

impl Policy {
    pub fn from_files(files: PolicyFiles, config: Config, checkout: &Path) -> Result<Self> {
        let Some(file) = files.0.get(Path::new(POLICY_FILE)) else {
            let message = format!("there is no {POLICY_FILE} in {}", checkout.display());
            return Err(Error::new(Kind::Config, message, "run `git dual init`"));
        };
        let source = files::read_text_from(&file.content[..], POLICY_FILE, files::MIB, Kind::Config)?;
        Ok(Self {
            files,
            worktree: config.worktree,
            grant: config.grant,
            ..Self::parse(&source)?.with_packages(checkout)
        })
    }

    /// For the commands that need no `init`.
    pub fn load_or_default(checkout: &Path) -> Result<Self> {
        Self::parse(&super::read(checkout, POLICY_FILE)?.unwrap_or_default())
            .map(|policy| policy.with_packages(checkout))
    }

    /// A skill package can only make the rules stricter.
    pub fn with_packages(mut self, checkout: &Path) -> Self {
        let packages = files::children(&checkout.join(super::PACKAGES_FOLDER));
        if packages.iter().any(|package| package.join(super::STRICT_SLOP_MARK).exists()) {
            self.slop_level = slop::Level::Strict;
        }
        self
    }

    pub fn parse(source: &str) -> Result<Self> {
        let File { verify, slop, .. } = super::parse(source, POLICY_FILE)?;
        let gate = |(name, entry): (String, WrittenGate)| Gate {
            severity: entry.severity.unwrap_or(match name.as_str() {
                "fmt" => Severity::Minor,
                "lint" => Severity::Moderate,
                _ => Severity::Critical,
            }),
            name,
            run: entry.run,
            paths: entry.paths,
            junit: entry.junit,
            is_gate: entry.gate,
            timeout: Seconds::or_default(entry.timeout_seconds.or(verify.timeout_seconds)),
            exclusive: entry.exclusive,
        };
        Ok(Self {
            commands: verify.commands.0.into_iter().map(gate).collect(),
            allow: verify.allow,
            allow_unlisted: verify.allow_unlisted,
            rules: verify.rules.into_iter().map(|(rule, level)| (rule.0, level.severity())).collect(),
            timeout: Seconds::or_default(verify.timeout_seconds),
            retries: verify.retries,
            tolerate_baseline: verify.tolerate_baseline,
            canary: verify.canary,
            project_rules: verify.project_rules,
            slop_level: slop.level,
            slop_exclude: slop.exclude,
            files: PolicyFiles::default(),
            worktree: WorktreeSettings::default(),
            grant: Grants::default(),
        })
    }

    pub fn gates(&self) -> impl Iterator<Item = &Gate> {
        self.commands.iter().filter(|command| command.is_gate)
    }
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    /// The version of this file's format. A file with a higher version than the program knows is refused.
    ///
    /// Default: `1`.
    #[cfg_attr(test, schemars(range(max = super::VERSION)))]
    version: Option<u32>,
    /// The commands that may run, and how their results and the rules are judged.
    verify: Verify,
    /// Settings for the [rules on comments](../topics/comment-rules.md).
    slop: Slop,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct Verify {
    /// How long each gate and each check may run.
    #[cfg_attr(test, schemars(default = "shapes::default_timeout"))]
    timeout_seconds: Option<Seconds>,
    /// Patterns for further commands that a brief may use as checks, such as `cargo test *`. A `*` matches any text
    /// within one word. As the last word, it matches any further words.
    allow: Vec<String>,
    /// Lets `git dual verify -- COMMAND` run a command that the policy neither lists nor allows. It does not apply to a
    /// brief's checks.
    allow_unlisted: bool,
    /// Lets a test gate pass if the only tests that fail
    /// [also fail on the base](../topics/test-results.md#old-test-failures).
    tolerate_baseline: bool,
    /// How many times a failed test gate is run again, to find out whether it is flaky.
    retries: u8,
    /// Breaks the changed code on purpose in a further run, to
    /// [prove that a test gate reads that code](../topics/verification.md).
    canary: bool,
    /// The gates, each under a name that you choose. They run in the order of the file.
    #[cfg_attr(test, schemars(with = "BTreeMap<String, shapes::Command>"))]
    commands: Commands,
    /// Changes the severity of built-in [rules](rules.md), or switches them off.
    #[cfg_attr(test, schemars(with = "shapes::Severities"))]
    rules: BTreeMap<crate::model::Waivable, Level>,
    /// Rules of your own. Each forbids an import or a pattern in added code.
    #[cfg_attr(test, schemars(with = "Vec<shapes::ProjectRule>"))]
    project_rules: Vec<ProjectRule>,
}

impl Default for Verify {
    fn default() -> Self {
        Self {
            timeout_seconds: None,
            allow: Vec::new(),
            allow_unlisted: false,
            tolerate_baseline: false,
            retries: 1,
            canary: true,
            commands: Commands::default(),
            rules: BTreeMap::new(),
            project_rules: Vec::new(),
        }
    }
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct Slop {
    /// With `strict`, a comment that gives no reason is a finding too.
    #[cfg_attr(test, schemars(with = "shapes::Word<slop::Level>"))]
    level: slop::Level,
    /// Patterns of paths to which the rules on comments do not apply.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    exclude: Scope,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    Critical,
    Moderate,
    Minor,
    Note,
    Off,
}

impl Level {
    fn severity(self) -> Option<Severity> {
        match self {
            Self::Critical => Some(Severity::Critical),
            Self::Moderate => Some(Severity::Moderate),
            Self::Minor => Some(Severity::Minor),
            Self::Note => Some(Severity::Note),
            Self::Off => None,
        }
    }
}

#[derive(Deserialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenGate {
    /// The command. `/bin/sh` runs it at the root of the worktree.
    #[cfg_attr(test, schemars(with = "shapes::Text"))]
    run: String,
    /// Patterns of paths. The gate runs only if a file that matches has changed. If that leaves a package with no
    /// command to run, all gates run.
    ///
    /// Default: every file.
    #[cfg_attr(test, schemars(with = "Option<Vec<String>>"))]
    paths: Option<Scope>,
    /// Patterns of the JUnit XML files that the command writes.
    ///
    /// Default: the report folders of Maven and Gradle.
    #[cfg_attr(test, schemars(with = "Option<Vec<String>>"))]
    junit: Option<Scope>,
    /// The severity of the finding when the command fails.
    ///
    /// Default: `minor` for the name `fmt`, `moderate` for `lint`, otherwise `critical`.
    #[cfg_attr(test, schemars(with = "Option<shapes::Word<Severity>>"))]
    severity: Option<Severity>,
    /// How long this command may run.
    ///
    /// Default: that of `[verify]`.
    timeout_seconds: Option<Seconds>,
    /// Keeps two runs of this command from overlapping. Set it if the command needs a fixed port or a shared database.
    #[serde(default)]
    exclusive: bool,
    /// With `false`, the command runs only for a package whose brief lists it as a check.
    #[serde(default = "is_gate_by_default")]
    gate: bool,
}

fn is_gate_by_default() -> bool {
    true
}

/// Reads a command as a string or a table. An untagged enum would hide which key of the table is wrong.
struct EntryVisitor;

impl EntryVisitor {
    fn checked<E: de::Error>(entry: WrittenGate) -> std::result::Result<WrittenGate, E> {
        if entry.run.trim().is_empty() { Err(E::custom("an empty command would always pass")) } else { Ok(entry) }
    }
}

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = WrittenGate;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a command in quotes, or a table with `run`")
    }

    fn visit_str<E: de::Error>(self, run: &str) -> std::result::Result<WrittenGate, E> {
        Self::checked(WrittenGate { run: run.to_owned(), gate: is_gate_by_default(), ..WrittenGate::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> std::result::Result<WrittenGate, A::Error> {
        Self::checked(WrittenGate::deserialize(de::value::MapAccessDeserializer::new(map))?)
    }
}

impl<'de> de::DeserializeSeed<'de> for EntryVisitor {
    type Value = WrittenGate;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<WrittenGate, D::Error> {
        deserializer.deserialize_any(self)
    }
}

#[derive(Default)]
struct Commands(Vec<(String, WrittenGate)>);

impl<'de> Visitor<'de> for Commands {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of named commands")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(name) = map.next_key()? {
            self.0.push((name, map.next_value_seed(EntryVisitor)?));
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Commands {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_keep_their_order_and_get_a_severity_by_name() {
        let policy = Policy::parse(
            "[verify]\ntimeout_seconds = 9\n[verify.commands]\ntest = 't'\nlint = 'l'\nfmt = 'f'\n\
             web = { run = 'w', paths = ['web/**'], timeout_seconds = 600 }\nbench = { run = 'b', gate = false }",
        )
        .unwrap();
        let gates: Vec<_> = policy.gates().map(|gate| (&*gate.name, gate.severity, gate.timeout.as_secs())).collect();
        let expected = [
            ("test", Severity::Critical, 9),
            ("lint", Severity::Moderate, 9),
            ("fmt", Severity::Minor, 9),
            ("web", Severity::Critical, 600),
        ];
        assert_eq!(gates, expected);
    }

    #[test]
    fn faults_name_their_line() {
        for (source, expected) in [
            ("[verify.commands]\ntest = { run = 'x', pahts = [] }", ":2: unknown field `pahts`"),
            ("[verify.commands]\n\ntest = ' '", ":3: an empty command"),
            ("[verify.rules]\nout-of-scop = 'off'", ":2: there is no rule `out-of-scop`"),
            ("[verify.rules]\ncommand-failed = 'off'", ":2: `command-failed` cannot be waived"),
            ("[verify\n", ":1:"),
        ] {
            let message = Policy::parse(source).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
