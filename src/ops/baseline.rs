//! Tests that fail before the agent has done anything. They still block, so the first handoff says so.

use super::Context;
use crate::config::{GateKind, Grants, Policy};
use crate::exec::{Command, Executor, Job, JobOutcome, LocalExecutor, Owner, Role, Run, RunCache, Subject};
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
    let runs = runs_on_base(context, pool, policy, package, &tests)?;
    let failures: Vec<_> = runs.iter().filter(|run| !run.passed()).map(Run::summary).collect();
    for failure in &failures {
        context.progress.warn(&format!(
            "already on the base, {failure}; that blocks {} unless it is fixed or tolerated",
            package.id()
        ));
    }
    Ok(failures)
}

fn runs_on_base(
    context: &Context,
    pool: &Pool,
    policy: &Policy,
    package: &Package,
    tests: &[Command],
) -> Result<Vec<Run>> {
    let base = package.record.base()?;
    let tree = context.repo.tree_of(base)?;
    let sandbox = context.sandbox()?;
    let cache = RunCache { sandbox, policy, owner: &package.record.uid };
    let known = || tests.iter().map(|command| cache.get(&tree, command)).collect::<Result<Option<Vec<_>>>>();
    if let Some(runs) = known()? {
        return Ok(runs);
    }
    // Packages that start together share one run, and their worktrees are then seeded from its build.
    let _lock = Lock::wait(&context.repo.lock_file(&format!("base-{}", &tree.as_str()[..2])))?;
    if let Some(runs) = known()? {
        return Ok(runs);
    }
    let mut executor = LocalExecutor::new(sandbox, pool, policy, Owner::package(package.id(), &package.record.uid))?;
    let runs = match executor.run(&Job::new(base, Subject::Base, tests.to_vec()))? {
        JobOutcome::SetupFailed(failed) => return Err(failed.setup_error()),
        JobOutcome::Ran(runs) => runs,
    };
    if runs.iter().any(|run| !run.passed()) {
        warn_of_what_was_withheld(context, &executor)?;
    }
    if executor.tree_left()? == tree {
        runs.iter().try_for_each(|run| cache.put(&tree, run))?;
    }
    Ok(runs)
}

fn warn_of_what_was_withheld(context: &Context, executor: &LocalExecutor) -> Result<()> {
    let withheld = executor.withheld_and_named()?;
    if withheld != Grants::default() {
        let cause = format!("if the base passes for you, it may be that the guard withheld {}", withheld.describe());
        context.progress.warn(&format!("{cause}; {}", withheld.hint()));
    }
    Ok(())
}
