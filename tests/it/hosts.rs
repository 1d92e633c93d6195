//! `install`, and the hooks that it registers. `real_hosts` runs them inside the real programs.

use serde_json::{Value, json};

use crate::world::{World, assert_holds};

const ALL: &str = "--host claude,codex,gemini,opencode,cursor,antigravity";

/// Every file and folder of the repository and the home, but for the tool's own state.
fn state(world: &World) -> String {
    world.sh("cd .. && find 'my repo' home -name .git -prune -o -path home/.local -prune -o -type f -exec cksum {} + -o -print | sort")
}

fn hook(world: &World, flags: &str, event: &Value) -> Value {
    world.write("../event", event.to_string());
    serde_json::from_str(&world.dual(&format!("hook {flags} < ../event")).expect(0).stdout).unwrap_or_default()
}

#[test]
fn install_merges_is_idempotent_and_is_undone_byte_for_byte() {
    for (flags, root) in [("", "."), ("--global", "../home")] {
        let world = World::new();
        world.write(
            format!("{root}/.claude/settings.json"),
            "{\r\n\t\"model\":\"x\", \"hooks\": {\"PreToolUse\": [{\"hooks\": [{\"command\": \"mine\"}]}]}}",
        );
        world.write(format!("{root}/.codex/config.toml"), "# Mine\nmodel = 'x'\n\n[mcp_servers.other]\ncommand = 'y'");
        let before = state(&world);
        world.dual(&format!("install {ALL} {flags} --dry-run")).expect(0).says("would create");
        assert_eq!(state(&world), before);

        world.dual(&format!("install {ALL} {flags}")).expect(0).says("have not been tried");
        let settings: Value = serde_json::from_str(&world.read(format!("{root}/.claude/settings.json"))).unwrap();
        assert_eq!((&settings["model"], settings["hooks"]["PreToolUse"].as_array().unwrap().len()), (&json!("x"), 2));
        assert!(world.read(format!("{root}/.codex/config.toml")).starts_with("# Mine\nmodel = 'x'"));
        assert_eq!(world.dual(&format!("install {ALL} {flags} --json")).expect(0).json()["changed"], false);
        world.dual(&format!("uninstall --host codex {flags}")).expect(0);
        assert!(world.exists(format!("{root}/.agents/skills/git-dual-loop/SKILL.md")), "other hosts read it too");
        world.dual(&format!("uninstall {flags}")).expect(0);
        assert_eq!((state(&world), world.exists("../share")), (before, false));
    }
}

#[test]
fn uninstall_keeps_what_the_user_added_meanwhile_and_needs_no_ledger() {
    let world = World::new();
    world.dual("install --host claude,cursor").expect(0);
    world.sh("sed -i 's/\"mcpServers\": {/& \"mine\": {},/' .mcp.json && echo Mine >> .claude/skills/git-dual-loop/SKILL.md && rm -r ../home/.local");
    world.dual("uninstall").expect(0).says("was edited, and is kept");
    assert_eq!(
        world.sh("tr -d ' \\n' < .mcp.json; echo; find .claude -type f"),
        "{\"mcpServers\":{\"mine\":{}}}\n.claude/skills/git-dual-loop/SKILL.md"
    );
    assert!(!world.exists(".cursor"));
}

