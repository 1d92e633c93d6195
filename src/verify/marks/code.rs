//! Finds the tokens of a source that do something when it runs. Comments, declarations and inline tests do not.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::inline_tests;
use crate::rules::syntax::{Language, lines_of, text_of};
use crate::rules::{FileChange, Source};

/// Node kinds, of all grammars.
const FUNCTIONS: &[&str] = &[
    "arrow_function",
    "compact_constructor_declaration",
    "constructor_declaration",
    "func_literal",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "generator_function",
    "generator_function_declaration",
    "method",
    "method_declaration",
    "method_definition",
    "singleton_method",
];
const CLASSES: &[&str] = &["abstract_class_declaration", "class", "class_declaration", "class_definition"];
/// Each child of one of these is a statement.
const BLOCKS: &[&str] =
    &["block", "body_statement", "compound_statement", "constructor_body", "statement_block", "statement_list"];
const INERT: &[&str] = &[
    "ambient_declaration",
    "attribute_item",
    "decorator",
    "enum_item",
    "export_clause",
    "function_signature",
    "future_import_statement",
    "global_statement",
    "import_declaration",
    "import_from_statement",
    "import_statement",
    "interface_declaration",
    "macro_definition",
    "nonlocal_statement",
    "pass_statement",
    "struct_item",
    "type_alias_declaration",
    "type_alias_statement",
    "type_annotation",
    "type_declaration",
    "type_item",
    "use_declaration",
];
/// What gives a name its value, and the field that holds the name.
const VALUES: &[(&str, &str)] = &[
    ("assignment", "left"),
    ("assignment_expression", "left"),
    ("const_item", "name"),
    ("const_spec", "name"),
    ("field_definition", "property"),
    ("public_field_definition", "name"),
    ("static_item", "name"),
    ("var_spec", "name"),
    ("variable_declarator", "name"),
];
/// A line with only one of these does nothing by itself, and the tools disagree on it.
const JOINING_WORDS: &[&str] = &["else", "try", "finally", "do", "default", "export", "unsafe", "loop"];
/// These list or describe a module, and grow with each addition to it.
const LISTINGS: &[&str] = &["__all__", "__version__", "module.exports"];

struct Token<'a> {
    text: &'a str,
    lines: (usize, usize),
    place: Place<'a>,
}

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    /// The first line of the innermost statement around it. A declaration is in none.
    statement: Option<usize>,
    /// The name and the first byte of the outermost function or named value around it.
    definition: Option<(&'a str, usize)>,
}

/// In source order. None if the source does not parse.
fn tokens(source: &Source) -> Vec<Token<'_>> {
    let Some(root) = source.tree().map(|tree| tree.root_node()).filter(|root| !root.has_error()) else {
        return Vec::new();
    };
    let runs_from_the_top = matches!(
        source.language,
        Some(Language::Python | Language::JavaScript | Language::TypeScript | Language::Tsx | Language::Ruby)
    );
    let tests = inline_tests::items(source);
    let mut tokens = Vec::new();
    let mut waiting = vec![(root, Place::default())];
    while let Some((node, mut place)) = waiting.pop() {
        let is_test = tests.iter().any(|(bytes, _)| bytes.start <= node.start_byte() && node.end_byte() <= bytes.end);
        if is_test || is_inert(node, &source.text) {
            continue;
        }
        if node.child_count() == 0 || node.kind() == "string_content" {
            tokens.push(Token { text: text_of(node, &source.text), lines: lines_of(node), place });
            continue;
        }
        if place.definition.is_none() {
            place.definition = name_of(node, &source.text).map(|name| (name, node.start_byte()));
        }
        let is_function = FUNCTIONS.contains(&node.kind());
        if is_function || CLASSES.contains(&node.kind()) {
            place.statement = None;
        }
        let holds_statements =
            if node == root { runs_from_the_top } else { BLOCKS.contains(&node.kind()) && place.statement.is_some() };
        let body = node.child_by_field_name("body").filter(|_| is_function);
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        for child in children.into_iter().rev() {
            let starts_a_statement = holds_statements || Some(child) == body;
            let statement = if starts_a_statement { Some(lines_of(child).0) } else { place.statement };
            waiting.push((child, Place { statement, ..place }));
        }
    }
    tokens
}

