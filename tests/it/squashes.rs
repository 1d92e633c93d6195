//! Packages that were merged outside the tool, with or without their trailers.

use serde_json::Value;

use crate::world::{OWN_FILE, World};

pub const MOVE: &str = "echo moved >> README && git commit -qam Moved";
/// Moves the lines of `README`, which [`in_readme`] changes too.
const MOVE_IN_THE_FILE: &str = "sed -i '1s/^/zero\\\n/' README && git commit -qam Moved";

pub fn squash(branch: &str) -> String {
    format!("git merge -q --squash {branch} && git commit -qm 'Squashed (#12)'")
}

/// WP-1 is sealed on the commit `start`.
pub fn sealed() -> World {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.sh("git tag start && git dual run");
    world
}

/// As [`sealed`], and WP-2 is sealed on top of WP-1.
pub fn stacked() -> World {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: [WP-1]"]);
    world.sh("git tag start && git dual run");
    world
}

/// As [`sealed`], and the branch `grown` has the first seal and a teammate's commit, with a receipt for both.
pub fn grown() -> World {
    let world = sealed();
    world.sh("git branch grown dual/WP-1");
    world.agent("echo theirs > src/more");
    world.sh("git dual reopen WP-1 --why More && git dual run");
    world.sh("git branch -f grown $(git commit-tree -p grown -m Theirs 'dual/WP-1^{tree}')");
    world.sh("git notes --ref=dual copy dual/WP-1 grown");
    world
}

fn in_readme() -> World {
    let world = World::new();
    world.agent("sed -i 's/five/FIVE/' README");
    world.plan(&["scope: [README]"]);
    world.sh("git tag start && git dual run");
    world
}

/// `README` has the same three lines twice. WP-1 changes the first `x`, and then the target moves in that file.
pub fn with_twin_lines(world: &World) {
    world.sh("printf 'top\\n1\\na\\nx\\nb\\n2\\na\\nx\\nb\\n3\\n' > README && git commit -qam Twins");
    world.agent("sed -i '4s/x/y/' README");
    world.plan(&["scope: [README]"]);
    world.sh(&format!("git dual run && {MOVE}"));
}

pub const EDIT_THE_TWIN: &str = "sed -i '8s/x/y/' README && git commit -qam Elsewhere";

/// Fetches from a remote a receipt for `HEAD`, which is WP-1's with the tree of `HEAD` and with this edit.
fn fetch_forged(world: &World, edit: impl FnOnce(&mut Value)) {
    let mut receipt: Value = serde_json::from_str(&world.sh("git notes --ref=dual show dual/WP-1")).unwrap();
    receipt["tree"] = world.sh("git rev-parse HEAD^{tree}").into();
    edit(&mut receipt);
    world.write("../receipt", receipt.to_string());
    world.sh("git clone -q . ../fork && git -C ../fork notes --ref=dual add -F ../receipt HEAD");
    world.sh("git remote add fork ../fork && git dual audit HEAD~1..HEAD");
}

pub fn edit_receipt(world: &World, commit: &str, edit: impl FnOnce(&mut Value)) {
    let mut receipt = serde_json::from_str(&world.sh(&format!("git notes --ref=dual show {commit}"))).unwrap();
    edit(&mut receipt);
    world.write("../receipt", receipt.to_string());
    world.sh(&format!("git notes --ref=dual add -f -F ../receipt {commit}"));
}

pub fn make_old(world: &World, commit: &str) {
    edit_receipt(world, commit, |receipt| drop(receipt.as_object_mut().unwrap().remove("changes").unwrap()));
}

/// A clone that has the briefs and `main`, but no seal's objects and no receipts.
pub fn clone_main(world: &World) {
    world.sh("git add packets .verify .dual-brain && git commit -qm Briefs");
    world.sh("git clone -q --no-local --single-branch . ../mate");
}

fn landed_in_the_clone(world: &World) -> Value {
    let status = world.try_sh("cd ../mate && git dual status --json").expect(0).json();
    status["packages"].as_array().unwrap().iter().map(|package| package["landed"].clone()).collect()
}

const FETCH: &str = "git -C ../mate fetch -q origin refs/notes/dual:refs/notes/dual";

#[test]
fn a_squash_lands_the_package() {
    let world = sealed();
    world.sh(&squash("dual/WP-1"));
    assert_eq!(world.lanes(), "landed");
}

#[test]
fn a_squash_onto_moved_lines_lands_the_package() {
    for before in ["true", "git dual status"] {
        let world = in_readme();
        world.sh(&format!("{MOVE_IN_THE_FILE} && {before} && {}", squash("dual/WP-1")));
        assert_eq!(world.lanes(), "landed", "after {before}");
    }
}

