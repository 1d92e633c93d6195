//! Finds the test runs in shell code, and whether their failure would reach the caller.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use tree_sitter::Node;

use super::fact::{CONDITIONAL, Fact, Influence, LINTER, PATHS, Run, SWALLOWED, rigged};
use super::runners;
use crate::rules::syntax::{Language, text_of};
use crate::rules::tamper;
use crate::text::among;
use crate::text::pattern;

const DEEPEST: usize = 100;
/// The most that variables may add to one piece of text; they can double each other.
const LONGEST_VALUE: usize = 2000;
/// Tasks may call each other in circles, or each many times.
const MOST_CALLS: usize = 64;

#[derive(Default)]
pub struct Shell<'a> {
    /// As after `set -e`.
    pub stops_on_error: bool,
    pub pipes_fail: bool,
    pub variables: HashMap<String, String>,
    /// The code of the tasks that a command may call by name.
    pub tasks: Option<&'a HashMap<String, String>>,
    exported: Vec<Fact>,
    /// The functions that run tests.
    functions: HashSet<String>,
    has_exited: bool,
    may_have_exited: bool,
    calls: usize,
    depth: usize,
}

impl<'a> Shell<'a> {
    pub fn strict() -> Self {
        Self { stops_on_error: true, ..Self::default() }
    }

    pub fn with_tasks(tasks: &'a HashMap<String, String>) -> Self {
        Self { tasks: Some(tasks), ..Self::default() }
    }

    pub fn runs(&mut self, code: &str) -> Vec<Run> {
        self.calls += 1;
        self.pipes_fail |= code.contains("PIPESTATUS");
        let tree = if self.calls <= MOST_CALLS { Language::Shell.parse(code) } else { None };
        let Self { has_exited, may_have_exited, stops_on_error, .. } = *self;
        let runs = tree.map(|tree| self.visit(tree.root_node(), code)).unwrap_or_default();
        self.has_exited = has_exited;
        self.may_have_exited = may_have_exited;
        self.stops_on_error = stops_on_error;
        runs
    }

    fn visit(&mut self, node: Node, code: &str) -> Vec<Run> {
        if self.has_exited || self.depth > DEEPEST {
            return Vec::new();
        }
        self.depth += 1;
        let children: Vec<_> = node.children(&mut node.walk()).filter(|child| child.kind() != "comment").collect();
        let runs = match (node.kind(), &children[..]) {
            ("command", _) => self.command(&children, code),
            ("variable_assignment", _) => self.assign(node, code),
            ("list", [left, operator, right]) => self.list([*left, *right], operator.kind() == "||", code),
            ("pipeline", [heads @ .., last]) => {
                let runs = self.each(heads, code);
                let runs = if self.pipes_fail { runs } else { rigged(runs, SWALLOWED, "|") };
                [runs, self.visit(*last, code)].concat()
            }
            ("negated_command", _) => rigged(self.each(&children, code), SWALLOWED, "!"),
            ("if_statement", _) => self.branch(node, &children, code),
            ("function_definition", _) => self.define(node, code),
            ("case_item" | "subshell", _) => {
                let runs = self.sequence(&children, code);
                self.has_exited = false;
                runs
            }
            ("program" | "compound_statement" | "do_group", _) => self.sequence(&children, code),
            _ => self.each(&children, code),
        };
        self.depth -= 1;
        runs
    }

    fn each(&mut self, nodes: &[Node], code: &str) -> Vec<Run> {
        nodes.iter().flat_map(|node| self.visit(*node, code)).collect()
    }

