//! `shell`: a person works in a package's worktree, under the same guard as an agent.

use super::agent_round::round_env;
use super::package_worktree::PackageWorktree;
use super::transition::save;
use super::{Context, correct, locking};
use crate::exec::environment::AgentAccess;
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::Process;

/// Opens the user's shell in the package's worktree, under the guard, and returns its exit code.
pub fn shell(context: &Context, id: Id) -> Result<i32> {
    let (mut package, _guard) = locking::lock_package(context, id)?;
    if package.record.work.base.is_none() || matches!(package.lane(), Lane::Done | Lane::Cancelled) {
        let mut refusal = package.wrong_lane("open a shell for");
        refusal.hint = refusal.hint.replace(&format!("dual run {id}"), &format!("dual handoff {id} --manual"));
        return Err(refusal);
    }
    let pool = context.workspace().pool(package.record.is_in_place())?;
    let mut worktree = PackageWorktree::open(context, &pool, &mut package)?;
    if package.record.is_in_place() {
        worktree.begin_in_place(&mut package)?;
    } else if worktree.pooled.is_none() {
        worktree.ensure_checked_out(&mut package)?;
    }
    worktree.give_to_person(&mut package)?;
    save(context, &mut package, "a shell was opened")?;

    let level = context.level()?;
    let sandbox_env =
        context.sandbox()?.sandbox_env(&package.record.target, &pool, worktree.path(), level, AgentAccess::person())?;
    let packet = correct::current_packet(context, &package);
    context
        .progress
        .step(&format!("{id}: a shell under the {level} guard; the packet is $GIT_DUAL_PACKET; `exit` leaves"));
    let shell = Process::new(files::path_from_env("SHELL").unwrap_or_else(|| "/bin/sh".into()), worktree.path());
    let shell =
        shell.envs(sandbox_env.guard.env()).envs(&round_env(&package, &worktree)).env("GIT_DUAL_PACKET", packet);
    let code = shell.interact(sandbox_env.guard.fence())?;
    worktree.snapshot_attempt(&mut package)?;
    context.store.save(&mut package.record).map(|()| code)
}
