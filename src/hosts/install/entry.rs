//! One entry of ours in a JSON settings file: how it is added, recognised, mended and taken out.

use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstObjectProp};
use serde_json::{Value, json};

use super::program::{is_gone, is_ours, is_the_program};
use super::{NAME_TAKEN, Outcome, jsonc};

/// Stands between our hook and what the shell does if that fails.
pub const OR_ELSE: &str = " 2>/dev/null || ";

pub enum Setting {
    Key(&'static [&'static str], Value),
    /// One more item of the list at this path.
    Item(&'static [&'static str], Value),
    /// A key that the format needs, and that is not ours to take back while anything else is there.
    Preamble(&'static str, Value),
}

impl Setting {
    pub fn add(&self, top: &CstObject) -> Outcome<()> {
        match self {
            Self::Preamble(key, value) => {
                jsonc::property_or(top, key, value);
            }
            Self::Key(path, value) => {
                let property = property_at(top, path, value)?;
                if !names_us(&property) {
                    return Err(NAME_TAKEN.into());
                }
                property.value().iter().for_each(|node| add_fallbacks(node, value));
            }
            Self::Item(path, value) => {
                let list = property_at(top, path, &json!([]))?.array_value();
                let list = list.ok_or_else(|| format!("`{}` is not a list", path[path.len() - 1]))?;
                if !list.elements().iter().any(|item| has_call_to_us(&jsonc::value(item))) {
                    list.append(jsonc::input(value));
                }
                add_fallbacks(&list.into(), value);
            }
        }
        Ok(())
    }

    pub fn remove(&self, top: &CstObject) {
        match self {
            Self::Preamble(key, _) if top.properties().len() == 1 => {
                prune(top, &[key], &|property| !jsonc::has_comment(&property.clone().into()));
            }
            Self::Preamble(..) => {}
            Self::Key(path, _) => {
                prune(top, path, &names_us);
            }
            Self::Item(path, _) => {
                prune(top, path, &take_hooks_from);
            }
        }
    }
}

/// Puts `program` into each command that names a copy of ours which is no longer there.
pub fn repoint(node: &CstNode, program: &str) {
    rewrite_commands(node, false, &|command| repointed(command, program));
}

/// Gives our hooks that have no fallback, as earlier releases wrote them, the one that they have in `wanted`.
fn add_fallbacks(node: &CstNode, wanted: &Value) {
    let wanted = commands_in(wanted);
    rewrite_commands(node, false, &|command| {
        let (_, arguments) = command.split_once(" hook ").filter(|_| is_our_hook(&json!({"command": command})))?;
        let (_, fallback) = wanted.iter().find_map(|whole| whole.split_once(&format!(" hook {arguments}{OR_ELSE}")))?;
        Some(format!("{command}{OR_ELSE}{fallback}"))
    });
}

fn commands_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(commands_in).collect(),
        Value::Object(fields) => {
            value["command"].as_str().into_iter().chain(fields.values().flat_map(commands_in)).collect()
        }
        _ => Vec::new(),
    }
}

fn rewrite_commands(node: &CstNode, is_command: bool, rewrite: &dyn Fn(&str) -> Option<String>) {
    if let Some(object) = node.as_object() {
        for property in object.properties() {
            if let Some(inner) = property.value() {
                rewrite_commands(&inner, property.decoded_name().as_deref() == Some("command"), rewrite);
            }
        }
    } else if let Some(list) = node.as_array() {
        list.elements().iter().for_each(|item| rewrite_commands(item, is_command, rewrite));
    } else if is_command
        && let Some(literal) = node.as_string_lit()
        && let Ok(command) = literal.decoded_value()
        && let Some(mended) = rewrite(&command)
    {
        literal.replace_with(mended.into());
    }
}

/// `command` is a program's path, or a line for the shell.
fn repointed(command: &str, program: &str) -> Option<String> {
    if is_gone(command) {
        return Some(program.to_owned());
    }
    let old = shell_words::split(command).ok()?.into_iter().next().filter(|word| is_gone(word))?;
    Some(command.replacen(&*shell_words::quote(&old), &shell_words::quote(program), 1))
}

/// Makes what is missing on the way, and gives a new last key the value `default`.
fn property_at(object: &CstObject, path: &[&str], default: &Value) -> Outcome<CstObjectProp> {
    let key = path[0];
    if path.len() == 1 {
        return Ok(jsonc::property_or(object, key, default));
    }
    let inner = jsonc::property_or(object, key, &json!({})).object_value();
    property_at(&inner.ok_or_else(|| format!("`{key}` is not an object"))?, &path[1..], default)
}

/// Removes the property at `path` if `is_spent` says so, and then the objects that this leaves empty.
/// Returns whether the first key of `path` went.
fn prune(object: &CstObject, path: &[&str], is_spent: &dyn Fn(&CstObjectProp) -> bool) -> bool {
    let Some(property) = jsonc::property(object, path[0]) else { return false };
    let goes = if path.len() == 1 {
        is_spent(&property)
    } else if let Some(inner) = property.object_value() {
        prune(&inner, &path[1..], is_spent)
            && inner.properties().is_empty()
            && !jsonc::has_comment(&property.clone().into())
    } else {
        false
    };
    if goes {
        property.remove();
    }
    goes
}

/// Takes our hooks out of a property's list. Returns whether that left nothing, not even a comment.
fn take_hooks_from(property: &CstObjectProp) -> bool {
    let Some(list) = property.array_value() else { return false };
    take_hooks(&list) && !jsonc::has_comment(&property.clone().into())
}

/// Returns whether it took the last item.
fn take_hooks(list: &CstArray) -> bool {
    let items = list.elements();
    if items.is_empty() {
        return false;
    }
    for item in items {
        let group = item.as_object().and_then(|group| jsonc::property(&group, "hooks"));
        if is_our_hook(&jsonc::value(&item)) {
            item.remove();
        } else if let Some(hooks) = group {
            let is_spent = take_hooks_from(&hooks);
            if is_spent && !jsonc::has_comment(&item) {
                item.remove();
            }
        }
    }
    list.elements().is_empty()
}

fn names_us(property: &CstObjectProp) -> bool {
    property.value().is_some_and(|node| is_ours(&jsonc::value(&node).to_string()))
}

/// `item` is a hook, or a group of them.
fn has_call_to_us(item: &Value) -> bool {
    calls_us(item) || item["hooks"].as_array().is_some_and(|hooks| hooks.iter().any(calls_us))
}

fn calls_us(hook: &Value) -> bool {
    let words = hook["command"].as_str().and_then(|command| shell_words::split(command).ok()).unwrap_or_default();
    words.windows(2).any(|pair| is_the_program(&pair[0]) && pair[1] == "hook")
}

/// One that runs something else too is the user's.
fn is_our_hook(hook: &Value) -> bool {
    let command =
        hook["command"].as_str().unwrap_or_default().replace("2>&1", "").replace("|| true", "").replace("|| echo ", "");
    calls_us(hook) && !command.contains(['&', ';', '|', '\n'])
}
