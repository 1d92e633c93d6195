//! The tests that stand inside a file of product code: Rust's test items, and examples in documentation.

use tree_sitter::Node;

use crate::rules::syntax::{Language, descendants, text_of};
use crate::rules::{FileChange, Source};

/// Whether this is an attribute such as `#[test]`, `#[tokio::test]` or `#[cfg(all(test, unix))]`.
fn is_test_attribute(node: Node, source: &str) -> bool {
    let text: String = text_of(node, source).split_whitespace().collect();
    let text = text.trim_start_matches(['#', '!', '[']);
    let name = text.split(['(', ']']).next().unwrap_or_default();
    let is_conditional = ["cfg(test)", "cfg(all(test,"].iter().any(|start| text.starts_with(start));
    is_conditional || matches!(name.rsplit("::").next(), Some("test" | "rstest" | "bench"))
}

/// The bytes of each outermost test item, with its attributes, and whether it stands at the top of its file.
pub fn items(source: &Source) -> Vec<(std::ops::Range<usize>, bool)> {
    let mut items: Vec<(std::ops::Range<usize>, bool)> = Vec::new();
    let is_rust = source.language == Some(Language::Rust);
    let Some(tree) = source.tree().filter(|_| is_rust) else { return items };
    let is_prefix = |node: &Node| node.kind() == "attribute_item" || node.kind().ends_with("comment");
    for node in descendants(tree.root_node()).filter(|node| node.kind() == "attribute_item") {
        let is_inside_the_last = items.last().is_some_and(|(bytes, _)| bytes.contains(&node.start_byte()));
        if is_inside_the_last || !is_test_attribute(node, &source.text) {
            continue;
        }
        let first = std::iter::successors(Some(node), Node::prev_named_sibling).take_while(is_prefix).last();
        let item = std::iter::successors(Some(node), Node::next_named_sibling).find(|node| !is_prefix(node));
        if let (Some(first), Some(item)) = (first, item) {
            items.push((first.start_byte()..item.end_byte(), item.parent() == Some(tree.root_node())));
        }
    }
    items
}

fn texts(source: Option<&Source>, at_the_top: bool) -> Vec<&str> {
    let Some(source) = source else { return Vec::new() };
    let items = items(source).into_iter().filter(|(_, is_at_the_top)| *is_at_the_top == at_the_top);
    items.map(|(bytes, _)| &source.text[bytes]).collect()
}

fn has_new_items(file: &FileChange, at_the_top: bool) -> bool {
    let old = texts(file.old.as_ref(), at_the_top);
    texts(file.new.as_ref(), at_the_top).iter().any(|item| !old.contains(item))
}

/// Whether the change adds a line to an example that runs as a test.
pub fn changes_examples(file: &FileChange) -> bool {
    let Some(source) = &file.new else { return false };
    let mut is_in_example = false;
    for (number, line) in (1..).zip(source.text.lines().map(str::trim)) {
        match source.language {
            Some(Language::Rust) => match line.strip_prefix("///").or_else(|| line.strip_prefix("//!")) {
                Some(text) => is_in_example ^= text.trim_start().starts_with("```"),
                None => is_in_example = false,
            },
            Some(Language::Python) if line.starts_with(">>>") => is_in_example = true,
            Some(Language::Python) => is_in_example &= !["", "\"\"\"", "'''"].contains(&line),
            _ => return false,
        }
        if is_in_example && file.is_added(number) {
            return true;
        }
    }
    false
}

/// What a file's old code needs so that the change's inline tests run on it.
#[derive(Debug, PartialEq, Eq)]
pub enum Graft {
    /// It has no new or changed test.
    Needless,
    /// The old code, with the new tests in place of its own.
    Text(String),
    /// Its tests cannot be parted from the new code.
    Impossible,
}

pub fn graft(file: &FileChange) -> Graft {
    if changes_examples(file) || has_new_items(file, false) {
        return Graft::Impossible;
    }
    if !has_new_items(file, true) {
        return Graft::Needless;
    }
    let Some(old) = &file.old else { return Graft::Impossible };
    let mut text = old.text.clone();
    for (bytes, _) in items(old).into_iter().rev().filter(|(_, is_at_the_top)| *is_at_the_top) {
        text.replace_range(bytes, "");
    }
    Graft::Text(format!("{text}\n{}\n", texts(file.new.as_ref(), true).join("\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grafted(path: &str, old: &str, new: &str) -> Graft {
        graft(&FileChange::new(path, Some(old.into()), Some(new.into())))
    }

    #[test]
    fn new_tests_take_the_place_of_the_old_ones() {
        let old = "#[allow(unused)]\n#[cfg(test)]\nmod tests { #[test] fn a() {} }\nfn f() { 1 }";
        let new = "fn f() { 2 }\n#[cfg(test)]\nmod tests { #[test] fn b() {} }\n#[tokio::test]\nasync fn c() {}";
        let expected =
            "\nfn f() { 1 }\n#[cfg(test)]\nmod tests { #[test] fn b() {} }\n#[tokio::test]\nasync fn c() {}\n";
        assert_eq!(grafted("a.rs", old, new), Graft::Text(expected.into()));
    }

    #[test]
    fn unchanged_tests_need_no_graft() {
        let with_tests = |code: &str| format!("#[cfg(not(test))]\n{code}\n#[cfg(test)]\nmod tests {{}}");
        assert_eq!(grafted("a.rs", &with_tests("fn f() { 1 }"), &with_tests("fn f() { 2 }")), Graft::Needless);
    }

    #[test]
    fn tests_inside_the_new_code_cannot_be_grafted() {
        for (path, old, new) in [
            ("a.rs", "mod a {}", "mod a { #[test] fn t() {} }"),
            ("a.rs", "/// ```\n/// f(1);\n/// ```\nfn f() {}", "/// ```\n/// f(2);\n/// ```\nfn f() {}"),
            ("a.py", "'''\n>>> f()\n1\n'''", "'''\n>>> f()\n2\n'''"),
        ] {
            assert_eq!(grafted(path, old, new), Graft::Impossible, "{new}");
        }
    }
}
