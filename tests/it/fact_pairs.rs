//! Facts that repeat, change or oppose each other.

use serde_json::Value;

use crate::memory::{FILE, days_ago, listed};
use crate::world::{World, assert_holds};

const NPM: &str = "The package manager is npm.";
const PNPM: &str = "We use pnpm now.";

/// With what `put` says of the older fact.
fn world_with_a_pair(flags: &str) -> (World, Value) {
    let world = World::new();
    world.put("tooling", NPM, flags);
    let stored = world.dual(&format!("memory put --topic tooling --fact '{PNPM}' {flags} --json")).expect(0).json();
    (world, stored["near"][0].clone())
}

fn run_printed(world: &World, command: &Value) {
    world.sh(command.as_str().unwrap());
}

#[test]
fn a_breach_leaves_the_rule_and_names_it() {
    let world = World::new();
    let rule = world.put("auth", "Passwords must be hashed.", "--kind constraint --pin");
    let put = world.dual("memory put --topic auth --fact 'Passwords are not hashed.' --kind trap");
    put.expect(0).says(&format!("git dual memory forget {rule} --for m-"));
    assert_eq!(listed(&world), ["warm 0 Passwords must be hashed.", "warm 0 Passwords are not hashed."]);
}

#[test]
fn the_printed_command_replaces_the_older_fact() {
    let (world, near) = world_with_a_pair("");
    run_printed(&world, &near["replace"]);
    assert_eq!(listed(&world), [format!("warm 0 {PNPM}"), format!("archived 0 {NPM}")]);
}

#[test]
fn the_printed_command_works_for_user_wide_facts() {
    let (world, near) = world_with_a_pair("--global");
    run_printed(&world, &near["replace"]);
    world.dual("memory --global list --tier archived").expect(0).says(NPM);
}

#[test]
fn a_fact_cannot_replace_itself() {
    let world = World::new();
    let id = world.put("tooling", NPM, "");
    world.dual(&format!("memory forget {id} --for {id}")).expect(2).says("cannot replace");
}

#[test]
fn lint_lists_a_pair_without_failing() {
    let (world, _) = world_with_a_pair("");
    let finding = world.dual("memory lint --json").expect(0).json()["findings"][0].clone();
    assert_eq!([&finding["rule"], &finding["severity"]], ["pair", "note"]);
}

#[test]
fn facts_that_are_confirmed_together_are_no_pair() {
    let (world, near) = world_with_a_pair("");
    run_printed(&world, &near["keep_both"]);
    world.put("tooling", NPM, "");
    assert_eq!(world.sh("git dual memory lint"), "");
}

#[test]
fn settling_a_pair_makes_no_fact_hot() {
    let (world, near) = world_with_a_pair("");
    run_printed(&world, &near["keep_both"]);
    world.dual("memory compact").expect(0);
    assert_eq!(listed(&world), [format!("warm 0 {NPM}"), format!("warm 0 {PNPM}")]);
}

#[test]
fn a_renewed_fact_is_the_newer_of_its_pair() {
    let (world, _) = world_with_a_pair("");
    world.put("tooling", NPM, "");
    assert_eq!(world.dual("gc --json").expect(0).json()["proposals"][0]["newer"]["text"], NPM);
}

#[test]
fn unrelated_facts_of_one_topic_are_no_pairs() {
    let world = World::new();
    for fact in [
        "Tests run with pytest.",
        "Tests need Docker.",
        "Fixtures live in tests/fixtures.",
        "Never mock the database.",
        "Coverage must stay above 80%.",
        "Tests run in parallel.",
    ] {
        world.put("testing", fact, "");
    }
    assert_eq!(world.sh("git dual memory lint"), "");
}

#[test]
fn an_exact_repeat_is_renewed_and_comes_back_from_cold() {
    let world = World::new();
    world.write(FILE, format!("## Cold Memory\n- [trap][topic:tooling][last_verified:{}] {NPM}\n", days_ago(200)));
    world.put("Tooling", NPM, "");
    assert_eq!(listed(&world), [format!("warm 0 {NPM}")]);
    assert_holds(&world.read(FILE), &format!("[trap][topic:tooling][last_verified:{}]", days_ago(0)));
}

#[test]
fn another_case_topic_or_path_is_another_fact() {
    let world = World::new();
    let ids = std::collections::BTreeSet::from([
        world.put("flags", "-v prints more.", ""),
        world.put("flags", "-V prints more.", ""),
        world.put("logs", "-v prints more.", ""),
        world.put("flags", "-v prints more.", "--path src"),
    ]);
    assert_eq!((ids.len(), listed(&world).len()), (4, 4));
}

const HAND_WRITTEN: &str = "## Warm Memory\n- The backup job runs at 2 am.\n- The backup job runs at 2 pm.\n";

#[test]
fn gc_alone_merges_no_pair() {
    let world = World::new();
    world.write(FILE, HAND_WRITTEN);
    world.dual("gc").expect(0).says("may repeat or contradict");
    assert_eq!(world.read(FILE), HAND_WRITTEN);
}

#[test]
fn a_script_applies_what_gc_proposes() {
    let world = World::new();
    world.write(FILE, HAND_WRITTEN);
    run_printed(&world, &world.dual("gc --json").expect(0).json()["proposals"][0]["older"]["replace"]);
    assert_eq!(listed(&world), ["warm 0 The backup job runs at 2 pm.", "archived 0 The backup job runs at 2 am."]);
}

#[test]
fn gc_at_a_terminal_keeps_the_fact_that_the_user_picks() {
    let world = World::new();
    world.write(FILE, HAND_WRITTEN);
    world.sh("echo older | script -qec 'git dual gc' /dev/null");
    assert_eq!(listed(&world), ["warm 0 The backup job runs at 2 am.", "archived 0 The backup job runs at 2 pm."]);
}
