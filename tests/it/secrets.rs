//! The user's secrets reach no packet, log, ref or seal.

use crate::world::{GOOD_EDIT, World};

const PASSWORD: &str = "tulip-garden-walk";

/// Joined here, so that this file holds no token.
fn token() -> String {
    ["ghp", "_Lw83Kd0PqZ7mXv2RtY5nBc9HsJ4fGe6Ua1Di"].concat()
}

fn with_env_file() -> World {
    let world = World::new();
    world.write("services/api/.env", format!("HOST=localhost\nexport DB_PASSWORD=\"{PASSWORD}\" # mine\n"));
    world
}

fn refs_holding(world: &World, text: &str) -> String {
    world.sh(&format!("git log --all --reflog -p --text | grep -a '{text}' || :"))
}

#[test]
fn a_value_from_an_env_file_blocks_a_seal_in_any_kind_of_file() {
    for write in [
        format!("echo 'db {PASSWORD}' > src/settings"),
        format!("printf '\\0\\377{PASSWORD}' > src/data.bin"),
        format!("echo {PASSWORD} > src/yarn.lock"),
        format!("ln -s {PASSWORD} src/link"),
        format!("printf '\\0 {}' > src/data.bin", token()),
    ] {
        let world = with_env_file();
        world.hand_off(&write);
        assert_eq!(world.verdict(), "correction secret", "{write}");
    }
}

#[test]
fn ordinary_values_and_those_that_the_base_has_stop_nothing() {
    let world = with_env_file();
    world.write("compose.yaml", format!("db: {PASSWORD}\n"));
    world.sh("git add compose.yaml && git commit -qm Compose");
    world.hand_off(&format!("echo localhost {PASSWORD} > src/settings"));
    assert_eq!(world.verdict(), "sealed");
}

#[test]
fn nothing_that_the_tool_writes_holds_a_secret() {
    let world = with_env_file();
    world.set_env("DEPLOY_TOKEN", "maple-river-stone");
    let leak = format!("printf tulip-gar; sleep 0.1; echo den-walk maple-river-stone {}", token());
    world.write("../leak.sh", &leak);
    world.policy("", "more = 'sh \"$OUT/../leak.sh\"; test ! -e src/settings'");
    world.agent(&format!("{leak}; echo {PASSWORD} > src/settings"));
    world.plan(&["scope: [src]"]);
    let ran = world.dual("run").expect(1).says("DB_PASSWORD in services/api/.env");
    world.dual("log WP-1").expect(0).says("[redacted] [redacted] [redacted]");
    for secret in [PASSWORD, "maple-river-stone", &token()] {
        assert!(!format!("{ran:?}").contains(secret));
        assert_eq!(world.sh(&format!("grep -rl {secret} .git/dual packets .dual-brain || :")), "");
    }
    assert_eq!(world.sh("git show refs/dual/WP-1/1:src/settings"), "[redacted]");
}

#[test]
fn clean_takes_secrets_out_of_all_that_kept_refs_lead_to() {
    let world = World::new();
    world.sh("git config core.logAllRefUpdates always");
    world.sh(&format!(
        "git switch -qc aside && echo {} > key && git add key && git commit -qm One && git rm -q key && \
         echo work > src/value && git commit -qam Two && git update-ref refs/dual/rescued/1 HEAD && \
         git switch -q main && git branch -qD aside && git reflog expire --expire=all HEAD",
        token()
    ));
    world.dual("clean --dry-run").expect(0).says("refs/dual/rescued/1 would be replaced");
    assert_ne!(refs_holding(&world, &token()), "");
    assert_eq!(world.dual("clean --json").expect(0).json()["redacted"][0], "refs/dual/rescued/1");
    assert_eq!(refs_holding(&world, &token()), "");
    assert_eq!(world.sh("git show refs/dual/rescued/1:src/value"), "work");
}

#[test]
fn an_attempt_with_a_secret_outlives_clean_and_gc_without_it() {
    let world = with_env_file();
    world.hand_off(&format!("{GOOD_EDIT}; echo {PASSWORD} > src/settings"));
    world.sh("git dual cancel WP-1 && git dual clean && git gc -q --prune=now");
    assert_eq!(world.sh(&format!("git cat-file --batch-all-objects --batch | grep -ac {PASSWORD} || :")), "0");
    world.sh("git dual reopen WP-1 && git dual run --land");
    assert_eq!(world.sh("cat src/value src/settings"), "good\n[redacted]");
}

#[test]
fn check_finds_a_value_from_an_env_file() {
    let world = with_env_file();
    world.write("src/settings.py", format!("DB = ('app', '{PASSWORD}')\n"));
    let ran = world.dual("check").expect(1).says("src/settings.py:1: critical[secret]");
    assert!(!ran.stdout.contains(PASSWORD));
}

#[test]
fn a_value_that_a_committed_example_has_is_not_redacted() {
    for (commit, shown) in [("git add -f .env.example && git commit -qm Example", PASSWORD), ("true", "[redacted]")] {
        let world = with_env_file();
        world.write(".env.example", format!("DB_PASSWORD={PASSWORD}\n"));
        world.sh(commit);
        world.hand_off(&format!("{GOOD_EDIT}; echo using {PASSWORD}"));
        world.dual("log WP-1").expect(0).says(&format!("using {shown}"));
    }
}

#[test]
fn a_value_from_an_env_file_is_written_into_no_brief() {
    let world = with_env_file();
    world.plan(&["scope: [src]"]);
    for command in ["plan --title", "answer WP-1"] {
        world.dual(&format!("{command} 'Log in with {PASSWORD}'")).expect(2).says("DB_PASSWORD in services/api/.env");
    }
    assert_eq!(world.sh(&format!("grep -rl {PASSWORD} packets .git/dual || :")), "");
}
