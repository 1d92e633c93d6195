//! The part of the policy and the config that goes along with each job. The rest stays at home.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::project::Project;
use crate::config::{CONFIG_FILE, Config, Grants, POLICY_FOLDER, Policy, PolicyFile, PolicyFiles, WorktreeSettings};
use crate::model::{CommitId, GuardChoice};
use crate::sys::error::{Error, Kind, Result};
use crate::text::secret;
use crate::worktree::Workspace;

#[derive(Serialize, Deserialize)]
pub struct Settings {
    policy: BTreeMap<PathBuf, EncodedFile>,
    worktree: WorktreeSettings,
    grant: Grants,
    guard: GuardChoice,
    jobs: NonZeroU32,
    pub project: Project,
}

#[derive(Serialize, Deserialize)]
struct EncodedFile {
    base64: String,
    is_executable: bool,
}

impl Settings {
    /// A credential is refused, unless `commit` has it anyway.
    pub fn new(workspace: Workspace, commit: &CommitId, policy: &Policy) -> Result<Self> {
        let Workspace { repo, config, .. } = workspace;
        refuse_secrets(&policy.worktree.setup.join("\n"), &format!("`setup` in {CONFIG_FILE}"))?;
        let mut files = BTreeMap::new();
        for (path, file) in &policy.files.0 {
            let committed = repo.entry(commit, path)?.filter(|entry| entry.is_file());
            if committed.map(|entry| repo.blob(&entry.oid)).transpose()?.as_ref() != Some(&file.content) {
                refuse_secrets(&String::from_utf8_lossy(&file.content), &path.to_string_lossy())?;
            }
            let base64 = BASE64_STANDARD.encode(&file.content);
            files.insert(path.clone(), EncodedFile { base64, is_executable: file.is_executable });
        }
        Ok(Self {
            policy: files,
            worktree: WorktreeSettings { copy: workspace.copy_patterns(&policy.worktree)?, ..policy.worktree.clone() },
            grant: policy.grant.clone(),
            guard: config.guard,
            jobs: config.jobs,
            project: Project::at_home(workspace, commit, policy)?,
        })
    }

    pub fn config(&self) -> Config {
        let mut config = Config::default();
        config.worktree = self.worktree.clone();
        config.grant = self.grant.clone();
        config.guard = self.guard;
        config.jobs = self.jobs;
        config
    }

    pub fn policy(&self, checkout: &Path) -> Result<Policy> {
        let mut files = BTreeMap::new();
        for (path, file) in &self.policy {
            let is_inside =
                path.starts_with(POLICY_FOLDER) && path.components().all(|part| matches!(part, Component::Normal(_)));
            let Some(content) = BASE64_STANDARD.decode(&file.base64).ok().filter(|_| is_inside) else {
                let message = format!("{} is not a file of the policy", path.display());
                return Err(Error::new(Kind::BadResult, message, "let only your own machines push to the exchange"));
            };
            files.insert(path.clone(), PolicyFile { content, is_executable: file.is_executable });
        }
        Policy::from_files(PolicyFiles(files), self.config(), checkout)
    }
}

/// For the user's own text that is about to leave this machine.
pub fn refuse_secrets(text: &str, place: &str) -> Result<()> {
    if secret::redact(text) == text {
        return Ok(());
    }
    let message = format!("{place} holds a credential, and would go to the exchange with the job");
    let hint = "set it as a variable on each worker, and name that variable under [grant] in the config";
    Err(Error::new(Kind::Config, message, hint))
}
