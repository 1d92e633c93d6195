//! The JSON Schemas of the answers. They refer only to the shared objects, and spell out every other type.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::stand_ins::NoFields;
use crate::cli::out::{Failed, Versioned};
use crate::text;

const DEFINITIONS: &str = "#/$defs/";

/// A type, and what the reference calls it.
pub struct Shape {
    pub name: &'static str,
    body: fn(&mut SchemaGenerator) -> Schema,
    pointer: fn(&mut SchemaGenerator) -> Schema,
}

impl Shape {
    pub const fn of<T: JsonSchema>(name: &'static str) -> Self {
        Self { name, body: T::json_schema, pointer: SchemaGenerator::subschema_for::<T> }
    }
}

pub struct Object {
    pub name: &'static str,
    pub schema: Value,
}

pub struct Reference {
    pub answers: Vec<Object>,
    pub shared: Vec<Object>,
    /// The fields that every answer has.
    pub envelope: Value,
    /// The fields that a failure adds.
    pub failure: Value,
}

impl Reference {
    pub fn new(answers: &[Shape], shared: &[Shape]) -> Self {
        let mut resolver = Resolver::new(shared);
        Self {
            answers: answers.iter().map(|shape| resolver.object(shape)).collect(),
            shared: shared.iter().map(|shape| resolver.object(shape)).collect(),
            envelope: resolver.schema(Versioned::<NoFields>::json_schema),
            failure: resolver.schema(Failed::<NoFields>::json_schema),
        }
    }

    /// One document, with a definition for each command and each shared object.
    pub fn to_schema(&self) -> Value {
        let mut definitions = Map::new();
        let mut choices = Vec::new();
        for answer in &self.answers {
            let mut keys = answer.name.split(", ").map(|command| command.replace(" --", "-").replace(' ', "-"));
            let first = keys.next().unwrap();
            let pointer = json!({"$ref": format!("{DEFINITIONS}{first}")});
            definitions.insert(first, answer.schema.clone());
            definitions.extend(keys.map(|key| (key, pointer.clone())));
            choices.push(pointer);
        }
        choices.push(self.failure.clone());
        definitions.extend(self.shared.iter().map(|object| (anchor(object.name), object.schema.clone())));
        json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "The output of git dual --json",
            "allOf": [self.envelope],
            "anyOf": choices,
            "$defs": definitions,
        })
    }

    /// The shared object that `schema` refers to, if it is a reference.
    pub fn target_of(&self, schema: &Value) -> Option<&Object> {
        let key = schema["$ref"].as_str()?.strip_prefix(DEFINITIONS)?;
        self.shared.iter().find(|object| anchor(object.name) == key)
    }
}

/// Of a shared object, on the page and in the schema. The ending keeps it apart from a command of the same name.
pub fn anchor(name: &str) -> String {
    format!("{}-object", name.to_lowercase().replace(' ', "-"))
}

struct Resolver {
    generator: SchemaGenerator,
    /// For each shared object, the generator's reference to it and its name.
    shared: Vec<(Value, &'static str)>,
}

impl Resolver {
    fn new(shared: &[Shape]) -> Self {
        let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
        let shared = shared.iter().map(|shape| ((shape.pointer)(&mut generator).to_value(), shape.name)).collect();
        Self { generator, shared }
    }

    fn object(&mut self, shape: &Shape) -> Object {
        Object { name: shape.name, schema: self.schema(shape.body) }
    }

    fn schema(&mut self, body: fn(&mut SchemaGenerator) -> Schema) -> Value {
        let schema = body(&mut self.generator).to_value();
        self.resolve(&schema)
    }

    fn resolve(&self, schema: &Value) -> Value {
        let Some(keywords) = schema.as_object() else { return schema.clone() };
        let mut resolved = Map::new();
        for (keyword, value) in keywords {
            let value = match (keyword.as_str(), value) {
                // These tell of Rust's types, not of the output.
                ("default" | "format", _) => continue,
                ("$ref", _) => {
                    resolved.extend(self.follow(value));
                    continue;
                }
                ("description", Value::String(words)) => text::one_line(words).into(),
                ("items", _) => self.resolve(value),
                ("anyOf" | "oneOf" | "prefixItems", Value::Array(all)) => {
                    all.iter().map(|it| self.resolve(it)).collect()
                }
                ("properties", Value::Object(fields)) => {
                    Value::Object(fields.iter().map(|(name, field)| (name.clone(), self.resolve(field))).collect())
                }
                _ => value.clone(),
            };
            resolved.insert(keyword.clone(), value);
        }
        resolved.into()
    }

    /// The keywords that take the place of a reference. A type's own comments are for its programmers, and are left out.
    fn follow(&self, reference: &Value) -> Map<String, Value> {
        if let Some((_, name)) = self.shared.iter().find(|(pointer, _)| pointer["$ref"] == *reference) {
            return Map::from_iter([("$ref".to_owned(), format!("{DEFINITIONS}{}", anchor(name)).into())]);
        }
        let key = reference.as_str().unwrap().strip_prefix(DEFINITIONS).unwrap();
        let definition = &self.generator.definitions()[key];
        let schema = as_plain_enum(definition).unwrap_or_else(|| self.resolve(definition));
        let mut keywords = schema.as_object().unwrap().clone();
        keywords.shift_remove("description");
        keywords
    }
}

/// Schemars gives each variant that has a comment a schema of its own, which also changes their order.
fn as_plain_enum(definition: &Value) -> Option<Value> {
    let mut values = Vec::new();
    for variant in definition["oneOf"].as_array()? {
        match variant["enum"].as_array() {
            Some(several) => values.extend(several),
            None => values.push(variant.get("const")?),
        }
    }
    Some(json!({"type": "string", "enum": values}))
}
