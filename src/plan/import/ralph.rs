//! Ralph's `prd.json`: one package for each story, in a chain by priority unless the stories name dependencies.

use serde_json::Value;

use super::value::{entries, id_of, ids, prose, words};
use super::{Document, Item, List, put_in_order};
use crate::sys::error::Result;
use crate::text;

pub fn recognises(top: &Value) -> bool {
    !top["userStories"].is_null()
}

pub fn read(document: &Document, top: &Value) -> Result<List> {
    // The file is written anew for each feature, with the same ids.
    let branch = prose(&top["branchName"]);
    let source = if branch.is_empty() { document.name.clone() } else { format!("{} ({branch})", document.name) };
    let mut list = List::new("Ralph", &source);
    let mut stories: Vec<_> = (1..).zip(entries(&top["userStories"])).collect();
    let priority = |story: &Value| prose(&story["priority"]).parse().unwrap_or(f64::INFINITY);
    stories.sort_by(|(_, a), (_, b)| priority(a).total_cmp(&priority(b)));
    let unranked: Vec<_> = stories.iter().filter(|(_, story)| priority(story).is_infinite()).collect();
    if (1..stories.len()).contains(&unranked.len()) {
        let ids = text::some_of(unranked.iter().map(|(_, story)| prose(&story["id"])), 8);
        list.notices.push(format!("stories with no number as their priority go last: {ids}"));
    }
    for (number, story) in &stories {
        let place = format!("{}, story {number}", document.name);
        let mut item = Item {
            id: id_of(story, "id", &place)?,
            title: prose(&story["title"]),
            place,
            finished: prose(&story["passes"]).eq_ignore_ascii_case("true").then(|| "done".to_owned()),
            after: ids(&story["dependsOn"]),
            goal: prose(&story["description"]),
            criteria: words(&story["acceptanceCriteria"]),
            ..Item::default()
        };
        item.note("The feature", &prose(&top["description"]));
        item.note("Notes", &prose(&story["notes"]));
        list.items.push(item);
    }
    list.is_ordered = stories.iter().all(|(_, story)| story["dependsOn"].is_null());
    if list.is_ordered {
        put_in_order(&mut list.items, &vec![false; stories.len()]);
    }
    Ok(list)
}
