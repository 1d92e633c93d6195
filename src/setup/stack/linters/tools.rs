//! The tools that can become gates, and how to make each only check.

use super::super::Sources;
use super::hook_files::LIST;

#[derive(PartialEq)]
pub struct Tool {
    /// Its first word is both the program and its package.
    pub command: &'static str,
    pub job: &'static str,
    /// The arguments that make it only check.
    checking: &'static str,
    /// It would search `.venv` too, and an option against that would replace the project's own exclusions.
    enters_venv: bool,
}

const fn tool(command: &'static str, job: &'static str, checking: &'static str, enters_venv: bool) -> Tool {
    Tool { command, job, checking, enters_venv }
}

const TOOLS: &[Tool] = &[
    tool("ruff format", "fmt", "--check", false),
    tool("ruff check", "lint", "--no-fix", false),
    tool("black", "fmt", "--check", false),
    tool("isort", "fmt", "--check-only", false),
    tool("flake8", "lint", "", true),
    tool("pycodestyle", "lint", "", true),
    tool("pyflakes", "lint", "", true),
    tool("pylint", "lint", "", true),
    tool("mypy", "types", "", false),
    tool("pyright", "types", "", false),
    tool("basedpyright", "types", "", false),
];

/// Arguments that change files or the environment, hide a failure, or only shape the output. Those that end in `=` take a value.
const DROPPED: &str = "--fix --fix-only --no-fix --show-fixes --exit-non-zero-on-fix --exit-non-zero-on-format --exit-zero \
    --check --check-only --diff --color --watch --install-types --non-interactive --output-format= --cache-dir=";

pub struct Invocation {
    pub tool: &'static Tool,
    pub arguments: Vec<String>,
    /// As the project wrote it, it changes files.
    pub fixes: bool,
}

impl Tool {
    pub fn program(&self) -> &'static str {
        self.command.split(' ').next().unwrap_or_default()
    }

    /// Makes sure that it is installed. Beside a pin or a file of pins, its bare name changes nothing.
    pub fn among(&self, mut requirements: Vec<String>) -> Vec<String> {
        let names = |entry: &String| {
            let name = entry.split(|c: char| !(c.is_alphanumeric() || "-_.".contains(c))).next();
            name.is_some_and(|name| name.eq_ignore_ascii_case(self.program()))
        };
        if !requirements.iter().any(names) {
            requirements.push(self.program().to_owned());
        }
        requirements
    }
}

pub fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Without an opening such as `uv run --frozen` or `python -m`.
pub fn without_launcher(mut words: &[String]) -> &[String] {
    loop {
        words = match words {
            [manager, run, rest @ ..] if run == "run" && ["uv", "poetry", "pdm", "pipenv"].contains(&&**manager) => {
                rest
            }
            [python, rest @ ..] if program_name(python).starts_with("python") && !rest.is_empty() => rest,
            [flag, _, rest @ ..] if ["--group", "--extra", "--only-group"].contains(&&**flag) => rest,
            [flag, rest @ ..] if flag.starts_with('-') => rest,
            _ => return words,
        }
    }
}

impl Invocation {
    /// `None` if the words call no tool that we know, or only ask for its version.
    pub fn parse(words: &[String]) -> Option<Self> {
        let (program, rest) = without_launcher(words).split_first()?;
        let (command, rest) = match (program_name(program), rest) {
            ("ruff", [verb, rest @ ..]) if verb == "format" || verb == "check" => (format!("ruff {verb}"), rest),
            ("ruff", _) => ("ruff check".to_owned(), rest),
            (name, _) => (name.to_owned(), rest),
        };
        let tool = TOOLS.iter().find(|tool| tool.command == command)?;
        let has = |flags: &[&str]| rest.iter().any(|word| flags.contains(&&**word));
        if has(&["--version", "--help"]) {
            return None;
        }
        let mut arguments = Vec::new();
        let mut words = rest.iter();
        while let Some(word) = words.next() {
            let name = word.split_inclusive('=').next().unwrap_or_default();
            if DROPPED.split(' ').any(|dropped| dropped.strip_suffix('=') == Some(word)) {
                words.next();
            } else if !DROPPED.split(' ').any(|dropped| dropped == name) {
                arguments.push(word.clone());
            }
        }
        let fixes = has(&["--fix", "--fix-only"]) || (tool.job == "fmt" && !has(&["--check", "--check-only", "-c"]));
        Some(Self { tool, arguments, fixes })
    }

    /// The shell command, for the tool in the environment `folder`.
    pub fn command(&self, folder: &str, is_given_files: bool, root: &Sources) -> String {
        let tool = self.tool;
        let mut words = vec![format!("{folder}/bin/{}", tool.command)];
        words.extend(tool.checking.split_whitespace().map(str::to_owned));
        if tool.program().ends_with("pyright") && !self.arguments.iter().any(|word| word.starts_with("--pythonpath")) {
            words.push(format!("--pythonpath {folder}/bin/python"));
            // This mode finds the package only through the first Python on PATH.
            if self.arguments.iter().any(|word| word == "--verifytypes") {
                words.insert(0, format!("PATH=\"$PWD/{folder}/bin:$PATH\""));
            }
        }
        let is_everything = |word: &str| tool.enters_venv && matches!(word, "." | "./");
        for word in &self.arguments {
            words.push(if is_everything(word) { own_code() } else { quote(word) });
        }
        let is_code = |word: &String| {
            let path = word.trim_start_matches("./");
            is_everything(word)
                || root.below().any(|file| file.starts_with(path) && file.extension() == Some("py".as_ref()))
        };
        let is_operand = |position: usize| position == 0 || !self.arguments[position - 1].ends_with("exclude");
        let names_code =
            self.arguments.iter().enumerate().any(|(position, word)| is_operand(position) && is_code(word));
        // These two search the current folder when they are given none.
        if matches!(tool.command, "flake8" | "pycodestyle") && !is_given_files && !names_code {
            words.push(own_code());
        }
        words.join(" ")
    }
}

/// The folders and files at the top that hold the project's own Python.
fn own_code() -> String {
    format!("$({LIST} '*.py' | cut -d/ -f1 | sort -u)")
}

fn quote(word: &str) -> String {
    let is_plain = word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=.,/".contains(c));
    if is_plain { word.to_owned() } else { shell_words::quote(word).into_owned() }
}
