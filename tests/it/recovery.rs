//! Kills, and what the next command makes of them.

use crate::ordeals;
use crate::world::{GOOD_EDIT, World, until};

#[test]
fn kills_at_random_points_lose_nothing() {
    ordeals::kills(0..8);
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
    world.dual("status").expect(0).says("interrupted: its runner has gone");

    world.agent(&format!("! kill -0 $(cat \"$OUT/pid\") && {GOOD_EDIT}"));
    world.dual("handoff WP-1").expect(0);
    std::fs::remove_dir_all(world.worktree("WP-1")).unwrap();
    world.dual("status").expect(0).says("its worktree has gone");
    world.dual("run --land").expect(0);
    assert_eq!((world.sh("cat src/half src/value"), &world.show("WP-1")["round"]), ("half\ngood".into(), &1.into()));
}

/// A filter that kills the program and git is the one way to stop at a chosen file.
#[test]
fn a_landing_that_is_killed_between_two_files_is_finished_by_the_next_command() {
    let world = World::new();
    world.write(
        "../filter.sh",
        "if [ -e \"$OUT/armed\" ]; then rm \"$OUT/armed\"; kill -9 $(cat \"$OUT/pid\") $1; fi; cat",
    );
    world.sh("echo 'src/b filter=trap' > .git/info/attributes; git config filter.trap.smudge 'sh \"$OUT/../filter.sh\" $PPID'");
    world.agent("for name in a b c; do echo new > src/$name; done; echo good > src/value; rm README");
    world.plan(&["scope: ['**']"]);
    world.sh("git dual run && echo mine >> test.sh && git add test.sh && : > \"$OUT/armed\"");
    world.try_sh("echo $$ > \"$OUT/pid\"; exec git-dual land").expect(-1);
    assert!(world.exists("src/a") && !world.exists("src/c"));
    world.try_sh("git commit -qm 'This would undo the landing'").expect(128);
    world.write("src/value", "edited since\n");

    world.dual("status").expect(0).says("a landing on main was cut off").says("landed on main");
    assert_eq!(
        world.sh("git status --porcelain -uno; cat src/a src/b src/c src/value"),
        " M src/value\nM  test.sh\nnew\nnew\nnew\nedited since"
    );
}

#[test]
fn ref_locks_that_a_kill_left_do_not_stop_the_rerun() {
    let world = World::new();
    world.sh("cd .git/refs && mkdir -p dual/WP-1 heads/dual notes && touch dual/WP-1/1.lock heads/dual/WP-1.lock notes/dual.lock");
    world.plan(&["scope: [src]"]);
    world.dual("run --land").expect(0);
}
