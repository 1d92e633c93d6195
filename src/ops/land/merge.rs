//! `land --merge`: tests the combined tree of several seals once, and lands them in one merge commit.

use super::TRIES;
use super::stack::{Purpose, Stack};
use super::together::{self, Arrival, MOST_SEALS};
use crate::exec::{Command, LocalExecutor, Owner};
use crate::model::{CommitId, Id};
use crate::ops::examine::{self, Exam};
use crate::ops::verification::OutsideWatch;
use crate::ops::{Context, gates, inherited};
use crate::seal::receipt::{Act, BranchReceipt};
use crate::seal::{self, CommitOutcome, Message, Parents};
use crate::store::Package;
use crate::sys::error::{Kind, Result};
use crate::text;
use crate::verify::{GateRunner, Sources, Verdict, VerifyInput};

/// Returns the packages that have landed. With none, the queue is to find out what is wrong, and whose fault it is.
pub fn merge(context: &Context, ids: &[Id], admits: &dyn Fn(&Package) -> bool) -> Result<Vec<Package>> {
    for _ in 0..TRIES {
        let Some(stack) = Stack::of(context, &ids[..ids.len().min(MOST_SEALS)], Purpose::Merge)? else { break };
        let names = text::some_of(stack.packages().into_iter().map(Package::id), 8);
        context.progress.step(&format!("testing {names} together on {}", stack.target));
        let Some(commit) = tested_commit(context, &stack)? else {
            context.progress.warn(&format!("{names} cannot be merged as they are, so each lands by itself"));
            break;
        };
        let line = format!("landed on {} by the merge {}", stack.target, commit.short());
        let arrivals = stack
            .layers
            .iter()
            .map(|layer| Arrival { layer, commit: layer.seal.commit.clone(), line: line.clone() })
            .collect();
        if let Some(landed) = together::land(context, &stack, &stack.advance_to(&commit), arrivals, admits)? {
            return Ok(landed);
        }
    }
    Ok(Vec::new())
}

/// `None` unless the combined tree passes the gates, every check, each package's held-out tests and the hooks.
///
/// A merge keeps the seals' receipts, so it is not made either if there is something new to note about a package.
fn tested_commit(context: &Context, stack: &Stack) -> Result<Option<CommitId>> {
    let repo = &context.repo;
    let Stack { target, tip, policy, layers } = stack;
    let Some(top) = layers.last() else { return Ok(None) };
    let packages = &stack.packages();
    let tree = &top.tree;
    let draft = &repo.record_commit(tree, Some(tip), "A merge under test")?;
    let changes = repo.changes(tip, tree)?;
    let Some(commands) = &commands(context, stack)? else { return Ok(None) };

    let pool = &context.workspace().pool(false)?;
    let owner = Owner::package(top.package.id(), &top.package.record.uid);
    let executor = &mut LocalExecutor::new(context.sandbox()?, pool, policy, owner)?;
    let outside = OutsideWatch::start(context, pool)?;
    let sources = Sources::read(repo, &changes)?;
    let input =
        VerifyInput { has_passed_before: true, ..VerifyInput::of_commands_alone(repo, tree, &sources.files, policy) };
    let work = gates::Work { base: tip, commit: draft, commands, may_recall_runs: true };
    let Verdict::Passed(passed) = &gates::judge(context, executor, &input, &work)? else { return Ok(None) };
    for package in packages {
        let gates = &mut GateRunner { executor, cache: None, base: tip, candidate: draft, commands };
        let exam = &mut Exam { context, policy, pool, passed, changes: &sources.files, gates };
        if examine::at_landing(exam, package)?.finding.is_some() {
            return Ok(None);
        }
    }
    for finding in outside.findings()? {
        context.progress.warn(&finding.message);
    }

    let is_built_on = |commit: &CommitId| layers.iter().any(|layer| layer.seal.base == *commit);
    let heads: Vec<_> =
        layers.iter().map(|layer| layer.seal.commit.clone()).filter(|seal| !is_built_on(seal)).collect();
    let parents = Parents { first: tip, merged: &heads };
    let message = Message::of_merge(packages, target, tree);
    let commit = match seal::commit(executor, passed, draft, parents, &message, &[]) {
        Ok(CommitOutcome::Made(commit)) => commit,
        // A hook may take the packages' own messages, and no merge's.
        Err(err) if err.kind != Kind::CommitFailed => return Err(err),
        _ => return Ok(None),
    };
    let act = Act::Merge {
        package: text::join(packages.iter().map(|package| package.id())),
        merges: layers.iter().map(|layer| &layer.seal.commit).collect(),
    };
    BranchReceipt::new(act, target, tip, policy, passed).write(repo, &context.home, &commit)?;
    Ok(Some(commit))
}

/// The gates that any of the changes calls for, then the packages' own checks, then those that they inherit.
///
/// `None` if one of those has lapsed.
fn commands(context: &Context, stack: &Stack) -> Result<Option<Vec<Command>>> {
    let Stack { tip, policy, layers, .. } = stack;
    let Some(top) = layers.last() else { return Ok(None) };
    let mut commands = Command::gates_for(policy, &context.repo.changes(tip, &top.tree)?)?;
    for layer in layers {
        let changes = context.repo.changes(&layer.base, &layer.tree)?;
        for own in Command::for_changes(policy, &layer.package.brief, &changes)? {
            match commands.iter_mut().find(|known| known.text == own.text) {
                Some(known) if own.required => *known = own,
                Some(_) => {}
                None => commands.push(own),
            }
        }
    }
    let owners = inherited::landed_owners(context, policy, &stack.packages(), tip)?;
    let inherited = inherited::from(context, policy, &top.as_attempt_on(tip), &owners)?;
    Command::add_new(&mut commands, inherited.checks);
    Ok(inherited.lapses.is_empty().then_some(commands))
}
