//! Takes one tree through the delta rules, the gates and the seal. `verify` and `land` both end here.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::package_worktree::{PackageWorktree, base_of, keep_attempt};
use super::review::{self, Verifier};
use super::{Context, inherited};
use crate::config::Policy;
use crate::exec::Command;
use crate::exec::local::LocalExecutor;
use crate::exec::setup::Owner;
use crate::guard::Worker;
use crate::model::{Change, Finding, GuardLevel, Rule, Seal, TreeId, Waiver};
use crate::rules::FileChange;
use crate::seal::commit::{Sealed, seal};
use crate::store::Package;
use crate::sys::error::Result;
use crate::verify::delta::{self, Delta};
use crate::verify::{Bench, Judgement, Protected, Side, Sources, VerifyInput, Waivers, judge, rewrite_findings};

pub struct Verification<'a> {
    pub context: &'a Context<'a>,
    pub policy: &'a Policy,
    /// What the watch and the pin found.
    pub findings: Vec<Finding>,
    /// A landing always ends in a commit, since that is what marks the package as landed.
    pub landing: Option<Landing>,
    pub verifier: Option<Verifier<'a>>,
}

pub struct Landing {
    /// The change has passed the delta rules, with these waivers. Only a rewrite is held to them again.
    pub already_waived: Option<Vec<Waiver>>,
}

pub enum Ruling {
    /// A read-only package has no seal. The findings are notes.
    Passed(Option<Seal>, Vec<Finding>),
    Failed(Vec<Finding>),
}

impl Verification<'_> {
    /// Judges the package's last attempt. A rewrite by a gate or a hook becomes a new attempt, once.
    pub fn hold(self, package: &mut Package, workplace: &mut PackageWorktree) -> Result<Ruling> {
        let context = self.context;
        let repo = &self.context.repo;
        let base = base_of(&package.record)?.clone();
        let mut bench = LocalExecutor::new(
            context,
            workplace.pool,
            self.policy,
            Owner::package(package.id(), &package.record.uid),
            &base,
        )?;
        let mut tree = workplace.tree(&package.record)?;
        // A namespace lets nothing through; under less, the gates run the agent's code with the user's rights.
        let level = context.level()?;
        let pool = workplace.pool;
        let watch = || (level != GuardLevel::Namespace).then(|| context.watch(pool, Worker::Gate, level)).transpose();
        let before = watch()?;
        let inherited = inherited::checks(context, self.policy, package)?;
        let already_waived = self.landing.as_ref().and_then(|landing| landing.already_waived.as_deref());
        let mut rewritten: Option<BTreeSet<PathBuf>> = None;
        loop {
            bench.candidate = keep_attempt(context, &mut package.record, &tree)?;
            context.store.save(&package.record)?;
            let changes = repo.changes(&base, &tree)?;
            let mut commands = Command::for_changes(self.policy, &package.brief, &changes)?;
            Command::add_new(&mut commands, inherited.iter().cloned());
            bench.commands.clone_from(&commands);
            let sources = Sources::read(repo, &changes)?;
            let mut findings = static_findings(context, package, self.policy, &tree, &changes, &sources)?;
            if level == GuardLevel::Watch {
                findings.extend(paths_into(&pool.root, &sources));
            }
            findings.retain(|finding| {
                let is_about = |path: &PathBuf| finding.path.as_deref() == Some(&*path.to_string_lossy());
                let judged = already_waived.is_none() || rewritten.iter().flatten().any(is_about);
                judged
                    && !changes.iter().any(|change| is_about(&change.path) && package.record.tooling.contains(change))
            });
            findings.extend(self.findings.iter().cloned());
            let waivers =
                Waivers { policy: self.policy, allow: &package.brief.allow, accepted: &package.record.accepted };
            let case = VerifyInput {
                repo,
                tree: &tree,
                files: &sources.files,
                commands: &commands,
                findings,
                waivers,
                rewritten: rewritten.is_some(),
                wants_evidence: already_waived.is_none() && !changes.is_empty(),
            };
            let judgement = judge(&case, &mut bench)?;

            let seen = before.as_ref().zip(watch()?).map(|(before, after)| before.outside_changes(&after, "a gate"));
            let with_seen = |findings: Vec<Finding>| findings.into_iter().chain(seen.clone().flatten()).collect();
            let new_tree = match judgement {
                Judgement::Rewritten(new_tree) => new_tree,
                Judgement::Failed(findings) => return Ok(Ruling::Failed(with_seen(findings))),
                Judgement::Passed(passed) => {
                    let mut notes: Vec<Finding> = with_seen(passed.notes().to_vec());
                    let mut waivers = [already_waived.unwrap_or_default(), passed.waivers()].concat();
                    if self.landing.is_none() {
                        let gates = serde_json::json!(passed.outcomes());
                        let (found, used) = review::judge(context, package, self.policy, self.verifier, &tree, &gates)?;
                        notes.splice(0..0, found);
                        waivers.extend(used);
                        if notes.iter().any(|finding| finding.rule == Rule::REVIEW && finding.blocks()) {
                            return Ok(Ruling::Failed(notes));
                        }
                        if package.brief.scope.is_read_only()
                            && changes.iter().all(|change| package.record.tooling.contains(change))
                        {
                            return Ok(Ruling::Passed(None, notes));
                        }
                    }
                    match seal(context, package, self.policy, &mut bench, &passed, &notes, waivers)? {
                        Sealed::Made(seal) => {
                            return Ok(Ruling::Passed(Some(*seal), notes));
                        }
                        Sealed::Rewritten(new_tree) if rewritten.is_none() => new_tree,
                        Sealed::Rewritten(new_tree) => {
                            return Ok(Ruling::Failed(rewrite_findings(repo, &tree, &new_tree, "a hook")?));
                        }
                        Sealed::Rejected(finding) => return Ok(Ruling::Failed(vec![*finding])),
                    }
                }
            };

            let rewrite = repo.changes(&tree, &new_tree)?;
            let paths = crate::text::some_of(rewrite.iter().map(|change| change.path.display()), 5);
            context.progress.step(&format!("{}: a gate or a hook rewrote {paths}; testing the result", package.id()));
            let tooling = written_on_base_too(context, package, &mut bench, &commands, &rewrite)?;
            workplace.apply(package, &tree, &repo.without(&new_tree, &tooling)?)?;
            package.record.tooling.extend(tooling.into_iter().filter(|change| change.path.to_str().is_some()));
            rewritten = Some(rewrite.into_iter().map(|change| change.path).collect());
            tree = new_tree;
        }
    }
}

