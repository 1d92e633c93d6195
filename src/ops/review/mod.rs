//! `review`: a second mind's verdict on work that has passed its gates. It can hold a seal back, and never grant one.

mod remarks;
mod reviewer;

use super::package_worktree::PackageWorktree;
use super::planner::validate_user_text;
use super::transition::{save, transition, transition_in};
use super::verify::{Request, Verified, conclude, verify};
use super::{Context, digest, inspect, learning, locking};
use crate::config::Policy;
use crate::exec::Outcome;
use crate::lifecycle::{Event, Lane};
use crate::model::{Finding, Id, ReviewRole, Rule, TreeId, Waiver};
use crate::seal::receipt::{self, StoredReceipt};
use crate::store::{Package, Review};
use crate::sys::error::{Error, Kind, Result};
use crate::text;
use crate::verify::Waivers;

#[derive(Clone, Copy)]
pub enum Verifier<'a> {
    /// With no name or no role, those of the config.
    Agent {
        name: Option<&'a str>,
        roles: &'a [ReviewRole],
    },
    Person {
        name: &'a str,
        approves: bool,
        why: Option<&'a str>,
    },
}

/// The work under review, and how it came through its gates.
#[derive(Clone, Copy)]
pub(super) struct Work<'a> {
    pub tree: &'a TreeId,
    pub gates: &'a [Outcome],
    pub waivers: &'a [Waiver],
}

/// A package that is not sealed goes through its gates first, and is sealed if it passes both.
pub fn review(context: &Context, id: Id, verifier: Verifier) -> Result<Verified> {
    let (mut package, guard) = locking::lock_package(context, id)?;
    if package.landed().is_some() || package.record.life.round() == 0 {
        return Err(package.wrong_lane("review"));
    }
    if let Verifier::Person { name, why, .. } = verifier {
        validate_user_text(name, "--by")?;
        why.map_or(Ok(()), |why| validate_user_text(why, "--why"))?;
        refuse_the_owner(&package, name)?;
    }
    let is_rejection = matches!(verifier, Verifier::Person { approves: false, .. });
    if package.lane() != Lane::Done && !is_rejection {
        drop(guard);
        return verify(context, id, &Request { verifier: Some(verifier), ..Request::default() });
    }
    if package.lane() == Lane::Cancelled {
        return Err(package.wrong_lane("review"));
    }
    let policy = context.policy_for(&package.record.target)?;
    let seal = package.record.life.seal().cloned();
    let mut gates = Vec::new();
    let tree = match &seal {
        Some(seal) => {
            gates.extend(
                StoredReceipt::of(&context.repo, &seal.commit)?.into_iter().flat_map(|receipt| receipt.commands),
            );
            seal.tree.clone()
        }
        None => inspect::tree(context, &package)?,
    };
    let waivers = seal.as_ref().map(|seal| &seal.waivers[..]).unwrap_or_default();
    let work = Work { tree: &tree, gates: &gates, waivers };
    let (findings, mut used) = judge(context, &mut package, &policy, Some(verifier), work)?;
    used.retain(|waiver| !waivers.contains(waiver));
    if is_rejection || findings.iter().any(Finding::blocks) {
        let pool = context.workspace().pool(package.record.is_in_place())?;
        let worktree = PackageWorktree::open(context, &pool, &mut package)?;
        transition_in(&worktree, &mut package, Event::ReviewRejected { findings, tree }, "")?;
        learning::from_verdict(context, &package, &policy);
    } else {
        if let Some(seal) = &seal {
            receipt::add_review(
                &context.repo,
                &context.home,
                &seal.commit,
                &package.record,
                &digest::account::notes(context, &findings),
                &digest::account::waivers(context, &used),
            )?;
        }
        transition(context, &mut package, Event::ReviewApproved { notes: findings, waivers: used }, "")?;
    }
    Ok(conclude(context, context.package(id)?))
}

fn refuse_the_owner(package: &Package, name: &str) -> Result<()> {
    let plain = |name: &str| text::one_line(name.split('<').next().unwrap_or(name)).to_lowercase();
    let record = &package.record;
    if [&record.work.owner]
        .into_iter()
        .chain(&record.work.agent)
        .chain(record.life.stuck_agents())
        .any(|owner| plain(owner) == plain(name))
    {
        let message = format!("{name} did the work on {}, and cannot be its reviewer", package.id());
        return Err(Error::new(Kind::Usage, message, "have someone else review it"));
    }
    Ok(())
}

