//! Reads which tests ran, and how they ended, from a runner's output or from JUnit XML.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::text::pattern;

/// When one name has several results, the later one in this order counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Skipped,
    Passed,
    Failed,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Results {
    /// Those that the runner named. Many name only the failures unless asked to be verbose.
    pub tests: BTreeMap<String, Status>,
    /// How many ran, if the runner is a known one.
    pub ran: Option<usize>,
}

/// Group 1 is the name. A suite that does not build counts as a failing test too.
const NAMES: &[(Status, &str)] = &[
    // cargo, and nextest
    (Status::Passed, r"^test (.+?)(?: - should panic)? \.\.\. ok$"),
    (Status::Skipped, r"^test (.+?)(?: - should panic)? \.\.\. ignored"),
    (Status::Failed, r"^test (.+?)(?: - should panic)? \.\.\. FAILED$"),
    (Status::Failed, r"^error: could not compile (`.+`.*) due to"),
    (Status::Passed, r"^ +PASS \[[^\]]*\] (?:\([^)]*\) )?(?:[^ ]+ )?(.+)$"),
    (Status::Failed, r"^ +FAIL \[[^\]]*\] (?:\([^)]*\) )?(?:[^ ]+ )?(.+)$"),
    // pytest, and unittest
    (Status::Passed, r"^PASSED ([^ ]+\.py::.+)$"),
    (Status::Failed, r"^(?:FAILED|ERROR) ([^ ]+\.py(?:::.+?)?)(?: - .*)?$"),
    (Status::Passed, r"^([^ ]+ \([^ ]+\)) \.\.\. ok$"),
    (Status::Skipped, r"^([^ ]+ \([^ ]+\)) \.\.\. skipped"),
    (Status::Failed, r"^(?:FAIL|ERROR): ([^ ]+ \([^ ]+\))"),
    // go
    (Status::Passed, r"^ *--- PASS: ([^ ]+)"),
    (Status::Skipped, r"^ *--- SKIP: ([^ ]+)"),
    (Status::Failed, r"^ *--- FAIL: ([^ ]+)"),
    (Status::Failed, r"^FAIL\t([^ ]+ \[(?:build|setup) failed\])"),
    // vitest, jest, mocha, and node's own runner
    (Status::Passed, r"^ *✓ ([^ ]+ > .+?)(?: [0-9]+ms)?$"),
    (Status::Failed, r"^ FAIL  ([^ ]+ (?:> .+|\[ .+ \]))$"),
    (Status::Passed, r"^(?:  +✓| *✔) (.+?)(?: \([0-9.]+ ?m?s\))?$"),
    (Status::Skipped, r"^ +○ skipped (.+)$"),
    (Status::Failed, r"^ +● (.+)$"),
    (Status::Failed, r"^ *✖ (.+) \([0-9.]+ms\)$"),
    // TAP
    (Status::Skipped, r"^ *(?:not )?ok [0-9]+ (?:- )?([^#]*[^# ]) *# *(?i-u:skip|todo)"),
    (Status::Passed, r"^ *ok [0-9]+ (?:- )?([^#]*[^# ]) *$"),
    (Status::Failed, r"^ *not ok [0-9]+ (?:- )?([^#]*[^# ]) *$"),
    // Maven, and Gradle
    (Status::Failed, r"^\[ERROR\] ([^ ]+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!"),
    (Status::Failed, r"^([^ ].* > .+) FAILED$"),
];

/// Closing lines. The tests that ran are the figures before "passed" and "failed", or else group 1.
const TOTALS: &[&str] = &[
    r"^test result: ",
    r"^=* ?(?:[0-9]+ [a-z]+(?:, )?)+ in [0-9.]+s|^=* ?no tests ran",
    r"^Tests: .*[0-9]+ total$|^ +Tests  .*\([0-9]+\)$|^No test(?: file)?s found",
    r"^ +Summary \[.* tests? run",
    r"^ +([0-9]+) (?:passing|failing)(?: \(|$)",
    r"^Ran ([0-9]+) tests? in ",
    r"^[#ℹ] (?:pass|fail) ([0-9]+)$",
    r"^1\.\.(0)(?: |$)",
    r"^(?:ok|\?) +\t.*\[no test(?:s to run| files)\]$",
];

