//! Dependencies between packages, and the way to the user's branch.

use crate::world::{OWN_FILE, World, assert_holds};

fn sealed(script: &str) -> World {
    let world = World::new();
    world.agent(script);
    world.plan(&["scope: ['**']"]);
    world.dual("run").expect(0);
    world
}

#[test]
fn a_diamond_starts_each_package_with_its_dependencies_and_lands_in_a_line() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&[
        "scope: [src/WP-1], depends_on: [WP-2, WP-3]",
        "scope: [src/WP-2], depends_on: [WP-4]",
        "scope: [src/WP-3], depends_on: [WP-4]",
        "scope: [src/WP-4]",
    ]);
    world.dual("handoff WP-2").expect(2).says("WP-2 waits for WP-4").says("git dual run WP-4");
    world.dual("run").expect(0);
    assert_eq!(world.read("../out/WP-1"), "WP-2\nWP-3\nWP-4\nvalue\n");
    assert_eq!(world.read("../out/WP-3"), "WP-4\nvalue\n");

    world.dual("land WP-1").expect(0);
    assert_eq!(world.sh("git log --reverse --format=%s"), "Start\nTask 4\nTask 2\nTask 3\nTask 1");
    for line in world.sh("git log -4 --format='%H %T %(trailers:key=Verified-Tree,valueonly,separator=)'").lines() {
        let words: Vec<_> = line.split(' ').collect();
        assert_eq!(words[1], words[2]);
        assert_holds(&world.sh(&format!("git notes --ref=dual show {}", words[0])), words[1]);
    }
    assert_eq!(world.sh("git status --porcelain --untracked-files=no; git fsck --no-dangling"), "");
}

#[test]
fn a_red_merge_does_not_land_and_gets_a_correction() {
    let world = sealed("echo name > src/caller");
    world.sh("echo 'test ! -e src/caller || grep -q renamed src/caller' > test.sh && git commit -qam Rename");
    world.dual("land").expect(1).says("command-failed");
    assert_eq!(world.sh("git log -1 --format=%s"), "Rename");

    world.agent("grep -q renamed test.sh && grep -q command-failed && echo renamed > src/caller");
    world.dual("run --land").expect(0);
    assert_eq!(world.read("src/caller"), "renamed\n");
}

#[test]
fn a_conflict_goes_back_with_its_markers_on_the_new_base() {
    let world = sealed("echo agent > src/value");
    world.sh("echo user > src/value && git commit -qam Mine");
    world.dual("land").expect(1).says("merge-conflict");
    world.agent("cp src/value \"$OUT/seen\"");
    world.dual("handoff WP-1").expect(0);
    assert_holds(&world.read("../out/seen"), "user\n=======\nagent\n");
    assert_eq!(world.verdict(), "correction conflict-marker");
    world.agent("echo both > src/value");
    world.dual("run --land").expect(0);
    assert_eq!(world.sh("git log --format=%s; cat src/value"), "Task 1\nMine\nStart\nboth");
}

#[test]
fn the_users_unrelated_changes_stay_as_they_were() {
    let world = sealed("rm src/value; mkdir src/value; echo x > src/value/inner");
    world.sh("echo staged >> README && git add README && echo unstaged >> README && echo new > untracked");
    let state = || world.sh("git status --porcelain; git diff; git diff --cached");
    let before = state();
    world.dual("land").expect(0);
    assert_eq!((state(), world.read("src/value/inner")), (before, "x\n".into()));
}

#[test]
fn anything_in_the_way_stops_a_landing_with_nothing_touched() {
    let world = sealed("echo good > src/value; echo theirs > new; mkdir sub; echo theirs > sub/file");
    for (mine, undo) in [
        ("echo mine > src/value", "git checkout -q src/value"),
        ("echo mine > new", "rm new"),
        ("echo new >> .git/info/exclude; echo mine > new", "rm new"),
        ("echo sub >> .git/info/exclude; echo mine > sub", "rm sub"),
        ("mkdir new; echo mine > new/inner", "rm -r new"),
    ] {
        world.sh(mine);
        let state = || world.sh("git rev-parse HEAD; git ls-files -s; grep -rl --exclude-dir=.git mine .");
        let before = state();
        world.dual("land").expect(3).says("would overwrite your uncommitted");
        assert_eq!(state(), before, "{mine}");
        world.sh(undo);
    }
    world.dual("land").expect(0);
}

#[test]
fn it_lands_on_the_planned_branch_whatever_is_checked_out() {
    let world = sealed("echo good > src/value");
    world.sh("git switch -qc other");
    world.dual("land").expect(0);
    assert_eq!(world.sh("git show main:src/value; cat src/value"), "good\nfirst");
}

#[test]
fn history_says_what_has_landed_in_any_clone() {
    let world = sealed("echo good > src/value");
    world.dual("land").expect(0);
    world.plan(&["scope: ['**']", "scope: [README]"]);
    world.sh("git add -A && git commit -qm Briefs && git clone -q . ../clone");
    let in_clone = world.try_sh("cd ../clone && git dual run --json").expect(0).says("skipping WP-2").json();
    assert_eq!((&in_clone["packages"][0]["lane"], &in_clone["packages"][0]["landed"]), (&"done".into(), &true.into()));

    world.sh("git reset -q --soft HEAD~2");
    assert_eq!(world.show("WP-1")["landed"], false);
}

#[test]
fn reopening_a_package_sends_its_dependants_through_the_gates_again() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan(&["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: WP-1"]);
    world.dual("run").expect(0);
    world.dual("reopen WP-1 --why 'One more line, please'").expect(0);
    assert_eq!(world.show("WP-2")["lane"], "review");
    world.dual("land").expect(0).says("Nothing is sealed");

    world.dual("run").expect(0);
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "> One more line, please");
    assert_eq!(world.sh("git show dual/WP-2:src/WP-1 dual/WP-2:src/WP-2"), "x\nx\nx");
    assert_eq!(world.show("WP-2")["round"], 1);
}

#[test]
fn a_conflict_with_no_markers_stands_until_someone_has_seen_to_it() {
    let world = sealed("echo more >> README");
    world.sh("git rm -q README && git commit -qm Remove");
    world.dual("land").expect(1);
    assert_eq!(world.verdict(), "correction merge-conflict");
    world.agent("rm README; echo good > src/value");
    world.dual("run --land").expect(0);
}

#[test]
fn a_brief_that_changed_after_the_seal_stops_the_landing() {
    let world = sealed("echo more >> README");
    world.write("packets/WP-1/brief.md", world.read("packets/WP-1/brief.md").replace("`**`", "`src`"));
    world.dual("land").expect(1).says("that pass is void");
    world.dual("verify WP-1").expect(1).says("out-of-scope");
}

#[test]
fn what_has_landed_stays_so_when_its_branch_is_merged_and_deleted() {
    let world = World::new();
    world.sh("git switch -qc feature");
    world.plan(&["scope: [src]"]);
    world.dual("run --land").expect(0);
    world.sh("git switch -q main && git merge -q feature && git branch -qd feature");
    assert_eq!(world.show("WP-1")["landed"], true);
    world.sh("cp -R packets/WP-1 packets/WP-2");
    world.dual("run WP-2").expect(2).says("same uid as WP-1");
}

#[test]
fn a_moved_repository_goes_on() {
    let world = World::new();
    world.hand_off("echo good > src/value");
    world.sh("cd .. && mv 'my repo' moved && cd moved && git dual run --land && grep good src/value");
}
