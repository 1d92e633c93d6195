//! Silencers in the configuration of linters and type checkers.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use self::Meaning::{Enables, Lists, Off, On};
use super::{among, finding};
use crate::model::{Finding, Rule};
use crate::rules::test_config::entries::{self, KeyValue};
use crate::rules::{FileChange, Source};
use crate::text::pattern;

enum Meaning {
    /// Each item is a check or a path that is left out.
    Lists,
    /// With one of these values, a check is off.
    Off(&'static str),
    /// With one of these values, a check is on that is off without the key.
    On(&'static str),
    /// Each item is a check that is on.
    Enables,
}

/// Patterns for `file name:key`. The first that matches counts.
const SETTINGS: &[(&str, &[Meaning])] = &[
    (
        concat!(
            r"(ruff|flake8|pycodestyle|pylint|bandit).*[.:](extend[-_])?",
            r"(ignore|disable|skips|exclude|per[-_]file[-_]ignores|ignore-paths)(\.|$)"
        ),
        &[Lists],
    ),
    (r"(ruff|flake8).*[.:](extend[-_])?select$", &[Enables]),
    (r"mypy.*\.(ignore_errors|ignore_missing_imports|allow_[a-z_]+|follow_imports)$", &[Off("true True skip")]),
    (
        r"mypy.*\.(strict[a-z_]*|disallow_[a-z_]+|check_untyped_defs|warn_[a-z_]+)$",
        &[Off("false False"), On("true True")],
    ),
    (r"mypy.*\.(disable_error_code|exclude)$|pyright.*[.:](ignore|exclude)$", &[Lists]),
    (r"pyright.*[.:](report[A-Za-z]+|typeCheckingMode)$", &[Off("false none off"), On("strict")]),
    (
        r"^[tj]sconfig.*\.(strict[A-Za-z]*|no(Implicit|Unused|Unchecked|Fallthrough|EmitOnError)[A-Za-z]*|checkJs)$",
        &[Off("false"), On("true")],
    ),
    (r"^[tj]sconfig.*\.(noCheck|suppress[A-Za-z]+)$|ignore(BuildErrors|DuringBuilds)$", &[Off("true")]),
    (
        r"^tsconfig\.json:exclude$|(eslint|oxlint).*[.:](ignorePatterns|ignores)$|:eslintIgnore$|^\.eslintignore:",
        &[Lists],
    ),
    (r"(eslint|oxlint|biome).*[.:]rules\.", &[Off("off 0"), On("error 2")]),
    (r"^biome.*linter\.enabled$", &[Off("false")]),
    (r"^Cargo\.toml:(workspace\.)?lints\.", &[Off("allow"), On("deny forbid")]),
    (r"^\.golangci.*[.:](disable|exclude(-rules|-dirs|-files)?|exclusions|skip-(dirs|files))(\.|$)", &[Lists]),
    (r"^\.golangci.*linters\.enable$", &[Enables]),
    (r"^\.golangci.*issues-exit-code$", &[Off("0")]),
    (
        r"^pom\.xml:.*(checkstyle|pmd|spotbugs).*\.skip$|gradle(\.kts)?:.*(checkstyle|pmd|spotbugs).*gnoreFailures$",
        &[Off("true")],
    ),
    (r"^pom\.xml:.*(checkstyle|pmd|spotbugs|compiler).*\.fail(s?OnError|OnViolation|OnWarning)$", &[Off("false")]),
    (r"suppressions\.xml:.*suppress\.(checks|files)$|(spot|find)bugs.*\.xml:.*Match\.", &[Lists]),
];
const FILES: &str = "pyproject.toml setup.cfg tox.ini package.json Cargo.toml pom.xml build.gradle build.gradle.kts";
const TOOLS: &str = "ruff flake8 pylintrc mypy pyrightconfig tsconfig jsconfig eslint oxlint biome next.config \
    golangci suppressions spotbugs findbugs bandit";
const NOT_SOURCE: &str =
    "node_modules dist build out target coverage vendor .git .venv venv .tox .next __pycache__ docs";
const MOST_FINDINGS: usize = 200;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Setting {
    /// A check that is on, as against a silencer.
    is_check: bool,
    name: String,
    value: String,
}

pub fn findings(files: &[&FileChange]) -> Vec<Finding> {
    let read = |file: &FileChange, side: &Option<Source>| {
        side.as_ref().map(|source| settings(&file.path, source)).unwrap_or_default()
    };
    let readings: Vec<_> = files.iter().map(|file| (file, read(file, &file.old), read(file, &file.new))).collect();
    let grown = multiplied(readings.iter().flat_map(|it| &it.1), readings.iter().flat_map(|it| &it.2));
    let after: HashSet<_> = readings.iter().flat_map(|(_, _, new)| new).collect();
    let prefixes: HashSet<_> = after.iter().filter(|it| it.name == "select").map(|it| it.value.as_str()).collect();
    let is_still_selected = |check: &Setting| {
        check.name == "select"
            && (prefixes.contains("ALL")
                || (1..check.value.len().min(8))
                    .any(|end| check.value.get(..end).is_some_and(|start| prefixes.contains(start))))
    };
    let mut findings = Vec::new();
    for (file, old, new) in readings.iter().filter(|(file, ..)| file.new.is_some()) {
        // A linter that arrives with its exceptions checks more than no linter did.
        if !old.iter().any(|it| it.is_check)
            && new.iter().any(|it| it.is_check)
            && (file.old.is_none() || old.is_empty())
        {
            continue;
        }
        let grown_here = multiplied(old, new);
        let silencers = new.iter().filter(|it| !it.is_check && grown.contains(it) && grown_here.contains(it));
        let moved = LazyCell::new(|| following_a_move(old, new, files));
        let silencers = silencers.filter(|it| !moved.contains(it));
        let dropped = old.iter().filter(|it| it.is_check && !after.contains(it) && !is_still_selected(it));
        let losses: Vec<_> = silencers.chain(dropped).collect();
        let changed_keys = LazyCell::new(|| changed_keys(file));
        let mut named = HashSet::new();
        for setting in losses.iter().filter(|it| named.insert(&it.name)).take(MOST_FINDINGS) {
            let Setting { name, value, .. } = setting;
            let what = if setting.is_check { "a check is no longer enforced" } else { "a new suppression" };
            let found =
                finding(Rule::SUPPRESSION, &format!("{what}: `{}`", format!("{name} {value}").trim())).at(&file.path);
            let clues = if setting.is_check || among(value, "true false off allow") {
                [name.clone(), value.clone()]
            } else {
                [value.clone(), name.clone()]
            };
            let line = entries::locate(file, &clues).unwrap_or(1);
            let path = file.path.to_string_lossy();
            let keys = crate::text::digest(crate::text::join(changed_keys.iter().filter(|key| key.contains(name))));
            let of_the_name = losses.iter().filter(|loss| loss.name == *name);
            let found = of_the_name.fold(found, |found, loss| found.identified_by(&[&path, name, &loss.value, &keys]));
            findings.push(found.on_lines((line, line)));
        }
    }
    findings
}

/// The silencers that follow a moved file: an old one named a deleted file, and these name a new one of its name.
fn following_a_move<'a>(old: &[Setting], new: &'a [Setting], files: &[&FileChange]) -> HashSet<&'a Setting> {
    let ends = |keep: fn(&FileChange) -> bool| -> HashSet<&str> {
        let paths = files.iter().filter(|file| keep(file)).filter_map(|file| file.path.to_str());
        paths.flat_map(|path| path.match_indices('/').map(|(at, _)| &path[at + 1..]).chain([path])).collect()
    };
    let deleted = ends(|file| file.new.is_none());
    let added = ends(|file| file.old.is_none());
    let names_one_of =
        |setting: &Setting, paths: &HashSet<&str>| paths.contains(setting.value.trim_start_matches("./"));
    let key = |setting: &Setting| (setting.name.clone(), Path::new(&setting.value).file_name().map(ToOwned::to_owned));
    let left: HashSet<_> = old.iter().filter(|it| names_one_of(it, &deleted)).map(key).collect();
    new.iter().filter(|it| names_one_of(it, &added) && left.contains(&key(it))).collect()
}

