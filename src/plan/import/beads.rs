//! The beads export, `issues.jsonl`: one package for each issue. An epic only checks its children's work.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde_json::Value;

use super::value::{entries, id_of, prose};
use super::{Document, Item, List, is_closed, markdown};
use crate::sys::error::Result;

/// `bd list --json` prints the same objects as one list.
fn issues(values: &[(usize, Value)]) -> impl Iterator<Item = (usize, &Value)> {
    values.iter().flat_map(|(line, value)| entries(value).iter().map(|issue| (*line, issue)))
}

pub fn recognises(values: &[(usize, Value)]) -> bool {
    issues(values).any(|(_, issue)| !issue["id"].is_null() && !issue["title"].is_null())
}

pub fn read(document: &Document, values: &[(usize, Value)]) -> Result<List> {
    let mut list = List::new("beads", &document.name);
    let mut children: HashMap<String, Vec<String>> = HashMap::new();
    let mut epics = Vec::new();
    for (line, issue) in issues(values) {
        let place = document.place(line);
        if let Some(reason) = why_not_work(issue) {
            list.skip(issue["id"].as_str().unwrap_or(&place), &prose(&issue["title"]), &reason);
            continue;
        }
        let mut item = item(issue, place)?;
        let mut parents = Vec::new();
        for edge in entries(&issue["dependencies"]) {
            let other = prose(edge.get("depends_on_id").unwrap_or(edge));
            match edge["type"].as_str().unwrap_or("blocks") {
                "blocks" => item.after.push(other),
                "parent-child" => parents.push(other),
                kind @ ("conditional-blocks" | "waits-for") => {
                    list.notices
                        .push(format!("{}: its `{kind}` link to {other} has no counterpart, and is left out", item.id));
                }
                _ => {}
            }
        }
        item.after.retain(|other| !parents.contains(other));
        for parent in parents {
            item.note("Part of", &parent);
            children.entry(parent).or_default().push(item.id.clone());
        }
        if issue["issue_type"] == "epic" {
            epics.push(list.items.len());
        }
        list.items.push(item);
    }
    inherit_blockers(&mut list.items, &children);
    inherit_deferral(&mut list.items, &children);
    for position in epics {
        let epic = &mut list.items[position];
        if let Some(children) = children.remove(&epic.id) {
            epic.rather_after = children;
            epic.scope = Some(Vec::new());
            epic.boundaries =
                "The packages that this one depends on do the work. Only check that it is complete.".into();
        }
    }
    Ok(list)
}

/// Beads holds back all that is below a blocked issue.
fn inherit_blockers(items: &mut [Item], children: &HashMap<String, Vec<String>>) {
    let mut inherited: HashMap<String, Vec<String>> = HashMap::new();
    for blocked in items.iter().filter(|item| item.finished.is_none() && !item.after.is_empty()) {
        let mut open = vec![&blocked.id];
        let mut below = HashSet::new();
        while let Some(id) = open.pop() {
            open.extend(children.get(id).into_iter().flatten().filter(|child| below.insert(*child)));
        }
        let outside: Vec<_> = blocked.after.iter().filter(|id| !below.contains(id)).cloned().collect();
        below.into_iter().for_each(|id| inherited.entry(id.clone()).or_default().extend(outside.iter().cloned()));
    }
    for item in items {
        item.rather_after.extend(inherited.remove(&item.id).unwrap_or_default());
    }
}

/// To put off an epic is to put off its work.
fn inherit_deferral(items: &mut [Item], children: &HashMap<String, Vec<String>>) {
    let deferred = items.iter().filter(|item| item.finished.is_none() && item.deferred.is_some());
    let mut open: Vec<_> = deferred.map(|item| (item.id.clone(), item.id.clone())).collect();
    let mut causes = HashMap::new();
    while let Some((id, cause)) = open.pop() {
        for child in children.get(&id).into_iter().flatten() {
            if causes.insert(child, cause.clone()).is_none() {
                open.push((child.clone(), cause.clone()));
            }
        }
    }
    for item in items {
        if let Some(cause) = causes.get(&item.id) {
            item.deferred.get_or_insert_with(|| format!("part of {cause}, which is deferred"));
        }
    }
}

fn why_deferred(issue: &Value) -> Option<String> {
    let until = prose(&issue["defer_until"]);
    let time = until.parse::<Timestamp>().or_else(|_| format!("{until}T00:00:00Z").parse());
    if time.is_ok_and(|time| time > Timestamp::now()) {
        return Some(format!("deferred until {until}"));
    }
    prose(&issue["status"]).eq_ignore_ascii_case("deferred").then(|| "deferred".to_owned())
}

fn why_not_work(issue: &Value) -> Option<String> {
    let kind = prose(&issue["issue_type"]);
    let reason = match () {
        () if issue["_type"] == "memory" => "a memory",
        () if issue["status"] == "tombstone" => "deleted",
        () if issue["is_template"] == true => "a template",
        () if matches!(&*kind, "message" | "gate" | "event") => return Some(format!("of the type {kind}")),
        () => return None,
    };
    Some(reason.to_owned())
}

fn item(issue: &Value, place: String) -> Result<Item> {
    let mut item = Item {
        id: id_of(issue, "id", &place)?,
        title: prose(&issue["title"]),
        place,
        finished: Some(prose(&issue["status"])).filter(|status| is_closed(status)),
        deferred: why_deferred(issue),
        goal: prose(&issue["description"]),
        criteria: markdown::criteria(&prose(&issue["acceptance_criteria"])),
        ..Item::default()
    };
    if item.criteria.is_empty() {
        item.criteria = markdown::criteria_within(&item.goal);
    }
    item.note("Design", &prose(&issue["design"]));
    item.note("Notes", &prose(&issue["notes"]));
    Ok(item)
}
