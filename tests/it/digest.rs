//! The digest says what was admitted and what was shown, in every clone.

use serde_json::{Value, json};

use crate::world::{OWN_FILE, World, assert_holds, until};

const BREAKING: &str = "BREAKING: old imports fail";

/// The agent runs `script`, which may set `$risks` and `$questions`.
fn agent(world: &World, script: &str) {
    let report = r#"printf 'Outcome: done\nEvidence: it passes\nChanged scope: src\nRisks: %s\nOpen questions: %s\nNext verification: none\n' "$risks" "$questions""#;
    world.write("../agent.sh", format!("risks=none questions=none\n{script}\n{report}\n"));
}

fn packages(world: &World, arguments: &str) -> Value {
    world.dual(&format!("digest --json {arguments}")).expect(0).json()["packages"].clone()
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Changes the receipt of `commit`, as anyone who can push may.
fn edit_receipt(world: &World, commit: &str, edit: impl FnOnce(&mut Value)) {
    let mut receipt = serde_json::from_str(&world.sh(&format!("git notes --ref=dual show {commit}"))).unwrap();
    edit(&mut receipt);
    world.write("../receipt.json", receipt.to_string());
    world.sh(&format!("git notes --ref=dual add -f -F ../receipt.json {commit}"));
}

fn sealed(script: &str) -> World {
    let world = World::new();
    agent(&world, script);
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0);
    world
}

#[test]
fn a_risk_that_only_the_first_round_names_reaches_the_user() {
    let world = World::new();
    let first = format!("echo bad > src/value; risks='{BREAKING}'");
    agent(&world, &format!("echo good > src/value; if [ $GIT_DUAL_ROUND = 1 ]; then {first}; fi"));
    world.plan(&["scope: [src]"]);
    let run = world.dual("run --land").expect(0).stdout;
    for text in
        [run, world.sh("git dual digest"), world.sh("git dual digest --markdown"), world.sh("git log -1 --notes=dual")]
    {
        assert_holds(&text, BREAKING);
    }
}

#[test]
fn a_round_that_goes_on_keeps_what_it_reported_before() {
    let world = World::new();
    world.write("../agent.sh", format!("echo 'Risks: {BREAKING}'; echo 'Open questions: Is UTC right?'; exit 1"));
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1");
    agent(&world, "echo good > src/value");
    world.dual("run").expect(0);
    let receipt = &world.show("WP-1")["receipt"];
    assert_eq!(receipt["risks"], json!([{"round": 1, "text": BREAKING}]));
    assert_eq!(receipt["questions"], json!([{"round": 1, "text": "Is UTC right?"}]));
}

/// Seals a package that has these `fields` beside its goal and scope.
fn seal_with(world: &World, fields: &str) {
    agent(world, "echo good > src/value");
    world.write("../plan.yaml", format!("request: R\npackages: [{{goal: G, scope: [src], {fields}}}]"));
    world.sh("git dual plan ../plan.yaml && git dual run");
}

#[test]
fn an_idle_check_shows_nothing_even_with_its_note_waived() {
    let world = World::new();
    seal_with(&world, "title: T, allow: [check-proves-nothing], done_when: ['`test -e README` passes']");
    assert_eq!(each(&packages(&world, "")[0]["criteria"], "shown_by"), json!(["nothing"]));
}

#[test]
fn a_briefs_words_bring_no_path_of_this_machine_into_the_receipt() {
    let world = World::new();
    let words = format!("See {}/src", world.sh("pwd").trim());
    seal_with(&world, &format!("title: '{words}', done_when: ['{words}']"));
    let receipt = &world.show("WP-1")["receipt"];
    assert_eq!((&receipt["title"], &receipt["unchecked"]), (&json!("See ./src"), &json!(["See ./src"])));
}

#[test]
fn a_waived_rejection_after_the_seal_outlasts_a_landing_under_another_policy() {
    let world = World::new();
    seal_with(&world, "title: T, allow: [review], done_when: [It works]");
    world.advisers(&[("reviewer", "## Findings\n- moderate src/value:1 - it never retries\n## Verdict\nreject")], "");
    world.dual("review WP-1 --agent fake").expect(0);
    let waived = || each(&world.show("WP-1")["receipt"]["waivers"], "rule");
    assert_eq!(waived(), json!(["review"]));
    world.sh("mkdir -p .verify && echo true > .verify/extra.sh && git add .verify && git commit -qm Script");
    world.dual("land").expect(0);
    assert_eq!(waived(), json!(["review"]));
}

