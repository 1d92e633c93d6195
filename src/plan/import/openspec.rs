//! OpenSpec: one package for each change, whose open tasks are its criteria.
//!
//! The sections of a change are no packages, since those such as "Validation" change no file and could not be sealed.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{self, Block, Outline};
use super::unboxed::{self, Ids};
use super::{Document, Item, List, name_of, unread};
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::pattern;

const FORMAT: &str = "OpenSpec";
const DEEPEST_SPEC: usize = 4;

static TASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^((?i:task) [0-9]+(?:\.[0-9]+)*|T-?[0-9]+[a-z]?|[0-9]+(?:\.[0-9]+)+)(?:[\s*:)]|\.\s|$)")
});
static IDS: Ids = Ids { pattern: &TASK, headings_group_boxes: true };

fn is_archived(change: &Path) -> bool {
    change.parent().is_some_and(|folder| folder.ends_with("openspec/changes/archive"))
}

fn is_change(folder: &Path) -> bool {
    let is_listed = folder.parent().is_some_and(|folder| folder.ends_with("openspec/changes"));
    is_archived(folder) || (is_listed && !folder.ends_with("archive"))
}

/// The change that a file is a part of.
pub fn read_around(document: &Document) -> Result<Option<List>> {
    let is_part = |path: &&Path| ["tasks.md", "proposal.md", "design.md", "spec.md"].iter().any(|n| path.ends_with(n));
    let path = document.path.as_deref().filter(is_part);
    match path.and_then(|path| path.ancestors().skip(1).find(|folder| is_change(folder))) {
        Some(change) => read(change, document.root),
        None => Ok(None),
    }
}

/// `None` if the folder is no change.
pub fn read(change: &Path, root: &Path) -> Result<Option<List>> {
    if !is_change(change) || !change.is_dir() {
        return Ok(None);
    }
    let id = change.file_name().unwrap_or_default().to_string_lossy();
    let mut list = List::new(FORMAT, &name_of(&change.join("tasks.md"), root));
    if is_archived(change) {
        list.skip(&id, "", "archived");
        return Ok(Some(list));
    }
    let proposal = Document::open(&change.join("proposal.md"), root)?;
    let Some(tasks) = Document::open(&change.join("tasks.md"), root)? else {
        list.unread(name_of(change, root), "a change with no tasks.md");
        return Ok(proposal.map(|_| list));
    };
    let mut outline = markdown::outline(&tasks)?;
    unboxed::promote(&mut outline, &IDS);
    unread::note(&tasks, &outline, &mut list);
    list.notices.extend(outline.notices(&tasks));
    if outline.boxes().next().is_none() {
        list.unread(tasks.place(1), "no line of this file has a box or a task's number");
        return Ok(Some(list));
    }

    let mut item = Item {
        title: id.to_string(),
        id: id.into_owned(),
        place: tasks.place(1),
        read: tasks.companions(&["proposal.md", "design.md"]),
        boundaries: "Do not archive the change.".to_owned(),
        ..Item::default()
    };
    let deltas = deltas(&change.join("specs"), DEEPEST_SPEC);
    item.read.extend(deltas.iter().filter(|path| path.starts_with(root)).map(|path| name_of(path, root)));
    if let Some(proposal) = proposal {
        add_proposal(&mut item, &proposal.text);
    }
    add_tasks(&mut item, &outline);
    list.items.push(item);
    Ok(Some(list))
}

fn deltas(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in files::children(folder).into_iter().filter(|path| !files::leaves_checkout(path)) {
        if path.is_dir() && depth > 0 {
            found.extend(deltas(&path, depth - 1));
        } else if path.extension().is_some_and(|end| end == "md") {
            found.push(path);
        }
    }
    found
}

fn add_proposal(item: &mut Item, proposal: &str) {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:change proposal|proposal|change)\s*(?::|$)"));
    if let Some((heading, _)) = markdown::sections(proposal, 1).get(1) {
        let title = PREFIX.replace(heading, "");
        if !title.trim().is_empty() && !title.eq_ignore_ascii_case("why") {
            title.trim().clone_into(&mut item.title);
        }
    }
    let mut goal = Vec::new();
    for (heading, text) in markdown::sections(proposal, 2) {
        match &*heading.to_lowercase() {
            "why" | "summary" | "what changes" => goal.push(text),
            "non-goals" | "out of scope" => item.boundaries += &format!("\n{heading}:\n{text}"),
            _ => {}
        }
    }
    item.goal = goal.join("\n\n");
}

fn add_tasks(item: &mut Item, outline: &Outline) {
    let is_open = outline.boxes().any(|task| !task.is_ticked());
    let mut heading = "";
    let mut ticked = Vec::new();
    for block in &outline.blocks {
        match block {
            Block::Heading { text, .. } => heading = text,
            Block::Box(task) if is_open && task.is_ticked() => ticked.push(format!("- {}", task.text)),
            Block::Box(task) => {
                let id = IDS.opening(&task.text).map(|(id, _)| id);
                // A step with no number may mean nothing without its heading.
                let stands_alone = id.is_some() || heading.is_empty();
                item.criteria.push(if stands_alone { task.text.clone() } else { format!("{heading}: {}", task.text) });
                item.note(id.as_deref().unwrap_or(&task.text), &task.details.join("\n"));
            }
            Block::Text { .. } => {}
        }
    }
    let notes = outline.blocks.iter().filter_map(|block| match block {
        Block::Text { text, .. } if !text.is_empty() => Some(&**text),
        _ => None,
    });
    item.note("Notes", &notes.collect::<Vec<_>>().join("\n"));
    item.note("Ticked in the list", &ticked.join("\n"));
    item.finished = (!is_open).then(|| "done".to_owned());
}
