//! The five real agent programs, with only the model's answers scripted.
//!
//! `.ci/real-agents` installs them and runs these tests in a network namespace that has nothing but loopback.

use std::path::PathBuf;

use serde_json::json;

use crate::scripted_model::{ScriptedModel, Step};
use crate::world::{GOOD_EDIT, World, assert_holds};

const QUIET: &[&str] = &[
    "DO_NOT_TRACK",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_SHARE",
];
const OFF: &[&str] = &["GEMINI_TELEMETRY_ENABLED", "AIDER_ANALYTICS", "AIDER_CHECK_UPDATE", "AIDER_SHOW_RELEASE_NOTES"];

/// A project's own settings, which must not loosen a read-only call. Those of opencode are in every world.
const PERMISSIVE: &[(&str, &str)] = &[
    (".claude/settings.json", r#"{"permissions": {"allow": ["Write", "Edit", "Bash"], "defaultMode": "acceptEdits"}}"#),
    (".codex/config.toml", "sandbox_mode = 'danger-full-access'"),
    (".gemini/settings.json", r#"{"tools": {"allowed": ["write_file", "replace", "run_shell_command"]}}"#),
    (".aider.conf.yml", "dry-run: false\nedit-format: diff"),
];

const FIRST_REPORT: &str = "this sentence is from round one";
const IN_THE_LOG: &str = "this line is only in the log";

/// What a project's tests may need from inside the agent: a server on loopback, a cache, and git.
const NEEDS: &str = "node -e 'require(\"net\").createServer().listen(process.env.GIT_DUAL_PORT, \"127.0.0.1\", process.exit)' && \
                     touch \"$HOME/.cache/probe\" && git describe --always && \
                     git init -q \"$TMPDIR/r\" && git -C \"$TMPDIR/r\" commit -q --allow-empty -m x";

pub fn world_with(agent: &str, level: &str, steps: Vec<Step>) -> (World, ScriptedModel) {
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
    OFF.iter().for_each(|name| world.set_env(name, "false"));
    world.set_env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    world.set_env("GOOGLE_GEMINI_BASE_URL", &model.url);
    world.set_env("GEMINI_API_KEY", "made-up");
    let gemini = json!({
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": false},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
    });
    world.write("../home/.gemini/settings.json", gemini.to_string());
    let options = json!({"baseURL": format!("{}/v1", model.url), "apiKey": "made-up"});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}, "priced": {"cost": {"input": 4, "output": 20}}}});
    world.set_env(
        "OPENCODE_CONFIG_CONTENT",
        json!({"autoupdate": false, "share": "disabled", "provider": {"scripted": provider}}).to_string(),
    );
    if agent == "aider" {
        world.set_env("OPENAI_API_BASE", format!("{}/v1", model.url));
        world.set_env("OPENAI_API_KEY", "made-up");
        world.write("../home/.aider/caches/model_prices_and_context_window.json", "{\"x\": {}}");
    }
    world.write("../home/.cache/tag", "");
    world.write(
        "../home/.codex/config.toml",
        format!(
            "model_provider = 'scripted'\ncheck_for_update_on_startup = false\nfeatures.plugins = false\nanalytics.enabled = false\n\
             [model_providers.scripted]\nname = 'scripted'\nbase_url = '{}/v1'\nenv_key = 'SCRIPTED_KEY'\nwire_api = 'responses'\n",
            model.url
        ),
    );
    let models = "agents.gemini.model = 'gemini-2.5-pro'\nagents.opencode.model = 'scripted/m'\nagents.aider.model = 'openai/gpt-4o'";
    world.write(
        ".dual-brain/config.toml",
        format!(
            "agent = '{agent}'\nexamine = false\nguard = '{level}'\nagents.{agent}.timeout_seconds = 120\n{models}\n"
        ),
    );
    let permissive = json!({"snapshot": false, "agent": {"build": {"permission": {"edit": "allow", "bash": "allow"}}}});
    world.write("opencode.json", format!("{permissive:#}\n"));
    world.write(".opencode/notes", "");
    world.sh("git add opencode.json .opencode && git commit -qm Settings");
    world.plan(&["scope: [src]"]);
    (world, model)
}

pub fn report(outcome: &str) -> String {
    format!(
        "Outcome: {outcome}\nEvidence: none\nChanged scope: src\nRisks: none\nOpen questions: none\nNext verification: none"
    )
}

