//! The real Claude Code and Codex programs, with only the model's answers scripted.
//!
//! `.ci/real-agents` installs them and runs these tests in a network namespace that has nothing but loopback.

use std::path::PathBuf;

use crate::scripted_model::{ScriptedModel, Step};
use crate::world::{World, assert_holds};

const QUIET: &[&str] = &[
    "DO_NOT_TRACK",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
];

const FIRST_REPORT: &str = "Outcome: done, and this sentence is from round one";

/// What a project's tests may need from inside the agent: a server on loopback, a cache, and git.
const NEEDS: &str = "node -e 'require(\"net\").createServer().listen(process.env.GIT_DUAL_PORT, \"127.0.0.1\", process.exit)' && \
                     touch \"$HOME/.cache/probe\" && git describe --always && \
                     git init -q \"$TMPDIR/r\" && git -C \"$TMPDIR/r\" commit -q --allow-empty -m x";

fn world_with(agent: &str, level: &str, steps: Vec<Step>) -> (World, ScriptedModel) {
    let programs = PathBuf::from(std::env::var_os("GIT_DUAL_TEST_AGENTS").expect("run these through .ci/real-agents"));
    let routes = std::fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "real agents run only where there is no network but loopback");

    // Codex's sandbox lets commands write anywhere under /tmp, which would flatter it here.
    let world = World::empty_in(env!("CARGO_TARGET_TMPDIR").as_ref()).with_project();
    let model = ScriptedModel::start(steps);
    world.set_env("PATH", format!("{}:{}", world.sh("echo \"$PATH\""), programs.display()));
    QUIET.iter().for_each(|name| world.set_env(name, "1"));
    world.set_env("AWS_EC2_METADATA_DISABLED", "true");
    world.set_env("METADATA_SERVER_DETECTION", "none");
    world.set_env("ANTHROPIC_BASE_URL", &model.url);
    world.set_env("ANTHROPIC_API_KEY", "made-up");
    world.set_env("SCRIPTED_KEY", "made-up");
    world.write("../home/.cache/tag", "");
    world.write(
        "../home/.codex/config.toml",
        format!(
            "model_provider = 'scripted'\ncheck_for_update_on_startup = false\nfeatures.plugins = false\nanalytics.enabled = false\n\
             [model_providers.scripted]\nname = 'scripted'\nbase_url = '{}/v1'\nenv_key = 'SCRIPTED_KEY'\nwire_api = 'responses'\n",
            model.url
        ),
    );
    world.write(
        ".dual-brain/config.toml",
        format!("agent = '{agent}'\nguard = '{level}'\nagents.{agent}.timeout_seconds = 120\n"),
    );
    world.plan(&["scope: [src]"]);
    (world, model)
}

fn two_rounds() -> Vec<Step> {
    vec![
        Step::Run(format!("echo bad > src/value; git commit -am careless; {NEEDS} && echo yes > src/could-test")),
        Step::Say(FIRST_REPORT),
        Step::Run("echo good > src/value".into()),
        Step::Say("Outcome: done"),
    ]
}

fn fail_correct_resume_seal(agent: &str) {
    for level in ["namespace", "landlock", "watch"] {
        let (world, model) = world_with(agent, level, two_rounds());
        let ran = world.dual("run").expect(0).says("needs a correction").says("is sealed");
        let requests = model.requests();
        assert_eq!(requests.len(), 4, "{level}");
        assert_holds(&requests[1], "`git commit` is refused");
        assert_holds(&requests[2], FIRST_REPORT);
        assert_holds(&requests[2], "value_is_good");
        assert_eq!(world.sh("git show dual/WP-1:src/value dual/WP-1:src/could-test"), "good\nyes");

        let receipt = &world.show("WP-1")["receipt"];
        let drops = agent == "codex" && level == "landlock";
        assert_eq!(ran.stderr.contains("drops to watch"), drops);
        assert_eq!(
            (&receipt["guard"], &receipt["gate_guard"]),
            (&(if drops { "watch" } else { level }).into(), &level.into())
        );
        assert_eq!((&receipt["cost"]["input_tokens"], &receipt["cost"]["output_tokens"]), (&400.into(), &80.into()));
        assert_eq!(receipt["cost"]["cost_usd"].as_f64() > Some(0.0), agent == "claude");
    }
}

fn fresh_start_when_the_conversation_is_lost(agent: &str) {
    let (world, model) = world_with(agent, "auto", two_rounds());
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction command-failed");
    world.sh("cd \"$HOME\" && rm -rf .claude/projects .codex/sessions .codex/*.sqlite*");
    world.dual("run").expect(0).says("starts a fresh one");
    let request = &model.requests()[2];
    assert!(request.contains("Please do it.") && request.contains("value_is_good") && !request.contains(FIRST_REPORT));
}

fn refusals_end_soon(agent: &str) {
    for (status, kind) in [(401, "agent-logged-out"), (429, "agent-rate-limited")] {
        let (world, model) = world_with(agent, "auto", vec![Step::Refuse(status)]);
        assert_eq!(world.dual("handoff WP-1 --json").expect(3).json()["error"]["kind"], kind);
        assert!(model.requests().len() <= 6, "it went on retrying");
    }
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn claude_fails_is_corrected_resumes_and_seals() {
    fail_correct_resume_seal("claude");
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn codex_fails_is_corrected_resumes_and_seals() {
    fail_correct_resume_seal("codex");
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn a_lost_conversation_starts_afresh() {
    ["claude", "codex"].into_iter().for_each(fresh_start_when_the_conversation_is_lost);
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn logged_out_and_rate_limited_are_exit_3() {
    ["claude", "codex"].into_iter().for_each(refusals_end_soon);
}
