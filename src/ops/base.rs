//! The commit that a package starts from: its target plus the seals that it needs and that have not landed.

use std::collections::BTreeMap;

use super::Context;
use crate::config::CONFIG_FILE;
use crate::git::Merged;
use crate::lifecycle::Lane;
use crate::model::{CommitId, Finding, Id, Rule, TreeId};
use crate::store::Package;
use crate::store::package::{Packages, graph};
use crate::sys::error::{Error, Kind, Result};
use crate::text;

#[derive(Clone)]
pub struct Base {
    pub commit: CommitId,
    pub built_on: BTreeMap<Id, CommitId>,
}

/// All that `id` depends on, dependencies first. Each must be done.
pub fn finished_dependencies(packages: &Packages, id: Id) -> Result<Vec<&Package>> {
    let needs: Vec<_> =
        graph(packages).order_for([id])?.iter().filter(|need| **need != id).map(|need| &packages[need]).collect();
    match needs.iter().find(|need| need.lane() != Lane::Done) {
        None => Ok(needs),
        Some(need) => {
            let stopped = matches!(need.lane(), Lane::Blocked | Lane::Cancelled);
            let (state, verb) =
                if stopped { (need.lane().to_string(), "reopen") } else { ("not sealed".into(), "run") };
            let message = format!("{id} waits for {}, which is {state}", need.id());
            Err(Error::new(Kind::Waiting, message, format!("run `git dual {verb} {}`", need.id())))
        }
    }
}

/// `None` if the base that the package has already holds its dependencies as they are now, and it was not reopened.
pub fn fresh_base(context: &Context, packages: &Packages, package: &Package) -> Result<Option<Base>> {
    let needs = finished_dependencies(packages, package.id())?;
    let record = &package.record;
    // Files in the user's checkout, or in a person's hands, are not moved under them.
    let follows_the_target = record.life.wants_fresh_base() && !record.is_in_place() && !record.life.is_by_hand();
    if let Some(base) = &record.work.base
        && !follows_the_target
    {
        let seal_of = |id| packages.get(id).and_then(|need| need.record.life.seal()).map(|seal| &seal.commit);
        let mut current = record.work.built_on.iter().all(|(id, commit)| seal_of(id) == Some(commit));
        for need in needs.iter().filter(|need| !record.work.built_on.contains_key(&need.id())) {
            current &=
                need.landed().map_or(Ok(!need.awaits_landing()), |commit| context.repo.is_ancestor(commit, base))?;
        }
        if current {
            return Ok(None);
        }
    }

    let graph = graph(packages);
    let waiting_for_it = graph.dependants_of(package.id());
    let overlapping = packages.values().filter(|other| {
        other.awaits_landing()
            && other.record.target == record.target
            && other.brief.scope.overlaps(&package.brief.scope)
            && !waiting_for_it.contains(&other.id())
    });
    let wanted = graph.order_for(needs.iter().copied().chain(overlapping).map(Package::id))?;
    let wanted: Vec<_> = wanted.iter().map(|id| &packages[id]).filter(|need| need.id() != package.id()).collect();
    let base = stacked_on(context, package, &tip_to_build_on(context, package, &wanted)?, &wanted)?;
    let is_the_same = record.work.base.as_ref() == Some(&base.commit) && record.work.built_on == base.built_on;
    Ok((!is_the_same).then_some(base))
}

/// The remote's tip for work that is to be merged there, or that needs what only the remote has yet.
fn tip_to_build_on(context: &Context, package: &Package, needs: &[&Package]) -> Result<CommitId> {
    let local = target_tip(context, package)?;
    let Some(remote) = context.repo.mirrored_tip(&package.record.target)? else { return Ok(local) };
    let mut wants_the_remote = package.open_submission().is_some();
    for commit in needs.iter().filter_map(|need| need.landed()) {
        wants_the_remote |= !context.repo.is_ancestor(commit, &local)? && context.repo.is_ancestor(commit, &remote)?;
    }
    Ok(if wants_the_remote { remote } else { local })
}

