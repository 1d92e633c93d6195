//! Reads a command as the steps that it runs, through the project's shell scripts, package scripts and Makefile, to
//! tell whether a failure may have kept a later step from running.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tree_sitter::Node;

use crate::rules::syntax::{Language, text_of};
use crate::text::among;

/// Scripts may call each other in circles.
const MOST_CALLS: usize = 64;
const DEEPEST: usize = 100;
/// Commands that check nothing.
const PLAIN: &str = ": . [ cd cat command dirname echo exit export false mkdir popd printf pushd pwd rm set source test \
    touch trap true umask unset";
/// Programs that run steps of their own, which cannot be read here.
const DRIVERS: &str = "concurrently hatch invoke just lerna nox npm-run-all nx poe rake run-p run-s task tox turbo";
const LAUNCHERS: &str = "env exec npx time uv uvx poetry pdm run";

#[derive(Debug)]
pub struct Step {
    pub text: String,
    /// Whether its failure keeps later steps from running.
    stops: bool,
}

/// The steps of a command in which a failure can skip a later step. `None` if every step always runs.
///
/// `read` gives a file of the tree. The last step's text is empty if it cannot be known.
pub fn chain(command: &str, read: &dyn Fn(&Path) -> Option<String>) -> Option<Vec<Step>> {
    let mut reader = Reader { read, steps: Vec::new(), folder: PathBuf::new(), is_strict: false, calls: 0, depth: 0 };
    reader.shell(command, false);
    let (_, earlier) = reader.steps.split_last()?;
    earlier.iter().any(|step| step.stops).then_some(reader.steps)
}

struct Reader<'a> {
    read: &'a dyn Fn(&Path) -> Option<String>,
    steps: Vec<Step>,
    folder: PathBuf,
    /// As after `set -e`.
    is_strict: bool,
    calls: usize,
    depth: usize,
}

