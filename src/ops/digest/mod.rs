//! `digest`: what still needs reading, in the order of need. It takes no package lock, so it works during a run.

pub mod account;
mod carry;
pub mod diff;
mod entry;
mod find;
mod need;
mod race;
mod reasons;
mod remarks;
mod source;

use std::collections::BTreeMap;

pub use self::entry::{Entry, Shown, ShownBy, Stage};
use self::find::Found;
pub use self::need::{Need, is_minor};
pub use self::reasons::Reason;
pub use self::remarks::is_grave;
use super::Context;
use super::run::Summary;
use crate::model::Id;
use crate::store::Package;
use crate::sys::error::Result;

pub enum Selection<'a> {
    /// All that is open, and what ended in the last stretch of work.
    Recent,
    All,
    Named(&'a [Id]),
}

pub struct Digest {
    pub entries: Vec<Entry>,
    /// How many packages ended too long ago to be among them.
    pub earlier: usize,
    /// Whether another command is landing seals at this moment.
    pub is_being_landed: bool,
}

pub fn digest(context: &Context, selection: &Selection) -> Result<Digest> {
    let all = find::all(context)?;
    let count = all.len();
    Ok(match selection {
        Selection::All => of(context, all),
        Selection::Named(ids) => of(context, find::named(context, all, ids)?),
        Selection::Recent => {
            let recent = find::recent(context, all);
            Digest { earlier: count - recent.len(), ..of(context, recent) }
        }
    })
}

/// Of the packages that a run took up.
pub fn of_run(context: &Context, summary: &Summary) -> Digest {
    let taken_up = summary.packages.iter().filter(|package| summary.taken_up.contains(&package.id()));
    of(context, taken_up.map(|package| Found::of(package.clone(), summary.waiting.contains(&package.id()))).collect())
}

pub fn of_packages(context: &Context, packages: &[Package]) -> Digest {
    of(context, packages.iter().map(|package| Found::of(package.clone(), false)).collect())
}

fn of(context: &Context, found: Vec<Found>) -> Digest {
    let mut entries: Vec<_> = found.into_iter().map(|found| Entry::read(context, found)).collect();
    // A brief that the board has not seen names its dependencies only by number.
    let own = entries.iter().filter(|entry| entry.package.is_some());
    let uids: BTreeMap<_, _> = own.map(|entry| (entry.id, entry.uid.clone())).collect();
    for entry in entries.iter_mut().filter(|entry| entry.account.depends_on.is_empty()) {
        let needs = entry.package.iter().flat_map(|package| &package.brief.depends_on);
        entry.account.depends_on = needs.filter_map(|id| uids.get(id).cloned()).collect();
    }
    need::sort(&mut entries);
    Digest { entries, earlier: 0, is_being_landed: super::land::is_under_way(context) }
}
