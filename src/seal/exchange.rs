//! Carries receipts between this clone and a remote.

use std::path::Path;

use crate::git::{NOTES_REF, Push, Pushed, Remote, Repo};
use crate::model::CommitId;
use crate::store::Store;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::sys::progress::Progress;

/// One exchange at a time in a clone, since all use one ref for the remote's notes.
const LOCK: &str = "receipts";
/// Each lost race is another clone's push that went through.
const TRIES: usize = 20;

/// Adds the remote's receipts to this clone's. None of ours is lost or changed.
pub fn fetch(repo: &Repo, remote: &Remote) -> Result<()> {
    let _lock = Lock::wait(&repo.lock_file(LOCK))?;
    if let Some(theirs) = repo.download_notes(remote)? {
        repo.merge_notes(&theirs)?;
    }
    if let Some(tip) = repo.arrived_notes()? {
        Store::new(&repo.state_dir()).outdate_searches()?;
        repo.mark_notes_as_seen(&tip)?;
    }
    Ok(())
}

/// For a command that can do with what this clone has. A remote that fails is a warning.
pub fn fetch_from_all(repo: &Repo, checkout: &Path, progress: &dyn Progress) -> Result<()> {
    for name in repo.git_in(checkout).arg("remote").text()?.lines() {
        match fetch(repo, &Remote::new(name, checkout)) {
            Err(err) if err.kind == Kind::Interrupted => return Err(err),
            Err(err) => progress.warn(&format!("the receipts of {name} were not fetched: {err}")),
            Ok(()) => {}
        }
    }
    Ok(())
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
    let mut theirs = repo.download_notes(remote)?;
    for _ in 0..TRIES {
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
        let refusal = match push_notes(repo, remote, theirs.as_ref(), &new)? {
            Pushed::Done(_) => return Ok(()),
            Pushed::Stale => None,
            Pushed::Rejected(err) => Some(err),
        };
        // A race that is lost on the server itself comes back as a rejection.
        let tried = std::mem::replace(&mut theirs, repo.download_notes(remote)?);
        if let Some(err) = refusal.filter(|_| theirs == tried) {
            return Err(err);
        }
    }
    let message = format!("the receipts on {} kept changing while ours were added", remote.name);
    Err(Error::new(Kind::PushRejected, message, "run this again"))
}

