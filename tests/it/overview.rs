//! `git dual` with no command, and `-h`: each leads a new user to the next step.

use crate::world::{OWN_FILE, World, assert_holds, until};

/// The command after `next:`, without the remark in brackets.
fn next_step(world: &World) -> String {
    let ran = world.dual("").expect(0);
    let line = ran.stderr.lines().find_map(|line| line.strip_prefix("next: ")).unwrap();
    line.split("    (").next().unwrap().to_owned()
}

#[test]
fn outside_a_repository_it_leads_to_the_demo() {
    let world = World::empty();
    assert_eq!(next_step(&world), "git dual demo");
    assert_eq!(world.dual("--json").expect(2).json()["error"]["kind"], "not-a-repository");
}

#[test]
fn a_new_repository_is_led_to_init_and_left_unchanged() {
    let world = World::empty();
    world.sh("git init -q && git commit -q --allow-empty -m Start");
    assert_eq!(next_step(&world), "git dual init");
    assert_eq!(world.sh("git status --porcelain --ignored"), "");
}

#[test]
fn a_broken_policy_is_named_and_not_taken_for_a_missing_one() {
    let world = World::new();
    world.policy("timeout_second = 5", "");
    world.dual("").expect(2).says("timeout_second");
}

#[test]
fn its_steps_lead_from_a_plan_to_the_landing() {
    let world = World::new();
    assert_holds(&next_step(&world), "git dual plan --goal");
    world.plan(&["scope: [src]"]);
    world.dual("").says("1 package: 1 in the backlog.");

    world.sh(&next_step(&world));
    world.dual("").says("1 package: 1 sealed.").says("then `git dual land`");

    world.dual("land").expect(0);
    world.dual("").says("1 package: 1 landed.");
    assert_eq!(world.dual("--json").json(), world.dual("status --json").json());
}

#[test]
fn what_waits_for_the_user_comes_first_in_a_long_plan() {
    let world = World::new();
    world.plan_separate(12);
    world.dual("block WP-12 --why Later").expect(0);
    let shown = world.dual("").says("12 packages: 1 blocked, 11 in the backlog.").says("and 2 more");
    assert!(shown.stdout.lines().nth(2).unwrap().starts_with("WP-12"), "{}", shown.stdout);
    assert_holds(&next_step(&world), "git dual reopen WP-12");
    world.dual("status").says("next: git dual reopen WP-12");
}

#[test]
fn nobody_is_told_to_land_during_a_landing() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan_separate(2);
    world.sh("git dual run");
    world.script(".git/hooks/pre-commit", &format!(": > \"$OUT/held\"; {}", until("[ -e \"$OUT/go\" ]")));
    let landing = world.start("land");
    world.wait_for("held");

    let next = next_step(&world);
    let digest = world.dual("digest").expect(0);
    world.write("../out/go", "");
    landing.wait_with_output().unwrap();
    assert_eq!(next, "git dual board");
    assert!(!digest.stderr.contains("git dual land"), "{}", digest.stderr);
}

#[test]
fn the_short_help_starts_with_the_everyday_commands_and_names_all() {
    let world = World::empty();
    let short = world.sh("git dual -h");
    let commands = |help: &str| -> Vec<String> {
        let listed = help.lines().take_while(|line| *line != "Options:");
        let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
    };
    assert_eq!(commands(&short)[..3], ["plan", "run", "status"]);

    let long = world.sh("git dual help");
    assert!(short.lines().count() < long.lines().count());
    let words: Vec<_> = short.split([' ', ',', '\n']).collect();
    for name in commands(&long) {
        assert!(words.contains(&name.as_str()), "{name} is not in:\n{short}");
    }
}
