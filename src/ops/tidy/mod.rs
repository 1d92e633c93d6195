//! Takes litter and empty comments out of an attempt, so that neither costs a round.
//!
//! If a command fails on the tidied tree, what was taken out is put back and judged. So tidying never fails a gate.

pub mod admissions;
pub mod comments;
pub mod litter;

use super::package_worktree::{PackageWorktree, keep_attempt};
use super::verification::Conclusion;
use crate::config::Policy;
use crate::exec::LocalExecutor;
use crate::model::{Change, Finding, Rule, TreeId};
use crate::store::{LeftOut, Location, Package, RemovedComment};
use crate::sys::error::Result;
use crate::text;

use self::litter::Litter;

/// Judges the package's last attempt. The flag says whether that differs from what the worker left.
pub type Judge<'a> = dyn Fn(&mut Package, &mut PackageWorktree, &mut LocalExecutor, bool) -> Result<Conclusion> + 'a;

/// The work, with more or less taken out of it.
#[derive(Clone)]
struct Version {
    /// What the worktree holds. Litter stays there, since a running program or an editor may still use it.
    files: TreeId,
    litter: Vec<Litter>,
    removed: Vec<RemovedComment>,
}

impl Version {
    fn left_out(&self) -> Vec<Change> {
        self.litter.iter().map(|litter| litter.change.clone()).collect()
    }
}

/// Judges the tidiest version of the last attempt on which no command fails.
pub fn judge_tidied(
    policy: &Policy,
    package: &mut Package,
    worktree: &mut PackageWorktree,
    executor: &mut LocalExecutor,
    judge: &Judge,
) -> Result<Conclusion> {
    let context = worktree.context;
    let id = package.id();
    let own = Version { files: worktree.tree(&package.record)?, litter: Vec::new(), removed: Vec::new() };
    let versions = versions(policy, package, worktree, executor, &own)?;
    let mut shown = Shown { version: own.clone(), removed_earlier: package.record.work.removed_comments.clone() };
    let mut failures: Vec<(Version, Vec<Finding>)> = Vec::new();
    for version in versions {
        if !failures.is_empty() {
            context
                .progress
                .step(&format!("{id}: the tidied work failed; testing it with fewer comments or files removed"));
        } else if !version.removed.is_empty() {
            let comments = text::count(version.removed.len(), "needless comment");
            context.progress.step(&format!("{id}: removed {comments}; the code is otherwise the same"));
        }
        let is_tidied = version.files != own.files || !version.litter.is_empty();
        shown.change_to(version, package, worktree)?;
        match judge(package, worktree, executor, is_tidied) {
            Ok(Conclusion::Failed(findings)) if findings.iter().any(is_from_a_command) => {
                failures.push((shown.as_it_is(package, worktree)?, findings));
            }
            Ok(conclusion) => {
                package.record.work.tidied = Some(worktree.tree(&package.record)?);
                shown.finish(&conclusion, package, worktree)?;
                return Ok(conclusion);
            }
            Err(err) => {
                // Nothing has shown the removals to be harmless. If this fails too, the first error says more.
                if is_tidied {
                    let _ = shown.change_to(own, package, worktree);
                }
                return Err(err);
            }
        }
    }

    // One failure can hide another, so the comments stay until the commands pass.
    failures.retain(|(version, _)| version.removed.is_empty());
    let fails_alike = matches!(&failures[..], [(_, fewer), (_, all)] if failed_commands(fewer) == failed_commands(all));
    if fails_alike {
        failures.pop();
    }
    let (version, findings) = failures.pop().expect("the last version has all its comments");
    shown.change_to(version, package, worktree)?;
    let conclusion = Conclusion::Failed(findings);
    shown.finish(&conclusion, package, worktree)?;
    Ok(conclusion)
}

/// The tidiest first. The last lacks only what no command can need.
fn versions(
    policy: &Policy,
    package: &Package,
    worktree: &PackageWorktree,
    executor: &mut LocalExecutor,
    own: &Version,
) -> Result<Vec<Version>> {
    let context = worktree.context;
    let litter = litter::find(context, policy, package, executor, &own.files)?;
    let mut versions = Vec::new();
    if let Some((files, removed)) = comments::remove(context, policy, package, &own.files, &litter)? {
        versions.push(Version { files, litter: litter.clone(), removed });
    }
    if litter.iter().any(Litter::may_be_needed) {
        versions.push(Version { litter: litter.clone(), ..own.clone() });
    }
    let never_needed = litter.into_iter().filter(|litter| !litter.may_be_needed()).collect();
    versions.push(Version { litter: never_needed, ..own.clone() });
    Ok(versions)
}

/// The version that the attempt, the worktree and the record show now.
struct Shown {
    version: Version,
    removed_earlier: Vec<RemovedComment>,
}

impl Shown {
    /// With what a gate or a hook has rewritten since.
    fn as_it_is(&self, package: &Package, worktree: &PackageWorktree) -> Result<Version> {
        let files = worktree.context.repo.with(&worktree.tree(&package.record)?, &self.version.left_out())?;
        Ok(Version { files, ..self.version.clone() })
    }

    fn change_to(&mut self, version: Version, package: &mut Package, worktree: &mut PackageWorktree) -> Result<()> {
        let context = worktree.context;
        let files = self.as_it_is(package, worktree)?.files;
        keep_attempt(context, &mut package.record, &context.repo.without(&version.files, &version.left_out())?)?;
        let work = &mut package.record.work;
        let is_new = |comment: &&RemovedComment| !self.removed_earlier.contains(comment);
        work.removed_comments =
            self.removed_earlier.iter().chain(version.removed.iter().filter(is_new)).cloned().collect();
        work.left_out = version.litter.iter().map(LeftOut::from).collect();
        if files != version.files {
            worktree.apply(package, &files, &version.files)?;
        }
        self.version = version;
        Ok(())
    }

    /// Work in place joins the attempt edit by edit, so the litter has to be either in the attempt or the user's own.
    fn finish(&self, conclusion: &Conclusion, package: &mut Package, worktree: &PackageWorktree) -> Result<()> {
        if self.version.litter.is_empty() || !package.record.is_in_place() {
            return Ok(());
        }
        let files = self.as_it_is(package, worktree)?.files;
        let work = &mut package.record.work;
        if let (Conclusion::Passed { .. }, Some(Location::InPlace(place))) = (conclusion, &mut work.place) {
            place.ignored.extend(work.left_out.iter().map(|file| file.path.clone()));
            return Ok(());
        }
        keep_attempt(worktree.context, &mut package.record, &files).map(drop)
    }
}

fn is_from_a_command(finding: &Finding) -> bool {
    let rules =
        [Rule::COMMAND_FAILED, Rule::COMMAND_TIMEOUT, Rule::CHECK_FAILED, Rule::HOOK_REJECTED, Rule::GATE_WROTE];
    finding.blocks() && (finding.command.is_some() || rules.contains(&finding.rule))
}

fn failed_commands(findings: &[Finding]) -> Vec<(Rule, Option<&str>, &[String])> {
    let failed = findings.iter().filter(|finding| is_from_a_command(finding));
    failed.map(|finding| (finding.rule, finding.command.as_deref(), &finding.tests[..])).collect()
}
