//! A round's report as evidence: kept, and held against the diff.

use std::path::{Path, PathBuf};

use super::{Context, inspect};
use crate::model::{Finding, Rule, TreeId};
use crate::plan::{Claim, Report};
use crate::store::{Package, Record};
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::{self, secret};
use crate::verify::delta;

pub(super) fn keep(context: &Context, package: &mut Package, answer: &str) -> Result<()> {
    package.record.work.admission = admission(package, &Report::parse(&secret::redact(answer)));
    write_copies(context, &package.record, package.record.life.round(), answer)
}

/// A round that goes on after a stop gets a new report. What the last one said is still for the user to read.
pub(super) fn set_aside(context: &Context, package: &Package) -> Result<()> {
    let Some(report) = inspect::report(context, package) else { return Ok(()) };
    let free = files_set_aside(context, &package.record, package.record.life.round()).find(|file| !file.exists());
    free.map_or(Ok(()), |file| files::write(&file, secret::redact(&report)))
}

/// All that the agent has reported in a round, oldest first.
pub(super) fn all_of_round(context: &Context, record: &Record, round: u32) -> Vec<String> {
    let earlier = files_set_aside(context, record, round).map_while(|file| std::fs::read_to_string(file).ok());
    earlier.chain(inspect::report_of_round(context, record, round)).collect()
}

fn files_set_aside(context: &Context, record: &Record, round: u32) -> impl Iterator<Item = PathBuf> {
    let kept = context.workspace().kept_report_file(&record.uid, round);
    (1_u32..).map(move |number| kept.with_extension(format!("{number}.md")))
}

/// One copy goes beside the brief, and one where `git clean` cannot reach it.
pub(super) fn write_copies(context: &Context, record: &Record, round: u32, answer: &str) -> Result<()> {
    let answer = format!("{}\n", secret::redact(answer.trim()));
    files::write(&context.workspace().report_file(record.id, round), &answer)?;
    files::write(&context.workspace().kept_report_file(&record.uid, round), &answer)
}

/// An earlier admission stands until a report gives another outcome.
fn admission(package: &Package, report: &Report) -> Option<String> {
    let admitted = if package.brief.scope.is_read_only() { report.admission_of_a_reader() } else { report.admission() };
    if admitted.is_some() || report.has_outcome() { admitted } else { package.record.work.admission.clone() }
}

/// Where `claim` differs from the change that ends in `tree`. A correction's report may name that round's files alone.
fn mismatches(context: &Context, package: &Package, claim: &Claim, tree: &TreeId) -> Result<Vec<String>> {
    let record = &package.record;
    let mut changes = context.repo.changes(record.base()?, tree)?;
    changes.retain(|change| !record.work.generated_changes.contains(change));
    // No ref leads to a tree that held a secret, so `git gc` may have taken it.
    let earlier = record.life.last_failed_tree().filter(|tree| record.life.round() > 1 && context.repo.has_tree(*tree));
    let recent = earlier.map(|earlier| context.repo.changes(earlier, tree)).transpose()?;
    let is_recent = |path: &Path| {
        recent.as_ref().map_or(record.life.round() <= 1, |recent| recent.iter().any(|change| change.path == path))
    };
    let omitted = changes.iter().map(|change| &*change.path).filter(|path| is_recent(path) && !claim.names(path));
    let changed: Vec<_> = changes.iter().chain(recent.iter().flatten()).map(|change| &*change.path).collect();
    let lists = [
        ("leaves out", text::some_of(omitted.map(Path::display), 8)),
        ("names what did not change:", text::some_of(claim.beyond(&changed), 8)),
    ];
    Ok(lists
        .iter()
        .filter(|(_, paths)| !paths.is_empty())
        .map(|(what, paths)| format!("Changed scope {what} {paths}"))
        .collect())
}

pub(super) fn findings(context: &Context, package: &Package) -> Result<Vec<Finding>> {
    // Each worker has answered for its own report.
    if !package.brief.workers.is_empty() && package.record.work.agent.is_none() {
        return Ok(Vec::new());
    }
    let report = Report::parse(&inspect::report(context, package).unwrap_or_default());
    let attempt = package.record.work.attempt.as_ref();
    let mut findings = Vec::new();
    let is_a_dispute = package.record.work.arbitration.disputed_in_round == Some(package.record.life.round());
    if let Some(words) = admission(package, &report).filter(|_| !is_a_dispute) {
        let advice = "Finish the work, and report `done` only when all of it is. \
            If it cannot be finished, say `stuck` under Outcome, with the reason.";
        let finding =
            Finding::new(Rule::UNFINISHED, format!("the report says that the work is not done: {words}"), advice);
        findings.push(Finding { subject: attempt.map(|attempt| attempt.tree.to_string()), ..finding });
    }
    if let Some((claim, attempt)) = report.claim().zip(attempt) {
        for message in mismatches(context, package, &claim, &attempt.tree)? {
            let advice = "List exactly the files that you changed.";
            findings.push(Finding::new(Rule::REPORT_MISMATCH, format!("the report's {message}"), advice));
        }
    }
    Ok(findings)
}

/// For `handoff-check --package`: the report against the package's files as they are now, and those against its scope.
pub fn check(context: &Context, package: &Package, report: &str) -> Result<Vec<Finding>> {
    let base = package.record.base()?;
    let tree = inspect::tree(context, package)?;
    let claim = Report::parse(report).claim();
    let messages = claim.map(|claim| mismatches(context, package, &claim, &tree)).transpose()?.unwrap_or_default();
    let mut findings: Vec<_> = messages
        .into_iter()
        .map(|message| Finding::new(Rule::REPORT_MISMATCH, message, "Correct the report."))
        .collect();
    let changes = context.repo.changes(base, &tree)?;
    let scope = package.brief.scope.matcher();
    let strays = changes.iter().filter(|change| {
        !delta::in_scope(&change.path, &scope, &changes) && !package.record.work.generated_changes.contains(change)
    });
    findings.extend(strays.map(|change| {
        Finding::new(Rule::OUT_OF_SCOPE, "changed outside the write scope", "Undo the change.").at(&change.path)
    }));
    Ok(findings)
}
