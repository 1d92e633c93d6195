//! Reads from a branch's history which packages have landed on it, and which of those were reverted.

use std::collections::BTreeMap;

use crate::git::Repo;
use crate::model::{CommitId, Seal};
use crate::seal::{REVERT_LINE, REVERTED_TRAILER, UID_TRAILER, uids_in};
use crate::store::{Record, Search, Standing};
use crate::sys::error::Result;

const SHORTEST_ID: usize = 7;

/// Searches the commits after `since`. A revert among them may be of any commit, so then all are searched.
pub fn search(repo: &Repo, since: Option<&CommitId>, tip: &CommitId) -> Result<Search> {
    let landing = format!("{UID_TRAILER}:");
    let reverting = format!("{REVERTED_TRAILER}:");
    let lines = repo.message_lines(&[&landing, &reverting, REVERT_LINE], since, tip)?;
    if since.is_some() && lines.iter().any(|(line, _)| line.starts_with(REVERT_LINE)) {
        return search(repo, None, tip);
    }
    let mut found = BTreeMap::new();
    for (line, commit) in lines {
        if let Some(uid) = line.strip_prefix(&landing) {
            found.insert(uid.trim().to_owned(), Standing::Landed(commit));
        } else if let Some(uid) = line.strip_prefix(&reverting) {
            found.insert(uid.trim().to_owned(), Standing::Reverted(commit));
        } else if let Some(rest) = line.strip_prefix(REVERT_LINE) {
            let reverted = rest.split(|c: char| !c.is_ascii_hexdigit()).next().unwrap_or_default();
            if reverted.len() >= SHORTEST_ID && !found.is_empty() {
                follow_revert(repo, &mut found, reverted, &commit);
            }
        }
    }
    Ok(Search { found, is_whole: since.is_none() })
}

/// `reverted` is the id that `commit` names, which may be abbreviated. To revert a revert lands the work again.
fn follow_revert(repo: &Repo, found: &mut BTreeMap<String, Standing>, reverted: &str, commit: &CommitId) {
    let is_it = |earlier: &CommitId| earlier.as_str().starts_with(reverted);
    let mut is_known = false;
    for standing in found.values_mut() {
        match standing {
            Standing::Landed(earlier) if is_it(earlier) => *standing = Standing::Reverted(commit.clone()),
            Standing::Reverted(earlier) if is_it(earlier) => *standing = Standing::Landed(commit.clone()),
            _ => continue,
        }
        is_known = true;
    }
    if is_known {
        return;
    }
    // It may be a merge that brought seals in, or a seal as it was before a rebase. This clone need not have it.
    let old = CommitId::from(reverted.to_owned());
    let parent = repo.parents_and_message(&old).ok().and_then(|(parents, _)| parents.into_iter().next());
    let brought = parent.and_then(|parent| repo.trailers(UID_TRAILER, Some(&parent), &old).ok());
    for (uid, _) in brought.unwrap_or_default() {
        if let Some(standing @ Standing::Landed(_)) = found.get_mut(&uid) {
            *standing = Standing::Reverted(commit.clone());
        }
    }
}

/// Whether the package was on its target at some time since the seal, and is not at `tip`. Only the reflog shows that.
pub fn was_dropped(repo: &Repo, record: &Record, seal: &Seal, tip: &CommitId) -> Result<bool> {
    let sealed_at = repo.commit_time(&seal.commit);
    let is_since_the_seal = |second: i64| {
        if record.life.may_land_again() {
            // The landing that the user reopened may share its second with the new seal.
            sealed_at.is_some_and(|sealed_at| second > sealed_at)
        } else {
            sealed_at.is_none_or(|sealed_at| second >= sealed_at)
        }
    };
    let mut moves = repo.recent_tips(&record.target)?;
    moves.retain(|(commit, second)| commit != tip && is_since_the_seal(*second));
    let old_tips: Vec<_> = moves.into_iter().map(|(commit, _)| commit).collect();
    if old_tips.is_empty() {
        return Ok(false);
    }
    let messages = repo.dropped_messages(&record.uid, &old_tips, tip)?;
    Ok(uids_in(&messages).any(|uid| uid == record.uid))
}
