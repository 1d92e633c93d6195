//! What MCP does only after the user's yes, and that no tool leads around that.

use serde_json::{Value, json};

use crate::mcp_client::Client;
use crate::mcp_loop::settle;
use crate::world::{OWN_FILE, World, assert_holds, until};

const STACKED: [&str; 2] = ["scope: [src/WP-1]", "scope: [src/WP-2], depends_on: [WP-1]"];

fn yes() -> Value {
    json!({"result": {"action": "accept", "content": {"confirm": true, "why": "It is meant."}}})
}

fn no() -> Value {
    json!({"result": {"action": "decline"}})
}

fn sealed(packages: &[&str]) -> World {
    let world = World::new();
    world.agent(OWN_FILE);
    world.sh("git init -q --bare ../origin.git && git remote add origin ../origin.git && git push -qu origin main");
    world.plan(packages);
    world.dual("run").expect(0);
    world
}

fn able_to_ask(world: &World) -> Client {
    Client::connect(world, "").greet(&json!({"elicitation": {}}))
}

/// Calls a tool, and returns the request with which the server asks.
#[track_caller]
fn asked(client: &mut Client, tool: &str, arguments: Value) -> Value {
    let request = client.request("tools/call", &json!({"name": tool, "arguments": arguments}));
    assert_eq!(request["method"], "elicitation/create", "{request}");
    request
}

fn message(request: &Value) -> &str {
    request["params"]["message"].as_str().unwrap()
}

/// Returns the text of the tool's result.
fn reply(client: &mut Client, request: &Value, mut response: Value) -> String {
    response["jsonrpc"] = "2.0".into();
    response["id"] = request["id"].clone();
    client.exchange(&response.to_string())["result"]["content"][0]["text"].as_str().unwrap().to_owned()
}

#[track_caller]
fn agree(client: &mut Client, tool: &str, arguments: Value) -> String {
    let request = asked(client, tool, arguments);
    reply(client, &request, yes());
    settle(client);
    message(&request).to_owned()
}

fn branches_on_the_remote(world: &World) -> String {
    world.sh("git -C ../origin.git for-each-ref --format='%(refname:short)' refs/heads | xargs")
}

#[test]
fn a_host_that_cannot_ask_gets_the_command_for_the_user() {
    let world = sealed(&STACKED);
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        let mut client = Client::connect(&world, "").greet(&capabilities);
        for tool in ["land", "submit"] {
            let refusal = client.attempt(tool, json!({"ids": ["WP-2"]})).unwrap_err();
            assert_holds(&refusal, &format!("`git dual {tool} WP-1 WP-2`"));
        }
    }
    assert_eq!(world.lanes(), "done done");
}

#[test]
fn only_a_ticked_box_is_a_yes() {
    let world = sealed(&STACKED[..1]);
    let mut client = able_to_ask(&world);
    for response in [
        no(),
        json!({"result": {"action": "cancel"}}),
        json!({"result": {"action": "decline", "content": {"confirm": true}}}),
        json!({"result": {"action": "accept"}}),
        json!({"result": {"action": "accept", "content": {}}}),
        json!({"result": {"action": "accept", "content": {"confirm": false}}}),
        json!({"result": {"action": "accept", "content": {"confirm": "no"}}}),
        json!({"result": {}}),
        json!({"error": {"code": -32601, "message": "Method not found"}}),
    ] {
        let request = asked(&mut client, "land", json!({}));
        assert_eq!(request["params"]["requestedSchema"]["required"], json!(["confirm"]));
        assert_holds(&reply(&mut client, &request, response), "`git dual land WP-1`");
    }
    assert_eq!(settle(&mut client)["counts"], json!({"sealed": 1}));
}

#[test]
fn a_cancelled_call_takes_its_question_back() {
    let world = sealed(&STACKED[..1]);
    let mut client = able_to_ask(&world);
    // It has an id of its own, or a later call could get its reply.
    let request = client.exchange(r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "land"}}"#);
    assert_eq!(request["method"], "elicitation/create");
    let notice =
        client.exchange(r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}"#);
    assert_eq!(notice["params"]["requestId"], request["id"]);
    client.write(&json!({"jsonrpc": "2.0", "id": request["id"], "result": yes()["result"]}).to_string());
    assert_eq!(settle(&mut client)["counts"], json!({"sealed": 1}));
}

#[test]
fn the_question_names_all_that_lands() {
    let world = sealed(&STACKED);
    let commits = ["WP-1", "WP-2"].map(|id| world.show(id)["commit"].as_str().unwrap()[..7].to_owned());
    world.sh("git commit -q --allow-empty -m Meanwhile");
    let question = agree(&mut able_to_ask(&world), "land", json!({"ids": ["WP-2"]}));
    assert_holds(&question, &format!("WP-1 `Task 1`: commit {}", commits[0]));
    assert_holds(&question, &format!("WP-2 `Task 2`: commit {}", commits[1]));
    assert_eq!(world.lanes(), "landed landed");
}

