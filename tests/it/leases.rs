//! Leases on write scopes, between separate processes.

use crate::world::{GOOD_EDIT, Ran, World, until, wait_until};

#[test]
fn a_scope_is_held_from_the_handoff_until_a_seal_a_block_or_a_cancel() {
    for end in ["verify WP-1", "block WP-1 --why Later", "cancel WP-1"] {
        let world = World::new();
        world.plan(&["scope: [src]", "scope: ['src/not-yet/*.rs']", "scope: [README]"]);
        world.dual("handoff WP-1").expect(0);
        world.dual("handoff WP-2 --manual").expect(2).says("WP-2 waits for WP-1, which holds a lease on src");
        world.dual("handoff WP-3 --manual").expect(0);
        assert_eq!(world.lanes(), "review backlog doing");
        world.dual(end).expect(0);
        world.dual("handoff WP-2 --manual").expect(0);
        assert_eq!(
            (&world.show("WP-1")["lease"], &world.show("WP-2")["lease"]["owner"]),
            (&().into(), &"Tester".into())
        );
    }
}

#[test]
fn of_many_processes_that_race_for_a_scope_one_gets_it() {
    let world = World::new();
    world.plan(&["scope: [src]"; 6]);
    let racers: Vec<_> = (1..=6).map(|number| world.start(&format!("handoff WP-{number} --manual"))).collect();
    let mut codes: Vec<_> = racers.into_iter().map(|racer| Ran::from(racer.wait_with_output().unwrap()).code).collect();
    codes.sort();
    assert_eq!((codes, world.lanes().matches("doing").count()), (vec![0, 2, 2, 2, 2, 2], 1));
}

#[test]
fn an_expired_lease_can_be_renewed_or_taken_and_the_work_is_kept() {
    let world = World::new();
    let expire = || {
        world.config("lease_seconds = 1");
        world.dual("renew WP-1").expect(0);
        wait_until("the lease to expire", || world.dual("status").stdout.contains("its lease has expired"));
        world.config("");
    };
    world.plan(&["scope: [src]"; 2]);
    world.dual("renew WP-1").expect(2);
    world.dual("handoff WP-1 --manual").expect(0);
    world.write(world.worktree("WP-1").join("src/mine"), "by hand");
    expire();
    world.dual("renew WP-1").expect(0);
    world.dual("handoff WP-2").expect(2);
    expire();
    world.dual("handoff WP-2").expect(0).says("WP-1: its lease went to WP-2");
    assert_eq!(world.lanes(), "backlog review");
    world.dual("run").expect(1).says("its lease went to WP-2").says("git dual verify WP-1");
    world.dual("verify WP-1").expect(0);
    assert_eq!(world.sh("git show dual/WP-1:src/mine"), "by hand");
}

#[test]
fn a_lease_is_renewed_while_the_agent_runs() {
    let world = World::new();
    world.config("lease_seconds = 1");
    world.agent(&format!(": > \"$OUT/started\"; {}; {GOOD_EDIT}", until("[ -e \"$OUT/go\" ]")));
    world.plan(&["scope: [src]"; 2]);
    let handoff = world.start("handoff WP-1");
    world.wait_for("started");
    let expires = || world.show("WP-1")["lease"]["expires"].clone();
    for _ in 0..2 {
        let before = expires();
        wait_until("a renewal", || expires() != before);
    }
    world.dual("handoff WP-2").expect(2).says("holds a lease");
    world.write("../out/go", "");
    Ran::from(handoff.wait_with_output().unwrap()).expect(0);
}

#[test]
fn a_package_that_is_sent_back_gets_its_scope_from_one_that_was_built_on_it() {
    let world = World::new();
    world.agent("echo $GIT_DUAL_ROUND >> src/$GIT_DUAL_PACKAGE");
    world.plan(&["scope: [src]"; 2]);
    world.sh("git dual run WP-1 && git dual handoff WP-2 && git dual reopen WP-1 --why Again");
    assert_eq!((world.lanes(), &world.show("WP-2")["lease"]), ("doing review".into(), &().into()));
    world.dual("run --land").expect(0);
    assert_eq!(world.sh("cat src/WP-1 src/WP-2"), "1\n2\n1");
}

#[test]
fn a_reopened_package_waits_in_the_backlog_while_another_has_its_scope() {
    let world = World::new();
    world.plan(&["scope: [src]"; 2]);
    world.sh("git dual handoff WP-1 --manual && git dual block WP-1 --why Later && git dual handoff WP-2 --manual");
    world.dual("reopen WP-1").expect(0).says("WP-1 waits for WP-2");
    assert_eq!(world.lanes(), "backlog doing");
}
