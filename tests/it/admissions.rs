//! What a report admits, and what a criterion demands, both count.

use crate::world::{GOOD_EDIT, REPORT, World, assert_holds};

fn reporting(world: &World, outcome: &str) {
    world.write(
        "../agent.sh",
        format!("{GOOD_EDIT}; {}", REPORT.replace("Outcome: done", &format!("Outcome: {outcome}"))),
    );
}

fn partly_done() -> World {
    let world = World::new();
    reporting(&world, "partly done. I left mul out.");
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1").expect(0);
    world
}

#[test]
fn unfinished_work_goes_back_until_it_is_reported_done() {
    let world = partly_done();
    assert_eq!(world.verdict(), "correction unfinished");
    assert_eq!(world.verdict(), "correction unfinished");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "I left mul out");
    reporting(&world, "done; the failing test now passes");
    world.dual("run --land").expect(0);
}

#[test]
fn the_user_can_accept_unfinished_work() {
    let world = partly_done();
    world.dual("run").expect(1).says("--accept unfinished");
    world.dual("verify WP-1 --accept unfinished --why 'mul can wait'").expect(0);
    assert_eq!(world.show("WP-1")["receipt"]["waivers"][0]["rule"], "unfinished");
}

#[test]
fn a_round_with_no_report_does_not_take_an_admission_back() {
    let world = partly_done();
    world.dual("verify WP-1").expect(1);
    world.write("../agent.sh", "echo more > src/more");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction unfinished");
}

#[test]
fn asking_for_a_whole_report_does_not_take_an_admission_back() {
    let world = World::new();
    world.hand_off("if [ ! -e src/half ]; then touch src/half; echo 'Outcome: failed'; exit; fi");
    assert_eq!(world.verdict(), "correction unfinished");
}

#[test]
fn the_work_of_a_stuck_agent_is_not_sealed_after_a_reopen() {
    let world = World::new();
    reporting(&world, "stuck - no schema");
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(1);
    world.dual("reopen WP-1").expect(0);
    assert_eq!(world.verdict(), "correction unfinished");
}

#[test]
fn only_an_allowed_command_that_must_succeed_is_run_from_done_when() {
    for (criterion, verdict) in [
        ("`test -e src/missing` passes", "correction check-failed"),
        ("test -e src/missing", "correction check-failed"),
        ("`test -e src/missing` fails", "sealed"),
        ("`ls src/missing` passes", "sealed"),
        ("The `sh` folder is tidy", "sealed"),
    ] {
        let world = World::new();
        world.dual(&format!("plan --title Task --scope src --done-when '{criterion}'")).expect(0);
        world.dual("handoff WP-1").expect(0);
        assert_eq!(world.verdict(), verdict, "{criterion}");
    }
}

#[test]
fn a_task_that_is_called_impossible_goes_to_the_user_at_once() {
    let world = World::new();
    reporting(&world, "cannot be done as specified. The value must be both 3 and 4.");
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(1).says("must be both 3 and 4");
    assert_eq!((world.lanes(), &world.show("WP-1")["round"]), ("blocked".into(), &1.into()));
    world.dual("reopen WP-1").expect(0);
    assert_eq!(world.verdict(), "correction unfinished");
}

#[test]
fn the_packets_offer_the_way_out() {
    let world = partly_done();
    world.dual("verify WP-1").expect(1);
    for packet in ["strategy.md", "correction-1.md"] {
        assert_holds(&world.read(format!("packets/WP-1/{packet}")), "impossible or contradictory");
    }
}