impl Results {
    pub fn parse(output: &str) -> Self {
        static NAMED: LazyLock<Vec<Regex>> = LazyLock::new(|| NAMES.iter().map(|row| pattern(row.1)).collect());
        static CLOSING: LazyLock<Vec<Regex>> = LazyLock::new(|| TOTALS.iter().map(|row| pattern(row)).collect());
        static FIGURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]{1,9}) (?:passed|failed|xpassed|errors?)"));
        // Its total, on the line before, counts them.
        static UNITTEST_SKIPS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:OK|FAILED) \(.*skipped=([0-9]+)"));
        let mut results = Self::default();
        // Go without `-v` says that a package's tests passed, but not how many there were.
        let mut uncounted = false;
        for line in output.lines().filter(|line| (4..1000).contains(&line.len())) {
            let name = |(regex, row): (&Regex, &(Status, _))| Some((row.0, regex.captures(line)?.get(1)?.as_str()));
            if let Some((status, name)) = NAMED.iter().zip(NAMES).find_map(name) {
                results.add(name, status);
            } else if let (Some(ran), Some(found)) = (&mut results.ran, UNITTEST_SKIPS.captures(line)) {
                *ran = ran.saturating_sub(found[1].parse().unwrap_or(0));
            } else if let Some(found) = CLOSING.iter().find_map(|regex| regex.captures(line)) {
                let figures = FIGURE.captures_iter(line).filter_map(|figure| figure.get(1)).chain(found.get(1));
                *results.ran.get_or_insert(0) +=
                    figures.filter_map(|f| f.as_str().parse::<u32>().ok()).map(|n| n as usize).sum::<usize>();
            } else {
                uncounted |= line.starts_with("ok  \t");
            }
        }
        let named = results.tests.values().filter(|status| **status != Status::Skipped).count();
        results.ran = match results.ran {
            _ if uncounted && named == 0 => None,
            None if results.tests.values().all(|status| *status == Status::Failed) => None,
            total => Some(total.unwrap_or(0).max(named)),
        };
        results
    }

    /// The tests of JUnit reports, in place of what the output gave. `None` if they hold no suite.
    pub fn from_junit(reports: &[String]) -> Option<Self> {
        let (mut results, mut ran) = (Self::default(), None);
        for report in reports.iter().filter_map(|xml| roxmltree::Document::parse(xml).ok()) {
            for node in report.descendants() {
                if node.has_tag_name("testsuite") {
                    ran.get_or_insert(0);
                } else if let (true, Some(name)) = (node.has_tag_name("testcase"), node.attribute("name")) {
                    let has = |tags: &[&str]| node.children().any(|child| tags.contains(&child.tag_name().name()));
                    let status = match (has(&["failure", "error"]), has(&["skipped"])) {
                        (true, _) => Status::Failed,
                        (_, true) => Status::Skipped,
                        _ => Status::Passed,
                    };
                    results.add(&format!("{}::{name}", node.attribute("classname").unwrap_or_default()), status);
                    *ran.get_or_insert(0) += usize::from(status != Status::Skipped);
                }
            }
        }
        ran.map(|_| Self { ran, ..results })
    }

    pub fn failing(&self) -> BTreeSet<&str> {
        self.tests.iter().filter(|(_, status)| **status == Status::Failed).map(|(name, _)| name.as_str()).collect()
    }

    fn add(&mut self, name: &str, status: Status) {
        // A doc test's name holds its line, which moves with any edit above it.
        let name = name.split(" (line ").next().unwrap_or(name);
        if name != "Console" {
            let known = self.tests.entry(name.to_owned()).or_insert(status);
            *known = status.max(*known);
        }
    }
}

/// Whether the runner gave up at a failure, so that other tests never ran.
pub fn stopped_early(command: &str, output: &str) -> bool {
    const SIGNS: &[&str] =
        &["stopping after", "Interrupted:", "could not compile", "[build failed]", "Bail out!", "\npanic: "];
    let cargo_stopped = output.contains("to rerun pass") && !command.contains("--no-fail-fast");
    // Make stops at a recipe's first failure. Package managers echo the script that they run.
    let is_a_chain = |line: &str| {
        (line.starts_with("make") && line.contains(": *** ")) || (line.starts_with(['>', '$']) && line.contains("&&"))
    };
    cargo_stopped
        || command.contains("&&")
        || output.lines().any(is_a_chain)
        || SIGNS.iter().any(|sign| output.contains(sign))
}

/// A test's name without its parameters or subtests.
pub fn function_name(test: &str) -> &str {
    let is_go = test.starts_with(char::is_uppercase) && !test.contains([' ', ':']);
    test.split(|c| c == '[' || (is_go && c == '/')).next().unwrap_or(test).trim_end_matches("()").trim()
}

/// The part of a test's name that stands in its source file.
pub fn source_name(test: &str) -> &str {
    let test = function_name(test);
    let leaf = ["::", " > ", " › "].iter().fold(test, |name, separator| name.rsplit(separator).next().unwrap_or(name));
    match leaf.split_once(['(', ' ']) {
        Some((call, rest))
            if leaf.ends_with(')') && (rest.starts_with('(') || !leaf[call.len()..].starts_with(' ')) =>
        {
            call
        }
        Some(_) => leaf,
        None => leaf.rsplit('.').next().unwrap_or(leaf),
    }
}

