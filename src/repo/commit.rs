//! An ordinary commit, with the user's identity, hooks and signing. Only hooks need files, and so a slot.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::{Git, Oid, Repo, Slot};
use crate::error::{Error, Kind, Result};
use crate::files;
use crate::process::supervisor::Mode;
use crate::process::{Ending, Env, Finished, Flow, Process, Stream, Supervised};
use crate::text;

const COMMIT_HOOKS: &[&str] = &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

pub enum Committed {
    /// A hook may have changed its tree or its message.
    Made(Oid),
    /// By the pre-commit hook, whose output this is.
    Rejected(Finished),
}

pub struct CommitRequest<'a> {
    pub parent: &'a Oid,
    pub tree: &'a Oid,
    pub message: &'a str,
    pub timeout: Duration,
    pub log: &'a Path,
}

/// How the user's hooks are run.
pub struct WithHooks<'a> {
    pub folder: &'a Path,
    /// The checkout whose settings they get.
    pub checkout: &'a Path,
    pub env: &'a Env,
    pub fence: &'a [OsString],
    /// A folder that they can write.
    pub scratch: &'a Path,
}

impl Repo {
    /// The hooks in `hooks` that `git commit` would run. One that git's config names counts as that config.
    pub fn commit_hooks(&self, hooks: &Path) -> Result<Vec<PathBuf>> {
        let mut found: Vec<_> = COMMIT_HOOKS.iter().map(|name| hooks.join(name)).filter(|hook| hook.exists()).collect();
        let configured = self.git().args(["config", "--get-regexp", r"^hook\."]).answer()?;
        found.extend(configured.map(|_| self.common_dir.join("config")));
        Ok(found)
    }

    /// The commit that `git commit` makes in `checkout` when no hook runs. No ref moves.
    pub fn commit_without_hooks(&self, checkout: &Path, request: &CommitRequest) -> Result<Oid> {
        let git = Git::new(&self.program, checkout);
        let signs = git.clone().args(["config", "--type=bool", "commit.gpgSign"]).answer()?.as_deref() == Some("true");
        let message = git.clone().arg("stripspace").input(request.message).bytes()?;
        let git = git.arg("commit-tree").args(signs.then_some("-S")).arg("-p").args([request.parent, request.tree]);
        let how = Supervised { mode: Mode::Trusted, fence: &[], timeout: request.timeout, log: Some(request.log) };
        let mut commit = String::new();
        let finished = git.input(message).into_process().follow(&how, &mut |stream, line| {
            if stream == Stream::Out {
                line.clone_into(&mut commit);
            }
            Flow::Unchanged
        })?;
        if finished.succeeded() { Ok(commit.into()) } else { Err(failure(&finished, None)) }
    }
}

impl Slot<'_> {
    /// Makes an unsigned commit in the slot's own repository, and copies it into the user's. No ref of theirs moves.
    ///
    /// The files must already be those of the tree.
    pub fn commit(&self, request: &CommitRequest, hooks: &WithHooks) -> Result<Committed> {
        self.make_own_repository(hooks.checkout, request.parent, request.tree)?;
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
        let [message, trace] = ["message", "trace"].map(|name| hooks.scratch.join(name));
        files::write(&message, request.message)?;

        let git = Process::new(&self.repo.program, &self.path).envs(hooks.env).env("GIT_TRACE2_EVENT", &trace);
        let git = git.args(["commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--cleanup=whitespace", "--file"]);
        let how =
            Supervised { mode: Mode::Detached, fence: hooks.fence, timeout: request.timeout, log: Some(request.log) };
        let finished = git.arg(&message).run(&how)?;
        if finished.succeeded() {
            return self.take_own_commit(request.parent).map(Committed::Made);
        }

        match failed_hook(&std::fs::read_to_string(trace).unwrap_or_default()) {
            Some((hook, code))
                if hook == "pre-commit" && !matches!(code, 126 | 127) && finished.ending != Ending::TimedOut =>
            {
                Ok(Committed::Rejected(finished))
            }
            hook => Err(failure(&finished, hook)),
        }
    }
}

fn failure(finished: &Finished, hook: Option<(String, i64)>) -> Error {
    let (what, remedy) = match hook {
        _ if finished.ending == Ending::TimedOut => {
            ("`git commit` timed out".into(), "see whether a hook or the signer waits for input")
        }
        Some((hook, 126 | 127)) => (format!("your {hook} hook could not start"), "install what it needs"),
        Some((hook, _)) if hook.ends_with("commit-msg") => (
            format!("your {hook} hook rejected the commit message"),
            "set `commit_message` in the brief, or override .dual-brain/templates/commit-message.txt",
        ),
        Some((hook, _)) => (format!("your {hook} hook failed"), "mend that hook"),
        None => ("git could not make or sign the commit".into(), "make `git commit` work (see commit.gpgSign)"),
    };
    let message = format!("{what}:\n{}", text::last_lines(&finished.output, 12));
    Error::new(Kind::CommitFailed, message, format!("{remedy}, then run this again; the work is kept"))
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
