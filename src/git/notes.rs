//! The notes that hold receipts. Those that came from a remote are told from those that this clone wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::objects::as_tool;
use super::{Remote, Repo};
use crate::model::{Change, CommitId, Entry, EntryId};
use crate::sys::error::Result;
use crate::sys::files;
use crate::text;

pub const NOTES_REF: &str = "refs/notes/dual";
/// Notes too: a copy of each that a remote gave us. A note that differs from its copy here is this clone's own.
const FETCHED_REF: &str = "refs/dual-receipts/fetched";
/// Above this many notes, git too puts them into folders.
const MOST_IN_ONE_FOLDER: usize = 256;

/// For each commit, the blob of its note.
pub type Notes = BTreeMap<CommitId, EntryId>;

impl Repo {
    pub fn write_note(&self, commit: &CommitId, note: &str) -> Result<()> {
        let _lock = self.lock()?;
        self.clear_stale_lock(&self.common_dir.join(NOTES_REF))?;
        self.without_arrivals(|| {
            let add = as_tool(self.git()).tied().args(["notes", "--ref", NOTES_REF, "add", "-f", "-F", "-"]);
            add.arg(commit).input(note).run()
        })
    }

    pub fn note(&self, commit: &CommitId) -> Result<Option<String>> {
        self.git().args(["notes", "--ref", NOTES_REF, "show"]).arg(commit).answer()
    }

    /// Whether the commit has a note that no remote gave us.
    pub fn has_own_note(&self, commit: &CommitId) -> Result<bool> {
        let listed = self.git().args(["notes", "--ref", NOTES_REF, "list"]).arg(commit).answer()?;
        let Some(blob) = listed else { return Ok(false) };
        Ok(self.fetched_notes()?.get(commit).is_none_or(|fetched| fetched.as_str() != blob))
    }

    pub fn notes(&self) -> Result<Notes> {
        self.notes_at(self.ref_target(NOTES_REF)?.as_ref())
    }

    pub fn fetched_notes(&self) -> Result<Notes> {
        self.notes_at(self.ref_target(FETCHED_REF)?.as_ref())
    }

    /// Those that no remote gave us.
    pub fn own_notes(&self) -> Result<Notes> {
        let mut notes = self.notes()?;
        let fetched = self.fetched_notes()?;
        notes.retain(|commit, blob| fetched.get(commit) != Some(blob));
        Ok(notes)
    }

    /// A remote's notes, as they were last downloaded.
    pub fn notes_of(&self, remote: &str) -> Result<Notes> {
        self.notes_at(self.ref_target(&download_ref(remote))?.as_ref())
    }

    pub fn notes_at(&self, tip: Option<&CommitId>) -> Result<Notes> {
        let Some(tip) = tip else { return Ok(Notes::new()) };
        let note = |line: &Vec<u8>| {
            let (header, path) = str::from_utf8(line).ok()?.split_once('\t')?;
            let (_, blob) = header.split_once(" blob ")?;
            let commit = path.replace('/', "");
            let is_a_note = commit.len() == blob.len() && super::is_object_id(&commit);
            is_a_note.then(|| (commit.into(), blob.to_owned().into()))
        };
        Ok(self.git().args(["ls-tree", "-r", "-z"]).arg(tip).fields()?.iter().filter_map(note).collect())
    }

    /// A commit that holds exactly these notes. No ref moves.
    pub fn commit_notes(&self, notes: &Notes, parents: &[&CommitId]) -> Result<CommitId> {
        let file = |(commit, blob): (&CommitId, &EntryId)| {
            let (folder, name) = commit.as_str().split_at(if notes.len() > MOST_IN_ONE_FOLDER { 2 } else { 0 });
            let entry = Entry { mode: 0o100_644, oid: blob.clone() };
            Change { path: PathBuf::from(folder).join(name), old: None, new: Some(entry) }
        };
        let tree = self.with(&self.empty_tree()?, &notes.iter().map(file).collect::<Vec<_>>())?;
        self.record_merge(&tree, parents, "Receipts")
    }

