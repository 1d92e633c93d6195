//! Routing with the real embedding model. `.ci/run` runs these, and they download it once.

use crate::memory::FILE;
use crate::world::{World, assert_holds};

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
