//! A round's report as evidence: kept, and held against the diff.

use std::path::Path;

use super::package_worktree::base_of;
use super::{Context, inspect};
use crate::model::{Finding, Rule, TreeId};
use crate::plan::{Claim, Report};
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::{self, secret};
use crate::verify::delta;

/// One copy goes beside the brief, and one where `git clean` cannot reach it.
pub(super) fn keep(context: &Context, package: &mut Package, answer: &str) -> Result<()> {
    let answer = format!("{}\n", secret::redact(answer.trim()));
    let report = Report::parse(&answer);
    package.record.admission = admission(package, &report);
    let record = &mut package.record;
    record.questions = report.questions();
    files::write(&context.report_file(record), &answer)?;
    files::write(&context.kept_report_file(&record.uid, record.round), &answer)
}

/// An earlier admission stands until a report gives another outcome.
fn admission(package: &Package, report: &Report) -> Option<String> {
    let admitted = if package.brief.scope.is_read_only() { report.admission_of_a_reader() } else { report.admission() };
    if admitted.is_some() || report.has_outcome() { admitted } else { package.record.admission.clone() }
}

/// Where `claim` differs from the change that ends in `tree`. A correction's report may name that round's files alone.
fn mismatches(context: &Context, package: &Package, claim: &Claim, tree: &TreeId) -> Result<Vec<String>> {
    let record = &package.record;
    let mut changes = context.repo.changes(base_of(record)?, tree)?;
    changes.retain(|change| !record.tooling.contains(change));
    let earlier = record.last_failure.as_ref().filter(|_| record.round > 1).map(|(_, earlier)| earlier);
    let recent = earlier.map(|earlier| context.repo.changes(earlier, tree)).transpose()?;
    let is_recent = |path: &Path| {
        recent.as_ref().map_or(record.round <= 1, |recent| recent.iter().any(|change| change.path == path))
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
    if !package.brief.workers.is_empty() && package.record.agent.is_none() {
        return Ok(Vec::new());
    }
    let report = Report::parse(&inspect::report(context, package).unwrap_or_default());
    let attempt = package.record.attempt.as_ref();
    let mut findings = Vec::new();
    if let Some(words) = admission(package, &report) {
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
    let base = base_of(&package.record)?;
    let tree = inspect::tree(context, package)?;
    let claim = Report::parse(report).claim();
    let messages = claim.map(|claim| mismatches(context, package, &claim, &tree)).transpose()?.unwrap_or_default();
    let mut findings: Vec<_> = messages
        .into_iter()
        .map(|message| Finding::new(Rule::REPORT_MISMATCH, message, "Correct the report."))
        .collect();
    let changes = context.repo.changes(base, &tree)?;
    let scope = package.brief.scope.matcher();
    let strays = changes
        .iter()
        .filter(|change| !delta::in_scope(&change.path, &scope, &changes) && !package.record.tooling.contains(change));
    findings.extend(strays.map(|change| {
        Finding::new(Rule::OUT_OF_SCOPE, "changed outside the write scope", "Undo the change.").at(&change.path)
    }));
    Ok(findings)
}
