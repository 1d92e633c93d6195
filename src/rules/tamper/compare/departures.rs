//! What the change takes out of the product. A test of code that is gone may go with it.

use std::collections::{HashMap, HashSet};

use tree_sitter::Node;

use super::messages::{Messages, Said};
use super::methods::{self, Method};
use crate::rules::syntax::{descendants, text_of};
use crate::rules::tamper::paths::is_test_path;
use crate::rules::tamper::read::code::id_of;
use crate::rules::tamper::read::model::Test;
use crate::rules::{FileChange, Source};

/// The ends of the grammars' names for nodes that define what their `name` field says.
const DEFINITIONS: &[&str] = &["_definition", "_declaration", "_item", "_spec", "enum_variant", "enum_constant"];

/// What makes a function able to fail its caller.
const FAILURES: &[&str] = &["panic", "unreachable!", "assert", "expect(", "raise", "throw", ".Fatal"];

const MOST_METHODS: usize = 500;

pub struct Departures {
    names: HashSet<String>,
    messages: Messages,
    methods: Vec<DepartedMethod>,
    /// The new functions that can fail, with their code without spaces. A test's helper may have become one.
    guards: HashMap<String, Vec<String>>,
}

struct DepartedMethod {
    method: Method,
    /// Tests that stay have its words too, so those words do not show that a test used it.
    has_common_words: bool,
}

#[derive(Default)]
struct Product<'a> {
    /// Each definition's name, with an id for its text apart from that name.
    defined: HashMap<&'a str, Vec<u64>>,
    words: HashSet<&'a str>,
    messages: Said<'a>,
    methods: Vec<Method>,
    /// Each outermost function's name and code.
    functions: Vec<(&'a str, &'a str)>,
}

impl Departures {
    pub fn of(files: &[FileChange], old_tests: &[Test], new_tests: &[Test]) -> Self {
        let mut old = Product::default();
        let mut new = Product::default();
        let [old_spans, new_spans] = [old_tests, new_tests].map(|tests| {
            let lines = |test: &Test| {
                let file = test.place.file;
                (test.place.lines.0..=test.place.lines.1).map(move |line| (file, line))
            };
            tests
                .iter()
                .filter(|test| files.get(test.place.file).is_some_and(|file| !is_test_path(&file.path)))
                .flat_map(lines)
                .collect::<HashSet<_>>()
        });
        for (index, file) in files.iter().enumerate().filter(|(_, file)| !is_test_path(&file.path)) {
            file.old.iter().for_each(|source| old.read(index, source, |line| old_spans.contains(&(index, line))));
            file.new.iter().for_each(|source| new.read(index, source, |line| new_spans.contains(&(index, line))));
        }
        let renamed: HashSet<_> =
            new.defined.iter().filter(|(name, _)| !old.defined.contains_key(*name)).flat_map(|(_, ids)| ids).collect();
        let undefined = old.defined.iter().filter(|(name, ids)| {
            ids.len() > new.defined.get(*name).map_or(0, Vec::len) && !ids.iter().any(|id| renamed.contains(id))
        });
        let still_tested: HashSet<_> = new_tests.iter().flat_map(|test| &test.words).map(String::as_str).collect();
        let is_gone =
            |name: &&str| !new.defined.contains_key(name) && (name.len() >= 8 || !still_tested.contains(name));
        let mut names: HashSet<_> = undefined.map(|(name, _)| *name).filter(is_gone).map(str::to_owned).collect();
        // An option or a setting has no definition of its own. Its name is compound, and vanishes from the product.
        let is_compound = |word: &&&str| {
            word.len() > 5 && word.chars().skip(1).any(|letter| letter == '_' || letter == '-' || letter.is_uppercase())
        };
        let vanished = old
            .words
            .difference(&new.words)
            .filter(|word| !old.defined.contains_key(**word) && !still_tested.contains(**word));
        let vanished: Vec<_> = vanished.collect();
        names.extend(
            vanished.iter().copied().filter(is_compound).filter(|word| !is_type(word)).map(|word| (*word).to_owned()),
        );
        names.extend(vanished.iter().map(|word| format!("--{}", word.trim_start_matches('-'))));
        names.extend(deleted_modules(files).filter(|name| !still_tested.contains(name)).map(str::to_owned));
        let messages = Messages::departed(&old.messages, &new.messages);
        let methods = departed_methods(files, &old, &new, &renamed, new_tests);
        Self { names, messages, methods, guards: new_guards(&old, &new) }
    }

    pub fn include_method(&self, test: &Test) -> bool {
        self.methods.iter().any(
            |DepartedMethod { method, has_common_words }| {
                if *has_common_words { method.is_named_by(test) } else { method.may_be_used_by(test) }
            },
        )
    }

    /// The code of the new functions that can fail, among those that `words` name.
    pub fn new_guards<'a>(&'a self, words: &'a HashSet<String>) -> impl Iterator<Item = &'a String> {
        words.iter().filter_map(|word| self.guards.get(word)).flatten()
    }

    pub fn include<'a>(&self, mut words: impl Iterator<Item = &'a str>) -> bool {
        words.any(|word| self.names.contains(word) || self.messages.include(word))
    }
}

