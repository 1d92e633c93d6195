//! All of `.verify/`, read once. What runs, what is fingerprinted and what a receipt names are then the same bytes.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{POLICY_FILE, POLICY_FOLDER};
use crate::sys::error::{IoContext, Result};
use crate::sys::files;
use crate::text;

/// By their paths from the root of the checkout.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PolicyFiles(pub BTreeMap<PathBuf, PolicyFile>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PolicyFile {
    pub content: Vec<u8>,
    pub is_executable: bool,
}

impl PolicyFiles {
    pub fn read(checkout: &Path) -> Result<Self> {
        let mut found = BTreeMap::new();
        for file in files::files_below(&checkout.join(POLICY_FOLDER)) {
            let content = std::fs::read(&file).at("read", &file)?;
            let is_executable = file.metadata().at("read", &file)?.permissions().mode() & 0o100 != 0;
            let path = file.strip_prefix(checkout).unwrap_or(&file).to_owned();
            found.insert(path, PolicyFile { content, is_executable });
        }
        Ok(Self(found))
    }

    /// Makes the worktree's `.verify/` hold exactly these files.
    pub fn lay_over(&self, worktree: &Path) -> Result<()> {
        if Self::read(worktree).is_ok_and(|present| present == *self) {
            return Ok(());
        }
        files::remove(&worktree.join(POLICY_FOLDER))?;
        for (path, file) in &self.0 {
            let copy = worktree.join(path);
            files::write(&copy, &file.content)?;
            if file.is_executable {
                std::fs::set_permissions(&copy, PermissionsExt::from_mode(0o755)).at("write", &copy)?;
            }
        }
        Ok(())
    }

    pub fn digest(&self) -> String {
        self.digest_without(None)
    }

    /// A digest of all but `verify.toml`.
    pub fn scripts_digest(&self) -> String {
        self.digest_without(Some(POLICY_FILE.as_ref()))
    }

    fn digest_without(&self, left_out: Option<&Path>) -> String {
        let mut listing = String::new();
        for (path, file) in self.0.iter().filter(|(path, _)| Some(path.as_path()) != left_out) {
            listing += &format!("{}  {}\n", text::digest(&file.content), path.display());
        }
        text::digest(listing)
    }
}
