//! JSON and YAML from other tools, read without trust in their types.

use serde_json::Value;

use super::{Document, fault};
use crate::plan::brief::is_rule;
use crate::plan::yaml;
use crate::sys::error::Result;
use crate::text;

/// The JSON values in a document, each with its line; `None` if it is not JSON.
pub fn json_values(document: &Document) -> Result<Option<Vec<(usize, Value)>>> {
    let source = &document.text;
    let is_named_so = document.name.ends_with(".json") || document.name.ends_with(".jsonl");
    let opening = source.trim_start();
    let opens = |rest: &str| rest.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with(['"', '“']));
    if !is_named_so && !opens(opening.strip_prefix('[').unwrap_or(opening).trim_start()) {
        return Ok(None);
    }
    let mut stream = serde_json::Deserializer::from_str(source).into_iter::<Value>();
    let mut values = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    loop {
        let start = source.len() - source[stream.byte_offset()..].trim_start().len();
        line += source[counted..start].matches('\n').count();
        counted = start;
        match stream.next() {
            None => return Ok(Some(values)),
            Some(Ok(value)) => values.push((line, value)),
            Some(Err(error)) => {
                let cause = error.to_string();
                let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
                let hint = "correct that line; JSON takes straight quotes, no comma after the last item, and no text around it";
                return Err(fault(&document.place(error.line()), &format!("this is not JSON: {cause}"), hint));
            }
        }
    }
}

/// The lines of the front matter, the number of lines above them, and the text below.
pub fn split_front_matter(source: &str) -> Option<(Vec<&str>, usize, String)> {
    let lines: Vec<_> = source.lines().collect();
    let open = lines.iter().position(is_rule)?;
    let close = open + 1 + lines[open + 1..].iter().position(is_rule)?;
    Some((lines[open + 1..close].to_vec(), open + 1, lines[close + 1..].join("\n")))
}

pub fn has_front_keys(source: &str, keys: &[&str]) -> bool {
    let has = |lines: &[&str], key: &str| lines.iter().any(|line| line.split_once(':').is_some_and(|(k, _)| k == key));
    split_front_matter(source).is_some_and(|(lines, ..)| keys.iter().all(|key| has(&lines, key)))
}

/// The front matter and the text below it. `repair` mends a line that its own tool would mend.
pub fn front_matter(document: &Document, repair: fn(&str) -> String) -> Result<(Value, String)> {
    let (lines, above, body) = split_front_matter(&document.text).ok_or_else(|| {
        fault(&document.place(1), "this task has no front matter", "put it between two lines that hold only `---`")
    })?;
    let source = lines.into_iter().map(repair).collect::<Vec<_>>().join("\n");
    Ok((yaml::parse_foreign(&source, &document.name, above as u64)?, body))
}

/// Any value as text; empty for none.
pub fn prose(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace("\r\n", "\n").replace('\r', "\n").trim().to_owned(),
        Value::Array(_) => words(value).join("\n"),
        other => other.to_string(),
    }
}

/// A list, which may be written as its only item.
pub fn entries(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        only => std::slice::from_ref(only),
    }
}

pub fn words(value: &Value) -> Vec<String> {
    entries(value).iter().map(prose).filter(|word| !word.is_empty()).collect()
}

/// A list of ids, which may be written as one line with commas.
pub fn ids(value: &Value) -> Vec<String> {
    let words = words(value);
    let parts = words.iter().flat_map(|word| word.split(',')).map(str::trim);
    parts.filter(|id| !id.is_empty() && !id.eq_ignore_ascii_case("none")).map(str::to_owned).collect()
}

/// The task's `id`, which it must have.
pub fn id_of(task: &Value, key: &str, place: &str) -> Result<String> {
    let id = text::one_line(&prose(&task[key]));
    if id.is_empty() { Err(fault(place, &format!("this task has no `{key}`"), "give it one")) } else { Ok(id) }
}
