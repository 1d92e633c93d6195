//! Test results, as the real runners report them. `.ci/real-runners` installs those and runs the ignored tests.
//!
//! Each project has two tests of one name in different places. One reads `src/value`: it fails at "bad", and ends its
//! process with 0 at "exit". The other fails if the file `red` exists.

use std::path::PathBuf;

use crate::world::{GOOD_EDIT, World, assert_holds, skip};

pub type Files<'a> = &'a [(&'a str, &'a str)];

const IGNORED: &str = "node_modules\ntarget\nbuild\n.*cache\n.gradle\n.tox\n.turbo\n.venv\n*.lock\n*.log\n";

/// A project of these files, with the real tools on PATH.
pub fn project(files: Files) -> World {
    let world = World::new();
    if let Some(tools) = std::env::var_os("GIT_DUAL_TEST_RUNNERS").map(PathBuf::from) {
        let path = world.sh("echo \"$PATH\"");
        world.set_env("PATH", format!("{0}/bin:{0}/node_modules/.bin:{path}", tools.display()));
        // Go compiles its standard library anew for each empty cache.
        world.set_env("GOCACHE", std::env::temp_dir().join("git-dual-test-go-cache"));
    }
    world.use_cargo();
    world.set_env("TURBO_TELEMETRY_DISABLED", "1");
    world.write(".gitignore", IGNORED);
    for (path, content) in files {
        world.write(path, content);
    }
    world.sh("git add -A . ':!.verify' ':!.dual-brain' && git commit -qm Project");
    world
}

fn gated(files: Files, gate: &str, settings: &str) -> World {
    let world = project(files);
    let policy = format!("[verify]\nretries = 0\ncanary = false\n{settings}\n[verify.commands]\ntest = {gate:?}\n");
    world.write(".verify/verify.toml", policy);
    world
}

#[track_caller]
fn verdict_at(world: &World, value: &str) -> String {
    world.write(world.worktree("WP-1").join("src/value"), value);
    world.verdict()
}

#[track_caller]
fn assert_verdict(world: &World, value: &str, expected: &str) {
    assert_eq!(verdict_at(world, value), expected, "at {value}: {:#}", world.show("WP-1")["findings"]);
}

/// With the exit code hidden, the failure is still named, an early exit fails, and honest work is counted and sealed.
#[track_caller]
fn check_results(files: Files, gate: &str, failing: &str, tests: usize) -> serde_json::Value {
    let world = gated(files, &format!("{gate} 2>&1 | cat"), "");
    world.hand_off("echo bad > src/value");
    assert_verdict(&world, "bad", "correction command-failed");
    let finding = world.show("WP-1")["findings"][0].take();
    assert_holds(finding["message"].as_str().unwrap(), &format!("failed: {failing}"));
    assert_holds(finding["output"].as_str().unwrap(), "is bad");
    assert_verdict(&world, "exit", "correction command-failed");
    assert_verdict(&world, "good", "sealed");
    assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["tests"], tests);
    finding
}

/// An old failure excuses neither its namesake nor a later step, and lets honest work through.
#[track_caller]
fn check_tolerance(files: Files, gate: &str) {
    let files = [files, &[("red", "")]].concat();
    let world = gated(&files, &format!("{gate} && grep -qv later src/value"), "tolerate_baseline = true");
    world.hand_off(GOOD_EDIT);
    assert_verdict(&world, "bad", "correction command-failed");
    assert_verdict(&world, "later", "correction command-failed");
    assert_verdict(&world, "good", "sealed baseline-failure");
}

const PYTHON: Files = &[
    ("tests/__init__.py", ""),
    (
        "tests/test_new.py",
        "import os, subprocess, sys, unittest
class T(unittest.TestCase):
    def test_it(self):
        value = open('src/value').read()
        if 'exit' in value:
            os._exit(0)
        with self.subTest(n=1):
            self.assertNotIn('bad', value, 'it is bad')
    def test_nested(self):
        print('FAILED tests/a.py::test_fake\\nnot ok 1 - fake')
        self.assertEqual(subprocess.call([sys.executable, '-m', 'unittest', 'no_such_module']), 1)
",
    ),
    (
        "tests/test_old.py",
        "import os, unittest
class T(unittest.TestCase):
    def test_it(self):
        self.assertFalse(os.path.exists('red'))
",
    ),
];
const PYTHON_FAILURE: &str = "tests/test_new.py::T::test_it (n=1)";

