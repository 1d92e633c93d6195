//! The diagnostic log: this program's `tracing` events, on stderr with `--verbose` and in a file for each `run`.
//!
//! An event is one line, redacted and without control characters. It never goes to stdout, and a log that cannot be
//! written never fails a command.

use std::error::Error;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::Out;
use super::log_file::LogFile;
use crate::text::{self, secret};

const LONGEST_LINE: usize = 4000;

#[derive(Clone)]
pub struct Log {
    /// Lines go through [`Out`], which keeps them above the live progress lines.
    screen: Option<Out>,
    file: Arc<Mutex<Destination>>,
}

enum Destination {
    Nowhere,
    /// The lines of the commands that find the repository, in which the file will be.
    Waiting(Vec<String>),
    File(LogFile),
}

impl Log {
    /// With neither a screen nor a file to come, nothing is set up, and events cost nothing.
    pub fn start(screen: Option<Out>, expects_file: bool) -> Self {
        let destination = if expects_file { Destination::Waiting(Vec::new()) } else { Destination::Nowhere };
        let log = Self { screen, file: Arc::new(Mutex::new(destination)) };
        if log.screen.is_some() || expects_file {
            // The MCP library has events too, and they hold whole requests.
            let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
            let subscriber = tracing_subscriber::registry().with(log.clone()).with(own_events);
            // It fails only if there is one already.
            let _ = tracing::subscriber::set_global_default(subscriber);
            tracing::debug!("git-dual {}", env!("CARGO_PKG_VERSION"));
        }
        log
    }

    /// Opens a new file in `folder`, which gets the lines so far and all later ones.
    pub fn keep_in(&self, folder: &Path) {
        match LogFile::create(folder) {
            Ok(mut file) => {
                let mut destination = self.destination();
                if let Destination::Waiting(lines) = &*destination {
                    for line in lines {
                        file.append(line);
                    }
                }
                *destination = Destination::File(file);
            }
            Err(err) => {
                *self.destination() = Destination::Nowhere;
                tracing::debug!(error = &err as &dyn Error, "this run has no log file");
            }
        }
    }

    /// Ends the file, if there is one. Later lines go only to the screen.
    pub fn take_file(&self) -> Option<LogFile> {
        match std::mem::replace(&mut *self.destination(), Destination::Nowhere) {
            Destination::File(file) => Some(file),
            Destination::Nowhere | Destination::Waiting(_) => None,
        }
    }

    fn destination(&self) -> MutexGuard<'_, Destination> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut line = Line::default();
        event.record(&mut line);
        let line = line.finish();
        if let Some(out) = &self.screen {
            out.aside(&format!("debug: {line}"));
        }
        let dated = format!("{:.3} {line}\n", jiff::Timestamp::now());
        match &mut *self.destination() {
            Destination::Nowhere => {}
            Destination::Waiting(lines) => lines.push(dated),
            Destination::File(file) => file.append(&dated),
        }
    }
}

/// An event's message, then its fields as `name: value`.
#[derive(Default)]
struct Line {
    parts: Vec<String>,
}

impl Line {
    fn finish(self) -> String {
        let redacted = secret::redact(&text::sanitize_for_terminal(&self.parts.join("; ")));
        text::clip(&redacted.replace('\n', "\\n"), LONGEST_LINE)
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.parts.insert(0, value.to_owned()),
            name => self.parts.push(format!("{name}: {value}")),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_error(&mut self, field: &Field, value: &(dyn Error + 'static)) {
        self.record_str(field, &value.to_string());
        for cause in std::iter::successors(value.source(), |&cause| cause.source()) {
            self.parts.push(format!("caused by: {cause}"));
        }
    }
}
