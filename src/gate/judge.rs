//! Runs a verification's commands and works out which failures are the change's own.

use std::path::Path;

use super::failures::{failing_tests, source_name, stopped_early};
use super::{Command, Finding, Outcome, Role, Rule, Run, Waiver, Waivers, baseline, excerpt};
use crate::error::Result;
use crate::process::Ending;
use crate::repo::{Change, Oid, Repo};
use crate::settings::GateKind;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Candidate,
    Base,
}

/// A worktree that the agent never had.
pub trait Bench {
    /// Resets it to one side and sets it up. Returns the set-up command that failed, if one did.
    fn load(&mut self, side: Side) -> Result<Option<Run>>;
    fn run(&mut self, command: &Command) -> Result<Run>;
    /// The tracked files as they are now.
    fn tree(&mut self) -> Result<Oid>;
}

pub struct Case<'a> {
    pub repo: &'a Repo,
    pub tree: &'a Oid,
    pub changes: &'a [Change],
    pub commands: &'a [Command],
    /// What the delta rules and the watch found.
    pub findings: Vec<Finding>,
    pub waivers: Waivers<'a>,
    /// Whether this tree is already the result of a gate's or a hook's rewrite.
    pub rewritten: bool,
}

pub enum Judgement {
    /// A command changed tracked files. This tree has to be judged in its turn.
    Rewritten(Oid),
    Failed(Vec<Finding>),
    Passed(Passed),
}

/// Proof that a tree passed. Its fields are private, so no other module can make one.
pub struct Passed {
    tree: Oid,
    outcomes: Vec<Outcome>,
    notes: Vec<Finding>,
    waivers: Vec<Waiver>,
}

impl Passed {
    pub fn tree(&self) -> &Oid {
        &self.tree
    }

    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The commands that passed at their first run.
    pub fn clean_commands(&self) -> impl Iterator<Item = &str> {
        self.outcomes.iter().filter(|outcome| outcome.result == "passed").map(|outcome| outcome.command.as_str())
    }

    pub fn notes(&self) -> &[Finding] {
        &self.notes
    }

    pub fn waivers(&self) -> &[Waiver] {
        &self.waivers
    }
}

pub fn judge(case: &Case, bench: &mut dyn Bench) -> Result<Judgement> {
    let mut findings = case.findings.clone();
    let mut outcomes = Vec::new();
    if !case.commands.is_empty() {
        if let Some(setup) = bench.load(Side::Candidate)? {
            if let Some(on_base) = bench.load(Side::Base)? {
                return Err(on_base.setup_error());
            }
            findings.push(case.failure(&setup, &setup.output));
        } else {
            let runs = case.commands.iter().map(|command| bench.run(command)).collect::<Result<Vec<_>>>()?;
            let after = bench.tree()?;
            if after != *case.tree && !case.rewritten {
                return Ok(Judgement::Rewritten(after));
            }
            findings.extend(rewrite_findings(case.repo, case.tree, &after, "a gate")?);
            for run in runs {
                let finding = if run.passed() { None } else { Some(case.explain(&run, bench)?) };
                outcomes.push(run.outcome(finding.as_ref()));
                findings.extend(finding);
            }
        }
    }
    let (findings, waivers) = case.waivers.apply(findings);
    Ok(if findings.iter().any(Finding::blocks) {
        Judgement::Failed(findings)
    } else {
        Judgement::Passed(Passed { tree: case.tree.clone(), outcomes, notes: findings, waivers })
    })
}

/// One `gate-wrote` for each file that differs between the tree that was tested and the tree that was left.
pub fn rewrite_findings(repo: &Repo, tested: &Oid, left: &Oid, writer: &str) -> Result<Vec<Finding>> {
    let advice = "Make the result stable: running the gates twice must not change a tracked file.";
    let finding = Finding::new(Rule::GATE_WROTE, format!("{writer} rewrites this file on every run"), advice);
    Ok(repo.changes(tested, left)?.iter().map(|change| finding.clone().at(&change.path)).collect())
}

