//! From each importer's items to briefs: which are left out, what depends on what, and what the user must be told.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Dangling, Imported, Item, List, Options, Origin, STDIN, Skipped, Task, fault};
use crate::model::Scope;
use crate::plan::Brief;
use crate::plan::graph::find_cycle;
use crate::plan::native::MOST_PACKAGES;
use crate::sys::error::Result;
use crate::text::{self, secret};

const LONGEST_TITLE: usize = 200;
const MOST_NAMED: usize = 8;

pub fn all(mut lists: Vec<List>, options: &Options) -> Result<Imported> {
    let mut imported = Imported::default();
    lists.iter_mut().for_each(|list| spread_deferral(&mut list.items));
    let is_open = |item: &&Item| is_wanted(item, options);
    let open: Vec<_> = lists.iter().flat_map(|list| &list.items).filter(is_open).collect();
    if let Some(item) = open.get(MOST_PACKAGES) {
        return Err(fault(&item.place, &format!("a plan has at most {MOST_PACKAGES} packages"), "import it in parts"));
    }
    let unscoped = open.iter().filter(|item| item.scope.is_none()).count();
    for list in lists {
        add(&mut imported, list, options)?;
    }
    if unscoped > 0 {
        imported.notices.push(format!(
            "the source gives no write scope for {}: each gets the whole repository, so they take turns; \
             narrow Write scope in a brief to let it run beside others",
            text::count(unscoped, "task")
        ));
    }
    Ok(imported)
}

fn is_wanted(item: &Item, options: &Options) -> bool {
    if item.finished.is_some() { options.include_done } else { item.deferred.is_none() }
}

/// What waits for a deferred task cannot run either.
fn spread_deferral(items: &mut [Item]) {
    let mut waiting: HashMap<String, Vec<usize>> = HashMap::new();
    let mut pending = Vec::new();
    for (position, item) in items.iter().enumerate().filter(|(_, item)| item.finished.is_none()) {
        for id in item.after.iter().chain(&item.rather_after) {
            waiting.entry(id.to_lowercase()).or_default().push(position);
        }
        if item.deferred.is_some() {
            pending.push((item.id.clone(), item.id.clone()));
        }
    }
    while let Some((id, cause)) = pending.pop() {
        for position in waiting.remove(&id.to_lowercase()).unwrap_or_default() {
            items[position].deferred.get_or_insert_with(|| format!("waits for {cause}, which is deferred"));
            pending.push((items[position].id.clone(), cause.clone()));
        }
    }
}

/// Those that are listed as skipped are named again only where the list would otherwise pass for finished.
fn name_unread(list: &mut List, has_open_tasks: bool) {
    let mut seen = HashSet::new();
    list.unread.retain(|line| seen.insert(line.place.clone()));
    let skipped: HashSet<_> = list.skipped.iter().map(|task| &task.id).collect();
    let untold: Vec<_> = list.unread.iter().filter(|line| !has_open_tasks || !skipped.contains(&line.place)).collect();
    if untold.is_empty() {
        return;
    }
    let mut notice = "these may be open tasks, and were not understood:".to_owned();
    for line in untold.iter().take(MOST_NAMED) {
        notice += &format!("\n  {}: {}", line.place, line.text);
    }
    if untold.len() > MOST_NAMED {
        notice += &format!("\n  and {} more, which --json lists", untold.len() - MOST_NAMED);
    }
    list.notices.push(notice);
}

fn add(imported: &mut Imported, mut list: List, options: &Options) -> Result<()> {
    let mut positions = HashMap::new();
    for (position, item) in list.items.iter_mut().enumerate() {
        if positions.contains_key(&item.id.to_lowercase()) {
            list.notices.push(format!("{}: the id {} appears twice; both are imported", item.place, item.id));
            item.id = format!("{} ({})", item.id, &text::digest(format!("{}{position}", item.title))[..6]);
        }
        positions.insert(item.id.to_lowercase(), position);
        let words = [&item.title, &item.goal, &item.id].map(|words| text::one_line(words));
        item.title = words.into_iter().find(|words| !words.is_empty()).unwrap_or_default();
    }
    let is_kept: Vec<_> = list.items.iter().map(|item| is_wanted(item, options)).collect();
    name_unread(&mut list, is_kept.contains(&true));
    let mut needs: Vec<_> = (0..list.items.len())
        .map(|position| needs(&list, position, &positions, &is_kept, &mut imported.dangling))
        .collect();
    while let Some(cycle) = find_cycle(&needs) {
        break_cycle(&mut list, &mut needs, &cycle)?;
    }

    // Text on standard input has no name, so only a title tells its tasks from those of other lists.
    let key = |item: &Item| match list.source.starts_with(STDIN) {
        true => format!("{}#{} {}", list.source, item.id, &text::digest(&item.title)[..8]),
        false => format!("{}#{}", list.source, item.id),
    };
    let before = imported.tasks.len();
    for ((item, needs), is_kept) in list.items.iter().zip(needs).zip(is_kept) {
        if is_kept {
            let after = needs.iter().map(|position| key(&list.items[*position])).collect();
            imported.tasks.push(Task {
                key: key(item),
                after,
                is_alone: list.is_excerpt,
                place: item.place.clone(),
                brief: brief(item, &list)?,
            });
        } else if let (None, Some(reason)) = (&item.finished, &item.deferred) {
            imported.skipped.push(Skipped { id: item.id.clone(), title: item.title.clone(), reason: reason.clone() });
            imported.deferred.push(key(item));
        } else {
            let reason = item.finished.clone().unwrap_or_default().to_lowercase();
            imported.skipped.push(Skipped { id: item.id.clone(), title: item.title.clone(), reason });
            imported.finished.push(key(item));
        }
    }
    let is_whole = !list.is_excerpt && !list.source.starts_with(STDIN);
    imported.lists.push(Origin {
        format: list.format,
        source: list.source,
        tasks: imported.tasks.len() - before,
        is_whole,
    });
    imported.skipped.append(&mut list.skipped);
    imported.not_understood.append(&mut list.unread);
    imported.notices.append(&mut list.notices);
    Ok(())
}

