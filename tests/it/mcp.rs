//! The MCP server and its daemon.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use crate::mcp_client::{Client, crowd, daemon_pid};
use crate::world::{World, assert_holds, wait_until};

fn route(client: &mut Client, task: &str) -> String {
    client.text("route_task", json!({"user_message": task}))
}

#[test]
fn one_daemon_serves_two_repositories_without_mixing_them_and_sees_every_edit() {
    let world = World::new();
    world.sh("git clone -q . ../other");
    let mut client = Client::start(&world);
    let other = world.root.join("other");
    let id = client.fields("store_memory", json!({"topic": "dates", "fact": "Dates are stored in UTC."}))["id"].take();
    assert_holds(&route(&mut client, "parse dates"), "UTC");
    assert_holds(&client.text("route_task", json!({"user_message": "parse dates", "cwd": other})), "Nothing in memory");
    assert!(!other.join(".dual-brain").exists());

    assert_eq!(client.fields("explain_last_context", json!({}))["items"][0]["why"]["shared_words"], 1);
    assert_eq!(client.fields("report_context_useful", json!({"useful": true}))["ids"], json!([id]));
    world.sh("sed -i s/UTC/TAI/ .dual-brain/MEMORY.md");
    assert_holds(&client.text("search_memory", json!({"query": "dates"})), "TAI");
    world.write(".dual-brain/rules/dates.md", "Parse dates with jiff.");
    assert_holds(&route(&mut client, "parse dates"), "jiff");
    world.sh("rm .dual-brain/brain.db*");

    let requests = || world.dual("daemon status --json").json()["requests"].as_u64().unwrap();
    let before = requests();
    world.dual("route 'parse dates'").expect(0).says("TAI");
    assert_eq!(requests(), before + 1);
    assert!(client.attempt("store_memory", json!({"topic": "who", "fact": "Ask ada@lovelace.org."})).is_err());
}

#[test]
fn the_daemon_is_private_and_is_replaced_unnoticed() {
    let world = World::new();
    world.put("dates", "Dates are stored in UTC.", "");
    world.sh("cd ../bin && cp git-dual new && mv new git-dual");
    assert_eq!(daemon_pid(&world), None);
    let mut client = Client::start(&world);
    let mut pids = Vec::new();
    for upset in ["true", "kill -9 $PID", "cd ../bin && cp git-dual new && mv new git-dual", "git dual daemon stop"] {
        world.sh(&upset.replace("$PID", &format!("{}", pids.last().unwrap_or(&0))));
        assert_holds(&route(&mut client, "dates"), "UTC");
        let pid = daemon_pid(&world).unwrap();
        assert!(!pids.contains(&pid), "{upset}");
        pids.push(pid);
    }
    let socket = world.dual("daemon status --json").json()["socket"].as_str().unwrap().to_owned();
    assert_eq!(world.sh(&format!("ls -ld {socket:?} \"$(dirname {socket:?})\" | cut -c2-10")), "rwx------\nrw-------");

    let mut stream = UnixStream::connect(&socket).unwrap();
    stream.write_all(b"\xff not json\n").unwrap();
    assert_holds(&BufReader::new(stream).lines().next().unwrap().unwrap(), "cannot read this request");
    assert_eq!(daemon_pid(&world), pids.pop());
}

#[test]
fn the_daemon_leaves_when_idle() {
    let world = World::new();
    route(&mut Client::start_with(&world, "GIT_DUAL_IDLE_SECONDS=2"), "x");
    assert!(daemon_pid(&world).is_some());
    wait_until("the daemon to leave", || daemon_pid(&world).is_none());
}

