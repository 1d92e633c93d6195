//! Task lists from other tools. The samples are written from each format's grammar.

use serde_json::{Value, json};

use crate::world::{World, assert_holds};

/// Each package as its title, and the numbers of those that it depends on.
fn outline(plan: &Value) -> Vec<String> {
    let line = |package: &Value| {
        let needs =
            package["depends_on"].as_array().unwrap().iter().map(|id| id.as_str().unwrap().replace("WP-", " <"));
        format!("{}{}", package["title"].as_str().unwrap(), needs.collect::<String>())
    };
    plan["packages"].as_array().unwrap().iter().map(line).collect()
}

fn import(files: &[(&str, &str)], arguments: &str) -> (World, Value) {
    let world = World::new();
    files.iter().for_each(|(path, text)| world.write(path, text));
    let plan = world.dual(&format!("plan {arguments} --json")).expect(0).json();
    assert_eq!(world.dual(&format!("plan {arguments} --json")).expect(0).json()["written"], json!([]));
    files.iter().for_each(|(path, text)| assert_eq!(world.read(path), *text));
    (world, plan)
}

const CHECKLIST: &str = "# Jobs\n\nSome prose.\n\n- [ ] First $(touch pwned)\n  - Scope: src, docs/*.md\n  - [ ] Inner\n\
                         * [x] Old\n-[] Second\n  goes on\n  - Depends\u{a0}on: First $(touch pwned)\n\n```\n- [ ] Sample\n```\n\
                         - [a link](x)\n1. [X] Parent\n   - [ ] Still open\n";

