//! Worktrees: their reuse, their caches, `clean` and `doctor --fix`.

use sha2::{Digest, Sha256};

use crate::world::{GOOD_EDIT, OWN_FILE, World, assert_holds};

#[test]
fn reuse_keeps_caches_and_nothing_else_and_sets_up_again_only_for_a_manifest() {
    let world = World::new();
    world.script("../bin/installer", "(cd .. && echo ${PWD##*/}) >> \"$OUT/setups\"");
    world.config("[worktree]\nsetup = ['installer']");
    world.agent(
        "echo $(ls . target) > \"$OUT/$GIT_DUAL_PACKAGE\"; mkdir -p target; : > target/$GIT_DUAL_PACKAGE; : > ignored
         if [ $GIT_DUAL_PACKAGE = WP-3 ]; then echo '{}' > package.json; else echo x > src/$GIT_DUAL_PACKAGE; fi",
    );
    world.policy("", "lint = 'test ! -e ignored && test ! -e target'");
    world.plan(&["scope: [src/WP-1]", "scope: [src/WP-2]", "scope: [package.json]"]);
    world.dual("run -j 1 WP-1 WP-2").expect(0);
    assert_eq!(world.read("../out/WP-2"), ".: README src target test.sh target: WP-1\n");
    assert_eq!(world.sh("git diff --name-only main dual/WP-2; sort \"$OUT/setups\""), "src/WP-2\ngate-1\nwork-1");
    world.dual("run WP-3").expect(0);
    assert_eq!(world.sh("sort \"$OUT/setups\""), "gate-1\ngate-1\nwork-1");
}

#[test]
fn a_new_worktree_is_seeded_from_a_gate_and_its_files_are_newer_than_the_cache() {
    let world = World::new();
    world.write(
        "test.sh",
        "mkdir -p target .venv; echo built > target/out; touch -t 200101010000 target/out .venv/pyvenv.cfg",
    );
    world.sh("git commit -qam Build");
    world.agent(&format!(
        "echo $(find target .venv -type f) $(find target -type f -newer src/value -o -type f -mtime -9) > \"$OUT/seen-$GIT_DUAL_PACKAGE\"; : > target/agents; {OWN_FILE}"
    ));
    world.plan_separate(2);
    // The gate worktree is warm, and the first handoff has a new base to test in it.
    world.sh("git dual doctor && echo more >> README && git commit -qam Later");
    world.sh("git dual handoff WP-1 && git dual handoff WP-2");
    assert_eq!(world.sh("cat \"$OUT\"/seen-*"), "target/out\ntarget/out");
}

#[test]
fn a_seeded_cargo_cache_does_not_hide_a_broken_file() {
    let world = World::new();
    world.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'");
    world.write("src/lib.rs", "#[test]\nfn adds() {\n    assert_eq!(1 + 1, 2);\n}\n");
    world.write("test.sh", "test ! -d target || (cd .. && echo ${PWD##*/}) >> \"$OUT/warm\"; cargo test --lib");
    world.sh("git add Cargo.toml src test.sh && git commit -qm Cargo");
    world.use_cargo();
    world.hand_off("echo 'compile_error!(\"broken\");' >> src/lib.rs");
    // This is how a new gate worktree finds the first one when that has just become idle.
    let first = std::fs::File::open(world.repo.join(".git/dual/locks/gate-1")).unwrap();
    first.lock_shared().unwrap();
    assert_eq!(world.verdict(), "correction command-failed");
    assert_holds(&world.read("../out/warm"), "gate-2");
}

#[test]
fn clean_frees_idle_worktrees_and_drops_no_work() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan_separate(3);
    world.sh("git dual handoff WP-2 && git dual handoff WP-3 --manual && git dual run WP-1");
    let by_hand = world.worktree("WP-3");
    world.write(by_hand.join("src/WP-3"), "sealed");
    world.dual("verify WP-3").expect(0);
    world.sh(&format!("cd {by_hand:?} && git commit -q --allow-empty -m Forgotten && git switch -q --detach HEAD~"));
    world.write(by_hand.join("src/afterwards"), "late");
    world.write(by_hand.join("ignored"), "notes");

    let planned = world.dual("clean --dry-run --json").expect(0).json()["freed_bytes"].as_u64().unwrap();
    assert!(planned > 0 && by_hand.exists());
    world.dual("clean").expect(0).says("(kept: WP-2 is open)").says("Freed ");
    assert_eq!(
        world.sh("git worktree list | wc -l | tr -d ' '; git show refs/dual/rescued/1:src/afterwards"),
        "2\nlate"
    );
    assert_eq!(world.sh(&format!("cat {:?}/saved/*/ignored", by_hand.ancestors().nth(2).unwrap())), "notes");
    assert_eq!(world.sh("git log -1 --format=%s refs/dual/rescued/2"), "Forgotten");
    assert_eq!((world.lanes(), by_hand.exists()), ("done review done".into(), false));
    world.sh("git gc -q --prune=now && git dual run --land && test -e src/WP-1 -a -e src/WP-2 -a -e src/WP-3");
}

