//! The reviewer, scripted, and a person's verdict.

use serde_json::json;

use crate::world::{GOOD_EDIT, REPORT, World, assert_holds};

pub const APPROVAL: &str = "## Findings\nnone\n## Verdict\napprove";

fn rejection(finding: &str) -> String {
    format!("## Findings\n- {finding}\n## Verdict\nreject")
}

fn world_with(answer: &str, script: &str) -> World {
    let world = World::new();
    world.config("reviewer = 'fake'");
    world.advisers(&[("reviewer", answer)], script);
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1").expect(0);
    world.order();
    world
}

#[test]
fn the_reviewer_comes_after_the_gates_and_cannot_overrule_them() {
    let world = world_with(APPROVAL, "if [ $GIT_DUAL_ROUND = 1 ]; then echo bad; else echo good; fi > src/value");
    world.put("dates", "Dates are stored in UTC.", "");
    world.dual("review WP-1").expect(1).says("command-failed");
    world.dual("review WP-1 --by Ada --approve").expect(1).says("command-failed");
    world.dual("run --land").expect(0);
    assert_eq!(world.order(), "worker reviewer");
    for part in ["It works.", "> Outcome: done", "> +good", "`sh test.sh`: passed", "stored in UTC"] {
        assert_holds(&world.read("../out/reviewer.prompt"), part);
    }
    assert_eq!(world.show("WP-1")["receipt"]["reviewer"], "fake");
}

#[test]
fn findings_go_to_the_worker_and_a_disputed_one_to_the_user() {
    let world = world_with(
        &rejection("moderate src/value:1 - It should be better\n- critical src/value:7 - Imagined"),
        GOOD_EDIT,
    );
    assert_eq!(world.verdict(), "correction review review");
    let packet = world.read("packets/WP-1/correction-1.md");
    assert_holds(&packet, "## 🟡 MODERATE\n\n### review at `src/value:1`");
    assert!(!packet.contains("CRITICAL") && packet.contains("src/value:7, which does not exist"));

    world.write("../agent.sh", REPORT.replace("Risks: none", "Risks: the brief asks for good"));
    world.dual("run").expect(1).says("needs-waiver: the agent says \"the brief asks for good\"");
    world.dual("verify WP-1 --accept review --why 'the worker is right'").expect(0);
    assert_eq!(world.show("WP-1")["receipt"]["waivers"][0]["rule"], "review");
}

#[test]
fn a_finding_on_a_line_that_does_not_exist_blocks_nothing() {
    assert_eq!(world_with(&rejection("critical src/other.rs:1 - Imagined"), GOOD_EDIT).verdict(), "sealed review");
}

#[test]
fn a_credential_where_a_long_finding_is_cut_leaves_no_part_behind() {
    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3oR6");
    let world = world_with(&rejection(&format!("moderate src/value:1 - {}{token}", "word ".repeat(194))), GOOD_EDIT);
    assert_eq!(world.verdict(), "correction review");
    let packet = world.read("packets/WP-1/correction-1.md");
    assert!(packet.contains("word [redacted]") && !packet.contains(&token[..12]), "{packet}");
}

#[test]
fn an_unreadable_answer_is_no_approval() {
    let world = world_with("LGTM, ship it!", GOOD_EDIT);
    assert_eq!(world.dual("run --json").expect(3).json()["error"]["kind"], "bad-answer");
    assert_eq!((world.order(), world.lanes()), ("reviewer reviewer".into(), "review".into()));
    assert_eq!(world.sh("git branch --list 'dual/*'"), "");
}

#[test]
fn a_sealed_package_can_be_reviewed_in_several_roles_and_sent_back() {
    let world = world_with(APPROVAL, GOOD_EDIT);
    world.config("");
    assert_eq!((world.verdict(), &world.show("WP-1")["receipt"]["reviewer"]), ("sealed".into(), &json!(null)));
    world.dual("review WP-1 --role tests,security").expect(0);
    assert_eq!(world.order(), "reviewer reviewer");
    assert_eq!(world.show("WP-1")["receipt"]["review"]["roles"], json!(["tests", "security"]));
    world.dual("audit main..dual/WP-1").expect(0);

    world.write("../out/reviewer", rejection("critical brief - Half is missing"));
    world.dual("review WP-1").expect(1);
    assert_eq!((world.lanes(), world.verdict()), ("doing".into(), "correction review".into()));
}

#[test]
fn a_persons_verdict_is_recorded_unless_they_did_the_work() {
    let world = world_with("unreadable", GOOD_EDIT);
    world.dual("review WP-1 --by ' FAKE' --approve").expect(2).says("cannot be its reviewer");
    world.dual("review WP-1 --by Ada --reject --why 'Name it better'").expect(1);
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "Ada rejects this: Name it better");
    world.dual("review WP-1 --by Ada --approve").expect(0);
    let receipt = &world.show("WP-1")["receipt"];
    assert_eq!(
        (&receipt["reviewer"], &receipt["review"]["by"], &*world.order()),
        (&json!("Ada"), &json!("person"), "")
    );
}

#[test]
fn a_finding_with_no_line_or_in_a_deleted_file_blocks() {
    for place in ["src/", "CHANGELOG.md", "`Config.load`", "src/value:1"] {
        let world = world_with(&rejection(&format!("critical {place} - It is missing")), "mv src/value src/other");
        assert_eq!(world.verdict(), "correction review", "{place}");
    }
}

