//! The commit, the user's hooks, and the receipt.

use crate::world::{GOOD_EDIT, World, assert_holds};

#[test]
fn a_seal_is_one_commit_of_the_tested_tree_with_a_receipt() {
    let world = World::new();
    world.sh("echo staged > new && git add new && echo unstaged >> README");
    world.plan(&["scope: [src], checks: [sh test.sh]"]);
    let before = world.sh("git status --porcelain; git rev-parse HEAD; git stash list");
    world.dual("handoff WP-1").expect(0).says("uncommitted changes are not in the worktree: README, new");
    let result = &world.dual("verify --json").expect(0).json()["results"][0];
    assert_eq!(world.sh("git status --porcelain; git rev-parse HEAD; git stash list"), before);

    let tree = world.sh("git rev-parse dual/WP-1^{tree}");
    let package = world.show("WP-1");
    assert_eq!(
        (&result["tree"], &result["commit"]),
        (&tree.as_str().into(), &world.sh("git rev-parse dual/WP-1").into())
    );
    assert_eq!(
        world.sh("git log --format='%an %s' main..dual/WP-1; git diff --name-only main dual/WP-1"),
        "Tester Task 1\nsrc/value"
    );
    let trailers =
        format!("Work-Package: WP-1\nWork-Package-Id: {}\nVerified-Tree: {tree}", package["uid"].as_str().unwrap());
    assert_eq!(world.sh("git log -1 --format='%(trailers)' dual/WP-1"), trailers);

    let note = world.sh("git notes --ref=dual show dual/WP-1");
    let receipt: serde_json::Value = serde_json::from_str(&note).unwrap();
    assert_eq!(
        (&receipt["tree"], &receipt["agent"], &receipt["unchecked"][0]),
        (&tree.into(), &"fake".into(), &"ok".into())
    );
    assert_eq!(receipt["commands"][0]["command"], "sh test.sh");
    assert!(!note.contains(world.root.to_str().unwrap()));
}

#[test]
fn hooks_come_from_the_users_checkout_even_from_an_ignored_folder() {
    let world = World::new();
    world.script("ignored/pre-commit", "! git diff --cached | grep TODO");
    world.sh("git config core.hooksPath ignored");
    world.hand_off("echo TODO > src/value");
    assert_eq!(world.verdict(), "correction hook-rejected");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "+TODO");
    world.agent(GOOD_EDIT);
    world.dual("run").expect(0);
}

#[test]
fn what_a_hook_writes_is_tested_before_it_is_sealed() {
    for (hook, expected) in [
        ("echo bad > src/value; git add src", "correction command-failed"),
        ("echo tidy > src/value; git add src", "sealed"),
        ("grep -q tidy src/value || { echo tidy > src/value; exit 1; }", "sealed"),
        ("echo again >> src/value; git add src", "correction gate-wrote"),
    ] {
        let world = World::new();
        world.script(".git/hooks/pre-commit", hook);
        world.hand_off(GOOD_EDIT);
        assert_eq!(world.verdict(), expected, "{hook}");
        assert_eq!(
            world.try_sh("git show dual/WP-1:src/value").stdout,
            if expected == "sealed" { "tidy\n" } else { "" }
        );
    }
}

#[test]
fn a_rejected_message_is_the_users_to_mend() {
    let world = World::new();
    world.script(".git/hooks/commit-msg", "grep -q '^feat: ' \"$1\"");
    world.hand_off(GOOD_EDIT);
    world.dual("verify").expect(3).says("commit-message.txt");
    world.write(".dual-brain/templates/commit-message.txt", "feat: {{ title | lower }}");
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.sh("git log -1 --format=%s dual/WP-1"), "feat: task 1");
}

#[test]
fn a_branch_of_the_users_is_never_overwritten() {
    let world = World::new();
    world.hand_off(GOOD_EDIT);
    world.sh("git branch dual/WP-1");
    let hint = world.dual("verify --json").expect(3).json()["error"]["hint"].to_string();
    world.sh(hint.split('`').nth(1).unwrap());
    assert_eq!(world.verdict(), "sealed");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn other_kinds_of_repository_work() {
    for options in ["--object-format=sha256", "--ref-format=reftable", "--separate-git-dir=../elsewhere"] {
        let world = World::empty();
        if world.try_sh(&format!("git init -q {options}")).code != 0 {
            crate::world::skip(&format!("this git has no {options}"));
            continue;
        }
        let world = world.with_project();
        world.plan(&["scope: [src]"]);
        world.sh("git commit -q --allow-empty -m Later && cd src && git dual run && git commit -q --allow-empty -m Last && git dual land");
        assert_eq!(world.read("src/value"), "good\n", "{options}");
    }
}

#[test]
fn a_trailer_in_a_briefs_text_marks_no_other_package_as_landed() {
    let world = World::new();
    world.plan(&["scope: [README]"]);
    let uid = world.sh("sed -n 's/^uid: //p' packets/WP-1/brief.md | tr -d '\"'");
    world.write(
        "../plan.yaml",
        format!("packages:\n- {{title: B, goal: \"x\\nWork-Package-Id: {uid}\", scope: src, done_when: ok}}"),
    );
    world.sh("git dual plan ../plan.yaml && git dual run WP-2 --land");
    assert_eq!(world.lanes(), "backlog landed");
}
