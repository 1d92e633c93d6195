//! The test of a package's base: which gates fail before the agent has done anything, and whether they can run at all.
//!
//! It runs beside the first round where that is safe. No round counts until the base is known to be able to run.

mod beside;
pub mod last_fault;

pub use self::beside::{Pending, alongside};
use super::package_worktree::PackageWorktree;
use super::surroundings::Trial;
use super::transition::transition;
use super::{Context, agent_round};
use crate::config::{GateKind, Policy};
use crate::exec::{Command, Owner, Role, Run, Subject};
use crate::lifecycle::Event;
use crate::model::CommitId;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock::Lock;
use crate::sys::process::interrupt::{self, Shield};
use crate::sys::progress;
use crate::text;
use crate::worktree::Pool;

/// All that the test needs, so that it can go on while the package's record changes.
pub struct Baseline<'a> {
    pool: &'a Pool<'a>,
    policy: &'a Policy,
    owner: Owner,
    base: CommitId,
    gates: Vec<Command>,
    is_read_only: bool,
    /// What the worker is to know of each failure, if the gates' results were known from the start.
    known_failures: Option<Vec<String>>,
}

/// The gates' runs, unless those were known from the start.
#[derive(Default)]
struct Tested {
    runs: Vec<Run>,
    /// They are not those of another package's test.
    is_own: bool,
}

/// For a verification, since the handoff may have been cut off before it had the result.
pub fn finish_test<'a>(worktree: &mut PackageWorktree<'a>, policy: &'a Policy, package: &mut Package) -> Result<()> {
    if package.record.work.base_is_untested {
        test_or_put_off(worktree, policy, package, false)?;
    }
    Ok(())
}

/// Tests the base now, unless that is done. It returns the test instead if that is to run beside the round.
pub fn test_or_put_off<'a>(
    worktree: &mut PackageWorktree<'a>,
    policy: &'a Policy,
    package: &mut Package,
    may_run_beside: bool,
) -> Result<Option<Baseline<'a>>> {
    let context = worktree.context;
    let has_had_a_try = package.record.work.base_is_untested;
    if package.record.life.round() > 0 && !has_had_a_try {
        return Ok(None);
    }
    let mut gates = Command::expected(policy, &package.brief)?;
    gates.retain(|command| command.role == Role::Gate);
    let mut baseline = Baseline {
        pool: worktree.pool,
        policy,
        owner: Owner::package(package.id(), &package.record.uid),
        base: package.record.base()?.clone(),
        gates,
        is_read_only: package.brief.scope.is_read_only(),
        known_failures: None,
    };
    let trial = baseline.trial(context);
    let known = baseline.runs(|gates| trial.known(gates))?;
    let is_settled = known.is_some() && (baseline.is_read_only || trial.untried_hook()?.is_none());
    baseline.known_failures = known.map(|runs| baseline.tell_of_failures(context, &runs));
    package.record.work.failing_on_base = baseline.known_failures.clone().unwrap_or_default();
    package.record.work.base_is_untested = !is_settled;
    if is_settled {
        return Ok(None);
    }
    // The agent runs the gates too, and takes no lock for that.
    let needs_quiet = baseline.lacks_results() && baseline.gates.iter().any(|gate| gate.exclusive);
    if may_run_beside && !needs_quiet && !has_had_a_try && !last_fault::stands(context)? {
        return Ok(Some(baseline));
    }
    let tested = baseline.test(context).map(|tested| baseline.failures(context, &tested));
    take_in(worktree, package, tested).map(|()| None)
}

/// Puts the test's result into the record. If the base cannot run, a round that has begun on it is taken back.
fn take_in(worktree: &mut PackageWorktree, package: &mut Package, tested: Result<Vec<String>>) -> Result<()> {
    match tested {
        Ok(failures) => {
            package.record.work.failing_on_base = failures;
            package.record.work.base_is_untested = false;
            Ok(())
        }
        Err(err) if err.kind == Kind::Interrupted || package.record.life.round() == 0 => Err(err),
        Err(err) => take_the_round_back(worktree, package, &err).and(Err(err)),
    }
}

/// The remedy may be a copied file or another set-up, so the next handoff lays out a worktree anew.
fn take_the_round_back(worktree: &mut PackageWorktree, package: &mut Package, err: &Error) -> Result<()> {
    let context = worktree.context;
    let _shield = Shield::until(Default::default());
    worktree.snapshot_attempt(package)?;
    let line = "the gates cannot run on its base, so no round is counted; the work so far is kept";
    context.progress.step(&format!("{}: {line}", package.id()));
    transition(context, package, Event::BaseUnusable { cause: text::one_line(&err.message) }, line)?;
    agent_round::withdraw_counted(context, package.id());
    worktree.release(package)
}