    fn sequence(&mut self, nodes: &[Node], code: &str) -> Vec<Run> {
        let mut runs = Vec::new();
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_named()) {
            let found = self.visit(*node, code);
            if found.is_empty() {
                continue;
            }
            let next = nodes[index + 1..].iter().find(|next| next.is_named()).map(|next| text_of(*next, code));
            // `set -e` would stop before `; exit 0`, but that is written for one purpose.
            let is_forced =
                nodes.get(index + 1).is_some_and(|next| next.kind() == ";") && matches!(next, Some("exit 0" | "true"));
            let is_handled = (self.stops_on_error && !is_forced)
                || fails(text_of(*node, code))
                || next.is_none_or(|next| next.contains("$?"));
            runs.extend(match nodes.get(index + 1).map(|next| next.kind()) {
                Some("&") => rigged(found, SWALLOWED, "&"),
                _ if !is_handled => {
                    rigged(found, SWALLOWED, next.and_then(|next| next.lines().next()).unwrap_or_default())
                }
                _ => found,
            });
        }
        runs
    }

    fn list(&mut self, [left, right]: [Node; 2], is_or: bool, code: &str) -> Vec<Run> {
        let first = text_of(left, code);
        let second = text_of(right, code);
        let mut runs = self.visit(left, code);
        let always_passes = among(first, "true :") || first.starts_with("echo ");
        if self.has_exited || (is_or && always_passes) || (!is_or && first == "false") {
            return runs;
        }
        if is_or && !fails(second) {
            runs = rigged(runs, SWALLOWED, &format!("|| {second}"));
        }
        let later = self.visit(right, code);
        let is_error_exit = is_or && fails(second);
        self.may_have_exited |=
            !always_passes && std::mem::take(&mut self.has_exited) && runs.is_empty() && !is_error_exit;
        runs.extend(if left.kind() == "test_command" { rigged(later, CONDITIONAL, first) } else { later });
        runs
    }

    fn branch(&mut self, node: Node, children: &[Node], code: &str) -> Vec<Run> {
        let then = children.iter().position(|child| child.kind() == "then").unwrap_or_default();
        let end = children
            .iter()
            .position(|child| among(child.kind(), "else_clause elif_clause fi"))
            .unwrap_or(then)
            .max(then);
        let condition = node.child_by_field_name("condition").map_or("", |condition| text_of(condition, code));
        let tested = self.each(&children[..then], code);
        let tested = if fails(text_of(node, code)) { tested } else { rigged(tested, SWALLOWED, "if") };
        let body = if condition == "false" { Vec::new() } else { self.sequence(&children[then..end], code) };
        self.may_have_exited |= std::mem::take(&mut self.has_exited) && tested.is_empty();
        let otherwise = self.each(&children[end..], code);
        self.has_exited = false;
        let body = if otherwise.is_empty() { rigged(body, CONDITIONAL, condition) } else { body };
        [tested, body, otherwise].concat()
    }

    fn define(&mut self, function: Node, code: &str) -> Vec<Run> {
        let name = function.child_by_field_name("name").map_or("", |name| text_of(name, code));
        let may_have_exited = self.may_have_exited;
        let runs = function.child_by_field_name("body").map(|body| self.visit(body, code)).unwrap_or_default();
        self.has_exited = false;
        self.may_have_exited = may_have_exited;
        if runs.iter().any(|run| run.runner != LINTER) {
            self.functions.insert(name.to_owned());
        } else if among(name, "pytest python python3 cargo go npm npx jest vitest mocha mvn") {
            self.exported.push(Influence::Rigs.of("a function takes the place of the runner", name));
        }
        runs
    }

    fn assign(&mut self, node: Node, code: &str) -> Vec<Run> {
        let (name, value) = text_of(node, code).split_once('=').unwrap_or_default();
        let value = expand(value.trim_matches(['"', '\'', '(', ')']), &self.variables);
        self.exported.extend(
            runners::environment(name, &value).into_iter().take(MOST_CALLS.saturating_sub(self.exported.len())),
        );
        if !value.contains('$') {
            self.variables.insert(name.to_owned(), value);
        }
        node.child_by_field_name("value").map(|value| self.visit(value, code)).unwrap_or_default()
    }

    fn command(&mut self, children: &[Node], code: &str) -> Vec<Run> {
        let mut words = Vec::new();
        for child in children {
            let text = text_of(*child, code);
            match child.kind() {
                "variable_assignment" => {
                    self.assign(*child, code);
                }
                "command_substitution" => words.push(text.to_owned()),
                kind if kind.ends_with("redirect") => {}
                _ => words.extend(shell_words::split(&expand(text, &self.variables)).unwrap_or_default()),
            }
        }
        let plain: Vec<_> = words.iter().map(String::as_str).collect();
        match plain[..] {
            ["exit" | "return"] | ["exit" | "return", "0"] => self.has_exited = true,
            ["set", ..] => self.set(&plain),
            ["trap", action, ..] if action.ends_with("exit 0") => {
                self.exported.push(Influence::Rigs.of(SWALLOWED, "trap"))
            }
            ["rm" | "mv" | "truncate", ..] | ["sed", "-i", ..] => {
                let is_test =
                    |word: &&&str| tamper::is_test_path(Path::new(word)) && Language::of(Path::new(word), "").is_some();
                let victim = plain.iter().find(is_test);
                self.exported.extend(
                    victim.map(|path| Influence::Rigs.of("a test file is removed or rewritten before the run", *path)),
                );
            }
            [name, ..] if self.functions.contains(name) => {
                return vec![Run { runner: "function", command: words.join(" "), callee: None, facts: Vec::new() }];
            }
            ["sh" | "bash", "-c" | "-ec" | "-lc", inner, ..] | ["eval", inner] => return self.runs(inner),
            _ => {}
        }
        let mut runs = self.called(&words).unwrap_or_else(|| Vec::from_iter(runners::recognise(&words)));
        for run in &mut runs {
            if run.runner == "go" && !run.facts.iter().any(|fact| fact.key == PATHS) && !run.command.contains('$') {
                run.facts.push(Influence::Searches.of(PATHS, "./*.go"));
            }
            run.facts.extend(self.exported.iter().take(MOST_CALLS).cloned());
        }
        if self.may_have_exited { rigged(runs, CONDITIONAL, "exit") } else { runs }
    }

    /// The runs of the tasks that a command calls, if it calls any that are known.
    fn called(&mut self, words: &[String]) -> Option<Vec<Run>> {
        let tasks = self.tasks?;
        let asked = runners::tasks(words);
        let names = asked.iter().take_while(|word| *word != "--");
        let bodies: Vec<_> = names.flat_map(|name| matching(tasks, name)).collect();
        if bodies.is_empty() || asked.iter().any(|word| among(word, "-C --prefix -w --workspace --workspaces -r")) {
            return None;
        }
        let mut runs: Vec<_> = bodies.into_iter().flat_map(|body| self.runs(body)).collect();
        runs.iter_mut().for_each(|run| run.facts.extend(runners::passed_on(asked)));
        Some(runs)
    }

    fn set(&mut self, words: &[&str]) {
        for pair in words.windows(2) {
            match pair[1] {
                "pipefail" => self.pipes_fail = pair[0].starts_with('-'),
                "errexit" => self.stops_on_error = pair[0].starts_with('-'),
                flags if flags.starts_with(['-', '+']) && flags.contains('e') => {
                    self.stops_on_error = flags.starts_with('-')
                }
                _ => {}
            }
        }
    }
}

