//! Tells from a failure on the base which file it missed that the user's checkout has, in it or near it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::Sandbox;
use crate::config::{CONFIG_FILE, Grants, Policy};
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};
use crate::worktree::siblings::normalised;

const MOST_PATHS: usize = 200;

/// Each path counts from the root of the checkout.
#[derive(Debug, PartialEq, Eq)]
pub enum Missing {
    Ignored(PathBuf),
    /// It lies beside the checkout, and no manifest or script names it.
    Beside(PathBuf),
    FurtherOut(PathBuf),
    /// The project names it, and the user lacks it too.
    Nowhere(PathBuf),
}

impl Sandbox<'_> {
    /// `command` has failed in `worktree`, on the user's own code.
    pub fn missing_place(
        &self,
        policy: &Policy,
        worktree: &Path,
        command: &str,
        output: &str,
    ) -> Result<Option<Missing>> {
        let home = self.workspace.home;
        let mut paths: Vec<_> = paths_in(command).filter(|path| path.starts_with("..")).collect();
        paths.extend(output.lines().filter(|line| tells_of_a_lack(line)).flat_map(paths_in).take(MOST_PATHS));
        for path in paths.iter().map(|path| relative_to(worktree, path)) {
            if normalised(&worktree.join(&path)).exists() {
                continue;
            }
            let is_the_users = normalised(&home.join(&path)).exists();
            let steps_out = path.iter().take_while(|part| *part == "..").count();
            let top: PathBuf = path.iter().take(steps_out + 1).collect();
            let missing = match steps_out {
                0 if is_the_users && self.is_ignored(&path) => Missing::Ignored(path),
                0 => continue,
                1 if is_the_users => Missing::Beside(top),
                _ if is_the_users => Missing::FurtherOut(path),
                _ if !home.join(&top).exists() && self.workspace.named_outside(policy)?.contains(&top) => {
                    // After a `cd`, a script means a folder of the project.
                    if home.join(top.file_name().unwrap_or_default()).exists() {
                        continue;
                    }
                    Missing::Nowhere(top)
                }
                _ => continue,
            };
            return Ok(Some(missing));
        }
        Ok(None)
    }

    fn is_ignored(&self, path: &Path) -> bool {
        let git = self.workspace.repo.git_in(self.workspace.home);
        git.args(["check-ignore", "--quiet", "--"]).arg(path).answer().is_ok_and(|answer| answer.is_some())
    }
}

impl Missing {
    /// `what` says what failed.
    pub fn error(&self, what: &str, output: &str, log: &Path) -> Error {
        let (path, cause, remedy) = match self {
            Self::Ignored(path) => (
                path,
                "your checkout has and git ignores",
                format!("add it to `worktree.copy` in {CONFIG_FILE}, or have `worktree.setup` make it"),
            ),
            Self::Beside(path) => {
                (path, "lies beside your checkout", Grants { read: vec![path.clone()], ..Grants::default() }.hint())
            }
            Self::FurtherOut(path) => (
                path,
                "lies more than one folder above your checkout",
                "move it beside the checkout, or name it by its full path".to_owned(),
            ),
            Self::Nowhere(path) => (path, "is missing for your checkout too", "put it there".to_owned()),
        };
        let last_lines = text::last_lines(&secret::redact(output), 8);
        let message = format!("{what}, and worktrees lack {}, which {cause}\n{last_lines}", path.display());
        let hint = format!("{remedy}, then run this again; the log is {}", log.display());
        Error::new(Kind::NotInWorktree, message.trim_end(), hint)
    }
}

fn tells_of_a_lack(line: &str) -> bool {
    static LACK: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"(?i)no such file|enoent|not ?found|not exist|not a valid|missing|(cannot|can't|could ?n.?t|unable to|failed to) (find|open|read|load|access|stat|cd|resolve)",
        )
    });
    LACK.is_match(line)
}

/// A quoted path may hold spaces. A bare word with no dot or slash is as often no path at all.
fn paths_in(text: &str) -> impl Iterator<Item = PathBuf> {
    let quoted = text.split(['"', '\'', '`']).filter(|part| part.starts_with('/') && part.contains(' '));
    let words = text.split(|c: char| c.is_whitespace() || "\"'`‘’:;,=()[]<>|&".contains(c));
    let words = words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains(['/', '.']));
    quoted.chain(words).map(|word| normalised(word.as_ref())).filter(|path| path.file_name().is_some())
}

fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    let from_above = |(steps, above)| {
        let rest = path.strip_prefix(above).ok()?;
        Some(std::iter::repeat_n(Path::new(".."), steps).chain([rest]).collect())
    };
    folder.ancestors().enumerate().find_map(from_above).unwrap_or_else(|| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_that_a_tool_missed_is_read_from_its_words() {
        for (line, expected) in [
            ("  failed to read `/pool/org/lib/Cargo.toml`", "../../org/lib/Cargo.toml"),
            ("FileNotFoundError: [Errno 2] No such file or directory: 'conf/local.json'", "conf/local.json"),
            ("Error: ENOENT: no such file or directory, open '/pool/gate-1/my data/a.csv'", "../my data/a.csv"),
            ("lib@v0.0.0: replacement directory ../lib does not exist", "../lib"),
            ("sh: 1: .: cannot open ./.env: No such file", ".env"),
        ] {
            let mut found = paths_in(line).map(|path| relative_to("/pool/gate-1/app".as_ref(), &path));
            assert!(tells_of_a_lack(line) && found.any(|path| path == Path::new(expected)), "{line}");
        }
    }
}
