//! The agent's turn in a round: its conversation, its report, and the lane that its ending leads to.

use std::path::PathBuf;

use serde_json::json;

use super::package_worktree::PackageWorktree;
use super::{Context, agent_fallback, correct, report};
use crate::agent::{Agent, Call, Reply};
use crate::exec::environment::AgentAccess;
use crate::guard::REFUSALS_VARIABLE;
use crate::lifecycle::Lane;
use crate::model::{GuardLevel, ROLE_VARIABLE};
use crate::plan::{self, Report, Stop};
use crate::prompts;
use crate::store::package::NEEDS_YOU;
use crate::store::{Package, Stage};
use crate::sys::error::{Kind, Result};
use crate::sys::files;
use crate::sys::process::{Env, set};
use crate::text::{self, secret};

/// What an agent is told in one round.
pub struct Briefing {
    pub strategy: String,
    pub correction: Option<String>,
    /// Those in its write scope, for an agent that must be given them.
    pub files: Vec<PathBuf>,
}

pub fn round_env(package: &Package, workplace: &PackageWorktree) -> Env {
    let mut env = vec![
        set("GIT_DUAL_PACKAGE", package.id().to_string()),
        set("GIT_DUAL_ROUND", package.record.round.to_string()),
        set(ROLE_VARIABLE, "worker"),
    ];
    env.extend(workplace.slot.as_ref().map(|slot| set(REFUSALS_VARIABLE, slot.refusals_file())));
    env
}

pub fn work(
    context: &Context,
    package: &mut Package,
    workplace: &mut PackageWorktree,
    agent: &Agent,
    level: GuardLevel,
    briefing: &Briefing,
) -> Result<()> {
    let id = package.id();
    let started = std::time::Instant::now();
    let turn = Turn { context, workplace, agent, level, briefing };
    let mut reply = turn.converse(package)?;
    report::keep(context, package, &reply.answer)?;
    let first = Report::parse(&reply.answer);
    if reply.error.is_none() && !first.is_complete() && first.stop().is_none() {
        context.store.save(&package.record)?;
        turn.ask_for_the_report(package, &mut reply, &first)?;
        report::keep(context, package, &reply.answer)?;
    }
    context.store.save(&package.record)?;
    workplace.snapshot_attempt(package)?;
    if let Some(mut fault) = reply.error {
        package.record.reason = Some(text::one_line(&fault.message));
        context.record(package, &format!("stopped: {}", fault.message))?;
        if fault.kind != Kind::Interrupted {
            fault.hint += &format!(", then run `git dual handoff {id}` to go on; this used no correction round");
        }
        return Err(fault);
    }

    let used = reply.usage.describe().map(|usage| format!(" ({usage})")).unwrap_or_default();
    let line = format!("{} finished in {}{used}", agent.name, text::duration(started.elapsed()));
    context.progress.step(&format!("{id}: {line}"));
    let stop = Report::parse(&secret::redact(&reply.answer)).stop();
    match stop {
        Some(Stop::Stuck(reason)) if agent_fallback::try_next_agent(context, &mut package.record, &reason) => {
            package.record.feedback = Some(format!("Another agent worked here before you, and ended with: {reason}"));
            let findings = package.record.findings.clone();
            correct::send_back(context, package, workplace, findings)?;
        }
        Some(Stop::Asks(reason) | Stop::Stuck(reason)) => {
            package.record.stage = Stage::Due;
            package.record.move_to(Lane::Blocked, Some(format!("{NEEDS_YOU}: {reason}")))?;
        }
        None => {
            package.record.stage = Stage::Finished;
            package.record.move_to(Lane::Review, None)?;
        }
    }
    context.record(package, &line)
}

struct Turn<'a> {
    context: &'a Context<'a>,
    workplace: &'a PackageWorktree<'a>,
    agent: &'a Agent,
    level: GuardLevel,
    briefing: &'a Briefing,
}

