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
fn pins_come_first_hot_comes_last_and_cold_only_by_search() {
    let world = World::new();
    world.write(FILE, "## Hot Memory\n- Hot one\n## Warm Memory\n- Parser notes\n- [trap] The parser eats tabs\n- [pin:true] No GPL\n## Cold Memory\n- Parser history\n");
    assert_eq!(
        world.route("parser", ""),
        [vec!["No GPL"], vec!["TRAP WARNING: The parser eats tabs"], vec!["Parser notes", "Hot one"]]
    );
    assert!(world.sh("git dual route parser").starts_with("Must apply:\n- No GPL"));
    world.dual("memory search history").expect(0).says("Parser history");
    world.dual("route parser --explain").expect(0).says("1 shared word,");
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

fn with_standing_facts() -> World {
    let world = World::new();
    world.write("web/app.css", "");
    world.write(
        FILE,
        "## Hot Memory\n- Add a changelog line\n- [path:web/**] No inline styles\n\
         ## Warm Memory\n- [pin:true] No GPL\n- Thanks go in AUTHORS\n- The parser keeps tabs\n",
    );
    world
}

#[test]
fn small_talk_gets_nothing() {
    let world = with_standing_facts();
    for prompt in ["Thanks!", "ok, go ahead", "👍"] {
        assert_eq!(world.route(prompt, ""), [[""; 0]; 3], "{prompt}");
    }
}

#[test]
fn a_task_that_matches_nothing_still_gets_the_standing_facts() {
    let routed = with_standing_facts().route("great, now rename the module", "");
    assert_eq!(routed, [vec!["No GPL"], vec![], vec!["Add a changelog line", "No inline styles"]]);
}

#[test]
fn a_question_gets_no_hot_fact_that_it_does_not_match() {
    assert_eq!(with_standing_facts().route("What does the parser do?", "")[2], ["The parser keeps tabs"]);
}

#[test]
fn a_hot_fact_about_other_files_stays_out() {
    assert_eq!(with_standing_facts().route("rename the module", "--path 'src/**'")[2], ["Add a changelog line"]);
}

#[test]
fn standing_rules_leave_room_for_a_relevant_fact() {
    let world = World::new();
    let pins: String = (0..9).map(|n| format!("- [pin:true] Habit {n}{}\n", " of the team".repeat(20))).collect();
    world.write(FILE, format!("## Warm Memory\n{pins}- Invoices are numbered per tenant.\n"));
    world.write(".cursor/rules/style.mdc", format!("---\nalwaysApply: true\n---\n{}", "Be tidy. ".repeat(400)));
    let [must_apply, _, items] = world.route("number the invoices", "");
    assert_eq!(items, ["Invoices are numbered per tenant."]);
    assert!(must_apply.len() >= 6, "{must_apply:?}");
}

#[test]
fn a_word_that_a_fact_shares_by_chance_does_not_route_it_beside_a_good_match() {
    let world = World::new();
    let others: String =
        (0..60).map(|n| format!("- Module m{n} has {}\n", if n < 12 { "errors" } else { "docs" })).collect();
    world.write(FILE, format!("## Warm Memory\n{others}- Invoice totals are rounded per line.\n"));
    assert_eq!(world.route("errors in rounded invoice totals", "")[2], ["Invoice totals are rounded per line."]);
}

fn with_a_changed_fact() -> World {
    let world = World::new();
    world.write(
        FILE,
        "## Warm Memory\n- [id:old][topic:tools][last_verified:2026-01-05] The package manager is npm.\n\
         - [id:new][near:old][topic:tools][last_verified:2026-06-01] We use pnpm now, for its strict and fast linking of modules.\n",
    );
    world
}

#[test]
fn a_pair_is_routed_together_newest_first_and_dated() {
    assert_eq!(
        with_a_changed_fact().sh("git dual route 'configure the package manager'").trim(),
        "May help:\n- tools: We use pnpm now, for its strict and fast linking of modules. (new, 2026-06-01)\n\
         - tools: The package manager is npm. (old, 2026-01-05, older than new)"
    );
}

#[test]
fn the_older_fact_of_a_pair_never_comes_alone() {
    let world = with_a_changed_fact();
    // A pinned fact is not shortened, so only the older one would fit.
    world.write(FILE, world.read(FILE).replace("[id:new]", "[id:new][pin:true]"));
    assert_eq!(world.route("configure the package manager", "--max-tokens 20"), [[""; 0]; 3]);
}

#[test]
fn latin_words_and_paths_are_found_inside_chinese_and_japanese() {
    let world = World::new();
    world.write("src/date.rs", "");
    world.write(FILE, "## Warm Memory\n- 缓存使用Redis实现\n- Nginx ends TLS\n- [path:src/date.rs] Always UTC\n");
    assert_eq!(world.route("upgrade redis", "")[2], ["缓存使用Redis实现"]);
    assert_eq!(world.route("nginxの設定を直して", "")[2], ["Nginx ends TLS"]);
    assert_eq!(world.route("请修改src/date.rs，谢谢", "")[2], ["Always UTC"]);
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