/// `command` narrowed to these tests, where it is a plain call of a runner that can do that.
pub fn narrowed(command: &str, tests: &BTreeSet<&str>) -> Option<String> {
    let is_plain = !command.contains(['&', '|', ';', '<', '>', '#', '\n']) && (1..=50).contains(&tests.len());
    let words: Vec<_> = command.split_whitespace().filter(|_| is_plain).collect();
    let added = match words[..] {
        ["cargo", "test", ..] if !tests.iter().any(|test| test.contains(' ')) => {
            let separator = if words.contains(&"--") { "" } else { "-- " };
            format!("{separator}--exact {}", shell_words::join(tests))
        }
        ["go", "test", ..] => {
            let names: Vec<_> = tests.iter().map(|test| regex::escape(function_name(test))).collect();
            format!("-run {}", shell_words::quote(&format!("^({})$", names.join("|"))))
        }
        [.., last] if last.ends_with("pytest") => {
            shell_words::join(tests.iter().map(|test| function_name(test)).collect::<BTreeSet<_>>())
        }
        _ => return None,
    };
    Some(format!("{command} {added}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_names_its_failure() {
        for (line, name, in_source) in [
            ("test date::week ... FAILED", "date::week", "week"),
            ("FAILED tests/a.py::T::test_x[1] - assert 1 == 2", "tests/a.py::T::test_x[1]", "test_x"),
            ("FAIL: test_x (a.T.test_x)", "test_x (a.T.test_x)", "test_x"),
            ("    --- FAIL: TestAdd/zero (0.00s)", "TestAdd/zero", "TestAdd"),
            ("  ● sum › adds two", "sum › adds two", "adds two"),
            (" FAIL  a.test.ts > sum > adds two", "a.test.ts > sum > adds two", "adds two"),
            ("not ok 3 - adds two", "adds two", "adds two"),
            ("[ERROR] app.SumTest.adds -- Time elapsed: 0.01 s <<< FAILURE!", "app.SumTest.adds", "adds"),
            ("SumTest > adds() FAILED", "SumTest > adds()", "adds"),
        ] {
            assert_eq!(Vec::from_iter(Results::parse(&format!("test other ... ok\n{line}\n")).failing()), [name]);
            assert_eq!(source_name(name), in_source);
        }
    }

    #[test]
    fn each_runner_is_counted() {
        for (output, ran) in [
            ("test result: ok. 0 passed; 0 failed; 2 ignored\ntest result: ok. 3 passed; 1 failed; 0 ignored", Some(4)),
            ("test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 19 filtered out", Some(0)),
            ("===== 2 failed, 1 passed, 294 deselected in 0.40s =====", Some(3)),
            ("3 skipped in 0.01s", Some(0)),
            ("Ran 0 tests in 0.000s", Some(0)),
            ("Ran 3 tests in 0.000s\n\nOK (skipped=2)", Some(1)),
            ("Tests:       1 skipped, 2 passed, 3 total", Some(2)),
            ("      Tests  1 failed | 3 passed (4)", Some(4)),
            ("No tests found, exiting with code 0", Some(0)),
            ("--- PASS: TestA (0.00s)\nok  \ta\t0.1s\n?   \tb\t[no test files]", Some(1)),
            ("ok  \ta\t0.1s\n?   \tb\t[no test files]", None),
            ("ok  \ta\t0.1s [no tests to run]", Some(0)),
            ("ok 1 - a\nok 2 - b # SKIP later", Some(1)),
            ("all is well", None),
        ] {
            assert_eq!(Results::parse(output).ran, ran, "{output}");
        }
    }

    #[test]
    fn junit_reports_are_read() {
        let xml = "<testsuite><testcase classname='A' name='a'/><testcase classname='A' name='b'><skipped/></testcase>\
                   <testcase classname='A' name='c'><failure/></testcase></testsuite>";
        let results = Results::from_junit(&[xml.into(), "not XML".into()]).unwrap();
        assert_eq!((results.ran, Vec::from_iter(results.failing())), (Some(2), vec!["A::c"]));
        assert!(Results::from_junit(&["<project/>".into()]).is_none());
    }

    #[test]
    fn only_a_plain_runner_is_narrowed() {
        for (command, test, expected) in [
            ("cargo test --workspace", "a::b", Some("cargo test --workspace -- --exact a::b")),
            ("uv run pytest", "t.py::a[x y]", Some("uv run pytest t.py::a")),
            ("go test ./...", "TestA/b", Some("go test ./... -run '^(TestA)$'")),
            ("cargo test && true", "a", None),
            ("make test", "a", None),
        ] {
            assert_eq!(narrowed(command, &[test].into()).as_deref(), expected);
        }
    }
}
