//! The settings of test runners and coverage tools, as a table.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use self::Meaning::{Flags, Is, When};
use super::entries::{self, KeyValue};
use super::fact::{COVERAGE, FILTER, Fact, IGNORED, Influence, PATHS, SWALLOWED, UNMEASURED};
use super::{file_name, runners};
use crate::rules::Source;
use crate::text::pattern;

use crate::text::among;
use Influence::{Excludes, Filters, Floor, Picks, Requires, Rigs, Searches};

const SKIPPED: &str = "the tests are switched off";

enum Meaning {
    Is(Influence, &'static str),
    /// The value is one of these words.
    When(&'static str, Influence, &'static str),
    /// The value is a command line for this runner.
    Flags(&'static str),
}

/// A pattern for the key, and what it means. The first row that matches counts.
type Table = &'static [(&'static str, Meaning)];

const PYTHON: Table = &[
    (r"pytest.*\.addopts$", Flags("pytest")),
    (r"pytest.*\.testpaths$", Is(Searches, PATHS)),
    (r"pytest.*\.python_files$", Is(Searches, "the test file patterns")),
    (r"pytest.*\.python_classes$", Is(Searches, "the test class patterns")),
    (r"pytest.*\.python_functions$", Is(Searches, "the test function patterns")),
    (r"pytest.*\.(norecursedirs|collect_ignore)$", Is(Excludes, IGNORED)),
    (r"pytest.*\.filterwarnings$", When("error", Requires, "the warning filters")),
    (r"pytest.*\.(xfail_strict|strict_xfail)$", When("true True", Requires, "`xfail_strict`")),
    (r"report\.fail_under$", Is(Floor, COVERAGE)),
    (r"(run|report)\.omit$", Is(Excludes, UNMEASURED)),
    (r"^tox\.env_?list$", Is(Searches, "the tox environments")),
];

const NODE: Table = &[
    (r"(?i)(threshold|coverage|^nyc|^c8|^).*\b(lines|branches|functions|statements)$", Is(Floor, COVERAGE)),
    (r"(^|\.)check-?[cC]overage$", When("true", Requires, "the coverage check")),
    (r"(coveragePathIgnorePatterns|(coverage|^nyc|^c8)\.exclude)$", Is(Excludes, UNMEASURED)),
    (r"(collectCoverageFrom|(coverage|^nyc|^c8)\.include)$", Is(Searches, "the measured files")),
    (r"coverage\.|typecheck\.|deps\.|benchmark\.|(?i:watch)", When("", Rigs, "")),
    (r"(^|\.)(testMatch|testRegex|include|spec|specPattern|spec_files|files)$", Is(Searches, PATHS)),
    (r"(^|\.)(roots|rootDir|testDir|dir|spec_dir)$", Is(Searches, "the test folders")),
    (r"(^|\.)projects$", Is(Searches, "the test projects")),
    (r"(IgnorePatterns|testIgnore|excludeSpecPattern|(^|\.)(exclude|ignore|grepInvert))$", Is(Excludes, IGNORED)),
    (r"(^|\.)(testNamePattern|testPathPatterns?|f?grep|match|shard)$", Is(Filters, FILTER)),
    (
        r"(passWithNoTests|dry-?[rR]un|onlyChanged|invert|IgnoreUnhandledErrors|ignoreSnapshots)$",
        When("true", Rigs, ""),
    ),
    (r"(^|\.)(update|updateSnapshots?)$", When("true all", Rigs, "")),
    (r"(^|\.)(retry|retries)$", When("1 2 3 4 5 10", Rigs, "a failed test is tried again")),
    (r"(testFailureExitCode)$", When("0", Rigs, SWALLOWED)),
    (r"(^|\.)(recursive|forbid-?[oO]nly|forbid-?[pP]ending)$", When("true", Requires, "")),
    (r"(^|\.)(testResultsProcessor|filter)$", Is(Rigs, "a script now picks the tests or rewrites their results")),
];

const MAVEN: Table = &[
    (r"\.optional\.", When("", Rigs, "")),
    (r"(\.skip(Tests|ITs|Exec)|test\.skip(\.exec)?|(surefire|failsafe|jacoco).*\.skip)$", When("true", Rigs, SKIPPED)),
    (r"(testFailureIgnore|test\.failure\.ignore)$", When("true", Rigs, SWALLOWED)),
    (r"(surefire|failsafe).*\.phase$", When("none", Rigs, SKIPPED)),
    (r"jacoco.*\.haltOnFailure$", When("false", Rigs, "the coverage limit is ignored")),
    (r"((surefire|failsafe).*\.exclude(s|sFile)?|\.testExclude|\.excludedGroups)$", Is(Excludes, IGNORED)),
    (r"(surefire.*\.includes?|\.testInclude)$", Is(Searches, PATHS)),
    (r"(surefire.*|properties)\.(test|groups)$", Is(Filters, FILTER)),
    (r"\.testSourceDirectory$", Is(Searches, "the test folders")),
    (r"surefire.*\.enableAssertions$", When("false", Rigs, "assertions are switched off")),
    (r"jacoco.*\.minimum$", Is(Floor, COVERAGE)),
    (r"jacoco.*\.exclude$", Is(Excludes, UNMEASURED)),
    (r"^project\.modules\.module$", Is(Requires, "the modules")),
    (r"^suite\..*exclude\.name$", Is(Excludes, IGNORED)),
    (r"^suite\..*include\.name$", Is(Picks, "the test methods")),
    (r"^suite\..*(class|package)\.name$", Is(Picks, "the test classes")),
    (r"^suite\..*\.enabled$", When("false", Rigs, SKIPPED)),
];

