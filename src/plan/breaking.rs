//! Warnings of a breaking change, which agents put anywhere in an answer.

use std::sync::LazyLock;

use regex::Regex;

use super::fields;
use super::nothing::says_nothing;
use super::report::LABELS;
use crate::text::{markdown, pattern};

/// The lines that warn of one.
pub fn warnings(answer: &str) -> Vec<String> {
    static BREAKING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\bBREAKING\b|(?i-u:\bbreaking[ -]change)"));
    with_headings_joined(answer).lines().filter(|line| is_affirmed(&BREAKING, line)).map(str::to_owned).collect()
}

/// Whether the words stand in the text other than as in "no breaking changes".
pub fn is_affirmed(words: &Regex, text: &str) -> bool {
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)(?:\b(?:no|not|non|never|nothing|without)|n't)[ -](?:(?:an?|any|known|is|should|will) )?$")
    });
    words.find_iter(text).any(|found| !DENIAL.is_match(&text[..found.start()]))
}

/// Puts a heading such as "Breaking changes:" before each item under it, and drops one that has nothing to say.
pub fn with_headings_joined(text: &str) -> String {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)[*_`]*(?-u:\b)(?<name>breaking(?:[ -]changes?)?)[*_`]*(?:\s*$|(?<colon>\s*[:?]|\s+[-–—]\s)[*_]*(?<rest>.*))",
        )
    });
    let is_empty = |words: &str| says_nothing(words) || matches!(&*fields::fold(words), "" | "no");
    let lines: Vec<_> = text.lines().collect();
    let mut joined = Vec::new();
    let mut next = 0;
    while let Some(&line) = lines.get(next) {
        next += 1;
        let Some(found) = HEADING.captures(line).filter(|_| is_affirmed(&HEADING, line)) else {
            joined.push(line.to_owned());
            continue;
        };
        let before = &line[..found.get_match().start()];
        let is_alone = !before.contains(char::is_alphabetic);
        let rest = found.name("rest").map_or("", |rest| rest.as_str().trim());
        let mut items = vec![rest.to_owned()];
        if rest.is_empty() {
            let has_colon = found.name("colon").is_some();
            let (under, length) = if is_alone || has_colon { items_under(line, &lines[next..]) } else { (vec![], 0) };
            let is_only_a_heading = is_alone && (has_colon || markdown::loose_heading(line).is_some());
            if under.is_empty() && !is_only_a_heading {
                joined.push(line.to_owned());
                continue;
            }
            items = under;
            next += length;
        }
        items.retain(|item| !is_empty(item));
        let lead = if is_alone { "" } else { markdown::list_item(before).map_or(before, |item| item.text) };
        if items.is_empty() {
            joined.push(lead.to_owned());
        } else if rest.is_empty() {
            joined.extend(items.iter().map(|item| format!("- {lead}{}: {item}", &found["name"])));
            joined.push(String::new());
        } else {
            joined.push(line.to_owned());
        }
    }
    joined.join("\n")
}

/// The list or the paragraph with which `lines` begin, and how many of them it takes.
fn items_under(heading: &str, lines: &[&str]) -> (Vec<String>, usize) {
    let mut items: Vec<String> = Vec::new();
    let mut length = 0;
    for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let item = markdown::list_item(line);
        let is_beside = markdown::list_item(heading).is_some() && markdown::indent(line) <= markdown::indent(heading);
        let is_a_new_part = markdown::loose_heading(line).is_some() || !fields::sections(line, &LABELS).is_empty();
        let is_a_new_paragraph = item.is_none() && index > length && !items.is_empty();
        if is_beside || is_a_new_part || is_a_new_paragraph {
            break;
        }
        match (item, items.last_mut()) {
            (Some(item), _) => items.push(item.text.trim().to_owned()),
            (None, Some(last)) => last.extend([" ", line.trim()]),
            (None, None) => items.push(line.trim().to_owned()),
        }
        length = index + 1;
    }
    (items, length)
}
