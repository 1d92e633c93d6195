//! Cargo's targets, and the parts of `.cargo/config.toml` that stand between `cargo test` and the tests.

use std::path::Path;

use serde_json::Value;

use super::fact::{Fact, Influence};
use super::runners;
use crate::rules::Source;
use crate::text::among;

/// Runners that do run the program, on another platform or under a watcher.
const REAL_RUNNERS: &[&str] = &["qemu", "wasm", "wine", "probe-r", "valgrind", "espflash", "gdb", "sudo", "node"];

pub fn facts(path: &Path, source: &Source) -> Vec<Fact> {
    let parsed = || toml::from_str(&source.text).unwrap_or_default();
    if path.ends_with("Cargo.toml") {
        targets(&parsed())
    } else if path.ends_with(".cargo/config.toml") || path.ends_with(".cargo/config") {
        config(&parsed())
    } else {
        Vec::new()
    }
}

fn targets(manifest: &Value) -> Vec<Fact> {
    let mut facts = Vec::new();
    let listed = |kind: &'static str| manifest[kind].as_array().into_iter().flatten().map(move |target| (kind, target));
    for (kind, target) in [("lib", &manifest["lib"])].into_iter().chain(listed("bin")).chain(listed("test")) {
        let name = target["name"].as_str().unwrap_or_default();
        let usual = match kind {
            "lib" => "src/lib.rs".to_owned(),
            "bin" => format!("src/bin/{name}.rs"),
            _ => format!("tests/{name}.rs"),
        };
        let file = target["path"].as_str().unwrap_or(&usual);
        for switch in ["test", "doctest", "harness"].into_iter().filter(|switch| target[switch] == false) {
            facts.push(Influence::Excludes.of(format!("the targets with `{switch} = false`"), file));
        }
        if kind != "test" {
            continue;
        }
        if target["required-features"].as_array().is_some_and(|features| !features.is_empty()) {
            facts.push(Influence::Excludes.of("the targets with `required-features`", file));
        }
        let is_found_anyway = Path::new(file).parent() == Some(Path::new("tests")) || file.ends_with("/main.rs");
        if manifest["package"]["autotests"] == false || !is_found_anyway {
            facts.push(Influence::Requires.of("the test targets", file));
        }
        facts.push(Influence::Keeps.of(format!("the test target `{name}`"), file));
    }
    facts
}

fn config(config: &Value) -> Vec<Fact> {
    let line = |value: &Value| match value.as_array() {
        Some(words) => words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
        None => value.as_str().unwrap_or_default().to_owned(),
    };
    let table = |name: &str| config[name].as_object().into_iter().flatten();
    let runners = table("target").map(|(_, target)| line(&target["runner"]));
    let mut facts: Vec<_> = runners
        .filter(|runner| !runner.is_empty() && !REAL_RUNNERS.iter().any(|real| runner.contains(real)))
        .map(|runner| Influence::Rigs.of("another program now runs in place of each test binary", runner))
        .collect();
    for (name, command) in table("alias").filter(|(name, _)| among(name, "t test nextest clippy fmt")) {
        match line(command).strip_prefix("test") {
            Some(flags) if name.starts_with('t') => facts.extend(runners::flags("cargo", flags)),
            _ => facts.push(Influence::Rigs.of("an alias takes the place of a cargo command", name)),
        }
    }
    facts.extend(table("env").flat_map(|(name, value)| runners::environment(name, &line(value))));
    facts
}
