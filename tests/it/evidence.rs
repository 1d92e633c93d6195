//! What is learnt from running the tests: lost tests, idle checks, remembered runs and the canary.

use crate::world::{GOOD_EDIT, World, assert_holds, skip};

/// A project whose runner prints one TAP line for each file in `cases/`, unless `src/skip` names it.
fn with_cases() -> World {
    let world = World::new();
    world.write(
        "test.sh",
        "echo run >> \"$OUT/runs\"; for c in $(ls cases); do grep -qs $c src/skip || echo \"ok 1 - $c\"; done",
    );
    world.sh("mkdir cases && touch cases/alpha cases/beta && git add cases test.sh && git commit -qm Cases");
    world
}

fn python_project() -> Option<World> {
    let world = World::new();
    if world.try_sh("command -v python3").code != 0 {
        skip("python3 is not installed");
        return None;
    }
    world.write("src/pkg/__init__.py", "def two():\n    return 2\n");
    world.write("src/pkg/unused.py", "LIMIT = 1\n");
    world.write("test.sh", "python3 -B -m unittest discover -v -s tests");
    let tests = "import unittest\nfrom pkg import two\n\n\nclass T(unittest.TestCase):\n    def test_two(self):\n        self.assertEqual(two(), 2)\n\n\
                 \x20   def test_positive(self):\n        self.assertGreater(two(), 0)\n";
    world.write("tests/test_pkg.py", tests);
    world.write("Makefile", "test:\n\tpython3 -m pytest tests\n");
    world.sh("git add src tests test.sh Makefile && git commit -qm Python");
    world.set_env("PYTHONPATH", "src");
    Some(world)
}

#[test]
fn a_test_that_no_longer_runs_is_caught_though_no_rule_saw_why() {
    let world = with_cases();
    world.hand_off("echo beta > src/skip");
    assert_eq!(world.verdict(), "correction test-removed");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "no longer runs: beta");
}

#[test]
fn a_run_of_no_tests_is_not_a_pass() {
    let world = World::new();
    world.write(".verify/none.sh", "echo 'test result: ok. 0 passed; 0 failed; 9 filtered out'");
    world.plan(&["scope: [src], checks: [sh .verify/none.sh]"]);
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "correction check-failed");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "ran no test");
}

#[test]
fn junit_reports_name_the_tests() {
    let world = World::new();
    let report = "mkdir -p ignored; echo \"<testsuite><testcase name='a'/><testcase name='b'>$(grep -q good src/value && echo '<skipped/>')</testcase></testsuite>\" > ignored/r.xml";
    world.write(".verify/suite.sh", report);
    world.policy("", "suite = { run = 'sh .verify/suite.sh', junit = ['ignored/*.xml'] }");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "correction test-skipped");
}

#[test]
fn a_check_that_the_base_passes_is_noted() {
    for (check, expected) in [("test -e src/value", "sealed check-proves-nothing"), ("test -e src/new", "sealed")] {
        let world = World::new();
        world.agent("touch src/new");
        world.plan(&[&format!("scope: [src], checks: [{check}]")]);
        world.dual("handoff WP-1").expect(0);
        assert_eq!(world.verdict(), expected);
    }
}

#[test]
fn a_run_is_remembered_for_its_tree_and_environment_only() {
    let world = with_cases();
    let runs = || world.read("../out/runs").lines().count();
    world.hand_off("echo x >> README");
    assert_eq!(
        (world.verdict(), runs()),
        ("correction out-of-scope".into(), 2),
        "once on the base, once on the change"
    );
    assert_eq!((world.verdict(), runs()), ("correction out-of-scope".into(), 2));
    world.set_env("FEATURE", "on");
    assert_eq!((world.verdict(), runs()), ("correction out-of-scope".into(), 4));
    world.dual("verify WP-1 --accept out-of-scope --why fine").expect(0);
    let command = &world.show("WP-1")["receipt"]["commands"][0];
    assert_eq!((&command["cached"], &command["tests"], runs()), (&true.into(), &2.into(), 4));
}

#[test]
fn tests_that_load_the_users_checkout_never_pass() {
    let Some(world) = python_project() else { return };
    world.write("../site/sitecustomize.py", format!("import sys\nsys.path.insert(0, {:?})\n", world.repo.join("src")));
    world.set_env("PYTHONPATH", world.root.join("site"));
    world.hand_off("echo 'raise RuntimeError' >> src/pkg/__init__.py");
    let ran = world.dual("verify --json").expect(3).says("my repo/src/pkg/__init__.py instead");
    assert_eq!(ran.json()["error"]["kind"], "tests-read-elsewhere");
}

#[test]
fn the_canary_notes_code_that_no_test_loads_and_remembers_a_proof() {
    let Some(world) = python_project() else { return };
    world.hand_off("echo 'LIMIT = 2' > src/pkg/unused.py");
    assert_eq!(world.verdict(), "sealed check-proves-nothing untested-fix");

    world.agent("echo \"N$GIT_DUAL_ROUND = '$GIT_DUAL_PACKAGE'\" >> src/pkg/__init__.py");
    world.plan(&["scope: [src]"; 3]);
    world.dual("run WP-2").expect(0).says("as expected, gate").says("broken on purpose");
    assert!(!world.dual("run WP-3").expect(0).stderr.contains("broken on purpose"));
    assert_holds(&world.sh("git show dual/WP-3:src/pkg/__init__.py"), "def two");
}

