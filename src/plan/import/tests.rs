use super::*;

/// The open packages as `title: criteria`, then the places that were not understood.
fn import(files: &[(&str, &str)], target: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), text).unwrap();
    }
    let path = root.join(target).canonicalize().unwrap();
    let imported = match std::fs::read_to_string(&path) {
        Ok(text) => from_text(&text, Some(&path), &root, &Options::default()).unwrap().unwrap(),
        Err(_) => from_folder(&path, &root, &Options::default()).unwrap(),
    };
    let tasks = imported.tasks.iter().map(|task| format!("{}: {}", task.brief.title, task.brief.done_when.join("; ")));
    tasks.chain(imported.not_understood.iter().map(|line| format!("? {}", line.place))).collect()
}

#[track_caller]
fn check(text: &str, expected: &[&str]) {
    assert_eq!(import(&[("tasks.md", text)], "tasks.md"), expected, "{text}");
    assert_eq!(import(&[("tasks.md", &text.replace('\n', "\r\n"))], "tasks.md"), expected, "CRLF: {text}");
}

#[test]
fn spec_kit_headings_are_finished_by_a_mark_a_status_or_their_boxes() {
    check(
        "## Phase 1\n### T001: Pen ✅\n### T002: Ink\n**Status**: Done\n### T003: Nib\n- [x] Fits\n\
         ### T004 [P]: Cap\n- [x] Fits\n- [ ] Clicks\n### **T005** Box\n## Review\n- [x] a\n- [x] b\n- [x] c\n",
        &["Phase 1: T004 [P]: Cap; T005 Box"],
    );
    check("## Phase 1 (done)\n### T001 Pen\n## Phase 2\n### T002 Ink\n", &["Phase 2: T002 Ink"]);
}

#[test]
fn spec_kit_headings_may_be_ticked_in_an_index() {
    check(
        "## Phase 1\n### T001: Pen\n### T002: Blue ink\n## Progress\n- [x] T001\n- [ ] T002 Ink\n",
        &["Phase 1: T002: Blue ink"],
    );
}

#[test]
fn spec_kit_rows_are_finished_only_by_their_status_column() {
    check(
        "## Phase 1\n| ID | Parallel | Task | Status |\n|---|---|---|---|\n| T001 | | Pen | ✅ Done |\n\
         | T002 | ✅ | Ink a \\| b | |\n| **T003** | x | Nib | not done |\n",
        &["Phase 1: T002 Ink a | b; T003 Nib"],
    );
    check("| | ID | What |\n|-|-|-|\n| [x] | T001 | Pen |\n| [ ] | T002 | Ink |\n", &["Tasks: T002 Ink"]);
}

#[test]
fn spec_kit_lines_need_no_box() {
    check(
        "## Work\n[X] T001 - Pen\n[#] T002 - Ink\nT003 - Nib\n- **T004**: Cap\n5. T005 Box\n- ✅ T006 Lid\n",
        &["Work: T002 - Ink; T003 - Nib; T004: Cap; T005 Box"],
    );
    check("## Phase 1\n- T1 Pen\n## Phase 2\n- T1 Ink\n", &["Phase 1: T1 Pen", "Phase 2: T1 Ink"]);
}

#[test]
fn a_mention_of_a_task_is_no_task() {
    check(
        "## Phase 1\n- [x] T001 Pen\n- [x] T002 Ink\n\nT001 comes first\n```\nT003 Sample\n```\n\
         ## Dependencies\n### Phase 1\n- T001 blocks T002\n\n| ID | After |\n|-|-|\n| T002 | T001 |\n",
        &[],
    );
}

#[test]
fn what_may_be_a_task_is_named_in_every_markdown_format() {
    check("## Phase 1\n- [x] T001 Pen\n  - T002 Ink\n## Phase 2\n- Nib\n", &["? tasks.md:3", "? tasks.md:4"]);
    check("## Phase 1\n- [x] T001 Pen\n- [x] T002 Ink\n## Later\n- [ ] Nib\n", &["? tasks.md:5"]);
    check("- [x] 1. Pen\n2. Ink\n### Task 3: Nib\n", &["? tasks.md:2", "? tasks.md:3"]);
    check("- [x] Pen\n- Ink\n\n☐ Nib\n\n| Cap | [ ] |\n", &["? tasks.md:2", "? tasks.md:4", "? tasks.md:6"]);
}

