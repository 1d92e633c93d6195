//! `verify`: snapshots the work, judges it, and ends in a seal, a correction packet or a blocked package.

use std::path::PathBuf;

use serde::Serialize;

use super::base::fresh_base;
use super::inherited::Reach;
use super::package_worktree::{PackageWorktree, hidden_sources};
use super::review::Verifier;
use super::transition::{block_as_over_budget, budget_of, require_possible, transition, transition_in};
use super::validation::validate;
use super::verification::{Conclusion, Verification};
use super::{
    Context, agent_round, baseline, catalog, conflicts, consent, correct, examine, inspect, learning, locking, race,
};
use crate::config::Policy;
use crate::lifecycle::{Action, Event, Explanation, Lane, State};
use crate::model::{Finding, Id, Rule, Seal};
use crate::plan::{Report, explanation};
use crate::seal::replaceable_tip;
use crate::store::Package;
use crate::store::package::graph;
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};
use crate::verify::fingerprint;

/// Where a verification has left its package. The spelling is public: it is `verdict` in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum VerifyEnding {
    Sealed,
    /// A read-only package.
    Passed,
    Correction,
    Blocked,
}

pub struct Verified {
    pub package: Package,
    pub ending: VerifyEnding,
    /// The correction, or a read-only package's report.
    pub packet: Option<PathBuf>,
}

/// The user's waiver for the findings of these rules that they were last shown.
#[derive(Clone, Copy)]
pub struct Accept<'a> {
    pub rules: &'a [Rule],
    pub why: &'a str,
}

#[derive(Default)]
pub struct Request<'a> {
    /// What must still be the package's next action.
    pub chosen: Option<Action>,
    pub accept: Option<Accept<'a>>,
    /// Reviews the work once it has passed, in place of the configured reviewer.
    pub verifier: Option<Verifier<'a>>,
    pub reach: Reach,
}

impl Accept<'_> {
    fn has_shown(&self, package: &Package) -> bool {
        package.record.life.findings().iter().any(|finding| self.rules.contains(&finding.rule))
    }
}

/// The package whose worktree the command was typed in, else the one that a waiver is for, else all in `review`.
pub fn default_packages(context: &Context, accept: Option<Accept>) -> Result<Vec<Id>> {
    let packages = context.packages()?;
    let here = context.here.as_ref().map(|checkout| &checkout.path);
    if let Some(package) = packages.values().find(|package| here.is_some() && package.worktree() == here) {
        return Ok(vec![package.id()]);
    }
    if let Some(accept) = accept {
        let open = packages.values().filter(|package| !matches!(package.lane(), Lane::Done | Lane::Cancelled));
        let ids: Vec<_> = open.filter(|package| accept.has_shown(package)).map(Package::id).collect();
        match ids[..] {
            [] => {}
            [_] => return Ok(ids),
            [first, ..] => {
                let message = format!("{} each have findings that this would waive", text::some_of(&ids, 8));
                let hint = format!("name those that you mean, as in `git dual verify {first} --accept …`");
                return Err(Error::new(Kind::Usage, message, hint));
            }
        }
    }
    let is_due = |package: &Package| match package.next_action() {
        Action::Verify => true,
        Action::VerifyByHand => package.record.is_in_place(),
        _ => false,
    };
    let order = graph(&packages).waves()?.concat();
    let ready: Vec<_> = order.into_iter().filter(|id| is_due(&packages[id])).collect();
    if ready.is_empty() {
        let next = packages.values().find(|package| package.lane().is_under_way()).and_then(Package::next_command);
        let hint = format!("run `{}`", next.as_deref().unwrap_or("git dual status"));
        let is_any_in_review = packages.values().any(|package| package.lane() == Lane::Review);
        let message =
            if is_any_in_review { "no package in review can be verified yet" } else { "no package is in review" };
        return Err(Error::new(Kind::WrongLane, message, hint));
    }
    Ok(ready)
}

