//! The calls of one round: resuming, starting afresh, and asking once more for the report. It knows no record's life.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Briefing;
use super::ending::stop_of;
use super::order::{RoundLog, RoundTask};
use crate::agent::{Agent, Budget, Call, Reply, Shape};
use crate::config::Policy;
use crate::exec::Sandbox;
use crate::guard::{REFUSALS_VARIABLE, RefusedSandbox};
use crate::model::{GuardLevel, ROLE_VARIABLE, Session, Usage};
use crate::ops::Context;
use crate::ops::package_worktree::WorkSite;
use crate::plan::{self, Report};
use crate::prompts;
use crate::store::Record;
use crate::sys::error::{Kind, Result};
use crate::sys::files;
use crate::sys::process::{Env, set};
use crate::text::{self, secret};
use crate::worktree::{PooledWorktree, log_file_in};

pub struct Conversation<'a> {
    pub context: &'a Context<'a>,
    pub task: &'a RoundTask,
    /// `None` stands for that of the target, as it is at each call.
    pub policy: Option<&'a Policy>,
    pub agent: &'a Agent,
    pub level: GuardLevel,
    pub briefing: &'a Briefing,
    /// Tells whether a resumed agent knows the strategy already.
    pub strategy_digest: &'a str,
    /// The logs and reports that the briefing names.
    pub references: &'a [PathBuf],
    pub budget: Option<&'a Budget>,
    /// The file that holds the correction, or else the strategy.
    pub packet: Option<&'a Path>,
    /// The folder in which the project's own templates are looked for.
    pub templates: &'a Path,
    pub unseen: &'a [PathBuf],
    pub log_folder: &'a Path,
}

/// What each call brings up to date.
pub struct Account<'a> {
    pub session: &'a mut Option<Session>,
    pub usage: &'a mut Usage,
    pub logs: Option<&'a mut Vec<RoundLog>>,
}

impl<'a> Account<'a> {
    pub fn in_record(record: &'a mut Record) -> Self {
        Self { session: &mut record.work.session, usage: &mut record.work.usage, logs: None }
    }
}

pub fn env(task: &RoundTask, pooled: Option<&PooledWorktree>) -> Env {
    let mut env = vec![
        set("GIT_DUAL_PACKAGE", task.id.to_string()),
        set("GIT_DUAL_ROUND", task.round.to_string()),
        set(ROLE_VARIABLE, "worker"),
    ];
    env.extend(pooled.map(|pooled| set(REFUSALS_VARIABLE, pooled.refusals_file())));
    env
}

