//! Joins imported tasks to the packages that exist. What the user has changed in a brief outlives the next import.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Draft;
use crate::lifecycle::{Event, Lane};
use crate::model::Id;
use crate::ops::transition::observe;
use crate::plan::import::{Imported, Task};
use crate::plan::{Brief, amend, yaml};
use crate::store::{Package, Packages};
use crate::sys::error::Result;
use crate::text;

const PARTS: [&str; 4] = ["title", "text", "write scope", "dependencies"];

pub fn merge(draft: &mut Draft, imported: &Imported) -> Result<()> {
    let known: HashMap<String, Id> =
        draft.packages.values().filter_map(|package| Some((package.brief.source.clone()?, package.id()))).collect();
    let ids: HashMap<&str, Id> = imported
        .tasks
        .iter()
        .map(|task| (&*task.key, known.get(&task.key).copied().unwrap_or_else(|| draft.next_id())))
        .collect();
    for task in &imported.tasks {
        let mut depends_on: Vec<_> = task.after.iter().filter_map(|key| ids.get(&**key)).copied().collect();
        depends_on.sort();
        let brief = Brief { depends_on, source: Some(task.key.clone()), ..task.brief.clone() };
        // Digests are of what reading the file gives back, since that is what they are compared with later.
        let mut brief = Brief::parse(&brief.render(), &format!("{}, as a brief", task.place))?;
        brief.imported = Some(digests(&brief).join("-"));
        match draft.packages.get(&ids[&*task.key]).cloned() {
            Some(package) => update(draft, package, task, brief)?,
            None => {
                let record = draft.new_record(ids[&*task.key])?;
                draft.put(record, brief, &task.place)?;
            }
        }
    }

    let is_cancelled = |id: &&Id| draft.packages[*id].lane() == Lane::Cancelled;
    let cancelled = text::some_of(imported.tasks.iter().map(|task| &ids[&*task.key]).filter(is_cancelled), 12);
    if !cancelled.is_empty() {
        draft
            .notices
            .push(format!("open in the list, but cancelled here: {cancelled}; `git dual reopen` brings one back"));
    }
    let finished = imported.finished.iter().map(|key| (key, "finished"));
    let left_out: Vec<_> = finished.chain(imported.deferred.iter().map(|key| (key, "deferred"))).collect();
    for (key, state) in &left_out {
        if let Some(package) = known.get(*key).and_then(|id| draft.packages.get_mut(id)).filter(|p| is_unstarted(p)) {
            observe(&mut package.record, Event::Cancelled);
            draft.withdrawn.push(package.id());
            draft.notices.push(format!("{} is cancelled, since its task is {state} in the list", package.id()));
        }
    }
    let listed: HashSet<&str> = ids.keys().copied().chain(left_out.iter().map(|(key, _)| key.as_str())).collect();
    let was_read = |key: &str| {
        imported
            .lists
            .iter()
            .any(|list| list.is_whole && key.strip_prefix(&list.source).is_some_and(|id| id.starts_with('#')))
    };
    let is_gone = |package: &&Package| {
        is_unstarted(package)
            && package.brief.source.as_deref().is_some_and(|key| !listed.contains(key) && was_read(key))
    };
    let gone = text::some_of(draft.packages.values().filter(is_gone).map(Package::id), 12);
    if !gone.is_empty() {
        draft.notices.push(format!("the list no longer has the task of {gone}; `git dual cancel` drops a package"));
    }
    Ok(())
}

fn is_unstarted(package: &Package) -> bool {
    package.lane() == Lane::Backlog && package.record.life.round() == 0
}

fn digests(brief: &Brief) -> [String; 4] {
    let needs: Vec<_> = brief.depends_on.iter().filter(|id| !brief.workers.contains(id)).collect();
    [yaml::inline(&brief.title), brief.prose_digest(), yaml::inline(&brief.scope), yaml::inline(&needs)]
        .map(|part| text::digest(part)[..8].to_owned())
}

fn update(draft: &mut Draft, package: Package, task: &Task, theirs: Brief) -> Result<()> {
    let id = package.id();
    let mut brief = package.brief.clone();
    let before: Vec<_> = package.brief.imported.iter().flat_map(|parts| parts.split('-')).collect();
    let ours = digests(&brief);
    let new = digests(&theirs);
    // One task file alone cannot tell what its dependencies are.
    let known_parts = PARTS.len() - usize::from(task.is_alone);
    let changed: Vec<_> = (0..known_parts).filter(|part| before.get(*part) != Some(&&*new[*part])).collect();
    if !is_unstarted(&package) {
        if changed.iter().any(|part| PARTS[*part] != "dependencies") {
            draft
                .notices
                .push(format!("{}: this task has changed, but {id} has left the backlog and is kept", task.place));
        }
        return Ok(());
    }
    for part in &changed {
        match part {
            _ if ours[*part] == new[*part] => {}
            _ if before.get(*part) != Some(&&*ours[*part]) => {
                draft.notices.push(format!("{id}: both you and the list changed its {}; yours is kept", PARTS[*part]));
            }
            0 => brief.title.clone_from(&theirs.title),
            1 => {
                let Brief { goal, evidence, boundaries, done_when, .. } = theirs.clone();
                brief = Brief { goal, evidence, boundaries, done_when, ..brief };
            }
            2 => brief.scope = theirs.scope.clone(),
            _ => brief.depends_on.clone_from(&theirs.depends_on),
        }
    }
    if brief != package.brief {
        let parts = new.iter().take(known_parts).map(String::as_str).chain(before.iter().skip(known_parts).copied());
        brief.imported = Some(parts.collect::<Vec<_>>().join("-"));
        match amend::replace(&package.text, &package.brief, &brief).filter(|_| package.unresolved.is_none()) {
            Some(text) => draft.put_text(package.record.clone(), text, &task.place)?.stored_lane = package.stored_lane,
            None => draft
                .notices
                .push(format!("{}: this task has changed where you edited {id}; yours is kept", task.place)),
        }
    }
    Ok(())
}

/// Two clones may each have imported a list before they merged.
pub fn imported_twice(packages: &Packages) -> Vec<String> {
    let mut first_of = BTreeMap::new();
    let mut notices = Vec::new();
    for package in packages.values().filter(|package| package.lane() != Lane::Cancelled) {
        let Some(source) = &package.brief.source else { continue };
        let first: &Package = first_of.entry(source).or_insert(package);
        if first.id() != package.id() && [first, package].iter().any(|either| either.lane() != Lane::Done) {
            notices.push(format!("{} and {} were imported from the same task; cancel one", first.id(), package.id()));
        }
    }
    notices
}
