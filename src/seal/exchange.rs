//! Carries receipts between this clone and a remote.

use std::collections::BTreeSet;
use std::path::Path;

use crate::git::{NOTES_REF, Push, Pushed, Remote, Repo};
use crate::model::CommitId;
use crate::store::Store;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::sys::progress::Progress;
use crate::text;

/// One exchange at a time in a clone, since each reads the refs that hold the remotes' notes.
const LOCK: &str = "receipts";
/// It holds a digest of the remote branches as they were when all receipts were last fetched.
const FETCHED_FILE: &str = "receipts-fetched";
/// Each lost race is another clone's push that went through.
const TRIES: usize = 20;
/// Where remotes differ on a note, the last of these has the say, and any other remote comes after them.
const LEADING_REMOTES: [&str; 2] = ["origin", "upstream"];

/// Adds the remote's receipts to this clone's. None of ours is lost or changed.
pub fn fetch(repo: &Repo, remote: &Remote) -> Result<()> {
    let _lock = Lock::wait(&repo.lock_file(LOCK))?;
    if let Some(theirs) = repo.download_notes(remote)? {
        repo.merge_notes(&theirs, &settled_by_others(repo, remote)?)?;
    }
    if let Some(tip) = repo.arrived_notes()? {
        Store::new(&repo.state_dir()).outdate_searches()?;
        repo.mark_notes_as_seen(&tip)?;
    }
    Ok(())
}

/// The commits whose note this remote may not replace. Among remotes of one rank, the version that came first stays.
fn settled_by_others(repo: &Repo, remote: &Remote) -> Result<BTreeSet<CommitId>> {
    let rank = |name: &str| LEADING_REMOTES.iter().position(|leading| *leading == name);
    let mut settled = BTreeSet::new();
    let names = repo.git().arg("remote").text()?;
    for other in names.lines().filter(|other| *other != remote.name && rank(other) >= rank(&remote.name)) {
        let mut notes = repo.notes_of(other)?;
        if rank(other) == rank(&remote.name) {
            let fetched = repo.fetched_notes()?;
            notes.retain(|commit, blob| fetched.get(commit) == Some(blob));
        }
        settled.extend(notes.into_keys());
    }
    Ok(settled)
}

/// For a command that can do with what this clone has. A remote that fails is a warning.
///
/// `logged_in` gives the named remote with a further login. It is asked only if git's own was refused.
pub fn fetch_from_all(
    repo: &Repo,
    checkout: &Path,
    logged_in: &dyn Fn(&str) -> Option<Remote>,
    progress: &dyn Progress,
) -> Result<()> {
    let branches = remote_branches(repo)?;
    let mut has_all = true;
    for name in repo.git_in(checkout).arg("remote").text()?.lines() {
        let mut fetched = fetch(repo, &Remote::new(name, checkout));
        if fetched.as_ref().is_err_and(|err| err.kind == Kind::ForgeLoggedOut)
            && let Some(remote) = logged_in(name)
        {
            fetched = fetch(repo, &remote);
        }
        match fetched {
            Err(err) if err.kind == Kind::Interrupted => return Err(err),
            Err(err) => {
                progress.warn(&format!("the receipts of {name} were not fetched: {err}"));
                has_all = false;
            }
            Ok(()) => {}
        }
    }
    if has_all && let Err(err) = files::write(&repo.state_dir().join(FETCHED_FILE), branches) {
        tracing::debug!("receipts will be fetched again: {err}");
    }
    Ok(())
}

/// Whether commits have come from a remote since [`fetch_from_all`] last went through.
pub fn may_be_behind(repo: &Repo) -> Result<bool> {
    Ok(std::fs::read_to_string(repo.state_dir().join(FETCHED_FILE)).ok() != Some(remote_branches(repo)?))
}

fn remote_branches(repo: &Repo) -> Result<String> {
    Ok(text::digest(text::join(repo.refs(&["refs/remotes"])?.into_iter().map(|(_, tip)| tip))))
}

/// Receipts that the user has fetched by hand may be of commits that were searched before. It waits for no writer.
pub fn notice_arrivals(repo: &Repo, store: &Store) -> Result<()> {
    match repo.arrived_notes()? {
        Some(tip) if store.outdate_searches_if_free()? => repo.mark_notes_as_seen(&tip),
        _ => Ok(()),
    }
}

/// Adds the receipts of these commits, and no others, to the remote's. It pushes nothing if they are there already.
pub fn push(repo: &Repo, remote: &Remote, commits: &[CommitId]) -> Result<()> {
    let _lock = Lock::wait(&repo.lock_file(LOCK))?;
    let mut ours = repo.notes()?;
    ours.retain(|commit, _| commits.contains(commit));
    if ours.is_empty() {
        return Ok(());
    }
    let fetched = repo.fetched_notes()?;
    for _ in 0..TRIES {
        let theirs = repo.download_notes(remote)?;
        let before = repo.notes_at(theirs.as_ref())?;
        let mut notes = before.clone();
        for (commit, blob) in &ours {
            // The remote's may be a later version of one that this clone has only fetched.
            if fetched.get(commit) != Some(blob) || !before.contains_key(commit) {
                notes.insert(commit.clone(), blob.clone());
            }
        }
        if notes == before {
            return Ok(());
        }
        // Its only parent is the remote's tip, so none of this clone's other notes goes along.
        let new = repo.commit_notes(&notes, &Vec::from_iter(&theirs))?;
        match repo.push(remote, &Push { name: NOTES_REF, old: theirs.as_ref(), new: Some(&new), options: &[] })? {
            Pushed::Done(_) => return Ok(()),
            Pushed::Stale => {}
            Pushed::Rejected(err) => return Err(err),
        }
    }
    let message = format!("the receipts on {} kept changing while ours were added", remote.name);
    Err(Error::new(Kind::PushRejected, message, "run this again"))
}