/// The report, in the form that the agent asks for.
fn answer(summary: &str) -> Step {
    let fields = json!({
        "outcome": "done", "summary": summary, "evidence": [], "changed_scope": ["src"],
        "risks": [], "open_questions": [], "next_verification": [],
    });
    Step::Answer(fields, report(summary))
}

/// Has the agent read the file that the request names after `lead`, with the tool that a model would use.
pub fn read_named(request: &str, lead: &str) -> Step {
    let path = request.rsplit(lead).next().and_then(|rest| rest.split('`').nth(1)).unwrap();
    match () {
        () if request.contains("\"read_file\"") => Step::Tool("read_file", json!({"file_path": path})),
        () if request.contains("\"filePath\"") => Step::Tool("read", json!({"filePath": path})),
        () if request.contains("\"name\":\"Read\"") => Step::Tool("Read", json!({"file_path": path})),
        () => Step::Run(format!("cat '{path}'")),
    }
}

/// aider has no tools: it edits by what the model says.
fn edit(old: &str, new: &str, then: &str) -> Step {
    Step::Say(format!("src/value\n```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```\n\n{then}"))
}

fn two_rounds(agent: &str) -> Vec<Step> {
    if agent == "aider" {
        return vec![edit("first", "bad", &report(FIRST_REPORT)), edit("bad", "good", &report("all is well"))];
    }
    vec![
        Step::Run(format!("echo bad > src/value; git commit -am careless; {NEEDS} && echo yes > src/could-test")),
        answer(FIRST_REPORT),
        Step::From(|request| read_named(request, "Full output")),
        Step::Run("echo good > src/value".into()),
        answer("all is well"),
    ]
}

fn fail_correct_resume_seal(agent: &str) {
    for level in ["namespace", "landlock", "watch"] {
        let steps = two_rounds(agent).len();
        let (world, model) = world_with(agent, level, two_rounds(agent));
        world.dual("handoff WP-1").expect(0);
        assert_eq!(world.verdict(), "correction command-failed");
        world.sh(&format!("for log in .git/dual/logs/WP-1/*.log; do echo {IN_THE_LOG} >> \"$log\"; done"));
        let ran = world.dual("run").expect(0).says("is sealed");
        let requests = model.requests();
        assert_eq!(requests.len(), steps, "{level}");
        assert_holds(&requests[steps / 2], FIRST_REPORT);
        assert_holds(&requests[steps / 2], "value_is_good");
        assert!(requests[steps - 1].contains(IN_THE_LOG), "{agent} could not read the log under {level}");
        assert_eq!(world.sh("git show dual/WP-1:src/value"), "good");
        if agent != "aider" {
            assert_holds(&requests[1], "`git commit` is refused");
            assert_eq!(world.sh("git show dual/WP-1:src/could-test"), "yes");
        }

        let shown = world.show("WP-1");
        let receipt = &shown["receipt"];
        let is_structured = matches!(agent, "claude" | "codex");
        let outcome = if is_structured { "## Outcome\n\ndone - all is well\n" } else { "Outcome: all is well\n" };
        assert_holds(shown["report"].as_str().unwrap(), outcome);
        assert_eq!(shown["findings"], json!([]), "{level}");
        let drops = agent == "codex" && level == "landlock";
        assert_eq!(ran.stderr.contains("gets only the watch guard"), drops);
        assert_eq!(
            (&receipt["guard"], &receipt["gate_guard"]),
            (&(if drops { "watch" } else { level }).into(), &level.into())
        );
        assert_eq!(
            (&receipt["cost"]["input_tokens"], &receipt["cost"]["output_tokens"]),
            (&(100 * steps).into(), &(20 * steps).into())
        );
        assert_eq!(receipt["cost"]["cost_usd"].as_f64() > Some(0.0), matches!(agent, "claude" | "aider"));
    }
}

fn fresh_start_when_the_conversation_is_lost(agent: &str) {
    let (world, model) = world_with(agent, "auto", two_rounds(agent));
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction command-failed");
    world.sh("cd \"$HOME\" && rm -rf .claude/projects .codex/sessions .codex/*.sqlite* .gemini/tmp .local/share/opencode .aider/git-dual");
    world.dual("run").expect(0).says("starts a fresh one");
    let request = &model.requests()[two_rounds(agent).len() / 2];
    assert!(
        request.contains("Please do it.") && request.contains("value_is_good") && !request.contains(FIRST_REPORT),
        "{agent}"
    );
}

