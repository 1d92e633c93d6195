//! Reads `.pre-commit-config.yaml`.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::super::Sources;
use super::tools::Invocation;
use super::{Call, Found, hook_files, project};
use crate::plan::yaml;
use crate::text::pattern;

const FILE: &str = ".pre-commit-config.yaml";

/// A hook's id, and the command and default arguments that its repository gives it.
const HOOKS: &[(&str, &str, &str)] = &[
    ("ruff", "ruff check --force-exclude", ""),
    ("ruff-check", "ruff check --force-exclude", ""),
    ("ruff-format", "ruff format --force-exclude", ""),
    ("black", "black", ""),
    ("black-jupyter", "black", ""),
    ("isort", "isort", "--filter-files"),
    ("flake8", "flake8", ""),
    ("pylint", "pylint", ""),
    ("mypy", "mypy", "--ignore-missing-imports --scripts-are-modules"),
    ("pyright", "pyright", ""),
    ("basedpyright", "basedpyright", ""),
];

#[derive(Deserialize, Default)]
#[serde(default)]
struct Config {
    repos: Vec<Repository>,
    files: String,
    exclude: String,
    default_stages: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Repository {
    repo: String,
    rev: String,
    hooks: Vec<Hook>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Hook {
    id: String,
    entry: Option<String>,
    args: Option<Vec<String>>,
    language: String,
    files: String,
    exclude: String,
    exclude_types: Vec<String>,
    additional_dependencies: Vec<String>,
    pass_filenames: Option<serde_json::Value>,
    stages: Vec<String>,
}

pub fn read(root: &Sources) -> Option<Found> {
    let text = root.text(FILE)?;
    let mut found = Found::new(FILE);
    let Ok(config) = yaml::parse_foreign::<Option<Config>>(&text, FILE, 0) else {
        found.others.push(("all".to_owned(), Some("the file could not be read")));
        return Some(found);
    };
    let config = config?;
    // These only tidy files or check the configuration itself.
    let is_housekeeping =
        |name: &str| name == "meta" || name == "builtin" || name.contains("pre-commit/pre-commit-hooks");
    for repository in &config.repos {
        for hook in &repository.hooks {
            let stages = if hook.stages.is_empty() { &config.default_stages } else { &hook.stages };
            let runs_unasked = |stage: &String| ["commit", "push"].contains(&stage.trim_start_matches("pre-"));
            let Some(invocation) = invocation(repository, hook) else {
                if !is_housekeeping(&repository.repo) {
                    found.others.push((hook.id.clone(), None));
                }
                continue;
            };
            let name = invocation.tool.command.to_owned();
            if !stages.is_empty() && !stages.iter().any(runs_unasked) {
                found.others.push((name, Some("it runs at neither commit nor push")));
                continue;
            }
            let requirements = requirements(root, &text, repository, hook, &invocation);
            match (requirements, files(root, &config, hook, &invocation)) {
                (Ok(requirements), Ok(files)) => found.calls.push(Call { invocation, requirements, files }),
                (Err(reason), _) | (_, Err(reason)) => found.others.push((name, Some(reason))),
            }
        }
    }
    // Each hook runs, so none gives way to another of the same tool.
    found.calls.iter_mut().for_each(|call| call.invocation.fixes = false);
    Some(found)
}

fn invocation(repository: &Repository, hook: &Hook) -> Option<Invocation> {
    let published = HOOKS.iter().find(|(id, ..)| *id == hook.id && repository.repo != "local");
    let mut words = shell_words::split(hook.entry.as_deref().or(published.map(|(_, entry, _)| *entry))?).ok()?;
    match (&hook.args, published) {
        (Some(arguments), _) => words.extend(arguments.iter().cloned()),
        (None, Some((.., defaults))) => words.extend(defaults.split_whitespace().map(str::to_owned)),
        (None, None) => {}
    }
    Invocation::parse(&words)
}

fn requirements(
    root: &Sources,
    text: &str,
    repository: &Repository,
    hook: &Hook,
    call: &Invocation,
) -> super::Requirements {
    let tool = call.tool;
    let mut requirements = hook.additional_dependencies.clone();
    if repository.repo != "local" {
        // The tags of another repository, such as the old pre-commit-hooks, are not this tool's versions.
        let name = repository.repo.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_lowercase();
        let version = version(text, &repository.rev).filter(|_| name.contains(tool.program()));
        requirements.insert(0, format!("{}=={}", tool.program(), version.ok_or("its `rev` names no version of it")?));
    }
    // Such a hook runs in the user's own environment, where these tools follow the project's imports.
    let is_system = matches!(&*hook.language, "system" | "unsupported") || tool.command == "pylint";
    if is_system && hook.language != "python" && (tool.job == "types" || tool.command == "pylint") {
        requirements.extend(project(root, &[]));
    }
    Ok(tool.among(requirements))
}

/// `pre-commit autoupdate --freeze` writes a commit, and its tag in a comment.
fn version(text: &str, rev: &str) -> Option<String> {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^v?([0-9]+(?:\.[0-9]+)+(?:(?:a|b|rc|\.post)[0-9]+)?)$"));
    let comments = text.lines().filter(|line| line.contains(rev)).filter_map(|line| line.split_once('#'));
    let mut words = [rev].into_iter().chain(comments.flat_map(|(_, comment)| comment.split_whitespace()));
    words.find_map(|word| Some(VERSION.captures(word)?[1].to_owned()))
}

fn files(root: &Sources, config: &Config, hook: &Hook, call: &Invocation) -> Result<Option<String>, &'static str> {
    // pre-commit reads YAML 1.1, in which `no` is false too.
    let is_false =
        |value: &serde_json::Value| *value == false || ["no", "False", "off"].iter().any(|word| value == word);
    if hook.pass_filenames.as_ref().is_some_and(is_false) {
        return Ok(None);
    }
    let takes_stubs = call.tool.job != "lint" || call.tool.program() == "ruff";
    let globs =
        if takes_stubs && !hook.exclude_types.iter().any(|kind| kind == "pyi") { "'*.py' '*.pyi'" } else { "'*.py'" };
    let files = hook_files::pipeline(globs, &[&config.files, &hook.files], &[&config.exclude, &hook.exclude]);
    let files = files.ok_or("grep has no form of its `files` or `exclude`")?;
    // A gate that is given no file would always pass.
    if (root.works)(&format!("{files} | grep -zq .")) { Ok(Some(files)) } else { Err("it matches no Python file") }
}
