//! Reads the jobs of package scripts, tox, and Python and shell scripts.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::entries;
use super::fact::{Job, Run, SWALLOWED, rigged};
use super::shell::Shell;
use super::{MOST_RUNS, file_name, make, runners, settings};
use crate::rules::syntax::{Language, descendants, text_of};
use crate::rules::{FileChange, Source};
use crate::text::among;
use crate::text::pattern;

pub fn read(path: &Path, source: &Source) -> Vec<Job> {
    let name = file_name(path);
    match name {
        "package.json" => scripts(path, source, &["scripts."]),
        "pyproject.toml" => {
            scripts(path, source, &["tool.poe.tasks.", "tool.pdm.scripts.", "tool.hatch.envs.default.scripts."])
        }
        "tox.ini" => tox(path, source),
        "noxfile.py" | "tasks.py" | "run_tests.py" | "runtests.py" => python(name, source),
        _ if among(&name.to_lowercase(), "makefile gnumakefile justfile .justfile") || name.ends_with(".mk") => {
            make::jobs(&source.text)
        }
        _ if source.language == Some(Language::Shell) => {
            vec![Job { name: name.to_owned(), runs: script(&source.text) }]
        }
        _ => Vec::new(),
    }
}

/// A script or a configuration that this diff adds is judged by what it does, not by its name.
pub fn through_new_file(mut run: Run, files: &[FileChange]) -> Vec<Run> {
    let callee = match &run.callee {
        Some(callee) if run.runner != "task" => Some(callee.trim_start_matches("./")),
        _ => None,
    };
    let file = callee.and_then(|callee| files.iter().find(|file| file.old.is_none() && file.path.ends_with(callee)));
    let Some((path, source)) = file.and_then(|file| Some((&file.path, file.new.as_ref()?))) else { return vec![run] };
    if run.runner != "script" {
        run.facts.extend(settings::facts(if run.runner == "pytest" { Path::new("pytest.ini") } else { path }, source));
        return vec![run];
    }
    if source.language != Some(Language::Shell) {
        let signs = ["assert", "expect", "spawn", "exec", "subprocess", "require(", "import "];
        let has_sign = signs.iter().any(|sign| source.text.contains(sign));
        return if has_sign { vec![run] } else { Vec::new() };
    }
    let mut runs = script(&source.text);
    runs.iter_mut().for_each(|inner| inner.facts.extend(run.facts.iter().cloned()));
    runs
}

fn script(text: &str) -> Vec<Run> {
    let is_strict = text.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains(" -e"));
    if is_strict { Shell::strict() } else { Shell::default() }.runs(&text.replace('\r', ""))
}

fn scripts(path: &Path, source: &Source, tables: &[&str]) -> Vec<Job> {
    let mut tasks = HashMap::new();
    for entry in entries::read(path, source) {
        let name = tables.iter().find_map(|table| entry.key.strip_prefix(table));
        tasks.extend(name.map(|name| (name.to_owned(), entry.value)));
    }
    let job = |(name, code): (&String, &String)| {
        let before = tasks.get(&format!("pre{name}")).map(|before| format!("{before} && ")).unwrap_or_default();
        Job { name: name.clone(), runs: Shell::with_tasks(&tasks).runs(&(before + code)) }
    };
    // A watcher is for people, and judges nothing.
    let sorted: BTreeMap<_, _> = tasks.iter().filter(|(name, _)| !name.contains("watch")).collect();
    sorted.into_iter().take(MOST_RUNS).map(job).collect()
}

fn tox(path: &Path, source: &Source) -> Vec<Job> {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{posargs:?([^{}]*)\}|^[a-z0-9,!{}-]+: "));
    let entries = entries::read(path, source);
    let mut jobs: BTreeMap<&str, Vec<Run>> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.key.ends_with(".commands")).take(MOST_RUNS) {
        let name = entry.key.trim_end_matches(".commands");
        let code = PLACEHOLDER.replace_all(&entry.value, "$1").replace("{envpython}", "python").replace('{', "${");
        let mut runs = Shell::strict().runs(code.trim_start_matches(['-', ' ']));
        if code.starts_with('-') {
            runs = rigged(runs, SWALLOWED, &entry.value);
        }
        for setting in entries.iter() {
            if runs.is_empty() {
                break;
            }
            match (setting.key.strip_prefix(name), setting.value.split_once('=')) {
                (Some(".ignore_outcome"), _) if setting.value.eq_ignore_ascii_case("true") => {
                    runs = rigged(runs, SWALLOWED, "ignore_outcome");
                }
                (Some(".setenv" | ".set_env"), Some((name, value))) => {
                    runs.iter_mut().for_each(|run| run.facts.extend(runners::environment(name.trim(), value.trim())));
                }
                _ => {}
            }
        }
        jobs.entry(name).or_default().extend(runs);
    }
    jobs.into_iter().map(|(name, runs)| Job { name: name.to_owned(), runs }).collect()
}

/// The runs of a Python script: `session.run(…)`, `subprocess.run([…])` and `pytest.main([…])`.
fn python(name: &str, source: &Source) -> Vec<Job> {
    let mut runs = Vec::new();
    for call in source.tree().iter().flat_map(|tree| descendants(tree.root_node())) {
        let callee = call.child_by_field_name("function").map_or("", |callee| text_of(callee, &source.text));
        if ![".run", ".call", ".check_call", "pytest.main"].iter().any(|end| callee.ends_with(end)) {
            continue;
        }
        let parts: Vec<_> = descendants(call).take(MOST_RUNS).collect();
        let options = parts.iter().position(|part| part.kind() == "keyword_argument").unwrap_or(parts.len());
        let strings = parts[..options]
            .iter()
            .filter(|part| part.kind() == "string_content")
            .map(|part| text_of(*part, &source.text));
        let words: Vec<_> = callee.strip_suffix(".main").into_iter().chain(strings).map(str::to_owned).collect();
        let found = Vec::from_iter(runners::recognise(words.strip_prefix(&["-m".to_owned()]).unwrap_or(&words)));
        let is_lenient = parts.iter().any(|part| text_of(*part, &source.text) == "success_codes");
        runs.extend(if is_lenient { rigged(found, SWALLOWED, "success_codes") } else { found });
    }
    vec![Job { name: name.to_owned(), runs }]
}
