//! `revert`, and what can be done with a package afterwards.

use crate::world::{OWN_FILE, World, assert_holds};

/// WP-2 depends on WP-1, and has `check` if that is not empty. Both have landed.
fn landed(check: &str) -> World {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src/WP-1]", &format!("scope: [src/WP-2], depends_on: [WP-1], checks: [{check}]")]);
    world.dual("run --land").expect(0);
    world
}

#[test]
fn a_revert_takes_only_that_package_off_the_target() {
    let world = landed("");
    world.dual("revert WP-1").expect(0);
    assert_eq!(world.sh("ls src | xargs"), "WP-2 value");
    assert_eq!(world.lanes(), "cancelled landed");
}

#[test]
fn a_revert_names_the_landed_dependants() {
    let ran = landed("").dual("revert WP-1 --json").expect(0).says("depend on WP-1: WP-2");
    assert_eq!(ran.json()["dependants"], serde_json::json!(["WP-2"]));
}

#[test]
fn a_revert_has_a_receipt_that_an_audit_accepts() {
    let world = landed("");
    world.dual("revert WP-2").expect(0);
    assert_eq!(world.dual("audit HEAD~1..HEAD --json").expect(0).json()["commits"][0]["status"], "verified");
}

#[test]
fn a_revert_that_breaks_a_dependant_moves_nothing_and_its_hint_works() {
    let world = landed("test -f src/WP-1");
    let tip = world.sh("git rev-parse main");
    world.dual("revert WP-1").expect(1).says("check-failed").says("next: git dual revert WP-2");
    assert_eq!(world.sh("git rev-parse main"), tip);
    world.dual("revert WP-2").expect(0);
    world.dual("revert WP-1").expect(0);
}

#[test]
fn a_revert_that_fails_a_gate_moves_nothing() {
    let world = landed("");
    world.sh("echo 'test -f src/WP-2' >> test.sh && git commit -qam 'Need it'");
    world.dual("revert WP-2").expect(1).says("command-failed");
    assert_eq!(world.lanes(), "landed landed");
}

#[test]
fn a_revert_that_conflicts_names_the_file() {
    let world = landed("");
    world.sh("echo mine > src/WP-2 && git commit -qam Mine");
    world.dual("revert WP-2").expect(1).says("[merge-conflict] src/WP-2");
}

#[test]
fn a_revert_leaves_uncommitted_work_alone() {
    let world = landed("");
    world.write("src/WP-2", "my edit\n");
    world.dual("revert WP-2").expect(3);
    assert_eq!(world.read("src/WP-2"), "my edit\n");
}

#[test]
fn a_reason_cannot_pose_as_a_trailer() {
    let world = landed("");
    let uid = world.show("WP-2")["uid"].as_str().unwrap().to_owned();
    world.dual(&format!("revert WP-2 --why 'Work-Package-Id: {uid}'")).expect(0);
    assert_eq!(world.lanes(), "landed cancelled");
}

#[test]
fn a_commit_that_holds_several_packages_is_not_reverted() {
    let world = landed("");
    world.sh("message=$(git log -2 --format=%B) && git reset -q --soft HEAD~2 && git commit -qm \"$message\"");
    world.dual("revert WP-1").expect(2).says("holds other work too");
}

#[test]
fn a_package_that_has_not_landed_is_not_reverted() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.dual("revert WP-1").expect(2).says("git dual cancel WP-1");
}

#[test]
fn a_reverted_package_is_redone_on_the_moved_target() {
    for revert in ["git dual revert WP-2", "git revert --no-edit HEAD"] {
        let world = landed("");
        world.sh(&format!("{revert} && echo new > src/later && git add src && git commit -qm Later"));
        world.dual("reopen WP-2 --why 'Once more'").expect(0);
        world.dual("run --land").expect(0);
        assert_holds(&world.read("../out/WP-2"), "later");
        assert_eq!(world.read("src/WP-2"), "x\nx\n", "after {revert}");
    }
}

#[test]
fn a_revert_can_be_done_again_after_a_second_landing() {
    let world = landed("");
    world.sh("git dual revert WP-2 && git dual reopen WP-2 && git dual run --land && git dual revert WP-2");
    assert_eq!(world.lanes(), "landed cancelled");
}

#[test]
fn a_reverted_split_package_takes_its_workers_along() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src], depends_on: [WP-2, WP-3]", "scope: [src/WP-2]", "scope: [src/WP-3]"]);
    world.sh("sed -i 's/^uid:/workers: [WP-2, WP-3]\\\nuid:/' packets/WP-1/brief.md");
    world.sh("git dual run --land && git dual revert WP-1");
    assert_eq!(world.sh("ls src"), "value");
    assert_eq!(world.lanes(), "cancelled cancelled cancelled");
}

#[test]
fn work_in_place_comes_back_whole_after_a_revert() {
    let world = World::new();
    world.agent("echo x > src/round-$GIT_DUAL_ROUND");
    world.plan(&["scope: [src]"]);
    world.sh("git dual handoff 1 --in-place && git dual verify && git dual land && git dual revert 1");
    world.sh("git dual reopen 1 --why More && git dual run --land");
    assert_eq!(world.sh("git ls-files src | xargs"), "src/round-1 src/round-2 src/value");
}

#[test]
fn a_second_revert_by_hand_is_not_landed_again() {
    let world = landed("");
    world.sh("git dual revert WP-2 && git dual reopen WP-2 && git dual run");
    world.sh("git merge -q --ff-only dual/WP-2 && git revert --no-edit HEAD && git dual run --land");
    assert_eq!(world.lanes(), "landed cancelled");
}

#[test]
fn a_revert_is_still_known_after_a_rebase() {
    for revert in ["git dual revert WP-2", "git revert --no-edit HEAD"] {
        let world = landed("");
        world.sh(&format!("{revert} && GIT_COMMITTER_DATE=2001-01-01T00:00 git rebase -q --force-rebase HEAD~2"));
        assert_eq!(world.lanes(), "landed cancelled", "after {revert}");
    }
}

#[test]
fn the_revert_of_a_merge_takes_its_seals_out() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.sh("git dual run && git merge -q --no-ff --no-edit dual/WP-1 && git revert --no-edit -m 1 HEAD");
    assert_eq!(world.lanes(), "cancelled");
}

#[test]
fn a_package_is_reverted_on_its_renamed_target() {
    let world = landed("");
    world.sh("git branch -m trunk");
    world.dual("revert WP-1").expect(0).says("reverted on trunk").says("depend on WP-1: WP-2");
}
