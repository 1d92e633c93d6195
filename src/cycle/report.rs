//! A round's report as evidence: kept, and held against the diff.

use std::path::Path;

use super::workplace::base_of;
use super::{Package, Project, inspect};
use crate::error::Result;
use crate::gate::{Finding, Rule, delta};
use crate::plan::{Claim, Report};
use crate::repo::Oid;
use crate::{files, secret, text};

/// One copy goes beside the brief, and one where `git clean` cannot reach it.
pub(super) fn keep(project: &Project, package: &mut Package, answer: &str) -> Result<()> {
    let (record, answer) = (&mut package.record, format!("{}\n", secret::redact(answer.trim())));
    record.questions = Report::parse(&answer).questions();
    files::write(&project.report_file(record), &answer)?;
    files::write(&project.kept_report_file(record), &answer)
}

/// Where `claim` differs from the change that ends in `tree`. A correction's report may name that round's files alone.
fn mismatches(project: &Project, package: &Package, claim: &Claim, tree: &Oid) -> Result<Vec<String>> {
    let record = &package.record;
    let mut changes = project.repo.changes(base_of(record)?, tree)?;
    changes.retain(|change| !record.tooling.contains(change));
    let earlier = record.last_failure.as_ref().filter(|_| record.round > 1).map(|(_, earlier)| earlier);
    let recent = earlier.map(|earlier| project.repo.changes(earlier, tree)).transpose()?;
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

pub(super) fn findings(project: &Project, package: &Package) -> Result<Vec<Finding>> {
    let claim = inspect::report(project, package).and_then(|report| Report::parse(&report).claim());
    let is_merged = !package.brief.workers.is_empty() && package.record.agent.is_none();
    let Some((claim, attempt)) = claim.zip(package.record.attempt.as_ref()).filter(|_| !is_merged) else {
        return Ok(Vec::new());
    };
    let advice = "List exactly the files that you changed.";
    let finding = |message: String| Finding::new(Rule::REPORT_MISMATCH, format!("the report's {message}"), advice);
    Ok(mismatches(project, package, &claim, &attempt.tree)?.into_iter().map(finding).collect())
}

/// For `handoff-check --package`: the report against the package's files as they are now, and those against its scope.
pub fn check(project: &Project, package: &Package, report: &str) -> Result<Vec<Finding>> {
    let (base, tree) = (base_of(&package.record)?, inspect::tree(project, package)?);
    let claim = Report::parse(report).claim();
    let messages = claim.map(|claim| mismatches(project, package, &claim, &tree)).transpose()?.unwrap_or_default();
    let mut findings: Vec<_> = messages
        .into_iter()
        .map(|message| Finding::new(Rule::REPORT_MISMATCH, message, "Correct the report."))
        .collect();
    let (changes, scope) = (project.repo.changes(base, &tree)?, package.brief.scope.matcher());
    let strays = changes
        .iter()
        .filter(|change| !delta::in_scope(&change.path, &scope, &changes) && !package.record.tooling.contains(change));
    findings.extend(strays.map(|change| {
        Finding::new(Rule::OUT_OF_SCOPE, "changed outside the write scope", "Undo the change.").at(&change.path)
    }));
    Ok(findings)
}
