//! Makes `docs/reference/plan-file.md` and the plan's JSON Schema from the types that read a plan and a brief.

pub(super) mod shapes;

use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Value, json};

use super::{Brief, brief, native};
use crate::sys::key_reference::{self as keys, Table};

const TEMPLATE: &str = include_str!("page.md.in");

fn plan_schema() -> Schema {
    keys::schema_of::<native::Plan>("A plan file of git dual")
}

fn tables() -> Vec<Table> {
    let mut tables = keys::tables("plan", plan_schema().as_value());
    tables.extend(keys::tables("brief", keys::schema_of::<brief::FrontMatter>("Front matter").as_value()));
    tables
}

/// Adds the spellings that the reader forgives, which would only clutter the page's tables.
fn forgive(schema: &mut Schema) {
    transform_subschemas(&mut forgive, schema);
    let Some(keywords) = schema.as_object_mut() else { return };
    let written = Value::Object(keywords.clone());
    if written["type"] == "string" {
        keywords["type"] = json!(["string", "number", "boolean"]);
    } else if written["type"] == "array" && written["items"]["type"] != "object" {
        let item = &written["items"];
        let no_items = json!({ "type": "string", "pattern": r"^(\s*|[Nn][Oo][Nn][Ee])$" });
        keywords.shift_remove("type");
        keywords.shift_remove("items");
        keywords.insert("anyOf".into(), json!([{ "type": "array", "items": item }, item, no_items]));
    }
    let Some(Value::Object(keys)) = keywords.get_mut("properties") else { return };
    for (key, value) in keys {
        let is_required = written["required"].as_array().is_some_and(|keys| keys.iter().any(|it| it == key));
        if !is_required {
            allow_no_value(value);
        }
    }
}

fn allow_no_value(schema: &mut Value) {
    if let Some(Value::Array(forms)) = schema.get_mut("anyOf") {
        forms.push(json!({ "type": "null" }));
    } else if let Value::Array(types) = &mut schema["type"] {
        types.push("null".into());
    } else {
        schema["type"] = json!([schema["type"], "null"]);
    }
}

#[test]
fn the_page_has_not_drifted() {
    keys::assert_current("docs/reference/plan-file.md", &keys::page(TEMPLATE, &tables()));
}

#[test]
fn the_schema_has_not_drifted() {
    let mut schema = plan_schema();
    forgive(&mut schema);
    keys::assert_current("docs/schemas/plan.schema.json", &keys::for_editors(schema));
}

#[test]
fn every_key_has_a_description() {
    assert_eq!(keys::keys_without_a_description(&tables()), Vec::<String>::new());
}

#[test]
fn the_examples_are_valid() {
    for example in keys::examples(TEMPLATE, "yaml") {
        native::parse(example, "example").unwrap();
    }
    for example in keys::examples(TEMPLATE, "markdown") {
        Brief::parse(example, "example").unwrap();
    }
}