#[test]
fn doctor_repairs_our_half_made_worktrees_and_no_others() {
    for damage in
        [": > commondir", "echo initializing > locked; : > index.lock; rm index", ": > HEAD", "rm -r \"$PWD\""]
    {
        let world = World::new();
        world.hand_off(GOOD_EDIT);
        world.sh("git worktree add -q --detach ../theirs && git worktree add -q --detach ../gone && rm -r ../gone");
        world.sh("echo initializing > .git/worktrees/theirs/locked; : > .git/worktrees/theirs/index.lock");
        let theirs = || world.sh("ls -lR .git/worktrees/theirs .git/worktrees/gone");
        let before = theirs();
        world.sh(&format!("cd .git/worktrees/work-1 && {{ {damage}; }}"));
        world.dual("doctor").expect(3).says("is incomplete");
        world.dual("doctor --fix").expect(0).says("repaired");
        world.dual("doctor").expect(0);
        assert_eq!(
            world.sh(&format!("git -C {:?} status --porcelain", world.worktree("WP-1"))),
            " M src/value",
            "{damage}"
        );
        assert_eq!((world.verdict(), theirs()), ("sealed".into(), before), "{damage}");
    }
}

#[test]
fn someone_elses_broken_worktree_is_named_and_left() {
    let world = World::new();
    world.sh("git worktree add -q --detach ../theirs && : > .git/worktrees/theirs/commondir");
    assert_holds(&world.dual("doctor --fix").expect(3).stderr, "worktrees/theirs is incomplete; git dual did not");
    assert!(world.exists(".git/worktrees/theirs/gitdir"));
}

const OWN_REFS: &str = "git for-each-ref --format='%(refname)' refs/dual refs/heads/dual | xargs";

#[test]
fn clean_removes_the_refs_of_landed_packages_only() {
    let world = World::new();
    world.agent(OWN_FILE);
    world.plan_separate(3);
    world.sh("git dual run && git dual land WP-1 WP-2");
    world.sh("git branch -f dual/WP-2 $(git commit-tree -m Mine -p dual/WP-2 dual/WP-2^{tree})");
    let before = world.sh(OWN_REFS);
    world.dual("clean --dry-run").expect(0).says("refs/heads/dual/WP-1 (would be removed");
    assert_eq!(world.sh(OWN_REFS), before);
    world.dual("clean").expect(0);
    assert_eq!(world.sh(OWN_REFS), "refs/dual/WP-3/1 refs/heads/dual/WP-2 refs/heads/dual/WP-3");
}

#[test]
fn a_cleaned_package_can_be_reverted_and_landed_again() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.sh("git dual run --land && git dual clean && git gc -q --prune=now && git dual revert WP-1");
    world.sh("git dual reopen WP-1 && git dual run --land");
    assert_eq!(world.read("src/value"), "good\n");
}

#[test]
fn clean_removes_the_worktrees_of_a_moved_repository_but_not_of_a_copied_one() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0);
    let count = "ls -d ~/.local/state/git-dual/worktrees/myrepo-*/*-1 2> /dev/null | wc -l | tr -d ' '";
    assert_eq!(world.sh(&format!("cp -a . ../copy && cd ../copy && git dual clean > /dev/null && {count}")), "2");
    assert_eq!(world.sh(&format!("mv \"$PWD\" ../moved && cd ../moved && git dual clean > /dev/null && {count}")), "0");
}

/// Such a worktree is the slot itself, and its state is filed under a digest of its path.
#[test]
fn a_free_worktree_of_an_earlier_release_makes_way_with_its_edits_kept() {
    let world = World::new();
    let checks = world.dual("doctor --json --no-try").json();
    let pool = checks["checks"].as_array().unwrap().iter().find(|check| check["name"] == "worktrees").unwrap();
    let old = format!("{}/work-1", pool["detail"].as_str().unwrap());
    let digest: String = Sha256::digest(&old).iter().map(|byte| format!("{byte:02x}")).collect();
    let tree = world.sh(&format!("git worktree add -q --detach {old} && git rev-parse HEAD^{{tree}}"));
    world.write(format!(".git/dual/slots/work-1-{}.json", &digest[..8]), format!(r#"{{"saved": "{tree}"}}"#));
    world.write(format!("{old}/notes"), "mine");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.worktree("WP-1"), std::path::Path::new(&old).join("my repo"));
    assert_eq!(world.sh("git show refs/dual/rescued/1:notes"), "mine");
}
