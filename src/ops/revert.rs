//! `revert`: takes a landed package off its target. As in a landing, the branch only ever gets a tree that has passed.

use super::base::target_tip;
use super::land::{QUEUE_LOCK, TRIES};
use super::planner::validate_user_text;
use super::transition::transition;
use super::{Context, inherited, ledger, locking};
use crate::config::Policy;
use crate::exec::{Command, LocalExecutor, Owner};
use crate::git::Advance;
use crate::lifecycle::{Event, Lane, TakenOut};
use crate::model::{Change, CommitId, Finding, Id, Rule, Scope};
use crate::plan::{Brief, Graph};
use crate::seal::receipt::RevertReceipt;
use crate::seal::{self, CommitOutcome, Message, UID_TRAILER};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::verify::{GateRunner, Sources, Verdict, VerifyInput, judge, rewrite_findings};

pub struct Reverted {
    pub package: Package,
    /// The revert commit, or what kept the branch from moving.
    pub outcome: Tested,
    /// The landed packages that depend on it, the last to land first.
    pub dependants: Vec<Id>,
}

pub enum Tested {
    Passed(CommitId),
    Failed(Vec<Finding>),
}

struct Revert<'a> {
    context: &'a Context<'a>,
    package: &'a Package,
    landed: &'a CommitId,
    dependants: &'a [Package],
    why: Option<&'a str>,
}

pub fn revert(context: &Context, id: Id, why: Option<&str>) -> Result<Reverted> {
    context.refuse_under_guard()?;
    context.repo.require_identity(&context.home)?;
    if let Some(why) = why {
        validate_user_text(why, "--why")?;
    }
    landed_commit(&context.package(id)?)?;
    let _lock = Lock::wait(&context.repo.lock_file(QUEUE_LOCK))?;
    let (mut package, _guard) = locking::lock_package(context, id)?;
    let target = package.record.target.clone();
    for _ in 0..TRIES {
        let tip = target_tip(context, &package)?;
        // It may have been reverted by hand since it was read.
        package = context.package(id)?;
        let dependants = landed_dependants(context, &package)?;
        let landed = landed_commit(&package)?;
        let outcome = Revert { context, package: &package, landed, dependants: &dependants, why }.test_on(&tip)?;
        if let Tested::Passed(commit) = &outcome {
            if !context.repo.advance(&Advance { branch: &target, old: &tip, new: commit, already_there: None })? {
                continue;
            }
            let line = format!("reverted on {target} by {}", commit.short());
            context.progress.step(&format!("{id}: {line}"));
            ledger::note(context, [&package])?;
            transition(context, &mut package, Event::TakenOut(TakenOut { reverted_by: Some(commit.clone()) }), &line)?;
        }
        let dependants = dependants.iter().map(Package::id).collect();
        return Ok(Reverted { package: context.package(id)?, outcome, dependants });
    }
    let message = format!("{target} kept moving while the revert of {id} was tested on it");
    Err(Error::new(Kind::Busy, message, format!("run `git dual revert {id}` again")))
}

fn landed_commit(package: &Package) -> Result<&CommitId> {
    package.landed().ok_or_else(|| {
        let id = package.id();
        let hint = match package.lane() {
            Lane::Cancelled => format!("run `git dual show {id}`"),
            _ => format!("to give it up, run `git dual cancel {id}`"),
        };
        Error::new(Kind::WrongLane, format!("cannot revert {id}: it is not on {}", package.record.target), hint)
    })
}

/// Directly or through others. Each comes before those that it depends on.
fn landed_dependants(context: &Context, package: &Package) -> Result<Vec<Package>> {
    let mut packages = context.packages()?;
    let graph =
        Graph::new(packages.values().map(|other| (other.id(), other.brief.depends_on.iter().copied().collect())));
    let dependants = graph.dependants_of(package.id());
    let order = graph.order_for(dependants.iter().copied())?;
    let latest_first = order.into_iter().rev().filter(|id| *id != package.id() && dependants.contains(id));
    let is_beside_it = |other: &Package| other.landed().is_some() && other.record.target == package.record.target;
    Ok(latest_first.filter_map(|id| packages.remove(&id)).filter(is_beside_it).collect())
}

