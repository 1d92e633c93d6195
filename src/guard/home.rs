//! A stand-in for the user's home, which guarded commands get as `HOME`.
//!
//! It links to what the real one has, less the credentials. So tools find their settings, and whatever they add
//! stays in the stand-in. That holds at every level, since it needs nothing from the kernel.

use std::path::{Path, PathBuf};

use super::{logins, places, variables};
use crate::sys::error::{IoContext, Result};
use crate::sys::files;
use crate::sys::process::{Env, set};

/// Tools add folders of their own to these.
const OPEN: &[&str] = &[".config", ".local", ".local/share", ".local/state", "Library", "Library/Application Support"];
/// These start empty but for the download caches, as they would on a teammate's machine.
const EMPTY: &[&str] = &[".cache", "Library/Caches"];
/// An agent's shell reads them, and would export the withheld variables again.
const SHELL_FILES: &[&str] = &[".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile"];

pub struct StandIn<'a> {
    pub folder: &'a Path,
    pub withheld_variables: &'a [String],
    pub hidden: &'a [PathBuf],
    /// The places that guarded commands share with the user.
    pub shared: &'a [PathBuf],
    /// What the command is to find even in a folder that starts empty or is hidden.
    pub readable: &'a [PathBuf],
}

enum HomeEntry {
    Folder,
    Link,
    Copy,
    LeftOut,
}

