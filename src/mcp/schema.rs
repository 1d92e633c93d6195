//! Cuts a generated schema down to the keywords that every host takes.
//!
//! Hosts pass schemas on to their model's API, which may refuse `$schema`, a format such as `uint64`, or a list of types.

use rmcp::model::JsonObject;
use serde_json::Value;

use crate::text;

const KEYWORDS: [&str; 4] = ["type", "items", "minimum", "description"];

pub struct InputSchema {
    properties: JsonObject,
    pub required: Vec<String>,
}

impl InputSchema {
    pub fn of(generated: &JsonObject) -> Self {
        let mut properties = generated.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        properties.values_mut().filter_map(Value::as_object_mut).for_each(simplify);
        let required = generated.get("required").and_then(Value::as_array).into_iter().flatten();
        Self { properties, required: required.filter_map(Value::as_str).map(str::to_owned).collect() }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.properties.keys()
    }

    /// An argument's schema, without its description.
    pub fn type_of(&self, name: &str) -> Option<Value> {
        let mut property = self.properties.get(name)?.as_object()?.clone();
        property.shift_remove("description");
        Some(property.into())
    }

    pub fn into_json(self) -> JsonObject {
        JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), self.properties.into()),
            ("required".into(), self.required.into()),
        ])
    }
}

fn simplify(property: &mut JsonObject) {
    property.retain(|keyword, _| KEYWORDS.contains(&keyword.as_str()));
    if let Some(Value::Array(types)) = property.get("type")
        && let Some(not_null) = types.iter().find(|name| *name != "null")
    {
        property.insert("type".into(), not_null.clone());
    }
    if let Some(Value::String(description)) = property.get_mut("description") {
        *description = text::one_line(description);
    }
}
