//! From a plan file to briefs.

use crate::world::{World, assert_holds};

#[test]
fn a_plan_becomes_briefs_and_waves_and_numbering_goes_on() {
    let world = World::new();
    world.plan(&["scope: [src]", "scope: [a], depends_on: WP-1", "scope: [b]"]);
    let waves = "wave 1\n  WP-1  Task 1\n  WP-3  Task 3\nwave 2\n  WP-2  Task 2  (after WP-1)\n";
    assert_eq!(world.dual("plan").expect(0).stdout, waves);
    assert_holds(&world.read("packets/WP-2/brief.md"), "depends_on: [\"WP-1\"]");
    world.sh("echo 'packages: [{title: More, goal: x, scope: c, done_when: x}]' | git dual plan -");
    assert_eq!(world.show("WP-4")["title"], "More");
}

#[test]
fn planning_again_duplicates_nothing_and_keeps_hand_edits() {
    let world = World::new();
    world.plan(&["scope: [a]", "scope: [b]"]);
    world.sh("echo '> and by hand' >> packets/WP-1/brief.md");
    let uid = world.show("WP-2")["uid"].clone();
    world.plan(&["scope: [a]", "scope: [c]"]);
    assert_eq!((&world.show("WP-2")["scope"][0], &world.show("WP-2")["uid"]), (&"c".into(), &uid));
    assert!(!world.exists("packets/WP-3"));

    world.sh("sed 's/\\[a\\]/[z]/' ../plan.yaml > ../next && mv ../next ../plan.yaml");
    world.dual("plan ../plan.yaml").expect(2).says("would be overwritten");
    assert_holds(&world.read("packets/WP-1/brief.md"), "by hand");
}

#[test]
fn a_brief_written_from_scratch_runs() {
    let world = World::new();
    world.config("packets_dir = 'docs/work'");
    let brief = "Goal: Make it good\r\nEvidence: none\r\nWrite scope: src\r\nBoundaries: none\r\nDone when: good\r\nReturn format: none\r\n";
    world.write("docs/work/WP-7/brief.md", brief);
    world.dual("plan").expect(2).says("docs/work/WP-7/brief.md:1: missing or empty: User's words");
    world.write("docs/work/WP-7/brief.md", format!("\u{feff}{brief}User’s words: none"));
    world.dual("plan").expect(0);
    world.dual("run --land").expect(0);
    assert_eq!(world.sh("git log -1 --format=%s"), "Make it good");
}

#[test]
fn a_refused_check_comes_with_the_line_that_allows_it() {
    let world = World::new();
    world.write("../plan.yaml", "packages: [{title: a, goal: b, scope: c, checks: [make it]}]");
    let hint = world.dual("plan ../plan.yaml --json").expect(2).json()["error"]["hint"].clone();
    world.write(".verify/verify.toml", format!("[verify]\n{}", hint.as_str().unwrap().split('`').nth(1).unwrap()));
    world.dual("plan ../plan.yaml").expect(0);
}
