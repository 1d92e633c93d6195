//! Makes `docs/reference/configuration.md` and the two JSON Schemas from the types that read the files.

pub(super) mod shapes;

use schemars::Schema;

use super::{Config, Policy, policy};
use crate::sys::key_reference::{self as keys, Table};

const TEMPLATE: &str = include_str!("page.md.in");

fn policy_schema() -> Schema {
    keys::schema_of::<policy::File>("The policy of git dual")
}

fn config_schema() -> Schema {
    keys::schema_of::<Config>("The config of git dual")
}

fn tables() -> Vec<Table> {
    let mut tables = keys::tables("policy", policy_schema().as_value());
    tables.extend(keys::tables("config", config_schema().as_value()));
    tables
}

#[test]
fn the_page_has_not_drifted() {
    keys::assert_current("docs/reference/configuration.md", &keys::page(TEMPLATE, &tables()));
}

#[test]
fn the_schemas_have_not_drifted() {
    keys::assert_current("docs/schemas/policy.schema.json", &keys::for_editors(policy_schema()));
    keys::assert_current("docs/schemas/config.schema.json", &keys::for_editors(config_schema()));
}

#[test]
fn every_key_has_a_description() {
    assert_eq!(keys::keys_without_a_description(&tables()), Vec::<String>::new());
}

#[test]
fn the_examples_are_valid() {
    let (on_the_policy, on_the_config) = TEMPLATE.split_once("\n## Config\n").unwrap();
    for example in keys::examples(on_the_policy, "toml") {
        Policy::parse(example).unwrap();
    }
    for example in keys::examples(on_the_config, "toml") {
        Config::parse(example).unwrap();
    }
}

#[test]
fn the_schema_of_a_project_rule_has_the_parsers_keys() {
    let languages = shapes::LANGUAGES;
    let source = format!(
        "[[verify.project_rules]]\nmessage = 'm'\npaths = ['a']\nforbid_import = 'db'\nlanguage = {languages:?}"
    );
    let parsed = serde_json::to_value(&Policy::parse(&source).unwrap().project_rules[0]).unwrap();
    let table = tables().into_iter().find(|table| table.name == "policy.verify.project_rules").unwrap();
    let described: Vec<_> = table.keys().map(|(key, _)| key).collect();
    assert_eq!(described, Vec::from_iter(parsed.as_object().unwrap().keys()));
}
