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
