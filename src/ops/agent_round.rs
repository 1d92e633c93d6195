//! The agent's part of a round: its conversation, its report, and how it ended.

use std::path::PathBuf;

use serde_json::json;

use super::package_worktree::PackageWorktree;
use super::transition::{block_as_over_budget, transition, transition_in};
use super::{Context, agent_fallback, correct, examine, lease, references, report};
use crate::agent::{Agent, Budget, Call, Reply, Shape};
use crate::guard::REFUSALS_VARIABLE;
use crate::lifecycle::{Event, RoundEnding};
use crate::model::{GuardLevel, ROLE_VARIABLE};
use crate::plan::{self, Report, Stop};
use crate::prompts;
use crate::store::Package;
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

pub fn round_env(package: &Package, worktree: &PackageWorktree) -> Env {
    let mut env = vec![
        set("GIT_DUAL_PACKAGE", package.id().to_string()),
        set("GIT_DUAL_ROUND", package.record.life.round().to_string()),
        set(ROLE_VARIABLE, "worker"),
    ];
    env.extend(worktree.pooled.as_ref().map(|pooled| set(REFUSALS_VARIABLE, pooled.refusals_file())));
    env
}

pub fn work(
    context: &Context,
    package: &mut Package,
    worktree: &mut PackageWorktree,
    agent: &Agent,
    level: GuardLevel,
    briefing: &Briefing,
    budget: Option<&Budget>,
) -> Result<()> {
    let id = package.id();
    let started = std::time::Instant::now();
    let mut reply = worktree.outlasting_removal(package, |worktree, package| {
        AgentRound { context, worktree, agent, level, briefing, budget }.converse(package)
    })?;
    let round = AgentRound { context, worktree, agent, level, briefing, budget };
    report::set_aside(context, package)?;
    report::keep(context, package, &reply.answer)?;
    let first = Report::parse(&reply.answer);
    let can_pay = !budget.is_some_and(Budget::is_spent);
    if reply.error.is_none() && !first.is_complete() && stop_of(package, &first).is_none() && can_pay {
        context.store.save(&mut package.record)?;
        round.ask_for_the_report(package, &mut reply, &first)?;
        report::keep(context, package, &reply.answer)?;
    }
    context.store.save(&mut package.record)?;
    worktree.snapshot_attempt(package)?;
    let last_report = Report::parse(&secret::redact(&reply.answer));
    let mut questions = last_report.questions();
    if let Some(mut err) = reply.error {
        // No other agent could be paid either.
        let ends_here = |budget: &&Budget| {
            err.kind == Kind::OverBudget || (budget.is_spent() && agent_fallback::is_the_agents_own(&err))
        };
        if let Some(budget) = budget.filter(ends_here) {
            context.progress.warn(&format!("{id}: {}", err.message));
            return block_as_over_budget(context, package, budget);
        }
        let event = Event::RoundEnded { ending: RoundEnding::Failed(text::one_line(&err.message)), questions };
        transition(context, package, event, &format!("stopped: {}", err.message))?;
        if err.kind != Kind::Interrupted {
            err.hint += &format!(", then run `git dual handoff {id}` to go on; this used no correction round");
        }
        return Err(err);
    }

    let used = reply.usage.describe().map(|usage| format!(" ({usage})")).unwrap_or_default();
    let line = format!("{} finished in {}{used}", agent.name, text::duration(started.elapsed()));
    context.progress.step(&format!("{id}: {line}"));
    let ending = match stop_of(package, &last_report) {
        Some(Stop::Asks(why) | Stop::Stuck(why) | Stop::Impossible(why))
            if examine::is_a_dispute(&package.record, &why) =>
        {
            package.record.work.arbitration.disputed_in_round = Some(package.record.life.round());
            package.record.work.admission = None;
            questions.clear();
            RoundEnding::Finished
        }
        Some(Stop::Asks(question)) => RoundEnding::Asked(question),
        Some(Stop::Stuck(why)) => RoundEnding::Stuck(why),
        Some(Stop::Impossible(why)) => RoundEnding::Impossible(why),
        None => RoundEnding::Finished,
    };
    transition_in(worktree, package, Event::RoundEnded { ending, questions }, &line)
}

fn stop_of(package: &Package, report: &Report) -> Option<Stop> {
    if package.brief.scope.is_read_only() { report.stop_of_a_reader() } else { report.stop() }
}

struct AgentRound<'a> {
    context: &'a Context<'a>,
    worktree: &'a PackageWorktree<'a>,
    agent: &'a Agent,
    level: GuardLevel,
    briefing: &'a Briefing,
    budget: Option<&'a Budget>,
}

impl AgentRound<'_> {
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
            .work
            .session
            .take_if(|session| session.agent != agent.name || session.folder != self.worktree.path());
        loop {
            let session = package.record.work.session.as_ref();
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
            package.record.work.session = None;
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
            "resumed": package.record.work.session.is_some(),
            "goal": package.brief.goal,
            "answer": plan::quote(&text::last_lines(&secret::redact(reply.answer.trim()), 200)),
        });
        let again = self.call(package, &prompts::REPORT_AGAIN.render(&context.home, &values)?, None, true)?;
        reply.usage.add(again.usage);
        let whole = first.completed_by(&Report::parse(&again.answer));
        let is_better = Report::parse(&whole).missing().len() < missing.len();
        match again.error {
            Some(err) if err.kind == Kind::Interrupted => reply.error = Some(err),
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
        let Self { context, worktree, agent, briefing, .. } = self;
        let id = package.id();
        let folder = worktree.path();
        let who = package.id().to_string();
        let access = agent.access(read_only);
        let sandbox_env =
            context.sandbox()?.sandbox_env(&package.record.target, worktree.pool, folder, self.level, access)?;
        let log = context.workspace().log_file(&who, &agent.name);
        let beside_the_log = log.with_extension("prompt.md");
        let prompt_file = packet.map_or_else(|| files::write(&beside_the_log, prompt).map(|()| beside_the_log), Ok)?;
        let session = package.record.work.session.take();
        let env = round_env(package, worktree);
        let how = if session.is_some() { ", resumed" } else { "" };
        let what = format!("output of {} in round {}{how}", agent.name, package.record.life.round());
        context.store.log_event(&package.record.uid, &what, Some(&log))?;

        let files = if read_only { &[][..] } else { &briefing.files };
        let resume = session.as_ref();
        let guard = &sandbox_env.guard;
        let prompts = [&*briefing.strategy, briefing.correction.as_deref().unwrap_or_default()];
        let references = &references::named_in(context, if read_only { &[] } else { &prompts });
        // A report that is asked for again is asked for in words, in case the shape was the trouble.
        let has_six_fields = package.brief.return_format.is_empty() && !package.brief.scope.is_read_only();
        let shape = (has_six_fields && !read_only).then_some(Shape::Report);
        let prompt_file = &prompt_file;
        let call = Call {
            prompt,
            prompt_file,
            resume,
            read_only,
            files,
            references,
            shape,
            budget: self.budget,
            env: &env,
            guard,
            log: &log,
        };
        let on_activity =
            |activity: &str| context.progress.activity(&who, &format!("{}: {}", agent.name, secret::redact(activity)));
        let mut reply = lease::renewing(context, id, || agent.call(&call, &on_activity));
        reply.answer = context.memory().without_global_facts(&reply.answer);
        context.progress.rest(&who);
        package.record.work.usage.add(reply.usage);
        package.record.work.session = reply.session_after(session, agent, folder, text::digest(&briefing.strategy));
        Ok(reply)
    }
}
