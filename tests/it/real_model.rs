//! Routing with the real embedding model. `.ci/run` runs these, and they download it once.

use serde_json::json;

use crate::mcp_client::{Client, daemon_pid};
use crate::memory::FILE;
use crate::world::{World, assert_holds, wait_until};

fn with_facts() -> World {
    let world = World::new();
    world.use_model();
    let facts = [
        "Timestamps are persisted in UTC, never local time.",
        "Passwords are hashed with argon2id.",
        "Invoices are rendered as PDF by a background worker.",
    ];
    world.write(FILE, format!("## Warm Memory\n- {}\n", facts.join("\n- ")));
    assert_eq!(world.dual("route start --json").expect(0).json()["mode"], "hybrid");
    world
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn meaning_finds_what_shares_no_word_also_in_long_texts_and_nothing_for_the_unrelated() {
    let world = with_facts();
    assert_holds(&world.route("how are login credentials protected", "")[2][0], "argon2id");
    assert_eq!(world.route("plant tomatoes in spring", ""), [[""; 0]; 3]);

    let filler = "The team met on Monday and went through the agenda, which was long. ".repeat(40);
    assert_holds(
        &world.route(&format!("{filler}\nWe must see how login credentials are protected."), "")[2][0],
        "argon2id",
    );
    world.write(
        ".agents/skills/handbook/SKILL.md",
        format!(
            "---\ndescription: The handbook\n---\n{filler}\n{}",
            "Roll a release back with helm when pods crash. ".repeat(9)
        ),
    );
    assert_eq!(world.route("undo a broken kubernetes deployment", "")[2], ["The handbook"]);
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn put_names_a_near_fact_that_shares_few_words() {
    let world = with_facts();
    let rule = world.put("logs", "Never log personal data.", "");
    let tool = world.put("npm", "The package manager is npm.", "");
    world.dual("memory put --topic logging --fact 'Personal data must stay out of the logs.'").expect(0).says(&rule);
    world.dual("memory put --topic pnpm --fact 'We use pnpm now.'").expect(0).says(&tool);
    assert_eq!(world.dual("memory lint --json").expect(0).json()["findings"].as_array().unwrap().len(), 2);
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn gc_proposes_a_pair_that_only_the_model_finds() {
    let world = with_facts();
    let pair =
        "- [topic:money] Amounts are integer cents.\n- [topic:money] Money is held as a whole number of cents.\n";
    world.write(FILE, world.read(FILE) + pair);
    assert_eq!(world.sh("git dual memory lint"), "");
    let proposals = world.dual("gc --json").expect(0).json()["proposals"].clone();
    assert_eq!(proposals[0]["older"]["text"], "Amounts are integer cents.");
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn gc_takes_the_fact_that_came_later_for_the_newer() {
    let world = with_facts();
    let older = "- [topic:money] Amounts are integer cents.\n";
    world.write(FILE, format!("## Warm\n{older}"));
    world.dual("memory history").expect(0);
    world.write(FILE, format!("## Warm\n- [topic:money] Money is held as a whole number of cents.\n{older}"));
    let proposals = world.dual("gc --json").expect(0).json()["proposals"].clone();
    assert_eq!(proposals[0]["older"]["text"], "Amounts are integer cents.");
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn a_terse_change_under_another_topic_is_routed_with_the_older_fact() {
    let world = with_facts();
    world.put("package manager", "The package manager is npm", "");
    world.put("tooling", "We use pnpm now", "");
    // On a busy machine `put` does not wait for the model.
    world.dual("gc").expect(0);
    let routed = world.route("which package manager installs a dependency?", "");
    assert_eq!(routed[2][..2], ["We use pnpm now", "The package manager is npm"]);
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn changing_one_fact_embeds_one() {
    let world = with_facts();
    world.write(FILE, world.read(FILE).replace("argon2id", "scrypt"));
    assert_eq!(world.dual("route login --explain --json").expect(0).json()["explain"]["embedded"], 1);
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn the_model_tells_small_talk_from_a_terse_task() {
    let world = with_facts();
    world.write(FILE, world.read(FILE) + "- [pin:true] No GPL\n");
    for prompt in ["see you after the holidays", "I need another cup of tea"] {
        assert_eq!(world.route(prompt, ""), [[""; 0]; 3], "{prompt}");
    }
    for task in ["thanks, now center the logo", "bump serde", "ajoute un mode sombre", "修复购物车"] {
        assert_eq!(world.route(task, "")[0], ["No GPL"], "{task}");
    }
}

/// A daemon that has routed once. Each `git-dual-embed` that it starts adds its process id to `$OUT/started`.
fn with_warm_daemon() -> (World, Client) {
    let world = with_facts();
    world.sh("mv ../bin/git-dual-embed ../real-embed");
    world.script("../bin/git-dual-embed", r#"echo $$ >> "$OUT/started"; exec "$OUT/../real-embed" "$@""#);
    let mut client = Client::start(&world);
    assert_routes_by_meaning(&mut client);
    (world, client)
}

#[track_caller]
fn assert_routes_by_meaning(client: &mut Client) {
    assert_eq!(client.fields("route_task", json!({"user_message": "login"}))["mode"], "hybrid");
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn the_daemon_keeps_the_model_warm() {
    let (world, mut client) = with_warm_daemon();
    assert_routes_by_meaning(&mut client);
    assert_eq!(world.read("../out/started").lines().count(), 1);
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn the_daemon_replaces_a_model_that_was_killed() {
    let (world, mut client) = with_warm_daemon();
    world.sh("kill -9 $(cat ../out/started)");
    assert_routes_by_meaning(&mut client);
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn the_model_does_not_outlive_a_killed_daemon() {
    let (world, _client) = with_warm_daemon();
    world.sh(&format!("kill -9 {}", daemon_pid(&world).unwrap()));
    // An orphan stays a zombie where nobody collects it, and a zombie has no `exe`.
    let is_a_zombie = || world.try_sh("cd /proc/$(cat ../out/started) && test ! -e exe").code == 0;
    wait_until("the model to end", || !world.is_running("started") || is_a_zombie());
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn a_handoff_embeds_only_a_few_of_many_new_instructions() {
    let world = with_facts();
    let rules: String = (0..300).map(|number| format!("- Widget {number} is painted by hand.\n")).collect();
    world.write("CONTRIBUTING.md", format!("{rules}- Credentials never go into a log.\n"));
    let package = "{title: Login, goal: Protect login credentials, scope: [src], done_when: [ok]}";
    world.write("../plan.yaml", format!("packages:\n- {package}"));
    let vectors = || {
        let brain = rusqlite::Connection::open(world.repo.join(".dual-brain/brain.db")).unwrap();
        brain.query_row("SELECT count(*) FROM vectors", [], |row| row.get::<_, u32>(0)).unwrap()
    };
    let before = vectors();
    world.sh("git dual plan ../plan.yaml && git dual handoff WP-1");
    assert_holds(&world.read("packets/WP-1/strategy.md"), "never go into a log");
    let embedded = vectors() - before;
    assert!(embedded < 22, "{embedded}");
}
