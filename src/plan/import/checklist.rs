//! A plain Markdown checklist: one package for each outermost box.

use std::collections::HashMap;

use super::markdown::{self, Block, Outline, TickBox, labelled};
use super::{Document, Item, List};
use crate::text;

pub fn read(document: &Document, outline: &Outline) -> List {
    let mut list = List::new("checklist", &document.name);
    let mut heading = "";
    let mut outer = None;
    let mut seen: HashMap<String, usize> = HashMap::new();
    for (block, place) in outline.blocks.iter().zip(markdown::places(&outline.blocks)) {
        match (block, list.items.last_mut()) {
            (Block::Heading { text, .. }, _) => {
                heading = text;
                outer = None;
            }
            (Block::Box(inner), Some(item)) if outer.is_some_and(|indent| inner.indent >= indent + 2) => {
                if inner.is_ticked() {
                    item.note("Ticked in the list", &inner.text);
                } else {
                    item.criteria.push(inner.text.clone());
                    item.finished = None;
                }
                add_details(item, &inner.details);
            }
            (Block::Box(found), _) if found.text.is_empty() => {
                list.skip(&document.place(found.line), "", "an empty box")
            }
            (Block::Box(found), _) => {
                let mut item = item(document, found);
                item.note("Listed under", heading);
                let times = seen.entry(item.id.to_lowercase()).and_modify(|times| *times += 1).or_insert(1);
                if *times > 1 {
                    item.id = format!("{} ({times})", item.id);
                }
                list.items.push(item);
                outer = Some(found.indent);
            }
            (Block::Text { text, .. }, Some(item)) if outer.is_some() && text.starts_with([' ', '\t']) => {
                add_details(item, &[text.trim().to_owned()]);
            }
            (Block::Text { line, text, is_code }, _) if !text.is_empty() => {
                if markdown::is_bullet(text) && !is_code && !place.is_finished && !place.is_commentary {
                    list.unread(document.place(*line), text);
                }
                outer = None;
            }
            (Block::Text { .. }, _) => {}
        }
    }
    list
}

fn item(document: &Document, found: &TickBox) -> Item {
    let title = text::one_line(&found.text);
    let is_struck = title.starts_with("~~") && title.ends_with("~~");
    let mut item = Item {
        id: title.trim_matches('~').to_owned(),
        place: document.place(found.line),
        finished: (found.is_ticked() || is_struck).then(|| "done".to_owned()),
        title,
        ..Item::default()
    };
    add_details(&mut item, &found.details);
    item
}

fn add_details(item: &mut Item, details: &[String]) {
    let (scope, details) = markdown::scope_within(details);
    let mut rest = Vec::new();
    if let Some(scope) = scope {
        item.scope.get_or_insert_default().extend(scope);
    }
    for line in details {
        if let Some(criterion) = labelled(line, "done when") {
            item.criteria.push(criterion.to_owned());
        } else if let Some(title) = labelled(line, "depends on") {
            item.after.push(text::one_line(title));
        } else {
            rest.push(line);
        }
    }
    item.note("Details", &rest.join("\n"));
}
