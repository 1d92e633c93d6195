//! `verify`: snapshots the work, judges it, and ends in a seal, a correction packet or a blocked package.

use std::path::PathBuf;

use serde::Serialize;

use super::base::fresh_base;
use super::package_worktree::{PackageWorktree, base_of};
use super::review::Verifier;
use super::verification::{Ruling, Verification, static_findings};
use super::{Context, correct};
use crate::config::Policy;
use crate::lifecycle::Lane;
use crate::model::{Finding, Id, Rule, Waiver};
use crate::seal::commit::replaceable_tip;
use crate::store::{Package, Stage};
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};
use crate::verify::{Sources, fingerprint};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Sealed,
    /// A read-only package.
    Passed,
    Correction,
    Blocked,
}

pub struct Verified {
    pub package: Package,
    pub verdict: Verdict,
    /// The correction, or a read-only package's report.
    pub packet: Option<PathBuf>,
}

/// The user's waiver for the findings of these rules that are at hand.
pub struct Accept<'a> {
    pub rules: &'a [Rule],
    pub why: &'a str,
}

/// The package whose worktree the command was typed in, else all in `review`.
pub fn default_packages(context: &Context) -> Result<Vec<Id>> {
    let packages = context.packages()?;
    let here = context.here.as_ref().map(|checkout| &checkout.path);
    if let Some(package) = packages.values().find(|package| here.is_some() && package.worktree() == here) {
        return Ok(vec![package.id()]);
    }
    let is_here =
        |package: &Package| package.record.is_in_place() && package.record.manual && package.lane() == Lane::Doing;
    let order = crate::store::package::graph(&packages).waves()?.concat();
    let ready: Vec<_> =
        order.into_iter().filter(|id| packages[id].lane() == Lane::Review || is_here(&packages[id])).collect();
    if ready.is_empty() {
        let next = packages.values().find(|package| package.lane() == Lane::Doing).and_then(Package::next_command);
        let hint = format!("run `{}`", next.as_deref().unwrap_or("git dual status"));
        return Err(Error::new(Kind::WrongLane, "no package is in review", hint));
    }
    Ok(ready)
}

/// `from` is the lane that the package must still be in.
pub fn verify(context: &Context, id: Id, from: Option<Lane>, accept: Option<&Accept>) -> Result<Verified> {
    verify_with(context, id, from, accept, None)
}

/// `verifier` reviews the work once it has passed, in place of the configured reviewer.
pub(super) fn verify_with(
    context: &Context,
    id: Id,
    from: Option<Lane>,
    accept: Option<&Accept>,
    verifier: Option<Verifier>,
) -> Result<Verified> {
    context.repo.require_identity(&context.home)?;
    let (mut package, _guard) = context.hold_in(id, from)?;
    match package.lane() {
        Lane::Done => return Ok(conclude(context, package)),
        Lane::Doing | Lane::Review => {}
        Lane::Backlog if package.record.round > 0 => {}
        Lane::Blocked if (accept.is_some() || verifier.is_some()) && package.record.base.is_some() => {}
        _ => return Err(package.wrong_lane("verify")),
    }
    let policy = context.policy_for(&package.record.target)?;
    context.validate(&package, &policy)?;
    let base = fresh_base(context, &context.related(&package)?, &package)?;
    let old_seal = replaceable_tip(context, &package)?;
    context.level()?;

    let pool = context.pool(package.record.is_in_place())?;
    let mut workplace = PackageWorktree::open(context, &pool, &mut package)?;
    let mut conflicts = workplace.snapshot_attempt(&mut package)?;
    if let Some(base) = base {
        conflicts.extend(workplace.move_onto(&mut package, base)?);
    }
    package.record.move_to(Lane::Review, None)?;
    context.store.save(&package.record)?;

    let failed_tree = package.record.last_failure.clone().map(|(_, tree)| tree);
    let ruling = if conflicts.is_empty() {
        let findings = non_diff_findings(context, &package, &policy)?;
        if let Some(accept) = accept {
            record_acceptance(context, &mut package, &policy, &workplace, &findings, accept)?;
        }
        Verification { context, policy: &policy, findings, landing: None, verifier }.hold(&mut package, &mut workplace)
    } else {
        Ok(Ruling::Failed(conflicts))
    };
    match ruling.inspect_err(|fault| drop(note_failure(context, &mut package, fault)))? {
        Ruling::Passed(seal, notes) => {
            if let Some(seal) = &seal {
                context.repo.move_own_branch(&id.branch(), old_seal.as_ref(), &seal.commit)?;
            }
            let line =
                seal.as_ref().map_or_else(|| "passed".to_owned(), |seal| format!("sealed as {}", seal.commit.short()));
            let record = &mut package.record;
            record.seal = seal;
            record.findings = notes;
            record.stage = Stage::Due;
            record.correction = None;
            record.feedback = None;
            record.last_failure = None;
            record.manual = false;
            record.passed_for = Some(package.brief.substance());
            record.brief = Some(package.text.clone());
            record.noticed.clear();
            record.move_to(Lane::Done, None)?;
            workplace.release(&mut package)?;
            context.record(&package, &line)?;
        }
        Ruling::Failed(findings) => {
            let line =
                format!("failed with {}", text::count(findings.iter().filter(|f| f.blocks()).count(), "finding"));
            // A person needs no handoff to have heard of it.
            let manual = package.record.manual;
            package
                .record
                .noticed
                .retain(|finding| !(manual && [Rule::GIT_TOUCHED, Rule::OUT_OF_SCOPE].contains(&finding.rule)));
            let earlier = std::mem::take(&mut package.record.findings);
            correct::send_back(context, &mut package, &workplace, findings)?;
            if let Some(reason) = correct::reason_to_stop(context, &mut package, &workplace, &earlier)? {
                package.record.move_to(Lane::Blocked, Some(reason))?;
            }
            context.record(&package, &line)?;
        }
    }
    super::learning::from_verdict(context, &package, &policy, failed_tree.as_ref());
    Ok(conclude(context, context.package(id)?))
}

