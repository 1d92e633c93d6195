//! Reads the names of failing tests from a runner's output.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// Group 1 is the name. A suite that does not build counts as a failing test too.
const FAILED: &[&str] = &[
    // cargo, and nextest
    r"^test (.+) \.\.\. FAILED$",
    r"^---- (.+) stdout ----$",
    r"^error: could not compile (`.+`.*) due to",
    r"^\s+FAIL \[[^\]]*\] (?:\([^)]*\) )?(.+)$",
    // pytest, and unittest
    r"^(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - .*)?$",
    r"^(?:FAIL|ERROR): (\S+ \(\S+\))",
    // go
    r"^\s*--- FAIL: (\S+)",
    r"^FAIL\s+(\S+ \[(?:build|setup) failed\])",
    // jest, vitest, and node's own runner
    r"^\s+● ((?:.+ › )?.+)$",
    r"^ FAIL  (\S+ (?:> .+|\[ .+ \]))$",
    r"^\s*✖ (.+) \([0-9.]+ms\)$",
    // TAP
    r"^\s*not ok [0-9]+ (?:- )?([^#]*[^#\s])\s*$",
    // Maven, and Gradle
    r"^\[ERROR\] (\S+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!",
    r"^(\S.* > .+) FAILED$",
];

pub fn failing_tests(output: &str) -> BTreeSet<String> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| FAILED.iter().map(|source| pattern(source)).collect());
    let name = |line| PATTERNS.iter().find_map(|regex| Some(regex.captures(line)?.get(1)?.as_str().to_owned()));
    output.lines().filter(|line| line.len() < 1000).filter_map(name).filter(|name| name != "Console").collect()
}

/// Whether the runner gave up at a failure, so that other tests never ran.
pub fn stopped_early(command: &str, output: &str) -> bool {
    const SIGNS: &[&str] =
        &["stopping after", "Interrupted:", "could not compile", "[build failed]", "Bail out!", "\npanic: "];
    let cargo_stopped = output.contains("to rerun pass") && !command.contains("--no-fail-fast");
    cargo_stopped || command.contains("&&") || SIGNS.iter().any(|sign| output.contains(sign))
}

/// The part of a test's name that stands in its source file.
pub fn source_name(test: &str) -> &str {
    let test = test.split(['[', '(']).next().unwrap_or(test).trim();
    let leaf = ["::", " > ", " › "].iter().fold(test, |name, separator| name.rsplit(separator).next().unwrap_or(name));
    if leaf.contains(' ') {
        leaf
    } else {
        leaf.split('/').next().and_then(|name| name.rsplit('.').next()).unwrap_or(leaf)
    }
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
            assert_eq!(Vec::from_iter(failing_tests(&format!("test other ... ok\n{line}\n"))), [name]);
            assert_eq!(source_name(name), in_source);
        }
    }
}
