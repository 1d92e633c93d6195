//! Faults of a memory file that can be found without a model.

use std::collections::HashMap;

use jiff::civil::Date;

use super::item::DATE_TAGS;
use super::{Document, Item, private, wording};

const RECENT_DAYS: i32 = 30;

#[derive(serde::Serialize)]
pub struct Fault {
    pub rule: &'static str,
    pub line: usize,
    pub message: String,
}

/// `last_change` gives the day on which the files of a pattern last changed, or `None` if there are none.
pub fn lint(document: &Document, last_change: &dyn Fn(&str) -> Option<Date>) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut fault = |rule, line, message: String| faults.push(Fault { rule, line, message: private::redact(&message) });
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
    let mut live = HashMap::new();
    let mut ids = HashMap::new();
    for (line, item) in document.numbered_items().filter(|(_, item)| item.is_live()) {
        if let Some(first) = live.insert(wording::normal(&item.text), line).or(ids.insert(item.id(), line)) {
            fault("duplicate", line, format!("line {first} has the same text or id"));
        }
        for pattern in item.all("path") {
            match (last_change(&pattern), item.date("last_verified")) {
                (None, _) => fault("path-missing", line, format!("no file matches {pattern}")),
                (Some(changed), Some(verified)) if changed > verified => {
                    fault(
                        "path-changed",
                        line,
                        format!(
                            "{pattern} changed on {changed}; if the fact still holds, run `git dual memory confirm {}`",
                            item.id()
                        ),
                    );
                }
                _ => {}
            }
        }
    }
    for (line, item) in document.numbered_items() {
        malformed(item).into_iter().for_each(|message| fault("malformed-tag", line, message));
        if let Some(other) = live.get(&wording::normal(&item.text))
            && !item.is_live()
        {
            fault("live-and-archived", line, format!("this is archived, and line {other} has it as live"));
        }
        if !item.is_live() && was_used_lately(item) {
            fault("archived-but-used", line, "this is archived, though it was used in the last 30 days".into());
        }
    }
    faults.sort_by_key(|fault| fault.line);
    faults.dedup_by(|a, b| (a.line, &a.message) == (b.line, &b.message));
    faults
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
    let bad = item.tags.iter().filter(is_bad).map(|(key, value)| format!("`{value}` is no value for {key}"));
    let first_word = item.text.split(' ').next().unwrap_or_default();
    let is_open = first_word.starts_with('[')
        && (first_word.contains(':') || first_word.matches('[').count() > 1 || !item.text.contains(']'))
        && !first_word.contains("](");
    bad.chain(is_open.then(|| format!("`{first_word}` is not a whole tag"))).collect()
}
