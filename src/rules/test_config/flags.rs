//! Reads the arguments of a known test runner.

use super::fact::{COVERAGE, FILTER, Fact, IGNORED, Influence, PATHS, TARGETS};
use super::tools::Runner;
use crate::text::among;

/// Flags that take no value, so the word after one is an operand.
const SWITCHES: &str = "-v -vv -q -x -s -ra -- --verbose --quiet --bail --ci --coverage --run --runInBand -i --silent \
    --exit --check-leaks --release --locked --nocapture --exact -cover";
const FLOORS: &str = "--cov-fail-under --fail-under --fail-under-lines --lines --branches --functions --statements";
/// An unknown flag with one of these in its name takes a path that is not a test path.
const OTHER_PATHS: &[&str] = &["setup", "output", "report", "config", "file", "cache", "xml"];

pub fn read(runner: &Runner, words: &[String]) -> Vec<Fact> {
    let family = runner.names.split(' ').next().unwrap_or_default();
    let mut facts = floors(words);
    let words = respell(family, words);
    let mut words = words.iter().map(String::as_str);
    let mut unknown = None;
    while let Some(word) = words.next() {
        let split = if word.starts_with('-') { word.split_once('=') } else { None };
        let (flag, attached) = split.map_or((word, None), |(flag, value)| (flag, Some(value)));
        let mut value = || attached.or_else(|| words.next()).unwrap_or_default();
        let after = unknown.take();
        if among(flag, runner.rigs) || among(word, "--help --version -count=0 --coverageThreshold={} --coverage=false")
        {
            let rig = Influence::Rigs.of("fewer tests run, or failures count for less", flag);
            if attached != Some("false") || flag == "--coverage" {
                facts.push(rig);
            }
        } else if among(flag, runner.filters) {
            let filter = Some(value()).filter(|value| !among(value, ". .*") && !is_variable(value));
            facts.extend(filter.map(|filter| Influence::Filters.of(FILTER, filter)));
        } else if among(flag, runner.excludes) {
            let is_relevant =
                |item: &&str| family != "gradle" || item.to_lowercase().contains("test") || *item == "check";
            facts.extend(value().split(',').filter(is_relevant).map(|item| Influence::Excludes.of(IGNORED, item)));
        } else if among(flag, runner.picks) {
            let key = if among(flag, "--test --bin --example") { TARGETS } else { "the packages" };
            facts.extend(value().split(',').map(|item| Influence::Picks.of(key, item)));
        } else if family == "cargo" && among(flag, "--lib --bins --doc --examples --benches --tests") {
            let kinds = if flag == "--tests" { &["--tests", "--lib", "--bins"][..] } else { &[flag] };
            facts.extend(kinds.iter().map(|kind| Influence::Picks.of(TARGETS, *kind)));
        } else if among(flag, runner.requires) {
            facts.push(Influence::Requires.of("the flags", if flag == "--all" { "--workspace" } else { flag }));
        } else if among(flag, "--features -tags") {
            facts.extend(value().split([',', ' ']).map(|item| Influence::Requires.of("the features", item)));
        } else if among(flag, runner.valued) {
            facts.extend(setting(flag, value()));
        } else if flag.starts_with('-') {
            unknown = (attached.is_none() && !among(flag, SWITCHES)).then(|| flag.to_lowercase());
        } else if !among(word, runner.verbs) && !among(word, "run watch discover start") && !word.starts_with('+') {
            let names_tests = ["test", "spec", "./"].iter().any(|sign| word.contains(sign));
            let is_value = after.is_some_and(|flag| !names_tests || OTHER_PATHS.iter().any(|sign| flag.contains(sign)));
            if !is_value {
                facts.extend(operand(family, word));
            }
        }
    }
    facts
}

/// Brings each flag to the spelling that the table has.
fn respell(family: &str, words: &[String]) -> Vec<String> {
    let mut plain: Vec<String> = Vec::new();
    for word in words {
        let cluster = word.strip_prefix('-').map(|flags| flags.trim_start_matches(['v', 'q', 'x', 's']));
        match (family, cluster) {
            ("pytest", Some(rest)) if rest.starts_with(['k', 'm', 'W']) => {
                plain.push(format!("-{}", &rest[..1]));
                plain.extend(Some(rest[1..].trim_start_matches('=').to_owned()).filter(|value| !value.is_empty()));
            }
            ("go", Some(_)) if word != "--" => {
                plain.push(format!("-{}", word.trim_start_matches('-').trim_start_matches("test.")))
            }
            ("mvn", None) if plain.pop_if(|last| among(last, "-D --define")).is_some() => {
                plain.push(format!("-D{word}"))
            }
            _ => plain.push(word.clone()),
        }
    }
    plain
}

fn is_variable(value: &str) -> bool {
    value.split('$').skip(1).any(|rest| rest.starts_with(|c: char| c.is_alphanumeric() || c == '{' || c == '('))
}

fn setting(flag: &str, value: &str) -> Option<Fact> {
    let overrides = ["/dev/null", "addopts=", "testpaths=", "python_", "no:python", "no:unittest"];
    match (flag, value) {
        ("-W", "error") => Some(Influence::Requires.of("the warning filters", value)),
        _ if overrides.iter().any(|start| value.starts_with(start)) => {
            Some(Influence::Rigs.of("the runner's settings are overridden", value))
        }
        _ => None,
    }
}

pub fn floors(words: &[String]) -> Vec<Fact> {
    let floor = |(index, word): (usize, &String)| {
        let (flag, value) = word.split_once('=').or_else(|| Some((word, words.get(index + 1)?)))?;
        let key = if flag.contains("fail-under") {
            COVERAGE.to_owned()
        } else {
            format!("{COVERAGE} for {}", flag.trim_start_matches('-'))
        };
        (among(flag, FLOORS) && value.parse::<f64>().is_ok()).then(|| Influence::Floor.of(key, value))
    };
    words.iter().enumerate().filter_map(floor).collect()
}

fn operand(family: &str, word: &str) -> Option<Fact> {
    match family {
        "go" if word.contains("grep") => Some(Influence::Filters.of(FILTER, word)),
        _ if word.contains(['$', '`', '%']) || word.is_empty() => None,
        "mvn" | "tox" => None,
        "gradle" => word.contains(':').then(|| Influence::Picks.of("the packages", word)),
        "cargo" => Some(Influence::Filters.of(FILTER, word)),
        "go" => Some(Influence::Searches.of(
            PATHS,
            match word.strip_suffix("...") {
                Some(folder) => format!("{}**", folder.trim_start_matches("./")),
                None => format!("{}/*.go", word.trim_end_matches('/')),
            },
        )),
        _ => Some(Influence::Searches.of(PATHS, word)),
    }
}
