//! Makes a freshly reset worktree what a fresh clone would be after a fresh set-up, without running one each time.

mod cargo;
mod leftovers;
mod reads;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::leftovers::{Leftovers, Products};
use self::reads::Reads;
use super::environment::{AgentAccess, SandboxEnv};
use super::{Command, Owner, Run, Sandbox};
use crate::config::{POLICY_FOLDER, Policy, Seconds};
use crate::guard::Outside;
use crate::model::{CommitId, TreeId};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::text;
use crate::worktree::{Pool, PooledWorktree, TRIAL_BRANCH};

/// Holds a digest of the set-up commands that were seen to fail without git's logins.
const NEEDS_LOGINS: &str = "setup-needs-logins";

impl Sandbox<'_> {
    /// Runs the set-up in a package's own worktree, which holds `tree`. Returns the command that failed, if one did.
    pub fn set_up_for_work(
        &self,
        pool: &Pool,
        policy: &Policy,
        pooled: &mut PooledWorktree,
        head: &CommitId,
        tree: &TreeId,
        owner: &Owner,
    ) -> Result<Option<Run>> {
        let is_base = self.workspace.repo.tree_of(head)? == *tree;
        pooled.make_own_repository(self.workspace.home, TRIAL_BRANCH, head, head)?;
        let failed = Setup { sandbox: *self, pool, policy, owner, tree, is_base }.bring_up_to_date(pooled);
        pooled.restore_git_state(head, head)?;
        failed
    }
}

/// One worktree's set-up for one tree.
pub struct Setup<'a> {
    pub sandbox: Sandbox<'a>,
    pub pool: &'a Pool<'a>,
    pub policy: &'a Policy,
    pub owner: &'a Owner,
    pub tree: &'a TreeId,
    /// The tree has nothing of an agent's that has yet to be judged.
    pub is_base: bool,
}

/// What a set-up that succeeded read and made.
#[derive(Default, Serialize, Deserialize)]
struct Trace {
    reads: Reads,
    products: Products,
    /// Nothing that it made goes with a reset.
    outlasts_a_reset: bool,
    /// If something does, its path, for the log.
    #[serde(default)]
    undone_by_a_reset: String,
}

type SetupOutcome = std::result::Result<Trace, Box<Failed>>;

struct Failed {
    run: Run,
    /// Present if the guard or the worktree is the cause.
    err: Option<Error>,
}