#[test]
fn settings_that_do_not_parse_or_have_our_name_are_left_untouched() {
    let world = World::new();
    let files = [
        (".gemini/settings.json", r#"{"a": 1 "b": 2}"#),
        (".codex/config.toml", "a = "),
        (".mcp.json", r#"{"mcpServers": {"dual": {"command": "x"}}}"#),
        (".claude/settings.json", r#"{"hooks": []}"#),
    ];
    files.iter().for_each(|(path, text)| world.write(path, text));
    assert_eq!(
        world.dual("install --json").expect(1).says("left untouched").json()["untouched"].as_array().unwrap().len(),
        4
    );
    files.iter().for_each(|(path, text)| assert_eq!(world.read(path), *text));
}

#[test]
fn a_prompt_gets_routed_context_but_not_inside_an_inner_agent() {
    let world = World::new();
    world.put("dates", "Dates are stored in UTC.", "");
    world.dual("install --host claude").expect(0);
    for name in ["UserPromptSubmit", "BeforeAgent"] {
        let reply = hook(
            &world,
            "",
            &json!({"hook_event_name": name, "cwd": world.repo.join("src"), "prompt": "plan the dates package"}),
        );
        assert_eq!(reply["hookSpecificOutput"]["hookEventName"], name);
        let context = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap();
        assert!(context.contains("UTC") && !context.contains("git-dual-"), "{context}");
    }
    world.hand_off("git-dual hook < \"$OUT/../event\" > \"$OUT/inner\"; git-dual cancel WP-1 2>> \"$OUT/inner\"");
    assert!(world.read("../out/inner").starts_with("error: git dual cannot change a repository from under its guard"));
}

#[test]
fn the_route_gate_blocks_once_a_turn() {
    let world = World::new();
    let cursor = |event: &str, tool: &str| {
        hook(
            &world,
            "",
            &json!({"hook_event_name": event, "conversation_id": "c", "workspace_roots": [world.repo], "tool_name": tool}),
        )
    };
    let decisions = |tools: &[&str]| {
        assert_eq!(cursor("beforeSubmitPrompt", ""), json!({"continue": true}));
        tools
            .iter()
            .map(|tool| cursor("preToolUse", tool)["permission"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(decisions(&["Shell", "Shell", "Shell"]), "deny allow allow");
    assert_eq!(decisions(&["MCP:route_task", "Shell"]), "allow allow");
    assert_eq!([decisions(&["Shell"]), decisions(&["Shell"])], ["deny", "allow"], "never twice in a row");

    let call = json!({"conversationId": "a", "workspacePaths": [world.repo], "toolCall": {"name": "run_command", "args": {"CommandLine": "ls"}}});
    assert_holds(hook(&world, "--event PreToolUse", &call)["reason"].as_str().unwrap(), "route_task");
    hook(&world, "--event PreInvocation", &json!({"conversationId": "a", "invocationNum": 1}));
    assert_eq!(hook(&world, "--event PreToolUse", &call), json!({"decision": "ask"}));
    let decision = |name: &str, path: std::path::PathBuf| {
        let call = json!({"conversationId": "a", "workspacePaths": [world.repo], "toolCall": {"name": name, "args": {"AbsolutePath": path}}});
        hook(&world, "--event PreToolUse", &call)["decision"].take()
    };
    let inside = world.repo.join("README");
    let outside = world.root.join("agent.sh");
    assert_eq!(
        [decision("view_file", inside.clone()), decision("view_file", outside), decision("find_and_replace", inside)],
        ["allow", "ask", "ask"]
    );
    world.set_env("GIT_DUAL_HOME", "/dev/null/nowhere");
    assert_eq!(decisions(&["Shell"]), "allow");
}

#[test]
fn an_unbounded_read_of_a_long_file_is_turned_toward_the_scouts() {
    let world = World::new();
    world.write("long.txt", "line\n".repeat(5000));
    let is_denied = |tool: &str, input: Value| {
        let reply = hook(
            &world,
            "--host claude",
            &json!({"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": tool, "tool_input": input}),
        );
        reply["hookSpecificOutput"]["permissionDecisionReason"]
            .as_str()
            .is_some_and(|reason| reason.contains("file_summary"))
    };
    let two_hooks_and_a_repeat = [0, 1, 2, 3].map(|_| is_denied("Read", json!({"file_path": "long.txt"})));
    assert_eq!(two_hooks_and_a_repeat, [true, false, false, false]);
    world.sh("cp long.txt other.txt");
    for (tool, input) in [
        ("Read", json!({"file_path": "other.txt", "limit": 50})),
        ("Read", json!({"file_path": "README"})),
        ("Edit", json!({"file_path": "other.txt"})),
        ("Bash", json!({"command": "cat other.txt | head"})),
    ] {
        assert!(!is_denied(tool, input), "{tool}");
    }
    assert!(is_denied("Bash", json!({"command": "cat -n other.txt"})));
}

#[test]
fn a_bad_event_is_an_error_that_blocks_nothing() {
    let world = World::new();
    for input in ["echo '{oops'", "head -c 20000000 /dev/zero"] {
        assert_eq!(world.try_sh(&format!("{input} | git dual hook")).expect(1).says("one JSON object").stdout, "");
        world.try_sh(&format!("{input} | git dual hook --host cursor")).expect(0).says("allow");
    }
}

#[test]
fn two_hooks_add_a_prompts_context_once() {
    let world = World::new();
    world.put("dates", "Dates are stored in UTC.", "");
    world.write(
        "../event",
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "dates"}).to_string(),
    );
    assert_eq!(world.sh("git dual hook < ../event & git dual hook < ../event; wait").matches("UTC").count(), 1);
}

#[test]
fn a_hook_of_the_users_is_not_taken_for_ours() {
    let world = World::new();
    let own = json!({"hooks": {"PreToolUse": [{"hooks": [{"command": "/src/git-dual/audit.sh hook"}]}], "UserPromptSubmit": [{"hooks": [{"command": "mine && git-dual hook"}]}]}});
    world.write(".claude/settings.json", own.to_string());
    world.dual("install --host claude").expect(0);
    assert_eq!(world.read(".claude/settings.json").matches("git-dual hook").count(), 2);
    world.dual("uninstall").expect(0).says("keeps a hook of yours");
    assert_eq!(world.read(".claude/settings.json"), own.to_string());
}

#[test]
fn install_mends_entries_whose_program_has_gone() {
    let world = World::new();
    world.sh(&format!("mkdir '../old bin' && mv ../bin/git-dual '../old bin' && '../old bin/git-dual' install {ALL}"));
    let stale = || world.try_sh("grep -rl 'old bin' .").stdout;
    assert_holds(&stale(), ".codex/config.toml");
    world.sh(&format!("mv '../old bin/git-dual' ../bin && git dual install {ALL}"));
    assert_eq!(stale(), "");
}

#[test]
fn a_read_only_file_stops_no_other_host_and_shared_skills_stay() {
    let world = World::unprivileged();
    world.write("../store/settings.json", "{}");
    world.sh("mkdir -p .claude .agents/skills && ln -s ../.agents/skills .claude/skills");
    world.sh("ln -s ../../store/settings.json .claude && chmod -R a-w ../store");
    world.dual("install --host claude,codex").expect(1).says("settings.json is left untouched");
    world.sh("git dual uninstall --host claude; chmod -R u+w ../store");
    assert!(world.exists(".codex/hooks.json") && world.exists(".agents/skills/git-dual-loop/SKILL.md"));
}

const GEMINI: &str = ".gemini/settings.json";
const COMMENTED: &str = r#"// Mine
{
    "theme": "dark", // easy on the eyes
    /* Servers */
    "mcpServers": {
        "other": {"command": "y", "args": [1.50,],},
    },
    "hooks": {
        // none yet
    },
}
"#;

#[test]
fn install_keeps_every_line_of_settings_with_comments() {
    let world = World::new();
    world.write(GEMINI, COMMENTED);
    world.dual("install --host gemini").expect(0);
    let installed = world.read(GEMINI);
    assert_holds(&installed, "\n        \"dual\": {\n            \"command\": \"git-dual\",\n");
    let mut lines = installed.lines();
    assert!(COMMENTED.lines().all(|old| lines.any(|new| new == old)), "{installed}");
}

#[test]
fn uninstall_keeps_the_layout_without_the_ledger() {
    let windows = format!("\u{feff}{}", COMMENTED.replace('\n', "\r\n"));
    for settings in [COMMENTED, &windows, "{\n\t\"a\": 1 // last\n}", "{ // nothing yet\n}\n"] {
        let world = World::new();
        world.write(GEMINI, settings);
        world.sh("git dual install --host gemini && rm -r ../home/.local && git dual uninstall");
        assert_eq!(world.read(GEMINI), settings);
    }
}

#[test]
fn a_comment_that_names_us_does_not_make_a_server_ours() {
    let world = World::new();
    let settings = r#"{"mcpServers": {"dual": {/* not git-dual */ "command": "x"}}}"#;
    world.write(GEMINI, settings);
    world.dual("uninstall").expect(0);
    assert_eq!(world.read(GEMINI), settings);
}

#[test]
fn of_two_keys_with_one_name_the_last_is_edited() {
    let world = World::new();
    world.write(".mcp.json", r#"{"mcpServers": {}, "mcpServers": {}}"#);
    world.dual("install --host claude").expect(0);
    let settings: Value = serde_json::from_str(&world.read(".mcp.json")).unwrap();
    assert_eq!(settings["mcpServers"]["dual"]["command"], "git-dual");
}

/// Every hook's command in a host's settings.
fn hook_commands(settings: &Value) -> Vec<String> {
    match settings {
        Value::Array(items) => items.iter().flat_map(hook_commands).collect(),
        Value::Object(fields) => fields.values().flat_map(hook_commands).collect(),
        Value::String(command) if command.contains(" hook ") => vec![command.clone()],
        _ => Vec::new(),
    }
}

const HOOK_FILES: [(&str, [&str; 2]); 5] = [
    (".claude/settings.json", ["", ""]),
    (".codex/hooks.json", ["", ""]),
    (GEMINI, ["", ""]),
    (".cursor/hooks.json", [r#"{"continue":true}"#, r#"{"permission":"allow"}"#]),
    (".agents/hooks.json", [r#"{"injectSteps":[]}"#, r#"{"decision":"ask"}"#]),
];

#[test]
fn without_the_program_every_hook_lets_the_call_pass() {
    let world = World::new();
    world.sh(&format!("git dual install {ALL} && rm ../bin/git-dual"));
    for (file, replies) in HOOK_FILES {
        let said = |command: &String| {
            let ran = world.try_sh(command).expect(0);
            format!("{}{}", ran.stdout.trim(), ran.stderr)
        };
        let commands = hook_commands(&serde_json::from_str(&world.read(file)).unwrap());
        assert_eq!(commands.iter().map(said).collect::<Vec<_>>(), replies, "{file}");
    }
}

#[test]
fn install_gives_hooks_with_no_fallback_theirs() {
    let world = World::new();
    world.dual(&format!("install {ALL}")).expect(0);
    let installed = state(&world);
    let fallback = regex::Regex::new(r#" 2>/dev/null \|\| (?:true|echo '.*')"#).unwrap();
    for (file, _) in HOOK_FILES {
        world.write(file, &*fallback.replace_all(&world.read(file), ""));
    }
    assert_ne!(state(&world), installed);
    world.dual(&format!("install {ALL}")).expect(0);
    assert_eq!(state(&world), installed);
}

#[test]
fn settings_that_a_dependency_provides_are_left_untouched() {
    let world = World::new();
    world.write("node_modules/preset/settings.json", "{}");
    world.sh("ln -s node_modules/preset .claude");
    world.dual("install --host claude").expect(1).says("belongs to a dependency");
    assert_eq!(world.sh("ls node_modules/preset; cat .claude/settings.json"), "settings.json\n{}");
}
