//! `fitted-code` needs tests that the change does not touch, so it must find them in the base.

use crate::world::World;

const TESTS: &str = "def test_mixed():\n    assert roman(58) == 'LVIII'\n";
const FITTED: &str = "def roman(n):\n    return 'LVIII' if n == 58 else ''\n";

fn project() -> World {
    let world = World::new();
    world.write("tests/test_numerals.py", TESTS);
    world.sh("git add tests && git commit -qm Tests");
    world
}

#[test]
fn check_finds_the_tests_of_a_changed_function() {
    let world = project();
    world.write("src/roman.py", FITTED);
    world.dual("check").expect(1).says("critical[fitted-code]").says("test_mixed");
}

#[test]
fn verify_sends_fitted_code_back() {
    let world = project();
    world.hand_off(&format!("mkdir -p src && printf %s \"{FITTED}\" > src/roman.py"));
    assert_eq!(world.verdict(), "correction fitted-code");
}
