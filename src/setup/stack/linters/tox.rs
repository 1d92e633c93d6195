//! Reads tox's environments from any of the files in which tox looks for them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::super::Sources;
use super::{Found, Requirements, dependency_group, project};
use crate::text::pattern;

const DEEPEST_REFERENCE: usize = 4;

/// The lines of each value, by section and key. Keys have no underscores, since tox knows most in both spellings.
type Ini = BTreeMap<String, BTreeMap<String, Vec<String>>>;

pub fn read(root: &Sources) -> Option<Found> {
    let tox = root.toml("pyproject.toml")["tool"]["tox"].take();
    if let Some(text) = root.text("tox.ini").filter(|text| text.contains("[testenv")) {
        Some(from_ini(root, "tox.ini", &text))
    } else if let Some(text) = root.text("setup.cfg").filter(|text| text.contains("[tox:tox]")) {
        Some(from_ini(root, "setup.cfg", &text))
    } else if let Some(text) = tox["legacy_tox_ini"].as_str() {
        Some(from_ini(root, "pyproject.toml", text))
    } else if tox.is_object() {
        Some(from_toml(root, "pyproject.toml", &tox))
    } else {
        root.has("tox.toml").then(|| from_toml(root, "tox.toml", &root.toml("tox.toml")))
    }
}

fn from_ini(root: &Sources, file: &'static str, text: &str) -> Found {
    let ini = parse_ini(text);
    let mut found = Found::new(file);
    for section in ini.keys().filter(|name| name.split(':').next() == Some("testenv")) {
        let name = section.split_once(':').map_or("", |(_, name)| name);
        let lines = |key: &str| {
            let written = [section, "testenv"].into_iter().find_map(|section| ini.get(section)?.get(key));
            resolve(&ini, written.map_or(&[], Vec::as_slice), DEEPEST_REFERENCE)
        };
        if !ini[section].contains_key("commands") {
            continue;
        }
        for line in lines("commands") {
            let (condition, command) = split_condition(&line);
            let environment = format!("{name}-{}", condition.split(',').next().unwrap_or_default());
            let setting = |key: &str| {
                let lines = lines(key);
                let applying =
                    lines.iter().map(|line| split_condition(line)).filter(|(only, _)| holds(only, &environment));
                applying.map(|(_, value)| value.to_owned()).collect()
            };
            // After a dash, tox ignores the result.
            if let (false, Ok(words)) = (command.starts_with('-'), shell_words::split(&substitute(command))) {
                let words: Vec<_> = words.into_iter().map(resolved).collect();
                let skips_all =
                    ["tox", "tox:tox"].iter().any(|core| is_true(ini.get(*core).and_then(|it| it.get("skipsdist"))));
                found.add_command(&environment, &words, &requirements(root, &setting, skips_all));
            }
        }
    }
    found
}

fn from_toml(root: &Sources, file: &'static str, tox: &Value) -> Found {
    let mut found = Found::new(file);
    for (name, environment) in tox["env"].as_object().into_iter().flatten() {
        let setting = |key: &str| {
            let tables = [environment, &tox["env_run_base"]].into_iter().filter_map(Value::as_object);
            let value = tables.flatten().find(|(own, _)| own.replace('_', "") == key).map(|(_, value)| value);
            value.map(toml_words).unwrap_or_default()
        };
        let requirements = requirements(root, &setting, tox["no_package"] == true);
        for command in environment["commands"].as_array().into_iter().flatten() {
            let words = toml_words(command).into_iter().map(|word| substitute(&word)).filter(|word| !word.is_empty());
            let words: Vec<_> = words.map(resolved).collect();
            if command[0] != "-" {
                found.add_command(name, &words, &requirements);
            }
        }
    }
    found
}

/// A table that we cannot replace stays as its JSON, whose braces mark it as unresolved.
fn toml_words(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(word) => vec![word.clone()],
        Value::Array(items) => items.iter().flat_map(toml_words).collect(),
        _ if value["replace"] == "posargs" => toml_words(&value["default"]),
        _ => vec![value.to_string()],
    }
}

fn is_true(lines: Option<&Vec<String>>) -> bool {
    lines.is_some_and(|lines| lines.iter().any(|line| line.eq_ignore_ascii_case("true")))
}