#[test]
fn another_change_to_the_same_file_lands_nothing() {
    let world = in_readme();
    world.sh(&format!("{MOVE_IN_THE_FILE} && sed -i 's/five/FIVE /' README && git commit -qam Alike"));
    assert_eq!(world.lanes(), "done");
}

#[test]
fn the_same_change_before_the_base_lands_nothing() {
    let world = World::new();
    world.sh("echo good > src/value && git commit -qam Good && git revert --no-edit HEAD");
    world.sh(MOVE);
    world.plan(&["scope: [src]"]);
    world.sh("git dual run && git commit -q --allow-empty -m Empty && git revert --no-edit HEAD~1");
    assert_eq!(world.lanes(), "done");
}

#[test]
fn a_squash_of_a_chain_lands_all_of_it() {
    for before in ["true", MOVE] {
        let world = stacked();
        world.sh(&format!("{before} && {}", squash("dual/WP-2")));
        assert_eq!(world.lanes(), "landed landed", "after {before}");
    }
}

#[test]
fn stacked_seals_land_one_squash_at_a_time() {
    let world = stacked();
    world.sh(&format!("{MOVE} && {}", squash("dual/WP-1")));
    assert_eq!(world.lanes(), "landed done");
    world.sh(&squash("dual/WP-2"));
    assert_eq!(world.lanes(), "landed landed");
}

#[test]
fn one_squash_does_not_land_two_seals_with_the_same_change() {
    let world = World::new();
    world.agent("echo again >> README");
    world.plan(&["scope: [README]", "scope: [README], depends_on: [WP-1]"]);
    world.sh(&format!("git dual run && {MOVE_IN_THE_FILE} && {}", squash("dual/WP-1")));
    assert_eq!(world.lanes(), "landed done");
}

#[test]
fn an_old_receipt_goes_by_its_objects() {
    let world = stacked();
    make_old(&world, "dual/WP-1");
    make_old(&world, "dual/WP-2");
    world.sh(&format!("{MOVE} && {}", squash("dual/WP-2")));
    assert_eq!(world.lanes(), "landed landed");
}

#[test]
fn receipts_that_arrive_after_the_search_count_without_their_objects() {
    let world = stacked();
    world.sh(&format!("{MOVE} && {}", squash("dual/WP-2")));
    clone_main(&world);
    world.sh("cd ../mate && git dual plan");
    assert_eq!(landed_in_the_clone(&world), serde_json::json!([false, false]));
    world.sh(FETCH);
    assert_eq!(landed_in_the_clone(&world), serde_json::json!([true, true]));
}

#[test]
fn a_revert_of_a_squash_takes_the_package_out() {
    for after in ["true", "GIT_COMMITTER_DATE=2001-01-01T00:00 git rebase -q --force-rebase HEAD~2"] {
        let world = sealed();
        world.sh(&format!("{MOVE} && {} && git revert --no-edit HEAD && {after}", squash("dual/WP-1")));
        assert_eq!(world.lanes(), "cancelled", "after {after}");
    }
}

#[test]
fn a_side_branch_that_had_merged_the_package_does_not_undo_its_revert() {
    let world = sealed();
    world.sh(&squash("dual/WP-1"));
    world.sh(&format!("git switch -qc side start && {MOVE} && git merge -q --no-edit main && git switch -q main"));
    world.sh("git revert --no-edit HEAD && git merge -q --no-edit side");
    assert_eq!(world.lanes(), "cancelled");
}

#[test]
fn a_note_cannot_put_an_option_before_git() {
    let world = sealed();
    edit_receipt(&world, "dual/WP-1", |receipt| receipt["base"] = "--all".into());
    world.sh(&squash("dual/WP-1"));
    assert_eq!(world.lanes(), "done");
}

#[test]
fn a_search_starts_no_git_for_each_commit() {
    let count_after = |commits: u32| {
        let world = sealed();
        world.sh(&format!("for n in $(seq {commits}); do echo $n > src/value; git commit -qam $n; done"));
        world.dual("status --verbose").expect(0).stderr.matches(" ran ").count()
    };
    assert_eq!(count_after(12), count_after(2));
}

#[test]
fn revert_undoes_a_whole_grown_branch_however_it_was_merged() {
    for method in [&*squash("grown"), "git merge -q --no-edit grown", "git cherry-pick grown~1 grown"] {
        let world = grown();
        let before = world.sh(&format!("{MOVE} && git rev-parse HEAD^{{tree}}"));
        world.sh(&format!("{method} && git dual revert WP-1"));
        assert_eq!(world.sh("git rev-parse HEAD^{tree}"), before, "after {method}");
        assert_eq!(world.lanes(), "cancelled", "after {method}");
    }
}