pub fn static_findings(
    context: &Context,
    package: &Package,
    policy: &Policy,
    tree: &TreeId,
    changes: &[Change],
    sources: &Sources,
) -> Result<Vec<Finding>> {
    let protected = Protected::new(&context.own_folders(), &context.home, &context.repo.hooks_dir(&context.home)?);
    let delta = Delta { repo: &context.repo, tree, changes };
    if changes.is_empty() && !package.brief.workers.is_empty() {
        return Ok(Vec::new());
    }
    Ok([delta.against_brief(&package.brief.scope, &protected)?, delta.findings(sources)?, sources.findings(policy)]
        .concat())
}

/// Where no fence hides the agent's worktree and home from the gates, code could pass by reading what was left there.
fn paths_into(pool: &Path, sources: &Sources) -> Vec<Finding> {
    let pool = pool.to_string_lossy();
    let finding = |file: &FileChange| {
        let (line, _) = file.added_lines().find(|(_, text)| text.contains(&*pool))?;
        let message = "this path leads into a worktree of this machine, which nobody else has";
        let advice = "Use a path inside the project, and put what it leads to among the project's files.";
        Some(Finding::new(Rule::WORKTREE_PATH, message, advice).at(&file.path).on_lines((line, line)))
    };
    sources.files.iter().filter_map(finding).collect()
}

/// Rewrites outside the scope that the gates make on the base too, such as refreshing a stale lock file.
/// They are the project's doing, so the agent is not sent after them.
fn written_on_base_too(
    context: &Context,
    package: &Package,
    bench: &mut LocalExecutor,
    commands: &[Command],
    rewrite: &[Change],
) -> Result<Vec<Change>> {
    let scope = package.brief.scope.matcher();
    let stray: Vec<_> = rewrite.iter().filter(|change| !delta::in_scope(&change.path, &scope, rewrite)).collect();
    if stray.is_empty() || bench.load_afresh(Side::Base)?.is_some() {
        return Ok(Vec::new());
    }
    for gate in commands.iter().filter(|command| command.role == crate::exec::Role::Gate) {
        bench.run(gate)?;
    }
    let mut on_base = context.repo.changes(base_of(&package.record)?, &bench.tree()?)?;
    on_base.retain(|same| stray.contains(&same));
    Ok(on_base)
}
