//! Decides whether what a set-up made may serve other worktrees, and stores it if so.
//!
//! A copy that leads elsewhere makes a seal false, and one that lacks something stops honest work. So a set-up is shared
//! only if all that it did lies in its worktree, as far as can be told. In any doubt it runs in each one.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Setup;
use super::leftovers::is_folder;
use super::running::Success;
use super::snapshot::{Selection, Snapshot, unshared};
use super::store::{Announcement, Label, Store, name_of};
use crate::config::{POLICY_FOLDER, PolicyFiles};
use crate::git::admin::slot_of;
use crate::guard::Outside;
use crate::sys::error::{Kind, Result};
use crate::sys::files;
use crate::text;
use crate::worktree::PooledWorktree;

/// Their tools make them again, and Python's hold the path of each source.
const DISPOSABLE: &str = "__pycache__ .mypy_cache node-compile-cache";
/// Starts of the names that Yarn and Node leave in the temporary folder.
const LITTER: &[&str] = &["yarn--", "v8-compile-cache"];
/// A set-up finds these warm, so what it would have made of them from nothing is not known.
const BUILD_CACHES: &str = "target .gradle";
/// These differ from one worktree to the next.
const OWN_VARIABLES: &str = "GIT_DUAL_PORT GIT_DUAL_PACKAGE";
/// They keep what they make elsewhere, under the project's path or with a mount of it. No fence stops a service.
const WORK_ELSEWHERE: &str = "bazel bazelisk conda docker hatch mamba micromamba pipenv podman vagrant";
/// So do these, unless the project has a virtual environment of its own.
const NEED_A_VENV: &str = "pdm pip pip3 poetry uv";

/// A set-up from nothing, which others may wait for.
pub(super) struct Building {
    announcement: Announcement,
    /// A digest of the build caches before it.
    caches: String,
}

