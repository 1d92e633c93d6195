//! Why a fact may no longer hold: its files are gone, or much changed. A doubt only flags a fact.

use std::collections::HashMap;
use std::path::Path;

use super::lint::Fault;
use super::{Document, Item};
use crate::git::Repo;
use crate::model::Scope;
use crate::sys::error::Result;

/// The day on which `think` called a fact stale. Confirming the fact removes it.
pub const STALE_TAG: &str = "stale";
const STALE: &str = "a review called it stale";
const GONE: &str = "its files are gone";
/// Files are much changed when the lines added and removed come to this share of the lines that they had.
const MUCH: f32 = 0.5;

/// Cheap enough for every route: it looks only for the files and folders that the patterns start with.
pub fn at_a_glance(item: &Item, home: &Path) -> Option<&'static str> {
    if item.tag(STALE_TAG).is_some() {
        return Some(STALE);
    }
    let roots = Scope::try_from(item.all("path")).ok()?.roots();
    let are_gone = !roots.is_empty() && !roots.iter().any(|root| home.join(root).exists());
    are_gone.then_some(GONE)
}

/// Each pattern that matches no file, or whose files are much changed since the fact was last verified.
pub(super) fn about_paths(document: &Document, repo: &Repo, home: &Path) -> Result<Vec<Fault>> {
    if document.items().all(|item| item.tag("path").is_none()) {
        return Ok(Vec::new());
    }
    let head = repo.head_of(home)?;
    let has_files = |pattern: &str| {
        let is_tracked = |scope: Scope| {
            let matcher = scope.matcher();
            repo.files(&head, &scope.roots()).is_ok_and(|files| files.iter().any(|file| matcher.covers(file)))
        };
        home.join(pattern).exists() || Scope::try_from(vec![pattern.to_owned()]).is_ok_and(is_tracked)
    };
    let mut found = HashMap::new();
    let mut changed = HashMap::new();
    let mut faults = Vec::new();
    for (line, item) in document.numbered_items().filter(|(_, item)| item.is_live()) {
        for pattern in item.all("path") {
            if !*found.entry(pattern.clone()).or_insert_with(|| has_files(&pattern)) {
                faults.push(Fault::new("path-missing", line, &format!("no file matches {pattern}")));
                continue;
            }
            let Some(day) = item.date("last_verified") else { continue };
            let is_much = || repo.share_changed_after(&head, &pattern, day).is_ok_and(|share| share >= MUCH);
            if *changed.entry((pattern.clone(), day)).or_insert_with(is_much) {
                let message = format!(
                    "{pattern} changed a lot since {day}; if the fact still holds, run `git dual memory confirm {}`",
                    item.id()
                );
                faults.push(Fault::new("path-changed", line, &message));
            }
        }
    }
    Ok(faults)
}
