//! Tests every prefix of a stack at once, and lands those that pass in their order.
//!
//! A test is full if it runs all the checks of other packages. Where those are many, only the top layer's is, and the
//! layers below it land with it, in one move of the branch. If it fails, the first layer at fault is found by halving.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use super::stack::{Layer, Stack};
use crate::exec::Command;
use crate::model::{CommitId, Id, Rule};
use crate::ops::Context;
use crate::ops::inherited::{self, FEW};
use crate::ops::retest::{Patch, Retest};
use crate::ops::verification::Foreseen;
use crate::rules::tamper::is_test_path;
use crate::seal::receipt::StoredReceipt;
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::process::interrupt;

pub struct Prefixes<'a> {
    stack: &'a Stack,
    /// The landed packages that have checks.
    landed_owners: Vec<Package>,
    /// The commands that failed already on the target's tip. They run on every layer, which must not add to their failures.
    failing: BTreeSet<String>,
    /// For each layer, whether its first test is a full one.
    is_full: Vec<bool>,
}

/// Lands all of the layers or none, given the pass of each. Returns the commit of the last if it did.
pub type Land<'a> = &'a mut dyn FnMut(&[Layer], &[Foreseen]) -> Option<CommitId>;

/// How far the layers have got.
struct Tally {
    landed: usize,
    /// The passes of the next layers, which wait for a full test to pass above them.
    passed: Vec<Foreseen>,
    /// The next layer did not land as it was tested, so the trees above it are of no use.
    is_void: bool,
}

impl<'a> Prefixes<'a> {
    pub fn new(context: &Context, stack: &'a Stack) -> Result<Self> {
        let landed_owners = inherited::landed_owners(context, &stack.policy, &stack.packages(), &stack.tip)?;
        let checks_of = |package: &Package| Command::check_texts(&package.brief, &stack.policy);
        let mut checks: BTreeSet<_> = landed_owners.iter().flat_map(checks_of).collect();
        let mut is_full = Vec::new();
        for (position, layer) in stack.layers.iter().enumerate() {
            // Whether a check may lapse with its file is up to the waivers of the package that removes it.
            let changes = context.repo.changes(&layer.base, &layer.tree)?;
            let removes_a_test = changes.iter().any(|change| change.new.is_none() && is_test_path(&change.path));
            is_full.push(checks.len() <= FEW || removes_a_test || position + 1 == stack.layers.len());
            checks.extend(checks_of(&layer.package));
        }
        Ok(Self { stack, landed_owners, failing: failing_commands(context, &stack.tip)?, is_full })
    }

    /// Returns the package at which it stopped, unless all have landed.
    pub fn land(&self, context: &Context, at_once: usize, land: Land) -> Result<Option<Id>> {
        let layers = &self.stack.layers;
        let mut tally = Tally { landed: 0, passed: Vec::new(), is_void: false };
        self.test_all(context, at_once, &mut |position, foreseen| {
            if self.is_full[position] {
                return self.land_up_to(context, &mut tally, position, foreseen, land);
            }
            tally.passed.push(foreseen);
            true
        });

        // The next layer to be tested is the highest that has passed at all, since the fault is mostly the next one's own.
        let mut at_fault = tally.landed + tally.passed.len();
        let mut next = at_fault.saturating_sub(1);
        while tally.landed < at_fault && !tally.is_void {
            interrupt::check()?;
            let foreseen = self.test(context, next, true);
            if !foreseen.is_some_and(|foreseen| self.land_up_to(context, &mut tally, next, foreseen, land)) {
                at_fault = next;
            }
            next = tally.landed.midpoint(at_fault);
        }
        interrupt::check()?;
        Ok(layers.get(tally.landed).map(|layer| layer.package.id()))
    }

