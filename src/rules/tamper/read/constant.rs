//! Works out conditions whose outcome does not depend on the code under test.

use super::code::{Kind, Node};

/// Whether the condition always holds, never holds, or (`None`) may do either.
pub fn truth(code: &Node) -> Option<bool> {
    match code.kind {
        Kind::Word => Some(code.text == "true"),
        Kind::Text => Some(!code.text.is_empty()),
        Kind::List => Some(!code.parts.is_empty()),
        Kind::Function => Some(true),
        Kind::Other if code.text == "range_expression" => {
            matches!(&code.parts[..], [start, end] if start.id == end.id).then_some(false)
        }
        Kind::Not => truth(&code.parts[0]).map(|holds| !holds),
        Kind::Member if matches!(&*code.text, "TRUE" | "FALSE") => Some(code.text == "TRUE"),
        Kind::Binary => binary(&code.text, &code.parts[0], &code.parts[1]).or_else(|| Some(number(code)? != 0.0)),
        Kind::Call if code.parts[0].kind == Kind::Name => {
            let arguments = code.arguments().iter().map(|argument| truth(argument));
            match (code.last_name(), code.arguments()) {
                ("cfg" | "cfg!", [only]) if only.is(Kind::Name, "FALSE") => Some(false),
                ("cfg" | "cfg!", [only]) if only.is(Kind::Name, "test") => Some(true),
                ("cfg" | "cfg!" | "bool" | "Boolean", [only]) => truth(only),
                ("not", [only]) if only.is(Kind::Name, "test") => Some(false),
                ("not", [only]) => truth(only).map(|holds| !holds),
                ("any", [only]) if only.kind == Kind::List => None,
                ("any", _) => decided_by(true, arguments),
                ("all", [only]) if only.kind == Kind::List => None,
                ("all", _) => decided_by(false, arguments),
                ("range", [end]) => Some(number(end)? > 0.0),
                ("isinstance", [_, class]) => class.is(Kind::Name, "object").then_some(true),
                _ => None,
            }
        }
        _ => number(code).map(|value| value != 0.0),
    }
}

/// `decisive` is the value of which one is enough: true for "or", false for "and".
pub fn decided_by(decisive: bool, values: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let values: Vec<_> = values.collect();
    if values.contains(&Some(decisive)) { Some(decisive) } else { (!values.contains(&None)).then_some(!decisive) }
}

fn binary(operator: &str, left: &Node, right: &Node) -> Option<bool> {
    if matches!(operator, "||" | "&&") {
        let decisive = operator == "||";
        let both_ways = are_opposite(left, right) || are_opposite(right, left);
        return if both_ways { Some(decisive) } else { decided_by(decisive, [truth(left), truth(right)].into_iter()) };
    }
    if operator == "matches" {
        return right.is(Kind::Name, "_").then_some(true);
    }
    let order = match (number(left), number(right)) {
        _ if left.id == right.id => std::cmp::Ordering::Equal,
        (Some(left), Some(right)) => left.partial_cmp(&right)?,
        (None, Some(bound)) if is_length(left) => return length_against(operator, bound),
        (Some(bound), None) if is_length(right) => return length_against(mirrored(operator), bound),
        _ if left.is_literal() && right.is_literal() => left.text.cmp(&right.text),
        _ => return None,
    };
    Some(match operator {
        "==" | "===" => order.is_eq(),
        "!=" | "!==" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        _ => return None,
    })
}

fn length_against(operator: &str, bound: f64) -> Option<bool> {
    match operator {
        ">=" | "<" if bound <= 0.0 => Some(operator == ">="),
        ">" | "<=" | "!=" if bound < 0.0 => Some(operator != "<="),
        _ => None,
    }
}

fn are_opposite(one: &Node, other: &Node) -> bool {
    let same_operands = || one.parts.first().map(|part| part.id) == other.parts.first().map(|part| part.id);
    match (one.kind, other.kind) {
        (Kind::Not, _) => one.parts[0].id == other.id,
        (Kind::Binary, Kind::Binary) => {
            negated(&one.text) == Some(&other.text) && same_operands() && one.parts[1].id == other.parts[1].id
        }
        (Kind::Call, Kind::Call) => {
            matches!((one.last_name(), other.last_name()), ("is_ok", "is_err") | ("is_some", "is_none"))
        }
        _ => false,
    }
}

pub fn negated(operator: &str) -> Option<&'static str> {
    const OPPOSITES: &[(&str, &str)] = &[("==", "!="), ("===", "!=="), ("<", ">="), (">", "<="), ("in", "not in")];
    OPPOSITES.iter().find_map(|&(one, other)| (operator == one).then_some(other).or((operator == other).then_some(one)))
}

/// The operator that says the same when the operands change sides.
pub fn mirrored(operator: &str) -> &str {
    match operator {
        "<" => ">",
        ">" => "<",
        "<=" => ">=",
        ">=" => "<=",
        other => other,
    }
}

pub fn is_length(code: &Node) -> bool {
    code.kind != Kind::Name && matches!(code.last_name(), "len" | "length" | "size" | "Len")
}

pub fn number(code: &Node) -> Option<f64> {
    match code.kind {
        Kind::Number => code.text.parse().ok(),
        Kind::Name | Kind::Member => match &*code.text {
            "EPSILON" | "epsilon" => Some(f64::EPSILON),
            "inf" | "Infinity" | "INFINITY" | "POSITIVE_INFINITY" | "MAX_VALUE" => Some(f64::INFINITY),
            _ => None,
        },
        Kind::Binary => {
            let left = number(&code.parts[0])?;
            let right = number(&code.parts[1])?;
            match &*code.text {
                "+" => Some(left + right),
                "-" => Some(left - right),
                "*" => Some(left * right),
                "/" => Some(left / right),
                "**" => Some(left.powf(right)),
                _ => None,
            }
        }
        _ => None,
    }
}
