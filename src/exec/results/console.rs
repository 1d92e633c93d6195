//! Reads console text, for TAP and for a runner that left no report, as in a container or a cleared environment.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::{Results, Status, Test, Unit, libtest};
use crate::text::pattern;

/// Passes are read only from runners that name all of theirs, and each on a line of its own.
const NAMES: &[(Status, &str)] = &[
    // nextest
    (Status::Passed, r"^ +PASS \[[^\]]*\] (?:\([^)]*\) )?(?<place>[^ ]+) (?<name>.+)$"),
    (Status::Failed, r"^ +FAIL \[[^\]]*\] (?:\([^)]*\) )?(?<place>[^ ]+) (?<name>.+)$"),
    // pytest, and unittest
    (Status::Passed, r"^PASSED (?<place>[^ ]+\.py)::(?<name>.+)$"),
    (Status::Failed, r"^(?:FAILED|ERROR) (?<place>[^ ]+\.py)(?:::(?<name>.+?))?(?: - .*)?$"),
    (Status::Failed, r"^SUBFAIL(?:ED)?(?<case>.*?) (?<place>[^ ]+\.py)::(?<name>.+?)(?: - .*)?$"),
    (Status::Failed, r"^(?:FAIL|ERROR): (?<name>[^ ]+ \([^ ]+\))(?<case>.*)"),
    // go
    (Status::Passed, r"--- PASS: (?<name>[^ ]+) \("),
    (Status::Skipped, r"--- SKIP: (?<name>[^ ]+) \("),
    (Status::Failed, r"--- FAIL: (?<name>[^ ]+) \("),
    // vitest, jest, and node's own runner
    (Status::Failed, r"^ FAIL  (?<place>[^ ]+) (?:> (?<name>.+)|\[ .+ \])$"),
    (Status::Failed, r"^  ● (?<name>.+)$"),
    (Status::Failed, r"^ *✖ (?<name>.+) \([0-9.]+ms\)$"),
    // TAP
    (Status::Skipped, r"^ *(?:not )?ok [0-9]+ (?:- )?(?<name>[^#]*[^# ]) *# *(?i-u:skip|todo)"),
    (Status::Passed, r"^ *ok [0-9]+ (?:- )?(?<name>[^#]*[^# ]) *(?:#.*)?$"),
    (Status::Failed, r"^ *not ok [0-9]+ (?:- )?(?<name>[^#]*[^# ]) *(?:#.*)?$"),
    // Maven, and Gradle
    (Status::Failed, r"^\[ERROR\] (?<name>[^ ]+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!"),
    (Status::Failed, r"^(?<name>[^ ].* > .+) FAILED$"),
];

/// Closing lines. They hold figures such as "3 passed", or else the groups `ran` and `failed`.
const TOTALS: &[&str] = &[
    r"^=* ?[0-9]+ (?:x?passed|x?failed|skipped|deselected|warnings?|errors?)\b.* in [0-9.]+s|^=* ?no tests ran",
    r"^Tests: .*[0-9]+ total$|^ +Tests  .*\([0-9]+\)$|^No test(?: file)?s found",
    r"^ +Summary \[.* tests? run",
    r"^ +(?<ran>[0-9]+) passing(?: \(|$)",
    r"^ +(?<failed>(?<ran>[0-9]+)) failing$",
    r"^Ran (?<ran>[0-9]+) tests? in ",
    r"^FAILED \((?:failures|errors|unexpected successes)=(?<failed>[0-9]+)",
    r"^[#ℹ] pass (?<ran>[0-9]+)$",
    r"^[#ℹ] fail (?<failed>(?<ran>[0-9]+))$",
    r"^1\.\.(?<ran>0)(?: |$)",
    r"^(?:ok|\?) +\t.*\[no test(?:s to run| files)\]$",
];

/// What a runner says when a failure has kept other tests from running.
const STOPS: &[&str] = &[
    "stopping after",
    "Interrupted:",
    "Bail out!",
    "\npanic: ",
    " not run due to ",
    "resume the build with",
    "COMPILATION ERROR",
    "Compilation failed",
];

/// `command_passed` drops the lines that only look like failures: those that no closing line bears out.
pub fn read(output: &str, command_passed: bool) -> Results {
    let lines: Vec<_> = output.lines().filter(|line| line.len() < 1000).map(without_prefix).collect();
    let mut reader = Reader::default();
    lines.iter().for_each(|line| reader.line(line));
    let mut results = reader.finish(command_passed);
    results.is_partial |= has_stopped(output);
    // Any script may say "running 3 tests", or expect some code not to compile.
    if output.contains("test result: ") || (!command_passed && output.contains("error: could not compile")) {
        results.merge(libtest::read(&lines.join("\n")));
    }
    results
}

