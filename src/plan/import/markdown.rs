//! Headings and tick boxes in Markdown. What stands in a code fence or a comment is neither.

use std::sync::LazyLock;

use regex::Regex;

use super::{Document, fault};
use crate::plan::fields::{self, Fences};
use crate::plan::written_scope::scope_patterns;
use crate::sys::error::Result;
use crate::text::{self, pattern};

static BOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[\s>]*(?:[-*+•–]|[0-9]{1,9}[.)])?\s*\[\s*([xX~/>!?✓✔-]?)\s*\](\\?\*(?:\s|$))?\s*([^(\[:\s].*|[(\[].*|)$")
});
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ {0,3}(#{1,6})\s+(.*)"));
static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+•]|[0-9]{1,3}[.)])\s"));

pub struct TickBox {
    pub line: usize,
    pub indent: usize,
    /// What stands between the brackets; a space for nothing.
    pub mark: char,
    pub is_starred: bool,
    pub text: String,
    /// The lines that are indented below it, up to the next box.
    pub details: Vec<String>,
}

impl TickBox {
    pub fn is_ticked(&self) -> bool {
        matches!(self.mark, 'x' | 'X' | '✓' | '✔')
    }
}

pub enum Block {
    Heading { line: usize, level: usize, text: String },
    Box(TickBox),
    Text { line: usize, text: String },
}

#[derive(Default)]
pub struct Outline {
    pub blocks: Vec<Block>,
    /// The lines of boxes inside fences and comments.
    hidden: Vec<usize>,
}

impl Outline {
    pub fn boxes(&self) -> impl Iterator<Item = &TickBox> {
        self.blocks.iter().filter_map(|block| if let Block::Box(found) = block { Some(found) } else { None })
    }

    pub fn notice(&self, document: &Document) -> Option<String> {
        let lines = text::some_of(&self.hidden, 8);
        (!lines.is_empty())
            .then(|| format!("{}: boxes in code fences and comments are not tasks (line {lines})", document.name))
    }
}

pub fn is_bullet(line: &str) -> bool {
    BULLET.is_match(line)
}

pub fn outline(document: &Document) -> Result<Outline> {
    let mut outline = Outline::default();
    let mut fences = Fences::default();
    let mut in_comment = false;
    let mut opened_at = 0;
    let mut follows_box = false;
    for (line, raw) in (1..).zip(document.text.lines()) {
        if !fences.is_open() && !in_comment {
            opened_at = line;
        }
        let is_code = !in_comment && fences.hold(raw);
        let visible = if is_code { raw.to_owned() } else { without_comments(raw, &mut in_comment) };
        let visible = visible.trim_end();
        if (is_code || visible.is_empty()) && tick_box(line, raw.trim_start().trim_start_matches("<!--")).is_some() {
            outline.hidden.push(line);
        }
        let found = if is_code { None } else { tick_box(line, visible) };
        let continues = std::mem::replace(&mut follows_box, found.is_some()) && !is_code && !is_bullet(visible);
        match (found, HEADING.captures(visible).filter(|_| !is_code), outline.blocks.last_mut()) {
            (Some(found), ..) => outline.blocks.push(Block::Box(found)),
            (_, Some(heading), _) => {
                outline.blocks.push(Block::Heading { line, level: heading[1].len(), text: heading[2].to_owned() });
            }
            (.., Some(Block::Box(above))) if indent_of(visible) > above.indent => {
                follows_box = continues && !visible.contains(": ");
                if follows_box {
                    above.text = format!("{} {}", above.text, visible.trim()).trim_start().to_owned();
                } else {
                    let depth = indent_of(visible).saturating_sub(above.indent + 2);
                    above.details.push(" ".repeat(if is_bullet(visible) { 0 } else { depth }) + visible.trim_start());
                }
            }
            (.., Some(Block::Box(_))) if visible.is_empty() => {}
            _ => outline.blocks.push(Block::Text { line, text: visible.to_owned() }),
        }
    }
    if (fences.is_open() || in_comment) && outline.hidden.last().is_some_and(|line| *line >= opened_at) {
        let cause = "this code fence or comment is never closed, and hides the tasks below it";
        return Err(fault(&document.place(opened_at), cause, "close it"));
    }
    Ok(outline)
}

