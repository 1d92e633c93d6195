//! Fetches and pushes. A remote ref moves only by compare-and-swap, so nobody's commit is overwritten.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Git, Repo};
use crate::model::CommitId;
use crate::sys::error::{Error, Kind, Result};

#[derive(Debug, Clone)]
pub struct Remote {
    pub name: String,
    /// Relative addresses, conditional settings and hooks count from here.
    checkout: PathBuf,
}

pub struct Push<'a> {
    /// The ref's full name on the remote.
    pub name: &'a str,
    /// What it must hold now. `None` if it must not exist.
    pub old: Option<&'a CommitId>,
    /// `None` deletes it.
    pub new: Option<&'a CommitId>,
    pub options: &'a [String],
}

pub enum Pushed {
    /// With what the server said.
    Done(String),
    /// The ref does not hold `old`.
    Stale,
    /// The server or the user's pre-push hook said no. The error has the kind `PushRejected`.
    Rejected(Error),
}

impl Remote {
    pub fn new(name: &str, checkout: &Path) -> Self {
        Self { name: name.to_owned(), checkout: checkout.to_owned() }
    }

    /// The local ref that follows one of its branches.
    pub fn tracking_ref(&self, branch: &str) -> String {
        format!("refs/remotes/{}/{branch}", self.name)
    }
}

impl Repo {
    /// By full name, the refs that match one of these full names or globs.
    pub fn remote_refs(&self, remote: &Remote, patterns: &[String]) -> Result<BTreeMap<String, CommitId>> {
        let listing = self.git_for(remote).args(["ls-remote", "--", &remote.name]).args(patterns).text();
        let listing = listing.map_err(|err| unreachable(remote, &err))?;
        let entries = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(entries.map(|(commit, name)| (name.to_owned(), commit.to_owned().into())).collect())
    }

    /// Each pair is a ref that the remote has, and the local ref that is to follow it wherever it goes.
    pub fn fetch(&self, remote: &Remote, refs: &[(String, String)]) -> Result<()> {
        let refspecs = refs.iter().map(|(theirs, ours)| format!("+{theirs}:{ours}"));
        let flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="];
        let fetch = self.git_for(remote).arg("fetch").args(flags).args(["--", &remote.name]).args(refspecs);
        fetch.run().map_err(|err| unreachable(remote, &err))
    }

    /// The user's pre-push hook runs for a branch, as it does for their own pushes.
    pub fn push(&self, remote: &Remote, push: &Push) -> Result<Pushed> {
        let lease = format!("--force-with-lease={}:{}", push.name, crate::text::join(push.old));
        let git = self.git_for(remote).args(["push", "--porcelain", &lease]);
        let git = git.args(push.options.iter().map(|option| format!("--push-option={option}")));
        let refspec = format!("{}:{}", crate::text::join(push.new), push.name);
        let output = git.args(["--", &remote.name, &refspec]).allowing(&[0, 1]);
        let output = output.map_err(|err| unreachable(remote, &err))?;
        let messages = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(if output.status.success() {
            Pushed::Done(messages)
        } else if String::from_utf8_lossy(&output.stdout).contains("(stale info)") {
            Pushed::Stale
        } else {
            Pushed::Rejected(Error::new(Kind::PushRejected, messages, "mend what it names, then run this again"))
        })
    }

    fn git_for(&self, remote: &Remote) -> Git {
        self.git_in(&remote.checkout).tied()
    }
}

fn unreachable(remote: &Remote, cause: &Error) -> Error {
    Error::new(Kind::ForgeUnreachable, format!("cannot reach {}: {cause}", remote.name), "run this again later")
}
