//! The gate worktree: agents never get it, and before each run it is made like a fresh clone.

use std::path::Path;

use super::environment::{AgentAccess, SandboxEnv};
use super::setup::{Owner, Setup};
use super::{Command, Role, Run};
use crate::config::{GateKind, Grants, POLICY_FOLDER, Policy};
use crate::guard::Guard;
use crate::model::{CommitId, TreeId};
use crate::ops::Context;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::set;
use crate::text;
use crate::verify::{Bench, Side};
use crate::worktree::{Pool, PooledWorktree};

pub struct LocalExecutor<'a> {
    context: &'a Context<'a>,
    /// It keeps what the policy says to keep.
    pool: Pool<'a>,
    policy: &'a Policy,
    pub slot: PooledWorktree<'a>,
    /// Made once the worktree exists, since the guard protects only what is there.
    sandbox_env: Option<SandboxEnv>,
    owner: Owner,
    base: CommitId,
    /// A commit of the tree under test.
    pub candidate: CommitId,
    /// All of this verification's commands, in their order.
    pub commands: Vec<Command>,
    /// Whether an earlier run on the same tree may stand for a new one.
    pub recalls: bool,
    loaded: Side,
}

impl<'a> LocalExecutor<'a> {
    pub fn new(
        context: &'a Context<'a>,
        pool: &'a Pool<'a>,
        policy: &'a Policy,
        owner: Owner,
        base: &CommitId,
    ) -> Result<Self> {
        let candidate = base.clone();
        let base = base.clone();
        let slot = pool.gate(context.config.gate_jobs())?;
        Ok(Self {
            context,
            pool: Pool { keep: &policy.worktree.keep, ..pool.clone() },
            policy,
            slot,
            sandbox_env: None,
            owner,
            base,
            candidate,
            commands: Vec::new(),
            recalls: true,
            loaded: Side::Base,
        })
    }

    /// A bench for commands that judge one commit, with nothing to compare it with.
    pub fn loaded(
        context: &'a Context<'a>,
        pool: &'a Pool<'a>,
        policy: &'a Policy,
        name: &str,
        commit: &CommitId,
    ) -> Result<(Self, Option<Run>)> {
        let mut bench = Self::new(context, pool, policy, Owner { name: name.into(), uid: String::new() }, commit)?;
        bench.load(Side::Candidate).map(|failed_setup| (bench, failed_setup))
    }

    /// Loads the candidate with its own `.verify/`, and returns the surroundings for the hooks in `folder`.
    pub fn load_for_hooks(&mut self, folder: &Path) -> Result<SandboxEnv> {
        if let Some(failed) = self.prepare(Side::Candidate, false)? {
            return Err(failed.setup_error());
        }
        self.context.sandbox_env_for(self.policy, &self.pool, &self.slot.path, &AgentAccess::Hooks(folder.into()))
    }

    /// As [`Bench::load`], and the set-up runs even if its last run still holds.
    pub fn load_afresh(&mut self, side: Side) -> Result<Option<Run>> {
        self.slot.state.setup = None;
        self.load(side)
    }

    fn prepare(&mut self, side: Side, with_users_policy: bool) -> Result<Option<Run>> {
        let context = self.context;
        self.loaded = side;
        self.sandbox_env = None;
        let commit = self.commit(side).clone();
        let tree = self.tree_of(side)?;
        let theirs = self.slot.path.join(POLICY_FOLDER);
        // An overlay that is gone beforehand saves the reset a `git clean`.
        if context.repo.entry(&tree, POLICY_FOLDER.as_ref())?.is_none() {
            files::remove(&theirs)?;
        }
        self.slot.reset(&self.pool, &commit, &tree, false)?;
        if with_users_policy {
            self.policy.files.lay_over(&self.slot.path)?;
        }
        let is_base = commit == self.base;
        let setup = Setup { context, pool: &self.pool, policy: self.policy, owner: &self.owner, tree: &tree, is_base };
        setup.bring_up_to_date(&mut self.slot)
    }

    /// The error that says what the guard withheld from a run that failed on the side that is loaded.
    pub fn blame_the_guard(&self, run: &Run) -> Option<Error> {
        self.context.blame_the_guard(run, &self.sandbox_env.as_ref()?.guard).filter(|_| !run.passed())
    }

    /// A traceback shows source lines, so a test that fails for its own reasons may well name a withheld variable.
    /// It then fails in just the same way when the variable has a made-up value.
    fn only_quotes_a_variable(&self, run: &Run, guard: &Guard) -> Result<bool> {
        const MADE_UP: &str = "made-up-by-git-dual";
        let missed = guard.withheld.missed_by(&run.output, &run.output);
        if run.results.failing().is_empty() || !missed.read.is_empty() || !missed.write.is_empty() {
            return Ok(false);
        }
        let mut command = Command { purpose: " with made-up credentials", ..run.command.clone() };
        command.env.extend(missed.env.iter().map(|name| set(name, MADE_UP)));
        let again = self.context.execute(&command, guard, &self.owner, " on the base")?;
        let is_named_as_often = |name: &String| again.output.matches(name).count() == run.output.matches(name).count();
        Ok(again.results.failing() == run.results.failing()
            && !again.output.contains(MADE_UP)
            && missed.env.iter().all(is_named_as_often))
    }

