//! Gives each literal one spelling, so that a change of quotes or of number format is no change.

use super::code::Kind;

pub fn read(grammar_kind: &str, source: &str) -> Option<(Kind, String)> {
    Some(match grammar_kind {
        "string"
        | "template_string"
        | "string_literal"
        | "raw_string_literal"
        | "interpreted_string_literal"
        | "char_literal"
        | "character_literal"
        | "rune_literal" => (Kind::Text, unescaped(unquoted(source))),
        "string_fragment" | "string_content" | "regex" | "jsx_text" => (Kind::Text, source.trim().to_owned()),
        "integer" | "float" | "number" | "int_literal" => (Kind::Number, number(source)),
        kind if ["integer_literal", "float_literal", "floating_point_literal"]
            .iter()
            .any(|end| kind.ends_with(end)) =>
        {
            (Kind::Number, number(source))
        }
        "true" | "false" | "boolean_literal" => (Kind::Word, source.to_lowercase()),
        "none" | "null" | "nil" | "null_literal" | "undefined" => (Kind::Word, "null".to_owned()),
        "identifier" if source == "None" => (Kind::Word, "null".to_owned()),
        _ => return None,
    })
}

pub fn unquoted(source: &str) -> &str {
    let quoted = source.trim_start_matches(char::is_alphabetic).trim_matches('#');
    let inside = |quote: &&str| quoted.strip_prefix(*quote)?.strip_suffix(*quote);
    ["\"\"\"", "'''", "\"", "'", "`"].iter().find_map(inside).unwrap_or(quoted)
}

fn unescaped(text: &str) -> String {
    let escapes = [("\r\n", "\n"), ("\\\\", "\\"), ("\\\"", "\""), ("\\'", "'"), ("\\n", "\n")];
    let text = escapes.iter().fold(text.to_owned(), |text, (escape, plain)| text.replace(escape, plain));
    // A formatter moves the lines of a long string along with the code around it.
    if text.contains('\n') { text.split('\n').map(str::trim_start).collect::<Vec<_>>().join("\n") } else { text }
}

fn number(source: &str) -> String {
    let plain = source.replace('_', "").to_lowercase();
    if let Some(value) = plain.strip_prefix("0x").and_then(|digits| u128::from_str_radix(digits, 16).ok()) {
        return value.to_string();
    }
    let digits = plain.split(['i', 'u', 'f', 'l', 'd', 'n']).next().unwrap_or_default();
    let whole = digits.parse::<u128>().map(|value| value.to_string()).ok();
    whole.or_else(|| digits.parse::<f64>().map(|value| value.to_string()).ok()).unwrap_or(plain)
}
