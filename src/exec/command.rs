//! The commands of one verification. The user's own run in a shell; a brief's run as an argument list.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Gate, GateKind, POLICY_FILE, Policy};
use crate::model::{Change, Id, Scope, Severity};
use crate::plan::Brief;
use crate::plan::criteria::{self, Mention};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::Env;
use crate::text;

const SHELL_OPERATORS: &[&str] = &["&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"];

/// Only a gate or a check as it was planned can be sent to a worker.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Command {
    pub name: String,
    pub text: String,
    /// `None` runs `text` in a shell.
    pub argv: Option<Vec<String>>,
    pub role: Role,
    pub kind: GateKind,
    pub severity: Severity,
    /// The brief asks for it, so failing on the base too is no excuse.
    pub required: bool,
    /// The package whose check this is, if it is not the judged package's own.
    pub inherited_from: Option<Id>,
    pub timeout: Duration,
    pub exclusive: bool,
    /// Where it writes JUnit reports, if not in a usual place.
    pub junit: Option<Scope>,
    #[serde(skip)]
    pub env: Env,
    /// Why it runs, if not to be judged. It follows the command in progress lines.
    #[serde(skip)]
    pub purpose: &'static str,
    /// It runs on code that is known to be wrong, so progress lines must not make its failure look like bad news.
    #[serde(skip)]
    pub is_meant_to_fail: bool,
    /// The folder for its output, where no worker may learn what that says.
    #[serde(skip)]
    pub private_logs: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Setup,
    Gate,
    Check,
}

/// A check that may not run.
#[derive(Debug)]
pub struct RefusedCheck {
    pub text: String,
    pub cause: &'static str,
    pub hint: String,
}

/// It follows the name of whatever has the check.
impl std::fmt::Display for RefusedCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "has the check `{}`, which {}", self.text, self.cause)
    }
}

impl Command {
    pub fn gate(gate: &Gate) -> Self {
        Self {
            name: gate.name.clone(),
            kind: gate.kind(),
            severity: gate.severity,
            required: false,
            exclusive: gate.exclusive,
            junit: gate.junit.clone(),
            role: Role::Gate,
            ..Self::setup(&gate.run, gate.timeout)
        }
    }

    pub fn setup(text: &str, timeout: Duration) -> Self {
        Self {
            name: "setup".into(),
            text: text.into(),
            argv: None,
            role: Role::Setup,
            kind: GateKind::Build,
            severity: Severity::Critical,
            required: true,
            inherited_from: None,
            timeout,
            exclusive: false,
            junit: None,
            env: Env::new(),
            purpose: "",
            is_meant_to_fail: false,
            private_logs: None,
        }
    }

    /// A brief's check: a listed command, by name or by text, or one that an `allow` pattern matches.
    pub fn check(text: &str, policy: &Policy) -> std::result::Result<Self, RefusedCheck> {
        let text = text.trim();
        let as_check = |command| Self { role: Role::Check, severity: Severity::Critical, required: true, ..command };
        if let Some(listed) = policy.commands.iter().find(|listed| listed.run.trim() == text || listed.name == text) {
            return Ok(as_check(Self::gate(listed)));
        }
        let refuse = |cause, hint| Err(RefusedCheck { text: text::clip(text, 200), cause, hint });
        let Some(argv) = shell_words::split(text).ok().filter(|argv| !argv.is_empty()) else {
            return refuse("is empty or has an open quote", "write it as you would type it".into());
        };
        if argv.iter().any(|word| SHELL_OPERATORS.contains(&word.as_str())) && !text.contains(['"', '\'']) {
            let line = format!("name = {{ run = {}, gate = false }}", toml::Value::from(text));
            let hint = format!("split it up, or add `{line}` under [verify.commands] in {POLICY_FILE}");
            return refuse("needs a shell, and checks run without one", hint);
        }
        if !policy.allow.iter().any(|pattern| allows(pattern, &argv)) {
            let line = format!("allow = [{}]", toml::Value::from(shell_words::join(&argv)));
            return refuse(
                "the policy does not allow",
                format!("to allow it, put `{line}` under [verify] in {POLICY_FILE}"),
            );
        }
        let command = Self::setup(text, policy.timeout);
        Ok(as_check(Self { name: "check".into(), argv: Some(argv), kind: GateKind::Test, ..command }))
    }

    /// The brief's `checks`, then the allowed commands that its criteria say must succeed. An issue's give none.
    pub fn check_texts(brief: &Brief, policy: &Policy) -> Vec<String> {
        let criteria = brief.done_when.iter().filter(|_| !brief.is_from_an_issue());
        let mentions = criteria.flat_map(|criterion| criteria::mentions(criterion));
        let commands = mentions.filter(|mention| is_a_check(mention, policy)).map(|mention| mention.text);
        brief.checks.iter().cloned().chain(commands).collect()
    }

    /// Whether a criterion names a command that is run as a check.
    pub fn checks(brief: &Brief, criterion: &str, policy: &Policy) -> bool {
        let may_run = |mention: &Mention| !brief.is_from_an_issue() || brief.checks.contains(&mention.text);
        criteria::mentions(criterion).iter().any(|mention| may_run(mention) && is_a_check(mention, policy))
    }

