//! The checks of other packages that a package must not break.
//!
//! They run whenever its tree is judged, so a broken one goes back as a correction and never reaches the branch.

use std::collections::BTreeSet;

use super::catalog::{self, Catalog};
use super::{Context, moved_checks};
use crate::config::Policy;
use crate::exec::Command;
use crate::model::{Finding, Id};
use crate::store::Package;
use crate::sys::error::Result;

#[derive(Default)]
pub struct Inherited {
    pub checks: Vec<Command>,
    /// A note for each test file that a check named and that the package removes.
    pub lapses: Vec<Finding>,
}

/// Those of all that it builds on, and of all that have landed in its base since it was planned. Each comes once.
pub fn of(context: &Context, policy: &Policy, package: &Package) -> Result<Inherited> {
    let mut all = Inherited::default();
    if package.brief.scope.is_read_only() {
        return Ok(all);
    }
    for other in companions(context, package)? {
        let own = checks_of(context, policy, &other);
        let followed = moved_checks::follow(context, policy, package, &other, own)?;
        Command::add_new(&mut all.checks, followed.checks);
        all.lapses.extend(followed.lapses);
    }
    Ok(all)
}

pub fn checks(context: &Context, policy: &Policy, package: &Package) -> Result<Vec<Command>> {
    of(context, policy, package).map(|inherited| inherited.checks)
}

/// One package's checks, as they run for another.
pub fn checks_of(context: &Context, policy: &Policy, package: &Package) -> Vec<Command> {
    let mut checks = Vec::new();
    for text in Command::check_texts(&package.brief, policy) {
        match Command::check(&text, policy) {
            Ok(check) => checks.push(Command { inherited_from: Some(package.id()), ..check }),
            Err(refused) => context.progress.warn(&format!("{} {refused}, so it does not run again", package.id())),
        }
    }
    checks
}

/// Only packages whose work is in its base.
fn companions(context: &Context, package: &Package) -> Result<Vec<Package>> {
    let record = &package.record;
    let mut open = landed_since_planning(context, package)?;
    open.extend(&record.work.inherited);
    open.extend(record.work.built_on.keys());
    open.extend(&package.brief.depends_on);

    let mut catalog = Catalog::new(context);
    let mut seen = BTreeSet::from([package.id()]);
    let mut found = Vec::new();
    while let Some(id) = open.pop() {
        if seen.insert(id)
            && let Some(other) = catalog.find(id)?
        {
            open.extend(&other.brief.depends_on);
            if other.landed().is_some() || record.work.built_on.contains_key(&id) {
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
    let base = record.base()?;
    let since = match &record.planned_on {
        Some(commit) if repo.has_tree(commit) => commit.clone(),
        _ => repo.before_landings(&record.target, base),
    };
    if since == *base || !repo.has_tree(&since) {
        return Ok(Vec::new());
    }
    catalog::landed_between(context, &since, base)
}
