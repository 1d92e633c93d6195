//! Sends a package back with a correction packet, or blocks it when another round would be wasted.

use std::path::PathBuf;

use super::workplace::Workplace;
use super::{Package, Project, relay};
use crate::board::{Lane, Record, Stage};
use crate::error::{Kind, Result};
use crate::gate::{Finding, Rule};
use crate::packet::Correction;
use crate::plan::Report;
use crate::{files, text};

/// The packet that the package's current or next round answers.
pub fn current_packet(project: &Project, package: &Package) -> PathBuf {
    let name =
        package.record.correction.map_or_else(|| "strategy.md".into(), |number| format!("correction-{number}.md"));
    project.packet_file(package.id(), &name)
}

/// Writes the record's findings and feedback as the correction for the round that has just ended.
pub fn write_packet(project: &Project, package: &mut Package, workplace: &Workplace) -> Result<String> {
    package.record.correction = Some(package.record.round);
    let correction = Correction {
        id: package.id(),
        brief: &package.brief,
        round: package.record.round,
        findings: &package.record.findings,
        feedback: package.record.feedback.as_deref(),
        ignored: &workplace.ignored()?.iter().map(|path| path.display().to_string()).collect::<Vec<_>>(),
    };
    let text = correction.render(&project.home)?;
    files::write(&current_packet(project, package), &text).map(|()| text)
}

/// The file is read, so that the user can add to it. It is written again if `git clean` took it.
pub fn read_packet(project: &Project, package: &mut Package, workplace: &Workplace) -> Result<Option<String>> {
    if package.record.correction.is_none() {
        return Ok(None);
    }
    match files::read_text(&current_packet(project, package), files::MIB, Kind::Plan)? {
        None => write_packet(project, package, workplace).map(Some),
        found => Ok(found),
    }
}

pub fn send_back(
    project: &Project,
    package: &mut Package,
    workplace: &Workplace,
    findings: Vec<Finding>,
) -> Result<()> {
    (package.record.findings, package.record.stage) = (findings, Stage::Due);
    write_packet(project, package, workplace)?;
    project.resume(package)
}

/// After a failed verification: why the package should get no further round, if it should not.
/// `shown` holds the findings of the verification before.
pub fn reason_to_stop(
    project: &Project,
    package: &mut Package,
    workplace: &Workplace,
    shown: &[Finding],
) -> Result<Option<String>> {
    let (record, config) = (&mut package.record, &project.config);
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
        let answer = std::fs::read_to_string(project.report_file(record)).unwrap_or_default();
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
    let cause = match over_budget(project, record) {
        None => cause.filter(|cause| !relay::pass_on(project, record, cause)),
        spent => cause.or(spent),
    };
    Ok(cause.map(|cause| format!("{cause}: {}", text::join(rules))))
}

pub fn over_budget(project: &Project, record: &Record) -> Option<String> {
    let (budget, cost) = project.config.budget_usd.zip(record.usage.cost_usd)?;
    (cost >= budget).then(|| format!("it has cost ${cost:.2}, and budget_usd is {budget}"))
}

/// Takes back a seal. Sealed packages that were built on it return to `review`.
pub fn unseal(project: &Project, package: &mut Package) -> Result<()> {
    let id = package.id();
    if package.record.seal.take().is_none() {
        return Ok(());
    }
    for (other, _) in project.board.unlanded(project.config.target.as_deref())? {
        if !project.board.record(other)?.is_some_and(|record| record.built_on.contains_key(&id)) {
            continue;
        }
        // One that is missed keeps a seal that is true to its base, and its landing tests it on the new one.
        let (mut dependant, _held) = match project.hold(other) {
            Ok(held) if held.0.awaits_landing() => held,
            Err(fault) if fault.kind != Kind::Busy => return Err(fault),
            _ => continue,
        };
        (dependant.record.seal, dependant.record.stage) = (None, Stage::Finished);
        dependant.record.move_to(Lane::Review, Some(format!("it was built on a seal of {id} that was taken back")))?;
        project.record(&dependant, &format!("back in review, because the seal of {id} was taken back"))?;
    }
    Ok(())
}