fn is_inert(node: Node, source: &str) -> bool {
    let has = |field| node.child_by_field_name(field).is_some();
    match node.kind() {
        // A docstring, "use strict", or the body of a protocol's method.
        "expression_statement" if node.named_child_count() == 1 => {
            node.named_child(0).is_some_and(|only| matches!(only.kind(), "string" | "ellipsis"))
        }
        "export_statement" => has("source"),
        "assignment" => !has("right"),
        "if_statement" => {
            node.child_by_field_name("condition").is_some_and(|test| text_of(test, source).ends_with("TYPE_CHECKING"))
        }
        // Python's annotations.
        "type" => node.is_named(),
        kind => kind.ends_with("comment") || kind == "hash_bang_line" || INERT.contains(&kind),
    }
}

/// A function without a name of its own, such as a route's handler, goes by what stands before it on its line.
fn name_of<'a>(node: Node, source: &'a str) -> Option<&'a str> {
    if let Some((_, field)) = VALUES.iter().find(|(kind, _)| *kind == node.kind()) {
        return Some(text_of(node.child_by_field_name(field)?, source)).filter(|name| !LISTINGS.contains(name));
    }
    if !FUNCTIONS.contains(&node.kind()) {
        return None;
    }
    let name = node.child_by_field_name("name").or_else(|| node.child_by_field_name("declarator"));
    let before = || source.get(node.start_byte() - node.start_position().column..node.start_byte());
    name.map(|name| text_of(name, source)).or_else(before).map(str::trim)
}

/// Each line that does something, with the first line of its statement.
pub fn running_lines(source: &Source) -> BTreeMap<usize, usize> {
    let mut lines = BTreeMap::new();
    for token in tokens(source) {
        let does_something = token.text.contains(char::is_alphanumeric) && !JOINING_WORDS.contains(&token.text);
        if let Some(statement) = token.place.statement.filter(|_| does_something) {
            for line in token.lines.0..=token.lines.1 {
                lines.entry(line).or_insert(statement);
            }
        }
    }
    lines
}

/// The first changed line in a function or a value that the old file had too, and that now reads otherwise.
///
/// What was only added, removed, moved, laid out anew or commented has none.
pub fn first_changed_behaviour(file: &FileChange) -> Option<usize> {
    let old = definitions(file.old.as_ref()?);
    let new = definitions(file.new.as_ref()?);
    let is_among = |one: &[Token], all: &[Vec<Token>]| all.iter().any(|other| words(one).eq(words(other)));
    let mut lines = Vec::new();
    for (name, namesakes) in &new {
        let Some(before) = old.get(name) else { continue };
        if before.iter().all(|definition| is_among(definition, namesakes)) {
            continue;
        }
        for definition in namesakes.iter().filter(|definition| !is_among(definition, before)) {
            let starts = || definition.iter().map(|token| token.lines.0);
            lines.extend(starts().find(|line| file.is_added(*line)).or_else(|| starts().next()));
        }
    }
    lines.into_iter().min()
}

/// Methods of several types, and overloads, share a name.
fn definitions(source: &Source) -> BTreeMap<&str, Vec<Vec<Token<'_>>>> {
    let mut each: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for token in tokens(source) {
        if let Some(definition) = token.place.definition {
            each.entry(definition).or_default().push(token);
        }
    }
    let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((name, _), tokens) in each {
        by_name.entry(name).or_default().push(tokens);
    }
    by_name
}

