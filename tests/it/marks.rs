//! The marks on a passing change: lines that no test ran, and a fix that no test holds.
//!
//! In each project the change gives `sign` a branch that no test takes, and adds a file that no test loads.

use crate::runners::{Files, has_python, project};
use crate::world::World;

/// Hands off one package, whose worker writes the files of `change`.
fn changed(files: Files, change: Files, gate: &str, brief: &str) -> World {
    let world = project(files);
    let policy = format!("[verify]\nretries = 0\ncanary = false\n[verify.commands]\ntest = {gate:?}\n");
    world.write(".verify/verify.toml", policy);
    world.agent("true");
    world.write("../plan.yaml", format!("packages:\n- {{goal: It works., done_when: [ok], scope: ['**'], {brief}}}\n"));
    world.dual("plan ../plan.yaml").expect(0);
    world.dual("handoff WP-1").expect(0);
    let worktree = world.worktree("WP-1");
    for (path, content) in change {
        world.write(worktree.join(path), content);
    }
    world
}

/// The tool that the receipt names, and then each untested range.
#[track_caller]
fn untested(world: &World) -> String {
    let ran = world.dual("verify WP-1 --json").expect(0).json();
    let tool = world.show("WP-1")["receipt"]["commands"][0]["coverage"].as_str().unwrap_or("unmeasured").to_owned();
    let notes =
        ran["results"][0]["findings"].as_array().unwrap().iter().filter(|note| note["rule"] == "untested-lines");
    notes.fold(tool, |all, note| {
        format!("{all} {}:{}-{}", note["path"].as_str().unwrap(), note["line"], note["end_line"])
    })
}

#[track_caller]
fn check_lines(files: Files, change: Files, gate: &str, expected: &str) {
    assert_eq!(untested(&changed(files, change, gate, "title: Tidy up")), expected, "{gate}");
}

fn runs(world: &World) -> usize {
    world.read("../out/runs").lines().count()
}

const PYTHON_TEST: &str = "import unittest\nfrom calc import sign\nclass T(unittest.TestCase):
    def test_it(self):\n        self.assertEqual(sign(2), 1)\n";
const PYTHON: Files = &[("calc.py", "def sign(n):\n    return 1\n"), ("test_calc.py", PYTHON_TEST)];
const PYTHON_FIX: (&str, &str) =
    ("calc.py", "def sign(n):\n    if n < 0:\n        n = -n\n        return -1\n    return 1\n");
const PYTHON_CHANGE: Files = &[PYTHON_FIX, ("extra.py", "import os\n\ndef name():\n    return os.name\n")];
const PYTHON_LINES: &str = "calc.py:3-4 extra.py:4-4";
/// Without site-packages, it has no coverage.py on any machine.
const COUNTED: &str = "echo >> \"$OUT/runs\"; python3 -B -S -m unittest";

#[test]
fn a_report_that_the_gate_writes_costs_no_further_run() {
    let gate =
        "echo >> \"$OUT/runs\"; mkdir build; printf 'SF:calc.py\\nDA:2,1\\nDA:3,0\\nDA:4,0\\n' > build/lcov.info";
    let world = changed(PYTHON, &[PYTHON_FIX], gate, "title: Handle signs");
    assert_eq!((untested(&world), runs(&world)), ("lcov calc.py:3-4".into(), 2));
}

#[test]
fn a_fix_is_marked_unless_a_test_fails_on_the_old_code() {
    if !has_python() {
        return;
    }
    let idle = PYTHON_TEST.to_owned() + "        self.assertEqual(sign(3), 1)\n";
    let telling = PYTHON_TEST.to_owned() + "        self.assertEqual(sign(-3), -1)\n";
    for (tests, brief, verdict, expected_runs) in [
        (PYTHON_TEST, "title: Fix the sign", "sealed untested-fix", 2),
        (&idle, "title: Fix the sign, checks: [test]", "sealed check-proves-nothing untested-fix", 3),
        (&telling, "title: Fix the sign, checks: [test]", "sealed", 3),
        (&idle, "title: Refactor the sign, checks: [test]", "sealed", 2),
    ] {
        let world = changed(PYTHON, &[PYTHON_FIX, ("test_calc.py", tests)], COUNTED, brief);
        assert_eq!((&*world.verdict(), runs(&world)), (verdict, expected_runs), "{brief}\n{tests}");
    }
}

