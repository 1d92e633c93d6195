//! Whether a change can alter what a program does. In doubt, it can.

use std::path::Path;

use tree_sitter::Node;

use crate::rules::syntax::{Language, descendants, has_lone_return, text_of};
use crate::rules::{FileChange, Source, tamper};
use crate::text::among;

const DOCUMENT_EXTENSIONS: &str = "md markdown mdx rst adoc asciidoc txt png jpg jpeg gif webp svg ico bmp pdf";
const DOCUMENT_NAMES: &str = "readme license licence copying notice authors contributors changelog changes news";
/// Text files that a build reads.
const BUILD_INPUTS: &[&str] = &["requirements", "constraints", "cmakelists", "runtime.txt", "robots.txt"];
/// Comments that a compiler or the system reads.
const DIRECTIVES: &[&str] = &["#!", "//go:", "// +build", "//export ", "/// <reference", "# frozen_string_literal"];

/// False for documentation, and for a change to comments, docstrings and layout alone.
pub fn changes_code(file: &FileChange) -> bool {
    if is_documentation(&file.path) {
        return false;
    }
    let (Some(old), Some(new)) = (&file.old, &file.new) else { return true };
    old.text != new.text && tokens(old).zip(tokens(new)).is_none_or(|(old, new)| old != new)
}

fn is_documentation(path: &Path) -> bool {
    let whole = path.to_string_lossy().to_lowercase();
    let name = whole.rsplit('/').next().unwrap_or_default();
    let is_document = match name.rsplit_once('.') {
        Some((_, "txt")) if BUILD_INPUTS.iter().any(|input| whole.contains(input)) => false,
        Some((_, extension)) => among(extension, DOCUMENT_EXTENSIONS),
        None => among(name.split('-').next().unwrap_or_default(), DOCUMENT_NAMES),
    };
    // Among the tests, such a file is an input or an expected output.
    is_document && (name.ends_with(".md") || !tamper::is_test_path(path))
}

/// Each node's kind, with its text if it is a token. `None` if the file cannot be read for sure.
fn tokens(source: &Source) -> Option<Vec<(&str, String)>> {
    let root = source.tree()?.root_node();
    if root.has_error() || has_lone_return(&source.text) {
        return None;
    }
    let is_python = source.language == Some(Language::Python);
    // The comment above this import is C code.
    let comments_are_code = source.language == Some(Language::Go) && source.text.contains("import \"C\"");
    let is_prose = |node: Node| {
        let is_directive = || DIRECTIVES.iter().any(|start| text_of(node, &source.text).starts_with(start));
        (node.kind().ends_with("comment") && !comments_are_code && !is_directive()) || (is_python && is_docstring(node))
    };
    let mut tokens = Vec::new();
    let mut done = 0;
    for node in descendants(root).skip(1) {
        let kind = node.kind();
        if node.start_byte() < done {
            continue;
        }
        if is_prose(node) || kind == "line_continuation" || (kind == "," && is_trailing(node)) {
            done = node.end_byte();
        } else if node.child_count() == 0 || ["string", "heredoc", "comment"].iter().any(|it| kind.contains(it)) {
            tokens.push((kind, text_of(node, &source.text).replace("\r\n", "\n")));
            done = node.end_byte();
        } else if is_python && kind == "block" {
            // Only indentation says where a block ends.
            let statements = node.named_children(&mut node.walk()).filter(|child| !is_prose(*child)).count();
            tokens.push((kind, statements.to_string()));
        } else {
            tokens.push((kind, String::new()));
        }
    }
    Some(tokens)
}

fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement"
        && node.child_count() == 1
        && node.child(0).is_some_and(|child| child.kind() == "string")
        && descendants(node).all(|part| part.kind() != "interpolation")
}

/// A formatter adds and removes a comma before the end of a list of arguments or members.
fn is_trailing(comma: Node) -> bool {
    let is_last = comma.next_sibling().is_some_and(|next| matches!(next.kind(), ")" | "]" | "}"));
    is_last && comma.parent().is_some_and(|list| !among(list.kind(), "subscript token_tree"))
}