pub fn has_stopped(output: &str) -> bool {
    STOPS.iter().any(|sign| output.contains(sign))
}

/// pnpm, turbo and docker compose put the name of a task before each of its lines.
pub fn without_prefix(line: &str) -> Cow<'_, str> {
    static PREFIX: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:[\w@./-]+[ :](?:test|lint|check|type)[\w:-]*: |[\w.-]+[-_][0-9]+ +\| )"));
    let is_a_result = line.starts_with("FAIL") || line.starts_with("PASSED") || line.starts_with("ERROR");
    if is_a_result { line.into() } else { PREFIX.replace(line, "") }
}

#[derive(Default)]
struct Reader {
    tests: Vec<Test>,
    /// jest names a file before its tests.
    file: String,
    /// Go names a package after its tests. Those from this index on still wait for theirs.
    first_without_package: usize,
    ran: Option<usize>,
    failed: usize,
    /// Whether a failure is certain, though no closing line counts it.
    has_sure_failure: bool,
    /// Go without `-v` says that a package's tests passed, but not how many there were.
    has_uncounted_tests: bool,
    /// How many tests TAP's plans announce.
    planned: usize,
    tap_results: usize,
}

impl Reader {
    fn line(&mut self, line: &str) {
        static JEST_FILE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:PASS|FAIL) (?:\S+ )?(\S+\.\w+)(?: \(|$)"));
        static GO_PACKAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(ok  |FAIL)\t(\S+)( \[\w+ failed\])?"));
        static UNITTEST_SKIPS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:OK|FAILED) \(.*skipped=([0-9]+)"));
        static BROKEN_SUITES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:Test Suites:| Test Files ) [0-9]+ failed"));
        static TAP_RESULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:not )?ok\b"));
        self.tap_results += usize::from(TAP_RESULT.is_match(line));
        if let Some(test) = self.test_in(line) {
            self.has_sure_failure |= test.status == Status::Failed && line.starts_with("not ok");
            self.tests.push(test);
            return;
        }
        let is_total = self.add_total(line);
        self.has_sure_failure |= BROKEN_SUITES.is_match(line);
        if let (Some(ran), Some(found)) = (&mut self.ran, UNITTEST_SKIPS.captures(line)) {
            *ran = ran.saturating_sub(found[1].parse().unwrap_or(0));
        } else if let Some(found) = JEST_FILE.captures(line) {
            found[1].clone_into(&mut self.file);
        } else if let Some(planned) = line.strip_prefix("1..") {
            self.planned += planned.parse::<u32>().unwrap_or(0) as usize;
        } else if let Some(found) = GO_PACKAGE.captures(line) {
            self.has_sure_failure |= &found[1] == "FAIL";
            self.has_uncounted_tests |= !is_total;
            for test in self.tests[self.first_without_package..].iter_mut().filter(|test| test.place.is_empty()) {
                found[2].clone_into(&mut test.place);
            }
            if found.get(3).is_some() {
                self.tests.push(Test::broken(Unit::Build, &found[2], ""));
            }
            self.first_without_package = self.tests.len();
        }
    }

    fn test_in(&self, line: &str) -> Option<Test> {
        static ROWS: LazyLock<Vec<Regex>> = LazyLock::new(|| NAMES.iter().map(|row| pattern(row.1)).collect());
        static ANY: LazyLock<RegexSet> =
            LazyLock::new(|| RegexSet::new(NAMES.iter().map(|row| row.1)).expect("patterns in the source are valid"));
        let row = ANY.matches(line).into_iter().next().filter(|_| line != "  ● Console")?;
        let found = ROWS[row].captures(line)?;
        let group = |name| found.name(name).map(|text| text.as_str());
        let file = if line.starts_with("  ● ") { &self.file } else { "" };
        let place = group("place").unwrap_or(file);
        let Some(name) = group("name").filter(|name| *name != "Test suite failed to run") else {
            return Some(Test::broken(Unit::Suite, place, ""));
        };
        let mut test = Test::named(place, name, NAMES[row].0);
        test.case += group("case").unwrap_or_default();
        Some(test)
    }

    fn add_total(&mut self, line: &str) -> bool {
        static ROWS: LazyLock<Vec<Regex>> = LazyLock::new(|| TOTALS.iter().map(|row| pattern(row)).collect());
        static FIGURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]{1,9}) (?:x?passed|(failed|errors?))"));
        let Some(found) = ROWS.iter().find_map(|row| row.captures(line)) else { return false };
        let number = |text: &str| text.parse::<u32>().unwrap_or(0) as usize;
        let mut ran = found.name("ran").map_or(0, |figure| number(figure.as_str()));
        self.failed += found.name("failed").map_or(0, |figure| number(figure.as_str()));
        for figure in FIGURE.captures_iter(line) {
            ran += number(&figure[1]);
            if figure.get(2).is_some() {
                self.failed += number(&figure[1]);
            }
        }
        self.ran = Some(self.ran.unwrap_or(0) + ran);
        true
    }

    fn finish(mut self, command_passed: bool) -> Results {
        let mut results = Results::default();
        if (1..self.planned).contains(&self.tap_results) {
            results.never_finished("the TAP plan");
        }
        if command_passed && self.failed == 0 && !self.has_sure_failure {
            self.tests.retain(|test| test.status != Status::Failed);
        }
        self.tests.into_iter().for_each(|test| results.name(test));
        let named = results.tests.values().filter(|test| test.status != Status::Skipped).count();
        let names_only_failures = results.tests.values().all(|test| test.status == Status::Failed);
        results.ran = match self.ran {
            _ if self.has_uncounted_tests && names_only_failures => None,
            None if names_only_failures => None,
            total => Some(total.unwrap_or(0).max(named)),
        };
        let named_failures: usize = results.failed_tests().map(|test| test.failures).sum();
        if named_failures < self.failed.max(usize::from(self.has_sure_failure)) {
            results.name(Test::broken(Unit::Suite, "", "tests that were not named"));
            results.is_partial = true;
        }
        results
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runner_names_its_failure() {
        for (text, id, title) in [
            ("FAILED tests/a.py::T::test_x[1] - assert 1 == 2", "tests/a.py::T::test_x[1]", "test_x"),
            ("SUBFAILED(a=1) a.py::T::test_x - AssertionError", "a.py::T::test_x(a=1)", "test_x"),
            ("FAIL: test_x (a.T.test_x)", "test_x (a.T.test_x)", "test_x"),
            ("    --- FAIL: TestAdd/zero (0.00s)\nFAIL\tcalc\t0.1s", "calc::TestAdd/zero", "TestAdd"),
            ("FAIL a.test.js\n  ● Console\n  ● sum › adds two", "a.test.js::sum › adds two", "adds two"),
            ("web test:  FAIL  a.test.ts > sum > adds two", "a.test.ts::sum > adds two", "adds two"),
            ("not ok 3 - adds two", "adds two", "adds two"),
            ("[ERROR] app.SumTest.adds -- Time elapsed: 0.01 s <<< FAILURE!", "app.SumTest.adds", "adds"),
            ("SumTest > adds() FAILED", "SumTest > adds()", "adds"),
        ] {
            let results = read(text, false);
            assert_eq!(Vec::from_iter(results.failing()), [id]);
            assert_eq!(results.tests[id].title, title);
        }
    }

    #[test]
    fn each_runner_is_counted() {
        for (output, ran) in [
            ("test result: ok. 0 passed; 0 failed; 2 ignored\ntest result: ok. 3 passed; 1 failed; 0 ignored", Some(4)),
            ("===== 2 failed, 1 passed, 294 deselected in 0.40s =====", Some(3)),
            ("3 skipped in 0.01s", Some(0)),
            ("Ran 0 tests in 0.000s", Some(0)),
            ("Ran 3 tests in 0.000s\n\nOK (skipped=2)", Some(1)),
            ("app:test: Tests:       1 skipped, 2 passed, 3 total", Some(2)),
            ("      Tests  1 failed | 3 passed (4)", Some(4)),
            ("packages/a test: No tests found, exiting with code 0", Some(0)),
            ("no newline--- PASS: TestA (0.00s)\nok  \ta\t0.1s\n?   \tb\t[no test files]", Some(1)),
            ("ok  \ta\t0.1s\n?   \tb\t[no test files]", None),
            ("ok  \ta\t0.1s [no tests to run]", Some(0)),
            ("ok 1 - a\nok 2 - b # SKIP later", Some(1)),
            ("12 files copied in 0.3s", None),
        ] {
            assert_eq!(read(output, false).ran, ran, "{output}");
        }
    }

    #[test]
    fn with_exit_code_0_a_failure_needs_a_closing_line() {
        for (output, fails) in [
            ("FAILED a.py::test_a - as expected\n1 passed in 0.1s", false),
            ("FAILED a.py::test_a\n1 failed in 0.1s", true),
            ("Ran 2 tests in 0.1s\nFAILED (errors=1)", true),
            ("  1 failing", true),
            ("not ok 1 - a", true),
            ("error: could not compile `sample` due to 1 error", false),
        ] {
            assert_eq!(read(output, true).has_failure(), fails, "{output}");
        }
    }

    #[test]
    fn a_tap_plan_that_is_not_met_is_abandoned() {
        assert!(read("1..2\nok 1 - a", true).abandoned.is_some());
        assert!(read("1..2\nok 1 - a\nok 2", true).abandoned.is_none());
    }
}
