//! JSON with comments and trailing commas, as a syntax tree. What is not changed keeps its bytes.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::Outcome;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The parser's default is JSON5 and more, in which a typing mistake that no host reads would pass.
const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Lets `change` edit the object that `text` holds.
pub fn edit(text: &str, change: impl FnOnce(&CstObject) -> Outcome<()>) -> Outcome<String> {
    let mark = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
    let body = &text[mark.len()..];
    let source = if body.trim().is_empty() { "{}\n" } else { body };
    let root = CstRootNode::parse(source, &JSONC).map_err(|cause| format!("it is not JSON: {cause}"))?;
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let before = root.to_string();
    change(&top)?;
    let after = root.to_string();
    if after == before {
        return Ok(text.to_owned());
    }
    Ok(format!("{mark}{after}"))
}

/// Of two with one name, the last: that is the one which a host reads.
pub fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

pub fn property_or(object: &CstObject, name: &str, default: &Value) -> CstObjectProp {
    property(object, name).unwrap_or_else(|| object.append(name, input(default)))
}

/// What a node says, without its comments.
pub fn value(node: &CstNode) -> Value {
    jsonc_parser::parse_to_serde_value(&node.to_string(), &JSONC).unwrap_or_default()
}

pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => CstInputValue::Bool(*switch),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}

/// Whether removing this node would take a comment with it.
pub fn has_comment(node: &CstNode) -> bool {
    holds_comment(node)
        || node.leading_comments_same_line().next().is_some()
        || node.trailing_comments_same_line().next().is_some()
}

fn holds_comment(node: &CstNode) -> bool {
    node.is_comment() || node.children().iter().any(holds_comment)
}
