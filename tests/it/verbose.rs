//! The diagnostic log: `--verbose`, and the file that each `run` keeps.

use crate::world::{World, assert_holds};

const FIRST_LOG: &str = ".git/dual/logs/runs/001.log";

fn planned() -> World {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world
}

/// The first line of `log` for a finished command that holds `part`.
#[track_caller]
fn finished<'a>(log: &'a str, part: &str) -> &'a str {
    let line = log.lines().find(|line| line.contains(" ran ") && line.contains(part));
    line.unwrap_or_else(|| panic!("{part} did not run in:\n{log}"))
}

#[test]
fn verbose_shows_how_a_command_ran() {
    let world = World::new();
    let ran = world.dual("status --verbose").expect(0);
    let line = finished(&ran.stderr, "rev-parse");
    assert_holds(line, &format!("; folder: {}; status: exit 0; time: ", world.repo.display()));
}

#[test]
fn verbose_leaves_stdout_as_it_is() {
    let world = planned();
    assert_eq!(world.sh("git dual --verbose status --json"), world.sh("git dual status --json"));
}

#[test]
fn a_run_keeps_a_log_of_all_its_commands() {
    let world = planned();
    world.dual("run").expect(0);
    let log = world.read(FIRST_LOG);
    for command in ["--git-common-dir", "agent.sh", "sh test.sh"] {
        assert_holds(finished(&log, command), "status: exit 0");
    }
}

#[test]
fn a_run_that_goes_well_does_not_mention_its_log() {
    let ran = planned().dual("run").expect(0);
    assert!(!ran.stderr.contains(FIRST_LOG) && !ran.stderr.contains("debug:"), "{ran:#?}");
}

#[test]
fn a_verbose_run_names_its_log() {
    planned().dual("run --verbose").expect(0).says(FIRST_LOG);
}

#[test]
fn a_failed_run_names_its_log() {
    let world = planned();
    world.agent("exit 7");
    world.dual("run").expect(3).says(FIRST_LOG);
    assert_holds(finished(&world.read(FIRST_LOG), "agent.sh"), "status: exit 7");
}

#[test]
fn a_refused_run_leaves_no_log() {
    let world = planned();
    world.dual("run WP-9").expect(2);
    assert!(!world.exists(FIRST_LOG));
}

#[test]
fn a_run_goes_on_without_a_place_for_its_log() {
    let world = planned();
    world.write(".git/dual/logs/runs", "a file in the way");
    world.dual("run").expect(0);
}

#[test]
fn the_log_holds_nothing_private() {
    let world = planned();
    let password = ["Zq7", "rT2vKx9", "LmW4pB"].concat();
    world.set_env("DB_PASSWORD", &password);
    world.set_env("SOME_SETTING", "an-ordinary-value");
    world.sh(&format!("echo \"args = ['{password}']\" >> .dual-brain/config.toml"));
    let ran = world.dual("run --verbose").expect(0).says("[redacted]");
    let logged = ran.stderr + &world.read(FIRST_LOG);
    for private in [&password, "an-ordinary-value", "Please do it."] {
        assert!(!logged.contains(private), "{private} is in:\n{logged}");
    }
}

#[test]
fn an_argument_cannot_steer_the_reader_of_the_log() {
    let world = planned();
    world.write(".dual-brain/config.toml", world.read(".dual-brain/config.toml") + r#"args = ["a\u001b]0;b\nc"]"#);
    world.dual("run").expect(0);
    assert_holds(finished(&world.read(FIRST_LOG), "agent.sh"), "a\u{fffd}]0;b\\nc");
}

#[test]
fn the_log_gives_the_source_of_an_error() {
    World::new().dual("brief-check src --verbose").expect(2).says("; caused by: Is a directory");
}

#[test]
fn log_lines_go_above_the_live_progress_lines() {
    let screen = planned().sh("NO_COLOR=1 TERM=xterm script -qec 'git dual run --verbose' /dev/null");
    assert_holds(&screen, "\x1b[1A\r\x1b[Jdebug: ");
}

#[test]
fn the_server_writes_only_its_answers_to_stdout() {
    let requests = [
        r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a-client","version":"1"}}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
    ];
    let world = World::new();
    world.write("../requests", requests.join("\n") + "\n");
    let ran = world.dual("serve --verbose < ../requests").says("debug: ");
    assert_eq!(ran.stdout, world.dual("serve < ../requests").stdout);
}
