//! The tool's own copy of a remote's target. It moves while agents work, so the user's tracking ref is not used.

use super::Repo;
use crate::model::CommitId;
use crate::sys::error::Result;

const MIRRORS: &str = "refs/dual-remote/";

pub fn mirror_ref(branch: &str) -> String {
    format!("{MIRRORS}{branch}")
}

/// Also a tracking ref of one of our branches, which git moves with each push.
pub fn is_moved_by_submitting(name: &str) -> bool {
    let on_a_remote = name.strip_prefix("refs/remotes/").and_then(|rest| rest.split_once('/'));
    name.starts_with(MIRRORS) || on_a_remote.is_some_and(|(_, branch)| branch.starts_with("dual/"))
}

impl Repo {
    /// Where the remote's branch was when it was last fetched.
    pub fn mirrored_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.ref_target(&mirror_ref(branch))
    }

    /// As `abc1234 by Ada: Subject`, the commits of `tip` that none of `others` has, oldest first.
    pub fn describe_commits(&self, tip: &CommitId, others: &[&CommitId]) -> Result<Vec<String>> {
        let walk = self.git().args(["rev-list", "--reverse", "--no-commit-header", "--format=%h by %an: %s"]);
        Ok(walk.arg(tip).arg("--not").args(others).text()?.lines().map(str::to_owned).collect())
    }
}