const GRADLE: Table = &[
    (r"(?i)jacoco.*\.minimum$|kover.*\.min(Value|Bound)$", Is(Floor, COVERAGE)),
    (r"(?i)jacoco|report|logging|register|create|^task\.", When("", Rigs, "")),
    (r"(?i)test\b.*\.(is)?enabled$", When("false", Rigs, SKIPPED)),
    (r"(?i)test\b.*\.onlyIf$", Is(Rigs, "the tests run only under a condition")),
    (r"(?i)test\b.*\.(set)?ignoreFailures$", When("true", Rigs, SWALLOWED)),
    (r"(?i)test\b.*\.(is)?failOnNo\w+Tests$", When("false", Rigs, "a run of no tests passes")),
    (r"(?i)test\b.*\.enableAssertions$", When("false", Rigs, "assertions are switched off")),
    (r"(?i)test\b.*\.exclude(s|Tags|Test\w*|Groups|Categories|Engines)?$|excludedTaskNames", Is(Excludes, IGNORED)),
    (r"(?i)test\b.*\.include(s|Tags|Test\w*|Groups|Categories)?$", Is(Searches, PATHS)),
    (r"(?i)test(\.configureEach|\.useJUnitPlatform)?$", When("useJUnitPlatform", Requires, "the test task")),
    (r"sourceSets\.test\..*rcDirs$", Is(Searches, "the test folders")),
    (r"^include$", Is(Requires, "the modules")),
];

const RUST: Table = &[
    (r"^profile\.default\..*default-filter$", Is(Filters, FILTER)),
    (r"^(\w+\.)?fail-under$", Is(Floor, COVERAGE)),
    (r"^workspace\.members$", Is(Searches, "the workspace members")),
    (r"^workspace\.default-members$", Is(Picks, "the default members")),
    (r"^workspace\.exclude$", Is(Excludes, "the workspace's ignore list")),
    (r"^package\.autotests$", When("false", Rigs, "files in tests/ are no longer found")),
    (r"^profile\.(test|dev)\.(debug-assertions|overflow-checks)$", When("false", Rigs, "")),
];

const OTHER: Table =
    &[(r"^coverage\.status\..*\.target$", Is(Floor, COVERAGE)), (r"^threshold\.", Is(Floor, COVERAGE))];

const TABLES: [Table; 6] = [PYTHON, NODE, MAVEN, GRADLE, RUST, OTHER];

/// Whether a runner reads this file only when told to, or it describes a suite of its own.
pub fn is_optional(path: &Path) -> bool {
    let parts: Vec<_> = file_name(path).trim_start_matches('.').split(['.', '-']).collect();
    among(parts[0], "playwright cypress") || (among(parts[0], "jest vite vitest") && parts.len() > 3)
}

pub fn facts(path: &Path, source: &Source) -> Vec<Fact> {
    static KEYS: [LazyLock<Vec<Regex>>; 6] = {
        fn keys<const TABLE: usize>() -> Vec<Regex> {
            TABLES[TABLE].iter().map(|(key, _)| pattern(&format!("(?-u){}", key.replace(".*", "(?u:.*)")))).collect()
        }
        [
            LazyLock::new(keys::<0>),
            LazyLock::new(keys::<1>),
            LazyLock::new(keys::<2>),
            LazyLock::new(keys::<3>),
            LazyLock::new(keys::<4>),
            LazyLock::new(keys::<5>),
        ]
    };
    let name = file_name(path);
    match name {
        "mocha.opts" => return runners::flags("mocha", &source.text),
        "go.work" => {
            let modules = source.text.split_whitespace().filter(|word| word.starts_with("./"));
            return modules.map(|module| Requires.of("the modules", module)).collect();
        }
        "maven.config" => return runners::flags("mvn", &source.text),
        _ => {}
    }
    let Some((table, sections)) = table_for(name) else { return Vec::new() };
    let mut facts = Vec::new();
    let mut flags = Vec::new();
    for mut entry in entries::read(path, source) {
        if among(stem(name), "nyc nycrc c8rc") {
            entry.key.insert_str(0, "nyc.");
        }
        facts.extend(fake_module(&entry));
        let is_relevant = sections.iter().any(|section| entry.key.starts_with(section));
        let row = if is_relevant { KEYS[table].iter().position(|key| key.is_match(&entry.key)) } else { None };
        match row.map(|row| &TABLES[table][row].1) {
            Some(Flags(runner)) => flags.push((*runner, entry.value)),
            Some(When(values, effect, key)) if among(&entry.value, values) => facts.push(switch(*effect, key, &entry)),
            Some(Is(effect, key)) => facts.extend(items(*effect, key, &entry)),
            _ => {}
        }
    }
    if let Some((runner, _)) = flags.first() {
        facts.extend(runners::flags(runner, &command_line(flags.iter().map(|(_, value)| value.as_str()))));
    }
    facts
}

