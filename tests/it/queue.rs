//! Landing several packages: what is tested on each merged tree.

use crate::world::{OWN_FILE, World, assert_holds};

#[test]
fn of_a_rename_and_a_new_caller_the_second_does_not_land() {
    let world = World::new();
    world.write("lib.sh", "greet() { :; }\n");
    world.write("test.sh", "set -e; . ./lib.sh; for file in src/*.sh; do [ ! -e \"$file\" ] || . \"./$file\"; done\n");
    world.sh("git add lib.sh test.sh && git commit -qm Library");
    world.agent("if [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo 'hello() { :; }' > lib.sh; else sed 's/(.*//' lib.sh > src/caller.sh; fi");
    world.plan(&["scope: [lib.sh]", "scope: [src]"]);
    world.dual("run").expect(0);
    world.dual("land").expect(1);
    assert_eq!(world.lanes(), "landed doing");
    assert_holds(&world.read("packets/WP-2/correction-1.md"), "greet: not found");
    world.dual("run --land").expect(0);
    assert_eq!(world.read("src/caller.sh"), "hello\n");
}

#[test]
fn the_checks_of_packages_that_landed_since_the_base_run_too() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src/WP-1], checks: ['test ! -e src/WP-2']", "scope: [src/WP-2]", "scope: [src/WP-3]"]);
    world.dual("run").expect(0);
    world.dual("land").expect(1).says("WP-1's check `test ! -e src/WP-2`");
    assert_eq!(world.lanes(), "landed doing landed");
    assert_holds(&world.show("WP-3")["receipt"]["commands"].to_string(), "test ! -e src/WP-2");
    world.agent("true");
    world.dual("run --land").expect(1);
    assert_eq!(world.lanes(), "landed blocked landed");
}

#[test]
fn a_check_that_the_user_has_broken_does_not_stop_another_package() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src/WP-1], checks: ['test -e src/WP-1']", "scope: [src/WP-2]"]);
    world.sh("git dual run && git dual land WP-1 && git rm -q src/WP-1 && git commit -qm Undo");
    world.dual("land").expect(0);
    assert_eq!(world.show("WP-2")["receipt"]["notes"][0]["rule"], "baseline-failure");
}

#[test]
fn only_a_tree_that_has_passed_is_not_tested_again() {
    let world = World::new();
    world.policy("", "lint = 'echo $(ls src) >> \"$OUT/linted\"'");
    world.agent(OWN_FILE);
    world.plan_separate(2);
    world.sh("git dual run -j 1 && git commit -q --allow-empty -m 'The same tree' && git dual land");
    assert_eq!(world.read("../out/linted"), "value\nWP-1 value\nWP-2 value\nWP-1 WP-2 value\n");
    assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["cached"], true);
}

#[test]
fn a_commit_of_the_users_during_the_test_is_built_on() {
    let world = World::new();
    world.config("guard = 'watch'");
    let meddle = "if [ -e \"$OUT/armed\" ]; then rm \"$OUT/armed\"; cd \"$CHECKOUT\"; echo x > raced; env -i HOME=\"$HOME\" sh -c '\"$0\" add raced && \"$0\" commit -qm Raced' \"$REAL_GIT\"; fi";
    world.write("../gate.sh", meddle);
    world.policy("", "lint = 'sh \"$OUT/../gate.sh\"'");
    world.plan(&["scope: [src]"]);
    world.sh("git dual run && echo more >> README && git commit -qam Moved && : > \"$OUT/armed\"");
    world.dual("land").expect(0);
    assert_eq!(world.sh("git log --format=%s; git status --porcelain -uno"), "Task 1\nRaced\nMoved\nStart");
    world.dual("audit HEAD~..HEAD").expect(0);
}

#[test]
fn one_package_that_is_in_the_users_way_does_not_stop_the_others() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan_separate(2);
    world.write("src/WP-1", "mine");
    world.dual("run --land").expect(3).says("would overwrite your uncommitted src/WP-1").says("git dual land WP-1");
    assert_eq!((world.lanes(), world.read("src/WP-1")), ("done landed".into(), "mine".into()));
}

#[test]
fn the_files_advance_in_a_linked_worktree_that_has_the_target() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.sh("git switch -qc other && git worktree add -q ../linked main && echo mine >> ../linked/README && git dual run --land");
    assert_eq!(
        world.sh("cat src/value; cd ../linked; cat src/value; git status --porcelain"),
        "first\ngood\n M README"
    );
}

#[test]
fn a_filter_that_fails_stops_the_landing_with_nothing_touched() {
    let world = World::new();
    world.sh("echo 'src/value filter=net' > .git/info/attributes; git config filter.net.required true; git config filter.net.clean cat");
    world.sh("git config filter.net.smudge 'test ! -e \"$OUT/offline\" && cat'");
    world.agent("echo new > src/a; echo good > src/value");
    world.plan(&["scope: [src]"]);
    world.sh("git dual run && : > \"$OUT/offline\"");
    world.dual("land").expect(3).says("filter");
    assert_eq!(world.sh("git status --porcelain src; git log --format=%s"), "Start");
    world.sh("rm \"$OUT/offline\" && git dual land");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_landing_waits_for_the_users_switch_of_branches() {
    for (from, to) in [("main", "other"), ("other", "main")] {
        let world = World::new();
        world.plan(&["scope: [src]"]);
        world.sh(&format!(
            "git dual run && git switch -qc other && echo x >> README && git commit -qam Other && git switch -q {from}"
        ));
        world.sh("echo 'README filter=slow' > .git/info/attributes; git config filter.slow.smudge ': > \"$OUT/switching\"; sleep 2; cat'");
        let switch = world.command(&format!("git switch -q {to}")).spawn().unwrap();
        world.wait_for("switching");
        world.dual("land").expect(0);
        assert!(switch.wait_with_output().unwrap().status.success());
        assert_eq!(world.sh("git status --porcelain -uno; git show main:src/value"), "good", "to {to}");
    }
}
