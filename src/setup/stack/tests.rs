use super::*;
use crate::config::{Config, Policy};

/// The gates as `name: command`, then the set-up, read back from the files that `init` would write, then notices.
pub(super) fn proposal(files: &[(&str, &str)], installed: bool) -> Vec<String> {
    let names: Vec<PathBuf> = files.iter().map(|(name, _)| name.into()).collect();
    let read = |path: &Path| files.iter().find(|(name, _)| Path::new(name) == path).map(|(_, text)| (*text).to_owned());
    let Project { recipes, without_gate } =
        recognise(&Sources { folder: Path::new(""), files: &names, read: &read, works: &|_| installed });
    let policy = Policy::parse(&policy_text(&recipes, 60, &[])).unwrap();
    let config = Config::parse(&config_text(&recipes, None)).unwrap();
    policy
        .gates()
        .map(|gate| format!("{}: {}", gate.name, gate.run))
        .chain(config.worktree.setup)
        .chain(without_gate)
        .collect()
}

#[track_caller]
fn check(files: &[(&str, &str)], expected: &[&str]) {
    assert_eq!(proposal(files, true), expected);
}

#[test]
fn cargo_workspace_with_a_web_folder() {
    check(
        &[
            ("Cargo.toml", "[workspace]"),
            ("core/Cargo.toml", ""),
            ("web/package.json", r#"{"scripts": {"test": "vitest"}}"#),
            ("examples/package.json", r#"{"scripts": {"test": "x"}}"#),
        ],
        &[
            "test: cargo test --workspace --no-fail-fast",
            "lint: cargo clippy --workspace --all-targets -- -D warnings",
            "fmt: cargo fmt --all -- --check",
            "test-web: cd web && npm run test",
            "cd web && npm install --no-package-lock --no-audit --no-fund",
        ],
    );
}

#[test]
fn uv_installs_the_groups_that_hold_its_tools() {
    let project = "[build-system]\n[dependency-groups]\ntyping = ['mypy', 'pytest']\ntests = ['pytest>=8']";
    check(
        &[("pyproject.toml", project), ("uv.lock", ""), ("src/a.py", "")],
        &[
            "test: uv run --frozen pytest",
            "types: uv run --frozen mypy src",
            "uv sync --frozen --group tests --group typing",
        ],
    );
}

#[test]
fn poetry_and_pip_get_an_environment_of_their_own() {
    check(
        &[("pyproject.toml", "[build-system]\n[tool.poetry.group.dev.dependencies]\npytest = '*'"), ("a.py", "")],
        &[
            "test: poetry run pytest",
            "python3 -m venv .venv && VIRTUAL_ENV=\"$PWD/.venv\" poetry install --no-interaction --with dev",
        ],
    );
    check(
        &[("pyproject.toml", "[build-system]\n[project.optional-dependencies]\ntest = ['pytest']"), ("a.py", "")],
        &["test: .venv/bin/pytest", "python3 -m venv .venv", ".venv/bin/python -m pip install --quiet -e '.[test]'"],
    );
    check(
        &[("requirements.txt", "six"), ("tests/test_a.py", "import unittest")],
        &[
            "test: .venv/bin/python -m unittest discover -s tests",
            "python3 -m venv .venv",
            ".venv/bin/python -m pip install --quiet -r requirements.txt",
        ],
    );
}

#[test]
fn node_uses_the_scripts_that_exist() {
    let root = r#"{"scripts": {"test": "echo \"Error: no test specified\""}, "devDependencies": {"typescript": "5"}}"#;
    let member = ("a/package.json", r#"{"scripts": {"test": "jest"}}"#);
    check(
        &[("package.json", root), ("pnpm-workspace.yaml", ""), ("pnpm-lock.yaml", ""), ("tsconfig.json", ""), member],
        &[
            "test: pnpm --recursive --if-present run test",
            "types: pnpm exec tsc --noEmit",
            "pnpm install --frozen-lockfile",
        ],
    );
    check(&[("package.json", member.1), ("yarn.lock", "")], &["test: yarn run test", "yarn install --frozen-lockfile"]);
}

#[test]
fn wrappers_are_preferred_and_make_is_the_last_resort() {
    let makefile = ("Makefile", "lint := x\ncheck fmt: all\n\ttest: no");
    check(&[("pom.xml", ""), ("mvnw", ""), makefile], &["test: ./mvnw -B -ntp clean test"]);
    check(&[("build.gradle", "")], &["test: gradle --no-daemon --console=plain test --continue"]);
    check(&[makefile], &["test: make check"]);
}

#[test]
fn a_tool_that_is_not_installed_gives_no_gate() {
    assert_eq!(proposal(&[("go.mod", "")], true).len(), 3);
    assert!(proposal(&[("go.mod", ""), ("package.json", r#"{"scripts": {"test": "x"}}"#)], false).is_empty());
}