impl Setup<'_> {
    /// `pooled` has just been reset to the tree. Returns the command that failed, if one did.
    pub fn bring_up_to_date(&self, pooled: &mut PooledWorktree) -> Result<Option<Run>> {
        let leftovers = self.leftovers(pooled)?;
        self.forget_outdated_builds(pooled, &leftovers)?;
        if self.policy.worktree.setup.is_empty() {
            if pooled.state.setup.take().is_some() {
                leftovers.clear()?;
                pooled.save()?;
            }
            leftovers.restore(&Products::default())?;
            return self.copy_files(pooled).map(|()| None);
        }
        let digest = self.sandbox.environment_digest(self.policy)?;
        let current = match self.trace_that_holds(pooled, &digest) {
            Ok(trace) if leftovers.restore(&trace.products)? => Ok(trace),
            Ok(_) => Err("a run has changed or removed what it made".to_owned()),
            outdated => outdated,
        };
        let reason = match &current {
            Ok(trace) if trace.outlasts_a_reset => return self.copy_files(pooled).map(|()| None),
            Ok(trace) => format!("a reset undoes what it does to {}", trace.undone_by_a_reset),
            Err(reason) => reason.clone(),
        };
        tracing::debug!(worktree = %pooled.path.display(), "the set-up runs because {reason}");
        let current = current.ok();

        pooled.state.setup = None;
        pooled.state.proofs.clear();
        pooled.save()?;
        if current.is_none() {
            leftovers.clear()?;
        }
        let mut trace = match self.run_with_what_it_needs(pooled)? {
            Ok(trace) => trace,
            Err(failed) => return failed.err.map_or(Ok(Some(failed.run)), Err),
        };
        // A second run on top of the first may skip its work, and so its reads.
        if let Some(earlier) = current {
            trace.reads.add(earlier.reads);
        }
        files::write(&pooled.setup_file(), serde_json::to_vec(&trace).unwrap_or_default())?;
        pooled.state.setup = Some((digest, self.tree.clone()));
        pooled.save().map(|()| None)
    }

    fn leftovers(&self, pooled: &PooledWorktree) -> Result<Leftovers> {
        let mut kept: Vec<_> = pooled.untracked(self.pool.keep)?.iter().map(|path| pooled.path.join(path)).collect();
        // An agent's own builds decide no verdict.
        if !self.pool.is_gate(&pooled.path) {
            kept.retain(|path| !path.ends_with("target"));
        }
        Ok(Leftovers { kept, outside: Outside::new(self.pool.private_folder(&pooled.path)).folders() })
    }

    fn copy_files(&self, pooled: &PooledWorktree) -> Result<()> {
        self.sandbox.workspace.copy_files(&self.policy.worktree, pooled, self.tree)
    }

    fn forget_outdated_builds(&self, pooled: &mut PooledWorktree, leftovers: &Leftovers) -> Result<()> {
        let repo = self.sandbox.workspace.repo;
        let changes = pooled.state.built.as_ref().and_then(|built| repo.changes(built, self.tree).ok());
        cargo::forget_outdated(&pooled.path, &leftovers.kept, changes.as_deref(), || repo.files(self.tree, &[]))?;
        pooled.state.built = Some(self.tree.clone());
        pooled.save()
    }

    /// That of the last set-up, or else the reason why it no longer holds.
    fn trace_that_holds(&self, pooled: &PooledWorktree, digest: &str) -> std::result::Result<Trace, String> {
        let (earlier_digest, earlier) =
            pooled.state.setup.as_ref().ok_or("none has succeeded in this worktree, or a fresh one is called for")?;
        if earlier_digest != digest {
            return Err("its commands, a copied file, a sibling, a variable or a toolchain has changed".into());
        }
        let repo = self.sandbox.workspace.repo;
        let changes = repo.changes(earlier, self.tree).map_err(|_| "git no longer has the tree that it last saw")?;
        // Looking for a folder that is not there leaves no trace, and nor does asking whether one is.
        let lacks = |tree: &TreeId, folder: &Path| !matches!(repo.entry(tree, folder), Ok(Some(_)));
        let added_or_removed = changes.iter().filter(|change| change.old.is_none() || change.new.is_none());
        let mut folders = added_or_removed.filter_map(|change| change.path.parent()).filter(|folder| *folder != "");
        if let Some(folder) = folders.find(|folder| lacks(earlier, folder) || lacks(self.tree, folder)) {
            return Err(format!("the folder {} has come or gone", folder.display()));
        }
        let stored = std::fs::read(pooled.setup_file()).unwrap_or_default();
        let trace: Trace = serde_json::from_slice(&stored).map_err(|_| "the record of its last run is lost")?;
        trace.reads.outdated_by(&changes, &self.commands(), &pooled.path).map_or(Ok(trace), Err)
    }

    /// The set-up runs an agent's code too, so it gets git's logins only once the user's own code has failed without them.
    fn run_with_what_it_needs(&self, pooled: &PooledWorktree) -> Result<SetupOutcome> {
        let mark = self.sandbox.workspace.repo.state_dir().join(NEEDS_LOGINS);
        let digest = text::digest(self.commands());
        let script = self.sandbox.with_named_scripts(&self.commands());
        let with_logins = || self.sandbox_env(pooled, AgentAccess::SetupWithLogins { script: script.clone() });
        if std::fs::read(&mark).is_ok_and(|marked| marked == digest.as_bytes()) {
            return self.run(pooled, &with_logins()?);
        }
        let without_logins = self.sandbox_env(pooled, AgentAccess::Setup)?;
        let first = self.run(pooled, &without_logins)?;
        if first.is_ok() || !self.is_base {
            return Ok(first);
        }
        if !without_logins.guard.withheld.is_more_than(&with_logins()?.guard.withheld) {
            return Ok(first);
        }
        self.sandbox
            .workspace
            .progress
            .step(&format!("{}: trying the set-up again, with your git logins", self.owner.name));
        self.leftovers(pooled)?.clear()?;
        let second = self.run(pooled, &with_logins()?)?;
        if second.is_ok() {
            files::write(&mark, digest)?;
        }
        Ok(second)
    }

    fn run(&self, pooled: &PooledWorktree, sandbox_env: &SandboxEnv) -> Result<SetupOutcome> {
        self.copy_files(pooled)?;
        let settings = &self.policy.worktree;
        let tracked = self.sandbox.workspace.repo.files(self.tree, &[])?;
        let (failed, reads) = Reads::watch(&pooled.path, &tracked, || -> Result<_> {
            for text in &settings.setup {
                let command = Command::setup(text, Seconds::or_default(settings.timeout_seconds));
                let run = self.sandbox.execute(&command, &sandbox_env.guard, self.owner, "")?;
                if !run.passed() {
                    return Ok(Some(run));
                }
            }
            Ok(None)
        });
        if let Some(run) = failed? {
            let err = match self.sandbox.blame_the_guard(&run, &sandbox_env.guard) {
                _ if !self.is_base => None,
                None => self.sandbox.blame_the_worktree(self.policy, &run, &pooled.path)?,
                withheld => withheld,
            };
            return Ok(Err(Box::new(Failed { run, err })));
        }
        let products = self.leftovers(pooled)?.products(&sandbox_env.guard.furniture);
        let undone = self.undone_by_a_reset(pooled)?;
        let undone_by_a_reset = undone.as_ref().map(|path| path.display().to_string()).unwrap_or_default();
        Ok(Ok(Trace { reads, products, outlasts_a_reset: undone.is_none(), undone_by_a_reset }))
    }

    fn undone_by_a_reset(&self, pooled: &PooledWorktree) -> Result<Option<PathBuf>> {
        // Every reset empties the submodules.
        if self.sandbox.workspace.repo.entry(self.tree, ".gitmodules".as_ref())?.is_some() {
            return Ok(Some("the submodules".into()));
        }
        let mut expected = self.pool.keep.to_vec();
        expected.push(format!("/{POLICY_FOLDER}"));
        let copied = self.sandbox.workspace.copied_files(&self.policy.worktree)?;
        let is_a_plain_copy = |file: &PathBuf| {
            let path = file.strip_prefix(&pooled.path).unwrap_or(file);
            copied.iter().any(|copy| copy == path)
                && std::fs::read(file).ok() == std::fs::read(self.sandbox.workspace.home.join(path)).ok()
        };
        for path in pooled.extras_and_empty_folders(&expected)?.iter().map(|path| pooled.path.join(path)) {
            let made = if path.is_dir() { files::files_below(&path) } else { vec![path.clone()] };
            if made.is_empty() || !made.iter().all(is_a_plain_copy) {
                return Ok(Some(path));
            }
        }
        let rewritten = self.sandbox.workspace.repo.changes(self.tree, &pooled.tracked_tree(self.tree)?)?;
        Ok(rewritten.into_iter().map(|change| change.path).find(|path| !path.starts_with(POLICY_FOLDER)))
    }

    fn sandbox_env(&self, pooled: &PooledWorktree, access: AgentAccess) -> Result<SandboxEnv> {
        self.sandbox.sandbox_env_for(self.policy, self.pool, &pooled.path, &access)
    }

    fn commands(&self) -> String {
        self.policy.worktree.setup.join("\n")
    }
}