impl Turn<'_> {
    /// Resumes the agent's conversation if there is one, and falls back to a fresh one with the whole context.
    fn converse(&self, package: &mut Package) -> Result<Reply> {
        let Self { context, agent, briefing, .. } = self;
        let strategy = text::digest(&briefing.strategy);
        let whole = [Some(&*briefing.strategy), briefing.correction.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        package
            .record
            .session
            .take_if(|session| session.agent != agent.name || session.folder != self.workplace.path());
        loop {
            let session = package.record.session.as_ref();
            let is_resumed = session.is_some();
            let knows_strategy = session.is_some_and(|session| session.strategy == strategy);
            let prompt = briefing.correction.as_deref().filter(|_| knows_strategy).unwrap_or(&whole);
            let is_a_packet = briefing.correction.as_deref().is_none_or(|correction| correction == prompt);
            let reply =
                self.call(package, prompt, is_a_packet.then(|| correct::current_packet(context, package)), false)?;
            if !(is_resumed && reply.failed_to_resume()) {
                return Ok(reply);
            }
            let id = package.id();
            context
                .progress
                .warn(&format!("{id}: {} could not resume its conversation, and starts a fresh one", agent.name));
            package.record.session = None;
        }
    }

    /// The work does not depend on its report, so only an interruption stops the round here.
    fn ask_for_the_report(&self, package: &mut Package, reply: &mut Reply, first: &Report) -> Result<()> {
        let context = self.context;
        let id = package.id();
        let missing = &first.missing();
        context.progress.step(&format!("{id}: the report lacks {}; asking for it once more", text::join(missing)));
        let values = json!({
            "id": id,
            "missing": missing,
            "resumed": package.record.session.is_some(),
            "goal": package.brief.goal,
            "answer": plan::quote(&text::last_lines(&secret::redact(reply.answer.trim()), 200)),
        });
        let again = self.call(package, &prompts::REPORT_AGAIN.render(&context.home, &values)?, None, true)?;
        reply.usage.add(again.usage);
        let whole = first.completed_by(&Report::parse(&again.answer));
        let is_better = Report::parse(&whole).missing().len() < missing.len();
        match again.error {
            Some(fault) if fault.kind == Kind::Interrupted => reply.error = Some(fault),
            // A read-only package's answer is its result, so the first one is kept above the second.
            None if is_better && package.brief.scope.is_read_only() => {
                reply.answer = format!("{}\n\n{whole}", plan::quote(reply.answer.trim()));
            }
            None if is_better => reply.answer = whole,
            _ => {}
        }
        if !Report::parse(&reply.answer).is_complete() {
            context
                .progress
                .warn(&format!("{id}: the report is still incomplete; the gates judge the work without it"));
        }
        Ok(())
    }

    /// `packet` is a file that holds exactly the prompt, if there is one.
    fn call(&self, package: &mut Package, prompt: &str, packet: Option<PathBuf>, read_only: bool) -> Result<Reply> {
        let Self { context, workplace, agent, briefing, .. } = self;
        let id = package.id();
        let folder = workplace.path();
        let who = package.id().to_string();
        let access = AgentAccess::agent(agent, read_only);
        let sandbox_env = context.sandbox_env(&package.record.target, workplace.pool, folder, self.level, access)?;
        let log = context.log_file(&who, &agent.name);
        let beside_the_log = log.with_extension("prompt.md");
        let prompt_file = packet.map_or_else(|| files::write(&beside_the_log, prompt).map(|()| beside_the_log), Ok)?;
        let session = package.record.session.take();
        let env = round_env(package, workplace);
        let how = if session.is_some() { ", resumed" } else { "" };
        let what = format!("output of {} in round {}{how}", agent.name, package.record.round);
        context.store.log_event(&package.record.uid, &what, Some(&log))?;

        let files = if read_only { &[][..] } else { &briefing.files };
        let resume = session.as_ref();
        let guard = &sandbox_env.guard;
        let call = Call { prompt, prompt_file: &prompt_file, resume, read_only, files, env: &env, guard, log: &log };
        let on_activity =
            |activity: &str| context.progress.activity(&who, &format!("{}: {}", agent.name, secret::redact(activity)));
        let mut reply = context.renewing(id, || agent.call(&call, &on_activity));
        reply.answer = context.without_global_facts(&reply.answer);
        context.progress.rest(&who);
        package.record.usage.add(reply.usage);
        package.record.session = reply.session_after(session, agent, folder, text::digest(&briefing.strategy));
        Ok(reply)
    }
}
