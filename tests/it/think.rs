//! `think`, with scripted brains.

use serde_json::json;

use crate::world::{GOOD_EDIT, World, assert_holds};

pub const RIGHT: &str = "## Gaps and assumptions\nIt assumes a cache.\n## Lexicon\nnone\n## Context map\nsrc\n## Memory suspicions\nnone\n\
                         ## Alternatives\nDo nothing.\n## Concessions\nNo cache.\n## Revised direction\nStream it.";
const MEMORY: &str = "# Project Memory\n\n## Hot Memory\n\n- [decision][id:hot][last_verified:2020-01-01] Releases happen on Fridays.\n\n\
                      ## Warm Memory\n\n- [decision][id:true] The importer reads one value.\n- [decision][id:false] The importer is in Java.\n\
                      - [decision][id:doubted] The importer is fast.\n- [decision][id:off] Badges are green.\n\n\
                      ## Cold Memory\n\n- [decision][id:old] An importer once ran nightly.\n- [decision][id:older] Logos are round.\n";

pub fn left(verdicts: &str, refuted: &str) -> String {
    format!(
        "## Checked\nsrc/value\n## Memory verdicts\n{verdicts}\n## Flaws and corner cases\nnone\n## Refuted premise\n{refuted}\n\
         ## Refined plan\n1. Edit\n## Blueprint\nOne file."
    )
}

pub fn synthesis(memory: &str, facts: &str) -> String {
    format!(
        "## Direction\nGo north.\n## Checked against\nsrc\n## Memory\n{memory}\n## Deliverable\nA design.\n## Durable facts\n{facts}"
    )
}

fn world_with(left: &str, synthesis: &str) -> World {
    let world = World::new();
    world.advisers(&[("right-brain", RIGHT), ("left-brain", left), ("synthesis", synthesis)], GOOD_EDIT);
    world
}

#[test]
fn the_order_is_fixed_and_there_is_one_mediation_at_most() {
    let world = world_with(&left("none", "None. All of it holds."), &synthesis("none", "none"));
    let said = world.dual("think 'speed it up'").expect(0).stdout;
    let parts: Vec<_> = said.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert_eq!(parts, ["Memory Intake", "Right Brain", "Left Brain", "Dual Synthesis"]);
    assert_eq!(world.order(), "right-brain left-brain synthesis");
    assert_holds(&world.read("../out/left-brain.prompt"), "It assumes a cache.");

    world.write("../out/left-brain", left("none", "No cache exists: src/value:1"));
    world.dual("think 'speed it up'").expect(0).says("Stream it.");
    assert_eq!(world.order(), "right-brain left-brain right-brain synthesis");
    assert!(!world.exists(".dual-brain/MEMORY.md"));
    if world.dual("doctor --json --no-try").json()["guard"] != "watch" {
        assert!(!world.exists("../out/wrote"), "a role could write");
    }
}

