//! A declaration on one line, without its body, its values and its comments.

use std::collections::HashMap;

use tree_sitter::Node;

use crate::rules::syntax::descendants;

/// Stands for a value, so that a reader still sees that a parameter is optional.
const VALUE: &str = "…";

pub fn of(node: Node, text: &str) -> String {
    let mut hidden = HashMap::new();
    let mut shown = String::new();
    let mut done = node.start_byte();
    for part in descendants(node) {
        if part.start_byte() < done {
            continue;
        }
        if let Some(stand_in) = hidden.get(&part.id()).copied().or_else(|| is_aside(part).then_some(" ")) {
            shown.push_str(text.get(done..part.start_byte()).unwrap_or_default());
            shown.push_str(stand_in);
            done = part.end_byte();
            continue;
        }
        hidden.extend(body_of(part).map(|body| (body.id(), "")));
        hidden.extend(value_of(part).map(|value| (value.id(), VALUE)));
    }
    shown.push_str(text.get(done..node.end_byte()).unwrap_or_default());
    tidy(&shown)
}

pub fn is_function_or_class(node: Node) -> bool {
    matches!(node.kind(), "arrow_function" | "function_expression" | "generator_function" | "class")
}

/// What the grammar could not read may be anything, so it is left out too.
fn is_aside(node: Node) -> bool {
    let kind = node.kind();
    node.is_error()
        || kind.ends_with("comment")
        || matches!(kind, "attribute_item" | "decorator" | "annotation" | "marker_annotation" | "line_continuation")
        || matches!(kind, "block" | "statement_block" | "argument_list" | "arguments" if !is_list_of_bases(node))
}

fn is_list_of_bases(node: Node) -> bool {
    node.kind() == "argument_list" && node.parent().is_some_and(|parent| parent.kind() == "class_definition")
}

fn body_of(node: Node<'_>) -> Option<Node<'_>> {
    match node.kind() {
        "enum_variant" => None,
        "struct_type" => node.named_child(0),
        _ => node.child_by_field_name("body").filter(|body| body.kind() != "ordered_field_declaration_list"),
    }
}

fn value_of(node: Node<'_>) -> Option<Node<'_>> {
    let value = match node.kind() {
        "type_alias_declaration" | "subscript" => None,
        "assignment" | "assignment_expression" | "assignment_pattern" | "object_assignment_pattern" => {
            node.child_by_field_name("right")
        }
        _ => node.child_by_field_name("value"),
    };
    value.filter(|value| !is_function_or_class(*value))
}

fn tidy(shown: &str) -> String {
    let line = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = line.replace("( ", "(").replace(", )", ")").replace(" )", ")").replace(" ,", ",");
    let line = line.trim_end_matches([';', ',', ':', ' ']);
    line.trim_end_matches(VALUE).trim_end_matches([' ', '=', ':']).to_owned()
}
