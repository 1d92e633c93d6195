//! Starts a coding agent under the guard, and reads its answer, its usage and the cause of a failure.
//!
//! A new agent is one [`Adapter`] and one row of [`BUILT_IN`].

mod claude;
mod codex;
mod custom;
mod failure;
pub mod guard;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::failure::Failure;
use self::guard::Guard;
use crate::error::{Error, Kind, Result};
use crate::process::supervisor::Mode;
use crate::process::{Ending, Env, Flow, Process, Stream, Supervised};
use crate::settings::{CONFIG_FILE, Config, Seconds};
use crate::text;

/// In the order in which an installed one is chosen.
const BUILT_IN: &[(&str, &dyn Adapter)] = &[("claude", &claude::Claude), ("codex", &codex::Codex)];

trait Adapter {
    /// Arguments after the program, unless the user gave their own.
    fn default_arguments(&self) -> Vec<OsString> {
        Vec::new()
    }

    /// Completes the arguments for one call. `session` is a conversation to go on with.
    fn finish_arguments(&self, _arguments: &mut Vec<OsString>, _session: Option<&str>) {}

    fn env(&self) -> Env {
        Env::new()
    }

    /// Takes one line of output into the transcript.
    fn read(&self, stream: Stream, line: &str, transcript: &mut Transcript) -> Flow;

    /// Whether it makes namespaces for a sandbox of its own.
    fn has_own_sandbox(&self) -> bool {
        false
    }

    /// Its folder in the user's home.
    fn state_folder(&self) -> Option<&'static str> {
        None
    }
}

pub struct Agent {
    pub name: String,
    pub program: PathBuf,
    arguments: Vec<OsString>,
    timeout: Duration,
    adapter: &'static dyn Adapter,
}

pub struct Call<'a> {
    pub prompt: &'a str,
    pub prompt_file: &'a Path,
    pub resume: Option<&'a Session>,
    /// The agent must run in a mode of its own in which it cannot write.
    pub read_only: bool,
    /// The existing files that the work is most likely about, from the worktree's root.
    pub files: &'a [PathBuf],
    pub env: &'a Env,
    pub guard: &'a Guard,
    pub log: &'a Path,
}

pub struct Reply {
    pub answer: String,
    pub session: Option<String>,
    /// For this call alone.
    pub usage: Usage,
    /// It did something, so a failure was not a failure to start or to resume.
    pub worked: bool,
    pub error: Option<Error>,
}

