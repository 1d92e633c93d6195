//! Backlog.md's folder: one package for each task file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::markdown::labelled;
use super::value::{front_matter, has_front_keys, id_of, ids, prose, words};
use super::{Document, Item, List, is_closed, markdown, name_of, progress};
use crate::plan::yaml;
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::pattern;

const FORMAT: &str = "Backlog.md";

fn is_task(document: &Document) -> bool {
    let folder = document.path.as_deref().and_then(|path| path.ancestors().nth(2));
    let is_in_backlog = folder.is_some_and(|folder| {
        folder.ends_with("backlog") || folder.ends_with(".backlog") || folder.join("config.yml").is_file()
    });
    has_front_keys(&document.text, &["id", "title", "status"]) || (is_in_backlog && named(document).is_some())
}

/// The id and the title in a file name such as `task-7 - Add-a-page.md`.
fn named(document: &Document) -> Option<(String, String)> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^((?:\p{L}+-)?[0-9]+(?:\.[0-9]+)*)(?:$|[\s_-]+(.*))"));
    let name = document.path.as_deref()?.file_stem()?.to_string_lossy();
    let found = NAME.captures(&name)?;
    Some((found[1].to_owned(), found.get(2).map_or("", |title| title.as_str()).replace('-', " ")))
}

/// Two rules in a task's text are no front matter.
fn has_front_matter(document: &Document) -> bool {
    document.text.trim_start().starts_with("---") || has_front_keys(&document.text, &["id"])
}

/// What front matter would say, from a task's first heading and from lines or sections such as `Status: Done`.
fn front_from_text(text: &str) -> Value {
    static PREFIX: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:task\s*:|\p{L}+[ -][0-9][0-9.]*\s*[:–—-])\s*"));
    static ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{L}+-[0-9]+(?:\.[0-9]+)*"));
    let sections = markdown::sections(text, 3);
    let field = |label: &str| {
        let in_line = sections.iter().take(2).flat_map(|(_, body)| body.lines()).find_map(|line| labelled(line, label));
        let in_heading = sections.iter().find_map(|(heading, _)| labelled(heading, label));
        let section = sections.iter().find(|(heading, _)| heading.eq_ignore_ascii_case(label));
        in_line.or(in_heading).or(section.map(|(_, body)| &**body)).unwrap_or_default()
    };
    // A status may be a list of choices, with one ticked.
    let choices = || field("status").lines();
    let ticked =
        choices().find_map(|line| line.split_once("[x]").or(line.split_once("[X]"))).map(|(_, label)| label.trim());
    let written = ticked.filter(|label| !label.is_empty()).or(choices().next()).unwrap_or_default();
    let status = match progress::of_status(written) {
        Some('x') => "done",
        Some(' ') => "open",
        _ => written,
    };
    let needs = format!("{} {}", field("dependencies"), field("depends on"));
    json!({
        "title": markdown::sections(text, 1).get(1).map(|(heading, _)| PREFIX.replace(heading, "")),
        "status": status,
        "dependencies": ID.find_iter(&needs).map(|id| id.as_str()).collect::<Vec<_>>(),
    })
}

fn task_files(folder: &Path) -> Vec<PathBuf> {
    let is_task = |path: &PathBuf| {
        path.extension().is_some_and(|end| end == "md") && !path.ends_with("README.md") && !path.ends_with("readme.md")
    };
    files::children(folder).into_iter().filter(is_task).collect()
}

