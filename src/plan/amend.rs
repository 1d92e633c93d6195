//! Changes a part of a brief's file, and leaves every other line as its author wrote it.

use super::brief::{EVIDENCE, LABELS, USERS_WORDS, body_of, front_matter_start};
use super::{Brief, fields, yaml};
use crate::model::Id;

/// Starts the line of Evidence that repeats the question to which the user has given an answer.
pub const AGENT_ASKED: &str = "The agent asked";

/// `addition` must hold no label at the start of a line.
pub fn add_evidence(source: &str, addition: &str) -> String {
    add_to(EVIDENCE, source, addition)
}

pub fn add_users_words(source: &str, words: &str) -> String {
    add_to(USERS_WORDS, source, &fields::quote(words))
}

fn add_to(field: usize, source: &str, addition: &str) -> String {
    let sections = fields::sections(&body_of(source), &LABELS);
    let mut lines: Vec<_> = source.lines().map(str::to_owned).collect();
    let Some(position) = sections.iter().position(|section| section.label == field) else {
        return source.to_owned();
    };
    let end = sections.get(position + 1).map_or(lines.len(), |next| next.line - 1);
    let last = lines[..end].iter().rposition(|line| !line.trim().is_empty()).unwrap_or_default();
    let old = &sections[position].text;
    match lines[last].trim_end().strip_suffix(old) {
        Some(label) if fields::value(old).is_empty() => lines[last] = format!("{label}{addition}"),
        _ => lines.insert(last + 1, format!("\n{addition}")),
    }
    lines.join("\n") + "\n"
}

pub fn add_workers(source: &str, workers: &[Id]) -> String {
    let line = format!("workers: {}", yaml::inline(&workers));
    let Some(open) = front_matter_start(source) else { return format!("---\n{line}\n---\n{source}") };
    let mut lines: Vec<_> = source.split('\n').filter(|line| line.trim_end() != "workers: []").collect();
    lines.insert(open + 1, &line);
    lines.join("\n")
}

/// `source` as it reads `new` in place of `old`. `None` if a part that differs is not as the tool would write it.
pub fn replace(source: &str, old: &Brief, new: &Brief) -> Option<String> {
    let parts = |brief: &Brief| {
        let page = brief.render();
        let (front, body) = page.split_once("\n---\n").unwrap_or_default();
        let sections = body.split("\n## ").skip(1).map(|section| format!("\n## {section}"));
        front.lines().map(|line| format!("\n{line}\n")).chain(sections).collect::<Vec<_>>()
    };
    let mut changed = parts(old).into_iter().zip(parts(new)).filter(|(old, new)| old != new);
    let text = changed.try_fold(source.to_owned(), |text, (old, new)| {
        (text.matches(&old).count() == 1).then(|| text.replace(&old, &new))
    })?;
    Brief::parse(&text, "").is_ok_and(|read| read == *new).then_some(text)
}
