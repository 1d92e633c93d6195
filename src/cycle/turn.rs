//! The agent's turn in a round: its conversation, its report, and the lane that its ending leads to.

use std::path::{Path, PathBuf};

use super::workplace::Workplace;
use super::{Package, Project, correct};
use crate::agent::guard::{Level, REFUSALS_VARIABLE};
use crate::agent::{Agent, Call, Reply, Session, Usage};
use crate::board::{Lane, Stage};
use crate::error::{Kind, Result};
use crate::plan::Report;
use crate::process::{Env, set};
use crate::{files, secret, text};

/// What an agent is told in one round.
pub struct Briefing {
    pub strategy: String,
    pub correction: Option<String>,
}

pub fn round_env(package: &Package, workplace: &Workplace) -> Env {
    let mut env = vec![
        set("GIT_DUAL_PACKAGE", package.id().to_string()),
        set("GIT_DUAL_ROUND", package.record.round.to_string()),
        set("GIT_DUAL_ROLE", "worker"),
    ];
    env.extend(workplace.slot.as_ref().map(|slot| set(REFUSALS_VARIABLE, slot.refusals_file())));
    env
}

pub fn work(
    project: &Project,
    package: &mut Package,
    workplace: &mut Workplace,
    agent: &Agent,
    level: Level,
    briefing: &Briefing,
) -> Result<()> {
    let id = package.id();
    let started = std::time::Instant::now();
    let reply = converse(project, package, workplace, agent, level, briefing)?;
    files::write(&project.report_file(&package.record), format!("{}\n", secret::redact(reply.answer.trim())))?;
    project.board.save(&package.record)?;
    workplace.collect(package)?;
    if let Some(mut fault) = reply.error {
        package.record.reason = Some(text::one_line(&fault.message));
        project.record(package, &format!("stopped: {}", fault.message))?;
        if fault.kind != Kind::Interrupted {
            fault.hint += &format!(", then run `git dual handoff {id}` to go on; this used no correction round");
        }
        return Err(fault);
    }

    let used = reply.usage.describe().map(|usage| format!(" ({usage})")).unwrap_or_default();
    let line = format!("{} finished in {}{used}", agent.name, text::duration(started.elapsed()));
    project.progress.step(&format!("{id}: {line}"));
    match Report::parse(&reply.answer).needs_user() {
        Some(question) => {
            package.record.stage = Stage::Due;
            package
                .record
                .move_to(Lane::Blocked, Some(format!("the agent needs you: {}", secret::redact(&question))))?;
        }
        None => {
            package.record.stage = Stage::Finished;
            package.record.move_to(Lane::Review, None)?;
        }
    }
    project.record(package, &line)
}

/// Resumes the agent's conversation if there is one, and falls back to a fresh one with the whole context.
fn converse(
    project: &Project,
    package: &mut Package,
    workplace: &Workplace,
    agent: &Agent,
    level: Level,
    briefing: &Briefing,
) -> Result<Reply> {
    let (id, folder) = (package.id(), workplace.path());
    let surroundings = project.surroundings(workplace.pool, folder, level, agent.state_folder())?;
    let (env, strategy) = (round_env(package, workplace), text::digest(&briefing.strategy));
    let whole = [Some(&*briefing.strategy), briefing.correction.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n");
    let mut session =
        package.record.session.take().filter(|session| session.agent == agent.name && session.folder == folder);
    loop {
        let knows_strategy = session.as_ref().is_some_and(|session| session.strategy == strategy);
        let prompt = briefing.correction.as_deref().filter(|_| knows_strategy).unwrap_or(&whole);
        let log = project.log_file(&id.to_string(), &agent.name);
        let prompt_file = prompt_file(project, package, briefing, prompt, &log)?;
        let what = format!(
            "output of {} in round {}{}",
            agent.name,
            package.record.round,
            if session.is_some() { ", resumed" } else { "" }
        );
        project.board.tell(&package.record.uid, &what, Some(&log))?;

        let call = Call {
            prompt,
            prompt_file: &prompt_file,
            resume: session.as_ref(),
            read_only: false,
            files: &[],
            env: &env,
            guard: &surroundings.guard,
            log: &log,
        };
        let who = id.to_string();
        let on_activity =
            |activity: &str| project.progress.activity(&who, &format!("{}: {}", agent.name, secret::redact(activity)));
        let reply = project.renewing(id, || agent.call(&call, &on_activity));
        project.progress.rest(&who);
        package.record.usage.add(reply.usage);
        if session.is_some()
            && !reply.worked
            && reply.error.as_ref().is_some_and(|fault| fault.kind == Kind::AgentFailed)
        {
            project
                .progress
                .warn(&format!("{id}: {} could not resume its conversation, and starts a fresh one", agent.name));
            session = None;
            continue;
        }
        package.record.session = match (reply.session.clone(), session) {
            (Some(id), earlier) if reply.worked => {
                let mut usage = earlier.map_or_else(Usage::default, |session| session.usage);
                usage.add(reply.usage);
                Some(Session { agent: agent.name.clone(), id, folder: folder.to_owned(), strategy, usage })
            }
            (_, earlier) => earlier,
        };
        return Ok(reply);
    }
}

/// A file with exactly the prompt in it: one of the packets, or else one beside the log.
fn prompt_file(project: &Project, package: &Package, briefing: &Briefing, prompt: &str, log: &Path) -> Result<PathBuf> {
    if briefing.correction.as_deref().is_none_or(|correction| correction == prompt) {
        return Ok(correct::current_packet(project, package));
    }
    let file = log.with_extension("prompt.md");
    files::write(&file, prompt).map(|()| file)
}
