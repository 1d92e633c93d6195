//! `run --submit`: seals go out as they are made. With `--watch` the run lasts until no pull request is open.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::schedule::{Faults, Schedule};
use super::step::StepOutcome;
use super::{Need, Options, select};
use crate::lifecycle::Action;
use crate::model::{Id, PolicyFingerprint};
use crate::ops::Context;
use crate::ops::pull_requests::{self, Forge, Outcome};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::lock;
use crate::text;

const FIRST_WAIT: Duration = Duration::from_secs(1);
/// A look at one pull request takes about five calls, so this stays below half of GitHub's hourly limit.
const WAIT_FOR_EACH: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Submitting<'a> {
    pub forge: &'a Forge<'a>,
    pub together: bool,
    pub watch: bool,
}

/// The packages of a run, each with what judged it when the run began.
type Packages = Vec<(Package, PolicyFingerprint)>;

impl Submitting<'_> {
    /// The work starts from the forge's news. A forge that cannot be used shows here, before any round.
    pub(super) fn begin(self, context: &Context, named: &[Id], options: &Options) -> Result<()> {
        let packages = context.packages()?;
        let order = select(context, &packages, named)?;
        let open = order.iter().map(|id| &packages[id]).filter(|package| package.landed().is_none());
        let outcome = self.sync(context, open, options)?;
        match outcome.error {
            Some(err) if outcome.is_cut_short => return Err(err),
            Some(err) => context.progress.warn(&err.message),
            None => {}
        }
        Ok(())
    }

    pub(super) fn step(self, context: &Context, package: &Package) -> Result<StepOutcome> {
        let id = package.id();
        if !pull_requests::is_due(context, package)? {
            return Ok(StepOutcome::Left);
        }
        let outcome = pull_requests::submit(context, self.forge, &[id], false)?;
        if !pull_requests::is_due(context, &context.package(id)?)? {
            return Ok(StepOutcome::Moved);
        }
        let waits = || Error::new(Kind::Waiting, format!("{id} cannot be submitted yet"), "run `git dual submit`");
        Err(outcome.error.unwrap_or_else(waits))
    }

    pub(super) fn work(self, context: &Context, mut packages: Packages, options: &Options) -> Result<Faults> {
        let mut faults = Faults::default();
        let mut announced = Vec::new();
        loop {
            faults = Schedule::new(context, packages.clone(), options)?.after(&faults).work()?;
            if faults.of_all.is_some() {
                return Ok(faults);
            }
            reread(context, &mut packages)?;
            let failure = self.submit_the_rest(context, &packages, &mut faults)?;
            if reread(context, &mut packages)? {
                continue;
            }
            let open: Vec<_> = in_review(&packages).cloned().collect();
            if !self.watch || open.is_empty() {
                return Ok(Faults { of_all: failure, ..faults });
            }
            if let Some(err) = &failure {
                context.progress.warn(&format!("{}; still watching", err.message));
            }
            let ready: Vec<_> = open.into_iter().filter(|package| package.next_action() == Action::Sync).collect();
            let seals: Vec<_> = ready.iter().filter_map(|package| package.record.life.seal().cloned()).collect();
            if seals.iter().any(|seal| !announced.contains(seal)) {
                (options.on_need)(Need::Review, &ready);
                announced = seals;
            }
            let is_down = failure.as_ref().is_some_and(may_pass);
            if let Err(err) = self.wait_for_news(context, &mut packages, is_down, options) {
                return Ok(Faults { of_all: Some(err), ..faults });
            }
        }
    }

    /// Those of `--together`, and those that met a forge that was down.
    fn submit_the_rest(self, context: &Context, packages: &Packages, faults: &mut Faults) -> Result<Option<Error>> {
        let mut due = Vec::new();
        for (package, _) in packages {
            let id = package.id();
            let may_try = !faults.left.contains_key(&id) || faults.of_each.get(&id).is_some_and(may_pass);
            if may_try && pull_requests::is_due(context, package)? {
                due.push(id);
            }
        }
        if due.is_empty() {
            return Ok(None);
        }
        let outcome = pull_requests::submit(context, self.forge, &due, self.together)?;
        for id in &due {
            faults.of_each.remove(id);
            faults.left.remove(id);
        }
        Ok(outcome.error)
    }

    /// Returns once a package has moved, by the forge's doing or by the user's, or once a forge that was down is back.
    fn wait_for_news(
        self,
        context: &Context,
        packages: &mut Packages,
        mut was_down: bool,
        options: &Options,
    ) -> Result<()> {
        let patience = Duration::from_secs(context.config.rate_limit_wait_seconds.into());
        let mut wait = FIRST_WAIT;
        let mut last_contact = Instant::now();
        let mut warned = BTreeSet::new();
        loop {
            let branches = in_review(packages).filter_map(|package| Some(&package.open_submission()?.branch));
            let open = BTreeSet::from_iter(branches).len();
            if open == 0 {
                return Ok(());
            }
            context.progress.activity("watch", &format!("waiting for {}", text::count(open, "pull request")));
            let until = Instant::now() + wait;
            lock::wait_for(|| Ok((Instant::now() >= until).then_some(())))?;
            wait = (wait * 2).min(WAIT_FOR_EACH * open as u32);

            let outcome = self.sync(context, in_review(packages), options)?;
            if !outcome.is_cut_short {
                last_contact = Instant::now();
            }
            let is_back = was_down && !outcome.is_cut_short;
            was_down = outcome.is_cut_short;
            match outcome.error {
                Some(err) if outcome.is_cut_short && !(may_pass(&err) && last_contact.elapsed() < patience) => {
                    return Err(err);
                }
                Some(err) if warned.insert(err.message.clone()) => {
                    context.progress.warn(&format!("{}; still watching", err.message));
                }
                _ => {}
            }
            if reread(context, packages)? || is_back {
                context.progress.rest("watch");
                return Ok(());
            }
        }
    }

    fn sync<'p>(
        self,
        context: &Context,
        packages: impl Iterator<Item = &'p Package>,
        options: &Options,
    ) -> Result<Outcome> {
        let targets: Vec<_> = packages.map(|package| &*package.record.target).collect();
        let outcome = pull_requests::sync(context, self.forge, &targets)?;
        if !outcome.for_the_user.is_empty() {
            (options.on_need)(Need::Decision, &outcome.for_the_user);
        }
        Ok(outcome)
    }
}

fn may_pass(err: &Error) -> bool {
    matches!(err.kind, Kind::ForgeUnreachable | Kind::ForgeRateLimited)
}

fn in_review(packages: &Packages) -> impl Iterator<Item = &Package> {
    let all = packages.iter().map(|(package, _)| package);
    all.filter(|package| package.landed().is_none() && package.open_submission().is_some())
}

/// Returns whether any of them has moved. A brief that is broken for the moment keeps its package as it was.
fn reread(context: &Context, packages: &mut Packages) -> Result<bool> {
    let mut has_moved = false;
    for (package, _) in packages {
        let earlier = package.record.life.clone();
        match context.package(package.id()) {
            Ok(now) => *package = now,
            Err(err) if matches!(err.kind, Kind::Plan | Kind::UnknownPackage) => {}
            Err(err) => return Err(err),
        }
        has_moved |= package.record.life != earlier;
    }
    Ok(has_moved)
}