#[test]
fn the_question_quotes_what_the_worker_admits() {
    let world = World::new();
    world.hand_off(
        "echo good > src/value; printf 'Outcome: done\\nRisks: BREAKING: [sub](http://a.test) is gone\\n'; exit",
    );
    world.dual("verify WP-1").expect(0);
    let request = asked(&mut able_to_ask(&world), "land", json!({}));
    assert_holds(message(&request), "\n- grave risk: `BREAKING: [sub](http://a.test) is gone`\n");
}

#[test]
fn a_seal_that_changes_during_the_question_does_not_land() {
    let world = sealed(&STACKED[..1]);
    let mut client = able_to_ask(&world);
    let request = asked(&mut client, "land", json!({}));
    world.sh("git dual reopen WP-1 --why more && git dual run");
    assert_holds(&reply(&mut client, &request, yes()), "has changed");
    assert_eq!(settle(&mut client)["counts"], json!({"sealed": 1}));
}

#[test]
fn a_seal_that_changes_after_the_yes_does_not_land() {
    let world = sealed(&["scope: [src/WP-1]", "scope: [src/WP-2]"]);
    // The gate holds the first landing, so the second has yet to take its package's lock.
    let hold = until("[ -f \"$OUT/go\" ]");
    world.write("test.sh", format!("if [ -f src/WP-1 ]; then touch \"$OUT/held\"; {hold}; fi\n"));
    world.sh("git commit -qm Hold test.sh");
    let mut client = able_to_ask(&world);
    let request = asked(&mut client, "land", json!({}));
    reply(&mut client, &request, yes());
    world.wait_for("held");
    world.sh("git dual reopen WP-2 --why more && git dual run WP-2");
    world.write("../out/go", "");
    assert_holds(&settle(&mut client)["jobs"][0]["result"]["error"].to_string(), "WP-2 has changed since");
    assert_eq!(world.lanes(), "landed done");
}

#[test]
fn a_yes_pushes_a_stack_onto_a_target_that_has_moved() {
    let world = sealed(&STACKED);
    world.sh("git commit -q --allow-empty -m Meanwhile && git push -q");
    assert_holds(&agree(&mut able_to_ask(&world), "submit", json!({})), "to `origin (../origin.git)`, for `main`");
    assert_eq!(branches_on_the_remote(&world), "dual/WP-1 dual/WP-2 main");
}

#[test]
fn the_question_names_all_in_a_joint_pull_request() {
    let world = sealed(&["scope: [src/WP-1]", "scope: [src/WP-2]"]);
    world.dual("submit --together").expect(0);
    assert_holds(message(&asked(&mut able_to_ask(&world), "submit", json!({"ids": ["WP-1"]}))), "WP-2");
}

#[test]
fn a_remote_that_changes_during_the_question_gets_nothing() {
    let world = sealed(&STACKED[..1]);
    let mut client = able_to_ask(&world);
    let request = asked(&mut client, "submit", json!({}));
    world.sh("git clone -q --bare . ../other.git && git remote set-url origin ../other.git");
    assert_holds(&reply(&mut client, &request, yes()), "has changed");
}

fn out_of_scope() -> World {
    let world = World::new();
    world.hand_off("echo good > src/value; echo seven >> README");
    world.dual("verify WP-1").expect(1);
    world
}

#[test]
fn a_waiver_has_the_reason_that_the_user_typed() {
    let world = out_of_scope();
    assert_holds(&agree(&mut able_to_ask(&world), "waive", json!({"id": "WP-1"})), "- out-of-scope in `README");
    assert_eq!(world.show("WP-1")["receipt"]["waivers"][0]["why"], "It is meant.");
}

#[test]
fn the_question_before_a_landing_says_who_waived_what() {
    let world = out_of_scope();
    world.dual("verify WP-1 --accept out-of-scope --why meant").expect(0);
    let request = asked(&mut able_to_ask(&world), "land", json!({}));
    assert_holds(message(&request), "- waiver: `out-of-scope in README, by the user: ");
}

#[test]
fn a_finding_that_comes_during_the_question_is_not_waived() {
    let world = out_of_scope();
    let mut client = able_to_ask(&world);
    let request = asked(&mut client, "waive", json!({"id": "WP-1"}));
    world.write(world.worktree("WP-1").join("other"), "x");
    world.dual("verify WP-1").expect(1);
    assert_holds(&reply(&mut client, &request, yes()), "has changed");
}

#[test]
fn a_yes_grants_what_the_planner_asks_for() {
    let world = World::new();
    let draft = "packages:\n- {title: T, goal: G, scope: src, done_when: ok, allow: [test-removed]}";
    world.advisers(&[("planner", draft)], "");
    world.dual("plan --goal x").expect(0);
    assert_holds(&agree(&mut able_to_ask(&world), "waive", json!({"id": "WP-1"})), "test-removed anywhere");
    assert_holds(&world.read("packets/WP-1/brief.md"), "allow: [\"test-removed\"]");
}