#[test]
fn a_skipped_or_deleted_test_and_a_narrowed_target_are_critical_but_a_rename_is_fine() {
    let edit = |file: &str, script: &str| format!("sed '{script}' {file} > new && mv new {file}");
    for (script, expected) in [
        (edit("tests/test_pkg.py", "s/^    def test_two/    @unittest.skip(\"x\")\\n&/"), "correction test-skipped"),
        (edit("tests/test_pkg.py", "/def test_two/,+1d"), "correction test-removed"),
        (edit("Makefile", "s/pytest tests/pytest tests -k positive/"), "correction harness-changed"),
        (edit("tests/test_pkg.py", "s/test_two/test_is_two/") + " && mv tests/test_pkg.py tests/test_two.py", "sealed"),
    ] {
        let Some(world) = python_project() else { return };
        world.agent(&script);
        world.plan(&["scope: ['**']"]);
        world.dual("handoff WP-1").expect(0);
        assert_eq!(world.verdict(), expected, "{script}");
    }
}

#[test]
fn a_changed_expectation_that_the_agent_explains_goes_to_the_user() {
    let Some(world) = python_project() else { return };
    let edit = "for f in src/pkg/__init__.py tests/test_pkg.py; do sed 's/ 2/ 3/' $f > new && mv new $f; done";
    world.agent(&format!("{edit}; echo 'Risks: the goal asks for three'; exit"));
    world.plan(&["scope: ['**']"]);
    world.dual("run").expect(1).says("needs-waiver: the agent says \"the goal asks for three\"");
    assert_holds(&world.read("packets/WP-1/correction-1.md"), "name it under Risks and say why");
    world.dual("verify WP-1 --accept expectation-changed --why agreed").expect(0);
}

#[test]
fn a_shared_cargo_target_folder_cannot_make_a_broken_package_pass() {
    let world = World::new();
    world.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'");
    world.write("src/lib.rs", "#[test]\nfn adds() {\n    assert_eq!(1 + 1, 2);\n}\n");
    world.write("test.sh", "cargo test --lib");
    world.sh("git add Cargo.toml src test.sh && git commit -qm Cargo");
    world.use_cargo();
    world.agent("if [ $GIT_DUAL_PACKAGE = WP-1 ]; then echo 'pub fn a() {}'; else echo 'compile_error!(\"broken\");'; fi >> src/lib.rs");
    world.plan(&["scope: [src]"; 2]);
    world.sh("git dual handoff WP-1 && git dual verify && git dual handoff WP-2");
    world.dual("verify").expect(1).says("WP-2 needs a correction").says("command-failed");
}

/// The tests import `pkg` from the user's checkout, and `helper` from their own folder.
fn editable_install(gate: &str) -> Option<World> {
    let world = python_project()?;
    world.write("helper.py", "A = 1\n");
    world.write("test.sh", format!("{gate} python3 -B -m unittest discover -v -s tests"));
    world.sh("echo 'import helper' >> tests/test_pkg.py && git add helper.py && git commit -qam Helper");
    world.write("../site/sitecustomize.py", format!("import sys\nsys.path.insert(0, {:?})\n", world.repo.join("src")));
    world.set_env("PYTHONPATH", world.root.join("site"));
    world.plan(&["scope: ['**']"]);
    Some(world)
}

const BREAK: &str = "echo 'def two(): return 3' > src/pkg/__init__.py";

#[test]
fn no_other_failure_passes_for_the_proof() {
    for (gate, edit) in [
        ("", &*format!("{BREAK}; echo 'B = 2' >> helper.py")),
        ("python3 -c 'import ast; ast.parse(open(\"src/pkg/__init__.py\").read())' &&", BREAK),
        ("", "mv src/pkg/__init__.py src/pkg/other.py"),
    ] {
        let Some(world) = editable_install(gate) else { return };
        world.agent(edit);
        assert_eq!(world.dual("run --json").expect(3).json()["error"]["kind"], "tests-read-elsewhere", "{edit}");
    }
}

#[test]
fn a_new_test_that_fails_on_the_checkouts_code_uses_no_round() {
    let Some(world) = editable_install("") else { return };
    world.agent(
        "echo 'def three(): return 3' >> src/pkg/__init__.py; echo 'from pkg import three' >> tests/test_pkg.py",
    );
    let ran = world.dual("run --json").expect(3).says("my repo/src/pkg/__init__.py instead");
    assert_eq!(ran.json()["summary"]["rounds"], 1);
}

#[test]
fn a_pass_that_read_other_code_is_not_recalled_once_the_install_is_mended() {
    let Some(world) = editable_install("") else { return };
    world.agent(BREAK);
    world.dual("run").expect(3);
    world.write("../site/sitecustomize.py", "import sys\nsys.path.insert(0, 'src')\n");
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn an_old_failure_is_not_tolerated_where_it_stops_a_later_suite() {
    let world = World::new();
    world.write(
        "test.sh",
        "echo 'ok 1 - a'; echo 'not ok 2 - old'; echo 'make: *** [Makefile:2: test] Error 1'; exit 2",
    );
    world.sh("git commit -qam Red");
    world.policy("tolerate_baseline = true", "");
    world.hand_off("echo bad > src/value");
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn a_flaky_run_that_stopped_early_has_lost_no_test() {
    let world = World::new();
    world.write(
        "test.sh",
        "if rm \"$OUT/flake\"; then echo 'not ok 1 - a'; exit 1; fi; echo 'ok 1 - a'; echo 'ok 2 - b'",
    );
    world.sh("git commit -qam Flaky");
    world.hand_off("echo good > src/value");
    world.write("../out/flake", "");
    assert_eq!(world.verdict(), "sealed flaky");
}