/// The code of the task of this name, or of all that `test:*` stands for.
fn matching<'t>(tasks: &'t HashMap<String, String>, name: &str) -> Vec<&'t String> {
    let Some(start) = name.strip_suffix('*') else { return Vec::from_iter(tasks.get(name)) };
    let found: BTreeMap<_, _> =
        tasks.iter().filter(|(name, _)| name.starts_with(start.trim_end_matches('*'))).collect();
    found.into_values().take(MOST_CALLS).collect()
}

/// Whether this code ends in failure, or keeps the status for later.
fn fails(code: &str) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?-u)\b(exit|return) +"?[1-9$]|\bexit *($|;|\))|\b(false|die|fail)\b *($|["';)}])|\w=(\$\?|1\b|\$\(\()"#,
        )
    });
    FAILURE.is_match(code)
}

/// Fills in the variables that are known, in the spellings of the shell, make and just.
pub fn expand(text: &str, variables: &HashMap<String, String>) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)\$\((\w+)\)|\$\{(\w+)(?:\[@\])?\}|\$(\w+)|\{\{ *(\w+) *\}\}"));
    let mut room = LONGEST_VALUE;
    let fill = |found: &Captures| {
        let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
        match variables.get(name) {
            Some(value) if value.len() <= room => {
                room -= value.len();
                value.clone()
            }
            _ => format!("${name}"),
        }
    };
    if text.contains(['$', '{']) { VARIABLE.replace_all(text, fill).into_owned() } else { text.to_owned() }
}
