//! The paths that decide how work is judged: the tool's own folders, and git hooks with their configuration.

use std::path::{Path, PathBuf};

use crate::git::Repo;
use crate::model::{Change, Entry};
use crate::sys::error::Result;
use crate::sys::files;

const HOOK_FOLDERS: &[&str] = &[".husky", ".githooks", ".git-hooks", ".lefthook", ".cargo-husky"];

/// Starts of file names, in any folder.
const HOOK_SETTINGS: &[&str] = &[
    ".pre-commit-config.",
    "prek.toml",
    "lefthook.",
    "lefthook-local.",
    ".lefthook.",
    ".lefthook-local.",
    ".huskyrc",
    "husky.config.",
    ".lintstagedrc",
    "lint-staged.config.",
    ".simple-git-hooks.",
    "simple-git-hooks.",
    ".overcommit.yml",
    ".commitlintrc",
    "commitlint.config.",
];

const PACKAGE_JSON_KEYS: &[&str] = &["husky", "lint-staged", "simple-git-hooks", "pre-commit", "commitlint"];

pub struct Protected(Vec<PathBuf>);

impl Protected {
    /// Adds the user's hook folder, and the scripts that its hooks link to, where they lie in the checkout.
    pub fn new(own_folders: &[PathBuf], checkout: &Path, hooks: &Path) -> Self {
        let targets = files::children(hooks).into_iter().filter_map(|hook| hook.canonicalize().ok());
        let inside =
            targets.chain([hooks.to_owned()]).filter_map(|path| Some(path.strip_prefix(checkout).ok()?.to_owned()));
        let known = own_folders.iter().cloned().chain(HOOK_FOLDERS.iter().map(PathBuf::from));
        Self(known.chain(inside).filter(|path| path.file_name().is_some()).map(|path| lower(&path)).collect())
    }

    /// Letter case is ignored, as some file systems ignore it.
    pub fn covers(&self, repo: &Repo, change: &Change) -> Result<bool> {
        let path = lower(&change.path);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name == "package.json" && hook_keys(repo, change.old.as_ref())? != hook_keys(repo, change.new.as_ref())? {
            return Ok(true);
        }
        let is_doc_or_source = [".md", ".rs", ".go", ".py"].iter().any(|extension| name.ends_with(extension));
        let is_setting = !is_doc_or_source && HOOK_SETTINGS.iter().any(|start| name.starts_with(start));
        Ok(is_setting || self.0.iter().any(|protected| path.starts_with(protected)))
    }
}

fn lower(path: &Path) -> PathBuf {
    path.as_os_str().to_ascii_lowercase().into()
}

fn hook_keys(repo: &Repo, entry: Option<&Entry>) -> Result<Vec<serde_json::Value>> {
    let mut manifest = serde_json::Value::Null;
    if let Some(entry) = entry.filter(|entry| entry.is_file())
        && repo.blob_size(&entry.oid)? <= super::LARGEST_SOURCE
    {
        manifest = serde_json::from_slice(&repo.blob(&entry.oid)?).unwrap_or_default();
    }
    Ok(PACKAGE_JSON_KEYS.iter().map(|key| manifest[key].clone()).collect())
}
