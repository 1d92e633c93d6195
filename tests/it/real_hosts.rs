//! The real agent programs as the outer loop, after `install`. They run as in `real_agents`, with a scripted model.

use serde_json::json;

use crate::real_agents::world_with;
use crate::scripted_model::Step;
use crate::world::assert_holds;

fn search(tool: &'static str) -> Step {
    Step::Tool(tool, json!({"query": "badges"}))
}

fn is_routed_guarded_and_served(host: &str, search: Step, command: &str) {
    let steps = vec![Step::Run("cat long.txt".into()), search, Step::Say("Done.".into())];
    let (world, model) = world_with(host, "auto", steps);
    world.put("dates", "Dates are stored in UTC.", "");
    world.put("badges", "Badges are always green.", "");
    world.write("long.txt", "line\n".repeat(5000));
    world.dual(&format!("install --host {host} {}", if host == "codex" { "--global" } else { "" })).expect(0);
    let ran = world.try_sh(&format!("echo 'parse the dates' | timeout 300 {command}")).expect(0);
    let requests = model.requests();
    assert_eq!(requests.len(), 3, "{ran:?}");
    assert!(
        requests[0].contains("Dates are stored in UTC.")
            && requests[0].contains("git-dual-loop")
            && !requests[1].contains("always green"),
        "{ran:?}"
    );
    assert_holds(&requests[1], "long.txt is very long");
    assert!(requests[2].contains("Badges are always green."), "{ran:?}");
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn claude() {
    is_routed_guarded_and_served(
        "claude",
        search("mcp__dual__search_memory"),
        "claude -p --allowedTools mcp__dual,Bash",
    );
}

/// The hooks that it is told to trust are the ones that this test has just installed.
#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn codex() {
    is_routed_guarded_and_served(
        "codex",
        Step::Tool("exec", json!("text(await tools.mcp__dual__search_memory({query: 'badges'}));")),
        "codex exec --dangerously-bypass-hook-trust -c 'approval_policy=\"never\"' -",
    );
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn gemini() {
    is_routed_guarded_and_served(
        "gemini",
        search("mcp_dual_search_memory"),
        "env GEMINI_CLI_TRUST_WORKSPACE=true gemini -m gemini-2.5-pro --approval-mode yolo",
    );
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn opencode() {
    is_routed_guarded_and_served("opencode", search("dual_search_memory"), "opencode run -m scripted/m --title T");
}

/// Of the hosts that run here, only Gemini CLI takes a missing program for a refusal.
#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn gemini_works_for_a_teammate_without_the_program() {
    let (world, _model) = world_with("gemini", "auto", vec![Step::Run("touch made".into()), Step::Say("Done.".into())]);
    world.sh("git dual install --host gemini && rm ../bin/git-dual");
    world.sh("echo hello | GEMINI_CLI_TRUST_WORKSPACE=true timeout 300 gemini -m gemini-2.5-pro --approval-mode yolo");
    assert!(world.exists("made"));
}