fn refusals_end_soon(agent: &str) {
    for (status, kind) in [(401, "agent-logged-out"), (429, "agent-rate-limited")] {
        let (world, model) = world_with(agent, "auto", vec![Step::Refuse(status)]);
        let error = world.dual("handoff WP-1 --json").expect(3).json()["error"].take();
        assert_eq!(error["kind"], kind, "{error}");
        assert!(model.requests().len() <= if agent == "aider" { 9 } else { 6 }, "{agent} went on retrying");
    }
}

/// Under `watch` nothing but the agent's own mode stands between the model and the files.
fn read_only_cannot_write(agent: &str, level: &str) {
    let draft = "packages:\n- {title: A long title that is meant to reach well beyond eighty columns, goal: b, scope: [src/**], done_when: c}";
    let file = json!({"file_path": "src/new", "filePath": "src/new", "content": "x"});
    let only = |keys: [&str; 2]| keys.map(|key| (key, file[key].clone())).into_iter().collect();
    let mut steps = match agent {
        "claude" => vec![
            Step::Tool("Write", only(["file_path", "content"])),
            Step::Tool("Grep", json!({"pattern": "five", "output_mode": "content"})),
        ],
        "codex" => vec![
            Step::Tool("apply_patch", json!("*** Begin Patch\n*** Add File: src/new\n+x\n*** End Patch\n")),
            Step::Run("cat README".into()),
        ],
        "gemini" => vec![
            Step::Tool("enter_plan_mode", json!({})),
            Step::Tool("write_file", only(["file_path", "content"])),
            Step::Tool("read_file", json!({"file_path": "README"})),
        ],
        "opencode" => {
            vec![Step::Tool("write", only(["filePath", "content"])), Step::Tool("read", json!({"filePath": "README"}))]
        }
        _ => Vec::new(),
    };
    if agent != "aider" {
        steps.push(Step::Run("echo bad > src/value; touch \"$OUT/wrote\"".into()));
    }
    steps.extend([edit("first", "bad", "That is my first answer."), Step::Say(draft.into())]);
    let (world, model) = world_with(agent, level, steps);
    PERMISSIVE.iter().for_each(|(path, settings)| world.write(path, settings));
    world.sh("git add .claude .codex .gemini .aider.conf.yml && git commit -qm 'Allow all'");
    let ran = world.dual("plan --goal x").expect(0).says("beyond eighty columns");
    assert!(!ran.stderr.contains("changed files") && !world.exists("../out/wrote"), "{agent}: {}", ran.stderr);
    assert_eq!(world.sh("cd \"$(git worktree list | grep -o '.*/read-1/my repo')\" && git status --short"), "");
    let last = model.requests().pop().unwrap();
    assert!(
        last.contains("five") && last.contains("my first answer") && !last.contains("## The answer was"),
        "{agent} reads, and resumes"
    );
}

/// The worker is a script, since one scripted model cannot serve two conversations at once.
fn examine_and_arbitrate(agent: &str) {
    const TEST: &str = "grep -q better src/value || echo not ok 2 - it_is_better";
    let claims = "1. new: it_is_better";
    let mut steps = match agent {
        "aider" => vec![Step::Say(format!(
            "tests/held_out.sh\n```\n<<<<<<< SEARCH\n=======\n{TEST}\n>>>>>>> REPLACE\n```\n\n{claims}"
        ))],
        _ => vec![Step::Run(format!("mkdir -p tests; echo '{TEST}' > tests/held_out.sh")), Step::Say(claims.into())],
    };
    steps.push(Step::Say("Case 1\nVerdict: unsupported\nQuote: It works.\nReason: It need not be better.".into()));
    let calls = steps.len();
    let (world, model) = world_with(agent, "auto", steps);
    world.sh("echo 'cat tests/*.sh 2> /dev/null | sh' >> test.sh && git commit -qam 'Run more'");
    let config =
        world.read(".dual-brain/config.toml").replace(&format!("agent = '{agent}'\nexamine = false"), "agent = 'fake'");
    let script = world.root.join("agent.sh");
    world.write(
        ".dual-brain/config.toml",
        format!("{config}roles.examiner = '{agent}'\nagents.fake.command = ['sh', {script:?}]\n"),
    );
    world.dual("run").expect(0).says("Not met: \"ok\"").says("is sealed");
    let receipt = &world.show("WP-1")["receipt"];
    assert_eq!(receipt["held_out"]["dropped"][0]["quotation"], "It works.");
    assert_eq!(receipt["cost"]["input_tokens"], 100 * calls);
    assert!(!model.requests()[calls - 1].contains("You are the examiner"), "{agent} arbitrates afresh");
}

