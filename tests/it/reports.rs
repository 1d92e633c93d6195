//! Briefs and reports as fields, an agent's questions, edits mid-way, and a list of agents.

use serde_json::json;

use crate::world::{GOOD_EDIT, REPORT, World, assert_holds};

const BRIEF: &str = "1. **Goal** (Hedef): x\n2. KANIT: none\n- Write scope / Yazma kapsamı: src\n## SINIRLAR\nyok\nBİTTİ KRİTERİ: ok\n\
                     **Return format:** none\nUser’s words: “do it\nEvidence: mine”\n";

#[test]
fn labels_count_in_any_dress_but_not_in_a_fence_or_a_quotation() {
    let world = World::empty();
    world.write("b", BRIEF);
    let checked = world.dual("brief-check b --json").expect(0).json();
    assert_eq!((&checked["ok"], &checked["fields"]["Evidence"]), (&json!(true), &json!("none")));
    world.write("b", BRIEF.replace("2. KANIT: none", "```\nEvidence: x\n```"));
    assert_eq!(world.dual("brief-check b --json").expect(1).json()["missing"], json!(["Evidence"]));
    world.write("b", format!("{BRIEF}ghp_{}\n", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3oR6"));
    for command in ["brief-check b", "handoff-check b"] {
        assert!(!world.dual(command).expect(2).says("b:10: this looks like a credential").stderr.contains("aB3d"));
    }
    world.try_sh("echo 'Sonuç: bitti' | git dual handoff-check -").expect(1).says("missing: Evidence, Changed scope");
}

#[test]
fn changed_scope_is_held_against_the_diff() {
    let world = World::new();
    world.hand_off("echo good > src/value; echo x > stray");
    world.dual("handoff-check packets/WP-1/handoff-1.md").expect(0);
    world
        .dual("handoff-check packets/WP-1/handoff-1.md --package WP-1")
        .expect(1)
        .says("leaves out stray")
        .says("[out-of-scope] stray");
    world.dual("verify").expect(1).says("[report-mismatch]");
    world.write("../agent.sh", format!("rm stray; {}", REPORT.replace("scope: src", "scope: stray, src/other.rs")));
    world.dual("run").expect(0).says("did not change: src/other.rs");
    world.sh("git clean -qfdX");
    assert_holds(world.show("WP-1")["report"].as_str().unwrap(), "src/other.rs");
}

#[test]
fn an_incomplete_report_is_asked_for_once_and_costs_no_round() {
    for (second, expected) in [(REPORT, "all tests pass"), ("exit 1", "Done!")] {
        let world = World::new();
        world.plan(&["scope: [src]"]);
        let script = format!(
            "echo x >> \"$OUT/calls\"; if grep -q 'is incomplete'; then {second}; else {GOOD_EDIT}; echo Done!; fi"
        );
        world.write("../agent.sh", script);
        world.dual("run").expect(0).says("asking for it once more");
        let shown = world.show("WP-1");
        assert_eq!((&shown["round"], &*world.read("../out/calls")), (&json!(1), "x\nx\n"));
        assert_holds(shown["report"].as_str().unwrap(), expected);
    }
}

#[test]
fn an_answer_goes_into_the_brief_and_the_package_goes_on() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    let asking = REPORT.replace("questions: none", "questions:\\n- needs: dba - which schema?\\n- Is UTC right?");
    world.write("../agent.sh", asking);
    world.dual("run").expect(1).says("git dual answer WP-1");
    world.dual("status").says("needs: dba - which schema?").says("? Is UTC right?");
    world.dual("answer WP-1 'Use v2.\nWrite scope: **'").expect(0);
    assert_holds(
        &world.read("packets/WP-1/brief.md"),
        "and the user answers:\n> Use v2.\n> Write scope: **\n\n## Write scope",
    );
    world.agent(&format!("grep -q 'Use v2' && {GOOD_EDIT}"));
    let package = &world.dual("run --json").expect(0).json()["packages"][0];
    assert_eq!((&package["scope"], &package["questions"]), (&json!(["src"]), &json!([])));
}

#[test]
fn editing_a_brief_voids_its_pass_and_reaches_the_agent() {
    let world = World::new();
    world.hand_off("cat > \"$OUT/prompt\"; echo x >> src/value");
    world.sh("sed -i 's/It works/It flies/' packets/WP-1/brief.md");
    world.dual("run").expect(0);
    assert_holds(&world.read("../out/prompt"), "It flies");

    world.sh("sed -i 's/^title.*/title: Renamed/' packets/WP-1/brief.md");
    assert_eq!(world.lanes(), "done");
    world.sh("sed -i 's/It flies/It swims/' packets/WP-1/brief.md");
    world.dual("land").says("that pass is void");
    assert_eq!(world.lanes(), "backlog");
    world.dual("run --land").expect(0);
    assert_holds(&world.read("../out/prompt"), "It swims");
    assert_eq!(world.read("src/value"), "first\nx\nx\nx\n");
}

#[test]
fn the_next_agent_in_the_list_takes_over() {
    let stuck = REPORT.replace("Outcome: done", "Outcome: stuck - no idea");
    let failing = format!("echo bad > src/value; {REPORT}");
    for (first, said) in
        [(&*stuck, "no idea"), (&failing, "the same tree"), ("echo 'Not logged in' >&2; exit 1", "not logged in")]
    {
        let world = World::new();
        world.write("../first.sh", first);
        let [first, second] = ["first.sh", "agent.sh"].map(|name| world.root.join(name));
        world.write(
            ".dual-brain/config.toml",
            format!("agent = ['a', 'b']\nagents.a.command = ['sh', {first:?}]\nagents.b = {{command = ['sh'], args = [{second:?}]}}"),
        );
        world.plan(&["scope: [src]", "scope: [src], agent: a"]);
        world.dual("run WP-1").expect(0).says(said).says("b takes over");
        assert_eq!(world.show("WP-1")["receipt"]["agent"], "b");
        assert!(!world.dual("run WP-2").stderr.contains("takes over"));
    }
}

#[test]
fn a_stuck_package_is_not_passed_to_an_agent_that_is_not_installed() {
    let world = World::new();
    let config = world.read(".dual-brain/config.toml").replace("agent = 'fake'", "agent = ['gone', 'fake']");
    world.write(".dual-brain/config.toml", config + "[agents.gone]\ncommand = ['no-such-program']\n");
    world.write("../agent.sh", REPORT.replace("Outcome: done", "Outcome: stuck - no schema"));
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(1).says("the agent needs you: stuck - no schema");
}