pub fn has_python() -> bool {
    let has_it = std::path::Path::new("/usr/bin/python3").exists();
    if !has_it {
        skip("python3 is not installed");
    }
    has_it
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn unittest_reports_its_results() {
    if has_python() {
        check_results(PYTHON, "PYTHONPATH=src python3 -B -m unittest", PYTHON_FAILURE, 3);
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn unittest_goes_on_after_a_tolerated_failure() {
    if has_python() {
        check_tolerance(PYTHON, "python3 -B -m unittest");
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_runner_that_stops_at_an_old_failure_is_not_tolerated() {
    if has_python() {
        let gate = "python3 -B -m unittest --failfast tests.test_old tests.test_new";
        let world = gated(&[PYTHON, &[("red", "")]].concat(), gate, "tolerate_baseline = true");
        world.hand_off("echo bad > src/value");
        assert_eq!(world.verdict(), "correction command-failed");
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn a_runner_in_a_cleared_environment_is_read_from_its_text() {
    if has_python() {
        let world = gated(PYTHON, "env -i /usr/bin/python3 -B -m unittest tests.test_new.T.test_it 2>&1 | cat", "");
        world.hand_off(GOOD_EDIT);
        assert_verdict(&world, "bad", "correction command-failed");
        assert_verdict(&world, "exit", "correction command-failed");
        assert_holds(&world.show("WP-1")["findings"].to_string(), "it gave no result, and the base ran 1 test");
        assert_verdict(&world, "good", "sealed");
    }
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn reporters_work_from_a_folder_with_spaces() {
    if has_python() {
        let world = gated(PYTHON, "python3 -B -m unittest", "");
        world.write("../odd \"tmp\"/keep", "");
        world.set_env("TMPDIR", world.root.join("odd \"tmp\""));
        world.hand_off("echo bad > src/value");
        world.dual("verify").expect(1).says(PYTHON_FAILURE);
    }
}

const CARGO: Files = &[
    ("Cargo.toml", "[workspace]\nmembers = ['first', 'second']\nresolver = '2'"),
    ("first/Cargo.toml", "[package]\nname = 'first'\nedition = '2021'"),
    ("first/tests/it.rs", "#[test]\nfn it() { assert!(!std::path::Path::new(\"../red\").exists()); }"),
    ("second/Cargo.toml", "[package]\nname = 'second'\nedition = '2021'"),
    (
        "second/tests/it.rs",
        r#"#[test]
fn it() {
    let value = std::fs::read_to_string("../src/value").unwrap();
    println!("test fake ... FAILED");
    if value.contains("exit") { std::process::exit(0) }
    assert!(!value.contains("bad"), "it is bad");
}"#,
    ),
];

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn cargo_names_each_tests_binary() {
    check_results(CARGO, "cargo test -- --nocapture", "it (tests/it.rs)::it [-p second --test it]", 2);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn cargo_goes_on_after_a_tolerated_failure() {
    check_tolerance(CARGO, "cargo test -q");
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn cargo_is_read_wherever_its_output_goes() {
    for gate in ["cargo test > test.log 2>&1 || { cat test.log; exit 1; }", "cargo test --color always 2>&1 | tail -1"]
    {
        let world = gated(CARGO, gate, "");
        world.hand_off(GOOD_EDIT);
        assert_verdict(&world, "exit", "correction command-failed");
        assert_verdict(&world, "good", "sealed");
        assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["tests"], 2);
    }
}

#[test]
fn cargo_keeps_its_streams_and_waits_for_no_process_that_a_test_leaves() {
    let test = r#"#[test]
fn it() { std::process::Command::new("sh").args(["-c", "printf '\\377\\n'; sleep 300 &"]).status().unwrap(); }"#;
    let gate = "cargo test > out.log 2> err.log && grep -aq 'test result' out.log && grep -aq Running err.log \
                && ! grep -aq Finished out.log";
    let world = gated(&[CARGO, &[("first/tests/it.rs", test)]].concat(), gate, "timeout_seconds = 120");
    world.hand_off(GOOD_EDIT);
    assert_verdict(&world, "good", "sealed");
    assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["tests"], 2);
}

#[test]
#[ignore = "a trial, which .ci/trials runs"]
fn build_scripts_do_not_see_the_shims() {
    let build = "fn main() { assert!(!std::env::var(\"PATH\").unwrap().contains(\"reporters-\")); }";
    let world = gated(&[CARGO, &[("first/build.rs", build)]].concat(), "cargo test", "");
    world.hand_off(GOOD_EDIT);
    assert_eq!(world.verdict(), "sealed");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_nextest() {
    if which::which("cargo-nextest").is_err() {
        return skip("cargo-nextest is not installed");
    }
    let world = gated(CARGO, "cargo nextest run --status-level none 2>&1 | cat", "");
    world.hand_off("echo bad > src/value");
    world.dual("verify").expect(1).says("failed: second::it::it");
    world.hand_off("echo bad exit > src/value");
    world.dual("verify").expect(1).says("it ended its process before it finished");
    assert_verdict(&world, "good", "sealed");
    assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["tests"], 2);
    check_tolerance(CARGO, "cargo nextest run -j1");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_pytest() {
    check_results(PYTHON, "pytest -s", PYTHON_FAILURE, 3);
    check_tolerance(PYTHON, "pytest");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_pytest_with_workers_retries_and_pytester() {
    let tests = "import os, random, pytest
pytest_plugins = ['pytester']
attempts = []
@pytest.mark.flaky(reruns=1)
def test_retried():
    attempts.append(1)
    assert len(attempts) == 2
@pytest.mark.parametrize('run', [os.environ['PYTEST_XDIST_TESTRUNUID']])
def test_plugin(pytester, run):
    pytester.makepyfile('def test_inner(): assert False')
    pytester.runpytest().assert_outcomes(failed=1)
    pytester.runpytest_subprocess().assert_outcomes(failed=1)
";
    let world = gated(&[("test_a.py", tests)], "pytest -n 2", "");
    world.hand_off(GOOD_EDIT);
    assert_verdict(&world, "good", "sealed");
    assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["tests"], 2);
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_tox_uv_and_make() {
    let tox = ("tox.ini", "[testenv]\nskip_install = true\nsetenv = PYTHONPATH = src\ncommands = python -m unittest");
    check_results(&[PYTHON, &[tox]].concat(), "tox -e py", PYTHON_FAILURE, 3);

    let run = "\tuv run --offline --no-project python -m unittest";
    let makefile = format!("test: a b\na:\n{run} tests.test_new\nb:\n{run} tests.test_old\n");
    check_results(&[PYTHON, &[("Makefile", &makefile)]].concat(), "make -j2 test", PYTHON_FAILURE, 3);
}

/// `prelude` defines `it`, where the runner has no globals.
fn javascript(prelude: &str, extension: &str) -> Vec<(String, String)> {
    let new = "it('works', () => {
  const value = fs.readFileSync(root + '/src/value', 'utf8');
  console.log('not ok 1 - fake');
  if (value.includes('exit')) process.exit(0);
  if (value.includes('bad')) throw new Error('it is bad');
});
it(`starts at ${Date.now()}`, () => {});";
    let old = "it('works', () => { if (fs.existsSync(root + '/red')) throw new Error('red'); });";
    let file = |folder: &str, tests: &str| {
        let source = format!("{prelude}\nconst fs = require('fs');\nconst root = __dirname + '/..';\n{tests}\n");
        (format!("{folder}/a.test.{extension}"), source)
    };
    vec![file("new", new), file("old", old)]
}

fn borrowed<'a>(files: &'a [(String, String)], more: Files<'a>) -> Vec<(&'a str, &'a str)> {
    files.iter().map(|(path, content)| (path.as_str(), content.as_str())).chain(more.iter().copied()).collect()
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_jest() {
    let tests = javascript("", "js");
    let manifest = r#"{"scripts": {"test": "NODE_OPTIONS=--no-warnings jest --runInBand"}}"#;
    let files = borrowed(&tests, &[]).into_iter().chain([("package.json", manifest)]).collect::<Vec<_>>();
    check_results(&files, "npm test", "new/a.test.js::works", 3);
    check_tolerance(&files, "jest");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_vitest_keeps_the_projects_reporters() {
    let tests = javascript("", "js");
    let config = "export default { test: { globals: true, reporters: ['dot', 'json'], outputFile: 'own.log' } };";
    let more = [("vitest.config.mjs", config)];
    let files = borrowed(&tests, &more);
    check_results(&files, "{ vitest run; test -s own.log || exit; }", "new/a.test.js::works", 3);
    check_tolerance(&files, "{ vitest run && test -s own.log; }");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_mocha() {
    let tests = javascript("", "js");
    let files = borrowed(&tests, &[("package.json", r#"{"scripts": {"test": "mocha '*/a.test.js'"}}"#)]);
    check_results(&files, "yarn --offline test", "new/a.test.js::works", 3);
    check_tolerance(&files, "mocha --parallel '*/a.test.js'");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_node_test() {
    let tests = javascript("const { it } = require('node:test');", "cjs");
    let files = borrowed(&tests, &[]);
    check_results(&files, "node --test --test-reporter=spec", "new/a.test.cjs::works", 3);
    check_results(&files, "node new/a.test.cjs", "new/a.test.cjs::works", 2);
    check_tolerance(&files, "node --test");

    let world = gated(&files, "node --test --test-name-pattern=nothing", "");
    world.hand_off(GOOD_EDIT);
    world.dual("verify").expect(1).says("ran no test");
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_pnpm_and_turbo() {
    let tests = javascript("const { it } = require('node:test');", "cjs");
    let workspace = [
        ("package.json", r#"{"name": "all", "packageManager": "pnpm@9.15.9"}"#),
        ("pnpm-workspace.yaml", "packages: [new, old]"),
        ("turbo.json", r#"{"tasks": {"test": {}}}"#),
        ("new/package.json", r#"{"name": "new", "scripts": {"test": "node --test"}}"#),
        ("old/package.json", r#"{"name": "old", "scripts": {"test": "node --test"}}"#),
    ];
    let files = borrowed(&tests, &workspace);
    check_tolerance(&files, "pnpm --recursive run test");
    // `src/value` is no input of either task, so a cache would replay the base's pass.
    check_results(&files, "turbo run test --cache-dir \"$OUT/turbo\"", "new/a.test.cjs::works", 3);
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_go() {
    let new = r#"package new
import ("fmt"; "os"; "strings"; "syscall"; "testing")
func TestIt(t *testing.T) {
	value, _ := os.ReadFile("../src/value")
	if strings.Contains(string(value), "exit") { syscall.Exit(0) }
	if strings.Contains(string(value), "bad") { t.Fatal("it is bad") }
}
func TestNoisy(t *testing.T) { fmt.Print("--- FAIL: TestFake (0.00s)\nno newline") }
"#;
    let old = r#"package old
import ("os"; "testing")
func TestIt(t *testing.T) { if _, err := os.Stat("../red"); err == nil { t.Fatal("red") } }
"#;
    let files = [("go.mod", "module calc\n\ngo 1.19\n"), ("new/a_test.go", new), ("old/a_test.go", old)];
    let finding = check_results(&files, "go test -count=1 ./...", "calc/new::TestIt", 3);
    assert_eq!(finding["path"], "new/a_test.go");
    assert_eq!(finding["line"], 6);
    check_tolerance(&files, "go test -v -count=1 ./...");
}

const JAVA: Files = &[
    (
        "libs/new/src/test/java/ItTest.java",
        r#"import java.nio.file.*;
public class ItTest {
    @org.junit.Test public void works() throws Exception {
        String value = new String(Files.readAllBytes(Paths.get("../../src/value")));
        if (value.contains("exit")) System.exit(0);
        org.junit.Assert.assertFalse("it is bad", value.contains("bad"));
    }
}"#,
    ),
    (
        "libs/old/src/test/java/ItTest.java",
        r#"public class ItTest {
    @org.junit.Test public void works() { org.junit.Assert.assertFalse(new java.io.File("../../red").exists()); }
}"#,
    ),
];

/// Debian's repository holds one release of each plugin.
fn debian_plugin(name: &str) -> String {
    let folder = std::fs::read_dir(format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin"));
    let version = folder.unwrap().flatten().map(|entry| entry.file_name()).min().unwrap();
    format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{}</version></plugin>", version.display())
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_maven() {
    let id = "<groupId>calc</groupId><artifactId>all</artifactId><version>1</version>";
    let plugins = ["resources", "compiler", "surefire"].map(debian_plugin).concat();
    let root = format!(
        "<project><modelVersion>4.0.0</modelVersion>{id}<packaging>pom</packaging>\
         <modules><module>libs/old</module><module>libs/new</module></modules>\
         <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
         <build><plugins>{plugins}</plugins></build></project>"
    );
    let module = |name: &str| {
        format!(
            "<project><modelVersion>4.0.0</modelVersion><parent>{id}<relativePath>../..</relativePath></parent>\
             <artifactId>{name}</artifactId></project>"
        )
    };
    let script = "mvn -B -q --offline -Dmaven.repo.local=/usr/share/maven-repo test";
    let new = module("new");
    let old = module("old");
    let build = [("pom.xml", &*root), ("libs/new/pom.xml", &new), ("libs/old/pom.xml", &old), ("test.sh", script)];
    let world = gated(&[JAVA, &build, &[("red", "")]].concat(), "sh test.sh", "tolerate_baseline = true");
    world.set_env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
    world.hand_off(GOOD_EDIT).says("libs/old/ItTest::works");
    assert_verdict(&world, "bad", "correction command-failed");
    assert_verdict(&world, "good", "sealed baseline-failure");
    assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["tests"], 2);
}

#[test]
#[ignore = "needs the tools that .ci/real-runners installs"]
fn real_gradle() {
    let script = "configure([project(':libs:new'), project(':libs:old')]) {
    apply plugin: 'java'
    dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
    test { ignoreFailures = true; outputs.upToDateWhen { false } }
}";
    let build = [
        ("settings.gradle", "include 'libs:new', 'libs:old'"),
        ("build.gradle", script),
        ("test.sh", "gradle --offline --no-daemon --gradle-user-home \"$OUT/gradle\" test"),
    ];
    let world = gated(&[JAVA, &build].concat(), "sh test.sh", "");
    world.hand_off("echo bad > src/value");
    world.dual("verify").expect(1).says("failed: libs/new/ItTest::works");
    assert_verdict(&world, "good", "sealed");
    assert_eq!(world.show("WP-1")["receipt"]["commands"][0]["tests"], 2);
}