impl Conversation<'_> {
    /// Resumes the agent's conversation if there is one, and falls back to a fresh one with the whole context.
    pub fn converse(&self, site: WorkSite, account: &mut Account) -> Result<Reply> {
        let Self { context, agent, briefing, .. } = self;
        let whole = [Some(&*briefing.strategy), briefing.correction.as_deref()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        account.session.take_if(|session| session.agent != agent.name || session.folder != site.folder);
        loop {
            let session = account.session.as_ref();
            let is_resumed = session.is_some();
            let knows_strategy = session.is_some_and(|session| session.strategy == self.strategy_digest);
            let prompt = briefing.correction.as_deref().filter(|_| knows_strategy).unwrap_or(&whole);
            let is_a_packet = briefing.correction.as_deref().is_none_or(|correction| correction == prompt);
            let reply = self.call(site, account, prompt, self.packet.filter(|_| is_a_packet), false)?;
            if !(is_resumed && reply.failed_to_resume()) {
                return Ok(reply);
            }
            let id = self.task.id;
            context
                .progress
                .warn(&format!("{id}: {} could not resume its conversation, and starts a fresh one", agent.name));
            *account.session = None;
        }
    }

    /// Whether [`Self::ask_for_the_report`] is due.
    pub fn lacks_its_report(&self, reply: &Reply) -> bool {
        let report = Report::parse(&reply.answer);
        let can_pay = !self.budget.is_some_and(Budget::is_spent);
        reply.error.is_none() && !report.is_complete() && stop_of(&self.task.scope, &report).is_none() && can_pay
    }

    /// The work does not depend on its report, so only an interruption stops the round here.
    pub fn ask_for_the_report(&self, site: WorkSite, account: &mut Account, reply: &mut Reply) -> Result<()> {
        let Self { context, task, .. } = self;
        let id = task.id;
        let first = Report::parse(&reply.answer);
        let missing = &first.missing();
        context.progress.step(&format!("{id}: the report lacks {}; asking for it once more", text::join(missing)));
        let values = json!({
            "id": id,
            "missing": missing,
            "resumed": account.session.is_some(),
            "goal": task.goal,
            "answer": plan::quote(&text::last_lines(&secret::redact(reply.answer.trim()), 200)),
        });
        let again = self.call(site, account, &prompts::REPORT_AGAIN.render(self.templates, &values)?, None, true)?;
        reply.usage.add(again.usage);
        let whole = first.completed_by(&Report::parse(&again.answer));
        let is_better = Report::parse(&whole).missing().len() < missing.len();
        match again.error {
            Some(err) if err.kind == Kind::Interrupted => reply.error = Some(err),
            // A read-only package's answer is its result, so the first one is kept above the second.
            None if is_better && task.scope.is_read_only() => {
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
    fn call(
        &self,
        site: WorkSite,
        account: &mut Account,
        prompt: &str,
        packet: Option<&Path>,
        read_only: bool,
    ) -> Result<Reply> {
        let Self { context, task, agent, briefing, .. } = self;
        let who = task.id.to_string();
        let access = agent.access(read_only);
        let sandbox = Sandbox { level: self.level, ..context.sandbox()? };
        let mut sandbox_env = match self.policy {
            Some(policy) => sandbox.sandbox_env_for(policy, site.pool, site.folder, &access)?,
            None => sandbox.sandbox_env(&task.target, site.pool, site.folder, self.level, access)?,
        };
        sandbox_env.guard = sandbox_env.guard.hiding(self.unseen);
        let log = log_file_in(self.log_folder, &agent.name);
        let beside_the_log = log.with_extension("prompt.md");
        if packet.is_none() {
            files::write(&beside_the_log, prompt)?;
        }
        let session = account.session.take();
        let how = if session.is_some() { ", resumed" } else { "" };
        let what = format!("output of {} in round {}{how}", agent.name, task.round);
        context.store.log_event(&task.uid, &what, Some(&log))?;
        if let Some(logs) = &mut account.logs {
            logs.push(RoundLog { is_resumed: session.is_some(), file: log.clone() });
        }

        let call = Call {
            prompt,
            prompt_file: packet.unwrap_or(&beside_the_log),
            resume: session.as_ref(),
            read_only,
            files: if read_only { &[] } else { &briefing.files },
            references: if read_only { &[] } else { self.references },
            // A report that is asked for again is asked for in words, in case the shape was the trouble.
            shape: (task.has_six_fields && !read_only).then_some(Shape::Report),
            budget: self.budget,
            env: &env(task, site.pooled),
            guard: &sandbox_env.guard,
            log: &log,
        };
        let on_activity =
            |activity: &str| context.progress.activity(&who, &format!("{}: {}", agent.name, secret::redact(activity)));
        on_activity("at work");
        let mut reply = agent.call(&call, &on_activity);
        reply.answer = context.memory().without_global_facts(&reply.answer);
        context.progress.rest(&who);
        self.tell_of_a_refused_sandbox(&mut reply, &log);
        account.usage.add(reply.usage);
        *account.session = reply.session_after(session, agent, site.folder, self.strategy_digest.to_owned());
        Ok(reply)
    }

    /// An agent that ended well may have found a way round it, so its work is judged as usual.
    fn tell_of_a_refused_sandbox(&self, reply: &mut Reply, log: &Path) {
        let Some(refused) = RefusedSandbox::in_log(self.level, log) else { return };
        let name = &self.agent.name;
        if let Some(err) = reply.error.as_mut().filter(|err| err.kind == Kind::AgentFailed) {
            let explained = refused.error(name);
            err.message = format!("{}\n{}", explained.message, err.message);
            err.hint = explained.hint;
        } else {
            self.context.progress.warn(&format!(
                "{}: {name}, or a command that it ran, could not start a sandbox inside the {} guard; the log is {}",
                self.task.id,
                self.level,
                log.display()
            ));
        }
    }
}