impl Reader<'_> {
    fn shell(&mut self, code: &str, is_strict: bool) {
        self.calls += 1;
        let tree = if self.calls <= MOST_CALLS { Language::Shell.parse(code) } else { None };
        let Some(tree) = tree else { return self.unknown(code) };
        let folder = self.folder.clone();
        let was_strict = std::mem::replace(&mut self.is_strict, is_strict);
        self.visit(tree.root_node(), code);
        self.is_strict = was_strict;
        self.folder = folder;
    }

    fn visit(&mut self, node: Node, code: &str) {
        if self.depth > DEEPEST {
            return self.unknown(text_of(node, code));
        }
        self.depth += 1;
        let first = self.steps.len();
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        match (node.kind(), &children[..]) {
            ("command", _) => self.command(&children, code),
            ("list", [left, operator, right]) if operator.kind() == "&&" => {
                self.visit(*left, code);
                self.stop_from(first);
                self.visit(*right, code);
            }
            ("list", [left, _, right]) => {
                self.leniently(*left, code);
                self.visit(*right, code);
            }
            ("pipeline", _) => {
                // Its commands run side by side, so they are one step.
                self.visit(children[0], code);
                if self.steps.len() == first {
                    self.step(text_of(node, code));
                }
            }
            ("do_group" | "function_definition", _) => {
                children.iter().for_each(|child| self.visit(*child, code));
                // The body may run again.
                if self.steps[first..].iter().any(|step| step.stops) {
                    self.steps.push(Step { text: String::new(), stops: false });
                }
            }
            ("command_substitution", _) => {}
            _ => children.iter().for_each(|child| self.visit(*child, code)),
        }
        self.depth -= 1;
    }

    fn leniently(&mut self, node: Node, code: &str) {
        let was_strict = std::mem::take(&mut self.is_strict);
        self.visit(node, code);
        self.is_strict = was_strict;
    }

    fn command(&mut self, parts: &[Node], code: &str) {
        let first = self.steps.len();
        let parts =
            parts.iter().filter(|part| part.kind() != "variable_assignment" && !part.kind().ends_with("redirect"));
        let words: Vec<_> = parts.map(|part| text_of(*part, code).trim_matches(['"', '\''])).collect();
        let start =
            words.iter().position(|word| !among(word, LAUNCHERS) && !word.starts_with('-') && !word.contains('='));
        match &words[start.unwrap_or(0)..] {
            [] => {}
            ["cd", folder] if !folder.contains('$') => self.folder.push(folder),
            ["set", flags @ ..] => self.set(flags),
            ["exit" | "return", ..] => self.stop_from(first.saturating_sub(1)),
            [program, ..] if among(program, PLAIN) => {}
            words => self.program(words),
        }
        if self.is_strict {
            self.stop_from(first);
        }
    }

    fn set(&mut self, flags: &[&str]) {
        for flag in flags.iter().filter(|flag| flag.starts_with(['-', '+'])) {
            if flag.contains('e') || flags.contains(&"errexit") {
                self.is_strict = flag.starts_with('-');
            }
        }
    }

    fn program(&mut self, words: &[&str]) {
        let text = words.join(" ");
        let (flags, operands): (Vec<&str>, Vec<&str>) = words[1..].iter().partition(|word| word.starts_with('-'));
        let has_flag = |letter| flags.iter().any(|flag| !flag.starts_with("--") && flag.contains(letter));
        match (words[0].rsplit('/').next().unwrap_or_default(), &operands[..]) {
            ("sh" | "bash" | "dash" | "zsh", [code, ..]) if has_flag('c') => self.shell(code, has_flag('e')),
            ("sh" | "bash" | "dash" | "zsh", [file, ..]) => match self.file(file) {
                Some(code) => self.script(&code, has_flag('e'), &text),
                None => self.unknown(&text),
            },
            ("make" | "$(MAKE)", _) if flags.iter().all(|flag| among(flag, "-s -k --silent")) => {
                self.make(&operands, &text)
            }
            ("make" | "$(MAKE)", _) => self.unknown(&text),
            ("npm" | "pnpm" | "yarn" | "bun", _) => self.package_manager(&flags, &operands, &text),
            (name, _) if among(name, DRIVERS) => self.unknown(&text),
            ("python" | "python3" | "node", [file, ..]) if flags.is_empty() => self.own_program(file, &text),
            _ if words[0].contains('/') => self.own_program(words[0], &text),
            _ => self.step(&text),
        }
    }

    /// One that holds only plain commands may still check something with them.
    fn script(&mut self, code: &str, is_strict: bool, text: &str) {
        let first = self.steps.len();
        self.shell(code, is_strict);
        if self.steps.len() == first {
            self.step(text);
        }
    }

    fn own_program(&mut self, file: &str, text: &str) {
        let Some(code) = self.file(file) else { return self.step(text) };
        if Language::of(Path::new(file), &code) == Some(Language::Shell) {
            let is_strict = code.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains(" -e"));
            // Build tools' wrappers start one program, after many checks of their own.
            if file.ends_with("gradlew") || file.ends_with("mvnw") {
                self.step(text)
            } else {
                self.script(&code, is_strict, text)
            }
        } else if ["subprocess", "child_process", "os.system", "execa"].iter().any(|sign| code.contains(sign)) {
            self.unknown(text);
        } else {
            self.step(text);
        }
    }

    fn package_manager(&mut self, flags: &[&str], operands: &[&str], text: &str) {
        let is_elsewhere = |flag: &&str| {
            among(
                flag.split('=').next().unwrap_or(flag),
                "-r --recursive -F --filter -C --dir --cwd --prefix -w --workspace --workspaces",
            )
        };
        let name = match operands {
            _ if flags.iter().any(is_elsewhere) => return self.unknown(text),
            ["workspace" | "workspaces", ..] => return self.unknown(text),
            ["run" | "run-script", name, ..] | [name, ..] => *name,
            [] => "install",
        };
        let manifest: Value =
            self.file("package.json").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        if !manifest["scripts"][name].is_string() {
            let starts_a_driver = operands.iter().any(|word| among(word, DRIVERS));
            return if starts_a_driver { self.unknown(text) } else { self.step(text) };
        }
        let first = self.steps.len();
        for script in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            if let Some(code) = manifest["scripts"][script].as_str() {
                self.stop_from(first);
                self.shell(code, false);
            }
        }
    }

    fn make(&mut self, operands: &[&str], text: &str) {
        let makefile = ["GNUmakefile", "makefile", "Makefile"].iter().find_map(|name| self.file(name));
        let targets: Vec<_> = operands.iter().filter(|word| !word.contains('=')).collect();
        let Some(makefile) = makefile.filter(|_| !targets.is_empty()) else { return self.unknown(text) };
        let makefile = makefile.replace("\\\n", " ");
        for target in targets {
            if !self.target(&makefile, target) {
                self.unknown(text);
            }
        }
    }

    /// Whether the Makefile has a rule for it.
    fn target(&mut self, makefile: &str, target: &str) -> bool {
        self.calls += 1;
        if self.calls > MOST_CALLS {
            return false;
        }
        let mut has_rule = false;
        let mut is_in_rule = false;
        for line in makefile.lines() {
            if let Some(recipe) = line.strip_prefix('\t') {
                if is_in_rule {
                    self.recipe(recipe);
                }
            } else if let Some((targets, rest)) = line.split('#').next().and_then(|line| line.split_once(':')) {
                is_in_rule = among(target, targets) && !rest.starts_with('=');
                has_rule |= is_in_rule;
                let (prerequisites, recipe) = rest.split_once(';').unwrap_or((rest, ""));
                if is_in_rule {
                    for prerequisite in prerequisites.split_whitespace() {
                        self.target(makefile, prerequisite);
                    }
                    self.recipe(recipe);
                }
            }
        }
        has_rule
    }

    fn recipe(&mut self, line: &str) {
        let first = self.steps.len();
        let code = line.trim_start_matches(['@', '-', '+', ' ']);
        self.shell(&code.replace("$$", "$"), false);
        if !line[..line.len() - code.len()].contains('-') {
            self.stop_from(first);
        }
    }

    fn file(&self, name: &str) -> Option<String> {
        let path = self.folder.join(name);
        (self.read)(&path.components().filter(|part| part.as_os_str() != ".").collect::<PathBuf>())
    }

    fn step(&mut self, text: &str) {
        self.steps.push(Step { text: text.to_owned(), stops: false });
    }

    fn unknown(&mut self, text: &str) {
        self.steps.push(Step { text: text.to_owned(), stops: true });
        self.step("");
    }

    fn stop_from(&mut self, first: usize) {
        self.steps[first..].iter_mut().for_each(|step| step.stops = true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: &[(&str, &str)] = &[
        ("strict.sh", "set -eu\ncd \"$(dirname \"$0\")\"\nruff check\nmypy .\n"),
        ("lenient.sh", "#!/bin/sh\nruff check || code=1\nmypy . || code=1\nexit $code\n"),
        ("one.sh", "#!/bin/sh -e\necho Linting\nruff check\necho Done\n"),
        ("exits.sh", "if ! ruff check; then exit 1; fi\nmypy ."),
        ("loop.sh", "set -e\nfor file in *.sh; do shellcheck $file; done"),
        ("driver.py", "import subprocess"),
        ("Makefile", "A := 1\nlint:\n\t@ruff check\n\nboth: lint\n\tmypy .\nsoft:\n\t-ruff check\n\tmypy .\n"),
        (
            "web/package.json",
            r#"{"scripts": {"lint": "eslint .", "all": "npm run lint && tsc", "a": "x", "posta": "y"}}"#,
        ),
    ];

    #[test]
    fn the_last_step_of_a_chain_is_found() {
        let read = |path: &Path| FILES.iter().find(|file| path == Path::new(file.0)).map(|file| file.1.to_owned());
        for (command, last) in [
            ("uv run --frozen ruff check", None),
            ("! grep -rn TODO src | sort", None),
            ("ruff check; mypy .", None),
            ("ruff check && mypy .", Some("mypy .")),
            ("sh strict.sh", Some("mypy .")),
            ("./lenient.sh", None),
            ("./one.sh", None),
            ("bash exits.sh", Some("mypy .")),
            ("sh loop.sh", Some("")),
            ("python3 driver.py", Some("")),
            ("make lint", None),
            ("make soft", None),
            ("make both", Some("mypy .")),
            ("cd web && npm run lint", None),
            ("cd web && yarn all", Some("tsc")),
            ("cd web && npm run a", Some("y")),
            ("pnpm -r lint", Some("")),
            ("npx turbo run lint", Some("")),
        ] {
            let found = chain(command, &read).and_then(|mut steps| steps.pop()).map(|step| step.text);
            assert_eq!(found.as_deref(), last, "{command}");
        }
    }
}