    /// The gates that `applies` picks, then the checks. If that leaves nothing, all gates: nothing is sealed untested.
    pub fn plan(policy: &Policy, brief: &Brief, applies: impl Fn(&Gate) -> bool) -> Result<Vec<Self>> {
        let gates = policy.gates().filter(|gate| !brief.scope.is_read_only() && applies(gate));
        let mut commands: Vec<_> = gates.map(Self::gate).collect();
        for check in Self::check_texts(brief, policy) {
            let check = Self::check(&check, policy)
                .map_err(|refused| Error::new(Kind::Plan, refused.to_string(), refused.hint))?;
            match commands.iter_mut().find(|command| command.text == check.text) {
                Some(same) => {
                    same.required = true;
                    same.severity = Severity::Critical;
                }
                None => commands.push(check),
            }
        }
        if commands.is_empty() && !brief.scope.is_read_only() {
            commands.extend(policy.gates().map(Self::gate));
        }
        Ok(commands)
    }

    /// Those that work inside the brief's scope may call for.
    pub fn expected(policy: &Policy, brief: &Brief) -> Result<Vec<Self>> {
        Self::plan(policy, brief, |gate| {
            gate.paths.as_ref().is_none_or(|paths| paths.is_read_only() || paths.overlaps(&brief.scope))
        })
    }

    pub fn for_changes(policy: &Policy, brief: &Brief, changes: &[Change]) -> Result<Vec<Self>> {
        Self::plan(policy, brief, |gate| {
            let touched = |paths: crate::model::Matcher| changes.iter().any(|change| paths.covers(&change.path));
            gate.paths.as_ref().is_none_or(|paths| paths.is_read_only() || touched(paths.matcher()))
        })
    }

    /// The policy's gates that these changes call for, where there is no brief.
    pub fn gates_for(policy: &Policy, changes: &[Change]) -> Result<Vec<Self>> {
        Self::for_changes(policy, &Brief { scope: Scope::everything(), ..Brief::default() }, changes)
    }

    pub fn is_test_gate(&self) -> bool {
        self.role == Role::Gate && self.kind == GateKind::Test
    }

    /// Appends those of `more` that are not there yet.
    pub fn add_new(commands: &mut Vec<Self>, more: impl IntoIterator<Item = Self>) {
        let mut known: BTreeSet<_> = commands.iter().map(|command| command.text.clone()).collect();
        commands.extend(more.into_iter().filter(|command| known.insert(command.text.clone())));
    }

    /// For example: gate `test` (`cargo test`).
    pub fn describe(&self) -> String {
        let text = text::clip(&text::one_line(&self.text), 160);
        match self.role {
            Role::Setup => format!("set-up `{text}`"),
            Role::Gate => format!("gate {} (`{text}`){}", self.name, self.purpose),
            Role::Check => {
                let own = || format!("check `{text}`{}", self.purpose);
                self.inherited_from.map_or_else(own, |id| format!("{id}'s check `{text}`"))
            }
        }
    }
}

/// A code span is as often the name of a file, a function or a gate.
fn is_a_check(mention: &Mention, policy: &Policy) -> bool {
    let Ok(check) = Command::check(&mention.text, policy) else { return false };
    let Some([program, arguments @ ..]) = check.argv.as_deref() else {
        return mention.is_said_to_pass || check.text.trim() == mention.text;
    };
    let is_named = policy.allow.iter().any(|pattern| pattern.split(' ').next() == Some(program));
    let is_a_program = is_named || program.starts_with("./") || which::which(program).is_ok();
    let needs_a_shell = arguments.iter().any(|word| SHELL_OPERATORS.contains(&word.as_str()));
    is_a_program && !needs_a_shell && (mention.is_said_to_pass || !arguments.is_empty())
}

/// Word by word. A `*` inside a word matches any text; a last word `*` matches any further words, or none.
fn allows(pattern: &str, argv: &[String]) -> bool {
    let mut words = shell_words::split(pattern).unwrap_or_default();
    let open_ended = words.pop_if(|last| last == "*").is_some();
    let fits = argv.len() == words.len() || (open_ended && argv.len() > words.len());
    fits && words.iter().zip(argv).all(|(word, arg)| {
        let parts: Vec<_> = word.split('*').map(regex::escape).collect();
        regex::Regex::new(&format!("(?s)^{}$", parts.join(".*"))).is_ok_and(|regex| regex.is_match(arg))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_and_allowed_checks_pass() {
        let source = "[verify]\nallow_unlisted = true\nallow = ['cargo test *', 'sh tests/*.sh']\n\
                      [verify.commands]\ndb = { run = 'make db && make test', gate = false }";
        let policy = Policy::parse(source).unwrap();
        for (check, expected) in [
            ("cargo test", true),
            ("cargo  test week -- --exact", true),
            ("sh tests/a.sh", true),
            ("db", true),
            ("make db && make test", true),
            ("cargo testx", false),
            ("cargo test; rm x", false),
            ("cargo test && rm x", false),
            ("sh tests/a.sh more", false),
            ("", false),
        ] {
            assert_eq!(Command::check(check, &policy).is_ok(), expected, "{check}");
        }
    }
}