/// Without what a formatter changes, or an added annotation leaves.
fn words<'a>(tokens: &'a [Token]) -> impl Iterator<Item = &'a str> {
    tokens.iter().map(|token| token.text).filter(|text| !["", "\n", ",", ";", "'", "\"", ":", "->"].contains(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines that run start with `+`.
    const SOURCES: &[(&str, &str)] = &[
        (
            "a.py",
            " '''Doc.'''\n import os\n+LIMIT = 1\n class A:\n     size: int\n     @property\n     def f(self,\n           x):\n\
             \x20        '''Doc.'''\n         # Why.\n+        if x:\n+            return g(\n+                1,\n             )\n\
             \x20        else:\n             pass",
        ),
        (
            "a.ts",
            " import a from 'a';\n interface I {\n   x: number;\n }\n export type T = string;\n export function f(\n   x: T,\n ) {\n\
             +  return a(x);\n }\n+export const g = () =>\n+  1;\n export { a };",
        ),
        (
            "a.go",
            " package a\n const N = 1\n type T struct {\n   x int\n }\n func f() int {\n+  if N > 0 {\n+    return 1\n   } else {\n\
             +    return 2\n   }\n }",
        ),
        (
            "a.rs",
            " const N: u8 = 1;\n impl T {\n   /// Doc.\n   fn f() -> u8 {\n+    N\n   }\n }\n #[cfg(test)]\n mod tests {\n\
             \x20  fn t() { f(); }\n }",
        ),
        ("A.java", " class A {\n   int n = 1;\n   @Override\n   int f() {\n+    return n;\n   }\n }"),
    ];

    #[test]
    fn comments_declarations_and_tests_do_not_run() {
        for (path, marked) in SOURCES {
            let text: String = marked.lines().map(|line| format!("{}\r\n", &line[1..])).collect();
            let expected =
                (1..).zip(marked.lines()).filter(|(_, line)| line.starts_with('+')).map(|(number, _)| number);
            let found = running_lines(&Source::new(path.as_ref(), text));
            assert_eq!(Vec::from_iter(found.into_keys()), Vec::from_iter(expected), "{path}");
        }
    }

    #[test]
    fn only_an_edit_of_what_existed_changes_behaviour() {
        for (path, old, new, expected) in [
            ("a.py", "def f():\n  return 1", "def f():\n  return 2", Some(2)),
            ("a.py", "def f():\n  g()\n  h()", "def f():\n  h()", Some(1)),
            ("a.py", "def f(x=1):\n  return x", "def f(x=2):\n  return x", Some(1)),
            ("a.py", "LIMIT = 1", "LIMIT = 2", Some(1)),
            ("a.py", "def f():\n  return 'a\\n'", "def f():\n  return 'b\\n'", Some(2)),
            ("a.js", "on('a', () => { f(1) })", "on('a', () => { f(2) })", Some(1)),
            ("a.go", "package a\nfunc f() int { return 1 }", "package a\nfunc f() int { return 2 }", Some(2)),
            ("a.rs", "impl A { fn f() { 1 } }", "impl A { fn f() { 2 } }", Some(1)),
            ("a.py", "def f(x):\n  return 'a'", "def f(x: int) -> str:\n  '''Doc.'''\n  return \"a\"  # Why.", None),
            ("a.py", "__all__ = ['f']\ndef f(): g()", "__all__ = ['f', 'g']\ndef g(): h()\ndef f(): g()", None),
            ("a.py", "def f(): g()\ndef g(): h()", "def g(): h()", None),
            ("a.js", "module.exports = { f }", "function g() {}\nmodule.exports = { f, g };", None),
            ("a.rs", "impl A { fn new() { 1 } }", "impl A { fn new() { 1 } }\nimpl B { fn new() { 2 } }", None),
            ("a.rs", "#[test]\nfn t() { 1 }", "#[test]\nfn t() { 2 }", None),
        ] {
            let file = FileChange::new(path, Some(old.into()), Some(new.into()));
            assert_eq!(first_changed_behaviour(&file), expected, "{new}");
        }
    }
}
