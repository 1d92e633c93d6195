//! An ordinary commit, with the user's identity and signing.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Git, Repo};
use crate::model::{CommitId, TreeId};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::process::supervisor::Mode;
use crate::sys::process::{Ending, Finished, Flow, Stream, Supervised};
use crate::text;

const COMMIT_HOOKS: &[&str] = &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];

pub struct CommitRequest<'a> {
    pub parent: &'a CommitId,
    pub tree: &'a TreeId,
    pub message: &'a str,
    pub timeout: Duration,
    pub log: &'a Path,
}

impl Repo {
    /// The hooks in `hooks` that `git commit` would run. One that git's config names counts as that config.
    pub fn commit_hooks(&self, hooks: &Path) -> Result<Vec<PathBuf>> {
        let mut found: Vec<_> = COMMIT_HOOKS.iter().map(|name| hooks.join(name)).filter(|hook| hook.exists()).collect();
        let configured = self.git().args(["config", "--get-regexp", r"^hook\."]).answer()?;
        found.extend(configured.map(|_| self.common_dir.join("config")));
        Ok(found)
    }

    /// The commit that `git commit` makes in `checkout` when no hook runs. `merged` are further parents. No ref moves.
    pub fn commit_without_hooks(
        &self,
        checkout: &Path,
        request: &CommitRequest,
        merged: &[CommitId],
    ) -> Result<CommitId> {
        let git = Git::new(&self.program, checkout);
        let signs = git.clone().args(["config", "--type=bool", "commit.gpgSign"]).answer()?.as_deref() == Some("true");
        let message = git.clone().arg("stripspace").input(request.message).bytes()?;
        let git = git.arg("commit-tree").args(signs.then_some("-S")).arg("-p").arg(request.parent);
        let git = git.args(merged.iter().flat_map(|merged| ["-p", merged.as_str()])).arg(request.tree);
        let how = Supervised { mode: Mode::Trusted, fence: &[], timeout: request.timeout, log: Some(request.log) };
        let mut commit = String::new();
        let finished = git.input(message).into_process().follow(&how, &mut |stream, line| {
            if stream == Stream::Out {
                line.clone_into(&mut commit);
            }
            Flow::Unchanged
        })?;
        if finished.succeeded() { Ok(commit.into()) } else { Err(commit_error(&finished, None)) }
    }
}

pub fn commit_error(finished: &Finished, hook: Option<(String, i64)>) -> Error {
    let (what, remedy) = match hook {
        _ if finished.ending == Ending::TimedOut => {
            ("`git commit` timed out".into(), "see whether a hook or the signer waits for input")
        }
        Some((hook, 126 | 127)) => (format!("your {hook} hook could not start"), "install what it needs"),
        Some((hook, _)) if hook.ends_with("commit-msg") => (
            format!("your {hook} hook rejected the commit message"),
            "set `commit_message` in the brief, or override .dual-brain/templates/commit-message.txt",
        ),
        Some((hook, _)) => (format!("your {hook} hook failed"), "fix that hook"),
        None => ("git could not make or sign the commit".into(), "make `git commit` work (see commit.gpgSign)"),
    };
    let message = format!("{what}:\n{}", text::last_lines(&finished.output, 12));
    Error::new(Kind::CommitFailed, message, format!("{remedy}, then run this again; the work is kept"))
}
