use super::super::tests::proposal;
use super::hook_files::LIST;

/// As `proposal`, without what every line repeats.
#[track_caller]
fn check(files: &[(&str, &str)], expected: &[&str]) {
    let shorten = |line: String| match line.split_once("pip install --quiet ") {
        Some((_, wanted)) => format!("install {wanted}"),
        None => line
            .replace(".venv/linters/", "")
            .replace(&format!("{LIST} "), "")
            .replace("-z ", "")
            .replace("xargs -0 -r ", ""),
    };
    assert_eq!(proposal(files, true).into_iter().map(shorten).collect::<Vec<_>>(), expected);
}

const PRE_COMMIT: &str = ".pre-commit-config.yaml";

#[test]
fn a_hook_becomes_a_pinned_gate_that_only_checks() {
    let hooks = "exclude: ^old/\nrepos:\n- repo: https://example.org/ruff-pre-commit\n  rev: 0a1b2c3  # frozen: v0.9.10\n  \
                 hooks:\n  - {id: ruff, args: [--fix, --line-length, 99]}\n  - {id: ruff-format, files: ^src/}\n";
    check(
        &[(PRE_COMMIT, hooks)],
        &[
            "lint: '*.py' '*.pyi' | grep -zvE -e ^old/ | ruff/bin/ruff check --no-fix --force-exclude --line-length 99",
            "fmt: '*.py' '*.pyi' | grep -zE -e ^src/ | grep -zvE -e ^old/ | ruff/bin/ruff format --check --force-exclude",
            "install 'ruff==0.9.10'",
        ],
    );
}

#[test]
fn a_hook_keeps_its_default_arguments_and_further_dependencies() {
    let hooks = "repos:\n- repo: https://example.org/mirrors-mypy\n  rev: 1.10\n  hooks:\n  - id: mypy\n    \
                 additional_dependencies: [types-six]\n";
    check(
        &[(PRE_COMMIT, hooks)],
        &[
            "types: '*.py' '*.pyi' | mypy/bin/mypy --ignore-missing-imports --scripts-are-modules",
            "install 'mypy==1.10' types-six",
        ],
    );
}

#[test]
fn a_hook_that_gets_no_gate_is_named() {
    let hooks = "repos:\n- {repo: x/black, rev: stable, hooks: [{id: black}]}\n- {repo: x/y, rev: v1.0, hooks: [{id: spell}]}\n";
    check(
        &[(PRE_COMMIT, hooks)],
        &[".pre-commit-config.yaml has checks that got no gate: black (its `rev` names no version of it), spell"],
    );
}

#[test]
fn a_tool_that_has_a_gate_gets_no_second() {
    let tox = ("tox.ini", "[testenv:types]\ndeps = mypy\ncommands = mypy a.py\n");
    check(
        &[("requirements.txt", "mypy"), ("a.py", ""), tox],
        &["types: .venv/bin/mypy .", "python3 -m venv .venv", "install -r requirements.txt"],
    );
}

#[test]
fn tox_is_read_from_each_of_its_files() {
    let ini = "[tox:tox]\n[base]\ndeps = black==24.1\n[testenv]\ndeps =\n  unit: pytest\n  style: {[base]deps}\n  \
               -r{toxinidir}/pins.txt\ncommands =\n  unit: pytest\n  style: {envpython} -m black \\\n    {posargs:src}\n";
    let legacy = format!("[tool.tox]\nlegacy_tox_ini = '''\n{ini}'''");
    let native = "[env.style]\ndeps = ['black==24.1', '-r ./pins.txt']\n\
                  commands = [['black', {replace = 'posargs', default = ['src']}]]";
    for file in [("tox.ini", ini), ("setup.cfg", ini), ("pyproject.toml", &legacy), ("tox.toml", native)] {
        check(&[file], &["fmt: black/bin/black --check src", "install 'black==24.1' -r ./pins.txt"]);
    }
}

#[test]
fn flake8_is_kept_out_of_the_environment() {
    check(
        &[("tox.ini", "[testenv:lint]\ncommands = flake8\n")],
        &["lint: flake8/bin/flake8 $('*.py' | cut -d/ -f1 | sort -u)", "install flake8"],
    );
}

#[test]
fn nox_is_read_without_running_it() {
    let sessions = r#"
PATHS = "src", "tests"
PIN = "1.9"
@nox.session
def tidy(session):
    session.install("isort")
    session.run("isort", ".")
@nox.session
def lint(s):
    s.install(".", f"mypy=={PIN}", "isort")
    where = s.posargs or PATHS
    s.run("mypy", "--strict", *where, silent=True)
    s.run("isort", "--check", "src")
    s.run("pylint", *find_modules())
"#;
    check(
        &[("noxfile.py", sessions)],
        &[
            "types: mypy/bin/mypy --strict src tests",
            "fmt: mypy/bin/isort --check-only src",
            "install -e . 'mypy==1.9' isort",
            "noxfile.py has checks that got no gate: pylint (its arguments are computed)",
        ],
    );
}
