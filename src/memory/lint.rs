//! Faults of a memory file that can be found without a model.

use std::collections::{HashMap, HashSet};

use jiff::civil::Date;

use super::edit::Near;
use super::item::DATE_TAGS;
use super::pairs::Pairs;
use super::{Document, Item, merged, private};

const RECENT_DAYS: i32 = 30;

#[derive(serde::Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Fault {
    /// The kind of problem, such as `path-missing`.
    pub rule: &'static str,
    /// The line in the memory file.
    pub line: usize,
    /// What is wrong.
    pub message: String,
    /// Whether it is only a guess, or something that the next save fixes. Such a problem fails no check.
    pub is_note: bool,
}

impl Fault {
    pub(super) fn new(rule: &'static str, line: usize, message: &str) -> Self {
        Self { rule, line, message: private::redact(message), is_note: false }
    }

    fn note(rule: &'static str, line: usize, message: &str) -> Self {
        Self { is_note: true, ..Self::new(rule, line, message) }
    }
}

/// `document` is the file as it was typed.
pub fn lint(document: &Document, global: bool) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut fault = |rule, line, message: String| faults.push(Fault::new(rule, line, &message));
    let holds = |category: &str| format!("this holds {category}; `git dual memory compact` removes it");
    for (line, text) in document.lines() {
        if ["<<<<<<<", ">>>>>>>"].iter().any(|marker| text.starts_with(marker)) {
            fault("conflict-marker", line, "a merge conflict is left here".into());
        }
        for category in private::categories(&text) {
            fault("secret", line, holds(category));
        }
    }
    let whole = crate::text::secret::occurrences(&String::from_utf8_lossy(&document.unmoved()));
    for found in whole.iter().filter(|found| found.lines.0 < found.lines.1) {
        fault("secret", found.lines.0, holds(found.category));
    }
    for (line, item) in document.numbered_items() {
        malformed(item).into_iter().for_each(|message| fault("malformed-tag", line, message));
        if !item.is_live() && was_used_lately(item) {
            fault("archived-but-used", line, "this is archived, though it was used in the last 30 days".into());
        }
    }
    let mut settled = document.clone();
    merged::settle(&mut settled);
    faults.extend(leftovers(document, &settled));
    faults.extend(clashes(document, &settled));
    faults.extend(pairs(&settled, global));
    faults.sort_by_key(|fault| fault.line);
    faults.dedup_by(|a, b| (a.line, &a.message) == (b.line, &b.message));
    faults
}

/// The lines that no reader counts.
fn leftovers(document: &Document, settled: &Document) -> Vec<Fault> {
    let counted: HashSet<_> = settled.numbered_items().map(|(line, _)| line).collect();
    let message = "this repeats another line, or a fact that was archived or forgotten; the next save removes it, \
        and `git dual memory put` stores it anew";
    let left_over = document.numbered_items().filter(|(line, _)| !counted.contains(line));
    left_over.map(|(line, _)| Fault::note("duplicate", line, message)).collect()
}

/// The lines that only a person can reconcile.
fn clashes(document: &Document, settled: &Document) -> Vec<Fault> {
    let counted: HashSet<_> = settled.numbered_items().map(|(line, _)| line).collect();
    let mut faults = Vec::new();
    let mut ids = HashMap::new();
    let mut live = HashMap::new();
    for (line, item) in document.numbered_items().filter(|(line, item)| item.is_live() && counted.contains(line)) {
        live.insert(merged::identity(item), line);
        let (first, text) = *ids.entry(item.id()).or_insert((line, &item.text));
        if *text != item.text {
            faults.push(Fault::new("duplicate", line, &format!("line {first} has the same id")));
        }
    }
    for (line, item) in settled.numbered_items().filter(|(_, item)| !item.is_live()) {
        if let Some(other) = live.get(&merged::identity(item)) {
            let message = format!("this is archived, but line {other} has it as a current fact");
            faults.push(Fault::new("live-and-archived", line, &message));
        }
    }
    faults
}

fn pairs(settled: &Document, global: bool) -> Vec<Fault> {
    let items: Vec<_> = settled.numbered_items().collect();
    let note = |(newer, older): (usize, usize)| {
        let (line, newer) = items[newer];
        let (older_line, older) = items[older];
        let Near { id, replace, keep_both, .. } = Near::new(newer, older, global);
        let message = format!(
            "{} may repeat or contradict {id} on line {older_line}; if it replaces that, run `{replace}`; if both hold, run `{keep_both}`",
            newer.id()
        );
        Fault::note("pair", line, &message)
    };
    Pairs::among(settled.items()).all().into_iter().map(note).collect()
}

pub fn was_used_lately(item: &Item) -> bool {
    item.days_since("last_referenced").is_some_and(|days| days <= RECENT_DAYS)
}

fn malformed(item: &Item) -> Vec<String> {
    let is_bad = |(key, value): &&(String, String)| {
        value.is_empty()
            || (key == "refs" && value.parse::<u32>().is_err())
            || (DATE_TAGS.contains(&key.as_str()) && value.parse::<Date>().is_err())
    };
    let bad = item.tags.iter().filter(is_bad).map(|(key, value)| format!("`{value}` is not a value for {key}"));
    let first_word = item.text.split(' ').next().unwrap_or_default();
    let is_open = first_word.starts_with('[')
        && (first_word.contains(':') || first_word.matches('[').count() > 1 || !item.text.contains(']'))
        && !first_word.contains("](");
    bad.chain(is_open.then(|| format!("`{first_word}` is not a whole tag"))).collect()
}
