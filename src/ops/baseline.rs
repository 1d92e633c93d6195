//! Gates that fail before the agent has done anything. The worker is told, so that it does not go after them in vain.

use super::Context;
use super::surroundings::Trial;
use crate::config::{GateKind, Policy};
use crate::exec::{Command, Owner, Role, Run, Subject};
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::lock::Lock;
use crate::worktree::Pool;

/// Runs the gates on the base, unless their result there is known. Returns what the worker is to know of each failure.
pub fn failing_on_base(
    context: &Context,
    pool: &Pool,
    policy: &Policy,
    package: &Package,
    commands: &[Command],
) -> Result<Vec<String>> {
    let gates_but = |kind: GateKind| -> Vec<_> {
        commands.iter().filter(|command| command.role == Role::Gate && command.kind != kind).cloned().collect()
    };
    let owner = Owner::package(package.id(), &package.record.uid);
    let trial = Trial { context, pool, policy, owner, commit: package.record.base()? };
    let mut runs = runs_on_base(&trial, &gates_but(GateKind::Analysis))?;
    // They run apart, since no result is kept of a run in which a formatter has rewritten the base.
    let linters = gates_but(GateKind::Test);
    if linters.iter().any(|command| command.kind == GateKind::Analysis) && !package.brief.scope.is_read_only() {
        runs.extend(runs_on_base(&trial, &linters)?.into_iter().filter(|run| run.command.kind == GateKind::Analysis));
    }
    if !package.brief.scope.is_read_only()
        && let Some(obstacle) = trial.hook()?
    {
        return Err(obstacle);
    }
    let mut failures = Vec::new();
    for run in runs.iter().filter(|run| !run.passed()) {
        let failure = run.summary();
        let consequence = match run.command.kind {
            GateKind::Analysis if !run.command.required && run.results.abandoned.is_none() => {
                "Only new complaints count, so leave the old ones."
            }
            GateKind::Test if policy.tolerate_baseline && !run.command.required => {
                "That is tolerated, so leave it unless the goal is about it."
            }
            _ => {
                let id = package.id();
                let warning =
                    format!("already on the base, {failure}; that blocks {id} unless it is fixed or tolerated");
                context.progress.warn(&warning);
                "It must pass all the same. If that cannot be done inside the write scope, do the rest, and report `stuck`."
            }
        };
        failures.push(format!("{failure}. {consequence}"));
    }
    Ok(failures)
}

fn runs_on_base(trial: &Trial, gates: &[Command]) -> Result<Vec<Run>> {
    if let Some(runs) = trial.known(gates)? {
        return Ok(runs);
    }
    // Packages that start together share one run, and their worktrees are then seeded from its build.
    let repo = &trial.context.repo;
    let _lock = Lock::wait(&repo.lock_file(&format!("base-{}", &repo.tree_of(trial.commit)?.as_str()[..2])))?;
    if let Some(runs) = trial.known(gates)? {
        return Ok(runs);
    }
    let tried = trial.gates(Subject::Base, gates)?;
    tried.errors().into_iter().next().map_or(Ok(tried.runs), Err)
}
