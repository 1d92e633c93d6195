//! Tells from a failed command's words what it missed under the guard, and which line of the config grants that.

use std::path::{Path, PathBuf};

use super::fence::{Permission, Rules};
use super::{places, temp, variables};
use crate::config::Grants;
use crate::sys::files;

/// How the system and the usual runtimes say that a write was refused.
const REFUSALS: &[&str] = &["read-only file system", "erofs", "permission denied", "eacces", "operation not permitted"];

pub struct Withheld {
    pub(super) variables: Vec<String>,
    pub(super) paths: Vec<PathBuf>,
    /// `None` where there is no fence.
    pub(super) rules: Option<Rules>,
    pub(super) stand_in: PathBuf,
}

impl Withheld {
    pub fn is_more_than(&self, other: &Self) -> bool {
        self.variables.len() + self.paths.len() > other.variables.len() + other.paths.len()
    }

    /// `script` is searched for variables and hidden paths, and `output` for hidden paths and refused writes.
    pub fn missed_by(&self, script: &str, output: &str) -> Grants {
        let output = self.with_real_home(output);
        let both = format!("{script}\n{output}");
        let env = self.variables.iter().filter(|name| variables::is_named_in(name, script)).cloned().collect();
        let read = self.paths.iter().filter(|path| is_named_in(path, &both)).map(|path| with_tilde(path)).collect();
        let mut write: Vec<_> = output.lines().filter_map(|line| self.refused_write(line)).collect();
        write.sort();
        write.dedup();
        Grants { env, read, write }
    }

    /// The words by which a project's files would name the variables, and the stores in the user's home.
    pub fn names(&self) -> Vec<String> {
        let stores = self.paths.iter().filter_map(|path| name_of_store(path));
        self.variables.iter().cloned().chain(stores).collect()
    }

    /// What `text` has one of those words for.
    pub fn named_in(&self, text: &str) -> Grants {
        let is_named = |path: &&PathBuf| name_of_store(path).is_some_and(|name| text.contains(&name));
        let read = self.paths.iter().filter(is_named).map(|path| with_tilde(path)).collect();
        Grants { read, ..self.missed_by(text, "") }
    }

    fn with_real_home(&self, text: &str) -> String {
        text.replace(&*self.stand_in.to_string_lossy(), &files::user_home().unwrap_or_default().to_string_lossy())
    }

    /// The place that the line could not write, if the user could have.
    fn refused_write(&self, line: &str) -> Option<PathBuf> {
        let lower = line.to_ascii_lowercase();
        if !REFUSALS.iter().any(|refusal| lower.contains(refusal)) {
            return None;
        }
        // The last path is the target. One before it names the program or the script.
        let mut paths = line.rsplit(['\'', '"', '`', ':', '(', '‘', '’']).filter_map(|part| {
            let start = if part.starts_with('/') { 0 } else { part.find(" /")? + 1 };
            Some(Path::new(part[start..].trim_end()))
        });
        let existing = paths.next()?.ancestors().find(|place| place.exists())?;
        let is_fenced = self.rules.as_ref()?.at(&existing.canonicalize().ok()?) == Permission::Read;
        let is_the_users = rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).is_ok();
        let is_in_home = existing.parent() == files::user_home().as_deref();
        let place = if existing.is_dir() || is_in_home { existing } else { existing.parent()? };
        (is_fenced && is_the_users).then(|| with_tilde(place))
    }
}

fn is_named_in(path: &Path, text: &str) -> bool {
    let mut spellings = vec![path.display().to_string()];
    if let Ok(rest) = with_tilde(path).strip_prefix("~") {
        spellings.extend(["~", "$HOME", "${HOME}", "$HOME\""].map(|home| format!("{home}/{}", rest.display())));
    }
    spellings.iter().any(|spelling| temp::names_path(text, spelling))
}

fn name_of_store(path: &Path) -> Option<String> {
    let name = path.strip_prefix(files::user_home()?).ok()?.display().to_string();
    let is_a_store =
        [places::GIT_LOGINS, places::REGISTRY_LOGINS, places::OTHER_LOGINS].concat().contains(&name.as_str());
    // In a project, `.env` is its own file.
    (is_a_store && name != ".env").then_some(name)
}

fn with_tilde(path: &Path) -> PathBuf {
    match files::user_home().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").iter().chain(rest).collect(),
        None => path.to_owned(),
    }
}
