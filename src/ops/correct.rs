//! Sends a package back with a correction packet, or blocks it when another round would be wasted.

use std::path::PathBuf;

use super::package_worktree::PackageWorktree;
use super::{Context, agent_fallback};
use crate::lifecycle::Lane;
use crate::model::{Finding, Rule};
use crate::plan::Report;
use crate::prompts::Correction;
use crate::store::{Package, Record, Stage};
use crate::sys::error::{Kind, Result};
use crate::sys::files;
use crate::text;

/// The packet that the package's current or next round answers.
pub fn current_packet(context: &Context, package: &Package) -> PathBuf {
    let name =
        package.record.correction.map_or_else(|| "strategy.md".into(), |number| format!("correction-{number}.md"));
    context.packet_file(package.id(), &name)
}

/// Writes the record's findings and feedback as the correction for the round that has just ended.
pub fn write_packet(context: &Context, package: &mut Package, workplace: &PackageWorktree) -> Result<String> {
    package.record.correction = Some(package.record.round);
    let correction = Correction {
        id: package.id(),
        brief: &package.brief,
        round: package.record.round,
        findings: &package.record.findings,
        feedback: package.record.feedback.as_deref(),
        ignored: &workplace.ignored()?.iter().map(|path| path.display().to_string()).collect::<Vec<_>>(),
    };
    let text = correction.render(&context.home)?;
    files::write(&current_packet(context, package), &text).map(|()| text)
}

/// The file is read, so that the user can add to it. It is written again if `git clean` took it.
pub fn read_packet(context: &Context, package: &mut Package, workplace: &PackageWorktree) -> Result<Option<String>> {
    if package.record.correction.is_none() {
        return Ok(None);
    }
    match files::read_text(&current_packet(context, package), files::MIB, Kind::Plan)? {
        None => write_packet(context, package, workplace).map(Some),
        found => Ok(found),
    }
}

pub fn send_back(
    context: &Context,
    package: &mut Package,
    workplace: &PackageWorktree,
    findings: Vec<Finding>,
) -> Result<()> {
    package.record.findings = findings;
    package.record.stage = Stage::Due;
    write_packet(context, package, workplace)?;
    context.resume(package)
}

/// After a failed verification: why the package should get no further round, if it should not.
/// `shown` holds the findings of the verification before.
pub fn reason_to_stop(
    context: &Context,
    package: &mut Package,
    workplace: &PackageWorktree,
    shown: &[Finding],
) -> Result<Option<String>> {
    let record = &mut package.record;
    let config = &context.config;
    let tree = workplace.tree(record)?;
    let earlier = record.last_failure.replace((record.round, tree.clone()));
    let mut rules: Vec<_> =
        record.findings.iter().filter(|finding| finding.blocks()).map(|finding| finding.rule).collect();
    rules.sort();
    rules.dedup();
    let was_explained = |finding: &Finding| {
        finding.rule.may_be_explained()
            && shown.iter().any(|old| {
                // A reviewer may find something new in a file that was changed. One that was left alone is disputed.
                (old.rule, &old.path) == (finding.rule, &finding.path)
                    && (old.rule != Rule::REVIEW || old.subject == finding.subject)
            })
    };
    if earlier.as_ref().is_some_and(|(round, _)| *round != record.round)
        && record.findings.iter().filter(|f| f.blocks()).all(was_explained)
    {
        let answer = std::fs::read_to_string(context.report_file(record)).unwrap_or_default();
        let flags: String = rules.iter().map(|rule| format!(" --accept {rule}")).collect();
        let reason = Report::explanation(&answer);
        return Ok(Some(format!(
            "needs-waiver: the agent says \"{reason}\". If you agree: git dual verify {}{flags} --why …",
            record.id
        )));
    }
    let cause = if earlier.is_some_and(|(round, same)| round != record.round && same == tree) {
        Some("two rounds gave the same tree".into())
    } else if record.round.saturating_sub(record.rounds_forgiven) > config.max_corrections {
        Some(format!(
            "still failing after {} (max_corrections)",
            text::count(config.max_corrections as usize, "correction")
        ))
    } else {
        None
    };
    let cause = match over_budget(context, record) {
        None => cause.filter(|cause| !agent_fallback::try_next_agent(context, record, cause)),
        spent => cause.or(spent),
    };
    Ok(cause.map(|cause| format!("{cause}: {}", text::join(rules))))
}

pub fn over_budget(context: &Context, record: &Record) -> Option<String> {
    let (budget, cost) = context.config.budget_usd.zip(record.usage.cost_usd)?;
    (cost >= budget).then(|| format!("it has cost ${cost:.2}, and budget_usd is {budget}"))
}

/// Takes back a seal. Sealed packages that were built on it return to `review`.
pub fn unseal(context: &Context, package: &mut Package) -> Result<()> {
    let id = package.id();
    if package.record.seal.take().is_none() {
        return Ok(());
    }
    for (other, _) in context.store.unlanded(context.config.target.as_deref())? {
        if !context.store.record(other)?.is_some_and(|record| record.built_on.contains_key(&id)) {
            continue;
        }
        // One that is missed keeps a seal that is true to its base, and its landing tests it on the new one.
        let (mut dependant, _guard) = match context.hold(other) {
            Ok(held) if held.0.awaits_landing() => held,
            Err(fault) if fault.kind != Kind::Busy => return Err(fault),
            _ => continue,
        };
        dependant.record.seal = None;
        dependant.record.stage = Stage::Finished;
        dependant.record.move_to(Lane::Review, Some(format!("it was built on a seal of {id} that was taken back")))?;
        context.record(&dependant, &format!("back in review, because the seal of {id} was taken back"))?;
    }
    Ok(())
}