impl Case<'_> {
    fn explain(&self, run: &Run, bench: &mut dyn Bench) -> Result<Finding> {
        let command = &run.command;
        if command.role == Role::Check && command.argv.is_some() {
            // A check may well name a script that the agent is to write, but not a program to install.
            let is_script = command.argv.iter().flatten().next().is_some_and(|program| program.contains('/'));
            return if run.did_not_start() && !is_script {
                Err(run.start_error())
            } else {
                Ok(self.failure(run, &run.output))
            };
        }
        if run.ending == Ending::TimedOut || run.did_not_start() {
            return match self.alone(command, Side::Base, bench)? {
                Some(base) if base.ending == Ending::TimedOut && base.ending == run.ending => Err(base.timeout_error()),
                Some(base) if base.did_not_start() && run.did_not_start() => Err(run.start_error()),
                _ => Ok(self.failure(run, &run.output)),
            };
        }
        if command.kind == GateKind::Analysis && !command.required {
            let base = self.alone(command, Side::Base, bench)?.filter(|base| base.ending == run.ending);
            return Ok(match base.map(|base| baseline::new_complaints(&run.output, &base.output)) {
                Some(None) => run.note(Rule::BASELINE_FAILURE, "has no complaint that the base does not have too"),
                Some(Some(fresh)) => self.failure(run, &fresh),
                None => self.failure(run, &run.output),
            });
        }
        if command.kind == GateKind::Test && command.role == Role::Gate {
            return self.explain_tests(run, bench);
        }
        Ok(self.failure(run, &run.output))
    }

    fn explain_tests(&self, run: &Run, bench: &mut dyn Bench) -> Result<Finding> {
        let policy = self.waivers.policy;
        let failing = failing_tests(&run.output);
        let names = text::some_of(&failing, 5);
        if policy.retries > 0 && !self.changes_any(&failing)? {
            for _ in 0..policy.retries {
                let passed = self.alone(&run.command, Side::Candidate, bench)?.is_some_and(|again| again.passed());
                if passed && bench.tree()? == *self.tree {
                    let which = if names.is_empty() { String::new() } else { format!(": {names}") };
                    return Ok(run.note(Rule::FLAKY, &format!("failed, then passed on a rerun{which}")));
                }
            }
        }
        let ran_all = !failing.is_empty() && !stopped_early(&run.command.text, &run.output);
        if policy.tolerate_baseline && ran_all && !run.command.required {
            let base = self.alone(&run.command, Side::Base, bench)?;
            if base.is_some_and(|base| base.ending == run.ending && failing.is_subset(&failing_tests(&base.output))) {
                return Ok(run.note(Rule::BASELINE_FAILURE, &format!("fails only what fails on the base too: {names}")));
            }
        }
        Ok(self.failure(run, &run.output))
    }

    /// Whether a changed file holds one of these tests. With no names to go by, any changed test file counts.
    fn changes_any(&self, tests: &std::collections::BTreeSet<String>) -> Result<bool> {
        for change in self.changes {
            let Some(entry) = change.new.as_ref().filter(|entry| entry.is_file()) else { continue };
            let path = change.path.to_string_lossy();
            let touched = if tests.is_empty() {
                ["test", "spec"].iter().any(|word| path.to_lowercase().contains(word))
            } else {
                let content = String::from_utf8_lossy(&self.repo.blob(&entry.oid)?).into_owned();
                tests.iter().any(|test| test.contains(&*path) || content.contains(source_name(test)))
            };
            if touched {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Runs one command on a freshly reset side, after the build gates that come before it.
    fn alone(&self, command: &Command, side: Side, bench: &mut dyn Bench) -> Result<Option<Run>> {
        if bench.load(side)?.is_some() {
            return Ok(None);
        }
        let earlier = self.commands.iter().take_while(|other| other.text != command.text);
        for build in earlier.filter(|other| other.kind == GateKind::Build) {
            bench.run(build)?;
        }
        bench.run(command).map(Some)
    }

    fn failure(&self, run: &Run, relevant: &str) -> Finding {
        let rule = match (run.ending, run.command.role) {
            (Ending::TimedOut, _) => Rule::COMMAND_TIMEOUT,
            (_, Role::Check) => Rule::CHECK_FAILED,
            _ => Rule::COMMAND_FAILED,
        };
        let advice = match run.command.kind {
            _ if run.ending == Ending::TimedOut => "Find what hangs or became slow, and fix it.",
            GateKind::Test => "Fix the code so that this passes. Do not skip, delete or weaken a test.",
            GateKind::Analysis => "Fix what it reports, without silencing it.",
            GateKind::Build => "Fix what stops it, then run it yourself.",
        };
        let finding = Finding { severity: run.command.severity, ..Finding::new(rule, run.summary(), advice) };
        with_output(finding, relevant, &run.log, self.repo, self.tree)
    }
}

/// Adds the part of `output` that matters, and the first place in `tree` that it names.
pub fn with_output(finding: Finding, output: &str, log: &Path, repo: &Repo, tree: &Oid) -> Finding {
    let output = excerpt::excerpt(output);
    let place = excerpt::location(&output, &|path| {
        repo.entry(tree, path).is_ok_and(|entry| entry.is_some_and(|entry| entry.is_file()))
    });
    let finding = Finding { output: Some(output).filter(|text| !text.is_empty()), log: Some(log.into()), ..finding };
    match place {
        Some((path, line)) => Finding { line: Some(line), ..finding.at(&path) },
        None => finding,
    }
}
