//! "It failed before" excuses only what is shown to be the same. `.ci/real-runners` runs the ignored tests.

use crate::runners::{Files, has_python, project};
use crate::world::{GOOD_EDIT, World, assert_holds};

fn linted(files: Files, lint: &str) -> World {
    let world = project(files);
    world.policy("canary = false", &format!("lint = {lint:?}"));
    world.plan(&["scope: ['**']"]);
    world.dual("handoff WP-1").expect(0);
    world
}

#[track_caller]
fn assert_verdict(world: &World, path: &str, content: &str, expected: &str) {
    world.write(world.worktree("WP-1").join(path), content);
    assert_eq!(world.verdict(), expected, "{:#}", world.show("WP-1")["findings"]);
}

#[track_caller]
fn assert_gives_up(world: &World, cause: &str) {
    let ran = world.dual("verify WP-1 --json").expect(3).says(cause);
    assert_eq!(ran.json()["error"]["kind"], "gate-gave-up");
    assert_eq!(world.show("WP-1")["lane"], "review", "no round is spent");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_linter_that_dies_on_the_base_too_is_exit_3() {
    for (lint, cause) in [
        ("echo 'cannot read lint.cfg'; exit 1", "without naming a file"),
        ("echo 'a.py:1: old'; echo 'Traceback (most recent call last):'; exit 1", "Traceback"),
        ("echo 'a.py:1: old'; kill -9 $$", "killed"),
        ("echo 'Found 1 error in 1 file (errors prevented further checking)' | cat", "further checking"),
        ("echo 'src:1:1: E902 No such file or directory (os error 2)'; exit 1", "E902"),
        ("echo 'E902 No such file or directory (os error 2)'; echo '--> src:1:1'; exit 1", "E902"),
        ("echo 'a.go:3:8: missing go.sum entry for module providing package x'; exit 1", "go.sum"),
        ("echo 'error: cannot create the lock file Cargo.lock because --locked was passed'; exit 101", "--locked"),
    ] {
        assert_gives_up(&linted(&[], lint), cause);
    }
}

#[test]
fn a_linter_that_dies_only_with_the_change_is_the_agents_to_fix() {
    let world = linted(&[], "echo 'a.py:1: old'; grep -q first src/value || echo 'panic: no'; exit 1");
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn an_old_complaint_does_not_excuse_the_steps_after_it() {
    let files = [
        ("old.sh", "echo 'a.py:1: old'; exit 1"),
        ("lint.sh", "set -e\nsh old.sh\n! grep -Hn good src/value\n"),
        ("Makefile", "lint:\n\tsh old.sh\n\t! grep -Hn good src/value\n"),
    ];
    for lint in ["! grep -Hn one README && ! grep -Hn good src/value", "sh lint.sh", "make lint"] {
        if lint.starts_with("make") && which::which("make").is_err() {
            return crate::world::skip("make is not installed");
        }
        assert_gives_up(&linted(&files, lint), "a gate of its own");
    }
}

#[test]
fn an_old_failure_in_tap_does_not_excuse_the_rest_of_a_script() {
    for (script, expected) in [
        ("set -e\nsh old.sh\ngrep -q first src/value", "correction command-failed"),
        ("set -e\ncd .\nsh old.sh", "sealed baseline-failure"),
    ] {
        let world = project(&[("old.sh", "echo 'ok 1 - a'; echo 'not ok 2 - old'; exit 1"), ("test.sh", script)]);
        world.policy("tolerate_baseline = true", "");
        world.hand_off(GOOD_EDIT);
        assert_eq!(world.verdict(), expected, "{script}");
    }
}

#[test]
fn an_old_failure_does_not_excuse_a_newly_missed_coverage_threshold() {
    let script = "grep -q first src/value || echo 'coverage threshold for lines (80%) not met'
echo 'ok 1 - a'; echo 'not ok 2 - old'; exit 1";
    let world = project(&[("test.sh", "sh old.sh"), ("old.sh", script)]);
    world.policy("tolerate_baseline = true", "");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "correction command-failed");
}

#[test]
fn a_run_in_which_no_test_passes_is_not_tolerated() {
    if !has_python() {
        return;
    }
    let test = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n";
    for obstacle in [
        "import notinstalled",
        "    @classmethod\n    def setUpClass(cls): open('no-database')",
        "    def setUp(self): open('no-database')",
    ] {
        let world = project(&[("test.sh", "python3 -B -m unittest"), ("test_a.py", &format!("{test}{obstacle}\n"))]);
        world.policy("tolerate_baseline = true\nretries = 0", "");
        world.hand_off(GOOD_EDIT);
        assert_eq!(world.verdict(), "correction command-failed", "{obstacle}");
    }
}

/// WP-1 lands with this check, the user breaks `src/a`, and WP-2 is handed off.
fn inheriting(check: &str) -> World {
    let tests = "import unittest
class T(unittest.TestCase):
    def test_a(self): self.assertIn('ok', open('src/a').read())
    def test_b(self): self.assertIn('ok', open('src/b').read())
";
    let world = project(&[("check.sh", check), ("checks.py", tests), ("src/a", "ok"), ("src/b", "ok")]);
    world.policy("canary = false", "");
    world.agent(GOOD_EDIT);
    world.plan(&["scope: [src], checks: ['sh check.sh']", "scope: [src], depends_on: [WP-1]"]);
    world.sh("git dual run WP-1 && git dual land && echo bad > src/a && git commit -qm Break src/a");
    world.dual("handoff WP-2").expect(0);
    world
}

#[test]
fn another_packages_check_is_excused_only_if_it_fails_the_same() {
    let script = "date +%T; r=0; for f in a b; do grep -q ok src/$f || { echo $f is wrong; r=1; }; done; exit $r";
    for check in [script, "python3 -B -m unittest checks"] {
        if check == script || has_python() {
            let world = inheriting(check);
            world.write(world.worktree("WP-2").join("src/b"), "bad");
            world.dual("verify WP-2").expect(1).says("WP-1's check");
            world.write(world.worktree("WP-2").join("src/b"), "still ok");
            world.dual("verify WP-2").expect(0);
            assert_holds(&world.show("WP-2")["receipt"]["notes"].to_string(), "baseline-failure");
        }
    }
}

#[test]
fn another_packages_check_that_stops_at_an_old_failure_is_not_excused() {
    if has_python() {
        let world = inheriting("python3 -B -m unittest --failfast checks");
        world.write(world.worktree("WP-2").join("src/b"), "bad");
        world.dual("verify WP-2").expect(1).says("WP-1's check");
    }
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_ruff() {
    for format in ["", "--output-format concise"] {
        let old = "import os\n\n\ndef double(a):\n    spare = 1\n    return a + a\n";
        let world = linted(&[("a.py", old)], &format!("ruff check --select F {format}"));
        assert_verdict(&world, "a.py", &old.replace("os", "sys"), "correction command-failed");
        assert_holds(&world.show("WP-1")["findings"][0]["output"].to_string(), "`sys` imported but unused");
        assert_verdict(&world, "a.py", &old.replace("import os\n\n\n", ""), "sealed baseline-failure");
    }
    assert_gives_up(&linted(&[("ruff.toml", "nonsense = 1"), ("a.py", "")], "ruff check"), "ruff failed");
    assert_gives_up(&linted(&[], "ruff check gone"), "E902");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_mypy() {
    let world = linted(&[("a.py", "A: int = 'a'\n")], "ruff check && mypy --pretty .");
    assert_verdict(&world, "a.py", "A: int = 'a'\nB: str = 1\n", "correction command-failed");
    assert_holds(&world.show("WP-1")["findings"][0]["output"].to_string(), "a.py:2: assignment Incompatible");
    assert_verdict(&world, "a.py", "B = 1\nA: int = 'a'\n", "sealed baseline-failure");
    assert_gives_up(&linted(&[("one/util.py", ""), ("two/util.py", "")], "mypy ."), "further checking");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_eslint_and_tsc() {
    let files = [
        ("eslint.config.mjs", "export default [{ rules: { 'no-var': 'error' } }];"),
        ("package.json", r#"{"scripts": {"lint": "eslint .", "all": "eslint . && tsc"}}"#),
        ("tsconfig.json", r#"{"compilerOptions": {"noEmit": true, "lib": ["es5"], "types": []}}"#),
        ("a.js", "var a;\n"),
        ("b.ts", "let b: number = 'b';\n"),
    ];
    let world = linted(&files, "npm run lint");
    assert_verdict(&world, "a.js", "var a;\nvar b;\n", "correction command-failed");
    assert_holds(&world.show("WP-1")["findings"][0]["output"].to_string(), "a.js:2: no-var");
    assert_verdict(&world, "a.js", "let b;\nvar a;\n", "sealed baseline-failure");
    assert_gives_up(&linted(&files, "npm run all"), "later steps");

    let world = linted(&files, "tsc");
    assert_verdict(&world, "b.ts", "let b: number = 'b';\nlet c: string = 1;\n", "correction command-failed");
    assert_verdict(&world, "b.ts", "let c = 1;\nlet b: number = 'b';\n", "sealed baseline-failure");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_clippy_checks_the_crates_behind_an_old_complaint() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'"),
        ("src/lib.rs", "pub fn one() -> u8 { return 1; }\n"),
        ("src/main.rs", "fn main() { a::one(); }\n"),
    ];
    let world = linted(&files, "cargo clippy -- -D warnings");
    assert_verdict(&world, "src/main.rs", "fn main() { let spare = a::one(); }\n", "correction command-failed");
    assert_holds(&world.show("WP-1")["findings"][0]["output"].to_string(), "src/main.rs:1: unused_variables");
    assert_verdict(
        &world,
        "src/main.rs",
        "fn main() { a::one(); a::one(); }\n",
        "sealed baseline-failure untested-fix",
    );
    assert_gives_up(&linted(&files, "cargo clippy --locked"), "--locked");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_clippy_checks_the_rest_beside_a_bench_that_needs_nightly() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'"),
        ("src/lib.rs", "pub fn one() -> u8 { return 1; }\n"),
        ("src/main.rs", "fn main() { a::one(); }\n"),
        ("benches/old.rs", "#![feature(test)]\n"),
    ];
    let world = linted(&files, "cargo clippy --all-targets -- -D warnings");
    assert_verdict(&world, "src/main.rs", "fn main() { let spare = a::one(); }\n", "correction command-failed");
    assert_verdict(
        &world,
        "src/main.rs",
        "fn main() { a::one(); a::one(); }\n",
        "sealed baseline-failure untested-fix",
    );
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_go_vet() {
    let old = "package calc\n\nimport \"fmt\"\n\nfunc A() { fmt.Printf(\"%d\", \"a\") }\n";
    let world = linted(&[("go.mod", "module calc\n\ngo 1.19\n"), ("a.go", old)], "go vet ./...");
    assert_verdict(&world, "a.go", &format!("{old}func B(b int) {{ b = b }}\n"), "correction command-failed");
    assert_holds(&world.show("WP-1")["findings"][0]["output"].to_string(), "a.go:6: assign");
    assert_verdict(&world, "a.go", &old.replace("func A", "func B() {}\nfunc A"), "sealed baseline-failure");

    let files = [
        ("go.mod", "module calc\n\ngo 1.19\n\nrequire example.com/x v1.0.0\n"),
        ("a.go", "package calc\n\nimport _ \"example.com/x\"\n"),
    ];
    assert_gives_up(&linted(&files, "GOPROXY=off go vet ./..."), "go.sum");
}
