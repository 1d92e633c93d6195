//! Reads the jobs of a CI pipeline. Providers share enough words that one walk serves them all.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::entries;
use super::fact::{CONDITIONAL, Influence, Job, Run, SWALLOWED, rigged};
use super::shell::Shell;
use super::{file_name, runners};
use crate::text::among;
use crate::text::pattern;

const PIPELINES: &str = ".gitlab-ci .travis appveyor .appveyor azure-pipelines .azure-pipelines bitbucket-pipelines \
    .drone .woodpecker .cirrus Taskfile";
const CODE: &str = "run script test_script command commands cmds cmd bash sh pwsh powershell";
const LENIENCY: &str = "continue-on-error continueOnError allow_failure ignore_error soft_fail";
const NEVER: &str = "the tests never run";

pub fn is_pipeline(path: &Path) -> bool {
    let Some((stem, "yml" | "yaml")) = file_name(path).rsplit_once('.') else { return false };
    let folders = [".github/workflows", ".github/actions", ".circleci", ".buildkite", ".forgejo", ".gitea"];
    among(stem, PIPELINES) || folders.iter().any(|folder| path.starts_with(folder))
}

pub fn jobs(path: &Path, text: &str) -> Vec<Job> {
    let root = entries::yaml(text);
    let is_gitlab = file_name(path).starts_with(".gitlab-ci");
    let top_level = if is_gitlab { root.as_object() } else { None };
    let table = root["jobs"].as_object().or(root["tasks"].as_object()).or(top_level);
    let Some(table) = table else { return vec![Job { name: file_name(path).to_owned(), runs: runs(&root) }] };
    let job = |(name, job): (&String, &Value)| {
        let mut runs = governed(runs(job), &root);
        runs.iter_mut().for_each(|run| run.facts.extend(triggers(&root["on"])));
        Job { name: name.clone(), runs }
    };
    table.iter().map(job).collect()
}

fn runs(value: &Value) -> Vec<Run> {
    let Some(table) = value.as_object() else { return value.as_array().into_iter().flatten().flat_map(runs).collect() };
    let mut found = Vec::new();
    for (key, inner) in table.iter().filter(|(key, _)| !key.starts_with("after_")) {
        let lines = inner.as_array().map_or(std::slice::from_ref(inner), Vec::as_slice);
        for line in lines {
            match line.as_str() {
                Some(code) if among(key, CODE) => found.extend(step(code, value)),
                _ => found.extend(runs(line)),
            }
        }
    }
    match value["uses"].as_str() {
        Some(action) if action.contains("actions-rs/cargo") => {
            let [command, arguments] = ["command", "args"].map(|key| value["with"][key].as_str().unwrap_or_default());
            found.extend(step(&format!("cargo {command} {arguments}"), value));
        }
        Some(action) if action.contains("test") && (action.starts_with("./") || action.contains("/workflows/")) => {
            found.push(Run { runner: "workflow", command: action.to_owned(), callee: None, facts: Vec::new() });
        }
        _ => {}
    }
    governed(found, value)
}

fn step(code: &str, step: &Value) -> Vec<Run> {
    static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{\{[^}]*?([A-Za-z_]*) *\}\}"));
    let mut shell = Shell::strict();
    shell.pipes_fail = step["shell"] == "bash";
    shell.runs(&EXPRESSION.replace_all(code, "$${${1}_}").replace("_}", "}"))
}

/// Applies what a step, a job or the whole file says about the runs inside it.
fn governed(mut runs: Vec<Run>, settings: &Value) -> Vec<Run> {
    for (key, value) in settings.as_object().into_iter().flatten() {
        let text = value
            .as_str()
            .map_or_else(|| if value.is_boolean() { value.to_string() } else { String::new() }, str::to_owned);
        let text = text.trim_matches(['$', '{', '}', ' ', '\n']);
        runs = match key.as_str() {
            _ if runs.is_empty() => break,
            _ if among(key, LENIENCY) && text == "true" => rigged(runs, SWALLOWED, key),
            "if" | "condition" | "enabled" if text.split("&&").any(|part| among(part.trim(), "false 0 !true")) => {
                rigged(runs, NEVER, text)
            }
            "when" if among(text, "never manual") => rigged(runs, NEVER, text),
            "rules" if value[0]["when"] == "never" && value[0]["if"].is_null() => rigged(runs, NEVER, "never"),
            "if" if !is_routine(text) => rigged(runs, CONDITIONAL, text),
            "env" | "variables" | "environment" => {
                let variables = value.as_object().into_iter().flatten();
                let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                let facts: Vec<_> =
                    variables.flat_map(|(name, value)| runners::environment(name, &text(value))).collect();
                runs.iter_mut().for_each(|run| run.facts.extend(facts.iter().cloned()));
                runs
            }
            _ => runs,
        };
    }
    runs
}

/// Conditions that share the work among machines, or that hold for every ordinary change.
fn is_routine(condition: &str) -> bool {
    ["always()", "success()", "cancelled()", "matrix.", "runner.os", "draft", "skip ci", "ci skip", "github.repository"]
        .iter()
        .any(|sign| condition.contains(sign))
}

fn triggers(on: &Value) -> Option<super::Fact> {
    let events = ["push", "pull_request", "pull_request_target", "merge_group", "workflow_call"];
    let has = |event: &&str| {
        let is_muted = ["paths-ignore", "branches-ignore"]
            .iter()
            .any(|key| on[event][key].as_array().is_some_and(|list| list.contains(&"**".into())));
        !is_muted
            && (on == event
                || on.get(event).is_some()
                || on.as_array().is_some_and(|list| list.contains(&(*event).into())))
    };
    (!on.is_null() && !events.iter().any(has))
        .then(|| Influence::Rigs.of("a push or a pull request no longer starts the tests", "on"))
}
