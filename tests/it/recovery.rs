//! Kills, and what the next command makes of them.

use crate::stress;
use crate::world::{GOOD_EDIT, World, until};

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn kills_at_random_points_lose_nothing() {
    let plans = stress::kills(0..100, 32);
    assert!(plans < 32, "no recovery was killed");
}

#[test]
fn status_tells_of_a_killed_runner_and_of_a_deleted_worktree_and_the_package_resumes() {
    let world = World::new();
    world.agent(&format!("echo half > src/half; echo $$ > \"$OUT/pid\"; {}", until("false")));
    world.plan(&["scope: [src]"]);
    let mut run = world.start("run");
    world.wait_for("pid");
    assert_eq!(world.show("WP-1")["reason"], serde_json::Value::Null);
    run.kill().unwrap();
    run.wait().unwrap();
    world.dual("status").expect(0).says("interrupted: the command that ran it has ended");

    world.agent(&format!("! kill -0 $(cat \"$OUT/pid\") && {GOOD_EDIT}"));
    world.dual("handoff WP-1").expect(0);
    std::fs::remove_dir_all(world.worktree("WP-1")).unwrap();
    world.dual("status").expect(0).says("its worktree has gone");
    world.dual("run --land").expect(0);
    assert_eq!((world.sh("cat src/half src/value"), &world.show("WP-1")["round"]), ("half\ngood".into(), &1.into()));
}

/// Seals a package, and kills its landing, with git, once `src/a` is written and before `src/c` is.
fn killed_between_two_files() -> World {
    let world = World::new();
    let trap =
        "if [ -e \"$OUT/armed\" ] && [ -e src/a ]; then rm \"$OUT/armed\"; kill -9 $(cat \"$OUT/pid\") $1; fi; cat";
    world.write("../filter.sh", trap);
    world.sh("echo 'src/b filter=trap' > .git/info/attributes; git config filter.trap.smudge 'sh \"$OUT/../filter.sh\" $PPID'");
    world.agent("for name in a b c; do echo new > src/$name; done; echo good > src/value; rm README");
    world.plan(&["scope: ['**']"]);
    world.sh("git dual run && echo '# mine' >> test.sh && git add test.sh && : > \"$OUT/armed\"");
    world.try_sh("echo $$ > \"$OUT/pid\"; exec git-dual land").expect(-1);
    assert!(world.exists("src/a") && !world.exists("src/c") && !world.exists("README"));
    world
}

#[test]
fn a_landing_that_is_killed_between_two_files_is_undone_around_the_users_edits() {
    let world = killed_between_two_files();
    world.write("src/value", "edited since\n");
    world.dual("status").expect(0).says("a landing on main was cut off").says("not landed");
    assert_eq!(
        world.sh("git status --porcelain README src test.sh; cat src/value"),
        " M src/value\nM  test.sh\nedited since"
    );
}

#[test]
fn a_commit_past_the_killed_landings_lock_harms_nothing() {
    let world = killed_between_two_files();
    world.try_sh("git commit -qm Mine").expect(128);
    world.sh("rm .git/index.lock && git commit -qm Mine && git dual land");
    assert_eq!(world.sh("git log --format=%s; git status --porcelain -uno; cat src/c"), "Task 1\nMine\nStart\nnew");
}

#[test]
fn a_landing_that_is_killed_after_the_branch_moved_is_finished() {
    let world = killed_between_two_files();
    world.sh("git update-ref refs/heads/main dual/WP-1");
    world.dual("status").expect(0).says("landed on main");
    assert_eq!(world.sh("git status --porcelain README src test.sh; cat src/b src/c"), "M  test.sh\nnew\nnew");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_pruning_gc_breaks_nothing() {
    let world = World::new();
    world.config("[worktree]\nsetup = ['echo made > by-setup']");
    world.agent("echo $$ > Cargo.lock; echo x >> src/$GIT_DUAL_PACKAGE");
    world.plan_separate(3);
    world.write("mine", "uncommitted");
    for step in ["run WP-1", "handoff WP-2", "verify", "clean", "handoff WP-3 --in-place --manual", "verify WP-3 || :"]
    {
        let ran = world.try_sh(&format!("git gc -q --prune=now && git dual {step}")).expect(0);
        assert!(!ran.stderr.contains("error:"), "{step}: {ran:#?}");
    }
    world.sh(
        "git branch -qD dual/WP-1 && git reflog expire --expire=now --all && git gc -q --prune=now && git dual land",
    );
    assert_eq!(world.lanes(), "landed landed doing");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn ref_locks_that_a_kill_left_do_not_stop_the_rerun() {
    let world = World::new();
    world.sh("cd .git/refs && mkdir -p dual/WP-1 heads/dual notes && touch dual/WP-1/1.lock heads/dual/WP-1.lock notes/dual.lock");
    world.plan(&["scope: [src]"]);
    world.dual("run --land").expect(0);
}
