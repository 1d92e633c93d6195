//! Man pages and shell completions, made from the help.

use std::path::{Path, PathBuf};

use clap_complete::Shell;

use super::{Exit, Out, help};
use crate::sys::{files, process};

/// Git's own completion calls this function for `git dual`, with its words from the subcommand on.
const BASH_AFTER_GIT: &str = r#"
_git_dual() {
    local at=0
    while [ "$at" -lt "$COMP_CWORD" ] && [[ ${COMP_WORDS[at]} != dual && ${COMP_WORDS[at]} != *git-dual ]]; do at=$((at + 1)); done
    local COMP_WORDS=(gitdual "${COMP_WORDS[@]:at+1}") COMP_CWORD=$((COMP_CWORD - at))
    _gitdual gitdual "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD-1]}"
    compopt +o nospace 2> /dev/null || true
}
complete -F _git_dual -o bashdefault -o default git-dual
"#;

/// Fish has this built in, but in 3.6 it does not work.
const FISH_AFTER_GIT: &str = r#"complete -c git -f -n '__fish_seen_subcommand_from dual' -a '(complete -C (commandline -cp | string replace -r "^.*? dual " "git-dual "))'
"#;

/// Print the completion script for a shell
///
/// The completions work after both `git dual` and `git-dual`.
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    shell: Shell,
}

pub fn run(args: &Args, out: &Out) -> Exit {
    out.bytes(completions(args.shell).as_bytes());
    Ok(0)
}

/// Zsh's completion for git finds that of `git-dual` by itself.
fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    // The generator for bash takes a dash in the name for the start of a subcommand.
    let name = if shell == Shell::Bash { "gitdual" } else { "git-dual" };
    clap_complete::generate(shell, &mut help::command().name(name), name, &mut script);
    let script = String::from_utf8_lossy(&script);
    match script.rsplit_once("\nif [[ \"${BASH_VERSINFO").filter(|_| shell == Shell::Bash) {
        Some((function, _)) => format!("{function}{BASH_AFTER_GIT}"),
        None if shell == Shell::Fish => format!("{script}{FISH_AFTER_GIT}"),
        None => script.into_owned(),
    }
}

fn below_home(variable: &str, usual: &str) -> Option<PathBuf> {
    files::path_from_env(variable).or_else(|| Some(files::user_home()?.join(usual)))
}

fn data_home() -> Option<PathBuf> {
    below_home("XDG_DATA_HOME", ".local/share")
}

/// `man` looks in `../share/man` of each folder on PATH.
fn folder_beside_the_program() -> Option<PathBuf> {
    let is_writable = |folder: &&Path| rustix::fs::access(*folder, rustix::fs::Access::WRITE_OK).is_ok();
    let program = which::which("git-dual").ok().or_else(|| process::own_program().ok())?;
    Some(program.ancestors().nth(2).filter(is_writable)?.join("share/man"))
}

/// Where the pages go if they cannot go beside the program. `man` may not look there.
pub fn folder_off_the_path() -> Option<PathBuf> {
    data_home().filter(|_| folder_beside_the_program().is_none()).map(|data| data.join("man"))
}

/// The man pages, and the completions for these shells, each where it is looked for.
pub fn files(shells: &[Shell]) -> Vec<(PathBuf, String)> {
    let data = data_home();
    let pages = folder_beside_the_program().or_else(folder_off_the_path);
    let mut command = help::command();
    command.build();
    let page = |command: &clap::Command| {
        let mut text = Vec::new();
        let manual = clap_mangen::Man::new(command.clone());
        manual.render(&mut text).ok()?;
        Some((pages.as_ref()?.join("man1").join(manual.get_filename()), String::from_utf8_lossy(&text).into_owned()))
    };
    let listed = command.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help");
    let mut files: Vec<_> = [&command].into_iter().chain(listed).filter_map(page).collect();
    let place = |shell| match shell {
        Shell::Bash => Some(data.as_ref()?.join("bash-completion/completions/git-dual")),
        Shell::Zsh => Some(data.as_ref()?.join("zsh/site-functions/_git-dual")),
        Shell::Fish => Some(below_home("XDG_CONFIG_HOME", ".config")?.join("fish/completions/git-dual.fish")),
        _ => None,
    };
    files.extend(shells.iter().filter_map(|shell| Some((place(*shell)?, completions(*shell)))));
    let fish = below_home("XDG_CONFIG_HOME", ".config").filter(|_| shells.contains(&Shell::Fish));
    files.extend(fish.map(|config| (config.join("fish/conf.d/git-dual.fish"), FISH_AFTER_GIT.to_owned())));
    files
}
