//! The macOS sandbox, through `sandbox-exec`. In its profiles the last rule that matches decides.
//!
//! Like the Linux levels it fences only files, so the profile starts from allowing everything.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::fence::{Permission, Rules};
use crate::sys::process::supervisor::CANNOT_START;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

const OPENING: &[&str] = &[
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    // A service writes the files of `defaults write`, so no rule on files would stop it.
    "(deny user-preference-write)",
    // No setuid program can start in a sandbox, and test runners need this one to find their children.
    "(allow process-exec (with no-sandbox) (literal \"/bin/ps\"))",
];

pub fn wrap(rules: &Rules, command: Vec<OsString>) -> io::Result<Vec<OsString>> {
    if !Path::new(PROGRAM).exists() {
        return Err(io::Error::other("it needs macOS"));
    }
    let command = match command.first() {
        Some(program) if which::which(program).is_err() => report_of_missing(program),
        _ => command,
    };
    Ok(Profile::of(rules).arguments().into_iter().chain(command).collect())
}

/// `sandbox-exec` has its own words and exit code for a missing program, which would pass for a failing gate.
fn report_of_missing(program: &OsString) -> Vec<OsString> {
    let script = format!("printf '{CANNOT_START} %s: there is no such program\\n' \"$0\" >&2; exit 127");
    vec!["/bin/sh".into(), "-c".into(), script.into(), program.clone()]
}

struct Profile<'a> {
    lines: Vec<String>,
    /// Paths go in as parameters, so that none has to be quoted inside the profile.
    paths: Vec<&'a Path>,
}

impl<'a> Profile<'a> {
    fn of(rules: &'a Rules) -> Self {
        let mut profile = Self { lines: OPENING.iter().map(ToString::to_string).collect(), paths: Vec::new() };
        for (path, permission) in &rules.0 {
            let around = path.parent().map_or(Permission::Read, |folder| rules.at(folder));
            profile.add_place(path, permission, &around);
        }
        // Bundlers list each folder above the project, and the worktree lies in the hidden pool.
        for folder in hidden_folders_on_the_way(rules) {
            let folder = profile.parameter(folder);
            profile.lines.push(format!("(allow file-read-data (literal {folder}))"));
        }
        for folder in folders_that_must_stay(rules) {
            let folder = profile.parameter(folder);
            let filter = format!("(require-all (literal {folder}) (vnode-type DIRECTORY))");
            profile.lines.push(format!("(deny file-write-unlink {filter})"));
        }
        profile
    }

    /// A profile's size is limited, so only what differs from the folder around the place is written.
    fn add_place(&mut self, path: &'a Path, permission: &Permission, around: &Permission) {
        let verb = |is_allowed| if is_allowed { "allow" } else { "deny" };
        let is_seen = *permission != Permission::Hidden;
        if is_seen != (*around != Permission::Hidden) {
            let place = format!("(subpath {})", self.parameter(path));
            self.lines.push(format!("({} file-read-data {place})", verb(is_seen)));
            // To connect to a socket, such as the ssh agent's, counts as using the network.
            self.lines.push(format!("({} network-outbound (remote unix-socket {place}))", verb(is_seen)));
        }
        if permission.allows_writing() != around.allows_writing() {
            let place = format!("(subpath {})", self.parameter(path));
            self.lines.push(format!("({} file-write* {place})", verb(permission.allows_writing())));
        }
    }

    fn parameter(&mut self, path: &'a Path) -> String {
        let number = self.paths.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.paths.push(path);
            self.paths.len() - 1
        });
        format!("(param \"P{number}\")")
    }

    fn arguments(&self) -> Vec<OsString> {
        let mut arguments = vec![PROGRAM.into(), "-p".into(), self.lines.join("\n").into()];
        for (number, path) in self.paths.iter().enumerate() {
            let mut definition = OsString::from(format!("-DP{number}="));
            definition.push(path);
            arguments.push(definition);
        }
        arguments.push("--".into());
        arguments
    }
}

/// The hidden folders above places that are not hidden.
fn hidden_folders_on_the_way(rules: &Rules) -> BTreeSet<&Path> {
    let open = rules.0.iter().filter(|(_, permission)| **permission != Permission::Hidden);
    let above = open.flat_map(|(path, _)| path.ancestors());
    above.filter(|folder| rules.at(folder) == Permission::Hidden).collect()
}

/// Rules go by path. So renaming a writable folder would free what is protected in it, or put another in its place.
fn folders_that_must_stay(rules: &Rules) -> BTreeSet<&Path> {
    let on_the_way = rules.0.keys().flat_map(|path| path.ancestors());
    on_the_way.filter(|folder| rules.at(folder).allows_writing()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::process::Process;

    /// The lines after the opening, with each parameter replaced by the path that the command line gives it.
    fn profile(rules: &[(&str, Permission)]) -> Vec<String> {
        let rules = Rules(rules.iter().map(|(path, permission)| (path.into(), permission.clone())).collect());
        let arguments = Profile::of(&rules).arguments();
        let mut text = arguments[2].to_str().unwrap().to_owned();
        for definition in arguments.iter().filter_map(|word| word.to_str()?.strip_prefix("-D")) {
            let (name, path) = definition.split_once('=').unwrap();
            text = text.replace(&format!("(param \"{name}\")"), path);
        }
        text.lines().skip(OPENING.len()).map(str::to_owned).collect()
    }

    #[test]
    fn a_worktree_is_opened_inside_the_hidden_pool() {
        let rules =
            [("/pool/1/w/.git", Permission::Read), ("/pool", Permission::Hidden), ("/pool/1/w", Permission::Write)];
        let expected = [
            "(deny file-read-data (subpath /pool))",
            "(deny network-outbound (remote unix-socket (subpath /pool)))",
            "(allow file-read-data (subpath /pool/1/w))",
            "(allow network-outbound (remote unix-socket (subpath /pool/1/w)))",
            "(allow file-write* (subpath /pool/1/w))",
            "(deny file-write* (subpath /pool/1/w/.git))",
            "(allow file-read-data (literal /pool))",
            "(allow file-read-data (literal /pool/1))",
            "(deny file-write-unlink (require-all (literal /pool/1/w) (vnode-type DIRECTORY)))",
        ];
        assert_eq!(profile(&rules), expected);
    }

    #[test]
    fn a_folder_above_a_hidden_file_cannot_be_renamed() {
        let lines = profile(&[("/tmp", Permission::Write), ("/tmp/a/key", Permission::Hidden)]);
        let expected = "(deny file-write-unlink (require-all (literal /tmp/a) (vnode-type DIRECTORY)))";
        assert_eq!(lines.last().unwrap(), expected);
    }

    #[test]
    fn a_missing_program_is_reported_as_the_supervisor_would() {
        let command = report_of_missing(&"no such".into());
        let output = Process::new(&command[0], Path::new("/")).args(&command[1..]).output().unwrap();
        assert_eq!(output.status.code(), Some(127));
        assert!(output.stderr.starts_with(format!("{CANNOT_START} no such:").as_bytes()));
    }
}
