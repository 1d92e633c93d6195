//! The help, the man pages and the completions, and terminals that are narrow, plain or gone.

use crate::world::{World, assert_holds, skip};

#[test]
fn git_finds_the_man_page_after_install() {
    let world = World::new();
    if !world.try_sh("man --version").stdout.starts_with("man ") {
        return skip("man is not installed");
    }
    world.dual("install --host claude").expect(0);
    assert_holds(&world.sh("git dual --help"), "git-dual-handoff");
}

#[test]
fn bash_completes_after_git_dual() {
    let world = World::new();
    world.sh("SHELL=/bin/bash git dual install --host claude");
    let complete = |words: &str| {
        let script = format!(
            "source ~/.local/share/bash-completion/completions/git-dual; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _git_dual; echo ${{COMPREPLY[@]}}"
        );
        world.sh(&format!("bash -c {}", shell_words::quote(&script)))
    };
    assert_eq!(
        [complete("git dual handoff-"), complete("git -C x dual run --la"), complete("git-dual memory pu")],
        ["handoff-check", "--land", "put"]
    );
}

#[test]
fn a_narrow_plain_or_closed_terminal_is_respected() {
    let world = World::new();
    let help = world.sh("COLUMNS=50 git dual help");
    assert!(help.contains("\nLoop:\n") && help.lines().all(|line| line.chars().count() <= 50), "{help}");
    world.plan(&["scope: [src]"; 300]);
    assert!(!world.sh("NO_COLOR=1 TERM=xterm script -qec 'git dual help; git dual status' /dev/null").contains('\x1b'));
    for command in ["status", "help", "completions bash", "plan --json"] {
        assert_eq!(
            world
                .try_sh(&format!("git dual {command} | head -c 1"))
                .stderr
                .replace("next: ", "")
                .lines()
                .filter(|line| !line.starts_with("git dual"))
                .count(),
            0,
            "{command}"
        );
    }
}
