//! Puts our entries into a settings file's text, and takes them out. All else in it keeps its comments and its layout.

use toml_edit::{Array, DocumentMut, Table};

use super::entry::{self, Setting};
use super::program::{is_gone, is_ours};
use super::{NAME_TAKEN, Outcome, jsonc};

pub enum Edit {
    Json(Vec<Setting>),
    /// In Codex's `config.toml`.
    CodexServer,
    /// A file that is all ours.
    Whole(String),
}

/// Codex withholds all but a few variables from a server. These say where the tool's state and its model are.
const PASSED_ON: &[&str] =
    &["GIT_DUAL_HOME", "XDG_STATE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE", "CODEX_HOME"];

impl Edit {
    /// `text` itself if it has our entries already, even in a form that the user has changed.
    pub fn add(&self, text: &str, program: &str) -> Outcome<String> {
        match self {
            Self::Whole(content) => Ok(content.clone()),
            Self::Json(entries) => jsonc::edit(text, |top| {
                entry::repoint(&top.clone().into(), program);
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
                    Some(_) => return Err(NAME_TAKEN.into()),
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
            Self::Json(entries) => jsonc::edit(text, |top| {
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