#[test]
fn a_checklist_gives_the_same_packages_however_it_is_saved() {
    let expected = ["First $(touch pwned)", "Second goes on <1", "Parent"];
    let (world, plan) = import(&[("TODO.md", CHECKLIST)], "TODO.md");
    assert_eq!(outline(&plan), expected);
    assert_eq!(
        (&plan["packages"][0]["scope"], &plan["packages"][1]["scope"]),
        (&json!(["src", "docs/*.md"]), &json!(["**"]))
    );
    assert_eq!(plan["import"]["skipped"][0]["title"], "Old");
    assert_holds(&world.read("packets/WP-1/brief.md"), "- Inner");
    world.dual("plan TODO.md").says("whole repository").says("comments are not tasks (line 14)").says("--include-done");
    assert!(!world.exists("pwned"));

    let utf16: Vec<u8> = format!("\u{feff}{CHECKLIST}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [CHECKLIST.replace('\n', "  \r\n").into_bytes(), CHECKLIST.replace("\n  ", "\n\t").into_bytes(), utf16]
    {
        let world = World::new();
        world.write("TODO.md", saved);
        assert_eq!(outline(&world.dual("plan - --json < TODO.md").expect(0).json()), expected);
    }
}

#[test]
fn importing_again_updates_the_backlog_and_keeps_the_users_edits() {
    let story = |id: &str, title: &str, passes: bool| json!({"id": id, "title": title, "passes": passes, "priority": 1, "dependsOn": []});
    let list = |stories: &[Value]| json!({"userStories": stories}).to_string();
    let (world, _) = import(
        &[(
            "prd.json",
            &list(&[story("A", "a", false), story("B", "b", false), story("C", "c", false), story("D", "d", false)]),
        )],
        ".",
    );
    world.sh("sed -i 's/`\\*\\*`/`src`/; s/^checks: .*/checks: [test -d src]/' packets/WP-2/brief.md");
    world.dual("run WP-1").expect(0);
    world.write(
        "prd.json",
        list(&[story("E", "e", false), story("A", "a2", false), story("B", "b2", false), story("C", "c", true)]),
    );
    let ran =
        world.dual("plan . --json").expect(0).says("WP-1 has left the backlog").says("no longer has the task of WP-4");
    assert_eq!(outline(&ran.json()), ["a", "b2", "c", "d", "e"]);
    assert_eq!(world.lanes(), "done backlog cancelled backlog backlog");
    assert_eq!(
        (&world.show("WP-2")["scope"], &world.show("WP-2")["checks"]),
        (&json!(["src"]), &json!(["test -d src"]))
    );

    world.sh("sed -i 's/^title: .*/title: mine/' packets/WP-2/brief.md && sed -i s/b2/b3/ prd.json");
    world.dual("plan prd.json").expect(0).says("both you and the list changed its title").says("mine");
}

#[test]
fn spec_kit_gives_a_package_for_each_phase() {
    let tasks = "# Tasks: X\n<!--\n- [ ] T000 Sample\n-->\n## Phase 1: Setup\n- [ ] T001 Make it\n## Phase 2 — Foundational\n- [X] T002 Base\n\
                 ## Phase 3: User Story 1 - A (Priority: P1)\n**Goal**: Users can\nlog in\n\n**Independent Test**: Try it\n### Tests\n\
                 - [ ] **T003** [P] [US1] Test in a.py\n- [~] T004 [US1] Not wanted\n\
                 ## Phase 4: User Story 2 - B\n- [ ] T005a [US2] B\n## Phase 5: User Story 3 - C\n- [ ] T006 [US3] C (depends on T003, T099)\n\
                 ## Phase 6: Polish\n- [ ] T007 Shine\n## Notes\n- [ ] Read this\n";
    let (world, plan) = import(&[("specs/001-x/tasks.md", tasks)], ".");
    let needs: Vec<_> =
        outline(&plan).iter().map(|line| line.split_once('<').map_or("", |(_, needs)| needs).to_owned()).collect();
    assert_eq!(needs, ["", "1", "1", "1 <2", "2 <3 <4"]);
    assert_eq!(plan["import"]["dangling"], json!([{"id": "Phase 5", "depends_on": "T099"}]));
    assert_eq!(plan["import"]["skipped"].as_array().unwrap().len(), 3);
    assert_eq!(world.show("WP-2")["goal"], "Users can log in");
    assert_holds(&world.read("packets/WP-2/brief.md"), "Test in a.py\n- Try it\n");
}

#[test]
fn kiro_follows_its_waves_or_its_numbers() {
    let tasks = "# Implementation Plan\n- [ ] 1. Base\n- [-] 1.1 A (P)\n  - Do a\n  - _Requirements: 2.1_\n  - [ ]* 1.2 B (P)\n\
                 - [ ] 2. Checkpoint - all pass\n- [x] 3. Old\n- [~] 4. C\n  - _Depends: 1_\n";
    let requirements = "### Requirement 2\n#### Acceptance Criteria\n1. WHEN asked THEN it SHALL answer\n";
    let (world, plan) =
        import(&[(".kiro/specs/x/tasks.md", tasks), (".kiro/specs/x/requirements.md", requirements)], ".");
    assert_eq!(outline(&plan), ["A", "B", "Checkpoint - all pass <1 <2", "C <1 <2 <3"]);
    assert_eq!(plan["packages"][2]["scope"], json!([]));
    assert_holds(&world.read("packets/WP-1/brief.md"), "- Do a\n- WHEN asked THEN it SHALL answer");

    let graph = "## Task Dependency Graph\n```json\n{\"waves\": [{\"tasks\": [\"1.2\"]}, {\"tasks\": [\"1.1\", \"3\"]}]}\n```\n";
    let (_, plan) = import(&[("tasks.md", &format!("{tasks}{graph}"))], "tasks.md --include-done");
    assert_eq!(outline(&plan), ["A <2", "B", "Checkpoint - all pass <1 <2", "Old <2", "C <1 <2 <3 <4"]);
}

#[test]
fn task_master_mixes_id_types_and_lifts_subtask_dependencies() {
    let tasks = json!({
        "master": {"tasks": [
            {"id": 1, "title": "A", "status": "pending", "testStrategy": null, "subtasks": [{"id": 1, "title": "a1", "dependencies": ["2.1"]}]},
            {"id": "2", "title": "B", "dependencies": [1, "9"], "subtasks": [{"id": 1, "title": "b1"}, {"id": 2, "title": "b2", "dependencies": [1]}]},
            {"id": 3, "title": "C", "dependencies": "2.2", "acceptanceCriteria": "It holds"},
        ]},
        "other": {"tasks": [{"id": 1, "title": "D"}, {"id": 2, "title": "E", "status": "cancelled"}]},
    });
    let files = [(".taskmaster/tasks/tasks.json", &*tasks.to_string())];
    let (world, plan) = import(&files, ".");
    assert_eq!(outline(&plan), ["A", "B <1", "C <2", "D"]);
    world.dual("plan .").says("2 depends on 9").says("1 does not wait for 2");
    assert_eq!(outline(&import(&files, ". --tag other").1), ["D"]);
    world.dual("plan . --tag third").expect(2).says("master, other");
}

#[test]
fn backlog_md_knows_its_own_last_status_and_old_prefixes() {
    let task = |id: &str, status: &str, more: &str| {
        format!(
            "---\nid: {id}\ntitle: 'Task: {id}'\nstatus: {status}\nassignee: @sam\nonStatusChange: touch pwned\n{more}\n---\n\
                 ## Description\n<!-- SECTION:DESCRIPTION:BEGIN -->\nDo it\n<!-- SECTION:DESCRIPTION:END -->\n\
                 ## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 It holds\n<!-- AC:END -->\n"
        )
    };
    let (world, plan) = import(
        &[
            ("backlog/config.yml", "statuses: [Open, Shipped]\n"),
            ("backlog/tasks/job-10 - b.md", &task("JOB-10", "Open", "dependencies: [task-02, job-3]")),
            ("backlog/tasks/job-2 - a.md", &task("JOB-2", "Open", "")),
            ("backlog/tasks/job-3 - c.md", &task("JOB-3", "Shipped", "")),
            ("backlog/drafts/draft-1 - d.md", &task("DRAFT-1", "Draft", "")),
        ],
        ".",
    );
    assert_eq!(outline(&plan), ["Task: JOB-2", "Task: JOB-10 <1"]);
    assert_eq!((plan["import"]["skipped"].as_array().unwrap().len(), &plan["import"]["dangling"]), (2, &json!([])));
    assert_holds(&world.read("packets/WP-1/brief.md"), "## Done when\n\n- It holds\n");
    world.dual("plan 'backlog/tasks/job-10 - b.md'").expect(0).says("already hold");
    assert!(!world.exists("pwned"));
}

#[test]
fn a_beads_epic_waits_for_its_children_and_not_the_other_way() {
    let edge = |to: &str, kind: &str| json!({"depends_on_id": to, "type": kind});
    let issues = [
        json!({"id": "e", "title": "Epic", "issue_type": "epic", "status": "open"}),
        json!({"id": "a", "title": "A", "dependencies": [edge("e", "parent-child"), edge("b", "related")]}),
        json!({"id": "b", "title": "B", "dependencies": [edge("a", "blocks"), edge("e", "waits-for")]}),
        json!({"id": "t", "title": "Gone", "status": "tombstone"}),
        json!({"_type": "memory", "key": "k"}),
    ];
    let lines = issues.map(|issue| format!("{issue}\n")).concat();
    let (world, plan) = import(&[(".beads/issues.jsonl", &lines)], ".");
    assert_eq!(outline(&plan), ["Epic <2", "A", "B <2"]);
    world.dual("plan .beads").says("`waits-for`").says("skipped 2 tasks");
    world.write(".beads/issues.jsonl", format!("{lines}{{\"id\": “x”}}\n"));
    world.dual("plan .").expect(2).says("issues.jsonl:6: this is not JSON");
}

#[test]
fn spec_kitty_brings_its_write_scopes_and_lanes() {
    let prompt = |id: &str, more: &str| {
        format!("---\nwork_package_id: {id}\ntitle: Do {id}\nagent: rm\n{more}\n---\n## Objective\nIt works\n")
    };
    let (world, plan) = import(
        &[
            ("kitty-specs/m/tasks/README.md", "# About"),
            ("kitty-specs/m/tasks/WP01-a.md", &prompt("WP01", "lane: planned")),
            (
                "kitty-specs/m/tasks/WP02-b.md",
                &prompt("WP02", "owned_files: [src/b/]\ncreate_intent: tests/b.rs\ndependencies: [WP01]"),
            ),
            ("kitty-specs/m/tasks/WP03-c.md", &prompt("WP03", "")),
            (
                "kitty-specs/m/wps.yaml",
                "work_packages:\n- {id: WP04, title: Later, dependencies: [wp-3], owned_files: [docs]}\n",
            ),
            (
                "kitty-specs/m/tasks.md",
                "## Work Package WP03: C\n### Dependencies\n- Depends on WP02 (not WP04)\n- In parallel with WP04\n",
            ),
            (
                "kitty-specs/m/status.events.jsonl",
                "{\"event_type\": \"x\"}\n{\"wp_id\": \"WP01\", \"to_lane\": \"done\"}\n",
            ),
        ],
        ".",
    );
    assert_eq!(outline(&plan), ["Do WP02", "Do WP03 <1", "Later <2"]);
    assert_eq!(plan["packages"][0]["scope"], json!(["src/b", "tests/b.rs"]));
    assert!(!world.read("packets/WP-1/brief.md").contains("agent:"));
    world.dual("plan kitty-specs/m/tasks.md").expect(0).says("already hold");
}

#[test]
fn ralph_is_a_chain_by_priority_that_holds_across_a_finished_story() {
    let story =
        |title: &str, priority: u32| json!({"id": title, "title": title, "priority": priority, "passes": title == "B"});
    let (_, plan) = import(
        &[(
            "scripts/ralph/prd.json",
            &json!({"userStories": [story("C", 10), story("A", 1), story("B", 2)]}).to_string(),
        )],
        ".",
    );
    assert_eq!(outline(&plan), ["A", "C <1"]);
    let unranked = json!({"userStories": [{"id": "X", "title": "X", "priority": "n/a"}, story("A", 1)]});
    let (_, plan) = import(&[("prd.json", &unranked.to_string())], ".");
    assert_holds(&plan["import"]["notices"].to_string(), "go last: X");
}

#[test]
fn a_list_that_cannot_be_imported_writes_nothing() {
    let world = World::new();
    world.dual("plan src").expect(2).says("no task list");
    world.try_sh("echo '1. Do it' > a.md; git dual plan a.md").expect(2).says("`- [ ]`");
    let cycle =
        r#"{"tasks": [{"id": 1, "title": "a", "dependencies": [2]}, {"id": 2, "title": "b", "dependencies": [1]}]}"#;
    for (text, expected) in [
        (cycle, "in a cycle: 1, 2"),
        ("- [ ] a\n```\n- [ ] b\n", "list:2: this code fence"),
        ("{\"tasks\": [{\"title\": \"a\"}]}", "has no `id`"),
    ] {
        world.write("list", text);
        world.dual("plan list").expect(2).says(expected);
    }
    assert!(!world.exists("packets"));
}

#[test]
fn no_task_is_dropped_without_a_word() {
    let numbered = "- [x] 1. Set up\n- [ ] Fix the crash\n- [ ] 2. CSV\n  - Scope:\n    - src/a.rs (new)\n    - docs\n- [ ] 3. Docs\n  - Scope: login, not OAuth\n";
    let (_, plan) = import(&[("TODO.md", numbered)], ".");
    assert_holds(&plan["import"]["skipped"].to_string(), "Fix the crash");
    assert_eq!([0, 1].map(|number| &plan["packages"][number]["scope"]), [&json!(["src/a.rs", "docs"]), &json!(["**"])]);

    let settings = "- [ ] Add a workspace\n\n```yaml\npackages:\n  - apps/*\n```\n";
    let (world, plan) = import(&[("specs/a/tasks.md", settings), ("specs/b/tasks.md", "To be written.\n")], ".");
    assert_eq!(outline(&plan), ["Add a workspace"]);
    assert_holds(&plan["import"]["notices"].to_string(), "specs/b/tasks.md holds no task list");

    world.write("two.md", "```yaml\npackages:\n- {title: a, goal: b, scope: src, done_when: c}\n```\n".repeat(2));
    world.dual("plan two.md").expect(2).says("two.md:6: a second list");
}

#[test]
fn importing_again_keeps_the_users_notes_and_tells_of_a_cancelled_package() {
    let (world, _) = import(&[("TODO.md", "- [ ] A\n")], ".");
    let brief = "packets/WP-1/brief.md";
    world.write(
        brief,
        world
            .read(brief)
            .replace("checks: []", "checks: [] # later")
            .replace("## Goal", "# Notes\n\nAsk first.\n\n## Goal"),
    );
    world.sh("echo '  - [ ] Inner' >> TODO.md && git dual plan .");
    for part in ["# later", "Ask first.", "- Inner"] {
        assert_holds(&world.read(brief), part);
    }
    world.sh("echo '- [x] A' > TODO.md && git dual plan . && echo '- [ ] A' > TODO.md");
    world.dual("plan .").expect(0).says("cancelled here: WP-1");
}

#[test]
fn what_blocks_a_beads_issue_holds_back_all_below_it() {
    let issue = |id: &str, on: &str, kind: &str| json!({"id": id, "title": id, "dependencies": [{"depends_on_id": on, "type": kind}]});
    let issues = json!([{"id": "a", "title": "a"}, issue("e", "a", "blocks"), issue("c", "e", "parent-child"), issue("g", "c", "parent-child")]);
    assert_eq!(outline(&import(&[("issues.jsonl", &issues.to_string())], ".").1), ["a", "e <1", "c <1", "g <1"]);
}
