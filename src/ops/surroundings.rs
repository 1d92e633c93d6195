//! Tries the user's own commit in a gate worktree. The first handoff, `init` and `doctor` all learn here what fails
//! only in a worktree, which no agent can mend.

use super::Context;
use super::baseline::last_fault;
use super::gates::order::Trying;
use super::gates::{Workers, error_of};
use crate::config::{GateKind, Grants, Policy};
use crate::exec::{Command, Executor, Job, JobOutcome, LocalExecutor, Owner, Role, Run, RunCache, Subject};
use crate::model::CommitId;
use crate::remote::from_afar;
use crate::seal::Hooks;
use crate::sys::error::{Error, Kind, Result};
use crate::verify::why_unchecked;
use crate::worktree::{Pool, TRIAL_BRANCH};

pub struct Trial<'a> {
    pub context: &'a Context<'a>,
    pub pool: &'a Pool<'a>,
    pub policy: &'a Policy,
    pub owner: Owner,
    pub commit: &'a CommitId,
}

#[derive(Default)]
pub struct Tried {
    /// A set-up that failed, or each gate.
    pub runs: Vec<Run>,
    /// What fails for a cause in the worktree's surroundings. While there is one, no round counts.
    pub obstacles: Vec<Error>,
    /// The gates ran, and rewrote no file.
    pub is_stable: bool,
}

impl Trial<'_> {
    /// The gates' results, if all of them are known for this tree.
    pub fn known(&self, gates: &[Command]) -> Result<Option<Vec<Run>>> {
        let tree = self.context.repo.tree_of(self.commit)?;
        let workers = self.workers();
        let own =
            RunCache { sandbox: self.context.sandbox()?, policy: self.policy, owner: &self.owner.uid, workers: None };
        let cache = workers.as_ref().map_or(Ok(own), Workers::cache)?;
        gates.iter().map(|command| cache.get(&tree, command)).collect()
    }

    /// Runs the set-up and the gates, where a package's gates would run.
    pub fn gates(&self, subject: Subject, gates: &[Command]) -> Result<Tried> {
        let Some(workers) = self.workers() else {
            return try_gates(&mut self.executor()?, self.commit, subject, gates);
        };
        let what = if subject == Subject::Base { "the gate run on the base" } else { "the trial of the gates" };
        let (sent, received) = workers.ask(what, self.commit, self.commit, gates, Trying { subject })?;
        let obstacles: Vec<_> =
            sent.obstacles.into_iter().take(gates.len()).map(|err| error_of(err, &received)).collect();
        if !obstacles.is_empty() {
            return Ok(Tried { obstacles, ..Tried::default() });
        }
        match workers.outcome(&sent.outcome, gates, &received)? {
            JobOutcome::SetupFailed(failed) => {
                let err = from_afar(failed.setup_error(), Some(&received.gate_run.worker));
                Ok(Tried { obstacles: vec![err], ..Tried::default() })
            }
            JobOutcome::Ran(runs) => {
                if sent.is_stable {
                    let cache = workers.cache()?;
                    runs.iter().try_for_each(|run| cache.put(&received.gate_run.tree, run))?;
                }
                Ok(Tried { runs, obstacles, is_stable: sent.is_stable })
            }
        }
    }

    /// Runs the pre-commit hook, unless that was done for this tree. A rejection with no known cause is only a warning,
    /// since a hook may refuse a commit of nothing, or what a package is to mend.
    pub fn hook(&self) -> Result<Option<Error>> {
        let sandbox = self.context.sandbox()?;
        let Some(key) = self.untried_hook()? else { return Ok(None) };
        let mut executor = self.executor()?;
        let Some(mut hooks) = Hooks::find(&mut executor, TRIAL_BRANCH)? else { return Ok(None) };
        let mut tried = hooks.try_on_base(self.commit);
        // A seal gets the same second try.
        if matches!(&tried, Ok(Some(rejection)) if rejection.obstacle.is_none())
            && let Ok(target) = self.context.default_target()
        {
            hooks.branch = target;
            if hooks.try_on_base(self.commit)?.is_none() {
                tried = Ok(None);
            }
        }
        match tried {
            Err(err) if is_an_obstacle(&err) || err.kind == Kind::SetupFailed => Ok(Some(err)),
            Err(err) => Err(err),
            Ok(None) => sandbox.history.store_run(&key, "passed").map(|()| None),
            Ok(Some(rejection)) => {
                if rejection.obstacle.is_none() {
                    self.context.progress.warn(&rejection.describe());
                }
                Ok(rejection.obstacle)
            }
        }
    }

    /// The key for the hook's result on this tree, if there is a hook and it has not passed there.
    pub fn untried_hook(&self) -> Result<Option<String>> {
        let sandbox = self.context.sandbox()?;
        let Some(key) = Hooks::fingerprint(sandbox, self.policy, self.commit)? else { return Ok(None) };
        Ok(sandbox.history.stored_run(&key)?.is_none().then_some(key))
    }

    /// The set-up, each of the policy's gates and the hook, whatever is known of them.
    pub fn everything(&self) -> Result<Tried> {
        let gates: Vec<_> = self.policy.gates().map(Command::gate).collect();
        let mut tried = self.gates(Subject::Trial, &gates)?;
        if tried.failed_setup().is_none() && !tried.runs.is_empty() {
            tried.obstacles.extend(self.hook()?);
        }
        Ok(tried)
    }

    fn executor(&self) -> Result<LocalExecutor<'_>> {
        LocalExecutor::new(self.context.sandbox()?, self.pool, self.policy, self.owner.clone())
    }

    fn workers(&self) -> Option<Workers<'_>> {
        Workers::find(self.context, self.policy, &self.owner)
    }
}

