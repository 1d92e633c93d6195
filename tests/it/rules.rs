//! The delta rules, and the ways in which a user can waive one.

use crate::world::{GOOD_EDIT, World, assert_holds};

#[track_caller]
fn check(scope: &str, script: &str, expected: &str) -> World {
    let world = World::new();
    world.write("Cargo.toml", "a");
    world.write("Cargo.lock", "a");
    world.write("package.json", r#"{"lint-staged": {"*": "check"}}"#);
    world.sh("git add Cargo.* package.json && git commit -qm Manifests");
    world.agent(script);
    world.plan(&[&format!("scope: {scope}")]);
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), expected, "{script}");
    world
}

#[test]
fn changes_stay_in_scope() {
    check("[src]", "echo x > other", "correction out-of-scope");
    check("[src]", "mv README src/", "correction out-of-scope");
    check("[src]", "chmod +x test.sh", "correction out-of-scope");
    check("[src]", "echo x > 'src/a b\"\n-c'", "sealed");
}

#[test]
fn a_lock_file_goes_with_its_manifest() {
    check("[Cargo.toml]", "echo b > Cargo.toml; echo b > Cargo.lock", "sealed");
    check("['src/*']", "echo b > src/Cargo.toml; echo b > Cargo.lock", "sealed");
    check("[src/value]", "echo b > Cargo.lock", "correction out-of-scope");
}

#[test]
fn what_tools_leave_behind_stays_out_of_the_seal() {
    let litter = "mkdir -p target src/__pycache__; touch target/a src/__pycache__/a.pyc package-lock.json";
    let world = check("[src]", &format!("{GOOD_EDIT}; {litter}"), "sealed");
    assert_eq!(world.sh("git diff --name-only main dual/WP-1"), "src/value");
}