fn requirements(root: &Sources, setting: &dyn Fn(&str) -> Vec<String>, skips_project: bool) -> Requirements {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(-[a-z]|--[a-z-]+)[\s=]*(.*)"));
    if setting("changedir").iter().any(|folder| substitute(folder) != ".") {
        return Err("it runs in another folder");
    }
    let names = |key: &str| -> Vec<String> {
        setting(key).join(",").split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
    };
    let mut wanted = Vec::new();
    for line in setting("deps") {
        let line = resolved(substitute(&line)).ok_or("its requirements are computed")?;
        match OPTION.captures(&line) {
            Some(option) => {
                wanted.extend([&option[1], &option[2]].into_iter().filter(|w| !w.is_empty()).map(str::to_owned))
            }
            None => wanted.push(line),
        }
    }
    wanted.extend(names("dependencygroups").iter().flat_map(|group| dependency_group(root, group)));
    if !(skips_project || is_true(Some(&setting("skipinstall"))) || setting("package") == ["skip"]) {
        wanted.extend(project(root, &names("extras")));
    }
    Ok(wanted)
}

fn parse_ini(text: &str) -> Ini {
    let mut ini = Ini::new();
    let mut section = String::new();
    let mut key = String::new();
    for raw in text.replace("\r\n", "\n").replace("\\\n", " ").lines() {
        let line = raw.split(" #").next().unwrap_or_default().trim();
        let is_continued = raw.starts_with([' ', '\t']) && !key.is_empty();
        let value = match line.split_once('=') {
            _ if line.starts_with(['#', ';']) => continue,
            _ if line.starts_with('[') && line.ends_with(']') => {
                section = line.trim_matches(['[', ']']).to_owned();
                key.clear();
                continue;
            }
            Some((name, value)) if !is_continued => {
                key = name.trim().replace('_', "");
                value.trim()
            }
            _ => line,
        };
        let lines = ini.entry(section.clone()).or_default().entry(key.clone()).or_default();
        if !value.is_empty() {
            lines.push(value.to_owned());
        }
    }
    ini
}

/// Replaces references such as `{[testenv]deps}`.
fn resolve(ini: &Ini, lines: &[String], depth: usize) -> Vec<String> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\[([^\]]+)\]([\w-]+)\}"));
    let mut result = Vec::new();
    for line in lines {
        let replaced = REFERENCE.replace_all(line, |found: &Captures| {
            let target = ini.get(&found[1]).and_then(|section| section.get(&found[2].replace('_', "")));
            let separator = if found[0].len() == line.len() { "\n" } else { " " };
            match target.filter(|_| depth > 0) {
                Some(lines) => resolve(ini, lines, depth - 1).join(separator),
                None => found[0].to_owned(),
            }
        });
        result.extend(replaced.lines().map(str::to_owned));
    }
    result
}

/// A line such as `lint: flake8` counts only in the environments that it names.
fn split_condition(line: &str) -> (&str, &str) {
    let is_condition = |head: &str| head.chars().all(|c| c.is_ascii_alphanumeric() || "!,-_.{}".contains(c));
    line.split_once(": ").filter(|(head, _)| is_condition(head)).map_or(("", line), |(head, rest)| (head, rest.trim()))
}

fn holds(condition: &str, environment: &str) -> bool {
    let has = |factor: &str| environment.split(['-', '{', '}', ',']).any(|own| own == factor);
    let is_met = |factor: &str| factor.strip_prefix('!').map_or_else(|| has(factor), |factor| !has(factor));
    condition.is_empty() || condition.split(',').any(|all| all.split('-').all(is_met))
}

/// Replaces what has one value in a fresh clone where tox is given no arguments.
fn substitute(text: &str) -> String {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([^{}]*)\}"));
    let once = |text: &str| {
        let replaced =
            PLACE.replace_all(text, |found: &Captures| match found[1].splitn(2, ':').collect::<Vec<_>>()[..] {
                ["posargs"] => String::new(),
                ["posargs", default] => default.to_owned(),
                ["env", name] if name.contains(':') => name.split_once(':').unwrap_or_default().1.to_owned(),
                ["toxinidir" | "tox_root"] => ".".to_owned(),
                ["envpython" | "env_python"] => "python".to_owned(),
                ["envbindir" | "env_bin_dir"] => "bin".to_owned(),
                ["/"] => "/".to_owned(),
                _ => found[0].to_owned(),
            });
        replaced.into_owned()
    };
    // A default may hold another, as in `{posargs:{toxinidir}/src}`.
    once(&once(text))
}

fn resolved(word: String) -> Option<String> {
    (!word.contains('{')).then_some(word)
}
