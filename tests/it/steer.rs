//! When `run` gives up, and the commands that look at and move packages.

use crate::world::{GOOD_EDIT, World, assert_holds};

#[test]
fn run_blocks_after_max_corrections_and_goes_on_with_the_rest() {
    let world = World::new();
    world.config("max_corrections = 2");
    world.agent("if [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo bad >> src/value; else echo x >> README; fi");
    world.plan(&["scope: [src]", "scope: [README], depends_on: WP-1", "scope: [README]"]);
    let packages = world.dual("run --json").expect(1).json()["packages"].clone();
    assert_eq!([0, 1, 2].map(|index| packages[index]["lane"].clone()), ["blocked", "backlog", "done"]);
    assert_eq!(packages[0]["round"], 3);
    assert_holds(packages[0]["reason"].as_str().unwrap(), "after 2 corrections");
    assert_eq!(world.sh("git for-each-ref refs/dual/WP-1").lines().count(), 3);
}

#[test]
fn the_same_tree_twice_blocks_and_the_printed_waiver_works() {
    let world = World::new();
    world.agent("echo x > other");
    world.plan(&["scope: [src]"]);
    let ran = world.dual("run").expect(1).says("two rounds gave the same tree");
    assert_eq!(world.show("WP-1")["round"], 2);
    world.sh(ran.stdout.split("as you want it: ").nth(1).unwrap());
    assert_eq!(world.show("WP-1")["lane"], "done");
}

#[test]
fn an_agent_that_needs_the_user_is_blocked_until_answered() {
    let world = World::new();
    world.agent(&format!(
        "grep -q 'Use UTC' || {{ echo 'Open questions: decision: UTC or local?'; exit; }}; {GOOD_EDIT}"
    ));
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(1);
    world.dual("status").expect(0).says("decision: UTC or local?");
    world.dual("handoff WP-1").expect(2).says("git dual answer WP-1");
    world.dual("reopen WP-1 --why 'Use UTC'").expect(0);
    world.dual("run").expect(0);
}

#[test]
fn block_cancel_and_reopen_lose_nothing() {
    let world = World::new();
    world.hand_off(GOOD_EDIT);
    world.dual("block WP-1 --why '-- wait for legal'").expect(0);
    world.dual("verify WP-1").expect(2).says("wait for legal");
    world.dual("reopen WP-1").expect(0).says("review");

    world.write(world.worktree("WP-1").join("src/late"), "edit");
    world.dual("cancel WP-1").expect(0);
    assert!(world.show("WP-1")["worktree"].is_null());
    world.dual("diff WP-1").expect(0).says("+edit");
    world.dual("reopen WP-1").expect(0);
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.sh("git show dual/WP-1:src/late"), "edit");
    world.dual("land").expect(0);
    world.dual("reopen WP-1").expect(2).says("has landed");
}

#[test]
fn status_diff_and_log_tell_what_happened() {
    let world = World::new();
    world.hand_off("echo bad > src/value; echo new > src/new; printf 'thinking \\033]0;title\\007\\n'");
    let mut status = world.dual("status --json").expect(0).json()["packages"][0].clone();
    assert!(status["worktree"].take().is_string() && status["lease"]["expires"].take().is_string());
    let expected = serde_json::json!({
        "id": "WP-1", "title": "Task 1", "lane": "review", "landed": false, "round": 1, "depends_on": [], "scope": ["src"],
        "worktree": null, "branch": null, "commit": null, "landed_commit": null, "reason": null,
        "lease": {"owner": "fake", "expires": null}, "next": "git dual verify WP-1",
        "questions": [], "source": null, "parent": null, "pull_request": null,
    });
    assert_eq!(status, expected);
    world.verdict();
    let log = world.dual("log WP-1").expect(0).says("thinking").says("not ok 1 - value_is_good");
    assert!(!log.stdout.contains('\x1b'));
    assert_eq!(world.sh("git dual diff WP-1 | git apply && cat src/new"), "new");
}

#[test]
fn a_package_survives_the_loss_of_its_brief() {
    let world = World::new();
    world.hand_off(GOOD_EDIT);
    world.sh("rm -r packets");
    assert_eq!(world.verdict(), "sealed");
}
