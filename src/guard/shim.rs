//! The `git` that comes first on a guarded PATH. It lets reads and other repositories through.
//!
//! A command that it does not know, an alias included, counts as a change.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{blind_git, forge_logins};
use crate::git::Git;
use crate::sys::error::{IoContext, Result};

pub const COMMAND: &str = "__git";

const READS: &str = "annotate archive blame cat-file check-attr check-ignore check-mailmap check-ref-format cherry clone \
    count-objects describe diff diff-files diff-index diff-tree fast-export for-each-ref format-patch grep help \
    interpret-trailers log ls-files ls-remote ls-tree merge-base merge-file name-rev patch-id range-diff rev-list \
    rev-parse shortlog show show-branch show-ref status stripspace var verify-commit verify-tag version whatchanged";

const GLOBAL_OPTIONS_WITH_VALUE: &[&str] =
    &["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source"];

#[derive(Debug, clap::Args)]
pub struct Shim {
    real_git: PathBuf,
    common_dir: PathBuf,
    global_config: OsString,
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

#[derive(Debug, PartialEq, Eq)]
enum Reach {
    Nothing,
    Repository,
    /// `init` in this folder, which changes the repository only if that is one of its checkouts.
    Init(PathBuf),
    GlobalConfig,
    ConfigFile(PathBuf),
    /// A step of installing hooks, as a `prepare` script takes it when an agent runs `npm install`.
    Hooks,
}

pub fn refusal(command: &str) -> String {
    format!(
        "git dual: {command} is refused, because it would change the repository. Just edit the files: \
         git dual tests and commits them. Reading is fine, and `git show HEAD:PATH` prints a file's original."
    )
}

impl Shim {
    /// Becomes the real git, or returns why not.
    pub fn run(&self) -> String {
        let words: Vec<_> = self.arguments.iter().map(|argument| argument.to_string_lossy()).collect();
        let words: Vec<&str> = words.iter().map(|word| &**word).collect();
        let (globals, command) = words.split_at(count_globals(&words));
        let git = blind_git::process(&self.real_git, command).with_inherited_git_location();
        match command {
            ["dual", ..] if self.changes(&Reach::Repository, globals) => {
                "git dual cannot be used under its own guard. Finish, or leave this shell, first.".to_owned()
            }
            [verb, rest @ ..] if effect(verb, rest) == Reach::Hooks && self.changes(&Reach::Hooks, globals) => {
                match self.decoy(globals) {
                    Ok(decoy) => {
                        let (globals, command) = self.arguments.split_at(globals.len());
                        git.args(globals).args(decoy).args(command).exec().message
                    }
                    Err(err) => err.message,
                }
            }
            [verb, rest @ ..] if self.changes(&effect(verb, rest), globals) => refusal(&format!("`git {verb}`")),
            ["remote", rest @ ..] if effect("remote", rest) == Reach::Nothing => {
                forge_logins::hiding_url_logins(git, &self.common_dir).args(&self.arguments).exec().message
            }
            _ => git.env("GIT_OPTIONAL_LOCKS", "0").args(&self.arguments).exec().message,
        }
    }

    /// The options that put an empty git directory in place of the user's. It goes with the guard's temporary folder.
    fn decoy(&self, globals: &[&str]) -> Result<Vec<OsString>> {
        let git = Git::new(&self.real_git, Path::new("."));
        let asking = git.clone().with_inherited_location().args(&self.arguments[..globals.len()]);
        let top = asking.args(["rev-parse", "--show-toplevel"]).path()?;
        let folder = tempfile::tempdir().at("write in", &std::env::temp_dir())?.keep();
        git.args(["init", "--quiet"]).arg(&folder).run()?;
        let git_dir = folder.join(".git");
        let mut hooks = OsString::from("core.hooksPath=");
        hooks.push(git_dir.join("hooks"));
        Ok(vec!["--git-dir".into(), git_dir.into(), "--work-tree".into(), top.into(), "-c".into(), hooks])
    }

    fn changes(&self, effect: &Reach, globals: &[&str]) -> bool {
        let is_ours = |path: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(&self.common_dir));
        let steps = globals.windows(2).filter(|pair| pair[0] == "-C").map(|pair| pair[1]);
        let folder: PathBuf = ["."].into_iter().chain(steps).collect();
        let reaches_ours = |extra: &[OsString]| {
            let git = Git::new(&self.real_git, Path::new(".")).with_inherited_location();
            let git = git.args(&self.arguments[..globals.len()]).args(extra);
            git.args(["rev-parse", "--path-format=absolute", "--git-common-dir"])
                .path()
                .is_ok_and(|path| is_ours(&path))
        };
        match effect {
            Reach::Nothing => false,
            Reach::Repository | Reach::Hooks => reaches_ours(&[]),
            Reach::Init(target) => {
                folder.join(target).join(".git").exists() && reaches_ours(&["-C".into(), target.into()])
            }
            Reach::GlobalConfig => super::global_config().first().is_some_and(|file| *file == self.global_config),
            Reach::ConfigFile(file) => is_ours(&folder.join(file)) || *file == self.global_config,
        }
    }
}

