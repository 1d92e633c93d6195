//! Names seals that cannot both be merged, since a user may merge their branches without `land`.

use std::collections::BTreeMap;

use super::Context;
use super::base::replay;
use crate::model::{Change, CommitId, Id, Seal};
use crate::store::{Package, Packages};
use crate::sys::error::Result;
use crate::text;

/// The seals that wait to land on the package's target, and that conflict with `seal`.
pub fn find(context: &Context, package: &Package, seal: &Seal) -> Result<BTreeMap<Id, CommitId>> {
    let repo = &context.repo;
    let changed = repo.changes(&seal.base, &seal.tree)?;
    let mut conflicts = BTreeMap::new();
    for (id, _) in context.store.unlanded(context.config.target.as_deref())? {
        if id == package.id() || package.record.work.built_on.contains_key(&id) {
            continue;
        }
        let Some(record) = context.store.record(id)? else { continue };
        let is_a_rival = context.config.target.is_some() || record.target == package.record.target;
        let Some(other) = record.life.seal().filter(|other| is_a_rival && repo.has_tree(&other.commit)) else {
            continue;
        };
        let is_changed_here = |theirs: &Change| {
            changed.iter().any(|ours| ours.path.starts_with(&theirs.path) || theirs.path.starts_with(&ours.path))
        };
        if !repo.changes(&other.base, &other.tree)?.iter().any(is_changed_here) {
            continue;
        }
        let merged = replay(context, &other.base, &other.tree, &seal.commit)?;
        if !merged.conflicts.is_empty() {
            let paths = text::some_of(merged.conflicts.iter().map(|path| path.display()), 5);
            context.progress.warn(&format!("the seals of {} and {id} conflict in {paths}; {ADVICE}", package.id()));
            conflicts.insert(id, other.commit.clone());
        }
    }
    Ok(conflicts)
}

const ADVICE: &str = "`git dual land` sends the later one back for a correction";

/// `None` once the package has landed, or the others have lost those seals.
pub fn describe(package: &Package, packages: &Packages) -> Option<String> {
    let still_has = |id: &Id, commit: &CommitId| {
        packages.get(id).and_then(|other| other.record.life.seal()).is_some_and(|seal| seal.commit == *commit)
    };
    let conflicts = package.record.work.conflicts_with.iter().filter(|(id, commit)| still_has(id, commit));
    let others = text::join(conflicts.map(|(id, _)| id));
    (package.awaits_landing() && package.open_submission().is_none() && !others.is_empty())
        .then(|| format!("its seal conflicts with that of {others}; {ADVICE}"))
}