#[test]
fn a_race_starts_one_daemon() {
    let world = World::new();
    let clients: Vec<_> = (0..8).map(|_| Client::start(&world)).collect();
    std::thread::scope(|threads| {
        clients.into_iter().for_each(|mut client| drop(threads.spawn(move || route(&mut client, "x"))))
    });
    assert_eq!(world.dual("daemon status --json").json()["requests"], 8);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn many_clients_and_a_kill_lose_no_fact() {
    assert_eq!(crowd(&World::new(), 8, 400), 40);
}

#[test]
fn bad_messages_get_an_error_and_the_session_goes_on() {
    let world = World::new();
    let mut client = Client::start(&world);
    assert_eq!(client.exchange("{not json")["error"]["code"], -32700);
    assert_eq!(client.exchange(r#"{"id": 3}"#)["id"], 3);
    let huge = json!({"name": "route_task", "arguments": {"user_message": "x".repeat(3 << 20)}});
    for line in [json!({"jsonrpc": "2.0", "id": 9, "params": huge}), json!({"params": huge, "jsonrpc": "2.0", "id": 9})]
    {
        let reply = client.exchange(&line.to_string());
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(9), &json!(-32600)));
    }
    assert!(client.request("tools/call", &json!({"name": "merge"}))["error"].is_object());
    for (arguments, expected) in [
        (json!({}), "is missing"),
        (json!({"user_message": 1}), "must be"),
        (json!({"user_message": "x", "cwd": "/"}), "not in a git"),
    ] {
        assert_holds(&client.attempt("route_task", arguments).unwrap_err(), expected);
    }
    assert_holds(&route(&mut client, "x"), "Nothing in memory");
}

#[test]
fn scouts_are_bounded_and_stay_in_the_repository() {
    let world = World::new();
    world.write("src/a.py", "class Shop:\n    def buy(self):\n        def inner(): pass\n\ndef sell(): pass\n");
    world.write("src/a.rs", "struct Shop;\nimpl Shop {\n    fn buy(&self, n: Vec<u8>) {}\n}\n");
    world.write("long.log", (1..=50_000).map(|number| format!("line {number}\n")).collect::<String>());
    world.write("key", format!("ghp_{}\nnext", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hL3oR6"));
    world.sh("echo private | tee ../outside .env && ln -s ../outside link && mkfifo pipe");
    let mut client = Client::start(&world);
    assert_eq!(
        client.text("file_summary", json!({"path": "src/a.py"})),
        "src/a.py: 5 lines\n1-3: class Shop:\n  2-3: def buy(self):\n5-5: def sell(): pass"
    );
    assert_holds(
        &client.text("file_summary", json!({"path": "src/a.rs"})),
        "1-1: struct Shop;\n2-4: impl Shop\n  3-3: fn buy(",
    );
    assert_eq!(
        client.text("read_file_head", json!({"path": "long.log", "from_line": 9, "lines": 2})),
        "9: line 9\n10: line 10"
    );
    assert_eq!(client.text("read_file_head", json!({"path": "key"})), "1: [redacted]\n2: next");
    assert_eq!(
        client.text("grep_search", json!({"pattern": r"fn\s+BUY", "ignore_case": true, "path": "*.rs"})),
        "src/a.rs:3: fn buy(&self, n: Vec<u8>) {}"
    );
    assert_eq!(client.text("grep_search", json!({"pattern": "private|ghp_aB"})), "No line matches.");
    let tail = client.text("read_file_tail", json!({"path": "long.log", "lines": 9999, "max_tokens": 100}));
    assert!(tail.len() <= 400 && tail.ends_with("line 50000") && tail.starts_with("… cut"), "{tail}");
    assert!(client.text("grep_search", json!({"pattern": "line"})).len() <= 6000);
    for path in
        ["../outside", world.root.join("outside").to_str().unwrap(), "link", ".git/config", ".env", "pipe", "src"]
    {
        assert!(client.attempt("read_file_head", json!({"path": path})).is_err(), "{path}");
    }
}

fn follow(client: &mut Client) -> Value {
    let status = std::cell::RefCell::new((client, Value::Null));
    wait_until("the job", || {
        let (client, last) = &mut *status.borrow_mut();
        *last = client.fields("status", json!({"id": "WP-1"}));
        last["jobs"][0]["state"] != "running"
    });
    status.into_inner().1
}

#[test]
fn the_loop_returns_at_once_outlives_its_client_and_grants_nothing() {
    let world = World::new();
    world.agent("until [ -f \"$OUT/go\" ]; do sleep 0.05; done; echo good > src/value");
    let mut client = Client::start(&world);
    let plan =
        |keys: &str| json!({"plan": format!("packages:\n- {{title: T, goal: G, scope: src, done_when: ok, {keys}}}")});
    assert_holds(&client.attempt("plan", plan("allow: [test-removed]")).unwrap_err(), "only the user");
    assert_holds(&client.attempt("plan", plan("examine: false")).unwrap_err(), "only the user");
    let disguised = json!({"plan": "\u{feff}packages:\r- {title: T, goal: G, scope: src, done_when: ok, allow: stub}"});
    assert_holds(&client.attempt("plan", disguised).unwrap_err(), "only the user");
    assert_holds(&client.attempt("plan", plan("checks: [touch pwned]")).unwrap_err(), "does not allow");
    assert_eq!(client.fields("plan", plan(""))["packages"][0]["lane"], "backlog");
    assert_eq!(client.fields("handoff", json!({"id": "WP-1"}))["state"], "running");
    assert_holds(&client.attempt("verify", json!({"id": "WP-1"})).unwrap_err(), "under way");
    drop(client);

    world.write("../out/go", "");
    let mut client = Client::start(&world);
    assert_eq!(follow(&mut client)["lane"], "review");
    assert_holds(
        &client.attempt("verify", json!({"id": "WP-1", "accept": "stub"})).unwrap_err(),
        "no argument `accept`",
    );
    world.sh("sed -i 's/^allow: .*/allow: [stub]/' packets/WP-1/brief.md");
    assert_holds(&client.attempt("handoff", json!({"id": "WP-1"})).unwrap_err(), "ask the user");
    world.sh("sed -i 's/^allow: .*/allow: []/' packets/WP-1/brief.md");
    client.fields("verify", json!({"id": "1"}));
    assert_eq!(follow(&mut client)["jobs"][0]["result"]["results"][0]["verdict"], "sealed");
}

#[test]
fn an_inner_agent_can_read_but_not_steer_or_remember() {
    let world = World::new();
    let id = world.put("dates", "Dates are stored in UTC.", "");
    world.plan(&["scope: [src]"]);
    let mut client = Client::start_with(&world, "GIT_DUAL_ROLE=worker");
    assert_holds(&route(&mut client, "dates"), "UTC");
    for (tool, arguments) in [
        ("handoff", json!({"id": "WP-1"})),
        ("plan", json!({"goal": "x"})),
        ("run", json!({})),
        ("answer", json!({"id": "WP-1", "text": "Yes."})),
        ("reopen", json!({"id": "WP-1"})),
        ("cancel", json!({"id": "WP-1"})),
        ("land", json!({})),
        ("submit", json!({})),
        ("waive", json!({"id": "WP-1"})),
        ("diff", json!({"id": "WP-1"})),
        ("forget_memory", json!({"id": id})),
        ("store_memory", json!({"topic": "a", "fact": "b c", "replaces": [id]})),
        ("store_memory", json!({"topic": "a", "fact": "b c"})),
    ] {
        assert_holds(&client.attempt(tool, arguments).unwrap_err(), "an agent that git dual started");
    }
    assert_eq!((daemon_pid(&world), world.lanes()), (None, "backlog".into()));

    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    let store = json!({"name": "store_memory", "arguments": {"topic": "a", "fact": "b c"}});
    let lines = [(1, "initialize", hello), (2, "tools/call", store)].map(|(id, method, params)| {
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string()
    });
    world.write("../out/calls", lines.join("\n"));
    world.hand_off("env -i HOME=\"$HOME\" PATH=\"$PATH\" git-dual serve < \"$OUT/calls\" > \"$OUT/replies\"");
    assert_holds(&world.read("../out/replies"), "an agent that git dual started");
}

#[test]
#[ignore = "needs the official MCP SDK: run .ci/javascript"]
fn real_sdk_takes_a_goal_to_its_landing_and_calls_every_tool() {
    let tools = std::env::var("GIT_DUAL_TEST_JAVASCRIPT").expect("run this through .ci/javascript");
    let world = World::new();
    world.sh("git init -q --bare ../origin.git && git remote add origin ../origin.git && git push -qu origin main");
    // The first package asks, then fails the test, then passes. The second leaves its scope.
    let worker = r#"case $GIT_DUAL_PACKAGE in
        WP-2) echo more > src/more; echo seven >> README;;
        *) if ! grep -q turquoise "$OUT/worker.prompt"; then
               printf 'Outcome: blocked\nOpen questions: decision: which colour?\n'; exit
           elif grep -q value_is_good "$OUT/worker.prompt"; then echo turquoise > src/value
           else echo bad > src/value; fi;;
        esac"#;
    let draft = "packages:\n- {title: Set the colour, goal: The value is a colour., scope: src, done_when: ok}";
    world.advisers(&[("planner", draft)], worker);
    assert_eq!(world.sh(&format!("{tools:?}/node {tools:?}/mcp-sdk.mjs")), "24 tools were called");
    assert_eq!(world.lanes(), "landed done");
    assert_eq!(world.sh("git show main:src/value"), "turquoise");
    assert_eq!(world.sh("git -C ../origin.git show dual/WP-2:src/more"), "more");
}

#[test]
fn a_search_reads_the_file_that_it_names_and_says_what_it_left_out() {
    let world = World::new();
    world.write("big.txt", "filler\n".repeat(700_000) + "NEEDLE\n");
    world.write("ignored", "FATAL;\r\n");
    world.sh("git init -q lib && echo inner > lib/a");
    let mut client = Client::start(&world);
    for (pattern, path, expected) in [
        ("NEEDLE", None, "Not searched, being over 4 MiB: big.txt"),
        ("NEEDLE", Some("big.txt"), "big.txt:700001: NEEDLE"),
        ("FATAL;$", Some("ignored"), "ignored:1: FATAL;"),
        ("inner", Some("lib"), "lib/a:1: inner"),
    ] {
        assert_holds(&client.text("grep_search", json!({"pattern": pattern, "path": path})), expected);
    }
    assert!(client.attempt("grep_search", json!({"pattern": "x", "path": "nowhere"})).is_err());
}

#[test]
fn paging_shows_no_part_of_a_key_and_cwd_leads_to_no_other_repository() {
    let world = World::new();
    let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n".repeat(3);
    world.write(
        "key",
        format!("{}\n-----BEGIN {1}-----\n{body}-----END {1}-----\nlast\n", "x".repeat(5000), "PRIVATE KEY"),
    );
    world.sh("git clone -q . ../other && git worktree add -q ../side");
    let mut client = Client::start(&world);
    let page = client.text("read_file_head", json!({"path": "key", "from_line": 3}));
    assert!(page.ends_with("7: last") && !page.contains("MIIE"), "{page}");
    let is_read = ["../side", "../other"]
        .map(|cwd| client.attempt("read_file_head", json!({"path": "README", "cwd": cwd})).is_ok());
    assert_eq!(is_read, [true, false]);
}

#[test]
fn the_daemon_follows_when_the_home_checkout_is_settled_elsewhere() {
    let world = World::new();
    world.sh("rm -r .verify .dual-brain && git worktree add -q ../side");
    let mut client = Client::start_with(&world, "cd ../side &&");
    route(&mut client, "dates");
    world.sh("cd ../side && git dual init --no-hook; git dual memory put --topic a --fact 'Dates are UTC'");
    client.text("store_memory", json!({"topic": "b", "fact": "Prices are cents."}));
    assert!(
        world.read("../side/.dual-brain/MEMORY.md").contains("cents") && route(&mut client, "dates").contains("UTC")
    );
}

#[test]
fn an_unknown_tool_is_an_error_of_the_protocol() {
    let world = World::new();
    let reply = Client::start(&world).request("tools/call", &json!({"name": "statuss"}));
    assert_eq!(reply["error"], json!({"code": -32602, "message": "there is no tool statuss"}));
}

#[test]
fn a_refusal_names_the_argument_at_fault() {
    let world = World::new();
    let mut client = Client::start(&world);
    for (arguments, cause) in [
        (json!({"path": null, "lines": 1}), "`path` is missing"),
        (json!({"lines": -1, "path": "README"}), r#"`lines` must be {"type":"integer","minimum":0}"#),
        (json!({"path": "README", "from": 1, "lines": 1}), "there is no argument `from`"),
    ] {
        let expected = format!("error: {cause}\nhint: read_file_tail takes: path, lines, max_tokens, cwd");
        assert_eq!(client.attempt("read_file_tail", arguments), Err(expected));
    }
}

#[test]
fn the_tools_keep_their_published_schemas() {
    let world = World::new();
    let listed = Client::start(&world).request("tools/list", &json!({}));
    let mut published: Vec<Value> = serde_json::from_str(include_str!("../fixtures/mcp-tools.json")).unwrap();
    published.sort_by_key(|tool| tool["name"].to_string());
    assert_eq!(listed["result"]["tools"], json!(published));
}
