//! What never reaches the branch: a tree that breaks another package's check, and work that the user took out.

use crate::world::{OWN_FILE, World, assert_holds};

const LOSE_THE_BOARD: &str = "rm -r .git/dual";

fn landed() -> World {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src]"]);
    world.dual("run --land").expect(0);
    world
}

#[test]
fn a_dependant_that_breaks_a_check_is_corrected_before_it_is_sealed() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&[
        "scope: [src/WP-1], checks: ['test ! -e src/WP-3']",
        "scope: [src/WP-2], depends_on: WP-1",
        "scope: [src/WP-3], depends_on: WP-2",
    ]);
    world.sh("git dual run WP-2 && git dual handoff WP-3");
    assert_holds(&world.read("packets/WP-3/strategy.md"), "test ! -e src/WP-3");
    world.dual("verify WP-3").expect(1).says("WP-1's check");
}

#[test]
fn a_package_cannot_break_the_check_of_one_that_it_lands_with() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src], checks: ['test ! -e src/WP-3']", "scope: [src]", "scope: [src]"]);
    let ran = world.dual("run --land --json").expect(1).json();
    assert_eq!(ran["findings"][0]["rule"], "check-failed");
    assert_eq!(world.lanes(), "landed landed blocked");
}

#[test]
fn the_check_of_an_earlier_plan_binds_only_its_dependants() {
    for (depends_on, lanes) in [("[]", "landed landed"), ("[WP-1]", "landed blocked")] {
        let world = World::new();
        world.agent(OWN_FILE);
        world.plan(&["scope: [src], checks: ['test ! -e src/WP-2']"]);
        world.dual("run --land").expect(0);
        world.plan(&[
            "scope: [src], checks: ['test ! -e src/WP-2']",
            &format!("scope: [src], depends_on: {depends_on}"),
        ]);
        world.dual("run --land");
        assert_eq!(world.lanes(), lanes);
    }
}

