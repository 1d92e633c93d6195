//! `route` with no model, as it works offline.

use crate::memory::FILE;
use crate::world::World;

#[test]
fn any_text_is_a_query_and_symbols_are_found() {
    let world = World::new();
    for fact in
        ["Never run rm -rf in scripts", "The bindings are C++", "The runtime is plain C", "日期一律使用协调世界时"]
    {
        world.put("misc", fact, "");
    }
    for (query, fact) in [("rm -rf", "Never run"), ("C++", "The bindings"), ("修复日期解析", "日期")] {
        assert!(world.route(query, "")[2][0].starts_with(fact), "{query}");
    }
    for query in ["", "\"", "NEAR(a b) OR * AND -x:y", "'; DROP TABLE words; --", "paint the fence"] {
        assert_eq!(world.route(query, ""), [[""; 0]; 3], "{query}");
    }
    assert_eq!(world.dual("route C++ --json").says("routing by keywords").json()["mode"], "keyword");
}

#[test]
fn pins_come_first_hot_always_comes_and_cold_only_by_search() {
    let world = World::new();
    world.write(FILE, "## Hot Memory\n- Hot one\n## Warm Memory\n- Parser notes\n- [trap] The parser eats tabs\n- [pin:true] No GPL\n## Cold Memory\n- Parser history\n");
    assert_eq!(
        world.route("parser", ""),
        [vec!["No GPL"], vec!["TRAP WARNING: The parser eats tabs"], vec!["Parser notes", "Hot one"]]
    );
    assert!(world.sh("git dual route parser").starts_with("Must apply:\n- No GPL"));
    world.dual("memory search history").expect(0).says("Parser history");
    world.dual("route parser --explain").expect(0).says("1 shared words");
}

#[test]
fn the_budget_holds_and_long_items_are_shortened_first() {
    let world = World::new();
    let facts: String =
        (0..20).map(|number| format!("- Parser rule {number}: {}\n", "and so on ".repeat(60))).collect();
    world.write(FILE, format!("## Warm Memory\n{facts}"));
    for (flags, most, count) in
        [("", 500, 8), ("--limit 5", 500, 5), ("--max-tokens 60", 60, 2), ("--max-tokens 0", 0, 0)]
    {
        let routed = world.dual(&format!("route parser --json {flags}")).expect(0).json();
        assert!(routed["tokens_used"].as_u64().unwrap() <= most, "{routed}");
        assert_eq!(routed["items"].as_array().unwrap().len(), count, "{flags}");
    }
}

#[test]
fn skills_and_rules_are_routed_by_their_words_and_paths() {
    let world = World::new();
    world.write(
        ".claude/skills/deploy/SKILL.md",
        "---\nname: ship\ndescription: Use when: releasing a version\n---\nTag it, then run helm.",
    );
    world.write(
        ".cursor/rules/web.mdc",
        "---\ndescription: Components\nglobs: *.tsx,*.css\nalwaysApply: false\n---\nNo inline styles.",
    );
    world.write(".dual-brain/rules/always.md", "---\nalwaysApply: true\n---\nKeep functions pure.");
    let skill = world.dual("route helm --json").expect(0).json()["items"][0].clone();
    assert_eq!([&skill["kind"], &skill["topic"], &skill["text"]], ["skill", "ship", "Use when: releasing a version"]);
    assert_eq!(world.route("tidy web/app.tsx", ""), [vec!["Keep functions pure."], vec![], vec!["No inline styles."]]);
    assert_eq!(world.route("tidy", "--path src/main.rs")[2], [""; 0]);
}

#[test]
fn each_line_ends_when_its_reader_does() {
    let world = World::new();
    world.put("dates", "Dates are UTC", "");
    world.sh("yes dates | head -5000 | git dual route --each-line 2> ../out/routes | head -1");
    assert!(world.read("../out/routes").lines().count() < 5000);
}

#[cfg(not(feature = "embed"))]
#[test]
fn doctor_says_that_the_build_has_no_model() {
    World::new().dual("doctor").says("built without the `embed` feature");
}
