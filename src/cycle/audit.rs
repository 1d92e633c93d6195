//! `audit`: holds commits against their receipts. A receipt is a record, and anyone who can push can write one.

use serde::{Deserialize, Serialize};

use super::Project;
use super::bench::GateBench;
use super::package::TREE_TRAILER;
use super::setup::Owner;
use crate::error::Result;
use crate::gate::{Case, Command, Finding, Judgement, Sources, Waivers, judge, rewrite_findings};
use crate::plan::{Brief, Scope};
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
    /// What a rerun found, if there was one.
    pub rerun: Option<Vec<Finding>>,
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
    let (old, new) = repo.range(project.place(), range)?;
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
        let rerun = policy.as_ref().map(|policy| run_again(project, policy, &commit, receipt.as_ref())).transpose()?;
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
fn run_again(project: &Project, policy: &Policy, commit: &Oid, receipt: Option<&Receipt>) -> Result<Vec<Finding>> {
    let repo = &project.repo;
    let parent = repo.parents_and_message(commit)?.0.into_iter().find(|parent| repo.tree_of(parent).is_ok());
    let (base, tree) = (parent.unwrap_or_else(|| commit.clone()), repo.tree_of(commit)?);
    let changes = repo.changes(&base, commit)?;
    let mut commands =
        Command::for_changes(policy, &Brief { scope: Scope::everything(), ..Brief::default() }, &changes)?;
    for ran in receipt.iter().flat_map(|receipt| &receipt.commands).filter(|ran| ran.role == "check") {
        match Command::check(&ran.command, policy) {
            Ok(check) => Command::add_new(&mut commands, [check]),
            Err(fault) => project.progress.warn(&format!("{} {fault}, so it does not run again", commit.short())),
        }
    }
    let pool = project.pool(true)?;
    let mut bench =
        GateBench::new(project, &pool, policy, Owner { name: commit.short().into(), uid: String::new() }, &base)?;
    (bench.candidate, bench.commands, bench.recalls) = (commit.clone(), commands.clone(), false);
    let case = Case {
        repo,
        tree: &tree,
        files: &Sources::read(repo, &changes)?.files,
        commands: &commands,
        findings: Vec::new(),
        waivers: Waivers { policy, allow: &[], accepted: &[] },
        rewritten: true,
        wants_evidence: false,
    };
    Ok(match judge(&case, &mut bench)? {
        Judgement::Passed(passed) => passed.notes().to_vec(),
        Judgement::Failed(findings) => findings,
        Judgement::Rewritten(left) => rewrite_findings(repo, &tree, &left, "a gate")?,
    })
}