    /// What the guard withholds and the loaded tree's files name. A failure may be due to it, though nothing says so.
    pub fn withheld_and_named(&self) -> Result<Grants> {
        let Some(sandbox_env) = &self.sandbox_env else { return Ok(Grants::default()) };
        let withheld = &sandbox_env.guard.withheld;
        Ok(withheld.named_in(&self.context.repo.words_in(self.commit(self.loaded), &withheld.names())?))
    }

    fn commit(&self, side: Side) -> &CommitId {
        if side == Side::Base { &self.base } else { &self.candidate }
    }

    fn tree_of(&self, side: Side) -> Result<TreeId> {
        self.context.repo.tree_of(self.commit(side))
    }

    fn proof(&self, part: &str) -> Option<String> {
        let gates = self.commands.iter().filter(|command| command.role == Role::Gate && command.kind == GateKind::Test);
        Some(text::digest(format!(
            "{}{:?}{part}",
            self.context.environment_digest(self.policy).ok()?,
            Vec::from_iter(gates.map(|gate| &gate.text))
        )))
    }
}

impl Bench for LocalExecutor<'_> {
    fn load(&mut self, side: Side) -> Result<Option<Run>> {
        if let Some(failed) = self.prepare(side, true)? {
            return Ok(Some(failed));
        }
        let sandbox_env = self.context.sandbox_env_for(self.policy, &self.pool, &self.slot.path, &AgentAccess::Gate)?;
        self.sandbox_env = Some(sandbox_env);
        Ok(None)
    }

    fn run(&mut self, command: &Command) -> Result<Run> {
        let guard = &self.sandbox_env.as_ref().expect("a side is loaded before a command runs").guard;
        let suffix = if self.loaded == Side::Base { " on the base" } else { "" };
        let run = self.context.execute(command, guard, &self.owner, suffix)?;
        // A brief's check is meant to fail on the base.
        if self.loaded == Side::Base
            && command.role == Role::Gate
            && let Some(fault) = self.blame_the_guard(&run)
            && !self.only_quotes_a_variable(&run, guard)?
        {
            return Err(fault);
        }
        Ok(run)
    }

    fn build_for(&mut self, command: &Command) -> Result<()> {
        let earlier = self.commands.iter().take_while(|other| other.name != command.name);
        let builds: Vec<_> = earlier.filter(|other| other.kind == GateKind::Build).cloned().collect();
        builds.iter().try_for_each(|build| self.run(build).map(drop))
    }

    fn tree(&mut self) -> Result<TreeId> {
        let repo = &self.context.repo;
        let tree = self.slot.tracked_tree(self.commit(self.loaded))?;
        let mut overlay = repo.changes(&self.tree_of(self.loaded)?, &tree)?;
        overlay.retain(|change| change.path.starts_with(POLICY_FOLDER));
        repo.without(&tree, &overlay)
    }

    fn recall(&self, side: Side, command: &Command) -> Result<Option<Run>> {
        if !self.recalls {
            return Ok(None);
        }
        let owner = (side == Side::Candidate).then_some(&*self.owner.uid);
        self.context.recall_for(owner, self.policy, &self.tree_of(side)?, command)
    }

    fn remember(&self, side: Side, run: &Run) -> Result<()> {
        self.context.remember(&self.owner.uid, self.policy, &self.tree_of(side)?, run)
    }

    fn forget_runs(&self) -> Result<()> {
        self.context.store.forget_runs()
    }

    fn root(&self) -> &Path {
        &self.slot.path
    }

    fn overwrite(&mut self, path: &Path, content: &str) -> Result<()> {
        let file = self.slot.path.join(path);
        // The folder of a removed file may have become a file or a link, and nothing can be loaded from there.
        if file.is_dir()
            || file.is_symlink()
            || file.ancestors().skip(1).any(|folder| folder.is_symlink() || folder.is_file())
        {
            return Ok(());
        }
        files::make_parent(&file)?;
        crate::sys::error::IoContext::at(std::fs::write(&file, content), "write", &file)
    }

    fn is_in_a_checkout(&self, path: &Path) -> bool {
        let checkouts = self.context.repo.checkouts().unwrap_or_default();
        // The user's own environment may lie in their checkout, with other people's packages in it.
        let is_installed = path.iter().any(|part| part == "site-packages" || part == "node_modules");
        !is_installed
            && checkouts.iter().any(|checkout| checkout.path != self.slot.path && path.starts_with(&checkout.path))
    }

    fn is_proven(&self, part: &str) -> bool {
        self.proof(part).is_some_and(|proof| self.slot.state.proofs.contains(&proof))
    }

    fn mark_proven(&mut self, part: &str) -> Result<()> {
        let proof = self.proof(part);
        self.slot.state.proofs.extend(proof);
        self.slot.save()
    }
}
