//! What `show`, `diff` and `log` tell. They take no package lock, so they work while an agent does.

use std::path::Path;

use super::Context;
use crate::model::{Change, CommitId, Entry, HeldOutFile, TreeId};
use crate::plan::quote;
use crate::seal::receipt::{self, StoredReceipt};
use crate::store::{LogEntry, Package, Record};
use crate::sys::error::Result;
use crate::text::{self, secret};
use crate::worktree::Worktree;

const LONGEST_DIFF: usize = 100_000;

/// The receipt of the commit that landed, or else of the seal.
pub fn receipt(context: &Context, package: &Package) -> Result<Option<serde_json::Value>> {
    Ok(receipt_with_its_commit(context, package)?.map(|(receipt, _)| receipt))
}

/// After a squash or a rebase, the commit with the receipt is the seal, and not the one that landed.
pub fn receipt_with_its_commit(context: &Context, package: &Package) -> Result<Option<(serde_json::Value, CommitId)>> {
    let seal = package.record.life.seal().map(|seal| &seal.commit);
    for commit in package.landed().into_iter().chain(seal) {
        let is_of_a_seal = |note: &String| StoredReceipt::parse(note).is_some_and(|receipt| !receipt.is_rerun());
        if let Some(note) = context.repo.note(commit)?.filter(is_of_a_seal) {
            return Ok(receipt::fields(&note).map(|fields| (fields.into(), commit.clone())));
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

pub fn diff(context: &Context, package: &Package, stat_only: bool) -> Result<Vec<u8>> {
    let (base, tree) = base_and_tree(context, package)?;
    context.repo.patch(&base, &tree, stat_only)
}

/// The seal if there is one, else what landed, else the worktree as it is now, else the last attempt. New files are in it.
pub fn base_and_tree(context: &Context, package: &Package) -> Result<(CommitId, TreeId)> {
    let repo = &context.repo;
    let record = &package.record;
    // After a squash, git may have collected the seal.
    if let Some(seal) = record.life.seal().filter(|seal| repo.has_tree(&seal.base) && repo.has_tree(&seal.tree)) {
        return Ok((seal.base.clone(), seal.tree.clone()));
    }
    if let Some(commit) = package.landed() {
        let (parents, _) = repo.parents_and_message(commit)?;
        return Ok((parents.first().unwrap_or(commit).clone(), repo.tree_of(commit)?));
    }
    Ok((record.base()?.clone(), tree(context, package)?))
}

/// Whether the change adds one of these files. Someone may have written another of the same name, and git may have filtered
/// one that was sealed.
pub fn adds_held_out(context: &Context, change: &Change, files: &[HeldOutFile]) -> bool {
    let is_added = |file: &HeldOutFile| {
        let has_its_text = |entry: &Entry| context.repo.blob(&entry.oid).is_ok_and(|blob| blob == file.text.as_bytes());
        change.path == Path::new(&file.path)
            && (context.config.seal_held_out || change.new.as_ref().is_some_and(has_its_text))
    };
    change.old.is_none() && files.iter().any(is_added)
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
