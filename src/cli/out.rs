//! The terminal. Answers go to stdout and all else to stderr, and no text gets there with its control characters.
//!
//! A failed write is ignored: a closed pipe must not stop a seal or a landing halfway.

use std::cell::Cell;
use std::io::{IsTerminal, Write, stderr, stdout};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthChar;

use crate::error::Error;
use crate::progress::Progress;
use crate::text;

/// With no terminal, each activity is a line of its own, so they are spaced out.
const PLAIN_INTERVAL: Duration = Duration::from_secs(2);

pub struct Out {
    pub is_json: bool,
    is_live: bool,
    activity_shown: Cell<bool>,
    last_plain_activity: Cell<Option<Instant>>,
}

impl Out {
    pub fn new(is_json: bool) -> Self {
        let is_live = stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self { is_json, is_live, activity_shown: Cell::new(false), last_plain_activity: Cell::new(None) }
    }

    /// Part of the answer for a person. With `--json` it is dropped.
    pub fn say(&self, text: &str) {
        if !self.is_json {
            self.raw(format!("{}\n", text::inert(text)).as_bytes());
        }
    }

    /// Bytes that a program may read, such as a patch. They are made inert only for a terminal.
    pub fn bytes(&self, bytes: &[u8]) {
        if stdout().is_terminal() { self.say(String::from_utf8_lossy(bytes).trim_end()) } else { self.raw(bytes) }
    }

    /// The answer for a script. Without `--json` it is dropped.
    pub fn json(&self, fields: impl Serialize) {
        if self.is_json {
            let mut object = json!({"schema": 1});
            if let (Some(object), Ok(Value::Object(fields))) = (object.as_object_mut(), serde_json::to_value(fields)) {
                object.extend(fields);
            }
            self.raw(format!("{object}\n").as_bytes());
        }
    }

    pub fn aside(&self, text: &str) {
        self.clear_activity();
        let _ = writeln!(stderr(), "{}", text::inert(text));
    }

    pub fn next(&self, command: &str) {
        self.aside(&format!("next: {command}"));
    }

    /// Reports a failure, in JSON beside `fields`, and returns its exit code.
    pub fn fail(&self, fault: &Error, mut fields: Value) -> u8 {
        self.aside(&format!("error: {}\nhint: {}", fault.message, fault.hint));
        fields["error"] = json!(fault);
        self.json(fields);
        fault.kind.exit_code()
    }

    pub fn clear_activity(&self) {
        if self.activity_shown.take() {
            let _ = write!(stderr(), "\r\x1b[K");
        }
    }

    fn raw(&self, bytes: &[u8]) {
        self.clear_activity();
        let _ = stdout().write_all(bytes).and_then(|()| stdout().flush());
    }
}

impl Progress for Out {
    fn step(&self, text: &str) {
        self.last_plain_activity.set(None);
        self.aside(text);
    }

    fn activity(&self, text: &str) {
        let line = text::one_line(&text::inert(text));
        if self.is_live {
            let columns = terminal_size::terminal_size_of(stderr()).map_or(80, |(width, _)| usize::from(width.0));
            let mut used = 0;
            let fits = |c: &char| {
                used += c.width().unwrap_or(0);
                used < columns
            };
            let _ = write!(stderr(), "\r\x1b[K{}", line.chars().take_while(fits).collect::<String>());
            self.activity_shown.set(true);
        } else if self.last_plain_activity.get().is_none_or(|last| last.elapsed() >= PLAIN_INTERVAL) {
            self.last_plain_activity.set(Some(Instant::now()));
            self.aside(&text::clip(&line, 160));
        }
    }

    fn warn(&self, text: &str) {
        self.aside(&format!("warning: {text}"));
    }
}
