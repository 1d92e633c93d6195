//! Calls of git that tell nothing about a clean tree's files, such as the `git describe` from which a build takes its version.
//!
//! A set-up that asks git anything else depends on every file's name. While its reads are watched, the git directory
//! holds two marks, and the shim opens one before such a call and the other after it.

use std::path::{Path, PathBuf};

use crate::git::checkout_around;
use crate::sys::process::Process;

pub const BLIND_GIT_STARTS: &str = "blind-git-starts";
pub const BLIND_GIT_ENDS: &str = "blind-git-ends";

const ABOUT_REFS: &str =
    "branch config describe for-each-ref merge-base remote rev-parse status symbolic-ref tag version";
const ABOUT_COMMITS: &str = "log rev-list";
/// Starts of the options with which those show no file.
const PLAIN_OPTIONS: &str = "-1 -n --max-count --format --pretty --date --count --abbrev --first-parent --tags \
    --no-show-signature --no-color --no-merges";

/// The process that runs `real_git`. `command` is what follows git's own options.
pub fn process(real_git: &Path, command: &[&str]) -> Process {
    let here = Path::new(".");
    let git_dir = std::env::current_dir().map(|folder| checkout_around(&folder).join(".git")).unwrap_or_default();
    let [starts, ends]: [PathBuf; 2] = [BLIND_GIT_STARTS, BLIND_GIT_ENDS].map(|name| git_dir.join(name));
    if is_blind(command) && std::fs::File::open(starts).is_ok() {
        return Process::shell(r#""$@"; code=$?; true 2> /dev/null < "$0"; exit $code"#, here).arg(ends).arg(real_git);
    }
    // A blind call may be under way beside this one.
    let _ = std::fs::File::open(ends);
    Process::new(real_git, here)
}

fn is_blind(command: &[&str]) -> bool {
    let [verb, rest @ ..] = command else { return false };
    let is_among = |verbs: &str| verbs.split_whitespace().any(|known| known == *verb);
    let is_plain = |word: &&str| match word.starts_with('-') {
        true => PLAIN_OPTIONS.split_whitespace().any(|start| word.starts_with(start)),
        false => word.ends_with("HEAD") || word.parse::<u32>().is_ok(),
    };
    // As in `HEAD:src` and `HEAD^{tree}`.
    let names_a_file = rest.iter().any(|word| !word.starts_with('-') && word.contains([':', '{']));
    (is_among(ABOUT_REFS) && !names_a_file) || (is_among(ABOUT_COMMITS) && rest.iter().all(is_plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_can_name_or_show_a_file_is_not_blind() {
        for (line, expected) in [
            ("describe --dirty --tags --long --match *[0-9]*", true),
            ("log -n 1 HEAD --format=%cI", true),
            ("rev-list HEAD", true),
            ("rev-parse HEAD:src", false),
            ("log -1 --name-only", false),
            ("log -1 docs", false),
            ("ls-files", false),
            ("archive HEAD", false),
        ] {
            assert_eq!(is_blind(&Vec::from_iter(line.split(' '))), expected, "{line}");
        }
    }
}
