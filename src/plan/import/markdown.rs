//! Headings and tick boxes in Markdown. What stands in a code fence or a comment is neither.

use std::sync::LazyLock;

use regex::Regex;

use super::{Document, fault, progress};
use crate::plan::written_scope::scope_patterns;
use crate::plan::{bilingual, fields};
use crate::sys::error::Result;
use crate::text::markdown::{self, Heading, LineKind, indent};
use crate::text::{self, pattern};

static BOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[\s>]*(?:[-*+•–]|[0-9]{1,9}[.)])?\s*\[\s*([xX~/>!?✓✔-]?)\s*\](\\?\*(?:\s|$))?\s*([^(\[:\s].*|[(\[].*|)$")
});

/// After a bullet, any one sign or a word for a status makes a box too. `[P]` and `[1]` do not.
static ODD_BOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[\s>]*(?:[-*+•–]|[0-9]{1,9}[.)])\s*\[\s*([^\w\s\]]\x{fe0f}?|[oO_]|(?i:to ?do|wip|doing|in.progress|blocked|pending|done))\s*\]\s+(.+)$",
    )
});
pub static PHASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*phase\s+([0-9]+(?:\.[0-9]+)*[a-z]?|[a-z])\b"));

const KNOWN_MARKS: &str = " xX~/>!?✓✔-";
/// The labels that also have a brief's name and a Turkish one.
const OTHER_NAMES: [[&str; 3]; 3] =
    [["scope", "write scope", "yazma kapsamı"], ["done when", "done when", "bitti kriteri"], ["goal", "goal", "hedef"]];

#[derive(Clone)]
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

#[derive(Clone)]
pub enum Block {
    Heading { line: usize, level: usize, text: String },
    Box(TickBox),
    Text { line: usize, text: String, is_code: bool },
}

impl Block {
    pub fn line(&self) -> usize {
        match self {
            Self::Heading { line, .. } | Self::Text { line, .. } | Self::Box(TickBox { line, .. }) => *line,
        }
    }

    pub fn as_box(&self) -> Option<&TickBox> {
        if let Self::Box(found) = self { Some(found) } else { None }
    }
}

/// What the headings above a block say of it.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The line of its phase's heading.
    pub phase: Option<usize>,
    /// It stands under a heading such as "Dependencies", which talks about tasks.
    pub is_commentary: bool,
    pub is_finished: bool,
}

/// One for each block.
pub fn places(blocks: &[Block]) -> Vec<Place> {
    static COMMENTARY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)^[\W0-9]*(?:(?:task|phase|implementation|execution|progress) )?",
            r"(?:dependencies(?:$| [&a(])|dependency (?:graph|notes|order)|parallel(?:ization| ex| opp)|notes|summary",
            r"|strategy|execution (?:order|flow)|critical path|traceability)"
        ))
    });
    let mut open: Vec<(usize, Place)> = Vec::new();
    let mut places = Vec::new();
    for block in blocks {
        if let Block::Heading { line, level, text } = block {
            open.retain(|(outer, _)| outer < level);
            let mut place = open.last().map(|(_, place)| *place).unwrap_or_default();
            // Within a phase, "Dependencies" is as likely to be a group of tasks.
            place.is_commentary |= *level > 1 && place.phase.is_none() && COMMENTARY.is_match(text);
            place.is_finished = progress::in_title(text).map_or(place.is_finished, |mark| mark == 'x');
            if PHASE.is_match(text) {
                place.phase = Some(*line);
            }
            open.push((*level, place));
        }
        places.push(open.last().map(|(_, place)| *place).unwrap_or_default());
    }
    places
}

#[derive(Clone, Default)]
pub struct Outline {
    pub blocks: Vec<Block>,
    /// The lines that are neither code nor a task, with their numbers.
    pub prose: Vec<(usize, String)>,
    /// The lines of boxes inside fences and comments.
    hidden: Vec<usize>,
}

impl Outline {
    pub fn boxes(&self) -> impl Iterator<Item = &TickBox> {
        self.blocks.iter().filter_map(Block::as_box)
    }

    pub fn notices(&self, document: &Document) -> Vec<String> {
        let odd = self.boxes().filter(|found| !KNOWN_MARKS.contains(found.mark)).map(|found| found.line);
        let remarks = [
            ("boxes in code fences and comments are not tasks", text::some_of(&self.hidden, 8)),
            ("a box with an unknown mark counts as open", text::some_of(odd, 8)),
        ];
        let found = remarks.into_iter().filter(|(_, lines)| !lines.is_empty());
        found.map(|(remark, lines)| format!("{}: {remark} (line {lines})", document.name)).collect()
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
        if !is_code && found.is_none() && !visible.is_empty() {
            outline.prose.push((line, visible.to_owned()));
        }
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
            _ => outline.blocks.push(Block::Text { line, text: visible.to_owned(), is_code }),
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
    let Some(found) = BOX.captures(text) else { return odd_box(line, text) };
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

fn odd_box(line: usize, text: &str) -> Option<TickBox> {
    let found = ODD_BOX.captures(text)?;
    Some(TickBox {
        line,
        indent: indent(text),
        mark: progress::of_status(&found[1]).or(found[1].chars().next())?,
        is_starred: false,
        text: found[2].trim().to_owned(),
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
    (text::one_line(name).eq_ignore_ascii_case(label) || is_other_name(name, label)).then_some(value.trim())
}

fn is_other_name(name: &str, label: &str) -> bool {
    let Some(names) = OTHER_NAMES.iter().find(|names| names[0] == label) else { return false };
    let spellings = names.map(fields::fold);
    spellings.contains(&fields::fold(name)) || bilingual::position(name, &[spellings]).is_some()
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
