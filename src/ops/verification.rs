//! Takes one tree through the delta rules, the gates and the seal. `verify` and `land` both end here.

use std::path::{Path, PathBuf};

use super::examine::{self, Exam, Examined};
use super::package_worktree::{PackageWorktree, keep_attempt};
use super::review::{self, Verifier};
use super::tidy::{self, admissions, comments, litter};
use super::{Context, digest, hook_output, inherited, inspect, report};
use crate::config::Policy;
use crate::exec::{Command, Executor, Job, JobOutcome, LocalExecutor, Owner, Role, RunCache, Subject};
use crate::guard::WatchedPlace;
use crate::model::{Change, CommitId, Finding, GuardLevel, Rule, Seal, TreeId, Waiver};
use crate::rules::FileChange;
use crate::seal::receipt::Receipt;
use crate::seal::{self, CommitOutcome, Message};
use crate::store::Package;
use crate::sys::error::Result;
use crate::text;
use crate::verify::delta::{self, Delta};
use crate::verify::{
    GateRunner, Passed, Protected, Sources, Verdict, VerifyInput, Waivers, fingerprint, fitted_code, judge,
    pass_customary_banners, rewrite_findings,
};
use crate::worktree::Pool;

pub struct Verification<'a> {
    pub context: &'a Context<'a>,
    pub policy: &'a Policy,
    /// Those that come from neither the diff nor a command.
    pub findings: Vec<Finding>,
    /// A landing always ends in a commit, since that is what marks the package as landed.
    pub landing: Option<Landing>,
    pub verifier: Option<Verifier<'a>>,
}

pub struct Landing {
    /// The change has passed the delta rules, with these waivers. Only a rewrite is held to them again.
    pub already_waived: Option<Vec<Waiver>>,
}

pub enum Conclusion {
    /// A read-only package has no seal.
    Passed {
        seal: Option<Box<Seal>>,
        notes: Vec<Finding>,
    },
    Failed(Vec<Finding>),
}

/// What came of judging one tree.
enum Judged {
    Concluded(Conclusion),
    /// A gate or a hook changed tracked files to this tree.
    Rewritten(TreeId),
    /// It would be sealed, and the config asks for these held-out files in the seal.
    LacksHeldOut(Vec<Change>),
}

/// How far the held-out tests have got on their way into the seal.
enum HeldOutInSeal {
    NotYet,
    /// They are being judged as a part of the tree. If that fails, the tree without them is sealed.
    OnTrial {
        without: Box<Candidate>,
    },
    LeftOut,
}

/// One tree of the package, and the commands that judge it.
#[derive(Clone)]
struct Candidate {
    tree: TreeId,
    commit: CommitId,
    changes: Vec<Change>,
    commands: Vec<Command>,
    /// Those that come from neither the diff nor a command.
    findings: Vec<Finding>,
    /// The paths that a gate or a hook rewrote, if it is the result of that.
    rewritten: Option<Vec<PathBuf>>,
    /// A hook gets its own rewrite, even after a gate has had one.
    is_from_a_hook: bool,
}

/// What speaks for a tree that has passed its gates.
struct Evidence<'a> {
    passed: &'a Passed,
    examined: Examined,
    outside_changes: Vec<Finding>,
    /// Whether the held-out tests have yet to be tried as a part of the seal.
    may_add: bool,
}