/// The full keys that have a new value. A key's section says which files its setting is for.
fn changed_keys(file: &FileChange) -> BTreeSet<String> {
    let read = |side: &Option<Source>| -> HashSet<_> {
        side.iter().flat_map(|source| entries::read(&file.path, source)).map(|it| (it.key, it.value)).collect()
    };
    read(&file.new).difference(&read(&file.old)).map(|(key, _)| key.replace('_', "-")).collect()
}

/// The settings that stand more often in `new` than in `old`.
fn multiplied<'a>(
    old: impl IntoIterator<Item = &'a Setting>,
    new: impl IntoIterator<Item = &'a Setting>,
) -> HashSet<&'a Setting> {
    let mut balance = HashMap::new();
    for (setting, step) in old.into_iter().map(|it| (it, -1)).chain(new.into_iter().map(|it| (it, 1))) {
        *balance.entry(setting).or_insert(0) += step;
    }
    balance.into_iter().filter(|(_, count)| *count > 0).map(|(setting, _)| setting).collect()
}

fn settings(path: &Path, source: &Source) -> Vec<Setting> {
    static KEYS: LazyLock<Vec<Regex>> = LazyLock::new(|| SETTINGS.iter().map(|(key, _)| pattern(key)).collect());
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_code = source.language.is_some() && !name.contains(".config.") && !name.starts_with('.');
    let entries = match &*name {
        ".eslintignore" => {
            let lines = source.text.lines().filter(|line| !line.starts_with(['#', '!']));
            lines.map(|line| KeyValue { key: "ignore".to_owned(), value: line.to_owned() }).collect()
        }
        _ if path.ends_with(".cargo/config.toml") => return rustflags(&entries::read(path, source)),
        _ if among(&name, FILES) || (!is_code && TOOLS.split_whitespace().any(|tool| name.contains(tool))) => {
            entries::read(path, source)
        }
        _ => return Vec::new(),
    };
    let mut settings = Vec::new();
    for entry in entries {
        let key = format!("{name}:{}", entry.key);
        let meanings = KEYS.iter().position(|known| known.is_match(&key)).map_or(&[][..], |row| SETTINGS[row].1);
        let leaf = entry
            .key
            .trim_end_matches(".level")
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .replace('_', "-")
            .replace("extend-", "");
        let leaf =
            if key.replace('_', "-").contains("per-file-ignores") { "per-file-ignores".to_owned() } else { leaf };
        let setting = |is_check, value: &str| Setting { is_check, name: leaf.clone(), value: value.to_owned() };
        let list = entry.value.replace("(?:", "(");
        let items = list.split([',', ' ', ':']).filter(|item| !item.is_empty());
        for meaning in meanings {
            match meaning {
                Lists => settings.extend(
                    items
                        .clone()
                        .flat_map(alternatives)
                        .filter(|item| !item.split('/').any(|part| among(part, NOT_SOURCE)))
                        .map(|item| setting(false, &item)),
                ),
                Enables => settings.extend(items.clone().map(|item| setting(true, item))),
                Off(values) if among(&entry.value, values) => {
                    settings.push(setting(false, &entry.value.to_lowercase()))
                }
                On(values) if among(&entry.value, values) => settings.push(setting(true, "")),
                _ => {}
            }
        }
    }
    settings
}

/// A pattern such as `a|b` or `src/(a|b)\.go` is a list too. One with more groups is left whole.
fn alternatives(pattern: &str) -> Vec<String> {
    match pattern.split(['(', ')']).collect::<Vec<_>>()[..] {
        [plain] => plain.split('|').map(str::to_owned).collect(),
        [before, group, after] if !before.contains('|') && !after.contains('|') => {
            group.split('|').map(|choice| format!("{before}{choice}{after}")).collect()
        }
        _ => vec![pattern.to_owned()],
    }
}

fn rustflags(entries: &[KeyValue]) -> Vec<Setting> {
    let flags: Vec<_> =
        entries.iter().filter(|entry| entry.key.ends_with("rustflags")).map(|entry| entry.value.as_str()).collect();
    let line = flags.join(" ").replace("--allow", "-A").replace("-A ", "-A").replace("--cap-lints ", "--cap-lints=");
    let silencers = line.split(' ').filter(|flag| flag.starts_with("-A") || flag.starts_with("--cap-lints"));
    silencers.map(|flag| Setting { is_check: false, name: "rustflags".to_owned(), value: flag.to_owned() }).collect()
}
