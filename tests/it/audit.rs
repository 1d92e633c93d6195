//! `audit`, in the repository that sealed and in a clone.

use crate::world::{World, assert_holds};

fn landed() -> World {
    let world = World::new();
    world.agent("echo good > src/value; echo x > stray");
    world.plan(&["scope: [src], allow: [out-of-scope], checks: ['test -e stray']"]);
    world.sh("git tag start && git dual run --land");
    world
}

fn statuses(world: &World, arguments: &str, code: i32) -> String {
    let commits = world.dual(&format!("audit start..HEAD --json {arguments}")).expect(code).json()["commits"].clone();
    commits.as_array().unwrap().iter().map(|commit| commit["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn it_names_receipts_waivers_and_commits_that_have_none() {
    let world = landed();
    world.dual("audit start..HEAD").expect(0).says("verified").says("waived out-of-scope in stray, by brief");
    world.sh("git commit -q --allow-empty -m Mine");
    assert_eq!(statuses(&world, "", 1), "verified unsealed");
    statuses(&world, "--allow-unsealed", 0);
    world.dual("audit start").expect(2).says("not a range");
}

#[test]
fn an_amended_seal_is_caught_with_or_without_its_receipt() {
    let world = landed();
    world.sh("echo bad > src/value && git commit -qa --amend --no-edit");
    assert_eq!(statuses(&world, "--allow-unsealed", 1), "other-tree");
    world.sh("git notes --ref=dual copy dual/WP-1 HEAD");
    assert_eq!(statuses(&world, "--allow-unsealed", 1), "other-tree");
    world.sh("git notes --ref=dual add -f -m Trust HEAD");
    assert_eq!(statuses(&world, "", 1), "bad-receipt");
}

#[test]
fn a_rerun_catches_a_forged_receipt_and_runs_none_of_its_commands() {
    let world = landed();
    world.policy("", "lint = 'echo old.py:1: debt; false'\nweb = { run = 'false', paths = ['web'] }");
    world.dual("audit start..HEAD --rerun").expect(0).says("check `test -e stray` passed").says("the rerun passed");
    world.sh("echo bad > src/value && git commit -qam Forged");
    let forged =
        r#"{"schema": 1, "package": "WP-9", "tree": "TREE", "commands": [{"role": "check", "command": "touch ran"}]}"#;
    world.write("../forged", forged.replace("TREE", &world.sh("git rev-parse HEAD^{tree}")));
    world.sh("git notes --ref=dual add -F ../forged HEAD");
    assert_eq!(statuses(&world, "", 0), "verified verified");
    world.dual("audit start..HEAD --rerun").expect(1).says("value_is_good").says("does not run again");
}

#[test]
fn the_printed_fetch_brings_receipts_into_a_clone() {
    let world = landed();
    let ran = world
        .try_sh("git clone -q . ../clone && cd ../clone && git switch -q --detach && git dual audit start..HEAD")
        .expect(1);
    let fetch = ran.stderr.split("next: ").nth(1).unwrap().split("  ").next().unwrap();
    assert_holds(&world.sh(&format!("cd ../clone && {fetch} && git dual audit start..HEAD")), "1 of 1 commit passed");
}