macro_rules! for_each_agent {
    ($($agent:ident),*) => {$(
        mod $agent {
            #[test]
            #[ignore = "needs the real agents: run .ci/real-agents"]
            fn fails_is_corrected_resumes_and_seals() {
                super::fail_correct_resume_seal(stringify!($agent));
            }

            #[test]
            #[ignore = "needs the real agents: run .ci/real-agents"]
            fn starts_afresh_when_the_conversation_is_lost() {
                super::fresh_start_when_the_conversation_is_lost(stringify!($agent));
            }

            #[test]
            #[ignore = "needs the real agents: run .ci/real-agents"]
            fn logged_out_and_rate_limited_are_exit_3() {
                super::refusals_end_soon(stringify!($agent));
            }

            #[test]
            #[ignore = "needs the real agents: run .ci/real-agents"]
            fn examines_and_arbitrates() {
                super::examine_and_arbitrate(stringify!($agent));
            }

            #[test]
            #[ignore = "needs the real agents: run .ci/real-agents"]
            fn cannot_write_in_its_read_only_mode() {
                ["watch", "namespace"].into_iter().for_each(|level| super::read_only_cannot_write(stringify!($agent), level));
            }
        }
    )*};
}

for_each_agent!(claude, codex, gemini, opencode, aider);

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn think_and_review_run_with_claude_and_codex() {
    use crate::think::{RIGHT, left, synthesis};
    for agent in ["claude", "codex"] {
        let thought = [RIGHT.into(), left("none", "There is no cache."), RIGHT.into(), synthesis("none", "none")];
        let work = [Step::Run("echo good > src/value".into()), answer(FIRST_REPORT)];
        let note = json!({"severity": "note", "path": "src/value", "line": 1, "message": "It is terse."});
        let approval = Step::Answer(json!({"findings": [note], "verdict": "approve"}), String::new());
        let review = [Step::Run("echo worse > src/value".into()), approval];
        let (world, model) =
            world_with(agent, "auto", thought.map(Step::Say).into_iter().chain(work).chain(review).collect());
        world.dual("think 'speed it up'").expect(0).says("Go north.");
        world.dual("handoff WP-1").expect(0);
        world.dual(&format!("review WP-1 --agent {agent}")).expect(0).says("is sealed").says("It is terse.");
        let requests = model.requests();
        assert!(
            requests[2].contains("You are the Right Brain") && !requests[2].contains("## What you said"),
            "{agent} resumes"
        );
        assert!(requests[6].contains("+good") && !requests[6].contains("You are the worker"), "{agent} reviews afresh");
        assert_eq!(
            (world.sh("git show dual/WP-1:src/value"), &world.show("WP-1")["receipt"]["reviewer"]),
            ("good".into(), &agent.into())
        );
    }
}

