//! Python's linters and type checkers that a project runs only through pre-commit, tox or nox.
//!
//! The gate calls the tool itself: those runners would fix files, and fetch tools while the gate runs. As under them,
//! each tool gets an environment of its own, so that its pins cannot clash with the project's.

mod hook_files;
mod nox;
mod pre_commit;
#[cfg(test)]
mod tests;
mod tools;
mod tox;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use self::tools::Invocation;
use super::{Recipe, Sources};
use crate::text::{self, pattern};

/// Inside `.venv`, which worktrees keep.
const ENVIRONMENTS: &str = ".venv/linters";
const DEEPEST_INCLUDE: usize = 8;

/// One use of a tool.
struct Call {
    invocation: Invocation,
    /// Arguments for `pip install`.
    requirements: Vec<String>,
    /// A command that lists the files to check, if the arguments do not name them.
    files: Option<String>,
}

/// What one file runs.
#[derive(Default)]
struct Found {
    file: &'static str,
    calls: Vec<Call>,
    /// The name of each check that can be no gate, and the reason if it is a tool that we know.
    others: Vec<(String, Option<&'static str>)>,
}

/// Adds a recipe for each tool that has no gate yet. Returns a notice for each file with checks that got none.
pub fn add(root: &Sources, recipes: &mut Vec<Recipe>) -> Vec<String> {
    let files: Vec<_> = [pre_commit::read, tox::read, nox::read].iter().filter_map(|read| read(root)).collect();
    drop_guessed_formatter(&files, recipes);
    let has_uv = recipes.iter().any(|recipe| recipe.name == "uv" && recipe.missing.is_none());
    let mut environments = Vec::new();
    for found in &files {
        let mut calls: Vec<_> =
            found.calls.iter().filter(|call| !is_gate(call.invocation.tool.command, recipes)).collect();
        // Where one session formats and another checks, the second says what the project demands.
        let checking: Vec<_> = calls.iter().map(|call| &call.invocation).filter(|call| !call.fixes).collect();
        calls.retain(|call| !call.invocation.fixes || checking.iter().all(|it| it.tool != call.invocation.tool));
        for call in calls {
            let recipe = recipe(root, call, has_uv, &mut environments);
            match recipes.iter_mut().find(|other| other.name == recipe.name) {
                None => recipes.push(recipe),
                Some(same) => {
                    same.setup.extend(recipe.setup);
                    if !recipe.gates.iter().all(|gate| same.gates.contains(gate)) {
                        same.gates.extend(recipe.gates);
                    }
                }
            }
        }
    }
    files.iter().filter_map(|found| notice(found, recipes)).collect()
}

fn is_gate(tool: &str, recipes: &[Recipe]) -> bool {
    let calls = |command: &str| format!(" {} ", command.replace('/', " ")).contains(&format!(" {tool} "));
    let at_root = recipes.iter().filter(|recipe| recipe.folder.as_os_str().is_empty());
    at_root.flat_map(|recipe| &recipe.gates).any(|(_, command)| calls(command))
}

/// A project that lists ruff is taken to format with it, until it turns out to run black instead.
fn drop_guessed_formatter(files: &[Found], recipes: &mut [Recipe]) {
    let runs = |tool| files.iter().flat_map(|found| &found.calls).any(|call| call.invocation.tool.command == tool);
    if runs("black") && !runs("ruff format") {
        for recipe in recipes.iter_mut().filter(|recipe| recipe.folder.as_os_str().is_empty()) {
            recipe.gates.retain(|(_, command)| !command.ends_with("ruff format --check"));
        }
    }
}

/// `environments` holds the folder of each list of requirements that an earlier recipe installs.
fn recipe(root: &Sources, call: &Call, has_uv: bool, environments: &mut Vec<(Vec<String>, String)>) -> Recipe {
    let tool = call.invocation.tool;
    let mut recipe = Recipe::new(tool.program(), if has_uv { "uv" } else { "python3" }, root);
    let shared = environments.iter().find(|(requirements, _)| *requirements == call.requirements);
    let folder = shared.map(|(_, folder)| folder.clone()).unwrap_or_else(|| {
        let mut folder = format!("{ENVIRONMENTS}/{}", tool.program());
        if environments.iter().any(|(_, taken)| *taken == folder) {
            folder += &format!("-{}", environments.len() + 1);
        }
        let wanted = shell_words::join(&call.requirements);
        recipe.setup.push(if has_uv {
            format!("uv venv --quiet --allow-existing {folder} && uv pip install --quiet --python {folder} {wanted}")
        } else {
            format!("python3 -m venv {folder} && {folder}/bin/python -m pip install --quiet {wanted}")
        });
        environments.push((call.requirements.clone(), folder.clone()));
        folder
    });
    let command = call.invocation.command(&folder, call.files.is_some(), root);
    match &call.files {
        Some(files) => recipe.gate(tool.job, format!("{files} | xargs -0 -r {command}")),
        None => recipe.gate(tool.job, command),
    }
    recipe
}

fn notice(found: &Found, recipes: &[Recipe]) -> Option<String> {
    let mut names = Vec::new();
    for (name, reason) in found.others.iter().filter(|(name, _)| !is_gate(name, recipes)) {
        let entry = reason.map_or_else(|| name.clone(), |reason| format!("{name} ({reason})"));
        if !names.contains(&entry) {
            names.push(entry);
        }
    }
    (!names.is_empty()).then(|| format!("{} has checks that got no gate: {}", found.file, text::join(names)))
}

impl Found {
    fn new(file: &'static str) -> Self {
        Self { file, ..Self::default() }
    }

