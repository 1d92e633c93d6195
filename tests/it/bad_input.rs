//! Bad input gives exit code 2, a message with its place, and a next step, and changes nothing.

use crate::world::{World, assert_holds};

#[track_caller]
fn refused(world: &World, arguments: &str, expected: &str) -> String {
    let state = || world.sh("find . ../home -type f ! -name 'board.db*' -exec cksum {} + | sort");
    let before = state();
    let ran = world.dual(&format!("{arguments} --json")).expect(2);
    let error = &ran.json()["error"];
    assert_holds(error["message"].as_str().unwrap(), expected);
    assert!(error["hint"].as_str().unwrap().len() > 5 && error["kind"].is_string(), "{error}");
    assert_eq!(state(), before);
    ran.stderr
}

#[test]
fn no_repository_no_commit_no_identity() {
    let world = World::empty();
    world.set_env("GIT_CEILING_DIRECTORIES", &world.root);
    for command in ["init", "status", "plan", "verify", "doctor"] {
        refused(&world, command, "not in a git repository");
    }
    world.sh("git init -q");
    refused(&world, "init", "no commits");

    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    refused(&world, "handoff WP-1", "no identity");
    refused(&world, "run", "no identity");
}

#[test]
fn unknown_names() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    for command in
        ["handoff", "verify", "run", "land", "show", "diff", "log", "cancel", "reopen", "shell", "block --why x"]
    {
        refused(&world, &format!("{command} WP-9"), "there is no package WP-9");
    }
    refused(&world, "show ../../etc", "not a package id");
    refused(&world, "frobnicate", "unrecognized subcommand");
    refused(&world, "plan nothing.yaml", "there is no file");
    refused(&world, "verify", "no package is in review");
    world.dual("handoff WP-1 --agent clod").expect(2).says("there is no agent `clod`");
}

#[test]
fn faults_in_the_settings() {
    let world = World::new();
    world.config("max_corections = 1");
    assert_holds(&refused(&world, "status", ".dual-brain/config.toml:2"), "did you mean `max_corrections`?");
    world.write(".dual-brain/config.toml", format!("a = {}", "[".repeat(100_000)));
    refused(&world, "status", "config.toml:1");
    world.write(".dual-brain/config.toml", "#".repeat(2 << 20));
    refused(&world, "status", "limit of 1 MiB");
    world.config("");
    world.write(".verify/verify.toml", "[verify.commands]\ntest = cargo test");
    refused(&world, "plan", ".verify/verify.toml:2");
    world.write(".verify/verify.toml", "version = 2");
    refused(&world, "init", "format version 2");
}

#[test]
fn a_bad_plan_writes_nothing() {
    let world = World::new();
    let good = "packages:\n- {title: a, goal: b, scope: c, done_when: d}\n";
    let second = |keys: &str| format!("{good}- {{title: e, goal: f, scope: g, {keys}}}\n");
    let token = ["ghp", "q7Zr2LxV9mKd4TbW8nYc1HsJ6fPg3RuA5eNi"].join("_");
    let bomb: String =
        (1..30).map(|level| format!("- {{read: &a{level} [*a{0}, *a{0}, *a{0}]}}\n", level - 1)).collect();
    for (plan, expected) in [
        (second("done_when: d, depends_on: WP-9"), "plan.yaml:3: WP-2 depends on WP-9"),
        (second("done_when: d, depends_on: WP-2"), "cycle: WP-2 -> WP-2"),
        (second("depends_on: []"), "plan.yaml:3: WP-2 has nothing checkable"),
        (second("checks: [rm -rf x]"), "the policy does not allow"),
        (second(&format!("done_when: use {token}")), "plan.yaml:3: this looks like a credential"),
        (second("done_when: [a"), "plan.yaml:3"),
        (format!("{good}- title: a\n\tgoal: b"), "plan.yaml:4"),
        (format!("packages: {}", "[".repeat(100_000)), "plan.yaml:1"),
        (format!("packages:\n- {{read: &a0 [x]}}\n{bomb}"), "plan.yaml:"),
        (String::new(), "this one has 0"),
        ("\0\0\0\0".into(), "not UTF-8"),
    ] {
        world.write("../plan.yaml", plan);
        assert!(!refused(&world, "plan ../plan.yaml", expected).contains(&token));
    }
    refused(&world, "plan /dev/zero", "limit of 16 MiB");
    assert!(!world.exists(".git/dual"));
}