pub fn verify(context: &Context, id: Id, request: &Request) -> Result<Verified> {
    context.repo.require_identity(&context.home)?;
    let (mut package, _guard) = locking::lock_for_step(context, id, request.chosen)?;
    if package.lane() == Lane::Done {
        return Ok(conclude(context, package));
    }
    race::refuse_undecided(&package)?;
    agent_round::refuse_while_out(context, &package)?;
    if request.accept.is_some() {
        consent::require(context, &package)?;
    }
    let opening = opening_event(context, &package, request);
    require_possible(&package, &opening, "verify")?;
    if package.record.life.has_unheard_feedback() || (package.has_unheard_edit() && !package.record.life.is_by_hand()) {
        let unread = "no agent has read your latest feedback, answer or edit, and the work is judged as it is";
        context.progress.warn(&format!("{id}: {unread}; `git dual reopen {id}` takes a seal back"));
    }
    let policy = context.policy_for(&package.record.target)?;
    validate(context, &package, &policy)?;
    let base = fresh_base(context, &catalog::related(context, &package)?, &package)?;
    let old_seal = replaceable_tip(&context.repo, id)?;
    context.level()?;

    let pool = context.workspace().pool(package.record.is_in_place())?;
    let mut worktree = PackageWorktree::open(context, &pool, &mut package)?;
    let mut conflicts = worktree.snapshot_attempt(&mut package)?;
    if let Some(base) = base {
        conflicts.extend(worktree.move_onto(&mut package, base)?);
    }
    baseline::finish_test(&mut worktree, &policy, &mut package)?;
    transition(context, &mut package, opening, "")?;
    super::withheld::recall::waived_text(&mut worktree, &mut package, &policy)?;

    let conclusion = if conflicts.is_empty() {
        let findings = non_diff_findings(context, &package, &policy)?;
        let verification = Verification {
            context,
            policy: &policy,
            findings,
            landing: None,
            verifier: request.verifier,
            reach: request.reach,
        };
        verification.run(&mut package, &mut worktree)
    } else {
        Ok(Conclusion::Failed(conflicts))
    };
    match conclusion {
        Ok(Conclusion::Passed { seal, notes }) => {
            if let Some(seal) = &seal {
                conflicts::note(context, &mut package, seal)?;
                context.repo.move_own_branch(&id.branch(), old_seal.as_ref(), &seal.commit)?;
            }
            record_pass(&mut worktree, &mut package, seal, notes)?;
        }
        Ok(Conclusion::Failed(findings)) => record_failure(&worktree, &mut package, findings)?,
        Err(err) => {
            if let Some(budget) = budget_of(context, &package.record).filter(|_| err.kind == Kind::OverBudget) {
                context.progress.warn(&format!("{id}: {}", err.message));
                block_as_over_budget(context, &mut package, &budget)?;
                return Ok(Verified { package: context.package(id)?, ending: VerifyEnding::Blocked, packet: None });
            }
            // This keeps the cause where `status` shows it. If that fails too, the first error says more.
            let event = Event::Stopped { cause: text::one_line(&err.message) };
            let _ = transition(context, &mut package, event, &format!("stopped: {err}"));
            return Err(err);
        }
    }
    learning::from_verdict(context, &package, &policy);
    Ok(conclude(context, context.package(id)?))
}

/// A waiver or a review can take up a package that only lacks a further round.
fn opening_event(context: &Context, package: &Package, request: &Request) -> Event {
    if let Some(accept) = request.accept {
        let shown = package.record.life.findings();
        for rule in accept.rules.iter().filter(|rule| shown.iter().all(|finding| finding.rule != **rule)) {
            context.progress.warn(&format!("{} has shown no {rule} finding, so none is waived", package.id()));
        }
        if accept.has_shown(package) {
            return Event::Waived { rules: accept.rules.to_vec(), why: secret::redact(accept.why) };
        }
    }
    if request.verifier.is_some() { Event::ReviewRequested } else { Event::VerificationStarted }
}

fn record_pass(
    worktree: &mut PackageWorktree,
    package: &mut Package,
    seal: Option<Box<Seal>>,
    notes: Vec<Finding>,
) -> Result<()> {
    let line = seal.as_ref().map_or_else(|| "passed".to_owned(), |seal| format!("sealed as {}", seal.commit.short()));
    let record = &mut package.record;
    record.brief = Some(package.text.clone());
    record.work.sealed_brief_digest = Some(package.brief.content_digest());
    record.work.guard_findings.clear();
    record.work.arbitration.question = None;
    transition(worktree.context, package, Event::Passed { seal, notes }, &line)?;
    examine::discard_tests(worktree.pool, &package.record)?;
    worktree.release(package)
}

