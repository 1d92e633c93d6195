//! The terminal. Answers go to stdout and all else to stderr, and no text gets there with its control characters.
//! Colour is added only after that, so every escape sequence on the screen is our own.
//!
//! A failed write is ignored: a closed pipe must not stop a seal or a landing halfway.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::mpsc;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::Value;

use super::stderr::Stderr;
use crate::model::Severity;
use crate::sys::error::Error;
use crate::sys::lock;
use crate::sys::progress::{PlanProgress, Progress};
use crate::text::{self, secret};

const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const CYAN: Style = AnsiColor::Cyan.on_default().bold();

/// A label counts only at the very start of a message, so quoted output of other programs stays plain.
const LABELS: &[(&str, Style)] = &[
    ("error:", RED),
    ("warning:", YELLOW),
    ("hint:", CYAN),
    ("note:", CYAN),
    ("next:", GREEN),
    ("debug:", Style::new().dimmed()),
];

/// Copies share the live progress lines.
#[derive(Clone)]
pub struct Out {
    pub is_json: bool,
    stdout_has_colour: bool,
    stderr_has_colour: bool,
    stderr: Stderr,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Versioned<T> {
    /// The version of the format, which is 1.
    schema: u32,
    #[serde(flatten)]
    fields: T,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Failed<'a, T> {
    #[serde(flatten)]
    fields: T,
    /// What went wrong.
    #[cfg_attr(test, schemars(with = "super::json_reference::Failure"))]
    error: &'a Error,
}

/// A path in an answer must be made text first, since one that is not UTF-8 has no JSON form.
pub fn to_value(fields: impl Serialize) -> Value {
    serde_json::to_value(fields).expect("answers are objects of text, numbers and lists")
}

impl Out {
    pub fn new(is_json: bool) -> Self {
        let is_live = stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self {
            is_json,
            stdout_has_colour: takes_colour(&stdout()),
            stderr_has_colour: takes_colour(&stderr()),
            stderr: Stderr::new(is_live),
        }
    }

    /// Part of the answer for a person. With `--json` it is dropped.
    pub fn say(&self, text: &str) {
        if !self.is_json {
            self.raw(format!("{}\n", text::sanitize_for_terminal(text)).as_bytes());
        }
    }

    /// As [`Self::say`], with the name of a severity in its colour between two texts.
    pub fn say_severity(&self, before: &str, severity: Severity, after: &str) {
        if self.is_json {
            return;
        }
        let (name, colour) = match severity {
            Severity::Critical => ("critical", RED),
            Severity::Moderate => ("moderate", YELLOW),
            Severity::Minor => ("minor", GREEN),
            Severity::Note => ("note", CYAN),
        };
        let style = if self.stdout_has_colour { colour } else { Style::new() };
        let before = text::sanitize_for_terminal(before);
        let after = text::sanitize_for_terminal(after);
        self.raw(format!("{before}{style}{name}{style:#}{after}\n").as_bytes());
    }

    /// Bytes that a program may read, such as a patch. They are made inert only for a terminal.
    pub fn bytes(&self, bytes: &[u8]) {
        if stdout().is_terminal() { self.say(String::from_utf8_lossy(bytes).trim_end()) } else { self.raw(bytes) }
    }

    /// The answer for a script: a struct, a map, or `()` for no fields. Without `--json` it is dropped.
    pub fn json(&self, fields: impl Serialize) {
        if self.is_json {
            let object = to_value(Versioned { schema: 1, fields });
            self.raw(format!("{object}\n").as_bytes());
        }
    }

    /// A message on stderr, above the live progress lines.
    pub fn aside(&self, text: &str) {
        let mut message = secret::redact(&text::sanitize_for_terminal(text));
        if self.stderr_has_colour {
            message = with_coloured_label(message);
        }
        self.stderr.print(message);
    }

    pub fn hint(&self, text: &str) {
        self.aside(&format!("hint: {text}"));
    }

    pub fn next(&self, command: &str) {
        self.aside(&format!("next: {command}"));
    }

    /// Whether a person is there to answer.
    pub fn can_ask(&self) -> bool {
        std::io::stdin().is_terminal() && stderr().is_terminal()
    }

    /// One line from standard input, which is empty at its end.
    pub fn ask(&self, question: &str) -> Result<String, Error> {
        self.clear_activity();
        let _ = stderr().write_all(format!("{} ", text::sanitize_for_terminal(question)).as_bytes());
        let (sender, typed) = mpsc::channel();
        // A read goes on after a signal, so it happens in a thread that Ctrl-C can leave behind.
        std::thread::spawn(move || {
            sender.send(std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default())
        });
        lock::wait_for(|| Ok(typed.try_recv().ok())).map(|line| line.trim().to_owned())
    }

    pub fn confirm(&self, question: &str) -> Result<bool, Error> {
        Ok(matches!(&*self.ask(&format!("{question} [y/N]"))?.to_lowercase(), "y" | "yes"))
    }

    /// Reports a failure, in JSON beside `fields`, and returns its exit code.
    pub fn fail(&self, err: &Error, fields: impl Serialize) -> u8 {
        self.clear_activity();
        tracing::debug!(kind = ?err.kind, error = err as &dyn std::error::Error, "the command failed");
        self.aside(&format!("error: {}", err.message));
        self.hint(&err.hint);
        self.json(Failed { fields, error: err });
        err.kind.exit_code()
    }

    pub fn clear_activity(&self) {
        self.stderr.clear();
    }

    fn raw(&self, bytes: &[u8]) {
        self.clear_activity();
        let _ = stdout().write_all(bytes).and_then(|()| stdout().flush());
    }
}

fn takes_colour(stream: &impl RawStream) -> bool {
    // anstream takes any terminal for a capable one when `CI` or `CLICOLOR` is set.
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let is_forced = std::env::var_os("CLICOLOR_FORCE").is_some_and(|value| !value.is_empty());
    AutoStream::choice(stream) != ColorChoice::Never && (is_forced || !is_dumb)
}

fn with_coloured_label(message: String) -> String {
    for (label, style) in LABELS {
        if let Some(rest) = message.strip_prefix(label) {
            return format!("{style}{label}{style:#}{rest}");
        }
    }
    message
}

impl Progress for Out {
    fn step(&self, text: &str) {
        self.aside(text);
    }

    fn activity(&self, who: &str, text: &str) {
        self.stderr.activity(who, text);
    }

    fn rest(&self, who: &str) {
        self.stderr.rest(who);
    }

    fn plan(&self, plan: PlanProgress) {
        self.stderr.plan(plan);
    }

    fn warn(&self, text: &str) {
        self.aside(&format!("warning: {text}"));
    }
}
