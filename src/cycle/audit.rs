//! `audit`: holds commits against their receipts. A receipt is a record, and anyone who can push can write one.

use serde::{Deserialize, Serialize};

use super::Project;
use super::bench::GateBench;
use super::package::TREE_TRAILER;
use crate::error::Result;
use crate::gate::{Bench, Command, Run};
use crate::repo::Oid;
use crate::settings::Policy;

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
    pub commit: Oid,
    pub subject: String,
    pub standing: Standing,
    pub receipt: Option<Receipt>,
    /// With a rerun, the set-up command that failed, or else each gate and check.
    pub runs: Option<Vec<Run>>,
}

/// The part of a receipt that an audit reads.
#[derive(Deserialize)]
pub struct Receipt {
    schema: u32,
    pub package: String,
    pub tree: Oid,
    #[serde(default)]
    pub waivers: Vec<Waived>,
    #[serde(default)]
    commands: Vec<Ran>,
}

#[derive(Serialize, Deserialize)]
pub struct Waived {
    pub rule: String,
    pub path: Option<String>,
    pub by: String,
    pub why: Option<String>,
}

#[derive(Deserialize)]
struct Ran {
    command: String,
    role: String,
}

pub fn audit(project: &Project, range: &str, rerun: bool) -> Result<Vec<Audited>> {
    let repo = &project.repo;
    let (old, new) = repo.range(project.here.as_ref().map_or(&project.home, |checkout| &checkout.path), range)?;
    let policy = rerun.then(|| project.refuse_under_guard().and_then(|()| project.policy())).transpose()?;
    let mut audited = Vec::new();
    for commit in repo.commits(&old, &new)? {
        let (tree, (_, message), note) =
            (repo.tree_of(&commit)?, repo.parents_and_message(&commit)?, repo.note(&commit)?);
        let receipt = note
            .as_ref()
            .and_then(|json| serde_json::from_str::<Receipt>(json).ok())
            .filter(|receipt| receipt.schema == super::receipt::SCHEMA);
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
        let runs = policy.as_ref().map(|policy| run_again(project, policy, &commit, receipt.as_ref())).transpose()?;
        audited.push(Audited {
            subject: message.lines().next().unwrap_or_default().to_owned(),
            commit,
            standing,
            receipt,
            runs,
        });
    }
    Ok(audited)
}

/// The user's policy decides what runs. A receipt can add only the checks that a brief could.
fn run_again(project: &Project, policy: &Policy, commit: &Oid, receipt: Option<&Receipt>) -> Result<Vec<Run>> {
    let mut commands: Vec<_> = policy.gates().map(Command::gate).collect();
    for ran in receipt.iter().flat_map(|receipt| &receipt.commands).filter(|ran| ran.role == "check") {
        match Command::check(&ran.command, policy) {
            Ok(check) => Command::add_new(&mut commands, [check]),
            Err(fault) => project.progress.warn(&format!("{} {fault}, so it does not run again", commit.short())),
        }
    }
    let pool = project.pool(true)?;
    match GateBench::loaded(project, &pool, commit.short(), commit)? {
        (_, Some(failed_setup)) => Ok(vec![failed_setup]),
        (mut bench, None) => {
            let runs = commands.iter().map(|command| bench.run(command)).collect::<Result<Vec<_>>>()?;
            let cannot_start = |run: &&Run| run.did_not_start() && run.command.role == crate::gate::Role::Gate;
            runs.iter().find(cannot_start).map(Run::start_error).map_or(Ok(runs), Err)
        }
    }
}