impl Verification<'_> {
    /// Judges the package's last attempt, tidied. What is being landed was tidied before its seal.
    pub fn run(self, package: &mut Package, worktree: &mut PackageWorktree) -> Result<Conclusion> {
        let context = self.context;
        let sandbox = context.sandbox()?;
        let pool = worktree.pool;
        let owner = Owner::package(package.id(), &package.record.uid);
        let mut executor = LocalExecutor::new(sandbox, pool, self.policy, owner)?;
        // A namespace lets nothing through; under less, the gates run the agent's code with the user's rights.
        let watch = || sandbox.watch(pool, WatchedPlace::Gate, sandbox.level);
        let before = if sandbox.level == GuardLevel::Namespace { None } else { Some(watch()?) };
        let outside_changes = || match &before {
            Some(before) => Ok(Vec::from_iter(before.outside_changes(&watch()?, "a gate"))),
            None => Ok(Vec::new()),
        };
        if self.landing.is_some() {
            return self.judge_attempt(package, worktree, &mut executor, &self.findings, &outside_changes);
        }
        tidy::judge_tidied(self.policy, package, worktree, &mut executor, &|package, worktree, executor, is_tidied| {
            let mut findings = self.findings.clone();
            if is_tidied {
                // These hold the report against the attempt, which is another one now.
                findings.retain(|finding| ![Rule::UNFINISHED, Rule::REPORT_MISMATCH].contains(&finding.rule));
                findings.extend(report::findings(context, package)?);
            }
            self.judge_attempt(package, worktree, executor, &findings, &outside_changes)
        })
    }

    /// A rewrite by a gate or a hook becomes a new attempt, once.
    fn judge_attempt(
        &self,
        package: &mut Package,
        worktree: &mut PackageWorktree,
        executor: &mut LocalExecutor,
        findings: &[Finding],
        outside_changes: &dyn Fn() -> Result<Vec<Finding>>,
    ) -> Result<Conclusion> {
        let context = self.context;
        let repo = &context.repo;
        let inherited = inherited::of(context, self.policy, package)?;
        let findings = [findings, &inherited.lapses].concat();
        let mut tree = worktree.tree(&package.record)?;
        let mut rewritten = None;
        let mut is_from_a_hook = false;
        let mut held_out = if context.config.seal_held_out { HeldOutInSeal::NotYet } else { HeldOutInSeal::LeftOut };
        loop {
            let commit = keep_attempt(context, &mut package.record, &tree)?;
            context.store.save(&mut package.record)?;
            let changes = repo.changes(package.record.base()?, &tree)?;
            let mut commands = Command::for_changes(self.policy, &package.brief, &changes)?;
            Command::add_new(&mut commands, inherited.checks.iter().cloned());
            let candidate = Candidate {
                tree,
                commit,
                changes,
                commands,
                findings: findings.to_vec(),
                rewritten: rewritten.take(),
                is_from_a_hook,
            };

            let verdict = self.judge_with_rulings(package, &candidate, executor, &worktree.pool.root)?;
            let outside_changes = outside_changes()?;
            is_from_a_hook = matches!(verdict, Verdict::Passed(_));
            let step = match verdict {
                Verdict::Rewritten(tree) => Judged::Rewritten(tree),
                Verdict::Failed(findings) => {
                    Judged::Concluded(Conclusion::Failed([findings, outside_changes].concat()))
                }
                Verdict::Passed(passed) => {
                    let examined = self.examine(package, &candidate, executor, worktree.pool, &passed)?;
                    let may_add = matches!(held_out, HeldOutInSeal::NotYet) && self.landing.is_none();
                    let evidence = Evidence { passed: &passed, examined, outside_changes, may_add };
                    self.review_and_seal(package, &candidate, executor, evidence)?
                }
            };
            tree = match (step, &held_out) {
                (Judged::LacksHeldOut(additions), _) => {
                    tree = repo.with(&candidate.tree, &additions)?;
                    package.record.work.generated_changes.extend(additions);
                    package.record.work.review.iter_mut().for_each(|review| review.carry(&candidate.tree, &tree));
                    rewritten.clone_from(&candidate.rewritten);
                    is_from_a_hook = candidate.is_from_a_hook;
                    held_out = HeldOutInSeal::OnTrial { without: Box::new(candidate) };
                    continue;
                }
                (
                    Judged::Concluded(Conclusion::Failed(_)) | Judged::Rewritten(_),
                    HeldOutInSeal::OnTrial { without },
                ) => {
                    let why = "a gate or a hook does not take them as they are";
                    context.progress.warn(&format!("{}: the held-out tests stay out of the seal: {why}", package.id()));
                    package
                        .record
                        .work
                        .review
                        .iter_mut()
                        .for_each(|review| review.carry(&candidate.tree, &without.tree));
                    Candidate { tree, rewritten, is_from_a_hook, .. } = (**without).clone();
                    held_out = HeldOutInSeal::LeftOut;
                    continue;
                }
                (Judged::Concluded(conclusion), _) => return Ok(conclusion),
                (Judged::Rewritten(tree), _) => tree,
            };

            let rewrite = repo.changes(&candidate.tree, &tree)?;
            let paths = text::some_of(rewrite.iter().map(|change| change.path.display()), 5);
            context.progress.step(&format!("{}: a gate or a hook rewrote {paths}; testing the result", package.id()));
            let generated = if is_from_a_hook {
                hook_output::written_by_hook(executor, package, &candidate.commit, &tree)?
            } else {
                written_on_base_too(context, package, executor, &candidate.commands, &rewrite)?
            };
            let was_reviewed = |rewritten: &Change| {
                generated.contains(rewritten) || candidate.changes.iter().any(|change| change.path == rewritten.path)
            };
            if let Some(review) = &mut package.record.work.review
                && (review.rejects() || rewrite.iter().all(was_reviewed))
            {
                review.carry(&candidate.tree, &tree);
            }
            worktree.apply(package, &candidate.tree, &repo.without(&tree, &generated)?)?;
            let storable = generated.into_iter().filter(|change| change.path.to_str().is_some());
            package.record.work.generated_changes.extend(storable);
            let earlier = candidate.rewritten.into_iter().flatten();
            rewritten = Some(earlier.chain(rewrite.into_iter().map(|change| change.path)).collect());
        }
    }

    fn already_waived(&self) -> Option<&[Waiver]> {
        self.landing.as_ref()?.already_waived.as_deref()
    }

    /// Changed tests that the arbiter finds the brief to ask for are waived, and the tree is judged again.
    fn judge_with_rulings(
        &self,
        package: &mut Package,
        candidate: &Candidate,
        executor: &mut LocalExecutor,
        pool: &Path,
    ) -> Result<Verdict> {
        loop {
            match self.judge(package, candidate, executor, pool)? {
                Verdict::Failed(findings)
                    if self.landing.is_none()
                        && examine::rule_on_changed_tests(self.context, package, &candidate.tree, &findings)? => {}
                verdict => return Ok(verdict),
            }
        }
    }

    fn examine(
        &self,
        package: &mut Package,
        candidate: &Candidate,
        executor: &mut LocalExecutor,
        pool: &Pool,
        passed: &Passed,
    ) -> Result<Examined> {
        let base = &package.record.base()?.clone();
        let Candidate { commit, commands, .. } = candidate;
        let gates = &mut GateRunner { executor, cache: None, base, candidate: commit, commands };
        let exam = &mut Exam { context: self.context, policy: self.policy, pool, passed, gates };
        if self.landing.is_some() { examine::at_landing(exam, package) } else { examine::judge(exam, package) }
    }

    fn judge(
        &self,
        package: &mut Package,
        candidate: &Candidate,
        executor: &mut LocalExecutor,
        pool: &Path,
    ) -> Result<Verdict> {
        let Self { context, policy, .. } = *self;
        let Candidate { tree, changes, commands, .. } = candidate;
        let sources = Sources::read(&context.repo, changes)?;
        let admitted = admissions::notes(&sources.files, policy, &mut package.record.work.admitted_shortcuts);
        let record = &package.record;
        let mut findings = static_findings(context, package, policy, tree, changes, &sources)?;
        if executor.sandbox.level == GuardLevel::Watch {
            findings.extend(paths_into(pool, &sources));
        }
        findings.retain(|finding| {
            let is_about = |path: &PathBuf| finding.path.as_deref() == Some(&*path.to_string_lossy());
            let is_judged = self.already_waived().is_none() || candidate.rewritten.iter().flatten().any(is_about);
            let is_generated =
                |change: &Change| is_about(&change.path) && record.work.generated_changes.contains(change);
            is_judged && !changes.iter().any(is_generated)
        });
        findings.retain(|finding| finding.rule != Rule::ADMITTED_SHORTCUT);
        pass_customary_banners(&context.repo, &context.repo.tree_of(record.base()?)?, &mut findings)?;
        comments::make_notes(&mut findings, policy);
        findings.extend([admitted, litter::notes(record), candidate.findings.clone()].concat());
        let accepted = &examine::waivers_of(context, package)?;
        let input = VerifyInput {
            repo: &context.repo,
            tree,
            files: &sources.files,
            findings,
            waivers: Waivers { policy, allow: &package.brief.allow, accepted },
            rewritten: candidate.rewritten.is_some(),
            has_passed_before: self.landing.is_some(),
            is_refactor: crate::verify::is_refactor(&package.brief),
            wants_evidence: self.already_waived().is_none() && !changes.is_empty(),
        };
        let cache = RunCache { sandbox: executor.sandbox, policy, owner: &record.uid };
        let base = record.base()?;
        judge(&input, &mut GateRunner { executor, cache: Some(&cache), base, candidate: &candidate.commit, commands })
    }

    fn review_and_seal(
        &self,
        package: &mut Package,
        candidate: &Candidate,
        executor: &mut LocalExecutor,
        evidence: Evidence,
    ) -> Result<Judged> {
        let Evidence { passed, examined: Examined { finding, held_out }, outside_changes, may_add } = evidence;
        let Self { context, policy, .. } = *self;
        let repo = &context.repo;
        let tree = passed.tree();
        let failed = |findings| Ok(Judged::Concluded(Conclusion::Failed(findings)));
        let allowed = Waivers { policy, allow: &package.brief.allow, accepted: package.record.life.accepted() };
        let (found, used) = allowed.apply(Vec::from_iter(finding));
        let is_held_back = found.iter().any(Finding::blocks);
        let mut notes = [found, passed.notes().to_vec(), outside_changes].concat();
        if is_held_back {
            return failed(notes);
        }
        let mut waivers = [self.already_waived().unwrap_or_default(), passed.waivers()].concat();
        waivers.extend(used.into_iter().filter(|waiver| !self.already_waived().unwrap_or_default().contains(waiver)));
        if self.landing.is_none() {
            let work = review::Work { tree, gates: passed.outcomes(), waivers: passed.waivers() };
            let (found, used) = review::judge(context, package, policy, self.verifier, work)?;
            notes.splice(0..0, found);
            waivers.extend(used);
            if notes.iter().any(|finding| finding.rule == Rule::REVIEW && finding.blocks()) {
                return failed(notes);
            }
            let is_generated = |change| package.record.work.generated_changes.contains(change);
            if package.brief.scope.is_read_only() && candidate.changes.iter().all(is_generated) {
                return Ok(Judged::Concluded(Conclusion::Passed { seal: None, notes }));
            }
        }

        if let Some(held_out) = held_out.as_ref().filter(|_| may_add) {
            let additions = examine::additions_to_the_seal(repo, tree, held_out)?;
            if !additions.is_empty() {
                return Ok(Judged::LacksHeldOut(additions));
            }
        }

        let base = package.record.base()?;
        let message = Message::of_seal(&context.home, package, tree)?;
        let hooks_own = if candidate.is_from_a_hook { hook_output::own_paths(package) } else { Vec::new() };
        let commit = match seal::commit(executor, passed, &candidate.commit, base, &message, &hooks_own)? {
            CommitOutcome::Made(commit) => commit,
            CommitOutcome::Rewritten(left) if !candidate.is_from_a_hook => return Ok(Judged::Rewritten(left)),
            CommitOutcome::Rewritten(left) => return failed(rewrite_findings(repo, tree, &left, "a hook")?),
            CommitOutcome::Rejected(finding) => return failed(vec![*finding]),
        };
        let scope = package.brief.scope.clone();
        let fingerprint = fingerprint(policy, &package.brief);
        let seal = Seal { commit, tree: tree.clone(), base: base.clone(), scope, fingerprint, waivers };
        let report = inspect::report(context, package);
        let account = digest::account::of_seal(context, package, policy, &seal, passed, &notes)?;
        let receipt = Receipt::new(executor.sandbox.level, report.as_deref(), package, policy, &seal, passed, account);
        repo.write_note(&seal.commit, &receipt.with_held_out(held_out).to_json())?;
        Ok(Judged::Concluded(Conclusion::Passed { seal: Some(Box::new(seal)), notes }))
    }
}

