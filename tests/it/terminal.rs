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
fn the_help_fits_a_narrow_terminal() {
    let help = World::new().sh("COLUMNS=50 git dual help");
    assert!(help.contains("\nEvery day:\n") && help.lines().all(|line| line.chars().count() <= 50), "{help}");
}

/// What a terminal gets from a command that fails with an error and a hint.
fn error_on_a_terminal(variables: &str) -> String {
    let screen = World::new().try_sh(&format!("{variables} script -qec 'git dual show WP-9' /dev/null")).stdout;
    assert_holds(&screen, "WP-9");
    screen
}

#[test]
fn labels_have_colour_on_a_terminal() {
    let screen = error_on_a_terminal("TERM=xterm");
    assert_holds(&screen, "\x1b[31merror:\x1b[0m ");
    assert_holds(&screen, "\x1b[36mhint:\x1b[0m ");
}

#[test]
fn a_terminal_that_wants_no_colour_gets_none() {
    for variables in ["TERM=xterm NO_COLOR=1", "TERM=xterm NO_COLOR=1 CLICOLOR_FORCE=1", "TERM=dumb", "TERM=dumb CI=1"]
    {
        assert!(!error_on_a_terminal(variables).contains('\x1b'), "{variables}");
    }
}

/// A project in which `slop` finds one comment, in a file whose name holds a colour code.
fn world_with_a_finding() -> World {
    let world = World::new();
    world.write("src/a\x1b[35m.py", "# Increment counter\ncounter += 1\n");
    world
}

#[test]
fn a_pipe_gets_no_colour() {
    let ran = world_with_a_finding().try_sh("TERM=xterm git dual slop src/*.py").expect(1).says("hint: ");
    assert!(!ran.stdout.contains('\x1b') && !ran.stderr.contains('\x1b'), "{ran:#?}");
}

#[test]
fn forced_colour_marks_only_the_severity() {
    let ran = world_with_a_finding().try_sh("CLICOLOR_FORCE=1 git dual slop src/*.py").expect(1);
    assert!(ran.stdout.starts_with("src/a.py:1: \x1b[1m\x1b[32mminor\x1b[0m["), "{ran:#?}");
}

#[test]
fn formats_for_programs_have_no_colour_even_when_forced() {
    let world = world_with_a_finding();
    for flag in ["--json", "--format sarif", "--format github"] {
        let ran = world.try_sh(&format!("CLICOLOR_FORCE=1 git dual slop src/*.py {flag}")).expect(1);
        assert!(!ran.stdout.contains('\x1b'), "{ran:#?}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let world = World::new();
    world.plan(&["scope: [src]"; 300]);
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
