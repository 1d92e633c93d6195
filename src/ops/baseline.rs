//! Tests that fail before the agent has done anything. They still block, so the first handoff says so.

use super::Context;
use super::package_worktree::base_of;
use crate::config::{GateKind, Grants, Policy};
use crate::exec::local::LocalExecutor;
use crate::exec::setup::Owner;
use crate::exec::{Command, Role, Run};
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::lock::Lock;
use crate::verify::{Bench, Side};
use crate::worktree::Pool;

/// Runs the test gates on the base, unless their result there is known, and warns of those that fail.
pub fn failing_on_base(
    context: &Context,
    pool: &Pool,
    policy: &Policy,
    package: &Package,
    commands: &[Command],
) -> Result<Vec<String>> {
    let base = base_of(&package.record)?;
    let tests = || commands.iter().filter(|command| command.role == Role::Gate && command.kind != GateKind::Analysis);
    let tree = context.repo.tree_of(base)?;
    let known = || tests().map(|command| context.recall(policy, &tree, command)).collect::<Result<Option<Vec<_>>>>();
    let run_them = || {
        // Packages that start together share one run, and their worktrees are then seeded from its build.
        let _lock = Lock::wait(&context.repo.lock_file(&format!("base-{}", &tree.as_str()[..2])))?;
        if let Some(runs) = known()? {
            return Ok(runs);
        }
        let mut bench =
            LocalExecutor::new(context, pool, policy, Owner::package(package.id(), &package.record.uid), base)?;
        if let Some(failed) = bench.load(Side::Base)? {
            return Err(failed.setup_error());
        }
        let runs = tests().map(|command| bench.run(command)).collect::<Result<Vec<_>>>()?;
        if runs.iter().any(|run| !run.passed()) {
            warn_of_what_was_withheld(context, &bench)?;
        }
        if bench.tree()? == tree {
            runs.iter().try_for_each(|run| bench.remember(Side::Base, run))?;
        }
        Ok(runs)
    };
    let runs = known()?.map_or_else(run_them, Ok)?;
    let red: Vec<_> = runs.iter().filter(|run| !run.passed()).map(Run::summary).collect();
    for failure in &red {
        context.progress.warn(&format!(
            "already on the base, {failure}; that blocks {} unless it is fixed or tolerated",
            package.id()
        ));
    }
    Ok(red)
}

fn warn_of_what_was_withheld(context: &Context, bench: &LocalExecutor) -> Result<()> {
    let withheld = bench.withheld_and_named()?;
    if withheld != Grants::default() {
        let cause = format!("if the base passes for you, it may be that the guard withheld {}", withheld.describe());
        context.progress.warn(&format!("{cause}; {}", withheld.hint()));
    }
    Ok(())
}