impl Setup<'_> {
    /// Call when the worktree has just been cleared. Held-out tests and an agent's leavings must reach no other one.
    pub(super) fn may_give(&self, pooled: &PooledWorktree) -> Result<bool> {
        let path = &pooled.path;
        if self.pool.is_lent(path) {
            return Ok(self.pool.is_gate(path) && !self.pool.gets_held_out_tests(path));
        }
        let outside = Outside::new(self.pool.private_folder(path)).folders();
        let is_alone = files::children(slot_of(path)).iter().all(|other| other == path || other.is_symlink());
        Ok(self.is_base
            && is_alone
            && outside.iter().all(|folder| files::children(folder).is_empty())
            && pooled.untracked(self.pool.keep)?.is_empty())
    }

    pub(super) fn start_building(&self, pooled: &PooledWorktree, announcement: Announcement) -> Result<Building> {
        Ok(Building { announcement, caches: digest_of_caches(&pooled.path, &pooled.untracked(self.pool.keep)?) })
    }

    /// Returns the name under which it is stored, if it is.
    pub(super) fn give(
        &self,
        pooled: &PooledWorktree,
        store: &Store,
        building: &Building,
        success: &Success,
    ) -> Option<String> {
        let progress = self.sandbox.workspace.progress;
        progress.activity(&self.owner.name, "saving the result of the set-up for other worktrees");
        let stored = self.try_to_give(pooled, store, building, success);
        progress.rest(&self.owner.name);
        match stored {
            Ok(name) => Some(name),
            // The set-up is still worth remembering, and the next step stops.
            Err(err) if err.kind == Kind::Interrupted => None,
            Err(err) => {
                tracing::debug!(worktree = %pooled.path.display(), "the environment is not shared because {err}");
                progress
                    .step(&format!("{}: other worktrees must run the set-up again, because {err}", self.owner.name));
                store.note_unshared();
                None
            }
        }
    }

    fn try_to_give(
        &self,
        pooled: &PooledWorktree,
        store: &Store,
        building: &Building,
        success: &Success,
    ) -> Result<String> {
        let reads = &success.trace.reads;
        let mut texts = reads.texts(&pooled.path);
        let mut code = reads.code(&self.commands(), &pooled.path);
        let commands = if reads.is_complete() { self.commands() } else { self.likely_code(pooled) };
        let manifests = reads.opened_with_the_name("package.json").chain([Path::new("package.json")]);
        for manifest in manifests.collect::<BTreeSet<_>>() {
            let scripts = scripts_run_by(&commands, &pooled.path.join(manifest));
            texts.push(scripts.clone());
            code.push(scripts);
        }
        texts.push(commands.clone());
        code.push(commands);
        let kept = pooled.untracked(self.pool.keep)?;
        let has_a_venv =
            kept.iter().chain(&success.undone.untracked).any(|path| pooled.path.join(path).join("pyvenv.cfg").exists());
        let tool = named_in(&code, WORK_ELSEWHERE).or_else(|| named_in(&code, NEED_A_VENV).filter(|_| !has_a_venv));
        if let Some(name) = tool {
            return Err(unshared(format!("it names {name}")));
        }
        if let Some(name) = named_in(&texts, OWN_VARIABLES) {
            return Err(unshared(format!("it names {name}, or reads a file that does")));
        }
        if let Some(why) = self.obstacle(success) {
            return Err(unshared(why.to_owned()));
        }
        if digest_of_caches(&pooled.path, &kept) != building.caches {
            return Err(unshared("it wrote in a build cache".into()));
        }

        let outside = self.made_outside(pooled, &success.furniture)?;
        let made = self.made_inside(pooled, &kept, success)?;
        let rewritten = success.undone.tracked.iter().map(|change| change.path.clone()).collect();
        let saw_the_policy = !reads.is_complete()
            || reads.opened_below(POLICY_FOLDER.as_ref())
            || texts.iter().any(|text| text.contains(POLICY_FOLDER));
        let label = Label {
            tree: self.tree.clone(),
            reads: reads.clone(),
            policy_folder: saw_the_policy.then(|| policy_folder_digest(pooled)).transpose()?,
            undone_by_a_reset: success.undone.example(),
        };
        let selection = Selection { rewritten, made, outside };
        store.publish(&building.announcement, &label, |draft| Snapshot::take(&self.site(pooled), &selection, draft))
    }

    /// For a set-up whose reads were not seen: its commands, the scripts that they name, and a task runner's file.
    fn likely_code(&self, pooled: &PooledWorktree) -> String {
        let mut code = self.sandbox.with_named_scripts(&self.commands());
        for (runner, file) in [("make", "Makefile"), ("just", "justfile"), ("task", "Taskfile.yml")] {
            if text::holds_whole(&code, runner) {
                code += &format!("\n{}", std::fs::read_to_string(pooled.path.join(file)).unwrap_or_default());
            }
        }
        code
    }

    fn obstacle(&self, success: &Success) -> Option<&'static str> {
        let undone = &success.undone;
        let why = match () {
            () if self.needs_logins() => "it had git's logins",
            () if !self.policy.grant.write.is_empty() => "it may have written in a granted folder",
            () if undone.has_submodules => "the project has submodules",
            () if undone.tracked.iter().any(|change| change.new.is_none()) => "it removed a tracked file",
            // As with `git archive`, which gives the contents of files and opens none.
            () if undone.example().is_some() && success.trace.reads.used_git() => {
                "it may have built from git's objects"
            }
            () => return None,
        };
        Some(why)
    }

    fn made_inside(&self, pooled: &PooledWorktree, kept: &[PathBuf], success: &Success) -> Result<Vec<PathBuf>> {
        let read = |path: &PathBuf| std::fs::read(self.sandbox.workspace.home.join(path)).unwrap_or_default();
        let mut originals = Vec::new();
        for path in &success.copied {
            let original = read(path);
            let is_tracked = self.sandbox.workspace.repo.entry(self.tree, path)?.is_some();
            if !is_tracked && std::fs::read(pooled.path.join(path)).ok().as_ref() != Some(&original) {
                return Err(unshared(format!("it changed the copy of {}", path.display())));
            }
            originals.extend(Some(original).filter(|content| !content.is_empty()));
        }
        let copied: HashSet<_> = success.copied.iter().map(|path| pooled.path.join(path)).collect();
        let roots = kept.iter().filter(|path| !is_a_build_cache(path)).chain(&success.undone.untracked);
        let mut made = BTreeSet::new();
        for root in roots {
            walk(&pooled.path.join(root), &|path| copied.contains(path) || is_disposable(path), &mut made);
        }
        let is_a_copy = |path: &&PathBuf| {
            let has_the_size =
                |original: &&Vec<u8>| path.symlink_metadata().is_ok_and(|data| data.len() == original.len() as u64);
            originals.iter().filter(has_the_size).any(|original| std::fs::read(path).is_ok_and(|own| own == *original))
        };
        if let Some(path) = made.iter().find(is_a_copy) {
            return Err(unshared(format!("{} is a copy of one of your own files", path.display())));
        }
        if success.undone.tracked.is_empty() && made.iter().all(|path| is_folder(path)) {
            return Err(unshared("it left no file in the worktree, and so did its work elsewhere".into()));
        }
        Ok(relative(made, &pooled.path))
    }

    /// A file outside the worktree may be found by a hash of the worktree's path, which no search can tell.
    fn made_outside(&self, pooled: &PooledWorktree, furniture: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let private = self.pool.private_folder(&pooled.path);
        let furniture: HashSet<_> = furniture.iter().map(PathBuf::as_path).collect();
        let mut made = BTreeSet::new();
        for folder in Outside::new(private.clone()).folders() {
            let is_temp = folder.parent().is_some_and(|parent| parent.ends_with("temp"));
            let is_litter = |path: &Path| is_temp && LITTER.iter().any(|start| name_of(path).starts_with(start));
            let is_left_out = |path: &Path| furniture.contains(path) || is_disposable(path) || is_litter(path);
            let mut found = BTreeSet::new();
            files::children(&folder).iter().for_each(|child| walk(child, &is_left_out, &mut found));
            // Locks and the guard's mount points are empty files. A layer's folders may hide what lies below them.
            let is_empty = |path: &Path| path.symlink_metadata().is_ok_and(|data| data.is_file() && data.len() == 0);
            let is_harmless =
                |path: &Path| !folder.ends_with("written") && (is_folder(path) || (is_temp && is_empty(path)));
            if let Some(path) = found.iter().find(|path| !is_harmless(path)) {
                return Err(unshared(format!("it left {} outside the worktree", path.display())));
            }
            made.append(&mut found);
        }
        Ok(relative(made, &private))
    }
}