#[test]
fn packages_come_in_the_order_of_need() {
    let world = World::new();
    let remarks = format!("WP-2) risks='a bit slow';; WP-3) risks='{BREAKING}';; WP-4) questions='decision: UTC?';;");
    agent(&world, &format!("{OWN_FILE}; case $GIT_DUAL_PACKAGE in {remarks} esac"));
    let entry =
        |n| format!("- {{title: T{n}, goal: G, scope: [src/WP-{n}], done_when: ['`test -e src/WP-{n}` passes']}}\n");
    world.write("../plan.yaml", format!("request: R\npackages:\n{}", (1..=5).map(entry).collect::<String>()));
    world.sh("git dual plan ../plan.yaml");
    world.dual("run WP-1 WP-2 WP-3 WP-4").expect(1);

    let packages = packages(&world, "");
    assert_eq!(each(&packages, "id"), json!(["WP-4", "WP-3", "WP-2", "WP-1", "WP-5"]));
    assert_eq!(each(&packages, "need"), json!(["act", "read", "skim", "clear", "later"]));
    assert_eq!(packages[0]["next"], json!(["git dual answer WP-4 \"…\""]));
}

#[test]
fn a_landing_on_a_moved_target_keeps_the_evidence() {
    let world = World::new();
    let code = "a = 1\nb = 2\nc = 3\nd = 4\n";
    world.write("src/a.py", code);
    world.sh("git add src && git commit -qm Code");
    agent(&world, "touch src/new; echo 'import os  # noqa' >> src/a.py");
    let criteria = "['`test -e src/new` passes', '`test -e README` passes']";
    let package = format!("{{title: T, goal: G, scope: [src], allow: [suppression], done_when: {criteria}}}");
    world.write("../plan.yaml", format!("request: R\npackages: [{package}]"));
    world.sh("git dual plan ../plan.yaml && git dual run");
    world.write("src/a.py", format!("x = 0\ny = 0\n{code}"));
    world.sh("git commit -qm Moved src/a.py && git dual land");

    let landed = &packages(&world, "")[0];
    assert_eq!(each(&landed["criteria"], "shown_by"), json!(["check", "nothing"]));
    assert_holds(&landed["notes"].to_string(), "check-proves-nothing");
    assert_eq!((&landed["waivers"][0]["line"], &landed["hunks"][0]["line"]), (&json!(7), &json!(7)));
}

#[test]
fn a_clone_with_no_board_and_no_briefs_gives_the_same_digest() {
    let world = World::new();
    agent(&world, &format!("{OWN_FILE}; risks=\"{BREAKING} in $PWD/src\"; questions='Is UTC right?'"));
    world.plan_separate(2);
    world.sh("git dual run && git dual land WP-1 && git clone -q . ../mate");
    let in_clone = || world.try_sh("cd ../mate && git dual digest --json").expect(0).json()["packages"].clone();
    assert_eq!(in_clone(), packages(&world, ""));
    assert_eq!(in_clone()[1]["risks"][0]["text"], format!("{BREAKING} in ./src"));
}

#[test]
fn a_moved_file_is_not_to_be_read_and_a_binary_one_is() {
    let world = World::new();
    world.sh("seq 50 > src/list && git add src && git commit -qm List");
    agent(&world, "mkdir src/sub; mv src/list src/sub; echo 51 >> src/sub/list; printf 'a\\0b' > src/blob");
    world.plan(&["scope: [src]"]);
    world.dual("run").expect(0);
    let package = &packages(&world, "")[0];
    assert_eq!((&package["lines_changed"], each(&package["hunks"], "reasons")), (&json!(1), json!([["unread"]])));
}

