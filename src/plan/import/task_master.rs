//! Task Master's `tasks.json`: one package for each task, whose subtasks are among its criteria.

use serde_json::Value;

use super::value::{entries, id_of, ids, prose, words};
use super::{Document, Item, List, fault, is_closed, markdown};
use crate::sys::error::Result;
use crate::text;

fn tags(top: &Value) -> Vec<(&str, &Value)> {
    let untagged = top["tasks"].is_array().then_some(("master", top));
    let tagged = top.as_object().into_iter().flatten().filter(|(_, tag)| tag["tasks"].is_array());
    untagged.into_iter().chain(tagged.map(|(name, tag)| (&**name, tag))).collect()
}

pub fn recognises(top: &Value) -> bool {
    let fits = |task: &Value| !task["title"].is_null() || !task["id"].is_null();
    tags(top).iter().any(|(_, tag)| entries(&tag["tasks"]).iter().any(fits))
}

pub fn read(document: &Document, top: &Value, only: Option<&str>) -> Result<Vec<List>> {
    let tags = tags(top);
    let names = text::join(tags.iter().map(|(name, _)| name));
    let mut lists = Vec::new();
    for (name, tag) in tags.iter().filter(|(name, _)| only.is_none_or(|only| only == *name)) {
        let source = if *name == "master" { document.name.clone() } else { format!("{} ({name})", document.name) };
        let mut list = List::new("Task Master", &source);
        for (number, task) in (1..).zip(entries(&tag["tasks"])) {
            list.items.push(item(task, format!("{source}, entry {number}"))?);
        }
        lists.push(list);
    }
    if let (Some(first), None) = (lists.first_mut(), only) {
        let is_misshapen = |tag: &Value| tag.is_array() || !(tag["tasks"].is_null() || tag["tasks"].is_array());
        for (name, _) in
            top.as_object().into_iter().flatten().filter(|(name, tag)| *name != "tasks" && is_misshapen(tag))
        {
            let line = document.text.find(&format!("\"{name}\"")).map_or(1, |at| text::line_at(&document.text, at));
            first.unread(document.place(line), &format!("the tag `{name}`, which has no list named `tasks`"));
        }
    }
    match (lists.first_mut(), only) {
        (None, only) => {
            let cause = format!("there is no tag `{}`", only.unwrap_or_default());
            return Err(fault(&document.name, &cause, &format!("give --tag one of: {names}")));
        }
        (Some(first), None) if tags.len() > 1 => {
            first.notices.push(format!("all tags were read ({names}); --tag NAME reads one"))
        }
        _ => {}
    }
    Ok(lists)
}

fn item(task: &Value, place: String) -> Result<Item> {
    let status = prose(&task["status"]);
    let parent_of = |id: &str| id.split('.').next().unwrap_or(id).to_owned();
    let mut item = Item {
        id: id_of(task, "id", &place)?,
        title: prose(&task["title"]),
        place,
        finished: is_closed(&status).then(|| status.clone()),
        deferred: status.eq_ignore_ascii_case("deferred").then(|| "deferred".to_owned()),
        goal: prose(&task["description"]),
        criteria: words(&task["acceptanceCriteria"]).iter().flat_map(|text| markdown::criteria(text)).collect(),
        ..Item::default()
    };
    for needed in ids(&task["dependencies"]) {
        if needed.contains('.') { &mut item.rather_after } else { &mut item.after }.push(parent_of(&needed));
    }
    item.criteria.push(prose(&task["testStrategy"]));
    item.note("Details", &prose(&task["details"]));
    item.note("Included", &prose(&task["scopeBoundaries"]["included"]));
    let excluded = prose(&task["scopeBoundaries"]["excluded"]);
    if !excluded.is_empty() {
        item.boundaries = format!("Excluded: {excluded}");
    }
    for file in entries(&task["relevantFiles"]) {
        let path = prose(file.get("path").unwrap_or(file));
        item.note("Relevant file", &format!("{path} {} {}", prose(&file["action"]), prose(&file["description"])));
        if file["action"] != "create" {
            item.read.push(path);
        }
    }
    for subtask in entries(&task["subtasks"]) {
        let title = prose(subtask.get("title").unwrap_or(subtask));
        let status = prose(&subtask["status"]);
        if item.finished.is_none() && is_closed(&status) {
            item.note(&format!("Subtask, {status}"), &title);
            continue;
        }
        let details = ["description", "details", "acceptanceCriteria", "testStrategy"].map(|key| prose(&subtask[key]));
        item.note(&title, &details.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"));
        item.criteria.push(title);
        let is_sibling = |id: &String| id.parse::<u32>().is_ok_and(|number| number < 100);
        item.rather_after
            .extend(ids(&subtask["dependencies"]).iter().filter(|id| !is_sibling(id)).map(|id| parent_of(id)));
    }
    Ok(item)
}