#[test]
fn revert_refuses_a_squash_of_several() {
    let world = stacked();
    world.sh(&squash("dual/WP-2"));
    world.dual("revert WP-2").expect(2).says("holds other work too");
}

#[test]
fn the_digest_of_a_grown_branch_has_its_whole_change() {
    let world = grown();
    world.sh("git merge -q grown");
    assert_eq!(world.dual("digest --json").expect(0).json()["packages"][0]["lines_changed"], 3);
}

#[test]
fn a_teammates_digest_finds_the_receipt_of_a_squash() {
    let world = sealed();
    world.sh("git clone -q --no-local --single-branch . ../mate && git -C ../mate dual digest");
    world.sh("git dual reopen WP-1 --why More");
    world.agent("echo better > src/value");
    world.sh(&format!("git dual run && {MOVE} && {} && git -C ../mate fetch -q", squash("dual/WP-1")));
    let digest = world.try_sh("cd ../mate && git dual digest --json").expect(0).json();
    let told = ["id", "title", "state", "lines_changed"].map(|field| digest["packages"][0][field].to_string());
    assert_eq!(told.join(" "), r#""WP-1" "Task 1" "landed" 2"#);
}

#[test]
fn a_partial_clone_knows_a_squash() {
    let world = sealed();
    world.sh(&format!("{MOVE} && {} && git config uploadpack.allowFilter true", squash("dual/WP-1")));
    world.sh("git clone -q --no-local --single-branch --filter=blob:none . ../mate");
    world.try_sh("cd ../mate && git dual audit HEAD~1..HEAD").expect(0).says("same change, untested tree");
}

#[test]
fn the_same_lines_at_another_place_land_nothing() {
    let world = World::new();
    with_twin_lines(&world);
    world.sh(EDIT_THE_TWIN);
    assert_eq!(world.lanes(), "done");
    world.sh(&squash("dual/WP-1"));
    assert_eq!(world.lanes(), "landed");
}

#[test]
fn a_fetched_note_does_not_land_what_this_clone_sealed() {
    let world = sealed();
    world.sh(MOVE);
    fetch_forged(&world, |_| {});
    assert_eq!(world.lanes(), "done");
}

/// `../mate` has WP-1's brief, has never run it, and has pulled `main` and fetched the receipts.
fn a_teammate_pulls(world: &World) {
    world.sh("cd ../mate && git pull -q && (git dual audit HEAD~2..HEAD || true)");
}

/// WP-1 is sealed and not landed. A copy of its receipt calls a change of `README` its work.
fn with_a_false_note() -> World {
    let world = sealed();
    clone_main(&world);
    world.sh(&format!("git -C ../mate dual plan && {MOVE} && git notes --ref=dual copy dual/WP-1 HEAD"));
    edit_receipt(&world, "HEAD", |receipt| receipt["tree"] = world.sh("git rev-parse HEAD^{tree}").into());
    world
}

#[test]
fn a_fetched_note_does_not_land_what_this_clone_has_only_planned() {
    let world = with_a_false_note();
    a_teammate_pulls(&world);
    world.sh("git -C ../mate notes --ref=dual show HEAD");
    assert_eq!(landed_in_the_clone(&world), serde_json::json!([false]));
}

#[test]
fn a_false_note_does_not_hide_a_teammates_squash() {
    let world = with_a_false_note();
    world.sh(&squash("dual/WP-1"));
    a_teammate_pulls(&world);
    world.sh("cd ../mate && git revert --no-edit HEAD~1");
    assert_eq!(landed_in_the_clone(&world), serde_json::json!([true]));
}

#[test]
fn a_fetched_note_does_not_land_the_seal_that_it_names_as_its_base() {
    let world = sealed();
    world.sh(MOVE);
    fetch_forged(&world, |receipt| {
        receipt["uid"] = "another".into();
        receipt["base"] = world.sh("git rev-parse dual/WP-1").into();
        receipt["changes"][0]["base_tree"] = world.sh("git rev-parse 'dual/WP-1^{tree}'").into();
    });
    assert_eq!(world.lanes(), "done");
}

#[test]
fn a_teammates_squash_lands_the_seal_that_their_work_stood_on() {
    let world = stacked();
    world.sh("git clone -q . ../fork && git remote add fork ../fork");
    world.sh("git notes --ref=dual show dual/WP-2 | git -C ../fork notes --ref=dual add -F - origin/dual/WP-2");
    world.sh(&format!("git notes --ref=dual remove dual/WP-2 && {}", squash("dual/WP-2")));
    world.dual("audit start..HEAD").expect(0);
    assert_eq!(world.lanes(), "landed landed");
}

#[test]
fn a_fetched_note_does_not_widen_a_revert() {
    let world = sealed();
    world.sh(&format!("git dual land && {MOVE}"));
    fetch_forged(&world, |_| {});
    world.dual("revert WP-1").expect(0);
    assert_eq!(world.sh("git diff --name-only start HEAD"), "README");
}

#[test]
fn a_note_that_names_no_tree_stops_nothing() {
    for name in ["1".repeat(40).as_str(), "start", "start:README"] {
        let world = stacked();
        let id = world.sh(&format!("git rev-parse {name}"));
        make_old(&world, "dual/WP-2");
        edit_receipt(&world, "dual/WP-1", |receipt| receipt["changes"][0]["base_tree"] = id.into());
        world.sh(MOVE);
        assert_eq!(world.lanes(), "done done", "with {name}");
        world.dual("audit start..HEAD --allow-unsealed").expect(0);
    }
}

#[test]
fn revert_refuses_a_branch_that_another_package_was_merged_into() {
    for method in ["git merge -q both", &*squash("both")] {
        let world = World::new();
        world.agent(OWN_FILE);
        world.plan_separate(2);
        world.sh("git dual run && git switch -qc both dual/WP-1 && git merge -q --no-edit dual/WP-2");
        world.sh("git notes --ref=dual copy dual/WP-1 both && git switch -q main");
        edit_receipt(&world, "both", |receipt| receipt["tree"] = world.sh("git rev-parse 'both^{tree}'").into());
        world.sh(method);
        world.dual("revert WP-1").expect(2).says("holds other work too");
    }
}

#[test]
fn revert_passes_over_the_commit_of_a_package_that_had_landed_by_a_squash() {
    let world = stacked();
    world.sh(&format!("{} && git tag squashed", squash("dual/WP-1")));
    world.sh("git tag head $(git commit-tree -p dual/WP-2 -p main -m Joined 'dual/WP-2^{tree}')");
    world.sh("git notes --ref=dual copy dual/WP-2 head");
    edit_receipt(&world, "head", |receipt| receipt["base"] = world.sh("git rev-parse squashed").into());
    world.sh("git merge -q head && git dual revert WP-2");
    assert_eq!(world.sh("git diff --name-only squashed HEAD"), "");
}

/// The target has moved to the tag `moved`, and has three rebased seals of WP-1. The last has the tree of the first.
pub fn rebased_there_and_back() -> World {
    let world = sealed();
    world.sh(&format!("{MOVE} && git tag moved && git cherry-pick dual/WP-1"));
    world.sh("echo more > src/more && git add src && git commit -qC dual/WP-1");
    world.sh("git rm -q src/more && git commit -qC dual/WP-1");
    world
}

#[test]
fn revert_undoes_a_rebased_branch_that_came_back_to_its_first_tree() {
    let world = rebased_there_and_back();
    world.dual("revert WP-1").expect(0);
    assert_eq!(world.sh("git diff --name-only moved HEAD"), "");
}

#[test]
fn revert_refuses_to_undo_only_the_last_part() {
    let world = sealed();
    world.sh(&format!("git cherry-pick dual/WP-1 && {MOVE}"));
    world.sh("echo more > src/more && git add src && git commit -qC dual/WP-1");
    world.dual("revert WP-1").expect(2).says("landed in parts");
}

#[test]
fn a_grown_branch_is_landed_until_its_first_seal_is_reverted() {
    for method in ["git merge -q grown".into(), format!("{MOVE} && git cherry-pick grown~1 grown")] {
        let world = grown();
        world.sh(&format!("{method} && git revert --no-edit HEAD"));
        assert_eq!(world.lanes(), "landed", "after {method}");
        world.sh("git revert --no-edit HEAD~2");
        assert_eq!(world.lanes(), "cancelled", "after {method}");
    }
}

#[test]
fn after_a_squash_show_leads_to_the_commit_that_has_the_receipt() {
    let world = sealed();
    world.sh(&squash("dual/WP-1"));
    let shown = world.dual("show WP-1").expect(0).says("landed on main").stdout;
    let command = shown.lines().find_map(|line| line.strip_prefix("receipt")).unwrap();
    assert!(world.sh(command).contains("WP-1"));
}
