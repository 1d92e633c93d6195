//! Reads `noxfile.py` without running it: literals, and names that are assigned literals.

use std::collections::HashMap;

use tree_sitter::Node;

use super::super::Sources;
use super::{Found, dependency_group};
use crate::rules::syntax::{Language, text_of};

const FILE: &str = "noxfile.py";
const DEEPEST: usize = 60;

/// `None` stands for a value that only running the file would tell.
type Words = Vec<Option<String>>;

#[derive(Clone)]
struct Scope<'a> {
    root: &'a Sources<'a>,
    code: &'a str,
    session: &'a str,
    names: HashMap<&'a str, Words>,
    installed: Words,
    has_moved: bool,
}

pub fn read(root: &Sources) -> Option<Found> {
    let code = root.text(FILE)?;
    let tree = Language::Python.parse(&code)?;
    let mut found = Found::new(FILE);
    let mut scope =
        Scope { root, code: &code, session: "", names: HashMap::new(), installed: Vec::new(), has_moved: false };
    scope.visit(tree.root_node(), &mut found, DEEPEST);
    Some(found)
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

impl<'a> Scope<'a> {
    fn field(&self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name).map_or("", |child| text_of(child, self.code))
    }

    fn words_of(&self, node: Node, field: &str, depth: usize) -> Words {
        node.child_by_field_name(field).map_or_else(|| vec![None], |child| self.words(child, depth))
    }

    fn visit(&mut self, node: Node, found: &mut Found, depth: usize) {
        let Some(depth) = depth.checked_sub(1) else { return };
        match node.kind() {
            "function_definition" => {
                let mut inner = Self { session: self.field(node, "name"), ..self.clone() };
                children(node).into_iter().for_each(|child| inner.visit(child, found, depth));
            }
            "assignment" => {
                let value = self.words_of(node, "right", depth);
                self.names.insert(self.field(node, "left"), value);
            }
            "augmented_assignment" => {
                let value = self.words_of(node, "right", depth);
                self.names.entry(self.field(node, "left")).or_insert_with(|| vec![None]).extend(value);
            }
            "call" => self.call(node, found, depth),
            _ => children(node).into_iter().for_each(|child| self.visit(child, found, depth)),
        }
    }

    fn call(&mut self, node: Node, found: &mut Found, depth: usize) {
        let Some((receiver, method)) = self.field(node, "function").rsplit_once('.') else { return };
        let words = self.words_of(node, "arguments", depth);
        match (method, self.names.get_mut(receiver)) {
            ("append" | "extend", Some(list)) => list.extend(words),
            ("install", _) => {
                // Only an editable install follows the worktree's later changes.
                let is_project = |word: &Option<String>| word.as_ref().is_some_and(|w| w == "." || w.starts_with(".["));
                for word in words {
                    if is_project(&word) && self.installed.last() != Some(&Some("-e".to_owned())) {
                        self.installed.push(Some("-e".to_owned()));
                    }
                    self.installed.push(word);
                }
            }
            ("run_install" | "run_always", _) => self.installed.push(None),
            ("chdir" | "cd", _) => self.has_moved = true,
            ("run", _) => {
                let installed = self.installed.iter().cloned().collect::<Option<Vec<_>>>();
                let requirements = match installed {
                    _ if self.has_moved => Err("it runs in another folder"),
                    Some(requirements) => Ok(requirements),
                    None => Err("its requirements are computed"),
                };
                found.add_command(self.session, &words, &requirements);
            }
            _ => {}
        }
    }

    fn words(&self, node: Node, depth: usize) -> Words {
        let Some(depth) = depth.checked_sub(1) else { return vec![None] };
        let text = text_of(node, self.code);
        match node.kind() {
            "string" => vec![self.string(node)],
            "identifier" => self.names.get(text).cloned().unwrap_or_else(|| vec![None]),
            "attribute" if text.ends_with(".posargs") => Vec::new(),
            "keyword_argument" | "dictionary_splat" => Vec::new(),
            "argument_list" | "list" | "tuple" | "expression_list" | "list_splat" | "parenthesized_expression" => {
                children(node).into_iter().flat_map(|child| self.words(child, depth)).collect()
            }
            "boolean_operator" if self.field(node, "operator") == "or" => {
                let first = self.words_of(node, "left", depth);
                if first.is_empty() { self.words_of(node, "right", depth) } else { first }
            }
            "call" if self.field(node, "function").ends_with("dependency_groups") => {
                let groups = self.words_of(node, "arguments", depth).into_iter().skip(1).collect::<Option<Vec<_>>>();
                let Some(groups) = groups else { return vec![None] };
                groups.iter().flat_map(|group| dependency_group(self.root, group)).map(Some).collect()
            }
            _ => vec![None],
        }
    }

    fn string(&self, node: Node) -> Option<String> {
        let is_raw = text_of(node, self.code).starts_with(['r', 'R']);
        let mut value = String::new();
        for part in children(node) {
            let text = text_of(part, self.code);
            match part.kind() {
                "string_content" if is_raw || !text.contains('\\') => value += text,
                "string_start" | "string_end" => {}
                "interpolation" => match &self.names.get(text.trim_matches(['{', '}']))?[..] {
                    [Some(word)] => value += word,
                    _ => return None,
                },
                _ => return None,
            }
        }
        Some(value)
    }
}
