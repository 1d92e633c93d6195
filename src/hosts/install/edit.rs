//! Puts our entries into a settings file's text, and takes them out. All else in it keeps its value and its order.

use std::path::Path;

use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value};
use toml_edit::{Array, DocumentMut, Table};

use super::PROGRAM;

pub enum Edit {
    Json(Vec<Entry>),
    /// In Codex's `config.toml`.
    CodexServer,
    /// A file that is all ours.
    Whole(String),
}

pub enum Entry {
    Key(&'static [&'static str], Value),
    /// One more item of the list at this path.
    Item(&'static [&'static str], Value),
    /// A key that the format needs, and that is not ours to take back while anything else is there.
    Preamble(&'static str, Value),
}

/// The errors say why the file is left alone.
type Outcome<T> = Result<T, String>;

/// Codex withholds all but a few variables from a server. These say where the tool's state and its model are.
const PASSED_ON: &[&str] =
    &["GIT_DUAL_HOME", "XDG_STATE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "CODEX_HOME"];
const TAKEN: &str = "it has another server or entry with our name";

fn is_ours(text: &str) -> bool {
    text.contains(PROGRAM)
}

fn is_the_program(word: &str) -> bool {
    Path::new(word).file_name().is_some_and(|name| name == PROGRAM)
}

fn is_gone(word: &str) -> bool {
    is_the_program(word) && word.starts_with('/') && !Path::new(word).exists()
}

fn calls_us(hook: &Value) -> bool {
    let words = hook["command"].as_str().and_then(|command| shell_words::split(command).ok()).unwrap_or_default();
    words.windows(2).any(|pair| is_the_program(&pair[0]) && pair[1] == "hook")
}

/// One that runs something else too is the user's.
fn is_our_hook(hook: &Value) -> bool {
    let command = hook["command"].as_str().unwrap_or_default().replace("2>&1", "").replace("|| true", "");
    calls_us(hook) && !command.contains(['&', ';', '|', '\n'])
}

/// Puts `program` into each command that names a copy of ours which is no longer there.
fn repoint(key: &str, value: &mut Value, program: &str) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, inner)| repoint(key, inner, program)),
        Value::Array(items) => items.iter_mut().for_each(|item| repoint(key, item, program)),
        Value::String(command) if key == "command" && is_gone(command) => program.clone_into(command),
        Value::String(command) if key == "command" => {
            let first = shell_words::split(command).unwrap_or_default().into_iter().next();
            if let Some(old) = first.filter(|word| is_gone(word)) {
                *command = command.replacen(&*shell_words::quote(&old), &shell_words::quote(program), 1);
            }
        }
        _ => {}
    }
}

impl Edit {
    /// `text` itself if it has our entries already, even in a form that the user has changed.
    pub fn add(&self, text: &str, program: &str) -> Outcome<String> {
        match self {
            Self::Whole(content) => Ok(content.clone()),
            Self::Json(entries) => with_json(text, |top| {
                top.iter_mut().for_each(|(key, value)| repoint(key, value, program));
                entries.iter().try_for_each(|entry| entry.add(top))
            }),
            Self::CodexServer => with_toml(text, |document| {
                let mut implicit = Table::new();
                implicit.set_implicit(true);
                let servers = document
                    .entry("mcp_servers")
                    .or_insert(implicit.into())
                    .as_table_like_mut()
                    .ok_or("`mcp_servers` is not a table")?;
                match servers.get_mut("dual") {
                    Some(server) if server.get("command").and_then(toml_edit::Item::as_str).is_some_and(is_gone) => {
                        server["command"] = toml_edit::value(program);
                    }
                    Some(server) if is_ours(&server.to_string()) => {}
                    Some(_) => return Err(TAKEN.into()),
                    None => {
                        let server = [
                            ("command", toml_edit::Value::from(program)),
                            ("args", Array::from_iter(["serve"]).into()),
                            ("env_vars", Array::from_iter(PASSED_ON.iter().copied()).into()),
                        ];
                        servers.insert("dual", Table::from_iter(server).into());
                    }
                }
                Ok(())
            }),
        }
    }

    /// `None` if nothing else was in it.
    pub fn remove(&self, text: &str) -> Outcome<Option<String>> {
        let rest = match self {
            Self::Whole(content) => return Ok((text != content).then(|| text.to_owned())),
            Self::Json(entries) => with_json(text, |top| {
                entries.iter().rev().for_each(|entry| entry.remove(top));
                Ok(())
            })?,
            Self::CodexServer => with_toml(text, |document| {
                let servers = document.get_mut("mcp_servers").and_then(toml_edit::Item::as_table_like_mut);
                servers
                    .filter(|servers| servers.get("dual").is_some_and(|server| is_ours(&server.to_string())))
                    .and_then(|servers| servers.remove("dual"));
                Ok(())
            })?,
        };
        Ok((rest == text || !matches!(rest.trim(), "" | "{}")).then_some(rest))
    }
}

