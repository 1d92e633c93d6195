//! A waiver follows what it is about, through a formatter, a move and a rebase.

use crate::world::World;

const TESTS: &str = "def test_a():\n    assert f(1) == 2\n\ndef test_b():\n    assert g(3) == 4\n";

/// A package that has removed `test_a`, with the user's waiver, and still has a file out of its scope.
fn with_a_waiver() -> World {
    let world = World::new();
    world.write("src/test_a.py", TESTS);
    world.sh("git add src && git commit -qm Tests");
    world.hand_off("tail -n 2 src/test_a.py > rest && cp rest src/test_a.py");
    world.dual("verify WP-1").expect(1);
    world.dual("verify WP-1 --accept test-removed --why 'f is gone'").expect(1);
    std::fs::remove_file(world.worktree("WP-1").join("rest")).unwrap();
    world
}

#[test]
fn a_waiver_survives_a_move_of_its_file() {
    let world = with_a_waiver();
    let source = world.worktree("WP-1").join("src");
    std::fs::remove_file(source.join("test_a.py")).unwrap();
    world.write(source.join("test_moved.py"), "def test_b():\n  assert g( 3 ) == 4\n");
    assert_eq!(world.verdict(), "sealed");
}

#[test]
fn a_waiver_does_not_cover_the_next_test_that_goes() {
    let world = with_a_waiver();
    world.write(world.worktree("WP-1").join("src/test_a.py"), "import os\n");
    assert!(world.verdict().ends_with("test-removed"));
}
