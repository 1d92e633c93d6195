//! The guard's third layer: the repository's state before and after, compared. It never reverts anything.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::global_config;
use crate::error::Result;
use crate::gate::{Finding, Rule};
use crate::repo::{Checkout, Repo, Slot};
use crate::{files, text};

/// Other runs of the tool move these at any time.
const OWN_REFS: &[&str] = &["refs/dual/", "refs/notes/dual", "refs/heads/dual/"];

#[derive(Clone, Copy)]
pub enum Worker<'a> {
    InSlot(&'a Slot<'a>),
    InPlace,
    /// Its worktree is reset after each run, so only what lies outside matters.
    Gate,
}

pub struct Watched<'a> {
    pub repo: &'a Repo,
    pub home: &'a Path,
    pub worker: Worker<'a>,
    /// Picks checkouts that need no look.
    pub skip: &'a dyn Fn(&Path) -> bool,
    /// The tool's folders, relative to the home checkout.
    pub own_folders: &'a [PathBuf],
}

/// Fingerprints by a name that a person can read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    /// What only the agent has any business with.
    worktree: BTreeMap<String, String>,
    /// What the user may change meanwhile.
    outside: BTreeMap<String, String>,
    /// The tool's own files, while an agent works beside them in the home checkout.
    protected: BTreeMap<String, String>,
}

impl Watch {
    pub fn take(watched: &Watched) -> Result<Self> {
        let repo = watched.repo;
        let slot = if let Worker::InSlot(slot) = watched.worker { Some(slot) } else { None };
        let mut watch = Self { worktree: slot.map(Slot::git_state).unwrap_or_default(), ..Self::default() };
        let refs = repo.refs(&[])?.into_iter().filter(|(name, _)| !OWN_REFS.iter().any(|own| name.starts_with(own)));
        watch.outside.extend(refs.map(|(name, oid)| (name, oid.to_string())));

        let settings = ["config", "info/exclude", "info/attributes"].map(|name| repo.common_dir.join(name));
        for file in settings.into_iter().chain(global_config()).chain(files::children(&repo.hooks_dir(watched.home)?)) {
            watch.outside.insert(file.display().to_string(), stamp(&file));
        }
        let is_in_use = |path: &Path| slot.is_some_and(|slot| slot.path == path);
        for checkout in repo.checkouts()?.iter().filter(|c| !is_in_use(&c.path) && !(watched.skip)(&c.path)) {
            watch.look_at(checkout, watched);
        }
        Ok(watch)
    }

    /// A checkout that git cannot read shows as one with no changes.
    fn look_at(&mut self, checkout: &Checkout, watched: &Watched) {
        let head = checkout.branch.clone().or_else(|| Some(watched.repo.head_of(&checkout.path).ok()?.to_string()));
        self.outside.insert(format!("HEAD of {}", checkout.path.display()), head.unwrap_or_default());
        let in_place = matches!(watched.worker, Worker::InPlace) && checkout.path == watched.home;
        for (path, status) in watched.repo.uncommitted(&checkout.path).unwrap_or_default() {
            let file = checkout.path.join(&path);
            let fingerprint = format!("{status} {}", stamp(&file));
            if !in_place {
                self.outside.insert(file.display().to_string(), fingerprint);
            } else if watched.own_folders.iter().any(|folder| path.starts_with(folder)) {
                self.protected.insert(path.display().to_string(), stamp(&file));
            } else if !status.starts_with([' ', '?']) {
                self.outside.insert(format!("the staged {}", path.display()), String::new());
            }
        }
    }

    pub fn compare(&self, after: &Self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some(what) = differences(&self.worktree, &after.worktree) {
            let advice = "Do not change anything with git. It has been put back and your files are kept: \
                          check that they are as you meant them, then report again.";
            findings.push(Finding::new(Rule::GIT_TOUCHED, format!("git was used around the guard: {what}"), advice));
        }
        if let Some(what) = differences(&self.protected, &after.protected) {
            let message = format!("changed in the checkout while the agent was at work: {what}");
            findings.push(Finding::new(Rule::PROTECTED_PATH, message, "If you changed these, put them back."));
        }
        findings.extend(self.outside_changes(after, "the agent"));
        findings
    }

    pub fn outside_changes(&self, after: &Self, worker: &str) -> Option<Finding> {
        let what = differences(&self.outside, &after.outside)?;
        let message = format!("changed outside the worktree while {worker} was at work, and left as it is: {what}");
        Some(Finding::new(Rule::OUTSIDE_CHANGE, message, "Change nothing outside your worktree."))
    }

    pub fn worktree_differs(&self, after: &Self) -> bool {
        self.worktree != after.worktree
    }
}

fn differences(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> Option<String> {
    let names: BTreeSet<_> =
        before.keys().chain(after.keys()).filter(|name| before.get(*name) != after.get(*name)).collect();
    (!names.is_empty()).then(|| text::some_of(names, 10))
}

fn stamp(file: &Path) -> String {
    let describe =
        |data: std::fs::Metadata| format!("{} {} {}.{}", data.mode(), data.len(), data.mtime(), data.mtime_nsec());
    file.symlink_metadata().map(describe).unwrap_or_default()
}