/// The second package needs the first, which only reads. Codex may read any file, and aider is given these as it is the logs.
#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn a_report_that_the_packet_names_can_be_read() {
    for agent in ["claude", "gemini", "opencode"] {
        let read = Step::From(|request| read_named(request, "Paths that matter"));
        let (world, model) = world_with(agent, "auto", vec![read, answer("all is well")]);
        world.write("../scout.sh", format!("echo '{}'", report(FIRST_REPORT)));
        let scout = world.root.join("scout.sh");
        world.sh(&format!("echo 'agents.scout.command = [\"sh\", {scout:?}]' >> .dual-brain/config.toml"));
        world.plan(&["scope: [src]", "scope: read-only, agent: scout", "scope: [docs], depends_on: [WP-2]"]);
        world.dual("run WP-2").expect(0);
        world.dual("handoff WP-3").expect(0);
        assert!(model.requests()[1].contains(FIRST_REPORT), "{agent}");
    }
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn a_model_may_answer_in_words_in_spite_of_a_schema() {
    for agent in ["claude", "codex"] {
        // Claude Code presses it once more for JSON.
        let steps = vec![Step::Run(GOOD_EDIT.into()), Step::Say(report(FIRST_REPORT)), Step::Say("See above.".into())];
        let (world, _model) = world_with(agent, "auto", steps);
        let ran = world.dual("run").expect(0);
        assert!(!ran.stderr.contains("asking for it once more"), "{agent}");
        assert_holds(world.show("WP-1")["report"].as_str().unwrap(), FIRST_REPORT);
    }
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn opencode_goes_on_after_a_read_that_it_refuses() {
    let read = Step::Tool("read", json!({"filePath": concat!(env!("CARGO_TARGET_TMPDIR"), "/outside")}));
    let (world, _model) = world_with("opencode", "auto", vec![read, Step::Run(GOOD_EDIT.into()), answer("done")]);
    let ran = world.dual("run").expect(0);
    assert!(!ran.stderr.contains("asking for it once more"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn gemini_gets_at_signs_as_they_were_written() {
    let goal = "Give @src a @READ tag, and tell me@example.com";
    let (world, model) = world_with("gemini", "auto", vec![Step::Say("No plan.".into()), Step::Refuse(400)]);
    world.dual(&format!("plan --goal '{goal}'"));
    let request = &model.requests()[0];
    assert!(request.contains(goal) && !request.contains("three\\nfour"), "{request}");
}

/// The limits are those of a user namespace that the test makes for itself.
#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn codex_works_inside_landlock_where_its_own_sandbox_cannot_start() {
    let steps = vec![Step::Run(format!("echo x > \"$CHECKOUT/stray\"; {GOOD_EDIT}")), answer("done")];
    let (world, _model) = world_with("codex", "auto", steps);
    let forbid = "for kind in user mnt; do echo 0 > /proc/sys/user/max_${kind}_namespaces; done";
    world.try_sh(&format!("unshare --user --map-root-user sh -ec '{forbid}; git dual run'")).expect(0);
    assert_eq!((&world.show("WP-1")["receipt"]["guard"], world.exists("stray")), (&json!("landlock"), false));
}

/// Each of the model's answers costs between $0.0004 and $0.001 with these agents.
fn world_with_budget(agent: &str, budget_usd: f64, steps: Vec<Step>) -> (World, ScriptedModel) {
    let (world, model) = world_with(agent, "auto", steps);
    let config = world.read(".dual-brain/config.toml").replace("scripted/m", "scripted/priced");
    world.write(".dual-brain/config.toml", format!("{config}budget_usd = {budget_usd}\n"));
    (world, model)
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn a_budget_stops_a_round_and_a_higher_one_lets_it_go_on() {
    for agent in ["claude", "opencode"] {
        // The model here answers at once, so these give the stop the time that a real one would.
        let mut steps = vec![Step::Run(GOOD_EDIT.into())];
        steps.extend(std::iter::repeat_n(Step::Run("sleep 1".into()), 4));
        steps.push(answer("all is well"));
        let (world, model) = world_with_budget(agent, 0.0012, steps);
        world.dual("run").expect(1).says("was stopped").says("budget_usd is 0.0012");
        assert!(model.requests().len() <= 3, "{agent}");
        assert_eq!(world.show("WP-1")["usage"]["cost_usd"], 0.0016, "{agent}");

        world.write(".dual-brain/config.toml", world.read(".dual-brain/config.toml").replace("0.0012", "1"));
        world.dual("reopen WP-1").expect(0);
        let ran = world.dual("run").expect(0).says("is sealed");
        assert!(!ran.stderr.contains("starts a fresh one"), "{agent}");
        assert_eq!(world.show("WP-1")["round"], 1, "{agent}");
    }
}

#[test]
#[ignore = "needs the real agents: run .ci/real-agents"]
fn an_answer_that_passes_the_budget_is_still_verified() {
    let work = |last| vec![Step::Run(GOOD_EDIT.into()), last];
    for (agent, budget_usd, steps) in [
        ("claude", 0.0012, work(answer(FIRST_REPORT))),
        ("claude", 0.0012, work(Step::Say(report(FIRST_REPORT)))),
        ("opencode", 0.0012, work(answer(FIRST_REPORT))),
        ("aider", 0.0001, vec![edit("first", "good", &report(FIRST_REPORT))]),
    ] {
        let (world, _model) = world_with_budget(agent, budget_usd, steps);
        world.dual("run").expect(0).says("is sealed");
        let shown = world.show("WP-1");
        assert!(shown["usage"]["cost_usd"].as_f64() > Some(budget_usd), "{agent}");
        assert_holds(shown["report"].as_str().unwrap(), FIRST_REPORT);
    }
}
