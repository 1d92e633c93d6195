//! Reads YAML within limits, and forgives a single value where a list is expected.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, IntoDeserializer, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};

pub(super) const VERSION: u32 = 1;

/// `lines_above` counts the file's lines before `source`.
pub fn parse<T: DeserializeOwned>(source: &str, name: &str, lines_above: u64) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Option<u32>,
    }
    // A second pass is for the rare file that may name another version.
    if source.lines().any(|line| line.contains("version") && line != "version: 1")
        && let Ok(Versioned { version: Some(found) }) = read(source)
        && found > VERSION
    {
        return Err(Error::newer_format(name, found, VERSION));
    }
    parse_foreign(source, name, lines_above)
}

/// For another tool's YAML, whose `version` is not ours.
pub fn parse_foreign<T: DeserializeOwned>(source: &str, name: &str, lines_above: u64) -> Result<T> {
    read(source).map_err(|fault| {
        let mut line = fault.location().map_or(1, |place| place.line());
        let rendered = fault.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let cause = secret::redact(rendered.rsplit_once(" at line ").map_or(&*rendered, |(cause, _)| cause));
        // For a stray tab the parser names the start of the value above it.
        if cause.contains("found a tab") {
            let is_tabbed =
                |(number, text): &(u64, &str)| *number >= line && text.trim_start_matches(' ').starts_with('\t');
            line = (1..).zip(source.lines()).find(is_tabbed).map_or(line, |(number, _)| number);
        }
        let line = line + lines_above;
        let hint =
            "correct that line; indent with spaces, and quote text that holds `: ` or starts with `*`, `-` or `[`";
        let message = format!("{name}:{line}: {}", text::clip(&text::one_line(&cause), 400));
        Error::new(Kind::Plan, message, text::parse_hint(&cause, hint))
    })
}

fn read<T: DeserializeOwned>(source: &str) -> std::result::Result<T, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: 32, max_nodes: 1_000_000, max_events: 2_000_000 },
    };
    serde_saphyr::from_str_with_options(source, options).map_err(Box::new)
}

/// One value on one line. JSON is valid YAML, and needs no judgement about when to quote.
pub fn inline(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    let escape = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    };
    json.chars().map(escape).collect()
}

/// A list that may be written as its only item, or left empty.
pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(source: D) -> std::result::Result<Vec<T>, D::Error> {
    source.deserialize_any(ListVisitor(PhantomData))
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list, or one line of text")
    }

    fn visit_unit<E: de::Error>(self) -> std::result::Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, item: &str) -> std::result::Result<Vec<T>, E> {
        if item.trim().is_empty() || item.eq_ignore_ascii_case("none") {
            return Ok(Vec::new());
        }
        T::deserialize(item.into_deserializer()).map(|item| vec![item])
    }

    fn visit_u64<E: de::Error>(self, item: u64) -> std::result::Result<Vec<T>, E> {
        self.visit_str(&item.to_string())
    }

    fn visit_bool<E: de::Error>(self, item: bool) -> std::result::Result<Vec<T>, E> {
        self.visit_str(&item.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> std::result::Result<Vec<T>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items))
    }
}
