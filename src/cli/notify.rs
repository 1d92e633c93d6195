//! Runs the user's `notify` command. Its failure is a warning, and never stops the work.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::{Out, json};
use crate::config::NotifyCommand;
use crate::ops::Context;
use crate::ops::run::Need;
use crate::store::Package;
use crate::sys::error::{Error, Kind};
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{Ending, Process, Supervised};
use crate::sys::progress::Progress;
use crate::text::{self, secret};

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_REASON: usize = 300;
/// The command may be a script of the repository, which agents have worked on.
const FORGE_TOKENS: [&str; 6] =
    ["GITEA_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITLAB_TOKEN"];

/// Unlike a [`Context`], it can be shared between threads.
pub struct Notifier<'a> {
    command: Option<NotifyCommand>,
    home: PathBuf,
    out: &'a Out,
}

/// It is public: fields may be added, and none renamed or removed.
#[derive(Serialize)]
struct Notice<'a> {
    schema: u32,
    event: &'static str,
    repository: String,
    text: String,
    #[serde(flatten)]
    packages: json::PackagesJson,
    exit_code: Option<u8>,
    error: Option<&'a Error>,
}

impl<'a> Notifier<'a> {
    pub fn new(context: &Context, out: &'a Out) -> Self {
        let command = context.config.notify.clone().filter(|_| context.refuse_under_guard().is_ok());
        Self { command, home: context.home.clone(), out }
    }

    pub fn need(&self, need: Need, packages: &[Package]) {
        let ids = text::some_of(packages.iter().map(Package::id), 8);
        let notice = match need {
            Need::Decision => {
                let reason = packages.iter().find_map(Package::reason).unwrap_or_default();
                self.notice("needs-you", format!("you are needed for {ids}: {}", short(&reason)), packages)
            }
            Need::Review => self.notice("needs-review", format!("ready for review: {ids}"), packages),
        };
        self.send(&notice);
    }

    /// Whoever interrupts a run is there to see it end.
    pub fn end(&self, summary: &str, packages: &[Package], exit_code: u8, error: Option<&Error>) {
        let text = match error {
            Some(err) if err.kind == Kind::Interrupted => return,
            Some(err) => format!("the run has stopped: {}", short(&err.message)),
            None => format!("the run has ended: {summary}"),
        };
        self.send(&Notice { exit_code: Some(exit_code), error, ..self.notice("run-ended", text, packages) });
    }

    fn notice(&self, event: &'static str, text: String, packages: &[Package]) -> Notice<'static> {
        let repository = self.home.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let text = format!("{repository}: {text}");
        Notice { schema: 1, event, repository, text, packages: json::packages(packages), exit_code: None, error: None }
    }

    fn send(&self, notice: &Notice) {
        let process = match &self.command {
            Some(NotifyCommand::Shell(script)) => Process::shell(script, &self.home),
            Some(NotifyCommand::Program(words)) if !words.is_empty() => {
                Process::new(&words[0], &self.home).args(&words[1..])
            }
            _ => return,
        };
        let without_tokens = FORGE_TOKENS.iter().map(|name| (name.into(), None)).collect();
        let mut value = super::out::to_value(notice);
        redact(&mut value);
        let how = Supervised { mode: Mode::Trusted, fence: &[], timeout: TIMEOUT, log: None };
        let cause = match process.envs(&without_tokens).input(format!("{value}\n")).run(&how) {
            Ok(finished) if finished.succeeded() => return,
            Ok(finished) if finished.ending == Ending::TimedOut => format!("it took over {}", text::duration(TIMEOUT)),
            Ok(finished) => short(&text::last_lines(&finished.output, 3)),
            Err(err) => err.message,
        };
        self.out.warn(format!("the notify command failed: {cause}").trim_end_matches([' ', ':']));
    }
}

fn short(words: &str) -> String {
    text::clip(&text::one_line(&text::without_controls(words)), LONGEST_REASON)
}

/// A notice often goes to a chat, and so leaves the machine.
fn redact(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(words) => *words = secret::redact(words),
        serde_json::Value::Array(items) => items.iter_mut().for_each(redact),
        serde_json::Value::Object(fields) => fields.values_mut().for_each(redact),
        _ => {}
    }
}