    /// The tip of the remote's notes, which this clone then has. Callers take turns.
    pub fn download_notes(&self, remote: &Remote) -> Result<Option<CommitId>> {
        let Some(tip) = self.remote_refs(remote, &[NOTES_REF.into()])?.remove(NOTES_REF) else { return Ok(None) };
        let copy = download_ref(&remote.name);
        if self.ref_target(&copy)?.as_ref() != Some(&tip) {
            self.clear_stale_lock(&self.common_dir.join(&copy))?;
            self.fetch(remote, &[(NOTES_REF.into(), copy.clone())])?;
            // A partial clone gets all the blobs of a diff in one fetch, and else would fetch each by itself.
            self.git().args(["diff-tree", "-r", "--shortstat"]).arg(self.empty_tree()?).arg(&copy).run()?;
        }
        self.ref_target(&copy)
    }

    /// Takes the notes of `theirs` that this clone lacks, and their versions of those that it has only fetched.
    ///
    /// The notes on the commits of `settled` keep their version.
    pub fn merge_notes(&self, theirs: &CommitId, settled: &BTreeSet<CommitId>) -> Result<()> {
        let _lock = self.lock()?;
        let ours = self.ref_target(NOTES_REF)?;
        let was_merged = ours.as_ref().map_or(Ok(false), |ours| self.is_ancestor(theirs, ours))?;
        let mut notes = self.notes_at(ours.as_ref())?;
        let mut fetched = self.fetched_notes()?;
        let offered = self.notes_at(Some(theirs))?;
        let mut has_news = false;
        for (commit, blob) in &offered {
            let is_taken = match notes.get(commit) {
                Some(known) => known != blob && fetched.get(commit) == Some(known) && !settled.contains(commit),
                // The user has removed it since.
                None if was_merged => false,
                None => true,
            };
            if is_taken {
                notes.insert(commit.clone(), blob.clone());
                fetched.insert(commit.clone(), blob.clone());
                has_news = true;
            }
        }
        if was_merged && !has_news {
            return Ok(());
        }
        // Their history stays in ours, so that a plain `git push` of the notes is a fast-forward.
        let is_behind = notes == offered && ours.as_ref().map_or(Ok(true), |ours| self.is_ancestor(ours, theirs))?;
        let parents: Vec<_> = ours.iter().chain([theirs]).collect();
        let merged = if is_behind { theirs.clone() } else { self.commit_notes(&notes, &parents)? };

        self.clear_stale_lock(&self.common_dir.join(NOTES_REF))?;
        let move_notes = || self.move_ref(NOTES_REF, ours.as_ref(), &merged, "git dual: fetch");
        if !has_news {
            return self.without_arrivals(move_notes);
        }
        // In this order, a kill leaves no note that is new to this clone looking like its own.
        self.clear_stale_lock(&self.common_dir.join(FETCHED_REF))?;
        let listed = self.commit_notes(&fetched, &[])?;
        self.move_ref(FETCHED_REF, self.ref_target(FETCHED_REF)?.as_ref(), &listed, "git dual: fetch")?;
        move_notes()
    }

    /// The tip of the notes, if something other than this clone's own writes has moved it since it was last marked.
    pub fn arrived_notes(&self) -> Result<Option<CommitId>> {
        Ok(self
            .ref_target(NOTES_REF)?
            .filter(|tip| std::fs::read_to_string(self.seen_notes_file()).ok().is_none_or(|seen| seen != tip.as_str())))
    }

    pub fn mark_notes_as_seen(&self, tip: &CommitId) -> Result<()> {
        files::write(&self.seen_notes_file(), tip.as_str())
    }

    /// Makes a change to the notes that [`Self::arrived_notes`] does not report.
    fn without_arrivals(&self, change: impl FnOnce() -> Result<()>) -> Result<()> {
        let was_seen = self.arrived_notes()?.is_none();
        change()?;
        match self.ref_target(NOTES_REF)? {
            Some(tip) if was_seen => self.mark_notes_as_seen(&tip),
            _ => Ok(()),
        }
    }

    fn seen_notes_file(&self) -> PathBuf {
        self.state_dir().join("receipts-seen")
    }
}

/// A remote's name need not be fit for a ref.
fn download_ref(remote: &str) -> String {
    format!("refs/dual-receipts/remotes/{}", &text::digest(remote)[..16])
}
