//! A commit that goes through the user's hooks, which need files and so a worktree.

use std::ffi::OsString;
use std::path::Path;

use serde_json::Value;

use super::PooledWorktree;
use crate::git::CommitRequest;
use crate::model::CommitId;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{Ending, Env, Finished, Process, Supervised};

pub enum Committed {
    /// A hook may have changed its tree or its message.
    Made(CommitId),
    Rejected(Rejection),
}

pub struct Rejection {
    pub finished: Finished,
    /// The hook that failed, and its exit code.
    pub hook: Option<(String, i64)>,
}

impl Rejection {
    /// Whether the pre-commit hook ran to its end. Only then can the files be the cause.
    pub fn is_a_verdict(&self) -> bool {
        let has_judged = |(hook, code): &(String, i64)| hook == "pre-commit" && !matches!(code, 126 | 127);
        self.finished.ending != Ending::TimedOut && self.hook.as_ref().is_some_and(has_judged)
    }
}

/// How the user's hooks are run.
pub struct WithHooks<'a> {
    pub folder: &'a Path,
    /// The checkout whose settings they get.
    pub checkout: &'a Path,
    /// The branch that they find checked out.
    pub branch: &'a str,
    pub env: &'a Env,
    pub fence: &'a [OsString],
    /// A folder that they can write.
    pub scratch: &'a Path,
}

impl PooledWorktree<'_> {
    /// Makes an unsigned commit in the worktree's own repository, and copies it into the user's. No ref of theirs moves.
    ///
    /// The files must already be those of the tree.
    pub fn commit(&self, request: &CommitRequest, hooks: &WithHooks) -> Result<Committed> {
        let message = hooks.scratch.join("message");
        files::write(&message, request.message)?;
        let commit = ["commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace", "--file"];
        match self.run_hooks(request, hooks, |git| git.args(commit).arg(&message))? {
            None => self.take_own_commit(request.parent).map(Committed::Made),
            Some(rejection) => Ok(Committed::Rejected(rejection)),
        }
    }

    /// Stages the request's tree, and runs the pre-commit hook alone: the others may tell someone of a commit.
    pub fn try_pre_commit(&self, request: &CommitRequest, hooks: &WithHooks) -> Result<Option<Rejection>> {
        let hook = ["hook", "run", "--ignore-missing", "pre-commit"];
        self.run_hooks(request, hooks, |git| git.env("GIT_INDEX_FILE", ".git/index").args(hook))
    }

    fn run_hooks(
        &self,
        request: &CommitRequest,
        hooks: &WithHooks,
        command: impl FnOnce(Process) -> Process,
    ) -> Result<Option<Rejection>> {
        self.make_own_repository(hooks.checkout, hooks.branch, request.parent, request.tree)?;
        self.configure_own_repository(&[
            ("core.hooksPath", hooks.folder.as_ref()),
            ("core.excludesFile", self.excludes.as_ref()),
            ("i18n.commitEncoding", "UTF-8".as_ref()),
        ])?;
        // One hook may call another by way of the git directory.
        let users = &self.repo.common_dir;
        for hook in files::files_below(&users.join("hooks")) {
            files::copy_into(users, &self.path.join(".git"), hook.strip_prefix(users).unwrap_or(&hook))?;
        }

        let trace = hooks.scratch.join("trace");
        let git = Process::new(&self.repo.program, &self.path).envs(hooks.env).env("GIT_TRACE2_EVENT", &trace);
        let how =
            Supervised { mode: Mode::Detached, fence: hooks.fence, timeout: request.timeout, log: Some(request.log) };
        let finished = command(git).run(&how)?;
        if finished.succeeded() {
            return Ok(None);
        }
        Ok(Some(Rejection { finished, hook: failed_hook(&std::fs::read_to_string(trace).unwrap_or_default()) }))
    }
}

/// The hook that failed and its exit code. Git's exit code and messages do not tell one hook from another.
fn failed_hook(trace: &str) -> Option<(String, i64)> {
    let events: Vec<Value> = trace.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let session = &events.first()?["sid"];
    let own =
        |name: &'static str| events.iter().filter(move |event| event["sid"] == *session && event["event"] == name);
    own("child_exit").filter(|exit| exit["code"] != 0).rev().find_map(|exit| {
        let start = own("child_start").find(|start| start["child_id"] == exit["child_id"])?;
        Some((start["hook_name"].as_str()?.to_owned(), exit["code"].as_i64()?))
    })
}
