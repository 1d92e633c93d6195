//! Tasks that have an id but no box: headings, table rows and bare lines. Each becomes a box of the outline.
//!
//! Lists repeat their ids in notes on order and progress, so an id is a task only where it is written most like one.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{self, Block, Outline, Place, TickBox, labelled};
use super::progress;
use crate::text::pattern;

/// How a format numbers its tasks.
pub struct Ids {
    /// Matches at the start of a task's text. Its first group is the id.
    pub pattern: &'static LazyLock<Regex>,
    /// Whether boxes below a heading are the tasks, and not the steps of the heading's task.
    pub headings_group_boxes: bool,
}

/// From the surest to the least sure.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Box,
    Heading,
    Row,
    Line,
}

struct Candidate {
    id: String,
    form: Form,
    /// The blocks that it is made of.
    blocks: std::ops::Range<usize>,
    text: String,
    mark: Option<char>,
    details: Vec<String>,
}

/// Returns how many tasks it found.
pub fn promote(outline: &mut Outline, ids: &Ids) -> usize {
    let places = markdown::places(&outline.blocks);
    let mut candidates = candidates(&outline.blocks, ids);
    let trackers = take_trackers(&mut candidates, &outline.blocks, &places);
    let mut surest: HashMap<&str, Form> = HashMap::new();
    let mut reported: HashMap<&str, char> = HashMap::new();
    for found in &candidates {
        if found.form == Form::Box || !places[found.blocks.start].is_commentary {
            surest.entry(&found.id).and_modify(|form| *form = found.form.min(*form)).or_insert(found.form);
        }
        if let (Form::Row, Some(mark)) = (found.form, found.mark) {
            reported.insert(&found.id, mark);
        }
    }

    let mut seen = HashSet::new();
    let mut tasks = HashMap::new();
    for found in candidates.iter().filter(|found| found.form != Form::Box) {
        let place = &places[found.blocks.start];
        if place.is_commentary || surest.get(&*found.id) != Some(&found.form) {
            continue;
        }
        // Some lists count from one in each phase.
        let is_new = seen.insert((&found.id, None));
        let is_new_in_phase = place.phase.is_some() && seen.insert((&found.id, place.phase));
        if is_new || is_new_in_phase {
            let mark = found.mark.or(reported.get(&*found.id).copied()).or(place.is_finished.then_some('x'));
            tasks.insert(found.blocks.start, (found, mark.unwrap_or(' ')));
        }
    }

    let mut next = 0;
    let mut read = HashSet::new();
    for (position, block) in std::mem::take(&mut outline.blocks).into_iter().enumerate() {
        if let Some((found, mark)) = tasks.get(&position) {
            next = found.blocks.end;
            read.insert(block.line());
            outline.blocks.push(Block::Box(TickBox {
                line: block.line(),
                indent: 0,
                mark: *mark,
                is_starred: false,
                text: found.text.clone(),
                details: found.details.clone(),
            }));
        } else if position >= next && !trackers.contains(&position) {
            outline.blocks.push(block);
        }
    }
    outline.prose.retain(|(line, _)| !read.contains(line));
    read.len()
}

/// Some lists describe each task under a heading in its phase, and tick it in an index elsewhere.
///
/// Gives each such heading the mark of its box, and returns the positions of those boxes.
fn take_trackers(candidates: &mut Vec<Candidate>, blocks: &[Block], places: &[Place]) -> HashSet<usize> {
    let in_phase = |found: &Candidate| places[found.blocks.start].phase.is_some();
    let is_description =
        |found: &Candidate| found.form == Form::Heading && in_phase(found) && !places[found.blocks.start].is_commentary;
    let described: HashSet<_> = candidates.iter().filter(|it| is_description(it)).map(|it| it.id.clone()).collect();
    let is_tracker =
        |found: &mut Candidate| found.form == Form::Box && !in_phase(found) && described.contains(&found.id);
    let trackers: Vec<_> = candidates.extract_if(.., is_tracker).collect();
    let boxes: HashMap<_, _> = trackers.iter().map(|found| (&found.id, &blocks[found.blocks.start])).collect();
    for found in candidates {
        if let Some(tick) = boxes.get(&found.id).and_then(|block| block.as_box()) {
            found.mark = Some(tick.mark);
        }
    }
    trackers.iter().map(|found| found.blocks.start).collect()
}

fn candidates(blocks: &[Block], ids: &Ids) -> Vec<Candidate> {
    let mut found = Vec::new();
    let mut header = Vec::new();
    for (position, block) in blocks.iter().enumerate() {
        let is_row = matches!(block, Block::Text { text, is_code: false, .. } if text.trim_start().starts_with('|'));
        if !is_row {
            header.clear();
        }
        found.extend(match block {
            Block::Box(tick) => ids.titled(&tick.text, Form::Box, position),
            Block::Heading { level, text, .. } => heading(blocks, position, *level, text, ids),
            Block::Text { is_code: true, .. } => None,
            Block::Text { text, .. } if is_row => {
                if header.is_empty() {
                    header = cells(text);
                }
                row(&header, &cells(text), position, ids)
            }
            Block::Text { text, .. } => line(blocks, position, text, ids),
        });
    }
    found
}