#[test]
fn an_odd_box_is_open_unless_it_says_done() {
    check("- [✅] Pen\n- [DONE] Ink\n- [WIP] Nib\n- [*] Cap\n", &["Nib: This is done: Nib", "Cap: This is done: Cap"]);
}

#[test]
fn a_checklist_takes_bilingual_labels() {
    let text = "- [ ] Pen\n  - Kapsam / Yazma kapsamı: src\n  - **Bitti kriteri / Done when:** It writes\n";
    let brief = &from_text(text, None, Path::new("/"), &Options::default()).unwrap().unwrap().tasks[0].brief;
    assert_eq!(brief.scope.patterns(), ["src"]);
    assert_eq!(brief.done_when, ["It writes"]);
}

const CHANGES: &[(&str, &str)] = &[
    ("openspec/changes/add-pen/proposal.md", "# Change: Add a pen\n## Why\nWe cannot write.\n"),
    ("openspec/changes/add-pen/specs/pen/spec.md", "## ADDED Requirements\n"),
    ("openspec/changes/add-pen/tasks.md", "## 1. Pen\n- [x] 1.1 Nib\n- [ ] 1.2 Ink\n## 2. Cap\n### Task 2.1: Mould\n"),
    ("openspec/changes/archive/2026-01-02-quill/tasks.md", "- [ ] 1.1 Pluck\n"),
];

#[test]
fn an_openspec_change_is_the_same_from_wherever_it_is_found() {
    let change = "openspec/changes/add-pen";
    let inside = ["tasks.md", "proposal.md", "specs/pen/spec.md"].map(|file| format!("{change}/{file}"));
    for target in [".", "openspec", "openspec/changes", change].into_iter().chain(inside.iter().map(String::as_str)) {
        assert_eq!(import(CHANGES, target), ["Add a pen: 1.2 Ink; Task 2.1: Mould"], "{target}");
    }
}

#[test]
fn the_openspec_archive_is_never_imported() {
    for target in ["openspec/changes/archive", CHANGES[3].0] {
        assert_eq!(import(CHANGES, target), [""; 0], "{target}");
    }
}

#[test]
fn an_openspec_change_without_tasks_is_named() {
    assert_eq!(import(&CHANGES[..1], "."), ["? openspec/changes/add-pen"]);
}

#[test]
fn a_backlog_task_needs_no_front_matter() {
    let files = [
        ("backlog/tasks/task-1 - Pen.md", "# Task: Pen\n**Status:** ✅ Done\n"),
        ("backlog/tasks/task-2 - Fill-ink.md", "Blue.\n\n---\n\n## Acceptance Criteria\n- [ ] It flows\n\n---\n"),
        ("backlog/tasks/task-3.md", "# task-3 - Nib\n## Status\nDone\n"),
        ("backlog/tasks/ideas.md", "A cap?\n"),
    ];
    assert_eq!(import(&files, "."), ["Fill ink: It flows", "? backlog/tasks/ideas.md:1"]);
    assert_eq!(import(&files, files[1].0), ["Fill ink: It flows"]);
}

#[test]
fn a_deferred_issue_holds_back_its_children_and_all_that_waits() {
    let issues = r#"
        {"id": "a", "title": "a", "status": "deferred"}
        {"id": "b", "title": "b", "dependencies": [{"depends_on_id": "a", "type": "blocks"}]}
        {"id": "c", "title": "c", "dependencies": [{"depends_on_id": "b", "type": "blocks"}]}
        {"id": "d", "title": "d", "dependencies": [{"depends_on_id": "a", "type": "parent-child"}]}
        {"id": "e", "title": "e", "defer_until": "2999-01-01T00:00:00+02:00"}
        {"id": "f", "title": "f", "defer_until": "2001-01-01T00:00:00Z"}"#;
    assert_eq!(import(&[("issues.jsonl", issues)], "."), ["f: This is done: f"]);
}

#[test]
fn a_work_package_without_a_prompt_is_named() {
    let files = [
        ("kitty-specs/m/tasks/WP01-a.md", "---\nwork_package_id: WP01\nlane: done\n---\n"),
        ("kitty-specs/m/tasks.md", "## WP01: Pen\n## Work Package WP02: Ink\n"),
    ];
    assert_eq!(import(&files, "."), ["? kitty-specs/m/tasks.md:2"]);
}
