//! Built-in adapters against scripts that print what the real programs print.
//!
//! These need no installation. `real_agents` runs the programs themselves.

use crate::world::{GOOD_EDIT, World, assert_holds};

/// `script` stands in for the program. Each call's arguments and prompt are kept in `$OUT`.
fn world_with(agent: &str, script: &str) -> World {
    let world = World::new();
    world.write(".dual-brain/config.toml", format!("agent = '{agent}'\n"));
    let script = script.replace("REPORT", FIELDS);
    world
        .script(&format!("../bin/{agent}"), &format!("echo \"$*\" >> \"$OUT/calls\"; cat > \"$OUT/prompt\"\n{script}"));
    world.plan(&["scope: [src]"]);
    world
}

/// A whole report inside a JSON string that `echo` prints.
pub const FIELDS: &str = r"\u000aOutcome: done\u000aEvidence: none\u000aChanged scope: src\u000aRisks: none\u000aOpen questions: none\u000aNext verification: none";
const TWO_ROUNDS: &str = "if [ $GIT_DUAL_ROUND = 1 ]; then echo bad; else echo good; fi > src/value";
const CLAUDE_WORKS: &str = r#"echo '{"type":"assistant","session_id":"s1","message":{"content":[{"name":"Bash","input":{"command":"make it"}}]}}'
    echo '{"type":"result","is_error":false,"result":"rate limit handled REPORT","session_id":"s1","total_cost_usd":'$GIT_DUAL_ROUND',"usage":{"input_tokens":10,"output_tokens":2}}'"#;

#[test]
fn claude_resumes_and_its_running_cost_is_counted_once() {
    let world = world_with("claude", &format!("{TWO_ROUNDS}\n{CLAUDE_WORKS}"));
    world.dual("run").expect(0).says("claude: Bash make it");
    assert!(world.read("../out/calls").ends_with(" --resume s1\n"));
    assert!(world.read("../out/prompt").starts_with("# Correction 1"));
    assert_eq!(
        world.show("WP-1")["receipt"]["cost"].to_string(),
        r#"{"input_tokens":20,"output_tokens":4,"cost_usd":2.0}"#
    );
}

#[test]
fn codex_resumes_and_its_running_tokens_are_counted_once() {
    let events = r#"echo '{"type":"thread.started","thread_id":"t1"}'
        echo '{"type":"error","message":"Reconnecting after 429"}'
        echo '{"type":"item.completed","item":{"type":"agent_message","text":"REPORT"}}'
        echo '{"type":"turn.completed","usage":{"input_tokens":'$GIT_DUAL_ROUND'00,"output_tokens":'$GIT_DUAL_ROUND'}}'"#;
    let world = world_with("codex", &format!("{TWO_ROUNDS}\n{events}"));
    world.dual("run").expect(0);
    assert!(world.read("../out/calls").ends_with(" resume t1 -\n"));
    assert_eq!(world.show("WP-1")["usage"].to_string(), r#"{"input_tokens":200,"output_tokens":2,"cost_usd":null}"#);
}

#[test]
fn a_lost_conversation_falls_back_to_a_fresh_one_with_the_whole_context() {
    let world =
        world_with("claude", &format!("case \"$*\" in *--resume*) exit 1;; esac\n{TWO_ROUNDS}\n{CLAUDE_WORKS}"));
    world.dual("run").expect(0).says("starts a fresh one");
    assert_holds(&world.read("../out/prompt"), "> Please do it.");
    assert_holds(&world.read("../out/prompt"), "# Correction 1");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn an_agent_that_hangs_after_its_result_is_ended() {
    let world = world_with("claude", &format!("{GOOD_EDIT}\n{CLAUDE_WORKS}\nexec sleep 600"));
    world.dual("run").expect(0);
}

#[test]
fn a_budget_stops_further_rounds() {
    let world = world_with("claude", &format!("{TWO_ROUNDS}\n{CLAUDE_WORKS}"));
    world.sh("echo 'budget_usd = 0.5' >> .dual-brain/config.toml");
    world.dual("run").expect(1).says("budget_usd is 0.5");
}

#[test]
fn failures_of_the_surroundings_are_exit_3_with_their_cause() {
    for (agent, script, kind) in [
        (
            "claude",
            r#"echo '{"type":"result","subtype":"success","is_error":true,"result":"Not logged in"}'"#,
            "agent-logged-out",
        ),
        (
            "claude",
            r#"echo '{"type":"system","subtype":"api_retry","attempt":3,"error_status":429}'; sleep 600"#,
            "agent-rate-limited",
        ),
        ("codex", r#"echo '{"type":"turn.failed","error":{"message":"unexpected status 401"}}'"#, "agent-logged-out"),
        ("codex", "echo 'unexpected argument' >&2; exit 2", "agent-failed"),
    ] {
        assert_eq!(world_with(agent, script).dual("handoff WP-1 --json").expect(3).json()["error"]["kind"], kind);
    }
    let world = world_with("claude", "");
    world.sh("printf '[agents.claude]\\ncommand = [\"/no/claude\"]' >> .dual-brain/config.toml");
    world.dual("handoff WP-1").expect(3).says("not installed");
    assert_eq!(world.show("WP-1")["lane"], "backlog");
}

#[test]
fn a_manifest_that_the_agent_wrote_is_not_opencodes_litter() {
    for (manifest, expected) in [("@opencode-ai/plugin", ""), ("left-pad", "package.json")] {
        let write =
            format!(r#"mkdir .opencode; echo '{{"dependencies": {{"{manifest}": "1"}}}}' > .opencode/package.json"#);
        let world = world_with("opencode", &write);
        world.dual("handoff WP-1");
        assert_eq!(world.sh(&format!("ls {:?}", world.worktree("WP-1").join(".opencode"))), expected);
    }
}
