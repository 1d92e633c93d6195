//! `audit --rerun`: judges a commit's commands as a seal's are judged, with no remembered run.

use super::{Audited, Signature, Standing};
use crate::config::Policy;
use crate::exec::{Command, LocalExecutor, Owner};
use crate::git::Listing;
use crate::model::{CommitId, Finding};
use crate::ops::{Context, examine};
use crate::seal::matching::Filed;
use crate::seal::receipt::RerunReceipt;
use crate::sys::error::Result;
use crate::verify::held_out::HeldOutRunner;
use crate::verify::{GateRunner, Passed, Sources, Verdict, VerifyInput, judge, rewrite_findings};

pub struct Rerun<'a> {
    pub context: &'a Context<'a>,
    pub policy: &'a Policy,
    pub listing: &'a Listing,
    /// The `A` of the range.
    pub start: &'a CommitId,
    pub require_signed: bool,
}

impl Rerun<'_> {
    /// `audited` has the order of the listing.
    pub fn all(&self, audited: &mut [Audited]) -> Result<()> {
        for at in 0..audited.len() {
            if audited[at].standing == Standing::Covered {
                continue;
            }
            let base = self.baseline(audited, at)?;
            let this = &mut audited[at];
            let is_trusted = !self.require_signed || this.signature.as_ref().is_some_and(Signature::is_good);
            let receipts: Vec<_> = sources_of(this).filter(|_| is_trusted).cloned().collect();
            this.rerun = Some(run_again(self.context, self.policy, this, &base, &receipts)?);
        }
        Ok(())
    }

    /// The commit whose failures are excused. It is rerun too, or it is where the work has left the history of `A`.
    ///
    /// A note only chooses among the parents, since it could name any commit at which a test was broken.
    fn baseline(&self, audited: &[Audited], at: usize) -> Result<CommitId> {
        let repo = &self.context.repo;
        let commit = &self.listing.commits[at];
        let named = audited[at].receipts.first().and_then(|filed| filed.receipt.base.as_ref());
        let mut base = named.filter(|named| commit.parents.contains(named)).or(commit.parents.first());
        let covered = |base| self.listing.position(base).filter(|at| audited[*at].standing == Standing::Covered);
        while let Some(untested) = base.and_then(covered) {
            base = self.listing.commits[untested].parents.first();
        }
        let base = base.filter(|base| repo.has_tree(*base));
        Ok(match (base, repo.common_ancestor(&[self.start, &commit.id])) {
            (Some(base), Some(fork)) if repo.is_ancestor(&fork, base)? => base.clone(),
            (_, Some(fork)) => fork,
            (base, None) => base.unwrap_or(&commit.id).clone(),
        })
    }
}

/// The user's policy decides what runs. A receipt can add only the checks that a brief could, and its held-out tests.
fn run_again(
    context: &Context,
    policy: &Policy,
    audited: &mut Audited,
    base: &CommitId,
    receipts: &[Filed],
) -> Result<Vec<Finding>> {
    let repo = &context.repo;
    let commit = &audited.commit.clone();
    let tree = repo.tree_of(commit)?;
    let changes = repo.changes(base, commit)?;
    let mut commands = Command::gates_for(policy, &changes)?;
    for ran in receipts.iter().flat_map(|filed| &filed.receipt.commands).filter(|ran| ran.role == "check") {
        match Command::check(&ran.command, policy) {
            Ok(check) => Command::add_new(&mut commands, [check]),
            Err(err) => context.progress.warn(&format!("{} {err}, so it does not run again", commit.short())),
        }
    }
    let pool = context.workspace().pool(true)?;
    let owner = Owner { name: commit.short().into(), uid: String::new() };
    let mut executor = LocalExecutor::new(context.sandbox()?, &pool, policy, owner)?;
    let mut runner = GateRunner { executor: &mut executor, cache: None, base, candidate: commit, commands: &commands };
    let sources = Sources::read(repo, &changes)?;
    let input = VerifyInput { rewritten: true, ..VerifyInput::of_commands_alone(repo, &tree, &sources.files, policy) };
    let passed = match judge(&input, &mut runner)? {
        Verdict::Passed(passed) => passed,
        Verdict::Failed(findings) => return Ok(findings),
        Verdict::Rewritten(left) => return rewrite_findings(repo, &tree, &left, "a gate"),
    };

    let logs = &repo.state_dir().join("logs").join(commit.short());
    let mut findings = Vec::new();
    for held_out in receipts.iter().flat_map(|filed| &filed.receipt.held_out) {
        let dropped = &held_out.examination.dropped;
        let mut runner = HeldOutRunner { repo, gates: &mut runner, plain: passed.runs(), logs, dropped };
        findings.extend(examine::in_audit(&mut runner, held_out)?);
    }
    findings.extend(passed.notes().iter().cloned());
    if audited.standing == Standing::SameChange && audited.is_accounted_for() && !findings.iter().any(Finding::blocks) {
        record(context, policy, audited, base, &passed)?;
        audited.standing = Standing::Verified;
    }
    Ok(findings)
}

fn sources_of(audited: &Audited) -> impl Iterator<Item = &Filed> {
    audited.receipts.iter().chain(&audited.merged)
}

/// Git may have copied the seal's receipt to the commit in a rebase. That can be its only copy, so it stays.
fn record(context: &Context, policy: &Policy, audited: &Audited, base: &CommitId, passed: &Passed) -> Result<()> {
    let commits: Vec<_> = sources_of(audited).map(|filed| &filed.commit).collect();
    if commits.contains(&&audited.commit) {
        return Ok(());
    }
    let package = sources_of(audited).next().map_or("", |filed| &filed.receipt.package);
    RerunReceipt::new(package, commits, base, policy, passed).write(&context.repo, &context.home, &audited.commit)
}
