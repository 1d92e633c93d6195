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
fn a_fact_in_nine_wordings_is_stored_and_routed_once() {
    let world = with_facts();
    let first = world.put("db", "Database migrations must be reversible.", "");
    for wording in [
        "Every database migration has to be reversible.",
        "All database migrations need to be reversible.",
        "Make sure database migrations are reversible.",
        "Migrations of the database should always be reversible.",
        "Database migrations are required to be reversible.",
        "Keep database migrations reversible.",
        "Each DB migration must be reversible.",
        "It must be possible to reverse every database migration.",
    ] {
        assert_eq!(world.put("db", wording, ""), first, "{wording}");
    }
    assert_eq!(world.route("add a migration", "")[2].len(), 1);
}

#[test]
#[ignore = "needs the embedding model: cargo test -- --ignored real_model"]
fn changing_one_fact_embeds_one_and_gc_merges_twins_but_not_opposites() {
    let world = with_facts();
    world.write(FILE, world.read(FILE).replace("argon2id", "scrypt"));
    assert_eq!(world.dual("route login --explain --json").expect(0).json()["explain"]["embedded"], 1);

    world.write(
        FILE,
        world.read(FILE) + "- Passwords get hashed using scrypt.\n- Passwords are not hashed with scrypt.\n",
    );
    assert_eq!(world.route("password hashing", "")[2].len(), 2);
    world.dual("gc").expect(0).says("merged");
    assert!(world.read(FILE).contains("not hashed") && !world.read(FILE).contains("get hashed"));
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
    wait_until("the model to end", || world.try_sh("test -e /proc/$(cat ../out/started)/exe").code != 0);
}
