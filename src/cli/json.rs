//! The shapes of `--json` that several commands share. They are public: fields may be added, and none renamed or removed.

use std::path::Path;

use serde::Serialize;

use crate::forge::PullState;
use crate::lifecycle::Lane;
use crate::model::{CommitId, Finding, Id, Rule, Scope, Severity, TreeId};
use crate::ops::verify::{Verified, VerifyEnding};
use crate::store::{Lease, Package, SeenJob};

/// One package, and where it stands.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PackageJson {
    /// Its number, such as `WP-3`.
    id: Id,
    /// The title of its brief.
    title: String,
    /// Its [lane](../concepts.md#the-states-of-a-package).
    lane: Lane,
    /// Whether its work is on the target.
    landed: bool,
    /// The number of its latest round, or 0 before the first.
    round: u32,
    /// The packages that come before it.
    depends_on: Vec<Id>,
    /// Its write scope, as globs. A package with an empty scope is read-only.
    scope: Scope,
    /// The path of its worktree, if it has one on this machine.
    worktree: Option<String>,
    /// The branch of its seal, such as `dual/WP-3`, if it is sealed.
    branch: Option<String>,
    /// Its seal, if it has one.
    commit: Option<CommitId>,
    /// The commit with which it landed.
    landed_commit: Option<CommitId>,
    /// Why it is in this lane, such as why it is blocked.
    reason: Option<String>,
    /// Its hold on its write scope, if it has one.
    lease: Option<LeaseJson>,
    /// The command that moves it on.
    next: Option<String>,
    /// What the agent or the planner has asked, and you have not answered.
    questions: Vec<String>,
    /// The task that it was imported from.
    source: Option<String>,
    /// The package of which it is one part.
    parent: Option<Id>,
    /// Its pull request, if it has one.
    pull_request: Option<PullRequestJson>,
    /// Its open jobs on [other machines](../topics/machines.md). Only `status`, `show` and `board` list them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    jobs: Vec<JobJson>,
}

/// A job that was sent to another machine, and has not ended.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct JobJson {
    /// The job's name in the exchange.
    name: String,
    /// What it does, such as `round 2 of claude`.
    what: String,
    /// The worker that took it, or null until one has.
    worker: Option<String>,
    /// The time at which it was sent.
    sent: String,
    /// Whether a running command waits for it.
    awaited: bool,
}

