//! `revert`: takes a landed package off its target. As in a landing, the branch only ever gets a tree that has passed.

use std::collections::BTreeSet;

use super::base::{has_landed_on, target_tip};
use super::history::{self, Landing};
use super::land::{QUEUE_LOCK, TRIES};
use super::planner::validate_user_text;
use super::transition::transition;
use super::{Context, gates, inherited, ledger, locking};
use crate::config::Policy;
use crate::exec::{Command, LocalExecutor, Owner};
use crate::git::Advance;
use crate::lifecycle::{Event, Lane, TakenOut};
use crate::model::{Change, CommitId, Finding, Id, Rule, TreeId};
use crate::plan::Graph;
use crate::seal::matching::Receipts;
use crate::seal::receipt::{Act, BranchReceipt};
use crate::seal::{self, CommitOutcome, Message, Parents, UID_TRAILER};
use crate::store::{Package, Standing};
use crate::sys::error::{Error, Kind, Result};
use crate::text;
use crate::verify::{Sources, Verdict, VerifyInput, rewrite_findings};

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
    /// The package, then the workers that did its work if it was split.
    packages: &'a [Package],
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
    let _lock = locking::wait_for(context, QUEUE_LOCK, &id.to_string())?;
    let (mut package, _guard) = locking::lock_package(context, id)?;
    let target = package.substitute_target.clone().unwrap_or_else(|| package.record.target.clone());
    for _ in 0..TRIES {
        // It may have been reverted by hand since it was read.
        package = context.package(id)?;
        package.record.target.clone_from(&target);
        let tip = target_tip(context, &package)?;
        if !context.repo.is_ancestor(landed_commit(&package)?, &tip)? {
            let message = format!("{id} landed on a branch that no longer exists, and {target} does not have it");
            return Err(Error::new(Kind::Usage, message, "switch to the branch that has it, and run this again"));
        }
        let (packages, dependants) = with_relatives(context, &package, &tip)?;
        let outcome = Revert { context, packages: &packages, dependants: &dependants, why }.test_on(&tip)?;
        if let Tested::Passed(commit) = &outcome {
            if !context.repo.advance(&Advance { branch: &target, old: &tip, new: commit, already_there: None })? {
                continue;
            }
            let mut line = format!("reverted on {target} by {}", commit.short());
            if packages.len() > 1 {
                line += &format!(", with its parts {}", text::join(packages[1..].iter().map(Package::id)));
            }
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

/// The package with its landed workers, and the other landed packages that depend on any of those, directly or not.
///
/// In both lists, each comes before those that it depends on.
fn with_relatives(context: &Context, package: &Package, tip: &CommitId) -> Result<(Vec<Package>, Vec<Package>)> {
    let mut all = context.packages()?;
    let graph = Graph::new(all.values().map(|other| (other.id(), other.brief.depends_on.iter().copied().collect())));
    let mut own = BTreeSet::new();
    let mut open = vec![package.id()];
    while let Some(id) = open.pop() {
        if own.insert(id) {
            open.extend(all.get(&id).into_iter().flat_map(|found| &found.brief.workers));
        }
    }
    let concerned: BTreeSet<_> =
        own.iter().flat_map(|id| graph.dependants_of(*id)).chain(own.iter().copied()).collect();

    let mut packages = vec![package.clone()];
    let mut dependants = Vec::new();
    for id in graph.order_for(concerned.iter().copied())?.into_iter().rev() {
        let Some(other) = all.remove(&id).filter(|_| id != package.id() && concerned.contains(&id)) else { continue };
        if has_landed_on(context, &other, &package.record.target, tip)? {
            let list = if own.contains(&id) { &mut packages } else { &mut dependants };
            list.push(other);
        }
    }
    Ok((packages, dependants))
}

impl Revert<'_> {
    /// Makes the revert commit on `tip`, if its tree passes the gates and the dependants' checks. No ref moves.
    fn test_on(&self, tip: &CommitId) -> Result<Tested> {
        let context = self.context;
        let repo = &context.repo;
        let package = &self.packages[0];
        let landed = landed_commit(package)?;
        let tree = &match self.undo_on(tip)? {
            Ok(tree) => tree,
            Err(conflicts) => return Ok(Tested::Failed(conflicts)),
        };
        let draft = repo.record_commit(tree, Some(tip), &format!("{}: a revert under test", package.id()))?;
        repo.rehearse(&Advance { branch: &package.record.target, old: tip, new: &draft, already_there: None })?;

        let policy = context.policy_for(&package.record.target)?;
        let changes = repo.changes(tip, tree)?;
        let commands = self.commands(&policy, &changes)?;
        let pool = context.workspace().pool(true)?;
        let owner = Owner::package(package.id(), &package.record.uid);
        let mut executor = LocalExecutor::new(context.sandbox()?, &pool, &policy, owner)?;
        let work = gates::Work { base: tip, commit: &draft, commands: &commands, may_recall_runs: false };
        let sources = Sources::read(repo, &changes)?;
        let input = VerifyInput::of_commands_alone(repo, tree, &sources.files, &policy);
        let verdict = gates::judge(context, &mut executor, &input, &work)?;
        gates::withdraw_stale_jobs(context, &package.record.uid)?;
        let passed = match verdict {
            Verdict::Passed(passed) => passed,
            Verdict::Failed(findings) => return Ok(Tested::Failed(findings)),
            Verdict::Rewritten(left) => return rewrite_findings(repo, tree, &left, "a gate").map(Tested::Failed),
        };

        let (_, original) = repo.parents_and_message(landed)?;
        let message = Message::of_revert(original.lines().next().unwrap_or_default(), self.packages, self.why, tree);
        match seal::commit(&mut executor, &passed, &draft, Parents::only(tip), &message, &[])? {
            CommitOutcome::Made(commit) => {
                let record = &package.record;
                let act = Act::Revert { package: record.id, uid: &record.uid, reverts: landed };
                BranchReceipt::new(act, &record.target, tip, &policy, &passed).write(repo, &context.home, &commit)?;
                Ok(Tested::Passed(commit))
            }
            CommitOutcome::Rewritten(left) => rewrite_findings(repo, tree, &left, "a hook").map(Tested::Failed),
            CommitOutcome::Rejected(finding) => Ok(Tested::Failed(vec![*finding])),
        }
    }

    /// The tree of `tip` without the packages' changes, or the conflicts.
    fn undo_on(&self, tip: &CommitId) -> Result<std::result::Result<TreeId, Vec<Finding>>> {
        let repo = &self.context.repo;
        let mut tree = repo.tree_of(tip)?;
        let receipts = Receipts::read_preferring_own(repo, |_| true)?;
        let mut changes = Vec::new();
        for package in self.packages {
            let base = self.base_of(package, &receipts)?;
            if !self.changes_nothing(package) {
                changes.push((base, landed_commit(package)?));
            }
        }
        // Workers that take turns on a file need not depend on one another, so history gives the order.
        changes.sort_by_cached_key(|(_, commit)| repo.commits(commit, tip).map_or(0, |later| later.len()));
        changes.dedup();
        for (base, commit) in changes {
            let merged = repo.replay(&repo.tree_of(commit)?, &repo.tree_of(&base)?, &tree)?;
            if !merged.conflicts.is_empty() {
                let advice =
                    format!("Revert that work first, or run `{}` and merge by hand.", self.by_hand(&base, commit));
                let finding = Finding::new(Rule::MERGE_CONFLICT, "later work has changed the same lines", advice);
                return Ok(Err(merged.conflicts.iter().map(|path| finding.clone().at(path)).collect()));
            }
            tree = merged.tree;
        }
        Ok(Ok(tree))
    }

    /// Where the package's change starts. Refuses one that holds other packages too, or is only a part of this one.
    fn base_of(&self, package: &Package, receipts: &Receipts) -> Result<CommitId> {
        let repo = &self.context.repo;
        let id = self.packages[0].id();
        let commit = landed_commit(package)?;
        let landing = Landing::of(repo, receipts, &package.record.uid, commit)?;
        let holds_other_work = |hint: String| {
            Error::new(Kind::Usage, format!("{id} landed in {}, which holds other work too", commit.short()), hint)
        };
        let Some(base) = &landing.base else { return Err(holds_other_work("undo its part by hand".into())) };
        let before = history::search(repo, None, base)?.found;

        // A branch keeps the commits of a package that it stood on, also after that one has landed by a squash.
        let mut others = self.uids_between(base, commit, &landing)?;
        others.retain(|uid| !matches!(before.get(uid), Some(Standing::Landed(_))));
        others.extend(landing.matched.iter().flat_map(|found| &found.chain).map(|filed| filed.receipt.uid.clone()));
        others.retain(|uid| self.packages.iter().all(|package| package.record.uid != *uid));
        if !others.is_empty() {
            let all = self.by_hand(base, commit);
            return Err(holds_other_work(format!("undo its part by hand, or all of it with `{all}`")));
        }
        if let Some(Standing::Landed(earlier)) = before.get(&package.record.uid)
            && !self.changes_nothing(package)
        {
            let earlier = earlier.short();
            let last = commit.short();
            let cause = format!("{id} landed in parts, such as {earlier} and {last}, and no receipt has their change");
            return Err(Error::new(Kind::Usage, cause, "undo its commits with `git revert`, the newest first"));
        }
        Ok(base.clone())
    }

    /// The packages that have a commit in the change. A receipt does not name those that were merged into its branch.
    fn uids_between(&self, base: &CommitId, commit: &CommitId, landing: &Landing) -> Result<Vec<String>> {
        let repo = &self.context.repo;
        let mut trailers = repo.trailers(UID_TRAILER, Some(base), commit)?;
        // After a squash, only the sealed branch has them, and this clone may lack that.
        for filed in landing.matched.iter().flat_map(|found| &found.chain) {
            let Some(sealed_on) = &filed.receipt.base else { continue };
            trailers.extend(repo.trailers(UID_TRAILER, Some(sealed_on), &filed.commit).unwrap_or_default());
        }
        let commits = repo.commits(base, commit)?;
        let is_among_them = |other: &Package| other.landed().is_some_and(|landed| commits.contains(landed));
        let landed = self.context.packages()?.into_values().filter(is_among_them);
        let landed = landed.filter(|other| !self.changes_nothing(other)).map(|other| other.record.uid);
        Ok(trailers.into_iter().map(|(uid, _)| uid).chain(landed).collect())
    }

    /// The command that undoes the change from `base` to `commit`.
    fn by_hand(&self, base: &CommitId, commit: &CommitId) -> String {
        if self.context.repo.parents_and_message(commit).is_ok_and(|(parents, _)| parents.contains(base)) {
            format!("git revert {}", commit.short())
        } else {
            format!("git revert {}..{}", base.short(), commit.short())
        }
    }

    /// Such a package may have landed in the last commit of its workers.
    fn changes_nothing(&self, package: &Package) -> bool {
        let seal = package.record.life.seal();
        seal.is_some_and(|seal| self.context.repo.tree_of(&seal.base).is_ok_and(|tree| tree == seal.tree))
    }

    fn commands(&self, policy: &Policy, changes: &[Change]) -> Result<Vec<Command>> {
        let mut commands = Command::gates_for(policy, changes)?;
        for dependant in self.dependants {
            Command::add_new(&mut commands, inherited::checks_of(self.context, policy, dependant));
        }
        Ok(commands)
    }
}
