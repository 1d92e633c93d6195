//! `audit`, in the repository that sealed and in a clone.

use crate::squashes::{MOVE, clone_main, edit_receipt, grown, rebased_there_and_back, sealed, squash, stacked};
use crate::world::{OWN_FILE, World, assert_holds};

fn landed() -> World {
    let world = World::new();
    world.agent("echo good > src/value; echo x > stray");
    world.plan(&["scope: [src], allow: [out-of-scope], checks: ['test -e stray']"]);
    world.sh("git tag start && git dual run --land");
    world
}

#[track_caller]
pub fn statuses(world: &World, arguments: &str, code: i32) -> String {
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
fn a_clone_fetches_the_receipts_by_itself() {
    let world = landed();
    world.sh("git clone -q . ../clone && cd ../clone && git switch -q --detach && git dual audit start..HEAD");
}

#[test]
fn a_remote_that_cannot_be_reached_is_a_warning() {
    let world = landed();
    world.sh("git remote add origin ../gone && git commit -q --allow-empty -m Mine");
    world.dual("audit start..HEAD --allow-unsealed").expect(0).says("the receipts of origin were not fetched");
}

#[test]
fn a_squash_with_the_verified_tree_and_base_is_verified() {
    let world = stacked();
    world.sh(&squash("dual/WP-2"));
    assert_eq!(statuses(&world, "", 0), "verified");
    world.dual("audit start..HEAD").says("by the receipt of WP-1").says("by the receipt of WP-2");
}

#[test]
fn a_verified_tree_on_another_base_is_not_verified() {
    let world = sealed();
    world.sh(&format!("{MOVE} && git tag -f start && git read-tree -um dual/WP-1 && git commit -qm Back"));
    assert_eq!(statuses(&world, "", 1), "unsealed");
}

#[test]
fn on_a_moved_target_each_method_gives_the_same_change() {
    let world = sealed();
    world.sh(&format!("{MOVE} && git tag -f start"));
    for (method, expected) in [
        (&*squash("dual/WP-1"), "same-change"),
        ("git cherry-pick dual/WP-1", "same-change"),
        ("git merge -q --no-edit dual/WP-1", "verified same-change"),
    ] {
        world.sh(&format!("git reset -q --hard start && {method}"));
        assert_eq!(statuses(&world, "", 0), expected, "after {method}");
    }
    world.dual("audit start..HEAD").says("same change, untested tree").says("1 of them with an untested tree");
}

#[test]
fn a_clone_without_the_seal_knows_the_same_change() {
    let world = sealed();
    world.sh(&format!("{MOVE} && {}", squash("dual/WP-1")));
    clone_main(&world);
    world.try_sh("cd ../mate && git dual audit HEAD~2..HEAD~1").expect(0).says("same change, untested tree");
}

#[test]
fn a_rerun_verifies_the_same_change_for_good() {
    for method in [&*squash("dual/WP-1"), "git merge -q --no-edit dual/WP-1"] {
        let world = sealed();
        world.sh(&format!("{MOVE} && git tag -f start && {method}"));
        let verified = statuses(&world, "--rerun", 0);
        assert!(verified.split(' ').all(|status| status == "verified"), "{verified}");
        assert_eq!(statuses(&world, "", 0), verified);
    }
}

#[test]
fn a_rerun_of_a_squash_runs_the_seals_checks() {
    let world = World::new();
    world.plan(&["scope: [src], checks: ['test -e README']"]);
    world.sh(&format!(
        "git dual run && git rm -q README && git commit -qm Gone && git tag start && {}",
        squash("dual/WP-1")
    ));
    let ran = world.dual("audit start..HEAD --rerun --json");
    assert_holds(&ran.json()["commits"][0]["rerun"].to_string(), "test -e README");
}

#[test]
fn a_failed_rerun_verifies_nothing() {
    let world = sealed();
    world.sh("echo '! grep -q good src/value' >> test.sh && git commit -qam Moved && git tag -f start");
    world.sh(&squash("dual/WP-1"));
    assert_eq!(statuses(&world, "--rerun", 1), "same-change");
    assert_eq!(statuses(&world, "", 0), "same-change");
}

#[test]
fn a_merge_with_a_verified_tree_is_verified() {
    let world = sealed();
    world.sh("git merge -q --no-ff --no-edit dual/WP-1");
    assert_eq!(statuses(&world, "", 0), "verified verified");
}

#[test]
fn a_clean_merge_of_several_seals_passes() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan_separate(2);
    world.sh("git tag start && git dual run && git merge -q --no-ff --no-edit dual/WP-1 dual/WP-2");
    assert_eq!(statuses(&world, "", 0), "verified verified same-change");
}

#[test]
fn a_merge_with_a_change_of_its_own_fails() {
    let world = sealed();
    world.sh(&format!("{MOVE} && git tag -f start"));
    for evil in ["echo x > extra && git add extra", "git read-tree -u --reset dual/WP-1"] {
        world.sh("git reset -q --hard start && git merge -q --no-commit dual/WP-1");
        world.sh(&format!("{evil} && git commit -q --no-edit"));
        assert_eq!(statuses(&world, "--allow-unsealed", 1), "verified other-tree", "after {evil}");
    }
}

#[test]
fn the_head_of_a_grown_branch_covers_the_commits_below_it() {
    let world = grown();
    world.sh("git notes --ref=dual remove grown~1 && git merge -q grown");
    assert_eq!(statuses(&world, "", 0), "covered verified");
    world.dual("audit start..HEAD").says("it was not tested by itself");
}

#[test]
fn a_rebased_grown_branch_has_the_same_change() {
    let world = grown();
    world.sh(&format!("git notes --ref=dual remove grown~1 && {MOVE} && git tag -f start"));
    world.sh("git cherry-pick grown~1 grown");
    assert_eq!(statuses(&world, "", 0), "covered same-change");
}

#[test]
fn a_rebased_branch_may_come_back_to_its_first_tree() {
    let world = rebased_there_and_back();
    world.sh("git tag -f start moved");
    assert_eq!(statuses(&world, "", 0), "same-change covered same-change");
}

#[test]
fn a_note_cannot_choose_a_broken_baseline_for_a_rerun() {
    let world = sealed();
    world.sh("echo bad > src/value && git commit -qam Broken && git tag broken");
    world.sh("echo fine > src/value && git commit -qam Mended && git tag -f start");
    world.sh("echo bad > src/value && echo x > src/more && git add src && git commit -qm Again");
    for parents in ["-p start", "-p broken -p start"] {
        world.sh(&format!("git reset -q --hard $(git commit-tree {parents} -m Forged 'HEAD^{{tree}}')"));
        world.sh("git notes --ref=dual copy dual/WP-1 HEAD");
        edit_receipt(&world, "HEAD", |receipt| {
            receipt["tree"] = world.sh("git rev-parse HEAD^{tree}").into();
            receipt["base"] = world.sh("git rev-parse broken").into();
        });
        world.dual("audit start..HEAD --rerun").expect(1).says("value_is_good").says("the rerun failed");
    }
}