    /// Gives `take` each pass from the bottom up, until a layer fails or it says no. No test starts after that.
    fn test_all(&self, context: &Context, at_once: usize, take: &mut dyn FnMut(usize, Foreseen) -> bool) {
        let count = self.stack.layers.len();
        let next = &AtomicUsize::new(0);
        let stop = || next.store(count, Ordering::Relaxed);
        let (sender, results) = mpsc::channel();
        std::thread::scope(|threads| {
            for sender in std::iter::repeat_n(sender, at_once.min(count)) {
                let context = context.clone_for_thread();
                threads.spawn(move || {
                    let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                    for position in positions.take_while(|position| *position < count) {
                        let foreseen = self.test(&context, position, self.is_full[position]);
                        if foreseen.is_none() {
                            stop();
                        }
                        // Nobody listens once a lower layer has failed.
                        let _ = sender.send((position, foreseen));
                    }
                });
            }
            let mut early = BTreeMap::new();
            for position in 0..count {
                while !early.contains_key(&position)
                    && let Ok((other, foreseen)) = results.recv()
                {
                    early.insert(other, foreseen);
                }
                if !early.remove(&position).flatten().is_some_and(|foreseen| take(position, foreseen)) {
                    break;
                }
            }
            stop();
        });
    }

    /// `None` unless the layer passes.
    fn test(&self, context: &Context, position: usize, is_full: bool) -> Option<Foreseen> {
        let id = self.stack.layers[position].package.id();
        let tested = self.try_test(context, position, is_full);
        context.progress.rest(&id.to_string());
        tested.inspect_err(|err| tracing::debug!("{id} is left to its own landing: {err}")).ok()?
    }

    fn try_test(&self, context: &Context, position: usize, is_full: bool) -> Result<Option<Foreseen>> {
        let Stack { target, policy, layers, .. } = self.stack;
        let layer = &layers[position];
        let below = &layers[..position];
        let place =
            below.last().map_or_else(|| "as it is now".to_owned(), |last| format!("after {}", last.package.id()));
        context.progress.step(&format!("{}: testing it on {target} {place}", layer.package.id()));

        let mut package = layer.as_attempt_on(&layer.base);
        let has_a_failing_check =
            |owner: &Package| Command::check_texts(&owner.brief, policy).iter().any(|text| self.failing.contains(text));
        let owners = self.landed_owners.iter().chain(below.iter().map(|below| &below.package));
        let owners = owners.filter(|owner| is_full || (!self.failing.is_empty() && has_a_failing_check(owner)));
        let inherited = inherited::from(context, policy, &package, owners)?;
        let retest = Retest { context, policy, seal: &layer.seal, patch: &Patch::of(&layer.seal), foreseen: None };
        let foreseen = retest.verification(&package).foresee(&mut package, &layer.seal, &layer.draft, inherited)?;
        // What newly fails on its base too may have been broken by a layer below, or by the load of the other tests.
        Ok(foreseen.filter(|foreseen| foreseen.excused().all(|command| self.failing.contains(command))))
    }

    /// `full` is the pass of a full test of the layer at `position`. Returns whether that one has landed, with all below it.
    fn land_up_to(&self, context: &Context, tally: &mut Tally, position: usize, full: Foreseen, land: Land) -> bool {
        let mut passes: Vec<_> = tally.passed.drain(..tally.passed.len().min(position + 1 - tally.landed)).collect();
        passes.truncate(position - tally.landed);
        passes.push(full);
        let layers = &self.stack.layers;
        let top = land(&layers[tally.landed..=position], &passes);
        let tree = top.and_then(|commit| context.repo.tree_of(&commit).ok());
        tally.is_void = tree.as_ref() != Some(&layers[position].tree);
        if tally.is_void {
            return false;
        }
        tally.landed = position + 1;
        true
    }
}

/// The commands that the commit's receipt has as failing without its change too.
fn failing_commands(context: &Context, commit: &CommitId) -> Result<BTreeSet<String>> {
    let mut outcomes = StoredReceipt::of(&context.repo, commit)?.map(|receipt| receipt.commands).unwrap_or_default();
    outcomes.retain(|outcome| outcome.result == Rule::BASELINE_FAILURE.to_string());
    Ok(outcomes.into_iter().map(|outcome| outcome.command).collect())
}