#[test]
fn an_agent_that_rejected_a_seal_sees_the_next_try_and_its_finding_becomes_a_trap() {
    let world = world_with(&rejection("critical src/value:1 - It loses data"), "echo $GIT_DUAL_ROUND >> src/other");
    world.config("");
    assert_eq!(world.verdict(), "sealed");
    world.dual("review WP-1 --role security").expect(1);
    world.write("../out/reviewer", "unreadable");
    world.dual("run").expect(3);
    world.write("../out/reviewer", APPROVAL);
    world.order();
    assert_eq!((world.verdict(), world.order()), ("sealed".into(), "reviewer".into()));
    assert_eq!(world.show("WP-1")["receipt"]["review"]["roles"], json!(["security"]));
    assert_holds(&world.route("Change the value", "--path src/value")[1][0], "It loses data");
}

#[test]
fn a_persons_rejection_outlasts_an_edit_of_the_brief_and_its_waiver_is_no_approval() {
    let world = world_with(APPROVAL, GOOD_EDIT);
    world.dual("review WP-1 --by Ada --reject --why 'It loses data'").expect(1);
    world.dual("answer WP-1 'See the ticket too'").expect(0);
    assert_eq!(world.verdict(), "correction review");
    world.dual("verify WP-1 --accept review --why later").expect(0);
    world.dual("second-opinion --acknowledge").expect(0);
    let snapshot = world.read("review-scratch/snapshot-1.md");
    assert_holds(&snapshot, "a reviewer rejected it\n- WP-1: review was waived: Ada rejects this: It loses data");
}

#[test]
fn a_one_off_rejection_does_not_replace_the_configured_review() {
    let world = world_with(APPROVAL, "echo $GIT_DUAL_ROUND >> src/other");
    assert_eq!(world.verdict(), "sealed");
    world.write("../out/reviewer", rejection("minor src/other:1 - Ugly"));
    world.dual("review WP-1 --role frontend").expect(1);
    world.write("../out/reviewer", APPROVAL);
    world.order();
    world.dual("run").expect(0);
    assert_eq!(world.order(), "worker reviewer reviewer");
    assert_eq!(world.show("WP-1")["receipt"]["review"]["roles"], json!(["code"]));
}

#[test]
fn a_new_report_corrects_a_rejected_read_only_package() {
    let world = World::new();
    world.agent("echo Round $GIT_DUAL_ROUND");
    world.plan(&["scope: read-only"]);
    world.dual("run").expect(0);
    world.dual("review WP-1 --by Ada --reject --why 'It misses X'").expect(1);
    assert_eq!(world.verdict(), "correction review");
    world.dual("run").expect(0);
}

#[test]
fn a_review_outlasts_a_formatter_hook() {
    let world = world_with(APPROVAL, "echo 'good  ' > src/value");
    world.script(".git/hooks/pre-commit", "sed -i 's/ *$//' src/value; git add src/value");
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.order(), "reviewer");
}

#[test]
fn a_file_that_a_hook_makes_of_the_work_is_reviewed_too() {
    let world = world_with(APPROVAL, GOOD_EDIT);
    world.script(
        ".git/hooks/pre-commit",
        "if grep good src/value > /dev/null; then cp src/value src/made; git add src; fi",
    );
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.order(), "reviewer reviewer");
}

#[test]
fn a_review_outlasts_a_move_onto_a_newer_target() {
    let world = world_with(APPROVAL, GOOD_EDIT);
    world.sh("git dual verify && echo seven >> README && git commit -qam More && git dual reopen WP-1 && git dual run");
    assert_eq!(world.order(), "reviewer worker");
}

#[test]
fn the_reviewer_sees_what_came_before() {
    let world =
        world_with(&rejection("moderate src/value:1 - Too short"), "echo $GIT_DUAL_ROUND > src/value; : > stray");
    world.dual("verify WP-1").expect(1);
    world.dual("verify WP-1 --accept out-of-scope --why 'I want it'").expect(1);
    world.sh("git dual handoff WP-1");
    world.dual("verify WP-1").expect(1);
    for part in ["- src/value:1: Too short", "An earlier report", "out-of-scope, stray", "reason: I want it"] {
        assert_holds(&world.read("../out/reviewer.prompt"), part);
    }
}

/// `fake` has done the work, and the config lists an agent that runs `script` too.
fn world_with_a_second_agent(script: &str) -> World {
    let world = world_with(APPROVAL, GOOD_EDIT);
    world.script("../bin/second", script);
    let config = world.read(".dual-brain/config.toml").replace("reviewer = 'fake'", "");
    let config = config.replace("agent = 'fake'", "agent = ['fake', 'second']");
    world.write(".dual-brain/config.toml", config + "[agents.second]\ncommand = ['second']\n");
    world
}

#[test]
fn another_agent_than_the_worker_reviews() {
    let world = world_with_a_second_agent(&format!("echo '{APPROVAL}'"));
    world.dual("review WP-1").expect(0).says("approved by second");
}

#[test]
fn the_workers_agent_reviews_where_the_other_does_not_work() {
    world_with_a_second_agent("exit 1").dual("review WP-1").expect(0).says("approved by fake");
}
