//! How `submit` and `audit` carry receipts between clones.

use crate::world::{OWN_FILE, World, assert_holds};

const HUB: &str = "git -C ../hub.git -c user.name=Mate";
/// The commit has no receipt, so this always fetches.
const FETCH: &str = "git commit -q --allow-empty -m Mine && git dual audit HEAD~1..HEAD --allow-unsealed";

/// WP-1 and WP-2 are sealed, and `../hub.git` is the remote.
fn sealed() -> World {
    let world = World::new();
    world.agent(OWN_FILE);
    world.sh("git init -q --bare ../hub.git && git remote add origin ../hub.git && git push -qu origin main");
    world.plan_separate(2);
    world.sh("git tag start && git push -q origin start && git dual run");
    world
}

fn on_the_hub(world: &World, command: &str) -> String {
    world.sh(&format!("{HUB} notes --ref=dual {command}"))
}

fn note(world: &World, commit: &str) -> String {
    world.sh(&format!("git notes --ref=dual show {commit}"))
}

#[test]
fn no_other_receipt_leaves_the_clone_even_as_history() {
    let world = sealed();
    world.dual("submit WP-2").expect(0);
    let private = world.sh("git notes --ref=dual list dual/WP-1");
    world.try_sh(&format!("{HUB} cat-file -e {private}")).expect(1);
}

#[test]
fn a_changed_receipt_replaces_the_remotes() {
    let world = sealed();
    world.sh("git dual submit WP-1 && git dual review WP-1 --by Ben --approve && git dual submit WP-1");
    assert_holds(&on_the_hub(&world, "show dual/WP-1"), r#""reviewer": "Ben""#);
}

#[test]
fn a_push_that_loses_a_race_keeps_both_receipts() {
    let world = sealed();
    // Another clone gets in between the server's look at the ref and its update.
    world.script(
        "../hub.git/hooks/update",
        "[ $1 = refs/notes/dual ] && mkdir raced || exit 0\ngit notes --ref=dual add -m theirs start",
    );
    world.dual("submit WP-1").expect(0);
    assert_eq!(on_the_hub(&world, "show start"), "theirs");
    assert_eq!(on_the_hub(&world, "show dual/WP-1"), note(&world, "dual/WP-1"));
}

#[test]
fn a_server_that_refuses_receipts_is_an_error() {
    let world = sealed();
    world.script("../hub.git/hooks/update", "[ $1 != refs/notes/dual ]");
    world.dual("submit WP-1").expect(3).says("refs/notes/dual");
}

#[test]
fn a_fetch_adds_theirs_and_changes_none_of_ours() {
    let world = sealed();
    let ours = note(&world, "dual/WP-1");
    world.sh(&format!("git dual submit WP-1 && {FETCH}"));
    on_the_hub(&world, "add -f -m forged dual/WP-1");
    on_the_hub(&world, "add -m theirs start");
    world.sh(FETCH);
    assert_eq!([note(&world, "dual/WP-1"), note(&world, "start")], [ours, "theirs".into()]);
}

#[test]
fn a_fetched_receipt_follows_its_author() {
    let world = sealed();
    for text in ["sealed", "reviewed"] {
        on_the_hub(&world, &format!("add -f -m {text} start"));
        world.sh(FETCH);
        assert_eq!(note(&world, "start"), text);
    }
}

#[test]
fn a_fetched_note_does_not_make_the_users_commit_a_seal() {
    let world = sealed();
    world.sh("git dual reopen WP-1 --why More && git branch -f dual/WP-1 start");
    on_the_hub(&world, "add -m theirs start");
    world.sh(FETCH);
    world.dual("run WP-1").expect(3).says("holds a commit that is not a seal");
}

#[test]
fn after_a_fetch_a_plain_push_of_the_notes_goes_through() {
    let world = sealed();
    on_the_hub(&world, "add -m theirs start");
    world.sh(&format!("{FETCH} && git push -q origin refs/notes/dual"));
    assert_eq!(on_the_hub(&world, "list").lines().count(), 3);
}

#[test]
fn a_push_does_not_move_the_local_notes_whatever_the_refspec() {
    for refspec in ["+refs/notes/*:refs/notes/*", "refs/notes/dual:refs/notes/dual"] {
        let world = sealed();
        let before = world.sh("git rev-parse refs/notes/dual");
        world.sh(&format!("git config --add remote.origin.fetch '{refspec}' && git dual submit WP-1"));
        assert_eq!(world.sh("git rev-parse refs/notes/dual"), before, "with {refspec}");
    }
}

fn add_remote_with_a_note(world: &World, name: &str, text: &str) {
    world.sh(&format!("git clone -q --bare . ../{name}.git && git remote add {name} ../{name}.git"));
    world.sh(&format!("git -C ../{name}.git notes --ref=dual add -m {text} start"));
}

#[test]
fn another_remote_does_not_replace_a_note_from_origin() {
    let world = sealed();
    on_the_hub(&world, "add -m theirs start");
    add_remote_with_a_note(&world, "stranger", "garbage");
    world.sh(FETCH);
    assert_eq!(note(&world, "start"), "theirs");
}

#[test]
fn a_fetch_repairs_what_a_removed_remote_had_replaced() {
    let world = sealed();
    on_the_hub(&world, "add -m theirs start");
    add_remote_with_a_note(&world, "upstream", "garbage");
    world.sh(FETCH);
    assert_eq!(note(&world, "start"), "garbage");
    world.sh(&format!("git remote remove upstream && {FETCH}"));
    assert_eq!(note(&world, "start"), "theirs");
}

#[test]
fn among_other_remotes_the_first_note_stays() {
    let world = sealed();
    add_remote_with_a_note(&world, "ben", "first");
    add_remote_with_a_note(&world, "eve", "second");
    world.sh(FETCH);
    assert_eq!(note(&world, "start"), "first");
}

#[test]
fn the_lock_of_a_killed_fetch_is_cleared() {
    let world = sealed();
    on_the_hub(&world, "add -m earlier start");
    world.sh(FETCH);
    on_the_hub(&world, "add -f -m theirs start");
    let copy = world.sh("git for-each-ref --format='%(refname)' refs/dual-receipts/remotes");
    world.write(format!(".git/{copy}.lock"), "");
    world.sh(FETCH);
    assert_eq!(note(&world, "start"), "theirs");
}
