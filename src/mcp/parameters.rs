//! Reads a call's arguments into their type. Unlike rmcp's own reader, it names the argument that is at fault.

use std::borrow::Cow;

use rmcp::ErrorData;
use rmcp::handler::server::common::FromContextPart;
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::JsonObject;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;

use super::schema::InputSchema;
use crate::sys::error::{Error, Kind};
use crate::text;

/// `#[tool]` finds a tool's schema by the name of this type.
pub struct Parameters<T>(pub T);

impl<T: JsonSchema> JsonSchema for Parameters<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

impl<S, T: DeserializeOwned + JsonSchema + 'static> FromContextPart<ToolCallContext<'_, S>> for Parameters<T> {
    fn from_context_part(call: &mut ToolCallContext<S>) -> Result<Self, ErrorData> {
        let mut arguments = call.arguments.take().unwrap_or_default();
        // Some models fill every argument that they do not need with null.
        arguments.retain(|_, value| !value.is_null());
        let mut last_read = "";
        let entries =
            arguments.iter().map(|(name, value)| (name.as_str(), value)).inspect(|(name, _)| last_read = name);
        if let Ok(read) = T::deserialize(MapDeserializer::<_, serde_json::Error>::new(entries)) {
            return Ok(Self(read));
        }
        let schema = InputSchema::of(&rmcp::handler::server::tool::schema_for_type::<T>());
        let hint = format!("{} takes: {}", call.name, text::join(schema.names()));
        let err = Error::new(Kind::Usage, cause(&schema, &arguments, last_read), hint);
        Err(ErrorData::invalid_params(super::error_text(&err), None))
    }
}

/// serde stops at the first argument that it refuses, but does not say which that is.
fn cause(schema: &InputSchema, arguments: &JsonObject, last_read: &str) -> String {
    if let Some(name) = schema.required.iter().find(|name| !arguments.contains_key(*name)) {
        return format!("`{name}` is missing");
    }
    match schema.type_of(last_read) {
        Some(expected) => format!("`{last_read}` must be {expected}"),
        None => format!("there is no argument `{}`", text::clip(last_read, 60)),
    }
}
