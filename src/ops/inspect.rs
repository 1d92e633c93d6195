//! What `show`, `diff` and `log` tell. They take no package lock, so they work while an agent does.

use super::Context;
use crate::model::CommitId;
use crate::model::TreeId;
use crate::plan::quote;
use crate::seal::receipt::{self, StoredReceipt};
use crate::store::{LogEntry, Package, Record};
use crate::sys::error::Result;
use crate::text::{self, secret};
use crate::worktree::Worktree;

const LONGEST_DIFF: usize = 100_000;

/// The receipt of the commit that landed, or else of the seal.
pub fn receipt(context: &Context, package: &Package) -> Result<Option<serde_json::Value>> {
    let seal = package.record.life.seal().map(|seal| &seal.commit);
    for commit in package.landed().into_iter().chain(seal) {
        let is_of_a_seal = |note: &String| StoredReceipt::parse(note).is_some_and(|receipt| !receipt.is_rerun());
        if let Some(note) = context.repo.note(commit)?.filter(is_of_a_seal) {
            return Ok(receipt::fields(&note).map(Into::into));
        }
    }
    Ok(None)
}

pub fn report(context: &Context, package: &Package) -> Option<String> {
    report_of_round(context, &package.record, package.record.life.round())
}

/// Those of all rounds, oldest first.
pub fn reports(context: &Context, package: &Package) -> Vec<String> {
    let record = &package.record;
    (1..=record.life.round()).filter_map(|round| report_of_round(context, record, round)).collect()
}

pub(super) fn report_of_round(context: &Context, record: &Record, round: u32) -> Option<String> {
    let workspace = context.workspace();
    let copies = [workspace.report_file(record.id, round), workspace.kept_report_file(&record.uid, round)];
    let text = copies.iter().filter(|file| !file.is_symlink()).find_map(|file| std::fs::read(file).ok())?;
    Some(String::from_utf8_lossy(&text).trim().to_owned()).filter(|text| !text.is_empty())
}

/// The seal if there is one, else the worktree as it is now, else the last attempt. New files are in it.
pub fn diff(context: &Context, package: &Package, stat_only: bool) -> Result<Vec<u8>> {
    let repo = &context.repo;
    let record = &package.record;
    if let Some(seal) = &record.life.seal() {
        return repo.patch(&seal.base, &seal.tree, stat_only);
    }
    if let Some(commit) = package.landed() {
        return repo.patch(repo.parents_and_message(commit)?.0.first().unwrap_or(commit), commit, stat_only);
    }
    repo.patch(record.base()?, &tree(context, package)?, stat_only)
}

pub(super) fn diff_for_a_prompt(context: &Context, base: &CommitId, tree: &TreeId) -> Result<String> {
    let [stat, patch] = [true, false]
        .map(|stat| context.repo.patch(base, tree, stat).map(|bytes| secret::redact(&String::from_utf8_lossy(&bytes))));
    let stat = text::clip(&stat?, LONGEST_DIFF / 10);
    let patch = patch?;
    let cut =
        if patch.len() > LONGEST_DIFF { "\n\nThe diff is cut short. Read the other files themselves." } else { "" };
    Ok(quote(&format!("{stat}\n{}", text::clip(patch.trim_end(), LONGEST_DIFF))) + cut)
}

/// The worktree as it is now, else the last attempt.
pub fn tree(context: &Context, package: &Package) -> Result<TreeId> {
    let repo = &context.repo;
    let record = &package.record;
    let base = record.base()?;
    match package.worktree().filter(|path| path.is_dir()) {
        Some(path) => {
            let scratch = repo.scratch()?;
            Worktree::new(repo, path, scratch.path().join("index"), &context.workspace().pool(false)?.private)?
                .snapshot(base)
        }
        None => record.work.attempt.as_ref().map_or_else(|| repo.tree_of(base), |attempt| Ok(attempt.tree.clone())),
    }
}

/// Each event, with the output that belongs to it.
pub fn log(context: &Context, package: &Package) -> Result<impl Iterator<Item = (LogEntry, Option<String>)>> {
    let with_output = |event: LogEntry| {
        let output = event.log.as_ref().and_then(|file| std::fs::read(file).ok());
        (event, output.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    };
    Ok(context.store.events(&package.record.uid)?.into_iter().map(with_output))
}
