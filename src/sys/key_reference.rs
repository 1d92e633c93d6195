//! Turns the type that reads a file into a JSON Schema, and that schema into the tables of a reference page.
//!
//! A key's doc comment is its description. Where its default is not a fixed value, a last paragraph that starts with
//! `Default: ` gives it in words.

use std::path::Path;
use std::{env, fs};

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::text;

const DEFAULT_IN_WORDS: &str = "\n\nDefault: ";

pub struct Table {
    /// Its path, such as `config.agents.NAME`.
    pub name: String,
    schema: Value,
}

/// Draft 7, since the editors' language servers read no later one in full.
pub fn schema_of<T: JsonSchema>(title: &str) -> Schema {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.with_transform(RecursiveTransform(tidy)).into_generator().into_root_schema_for::<T>();
    schema.insert("title".into(), title.into());
    schema.remove("description");
    schema
}

/// Takes out what only Rust needs: `null` for a key that is left out, the width of a number, and empty defaults.
fn tidy(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some(Value::Array(forms)) = keywords.get_mut("anyOf") {
        forms.retain(|form| form["type"] != "null");
        if let [Value::Object(only)] = &forms[..] {
            let only = only.clone();
            keywords.shift_remove("anyOf");
            for (keyword, value) in only {
                keywords.entry(keyword).or_insert(value);
            }
        }
    }
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types[..] {
            keywords["type"] = only.clone();
        }
    }
    if let Some(Value::Array(words)) = keywords.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    keywords.shift_remove("format");
    let is_empty = |value: &Value| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
    if keywords.get("default").is_some_and(|default| default.is_object() || is_empty(default)) {
        keywords.shift_remove("default");
    }
}

/// The text of a schema's file.
pub fn for_editors(mut schema: Schema) -> String {
    RecursiveTransform(describe_in_plain_text).transform(&mut schema);
    serde_json::to_string_pretty(&schema).unwrap() + "\n"
}

/// Links into the manual lead nowhere from an editor.
fn describe_in_plain_text(schema: &mut Schema) {
    let Some(Value::String(description)) = schema.get_mut("description") else { return };
    let link = text::pattern(r"\[([^\]\[]+)\]\([^)]+\)");
    *description = text::one_line(&link.replace_all(description, "$1"));
}

/// The table that `schema` describes, and all tables inside it.
pub fn tables(name: &str, schema: &Value) -> Vec<Table> {
    if let Some(keys) = schema["properties"].as_object() {
        let mut found = vec![Table { name: name.to_owned(), schema: schema.clone() }];
        found.extend(keys.iter().flat_map(|(key, inner)| tables(&format!("{name}.{key}"), inner)));
        found
    } else if let Some(forms) = schema["anyOf"].as_array() {
        forms.iter().flat_map(|form| tables(name, form)).collect()
    } else if schema["items"].is_object() {
        tables(name, &schema["items"])
    } else if schema["additionalProperties"].is_object() {
        tables(&format!("{name}.NAME"), &schema["additionalProperties"])
    } else {
        Vec::new()
    }
}

/// Puts each table in place of its name in double braces.
pub fn page(template: &str, tables: &[Table]) -> String {
    let mut page = template.to_owned();
    for table in tables {
        let place = ["{{", &table.name, "}}"].concat();
        assert!(page.contains(&place), "the page's template needs a section with {place}");
        page = page.replace(&place, &table.markdown());
    }
    assert!(!page.contains("{{"), "the page's template names a table that does not exist");
    page
}

pub fn keys_without_a_description(tables: &[Table]) -> Vec<String> {
    let mut found = Vec::new();
    for table in tables {
        let bare = table.keys().filter(|(_, schema)| schema["description"].as_str().is_none_or(str::is_empty));
        found.extend(bare.map(|(key, _)| format!("{}.{key}", table.name)));
    }
    found
}

impl Table {
    pub fn keys(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema["properties"].as_object().into_iter().flatten()
    }

    fn markdown(&self) -> String {
        let mut markdown = String::from("| Key | Type | Default | Meaning |\n|---|---|---|---|");
        for (key, schema) in self.keys() {
            let description = schema["description"].as_str().unwrap_or_default();
            let (meaning, in_words) = description.split_once(DEFAULT_IN_WORDS).unwrap_or((description, "none"));
            let is_required = self.schema["required"].as_array().is_some_and(|keys| keys.iter().any(|it| it == key));
            let default = match schema.get("default") {
                _ if is_required => "required".to_owned(),
                Some(Value::Array(items)) => text::join(items.iter().map(as_code)),
                Some(value) => as_code(value),
                None => text::one_line(in_words.trim_end_matches('.')),
            };
            markdown += &format!("\n| `{key}` | {} | {default} | {} |", type_in_words(schema), text::one_line(meaning));
        }
        markdown
    }
}

fn as_code(value: &Value) -> String {
    format!("`{}`", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn type_in_words(schema: &Value) -> String {
    if let Some(words) = schema["enum"].as_array() {
        return text::join(words.iter().map(as_code));
    }
    match (schema["type"].as_str(), &schema["items"]) {
        (Some("object"), _) => "table".to_owned(),
        (Some("array"), item) if item["enum"].is_array() => format!("list of {}", type_in_words(item)),
        (Some("array"), item) => format!("list of {}s", type_in_words(item)),
        (Some(name), _) => name.to_owned(),
        // The only choice that keys offer is between one value and a list of them.
        (None, _) => format!("{}, or a list", type_in_words(schema["anyOf"].get(0).unwrap())),
    }
}

/// The contents of the code blocks in one language.
pub fn examples<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks = page.split("```").skip(1).step_by(2);
    let found: Vec<_> = blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect();
    assert!(!found.is_empty(), "there is no example in {language}");
    found
}

#[track_caller]
pub fn assert_current(path: &str, generated: &str) {
    let file = root().join(path);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, generated).unwrap();
    }
    let is_current = fs::read_to_string(&file).is_ok_and(|present| present == generated);
    assert!(is_current, "{path} is out of date; run `UPDATE_DOCS=1 cargo test reference`");
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
