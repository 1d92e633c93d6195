//! `budget_usd` in the middle of a round, with scripts that print what the real agents print.

use serde_json::json;

use crate::adapters::FIELDS;
use crate::world::{GOOD_EDIT, World, assert_holds};

const TOOL_STEP: &str = r#"echo '{"type":"tool_use","sessionID":"s1","part":{"tool":"bash"}}'
    echo '{"type":"step_finish","sessionID":"s1","part":{"reason":"tool-calls","cost":1}}'"#;
const LAST_STEP: &str = r#"echo '{"type":"text","sessionID":"s1","part":{"text":"REPORT"}}'
    echo '{"type":"step_finish","sessionID":"s1","part":{"reason":"stop","cost":1}}'"#;

/// `script` stands in for the program, and the world's own agent is next in the list.
fn world_with(agent: &str, script: &str, settings: &str) -> World {
    let world = World::new();
    world.config(&format!("examine = false\nbudget_usd = 2\n{settings}"));
    let config = world.read(".dual-brain/config.toml");
    world.write(".dual-brain/config.toml", config.replacen("'fake'", &format!("['{agent}', 'fake']"), 1));
    let script = script.replace("REPORT", FIELDS);
    world.script(&format!("../bin/{agent}"), &format!("echo \"$*\" >> \"$OUT/calls\"; cat > /dev/null\n{script}"));
    world.plan(&["scope: [src]"]);
    world
}

fn raise_and_reopen(world: &World) {
    let config = world.read(".dual-brain/config.toml");
    world.write(".dual-brain/config.toml", config.replace("budget_usd = 2", "budget_usd = 9"));
    world.dual("reopen WP-1").expect(0);
}

/// It would work for ever in a fresh conversation, and finishes in a resumed one.
fn spendthrift() -> World {
    let fresh = format!("echo half > src/half\n{TOOL_STEP}\n{TOOL_STEP}\nexec sleep 600");
    world_with("opencode", &format!("case \"$*\" in *--session*) ;; *) {fresh};; esac\n{GOOD_EDIT}\n{LAST_STEP}"), "")
}

#[test]
fn a_round_is_stopped_and_the_run_goes_on_with_other_packages() {
    let world = spendthrift();
    world.agent("mkdir docs; echo x > docs/a");
    world.plan(&["scope: [src]", "scope: [docs], agent: fake"]);
    let ran = world.dual("run").expect(1).says("it has cost $2.00, and budget_usd is 2");
    assert!(!ran.stderr.contains("takes over"), "{}", ran.stderr);
    assert_eq!(world.lanes(), "blocked done");
}

#[test]
fn a_raised_budget_goes_on_with_the_same_round_and_its_files() {
    let world = spendthrift();
    world.dual("handoff WP-1").expect(1);
    raise_and_reopen(&world);
    world.dual("run").expect(0);
    let shown = world.show("WP-1");
    assert_eq!((&shown["round"], &shown["usage"]["cost_usd"]), (&json!(1), &json!(3.0)));
    assert_eq!(world.sh("git show dual/WP-1:src/half"), "half");
}

#[test]
fn work_that_is_finished_with_the_last_money_is_sealed() {
    let world = world_with("opencode", &format!("{GOOD_EDIT}\n{TOOL_STEP}\n{LAST_STEP}"), "");
    world.dual("run").expect(0).says("is sealed");
}

#[test]
fn claude_is_given_what_is_left_and_its_stop_is_no_crash() {
    let script = r#"echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true,"stop_reason":"tool_use","total_cost_usd":2.5}'
        exit 1"#;
    let world = world_with("claude", script, "");
    world.dual("handoff WP-1").expect(1).says("it has cost $2.50");
    raise_and_reopen(&world);
    world.dual("handoff WP-1");
    assert_holds(&world.read("../out/calls"), "--max-budget-usd 6.5");
}

#[test]
fn a_review_that_cannot_be_paid_holds_the_seal_back_until_it_can() {
    let world = world_with("opencode", &format!("{GOOD_EDIT}\n{TOOL_STEP}\n{LAST_STEP}"), "reviewer = 'fake'");
    world.advisers(&[("reviewer", "Findings: none\nVerdict: approve")], "");
    world.dual("run").expect(1).says("budget_usd is 2");
    assert_eq!((world.lanes(), world.order()), ("blocked".into(), String::new()));
    raise_and_reopen(&world);
    world.dual("run").expect(0);
    assert_eq!((world.read("../out/calls").lines().count(), world.order()), (1, "reviewer".into()));
}

/// Claude Code in both roles. Each call needs what `worker` or `examiner` says, and stops at the limit that it is given.
///
/// The worker pauses, so that an examiner beside it would start before its cost is known.
fn claude_in_both_roles(worker: f64, examiner: f64) -> World {
    let script = format!(
        r#"limit=$(echo "$*" | sed 's/.*--max-budget-usd \([^ ]*\).*/\1/')
        echo "$GIT_DUAL_ROLE $limit" >> "$OUT/limits"
        if [ $GIT_DUAL_ROLE = worker ]; then need={worker}; {GOOD_EDIT}; sleep 1; else need={examiner}; fi
        if awk "BEGIN {{ exit !($need > $limit) }}"; then
            echo '{{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":'$limit'}}'; exit 1
        fi
        printf '%s\n' '{{"type":"result","subtype":"success","result":"REPORT","total_cost_usd":'$need'}}'"#
    );
    let world = world_with("claude", &script, "");
    world.write(".dual-brain/config.toml", world.read(".dual-brain/config.toml").replace("examine = false", ""));
    world
}

#[test]
fn a_worker_and_its_examiner_do_not_both_spend_what_is_left() {
    let world = claude_in_both_roles(1.5, 1.5);
    world.dual("run");
    assert_eq!((world.show("WP-1")["usage"]["cost_usd"].clone(), world.lanes()), (json!(2.0), "blocked".into()));
}

#[test]
fn a_worker_may_use_most_of_the_budget_if_the_examiner_needs_little() {
    let world = claude_in_both_roles(1.75, 0.125);
    world.dual("run").expect(0).says("is sealed");
    assert_eq!(world.read("../out/limits"), "worker 2\nexaminer 0.25\n");
}

#[test]
fn an_examiner_that_names_no_cost_still_runs_beside_the_worker() {
    let waits = crate::world::until("[ -e \"$OUT/examining\" ]");
    let world = world_with("opencode", &format!("{waits}\n{GOOD_EDIT}\n{LAST_STEP}"), "roles.examiner = 'fake'");
    world.write(".dual-brain/config.toml", world.read(".dual-brain/config.toml").replace("examine = false", ""));
    world.agent("touch \"$OUT/examining\"");
    world.dual("run").expect(0).says("is sealed");
}