#[test]
fn a_check_that_was_added_after_the_seal_runs_before_the_branch_moves() {
    let world = landed();
    world.plan(&["scope: [src]", "scope: [src], depends_on: WP-1"]);
    world.dual("run").expect(0);
    world.sh("sed -i 's|^checks: .*|checks: [test ! -e src/WP-2]|' packets/WP-1/brief.md");
    world.dual("land").expect(1).says("WP-1's check");
    assert!(!world.exists("src/WP-2"));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn work_that_the_user_took_out_stays_out() {
    for (undo, said) in [
        ("git reset -q --hard HEAD~", "taken out"),
        ("git rebase -q --onto HEAD~ HEAD", "taken out"),
        ("git rm -q src/WP-1 && git commit -q --amend --allow-empty -m Mine", "taken out"),
        ("git rm -q src/WP-1 && git commit -q --amend --allow-empty --no-edit", "landed on main"),
        ("git revert --no-edit HEAD", "reverted by"),
        ("git revert --no-edit --reference HEAD", "reverted by"),
    ] {
        for mishap in ["true", LOSE_THE_BOARD] {
            let world = landed();
            world.sh(&format!("{undo} && {mishap} && git dual plan"));
            world.dual("plan --title More --scope src").expect(0);
            world.dual("run --land").expect(0);
            assert_eq!(world.sh("ls src"), "WP-2\nvalue", "{undo}; {mishap}");
            world.dual("status").expect(0).says(said);
        }
    }
}

#[test]
fn a_seal_on_top_of_work_that_was_taken_out_does_not_bring_it_back() {
    for (depends_on, files) in [("[]", "WP-2\nvalue"), ("[WP-1]", "value")] {
        let world = World::new();
        world.agent(OWN_FILE);
        world.plan(&["scope: [src]", &format!("scope: [src], depends_on: {depends_on}")]);
        world.sh("git dual run && git dual land WP-1 && git reset -q --hard HEAD~");
        world.dual("run --land");
        assert_eq!(world.sh("ls src"), files);
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn reopen_brings_work_back_once() {
    for undo in ["git reset -q --hard HEAD~", "git revert --no-edit HEAD"] {
        let world = landed();
        world.sh(&format!("{undo} && git dual reopen WP-1 && git dual run && git dual land"));
        assert_eq!(world.read("src/WP-1"), "x\n");
        world.sh(&format!("{undo} && git dual run --land"));
        assert_eq!(world.lanes(), "cancelled");
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn undoing_a_revert_or_a_reset_counts_as_landed_again() {
    for (undo, redo) in [
        ("git revert --no-edit HEAD", "git revert --no-edit HEAD"),
        ("git reset -q --hard HEAD~", "git reset -q --hard dual/WP-1"),
    ] {
        let world = landed();
        world.sh(&format!("{undo} && git dual status && {redo}"));
        assert_eq!(world.lanes(), "landed");
    }
}

#[test]
fn a_lost_board_keeps_the_target() {
    for before in ["true", "git dual run"] {
        let world = World::new();
        world.plan(&["scope: [src]"]);
        world.sh(&format!(
            "{before} && git switch -qc release && {LOSE_THE_BOARD} && git dual plan && git dual run --land"
        ));
        assert_eq!(world.sh("git show main:src/value release:src/value"), "good\nfirst");
    }
}

#[test]
fn planning_the_same_file_after_a_lost_board_brings_nothing_back() {
    let world = landed();
    world.sh(&format!(
        "git reset -q --hard HEAD~ && {LOSE_THE_BOARD} && git dual plan ../plan.yaml && git dual run --land"
    ));
    assert_eq!(world.lanes(), "cancelled");
}

#[test]
fn a_started_package_whose_target_nothing_tells_waits_for_the_user() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.sh("git dual run && git update-ref -d refs/dual-ledger && rm .git/dual/board.db* && git dual plan");
    world.dual("run --land").expect(1).says("its board was lost");
    world.sh("git dual reopen WP-1 && git dual run --land");
    assert_eq!(world.lanes(), "landed");
}

#[test]
fn a_landing_ends_whatever_gits_output_settings() {
    let world = World::new();
    for setting in [
        "i18n.logOutputEncoding UTF-16",
        "i18n.commitEncoding UTF-16",
        "log.showSignature true",
        "color.ui always",
        "format.pretty oneline",
        "grep.patternType perl",
        "notes.displayRef 'refs/notes/*'",
        "diff.noprefix true",
    ] {
        world.sh(&format!("git config {setting}"));
    }
    world.agent(OWN_FILE);
    world.plan_separate(2);
    world.sh("timeout 100 git dual run --land && git dual audit HEAD~2..HEAD");
    assert_eq!(world.sh("git rev-list --count main"), "3");
}

#[test]
fn a_commit_that_would_not_count_as_landed_does_not_land() {
    let world = World::new();
    world.script(".git/hooks/commit-msg", "sed -i 's/^Work-/See Work-/' \"$1\"");
    world.plan(&["scope: [src]"]);
    world.try_sh("timeout 100 git dual run --land").expect(3);
    assert_eq!(world.sh("git rev-list --count main"), "1");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_merge_by_hand_that_no_command_saw_stays_out_until_it_is_reopened() {
    for merge in ["git merge -q --ff-only dual/WP-1", "git merge -q --no-ff -m Merge dual/WP-1"] {
        let world = World::new();
        world.agent(OWN_FILE);
        world.plan(&["scope: [src]"]);
        for seal in ["git dual run", "git dual reopen WP-1 && git dual run"] {
            world.sh(&format!("{seal} && sleep 1.1 && {merge} && git reset -q --hard HEAD~ && git dual land"));
            assert_eq!(world.lanes(), "cancelled");
            assert_eq!(world.sh("ls src"), "value");
        }
        world.sh("git dual reopen WP-1 && git dual run --land");
        assert_eq!(world.lanes(), "landed");
    }
}

#[test]
fn a_target_with_no_reflog_is_landed_on() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.sh("git dual run && git config core.logAllRefUpdates false && rm -rf .git/logs && git dual land");
    assert_eq!(world.lanes(), "landed");
}

/// WP-1 has a check that names a test file, and WP-2 does `edit` to that file.
fn lanes_after_editing_anothers_test(edit: &str) -> String {
    let world = World::new();
    world.agent(&format!("if [ $GIT_DUAL_PACKAGE = WP-1 ]; then mkdir tests; echo true > tests/a.sh; else {edit}; fi"));
    world.plan(&[
        "scope: [tests], checks: [sh tests/a.sh]",
        "scope: [tests], depends_on: [WP-1], allow: [test-removed]",
    ]);
    world.dual("run --land");
    world.lanes()
}

#[test]
fn another_packages_check_follows_a_test_that_is_moved() {
    assert_eq!(lanes_after_editing_anothers_test("mkdir tests/unit; mv tests/a.sh tests/unit"), "landed landed");
}

#[test]
fn another_packages_check_fails_for_a_deleted_script_that_no_brief_names() {
    assert_eq!(lanes_after_editing_anothers_test("rm -f tests/a.sh"), "landed blocked");
}

#[test]
fn a_check_that_lapses_with_its_test_file_is_noted_in_the_receipt() {
    let world = World::new();
    world.agent("if [ $GIT_DUAL_PACKAGE = WP-1 ]; then mkdir tests; echo True > tests/test_a.py; else rm tests/*; fi");
    world.plan(&[
        "scope: [tests], checks: [test -e tests/test_a.py]",
        "scope: [tests], depends_on: [WP-1], allow: [test-removed]",
    ]);
    world.dual("run --land").expect(0);
    assert_holds(&world.show("WP-2")["receipt"]["notes"].to_string(), "of WP-1 no longer runs tests/test_a.py");
}

#[test]
fn another_packages_check_fails_once_it_gives_no_result() {
    let world = World::new();
    let script = "if [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo 'echo 1..1; echo ok 1 - it'; else echo 'exit 0'; fi";
    world.agent(&format!("mkdir -p tests; {script} > tests/a.sh"));
    world.plan(&["scope: [tests], checks: [sh tests/a.sh]", "scope: [tests], depends_on: [WP-1]"]);
    world.dual("run --land").expect(1).says("it gave no result, and the base ran 1 test");
    assert_eq!(world.lanes(), "landed blocked");
}

#[test]
fn a_target_that_is_red_by_itself_sends_no_seal_back() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src]"]);
    world.sh("git dual run && echo bad > src/value && git commit -qam Broken");
    world.dual("land").expect(3).says("even without the change");
    assert_eq!(world.lanes(), "done");
}
