//! Refs and notes. A ref moves only by compare-and-swap, so nothing that someone else put there is overwritten.

use super::objects::as_tool;
use super::{Oid, Repo};
use crate::error::Result;

const NOTES: &str = "--ref=refs/notes/dual";

impl Repo {
    pub fn branch_tip(&self, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        Ok(self.refs(&[&name])?.into_iter().find(|(found, _)| *found == name).map(|(_, oid)| oid))
    }

    /// The refs at or below each prefix; all of them for no prefix.
    pub fn refs(&self, prefixes: &[&str]) -> Result<Vec<(String, Oid)>> {
        let listing = self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]).args(prefixes).text()?;
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(oid, name)| (name.to_owned(), oid.to_owned().into())).collect())
    }

    /// With no `old`, the ref must not exist.
    pub fn move_ref(&self, name: &str, old: Option<&Oid>, new: &Oid, why: &str) -> Result<()> {
        self.git().args(["update-ref", "-m", why, name, new.as_str(), old.map_or("", Oid::as_str)]).run()
    }

    /// Keeps a commit under `refs/dual/<owner>/`, and returns its number there.
    pub fn keep(&self, owner: &str, commit: &Oid) -> Result<u32> {
        let _turn = self.lock()?;
        let prefix = format!("refs/dual/{owner}/");
        let taken = self.refs(&[&prefix])?;
        let last = taken.iter().filter_map(|(name, _)| name.strip_prefix(&prefix)?.parse::<u32>().ok()).max();
        let number = last.unwrap_or(0).saturating_add(1);
        self.move_ref(&format!("{prefix}{number}"), None, commit, "git dual: keep")?;
        Ok(number)
    }

    pub fn write_note(&self, commit: &Oid, note: &str) -> Result<()> {
        let _turn = self.lock()?;
        as_tool(self.git()).args(["notes", NOTES, "add", "-f", "-F", "-"]).arg(commit).input(note).run()
    }

    pub fn note(&self, commit: &Oid) -> Result<Option<String>> {
        self.git().args(["notes", NOTES, "show"]).arg(commit).answer()
    }
}