#[test]
fn a_tracked_folder_with_a_caches_name_is_source() {
    let world = World::new();
    world.sh("mkdir target && touch target/old && git add target && git commit -qm Target");
    world.agent("touch target/new");
    world.plan(&["scope: [target]"]);
    world.dual("run").expect(0);
    assert_eq!(world.sh("git diff --name-only main dual/WP-1"), "target/new");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn paths_that_decide_the_verdict_are_protected_whatever_the_scope() {
    for path in [
        ".verify/verify.toml",
        ".dual-brain/MEMORY.md",
        "packets/WP-1/brief.md",
        ".husky/pre-commit",
        ".pre-commit-config.yaml",
    ] {
        check("['**']", &format!("mkdir -p \"$(dirname {path})\"; echo x > {path}"), "correction protected-path");
    }
    check("['**']", "echo '{}' > package.json", "correction protected-path");
    check("['**']", r#"echo '{"lint-staged": {"*": "check"}, "scripts": {"a": "b"}}' > package.json"#, "sealed");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn conflict_markers_links_and_large_files_are_caught() {
    let world =
        check("[src]", "printf 'a\\n<<<<<<< x\\nb\\n=======\\n>>>>>>> y\\n' > src/new", "correction conflict-marker");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "`src/new:2`");
    for link in
        ["ln -s /etc src/l", "ln -s ../../x src/l", "ln -s ../.git/config src/l", "ln -s .. src/up; ln -s up/.. src/l"]
    {
        check("[src]", link, "correction symlink-escape");
    }
    check("[src]", "ln -s ../README src/l", "sealed");
    check("[src]", "head -c 2000000 /dev/zero > src/big", "correction large-file");
}

#[test]
fn a_nested_repository_is_sealed_as_plain_files() {
    let script = "git init -q src/a && echo 1 > src/a/f && git -C src/a add f && git -C src/a commit -qm x\n\
                  git init -q src/a/b && echo 2 > src/a/b/g";
    let world = check("[src]", script, "sealed");
    assert_eq!(world.sh("git diff --name-only main dual/WP-1"), "src/a/b/g\nsrc/a/f");
}

#[test]
fn a_read_only_package_changes_nothing_and_its_report_is_its_result() {
    let world = check("read-only", "echo 'The cause is X.'", "passed");
    assert_holds(world.show("WP-1")["report"].as_str().unwrap(), "The cause is X.");
    assert_eq!(world.sh("git branch --list 'dual/*'"), "");
    check("read-only", GOOD_EDIT, "correction out-of-scope");
    check("read-only", "exit 0", "correction empty-diff");
}

#[test]
fn each_way_to_waive_is_in_the_receipt() {
    let waivers = |world: &World| world.show("WP-1")["receipt"]["waivers"].to_string();
    let world = check("[src], allow: [out-of-scope]", "echo x > other", "sealed");
    assert_eq!(
        waivers(&world),
        r#"[{"rule":"out-of-scope","path":"other","by":"brief","why":null,"message":"added, but the write scope is src"}]"#
    );

    let world = World::new();
    world.policy("", "[verify.rules]\nout-of-scope = 'note'");
    world.hand_off("echo x > other");
    assert_eq!(world.verdict(), "sealed out-of-scope");
    assert_holds(&waivers(&world), r#""by":"policy""#);
}

#[test]
fn accept_covers_only_the_findings_at_hand() {
    let world = check("[src]", "echo x > one", "correction out-of-scope");
    world.write(world.worktree("WP-1").join("two"), "x");
    let accept = || world.dual("verify WP-1 --accept out-of-scope --why 'it is needed' --json");
    let mut findings = accept().expect(1).json()["results"][0]["findings"].take();
    findings.as_array_mut().unwrap().retain(|finding| finding["severity"] != "note");
    assert_eq!((findings.as_array().unwrap().len(), &findings[0]["path"]), (1, &"two".into()));
    accept().expect(0);
    assert_eq!(world.show("WP-1")["receipt"]["waivers"][1]["why"], "it is needed");
}

#[test]
fn a_failed_command_cannot_be_waived() {
    let world = check("[src]", "echo bad > src/value", "correction command-failed");
    world.dual("verify WP-1 --accept command-failed --why please").expect(2).says("cannot be waived");
}

#[test]
fn a_changed_policy_or_brief_needs_the_users_word() {
    for (edit, word) in [
        ("echo \"more = 'true'\" >> .verify/verify.toml", "verify WP-1 --accept policy-changed --why mine"),
        (
            "sed 's/^allow.*/allow: [policy-changed]/' packets/WP-1/brief.md > b && mv b packets/WP-1/brief.md",
            "run WP-1",
        ),
        ("echo true > .verify/helper.sh", "handoff WP-1"),
    ] {
        let world = check("[src]", "echo bad > src/value", "correction command-failed");
        world.write(world.worktree("WP-1").join("src/value"), "good");
        world.agent("true");
        world.sh(edit);
        assert_eq!(world.verdict(), "correction policy-changed");
        world.dual(word).expect(0);
        assert_eq!(world.verdict(), "sealed");
    }
}

#[test]
fn run_does_not_accept_a_policy_that_an_agent_changed() {
    let world = World::new();
    world.config("guard = 'watch'");
    world.agent(
        "echo bad > src/value; printf '[verify.commands]\\ntest = \"true\"' > \"$CHECKOUT/.verify/verify.toml\"",
    );
    world.plan(&["scope: [src]", "scope: [src]"]);
    world.dual("run --land").expect(1).says("policy-changed");
    assert_eq!(world.sh("git branch --list 'dual/*'"), "");
    assert_eq!(world.show("WP-2")["round"], 0);
}

#[test]
fn run_stops_at_a_changed_policy_that_it_finds() {
    let world = World::new();
    world.hand_off("echo bad > src/value");
    world.write(".verify/verify.toml", "[verify.commands]\ntest = 'true'");
    world.dual("run --land").expect(1).says("policy-changed");
    assert_eq!(world.show("WP-1")["round"], 1);
}
