//! Runs the user's commit hooks under the guard, and tells a rejection of the change from one that the base gets too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::config::{Policy, Seconds};
use crate::exec::environment::withheld_error;
use crate::exec::{LocalExecutor, Place, Sandbox, execute};
use crate::git::CommitRequest;
use crate::git::slop_hook::{self, SEAL_VARIABLE};
use crate::guard::{Guard, RefusedSandbox};
use crate::model::CommitId;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::sys::process::set;
use crate::text::{self, secret};
use crate::worktree::{Committed, PooledWorktree, Rejection, WithHooks, Workspace};

pub struct Hooks<'e, 'a> {
    pub executor: &'e mut LocalExecutor<'a>,
    folder: PathBuf,
    /// What they find checked out.
    pub branch: String,
}

/// How the pre-commit hook fails on the base, with nothing staged.
pub struct BaseRejection {
    pub output: String,
    pub log: PathBuf,
    /// Present if the cause is known to lie in the worktree's surroundings.
    pub obstacle: Option<Error>,
}

impl<'e, 'a> Hooks<'e, 'a> {
    /// `None` if the user has no commit hook of their own.
    pub fn find(executor: &'e mut LocalExecutor<'a>, branch: &str) -> Result<Option<Self>> {
        let folder = users_folder(executor.sandbox.workspace)?;
        Ok(folder.map(|folder| Self { executor, folder, branch: branch.to_owned() }))
    }

    /// `attempt` is a commit of the request's tree.
    pub(super) fn commit(&mut self, attempt: &CommitId, request: &CommitRequest) -> Result<Committed> {
        self.with_files_of(attempt, |pooled, how, guard| {
            let committed = pooled.commit(request, how)?;
            if let Committed::Rejected(rejection) = &committed
                && rejection.is_a_verdict()
                && let Some(err) =
                    blame_the_guard(guard, "your pre-commit hook fails", &rejection.finished.output, request.log)
            {
                return Err(err);
            }
            Ok(committed)
        })
    }

    /// `None` if the pre-commit hook lets the base through.
    pub fn try_on_base(&mut self, base: &CommitId) -> Result<Option<BaseRejection>> {
        let sandbox = self.executor.sandbox;
        let policy = self.executor.policy;
        let tree = sandbox.workspace.repo.tree_of(base)?;
        let log = self.log_file();
        let request = CommitRequest { parent: base, tree: &tree, message: "", timeout: self.timeout(), log: &log };
        self.with_files_of(base, |pooled, how, guard| {
            let Some(Rejection { finished, .. }) = pooled.try_pre_commit(&request, how)? else { return Ok(None) };
            let output = execute::plain(&finished.output, &pooled.path);
            let what = "your pre-commit hook fails without any change";
            let missing = sandbox.missing_place(policy, &pooled.path, "", &output)?;
            let obstacle =
                blame_the_guard(guard, what, &output, &log).or_else(|| Some(missing?.error(what, &output, &log)));
            Ok(Some(BaseRejection { output, log: log.clone(), obstacle }))
        })
    }

    /// Those of `paths` that the pre-commit hook writes by itself, when the files that `attempt` changes are staged.
    ///
    /// Every file is the base's for this, and `attempt` is only the parent, so nothing of the agent's runs.
    pub fn written_on_base(&mut self, base: &CommitId, attempt: &CommitId, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let tree = self.executor.sandbox.workspace.repo.tree_of(base)?;
        let log = self.log_file();
        let request = CommitRequest { parent: attempt, tree: &tree, message: "", timeout: self.timeout(), log: &log };
        self.with_files_of(base, |pooled, how, _| {
            let stamp = |path: &PathBuf| files::stamp(&pooled.path.join(path));
            let before: Vec<_> = paths.iter().map(stamp).collect();
            pooled.try_pre_commit(&request, how)?;
            let written = paths.iter().zip(before).filter(|(path, before)| stamp(path) != *before);
            Ok(written.map(|(path, _)| path.clone()).collect())
        })
    }

    /// Changes with the commit's tree, the hooks' files and their environment. `None` if the user has no hook.
    pub fn fingerprint(sandbox: Sandbox, policy: &Policy, commit: &CommitId) -> Result<Option<String>> {
        let Some(folder) = users_folder(sandbox.workspace)? else { return Ok(None) };
        let tree = sandbox.workspace.repo.tree_of(commit)?;
        let stamps: Vec<_> = files::files_below(&folder).iter().map(|file| files::stamp(file)).collect();
        Ok(Some(text::digest(format!("hooks {tree}{stamps:?}{}", sandbox.environment_digest(policy)?))))
    }

