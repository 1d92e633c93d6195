//! Starts a coding agent under the guard, and reads its answer, its usage and the cause of a failure.
//!
//! A new agent is one [`Adapter`], one row of [`BUILT_IN`], and its entry in `guard/belongings.rs`. One that speaks
//! [`acp`] needs none of them.

mod acp;
mod aider;
mod budget;
mod claude;
mod codex;
mod custom;
mod failure;
mod gemini;
mod launch;
mod listener;
mod opencode;
mod shape;
mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

pub use self::budget::Budget;
use self::budget::Tab;
use self::failure::Failure;
use self::launch::Launch;
use self::listener::Listener;
pub use self::shape::Shape;
use self::transcript::{Transcript, event, session_id};
use crate::config::{CONFIG_FILE, Config, Protocol, Seconds};
use crate::guard::belongings::{Belongings, Own};
use crate::guard::{AgentAccess, Guard};
use crate::model::{GuardLevel, Session, Usage, since};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{Ending, Env, Flow, Process, Stream, Supervised};
use crate::text;

/// In the order in which an installed one is chosen.
const BUILT_IN: &[(&str, &dyn Adapter)] = &[
    ("claude", &claude::Claude),
    ("codex", &codex::Codex),
    ("gemini", &gemini::Gemini),
    ("opencode", &opencode::Opencode),
    ("aider", &aider::Aider),
];

/// Left alone, agents retry a 401 or a 429 for minutes. A few tries allow for a token refresh or a short spike.
const RETRIES: u64 = 3;

trait Adapter {
    /// Arguments after the program, unless the user gave their own.
    fn default_arguments(&self) -> Vec<OsString> {
        Vec::new()
    }