/// The positions of the kept items that one waits for.
fn needs(
    list: &List,
    position: usize,
    positions: &HashMap<String, usize>,
    is_kept: &[bool],
    dangling: &mut Vec<Dangling>,
) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    if !is_kept[position] {
        return found;
    }
    let mut seen = HashSet::from([list.items[position].id.to_lowercase()]);
    let mut pending = vec![position];
    while let Some(next) = pending.pop() {
        let item = &list.items[next];
        for id in item.after.iter().chain(&item.rather_after).filter(|id| seen.insert(id.to_lowercase())) {
            match positions.get(&id.to_lowercase()) {
                Some(other) if is_kept[*other] => {
                    found.insert(*other);
                }
                Some(other) if list.is_ordered => pending.push(*other),
                None if next == position => dangling.push(Dangling { id: item.id.clone(), depends_on: id.clone() }),
                _ => {}
            }
        }
    }
    found
}

fn break_cycle(list: &mut List, needs: &mut [BTreeSet<usize>], cycle: &[usize]) -> Result<()> {
    let items = &list.items;
    let links = cycle.iter().copied().zip(cycle.iter().copied().cycle().skip(1));
    let is_inferred =
        |(from, to): &(usize, usize)| !items[*from].after.iter().any(|id| id.eq_ignore_ascii_case(&items[*to].id));
    let Some((from, to)) = links.filter(is_inferred).min_by_key(|(from, to)| from > to) else {
        let names = text::some_of(cycle.iter().map(|position| &items[*position].id), 12);
        let cause = format!("these tasks depend on each other in a cycle: {names}");
        return Err(fault(&items[cycle[0]].place, &cause, "remove one of those dependencies from the list"));
    };
    needs[from].remove(&to);
    list.notices.push(format!("{} does not wait for {}, since that would close a cycle", items[from].id, items[to].id));
    Ok(())
}

fn brief(item: &Item, list: &List) -> Result<Brief> {
    let scope = item.scope.clone().map_or(Ok(Scope::everything()), Scope::try_from);
    let mut seen = HashSet::new();
    let criteria = item.criteria.iter().map(|criterion| text::one_line(criterion));
    let mut done_when: Vec<_> = criteria.filter(|line| !line.is_empty() && seen.insert(line.clone())).collect();
    if done_when.is_empty() {
        done_when.push(format!("This is done: {}", item.title));
    }
    let says_nothing = |goal: &&String| crate::plan::fields::value(goal.trim()).is_empty();
    let goal = [&item.goal, &item.title].into_iter().find(|goal| !says_nothing(goal));
    let leave_the_list = format!("Leave the task list ({}) as it is.", list.source);
    let boundaries = [&*item.boundaries, if list.source.starts_with(STDIN) { "" } else { &leave_the_list }];
    let brief = Brief {
        title: text::clip(&item.title, LONGEST_TITLE),
        goal: goal.map_or_else(|| format!("Do the task \"{}\".", item.title), |goal| goal.trim().to_owned()),
        evidence: item.evidence.join("\n\n"),
        scope: scope.map_err(|cause| fault(&item.place, &cause, "correct the task's files"))?,
        boundaries: boundaries.join("\n").trim().to_owned(),
        done_when,
        read: item.read.iter().filter(|path| !path.is_empty()).cloned().collect(),
        ..Brief::default()
    };
    match secret::find(&brief.render()) {
        Some(found) => Err(fault(
            &item.place,
            &format!("this task holds what looks like a credential ({})", found.category),
            "take it out and name an environment variable instead: briefs are committed, and sent to the agent",
        )),
        None => Ok(brief),
    }
}
