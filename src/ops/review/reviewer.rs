//! Asks an agent for a review, in a fresh conversation for each role, and holds its findings against the files.

use serde_json::json;

use super::Work;
use super::remarks::{Remark, remarks};
use crate::agent::Agent;
use crate::exec::Outcome;
use crate::model::{Finding, ReviewRole, Role, Rule, Severity, Waiver};
use crate::ops::adviser::{AdviserSession, Question, ReadOnlyWorktree};
use crate::ops::transition::budget_of;
use crate::ops::{Context, agent_fallback, inspect, lease};
use crate::plan::quote;
use crate::prompts;
use crate::store::Package;
use crate::sys::error::Result;
use crate::text::{self, secret};

const LONGEST_EARLIER_REPORT: usize = 4000;
const MOST_FINDINGS: usize = 30;

/// Returns the agent's name and its findings.
pub fn ask(
    context: &Context,
    package: &mut Package,
    name: Option<&str>,
    roles: &[ReviewRole],
    work: Work,
) -> Result<(String, Vec<Finding>)> {
    let is_chosen = name.is_some() || context.config.reviewer.is_some();
    let other = if is_chosen { None } else { other_than_the_worker(context, package) };
    let Some(other) = other else {
        return ask_one(context, package, name, roles, work);
    };
    match ask_one(context, package, Some(other), roles, work) {
        // It may be installed and never have been set up.
        Err(err) if agent_fallback::is_the_agents_own(&err) => {
            let cause = text::one_line(&err.message);
            context
                .progress
                .warn(&format!("{}: {cause}; the agent that did the work reviews it instead", package.id()));
            let worker = package.record.work.agent.clone();
            ask_one(context, package, worker.as_deref(), roles, work)
        }
        result => result,
    }
}

/// An agent is blind to its own habits. Those that the config lists come first.
fn other_than_the_worker<'c>(context: &'c Context, package: &Package) -> Option<&'c str> {
    let worker = package.record.work.agent.as_ref()?;
    let mut names: Vec<_> = context.config.agent.0.iter().map(String::as_str).collect();
    // A program of the user's own may be there because the code must not go to a vendor.
    if Agent::built_in().any(|name| name == worker) {
        names.extend(Agent::installed().collect::<Vec<_>>());
    }
    names.into_iter().find(|name| name != worker && Agent::choose(Some(name), &context.config, &context.home).is_ok())
}

fn ask_one(
    context: &Context,
    package: &mut Package,
    name: Option<&str>,
    roles: &[ReviewRole],
    work: Work,
) -> Result<(String, Vec<Finding>)> {
    let Work { tree, gates, waivers } = work;
    let id = package.id();
    let base = package.record.base()?.clone();
    let mut adviser = AdviserSession::new(context, Role::Reviewer, name)?;
    adviser.budget = budget_of(context, &package.record);
    let mut worktree = ReadOnlyWorktree::open(context, &id.to_string(), &base, tree)?;
    let changes = context.repo.changes(&base, tree)?;
    let deleted: Vec<_> =
        changes.iter().filter(|change| change.new.is_none()).map(|change| change.path.clone()).collect();
    let gate = |gate: &Outcome| format!("- `{}`: {}", gate.command, gate.result);
    let memory = context.memory();
    let brief = &package.brief;
    let mut decisions: Vec<_> = memory.decisions(&brief.goal, &brief.scope).iter().map(|item| item.cited()).collect();
    decisions.extend(memory.records_before(&base, &changes, &format!("{}\n{}", brief.title, brief.goal), &brief.scope));
    let mut values = json!({
        "id": id,
        "title": package.brief.title,
        "brief": quote(package.text.trim()),
        "is_from_an_issue": package.brief.is_from_an_issue(),
        "decisions": text::join_lines(decisions),
        "gates": text::join_lines(gates.iter().map(gate)),
        "report": quote(&inspect::report(context, package).unwrap_or_default()),
        "earlier_reports": earlier_reports(context, package),
        "waivers": waivers.iter().take(MOST_FINDINGS).map(describe_waiver).collect::<Vec<_>>(),
        "earlier_findings": earlier_findings(package),
        "diff": inspect::diff_for_a_prompt(context, &base, tree)?,
    });
    let mut findings = Vec::new();
    for role in roles {
        values["role"] = json!(role);
        adviser.session = None;
        let prompt = prompts::REVIEWER.render(&context.home, &values)?;
        let said = lease::renewing(context, id, || {
            worktree.ask(&mut adviser, &Question::new(&prompt), |answer, _| remarks(answer))
        });
        package.record.work.usage.add(std::mem::take(&mut adviser.usage));
        // What a review cost counts even if it fails.
        context.store.save(&mut package.record)?;
        context.store.log_event(&package.record.uid, "the reviewer's answer", adviser.answer_file.as_deref())?;
        for remark in said? {
            let finding = finding(context, &worktree, &deleted, remark);
            if !findings.contains(&finding) {
                findings.push(finding);
            }
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    findings.truncate(MOST_FINDINGS);
    Ok((adviser.agent.name, findings))
}

fn earlier_reports(context: &Context, package: &Package) -> Vec<String> {
    let mut reports = inspect::reports(context, package);
    if inspect::report(context, package).is_some() {
        reports.pop();
    }
    reports.iter().map(|report| quote(&text::clip(report, LONGEST_EARLIER_REPORT))).collect()
}

fn earlier_findings(package: &Package) -> Vec<String> {
    package.record.work.review.iter().flat_map(|review| &review.findings).map(describe).collect()
}

fn describe(finding: &Finding) -> String {
    let place = finding.place().map(|place| format!("{place}: ")).unwrap_or_default();
    text::one_line(&format!("{place}{}", finding.message))
}

fn describe_waiver(waiver: &Waiver) -> String {
    let why = waiver.why.as_ref().map(|why| format!(" The user's reason: {}", text::one_line(why))).unwrap_or_default();
    format!("{}, {}.{why}", waiver.finding.rule, describe(&waiver.finding))
}

fn finding(context: &Context, worktree: &ReadOnlyWorktree, deleted: &[std::path::PathBuf], remark: Remark) -> Finding {
    let message = text::clip(&secret::redact(&text::one_line(&remark.message)), 1000);
    let mut finding = Finding {
        severity: remark.severity,
        ..Finding::new(Rule::REVIEW, message, "A reviewer says this. Check it, and fix it if it holds.")
    };
    finding.subject = Some(worktree.tree().to_string());
    let Some(path) = remark.path.map(|path| worktree.relative(&path)) else { return finding };
    if deleted.contains(&path) {
        return Finding { subject: None, ..finding.at(&path) };
    }
    match remark.lines {
        Some((line, _)) if !worktree.has_line(&path, line) => {
            let message =
                format!("the reviewer cites {}:{line}, which does not exist: {}", path.display(), finding.message);
            return Finding { severity: Severity::Note, message, advice: "Nothing.".into(), ..finding };
        }
        // A folder, a name from the code, or a file whose absence is the complaint.
        None if !worktree.files.contains(&path) => {
            return Finding { message: format!("{}: {}", path.display(), finding.message), ..finding };
        }
        _ => {}
    }
    finding.subject = context.repo.entry(worktree.tree(), &path).ok().flatten().map(|entry| entry.oid.to_string());
    let lines = remark.lines.map(|(first, last)| (first, if worktree.has_line(&path, last) { last } else { first }));
    lines.into_iter().fold(finding.at(&path), Finding::on_lines)
}
