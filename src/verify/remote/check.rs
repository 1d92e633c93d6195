//! Home's part: it holds a worker's answer against what was asked, and only then decides.

use std::path::{Component, Path};

use super::{Answer, AnsweredRun, EXCUSES, FAILURES, LOST_TESTS, NOTES, OTHER_FINDINGS, cleaned_finding};
use crate::config::GateKind;
use crate::exec::{Command, Logs, cleaned_line};
use crate::model::{CommitId, Finding, Rule, TreeId};
use crate::sys::error::{Error, Kind, Result};
use crate::verify::checks::ExplainedRun;
use crate::verify::judge::{Observation, decide};
use crate::verify::{GateRun, Verdict, VerifyInput};

const MOST_FINDINGS: usize = 20_000;

/// What came with an answer.
pub struct Received {
    pub gate_run: GateRun,
    /// The tree that the commands left.
    pub left: TreeId,
    pub logs: Logs,
}

struct Reading<'a> {
    input: &'a VerifyInput<'a>,
    base: &'a CommitId,
    commands: &'a [Command],
    received: &'a Received,
}

impl GateRun {
    /// An error unless the worker has tested this very tree, under this very policy.
    pub fn require(&self, tree: &TreeId, policy: &str) -> Result<()> {
        if self.tree != *tree {
            return Err(self.refusal("it is for another tree"));
        }
        if self.policy != policy {
            return Err(self.refusal("it is for another policy"));
        }
        Ok(())
    }

    pub fn refusal(&self, cause: &str) -> Error {
        let message = format!("the result of the gates on {} is refused: {cause}", self.worker);
        let hint = "check that this worker has the same build of git dual, and that only your own machines can push to \
                    the exchange, then run this again; the work is kept";
        Error::new(Kind::BadResult, message, hint)
    }
}

pub fn judge_answer(
    input: &VerifyInput,
    base: &CommitId,
    commands: &[Command],
    answer: &Answer,
    received: &Received,
) -> Result<Verdict> {
    let gate_run = &received.gate_run;
    gate_run.require(input.tree, &input.waivers.policy.files.digest())?;
    let is_rewritten = received.left != *input.tree;
    let (runs, findings, notes, is_complete) = match answer {
        Answer::Rewritten if is_rewritten && !input.rewritten => return Ok(Verdict::Rewritten(received.left.clone())),
        Answer::Ran { runs, findings, notes, is_complete } if !is_rewritten => (runs, findings, notes, *is_complete),
        _ => return Err(gate_run.refusal("the tree that came with it does not fit it")),
    };
    if !runs.is_empty() && runs.len() != commands.len() {
        return Err(gate_run.refusal("it does not have one run for each command"));
    }
    if findings.len() + notes.len() > MOST_FINDINGS {
        return Err(gate_run.refusal("it has too many findings"));
    }
    let reading = Reading { input, base, commands, received };
    let of_commands = [FAILURES, LOST_TESTS, OTHER_FINDINGS].concat();
    let observation = Observation {
        runs: runs.iter().zip(commands).map(|(run, command)| reading.run(run, command)).collect::<Result<_>>()?,
        findings: findings.iter().map(|finding| reading.finding(finding, &of_commands, None)).collect::<Result<_>>()?,
        notes: notes.iter().map(|note| reading.finding(note, NOTES, None)).collect::<Result<_>>()?,
        is_complete: is_complete && runs.len() == commands.len(),
    };
    let is_complete = observation.is_complete;
    match decide(input, observation, Some(gate_run.clone())) {
        Verdict::Passed(_) if !is_complete => Err(gate_run.refusal("it leaves out commands, and gives no reason")),
        verdict => Ok(verdict),
    }
}

impl Reading<'_> {
    fn run(&self, answered: &AnsweredRun, command: &Command) -> Result<ExplainedRun> {
        let refusal = |cause: &str| self.received.gate_run.refusal(&format!("{} {cause}", command.describe()));
        let run = answered.run.as_run_of(command, &self.received.logs).ok_or_else(|| refusal("has no run"))?;
        let rules = [FAILURES, EXCUSES].concat();
        let finding = answered.finding.as_ref().map(|found| self.finding(found, &rules, Some(command))).transpose()?;
        let fits = match finding.as_ref().map(|finding| finding.rule) {
            None => run.passed(),
            Some(rule) if rule == Rule::FLAKY => run.passed() && self.input.waivers.policy.retries > 0,
            Some(rule) if rule == Rule::BASELINE_FAILURE => self.may_be_excused(command),
            Some(_) => true,
        };
        if !fits {
            return Err(refusal("is let through, though its run and the policy do not allow that"));
        }
        let explained = ExplainedRun::new(run, finding, None);
        if let Some(tools) = &answered.coverage {
            explained.coverage.get_or_init(|| cleaned_line(tools));
        }
        explained.shows_the_change.set(answered.shows_the_change);
        Ok(explained)
    }

    fn may_be_excused(&self, command: &Command) -> bool {
        let is_tolerated = command.is_test_gate() && self.input.waivers.policy.tolerate_baseline;
        command.inherited_from.is_some() || (!command.required && (is_tolerated || command.kind == GateKind::Analysis))
    }

    /// Its severity, its command, its path and its log are home's own. `about` is its command, where that is known.
    fn finding(&self, theirs: &Finding, rules: &[Rule], about: Option<&Command>) -> Result<Finding> {
        if !rules.contains(&theirs.rule) {
            return Err(self.received.gate_run.refusal(&format!("it has a misplaced `{}` finding", theirs.rule)));
        }
        let named = self.commands.iter().filter(|command| theirs.is_about(&command.text));
        let command = about.or(named.min_by_key(|command| command.severity));
        let setup = self.input.waivers.policy.worktree.setup.iter().find(|text| theirs.is_about(text));
        let severity = match command {
            _ if about.is_none() && setup.is_some() => theirs.rule.severity(),
            Some(command) if FAILURES.contains(&theirs.rule) => command.severity,
            _ => theirs.rule.severity(),
        };
        let mut finding = Finding {
            severity,
            command: command.map(|command| &command.text).or(setup).cloned(),
            log: theirs.log.as_deref().and_then(|log| self.received.logs.copy_of(log)),
            ..cleaned_finding(theirs)
        };
        if finding.path.take_if(|path| !self.is_a_file_of_the_project(Path::new(path))).is_some() {
            finding.line = None;
            finding.end_line = None;
        }
        Ok(finding)
    }

    fn is_a_file_of_the_project(&self, path: &Path) -> bool {
        let repo = self.input.repo;
        let entry = || repo.entry(self.input.tree, path).ok()?.or_else(|| repo.entry(self.base, path).ok()?);
        path.components().all(|part| matches!(part, Component::Normal(_)))
            && entry().is_some_and(|entry| entry.is_file())
    }
}