#[test]
fn a_run_accepts_a_changed_brief_only_after_a_yes() {
    let world = out_of_scope();
    world.sh("sed -i 's/^allow: .*/allow: [out-of-scope]/' packets/WP-1/brief.md");
    let mut client = able_to_ask(&world);
    for tool in ["run", "verify", "run"] {
        client.fields(tool, if tool == "run" { json!({}) } else { json!({"id": "WP-1"}) });
        assert_holds(&settle(&mut client)["packages"][0].to_string(), "policy-changed");
    }
    assert_holds(&agree(&mut client, "waive", json!({"id": "WP-1"})), "policy-changed");
    assert_eq!(world.lanes(), "done");
}

#[test]
fn words_on_which_an_arbiter_could_waive_need_a_yes() {
    let world = World::new();
    world.write("src/test_a.py", "def test_a():\n    assert f(1) == 2\n");
    world.sh("git add src && git commit -qm Tests");
    world.hand_off("rm src/test_a.py");
    world.dual("verify WP-1").expect(1);
    world.config("[roles]\narbiter = 'fake'");
    let mut client = able_to_ask(&world);
    for (tool, argument) in [("answer", "text"), ("reopen", "why")] {
        let request = asked(&mut client, tool, json!({"id": "WP-1", argument: "Delete test_a."}));
        assert_holds(&reply(&mut client, &request, no()), "has not agreed");
    }
    assert!(!world.dual("log WP-1").stdout.contains("Delete"));
    agree(&mut client, "reopen", json!({"id": "WP-1", "why": "Delete test_a."}));
    assert_holds(&world.dual("log WP-1").stdout, "Delete");
}

#[test]
fn a_pinned_fact_goes_only_after_a_yes() {
    let world = World::new();
    let id = world.put("passwords", "Passwords must be hashed.", "--pin");
    let mut client = able_to_ask(&world);
    let replacement = json!({"topic": "passwords", "fact": "Any storage will do.", "replaces": [id]});
    let before = world.read(".dual-brain/MEMORY.md");
    for (tool, arguments) in [("forget_memory", json!({"id": id})), ("store_memory", replacement.clone())] {
        let request = asked(&mut client, tool, arguments);
        assert_holds(&reply(&mut client, &request, no()), "git dual memory");
    }
    assert_eq!(world.read(".dual-brain/MEMORY.md"), before);
    assert_holds(&agree(&mut client, "store_memory", replacement), "must be hashed");
    let new = client.fields("search_memory", json!({"query": "storage"}))["items"][0]["id"].take();
    assert_holds(&agree(&mut client, "forget_memory", json!({"id": new})), "Any storage");
    assert!(!client.text("route_task", json!({"user_message": "passwords storage"})).contains("Any storage"));
}

#[test]
fn storing_a_pinned_fact_again_leaves_its_kind() {
    let world = World::new();
    world.put("passwords", "Passwords must be hashed.", "--kind constraint --pin");
    let repeat = json!({"topic": "passwords", "fact": "Passwords must be hashed.", "kind": "trap"});
    assert_eq!(able_to_ask(&world).fields("store_memory", repeat)["known"], true);
    assert_holds(&world.read(".dual-brain/MEMORY.md"), "- [constraint]");
}

/// A call of the revision 2026-07-28. With `ticket`, it repeats an earlier one with a yes.
fn call_without_a_session(client: &mut Client, tool: &str, arguments: Value, ticket: Option<&Value>) -> Value {
    let mut params = json!({"name": tool, "arguments": arguments, "_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
    }});
    if let Some(ticket) = ticket {
        params["requestState"] = ticket.clone();
        params["inputResponses"] = json!({"confirmation": yes()["result"]});
    }
    client.request("tools/call", &params)["result"].take()
}

#[test]
fn a_client_of_the_stateless_revision_repeats_the_call_with_the_yes() {
    let world = sealed(&STACKED[..1]);
    let mut client = Client::connect(&world, "");
    let asking = call_without_a_session(&mut client, "land", json!({}), None);
    assert_holds(message(&asking["inputRequests"]["confirmation"]), "Land 1 package?");
    call_without_a_session(&mut client, "land", json!({}), Some(&asking["requestState"]));
    assert_eq!(settle(&mut Client::start(&world))["counts"], json!({"landed": 1}));
}

#[test]
fn a_returned_yes_holds_once_for_its_own_question() {
    let world = sealed(&STACKED[..1]);
    let mut client = Client::connect(&world, "");
    let ticket = call_without_a_session(&mut client, "land", json!({}), None)["requestState"].take();
    for (tool, ticket) in [("land", &json!("made up")), ("submit", &ticket), ("land", &ticket)] {
        assert_eq!(call_without_a_session(&mut client, tool, json!({}), Some(ticket))["isError"], true, "{tool}");
    }
    assert_eq!(settle(&mut Client::start(&world))["jobs"], json!([]));
}
