//! `explain`, the examples in its entries, and the page of the manual that is made from them.

use std::path::Path;

use serde_json::Value;

use crate::world::{World, assert_holds};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");

const INTRODUCTION: &str = "\
# Rules

Every [finding](../concepts.md#glossary) names a rule. This page has an entry for each rule, which `git dual explain RULE`
also prints.

Critical, moderate and minor findings all stop the work. A note never does. Where an example is a diff, `git dual check` finds it
too. The other rules need a package. [Waivers](../topics/verification.md#waivers) explains the three ways to let a finding pass,
and how to limit a waiver to one file or one test.

This page is made from `src/rules/reference/` by `UPDATE_DOCS=1 cargo test reference`.
";

fn entries(world: &World) -> Vec<Value> {
    world.dual("explain --json").expect(0).json()["rules"].as_array().unwrap().clone()
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap()
}

fn example_files(entry: &Value) -> &[Value] {
    entry["example_files"].as_array().unwrap()
}

#[test]
fn an_entry_is_printed_outside_any_repository() {
    let printed = World::empty().sh("git dual explain test-skipped");
    for part in [
        "Severity: critical",
        "+@pytest.mark.skip",
        "git dual verify WP-1 --accept test-skipped --why",
        "allow: [test-skipped]",
        "test-skipped = \"off\"",
    ] {
        assert_holds(&printed, part);
    }
}

#[test]
fn a_rule_without_a_waiver_says_so() {
    let world = World::empty();
    world.dual("explain command-failed").expect(0).says("cannot be waived");
    let answer = world.dual("explain command-failed --json").expect(0).json();
    assert_eq!(answer["rules"].as_array().unwrap().len(), 1);
    assert_eq!(answer["rules"][0].get("waiver"), Some(&Value::Null));
}

#[test]
fn the_list_has_one_line_for_each_rule() {
    let world = World::empty();
    let list = world.sh("git dual explain");
    let listed: Vec<_> = list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let entries = entries(&world);
    assert_eq!(listed, Vec::from_iter(entries.iter().map(|entry| text(entry, "id"))));
}

#[test]
fn an_unknown_id_gets_the_nearest_ones() {
    let world = World::empty();
    for (id, hint) in [
        ("test-skiped", "did you mean `test-skipped`?"),
        ("Skipped_Test", "did you mean `test-skipped`?"),
        ("untested", "did you mean `untested-lines`, `untested-fix`?"),
        ("zebra", "run `git dual explain` to list"),
        ("''", "run `git dual explain` to list"),
    ] {
        world.dual(&format!("explain {id}")).expect(2).says("there is no rule").says(hint);
    }
}

/// Writes one side of an example, with the real thing in place of each description between `<` and `>`.
fn write_side(world: &World, entry: &Value, side: &str) {
    let random: String = {
        let mut generator = fastrand::Rng::with_seed(1);
        (0..32).map(|_| generator.alphanumeric()).collect()
    };
    for file in example_files(entry) {
        let path = text(file, "path");
        let Some(content) = file[side].as_str() else {
            world.sh(&format!("rm -f {path}"));
            continue;
        };
        if let Some(target) = content.strip_prefix("<a link to ") {
            world.sh(&format!("ln -s {} {path}", target.trim_end_matches(['>', '\n'])));
            continue;
        }
        let content = content
            .replace("<32 random letters and digits>", &random)
            .replace("<2 MiB of rows>\n", &"1,apple\n".repeat(1 << 18))
            .replace("<CR>", "\r");
        world.write(path, content);
    }
}

#[test]
fn check_reports_each_example_under_its_own_rule_alone() {
    let entries = entries(&World::empty());
    let mut expected = Vec::new();
    let mut found = Vec::new();
    for entry in entries.iter().filter(|entry| !example_files(entry).is_empty()) {
        let world = World::empty();
        write_side(&world, entry, "before");
        world.sh("git init -q && git add -A && git commit -qm Before --allow-empty");
        write_side(&world, entry, "after");
        let answer = world.dual("check --json").json();
        let findings = answer["findings"].as_array().unwrap();
        found.push(Vec::from_iter(findings.iter().map(|finding| text(finding, "rule").to_owned())));
        expected.push(vec![text(entry, "id")]);
    }
    assert!(expected.contains(&vec!["test-skipped"]));
    assert_eq!(found, expected);
}

#[test]
fn the_examples_do_not_trip_the_rules_as_they_are_stored() {
    let world = World::empty();
    world.sh("git init -q && git commit -qm Start --allow-empty");
    world.sh(&format!("cp {DOCS:?}/../src/rules/reference/*.toml ."));
    world.write("rules.md", page(&entries(&world)));
    assert_eq!(world.dual("check --json").expect(0).json()["findings"], Value::Array(Vec::new()));
}

#[test]
fn every_entry_leads_to_a_page_that_exists() {
    for entry in entries(&World::empty()) {
        let page = text(&entry, "see").split('#').next().unwrap();
        assert!(Path::new(DOCS).join(page).is_file(), "{page}");
    }
}

#[test]
fn the_rule_reference_has_not_drifted() {
    let world = World::empty();
    let page = page(&entries(&world));
    let file = format!("{DOCS}/reference/rules.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        world.write(&file, &page);
    }
    assert_eq!(world.read(&file), page);
}

fn page(entries: &[Value]) -> String {
    let mut page = format!("{INTRODUCTION}\n| Rule | Severity | Means |\n|---|---|---|\n");
    for entry in entries {
        let id = text(entry, "id");
        page += &format!("| [`{id}`](#{id}) | {} | {} |\n", text(entry, "severity"), text(entry, "summary"));
    }
    for group in entries.chunk_by(|one, next| one["group"] == next["group"]) {
        page += &format!("\n## {}\n", text(&group[0], "group"));
        for paragraph in group.iter().flat_map(paragraphs) {
            page += &format!("\n{paragraph}\n");
        }
    }
    page
}

fn paragraphs(entry: &Value) -> Vec<String> {
    let mut severity = format!("**Severity:** {}.", text(entry, "severity"));
    if let Some(note) = entry["severity_note"].as_str() {
        severity += &format!(" {note}");
    }
    let see = text(entry, "see");
    vec![
        format!("### `{}`", text(entry, "id")),
        format!("{}.", text(entry, "summary")),
        text(entry, "finds").to_owned(),
        severity,
        labelled("Example", &example(entry)),
        labelled("How to fix it", text(entry, "fix")),
        labelled("Not reported", text(entry, "passes")),
        labelled("Waiver", &waiver(&entry["waiver"])),
        format!("More in [{see}](../{see})."),
    ]
}

/// A list or a block of code cannot start on the label's line.
fn labelled(label: &str, body: &str) -> String {
    let gap = if body.starts_with("- ") || body.starts_with("```") { "\n\n" } else { " " };
    format!("**{label}:**{gap}{body}")
}

fn example(entry: &Value) -> String {
    if let Some(words) = entry["example"].as_str() {
        return words.to_owned();
    }
    let files = example_files(entry).iter().map(|file| format!("# {}\n{}", text(file, "path"), text(file, "diff")));
    format!("```diff\n{}```", Vec::from_iter(files).join("\n"))
}

fn waiver(waiver: &Value) -> String {
    if waiver.is_null() {
        return "This rule cannot be waived.".to_owned();
    }
    let mut lines = Vec::new();
    if waiver["accept"].is_null() {
        lines.push("A note needs none. You can switch it off:\n".to_owned());
    }
    for (key, place) in [("accept", "Once"), ("brief", "In a brief"), ("policy", "Under `[verify.rules]`")] {
        if let Some(line) = waiver[key].as_str() {
            lines.push(format!("- {place}: `{line}`"));
        }
    }
    lines.join("\n")
}
