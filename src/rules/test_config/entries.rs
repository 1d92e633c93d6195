//! Reads a configuration file of any format as a flat list of keys and values.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use tree_sitter::Node;

use super::file_name;
use crate::rules::syntax::{Language, descendants, text_of};
use crate::rules::{FileChange, Source};
use crate::text::among;
use crate::text::pattern;

const DEEPEST_XML: usize = 80;
const LITERALS: &str = "string template_string regex number true false unary_expression";
/// In nodes. Each use of a constant repeats it.
const LARGEST_CONSTANT: usize = 400;
const LONGEST_KEY: usize = 400;
/// Gradle finds no JUnit 5 test without this call, which takes no arguments, so it is its own value.
const PLATFORM: &str = "useJUnitPlatform";

/// The key is a dotted path. A list gives one entry for each item.
pub struct KeyValue {
    pub key: String,
    pub value: String,
}

pub fn read(path: &Path, source: &Source) -> Vec<KeyValue> {
    let name = file_name(path);
    let text = source.text.trim_start_matches('\u{feff}');
    let mut entries = Vec::new();
    match name.rsplit('.').next().unwrap_or_default() {
        "toml" => flatten("", &toml::from_str(text).unwrap_or_default(), &mut entries),
        "yml" | "yaml" => flatten("", &yaml(text), &mut entries),
        "xml" => xml(text, &mut entries),
        "gradle" | "kts" => gradle(text, &mut entries),
        _ if source.language.is_some() => {
            source.tree().into_iter().for_each(|tree| script(tree.root_node(), &source.text, &mut entries));
        }
        // Read as JavaScript, JSON may hold comments and trailing commas.
        _ if name.ends_with(".json") || name.ends_with(".jsonc") || text.trim_start().starts_with('{') => {
            let text = format!("({text}\n)");
            let tree = Language::JavaScript.parse(&text);
            tree.iter().for_each(|tree| script(tree.root_node(), &text, &mut entries));
        }
        _ => ini(text, &mut entries),
    }
    entries
}

/// Whether the file is of a format with a strict syntax, and breaks it. [`read`] then finds nothing, or only a part.
pub fn is_malformed(path: &Path, source: &Source) -> bool {
    let text = source.text.trim_start_matches('\u{feff}');
    match file_name(path).rsplit('.').next().unwrap_or_default() {
        "toml" => text.parse::<toml::Table>().is_err(),
        "yml" | "yaml" => parse_yaml(text).is_none(),
        "xml" => parse_xml(text).is_none(),
        "json" | "jsonc" => {
            Language::JavaScript.parse(&format!("({text}\n)")).is_none_or(|tree| tree.root_node().has_error())
        }
        _ => false,
    }
}

/// Null, if it does not parse.
pub fn yaml(text: &str) -> Value {
    parse_yaml(text).unwrap_or_default()
}

/// Some CI providers take a repeated key, and let the last one win.
fn parse_yaml(text: &str) -> Option<Value> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: 32, max_nodes: 1_000_000, max_events: 2_000_000 },
    };
    serde_saphyr::from_str_with_options(text, options).ok()
}

/// The line of the new file to point at: an added one that holds a clue, or else where the sides first differ.
pub fn locate(file: &FileChange, clues: &[String]) -> Option<usize> {
    let new = &file.new.as_ref()?.text;
    let with = |clue: &String| file.added_lines().find(|(_, line)| !clue.is_empty() && line.contains(clue));
    let found = clues.iter().find_map(with).or_else(|| file.added_lines().next());
    Some(found.map(|(number, _)| number).unwrap_or_else(|| {
        let old = file.old.iter().flat_map(|old| old.text.lines());
        (old.zip(new.lines()).take_while(|(old, new)| old == new).count() + 1).min(new.lines().count().max(1))
    }))
}

fn below(key: &str, name: &str) -> String {
    let mut joined = if key.is_empty() { name.to_owned() } else { format!("{key}.{name}") };
    joined.truncate(joined.floor_char_boundary(LONGEST_KEY));
    joined
}

fn flatten(key: &str, value: &Value, entries: &mut Vec<KeyValue>) {
    match value {
        Value::Object(table) => table.iter().for_each(|(name, value)| flatten(&below(key, name), value, entries)),
        Value::Array(items) => items.iter().for_each(|item| flatten(key, item, entries)),
        Value::String(text) => entries.push(KeyValue { key: key.to_owned(), value: text.clone() }),
        Value::Null => {}
        other => entries.push(KeyValue { key: key.to_owned(), value: other.to_string() }),
    }
}

/// Each line of a continued value is an entry.
fn ini(text: &str, entries: &mut Vec<KeyValue>) {
    let mut section = "";
    let mut key = String::new();
    let mut indent = 0;
    for line in text.replace("\\\r\n", " ").replace("\\\n", " ").lines() {
        let content = line.split(" #").next().unwrap_or_default().trim();
        let depth = line.len() - line.trim_start().len();
        let value = if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        } else if depth > indent && !key.is_empty() {
            content
        } else if let Some(name) = content.strip_prefix('[') {
            section = name.trim_end_matches(']');
            key.clear();
            continue;
        } else {
            let (name, value) = content.split_once(['=', ':']).unwrap_or((content, ""));
            key = below(section, name.trim());
            indent = depth;
            value.trim()
        };
        if !value.is_empty() {
            entries.push(KeyValue { key: key.clone(), value: value.to_owned() });
        }
    }
}

