//! The gate worktree: agents never get it, and it loses all but its caches before each run.

use super::Project;
use super::environment::Surroundings;
use super::setup::Owner;
use crate::error::Result;
use crate::files;
use crate::gate::{Bench, Command, Run, Side};
use crate::repo::{Oid, Pool, Slot};
use crate::settings::POLICY_FOLDER;

pub struct GateBench<'a> {
    project: &'a Project<'a>,
    pool: &'a Pool<'a>,
    pub slot: Slot<'a>,
    /// Made once the worktree exists, since the guard protects only what is there.
    surroundings: Option<Surroundings>,
    owner: Owner,
    base: Oid,
    /// A commit of the tree under test.
    pub candidate: Oid,
    loaded: Side,
}

impl<'a> GateBench<'a> {
    pub fn new(project: &'a Project<'a>, pool: &'a Pool<'a>, owner: Owner, base: &Oid) -> Result<Self> {
        let (slot, base) = (pool.gate()?, base.clone());
        Ok(Self { project, pool, slot, surroundings: None, owner, candidate: base.clone(), base, loaded: Side::Base })
    }

    /// As [`Bench::load`], but with the commit's own `.verify/`.
    pub fn load_exactly(&mut self, side: Side) -> Result<Option<Run>> {
        self.prepare(side, false)
    }

    /// As [`Bench::load`], and the set-up runs even if its last run still holds.
    pub fn load_afresh(&mut self, side: Side) -> Result<Option<Run>> {
        self.slot.state.setup = None;
        self.load(side)
    }

    fn prepare(&mut self, side: Side, with_users_policy: bool) -> Result<Option<Run>> {
        let project = self.project;
        self.loaded = side;
        let commit = self.commit().clone();
        let tree = project.repo.tree_of(&commit)?;
        self.slot.reset(&commit, &tree, &project.config.worktree.keep)?;
        if with_users_policy {
            files::remove(&self.slot.path.join(POLICY_FOLDER))?;
            for file in files::files_below(&project.home.join(POLICY_FOLDER)) {
                files::copy_into(&project.home, &self.slot.path, file.strip_prefix(&project.home).unwrap_or(&file))?;
            }
        }
        self.surroundings = None;
        let surroundings = project.surroundings(self.pool, &self.slot.path, project.level()?, None)?;
        project.set_up(&mut self.slot, &tree, &self.surroundings.insert(surroundings).guard, &self.owner)
    }

    fn commit(&self) -> &Oid {
        if self.loaded == Side::Base { &self.base } else { &self.candidate }
    }
}

impl Bench for GateBench<'_> {
    fn load(&mut self, side: Side) -> Result<Option<Run>> {
        self.prepare(side, true)
    }

    fn run(&mut self, command: &Command) -> Result<Run> {
        let guard = &self.surroundings.as_ref().expect("a side is loaded before a command runs").guard;
        let context = if self.loaded == Side::Base { " on the base" } else { "" };
        self.project.execute(command, guard, &self.owner, context)
    }

    fn tree(&mut self) -> Result<Oid> {
        let (repo, tree) = (&self.project.repo, self.slot.tracked_tree()?);
        let mut overlay = repo.changes(&repo.tree_of(self.commit())?, &tree)?;
        overlay.retain(|change| change.path.starts_with(POLICY_FOLDER));
        repo.without(&tree, &overlay)
    }
}
