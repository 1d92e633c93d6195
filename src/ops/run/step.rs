//! One step of one package in a run: a handoff, a verification or a landing.

use super::Options;
use crate::lifecycle::Lane;
use crate::model::{Id, PolicyFingerprint, Rule};
use crate::ops::handoff::{Request, handoff};
use crate::ops::land::land;
use crate::ops::verify::verify;
use crate::ops::{Context, correct, steer};
use crate::sys::error::{Kind, Result};
use crate::verify::fingerprint;

pub enum Outcome {
    Moved,
    /// Only the user can take it further.
    Left,
}

/// `lane` is where the schedule saw the package, and `pin` is what judged it when the run began.
pub fn take(context: &Context, id: Id, lane: Lane, pin: &PolicyFingerprint, options: &Options) -> Result<Outcome> {
    let package = context.package(id)?;
    let leave = |reason: &str| explain(context, id, reason).map(|()| Outcome::Left);
    if package.lane() != lane {
        return Ok(Outcome::Moved);
    }
    if package.is_with_a_person() {
        return leave(package.record.reason.as_deref().unwrap_or("it was handed to a person"));
    }
    // A handoff accepts a changed policy in the user's name, and nobody is here to vouch for this change.
    let changed = pin.difference(&fingerprint(&context.policy_for(&package.record.target)?, &package.brief));
    if let Some(changed) = changed.as_ref().filter(|_| lane != Lane::Review) {
        return leave(&format!("policy-changed: its {changed} changed during the run; look at that before you go on"));
    }
    match lane {
        Lane::Done => drop(land(context, id)?),
        Lane::Review if changed.is_some() || package.record.manual || !package.has_unheard_edit() => {
            let verified = verify(context, id, Some(lane), None)?;
            (options.on_verdict)(&verified);
            let found = verified.package.record.findings.iter().find(|finding| finding.rule == Rule::POLICY_CHANGED);
            if let Some(finding) = found.filter(|_| matches!(verified.package.lane(), Lane::Backlog | Lane::Doing)) {
                return leave(&format!("policy-changed: {}; look at that before you go on", finding.message));
            }
        }
        _ => match correct::over_budget(context, &package.record) {
            Some(reason) => drop(steer::block(context, id, &reason)?),
            None => {
                drop(handoff(context, id, &Request { agent: options.agent, from: Some(lane), ..Request::default() })?)
            }
        },
    }
    Ok(Outcome::Moved)
}

/// Records why a package was passed over, where `status` shows it.
pub fn explain(context: &Context, id: Id, reason: &str) -> Result<()> {
    let (mut package, _guard) = match context.hold(id) {
        Err(fault) if fault.kind == Kind::Busy => return Ok(()),
        held => held?,
    };
    if matches!(package.lane(), Lane::Blocked | Lane::Cancelled) {
        return Ok(());
    }
    package.record.reason = Some(reason.to_owned());
    context.store.save(&package.record)
}
