//! Lands several packages with one move of the branch, so that a kill or a cancel leaves all of them on it, or none.

use std::collections::BTreeMap;

use super::stack::{Layer, Stack};
use super::step::{note_as_landed, refuse_unless_recognised, warn_of_a_moved_branch};
use crate::git::Advance;
use crate::model::CommitId;
use crate::ops::base::{Base, target_tip};
use crate::ops::locking::{self, PackageGuard};
use crate::ops::package_worktree::PackageWorktree;
use crate::ops::retest::{Patch, Retest};
use crate::ops::verification::{Conclusion, Foreseen};
use crate::ops::{Context, history, ledger};
use crate::store::Package;
use crate::sys::error::{Kind, Result};
use crate::verify::fingerprint;

/// Each is locked while the branch moves, and a lock is an open file.
pub const MOST_SEALS: usize = 200;

/// A package, and the commit as which it lands.
pub struct Arrival<'a> {
    pub layer: &'a Layer,
    pub commit: CommitId,
    /// For its history.
    pub line: String,
}

/// Each guard restores what the one before it had set, so the last must go first.
#[derive(Default)]
struct Guards(Vec<PackageGuard>);

impl Drop for Guards {
    fn drop(&mut self) {
        while self.0.pop().is_some() {}
    }
}

/// Returns the packages that have landed, which are none if the user's files are in the way.
///
/// `None` if the branch, the policy or a package has changed since the test.
pub fn land(
    context: &Context,
    stack: &Stack,
    advance: &Advance,
    arrivals: Vec<Arrival>,
    admits: &dyn Fn(&Package) -> bool,
) -> Result<Option<Vec<Package>>> {
    let mut guards = Guards::default();
    for Arrival { layer, .. } in &arrivals {
        let (now, guard) = locking::lock_package(context, layer.package.id())?;
        guards.0.push(guard);
        if !is_as_tested(&now, layer) || !admits(&now) {
            return Ok(None);
        }
    }
    if context.policy_for(&stack.target)?.files.digest() != stack.policy.files.digest() {
        return Ok(None);
    }
    match context.repo.advance(advance) {
        Ok(true) => {}
        Ok(false) => return Ok(None),
        Err(err) if err.kind == Kind::CheckoutInTheWay => return Ok(Some(Vec::new())),
        Err(err) => return Err(err),
    }
    let mut landed = Vec::new();
    for Arrival { layer, commit, line } in arrivals {
        let id = layer.package.id();
        warn_of_a_moved_branch(context, id, &layer.seal)?;
        landed.push(note_as_landed(context, id, commit, &line)?);
    }
    ledger::note(context, &landed)?;
    Ok(Some(landed))
}

/// Makes a commit of each layer, one on top of the other, and moves the branch to the last. `passes` has each layer's test.
///
/// Returns all the packages, or none if anything is not as it was tested. No package is sent back.
pub fn land_in_a_row(
    context: &Context,
    stack: &Stack,
    layers: &[Layer],
    passes: &[Foreseen],
    admits: &dyn Fn(&Package) -> bool,
) -> Result<Vec<Package>> {
    let Some(first) = layers.first() else { return Ok(Vec::new()) };
    let old = target_tip(context, &first.package)?;
    let mut top = old.clone();
    let mut arrivals = Vec::new();
    for (layer, pass) in layers.iter().zip(passes) {
        let Some(commit) = commit_on(context, stack, layer, pass, &top)? else { return Ok(Vec::new()) };
        top = commit.clone();
        let line = format!("landed on {} as {}", stack.target, commit.short());
        arrivals.push(Arrival { layer, commit, line });
    }
    let advance = Advance { branch: &stack.target, old: &old, new: &top, already_there: None };
    Ok(land(context, stack, &advance, arrivals, admits)?.unwrap_or_default())
}

/// `None` unless the commit has the very tree that passed.
fn commit_on(
    context: &Context,
    stack: &Stack,
    layer: &Layer,
    pass: &Foreseen,
    parent: &CommitId,
) -> Result<Option<CommitId>> {
    let repo = &context.repo;
    let seal = &layer.seal;
    let (mut package, _guard) = locking::lock_package(context, layer.package.id())?;
    if !is_as_tested(&package, layer)
        || !pass.is_for(seal, &fingerprint(&stack.policy, &package.brief), &repo.tree_of(parent)?)
        || history::was_dropped(repo, &package.record, seal, &stack.tip)?
    {
        return Ok(None);
    }
    let built_on = package.record.work.built_on.clone();
    let pool = context.workspace().pool(false)?;
    let mut worktree = PackageWorktree::open(context, &pool, &mut package)?;
    let retest = Retest { context, policy: &stack.policy, seal, patch: &Patch::of(seal), foreseen: Some(pass) };
    let retested = retest.on(Base { commit: parent.clone(), built_on: BTreeMap::new() }, &mut package, &mut worktree);
    // The parent may never land, so the package stays on its own base.
    package.record.work.built_on = built_on;
    Patch::of(seal).restore(context, &mut package)?;
    context.store.save(&mut package.record)?;

    let Conclusion::Passed { seal: Some(made), .. } = retested? else { return Ok(None) };
    refuse_unless_recognised(context, &package, parent, &made.commit)?;
    Ok((made.tree == layer.tree).then_some(made.commit))
}

fn is_as_tested(now: &Package, layer: &Layer) -> bool {
    now.record.life.seal() == Some(&layer.seal) && now.text == layer.package.text && now.awaits_landing()
}
