//! Tests that fail before the agent has done anything. They still block, so the first handoff says so.

use super::bench::GateBench;
use super::setup::Owner;
use super::workplace::base_of;
use super::{Package, Project};
use crate::error::Result;
use crate::gate::{Bench, Command, Pin, Role, Side};
use crate::repo::{Oid, Pool};
use crate::settings::GateKind;
use crate::text;

/// Runs the test gates on the base, unless their result on that tree is known, and warns of those that fail.
pub fn red_on_base(project: &Project, pool: &Pool, package: &Package, commands: &[Command]) -> Result<Vec<String>> {
    let base = base_of(&package.record)?;
    let is_test_gate = |command: &&Command| command.role == Role::Gate && command.kind != GateKind::Analysis;
    let tests: Vec<_> = commands.iter().filter(is_test_gate).collect();
    let tree = project.repo.tree_of(base)?;
    let keys = tests.iter().map(|command| green_key(project, &tree, &command.text)).collect::<Result<Vec<_>>>()?;
    let mut red = Vec::new();
    if keys.iter().any(|key| !matches!(project.board.fact(key), Ok(Some(_)))) {
        let mut bench = GateBench::new(project, pool, Owner::package(package.id(), &package.record.uid), base)?;
        if let Some(failed) = bench.load(Side::Base)? {
            return Err(failed.setup_error());
        }
        for (command, key) in tests.into_iter().zip(keys) {
            let run = bench.run(command)?;
            if run.passed() { project.board.set_fact(&key, "")? } else { red.push(run.summary()) }
        }
    }
    for failure in &red {
        project
            .progress
            .warn(&format!("already on the base, {failure}; {} is sealed only once that passes", package.id()));
    }
    Ok(red)
}

/// Names the fact that a command has passed on a tree. It only spares a warning's run, and never a verification.
pub fn green_key(project: &Project, tree: &Oid, command: &str) -> Result<String> {
    Ok(format!("green {tree} {}", text::digest(format!("{}{command}", Pin::policy_digest(&project.home)?))))
}
