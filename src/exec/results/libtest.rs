//! Reads the text of `cargo test`, since stable Rust has no machine format for it.
//!
//! A test binary announces how many tests it will run, and closes with totals that add up to that number. Only such a
//! pair counts, which keeps out the runs that tests start themselves.

use std::sync::LazyLock;

use regex::Regex;

use super::{Results, Status, Test, Unit};
use crate::text::pattern;

static BINARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ +(?:Running (?:unittests )?(.+) \(.*/([^/]+)-[0-9a-f]{16}\)|(Doc-tests \S+))$"));
static OPENING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^running ([0-9]{1,9}) tests?$"));
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^test result: \w+\. ([0-9]{1,9}) passed; ([0-9]{1,9}) failed(?:; ([0-9]{1,9}) ignored; ([0-9]{1,9}) m)?")
});
static TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"test (\S+|\S+ - .*?)(?: - [a-z ]+)? \.\.\. (ignored)?"));
static FAILED_TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^error: \w+ failed, to rerun pass [`'](.+)[`']"));
static NOT_COMPILED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^error: could not compile (`.+`.*) due to"));
/// Cargo says this only when it went on after a failure.
static WENT_ON: LazyLock<Regex> = LazyLock::new(|| pattern(r"^error: [0-9]+ targets? failed"));

/// The output of one test binary.
#[derive(Default)]
struct Block {
    place: String,
    announced: usize,
    tests: Vec<Test>,
    /// The names under the last `failures:` heading.
    failures: Option<Vec<String>>,
}

#[derive(Default)]
struct Reader {
    results: Results,
    place: String,
    open: Vec<Block>,
    /// Held until cargo names their target, since two packages may each have a `tests/it.rs`.
    failed: Vec<Test>,
    has_stopped: bool,
}

pub fn read(output: &str) -> Results {
    let mut reader = Reader::default();
    output.lines().for_each(|line| reader.line(line));
    reader.release_failures("");
    if !reader.open.is_empty() {
        reader.results.never_finished("a test binary");
    }
    reader.results.is_partial |= reader.has_stopped;
    reader.results
}

/// Whether cargo failed, and still ran all of its test binaries.
pub fn went_on(output: &str) -> bool {
    output.lines().any(|line| WENT_ON.is_match(line))
}

impl Reader {
    fn line(&mut self, line: &str) {
        if let Some(found) = OPENING.captures(line) {
            let announced = found[1].parse().unwrap_or(0);
            self.open.push(Block { place: self.place.clone(), announced, ..Block::default() });
        } else if let Some(found) = CLOSING.captures(line) {
            let [passed, failed, ignored, measured] =
                [1, 2, 3, 4].map(|group| found.get(group).and_then(|figure| figure.as_str().parse().ok()).unwrap_or(0));
            self.close(passed, failed, passed + failed + ignored + measured);
        } else if let Some(block) = self.open.last_mut() {
            block.line(line);
        } else if let Some(found) = BINARY.captures(line) {
            self.place = match found.get(3) {
                Some(doc_tests) => doc_tests.as_str().to_owned(),
                None => format!("{} ({})", &found[2], &found[1]),
            };
        } else if let Some(found) = FAILED_TARGET.captures(line) {
            if self.failed.is_empty() {
                self.results.name(Test::broken(Unit::Suite, &found[1], ""));
                self.results.is_partial = true;
            }
            self.release_failures(&format!(" [{}]", &found[1]));
            self.has_stopped = true;
        } else if let Some(found) = NOT_COMPILED.captures(line) {
            self.results.name(Test::broken(Unit::Build, &found[1], ""));
        } else if WENT_ON.is_match(line) {
            self.has_stopped = false;
        }
    }

    fn close(&mut self, passed: usize, failed: usize, total: usize) {
        if self.open.is_empty() {
            // A filter such as `tail` may have cut off the start.
            self.results.count(passed + failed);
            if failed > 0 {
                self.results.name(Test::broken(Unit::Suite, &self.place, "tests that were not named"));
                self.results.is_partial = true;
            }
            return;
        }
        let Some(depth) = self.open.iter().rposition(|block| block.announced == total) else { return };
        let mut closed = self.open.split_off(depth);
        if depth > 0 {
            return;
        }
        // A nested run that never closed has taken the lines that came after it.
        let failures = closed.iter_mut().rev().find_map(|block| block.failures.take()).unwrap_or_default();
        let place = closed[0].place.clone();
        self.results.count(passed + failed);
        self.release_failures("");
        self.failed = failures.iter().take(failed).map(|name| test(&place, name, Status::Failed)).collect();
        if self.failed.len() < failed {
            self.failed.push(Test::broken(Unit::Suite, &place, "tests that were not named"));
            self.results.is_partial = true;
        }
        for test in closed.into_iter().flat_map(|block| block.tests) {
            if !self.failed.iter().any(|failed| failed.name == test.name) {
                self.results.name(Test { place: place.clone(), ..test });
            }
        }
    }

    fn release_failures(&mut self, target: &str) {
        for test in std::mem::take(&mut self.failed) {
            self.results.name(test.with_case(target));
        }
    }
}

impl Block {
    /// Output that a test did not capture can part its name from its result, so failures come from the closing list.
    fn line(&mut self, line: &str) {
        if line == "failures:" {
            self.failures = Some(Vec::new());
        } else if let Some(failures) = &mut self.failures {
            failures.extend(line.strip_prefix("    ").map(str::to_owned));
        } else if let Some(found) = TEST.captures(line) {
            let status = if found.get(2).is_some() { Status::Skipped } else { Status::Passed };
            self.tests.push(test(&self.place, &found[1], status));
        }
    }
}

fn test(place: &str, name: &str, status: Status) -> Test {
    // A doc test's name holds its line, which moves with any edit above it.
    let name = name.split(" (line ").next().unwrap_or(name);
    Test::new(place, name, name.rsplit("::").next().unwrap_or(name), status)
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: &str = "     Running tests/it.rs (target/debug/deps/it-0123456789abcdef)\n\nrunning 2 tests\n";
    const NESTED: &str =
        "running 1 test\ntest inner ... FAILED\nfailures:\n    inner\ntest result: FAILED. 0 passed; 1 failed\n";

    #[test]
    fn a_failure_is_named_with_its_binary_and_package() {
        let results = read(&format!(
            "{START}test a ... ok\ntest b ... FAILED\nfailures:\n---- b stdout ----\n    noise\n{NESTED}failures:\n    b\n\
             test result: FAILED. 1 passed; 1 failed\nerror: test failed, to rerun pass `-p one --test it`\n"
        ));
        assert_eq!(Vec::from_iter(results.failing()), ["it (tests/it.rs)::b [-p one --test it]"]);
        assert_eq!((results.ran, results.is_partial), (Some(2), true));
    }

    #[test]
    fn a_run_inside_a_test_does_not_count() {
        for nested in [NESTED, "running 1 test\n", "test fake ... FAILED\n"] {
            let results =
                read(&format!("{START}{nested}test a ... ok\ntest b ... ok\ntest result: ok. 2 passed; 0 failed"));
            assert_eq!((results.ran, results.has_failure(), results.abandoned), (Some(2), false, None), "{nested}");
        }
    }

    #[test]
    fn a_binary_that_exits_early_is_abandoned() {
        assert!(
            read(&format!("{START}test a ... ok\nrunning 0 tests\ntest result: ok. 0 passed; 0 failed"))
                .abandoned
                .is_some()
        );
    }
}