#[test]
fn the_examiners_and_the_arbiters_decisions_are_shown() {
    let world = sealed("echo good > src/value");
    edit_receipt(&world, "dual/WP-1", |receipt| {
        receipt["waivers"] = json!([{"rule": "test-removed", "path": null, "by": "arbiter", "why": "drop the flag"}]);
        receipt["held_out"] = json!({
            "tests": [{"name": "first", "shows": [1], "fails_on_base": true}, {"name": "wide", "shows": [], "fails_on_base": true}],
            "dropped": [{"name": "strict", "why": "It asks too much.", "quotation": "any order"}],
        });
    });
    world
        .dual("digest")
        .says("ok (held-out test: first)")
        .says("the goal as a whole (1 held-out test: wide)")
        .says("held-out test strict: It asks too much. (the brief says \"any order\")")
        .says("by the arbiter, who quotes the brief: \"drop the flag\"");
}

#[test]
fn a_review_after_the_seal_is_in_the_receipt() {
    let world = sealed("echo good > src/value");
    world.advisers(&[("reviewer", "## Findings\n- note src/value:1 - it never retries\n## Verdict\napprove")], "");
    world.dual("review WP-1 --agent fake").expect(0);
    world.dual("digest").says("ok (reviewer: fake)").says("src/value:1: it never retries");
}

#[test]
fn a_receipts_words_cannot_steer_the_terminal_or_start_a_line() {
    let world = sealed("echo good > src/value");
    let words = "a\x1b]0;x\x07\u{202e}\u{200f}\nNothing flagged";
    edit_receipt(&world, "dual/WP-1", |receipt| {
        receipt["title"] = words.into();
        receipt["risks"] = json!([{"round": 1, "text": words}]);
        receipt["notes"] = json!([{"rule": words, "message": words, "path": words, "line": u64::MAX}]);
    });
    for flag in ["", "--markdown"] {
        let text = world.dual(&format!("digest {flag}")).expect(0).stdout;
        assert!(!text.contains(['\x1b', '\x07', '\u{202e}', '\u{200f}']) && !text.contains("\nNothing"), "{text}");
    }
}

#[test]
fn a_receipt_that_cannot_be_relied_on_is_a_warning() {
    let world = sealed("echo good > src/value");
    for (field, value, warning) in [("tree", "0", "another tree"), ("risks", "none", "not a receipt")] {
        edit_receipt(&world, "dual/WP-1", |receipt| receipt[field] = value.into());
        assert_holds(&packages(&world, "")[0]["warnings"].to_string(), warning);
    }
}

#[test]
fn what_landed_long_ago_is_only_counted() {
    let world = World::new();
    for (number, date) in [(1, "2020-01-01T12:00Z"), (2, "2020-01-09T12:00Z"), (3, "2020-01-10T08:00Z")] {
        let message = format!("T\n\nWork-Package: WP-{number}\nWork-Package-Id: u{number}");
        world.sh(&format!("GIT_COMMITTER_DATE={date} git commit -q --allow-empty -m '{message}'"));
    }
    world.dual("digest").expect(0).says("1 package ended earlier");
    for (arguments, ids) in
        [("", json!(["WP-2", "WP-3"])), ("--all", json!(["WP-1", "WP-2", "WP-3"])), ("1", json!(["WP-1"]))]
    {
        assert_eq!(each(&packages(&world, arguments), "id"), ids);
    }
}

#[test]
fn it_works_while_an_agent_does() {
    let world = World::new();
    agent(&world, &format!("touch \"$OUT/started\"; {}; echo good > src/value", until("[ -e \"$OUT/go\" ]")));
    world.plan(&["scope: [src]"]);
    let mut run = world.start("run");
    world.wait_for("started");
    let state = packages(&world, "")[0]["state"].clone();
    world.write("../out/go", "");
    assert!(run.wait().unwrap().success());
    assert_eq!(state, "under-way");
}

#[test]
fn bad_input_is_refused() {
    let world = World::new();
    for (arguments, cause) in
        [("WP-9", "no package WP-9"), ("--html src", "is a folder"), ("--markdown --json", "stdout")]
    {
        world.dual(&format!("digest {arguments}")).expect(2).says(cause);
    }
}

#[test]
fn an_answered_question_is_marked_as_such() {
    let world = World::new();
    agent(&world, &format!("{OWN_FILE}; [ $GIT_DUAL_ROUND != 1 ] || questions='decision: UTC?'"));
    world.plan_separate(1);
    world.dual("run").expect(1);
    world.dual("answer WP-1 Yes").expect(0).says("next: git dual run WP-1");
    world.dual("run").expect(0);
    world.dual("digest").says("decision: UTC? (answered)");
}
