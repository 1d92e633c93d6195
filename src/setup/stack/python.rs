//! uv, Poetry and pip. Each worktree gets an environment of its own, or its tests would import the user's checkout.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Recipe, Sources};
use crate::rules::manifests::is_requirements;

/// For each job, the tools that do it, best first, with the arguments that make them only check.
const TOOLS: &[(&str, &[(&str, &str)])] = &[
    ("test", &[("pytest", "")]),
    ("types", &[("mypy", ""), ("pyright", ""), ("basedpyright", "")]),
    ("lint", &[("ruff", " check --no-fix --output-format concise"), ("flake8", "")]),
    ("fmt", &[("black", " --check ."), ("ruff", " format --check")]),
];

/// Where a project lists requirements.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum List {
    Main,
    Group(String),
    Extra(String),
    File(String),
}

struct Python<'a> {
    sources: &'a Sources<'a>,
    project: Value,
    requirements: Vec<(List, String)>,
}

pub fn detect(sources: &Sources) -> Option<Recipe> {
    let python = Python::read(sources);
    let is_declared = ["pyproject.toml", "setup.py", "setup.cfg"].iter().any(|name| sources.has(name));
    let has_code = sources.below().any(|file| file.extension().is_some_and(|extension| extension == "py"));
    (has_code && (is_declared || sources.has_starting("requirements") || sources.has("pytest.ini"))).then_some(())?;

    let mut jobs = Vec::new();
    let mut lists = BTreeSet::new();
    for (job, tools) in TOOLS {
        if let Some((tool, arguments, list)) =
            tools.iter().find_map(|(tool, arguments)| Some((tool, arguments, python.list_with(tool)?)))
        {
            let has_own_files = python.project["tool"]["mypy"]
                .as_object()
                .is_some_and(|mypy| mypy.contains_key("files") || mypy.contains_key("packages"));
            let files = if *tool == "mypy" && !has_own_files {
                if python.has_folder("src") { " src" } else { " ." }
            } else {
                ""
            };
            let skip_venv = if *tool == "flake8" { " --extend-exclude .venv" } else { "" };
            jobs.push((*job, format!("{tool}{arguments}{files}{skip_venv}")));
            lists.insert(list.clone());
        }
    }
    let needs_pytest = python.list_with("pytest").is_none() && python.uses_pytest();
    if needs_pytest {
        jobs.insert(0, ("test", "pytest".into()));
    } else if let (None, Some(start)) = (python.list_with("pytest"), python.unittest_start()) {
        jobs.insert(0, ("test", format!("python -m unittest discover{start}")));
    }

    let tool = &python.project["tool"];
    let (mut recipe, prefix) = if sources.has("uv.lock") || tool["uv"].is_object() {
        python.uv(&lists, needs_pytest)
    } else if sources.has("poetry.lock") || tool["poetry"].is_object() {
        python.poetry(&lists, needs_pytest)
    } else {
        python.pip(&lists, needs_pytest)
    };
    for (job, command) in jobs {
        // As a module, pytest also finds code in the current folder that is not installed.
        let command = if command == "pytest" && !python.is_package() { "python -m pytest".into() } else { command };
        if job == "test" {
            let runner = command.split(" discover").next().unwrap_or_default();
            recipe.allow(&format!("{prefix}{runner}"));
            recipe.allow(&format!("{}{runner}", prefix.replace(" --frozen", "")));
        }
        recipe.gate(job, format!("{prefix}{command}"));
    }
    // The install writes this file once, so it must survive a reset.
    let version_files = [
        &tool["setuptools_scm"]["version_file"],
        &tool["setuptools_scm"]["write_to"],
        &tool["hatch"]["build"]["hooks"]["vcs"]["version-file"],
    ];
    recipe.keep.extend(version_files.into_iter().filter_map(Value::as_str).map(str::to_owned));
    (!recipe.gates.is_empty()).then_some(recipe)
}

