//! Finds the policy that judges work for a branch: that branch's own, whichever one is checked out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{CONFIG_FILE, Config, POLICY_FILE, POLICY_FOLDER, Policy, PolicyFile, PolicyFiles};
use crate::git::Repo;
use crate::model::TreeId;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;

pub struct PolicyFinder<'a> {
    pub repo: &'a Repo,
    pub home: &'a Path,
}

impl PolicyFinder<'_> {
    /// Where the branch is checked out, uncommitted edits count. A branch with no policy gets the home checkout's.
    pub fn for_branch(&self, target: &str) -> Result<Policy> {
        let checkouts = self.repo.checkouts()?;
        let own = checkouts.iter().find(|checkout| checkout.branch.as_deref() == Some(target));
        if let Some(checkout) = own.filter(|checkout| checkout.path.join(POLICY_FILE).exists()) {
            let has_config = checkout.path.join(CONFIG_FILE).exists();
            let config = Config::load(if has_config { &checkout.path } else { self.home })?;
            return Policy::from_files(PolicyFiles::read(&checkout.path)?, config, &checkout.path);
        }
        // A sparse checkout of the branch may lack the files.
        if let Some(tip) = self.repo.branch_tip(target)? {
            let tree = self.repo.tree_of(&tip)?;
            if self.repo.entry(&tree, POLICY_FILE.as_ref())?.is_some() {
                let on_the_branch = |err: Error| Error { message: format!("on {target}, {err}"), ..err };
                return self.committed_policy(&tree).map_err(on_the_branch);
            }
        }
        Policy::from_files(PolicyFiles::read(self.home)?, Config::load(self.home)?, self.home)
    }

    fn committed_policy(&self, tree: &TreeId) -> Result<Policy> {
        let mut found = BTreeMap::new();
        for path in self.repo.files(tree, &[POLICY_FOLDER.into()])? {
            if let Some(file) = self.committed_file(tree, &path)? {
                found.insert(path, file);
            }
        }
        let config = match self.committed_file(tree, CONFIG_FILE.as_ref())? {
            Some(file) => {
                Config::parse(&files::read_text_from(&file.content[..], CONFIG_FILE, files::MIB, Kind::Config)?)?
            }
            None => Config::load(self.home)?,
        };
        Policy::from_files(PolicyFiles(found), config, self.home)
    }

    /// A link counts as the file that it leads to, as it does in a checkout.
    fn committed_file(&self, tree: &TreeId, path: &Path) -> Result<Option<PolicyFile>> {
        const MOST_LINKS: usize = 8;
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Some(entry) = self.repo.entry(tree, &path)?.filter(|entry| entry.is_file() || entry.is_link()) else {
                break;
            };
            let content = self.repo.blob(&entry.oid)?;
            if entry.is_file() {
                return Ok(Some(PolicyFile { content, is_executable: entry.mode & 0o100 != 0 }));
            }
            let target = path.with_file_name(&*String::from_utf8_lossy(&content));
            let Some(inside) = gix::path::normalize(target.into(), Path::new("")) else { break };
            path = PathBuf::from(inside);
        }
        Ok(None)
    }
}