fn record_failure(worktree: &PackageWorktree, package: &mut Package, findings: Vec<Finding>) -> Result<()> {
    let blocking = findings.iter().filter(|finding| finding.blocks()).count();
    let line = format!("failed with {}", text::count(blocking, "finding"));
    // A person needs no handoff to have heard of these.
    if package.record.life.is_by_hand() {
        let is_told_once = |finding: &Finding| [Rule::GIT_TOUCHED, Rule::OUT_OF_SCOPE].contains(&finding.rule);
        package.record.work.guard_findings.retain(|finding| !is_told_once(finding));
    }
    package.record.work.has_heard_of_held_out |= findings.iter().any(|finding| finding.rule == Rule::HELD_OUT_FAILED);
    let question = package.record.work.arbitration.question.take();
    let explanation = Explanation { question, ..explain(&findings, &inspect::reports(worktree.context, package)) };
    let event = Event::Failed { findings, tree: worktree.tree(&package.record)?, explanation };
    transition_in(worktree, package, event, &line)
}

fn explain(findings: &[Finding], reports: &[String]) -> Explanation {
    let for_the_agent = findings.iter().filter(|finding| finding.blocks() && !finding.rule.is_for_the_user());
    let reasons = explanation::of(for_the_agent, reports);
    let words = match &reasons {
        Some(reasons) => text::clip(&text::one_line(&reasons.join(" ")), 500),
        None => Report::explanation(reports.last().map_or("", String::as_str)),
    };
    Explanation { words, is_complete: reasons.is_some(), question: None }
}

pub(super) fn conclude(context: &Context, package: Package) -> Verified {
    let life = &package.record.life;
    let (ending, packet) = match life.state() {
        State::Reported => (VerifyEnding::Passed, Some(context.workspace().report_file(package.id(), life.round()))),
        State::Sealed { .. } | State::Landed { .. } => (VerifyEnding::Sealed, None),
        State::Blocked { .. } => (VerifyEnding::Blocked, Some(correct::current_packet(context, &package))),
        _ => (VerifyEnding::Correction, Some(correct::current_packet(context, &package))),
    };
    Verified { package, ending, packet }
}

/// Findings that come from neither the diff nor a command.
pub(super) fn non_diff_findings(context: &Context, package: &Package, policy: &Policy) -> Result<Vec<Finding>> {
    let id = package.id();
    let record = &package.record;
    let mut findings = record.work.guard_findings.clone();
    // A conflict may leave no marker, so it stands until its file changes or a handoff has told the agent of it.
    let blob_at = |path: &String| {
        context.repo.entry(&record.work.attempt.as_ref()?.tree, path.as_ref()).ok()?.map(|entry| entry.oid.to_string())
    };
    findings.retain(|finding| {
        finding.rule != Rule::MERGE_CONFLICT || finding.path.as_ref().and_then(blob_at) == finding.subject
    });
    let now = fingerprint(policy, &package.brief);
    if let Some(changed) = record.work.fingerprint.as_ref().and_then(|earlier| earlier.difference(&now)) {
        let advice = format!(
            "This is for the user: accept it with `git dual verify {id} --accept policy-changed --why …`, or hand off again."
        );
        let finding = Finding::new(Rule::POLICY_CHANGED, format!("changed since the handoff: {changed}"), advice);
        findings.push(Finding { subject: Some(now.digest()), ..finding });
    }
    findings.extend(super::report::findings(context, package)?);
    if !package.brief.scope.is_read_only() {
        findings.extend(hidden_sources::findings(record));
    }
    let report = context.workspace().report_file(record.id, record.life.round());
    if package.brief.scope.is_read_only() && inspect::report(context, package).is_none() {
        let advice = format!("Give your report as your answer. By hand, write it to {}.", report.display());
        findings.push(Finding::new(Rule::EMPTY_DIFF, "there is no report, and that is this package's result", advice));
    }
    Ok(findings)
}
