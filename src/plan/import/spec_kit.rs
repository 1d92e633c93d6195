//! spec-kit's `tasks.md`: one package for each phase, whose tasks are its criteria.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{Block, Outline, PHASE, TickBox, labelled};
use super::unboxed::Ids;
use super::{Document, Item, List, put_in_order};
use crate::text::pattern;

static TASK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[*_`\[]*(?:Task )?(T-?[0-9]+[a-zA-Z]?(?:\.[0-9]+)*)(?-u:\b)"));
pub static IDS: Ids = Ids { pattern: &TASK, headings_group_boxes: false };

#[derive(Default)]
struct Phase<'a> {
    line: usize,
    heading: &'a str,
    tasks: Vec<&'a TickBox>,
    paragraphs: Vec<String>,
}

pub fn is_task(text: &str) -> bool {
    TASK.is_match(text)
}

pub fn read(document: &Document, outline: &Outline) -> List {
    static STORY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)user stor|\bUS ?[0-9]"));
    let mut list = List { is_ordered: true, ..List::new("spec-kit", &document.name) };
    let (phases, others): (Vec<_>, Vec<_>) = phases(outline)
        .into_iter()
        .partition(|phase| phase.tasks.iter().any(|task| PHASE.is_match(phase.heading) || is_task(&task.text)));
    for stray in others.iter().flat_map(|section| &section.tasks) {
        list.skip_box(document, stray, "outside the phases");
    }
    let mut homes = HashMap::new();
    for phase in &phases {
        homes.extend(phase.tasks.iter().filter_map(|task| Some((task_id(task)?.to_uppercase(), id(phase)))));
    }
    let companions = document.companions(&["spec.md", "plan.md"]);
    for phase in &phases {
        let mut item = Item { read: companions.clone(), ..item(document, phase, &mut list) };
        for needed in phase.tasks.iter().flat_map(|task| named_dependencies(task)) {
            let home = homes.get(&needed.to_uppercase()).cloned().unwrap_or(needed);
            if home != item.id {
                item.rather_after.push(home);
            }
        }
        list.items.push(item);
    }
    let is_tagged = |phase: &Phase| phase.tasks.iter().all(|task| task.text.contains("[US"));
    let stories: Vec<_> = phases.iter().map(|phase| STORY.is_match(phase.heading) || is_tagged(phase)).collect();
    put_in_order(&mut list.items, &stories);
    list
}

fn phases(outline: &Outline) -> Vec<Phase<'_>> {
    let mut phases = Vec::new();
    let mut phase = Phase { line: 1, heading: "Tasks", ..Phase::default() };
    for block in &outline.blocks {
        match (block, phase.paragraphs.last_mut()) {
            (Block::Heading { line, level, text }, _) if *level <= 2 || PHASE.is_match(text) => {
                phases.push(std::mem::replace(&mut phase, Phase { line: *line, heading: text, ..Phase::default() }));
            }
            (Block::Text { text, .. }, Some(open)) if text.starts_with(|c: char| !"*-".contains(c)) => {
                *open = format!("{open} {text}").trim_start().to_owned();
            }
            (Block::Text { text, .. }, _) => phase.paragraphs.push(text.clone()),
            (Block::Box(task), _) => phase.tasks.push(task),
            (Block::Heading { .. }, _) => phase.paragraphs.push(String::new()),
        }
    }
    phases.push(phase);
    phases
}

fn id(phase: &Phase) -> String {
    PHASE.captures(phase.heading).map_or_else(|| phase.heading.to_owned(), |found| format!("Phase {}", &found[1]))
}

fn task_id(task: &TickBox) -> Option<&str> {
    Some(TASK.captures(&task.text)?.get(1)?.as_str())
}

fn item(document: &Document, phase: &Phase, list: &mut List) -> Item {
    let title = phase.heading.trim_end_matches(|c: char| c.is_whitespace() || c == '✅').to_owned();
    let mut item = Item { id: id(phase), title, place: document.place(phase.line), ..Item::default() };
    let is_left = |task: &TickBox| !task.is_ticked() && task.mark != '~';
    let is_open = phase.tasks.iter().any(|task| is_left(task));
    let mut ticked = Vec::new();
    for task in &phase.tasks {
        if task.mark == '~' {
            list.skip(task_id(task).unwrap_or(&item.id), &task.text, "marked as skipped");
        } else if is_open && task.is_ticked() {
            ticked.push(format!("- {}", task.text));
        } else {
            item.criteria.push(task.text.clone());
            item.note(task_id(task).unwrap_or("Details"), &task.details.join("\n"));
        }
    }
    item.finished = (!is_open).then(|| "done".to_owned());
    item.note("Ticked in the list", &ticked.join("\n"));
    let mut notes = Vec::new();
    for paragraph in phase.paragraphs.iter().filter(|paragraph| paragraph.contains(char::is_alphanumeric)) {
        let field = |labels: [&str; 2]| labels.into_iter().find_map(|label| labelled(paragraph, label));
        match (field(["goal", "purpose"]), field(["independent test", "checkpoint"])) {
            (Some(goal), _) if item.goal.is_empty() => item.goal = goal.to_owned(),
            (_, Some(criterion)) => item.criteria.push(criterion.to_owned()),
            _ => notes.push(&**paragraph),
        }
    }
    item.note("Notes", &notes.join("\n"));
    item
}

fn named_dependencies(task: &TickBox) -> Vec<String> {
    static CLAUSE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bdepends on:?([^)]*)"));
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bT-?[0-9]+[a-zA-Z]?(?:\.[0-9]+)*\b"));
    let inline = CLAUSE.find_iter(&task.text).map(|clause| clause.as_str());
    let labels = ["depends on", "depends", "dependencies"];
    let below = task.details.iter().filter_map(|line| labels.iter().find_map(|label| labelled(line, label)));
    inline.chain(below).flat_map(|clause| ID.find_iter(clause)).map(|id| id.as_str().to_owned()).collect()
}