pub(super) fn conclude(context: &Context, package: Package) -> Verified {
    let (verdict, packet) = match package.lane() {
        Lane::Done if package.record.seal.is_none() && package.landed.is_none() => {
            (Verdict::Passed, Some(context.report_file(&package.record)))
        }
        Lane::Done => (Verdict::Sealed, None),
        Lane::Blocked => (Verdict::Blocked, Some(correct::current_packet(context, &package))),
        _ => (Verdict::Correction, Some(correct::current_packet(context, &package))),
    };
    Verified { package, verdict, packet }
}

/// Keeps the cause where `status` shows it. The caller returns the error itself, so a failure here adds nothing.
fn note_failure(context: &Context, package: &mut Package, fault: &Error) -> Result<()> {
    package.record.reason = Some(text::one_line(&fault.message));
    context.record(package, &format!("stopped: {}", fault.message))
}

/// Findings that come from neither the diff nor a command.
fn non_diff_findings(context: &Context, package: &Package, policy: &Policy) -> Result<Vec<Finding>> {
    let id = package.id();
    let record = &package.record;
    let mut findings = record.noticed.clone();
    // A conflict may leave no marker, so it stands until its file changes or a handoff has told the agent of it.
    let blob_at = |path: &String| {
        context.repo.entry(&record.attempt.as_ref()?.tree, path.as_ref()).ok()?.map(|entry| entry.oid.to_string())
    };
    findings.retain(|finding| {
        finding.rule != Rule::MERGE_CONFLICT || finding.path.as_ref().and_then(blob_at) == finding.subject
    });
    let pin = fingerprint(policy, &package.brief);
    if let Some(changed) = record.pin.as_ref().and_then(|pinned| pinned.difference(&pin)) {
        let advice = format!(
            "This is for the user: accept it with `git dual verify {id} --accept policy-changed --why …`, or hand off again."
        );
        let finding = Finding::new(Rule::POLICY_CHANGED, format!("changed since the handoff: {changed}"), advice);
        findings.push(Finding { subject: Some(pin.digest()), ..finding });
    }
    findings.extend(super::report::findings(context, package)?);
    if !package.brief.scope.is_read_only() {
        findings.extend(super::package_worktree::hidden_sources::findings(record));
    }
    let report = context.report_file(record);
    if package.brief.scope.is_read_only() && super::inspect::report(context, package).is_none() {
        let advice = format!("Give your report as your answer. By hand, write it to {}.", report.display());
        findings.push(Finding::new(Rule::EMPTY_DIFF, "there is no report, and that is this package's result", advice));
    }
    Ok(findings)
}

/// At hand are the findings that the user was last shown. If they were shown none of a rule, this run's count.
fn record_acceptance(
    context: &Context,
    package: &mut Package,
    policy: &Policy,
    workplace: &PackageWorktree,
    non_diff_findings: &[Finding],
    accept: &Accept,
) -> Result<()> {
    let tree = workplace.tree(&package.record)?;
    let changes = context.repo.changes(base_of(&package.record)?, &tree)?;
    let sources = Sources::read(&context.repo, &changes)?;
    let current =
        [static_findings(context, package, policy, &tree, &changes, &sources)?, non_diff_findings.to_vec()].concat();
    for rule in accept.rules {
        let of_rule =
            |findings: &[Finding]| findings.iter().filter(|finding| finding.rule == *rule).cloned().collect::<Vec<_>>();
        let shown = of_rule(&package.record.findings);
        let at_hand = if shown.is_empty() { of_rule(&current) } else { shown };
        if at_hand.is_empty() {
            context.progress.warn(&format!("{} has no {rule} finding to accept", package.id()));
        }
        package
            .record
            .accepted
            .extend(at_hand.iter().map(|finding| Waiver::accept(finding, &secret::redact(accept.why))));
    }
    Ok(())
}
