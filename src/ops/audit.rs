//! `audit`: holds commits against their receipts. A receipt is a record, and anyone who can push can write one.

use serde::Serialize;

use super::Context;
use super::examine;
use crate::config::Policy;
use crate::exec::{Command, LocalExecutor, Owner};
use crate::model::{CommitId, Finding};
use crate::seal::TREE_TRAILER;
use crate::seal::receipt::StoredReceipt;
use crate::sys::error::Result;
use crate::verify::held_out::HeldOutRunner;
use crate::verify::{GateRunner, Sources, Verdict, VerifyInput, judge, rewrite_findings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Verified,
    /// It does not claim to be a seal.
    Unsealed,
    /// It has a seal's trailers, and no receipt.
    NoReceipt,
    BadReceipt,
    /// It was amended, rebased or picked since it was tested.
    OtherTree,
}

pub struct Audited {
    pub commit: CommitId,
    pub subject: String,
    pub standing: Standing,
    pub receipt: Option<StoredReceipt>,
    /// What a rerun found, if there was one.
    pub rerun: Option<Vec<Finding>>,
}

pub fn audit(context: &Context, range: &str, rerun: bool) -> Result<Vec<Audited>> {
    let repo = &context.repo;
    let (old, new) = repo.range(context.place(), range)?;
    let policy = rerun.then(|| context.refuse_under_guard().and_then(|()| context.policy())).transpose()?;
    let mut audited = Vec::new();
    for commit in repo.commits(&old, &new)? {
        let tree = repo.tree_of(&commit)?;
        let (_, message) = repo.parents_and_message(&commit)?;
        let note = repo.note(&commit)?;
        let receipt = note.as_deref().and_then(StoredReceipt::parse);
        let claimed = message
            .lines()
            .rev()
            .find_map(|line| line.trim().strip_prefix(TREE_TRAILER)?.strip_prefix(':'))
            .map(str::trim);
        let standing = match (&receipt, claimed) {
            (Some(receipt), _) if receipt.tree == tree => Standing::Verified,
            (Some(_), _) => Standing::OtherTree,
            (None, _) if note.is_some() => Standing::BadReceipt,
            (None, Some(claimed)) if claimed != tree.as_str() => Standing::OtherTree,
            (None, Some(_)) => Standing::NoReceipt,
            (None, None) => Standing::Unsealed,
        };
        let rerun = policy.as_ref().map(|policy| run_again(context, policy, &commit, receipt.as_ref())).transpose()?;
        audited.push(Audited {
            subject: message.lines().next().unwrap_or_default().to_owned(),
            commit,
            standing,
            receipt,
            rerun,
        });
    }
    Ok(audited)
}

/// Judges the commit's commands as a seal's are judged, with its parent as the base and no remembered run.
///
/// The user's policy decides what runs. A receipt can add only the checks that a brief could.
fn run_again(
    context: &Context,
    policy: &Policy,
    commit: &CommitId,
    receipt: Option<&StoredReceipt>,
) -> Result<Vec<Finding>> {
    let repo = &context.repo;
    let parent = repo.parents_and_message(commit)?.0.into_iter().find(|parent| repo.tree_of(parent).is_ok());
    let base = parent.unwrap_or_else(|| commit.clone());
    let tree = repo.tree_of(commit)?;
    let changes = repo.changes(&base, commit)?;
    let mut commands = Command::gates_for(policy, &changes)?;
    for ran in receipt.iter().flat_map(|receipt| &receipt.commands).filter(|ran| ran.role == "check") {
        match Command::check(&ran.command, policy) {
            Ok(check) => Command::add_new(&mut commands, [check]),
            Err(err) => context.progress.warn(&format!("{} {err}, so it does not run again", commit.short())),
        }
    }
    let pool = context.workspace().pool(true)?;
    let owner = Owner { name: commit.short().into(), uid: String::new() };
    let mut executor = LocalExecutor::new(context.sandbox()?, &pool, policy, owner)?;
    let mut runner =
        GateRunner { executor: &mut executor, cache: None, base: &base, candidate: commit, commands: &commands };
    let sources = Sources::read(repo, &changes)?;
    let input = VerifyInput { rewritten: true, ..VerifyInput::of_commands_alone(repo, &tree, &sources.files, policy) };
    Ok(match judge(&input, &mut runner)? {
        Verdict::Passed(passed) => {
            let logs = &repo.state_dir().join("logs").join(commit.short());
            let held_out = receipt.and_then(|receipt| receipt.held_out.as_ref());
            let dropped = held_out.map_or(&[][..], |held_out| &held_out.examination.dropped);
            let mut runner = HeldOutRunner { repo, gates: &mut runner, plain: passed.runs(), logs, dropped };
            let failure = held_out.map(|held_out| examine::in_audit(&mut runner, held_out)).transpose()?.flatten();
            failure.into_iter().chain(passed.notes().iter().cloned()).collect()
        }
        Verdict::Failed(findings) => findings,
        Verdict::Rewritten(left) => rewrite_findings(repo, &tree, &left, "a gate")?,
    })
}
