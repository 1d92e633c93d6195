//! Built-in adapters against scripts that print what the real programs print.
//!
//! These need no installation. `real_agents` runs the programs themselves.

use crate::world::{GOOD_EDIT, World, assert_holds};

/// `script` stands in for the program. Each call's arguments and prompt are kept in `$OUT`.
fn world_with(agent: &str, script: &str) -> World {
    let world = World::new();
    world.write(".dual-brain/config.toml", format!("agent = '{agent}'\nexamine = false\n"));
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

#[test]
fn the_cause_of_a_failure_is_named() {
    let codex = r#"echo '{"type":"turn.failed","error":{"message":"Your workspace is out of credits."}}'; exit 1"#;
    let gemini = r#"echo '{"type":"error","severity":"error","message":"the reply was empty"}'
        echo '{"type":"result","status":"error"}'"#;
    let account = "echo 'Error authenticating: IneligibleTierError: no' >&2; seq 9 >&2; exit 1";
    let aider = "echo 'No LLM model was specified and no API keys were provided.'; exec sleep 600";
    for (agent, script, words) in [
        ("codex", codex, "hit a rate limit or usage limit"),
        ("gemini", gemini, "gemini failed: the reply was empty"),
        ("gemini", account, "does not serve this account"),
        ("aider", aider, "aider is not logged in"),
    ] {
        world_with(agent, script).dual("handoff WP-1").expect(3).says(words);
    }
}

#[test]
fn a_fault_of_the_server_does_not_cost_the_conversation() {
    for status in [500, 529] {
        let fault = format!(r#"echo '{{"type":"result","is_error":true,"api_error_status":{status}}}'; exit 1"#);
        let script = format!("if rm \"$OUT/down\"; then {fault}; fi\n{TWO_ROUNDS}\n{CLAUDE_WORKS}");
        let world = world_with("claude", &script);
        world.sh("git dual handoff WP-1; git dual verify WP-1; touch \"$OUT/down\"");
        world.dual("handoff WP-1").expect(3);
        world.dual("handoff WP-1").expect(0);
        assert_eq!(world.read("../out/calls").matches("--resume s1").count(), 2, "{status}");
    }
}

#[test]
fn an_older_claude_gives_each_calls_own_cost() {
    let init = r#"echo '{"type":"system","subtype":"init","claude_code_version":"2.1.99"}'"#;
    let world = world_with("claude", &format!("{TWO_ROUNDS}\n{init}\n{CLAUDE_WORKS}"));
    world.dual("run").expect(0);
    assert_eq!(world.show("WP-1")["receipt"]["cost"]["cost_usd"], 3.0);
}

#[test]
fn a_program_that_takes_no_schema_is_called_without_one() {
    let refusal = r#"case "$*" in *--json-schema*) echo "error: unknown option '--json-schema'" >&2; exit 1;; esac"#;
    let world = world_with("claude", &format!("{refusal}\n{GOOD_EDIT}\n{CLAUDE_WORKS}"));
    world.dual("run").expect(0);
    assert_eq!(world.read("../out/calls").lines().count(), 2);
}

#[test]
fn a_package_with_an_answer_of_its_own_gets_no_schema() {
    let world = world_with("claude", CLAUDE_WORKS);
    world.plan(&["scope: [src]", "scope: read-only"]);
    let brief = world.read("packets/WP-1/brief.md").replace("## Return format\n", "## Return format\n\nA table.\n");
    world.write("packets/WP-1/brief.md", brief);
    world.sh("git dual handoff WP-1 && git dual handoff WP-2");
    assert!(!world.read("../out/calls").contains("--json-schema"));
}

#[test]
fn work_stands_when_the_model_never_fits_the_schema() {
    let events = r#"echo '{"type":"assistant","message":{"content":[{"text":"REPORT"},{"name":"StructuredOutput","input":{}}]}}'
        echo '{"type":"result","subtype":"error_max_structured_output_retries","is_error":true}'; exit 1"#;
    let world = world_with("claude", &format!("{GOOD_EDIT}\n{events}"));
    world.dual("run").expect(0);
    assert_holds(world.show("WP-1")["report"].as_str().unwrap(), "Outcome: done");
}
