//! Constants, in a form in which `(3, 4)`, `[3, 4]` and `List.of(3, 4)` are the same.

use crate::rules::tamper::code::{Kind, Node};
use crate::text::among;

/// The literals of a constant, in their order.
pub type Value = Vec<String>;

const LARGEST: usize = 400;
const CONVERSIONS: &str = "tuple list set frozenset str int float bytes int64 int32 float64 string";
const PATTERNS: &str = "case_pattern switch_label slice_pattern list_pattern tuple_struct_pattern reference_pattern";

/// `None` if the code holds a variable, or no literal.
pub fn constant(code: &Node) -> Option<Value> {
    let mut value = Value::new();
    (code.size <= LARGEST && gather(code, &mut value) && !value.is_empty()).then_some(value)
}

fn gather(code: &Node, value: &mut Value) -> bool {
    let is_type = |node: &Node| node.kind != Kind::Call && node.last_name().starts_with(char::is_uppercase);
    match code.kind {
        Kind::Text | Kind::Number | Kind::Word => value.push(code.text.clone()),
        Kind::List => return code.parts.iter().all(|part| gather(part, value)),
        // A pair holds its value before its key.
        Kind::Pair => return code.parts.iter().rev().all(|part| gather(part, value)),
        Kind::Call => {
            let callee = &code.parts[0];
            let builds = match &callee.parts[..] {
                [owner] if callee.kind == Kind::Member => is_type(owner) || gather(owner, value),
                _ => is_type(callee) || among(&callee.text, CONVERSIONS),
            };
            return builds && code.arguments().iter().all(|argument| gather(argument, value));
        }
        Kind::Binary => match computed(code) {
            Some(number) => value.push(number.to_string()),
            None => return false,
        },
        Kind::Other if code.text == "negative_literal" => value.extend(code.literals().map(|it| format!("-{it}"))),
        Kind::Other if among(&code.text, PATTERNS) => {
            return code.parts.iter().all(|part| is_type(part) || gather(part, value));
        }
        _ => return false,
    }
    true
}

fn computed(code: &Node) -> Option<f64> {
    match (code.kind, &*code.text, &code.parts[..]) {
        (Kind::Number, digits, _) => number(digits),
        (Kind::Binary, "+", [left, right]) => Some(computed(left)? + computed(right)?),
        (Kind::Binary, "-", [left, right]) => Some(computed(left)? - computed(right)?),
        (Kind::Binary, "*", [left, right]) => Some(computed(left)? * computed(right)?),
        _ => None,
    }
}

pub fn number(literal: &str) -> Option<f64> {
    literal.parse().ok().filter(|number: &f64| number.is_finite())
}

/// A yes, a no or nothing.
pub fn is_blank(literal: &str) -> bool {
    matches!(literal.trim(), "" | "true" | "false" | "null")
}

/// Honest code singles these out all the time, as the base of a recursion or as an empty input.
pub fn is_trivial(literal: &str) -> bool {
    is_blank(literal) || matches!(literal, "-1" | "0" | "1" | "2")
}

/// Whether code is unlikely to name this value for any reason but a test: it is no keyword and no round number.
pub fn is_peculiar(value: &[String]) -> bool {
    match value {
        [only] => match number(only) {
            Some(number) => {
                let size = number.abs() as u64;
                let is_round = size.is_multiple_of(10) || size.is_power_of_two();
                size > 12 && !is_round && !size.saturating_add(1).is_power_of_two()
            }
            None => only.len() >= 8 && only.contains(' '),
        },
        [_, _] => !value.iter().all(|literal| is_trivial(literal)),
        _ => !value.iter().all(|literal| is_blank(literal)),
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

/// The values in a text such as `[3, 4]` or `3|4`.
pub fn pieces(text: &str) -> Value {
    // Go prints a slice with spaces alone.
    let has_no_commas = text.starts_with('[') && !text.contains(',');
    let pieces = text.split(|sign| ",|:;[]()".contains(sign) || (sign == ' ' && has_no_commas));
    let bare = pieces.map(|piece| piece.trim().trim_matches(['"', '\'']));
    bare.filter(|piece| !piece.is_empty()).map(str::to_owned).collect()
}
