//! What a command's run showed: which tests ran, how each ended, and whether every runner got to its end.
//!
//! Each submodule reads one format into [`Results`].

pub mod console;
pub mod events;
pub mod go;
pub mod junit;
pub mod libtest;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::coverage::Coverage;

/// When one test has several results, the later one in this order counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Skipped,
    Passed,
    Failed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Test,
    /// A file that did not load, or a hook that failed.
    Suite,
    /// Code that did not compile.
    Build,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Test {
    pub unit: Unit,
    /// Its file, package or binary. Empty if the runner did not say.
    pub place: String,
    /// With the groups that hold it, and without its parameters.
    pub name: String,
    /// The part of the name that stands in the source.
    pub title: String,
    /// Its parameters, or its subtest.
    pub case: String,
    pub status: Status,
    /// One gate may run a test several times, as tox does.
    failures: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Results {
    /// By identity. Console text often names only the failures.
    pub tests: BTreeMap<String, Test>,
    /// How many ran, if the runner is a known one.
    pub ran: Option<usize>,
    /// Whether these come from the runners' own reports. Console text names the same tests differently.
    pub is_reported: bool,
    /// Whether a runner took part that exits with 0 in a thorough run.
    pub goes_on: bool,
    /// Whether a failure kept other tests from running, or some failure has no name.
    pub is_partial: bool,
    /// Why the run has checked nothing, whatever its exit code: a runner never finished, or a linter gave up.
    pub abandoned: Option<String>,
    #[serde(default)]
    pub coverage: Coverage,
}

impl Test {
    pub fn new(place: &str, name: &str, title: &str, status: Status) -> Self {
        Self {
            unit: Unit::Test,
            place: place.to_owned(),
            name: name.to_owned(),
            title: title.to_owned(),
            case: String::new(),
            status,
            failures: usize::from(status == Status::Failed),
        }
    }

    /// From one string that holds the groups, the title and the parameters.
    pub fn named(place: &str, full_name: &str, status: Status) -> Self {
        let name = without_parameters(full_name);
        Self::new(place, name, title_in(name), status).with_case(&full_name[name.len()..])
    }

    pub fn broken(unit: Unit, place: &str, part: &str) -> Self {
        Self { unit, ..Self::new(place, part, part, Status::Failed) }
    }

    pub fn with_case(self, case: &str) -> Self {
        Self { case: case.to_owned(), ..self }
    }

    /// Its identity without the parameters, which may differ from run to run.
    pub fn function(&self) -> String {
        let separator = if self.place.is_empty() || self.name.is_empty() { "" } else { "::" };
        format!("{}{separator}{}", self.place, self.name)
    }
}

impl Results {
    /// A runner's own report, before any test is added.
    pub fn reported() -> Self {
        Self { ran: Some(0), is_reported: true, ..Self::default() }
    }

    pub fn failing(&self) -> BTreeSet<&str> {
        self.tests.iter().filter(|(_, test)| test.status == Status::Failed).map(|(id, _)| id.as_str()).collect()
    }

    pub fn skipped(&self) -> BTreeSet<&str> {
        self.tests.iter().filter(|(_, test)| test.status == Status::Skipped).map(|(id, _)| id.as_str()).collect()
    }

    pub fn failed_tests(&self) -> impl Iterator<Item = &Test> {
        self.tests.values().filter(|test| test.status == Status::Failed)
    }

    pub fn has_failure(&self) -> bool {
        self.failed_tests().next().is_some()
    }

    /// Console text often counts the passes without naming them.
    pub fn has_pass(&self) -> bool {
        let failures = self.failed_tests().filter(|test| test.unit == Unit::Test).map(|test| test.failures).sum();
        self.ran > Some(failures) || self.tests.values().any(|test| test.status == Status::Passed)
    }

    /// Whether each test that failed here failed at least as often in `other`.
    pub fn fails_only_as(&self, other: &Self) -> bool {
        self.tests.iter().all(|(id, test)| test.failures <= other.tests.get(id).map_or(0, |known| known.failures))
    }

    pub fn merge(&mut self, other: Self) {
        for test in other.tests.into_values() {
            self.name(test);
        }
        if let Some(ran) = other.ran {
            self.count(ran);
        }
        self.is_reported |= other.is_reported;
        self.goes_on |= other.goes_on;
        self.is_partial |= other.is_partial;
        self.abandoned = self.abandoned.take().or(other.abandoned);
    }

    /// Names a test, and counts it.
    pub fn add(&mut self, test: Test) {
        self.count(usize::from(test.unit == Unit::Test && test.status != Status::Skipped));
        self.name(test);
    }

    fn name(&mut self, test: Test) {
        self.is_partial |= test.unit == Unit::Build;
        let id = test.function() + &test.case;
        match self.tests.get_mut(&id) {
            Some(known) => {
                known.status = known.status.max(test.status);
                known.failures += test.failures;
            }
            None => {
                self.tests.insert(id, test);
            }
        }
    }

    fn count(&mut self, tests: usize) {
        self.ran = Some(self.ran.unwrap_or(0).saturating_add(tests));
    }

    pub fn never_finished(&mut self, runner: &str) {
        self.abandoned = Some(format!("{runner} started and never finished"));
    }
}

fn without_parameters(test: &str) -> &str {
    let is_go = test.starts_with(char::is_uppercase) && !test.contains([' ', ':']);
    test.split(|c| c == '[' || (is_go && c == '/')).next().unwrap_or(test).trim_end_matches("()").trim_end()
}

fn title_in(name: &str) -> &str {
    let leaf = ["::", " > ", " › "].iter().fold(name, |name, separator| name.rsplit(separator).next().unwrap_or(name));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_fails_once_more_than_before_is_a_new_failure() {
        let failing = |times| {
            let mut results = Results::reported();
            (0..times).for_each(|_| results.add(Test::named("a.py", "test_a", Status::Failed)));
            results
        };
        assert!(failing(1).fails_only_as(&failing(2)));
        assert!(!failing(2).fails_only_as(&failing(1)));
    }

    #[test]
    fn results_that_an_older_release_stored_do_not_parse() {
        assert!(serde_json::from_str::<Results>(r#"{"tests": {}, "ran": 3}"#).is_err());
    }
}