/// A conversation that a later round can resume.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub agent: String,
    pub id: String,
    pub folder: PathBuf,
    /// A digest of the strategy packet that it was given.
    pub strategy: String,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` where the agent does not say.
    pub cost_usd: Option<f64>,
}

#[derive(Default)]
struct Transcript {
    answer: String,
    session: Option<String>,
    /// What the resumed conversation had used, since agents report some figures as totals.
    earlier: Usage,
    usage: Usage,
    worked: bool,
    /// The final result has come.
    finished: bool,
    failure: Option<Failure>,
    activity: Option<String>,
}

impl Agent {
    /// The named agent, else the configured one, else the first built-in one that is installed.
    pub fn choose(name: Option<&str>, config: &Config, home: &Path) -> Result<Self> {
        let Some(name) = name.or(config.agent.as_deref()).or_else(|| Self::installed().next()) else {
            let hint =
                format!("install claude or codex, name another program in {CONFIG_FILE}, or use `handoff --manual`");
            return Err(Error::new(Kind::AgentMissing, "no coding agent is installed", hint));
        };
        let settings = config.agents.get(name).cloned().unwrap_or_default();
        let built_in = BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, adapter)| *adapter);
        if built_in.is_none() && settings.command.is_empty() {
            let hint = format!(
                "use {}, or add [agents.{name}] with a `command` to {CONFIG_FILE}",
                text::join(Self::built_in())
            );
            return Err(Error::new(Kind::Config, format!("there is no agent `{name}`"), hint));
        }
        let adapter = built_in.unwrap_or(&custom::Custom);
        let program = settings.command.first().map_or(name, String::as_str);
        let program = which::which_in(program, std::env::var_os("PATH"), home).map_err(|_| {
            let hint = format!("install it, or choose another agent with --agent or in {CONFIG_FILE}");
            Error::new(
                Kind::AgentMissing,
                format!("the agent {name} is not installed: no program `{program}` was found"),
                hint,
            )
        })?;
        let arguments = match settings.command.get(1..) {
            Some(own) if !own.is_empty() => own.iter().map(OsString::from).collect(),
            _ => adapter.default_arguments(),
        };
        Ok(Self {
            name: name.into(),
            program,
            arguments,
            timeout: Seconds::or_default(settings.timeout_seconds),
            adapter,
        })
    }

    pub fn built_in() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub fn installed() -> impl Iterator<Item = &'static str> {
        Self::built_in().filter(|name| which::which(name).is_ok())
    }

    pub fn has_own_sandbox(&self) -> bool {
        self.adapter.has_own_sandbox()
    }

    pub fn state_folder(&self) -> Option<&'static str> {
        self.adapter.state_folder()
    }

    /// Whatever goes wrong once the agent has started is in the reply, beside what it did until then.
    pub fn call(&self, call: &Call, on_activity: &dyn Fn(&str)) -> Reply {
        let fill = |argument: &OsString| {
            argument.to_string_lossy().replace("{packet}", &call.prompt_file.to_string_lossy()).into()
        };
        let mut arguments = self.arguments.iter().map(fill).collect();
        self.adapter.finish_arguments(&mut arguments, call.resume.map(|session| session.id.as_str()));
        let process = Process::new(&self.program, call.guard.worktree()).args(arguments).input(call.prompt);
        let process = process.envs(call.guard.env()).envs(&self.adapter.env()).envs(call.env);
        let how =
            Supervised { mode: Mode::Detached, fence: call.guard.fence(), timeout: self.timeout, log: Some(call.log) };

        let earlier = call.resume.map(|session| session.usage).unwrap_or_default();
        let mut transcript = Transcript { earlier, ..Transcript::default() };
        let root = format!("{}/", call.guard.worktree().display());
        let finished = process.env("GIT_DUAL_PACKET", call.prompt_file).follow(&how, &mut |stream, line| {
            let flow = self.adapter.read(stream, line, &mut transcript);
            if let Some(activity) = transcript.activity.take() {
                on_activity(&text::one_line(&text::clip(&activity, 400).replace(&root, "")));
            }
            flow
        });
        let error = match (finished, transcript.failure) {
            (Err(fault), _) => Some(fault),
            (Ok(finished), _) if finished.ending == Ending::TimedOut => Some(Error::new(
                Kind::AgentTimeout,
                format!("{} timed out after {} s; its work is kept", self.name, self.timeout.as_secs()),
                format!("raise `timeout_seconds` under [agents.{}] in {CONFIG_FILE}", self.name),
            )),
            (Ok(_), Some(failure)) => Some(failure.into_error(&self.name, call.log)),
            (Ok(finished), None) => match finished.ending {
                Ending::Exited(code @ 1..) => {
                    Some(Failure::from_exit(code, &finished.output).into_error(&self.name, call.log))
                }
                _ => None,
            },
        };
        let Transcript { answer, session, usage, worked, .. } = transcript;
        Reply { answer, session, usage, worked, error }
    }
}

impl Usage {
    pub fn add(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost_usd = [self.cost_usd, more.cost_usd].into_iter().flatten().reduce(|a, b| a + b);
    }

    /// What this total has beyond an earlier one.
    pub fn beyond(self, earlier: Self) -> Self {
        Self {
            input_tokens: since(earlier.input_tokens, self.input_tokens),
            output_tokens: since(earlier.output_tokens, self.output_tokens),
            cost_usd: self.cost_usd.map(|cost| since(earlier.cost_usd.unwrap_or(0.0), cost)),
        }
    }

    /// `None` if the agent reported nothing.
    pub fn describe(&self) -> Option<String> {
        let cost = self.cost_usd.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
        (*self != Self::default()).then(|| format!("{} tokens in, {} out{cost}", self.input_tokens, self.output_tokens))
    }
}

/// What is new in a running total. A total below the earlier one has started again from zero.
fn since<T: PartialOrd + std::ops::Sub<Output = T>>(earlier: T, total: T) -> T {
    if total >= earlier { total - earlier } else { total }
}

/// A line of standard output that holds a JSON event. Other lines are kept as the answer until a result comes.
fn event(stream: Stream, line: &str, transcript: &mut Transcript) -> Option<serde_json::Value> {
    let event = serde_json::from_str::<serde_json::Value>(line).ok().filter(|event| event["type"].is_string());
    if stream == Stream::Out && event.is_none() && !transcript.finished {
        custom::append(&mut transcript.answer, line);
    }
    event.filter(|_| stream == Stream::Out)
}

/// A conversation's id goes onto a command line, so it must not look like anything else.
fn session_id(value: &serde_json::Value) -> Option<String> {
    let plain = |id: &&str| {
        id.starts_with(char::is_alphanumeric) && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    value.as_str().filter(plain).map(str::to_owned)
}