/// A package's pull request.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PullRequestJson {
    /// Its number on the forge.
    number: u64,
    /// The address of its page.
    url: String,
    /// Its state when `sync` or `submit` last looked.
    state: PullState,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct LeaseJson {
    /// The agent or person who holds the lease.
    owner: String,
    /// The time at which it ends, unless it is renewed.
    expires: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PackagesJson {
    /// The packages that the command listed or acted on.
    packages: Vec<PackageJson>,
}

/// One problem in a change.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FindingJson {
    /// `critical`, `moderate`, `minor` or `note`. A note does not stop the work.
    #[cfg_attr(test, schemars(with = "String"))]
    severity: Severity,
    /// The id of its [rule](../reference/rules.md), such as `test-skipped`.
    #[cfg_attr(test, schemars(with = "String"))]
    rule: Rule,
    /// The file that it is about.
    path: Option<String>,
    /// Its first line in the new version of the file, counted from 1.
    line: Option<usize>,
    /// Its last line.
    end_line: Option<usize>,
    /// What is wrong.
    message: String,
    /// What to do about it.
    advice: String,
    /// An excerpt of the output of the command that failed.
    output: Option<String>,
    /// The path of that command's log.
    log: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProgressJson {
    /// The packages that the command dealt with, as they are afterwards.
    packages: Vec<PackageJson>,
    /// The findings that hold back those that are neither done nor cancelled.
    findings: Vec<FindingJson>,
}

/// `verify -- CMD` passes on the output of `CMD` instead.
#[derive(Serialize, Default)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct VerdictsJson {
    /// One result for each package that was verified.
    results: Vec<VerdictJson>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct VerdictJson {
    /// The package.
    id: Id,
    /// How the verification ended. `passed` is for a read-only package, which has nothing to seal.
    verdict: VerifyEnding,
    /// The id of the git tree that was judged.
    tree: Option<TreeId>,
    /// The seal, if there is one.
    commit: Option<CommitId>,
    /// The path of the correction, or of a read-only package's result.
    packet: Option<String>,
    /// All findings, including notes.
    findings: Vec<FindingJson>,
    /// Why the package is blocked, if it is.
    reason: Option<String>,
}

pub fn path(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn package(package: &Package) -> PackageJson {
    let brief = &package.brief;
    let seal = package.record.life.seal();
    let lease = |lease: &Lease| LeaseJson { owner: lease.owner.clone(), expires: format!("{:.0}", lease.expires) };
    PackageJson {
        id: package.id(),
        title: brief.title.clone(),
        lane: package.lane(),
        landed: package.landed().is_some(),
        round: package.record.life.round(),
        depends_on: brief.depends_on.to_vec(),
        scope: brief.scope.clone(),
        worktree: package.worktree().map(|folder| path(folder)),
        branch: seal.map(|_| package.id().branch()),
        commit: seal.map(|seal| seal.commit.clone()),
        landed_commit: package.landed().cloned(),
        reason: package.reason(),
        lease: package.lease.as_ref().map(lease),
        next: package.next_command(),
        questions: package.questions(),
        source: brief.source.clone(),
        parent: brief.parent,
        pull_request: pull_request(package),
        jobs: jobs(package),
    }
}

pub fn jobs(package: &Package) -> Vec<JobJson> {
    let one = |SeenJob { job, is_awaited }: &SeenJob| JobJson {
        name: job.name.clone(),
        what: job.what.clone(),
        worker: job.worker.clone(),
        sent: format!("{:.0}", job.sent_at()),
        awaited: *is_awaited,
    };
    package.jobs.iter().map(one).collect()
}

/// Its state is the one that the last `sync` or `submit` saw.
pub fn pull_request(package: &Package) -> Option<PullRequestJson> {
    let submission = package.submission.as_ref()?;
    Some(PullRequestJson { number: submission.number?, url: submission.url.clone()?, state: submission.state })
}

pub fn packages<'a>(packages: impl IntoIterator<Item = &'a Package>) -> PackagesJson {
    PackagesJson { packages: packages.into_iter().map(package).collect() }
}

pub fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<FindingJson> {
    let one = |finding: &Finding| FindingJson {
        severity: finding.severity,
        rule: finding.rule,
        path: finding.path.clone(),
        line: finding.line,
        end_line: finding.end_line.or(finding.line),
        message: finding.message.clone(),
        advice: finding.advice.clone(),
        output: finding.output.clone(),
        log: finding.log.as_deref().map(path),
    };
    findings.into_iter().map(one).collect()
}

pub fn progress(packages: &[Package]) -> ProgressJson {
    let open = packages.iter().filter(|package| !matches!(package.lane(), Lane::Done | Lane::Cancelled));
    ProgressJson {
        packages: packages.iter().map(package).collect(),
        findings: findings(open.flat_map(|package| package.record.life.blocking_findings())),
    }
}

impl VerdictsJson {
    pub fn add(&mut self, verified: &Verified) {
        let record = &verified.package.record;
        let seal = record.life.seal();
        let attempt = record.work.attempt.as_ref();
        self.results.push(VerdictJson {
            id: record.id,
            verdict: verified.ending,
            tree: seal.map(|seal| &seal.tree).or(attempt.map(|attempt| &attempt.tree)).cloned(),
            commit: seal.map(|seal| &seal.commit).or(record.life.landed()).cloned(),
            packet: verified.packet.as_deref().map(path),
            findings: findings(record.life.findings()),
            reason: record.reason(),
        });
    }
}