fn count_globals(words: &[&str]) -> usize {
    let mut index = 0;
    while let Some(option) = words.get(index).filter(|word| word.starts_with('-')) {
        index += if GLOBAL_OPTIONS_WITH_VALUE.contains(option) { 2 } else { 1 };
    }
    index.min(words.len())
}

fn effect(verb: &str, rest: &[&str]) -> Reach {
    let has = |flags: &str| rest.iter().any(|word| flags.split(' ').any(|flag| word.split('=').next() == Some(flag)));
    let operands = |with_value: &str| -> Vec<&str> {
        let is_value = |index: usize| index > 0 && with_value.split(' ').any(|flag| flag == rest[index - 1]);
        (0..rest.len())
            .filter(|index| !rest[*index].starts_with('-') && !is_value(*index))
            .map(|index| rest[index])
            .collect()
    };
    let first_is = |words: &str| operands("").first().is_some_and(|first| words.split(' ').any(|word| word == *first));
    let lists = || {
        operands("--sort --format").is_empty()
            || has("-l --list --contains --no-contains --merged --no-merged --points-at")
    };
    let reads = match verb {
        _ if matches!(rest, ["-h" | "--help"]) => true,
        "init" => {
            return Reach::Init(
                operands("-b --initial-branch --template --object-format").first().unwrap_or(&".").into(),
            );
        }
        "config" => {
            let asks = has("--get --get-all --get-regexp --get-urlmatch --get-color --get-colorbool -l --list")
                || first_is("get list");
            let edits = has("--unset --unset-all --remove-section -e --edit") || first_is("edit");
            let file = rest.windows(2).find(|pair| matches!(pair[0], "-f" | "--file")).map(|pair| pair[1]);
            match file.or_else(|| rest.iter().find_map(|word| word.strip_prefix("--file="))) {
                _ if asks || (!edits && operands("-f --file --type --default --blob").len() < 2) => true,
                Some(file) => return Reach::ConfigFile(file.into()),
                None if has("--global --system") => return Reach::GlobalConfig,
                None if rest.iter().any(|word| word.eq_ignore_ascii_case("core.hooksPath")) => return Reach::Hooks,
                None => false,
            }
        }
        "rev-parse"
            if rest.windows(2).any(|pair| pair == ["--git-path", "hooks"]) && operands("--git-path").is_empty() =>
        {
            return Reach::Hooks;
        }
        "lfs" if first_is("install") && !has("--system") => return Reach::Hooks,
        "branch" => {
            lists()
                && !has(
                    "-d -D --delete -m -M --move -c -C --copy -u --set-upstream-to --unset-upstream --edit-description",
                )
        }
        "tag" => (lists() || has("-v --verify")) && !has("-d --delete"),
        "remote" => operands("").is_empty() || first_is("show get-url"),
        "submodule" => operands("").is_empty() || first_is("status summary foreach"),
        "notes" => operands("--ref").first().is_none_or(|first| matches!(*first, "list" | "show")),
        "stash" => first_is("list show"),
        "worktree" | "sparse-checkout" => first_is("list"),
        "lfs" => first_is("ls-files env version status clean smudge filter-process"),
        "reflog" => !first_is("expire delete drop write"),
        "symbolic-ref" => operands("-m").len() < 2 && !has("-d --delete"),
        "hash-object" => !has("-w"),
        "apply" => !has("--index --cached -3 --3way -N --intent-to-add"),
        "update-index" => {
            rest.iter().all(|word| matches!(*word, "-q" | "--refresh" | "--unmerged" | "--ignore-submodules"))
        }
        _ => READS.split_whitespace().any(|read| read == verb),
    };
    if reads { Reach::Nothing } else { Reach::Repository }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn effect_of(line: &str) -> Reach {
        let words: Vec<_> = line.split(' ').collect();
        let command = &words[count_globals(&words)..];
        effect(command[0], &command[1..])
    }

    #[test]
    fn reads_are_told_from_changes() {
        let reads = "-c a.b=c -C x --no-pager log,branch --show-current,branch --contains HEAD,tag -l v*,config user.name,\
                     config --get-regexp a b,stash list,remote -v,symbolic-ref -q HEAD,apply fix.patch";
        for line in reads.split(',') {
            assert_eq!(effect_of(line), Reach::Nothing, "{line}");
        }
        let changes = "-C status commit,branch new,branch -D -l x,tag v1,config a.b c,config --unset a.b,config set a.b c,\
                       stash,remote add a b,symbolic-ref HEAD refs/heads/x,apply --index p,my-alias,update-index --assume-unchanged a";
        for line in changes.split(',') {
            assert_eq!(effect_of(line), Reach::Repository, "{line}");
        }
        assert_eq!(effect_of("config --global a.b c"), Reach::GlobalConfig);
        assert_eq!(effect_of("init -b main sub"), Reach::Init("sub".into()));
    }

    #[test]
    fn installing_hooks_is_told_from_other_uses() {
        for (line, expected) in [
            ("config --local core.hooksPath .githooks", Reach::Hooks),
            ("rev-parse --show-toplevel --git-path hooks --git-path info", Reach::Hooks),
            ("config core.hooksPath", Reach::Nothing),
            ("rev-parse --git-path hooks HEAD", Reach::Nothing),
            ("config --global core.hooksPath x", Reach::GlobalConfig),
        ] {
            assert_eq!(effect_of(line), expected, "{line}");
        }
    }
}
