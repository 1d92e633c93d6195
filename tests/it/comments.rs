//! Comments in an agent's work cost no round.

use serde_json::{Value, json};

use crate::check::SLOPPY;
use crate::world::{World, assert_holds};

const CLEAN: &str = "def two():\n    return 2";
const WRITE_APP: &str = "cp \"$OUT/../app\" src/app.py";

fn world_with(app: &str) -> World {
    let world = World::new();
    world.write("../app", app);
    world
}

fn receipt(world: &World, commit: &str) -> Value {
    serde_json::from_str(&world.sh(&format!("git notes --ref=dual show {commit}"))).unwrap()
}

fn sealed_app(world: &World) -> String {
    world.sh("git show dual/WP-1:src/app.py")
}

fn commit_more(world: &World) {
    world.sh("git add src && git commit -qm More");
}

#[test]
fn a_comment_that_says_nothing_is_removed_before_the_seal() {
    let world = world_with(SLOPPY);
    world.hand_off(WRITE_APP);
    world.dual("verify WP-1").expect(0).says("removed 1 needless comment");
    assert_eq!(sealed_app(&world), CLEAN);
    let entry =
        json!({"path": "src/app.py", "line": 2, "rule": "slop-step-narration", "text": "# Step 1: return the value"});
    assert_eq!(receipt(&world, "dual/WP-1")["removed_comments"], json!([entry]));
}

#[test]
fn the_receipt_lists_the_removals_of_earlier_rounds() {
    let world = world_with(SLOPPY);
    world.hand_off(&format!("{WRITE_APP}; echo x > stray.py"));
    assert_eq!(world.verdict(), "correction out-of-scope");
    world.agent("rm stray.py; ! grep Step src/app.py || exit 1");
    world.dual("run").expect(0);
    assert_eq!(receipt(&world, "dual/WP-1")["removed_comments"].as_array().unwrap().len(), 1);
}

#[test]
fn the_policy_decides_what_becomes_of_a_flagged_comment() {
    let doubtful = "# I think this rounds down\nx = 1\n";
    for (app, rules, verdict) in [
        (doubtful, "", "sealed slop-thinking-aloud"),
        (doubtful, "slop-thinking-aloud = 'minor'", "correction slop-thinking-aloud"),
        (SLOPPY, "slop-step-narration = 'off'", "sealed"),
    ] {
        let world = world_with(app);
        world.policy("", &format!("[verify.rules]\n{rules}"));
        world.hand_off(WRITE_APP);
        assert_eq!(world.verdict(), verdict);
        assert_eq!(world.sh("git show refs/dual/WP-1/1:src/app.py"), app.trim());
        assert_eq!(world.show("WP-1")["attempt"], "refs/dual/WP-1/1");
    }
}

#[test]
fn a_comment_that_a_gate_needs_is_put_back() {
    let world = world_with(SLOPPY);
    world.policy("", "lines = 'sh -c \"! test -f src/app.py || sed -n 3p src/app.py | grep return\"'");
    world.hand_off(WRITE_APP);
    assert_eq!(world.verdict(), "sealed slop-step-narration");
    assert_eq!(sealed_app(&world), SLOPPY.trim());
    assert_eq!(receipt(&world, "dual/WP-1")["removed_comments"], json!([]));
}

#[test]
fn a_formatter_still_has_its_rewrite_after_a_removal() {
    let world = world_with(SLOPPY);
    world.policy("", "fmt = 'sh -c \"sed s/2/3/ src/app.py > new && mv new src/app.py\"'");
    world.hand_off(WRITE_APP);
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(sealed_app(&world), CLEAN.replace('2', "3"));
}

#[test]
fn comments_written_by_hand_stay() {
    let world = World::new();
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1 --manual").expect(0);
    world.write(world.worktree("WP-1").join("src/app.py"), SLOPPY);
    assert_eq!(world.verdict(), "sealed slop-step-narration");
}

#[test]
fn work_in_place_is_tidied_in_the_checkout() {
    let world = world_with(SLOPPY);
    world.agent(WRITE_APP);
    world.plan(&["scope: [src]"]);
    world.dual("handoff WP-1 --in-place").expect(0);
    assert_eq!(world.verdict(), "sealed");
    assert_eq!(world.read("src/app.py").trim(), CLEAN);
}

#[test]
fn a_deleted_admission_still_reaches_the_landed_receipt() {
    let world = world_with("def two():\n    # Step 1: hardcoded so that the test passes\n    return 2\n");
    world.hand_off(&format!("{WRITE_APP}; echo x > stray.py"));
    assert_eq!(world.verdict(), "correction out-of-scope admitted-shortcut");
    world.write("../app", CLEAN);
    world.agent(&format!("{WRITE_APP}; rm stray.py"));
    world.dual("run").expect(0);
    world.write("src/other", "x\n");
    commit_more(&world);
    world.dual("land WP-1").expect(0);
    let notes = receipt(&world, "HEAD")["notes"].clone();
    let note = notes.as_array().unwrap().iter().find(|note| note["rule"] == "admitted-shortcut").unwrap();
    assert_holds(note["message"].as_str().unwrap(), "hardcoded so that the test passes");
    assert_eq!((&note["path"], &note["line"]), (&json!("src/app.py"), &json!(2)));
}

#[test]
fn fix_leaves_what_may_say_something() {
    let world = World::new();
    let kept = "# For now just return two\nx = 2\n# I think this rounds down\ny = 1\n";
    world.write("a.py", format!("{kept}# Step 1: return the value\n"));
    world.dual("slop --fix").expect(1).says("note[admitted-shortcut]").says("a.py:3: minor[slop-thinking-aloud]");
    assert_eq!(world.read("a.py"), kept);
}

#[test]
fn banners_pass_where_the_project_has_them() {
    let world = world_with("# ===== Numbers =====\nx = 1\n");
    world.write("new.py", world.read("../app"));
    world.dual("slop").expect(1).says("slop-banner");
    world.write("src/old.py", "# ── Names ──\nname = 'a'\n");
    commit_more(&world);
    for command in ["slop", "slop new.py", "check"] {
        world.dual(command).expect(0);
    }
    world.hand_off(WRITE_APP);
    assert_eq!(world.verdict(), "sealed");
    assert_holds(&sealed_app(&world), "Numbers");
}

#[test]
fn our_own_checks_in_a_hook_let_the_seal_through() {
    let world = world_with("# I think this rounds down\nx = 1\n");
    world.script(".git/hooks/pre-commit", "git dual check --staged && git dual slop src/app.py");
    world.hand_off(WRITE_APP);
    assert_eq!(world.verdict(), "sealed slop-thinking-aloud");
}
