//! Makes a freshly reset worktree ready for use.

use std::path::{Path, PathBuf};

use super::Project;
use super::environment::Guest;
use crate::agent::guard::Guard;
use crate::error::Result;
use crate::gate::{Command, Run, manifests};
use crate::plan::Id;
use crate::repo::{Oid, Pool, Slot};
use crate::settings::{POLICY_FOLDER, Policy, Seconds, WorktreeSettings};
use crate::{files, text};

/// Whose commands these are, for logs and progress lines.
#[derive(Clone)]
pub struct Owner {
    pub name: String,
    pub uid: String,
}

impl Owner {
    pub fn package(id: Id, uid: &str) -> Self {
        Self { name: id.to_string(), uid: uid.to_owned() }
    }
}

impl Project<'_> {
    /// The user's untracked files that every worktree gets. A virtual environment points at its origin, so it never does.
    pub fn copied_files(&self, settings: &WorktreeSettings) -> Result<Vec<PathBuf>> {
        let mut found = self.repo.untracked_matching(&self.home, &self.copy_patterns(settings)?)?;
        let in_venv = |path: &Path| path.ancestors().any(|folder| self.home.join(folder).join("pyvenv.cfg").exists());
        found.retain(|path| self.home.join(path).is_file() && !in_venv(path));
        Ok(found)
    }

    pub fn copy_files(&self, settings: &WorktreeSettings, slot: &Slot, tree: &Oid) -> Result<()> {
        for path in self.copied_files(settings)? {
            if self.repo.entry(tree, &path)?.is_none() {
                files::copy_into(&self.home, &slot.path, &path)?;
            }
        }
        Ok(())
    }

    /// Runs the set-up in a package's own worktree, which holds `tree`. Returns the command that failed, if one did.
    pub fn set_up_for_work(
        &self,
        pool: &Pool,
        policy: &Policy,
        slot: &mut Slot,
        tree: &Oid,
        owner: &Owner,
    ) -> Result<Option<Run>> {
        let surroundings = self.surroundings(pool, &slot.path, self.level()?, Guest::default())?;
        self.set_up(&policy.worktree, slot, tree, &surroundings.guard, owner)
    }

    /// `slot` holds `tree`. Returns the set-up command that failed, if one did.
    pub fn set_up(
        &self,
        settings: &WorktreeSettings,
        slot: &mut Slot,
        tree: &Oid,
        guard: &Guard,
        owner: &Owner,
    ) -> Result<Option<Run>> {
        let digest = text::digest(format!("{:?}{:?}", settings.setup, settings.keep));
        let manifests_match = |earlier: &Oid| {
            self.repo
                .changes(earlier, tree)
                .is_ok_and(|changes| !changes.iter().any(|c| manifests::affects_setup(&c.path)))
        };
        let is_current =
            slot.state.setup.as_ref().is_some_and(|(done, earlier)| *done == digest && manifests_match(earlier));
        if settings.setup.is_empty() || is_current {
            return Ok(None);
        }

        (slot.state.setup, slot.state.proofs) = (None, Vec::new());
        slot.save()?;
        for text in &settings.setup {
            let run =
                self.execute(&Command::setup(text, Seconds::or_default(settings.timeout_seconds)), guard, owner, "")?;
            if !run.passed() {
                return Ok(Some(run));
            }
        }
        // What it made outside `keep` goes at the next reset, and could be stale by then, so then it must run again.
        let expected =
            [settings.keep.clone(), self.copy_patterns(settings)?, vec![format!("/{POLICY_FOLDER}")]].concat();
        if slot.extras(&expected)?.is_empty() {
            slot.state.setup = Some((digest, tree.clone()));
        }
        slot.save().map(|()| None)
    }
}
