//! What tools leave behind and what the gates build stays out of a seal.

use crate::world::{GOOD_EDIT, World};

const BUILD: &str = "printf \"ELF\\000\" > src/run";

fn sealed_files(world: &World) -> String {
    world.sh("git diff --name-only HEAD dual/WP-1 | xargs")
}

#[test]
fn leftovers_stay_in_the_attempt_only() {
    let world = World::new();
    world.hand_off(&format!("cp src/value src/value.orig; {GOOD_EDIT}; echo x > nohup.out"));
    assert_eq!(world.verdict(), "sealed left-out left-out");
    assert_eq!(sealed_files(&world), "src/value");
    assert_eq!(world.sh("git show refs/dual/WP-1/1:src/value.orig"), "first");
}

#[test]
fn only_the_binary_that_a_gate_builds_is_left_out() {
    let world = World::new();
    world.write("build.sh", BUILD);
    world.sh("git add build.sh && git commit -qm Build");
    world.policy("", "build = 'sh build.sh'");
    world.hand_off(&format!("{GOOD_EDIT}; sh build.sh; cp src/run src/table"));
    assert_eq!(world.verdict(), "sealed left-out");
    assert_eq!(sealed_files(&world), "src/table src/value");
}

#[test]
fn a_file_that_a_check_needs_is_sealed() {
    let world = World::new();
    world.agent(&format!("{GOOD_EDIT}; echo x > src/x.orig; echo x > nohup.out"));
    world.plan(&["scope: [src], checks: ['test -f src/x.orig']"]);
    world.dual("run").expect(0);
    assert_eq!(sealed_files(&world), "src/value src/x.orig");
}

#[test]
fn a_file_that_the_work_names_is_sealed() {
    let world = World::new();
    world.hand_off(&format!("{GOOD_EDIT}; echo x > src/x.orig; echo 'open(\"x.orig\")' > src/a.py"));
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(sealed_files(&world), "src/a.py src/value src/x.orig");
}

#[test]
fn litter_in_place_may_change_between_rounds() {
    let world = World::new();
    world.agent("echo bad > src/value; echo 1 > notes.bak");
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1 --in-place").expect(0);
    assert_eq!(world.verdict(), "correction command-failed left-out");
    world.agent(&format!("{GOOD_EDIT}; echo 2 > notes.bak"));
    world.dual("handoff WP-1 --in-place").expect(0);
    assert_eq!(world.verdict(), "sealed left-out");
    assert_eq!(world.read("notes.bak"), "2\n");
}

#[test]
fn a_tests_recorded_answer_is_judged_though_the_test_would_write_it_again() {
    let world = World::new();
    let answer = "tests/data/sub_output.txt";
    world.policy(
        "",
        &format!("suite = 'mkdir -p tests/data; test -e {answer} || echo 3 > {answer}; grep -q 3 {answer}'"),
    );
    world.agent(&format!("{GOOD_EDIT}; mkdir -p tests/data; echo 99 > {answer}"));
    world.plan(&["scope: [src, tests]"]);
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn clean_keeps_the_attempt_that_alone_has_a_left_out_file() {
    let world = World::new();
    world.hand_off(&format!("{GOOD_EDIT}; echo mine > src/notes.bak"));
    world.sh("git dual run --land && git dual clean");
    assert_eq!(world.sh("git show refs/dual/WP-1/1:src/notes.bak"), "mine");
}