/// The object that holds the last key of `path`.
fn holder<'a>(top: &'a mut Map<String, Value>, path: &[&str]) -> Outcome<&'a mut Map<String, Value>> {
    path[..path.len() - 1].iter().try_fold(top, |object, key| {
        object
            .entry(*key)
            .or_insert(Map::new().into())
            .as_object_mut()
            .ok_or_else(|| format!("`{key}` is not an object"))
    })
}

/// Lets `take` change the value at `path`. If it says that nothing is left, that key goes, and so do objects that it leaves empty.
fn prune(object: &mut Map<String, Value>, path: &[&str], take: &dyn Fn(&mut Value) -> bool) -> bool {
    let is_spent = match (object.get_mut(path[0]), &path[1..]) {
        (Some(value), []) => take(value),
        (Some(Value::Object(inner)), rest) => prune(inner, rest, take) && inner.is_empty(),
        _ => false,
    };
    is_spent && object.shift_remove(path[0]).is_some()
}

impl Entry {
    fn add(&self, top: &mut Map<String, Value>) -> Outcome<()> {
        match self {
            Self::Preamble(key, value) => drop(top.entry(*key).or_insert(value.clone())),
            Self::Key(path, value) => {
                if !is_ours(&holder(top, path)?.entry(path[path.len() - 1]).or_insert(value.clone()).to_string()) {
                    return Err(TAKEN.into());
                }
            }
            Self::Item(path, value) => {
                let key = path[path.len() - 1];
                let list = holder(top, path)?.entry(key).or_insert(Value::Array(Vec::new()));
                let list = list.as_array_mut().ok_or_else(|| format!("`{key}` is not a list"))?;
                let has_ours = |item: &Value| {
                    calls_us(item) || item["hooks"].as_array().is_some_and(|hooks| hooks.iter().any(calls_us))
                };
                if !list.iter().any(has_ours) {
                    list.push(value.clone());
                }
            }
        }
        Ok(())
    }

    fn remove(&self, top: &mut Map<String, Value>) {
        /// Returns whether it took the last one.
        fn take_hooks(list: &mut Value) -> bool {
            let Some(items) = list.as_array_mut().filter(|items| !items.is_empty()) else { return false };
            items.retain_mut(|item| !is_our_hook(item) && !item.get_mut("hooks").is_some_and(take_hooks));
            items.is_empty()
        }
        match self {
            Self::Preamble(key, _) => top.len() == 1 && prune(top, &[key], &|_| true),
            Self::Key(path, _) => prune(top, path, &|value| is_ours(&value.to_string())),
            Self::Item(path, _) => prune(top, path, &take_hooks),
        };
    }
}

/// A changed file keeps its indentation and its line endings.
fn with_json(text: &str, change: impl FnOnce(&mut Map<String, Value>) -> Outcome<()>) -> Outcome<String> {
    let source = text.trim_start_matches('\u{feff}');
    let before: Map<_, _> = serde_json::from_str(if source.trim().is_empty() { "{}" } else { source })
        .map_err(|cause| format!("it is not a plain JSON object: {cause}"))?;
    let mut after = before.clone();
    change(&mut after)?;
    if after == before {
        return Ok(text.to_owned());
    }
    let indent =
        source.lines().map(|line| &line[..line.len() - line.trim_start().len()]).find(|indent| !indent.is_empty());
    let mut bytes = Vec::new();
    let mut writer = serde_json::Serializer::with_formatter(
        &mut bytes,
        PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes()),
    );
    after.serialize(&mut writer).map_err(|cause| cause.to_string())?;
    let written = String::from_utf8_lossy(&bytes) + "\n";
    Ok(if text.contains("\r\n") { written.replace('\n', "\r\n") } else { written.into_owned() })
}

fn with_toml(text: &str, change: impl FnOnce(&mut DocumentMut) -> Outcome<()>) -> Outcome<String> {
    let mut document: DocumentMut = text.parse().map_err(|cause: toml_edit::TomlError| {
        format!(
            "it is not TOML: {} at line {}",
            cause.message(),
            crate::text::line_at(text, cause.span().map_or(0, |span| span.start))
        )
    })?;
    let before = document.to_string();
    change(&mut document)?;
    Ok(Some(document.to_string()).filter(|after| *after != before).unwrap_or_else(|| text.to_owned()))
}