    /// Takes a command of a tox environment or a nox session. `requirements` says why, if they cannot be told.
    fn add_command(&mut self, session: &str, words: &[Option<String>], requirements: &Requirements) {
        static CHECKING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?i)lint|style|typ(?:e|ing)|check|format|fmt|flake|mypy|static|spell"));
        let known: Vec<_> = words.iter().map_while(Clone::clone).collect();
        let Some(invocation) = Invocation::parse(&known) else {
            let is_plumbing = |name: &&str| ["pre-commit", "pre_commit", "prek", "echo", "pip"].contains(name);
            let program = tools::without_launcher(&known).first().map(|word| tools::program_name(word));
            if let Some(name) = program.filter(|name| CHECKING.is_match(session) && !is_plumbing(name)) {
                self.others.push((name.to_owned(), None));
            }
            return;
        };
        let name = invocation.tool.command.to_owned();
        match requirements {
            _ if known.len() < words.len() => self.others.push((name, Some("its arguments are computed"))),
            Err(reason) => self.others.push((name, Some(reason))),
            Ok(requirements) => {
                let requirements = invocation.tool.among(requirements.clone());
                self.calls.push(Call { invocation, requirements, files: None });
            }
        }
    }
}

type Requirements = Result<Vec<String>, &'static str>;

/// The entries of a dependency group in `pyproject.toml`.
fn dependency_group(root: &Sources, name: &str) -> Vec<String> {
    fn entries(groups: &Value, name: &str, depth: usize) -> Vec<String> {
        let entry = |entry: &Value| match (entry.as_str(), entry["include-group"].as_str()) {
            (Some(requirement), _) => vec![requirement.to_owned()],
            (_, Some(inner)) if depth > 0 => entries(groups, inner, depth - 1),
            _ => Vec::new(),
        };
        groups[name].as_array().into_iter().flatten().flat_map(entry).collect()
    }
    entries(&root.toml("pyproject.toml")["dependency-groups"], name, DEEPEST_INCLUDE)
}

/// The arguments that install the project itself, if it can be installed.
fn project(root: &Sources, extras: &[String]) -> Vec<String> {
    if !super::python::is_package(root, &root.toml("pyproject.toml")) {
        return Vec::new();
    }
    vec!["-e".to_owned(), if extras.is_empty() { ".".to_owned() } else { format!(".[{}]", extras.join(",")) }]
}
