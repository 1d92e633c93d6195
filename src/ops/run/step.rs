//! One step of one package in a run: a handoff, a verification, a landing or a submission.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Delivery, Options};
use crate::lifecycle::{Action, Event};
use crate::model::{Id, PolicyFingerprint, Rule};
use crate::ops::handoff::{self, handoff};
use crate::ops::inherited::Reach;
use crate::ops::transition::{overspending, transition};
use crate::ops::verify::{self, Accept, verify};
use crate::ops::{Context, land, locking, race};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::verify::fingerprint;

/// As a handoff does, starting a run accepts the policy that stands, once its change has been shown.
const ACCEPT_POLICY: Accept =
    Accept { rules: &[Rule::POLICY_CHANGED], why: "the user started a run after this change was shown" };

pub enum StepOutcome {
    Moved,
    /// Only the user can take it further.
    Left,
}

pub struct Step {
    pub id: Id,
    /// What the schedule saw to be due.
    pub chosen: Action,
    /// What judged the package when the run began.
    pub at_start: PolicyFingerprint,
    pub reach: Reach,
}

pub type Ended<'a> = &'a mut dyn FnMut(Id, Result<StepOutcome>);

/// Takes one step, or several that are all landings. `ended` hears of each once, even after a panic.
pub fn take_all(context: &Context, steps: &[Step], options: &Options, ended: Ended) {
    let mut open: BTreeSet<_> = steps.iter().map(|step| step.id).collect();
    let mut end = |id: Id, outcome| {
        open.remove(&id);
        context.progress.rest(&id.to_string());
        ended(id, outcome);
    };
    let has_crashed = catch_unwind(AssertUnwindSafe(|| match steps {
        [step] => end(step.id, take(context, step, options)),
        _ => land_together(context, steps, options, &mut end),
    }))
    .is_err();
    for id in open {
        let crash = || Error::new(Kind::Io, format!("the work on {id} crashed"), "run this again");
        ended(id, if has_crashed { Err(crash()) } else { Ok(StepOutcome::Moved) });
    }
}

fn land_together(context: &Context, steps: &[Step], options: &Options, ended: Ended) {
    let at_start: BTreeMap<_, _> = steps.iter().map(|step| (step.id, &step.at_start)).collect();
    let admits = |package: &Package| {
        let policy = context.policy_for(&package.record.target);
        let is_judged_as_before = policy
            .is_ok_and(|policy| at_start[&package.id()].difference(&fingerprint(&policy, &package.brief)).is_none());
        package.next_action() == Action::Land && is_judged_as_before
    };
    let mut ids = Vec::new();
    for step in steps {
        if context.package(step.id).is_ok_and(|package| admits(&package)) {
            ids.push(step.id);
        } else {
            ended(step.id, take(context, step, options));
        }
    }
    let request = land::Request { ids: &ids, merge: false, admits: &admits };
    land::land(context, &request, &mut |id, ending| ended(id, ending.map(|_| StepOutcome::Moved)));
}

fn take(context: &Context, step: &Step, options: &Options) -> Result<StepOutcome> {
    let Step { id, chosen, ref at_start, .. } = *step;
    let package = context.package(id)?;
    let action = package.next_action();
    if action != chosen {
        return Ok(StepOutcome::Moved);
    }
    // A handoff accepts a changed policy in the user's name, and nobody is here to vouch for this change.
    let changed = at_start.difference(&fingerprint(&context.policy_for(&package.record.target)?, &package.brief));
    match (action, changed) {
        (Action::Verify, _) => judge(context, step, None, options),
        (_, Some(changed)) if context.consent.is_some() => leave(
            context,
            id,
            &format!("policy-changed: its {changed} changed; to agree, the user runs `git dual run {id}`"),
        ),
        (_, Some(changed)) => leave(
            context,
            id,
            &format!("policy-changed: its {changed} changed during the run; look at that before you go on"),
        ),
        (Action::AcceptPolicy, None) if context.consent.is_some() => judge(context, step, None, options),
        (Action::AcceptPolicy, None) => judge(context, step, Some(ACCEPT_POLICY), options),
        (Action::Land | Action::Submit, None) => match options.delivery {
            Delivery::Submit(submitting) => submitting.step(context, &package),
            _ => land::land_one(context, id).map(|_| StepOutcome::Moved),
        },
        (_, None) if package.brief.is_only_for_ci_without_a_yes() => leave(
            context,
            id,
            &format!(
                "it would change only CI, and only an issue asks for that; to agree, run `git dual plan --accept {id}`"
            ),
        ),
        (_, None) => hand_off(context, &package, options).map(|()| StepOutcome::Moved),
    }
}

fn judge(context: &Context, step: &Step, accept: Option<Accept>, options: &Options) -> Result<StepOutcome> {
    let Step { id, chosen, reach, .. } = *step;
    let verified = verify(context, id, &verify::Request { chosen: Some(chosen), accept, verifier: None, reach })?;
    (options.on_verdict)(&verified);
    let findings = verified.package.record.life.findings();
    match findings.iter().find(|finding| finding.rule.is_for_the_user()) {
        Some(finding) if verified.package.next_action().is_automatic() => {
            leave(context, id, &format!("{}: {}; look at that before you go on", finding.rule, finding.message))
        }
        _ => Ok(StepOutcome::Moved),
    }
}

fn hand_off(context: &Context, package: &Package, options: &Options) -> Result<()> {
    let chosen = Some(Action::HandOff);
    let Some(spending) = overspending(context, &package.record) else {
        let race = if race::is_open_to_the_flag(package) { options.race } else { &[] };
        let request = handoff::Request { agent: options.agent, race, chosen, ..handoff::Request::default() };
        return handoff(context, package.id(), &request).map(|_| ());
    };
    let (mut package, _guard) = locking::lock_for_step(context, package.id(), chosen)?;
    transition(context, &mut package, Event::BudgetSpent(spending), "blocked: its budget is spent")
}

fn leave(context: &Context, id: Id, reason: &str) -> Result<StepOutcome> {
    explain(context, id, reason).map(|()| StepOutcome::Left)
}

/// Records why a package was passed over, where `status` shows it.
pub fn explain(context: &Context, id: Id, reason: &str) -> Result<()> {
    let (mut package, _guard) = match locking::lock_package(context, id) {
        Err(err) if err.kind == Kind::Busy => return Ok(()),
        locked => locked?,
    };
    if !package.next_action().is_automatic() {
        return Ok(());
    }
    transition(context, &mut package, Event::Stopped { cause: reason.to_owned() }, "")
}