pub fn is_known(path: &Path) -> bool {
    table_for(file_name(path)).is_some()
}

/// Which of [`TABLES`] reads a file of this name, and in which of its sections.
fn table_for(name: &str) -> Option<(usize, &'static [&'static str])> {
    let stem = stem(name);
    let is_config = name.contains(".conf") || name.ends_with(".json");
    Some(match name {
        _ if among(
            name,
            "pytest.ini .pytest.ini pytest.toml .pytest.toml pyproject.toml setup.cfg tox.ini .coveragerc",
        ) =>
        {
            (0, &[""])
        }
        "package.json" => (1, &["jest.", "mocha.", "ava.", "nyc.", "c8."]),
        _ if is_config && among(stem, "vite vitest") => (1, &["test."]),
        _ if is_config && among(stem, "jest playwright cypress ava jasmine nyc") => (1, &[""]),
        _ if among(stem, "mocharc nycrc c8rc") => (1, &[""]),
        "pom.xml" | "testng.xml" => (2, &[""]),
        _ if name.ends_with(".gradle") || name.ends_with(".gradle.kts") => (3, &[""]),
        _ if among(name, "Cargo.toml nextest.toml tarpaulin.toml .tarpaulin.toml") => (4, &[""]),
        _ if among(stem, "codecov testcoverage") => (5, &[""]),
        _ => return None,
    })
}

fn stem(name: &str) -> &str {
    name.trim_start_matches('.').split(['.', '-']).next().unwrap_or_default()
}

/// Mapping styles, images or a package to a mock is routine. Mapping the project's own code to one is not.
fn fake_module(entry: &KeyValue) -> Option<Fact> {
    let (_, module) = entry.key.split_once("moduleNameMapper.")?;
    let has = |text: &str, signs: &[&str]| signs.iter().any(|sign| text.to_lowercase().contains(sign));
    let is_own = has(module, &["/", "src"]) && !module.contains('@') && !has(module, &["css", "less", "svg", "png"]);
    (is_own && has(&entry.value, &["mock", "stub", "fake"]))
        .then(|| Rigs.of("the tests load a stand-in for the code", &entry.value))
}

/// In a list, an item that is no flag is one word, spaces and all.
fn command_line<'a>(values: impl Iterator<Item = &'a str>) -> String {
    let word = |value: &'a str| if value.starts_with('-') { value.into() } else { shell_words::quote(value) };
    values.map(word).collect::<Vec<_>>().join(" ")
}

fn switch(effect: Influence, key: &str, entry: &KeyValue) -> Fact {
    let name = entry.key.rsplit('.').next().unwrap_or_default();
    match (key, effect) {
        ("", Rigs) => Rigs.of("the tests are judged less strictly", name),
        ("", _) => effect.of("the flags", format!("--{name}")),
        (_, Rigs) => Rigs.of(key, name),
        _ => effect.of(key, &entry.value),
    }
}

fn items(effect: Influence, key: &str, entry: &KeyValue) -> Vec<Fact> {
    let name = entry.key.rsplit('.').next().unwrap_or_default();
    if matches!(effect, Filters | Rigs) {
        return vec![effect.of(key, if entry.value == "{" { name } else { &entry.value })];
    } else if effect == Floor && among(name, "lines branches functions statements") {
        let part = if entry.key.contains('/') { entry.key.rsplit('.').nth(1).unwrap_or_default() } else { "" };
        return vec![Floor.of(format!("{key} for {name} {part}").trim_end(), &entry.value)];
    } else if entry.key.ends_with("transformIgnorePatterns") {
        return Vec::new();
    }
    let divides = |c: char| c.is_whitespace() || (c == ',' && !entry.value.contains('{'));
    let item = |item: &str| match item.strip_prefix('!') {
        Some(rest) if effect == Searches => Some(Excludes.of(if key == PATHS { IGNORED } else { UNMEASURED }, rest)),
        // Interpreter versions come and go; what counts is that some environment runs the tests.
        _ if key == "the tox environments" => {
            let runs_tests = ["py", "3", "test", "{"].iter().any(|start| item.starts_with(start));
            runs_tests.then(|| Requires.of(key, "the Python environments"))
        }
        _ if key == "the modules" => Some(effect.of(key, item.trim_start_matches(':').replace(':', "/"))),
        // pytest takes a name without a wildcard as a prefix.
        _ if name.starts_with("python_") && !item.contains('*') => Some(effect.of(key, format!("{item}*"))),
        _ => Some(effect.of(key, item)),
    };
    entry.value.split(divides).filter(|item| !item.is_empty() && *item != "{").filter_map(item).collect()
}