/// The review's findings that stand on the work, and the waivers that were used.
///
/// A tree is reviewed once, unless the user asks again, and an agent that has rejected one sees the next: another try
/// must not be a way round a rejection.
pub(super) fn judge(
    context: &Context,
    package: &mut Package,
    policy: &Policy,
    asked: Option<Verifier>,
    work: Work,
) -> Result<(Vec<Finding>, Vec<Waiver>)> {
    let tree = work.tree;
    let mut brief = package.brief.content_digest();
    let is_read_only = package.brief.scope.is_read_only();
    if is_read_only {
        // Its tree never changes: its work is its report.
        brief += &text::digest(inspect::report(context, package).unwrap_or_default());
    }
    // An edit of the brief may change what an agent would say, but does not take back a person's no to this tree.
    let outlasts_the_brief = |review: &Review| review.is_person && review.rejects() && !is_read_only;
    let stands = |review: &Review| review.is_of(tree) && (review.brief == brief || outlasts_the_brief(review));
    let earlier = package.record.work.review.clone();
    let verifiers = match asked {
        Some(verifier) => vec![verifier],
        None if earlier.as_ref().is_some_and(stands) => Vec::new(),
        None => due(context, earlier.as_ref(), is_read_only),
    };
    // Nothing is stored until all have spoken, so that a failure halfway leaves all of them due.
    let mut last = None;
    for verifier in verifiers {
        let (by, roles, findings) = hear(context, package, verifier, work)?;
        let is_person = matches!(verifier, Verifier::Person { .. });
        let review =
            Review { by, is_person, roles, tree: tree.clone(), carried_to: None, brief: brief.clone(), findings };
        let review = last.insert(review);
        let line = format!("{} by {}", review.verdict(), review.by);
        context.progress.step(&format!("{}: {line}", package.id()));
        save(context, package, &line)?;
        if review.rejects() {
            break;
        }
    }
    let was_heard = last.is_some();
    package.record.work.review = last.or(earlier.filter(stands));
    if was_heard {
        context.store.save(&mut package.record)?;
    }
    let findings = package.record.work.review.as_ref().map(|review| review.findings.clone()).unwrap_or_default();
    Ok(Waivers { policy, allow: &package.brief.allow, accepted: package.record.life.accepted() }.apply(findings))
}

/// For new work: the agent that rejected the last, and the configured reviewer if that is another.
fn due<'a>(context: &Context, earlier: Option<&'a Review>, is_read_only: bool) -> Vec<Verifier<'a>> {
    let rejection = earlier.filter(|review| review.rejects() && !review.is_person);
    let is_another = |name: &&String| {
        rejection.is_none_or(|review| review.by != **name || review.roles != roles_or_default(context, &[]))
    };
    let configured = context.config.reviewer.as_ref().filter(|_| !is_read_only).filter(is_another);
    let again = rejection.map(|review| Verifier::Agent { name: Some(&review.by), roles: &review.roles });
    again.into_iter().chain(configured.map(|_| Verifier::Agent { name: None, roles: &[] })).collect()
}

fn roles_or_default(context: &Context, asked: &[ReviewRole]) -> Vec<ReviewRole> {
    let roles = [asked, &context.config.review_roles].into_iter().find(|roles| !roles.is_empty());
    roles.unwrap_or(&[ReviewRole::Code]).to_vec()
}

/// The verifier's name, roles and findings.
fn hear(
    context: &Context,
    package: &mut Package,
    verifier: Verifier,
    work: Work,
) -> Result<(String, Vec<ReviewRole>, Vec<Finding>)> {
    match verifier {
        Verifier::Agent { name, roles } => {
            let roles = roles_or_default(context, roles);
            let (by, findings) = reviewer::ask(context, package, name, &roles, work)?;
            Ok((by, roles, findings))
        }
        Verifier::Person { name, approves, why } => {
            let name = text::one_line(name);
            let message = format!("{name} rejects this: {}", why.unwrap_or("no reason was given"));
            let finding =
                Finding { subject: Some(work.tree.to_string()), ..Finding::new(Rule::REVIEW, message, "Address it.") };
            Ok((name, Vec::new(), Vec::from_iter((!approves).then_some(finding))))
        }
    }
}
