//! `land`, the merge queue: puts seals on the target branch, dependencies first. The branch only ever gets a tree that has passed.
//!
//! Whatever is tested side by side or merged can only land. A package is sent back by its own landing alone.

mod merge;
mod prefixes;
mod stack;
mod step;
mod together;

use std::collections::VecDeque;

use self::prefixes::Prefixes;
use self::stack::{Layer, Purpose, Stack};
pub(super) use self::step::has_run_all_checks;
use super::verification::Foreseen;
use super::{Context, catalog, consent, gates};
use crate::lifecycle::Lane;
use crate::model::{CommitId, Id};
use crate::store::Package;
use crate::store::package::graph;
use crate::sys::error::{Kind, Result};
use crate::sys::lock::Lock;

/// How often the branch may move under a landing before it gives up.
pub(super) const TRIES: usize = 5;
/// One queue at a time, in all processes, since each would void the tests of the others.
pub(super) const QUEUE_LOCK: &str = "landing";

pub struct Request<'a> {
    /// In the order of [`queue`].
    pub ids: &'a [Id],
    /// Makes one merge commit of those that allow it.
    pub merge: bool,
    /// Asked under a package's lock, just before it lands.
    pub admits: &'a dyn Fn(&Package) -> bool,
}

struct Queue<'a> {
    context: &'a Context<'a>,
    waiting: VecDeque<Id>,
    admits: &'a dyn Fn(&Package) -> bool,
    ended: &'a mut dyn FnMut(Id, Result<Package>),
    /// How many are stacked at once. A failure halves it, since all that follows is stacked anew.
    height: usize,
}

/// The named packages and what they depend on, or all sealed ones, in the order in which they must land.
pub fn queue(context: &Context, named: &[Id]) -> Result<Vec<Id>> {
    for id in named {
        let package = context.package(*id)?;
        if package.lane() != Lane::Done && !package.is_newly_void {
            return Err(package.wrong_lane("land"));
        }
    }
    let unlanded =
        if named.is_empty() { context.store.unlanded(context.config.target.as_deref())? } else { Vec::new() };
    let packages = catalog::with_dependencies(
        context,
        named.iter().copied().chain(unlanded.iter().map(|(id, _)| *id)).collect(),
        None,
    )?;
    // One that others are reviewing lands only if it is named.
    let is_due =
        |package: &Package| (package.awaits_landing() || package.is_newly_void) && package.open_submission().is_none();
    let all = packages.values().filter(|package| named.is_empty() && is_due(package)).map(Package::id);
    let order = graph(&packages).order_for(named.iter().copied().chain(all))?;
    let queue: Vec<_> = order.into_iter().filter(|id| named.contains(id) || is_due(&packages[id])).collect();
    queue.iter().try_for_each(|id| consent::require(context, &packages[id]))?;
    Ok(queue)
}

/// Tells `ended` of each package that has landed, was sent back, or had nothing to land.
///
/// After an error that may concern the rest too, those are left as they are, and `ended` is not told of them.
pub fn land(context: &Context, request: &Request, ended: &mut dyn FnMut(Id, Result<Package>)) {
    let waiting: VecDeque<_> = request.ids.iter().copied().collect();
    let mut queue = Queue { context, height: waiting.len(), waiting, admits: request.admits, ended };
    let mut may_merge = request.merge;
    while let Some(first) = queue.waiting.front().copied() {
        let advanced = take_turn(context).and_then(|_turn| {
            may_merge = may_merge && queue.merge()?;
            if may_merge { Ok(()) } else { queue.advance() }
        });
        if let Err(err) = advanced {
            queue.end(queue.waiting.front().copied().unwrap_or(first), Err(err));
        }
    }
}

/// As [`land`], for one package.
pub fn land_one(context: &Context, id: Id) -> Result<Package> {
    let _turn = take_turn(context)?;
    step::land(context, id, &|_| true, None)
}

/// Whether some process is landing now.
pub fn is_under_way(context: &Context) -> bool {
    Lock::is_taken(&context.repo.lock_file(QUEUE_LOCK))
}

fn take_turn(context: &Context) -> Result<Lock> {
    context.refuse_under_guard()?;
    context.repo.require_identity(&context.home)?;
    Lock::wait(&context.repo.lock_file(QUEUE_LOCK))
}

impl Queue<'_> {
    /// Takes at least one package off the queue.
    fn advance(&mut self) -> Result<()> {
        let context = self.context;
        let ids: Vec<_> = self.waiting.iter().copied().take(self.height.min(together::MOST_SEALS)).collect();
        let Some(stack) = Stack::of(context, &ids, Purpose::Prefixes)? else {
            self.land(ids[0], None);
            return Ok(());
        };
        let config = &context.config;
        let at_once = if gates::run_on_workers(context) { config.jobs.get() } else { config.gate_jobs() } as usize;
        let prefixes = Prefixes::new(context, &stack)?;
        let stopped_at =
            prefixes.land(context, at_once, &mut |layers, passes| self.land_tested(&stack, layers, passes))?;
        self.height = match stopped_at {
            Some(_) => (self.height / 2).max(2 * at_once),
            None => self.height.saturating_mul(2),
        };
        if let Some(id) = stopped_at.filter(|id| self.waiting.contains(id)) {
            self.land(id, None);
        }
        Ok(())
    }

    /// Returns whether it has landed any.
    fn merge(&mut self) -> Result<bool> {
        let ids: Vec<_> = self.waiting.iter().copied().collect();
        let landed = merge::merge(self.context, &ids, self.admits)?;
        let has_landed = !landed.is_empty();
        for package in landed {
            self.end(package.id(), Ok(package));
        }
        Ok(has_landed)
    }

    /// Returns the last one's commit, if all have landed.
    fn land_tested(&mut self, stack: &Stack, layers: &[Layer], passes: &[Foreseen]) -> Option<CommitId> {
        let first = layers.first()?.package.id();
        if let [pass] = passes {
            return self.land(first, Some(pass));
        }
        match together::land_in_a_row(self.context, stack, layers, passes, self.admits) {
            Ok(landed) => {
                let top = landed.last().and_then(Package::landed).cloned();
                for package in landed {
                    self.end(package.id(), Ok(package));
                }
                top
            }
            // The error may be that of any of them, and its own landing will meet it again.
            Err(err) => {
                tracing::debug!("{first} and those above it are left to later landings: {err}");
                None
            }
        }
    }

    /// Returns the commit, if it has landed.
    fn land(&mut self, id: Id, foreseen: Option<&Foreseen>) -> Option<CommitId> {
        let ending = step::land(self.context, id, self.admits, foreseen);
        let commit = ending.as_ref().ok().and_then(Package::landed).cloned();
        let needs_a_test_of_its_own = foreseen.is_some() && ending.as_ref().is_ok_and(Package::awaits_landing);
        if !needs_a_test_of_its_own {
            self.end(id, ending);
        }
        commit
    }

    fn end(&mut self, id: Id, ending: Result<Package>) {
        if ending.as_ref().is_err_and(|err| !matches!(err.kind, Kind::Waiting | Kind::CheckoutInTheWay)) {
            self.waiting.clear();
        } else if let Some(position) = self.waiting.iter().position(|waiting| *waiting == id) {
            self.waiting.remove(position);
        }
        (self.ended)(id, ending);
    }
}