impl StandIn<'_> {
    /// Lays the links and copies anew, and returns the environment that leads there. What tools have added stays.
    pub fn ensure_checked_out(&self) -> Result<Env> {
        files::make_private(self.folder)?;
        remove_dead_links(self.folder)?;
        for (real, place, entry) in self.entries() {
            let is_folder = place.symlink_metadata().is_ok_and(|data| data.is_dir());
            if !(is_folder && matches!(entry, HomeEntry::Folder | HomeEntry::LeftOut)) {
                files::remove(&place)?;
            }
            match entry {
                HomeEntry::Folder if is_folder => remove_dead_links(&place)?,
                HomeEntry::Folder => std::fs::create_dir_all(&place).at("create", &place)?,
                HomeEntry::Link => std::os::unix::fs::symlink(&real, &place).at("link", &place)?,
                HomeEntry::Copy => self.copy(&real, &place)?,
                HomeEntry::LeftOut => {}
            }
        }

        let mut env = vec![set("HOME", self.folder)];
        for (name, variable) in places::standard_folders() {
            if files::path_from_env(variable).is_some() {
                env.push(set(variable, self.folder.join(name)));
            }
        }
        // Cargo builds every dependency again when the path to its source differs.
        for (name, variable) in [(".cargo", "CARGO_HOME"), (".rustup", "RUSTUP_HOME")] {
            env.extend(places::existing(&[name]).into_iter().map(|real| set(variable, real)));
        }
        Ok(env)
    }

    /// Java does not go by `HOME`, so Maven and Gradle are led to the copies of settings that are hidden.
    ///
    /// `scratch` is a folder that guarded commands can read.
    pub fn java_env(&self, scratch: &Path) -> Result<Env> {
        let mut env = Vec::new();
        if self.hides(places::GRADLE_SETTINGS) {
            env.push(set("GRADLE_USER_HOME", self.folder.join(".gradle")));
        }
        if self.hides(places::MAVEN_SETTINGS) {
            let mut home = self.folder.to_owned();
            // Maven splits its options at spaces, whatever quotes they have.
            if home.to_string_lossy().contains(char::is_whitespace) {
                home = scratch.join("home");
                std::os::unix::fs::symlink(self.folder, &home).at("link", &home)?;
            }
            let mut options = std::env::var_os("MAVEN_OPTS").unwrap_or_default();
            options.push(" -Duser.home=");
            options.push(home);
            env.push(set("MAVEN_OPTS", options));
        }
        Ok(env)
    }

    fn hides(&self, name: &str) -> bool {
        places::everywhere(&[name]).iter().any(|file| self.hidden.contains(file))
    }

    /// The paths of the links and copies, as opposed to what tools have added.
    pub fn furniture(&self) -> Vec<PathBuf> {
        let entries = self.entries().into_iter();
        entries
            .filter(|(.., entry)| matches!(entry, HomeEntry::Link | HomeEntry::Copy))
            .map(|(_, place, _)| place)
            .collect()
    }

    /// Each real path with its place in the stand-in. A folder comes before what it holds.
    fn entries(&self) -> Vec<(PathBuf, PathBuf, HomeEntry)> {
        let Some(home) = files::user_home() else { return Vec::new() };
        let mut entries = Vec::new();
        let mut folders = vec![(home, PathBuf::new())];
        while let Some((real_folder, folder)) = folders.pop() {
            let mut children = Vec::new();
            for name in OPEN.iter().chain(EMPTY).filter(|name| Path::new(name).parent() == Some(&folder)) {
                let is_for_this_system = cfg!(target_os = "macos") || !name.starts_with("Library");
                if is_for_this_system && let Some(real) = places::locate(name) {
                    children.push((real, PathBuf::from(name)));
                }
            }
            // A variable may have moved Gradle's folder out of the home.
            if folder == Path::new("") && self.hides(places::GRADLE_SETTINGS) {
                children.extend(places::locate(".gradle").map(|real| (real, PathBuf::from(".gradle"))));
            }
            for real in files::children(&real_folder) {
                let name = folder.join(real.file_name().unwrap_or_default());
                if !children.iter().any(|(_, known)| *known == name) {
                    children.push((real, name));
                }
            }
            for (real, name) in children {
                let entry = self.entry_for(&real, &name);
                if matches!(entry, HomeEntry::Folder) {
                    folders.push((real.clone(), name.clone()));
                }
                entries.push((real, self.folder.join(name), entry));
            }
        }
        entries
    }

    fn entry_for(&self, real: &Path, name: &Path) -> HomeEntry {
        let is_among = |names: &[&str]| names.iter().any(|known| name == Path::new(known));
        let lies_below = |other: &PathBuf| other != real && other.starts_with(real);
        let is_shared = self.shared.iter().any(|shared| real.starts_with(shared));
        let is_readable = self.readable.iter().any(|readable| real.starts_with(readable));
        let is_in_a_store = self.hidden.iter().any(|hidden| real.starts_with(hidden));
        let is_dotfile = name.parent() == Some(Path::new("")) && name.to_string_lossy().starts_with('.');
        // An agent's own settings may be large, and it rewrites them.
        let is_copied =
            || real.metadata().is_ok_and(|data| data.is_file() && (is_readable || data.len() <= files::MIB));

        if is_among(OPEN) || is_among(EMPTY) {
            HomeEntry::Folder
        } else if is_in_a_store && is_among(places::REGISTRY_SETTINGS) {
            HomeEntry::Copy
        } else if self.hidden.iter().any(|hidden| hidden == real) && !self.readable.iter().any(lies_below) {
            HomeEntry::LeftOut
        } else if is_shared {
            HomeEntry::Link
        } else if self.shared.iter().any(lies_below) {
            HomeEntry::Folder
        } else if (is_in_a_store || EMPTY.iter().any(|folder| name.starts_with(folder))) && !is_readable {
            if self.readable.iter().any(lies_below) { HomeEntry::Folder } else { HomeEntry::LeftOut }
        } else if self.hidden.iter().any(lies_below) {
            HomeEntry::Folder
        } else if is_dotfile && is_copied() {
            HomeEntry::Copy
        } else {
            HomeEntry::Link
        }
    }

    /// A file that the user cannot read is of no use to their tools either.
    fn copy(&self, real: &Path, place: &Path) -> Result<()> {
        let Ok(content) = std::fs::read(real) else { return Ok(()) };
        if self.hidden.iter().any(|hidden| hidden == real) {
            files::write(place, logins::removed_from(real, &String::from_utf8_lossy(&content)))
        } else if SHELL_FILES.iter().any(|name| real.ends_with(name)) {
            let mut script = without_exported_credentials(&String::from_utf8_lossy(&content));
            // It may also get them from another file or a program.
            for name in self
                .withheld_variables
                .iter()
                .filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
            {
                script += &format!("\nunset {name}\n");
            }
            files::write(place, script)
        } else {
            files::write(place, content)?;
            let permissions = real.metadata().at("read", real)?.permissions();
            std::fs::set_permissions(place, permissions).at("write", place)
        }
    }
}

/// They lead to what the user has deleted since, and would keep a tool from making it anew.
fn remove_dead_links(folder: &Path) -> Result<()> {
    files::children(folder).iter().filter(|path| !path.exists()).try_for_each(|link| files::remove(link))
}

/// Each such line becomes one that does nothing, since it may be the only one of an `if`.
fn without_exported_credentials(script: &str) -> String {
    let exports_one = |line: &str| match shell_words::split(line).as_deref() {
        Ok([export, setting]) if export == "export" => {
            setting.split_once('=').is_some_and(|(name, value)| variables::is_credential(name, value))
        }
        _ => false,
    };
    script.split_inclusive('\n').map(|line| if exports_one(line) { ":\n" } else { line }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_file_exports_no_credential() {
        let script = "if true; then\n  export API_TOKEN='a b' # mine\nfi\nexport EDITOR=vi\n";
        assert_eq!(without_exported_credentials(script), "if true; then\n:\nfi\nexport EDITOR=vi\n");
    }
}