impl<'a> Python<'a> {
    fn read(sources: &'a Sources<'a>) -> Self {
        let project = sources.toml("pyproject.toml");
        let mut requirements = Vec::new();
        let mut add = |list: List, entries: &Value| {
            let written = entries.as_array().into_iter().flatten().filter_map(Value::as_str);
            let named = entries.as_object().into_iter().flat_map(|table| table.keys().map(String::as_str));
            requirements.extend(written.chain(named).map(|entry| (list.clone(), entry.to_owned())));
        };
        let tables = |value: &Value| value.as_object().cloned().unwrap_or_default();
        let poetry = &project["tool"]["poetry"];
        let uv = &project["tool"]["uv"];
        for entries in [
            &project["project"]["dependencies"],
            &poetry["dependencies"],
            &poetry["dev-dependencies"],
            &uv["dev-dependencies"],
        ] {
            add(List::Main, entries);
        }
        tables(&project["dependency-groups"]).into_iter().for_each(|(name, entries)| add(List::Group(name), &entries));
        tables(&poetry["group"]).into_iter().for_each(|(name, group)| add(List::Group(name), &group["dependencies"]));
        tables(&project["project"]["optional-dependencies"])
            .into_iter()
            .for_each(|(name, entries)| add(List::Extra(name), &entries));
        let files = sources.below().filter(|file| is_requirements(file) && file.components().count() <= 2);
        for name in files.filter_map(|file| file.to_str()) {
            add(List::File(name.to_owned()), &sources.text(name).unwrap_or_default().lines().collect());
        }
        Self { sources, project, requirements }
    }