#[test]
fn no_policy_makes_a_mark_block() {
    let world = changed(PYTHON, &[PYTHON_FIX], "true", "title: Fix the sign");
    world.write(".verify/verify.toml", world.read(".verify/verify.toml") + "[verify.rules]\nuntested-fix = 'critical'");
    world.dual("handoff WP-1").expect(0);
    assert_eq!(world.verdict(), "sealed untested-fix");
}

const RUST: Files = &[
    ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'"),
    ("src/lib.rs", "pub fn sign(_: i8) -> i8 {\n    1\n}\n"),
];

fn rust_fix(assertion: &str) -> String {
    let code = "pub fn sign(n: i8) -> i8 {\n    if n < 0 {\n        return -1;\n    }\n    1\n}\n";
    format!("{code}#[cfg(test)]\nmod tests {{\n    #[test]\n    fn it() {{\n        {assertion};\n    }}\n}}\n")
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn inline_rust_tests_run_on_the_old_code() {
    for (assertion, is_marked) in [("assert_eq!(super::sign(2), 1)", true), ("assert_eq!(super::sign(-2), -1)", false)]
    {
        let world = changed(RUST, &[("src/lib.rs", &rust_fix(assertion))], "cargo test", "title: Fix the sign");
        assert_eq!(world.verdict().contains("untested-fix"), is_marked, "{assertion}");
    }
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_llvm_cov() {
    let tools = std::env::var("GIT_DUAL_TEST_LLVM_COV").expect("run this through .ci/real-runners");
    let fix = rust_fix("assert_eq!(super::sign(2), 1)");
    for gate in ["cargo test --no-fail-fast", "cargo nextest run"] {
        let world = changed(RUST, &[("src/lib.rs", &fix)], gate, "title: Tidy up");
        world.set_env("PATH", format!("{}:{tools}", world.sh("echo \"$PATH\"")));
        world.set_env("LLVM_COV", format!("{tools}/llvm-cov"));
        world.set_env("LLVM_PROFDATA", format!("{tools}/llvm-profdata"));
        assert_eq!(untested(&world), "cargo-llvm-cov src/lib.rs:3-3", "{gate}");
    }
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_coverage_py() {
    let files = [PYTHON, &[(".gitignore", ".coverage*\n.*cache\n")]].concat();
    for gate in ["python -m unittest", "pytest -n 2", "pytest --cov=.", "coverage run --source=. -m pytest"] {
        check_lines(&files, PYTHON_CHANGE, gate, &format!("coverage.py {PYTHON_LINES}"));
    }
    check_lines(
        &files,
        PYTHON_CHANGE,
        "pytest --cov=. --cov-report=xml:build/cov.xml",
        &format!("cobertura {PYTHON_LINES}"),
    );
    check_lines(&files, PYTHON_CHANGE, "pytest --cov=test_calc", "unmeasured");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_coverage_py_follows_the_processes_of_a_test() {
    let tests = "import multiprocessing, subprocess, sys, calc
def test_it():
    subprocess.check_call([sys.executable, '-c', 'import extra; extra.name()'])
    child = multiprocessing.get_context('fork').Process(target=calc.sign, args=[-1])
    child.start()
    child.join()
    assert calc.sign(1) == 1
";
    check_lines(PYTHON, &[PYTHON_CHANGE, &[("test_more.py", tests)]].concat(), "pytest", "coverage.py");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_go_profile() {
    let test = "package app\nimport (\"testing\"; \"calc/sign\")\nfunc TestIt(t *testing.T) { if sign.Of(2) != 1 { t.Fail() } }\n";
    let files = [
        ("go.mod", "module calc\n\ngo 1.19\n"),
        ("sign/a.go", "package sign\nfunc Of(n int) int {\n\treturn 1\n}\n"),
        ("app/a_test.go", test),
    ];
    let change = [
        ("sign/a.go", "package sign\nfunc Of(n int) int {\n\tif n < 0 {\n\t\treturn -1\n\t}\n\treturn 1\n}\n"),
        ("extra/a.go", "package extra\nfunc Name() string {\n\treturn \"a\"\n}\n"),
    ];
    for gate in ["go test ./...", "go test -coverprofile c.log ./... && test -s c.log"] {
        check_lines(&files, &change, gate, "go extra/a.go:3-3 sign/a.go:4-4");
    }
}

const JAVASCRIPT_CHANGE: Files = &[
    (
        "calc.js",
        "exports.sign = (n) => {\n  const é = '😀';\n  if (n < 0) {\n    return -é.length;\n  }\n  return 1;\n};\n",
    ),
    ("extra.js", "function name() {\n  return 'a';\n}\n"),
];
const JAVASCRIPT_LINES: &str = "calc.js:4-4 extra.js:2-2";

#[track_caller]
fn check_javascript(prelude: &str, gate: &str, expected: &str) {
    let test = format!("{prelude}\nit('works', () => {{ if (sign(2) !== 1) throw new Error(); }});\n");
    let files =
        [("package.json", "{}"), ("calc.js", "exports.sign = (n) => {\n  return 1;\n};\n"), ("a.test.js", &test)];
    check_lines(&files, JAVASCRIPT_CHANGE, gate, expected);
}

const REQUIRE: &str = "const { sign } = require('./calc.js');";

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_v8_coverage() {
    let expected = format!("v8 {JAVASCRIPT_LINES}");
    check_javascript(&format!("const {{ it }} = require('node:test'); {REQUIRE}"), "node --test", &expected);
    check_javascript(REQUIRE, "mocha a.test.js", &expected);
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_transpiled_or_built_code_is_not_marked() {
    let loader = "const fs = require('fs');
require.extensions['.js'] = (module, file) => module._compile('\\n\\n' + fs.readFileSync(file), file);";
    check_javascript(&format!("{loader} {REQUIRE}"), "mocha a.test.js", "unmeasured extra.js:2-2");
    for runner in ["mocha a.test.js", "jest"] {
        let gate = format!("mkdir build; cp calc.js build; {runner}");
        check_javascript("const { sign } = require('./build/calc.js');", &gate, "unmeasured");
    }
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_jest_coverage() {
    check_javascript(REQUIRE, "jest --collectCoverageFrom=none.js", &format!("jest {JAVASCRIPT_LINES}"));
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_vitest_coverage_of_typescript() {
    let source = |branch: &str| {
        format!("interface A {{\n  a: 1;\n}}\nexport function sign(n: number): number {{\n{branch}  return 1;\n}}\n")
    };
    let test = "import { sign } from './calc';\nit('works', () => { expect(sign(2)).toBe(1); });\n";
    let change = [("calc.ts", &*source("  if (n < 0) {\n    return -1;\n  }\n")), JAVASCRIPT_CHANGE[1]];
    let files = [("calc.ts", &*source("")), ("a.test.ts", test)];
    check_lines(&files, &change, "vitest run --globals", "unmeasured");
    let with_provider = "mkdir node_modules; ln -s \"$(dirname \"$(command -v vitest)\")/../@vitest\" node_modules/";
    let gate = format!("{with_provider}; vitest run --globals");
    check_lines(&files, &change, &gate, "vitest calc.ts:6-6 extra.js:2-2");
}
