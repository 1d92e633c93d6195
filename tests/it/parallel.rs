//! `run` with several packages at once.

use crate::stress;
use crate::world::{GOOD_EDIT, OWN_FILE, Ran, World, barrier, until};

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn eight_packages_start_at_once_and_leave_no_stray_branch() {
    let world = World::new();
    world.agent(&format!("{}; {OWN_FILE}", barrier("started", 8)));
    world.plan_separate(8);
    let ran = world.dual("run -j 8 --land").expect(0).says("8 done; 8 rounds in");
    assert!(!ran.stderr.contains('\x1b') && !ran.stderr.contains("outside-change"), "{}", ran.stderr);
    let branches: String = (1..=8).map(|number| format!("dual/WP-{number}\n")).collect();
    assert_eq!(world.sh("git branch --format='%(refname:short)'"), branches + "main");
    assert_eq!(world.sh("git rev-list --count --no-merges main; git rev-list --count --merges main"), "9\n0");
    world.dual("audit main~8..main").expect(0);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn no_more_run_at_once_than_jobs_and_gate_jobs_allow() {
    let world = World::new();
    let count = |name: &str| {
        format!(
            "mkdir -p \"$OUT/{name}\"; f=\"$OUT/{name}/$GIT_DUAL_PACKAGE\"; : > \"$f\"; ls \"$OUT/{name}\" | wc -l >> \"$OUT/{name}.seen\"; sleep 0.2; rm \"$f\""
        )
    };
    world.config("jobs = 2\ngate_jobs = 1");
    world.agent(&format!("{}; {}; {OWN_FILE}", barrier("pair", 2), count("agents")));
    world.write("../gate.sh", count("gates"));
    world.policy("", "lint = 'sh \"$OUT/../gate.sh\"'");
    world.plan_separate(5);
    world.dual("run").expect(0);
    assert_eq!(
        world.sh("cd \"$OUT\"; for seen in agents gates; do sort -n $seen.seen | tail -n 1 | tr -d ' '; done"),
        "2\n1"
    );
}

#[test]
fn two_gates_each_read_the_env_file_and_have_ports_of_their_own() {
    let world = World::new();
    world.write(".env", "MODE=test\n");
    world.write(".worktreeinclude", ".env\n");
    world.write(
        "../gate.sh",
        format!(
            "ls src/WP-* || exit 0; grep -q MODE .env && mkdir \"$OUT/port-$GIT_DUAL_PORT\" || exit 1; {}",
            barrier("gates", 2)
        ),
    );
    world.policy("", "lint = 'sh \"$OUT/../gate.sh\"'");
    world.agent(OWN_FILE);
    world.plan_separate(2);
    let ran = world.dual("run").expect(0);
    assert!(!ran.stderr.contains("failed"), "{}", ran.stderr);
    assert_eq!(world.sh("git log --all --format= --name-only -- .env"), "");
}

#[test]
fn a_blocked_package_holds_up_only_its_dependants_and_the_summary_says_what_to_do() {
    let world = World::new();
    world.config("guard = 'watch'");
    world.agent(&format!("if [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo bad > src/value; else {OWN_FILE}; fi"));
    world.plan(&["scope: [src]", "scope: [src/WP-2], depends_on: WP-1", "scope: [src/WP-3]"]);
    let ran = world.dual("run --land").expect(1).says("1 backlog, 1 done, 1 blocked; 3 rounds");
    ran.says("WP-2 waits for WP-1, which is blocked")
        .says("New in the friction log (3)")
        .says("To go on:\n  git dual reopen WP-1");
    assert_eq!(world.lanes(), "blocked backlog landed");
}

#[test]
fn overlapping_packages_take_turns_and_each_starts_with_the_last_ones_work() {
    let world = World::new();
    world.agent("echo $GIT_DUAL_PACKAGE >> src/new.txt");
    world.plan(&["scope: ['src/*.txt']", "scope: [src/new.txt]", "scope: ['src/**']"]);
    world.dual("plan").expect(0).says("WP-2  Task 2  (takes turns with WP-1");
    world.dual("run").expect(0);
    world.dual("land").expect(0);
    assert_eq!(world.read("src/new.txt"), "WP-1\nWP-2\nWP-3\n");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_rate_limit_pauses_the_run_and_costs_no_round() {
    let world = World::new();
    world.agent(&format!("if mkdir \"$OUT/once\"; then echo '429 too many requests' >&2; exit 1; fi; {GOOD_EDIT}"));
    world.plan(&["scope: [src]"]);
    let ran = world.dual("run --json").expect(0).says("trying again in 2.0 s").json();
    assert_eq!((&ran["packages"][0]["round"], &ran["summary"]["rounds"]), (&1.into(), &1.into()));
}

#[test]
fn the_budget_stops_a_package_before_another_round() {
    let world = World::new();
    let result = r#"{"type":"result","is_error":false,"result":"REPORT","total_cost_usd":3}"#
        .replace("REPORT", crate::adapters::FIELDS);
    world.script("../bin/claude", &format!("echo good > src/value; echo '{result}'"));
    world.write(".dual-brain/config.toml", "agent = 'claude'\nexamine = false\nbudget_usd = 2.5");
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0).says("$3.0000");
    world.sh("echo mine > src/value && git commit -qam Mine");
    world.dual("run --land").expect(1).says("it has cost $3.00, and budget_usd is 2.5");
    assert_eq!(world.show("WP-1")["round"], 1);
}

#[test]
fn blocking_a_running_package_stops_its_agent_and_keeps_its_work() {
    let world = World::new();
    let slow = format!("echo $$ > \"$OUT/pid\"; {}", until("[ -e \"$OUT/never\" ]"));
    world.agent(&format!("{OWN_FILE}; if [ $GIT_DUAL_PACKAGE = WP-1 ]; then {slow}; fi"));
    world.plan_separate(2);
    let run = world.start("run");
    world.wait_for("pid");
    world.dual("reopen WP-1").expect(2).says("it is in doing");
    assert!(world.is_running("pid"));
    world.dual("block WP-1 --why Later").expect(0);
    assert!(!world.is_running("pid"));
    Ran::from(run.wait_with_output().unwrap()).expect(1);
    assert_eq!((world.lanes(), world.sh("git show refs/dual/WP-1/1:src/WP-1")), ("blocked done".into(), "x".into()));
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn two_runs_share_a_plan() {
    let world = World::new();
    world.agent(&format!("{}; {OWN_FILE}", barrier("started", 2)));
    world.plan_separate(6);
    for run in [world.start("run -j 2 --land"), world.start("run -j 2 --land")] {
        Ran::from(run.wait_with_output().unwrap()).expect(0);
    }
    assert_eq!(world.sh("cat src/WP-* | wc -l | tr -d ' '; git rev-list --count main"), "6\n7");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_crowd_is_read_and_steered_by_a_second_process() {
    let commands = stress::crowd(32, 16);
    // One turn of the second process is at most four commands, and its first turn may come before any work.
    assert!(commands > 4, "the run ended after only {commands} commands of the second process");
}

#[test]
fn a_missing_agent_or_a_broken_brief_stops_only_its_own_package() {
    let world = World::new();
    world.config("guard = 'watch'");
    world.agent(&format!("echo '---' > \"$CHECKOUT/packets/WP-3/brief.md\"; {OWN_FILE}"));
    world.plan(&["scope: [src/WP-1], agent: codex", "scope: [src/WP-2]", "scope: [src/WP-3]", "scope: [src/WP-4]"]);
    world
        .dual("run -j 1 --land")
        .expect(3)
        .says("2 backlog, 2 done")
        .says("codex is not installed")
        .says("WP-3/brief.md:1");
}