impl Baseline<'_> {
    /// Whether the worker starts without knowing which gates fail.
    pub fn lacks_results(&self) -> bool {
        self.known_failures.is_none()
    }

    fn trial<'t>(&'t self, context: &'t Context<'t>) -> Trial<'t> {
        Trial { context, pool: self.pool, policy: self.policy, owner: self.owner.clone(), commit: &self.base }
    }

    /// Runs what is not known yet.
    fn test(&self, context: &Context) -> Result<Tested> {
        let trial = self.trial(context);
        let mut tested = Tested::default();
        if self.lacks_results() {
            let run = |gates: &[Command]| {
                let Tested { runs, is_own } = runs_on_base(&trial, gates)?;
                tested.is_own |= is_own;
                Ok(Some(runs))
            };
            tested.runs = self.runs(run)?.unwrap_or_default();
        }
        if !self.is_read_only
            && let Some(obstacle) = trial.hook()?
        {
            return last_fault::note(context, None, &obstacle).and(Err(obstacle));
        }
        last_fault::clear(context).map(|()| tested)
    }

    /// Call when the agent has ended. Its own run of the tests may have held a port or a database that the base's needed,
    /// and such a failure must not stand as the base's result.
    fn repeat_if_failed(&self, context: &Context, mut tested: Tested) -> Result<Tested> {
        if tested.is_own && tested.runs.iter().any(|run| run.command.kind == GateKind::Test && !run.passed()) {
            let tried = self.trial(context).gates(Subject::Base, &self.gates_but(GateKind::Analysis))?;
            if let Some(err) = tried.errors().into_iter().next() {
                return Err(err);
            }
            tested.runs.retain(|run| run.command.kind == GateKind::Analysis);
            tested.runs.splice(0..0, tried.runs);
        }
        Ok(tested)
    }

    /// What the worker is to know of each failure.
    fn failures(&self, context: &Context, tested: &Tested) -> Vec<String> {
        self.known_failures.clone().unwrap_or_else(|| self.tell_of_failures(context, &tested.runs))
    }

    fn gates_but(&self, kind: GateKind) -> Vec<Command> {
        self.gates.iter().filter(|gate| gate.kind != kind).cloned().collect()
    }

    /// `None` unless `get` has the runs of all the gates.
    fn runs(&self, mut get: impl FnMut(&[Command]) -> Result<Option<Vec<Run>>>) -> Result<Option<Vec<Run>>> {
        let Some(mut runs) = get(&self.gates_but(GateKind::Analysis))? else { return Ok(None) };
        // They run apart, since no result is kept of a run in which a formatter has rewritten the base.
        if self.gates.iter().any(|gate| gate.kind == GateKind::Analysis) && !self.is_read_only {
            let Some(linted) = get(&self.gates_but(GateKind::Test))? else { return Ok(None) };
            runs.extend(linted.into_iter().filter(|run| run.command.kind == GateKind::Analysis));
        }
        Ok(Some(runs))
    }

    /// Warns the user of each failure that blocks, and returns all of them in words for the worker.
    fn tell_of_failures(&self, context: &Context, runs: &[Run]) -> Vec<String> {
        let mut failures = Vec::new();
        for run in runs.iter().filter(|run| !run.passed()) {
            let failure = run.summary();
            let consequence = match run.command.kind {
                GateKind::Analysis if !run.command.required && run.results.abandoned.is_none() => {
                    "Only new complaints count, so leave the old ones."
                }
                GateKind::Test if self.policy.tolerate_baseline && !run.command.required => {
                    "That is tolerated, so leave it unless the goal is about it."
                }
                _ => {
                    let id = &self.owner.name;
                    let warning =
                        format!("already on the base, {failure}; that blocks {id} unless it is fixed or tolerated");
                    context.progress.warn(&warning);
                    "It must pass all the same. If that cannot be done inside the write scope, do the rest, and report `stuck`."
                }
            };
            failures.push(format!("{failure}. {consequence}"));
        }
        failures
    }
}

/// Packages that start together share one run, whether it gives results or shows that the base cannot run.
fn runs_on_base(trial: &Trial, gates: &[Command]) -> Result<Tested> {
    if let Some(runs) = trial.known(gates)? {
        return Ok(Tested { runs, is_own: false });
    }
    let context = trial.context;
    let tree = context.repo.tree_of(trial.commit)?;
    let earlier = last_fault::read(context)?;
    let lock_file = context.repo.lock_file(&format!("base-{}", &tree.as_str()[..2]));
    let waiting = "waiting for another package's run on the base";
    let _lock = progress::if_slow(context.progress, &trial.owner.name, waiting, || Lock::wait(&lock_file))?;
    if let Some(runs) = trial.known(gates)? {
        return Ok(Tested { runs, is_own: false });
    }
    let texts = Vec::from_iter(gates.iter().map(|gate| &gate.text));
    let subject = text::digest(format!("{tree}{texts:?}{}", context.sandbox()?.environment_digest(trial.policy)?));
    if let Some(err) = last_fault::since(context, earlier.as_ref(), &subject)? {
        return Err(err);
    }
    let tried = trial.gates(Subject::Base, gates);
    match tried.and_then(|tried| tried.errors().into_iter().next().map_or(Ok(tried.runs), Err)) {
        // A signal to the whole process tree ends git too. That says nothing of the base.
        Err(err) if err.kind != Kind::Interrupted => {
            interrupt::check()?;
            last_fault::note(context, Some(subject), &err).and(Err(err))
        }
        runs => runs.map(|runs| Tested { runs, is_own: true }),
    }
}
