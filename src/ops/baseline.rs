//! Tests that fail before the agent has done anything. They still block, so the first handoff says so.

use super::Context;
use super::surroundings::Trial;
use crate::config::{GateKind, Policy};
use crate::exec::{Command, Owner, Role, Run, Subject};
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::lock::Lock;
use crate::worktree::Pool;

/// Runs the test gates on the base, unless their result there is known, and warns of those that fail.
pub fn failing_on_base(
    context: &Context,
    pool: &Pool,
    policy: &Policy,
    package: &Package,
    commands: &[Command],
) -> Result<Vec<String>> {
    let is_a_test = |command: &&Command| command.role == Role::Gate && command.kind != GateKind::Analysis;
    let tests: Vec<_> = commands.iter().filter(is_a_test).cloned().collect();
    let owner = Owner::package(package.id(), &package.record.uid);
    let trial = Trial { context, pool, policy, owner, commit: package.record.base()? };
    let runs = runs_on_base(&trial, &tests)?;
    if !package.brief.scope.is_read_only()
        && let Some(obstacle) = trial.hook()?
    {
        return Err(obstacle);
    }
    let failures: Vec<_> = runs.iter().filter(|run| !run.passed()).map(Run::summary).collect();
    for failure in &failures {
        context.progress.warn(&format!(
            "already on the base, {failure}; that blocks {} unless it is fixed or tolerated",
            package.id()
        ));
    }
    Ok(failures)
}

fn runs_on_base(trial: &Trial, tests: &[Command]) -> Result<Vec<Run>> {
    if let Some(runs) = trial.known(tests)? {
        return Ok(runs);
    }
    // Packages that start together share one run, and their worktrees are then seeded from its build.
    let repo = &trial.context.repo;
    let _lock = Lock::wait(&repo.lock_file(&format!("base-{}", &repo.tree_of(trial.commit)?.as_str()[..2])))?;
    if let Some(runs) = trial.known(tests)? {
        return Ok(runs);
    }
    let tried = trial.gates(Subject::Base, tests)?;
    tried.errors().into_iter().next().map_or(Ok(tried.runs), Err)
}
