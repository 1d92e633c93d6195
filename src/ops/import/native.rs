//! Joins a native plan to the packages that exist: by id, or by title among those that came from the same file.

use std::collections::{BTreeMap, BTreeSet};

use super::{Draft, PlanFile};
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::ops::Context;
use crate::plan::Brief;
use crate::plan::native::PlannedPackage;
use crate::store::PlanOrigin;
use crate::sys::error::{Error, Kind, Result};
use crate::text;

pub fn merge(context: &Context, draft: &mut Draft, entries: Vec<PlannedPackage>, file: &PlanFile) -> Result<()> {
    let mut named = BTreeSet::new();
    if let Some(twice) = entries.iter().find(|entry| entry.id.is_some_and(|id| !named.insert(id))) {
        return Err(Error::new(
            Kind::Plan,
            format!("{}: this id appears twice", twice.place),
            "give each package its own",
        ));
    }
    let mut by_title: BTreeMap<String, Vec<Id>> = BTreeMap::new();
    for package in draft
        .packages
        .values()
        .rev()
        .filter(|package| package.record.source.as_ref().is_some_and(|s| s.file == file.identity))
    {
        by_title.entry(package.brief.title.clone()).or_default().push(package.id());
    }
    let mut sourceless = sourceless_briefs(draft);
    for PlannedPackage { id, place, mut brief, .. } in entries {
        let is_new = id.is_none() && by_title.get(&brief.title).is_none_or(Vec::is_empty);
        if is_new && sourceless.remove(&brief.render()) {
            continue;
        }
        let earlier = id.or_else(|| by_title.get_mut(&brief.title)?.pop()).and_then(|id| draft.packages.get(&id));
        let mut record = None;
        if let Some(earlier) = earlier {
            brief.uid = Some(earlier.record.uid.clone());
            let imported = earlier.record.source.as_ref().map(|source| &source.digest);
            let untouched = imported == Some(&text::digest(&earlier.text)) && earlier.lane() == Lane::Backlog;
            if imported == Some(&text::digest(brief.render())) || brief.render() == earlier.text {
                continue;
            } else if untouched && earlier.brief.title == brief.title {
                record = Some(earlier.record.clone());
            } else if id.is_some() || !matches!(earlier.lane(), Lane::Done | Lane::Cancelled) {
                let message = format!(
                    "{place}: {} already exists as \"{}\", and would be overwritten",
                    earlier.id(),
                    earlier.brief.title
                );
                let hint = format!(
                    "edit {}, or give this package a new id and title",
                    context.workspace().brief_name(earlier.id())
                );
                return Err(Error::new(Kind::Plan, message, hint));
            }
        }
        let record = match record {
            Some(record) => record,
            None => {
                let free = || std::iter::repeat_with(|| draft.next_id()).find(|id| !named.contains(id));
                let id = id.or_else(free).unwrap_or_default();
                draft.new_record(id)?
            }
        };
        let package = draft.put(record, brief, &place)?;
        package.record.source = Some(PlanOrigin { file: file.identity.clone(), digest: text::digest(&package.text) });
    }
    Ok(())
}

/// A lost board forgets which file a brief came from. Planning that file again must not do its work a second time.
fn sourceless_briefs(draft: &Draft) -> BTreeSet<String> {
    let packages = draft.packages.values().filter(|package| package.record.source.is_none());
    packages.map(|package| Brief { uid: None, ..package.brief.clone() }.render()).collect()
}
