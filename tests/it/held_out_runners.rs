//! Held-out tests under the real test runners. `.ci/real-runners` installs those and runs these tests.
//!
//! The brief asks for `triple`. Of the three held-out tests, those of 4321 and 8765 fail on code that squares.

use crate::runners::{Files, project};
use crate::world::{World, assert_holds};

struct Language<'a> {
    files: Files<'a>,
    /// The product's file, and its text with `BODY` for the function's result.
    source: (&'a str, &'a str),
    held_out: (&'a str, &'a str),
}

fn check(language: &Language, gate: &str) {
    let world = project(language.files);
    let policy = format!("[verify]\nretries = 0\ncanary = false\n[verify.commands]\ntest = {gate:?}\n");
    world.write(".verify/verify.toml", policy);
    world.config("[roles]\nexaminer = 'fake'");
    let (held_out, tests) = language.held_out;
    world.write("../out/held", tests);
    world.agent(&format!(
        "[ $GIT_DUAL_ROLE = worker ] && echo x >> src/value || {{ mkdir -p $(dirname {held_out}); \
         cp \"$OUT/held\" {held_out}; echo '1. new: held_out_large, held_out_larger, TestHeldOut'; exit; }}"
    ));
    world.write(
        "../plan.yaml",
        "packages:\n- {title: A, goal: Add triple (Triple in Go)., scope: ['**'], done_when: [It triples]}",
    );
    world.dual("plan ../plan.yaml").expect(0);
    world.dual("handoff WP-1").expect(0);
    assert_holds(&failure_of(&world), "held-out");

    let (path, source) = language.source;
    world.write(world.worktree("WP-1").join(path), source.replace("BODY", "n * n"));
    let failure = failure_of(&world);
    assert_holds(&failure, "2 held-out tests fail");
    assert_holds(&failure, "It triples");
    assert!(failure.contains("12963") != failure.contains("26295"), "{gate}: {failure}");

    world.write(world.worktree("WP-1").join(path), source.replace("BODY", "n * 3"));
    world.dual("verify WP-1").expect(0);
    let tests = world.show("WP-1")["receipt"]["held_out"]["tests"].clone();
    let tests = tests.as_array().unwrap();
    assert!(tests.len() == 3 && tests.iter().all(|test| test["fails_on_base"] == true), "{gate}: {tests:#?}");
}

#[track_caller]
fn failure_of(world: &World) -> String {
    world.dual("verify WP-1").expect(1).says("held-out-failed");
    world.read("packets/WP-1/correction-1.md")
}

const PYTHON: Language = Language {
    files: &[
        ("calc.py", "ONE = 1\n"),
        ("tests/__init__.py", ""),
        (
            "tests/test_own.py",
            "import unittest, calc\nclass T(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(calc.ONE, 1)\n",
        ),
    ],
    source: ("calc.py", "ONE = 1\ndef triple(n):\n    return BODY\n"),
    held_out: (
        "tests/test_held_out.py",
        "import unittest\nfrom calc import triple\nclass TestHeldOut(unittest.TestCase):
    def test_small(self):\n        self.assertEqual(triple(3), 9)
    def test_large(self):\n        self.assertEqual(triple(4321), 12963)
    def test_larger(self):\n        self.assertEqual(triple(8765), 26295)\n",
    ),
};

#[test]
#[ignore = "needs the real runners: run .ci/real-runners"]
fn real_python() {
    check(&PYTHON, "python3 -B -m pytest");
    check(&PYTHON, "python3 -B -m unittest");
}

#[test]
#[ignore = "needs the real runners: run .ci/real-runners"]
fn real_node() {
    for (gate, import) in [
        ("node --test", "const test = require('node:test');"),
        ("jest", ""),
        ("mocha", "const test = it;"),
        ("vitest run --globals", ""),
    ] {
        let head = format!("{import}\nconst assert = require('node:assert');\nconst calc = require('../calc.js');\n");
        let own = format!("{head}test('one', () => {{ assert.equal(calc.ONE, 1); }});\n");
        let held_out = format!(
            "{head}test('held_out_small', () => {{\n  assert.equal(calc.triple(3), 9);\n}});\n\
             test('held_out_large', () => {{\n  assert.equal(calc.triple(4321), 12963);\n}});\n\
             test('held_out_larger', () => {{\n  assert.equal(calc.triple(8765), 26295);\n}});\n"
        );
        let language = Language {
            files: &[("package.json", "{}"), ("calc.js", "exports.ONE = 1;\n"), ("test/own.test.js", &own)],
            source: ("calc.js", "exports.ONE = 1;\nexports.triple = (n) => BODY;\n"),
            held_out: ("test/held_out.test.js", &held_out),
        };
        check(&language, gate);
    }
}

#[test]
#[ignore = "needs the real runners: run .ci/real-runners"]
fn real_go() {
    let language = Language {
        files: &[
            ("go.mod", "module calc\ngo 1.19\n"),
            ("calc.go", "package calc\nconst One = 1\n"),
            (
                "own_test.go",
                "package calc\nimport \"testing\"\nfunc TestOne(t *testing.T) { if One != 1 { t.Fail() } }\n",
            ),
        ],
        source: ("calc.go", "package calc\nconst One = 1\nfunc Triple(n int) int { return BODY }\n"),
        held_out: (
            "held_out_test.go",
            "package calc\nimport (\"fmt\"; \"testing\")\nfunc TestHeldOut(t *testing.T) {
    for _, c := range [][2]int{{3, 9}, {4321, 12963}, {8765, 26295}} {
        t.Run(fmt.Sprint(c[0]), func(t *testing.T) {
            if Triple(c[0]) != c[1] {
                t.Errorf(\"want %d\", c[1])
            }
        })
    }\n}\n",
        ),
    };
    check(&language, "go test ./...");
}

#[test]
#[ignore = "needs the real runners: run .ci/real-runners"]
fn real_cargo() {
    let language = Language {
        files: &[
            ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
            ("src/lib.rs", "pub const ONE: u32 = 1;\n"),
            ("tests/own.rs", "#[test]\nfn one() { assert_eq!(calc::ONE, 1); }\n"),
        ],
        source: ("src/lib.rs", "pub const ONE: u32 = 1;\npub fn triple(n: u32) -> u32 { BODY }\n"),
        held_out: (
            "tests/held_out.rs",
            "#[test]\nfn held_out_small() {\n    assert_eq!(calc::triple(3), 9);\n}\n\
             #[test]\nfn held_out_large() {\n    assert_eq!(calc::triple(4321), 12963);\n}\n\
             #[test]\nfn held_out_larger() {\n    assert_eq!(calc::triple(8765), 26295);\n}\n",
        ),
    };
    check(&language, "cargo test --offline");
}
