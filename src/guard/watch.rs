//! The guard's third layer: the repository's state before and after, compared. It never reverts anything.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::global_config;
use crate::git::{Checkout, Repo, is_moved_by_submitting, linked_git_dir};
use crate::model::{Finding, GuardLevel, Rule};
use crate::sys::error::Result;
use crate::sys::files;
use crate::text;
use crate::worktree::PooledWorktree;

/// About 10,000 files. In a larger checkout that a namespace makes read-only, a look would cost much and find only the user.
const LARGE_INDEX: u64 = files::MIB;

#[derive(Clone, Copy)]
pub enum WatchedPlace<'a> {
    InPool(&'a PooledWorktree<'a>),
    InPlace,
    /// Its worktree is reset after each run, so only what lies outside matters.
    Gate,
}

pub struct Watched<'a> {
    pub repo: &'a Repo,
    pub home: &'a Path,
    pub worker: WatchedPlace<'a>,
    pub level: GuardLevel,
    /// The folder of the tool's own worktrees.
    pub pool: &'a Path,
    /// For one of those that nobody should be changing, a text that stays the same until the tool uses it again.
    pub at_rest: &'a dyn Fn(&Path) -> Option<String>,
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
    /// The pool's other worktrees, by their state. One that was in use meanwhile is not compared.
    resting: BTreeMap<String, BTreeMap<String, String>>,
    /// The tool's own files, while an agent works beside them in the home checkout.
    protected: BTreeMap<String, String>,
    /// The base is tested meanwhile with no more of a fence, so a change outside need not be the agent's.
    pub is_beside_the_base: bool,
}

impl Watch {
    pub fn take(watched: &Watched) -> Result<Self> {
        let repo = watched.repo;
        let pooled = if let WatchedPlace::InPool(pooled) = watched.worker { Some(pooled) } else { None };
        let worktree =
            pooled.map(|pooled| pooled.git_state(watched.level != GuardLevel::Namespace)).unwrap_or_default();
        let mut watch = Self { worktree, ..Self::default() };
        let _still = repo.block_landings()?;
        let has_copied_tags = repo.mark_of_copied_tags().exists();
        if has_copied_tags {
            watch.outside.insert(repo.mark_of_copied_tags().display().to_string(), String::new());
        }
        let is_the_tools =
            |name: &str| is_moved_by_submitting(name) || (has_copied_tags && name.starts_with("refs/tags/"));
        for (name, tip) in repo.users_refs()?.into_iter().filter(|(name, _)| !is_the_tools(name)) {
            let unlanded = name.strip_prefix("refs/heads/").map(|branch| repo.before_landings(branch, &tip));
            watch.outside.insert(name, unlanded.unwrap_or(tip).to_string());
        }

        let settings = ["config", "info/exclude", "info/attributes"].map(|name| repo.common_dir.join(name));
        for file in settings.into_iter().chain(global_config()).chain(files::children(&repo.hooks_dir(watched.home)?)) {
            watch.outside.insert(file.display().to_string(), files::stamp(&file));
        }
        let is_in_use = |path: &Path| pooled.is_some_and(|pooled| pooled.path == path);
        for checkout in repo.checkouts()?.iter().filter(|checkout| !is_in_use(&checkout.path)) {
            if !checkout.path.starts_with(watched.pool) {
                watch.look_at(checkout, watched);
            } else if let Some(state) = (watched.at_rest)(&checkout.path) {
                let mut sibling = Self::default();
                sibling.look_at(checkout, watched);
                if (watched.at_rest)(&checkout.path).as_ref() == Some(&state) {
                    watch.resting.insert(state, sibling.outside);
                }
            }
        }
        Ok(watch)
    }

    /// A checkout that git cannot read shows as one with no changes.
    fn look_at(&mut self, checkout: &Checkout, watched: &Watched) {
        let head = checkout.branch.clone().or_else(|| Some(watched.repo.head_of(&checkout.path).ok()?.to_string()));
        self.outside.insert(format!("HEAD of {}", checkout.path.display()), head.unwrap_or_default());
        let in_place = matches!(watched.worker, WatchedPlace::InPlace) && checkout.path == watched.home;
        let index = linked_git_dir(&checkout.path).and_then(|git_dir| git_dir.join("index").metadata().ok());
        if watched.level == GuardLevel::Namespace && index.is_some_and(|index| index.len() > LARGE_INDEX) {
            return;
        }
        let fenced_off = if watched.level == GuardLevel::Namespace { watched.own_folders } else { &[] };
        for (path, status) in watched.repo.uncommitted(&checkout.path, fenced_off).unwrap_or_default() {
            let file = checkout.path.join(&path);
            let fingerprint = format!("{status} {}", files::stamp(&file));
            if !in_place {
                self.outside.insert(file.display().to_string(), fingerprint);
            } else if watched.own_folders.iter().any(|folder| path.starts_with(folder)) {
                self.protected.insert(path.display().to_string(), files::stamp(&file));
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
            findings.push(Finding::new(
                Rule::GIT_TOUCHED,
                format!("git was used in a way that bypassed the guard: {what}"),
                advice,
            ));
        }
        if let Some(what) = differences(&self.protected, &after.protected) {
            let message = format!("changed in the checkout while the agent was at work: {what}");
            findings.push(Finding::new(Rule::PROTECTED_PATH, message, "If you changed these, put them back."));
        }
        let worker = if self.is_beside_the_base { "the agent or a gate on the base" } else { "the agent" };
        findings.extend(self.outside_changes(after, worker));
        findings
    }

    pub fn outside_changes(&self, after: &Self, worker: &str) -> Option<Finding> {
        let siblings = self.resting.iter().filter_map(|(state, before)| differences(before, after.resting.get(state)?));
        let what = differences(&self.outside, &after.outside)
            .into_iter()
            .chain(siblings)
            .reduce(|all, more| format!("{all}, {more}"))?;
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
