//! The life cycle through the program. Its rules have their tables in `src/lifecycle`.

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{GOOD_EDIT, World, assert_holds, until};

const COUNTED: &str = "echo >> \"$OUT/calls\"; cat > \"$OUT/prompt\"";
const STRAYS: &str = "echo x > src/$GIT_DUAL_PACKAGE; echo $GIT_DUAL_PACKAGE > stray-$GIT_DUAL_PACKAGE";

fn next(world: &World) -> String {
    world.show("WP-1")["next"].as_str().unwrap().to_owned()
}

fn with_two_strays() -> World {
    let world = World::new();
    world.agent(STRAYS);
    world.plan_separate(2);
    world.sh("git dual handoff WP-1 && git dual handoff WP-2");
    world.dual("verify WP-1").expect(1);
    world
}

#[test]
fn a_waiver_does_not_answer_a_question() {
    let world = World::new();
    world.agent(&format!("{GOOD_EDIT}; printf 'Outcome: done\\nOpen questions: decision: drop it?\\n'; exit"));
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1").expect(1);
    world.dual("verify WP-1 --accept stub --why unrelated").expect(2).says("git dual answer WP-1");
}

#[test]
fn a_bare_waiver_goes_to_the_package_that_showed_the_finding() {
    let world = with_two_strays();
    world.dual("verify --accept out-of-scope --why wanted").expect(0);
    assert_eq!(world.lanes(), "done review");
}

#[test]
fn a_bare_waiver_that_fits_several_packages_is_refused() {
    let world = with_two_strays();
    world.dual("verify WP-2").expect(1);
    world.dual("verify --accept out-of-scope --why wanted").expect(2).says("WP-1, WP-2");
}

#[test]
fn a_waiver_covers_no_finding_before_it_was_shown() {
    let world = with_two_strays();
    world.dual("verify WP-2 --accept out-of-scope --why wanted").expect(1).says("so none is waived");
}

#[test]
fn all_feedback_reaches_the_agent() {
    let world = World::new();
    world.hand_off(&format!("{GOOD_EDIT}; {COUNTED}"));
    world.sh("git dual verify && git dual reopen 1 --why First && git dual block 1 --why later");
    world.sh("git dual reopen 1 && git dual reopen 1 --why Second && git dual handoff 1");
    assert_holds(&world.read("../out/prompt"), "> First\n>\n> Second");
}

#[test]
fn a_changed_policy_costs_no_agent_round() {
    let world = World::new();
    world.hand_off(&format!("{GOOD_EDIT}; {COUNTED}"));
    world.policy("", "lint = 'true'");
    assert_eq!(world.verdict(), "correction policy-changed");
    world.dual("run").expect(0);
    assert_eq!(world.read("../out/calls"), "\n");
    assert_eq!(world.show("WP-1")["receipt"]["waivers"][0]["rule"], "policy-changed");
}

#[test]
fn an_answer_to_finished_work_reaches_the_agent() {
    let world = World::new();
    world.hand_off(&format!("{GOOD_EDIT}; {COUNTED}"));
    world.sh("git dual answer WP-1 'Use UTC' && git dual run");
    assert_holds(&world.read("../out/prompt"), "Use UTC");
}

#[test]
fn an_answer_to_landed_work_is_refused() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.dual("run --land").expect(0);
    let brief = world.read("packets/WP-1/brief.md");
    world.dual("answer WP-1 'Use UTC'").expect(2).says("git dual revert WP-1");
    assert_eq!(world.read("packets/WP-1/brief.md"), brief);
}

#[test]
fn a_reopened_package_starts_from_the_moved_target() {
    let world = World::new();
    world.hand_off(GOOD_EDIT);
    world.sh("git dual verify && echo theirs > README && git commit -qam Theirs");
    world.sh("git dual reopen WP-1 --why 'Catch up' && git dual handoff WP-1");
    assert_eq!(world.read(world.worktree("WP-1").join("README")), "theirs\n");
}

#[test]
fn seals_that_conflict_are_named() {
    let world = World::new();
    world.agent("echo x > src/$GIT_DUAL_PACKAGE; echo $GIT_DUAL_PACKAGE > README");
    world.plan(&["scope: [src/WP-1], allow: [out-of-scope]", "scope: [src/WP-2], allow: [out-of-scope]"]);
    world.dual("run -j 1").expect(0).says("the seals of WP-2 and WP-1 conflict in README");
    assert_holds(world.show("WP-2")["reason"].as_str().unwrap(), "conflicts with that of WP-1");
}

#[test]
fn the_hint_for_a_target_that_has_gone_works() {
    for removal in ["git switch -q main && git branch -d plans", "git branch -m plans renamed"] {
        let world = World::new();
        world.sh("git switch -qc plans");
        world.plan(&["scope: [src]"]);
        world.sh(removal);
        world.dual("run").expect(1).says("its target, the branch plans, has gone");
        world.dual("plan").expect(0);
        world.sh(&next(&world));
        world.dual("run --land").expect(0);
        assert_eq!(world.read("src/value"), "good\n", "after {removal}");
    }
}

#[test]
fn status_answers_while_a_landing_is_suspended() {
    let world = World::new();
    world.hand_off(GOOD_EDIT);
    world.dual("verify").expect(0);
    world.write(".git/info/attributes", "value filter=slow\n");
    let filter = format!(": > \"$OUT/landing\"; {}; cat", until("[ -e \"$OUT/go\" ]"));
    world.sh(&format!("git config filter.slow.smudge {}", shell_words::quote(&filter)));
    let mut landing = world.start("land");
    world.wait_for("landing");
    let pid = Pid::from_child(&landing);
    kill_process(pid, Signal::STOP).unwrap();
    let status = world.try_sh("timeout 60 git dual status");
    kill_process(pid, Signal::CONT).unwrap();
    world.write("../out/go", "");
    assert!(landing.wait().unwrap().success());
    status.expect(0).says("not landed");
}

#[test]
fn a_dependency_that_landed_before_a_rename_is_not_applied_again() {
    let world = World::new();
    world.agent("ls src > \"$OUT/seen\"; echo x > src/$GIT_DUAL_PACKAGE");
    world.plan(&["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: [WP-1]"]);
    world.sh("git dual run WP-1 --land && git rm -q src/WP-1 && git commit -qm Drop && git branch -m trunk");
    world.sh("git dual reopen WP-2 && git dual run");
    assert_eq!(world.read("../out/seen"), "value\n");
}

#[test]
fn a_persons_rejection_outlasts_a_moved_base() {
    let world = World::new();
    world.hand_off(GOOD_EDIT);
    world.dual("verify").expect(0);
    world.dual("review WP-1 --by Ann --reject --why No").expect(1);
    world.sh("echo theirs > README && git commit -qam Theirs && git dual block 1 --why later && git dual reopen 1");
    world.dual("run").expect(1).says("Ann rejects this");
}

#[test]
fn a_bare_verify_leaves_work_whose_brief_the_agent_has_not_heard() {
    let world = World::new();
    world.hand_off(GOOD_EDIT);
    world.sh("sed -i 's/It works./It works in UTC./' packets/WP-1/brief.md");
    world.dual("verify").expect(2).says("git dual handoff WP-1");
}

#[test]
fn a_run_offers_no_step_to_a_package_that_waits_for_a_cancelled_one() {
    let world = World::new();
    world.agent("echo x > src/$GIT_DUAL_PACKAGE");
    world.plan(&["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: [WP-1]"]);
    world.sh("git dual run && git dual cancel WP-1");
    assert!(!world.dual("run").expect(1).says("which is cancelled").stdout.contains("git dual verify WP-2"));
}
