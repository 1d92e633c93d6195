//! Headings and tick boxes in Markdown. What stands in a code fence or a comment is neither.

use std::sync::LazyLock;

use regex::Regex;

use super::{Document, fault};
use crate::plan::fields;
use crate::plan::written_scope::scope_patterns;
use crate::sys::error::Result;
use crate::text::markdown::{self, Heading, LineKind, indent};
use crate::text::{self, pattern};

static BOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[\s>]*(?:[-*+•–]|[0-9]{1,9}[.)])?\s*\[\s*([xX~/>!?✓✔-]?)\s*\](\\?\*(?:\s|$))?\s*([^(\[:\s].*|[(\[].*|)$")
});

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
    markdown::list_item(line).is_some()
}

pub fn outline(document: &Document) -> Result<Outline> {
    let mut outline = Outline::default();
    let lines: Vec<_> = document.text.lines().collect();
    let layout = markdown::fences_and_comments(&lines);
    let mut follows_box = false;
    for (line, (raw, kind)) in (1..).zip(lines.into_iter().zip(layout.kinds)) {
        let is_code = kind.is_code();
        let visible = markdown::without_comments(raw, kind);
        let visible = visible.trim_end();
        if (is_code || visible.is_empty()) && tick_box(line, raw.trim_start().trim_start_matches("<!--")).is_some() {
            outline.hidden.push(line);
        }
        let found = if is_code { None } else { tick_box(line, visible) };
        let continues = std::mem::replace(&mut follows_box, found.is_some()) && !is_code && !is_bullet(visible);
        match (found, heading(visible, kind), outline.blocks.last_mut()) {
            (Some(found), ..) => outline.blocks.push(Block::Box(found)),
            (_, Some(heading), _) => {
                outline.blocks.push(Block::Heading { line, level: heading.level, text: heading.title.to_owned() });
            }
            (.., Some(Block::Box(above))) if indent(visible) > above.indent => {
                follows_box = continues && !visible.contains(": ");
                if follows_box {
                    above.text = format!("{} {}", above.text, visible.trim()).trim_start().to_owned();
                } else {
                    let depth = indent(visible).saturating_sub(above.indent + 2);
                    above.details.push(" ".repeat(if is_bullet(visible) { 0 } else { depth }) + visible.trim_start());
                }
            }
            (.., Some(Block::Box(_))) if visible.is_empty() => {}
            _ => outline.blocks.push(Block::Text { line, text: visible.to_owned() }),
        }
    }
    if let Some(opened_at) = layout.unclosed.map(|index| index + 1)
        && outline.hidden.last().is_some_and(|line| *line >= opened_at)
    {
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
        indent: indent(text),
        mark: found[1].chars().next().unwrap_or(' '),
        is_starred: found.get(2).is_some(),
        text: rest.as_str().trim().to_owned(),
        details: Vec::new(),
    })
}

fn heading(line: &str, kind: LineKind) -> Option<Heading<'_>> {
    markdown::heading(line).filter(|heading| !kind.is_code() && !heading.title.is_empty())
}

/// The text under each heading of the given level or above, without comments. The first has no heading.
pub fn sections(source: &str, deepest: usize) -> Vec<(String, String)> {
    let mut sections = vec![(String::new(), String::new())];
    let lines: Vec<_> = source.lines().collect();
    for (raw, kind) in lines.iter().zip(markdown::fences_and_comments(&lines).kinds) {
        let line = markdown::without_comments(raw, kind);
        match (heading(&line, kind).filter(|heading| heading.level <= deepest), sections.last_mut()) {
            (Some(heading), _) => sections.push((heading.title.to_owned(), String::new())),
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
