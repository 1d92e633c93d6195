//! The shapes of `--json`. They are public: fields may be added, and none renamed or removed.

use std::path::Path;

use serde_json::{Value, json};

use crate::lifecycle::Lane;
use crate::model::Finding;
use crate::ops::verify::Verified;
use crate::store::Package;

pub fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}

pub fn package(package: &Package) -> Value {
    let record = &package.record;
    json!({
        "id": package.id(),
        "title": package.brief.title,
        "lane": package.lane(),
        "landed": package.landed.is_some(),
        "round": record.round,
        "depends_on": package.brief.depends_on,
        "scope": package.brief.scope,
        "worktree": package.worktree().map(|folder| path(folder)),
        "branch": record.seal.as_ref().map(|_| package.id().branch()),
        "commit": record.seal.as_ref().map(|seal| &seal.commit),
        "landed_commit": package.landed,
        "reason": package.reason(),
        "lease": package.lease.as_ref().map(|lease| json!({"owner": lease.owner, "expires": format!("{:.0}", lease.expires)})),
        "next": package.next_command(),
        "questions": package.questions(),
        "source": package.brief.source,
        "parent": package.brief.parent,
    })
}

pub fn packages<'a>(packages: impl IntoIterator<Item = &'a Package>) -> Value {
    Value::from_iter([("packages", packages.into_iter().map(package).collect::<Value>())])
}

pub fn findings(findings: &[Finding]) -> Value {
    let one = |finding: &Finding| {
        json!({
            "severity": finding.severity,
            "rule": finding.rule,
            "path": finding.path,
            "line": finding.line,
            "end_line": finding.end_line.or(finding.line),
            "message": finding.message,
            "advice": finding.advice,
            "output": finding.output,
            "log": finding.log.as_deref().map(path),
        })
    };
    findings.iter().map(one).collect()
}

/// The findings that hold back those of the packages that are still open.
pub fn blocking(packages: &[Package]) -> Value {
    let open = packages.iter().filter(|package| !matches!(package.lane(), Lane::Done | Lane::Cancelled));
    let blocking: Vec<_> =
        open.flat_map(|package| &package.record.findings).filter(|found| found.blocks()).cloned().collect();
    findings(&blocking)
}

pub fn verified(verified: &Verified) -> Value {
    let record = &verified.package.record;
    let seal = record.seal.as_ref();
    json!({
        "id": record.id,
        "verdict": verified.verdict,
        "tree": seal.map(|seal| &seal.tree).or(record.attempt.as_ref().map(|attempt| &attempt.tree)),
        "commit": seal.map(|seal| &seal.commit).or(verified.package.landed.as_ref()),
        "packet": verified.packet.as_deref().map(path),
        "findings": findings(&record.findings),
        "reason": record.reason,
    })
}