fn script(root: Node, text: &str, entries: &mut Vec<KeyValue>) {
    let mut constants = HashMap::new();
    let mut open = vec![(String::new(), root)];
    while let Some((key, node)) = open.pop() {
        let field = |names: [&str; 2]| names.iter().find_map(|name| node.child_by_field_name(name));
        let entry = |literal| KeyValue { key: key.clone(), value: unquote(text_of(literal, text)) };
        match (node.kind(), field(["key", "left"]).or(node.child_by_field_name("name")), field(["value", "right"])) {
            ("pair" | "assignment_expression", Some(name), Some(value)) => {
                let name = unquote(text_of(name, text));
                open.push((if name == "module.exports" { String::new() } else { below(&key, &name) }, value));
            }
            ("variable_declarator", Some(name), Some(value)) if among(value.kind(), "array string number") => {
                constants.insert(text_of(name, text), value);
            }
            ("identifier", ..) => {
                let parts = constants.get(text_of(node, text)).into_iter().flat_map(|value| descendants(*value));
                entries.extend(parts.take(LARGEST_CONSTANT).filter(|part| among(part.kind(), LITERALS)).map(entry));
            }
            (kind, ..) if among(kind, LITERALS) => entries.push(entry(node)),
            _ => {
                let children: Vec<_> = node.named_children(&mut node.walk()).collect();
                open.extend(children.into_iter().rev().map(|child| (key.clone(), child)));
            }
        }
    }
}

fn unquote(literal: &str) -> String {
    let inner = ['"', '\'', '`'].iter().find_map(|quote| literal.strip_prefix(*quote)?.strip_suffix(*quote));
    serde_json::from_str(literal).unwrap_or_else(|_| inner.unwrap_or(literal).replace("\\\\", "\\"))
}

fn parse_xml(text: &str) -> Option<roxmltree::Document<'_>> {
    // The parser recurses, and a closing tag is the only thing that ends a level.
    let levels = text.split('<').skip(1).scan(0_usize, |depth, tag| {
        let opens = !tag.starts_with(['/', '!', '?']) && !tag.split('>').next().is_some_and(|tag| tag.ends_with('/'));
        *depth = (*depth + usize::from(opens)).saturating_sub(usize::from(tag.starts_with('/')));
        Some(*depth)
    });
    if levels.max().is_some_and(|depth| depth > DEEPEST_XML) {
        return None;
    }
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    roxmltree::Document::parse_with_options(text, options).ok()
}

/// A plugin or a profile is named by its id, and an attribute is a child.
fn xml(text: &str, entries: &mut Vec<KeyValue>) {
    let Some(document) = parse_xml(text) else { return };
    let mut open = vec![(String::new(), document.root_element())];
    while let Some((above, node)) = open.pop() {
        let child = |name| node.children().find(|child| child.has_tag_name(name)).and_then(|child| child.text());
        let key = match node.tag_name().name() {
            "plugin" => below(&above, child("artifactId").unwrap_or_default()),
            "profile" if !node.children().any(|child| child.has_tag_name("activation")) => below(&above, "optional"),
            name => below(&above, name),
        };
        let own = node.text().map(str::trim).filter(|text| !text.is_empty());
        entries.extend(own.map(|value| KeyValue { key: key.clone(), value: value.to_owned() }));
        entries
            .extend(node.attributes().map(|it| KeyValue { key: below(&key, it.name()), value: it.value().to_owned() }));
        open.extend(node.children().filter(|child| child.is_element()).rev().map(|child| (key.clone(), child)));
    }
}

/// Groovy and Kotlin alike: the key is the words of the enclosing blocks and of the statement, up to its arguments.
fn gradle(text: &str, entries: &mut Vec<KeyValue>) {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"//.*|/\*(?s:.*?)\*/|"[^"\n]*"|'[^'\n]*'|[0-9][0-9.]*|[A-Za-z_][A-Za-z0-9_]*|[{};\n]"#)
    });
    let mut blocks = Vec::<String>::new();
    let mut key = String::new();
    let mut values = Vec::new();
    for token in TOKEN.find_iter(text).map(|token| token.as_str()).chain(["\n"]) {
        if token == "{" {
            blocks.push(values.drain(..).fold(key.clone(), |key, name| below(&key, name)));
            let opener = if blocks.last().is_some_and(|it| it.ends_with(PLATFORM)) { PLATFORM } else { "{" };
            entries.push(KeyValue { key: key.clone(), value: opener.to_owned() });
        } else if matches!(token, "}" | ";" | "\n") {
            entries.extend(values.drain(..).map(|value| KeyValue { key: key.clone(), value: value.to_owned() }));
            blocks.truncate(blocks.len().saturating_sub(usize::from(token == "}")));
        } else {
            if token.starts_with(|c: char| c == '"' || c == '\'' || c.is_ascii_digit())
                || ["true", "false", PLATFORM].contains(&token)
            {
                values.push(token.trim_matches(['"', '\'']));
            } else if !token.starts_with('/') && !among(token, "set toBigDecimal BigDecimal listOf") {
                key = values.drain(..).chain([token]).fold(key, |key, name| below(&key, name));
            }
            continue;
        }
        key = blocks.last().cloned().unwrap_or_default();
    }
}