/// Where the user's refspec fetches notes onto their own, git moves the local notes to what was pushed.
fn push_notes(repo: &Repo, remote: &Remote, old: Option<&CommitId>, new: &CommitId) -> Result<Pushed> {
    let local = repo.ref_target(NOTES_REF)?;
    let pushed = repo.push(remote, &Push { name: NOTES_REF, old, new: Some(new), options: &[] });
    if let Some(local) = &local {
        repo.restore_notes(local)?;
    }
    pushed
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::git::{Git, git_program};
    use crate::sys::files;

    struct Team(tempfile::TempDir);

    struct Member {
        repo: Repo,
        origin: Remote,
    }

    impl Team {
        fn new() -> Self {
            let team = Self(tempfile::tempdir().unwrap());
            team.git(&["init", "-q", "--bare", "hub"]);
            team
        }

        fn git(&self, arguments: &[&str]) {
            let git = Git::new(&git_program().unwrap(), self.0.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
            git.args(arguments).run().unwrap();
        }

        fn hub(&self) -> Repo {
            Repo::discover(&self.0.path().join("hub")).unwrap()
        }

        fn member(&self, name: &str) -> Member {
            self.git(&["clone", "-q", "hub", name]);
            let folder = self.0.path().join(name);
            Member { repo: Repo::discover(&folder).unwrap(), origin: Remote::new("origin", &folder) }
        }
    }

    impl Member {
        fn write(&self, number: u32, note: &str) {
            self.repo.write_note(&commit(number), note).unwrap();
        }

        fn publish(&self, number: u32, note: &str) {
            self.write(number, note);
            push(&self.repo, &self.origin, &[commit(number)]).unwrap();
        }

        fn fetch(&self) {
            fetch(&self.repo, &self.origin).unwrap();
        }
    }

    /// A note needs no commit behind it.
    fn commit(number: u32) -> CommitId {
        format!("{number:a<40}").into()
    }

    fn texts(repo: &Repo) -> String {
        let notes = repo.notes().unwrap();
        let texts: Vec<_> = notes.keys().map(|commit| repo.note(commit).unwrap().unwrap()).collect();
        texts.join(" ")
    }

    #[test]
    fn no_other_receipt_leaves_the_clone() {
        let team = Team::new();
        let ada = team.member("ada");
        ada.write(1, "private");
        ada.publish(2, "public");
        let private = ada.repo.notes().unwrap().remove(&commit(1)).unwrap();
        assert_eq!(texts(&team.hub()), "public");
        assert!(team.hub().blob(&private).is_err());
    }

    #[test]
    fn a_changed_receipt_replaces_the_remotes() {
        let team = Team::new();
        let ada = team.member("ada");
        ada.publish(1, "sealed");
        ada.publish(1, "reviewed");
        assert_eq!(texts(&team.hub()), "reviewed");
    }

    #[test]
    fn a_second_push_moves_nothing() {
        let team = Team::new();
        let ada = team.member("ada");
        ada.publish(1, "sealed");
        let tip = team.hub().ref_target(NOTES_REF).unwrap();
        ada.publish(1, "sealed");
        assert_eq!(team.hub().ref_target(NOTES_REF).unwrap(), tip);
    }

    #[test]
    fn clones_that_push_at_once_lose_nothing() {
        let team = Team::new();
        let members: Vec<_> = (1..=5).map(|number| (number, team.member(&format!("clone-{number}")))).collect();
        std::thread::scope(|threads| {
            for (number, member) in &members {
                threads.spawn(move || member.publish(*number, &number.to_string()));
            }
        });
        assert_eq!(texts(&team.hub()), "1 2 3 4 5");
    }

    #[test]
    fn a_server_that_refuses_is_an_error() {
        let team = Team::new();
        let ada = team.member("ada");
        let hook = team.hub().common_dir.join("hooks/pre-receive");
        files::write(&hook, "#!/bin/sh\nexit 1\n").unwrap();
        std::fs::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();
        ada.write(1, "sealed");
        assert_eq!(push(&ada.repo, &ada.origin, &[commit(1)]).unwrap_err().kind, Kind::PushRejected);
    }

    #[test]
    fn a_fetch_adds_theirs_and_changes_none_of_ours() {
        let team = Team::new();
        let [ada, ben] = ["ada", "ben"].map(|name| team.member(name));
        ada.publish(1, "ada's");
        ada.fetch();
        ben.publish(1, "forged");
        ben.publish(2, "ben's");
        ada.fetch();
        assert_eq!(texts(&ada.repo), "ada's ben's");
    }

    #[test]
    fn a_fetched_receipt_follows_its_author() {
        let team = Team::new();
        let [ada, ben] = ["ada", "ben"].map(|name| team.member(name));
        ada.publish(1, "sealed");
        ben.fetch();
        ada.publish(1, "reviewed");
        push(&ben.repo, &ben.origin, &[commit(1)]).unwrap();
        ben.fetch();
        assert_eq!(texts(&ben.repo), "reviewed");
    }

    #[test]
    fn a_fetched_receipt_is_not_ours() {
        let team = Team::new();
        let [ada, ben] = ["ada", "ben"].map(|name| team.member(name));
        ada.publish(1, "ada's");
        ben.write(2, "ben's");
        ben.fetch();
        assert_eq!([1, 2].map(|number| ben.repo.has_own_note(&commit(number)).unwrap()), [false, true]);
    }

    #[test]
    fn a_refspec_for_notes_costs_no_local_receipt() {
        let team = Team::new();
        let ada = team.member("ada");
        team.git(&["-C", "ada", "config", "--add", "remote.origin.fetch", "+refs/notes/*:refs/notes/*"]);
        ada.write(1, "private");
        ada.publish(2, "public");
        assert_eq!(texts(&ada.repo), "private public");
    }

    #[test]
    fn the_locks_of_a_killed_fetch_are_cleared() {
        let team = Team::new();
        let [ada, ben] = ["ada", "ben"].map(|name| team.member(name));
        ada.publish(1, "sealed");
        files::write(&ben.repo.common_dir.join("refs/dual-receipts/remote.lock"), "").unwrap();
        ben.fetch();
        assert_eq!(texts(&ben.repo), "sealed");
    }
}