impl Ids {
    /// The id that opens a text, after any bullet, mark or emphasis, and the text from there on.
    pub fn opening<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        static LEAD: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:\[[^\]0-9]{0,12}\]|[0-9]{1,3}[.)]\s|[^\p{L}\p{N}])*"));
        let rest = &text[LEAD.find(text)?.end()..];
        Some((self.pattern.captures(rest)?[1].to_uppercase(), rest))
    }

    fn titled(&self, text: &str, form: Form, position: usize) -> Option<Candidate> {
        let (id, title) = self.opening(text)?;
        let lead = &text[..text.len() - title.len()];
        let opens_bold = lead.matches("**").count() % 2 == 1;
        Some(Candidate {
            id,
            form,
            blocks: position..position + 1,
            text: if opens_bold { title.replacen("**", "", 1) } else { title.to_owned() },
            mark: progress::of_status(lead).or_else(|| progress::in_title(text.trim_start_matches(['-', ' ']))),
            details: Vec::new(),
        })
    }
}

fn heading(blocks: &[Block], position: usize, level: usize, text: &str, ids: &Ids) -> Option<Candidate> {
    let mut task = ids.titled(text, Form::Heading, position)?;
    let mut steps = Vec::new();
    for block in &blocks[position + 1..] {
        match block {
            Block::Heading { level: inner, .. } if *inner <= level => break,
            Block::Heading { text, .. } if ids.opening(text).is_some() => return None,
            Block::Box(_) if ids.headings_group_boxes => return None,
            Block::Box(tick) if ids.opening(&tick.text).is_some() => break,
            Block::Box(tick) => {
                steps.push(tick.is_ticked());
                task.details.push(format!("- [{}] {}", tick.mark, tick.text));
                task.details.extend(tick.details.iter().map(|line| format!("  {line}")));
            }
            Block::Heading { text, .. } => task.details.push(format!("{text}:")),
            Block::Text { text, is_code, .. } => {
                if let Some(status) = labelled(text, "status").filter(|_| !is_code) {
                    task.mark = task.mark.or(progress::of_status(status));
                }
                if *is_code || text != "---" {
                    task.details.push(text.clone());
                }
            }
        }
        task.blocks.end += 1;
    }
    if task.mark.is_none() && !steps.is_empty() {
        task.mark = Some(if steps.contains(&false) { ' ' } else { 'x' });
    }
    Some(task)
}

fn line(blocks: &[Block], position: usize, text: &str, ids: &Ids) -> Option<Candidate> {
    static REMARK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^\W*(?:$|T-?[0-9]|(?:and|or|blocks|before|after|depends|requires|must|can|is|are|was|has|then)\s)")
    });
    let mut task = ids.titled(text, Form::Line, position)?;
    if REMARK.is_match(&task.text[ids.pattern.find(&task.text)?.end()..]) {
        return None;
    }
    let depth = crate::text::markdown::indent(text);
    for block in &blocks[position + 1..] {
        let Block::Text { text: below, .. } = block else { break };
        let is_deeper = crate::text::markdown::indent(below) > depth;
        let belongs = is_deeper || (markdown::is_bullet(below) && !markdown::is_bullet(text));
        if !belongs || ids.opening(below).is_some() {
            break;
        }
        if let Some(status) = labelled(below, "status") {
            task.mark = task.mark.or(progress::of_status(status));
        }
        task.details.push(below.trim().to_owned());
        task.blocks.end += 1;
    }
    Some(task)
}

fn cells(row: &str) -> Vec<String> {
    let row = row.trim().replace("\\|", "\0");
    let inner = row.strip_prefix('|').unwrap_or(&row);
    inner.split_terminator('|').map(|cell| cell.trim().replace('\0', "|")).collect()
}

fn row(header: &[String], cells: &[String], position: usize, ids: &Ids) -> Option<Candidate> {
    static TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(?:task|title|name|description|summary)\W*$"));
    static STATUS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\W*$|stat(?:us|e|ut)|done|complete|progress|durum|estado|状态|狀態|状態"));
    let name = |column: usize| header.get(column).map_or("", String::as_str);
    // An id further right names another task, as under "Depends on".
    let own = cells.iter().position(|cell| ids.opening(cell).is_some())?;
    if cells[..own].iter().any(|cell| cell.chars().count() > 12) {
        return None;
    }
    let mut task = ids.titled(&cells[own], Form::Row, position)?;
    let mut others: Vec<_> = (0..cells.len()).filter(|column| *column != own && !cells[*column].is_empty()).collect();
    if task.text.split_whitespace().all(|word| word.starts_with('[') || ids.opening(word).is_some()) {
        let longest = others.iter().copied().max_by_key(|column| cells[*column].len());
        let title = others.iter().copied().find(|column| TITLE.is_match(name(*column))).or(longest)?;
        task.text = format!("{} {}", task.text, cells[title]);
        task.mark = task.mark.or(progress::in_title(&cells[title]));
        others.retain(|column| *column != title);
    }
    for column in others {
        // A tick under "Parallel" says nothing of progress.
        if STATUS.is_match(name(column)) {
            task.mark = progress::of_status(&cells[column]).or(task.mark);
        }
        if cells[column].contains(char::is_alphanumeric) {
            task.details.push(format!("{}: {}", name(column), cells[column]));
        }
    }
    Some(task)
}