/// `tip` with the unlanded seals among `needs` on top, in their order. One that stands elsewhere is copied.
pub fn stacked_on(context: &Context, package: &Package, tip: &CommitId, needs: &[&Package]) -> Result<Base> {
    let target = &package.record.target;
    let mut base = Base { commit: tip.clone(), built_on: BTreeMap::new() };
    for need in needs {
        let Some(seal) = need.record.life.seal() else { continue };
        if has_landed_on(context, need, target, tip)? {
            continue;
        }
        base.commit = if seal.base == base.commit {
            seal.commit.clone()
        } else {
            let merged = replay(context, &seal.base, &seal.tree, &base.commit)?;
            if !merged.conflicts.is_empty() {
                let message = format!("{} waits for {}, which conflicts with {target}", package.id(), need.id());
                let verb = if need.open_submission().is_some() { "sync" } else { "land" };
                let hint = format!("run `git dual {verb}`, which sends the conflict back for a correction");
                return Err(Error::new(Kind::Waiting, message, hint));
            }
            context.repo.record_commit(
                &merged.tree,
                Some(&base.commit),
                &format!("{}: {}\n\nA base for {}.", need.id(), need.brief.title, package.id()),
            )?
        };
        base.built_on.insert(need.id(), seal.commit.clone());
    }
    Ok(base)
}

/// The work that turned commit `base` into `tree`, on top of commit `onto`.
pub fn replay(context: &Context, base: &CommitId, tree: &TreeId, onto: &CommitId) -> Result<Merged> {
    context.repo.replay(&context.repo.tree_of(base)?, tree, &context.repo.tree_of(onto)?)
}

/// For work that was moved from the commit `old` onto the commit `new`.
pub fn conflict_findings(
    context: &Context,
    merged: &Merged,
    old: &CommitId,
    new: &CommitId,
    target: &str,
) -> Vec<Finding> {
    let advice = "Your files are now on top of that work. Merge the two here, and bring back nothing that it removed and that was not your own. If there are no conflict markers, one side deleted the file or it is binary, and you must choose.";
    let finding = |path: &std::path::PathBuf| {
        let mut message = format!("your change conflicts with newer work on {}", text::clip(target, 80));
        let commits = context.repo.subjects_of_changes_to(path, old, new).unwrap_or_default();
        if !commits.is_empty() {
            let quoted = commits.iter().map(|subject| format!("\"{}\"", text::clip(&text::one_line(subject), 100)));
            message += &format!(": {}", text::some_of(quoted, 5));
        }
        let subject = context.repo.entry(&merged.tree, path).ok().flatten().map(|entry| entry.oid.to_string());
        Finding { subject, ..Finding::new(Rule::MERGE_CONFLICT, message, advice).at(path) }
    };
    merged.conflicts.iter().map(finding).collect()
}

pub fn target_tip(context: &Context, package: &Package) -> Result<CommitId> {
    let id = package.id();
    let target = if package.record.target.is_empty() { &context.default_target()? } else { &package.record.target };
    context.repo.branch_tip(target)?.ok_or_else(|| {
        let hint = match &package.substitute_target {
            Some(other) => {
                format!("run `git dual reopen {id}` to land it on {other}, or set `target` in {CONFIG_FILE}")
            }
            None => format!("create it, or set `target` in {CONFIG_FILE}"),
        };
        Error::new(Kind::Waiting, format!("{id} is to land on the branch {target}, which does not exist"), hint)
    })
}

/// The branch may have had another name then, or have been merged into this one since.
pub fn has_landed_on(context: &Context, package: &Package, target: &str, tip: &CommitId) -> Result<bool> {
    match package.landed() {
        Some(commit) => Ok(package.record.target == target || context.repo.is_ancestor(commit, tip)?),
        None => Ok(false),
    }
}
