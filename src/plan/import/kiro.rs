//! Kiro's `tasks.md`: one package for each task that has no subtasks, since those are what its waves name.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::markdown::{self, Block, Outline, TickBox, labelled};
use super::value::{entries, words};
use super::{Document, Item, List, fault, put_in_order};
use crate::sys::error::Result;
use crate::text::{self, pattern};

static TASK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(\*\*)?([0-9]+(?:\.[0-9]+)+\.?|[0-9]+\.)\s+(.+)"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+)*"));

struct Task<'a> {
    number: &'a str,
    title: String,
    tick: &'a TickBox,
    details: Vec<String>,
}

pub fn is_task(text: &str) -> bool {
    TASK.is_match(text)
}

pub fn read(document: &Document, outline: &Outline) -> Result<List> {
    let mut list = List { is_ordered: true, ..List::new("Kiro", &document.name) };
    let tasks = tasks(document, outline, &mut list);
    let by_number: HashMap<_, _> = tasks.iter().map(|task| (task.number, task)).collect();
    note_unboxed(document, outline, &by_number, &mut list);
    let mut leaves_of: HashMap<&str, Vec<String>> = HashMap::new();
    let parents: HashSet<_> = tasks.iter().flat_map(|task| ancestors(task.number)).collect();
    let leaves: Vec<_> = tasks.iter().filter(|task| !parents.contains(task.number)).collect();
    for leaf in &leaves {
        ancestors(leaf.number).for_each(|parent| leaves_of.entry(parent).or_default().push(leaf.number.to_owned()));
    }
    let expand = |number: &str| leaves_of.get(number).cloned().unwrap_or_else(|| vec![number.to_owned()]);

    let requirements = document.beside("requirements.md")?.map(|file| requirements(&file.text)).unwrap_or_default();
    let companions = document.companions(&["requirements.md", "bugfix.md", "design.md"]);
    for leaf in &leaves {
        let mut item = Item { read: companions.clone(), ..item(document, leaf, &requirements) };
        let family: Vec<_> = ancestors(leaf.number).filter_map(|number| by_number.get(number)).collect();
        for parent in &family {
            item.note(
                &format!("Part of task {}", parent.number),
                &[&*parent.title, &parent.details.join("\n")].join("\n"),
            );
        }
        for task in family.into_iter().chain([leaf]) {
            let named = task.details.iter().filter_map(|line| labelled(line, "depends"));
            item.after.extend(named.flat_map(|ids| NUMBER.find_iter(ids)).flat_map(|id| expand(id.as_str())));
        }
        list.items.push(item);
    }
    match waves(document)? {
        Some(waves) => {
            let waves: Vec<Vec<_>> = waves.iter().map(|wave| wave.iter().flat_map(|id| expand(id)).collect()).collect();
            follow_waves(&mut list.items, &waves);
        }
        None => {
            let is_parallel: Vec<_> = leaves.iter().map(|leaf| leaf.tick.text.contains("(P)")).collect();
            put_in_order(&mut list.items, &is_parallel);
        }
    }
    Ok(list)
}

/// A line such as `4. Write the docs` among the tasks, whose number no task has.
fn note_unboxed(document: &Document, outline: &Outline, known: &HashMap<&str, &Task>, list: &mut List) {
    for (block, place) in outline.blocks.iter().zip(markdown::places(&outline.blocks)) {
        let Block::Text { line, text, is_code: false } = block else { continue };
        let Some(found) = TASK.captures(text.strip_prefix("- ").unwrap_or(text)) else { continue };
        if !place.is_commentary && !known.contains_key(found[2].trim_end_matches('.')) {
            list.unread(document.place(*line), text);
        }
    }
}

fn ancestors(number: &str) -> impl Iterator<Item = &str> {
    number.match_indices('.').map(|(end, _)| &number[..end])
}

/// A box without a number, or a bullet that is not indented, is a detail of the task above it.
fn tasks<'a>(document: &Document, outline: &'a Outline, list: &mut List) -> Vec<Task<'a>> {
    let mut tasks = Vec::<Task>::new();
    let mut is_below_task = false;
    for block in &outline.blocks {
        let above = if is_below_task { tasks.last_mut() } else { None };
        match (block, above) {
            (Block::Heading { .. }, _) => is_below_task = false,
            (Block::Box(tick), above) => match (TASK.captures(&tick.text), above) {
                (Some(found), _) => {
                    let number = found.get(2).map_or("", |number| number.as_str().trim_end_matches('.'));
                    let title = found[3].replace("(P)", "");
                    let title = if found.get(1).is_some() { title.replacen("**", "", 1) } else { title };
                    tasks.push(Task { number, title: text::one_line(&title), tick, details: tick.details.clone() });
                    is_below_task = true;
                }
                (None, Some(above)) if above.tick.is_ticked() && !tick.is_ticked() => {
                    list.skip_box(document, tick, "unnumbered, below a finished task")
                }
                (None, Some(above)) => {
                    above.details.extend([format!("- {}", tick.text)].into_iter().chain(tick.details.clone()))
                }
                (None, None) => list.skip_box(document, tick, "outside the numbered tasks"),
            },
            (Block::Text { text, .. }, Some(above)) if markdown::is_bullet(text) => {
                above.details.push(text.trim().to_owned())
            }
            (Block::Text { .. }, _) => {}
        }
    }
    tasks
}

