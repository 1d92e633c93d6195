//! Reads the events of `go test -json`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Results, Status, Test, Unit};

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
}

#[derive(Default)]
struct GoPackage {
    running: BTreeSet<String>,
    /// The test binary prints PASS or FAIL once it has run every test.
    has_verdict: bool,
    has_started: bool,
    has_failed_test: bool,
}

pub fn read(lines: &str) -> Results {
    let mut results = Results::reported();
    let mut packages: BTreeMap<String, GoPackage> = BTreeMap::new();
    for line in lines.lines() {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            // Before Go 1.24, a package that does not build is told in plain text.
            if let Some((package, _)) = line.strip_prefix("FAIL\t").and_then(|rest| rest.split_once(' ')) {
                results.add(Test::broken(Unit::Build, package, ""));
            }
            continue;
        };
        let package = packages.entry(event.package.clone()).or_default();
        let status = match event.action.as_str() {
            "pass" => Status::Passed,
            "fail" => Status::Failed,
            "skip" => Status::Skipped,
            "run" => {
                package.has_started = true;
                package.running.insert(event.test);
                continue;
            }
            _ => {
                package.has_verdict |= event.test.is_empty() && ["PASS\n", "FAIL\n"].contains(&event.output.as_str());
                continue;
            }
        };
        if event.test.is_empty() {
            end_package(&event.package, std::mem::take(package), status, &mut results);
        } else if package.running.remove(&event.test) {
            package.has_failed_test |= status == Status::Failed;
            results.add(test(&event.package, &event.test, status));
        }
    }
    // Before Go 1.20, the end of a binary that dies is told as the end of the test that it was running.
    for (name, package) in packages {
        let status = if package.has_failed_test { Status::Failed } else { Status::Passed };
        end_package(&name, package, status, &mut results);
    }
    results
}

fn end_package(name: &str, package: GoPackage, status: Status, results: &mut Results) {
    let has_failed = status == Status::Failed;
    results.is_partial |= has_failed && !package.has_verdict;
    if has_failed && !package.has_failed_test && package.running.is_empty() {
        let unit = if package.has_verdict { Unit::Suite } else { Unit::Build };
        results.add(Test::broken(unit, name, ""));
    }
    if package.has_started && !package.has_verdict && !has_failed {
        return results.never_finished("go test");
    }
    for unended in &package.running {
        if has_failed && !package.has_verdict {
            results.add(test(name, unended, Status::Failed));
        } else {
            // Before Go 1.20, a test's result is lost if its own output does not end with a newline.
            results.add(test(name, unended, Status::Passed));
            results.is_partial |= has_failed;
        }
    }
}

fn test(package: &str, full_name: &str, status: Status) -> Test {
    let (name, subtest) = full_name.split_at(full_name.find('/').unwrap_or(full_name.len()));
    Test::new(package, name, name, status).with_case(subtest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_that_does_not_build_leaves_the_run_partial() {
        for lines in ["FAIL\tcalc [build failed]", r#"{"Action": "fail", "Package": "calc", "FailedBuild": "calc"}"#] {
            let results = read(lines);
            assert_eq!((Vec::from_iter(results.failing()), results.is_partial), (vec!["calc"], true));
        }
    }
}