fn tick_box(line: usize, text: &str) -> Option<TickBox> {
    let found = BOX.captures(text)?;
    let rest = found.get(3)?;
    let is_link = text[..rest.start()].ends_with(']') && rest.as_str().starts_with(['(', '[']);
    (!is_link).then(|| TickBox {
        line,
        indent: indent_of(text),
        mark: found[1].chars().next().unwrap_or(' '),
        is_starred: found.get(2).is_some(),
        text: rest.as_str().trim().to_owned(),
        details: Vec::new(),
    })
}

fn indent_of(line: &str) -> usize {
    line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

/// Only a comment that opens its line can go on over further lines, so `<!--` in a sentence is text.
fn without_comments(line: &str, in_comment: &mut bool) -> String {
    static INLINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(`[^`]*`)|<!--.*?-->"));
    let rest = if *in_comment || line.trim_start().starts_with("<!--") {
        let after = line.split_once("-->").map(|(_, after)| after);
        *in_comment = after.is_none();
        after.unwrap_or_default()
    } else {
        line
    };
    INLINE.replace_all(rest, "$1").into_owned()
}

/// The text under each heading of the given level or above, without comments. The first has no heading.
pub fn sections(source: &str, deepest: usize) -> Vec<(String, String)> {
    let mut sections = vec![(String::new(), String::new())];
    let mut fences = Fences::default();
    let mut in_comment = false;
    for raw in source.lines() {
        let is_code = !in_comment && fences.hold(raw);
        let line = if is_code { raw.to_owned() } else { without_comments(raw, &mut in_comment) };
        match (HEADING.captures(&line).filter(|found| !is_code && found[1].len() <= deepest), sections.last_mut()) {
            (Some(heading), _) => sections.push((heading[2].trim().to_owned(), String::new())),
            (None, Some((_, body))) => body.extend([line.trim_end(), "\n"]),
            (None, None) => {}
        }
    }
    sections.into_iter().map(|(heading, body)| (heading, body.trim().to_owned())).collect()
}

/// The items of a list of criteria, without their boxes and numbers.
pub fn criteria(source: &str) -> Vec<String> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^#[0-9]+ "));
    let is_item = |item: &String| item.contains(char::is_alphanumeric);
    fields::items(source).iter().map(|item| NUMBER.replace(item, "").into_owned()).filter(is_item).collect()
}

pub fn is_criteria_heading(heading: &str) -> bool {
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:(?:objectives? (?:&|and) )?(?:acceptance|success) criteria|definition of done|done when)")
    });
    NAMES.is_match(heading)
}

/// The criteria under a heading such as "Acceptance Criteria".
pub fn criteria_within(source: &str) -> Vec<String> {
    let sections = sections(source, 6).into_iter();
    sections.filter(|(heading, _)| is_criteria_heading(heading)).flat_map(|(_, body)| criteria(&body)).collect()
}

/// The value of a line such as `- **Label**: value` or `_Label: value_`.
pub fn labelled<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let (head, value) = line.split_once(':')?;
    let name = head.trim_matches(|c: char| !c.is_alphanumeric());
    let mark = ["**", "_"].into_iter().find(|mark| head.matches(mark).count() % 2 == 1).unwrap_or_default();
    let value = value.strip_prefix(mark).or_else(|| value.trim_end().strip_suffix(mark)).unwrap_or(value);
    text::one_line(name).eq_ignore_ascii_case(label).then_some(value.trim())
}

/// The patterns that `Scope:` lines give, on the line or as bullets below it, and the other lines.
pub fn scope_within(details: &[String]) -> (Option<Vec<String>>, Vec<&str>) {
    let mut patterns = Vec::new();
    let mut rest = Vec::new();
    let mut lines = details.iter().peekable();
    while let Some(line) = lines.next() {
        let is_one_word = |line: &&String| {
            is_bullet(line) && line.split(" (").next().unwrap_or_default().split_whitespace().count() == 2
        };
        match labelled(line, "scope") {
            Some("") => {
                patterns.extend(std::iter::from_fn(|| lines.next_if(is_one_word)).flat_map(|line| scope_patterns(line)))
            }
            Some(scope) => patterns.extend(scope_patterns(scope)),
            None => rest.push(&**line),
        }
    }
    (Some(patterns).filter(|patterns| !patterns.is_empty()), rest)
}