    pub(super) fn plain(&self, output: &str) -> String {
        execute::plain(output, self.executor.folder())
    }

    fn with_files_of<T>(
        &mut self,
        commit: &CommitId,
        run: impl FnOnce(&PooledWorktree, &WithHooks, &Guard) -> Result<T>,
    ) -> Result<T> {
        let sandbox_env = self.executor.load_for_hooks(commit, &self.folder)?;
        let guard = &sandbox_env.guard;
        let mut env = guard.env().clone();
        env.push(set(SEAL_VARIABLE, "1"));
        let how = WithHooks {
            folder: &self.folder,
            checkout: self.executor.sandbox.workspace.home,
            branch: &self.branch,
            env: &env,
            fence: guard.fence(),
            scratch: guard.scratch(),
        };
        let progress = self.executor.sandbox.workspace.progress;
        progress.activity(&self.executor.owner.name, "running your hooks");
        let result = run(self.executor.pooled(), &how, guard);
        progress.rest(&self.executor.owner.name);
        result
    }

    fn log_file(&self) -> PathBuf {
        self.executor.sandbox.workspace.log_file(&self.executor.owner.name, "pre-commit")
    }

    fn timeout(&self) -> Duration {
        Seconds::or_default(None).max(self.executor.policy.timeout)
    }
}

impl BaseRejection {
    /// Whether a rejection with this output says all that the base's does, and complains of nothing more.
    pub(super) fn explains(&self, output: &str) -> bool {
        is_the_same_complaint(&self.output, output)
    }

    pub fn describe(&self) -> String {
        let last_lines = text::last_lines(&secret::redact(&self.output), 8);
        format!("your pre-commit hook rejects the base too, without any change\n{last_lines}").trim_end().to_owned()
    }

    pub(super) fn into_error(self) -> Error {
        let hint = remedy(&self.log);
        let message = self.describe();
        self.obstacle.unwrap_or_else(|| Error::new(Kind::CommitFailed, message, hint))
    }
}

fn blame_the_guard(guard: &Guard, what: &str, output: &str, log: &Path) -> Option<Error> {
    let refused = RefusedSandbox::in_output(guard.level, output);
    refused
        .map(|refused| refused.error("your pre-commit hook"))
        .or_else(|| withheld_error(guard, what, "", output, log))
}

fn users_folder(workspace: Workspace) -> Result<Option<PathBuf>> {
    let folder = workspace.repo.hooks_dir(workspace.home)?;
    let has_none = workspace.repo.commit_hooks(&folder)?.iter().all(|file| slop_hook::is_only_ours(file));
    Ok((!has_none).then_some(folder))
}

fn remedy(log: &Path) -> String {
    format!("fix the hook or what it reports, then run this again; the work is kept, and the log is {}", log.display())
}

/// A hook may fail on the base only because nothing is staged, or for a fault that the change has mended.
fn is_the_same_complaint(base: &str, change: &str) -> bool {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(?i)fail|error|fatal|\bnot\b|cannot|can't|refus|reject|denied|missing|must|✖|✗|❌|\w:\d+\b")
    });
    let on_base = counted(base.lines().filter(|line| COMPLAINT.is_match(line)));
    if on_base.is_empty() {
        return counted(base.lines()) == counted(change.lines());
    }
    on_base == counted(change.lines().filter(|line| COMPLAINT.is_match(line)))
}

/// Times and line numbers differ from run to run, so numbers are left out.
fn counted<'a>(lines: impl Iterator<Item = &'a str>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for line in lines.filter(|line| !line.trim().is_empty()) {
        let words: String = line.chars().filter(|c| !c.is_ascii_digit() && !c.is_whitespace()).collect();
        *counts.entry(words).or_default() += 1;
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bases_own_complaint_excuses_a_rejection() {
        for (base, change, expected) in [
            ("", "", true),
            ("start docker first", "start docker first", true),
            ("error: no licence server (0.2 s)", "checking a.py\nerror: no licence server (11.0 s)", true),
            ("black...(no files to check)Skipped\nvpn...Failed", "black...Passed\nvpn...Failed", true),
            ("a.py:3: unused import", "a.py:9: unused import", true),
            ("a.py:3: unused import", "a.py:3: unused import\na.py:4: unused import", false),
            ("FAILED test_old", "FAILED test_new", false),
            ("", "+TODO", false),
            ("husky - script failed", "b.js:1 no-undef\nhusky - script failed", false),
        ] {
            assert_eq!(is_the_same_complaint(base, change), expected, "{base} / {change}");
        }
    }
}