    /// A list that is named for tests wins, since it also holds the tests' other needs.
    fn list_with(&self, tool: &str) -> Option<&List> {
        let is_tool = |entry: &str| {
            let name =
                entry.trim().split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c))).next().unwrap_or_default();
            name.eq_ignore_ascii_case(tool) || (tool == "pytest" && name.starts_with("pytest-"))
        };
        let mut lists = self.requirements.iter().filter(|(_, entry)| is_tool(entry)).map(|(list, _)| list);
        lists.clone().find(|list| tool == "pytest" && format!("{list:?}").contains("test")).or_else(|| lists.next())
    }

    fn is_package(&self) -> bool {
        is_package(self.sources, &self.project)
    }

    fn has_folder(&self, name: &str) -> bool {
        self.sources.below().any(|file| file.starts_with(name))
    }

    fn test_files(&self) -> impl Iterator<Item = &str> {
        let is_test = |name: &str| name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"));
        self.sources
            .below()
            .filter_map(|file| file.to_str())
            .filter(move |file| is_test(file.rsplit('/').next().unwrap_or(file)))
    }

    fn uses_pytest(&self) -> bool {
        let in_its_style = |file| {
            self.sources
                .text(file)
                .is_some_and(|code| code.contains("import pytest") || format!("\n{code}").contains("\ndef test"))
        };
        self.project["tool"]["pytest"].is_object()
            || self.sources.has("pytest.ini")
            || self.test_files().take(20).any(in_its_style)
    }

    /// Discovery does not enter a folder that is no package, so it may have to start there.
    fn unittest_start(&self) -> Option<String> {
        let folder = self.test_files().next()?.rsplit_once('/').map(|(folder, _)| folder);
        let plain = folder.filter(|folder| !self.sources.has(&format!("{folder}/__init__.py")));
        Some(plain.map(|folder| format!(" -s {}", shell_words::quote(folder))).unwrap_or_default())
    }

    fn uv(&self, lists: &BTreeSet<List>, needs_pytest: bool) -> (Recipe, &'static str) {
        let mut recipe = Recipe::new("uv", "uv", self.sources);
        // `--frozen` keeps another release of uv from rewriting the lock file.
        let locked = self.sources.has("uv.lock");
        let members = if self.project["tool"]["uv"]["workspace"].is_object() { " --all-packages" } else { "" };
        recipe.setup.push(format!(
            "uv sync{}{members}{}",
            if locked { " --frozen" } else { "" },
            flags(lists, "--group", "--extra")
        ));
        let extra = further(lists, needs_pytest);
        if !extra.is_empty() {
            recipe.setup.push(format!("uv pip install{extra}"));
        }
        (recipe, if locked { "uv run --frozen " } else { "uv run " })
    }

    fn poetry(&self, lists: &BTreeSet<List>, needs_pytest: bool) -> (Recipe, &'static str) {
        let mut recipe = Recipe::new("Poetry", "poetry", self.sources);
        // Poetry uses a `.venv` that exists, whatever the user's settings say about environments.
        recipe.setup.push(format!(
            "python3 -m venv .venv && VIRTUAL_ENV=\"$PWD/.venv\" poetry install --no-interaction{}",
            flags(lists, "--with", "--extras")
        ));
        let extra = further(lists, needs_pytest);
        if !extra.is_empty() {
            recipe.setup.push(format!(".venv/bin/python -m pip install --quiet{extra}"));
        }
        (recipe, "poetry run ")
    }

    fn pip(&self, lists: &BTreeSet<List>, needs_pytest: bool) -> (Recipe, &'static str) {
        let mut recipe = Recipe::new("pip", "python3", self.sources);
        let mut lists = lists.clone();
        if self.sources.has("requirements.txt") {
            lists.insert(List::File("requirements.txt".into()));
        }
        let mut wanted = further(&lists, needs_pytest);
        let extras: Vec<_> = lists
            .iter()
            .filter_map(|list| if let List::Extra(name) = list { Some(name.as_str()) } else { None })
            .collect();
        if self.is_package() {
            let target = if extras.is_empty() { ".".to_owned() } else { format!(".[{}]", extras.join(",")) };
            wanted += &format!(" -e {}", shell_words::quote(&target));
        }
        // Only the newest pip reads dependency groups, so their entries are spelled out.
        let is_spelled_out = |list: &List| match list {
            List::Main => !self.is_package(),
            List::Extra(_) => !self.is_package() && lists.contains(list),
            List::Group(_) => lists.contains(list),
            List::File(_) => false,
        };
        let entries: BTreeSet<_> =
            self.requirements.iter().filter(|(list, _)| is_spelled_out(list)).map(|(_, entry)| entry).collect();
        wanted.extend(entries.into_iter().map(|entry| format!(" {}", shell_words::quote(entry))));
        recipe.setup.push("python3 -m venv .venv".into());
        if !wanted.is_empty() {
            recipe.setup.push(format!(".venv/bin/python -m pip install --quiet{wanted}"));
        }
        (recipe, ".venv/bin/")
    }
}

/// `project` is what `pyproject.toml` holds.
pub fn is_package(sources: &Sources, project: &Value) -> bool {
    let has_src = sources.below().any(|file| file.starts_with("src"));
    project["build-system"].is_object() || sources.has("setup.py") || (project["project"].is_object() && has_src)
}

fn flags(lists: &BTreeSet<List>, group: &str, extra: &str) -> String {
    let flag = |list: &List| match list {
        List::Group(name) => format!(" {group} {}", shell_words::quote(name)),
        List::Extra(name) => format!(" {extra} {}", shell_words::quote(name)),
        List::Main | List::File(_) => String::new(),
    };
    lists.iter().map(flag).collect()
}

/// Arguments for `pip install`: requirements files, and pytest where the tests need it but no list names it.
fn further(lists: &BTreeSet<List>, needs_pytest: bool) -> String {
    let files = lists.iter().filter_map(|list| {
        if let List::File(name) = list { Some(format!(" -r {}", shell_words::quote(name))) } else { None }
    });
    files.chain(needs_pytest.then(|| " pytest".to_owned())).collect()
}
