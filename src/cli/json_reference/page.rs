//! The schemas as Markdown: one table for each answer and each shared object.

use serde_json::Value;

use super::schema::{Object, Reference, anchor};
use crate::text;

const INTRODUCTION: &str = "\
# JSON output

With `--json`, a command prints one object on stdout. This page lists the fields of each command, and then the
[objects that several commands share](#shared-objects). [Scripting](../topics/scripting.md) explains exit codes and errors.

Later releases may add fields and values, but do not rename or remove any. A field is always present unless it is marked
*optional*. `a[].b` is the field `b` of each item in the array `a`. Times are in UTC, as in `2026-12-25T11:14:32Z`.

[`output.schema.json`](../schemas/output.schema.json) has the same as a JSON Schema, with a definition for each command, such as
`#/$defs/memory-put`. Both files are made from the source by `UPDATE_DOCS=1 cargo test reference`.
";

pub fn render(reference: &Reference, without_json: &[&str]) -> String {
    let tables = Tables { reference };
    let mut page = INTRODUCTION.to_owned();
    page += &format!("\n## Every answer\n\n{}", tables.table(&reference.envelope));
    page += "\nA command that fails has one more field. Its own fields are then absent, unless it finished part of its work.\n";
    page += &format!("\n{}", tables.table(&reference.failure));
    page +=
        &format!("\n## Commands\n\nThese commands have no JSON answer: {}.\n", as_code(without_json.iter().copied()));
    for answer in &reference.answers {
        let heading = as_code(answer.name.split(", "));
        match reference.shared.iter().find(|object| object.schema == answer.schema) {
            Some(object) => page += &format!("\n### {heading}\n\nThe answer is a {} object.\n", link(object)),
            None => page += &tables.section(&heading, &answer.schema),
        }
    }
    page += "\n## Shared objects\n";
    for object in &reference.shared {
        page += &tables.section(&format!("{} object", object.name), &object.schema);
    }
    page
}

struct Tables<'a> {
    reference: &'a Reference,
}

impl Tables<'_> {
    fn section(&self, heading: &str, object: &Value) -> String {
        // An object with no comment of its own inherits that of one that it includes.
        let is_own =
            |words: &&str| self.included_in(object).is_none_or(|shared| shared.schema["description"] != *words);
        let comment = object["description"].as_str().filter(is_own);
        let introduction = comment.map(|words| format!("{words}\n\n")).unwrap_or_default();
        format!("\n### {heading}\n\n{introduction}{}", self.table(object))
    }

    fn table(&self, object: &Value) -> String {
        format!("| Field | Type | Meaning |\n|---|---|---|\n{}", self.rows(object, ""))
    }

    /// A row for each field of `object`, and for each field within those.
    fn rows(&self, object: &Value, prefix: &str) -> String {
        let mut rows = String::new();
        let included = self.included_in(object);
        if let Some(shared) = included {
            let (first, _) = fields(&shared.schema).next().unwrap();
            let mark = if is_required(object, first) { "" } else { ", *optional*" };
            rows += &format!("| `{prefix}…` | {}{mark} | All the fields of that object. |\n", link(shared));
        }
        for (name, field) in fields(object) {
            if included.is_some_and(|shared| shared.schema["properties"].get(name).is_some()) {
                continue;
            }
            let mark = if is_required(object, name) { nullability(field) } else { ", *optional*" };
            let field_type = self.type_name(without_null(field));
            // The tag of a variant has no comment of its own.
            let commented = if field.get("const").is_some() { object } else { field };
            let meaning = commented["description"].as_str().unwrap_or_default();
            rows += &format!("| `{prefix}{name}` | {field_type}{mark} | {meaning} |\n");
            match without_null(field).get("items") {
                Some(item) => rows += &self.rows(item, &format!("{prefix}{name}[].")),
                None => rows += &self.rows(without_null(field), &format!("{prefix}{name}.")),
            }
        }
        for variant in list(&object["oneOf"]) {
            rows += &self.rows(variant, prefix);
        }
        rows
    }

    fn included_in(&self, object: &Value) -> Option<&Object> {
        self.reference.shared.iter().find(|shared| includes(object, &shared.schema))
    }

    fn type_name(&self, schema: &Value) -> String {
        if let Some(object) = self.reference.target_of(schema) {
            return link(object);
        }
        if let Some(value) = schema["const"].as_str() {
            return format!("`{value}`");
        }
        if let Some(values) = schema["enum"].as_array() {
            return as_code(values.iter().filter_map(Value::as_str));
        }
        if let Some(item) = schema.get("items").or(list(&schema["prefixItems"]).first()) {
            return format!("array of {}", self.type_name(item));
        }
        let name = list(&schema["type"]).first().unwrap_or(&schema["type"]);
        name.as_str().unwrap_or_else(|| panic!("give this field a type with `schemars(with)`: {schema}")).to_owned()
    }
}

/// Whether `object` has all the fields of another object, as `serde(flatten)` gives it.
fn includes(object: &Value, other: &Value) -> bool {
    object != other && fields(other).all(|(name, field)| object["properties"][name] == *field)
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object["properties"].as_object().into_iter().flatten()
}

fn nullability(field: &Value) -> &'static str {
    let has_null_type = list(&field["type"]).iter().any(|name| name == "null");
    let has_null_choice = list(&field["anyOf"]).iter().any(|choice| choice["type"] == "null");
    if has_null_type || has_null_choice { " or null" } else { "" }
}

fn is_required(object: &Value, field: &str) -> bool {
    list(&object["required"]).iter().any(|name| name == field)
}

/// An `Option` of a named type is a choice between that type and null.
fn without_null(field: &Value) -> &Value {
    list(&field["anyOf"]).first().unwrap_or(field)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn link(object: &Object) -> String {
    format!("[{}](#{})", object.name, anchor(object.name))
}

fn as_code<'a>(words: impl Iterator<Item = &'a str>) -> String {
    text::join(words.map(|word| format!("`{word}`")))
}
