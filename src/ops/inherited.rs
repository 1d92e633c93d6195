//! The checks of other packages that a package must not break.
//!
//! They run whenever its tree is judged, so a broken one goes back as a correction and never reaches the branch.

use std::collections::BTreeSet;

use super::Context;
use super::package_worktree::base_of;
use crate::config::Policy;
use crate::exec::Command;
use crate::model::Id;
use crate::store::Package;
use crate::store::package::ID_TRAILER;
use crate::sys::error::Result;

/// Those of all that it builds on, and of all that have landed in its base since it was planned. Each comes once.
pub fn checks(context: &Context, policy: &Policy, package: &Package) -> Result<Vec<Command>> {
    if package.brief.scope.is_read_only() {
        return Ok(Vec::new());
    }
    let mut checks = Vec::new();
    for other in companions(context, package)? {
        for text in Command::check_texts(&other.brief, policy) {
            match Command::check(&text, policy) {
                Ok(check) => checks.push(Command { inherited_from: Some(other.id()), ..check }),
                Err(fault) => context.progress.warn(&format!("{} {fault}, so it does not run again", other.id())),
            }
        }
    }
    let mut distinct = Vec::new();
    Command::add_new(&mut distinct, checks);
    Ok(distinct)
}

/// Only packages whose work is in its base.
fn companions(context: &Context, package: &Package) -> Result<Vec<Package>> {
    let record = &package.record;
    let mut open = landed_since_planning(context, package)?;
    open.extend(&record.inherited);
    open.extend(record.built_on.keys());
    open.extend(&package.brief.depends_on);

    let mut catalog = context.catalog();
    let mut seen = BTreeSet::from([package.id()]);
    let mut found = Vec::new();
    while let Some(id) = open.pop() {
        if seen.insert(id)
            && let Some(other) = catalog.find(id)?
        {
            open.extend(&other.brief.depends_on);
            if other.landed.is_some() || record.built_on.contains_key(&id) {
                found.push(other);
            }
        }
    }
    found.sort_by_key(Package::id);
    Ok(found)
}

fn landed_since_planning(context: &Context, package: &Package) -> Result<Vec<Id>> {
    let repo = &context.repo;
    let record = &package.record;
    let base = base_of(record)?;
    let since = match &record.planned_on {
        Some(commit) if repo.has_tree(commit) => commit.clone(),
        _ => repo.before_landings(&record.target, base),
    };
    if since == *base || !repo.has_tree(&since) {
        return Ok(Vec::new());
    }
    Ok(repo.trailers(ID_TRAILER, Some(&since), base)?.iter().filter_map(|(id, _)| id.parse().ok()).collect())
}