/// A method that was renamed, that moved to another type, or that may now be derived or inherited has not left.
fn departed_methods(
    files: &[FileChange],
    old: &Product,
    new: &Product,
    renamed: &HashSet<&u64>,
    new_tests: &[Test],
) -> Vec<DepartedMethod> {
    let before: HashSet<_> = old.methods.iter().collect();
    let after: HashSet<_> = new.methods.iter().collect();
    let arrived: HashSet<_> = after.difference(&before).map(|method| (&method.name, &method.argument)).collect();
    let kept: HashSet<_> = after.iter().map(|method| (&method.owner, &method.name)).collect();
    let added = files.iter().flat_map(FileChange::added_lines).map(|(_, line)| line);
    let derived: String = added.filter(|line| line.contains("derive")).collect();
    let mut departed = Vec::new();
    for method in old.methods.iter().filter(|method| !after.contains(method)).take(MOST_METHODS) {
        let is_renamed = old.defined.get(&*method.name).is_some_and(|ids| ids.iter().any(|id| renamed.contains(id)));
        let is_derived = !method.of_trait.is_empty() && derived.contains(&method.of_trait);
        // A base class, or the default in a trait that the type still has, may answer the call now.
        let takes_over = |other: &&Method| {
            let has_the_trait =
                !method.of_trait.is_empty() && other.of_trait == method.of_trait && other.argument == method.argument;
            other.owner == method.owner && (other.may_override || has_the_trait)
        };
        let is_inherited = method.may_override || after.iter().any(takes_over);
        if is_renamed || is_derived || is_inherited || arrived.contains(&(&method.name, &method.argument)) {
            continue;
        }
        // The argument is needed only to tell one `from` from another on the same type.
        let mut method = method.clone();
        if !kept.contains(&(&method.owner, &method.name)) {
            method.argument.clear();
        } else if method.argument.is_empty() {
            continue;
        }
        if !new_tests.iter().any(|test| method.is_named_by(test)) {
            let has_common_words = new_tests.iter().any(|test| method.may_be_used_by(test));
            departed.push(DepartedMethod { method, has_common_words });
        }
    }
    departed
}

fn new_guards(old: &Product, new: &Product) -> HashMap<String, Vec<String>> {
    let known: HashSet<_> = old.functions.iter().map(|(name, _)| name).collect();
    let mut guards: HashMap<_, Vec<_>> = HashMap::new();
    for (name, code) in new.functions.iter().filter(|(name, _)| !known.contains(name)) {
        if FAILURES.iter().any(|sign| code.contains(sign)) {
            guards.entry((*name).to_owned()).or_default().push(code.split_whitespace().collect());
        }
    }
    guards
}

fn is_type(word: &str) -> bool {
    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase) && !word.contains('-')
}

/// The names of the source files that are deleted, not moved.
fn deleted_modules(files: &[FileChange]) -> impl Iterator<Item = &str> {
    let product = || files.iter().filter(|file| !is_test_path(&file.path));
    let has_new_code =
        product().any(|file| file.old.is_none() && file.new.as_ref().is_some_and(|source| source.language.is_some()));
    let deleted = product().filter(move |file| {
        !has_new_code && file.new.is_none() && file.old.as_ref().is_some_and(|source| source.language.is_some())
    });
    deleted.filter_map(|file| file.path.file_stem()?.to_str())
}

impl<'a> Product<'a> {
    fn read(&mut self, file: usize, source: &'a Source, is_test_line: impl Fn(usize) -> bool) {
        let Some(tree) = source.tree() else { return };
        let text = |node: Node<'_>| text_of(node, &source.text);
        let mut body_end = 0;
        for node in
            descendants(tree.root_node()).filter(|node| node.is_named() && !is_test_line(node.start_position().row + 1))
        {
            let is_called = source.text.get(node.end_byte()..).is_some_and(|rest| rest.starts_with(['(', '!']));
            if node.child_count() == 0 && !node.kind().contains("comment") && !is_called {
                self.words.insert(text(node));
                self.messages.add(file, text(node), source.text.get(..node.start_byte()).unwrap_or_default());
            }
            let is_local = node.start_byte() < body_end;
            if ["function", "method", "constructor"].iter().any(|word| node.kind().contains(word))
                && node.child_by_field_name("body").is_some()
            {
                body_end = body_end.max(node.end_byte());
                let name = node.child_by_field_name("name").filter(|_| !is_local);
                self.functions.extend(name.map(|name| (text(name), text(node))));
            }
            self.methods.extend(methods::declared_by(node, source));
            let name = match node.kind() {
                "variable_declarator" if !is_local => node.child_by_field_name("name"),
                "assignment" | "assignment_expression" if !is_local => {
                    node.child_by_field_name("left").map(|left| left.child_by_field_name("property").unwrap_or(left))
                }
                "parameter_declaration" => None,
                kind if DEFINITIONS.iter().any(|end| kind.ends_with(end)) => node.child_by_field_name("name"),
                _ => None,
            };
            if let Some(name) = name {
                let rest = source.text.get(name.end_byte()..node.end_byte()).unwrap_or_default();
                let start: String = rest.chars().take(2000).filter(|letter| !letter.is_whitespace()).collect();
                self.defined.entry(text(name)).or_default().push(id_of(start.replace(text(name), "")));
            }
        }
    }
}
