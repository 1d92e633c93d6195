//! Lines of Markdown that look like open tasks and that no importer took. A list that has any is never called finished.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{self, Block, Outline, TickBox, labelled};
use super::unboxed::Ids;
use super::{Document, List, progress};
use crate::text::pattern;

static ANY_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?i:task[ -]#?)?(T-?[0-9]+(?:-?[a-zA-Z])?|[0-9]+(?:\.[0-9]+)*)(?-u:\b)"));
static IDS: Ids = Ids { pattern: &ANY_ID, headings_group_boxes: true };

pub fn note(document: &Document, outline: &Outline, list: &mut List) {
    static OPEN_MARK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^[\s>#*+0-9.|-]*(?:\[ ?\]|\( \)|\[[^\w\s]\]\s|[☐⬜🔲□]|TODO\b\W+\w)|\|\s*(?:- )?(?:\[ \]|[☐⬜🔲□])")
    });
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:T-?[0-9]{2}|(?i:task)[ -]#?[0-9]|[0-9]+(?:\.[0-9]+)+\.?\s+\p{Lu})"));
    let known: HashSet<_> = outline.boxes().filter_map(|tick| id_of(&tick.text)).collect();
    let headings: HashSet<_> =
        outline.blocks.iter().filter(|block| matches!(block, Block::Heading { .. })).map(Block::line).collect();
    let mut empty = parts_without_tasks(&outline.blocks);
    // Numbered lines are mostly steps or notes, so they are named only where the list would be called finished.
    if outline.boxes().all(TickBox::is_ticked) {
        empty.extend(numbered_items(outline));
    }
    for (line, text) in &outline.prose {
        let opening = IDS.opening(text);
        if opening.as_ref().is_some_and(|(id, _)| known.contains(id)) && !empty.contains(line) {
            continue;
        }
        let is_numbered = opening.is_some_and(|(_, title)| NUMBERED.is_match(title)) && !headings.contains(line);
        let is_finished = progress::in_title(text.trim_start_matches(['#', '-', ' '])) == Some('x');
        if OPEN_MARK.is_match(text) || ((is_numbered || empty.contains(line)) && !is_finished) {
            list.unread(document.place(*line), text);
        }
    }
}

/// The lines that open as `1.` at the margin, outside notes and finished parts.
fn numbered_items(outline: &Outline) -> Vec<usize> {
    static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]{1,3}[.)] +\p{L}"));
    let is_item = |line: usize| outline.prose.iter().any(|(at, text)| *at == line && ITEM.is_match(text));
    let blocks = outline.blocks.iter().zip(markdown::places(&outline.blocks));
    let open = blocks
        .filter(|(block, place)| matches!(block, Block::Text { .. }) && !place.is_commentary && !place.is_finished);
    open.map(|(block, _)| block.line()).filter(|line| is_item(*line)).collect()
}

fn id_of(text: &str) -> Option<String> {
    IDS.opening(text).map(|(id, _)| id)
}

/// The lines of numbered headings, such as `Phase 3` or `2. Docs`, with neither a task nor a closed status below them.
fn parts_without_tasks(blocks: &[Block]) -> HashSet<usize> {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\W*(?:(?:phase|task|step)[ -]#?T?[0-9]|T-?[0-9]{2}|[0-9]+[.)])"));
    let known: HashSet<_> = blocks.iter().filter_map(|block| id_of(&block.as_box()?.text)).collect();
    let mut lines = HashSet::new();
    for (position, place) in markdown::places(blocks).iter().enumerate() {
        let Block::Heading { line, level, text } = &blocks[position] else { continue };
        if !PART.is_match(text) || place.is_commentary || id_of(text).is_some_and(|id| known.contains(&id)) {
            continue;
        }
        let is_inside = |block: &&Block| !matches!(block, Block::Heading { level: next, .. } if next <= level);
        let mut inside = blocks[position + 1..].iter().take_while(is_inside);
        let accounts_for_it = |block: &Block| match block {
            Block::Box(_) => true,
            Block::Heading { text, .. } => id_of(text).is_some_and(|id| known.contains(&id)),
            Block::Text { text, .. } => labelled(text, "status").and_then(progress::of_status) == Some('x'),
        };
        if !inside.any(accounts_for_it) {
            lines.insert(*line);
        }
    }
    lines
}