fn item(document: &Document, task: &Task, requirements: &HashMap<String, String>) -> Item {
    static CHECKPOINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:final )?checkpoint\s*(?:$|[-–—:])"));
    // Kiro has no such field, so here the word may open prose.
    let are_paths = |patterns: &[String]| {
        patterns.iter().all(|path| !path.contains(' ')) && patterns.iter().any(|path| path.contains(['/', '*', '.']))
    };
    let (scope, details) = match markdown::scope_within(&task.details) {
        (Some(patterns), rest) if are_paths(&patterns) => (Some(patterns), rest),
        _ => (None, task.details.iter().map(String::as_str).collect()),
    };
    let mut item = Item {
        id: task.number.to_owned(),
        title: task.title.clone(),
        place: document.place(task.tick.line),
        finished: task.tick.is_ticked().then(|| "done".to_owned()),
        scope: scope.or_else(|| CHECKPOINT.is_match(&task.title).then(Vec::new)),
        ..Item::default()
    };
    if task.tick.is_starred {
        item.evidence.push("The list marks this task as optional.".to_owned());
    }
    for detail in markdown::criteria(&details.join("\n")) {
        if let Some(cited) = labelled(&detail, "requirements").or_else(|| labelled(&detail, "validates")) {
            item.criteria.extend(NUMBER.find_iter(cited).filter_map(|id| requirements.get(id.as_str())).cloned());
            item.note("Requirements", cited);
        } else if let Some(components) = labelled(&detail, "boundary") {
            item.boundaries = format!("Stay within: {components}");
        } else if labelled(&detail, "depends").is_none() {
            item.criteria.push(detail);
        }
    }
    item
}

/// The acceptance criteria of `requirements.md`, by numbers such as `2.3`.
fn requirements(source: &str) -> HashMap<String, String> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^requirement\s+([0-9]+)"));
    static CRITERION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([0-9]+)\.\s+(.+(?:\n[ \t]+.+)*)"));
    let mut found = HashMap::new();
    for (heading, body) in markdown::sections(source, 3) {
        let Some(requirement) = HEADING.captures(&heading) else { continue };
        let criteria = CRITERION.captures_iter(&body);
        found.extend(criteria.map(|one| (format!("{}.{}", &requirement[1], &one[1]), one[2].to_owned())));
    }
    found
}

fn waves(document: &Document) -> Result<Option<Vec<Vec<String>>>> {
    static START: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^\s*(\{\s*["“]waves["”])"#));
    let Some(start) = START.captures(&document.text).and_then(|found| found.get(1)).map(|brace| brace.start()) else {
        return Ok(None);
    };
    let graph = serde_json::Deserializer::from_str(&document.text[start..]).into_iter::<Value>().next().transpose();
    let graph = graph.map_err(|error| {
        let place = document.place(text::line_at(&document.text, start) + error.line().saturating_sub(1));
        fault(&place, "the dependency graph is not JSON", "correct it, with straight quotes, or remove it")
    })?;
    Ok(graph.map(|graph| entries(&graph["waves"]).iter().map(|wave| words(&wave["tasks"])).collect()))
}

/// A task that no wave names follows all that stands between it and the last such task.
fn follow_waves(items: &mut [Item], waves: &[Vec<String>]) {
    let waves: Vec<_> = waves.iter().filter(|wave| !wave.is_empty()).collect();
    let wave_of: HashMap<_, _> =
        waves.iter().enumerate().flat_map(|(n, wave)| wave.iter().map(move |id| (id, n))).collect();
    let mut above = Vec::new();
    for item in items {
        match wave_of.get(&item.id) {
            Some(0) => {}
            Some(wave) => item.rather_after.extend(waves[wave - 1].iter().cloned()),
            None => item.rather_after.append(&mut above),
        }
        above.push(item.id.clone());
    }
}
