//! Finds the forge, and the remotes on it, from the config and from git.

use std::path::Path;

use super::Api;
use crate::config::{ForgeKind, ForgeSettings};
use crate::git::{Remote, Repo};
use crate::sys::error::Result;

pub struct Site {
    pub kind: ForgeKind,
    /// The remote that has the target branch, the pull requests and the issues.
    pub upstream: Remote,
    /// The remote that gets our branches and receipts. It is another one only for a fork.
    pub own: Remote,
    /// The page of `upstream`'s repository, with no slash at its end. Empty for plain git.
    pub url: String,
    /// `None` for GitLab and for plain git.
    pub api: Option<Box<dyn Api>>,
}

impl Site {
    /// `target` is the local branch that the work is for.
    pub fn find(_repo: &Repo, home: &Path, settings: &ForgeSettings, _target: &str) -> Result<Self> {
        let remote = Remote::new(settings.remote.as_deref().unwrap_or("origin"), home);
        Ok(Self { kind: ForgeKind::Git, upstream: remote.clone(), own: remote, url: String::new(), api: None })
    }

    pub fn is_fork(&self) -> bool {
        self.own.name != self.upstream.name
    }

    /// `None` for an address that is not one of this repository's issues.
    pub fn issue_number(&self, url: &str) -> Option<u64> {
        url.strip_prefix(&self.url)?.strip_prefix("/issues/")?.parse().ok()
    }
}
