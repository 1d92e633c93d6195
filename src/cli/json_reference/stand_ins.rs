//! The shapes of answers whose own types cannot describe them. The tests below hold each one to the real output.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::advice::critique::Action;
use crate::cli::out::to_value;
use crate::memory::{self, ContextItem, Routed};
use crate::sys::error::Error;

#[derive(JsonSchema)]
pub struct NoFields {}

/// Why a command, or one part of its work, failed.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// The [kind of error](../troubleshooting.md), such as `agent-missing`. It decides the exit code.
    kind: String,
    /// What happened. The wording may change, so a script should test `kind`.
    message: String,
    /// What to do next.
    hint: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Routing {
    /// The id of this route, for `verify --route`.
    log_id: String,
    /// `hybrid` if the embedding model was used as well as keywords, or else `keyword`.
    mode: String,
    /// An estimate of the tokens that the chosen items take.
    tokens_used: usize,
    /// The items that the work must follow, such as pinned facts.
    must_apply: Vec<RoutedItem>,
    /// The known traps that bear on the task.
    warnings: Vec<RoutedItem>,
    /// The other items that may help.
    items: Vec<RoutedItem>,
}

/// A fact or another piece of text that was [routed](../topics/routing.md) or found.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RoutedItem {
    /// The item's id.
    id: String,
    /// `fact`, `rule`, `skill`, `recipe`, `trap`, `decision` or `instruction`.
    kind: String,
    /// What it is about.
    topic: String,
    /// The text that an agent is shown.
    text: String,
    /// How well it matches. Higher is better.
    score: f64,
    /// For a fact: `hot`, `warm`, `cold` or `archived`.
    tier: Option<String>,
    /// The file that has the rest of it.
    file: Option<String>,
    /// Whether it is your own, as opposed to the project's.
    global: bool,
    /// For a part of a file, its `path:line`.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<String>,
    /// For a fact that is paired with another, the date on which it was stated, or null if that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    date: Option<String>,
    /// For such a fact, the ids of the newer facts that it is paired with.
    #[serde(skip_serializing_if = "Option::is_none")]
    older_than: Option<Vec<String>>,
    /// With `route --explain`, why it was chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "why")]
    why: Option<Value>,
}

pub fn consequence(generator: &mut SchemaGenerator) -> Schema {
    schema_of_field(|action: &Action| &action.effect, generator)
}

fn why(generator: &mut SchemaGenerator) -> Schema {
    schema_of_field(|routed: &Routed| &routed.why, generator)
}

/// For a field whose type its module does not export.
fn schema_of_field<Owner, Field: JsonSchema>(_: fn(&Owner) -> &Field, generator: &mut SchemaGenerator) -> Schema {
    Field::json_schema(generator)
}

/// A field that only one of the two has is refused, lost or added on the way.
fn assert_describes<StandIn: Serialize + DeserializeOwned>(real: &Value) {
    assert_eq!(to_value(StandIn::deserialize(real).unwrap()), *real);
}

#[test]
fn a_failure_has_the_fields_of_an_error() {
    assert_describes::<Failure>(&to_value(Error::interrupted()));
}

#[test]
fn a_routing_has_the_fields_that_route_prints() {
    let piece =
        ContextItem { place: Some("AGENTS.md:3".into()), date: Some(memory::today()), ..ContextItem::default() };
    let routed = Routed { piece, score: 0.5, why: Default::default(), pairing: Some(vec!["m-1".into()]) };
    let routing = memory::Routing { items: vec![routed], ..memory::Routing::default() };
    assert_describes::<Routing>(&routing.to_json("r-1", true));
}
