//! The branches of a pull request on the remote: their names, and the pushes that move them.

use crate::git::{Push, Pushed};
use crate::model::CommitId;
use crate::ops::pull_requests::visit::Visit;
use crate::seal::UID_TRAILER;
use crate::store::{Package, Submission};
use crate::sys::error::{Kind, Result};
use crate::text;

/// What a new submission's branch is called, if nobody else has taken that.
pub fn usual_name(first: &Package, is_together: bool) -> String {
    if is_together { format!("dual/plan-{}", tag(first)) } else { first.id().branch() }
}

/// It holds its commit in its name, so it never moves.
pub fn own_base_name(branch: &str, commit: &CommitId) -> String {
    format!("{branch}-on-{}", commit.short())
}

fn tag(package: &Package) -> String {
    text::digest(&package.record.uid)[..8].to_owned()
}

impl Visit<'_> {
    /// Teammates number their packages alike, so a branch that holds another one is left alone.
    pub fn free_name(&mut self, submission: &Submission, first: &Package) -> Result<String> {
        let name = submission.branch.clone();
        let Some(head) = self.head_of(&name)?.filter(|_| submission.head.is_none()) else { return Ok(name) };
        let uids = self.context.repo.trailers(UID_TRAILER, Some(&self.tip), &head)?;
        let is_ours = submission.pushed.contains(&head)
            || uids.last().is_some_and(|(uid, _)| submission.members.contains(uid))
            || name.ends_with(&tag(first));
        Ok(if is_ours { name } else { format!("{name}-{}", tag(first)) })
    }

    /// It succeeds only if the branch is where this visit saw it.
    pub fn push(&mut self, branch: &str, new: Option<&CommitId>, options: &[String]) -> Result<Pushed> {
        let name = format!("refs/heads/{branch}");
        let push = Push { name: &name, old: self.branches.get(branch), new, options };
        let pushed = self.context.repo.push(&self.site.own, &push)?;
        if let (Pushed::Done(_), Some(new)) = (&pushed, new) {
            self.branches.insert(branch.to_owned(), new.clone());
        }
        Ok(pushed)
    }

    /// Those that were made for the submission, but for `keep`. One that someone has merged into stays.
    pub fn delete_own_bases(&self, submission: &Submission, keep: Option<&str>) -> Result<()> {
        for (branch, commit) in &self.branches {
            if *branch == own_base_name(&submission.branch, commit) && keep != Some(branch) {
                let name = format!("refs/heads/{branch}");
                let deletion = Push { name: &name, old: Some(commit), new: None, options: &[] };
                // A remote that keeps it does no harm.
                if let Err(err) = self.context.repo.push(&self.site.own, &deletion)
                    && err.kind != Kind::PushRejected
                {
                    return Err(err);
                }
            }
        }
        Ok(())
    }
}