fn static_findings(
    context: &Context,
    package: &Package,
    policy: &Policy,
    tree: &TreeId,
    changes: &[Change],
    sources: &Sources,
) -> Result<Vec<Finding>> {
    let protected =
        Protected::new(&context.workspace().own_folders(), &context.home, &context.repo.hooks_dir(&context.home)?);
    let delta = Delta { repo: &context.repo, tree, changes };
    if changes.is_empty() && !package.brief.workers.is_empty() {
        return Ok(Vec::new());
    }
    let brief = &package.brief;
    let asked = [&brief.title, &brief.goal, &brief.boundaries, &brief.users_words].into_iter().chain(&brief.done_when);
    let fitted = fitted_code(&context.repo, package.record.base()?, sources, &crate::text::join_lines(asked.cloned()))?;
    Ok([delta.against_brief(&brief.scope, &protected)?, delta.findings(sources)?, sources.findings(policy), fitted]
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
    executor: &mut LocalExecutor,
    commands: &[Command],
    rewrite: &[Change],
) -> Result<Vec<Change>> {
    let scope = package.brief.scope.matcher();
    let stray: Vec<_> = rewrite.iter().filter(|change| !delta::in_scope(&change.path, &scope, rewrite)).collect();
    if stray.is_empty() {
        return Ok(Vec::new());
    }
    let base = package.record.base()?;
    let gates = commands.iter().filter(|command| command.role == Role::Gate).cloned();
    let job = Job { repeats_setup: true, ..Job::new(base, Subject::Base, gates) };
    if let JobOutcome::SetupFailed(_) = executor.run(&job)? {
        return Ok(Vec::new());
    }
    let mut on_base = context.repo.changes(base, &executor.tree_left()?)?;
    on_base.retain(|same| stray.contains(&same));
    Ok(on_base)
}
