//! `shell`: a person works in a package's worktree, under the same guard as an agent.

use super::environment::Guest;
use super::turn::round_env;
use super::workplace::Workplace;
use super::{Project, correct};
use crate::board::Lane;
use crate::error::Result;
use crate::files;
use crate::plan::Id;
use crate::process::Process;

/// Opens the user's shell in the package's worktree, under the guard, and returns its exit code.
pub fn shell(project: &Project, id: Id) -> Result<i32> {
    let (mut package, _held) = project.hold(id)?;
    if package.record.base.is_none() || matches!(package.lane(), Lane::Done | Lane::Cancelled) {
        let mut refusal = package.wrong_lane("open a shell for");
        refusal.hint = refusal.hint.replace(&format!("handoff {id}"), &format!("handoff {id} --manual"));
        return Err(refusal);
    }
    let pool = project.pool(package.record.is_in_place())?;
    let mut workplace = Workplace::open(project, &pool, &mut package)?;
    if package.record.is_in_place() {
        workplace.begin_in_place(&mut package)?;
    } else if workplace.slot.is_none() {
        workplace.furnish(&mut package)?;
    }
    workplace.give_to_person(&mut package)?;
    project.record(&package, "a shell was opened")?;

    let level = project.level()?;
    let surroundings = project.surroundings(&package.record.target, &pool, workplace.path(), level, Guest::person())?;
    let packet = correct::current_packet(project, &package);
    project
        .progress
        .step(&format!("{id}: a shell under the {level} guard; the packet is $GIT_DUAL_PACKET; `exit` leaves"));
    let shell = Process::new(files::path_from_env("SHELL").unwrap_or_else(|| "/bin/sh".into()), workplace.path());
    let shell =
        shell.envs(surroundings.guard.env()).envs(&round_env(&package, &workplace)).env("GIT_DUAL_PACKET", packet);
    let code = shell.interact(surroundings.guard.fence())?;
    workplace.collect(&mut package)?;
    project.board.save(&package.record).map(|()| code)
}
