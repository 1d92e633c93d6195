//! Schemas for the values whose types check or convert what they read, or belong to another module.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::config::policy::{Level, WrittenGate};
use crate::config::{LONGEST_TIMEOUT_SECONDS, Seconds};
use crate::model::{Role, Rule};

pub const LANGUAGES: [&str; 6] = ["rust", "python", "javascript", "typescript", "go", "java"];

pub fn default_timeout() -> u64 {
    Seconds::or_default(None).as_secs()
}

impl JsonSchema for Seconds {
    fn schema_name() -> Cow<'static, str> {
        "Seconds".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "integer", "minimum": 1, "maximum": LONGEST_TIMEOUT_SECONDS })
    }
}

#[derive(JsonSchema)]
#[schemars(extend("pattern" = r"\S"), with = "String")]
pub struct Text;

#[derive(JsonSchema)]
#[schemars(extend("enum" = LANGUAGES), with = "String")]
struct Language;

pub struct OneOrList<T>(PhantomData<T>);

impl<T: JsonSchema> JsonSchema for OneOrList<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()] })
    }
}

/// One of the variants of the enum `T`.
pub struct Word<T>(PhantomData<T>);

impl<T: DeserializeOwned> JsonSchema for Word<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<Self>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": variants::<T>() })
    }
}

/// Serde tells the names of an enum's variants only to the error for an unknown one.
fn variants<T: DeserializeOwned>() -> &'static [&'static str] {
    T::deserialize(StrDeserializer::<Expected>::new("")).err().unwrap().0
}

#[derive(Debug)]
struct Expected(&'static [&'static str]);

impl de::Error for Expected {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        panic!("this type is not an enum of words: {cause}")
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self(expected)
    }
}

impl std::error::Error for Expected {}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected one of {:?}", self.0)
    }
}

#[derive(JsonSchema)]
#[schemars(schema_with = "command")]
pub struct Command;

fn command(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [generator.subschema_for::<Text>(), generator.subschema_for::<WrittenGate>()] })
}

#[derive(JsonSchema)]
#[schemars(schema_with = "severities")]
pub struct Severities;

fn severities(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": { "enum": Rule::waivable_ids() },
        "additionalProperties": generator.subschema_for::<Word<Level>>(),
    })
}

#[derive(JsonSchema)]
#[schemars(schema_with = "roles")]
pub struct Roles;

fn roles(_: &mut SchemaGenerator) -> Schema {
    let mut keys = Map::new();
    for name in variants::<Role>() {
        let role = serde_json::from_value(Value::from(*name)).unwrap();
        keys.insert((*name).to_owned(), json!({ "type": "string", "description": describe(role) }));
    }
    json_schema!({ "type": "object", "properties": keys, "additionalProperties": false })
}

fn describe(role: Role) -> &'static str {
    match role {
        Role::Planner => "The agent that drafts plans.\n\nDefault: `agent`.",
        Role::RightBrain => "The agent that questions the request in `git dual think`.\n\nDefault: `agent`.",
        Role::LeftBrain => {
            "The agent that checks those ideas against the code in `git dual think`.\n\nDefault: `agent`."
        }
        Role::Synthesis => "The agent that joins both answers in `git dual think`.\n\nDefault: `agent`.",
        Role::Examiner => {
            "The agent that writes held-out tests. Work by a program of your own, or by a person, is examined only if \
             you set this.\n\nDefault: [a built-in agent](../topics/examiner.md)."
        }
        Role::Arbiter => {
            "The agent that decides whether the brief asks for a disputed test, or for a change to an existing one.\
             \n\nDefault: the examiner's agent."
        }
        Role::Reviewer => unreachable!("the reviewer has a key of its own"),
    }
}

/// The keys of [`crate::rules::ProjectRule`]. A test holds the two together.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("anyOf" = [{ "required": ["forbid_import"] }, { "required": ["pattern"] }]))]
#[expect(dead_code, reason = "only its schema is used")]
pub struct ProjectRule {
    /// What the agent is told when it breaks the rule. Say what is forbidden, and why.
    message: Text,
    /// Patterns of the paths to which the rule applies.
    ///
    /// Default: every file.
    paths: Option<Vec<String>>,
    /// Patterns of paths to leave out.
    except: Option<Vec<String>>,
    /// The modules that must not be imported, such as `app.db`.
    forbid_import: Option<OneOrList<String>>,
    /// The code that must not be added, as ast-grep patterns such as `print($$$)`.
    pattern: Option<OneOrList<String>>,
    /// The languages to which the rule applies.
    ///
    /// Default: all of them.
    language: Option<OneOrList<Language>>,
}
