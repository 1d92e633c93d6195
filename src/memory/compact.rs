//! Keeps the file short and its tiers true. It goes by the tags alone, so the same file gives the same result.

use std::collections::{BTreeSet, HashMap};

use super::{Document, Item, Tier, wording};

const MOST_HOT: usize = 12;
const OFTEN: u32 = 3;
const RECENT_DAYS: i32 = 30;
const FRESH_DAYS: i32 = 7;
const STALE_DAYS: i32 = 90;
/// With this many moves due, a save compacts by itself.
const NOISY: usize = 10;

#[derive(serde::Serialize)]
pub struct Change {
    pub id: String,
    /// `merged`, `archived`, `hot` or `cold`.
    pub action: &'static str,
    pub text: String,
}

pub fn is_noisy(changes: &[Change]) -> bool {
    changes.len() >= NOISY || changes.iter().any(|change| ["merged", "archived"].contains(&change.action))
}

pub fn compact(document: &mut Document) -> Vec<Change> {
    let mut first_with = HashMap::new();
    let live = document.items().enumerate().filter(|(_, item)| item.is_live());
    let twins = live.map(|(position, item)| {
        (*first_with.entry((wording::normal(&item.text), item.own_kind(), item.caveat())).or_insert(position), position)
    });
    let twins: Vec<_> = twins.filter(|(first, position)| first != position).collect();
    let mut changes = merge(document, &twins);

    let replaced: BTreeSet<_> =
        document.items().filter(|item| item.is_live()).flat_map(|item| item.all("supersedes")).collect();
    for item in document.items_mut().filter(|item| item.tier != Tier::Archived) {
        if !item.is_live() || replaced.contains(&item.id()) {
            item.archive();
            changes.push(change(item, "archived"));
        } else if item.tier != Tier::Cold && is_stale(item) {
            item.tier = Tier::Cold;
            changes.push(change(item, "cold"));
        }
    }
    let worktree = MOST_HOT.saturating_sub(document.items().filter(|item| item.tier == Tier::Hot).count());
    let mut rising: Vec<_> =
        document.items_mut().filter(|item| matches!(item.tier, Tier::Warm | Tier::Cold) && is_rising(item)).collect();
    rising.sort_by_key(|item| std::cmp::Reverse(item.refs()));
    for item in rising.into_iter().take(worktree) {
        item.tier = Tier::Hot;
        changes.push(change(item, "hot"));
    }
    changes
}

/// Each pair is the position of an item that stays and of one that goes into it.
pub fn merge(document: &mut Document, pairs: &[(usize, usize)]) -> Vec<Change> {
    let mut items: Vec<_> = document.items_mut().collect();
    let mut changes = Vec::new();
    for (stays, goes) in pairs {
        let gone = items[*goes].clone();
        let holds_everywhere = items[*stays].tag("path").is_none() || gone.tag("path").is_none();
        items[*stays].absorb(&gone);
        items[*stays].tags.retain(|(key, _)| key != "path" || !holds_everywhere);
        changes.push(change(&gone, "merged"));
    }
    let gone: BTreeSet<_> = pairs.iter().map(|(_, goes)| *goes).collect();
    document.retain(|position, _| !gone.contains(&position));
    changes
}

fn is_stale(item: &Item) -> bool {
    let idle = ["last_referenced", "last_verified"].iter().filter_map(|key| item.days_since(key)).min();
    !item.is_pinned() && item.refs() < OFTEN && idle.is_some_and(|days| days > STALE_DAYS)
}

/// Storing a fact dates its `last_verified` too, and that alone does not lift it.
fn is_rising(item: &Item) -> bool {
    let within = |key, days| item.days_since(key).is_some_and(|since| since <= days);
    (item.refs() >= OFTEN && within("last_referenced", RECENT_DAYS))
        || (within("last_verified", FRESH_DAYS) && item.date("last_verified") != item.date("added"))
}

fn change(item: &Item, action: &'static str) -> Change {
    Change { id: item.id(), action, text: item.text.clone() }
}
