//! Where guarded work happens, and the fence's rules for all that surrounds it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::fence::{Permission, Rules};
use super::guest::{Access, Guest};
use super::steer::Remote;
use super::{Level, global_config, places, temp};
use crate::error::Result;
use crate::process::own_program;
use crate::repo::Repo;
use crate::settings::Grants;
use crate::{files, text};

/// Each costs a mount. Beyond this many, the folders that hold them are hidden whole.
const MOST_IGNORED: usize = 300;

pub struct Site<'a> {
    pub repo: &'a Repo,
    pub worktree: &'a Path,
    /// The user's checkout that holds the tool's own folders.
    pub checkout: &'a Path,
    pub own_folders: &'a [PathBuf],
    /// The files of `checkout` that worktrees get a copy of.
    pub copied: &'a [PathBuf],
    /// This repository's pool, inside the folder of all pools.
    pub pool: &'a Path,
    /// The worktree's stand-in home.
    pub home: &'a Path,
    pub grants: &'a Grants,
    /// The commands that will run there, as the user wrote them.
    pub commands: &'a str,
}

impl Site<'_> {
    pub(super) fn shim_folder(&self) -> PathBuf {
        self.pool.join("guard")
    }

    pub(super) fn rules(
        &self,
        level: Level,
        guest: &Guest,
        access: &Access,
        remotes: &[Remote],
        ignored: &[PathBuf],
        scratch: &Path,
    ) -> Result<Rules> {
        let mut rules = Rules::default();
        let checkouts = self.users_checkouts()?;
        // All is read-only anyway, but these may lie in a temporary folder.
        rules.add(files::user_home().into_iter().chain(global_config()), &Permission::Read);
        rules.add(remotes.iter().filter_map(|remote| remote.local_path(checkouts.first()?)), &Permission::Read);
        rules.add(&checkouts, &Permission::Read);
        rules.add(["/dev", "/proc"], &Permission::Write);
        rules.add(temp::writable(), &Permission::Write);
        rules.add(&access.caches, &Permission::Write);
        rules.add(&access.writable, &Permission::Write);
        rules.add([&self.repo.common_dir, &self.shim_folder()], &Permission::Read);
        rules.add(self.own_folders.iter().map(|folder| self.checkout.join(folder)), &Permission::Read);

        rules.add(access.hidden.iter().chain(ignored), &Permission::Hidden);
        rules.add(self.pool.parent(), &Permission::Hidden);
        rules.add([self.repo.saved_files_dir()], &Permission::Hidden);
        for path in access.readable.iter().filter_map(|path| path.canonicalize().ok()) {
            if rules.at(&path) == Permission::Hidden {
                rules.add([path], &Permission::Read);
            }
        }
        rules.add([self.home, scratch], &Permission::Write);
        rules.add([self.worktree], if guest.is_read_only() { &Permission::Read } else { &Permission::Write });

        if let Guest::Agent { .. } = guest {
            rules.add([self.worktree.join(".git")], &Permission::Read);
            self.add_layers(&mut rules)?;
        } else if level == Level::Namespace {
            self.replace_temp_folders(&mut rules, scratch)?;
        }
        // Landlock could protect a path inside the worktree only by forbidding new files beside it.
        if level == Level::Landlock && !guest.is_read_only() {
            rules.0.retain(|path, _| path == self.worktree || !path.starts_with(self.worktree));
        }
        Ok(rules)
    }

    fn add_layers(&self, rules: &mut Rules) -> Result<()> {
        for cache in places::unchecked_caches() {
            let layer =
                self.home.with_file_name("layers").join(&text::digest(cache.as_os_str().as_encoded_bytes())[..8]);
            files::make_private(&layer)?;
            rules.add([cache], &Permission::Layered(layer));
        }
        Ok(())
    }

    fn replace_temp_folders(&self, rules: &mut Rules, scratch: &Path) -> Result<()> {
        let mut mentions = vec![self.commands.to_owned()];
        let programs = [own_program()?, self.repo.program.clone()];
        mentions.extend(rules.0.keys().chain(&programs).map(|path| path.display().to_string()));
        mentions.extend(std::env::vars_os().map(|(_, value)| value.to_string_lossy().into_owned()));
        let mentions = mentions.join("\n");
        for (number, folder) in temp::shared().iter().enumerate() {
            for entry in temp::still_seen(folder, &mentions).iter().filter_map(|entry| entry.canonicalize().ok()) {
                let permission = rules.at(&entry);
                if permission.allows_writing() {
                    rules.0.insert(entry, Permission::Write);
                }
            }
            let empty = scratch.join(format!("shared-{number}"));
            files::make_private(&empty)?;
            rules.add([folder], &Permission::Replaced(empty));
        }
        Ok(())
    }

    /// What git ignores in the user's checkouts, less what this guest needs.
    pub(super) fn ignored_files(&self, guest: &Guest, access: &Access) -> Result<Vec<PathBuf>> {
        let mut programs: Vec<_> = self.own_folders.iter().map(|folder| self.checkout.join(folder)).collect();
        programs.extend([self.repo.common_dir.clone(), own_program()?]);
        match guest {
            Guest::Agent { belongings, .. } => programs.extend(belongings.programs.iter().cloned()),
            Guest::Hooks(folder) => programs.push(folder.clone()),
            _ => {}
        }
        let mut granted: Vec<_> = self.copied.iter().map(|path| self.checkout.join(path)).collect();
        granted.extend(access.writable.iter().chain(&access.readable).cloned());
        // A program needs what lies beside it too.
        let is_needed = |path: &Path| {
            programs.iter().any(|program| program.starts_with(path))
                || programs.iter().chain(&granted).any(|open| path.starts_with(open))
        };
        // Hook managers note the path of the interpreter or the package that installed them.
        let is_for_hooks = |path: &Path| {
            matches!(guest, Guest::Hooks(_)) && (path.ends_with("node_modules") || path.join("pyvenv.cfg").exists())
        };

        let mut hidden = Vec::new();
        for checkout in self.users_checkouts()? {
            // A checkout that holds the user's home ignores their toolchains too.
            if checkout == self.worktree || files::user_home().is_some_and(|home| home.starts_with(&checkout)) {
                continue;
            }
            let mut paths: BTreeSet<_> = self.repo.ignored_in(&checkout).into_iter().collect();
            // A link's target would be hidden in its place.
            paths.retain(|path| !is_needed(path) && !is_for_hooks(path) && !path.is_symlink());
            paths.retain(|path| !path.ends_with("__pycache__"));
            if paths.len() > MOST_IGNORED {
                let widest = |path: PathBuf| {
                    let folders = path.ancestors().take_while(|folder| *folder != checkout && !is_needed(folder));
                    folders.last().unwrap_or(&path).to_owned()
                };
                paths = paths.into_iter().map(widest).collect();
            }
            hidden.extend(paths);
        }
        Ok(hidden)
    }

    fn users_checkouts(&self) -> Result<Vec<PathBuf>> {
        let checkouts = self.repo.checkouts()?.into_iter().map(|checkout| checkout.path);
        Ok(checkouts.filter(|path| !path.starts_with(self.pool)).collect())
    }
}