/// `folder` is the one that holds `tasks/`.
pub fn read(folder: &Path, root: &Path) -> Result<Option<List>> {
    let mut documents = Vec::new();
    for part in ["tasks", "completed"] {
        for path in task_files(&folder.join(part)) {
            documents.extend(Document::open(&path, root)?.map(|document| (document, part == "completed")));
        }
    }
    if !documents.iter().any(|(document, _)| is_task(document)) {
        return Ok(None);
    }
    let mut list = List::new(FORMAT, &name_of(folder, root));
    let last_status = last_status(folder, root)?;
    for (document, is_completed) in &documents {
        if !has_front_matter(document) && named(document).is_none() {
            if !is_completed {
                list.unread(document.place(1), "a file with neither front matter nor an id in its name");
            }
            continue;
        }
        let mut item = item(document, &last_status)?;
        item.finished = item.finished.or_else(|| is_completed.then(|| "completed".to_owned()));
        list.items.push(item);
    }
    for path in files::children(&folder.join("tasks")).iter().flat_map(|inner| task_files(inner)) {
        list.unread(name_of(&path, root), "a file in a folder below tasks/");
    }
    list.items.sort_by_cached_key(|item| numbers(&item.id));
    let by_number: HashMap<_, _> = list.items.iter().map(|item| (numbers(&item.id), item.id.clone())).collect();
    for needed in list.items.iter_mut().flat_map(|item| &mut item.after) {
        if let Some(id) = by_number.get(&numbers(needed)).filter(|id| !numbers(id).is_empty()) {
            needed.clone_from(id);
        }
    }
    for (part, reason) in [("drafts", "a draft"), ("archive/tasks", "archived")] {
        for path in task_files(&folder.join(part)) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let (id, title) = name.split_once(" - ").unwrap_or((&name, ""));
            list.skip(id, title, reason);
        }
    }
    Ok(Some(list))
}

/// One task file, known by the same key as when its folder is read.
pub fn read_alone(document: &Document) -> Result<Option<List>> {
    if !is_task(document) {
        return Ok(None);
    }
    let folder = document.path.as_ref().and_then(|path| path.ancestors().nth(2));
    let source = folder.map_or_else(|| document.name.clone(), |folder| name_of(folder, document.root));
    let last_status = folder.map(|folder| last_status(folder, document.root)).transpose()?.unwrap_or_default();
    Ok(Some(List { items: vec![item(document, &last_status)?], is_excerpt: true, ..List::new(FORMAT, &source) }))
}

/// Ids are equal if their numbers are, whatever the prefix.
fn numbers(id: &str) -> Vec<u64> {
    id.rsplit('-').next().unwrap_or(id).split('.').map_while(|part| part.trim().parse().ok()).collect()
}

fn last_status(folder: &Path, root: &Path) -> Result<String> {
    for path in [folder.join("config.yml"), folder.join("config.yaml"), folder.with_file_name("backlog.config.yml")] {
        if let Some(config) = Document::open(&path, root)? {
            let config: Value = yaml::parse_foreign(&config.text, &config.name, 0)?;
            return Ok(words(&config["statuses"]).pop().unwrap_or_default());
        }
    }
    Ok(String::new())
}

/// `@name` cannot open a YAML value, and Backlog.md accepts it.
fn quote_handles(line: &str) -> String {
    static HANDLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^\s*- |:\s+|[\[,]\s*)(@[^\s,\]]+)"));
    let is_people = ["assignee:", "reporter:", "- @"].iter().any(|start| line.trim_start().starts_with(start));
    if is_people { HANDLE.replace_all(line, "$1\"$2\"").into_owned() } else { line.to_owned() }
}

fn item(document: &Document, last_status: &str) -> Result<Item> {
    let (mut front, body) = if has_front_matter(document) {
        front_matter(document, quote_handles)?
    } else {
        (front_from_text(&document.text), document.text.clone())
    };
    if let (Some((id, title)), Some(fields)) = (named(document), front.as_object_mut()) {
        for (key, value) in [("id", id), ("title", title)] {
            if fields.get(key).is_none_or(|written| prose(written).is_empty()) {
                fields.insert(key.to_owned(), value.into());
            }
        }
    }
    let place = document.place(1);
    let is_last = |status: &String| !status.is_empty() && status.eq_ignore_ascii_case(last_status);
    let mut item = Item {
        id: id_of(&front, "id", &place)?,
        title: prose(&front["title"]),
        place,
        finished: Some(prose(&front["status"])).filter(|status| is_closed(status) || is_last(status)),
        after: ids(&front["dependencies"]),
        ..Item::default()
    };
    item.note("Part of", &prose(&front["parent_task_id"]));
    for (heading, text) in markdown::sections(&body, 2) {
        if markdown::is_criteria_heading(&heading) {
            item.criteria.extend(markdown::criteria(&text));
        } else if item.goal.is_empty() && heading.eq_ignore_ascii_case("description") {
            item.goal = text;
        } else {
            item.note(if heading.is_empty() { "Details" } else { &heading }, &text);
        }
    }
    for (label, key) in
        [("References", "references"), ("Documentation", "documentation"), ("Files so far", "modified_files")]
    {
        item.note(label, &prose(&front[key]));
    }
    Ok(item)
}
