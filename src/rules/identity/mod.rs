//! What tells one finding from another, in a form that a formatter and an edit elsewhere leave alone.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use tree_sitter::{Node, Point};

use super::Source;
use super::syntax::{descendants, text_of};
use crate::model::Finding;

/// Each finding reads its own statement, so that reading is bounded.
const MOST_NODES: usize = 5000;

/// The kinds of node whose children are statements, members or imports.
const BLOCKS: &[&str] = &[
    "block",
    "statement_block",
    "statement_list",
    "class_body",
    "interface_body",
    "constructor_body",
    "declaration_list",
    "field_declaration_list",
    "enum_variant_list",
    "match_block",
    "import_spec_list",
];

/// How much of the code at a line counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The statement, without the blocks in it.
    Head,
    Statement,
    /// The top-level item that holds the statement.
    Item,
}

/// The tokens of the code on this line, or of the next code if the line has only a comment or an attribute.
pub fn code_at(source: &Source, line: usize, extent: Extent) -> String {
    let Some(statement) = statement_at(source, line, extent) else { return String::new() };
    let mut code = String::new();
    let mut left_out_until = 0;
    for node in descendants(statement).take(MOST_NODES) {
        if is_comment(node) || (extent == Extent::Head && BLOCKS.contains(&node.kind())) {
            left_out_until = left_out_until.max(node.end_byte());
        }
        let is_punctuation = !node.is_named() && matches!(node.kind(), "," | ";" | "(" | ")");
        if node.child_count() == 0 && node.start_byte() >= left_out_until && !is_punctuation {
            code.push_str(&text_of(node, &source.text).replace('\'', "\""));
            code.push(' ');
        }
    }
    code
}

/// Makes equal identities differ by their number, so that a waiver for one does not cover a second like it.
pub fn number_repeats(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = HashMap::new();
    for finding in &mut findings {
        for identity in &mut finding.identities {
            let count = seen.entry((finding.rule, identity.clone())).or_insert(0);
            *count += 1;
            if *count > 1 {
                *identity = format!("{identity}-{count}");
            }
        }
    }
    findings
}

fn statement_at(source: &Source, line: usize, extent: Extent) -> Option<Node<'_>> {
    let start = Point::new(line.checked_sub(1)?, 0);
    let mut cursor = source.tree()?.walk();
    let mut statement = None;
    loop {
        let is_block = statement.is_none() || BLOCKS.contains(&cursor.node().kind());
        if cursor.goto_first_child_for_point(start).is_none() {
            return statement;
        }
        while !is_code(cursor.node()) {
            if !cursor.goto_next_sibling() {
                return statement;
            }
        }
        let node = cursor.node();
        if is_block && !BLOCKS.contains(&node.kind()) {
            statement = Some(node);
            if extent == Extent::Item || node.start_position().row >= start.row {
                return statement;
            }
        }
    }
}

fn is_code(node: Node) -> bool {
    node.is_named() && !is_comment(node) && !node.kind().ends_with("attribute_item")
}

fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}
