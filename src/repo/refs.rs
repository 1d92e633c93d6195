//! Refs and notes. A ref moves only by compare-and-swap, so nothing that someone else put there is overwritten.

use std::path::Path;
use std::time::{Duration, Instant};

use super::objects::as_tool;
use super::{Oid, Repo};
use crate::error::Result;
use crate::files;

const NOTES: &str = "--ref=refs/notes/dual";
const OWN: [&str; 3] = ["refs/dual", "refs/notes/dual", "refs/heads/dual"];
const STALE: Duration = Duration::from_secs(2);

impl Repo {
    pub fn branch_tip(&self, branch: &str) -> Result<Option<Oid>> {
        let name = format!("refs/heads/{branch}");
        let by_gix = || {
            let repo = self.objects.as_ref().filter(|_| !self.has_reftable())?.to_thread_local();
            match repo.try_find_reference(name.as_str()).ok()? {
                None => Some(None),
                Some(found) => {
                    Some(Some(found.try_id().filter(|_| found.name().as_bstr() == name.as_str())?.to_string().into()))
                }
            }
        };
        let by_git = || Ok(self.refs(&[&name])?.into_iter().find(|(found, _)| *found == name).map(|(_, oid)| oid));
        by_gix().map_or_else(by_git, Ok)
    }

    /// The refs at or below each prefix; all of them for no prefix.
    pub fn refs(&self, prefixes: &[&str]) -> Result<Vec<(String, Oid)>> {
        let listing = self.git().args(["for-each-ref", "--format=%(objectname) %(refname)"]).args(prefixes).text()?;
        let pairs = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs.map(|(oid, name)| (name.to_owned(), oid.to_owned().into())).collect())
    }

    /// With no `old`, the ref must not exist.
    pub(super) fn move_ref(&self, name: &str, old: Option<&Oid>, new: &Oid, why: &str) -> Result<()> {
        self.git().tied().args(["update-ref", "-m", why, name, new.as_str(), old.map_or("", Oid::as_str)]).run()
    }

    /// Moves the branch of a package's seal.
    pub fn move_own_branch(&self, branch: &str, old: Option<&Oid>, new: &Oid) -> Result<()> {
        let (_turn, name) = (self.lock()?, format!("refs/heads/{branch}"));
        self.clear_stale_lock(&self.common_dir.join(&name))?;
        self.move_ref(&name, old, new, "git dual: seal")
    }

    /// Git holds a ref's lock for a moment, so one that stays was left by a kill. Only for refs that we were writing.
    pub(super) fn clear_stale_lock(&self, file: &Path) -> Result<()> {
        let (lock, started) = (file.with_added_extension("lock"), Instant::now());
        let first = files::stamp(&lock);
        while !first.is_empty() && files::stamp(&lock) == first {
            if started.elapsed() > STALE {
                return files::remove(&lock);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Every ref but the tool's own, which other runs move at any time.
    pub fn users_refs(&self) -> Result<Vec<(String, Oid)>> {
        // Before 2.42 git cannot leave them out itself.
        let mut refs = self
            .refs(&OWN.map(|own| format!("--exclude={own}")).each_ref().map(String::as_str))
            .or_else(|_| self.refs(&[]))?;
        refs.retain(|(name, _)| !OWN.iter().any(|own| Path::new(name).starts_with(own)));
        Ok(refs)
    }

    /// Keeps a commit under `refs/dual/<owner>/`, and returns its number there.
    pub fn keep(&self, owner: &str, commit: &Oid) -> Result<u32> {
        let _turn = self.lock()?;
        let prefix = format!("refs/dual/{owner}/");
        let taken = self.refs(&[&prefix])?;
        let last = taken.iter().filter_map(|(name, _)| name.strip_prefix(&prefix)?.parse::<u32>().ok()).max();
        let number = last.unwrap_or(0).saturating_add(1);
        self.clear_stale_lock(&self.common_dir.join(format!("{prefix}{number}")))?;
        self.move_ref(&format!("{prefix}{number}"), None, commit, "git dual: keep")?;
        Ok(number)
    }

    /// Keeps `git gc` from the tree that work in place is compared with.
    pub fn hold_checkout(&self, owner: &str, tree: &Oid) -> Result<()> {
        let (_turn, name) = (self.lock()?, format!("refs/dual/checkout/{owner}"));
        self.clear_stale_lock(&self.common_dir.join(&name))?;
        self.git()
            .tied()
            .args(["update-ref", &name])
            .arg(self.record_commit(tree, None, "The checkout, as last seen")?)
            .run()
    }

    /// Whether a branch, a tag or one of the tool's refs has this commit.
    pub fn is_kept(&self, commit: &Oid) -> Result<bool> {
        let keepers = ["--not", "--branches", "--tags", "--remotes", "--glob=refs/dual"];
        Ok(self.git().args(["rev-list", "-1", commit.as_str()]).args(keepers).text()?.is_empty())
    }

    pub fn write_note(&self, commit: &Oid, note: &str) -> Result<()> {
        let _turn = self.lock()?;
        self.clear_stale_lock(&self.common_dir.join("refs/notes/dual"))?;
        as_tool(self.git()).tied().args(["notes", NOTES, "add", "-f", "-F", "-"]).arg(commit).input(note).run()
    }

    pub fn note(&self, commit: &Oid) -> Result<Option<String>> {
        self.git().args(["notes", NOTES, "show"]).arg(commit).answer()
    }
}