    /// Completes the arguments and the environment for one call. Read-only must hold whatever the user's arguments say.
    fn prepare(&self, _launch: &mut Launch, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// The arguments with which the program speaks ACP, if it can.
    fn acp_arguments(&self) -> Option<Vec<OsString>> {
        None
    }

    /// As [`Self::prepare`], for what the program needs and ACP has no way to say.
    fn prepare_for_acp(&self, _launch: &mut Launch, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// Takes back what the program itself did to the worktree. `before` holds the files that it was told to note.
    fn tidy(&self, _worktree: &Path, _before: &[(&'static str, Option<Vec<u8>>)]) {}

    /// Takes one line of output into the transcript.
    fn read(&self, stream: Stream, line: &str, transcript: &mut Transcript) -> Flow;

    /// Takes a block of whole lines, if there is no need to read them one by one.
    fn read_at_once(&self, _stream: Stream, _block: &str, _transcript: &mut Transcript) -> Option<Flow> {
        None
    }

    /// For work that can wait until the output pauses.
    fn read_silence(&self, _transcript: &mut Transcript) -> Flow {
        Flow::Unchanged
    }

    /// The HTTP status that an exit code stands for.
    fn status_of_exit(&self, _code: i32) -> Option<u64> {
        None
    }

    /// Whether it has no tool to look for files itself.
    fn must_be_given_files(&self) -> bool {
        false
    }

    /// Whether it says what a call has cost, so that the call counts towards a budget.
    fn names_its_cost(&self) -> bool {
        false
    }

    /// Whether it makes namespaces for a sandbox of its own.
    fn has_own_sandbox(&self) -> bool {
        false
    }

    /// Why that sandbox cannot start on this machine, if it cannot.
    fn sandbox_fault(&self, _program: &Path) -> Option<String> {
        None
    }

    /// The option by which it takes the shape of its answer.
    fn shape_option(&self) -> Option<&'static str> {
        None
    }

    fn own(&self) -> Own {
        Own::default()
    }
}

pub struct Agent {
    pub name: String,
    pub program: PathBuf,
    arguments: Vec<OsString>,
    model: Option<String>,
    timeout: Duration,
    /// `None` for a program that is not built in.
    built_in: Option<&'static dyn Adapter>,
    speaks_acp: bool,
    sandbox_fault: OnceLock<Option<String>>,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub prompt: &'a str,
    pub prompt_file: &'a Path,
    pub resume: Option<&'a Session>,
    /// The agent must run in a mode of its own in which it cannot write.
    pub read_only: bool,
    /// The existing files that the work is most likely about, from the worktree's root.
    pub files: &'a [PathBuf],
    /// The logs and reports that the conversation names, by their full paths. The agent must be able to read them.
    pub references: &'a [PathBuf],
    /// What the answer should be. It comes back as text, whether or not the agent can be held to a shape.
    pub shape: Option<Shape>,
    /// The call is charged to it, and is stopped or not started once it is spent.
    pub budget: Option<&'a Budget>,
    pub env: &'a Env,
    pub guard: &'a Guard,
    pub log: &'a Path,
}

#[derive(Default)]
pub struct Reply {
    pub answer: String,
    pub session: Option<String>,
    /// For this call alone.
    pub usage: Usage,
    /// It did something, so a failure was not a failure to start or to resume.
    pub worked: bool,
    pub error: Option<Error>,
    /// The model's server was at fault, so the error says nothing about the conversation.
    is_outage: bool,
}

impl Agent {
    /// The named agent, else the configured one, else the first built-in one that is installed.
    pub fn choose(name: Option<&str>, config: &Config, home: &Path) -> Result<Self> {
        let Some(name) = name.or(config.agent.first()).or_else(|| Self::installed().next()) else {
            let hint = format!(
                "install one of {}, name another program in {CONFIG_FILE}, or use `handoff --manual`",
                text::join(Self::built_in())
            );
            return Err(Error::new(Kind::AgentMissing, "no coding agent is installed", hint));
        };
        let settings = config.agents.get(name).cloned().unwrap_or_default();
        let speaks_acp = settings.protocol == Some(Protocol::Acp);
        let mut built_in = adapter_named(name);
        if speaks_acp {
            built_in = built_in.or_else(|| adapter_named(Path::new(settings.command.first()?).file_name()?.to_str()?));
        }
        let acp_arguments = built_in.and_then(Adapter::acp_arguments);
        if speaks_acp && settings.command.is_empty() && acp_arguments.is_none() {
            let message = format!("the agent `{name}` has `protocol = \"acp\"`, but no `command`");
            let hint = format!("name the program that speaks ACP as `command` under [agents.{name}] in {CONFIG_FILE}");
            return Err(Error::new(Kind::Config, message, hint));
        }
        if built_in.is_none() && settings.command.is_empty() {
            let hint = format!(
                "use {}, or add [agents.{name}] with a `command` to {CONFIG_FILE}",
                text::join(Self::built_in())
            );
            return Err(Error::new(Kind::Config, format!("there is no agent `{name}`"), hint));
        }
        let program = settings.command.first().map_or(name, String::as_str);
        let program = which::which_in(program, std::env::var_os("PATH"), home).map_err(|cause| {
            let hint = format!("install it, or choose another agent with --agent or in {CONFIG_FILE}");
            let message = format!("the agent {name} is not installed: no program `{program}` was found");
            Error::new(Kind::AgentMissing, message, hint).caused_by(cause)
        })?;
        let mut arguments: Vec<_> = match settings.command.get(1..) {
            Some(own) if !own.is_empty() => own.iter().map(OsString::from).collect(),
            _ if speaks_acp => acp_arguments.unwrap_or_default(),
            _ => built_in.map(Adapter::default_arguments).unwrap_or_default(),
        };
        arguments.extend(settings.args.iter().map(OsString::from));
        if built_in.is_none() && !speaks_acp && settings.model.is_some() && !has_a_place_for_the_model(&arguments) {
            let hint = format!("put {{model}} into its `command` in {CONFIG_FILE}");
            return Err(Error::new(
                Kind::Config,
                format!("the agent `{name}` has a `model`, but its `command` does not use it"),
                hint,
            ));
        }
        Ok(Self {
            name: name.into(),
            model: settings.model,
            program,
            arguments,
            timeout: Seconds::or_default(settings.timeout_seconds),
            built_in,
            speaks_acp,
            sandbox_fault: OnceLock::new(),
        })
    }

    /// As [`Self::choose`], and passes over configured agents that are not installed.
    pub fn choose_installed(name: Option<&str>, config: &Config, home: &Path) -> Result<Self> {
        match Self::choose(name, config, home) {
            Err(err) if name.is_none() && err.kind == Kind::AgentMissing => {
                config.agent.0.iter().find_map(|other| Self::choose(Some(other), config, home).ok()).ok_or(err)
            }
            chosen => chosen,
        }
    }

    pub fn built_in() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    pub fn installed() -> impl Iterator<Item = &'static str> {
        Self::built_in().filter(|name| which::which(name).is_ok())
    }

    /// For example: gemini (/usr/bin/gemini, over ACP).
    pub fn describe(&self) -> String {
        let how = if self.speaks_acp { ", over ACP" } else { "" };
        format!("{} ({}{how})", self.name, self.program.display())
    }

    /// The one that drives it, unless ACP does.
    fn adapter(&self) -> &'static dyn Adapter {
        self.built_in.filter(|_| !self.speaks_acp).unwrap_or(&custom::Custom)
    }

    pub fn must_be_given_files(&self) -> bool {
        self.adapter().must_be_given_files()
    }

    /// Over ACP any agent may, and that shows only during a call.
    pub fn names_its_cost(&self) -> bool {
        self.speaks_acp || self.adapter().names_its_cost()
    }

    /// Whether it has one that can start here.
    pub fn has_own_sandbox(&self) -> bool {
        self.adapter().has_own_sandbox() && self.sandbox_fault().is_none()
    }

    /// Where the guard can make namespaces, so can the agent, and it need not be asked.
    fn sandbox_fault(&self) -> Option<&str> {
        let find = || {
            let is_in_doubt =
                cfg!(target_os = "linux") && self.adapter().has_own_sandbox() && GuardLevel::Namespace.probe().is_err();
            if is_in_doubt { self.adapter().sandbox_fault(&self.program) } else { None }
        };
        self.sandbox_fault.get_or_init(find).as_deref()
    }

    pub fn access(&self, is_read_only: bool) -> AgentAccess {
        AgentAccess::Agent { belongings: self.belongings(), is_read_only }
    }

    fn belongings(&self) -> Belongings {
        let model = self.model.as_deref().unwrap_or_default();
        let command_line = format!("{} {model}", self.arguments.join(" ".as_ref()).display());
        let mut belongings = if let Some(adapter) = self.built_in {
            Belongings::of_built_in(&adapter.own(), &command_line)
        } else {
            let program = self.program.file_stem().unwrap_or_default().to_string_lossy();
            Belongings::of_custom(&[&self.name, &program], &command_line)
        };
        belongings.programs.push(self.program.clone());
        belongings.programs.extend(self.arguments.iter().map(PathBuf::from).filter(|path| path.is_absolute()));
        belongings
    }

    /// Whatever goes wrong once the agent has started is in the reply, beside what it did until then.
    pub fn call(&self, call: &Call, on_activity: &dyn Fn(&str)) -> Reply {
        // The user's own schema, among their arguments, stands.
        let is_free = |option: &str| !self.arguments.iter().any(|word| word.to_string_lossy().starts_with(option));
        if call.shape.is_some() && self.adapter().shape_option().is_some_and(is_free) {
            let reply = self.call_once(call, on_activity);
            if !reply.refused_the_shape(call.log) {
                return reply;
            }
        }
        self.call_once(&Call { shape: None, ..*call }, on_activity)
    }

    fn call_once(&self, call: &Call, on_activity: &dyn Fn(&str)) -> Reply {
        if let Some(budget) = call.budget.filter(|budget| budget.is_spent()) {
            return Reply { error: Some(budget.error(&format!("{} was not started", self.name))), ..Reply::default() };
        }
        let root = format!("{}/", call.guard.worktree().display());
        let on_activity = &|activity: &str| on_activity(&text::one_line(&text::clip(activity, 400).replace(&root, "")));
        let called =
            if self.speaks_acp { self.call_over_acp(call, on_activity) } else { self.call_directly(call, on_activity) };
        called.unwrap_or_else(|err| Reply { error: Some(err), ..Reply::default() })
    }

    fn launch(&self, call: &Call) -> Launch {
        let fill = |argument: &OsString| {
            let argument = argument.to_string_lossy().replace("{model}", self.model.as_deref().unwrap_or_default());
            argument.replace("{packet}", &call.prompt_file.to_string_lossy()).into()
        };
        let arguments = self.arguments.iter().map(fill).collect();
        let sandbox_fault = self.sandbox_fault().map(str::to_owned);
        Launch { arguments, model: self.model.clone(), sandbox_fault, ..Launch::default() }
    }

    fn process(&self, launch: &Launch, call: &Call) -> Process {
        let process = Process::new(&self.program, call.guard.worktree()).args(&launch.arguments);
        process.envs(call.guard.env()).envs(&launch.env).envs(call.env).env("GIT_DUAL_PACKET", call.prompt_file)
    }

    fn timeout_error(&self) -> Error {
        Error::new(
            Kind::AgentTimeout,
            format!("{} timed out after {} s; its work is kept", self.name, self.timeout.as_secs()),
            format!("raise `timeout_seconds` under [agents.{}] in {CONFIG_FILE}", self.name),
        )
    }

    fn call_over_acp(&self, call: &Call, on_activity: &dyn Fn(&str)) -> Result<Reply> {
        let adapter = self.built_in.unwrap_or(&custom::Custom);
        let mut launch = self.launch(call);
        launch.model.take_if(|_| has_a_place_for_the_model(&self.arguments));
        adapter.prepare_for_acp(&mut launch, call)?;
        let reply = acp::call(self, call, &launch, self.process(&launch, call), on_activity);
        adapter.tidy(call.guard.worktree(), &launch.noted);
        reply
    }

    fn call_directly(&self, call: &Call, on_activity: &dyn Fn(&str)) -> Result<Reply> {
        let mut launch = self.launch(call);
        self.adapter().prepare(&mut launch, call)?;
        let process = self.process(&launch, call).input(launch.input.as_deref().unwrap_or(call.prompt));
        let how =
            Supervised { mode: Mode::Detached, fence: call.guard.fence(), timeout: self.timeout, log: Some(call.log) };

        let earlier = call.resume.map(|session| session.usage).unwrap_or_default();
        let transcript =
            Transcript { earlier, session: launch.session, awaits_exit: call.read_only, ..Transcript::default() };
        let mut listener = Listener::new(self.adapter(), transcript, Tab::new(call.budget), on_activity);
        let finished = process.follow_in_blocks(&how, &mut listener);
        let Listener { mut transcript, tab, .. } = listener;
        self.adapter().tidy(call.guard.worktree(), &launch.noted);

        let was_stopped = tab.is_closed && finished.as_ref().is_ok_and(|finished| finished.ending == Ending::Stopped);
        let was_cut_short =
            (was_stopped && !transcript.has_answered()) || (transcript.hit_cost_limit && launch.is_held_to_budget);
        let spent_budget = call.budget.filter(|_| was_cut_short);

        let mut is_outage = false;
        let error = match (finished, transcript.failure.take()) {
            (Err(err), _) => Some(err),
            _ if spent_budget.is_some() => {
                spent_budget.map(|budget| budget.error(&format!("{} was stopped", self.name)))
            }
            (Ok(finished), _) if finished.ending == Ending::TimedOut => Some(self.timeout_error()),
            (Ok(finished), failure) => {
                let failure = match finished.ending {
                    Ending::Exited(code @ 1..) if !transcript.has_finished_anyway => {
                        let output = transcript.last_error.as_ref().unwrap_or(&finished.output);
                        let failure = failure.unwrap_or_else(|| Failure::from_exit(code, output));
                        Some(failure.with_status(self.adapter().status_of_exit(code)))
                    }
                    _ => failure,
                };
                is_outage = failure.as_ref().is_some_and(Failure::is_outage);
                failure.map(|failure| failure.into_error(&self.name, call.log))
            }
        };
        let answer = transcript.answer_in(call.shape);
        let Transcript { session, usage, worked, .. } = transcript;
        Ok(Reply { answer, session, usage, worked, error, is_outage })
    }
}

fn adapter_named(name: &str) -> Option<&'static dyn Adapter> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, adapter)| *adapter)
}

fn has_a_place_for_the_model(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| word.to_string_lossy().contains("{model}"))
}

impl Reply {
    pub fn failed_to_resume(&self) -> bool {
        self.failed_at_once() && !self.is_outage
    }

    fn failed_at_once(&self) -> bool {
        !self.worked && self.error.as_ref().is_some_and(|err| err.kind == Kind::AgentFailed)
    }

    /// An older program does not know the option, and some providers take no schema.
    fn refused_the_shape(&self, log: &Path) -> bool {
        if !self.failed_at_once() {
            return false;
        }
        let output = String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).to_lowercase();
        ["schema", "response_format", "text.format"].iter().any(|word| output.contains(word))
    }

    /// The conversation to go on with after this reply. `earlier` is the one that it resumed.
    pub fn session_after(
        &self,
        earlier: Option<Session>,
        agent: &Agent,
        folder: &Path,
        strategy: String,
    ) -> Option<Session> {
        if !self.worked {
            return earlier;
        }
        let Some(id) = self.session.clone() else { return earlier };
        let mut usage = earlier.map_or_else(Usage::default, |session| session.usage);
        usage.add(self.usage);
        Some(Session { agent: agent.name.clone(), id, folder: folder.to_owned(), strategy, usage })
    }
}