/// Runs the set-up and the gates on this machine, and remembers their results.
pub fn try_gates(
    executor: &mut LocalExecutor,
    commit: &CommitId,
    subject: Subject,
    gates: &[Command],
) -> Result<Tried> {
    let mut runs = match executor.run(&Job::new(commit, subject, gates.to_vec())) {
        Err(err) if is_an_obstacle(&err) => return Ok(Tried { obstacles: vec![err], ..Tried::default() }),
        Err(err) => return Err(err),
        Ok(JobOutcome::SetupFailed(failed)) => return Ok(Tried { runs: vec![*failed], ..Tried::default() }),
        Ok(JobOutcome::Ran(runs)) => runs,
    };
    // A remembered run has no output, so this is worked out now.
    for run in runs.iter_mut().filter(|run| run.command.kind == GateKind::Analysis && !run.passed()) {
        run.results.abandoned = why_unchecked(run);
    }
    let mut obstacles = Vec::new();
    // On a base, the executor has stopped at the first.
    for (index, run) in runs.iter().enumerate().filter(|_| subject != Subject::Base) {
        obstacles.extend(executor.obstacle_to(run, &runs[..index])?);
    }
    if !obstacles.is_empty() {
        return Ok(Tried { runs, obstacles, is_stable: false });
    }
    if runs.iter().any(|run| !run.passed()) {
        warn_of_what_was_withheld(executor)?;
    }
    let sandbox = executor.sandbox;
    let tree = sandbox.workspace.repo.tree_of(commit)?;
    let is_stable = executor.tree_left()? == tree;
    if is_stable {
        let cache = RunCache { sandbox, policy: executor.policy, owner: &executor.owner.uid, workers: None };
        runs.iter().try_for_each(|run| cache.put(&tree, run))?;
    }
    Ok(Tried { runs, obstacles, is_stable })
}

fn warn_of_what_was_withheld(executor: &LocalExecutor) -> Result<()> {
    let withheld = executor.withheld_and_named()?;
    if withheld != Grants::default() {
        let cause = format!("if the base passes for you, it may be that the guard withheld {}", withheld.describe());
        executor.sandbox.workspace.progress.warn(&format!("{cause}; {}", withheld.hint()));
    }
    Ok(())
}

impl Tried {
    fn failed_setup(&self) -> Option<&Run> {
        self.runs.iter().find(|run| run.command.role == Role::Setup)
    }

    /// What stops a handoff.
    pub fn errors(&self) -> Vec<Error> {
        self.obstacles.iter().cloned().chain(self.failed_setup().map(Run::setup_error)).collect()
    }
}

/// As [`Trial::everything`], on the commit that the home checkout is at. `command` names the logs.
pub fn try_checkout(context: &Context, policy: &Policy, command: &str) -> Result<Tried> {
    let pool = context.workspace().pool(true)?;
    let owner = Owner { name: command.to_owned(), uid: String::new() };
    let tried = Trial { context, pool: &pool, policy, owner, commit: context.workspace().head }.everything()?;
    match tried.errors().first() {
        Some(err) => last_fault::note(context, None, err)?,
        None => last_fault::clear(context)?,
    }
    Ok(tried)
}

fn is_an_obstacle(err: &Error) -> bool {
    matches!(err.kind, Kind::Withheld | Kind::NotInWorktree | Kind::GuardUnavailable)
}