#[test]
fn memory_changes_only_on_evidence_that_exists() {
    let verdicts = "- true: confirmed - src/value:1\n- `false`: contradicted - `test.sh:1` is shell\n- doubted: contradicted - src/value:99\n\
                    - off: contradicted - src/value:1\n- hot: confirmed - trust me";
    let facts = "- [decision] rows: Rows are streamed.\n- [decision] speed: The importer is not fast.\n- [constraint] who: Mail ada@lovelace.org first.";
    let world = world_with(&left(verdicts, "none"), &synthesis("true shaped it", facts));
    world.write(".dual-brain/MEMORY.md", MEMORY);
    world
        .dual("think 'rework the importer'")
        .expect(0)
        .says("## Memory Auto-Saved")
        .says("memory forget")
        .says("no line that exists");

    let intake = |role: &str| {
        world
            .read(format!("../out/{role}.prompt"))
            .split("## The task")
            .nth(1)
            .unwrap()
            .split("## The repo")
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(intake("right-brain"), intake("left-brain"));
    let told = intake("left-brain");
    assert!(
        told.contains("Fridays. (Hot; stale")
            && told.contains("nightly. (Cold)")
            && !told.contains("Badges")
            && !told.contains("Logos"),
        "{told}"
    );

    let items = world.dual("memory list --json").json()["items"].take();
    let item = |start: &str| {
        items.as_array().unwrap().iter().find(|item| item["text"].as_str().unwrap().contains(start)).unwrap().clone()
    };
    assert_eq!((item("one value")["refs"].clone(), item("one value")["last_verified"].is_string()), (json!(1), true));
    assert_eq!(
        ["in Java", "is fast", "Badges", "streamed"].map(|text| item(text)["tier"] == "archived"),
        [true, false, false, false]
    );
    assert_eq!(
        (&item("Fridays")["last_verified"], &item("is not fast")["kind"]),
        (&json!("2020-01-01"), &json!("open-question"))
    );
    assert!(!world.read(".dual-brain/MEMORY.md").contains("lovelace"));
}

#[test]
fn a_bad_answer_leaves_memory_alone_and_the_finished_steps_are_kept() {
    let world = world_with(&left("- false: contradicted - test.sh:1", "none"), "All is well!");
    world.write(".dual-brain/MEMORY.md", MEMORY);
    world.dual("think importer").expect(3).says("missing or empty: Direction").says("synthesis.answer.md");
    assert_eq!(
        (world.order(), world.read(".dual-brain/MEMORY.md")),
        ("right-brain left-brain synthesis synthesis".into(), MEMORY.into())
    );
    world.write("../out/synthesis", synthesis("none", "none"));
    world.dual("think importer").expect(0).says("archived false");
    assert_eq!(world.order(), "synthesis");
}

#[test]
fn a_follow_up_resumes_each_brain_or_replaces_it() {
    let world = world_with(&left("none", "none"), &synthesis("none", "- [decision] rows: Rows are streamed."));
    for role in ["right-brain", "left-brain", "synthesis"] {
        let result = json!({"type": "result", "result": world.read(format!("../out/{role}")), "session_id": format!("id-{role}")});
        world.write(format!("../out/{role}"), format!("{{\"type\":\"assistant\"}}\n{result}\n"));
    }
    world.script(
        "../bin/claude",
        "id=$(echo \"$*\" | grep -o 'id-.*'); echo ${id:-new} >> \"$OUT/order\"; cat > \"$OUT/prompt\"\n\
         [ -n \"$id\" -a -f \"$OUT/lost-$id\" ] && exit 1; cat \"$OUT/$GIT_DUAL_ROLE\"",
    );
    world.write(".dual-brain/config.toml", "agent = 'claude'");
    let think = |host: &str, flags: &str| {
        world.sh(&format!("CLAUDE_CODE_SESSION_ID={host} git dual think {flags} 'and {host}?'"));
        world.order()
    };
    world.dual("think --continue x").expect(2);
    assert_eq!([think("a", ""), think("b", ""), think("a", "--fresh")], ["new new new"; 3]);
    assert_eq!([think("a", ""), think("", "--continue")], ["id-right-brain id-left-brain new"; 2]);
    world.write("../out/lost-id-left-brain", "");
    assert_eq!(think("b", ""), "id-right-brain id-left-brain new new");
    assert_holds(&world.read("../out/prompt"), "Its outcome was:\n\n> Go north.");
    assert!(!world.read(".dual-brain/MEMORY.md").contains("id-"));
}

#[test]
fn a_brain_cannot_start_a_brain() {
    let world = World::new();
    world.agent("git dual think again 2>> \"$OUT/refused\"");
    world.dual("think x").expect(3);
    assert_holds(&world.read("../out/refused"), "under its own guard");
}

#[test]
fn a_thought_is_carried_through_to_a_seal() {
    let world = world_with(&left("none", "none"), &synthesis("none", "none"));
    world.write("../out/planner", "packages:\n- {title: T, goal: G, scope: src, done_when: ok}");
    let result = world.dual("think --run --json 'mend it'").expect(0).json();
    assert_eq!((&result["packages"][0]["lane"], &result["memory_saved"]), (&json!("done"), &json!(null)));
    assert_holds(&world.read("../out/planner.prompt"), "Go north.");
    assert_holds(&world.read("packets/WP-1/brief.md"), "> mend it");
}

#[test]
fn a_failed_planner_costs_no_brain_again_and_hears_the_earlier_question() {
    let world = world_with(&left("none", "none"), &synthesis("hot shaped it", "none"));
    world.write(".dual-brain/MEMORY.md", MEMORY);
    world.dual("think 'should imports stream?'").expect(0);
    world.write("../out/planner", "No idea.");
    world.dual("think --continue --plan 'do it'").expect(3);
    let _ = world.order();
    let memory = world.read(".dual-brain/MEMORY.md");

    world.write("../out/planner", "packages:\n- {title: T, goal: G, scope: src, done_when: ok}");
    world.dual("think --continue --plan 'do it'").expect(0);
    assert_eq!((world.order(), world.read(".dual-brain/MEMORY.md")), ("planner".into(), memory));
    assert_holds(&world.read("packets/WP-1/brief.md"), "> should imports stream?\n>\n> do it");
    world.dual("think --plan 'do it'").expect(0);
    assert_eq!(world.order(), "right-brain left-brain synthesis planner");
}

#[test]
fn a_verdict_may_repeat_the_kind_that_the_intake_showed() {
    let world = world_with(&left("- false [decision]: contradicted - test.sh:1", "none"), &synthesis("none", "none"));
    world.write(".dual-brain/MEMORY.md", MEMORY);
    world.dual("think importer").expect(0).says("archived false");
}
