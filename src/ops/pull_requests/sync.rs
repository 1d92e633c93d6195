//! `sync`: brings home what has happened on the forge, and keeps each open pull request fit to be merged.

use std::collections::BTreeSet;

use super::publish::{Group, publish};
use super::submit::group_of;
use super::visit::Visit;
use super::{Forge, Outcome, checks, comments};
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::ops::Context;
use crate::store::package::graph;
use crate::store::{Package, Submission};
use crate::sys::error::Result;

/// For each target of `more_targets` and of an open pull request. With neither, for the default one.
pub fn sync(context: &Context, forge: &Forge, more_targets: &[&str]) -> Result<Outcome> {
    let open = context.store.open_submissions()?;
    let mut targets: BTreeSet<_> = open.iter().map(|submission| submission.target.clone()).collect();
    targets.extend(more_targets.iter().map(|target| (*target).to_owned()));
    if targets.is_empty() {
        targets.insert(context.default_target()?);
    }
    let mut outcome = Outcome::default();
    for uid in open.iter().flat_map(|submission| &submission.members) {
        outcome.ids.extend(context.store.holder_of(uid)?);
    }
    outcome.ids.sort();
    let lanes = context.store.lanes()?;
    for target in &targets {
        if let Err(err) = sync_target(context, forge, target, &mut outcome) {
            outcome.cut_short(err);
            break;
        }
    }
    let has_stopped = |(id, lane): &(Id, Lane)| {
        matches!(lane, Lane::Blocked | Lane::Cancelled) && lanes.get(id) != Some(lane) && outcome.ids.contains(id)
    };
    let stopped: Vec<_> = context.store.lanes()?.into_iter().filter(has_stopped).collect();
    for (id, lane) in stopped {
        let waits_for_it = |other: &Package| {
            other.brief.depends_on.contains(&id) && other.landed().is_none() && other.lane() != Lane::Cancelled
        };
        if lane == Lane::Blocked || context.packages()?.values().any(waits_for_it) {
            outcome.for_the_user.push(context.package(id)?);
        }
    }
    Ok(outcome)
}

fn sync_target(context: &Context, forge: &Forge, target: &str, outcome: &mut Outcome) -> Result<()> {
    let known_tip = context.repo.mirrored_tip(target)?;
    let mut visit = Visit::begin(context, forge, target)?;
    visit.fetch_receipts()?;
    visit.update_tracking_ref()?;
    if let Some(obstacle) = visit.follow_locally()?
        && known_tip.as_ref() != Some(&visit.tip)
    {
        context.progress.warn(&obstacle);
    }
    visit.settle_endings(outcome)?;
    for submission in in_order(&visit)? {
        let tended = tend(&mut visit, submission);
        outcome.absorb(context, tended)?;
    }
    Ok(())
}

/// Each comes after those that it builds on.
fn in_order(visit: &Visit) -> Result<Vec<Submission>> {
    let mut open = visit.open_submissions()?;
    let packages = visit.context.packages()?;
    let submitted = packages.values().filter(|package| package.open_submission().is_some()).map(Package::id);
    let order = graph(&packages).order_for(submitted)?;
    open.sort_by_key(|submission| order.iter().rposition(|id| submission.members.contains(&packages[id].record.uid)));
    Ok(open)
}

/// The branch comes first, so that a correction starts from all that has been pushed to it.
fn tend(visit: &mut Visit, submission: Submission) -> Result<()> {
    let store = &visit.context.store;
    let uids = submission.members.clone();
    let reread = || -> Result<Option<Submission>> {
        let all: Result<Vec<_>> = uids.iter().map(|uid| store.submission(uid)).collect();
        Ok(all?.into_iter().flatten().find(Submission::is_open))
    };
    let is_at_rest = |member: &Package| matches!(member.lane(), Lane::Done | Lane::Cancelled);
    let mut published = Ok(());
    if visit.members_of(&submission)?.iter().all(is_at_rest) {
        let group = group_of(visit, submission)?;
        published = publish(visit, group);
    }
    if let Some(submission) = reread()? {
        if checks::hear(visit, &submission)? && published.is_ok() {
            let group = Group { wants_the_tip: true, ..group_of(visit, submission.clone())? };
            published = publish(visit, group);
        }
        comments::hear(visit, &reread()?.unwrap_or(submission))?;
    }
    published
}