/// A gate worktree has the user's `.verify/`, and an agent's has that of its tree.
pub(super) fn policy_folder_digest(pooled: &PooledWorktree) -> Result<String> {
    Ok(PolicyFiles::read(&pooled.path)?.digest())
}

/// The text of those scripts of a `package.json` that an install runs, or that `commands` or such a script name.
fn scripts_run_by(commands: &str, manifest: &Path) -> String {
    let manifest: Value = serde_json::from_slice(&std::fs::read(manifest).unwrap_or_default()).unwrap_or_default();
    let mut others: Vec<_> = manifest["scripts"].as_object().into_iter().flatten().collect();
    let mut run = String::new();
    loop {
        let is_named =
            |name: &str| ["install prepare", commands, &run].iter().any(|text| text::holds_whole(text, name));
        let runs = |name: &str| {
            is_named(name) || name.strip_prefix("pre").or_else(|| name.strip_prefix("post")).is_some_and(is_named)
        };
        let Some(position) = others.iter().position(|(name, _)| runs(name)) else { return run };
        run += others.swap_remove(position).1.as_str().unwrap_or_default();
        run.push('\n');
    }
}

fn named_in(texts: &[String], names: &'static str) -> Option<&'static str> {
    names.split(' ').find(|name| texts.iter().any(|text| text::holds_whole(text, name)))
}

fn is_disposable(path: &Path) -> bool {
    text::among(&name_of(path), DISPOSABLE)
}

fn is_a_build_cache(kept: &Path) -> bool {
    text::among(&name_of(kept), BUILD_CACHES)
}

fn digest_of_caches(worktree: &Path, kept: &[PathBuf]) -> String {
    let mut paths = BTreeSet::new();
    for cache in kept.iter().filter(|path| is_a_build_cache(path)) {
        walk(&worktree.join(cache), &|_| false, &mut paths);
    }
    text::digest(text::join_lines(paths.iter().map(|path| format!("{} {}", path.display(), files::stamp(path)))))
}

/// Adds `path` and all below it. Links are not followed.
fn walk(path: &Path, is_left_out: &dyn Fn(&Path) -> bool, found: &mut BTreeSet<PathBuf>) {
    if !is_left_out(path) && found.insert(path.to_owned()) && is_folder(path) {
        files::children(path).iter().for_each(|child| walk(child, is_left_out, found));
    }
}

fn relative(paths: BTreeSet<PathBuf>, root: &Path) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| path.strip_prefix(root).ok()).map(Path::to_owned).collect()
}
