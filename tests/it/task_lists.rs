//! Task lists as people write them.

use crate::world::World;

#[test]
fn a_list_with_a_task_that_was_not_understood_is_not_called_finished() {
    let world = World::new();
    world.write("TODO.md", "- [x] Pen\n\n☐ Ink\n");
    world.dual("plan TODO.md").expect(0).says("TODO.md:3: ☐ Ink").says("parts of the list were not understood");
}

#[test]
fn deferring_an_issue_cancels_its_unstarted_package() {
    let world = World::new();
    world.write("issues.jsonl", r#"{"id": "a", "title": "Pen", "status": "open"}"#);
    world.dual("plan .").expect(0);
    world.write("issues.jsonl", r#"{"id": "a", "title": "Pen", "status": "deferred"}"#);
    world.dual("plan .").expect(0).says("the open tasks are deferred");
    assert_eq!(world.lanes(), "cancelled");
}

#[test]
fn numbered_lines_below_the_last_ticked_box_are_named() {
    let world = World::new();
    world.write("openspec/changes/a/proposal.md", "## Why\nIt is needed.\n");
    world.write("openspec/changes/a/tasks.md", "## 1. Code\n- [x] 1.1 Add it\n\n## Docs\n1. Write the docs\n");
    world.dual("plan .").says("tasks.md:5: 1. Write the docs");
}

#[test]
fn a_backlog_task_has_the_status_that_is_ticked() {
    let world = World::new();
    world.write("backlog/tasks/task-1 - Pen.md", "# Pen\n\n## Status\n- [x] To Do\n- [ ] Done\n");
    world.write("backlog/tasks/task-2 - Ink.md", "# Ink\n\n## Status\n- [ ] To Do\n- [x] Done\n");
    world.dual("plan .").expect(0).says("Wrote 1 brief").says("WP-1  Pen");
}