impl Revert<'_> {
    /// Makes the revert commit on `tip`, if its tree passes the gates and the dependants' checks. No ref moves.
    fn test_on(&self, tip: &CommitId) -> Result<Tested> {
        let Self { context, package, landed, .. } = *self;
        let repo = &context.repo;
        let (parent, subject) = self.parent_and_subject()?;
        let merged = repo.replay(&repo.tree_of(landed)?, &repo.tree_of(&parent)?, &repo.tree_of(tip)?)?;
        if !merged.conflicts.is_empty() {
            let advice = format!("Revert that work first, or run `git revert {}` and merge by hand.", landed.short());
            let finding = Finding::new(Rule::MERGE_CONFLICT, "later work has changed the same lines", advice);
            return Ok(Tested::Failed(merged.conflicts.iter().map(|path| finding.clone().at(path)).collect()));
        }
        let tree = &merged.tree;
        let draft = repo.record_commit(tree, Some(tip), &format!("{}: a revert under test", package.id()))?;
        repo.rehearse(&Advance { branch: &package.record.target, old: tip, new: &draft, already_there: None })?;

        let policy = context.policy_for(&package.record.target)?;
        let changes = repo.changes(tip, tree)?;
        let commands = self.commands(&policy, &changes)?;
        let pool = context.workspace().pool(true)?;
        let owner = Owner::package(package.id(), &package.record.uid);
        let mut executor = LocalExecutor::new(context.sandbox()?, &pool, &policy, owner)?;
        let mut runner =
            GateRunner { executor: &mut executor, cache: None, base: tip, candidate: &draft, commands: &commands };
        let sources = Sources::read(repo, &changes)?;
        let passed = match judge(&VerifyInput::of_commands_alone(repo, tree, &sources.files, &policy), &mut runner)? {
            Verdict::Passed(passed) => passed,
            Verdict::Failed(findings) => return Ok(Tested::Failed(findings)),
            Verdict::Rewritten(left) => return rewrite_findings(repo, tree, &left, "a gate").map(Tested::Failed),
        };

        let message = Message::of_revert(&subject, landed, self.why, tree);
        match seal::commit(&mut executor, &passed, &draft, tip, &message)? {
            CommitOutcome::Made(commit) => {
                repo.write_note(
                    &commit,
                    &RevertReceipt::new(&package.record, landed, tip, &policy, &passed).to_json(),
                )?;
                Ok(Tested::Passed(commit))
            }
            CommitOutcome::Rewritten(left) => rewrite_findings(repo, tree, &left, "a hook").map(Tested::Failed),
            CommitOutcome::Rejected(finding) => Ok(Tested::Failed(vec![*finding])),
        }
    }

    /// Refuses a commit that is not this package's alone, as after a squash merge of several.
    fn parent_and_subject(&self) -> Result<(CommitId, String)> {
        let (parents, message) = self.context.repo.parents_and_message(self.landed)?;
        let trailer = format!("{UID_TRAILER}:");
        let mut uids = message.lines().filter_map(|line| line.trim().strip_prefix(&trailer));
        let holds_others = uids.any(|uid| uid.trim() != self.package.record.uid);
        match &parents[..] {
            [parent] if !holds_others => Ok((parent.clone(), message.lines().next().unwrap_or_default().to_owned())),
            _ => {
                let commit = self.landed.short();
                let cause = format!("{} landed in {commit}, which holds other work too", self.package.id());
                Err(Error::new(
                    Kind::Usage,
                    cause,
                    format!("undo its part by hand, or all of it with `git revert {commit}`"),
                ))
            }
        }
    }

    fn commands(&self, policy: &Policy, changes: &[Change]) -> Result<Vec<Command>> {
        let mut commands =
            Command::for_changes(policy, &Brief { scope: Scope::everything(), ..Brief::default() }, changes)?;
        for dependant in self.dependants {
            Command::add_new(&mut commands, inherited::checks_of(self.context, policy, dependant));
        }
        Ok(commands)
    }
}
