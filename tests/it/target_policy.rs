//! Work is judged by its target's policy, and a receipt names the one that ran.

use crate::world::{GOOD_EDIT, World, until};

/// `main` has the real gate, and the branch `old`, which is checked out, has one that always passes.
fn on_an_old_branch() -> World {
    let world = World::new();
    world.write(".verify/verify.toml", "[verify.commands]\ntest = 'true'");
    world.sh("git add .verify .dual-brain && git commit -qm Weak && git branch old");
    world.write(".verify/verify.toml", "[verify.commands]\ntest = '.verify/run'");
    world.script(".verify/real", "test -e ignored && sh test.sh");
    world.config("[worktree]\nsetup = [': > ignored']");
    world.sh("ln -s real .verify/run && git add .verify .dual-brain && git commit -qm Strong");
    world.plan(&["scope: [src]"]);
    world.sh("git switch -q old");
    world
}

#[test]
fn another_branchs_gates_do_not_judge_the_work() {
    let world = on_an_old_branch();
    world.agent("echo bad > src/value");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn the_targets_scripts_and_set_up_run_from_another_branch() {
    let world = on_an_old_branch();
    world.dual("run --land").expect(0);
    assert_eq!(world.sh("git show main:src/value"), "good");
}

#[test]
fn switching_branches_changes_no_policy() {
    let world = on_an_old_branch();
    world.dual("handoff WP-1").expect(0);
    world.sh("git switch -q main");
    assert_eq!(world.verdict(), "sealed");
}

#[test]
fn an_uncommitted_edit_counts_where_the_target_is_checked_out() {
    let world = on_an_old_branch();
    world.sh("git worktree add -q ../elsewhere main");
    world.write("../elsewhere/.verify/real", "exit 1");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn a_receipt_names_the_policy_that_ran_though_it_was_edited_meanwhile() {
    let receipt_after = |edit: &str| {
        let world = World::new();
        let wait = until("[ -e \"$OUT/edited\" ]");
        world.write(".verify/extra.sh", format!("if grep -q good src/value; then : > \"$OUT/running\"; {wait}; fi"));
        world.policy("", "extra = 'sh .verify/extra.sh'");
        world.hand_off(GOOD_EDIT);
        let mut verify = world.start("verify WP-1");
        world.wait_for("running");
        world.sh(&format!("{edit}; : > \"$OUT/edited\""));
        assert!(verify.wait().unwrap().success());
        let note: serde_json::Value = serde_json::from_str(&world.sh("git notes --ref=dual show dual/WP-1")).unwrap();
        (note["policy"].clone(), world.dual("land").code)
    };
    let (ran, _) = receipt_after("true");
    assert_eq!(receipt_after("echo false > .verify/extra.sh"), (ran, 3));
}

#[test]
fn a_sparse_checkout_of_the_target_still_has_its_policy() {
    let world = on_an_old_branch();
    world.sh("git worktree add -q ../sparse main && git -C ../sparse sparse-checkout set src");
    world.agent("echo bad > src/value");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn another_branchs_grants_do_not_count() {
    let world = on_an_old_branch();
    world.config("grant.env = ['DB_PASSWORD']");
    world.set_env("DB_PASSWORD", "tulip");
    world.agent("echo \"[$DB_PASSWORD]\" > \"$OUT/seen\"");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.read("../out/seen"), "[]\n");
}
