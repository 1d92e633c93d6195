//! Finds the work that a digest is about: this clone's packages, and seals that only git knows, such as a teammate's.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::lifecycle::State;
use crate::model::{CommitId, Id};
use crate::ops::{Context, history, waits};
use crate::seal::matching::Receipts;
use crate::seal::{exchange, uids_in};
use crate::store::{Package, Standing};
use crate::sys::error::{Error, Kind, Result};

const SEAL_BRANCHES: &str = "dual/";
const HOUR: i64 = 3600;
/// The last stretch of work reaches at least this far back from its end.
const SHORTEST_STRETCH: i64 = 24 * HOUR;
/// A pause of this length ends a stretch that is longer.
const PAUSE: i64 = 6 * HOUR;

pub struct Found {
    pub uid: String,
    /// `None` if this clone has no brief for it.
    pub package: Option<Package>,
    /// Its landing, or else its seal.
    pub commit: Option<CommitId>,
    pub has_landed: bool,
    /// It waits for another package.
    pub is_held_up: bool,
    /// All of this clone's, if they have been read.
    pub receipts: Option<Rc<Receipts>>,
}

impl Found {
    pub fn of(package: Package, is_held_up: bool) -> Self {
        let seal = package.record.life.seal().map(|seal| &seal.commit);
        Self {
            uid: package.record.uid.clone(),
            commit: package.landed().or(seal).cloned(),
            // Whoever checks out a seal's branch makes that the target, and has landed nothing by it.
            has_landed: package.landed().is_some() && !package.record.target.starts_with(SEAL_BRANCHES),
            package: Some(package),
            is_held_up,
            receipts: None,
        }
    }

    /// This clone's number for it, or else that of the clone that sealed it.
    pub fn id(&self, context: &Context) -> Id {
        let in_message = || {
            let (_, message) = context.repo.parents_and_message(self.commit.as_ref()?).ok()?;
            let lines: Vec<_> = message.lines().map(str::trim).collect();
            let own = lines.iter().rposition(|line| uids_in(line).any(|uid| uid == self.uid))?;
            lines[..own].iter().rev().find_map(|line| line.strip_prefix("Work-Package:")?.parse().ok())
        };
        let in_receipt = || self.receipts.as_ref()?.newest_of(&self.uid)?.receipt.package.parse().ok();
        self.package.as_ref().map(Package::id).or_else(in_message).or_else(in_receipt).unwrap_or_default()
    }

    /// When it ended, if nothing is left to do for it. `merges` has the commit that merged each seal, if one did.
    fn end(&self, context: &Context, merges: &BTreeMap<&CommitId, &CommitId>) -> Option<i64> {
        if self.has_landed {
            let commit = self.commit.as_ref()?;
            let merged_at = merges.get(commit).and_then(|merge| context.repo.commit_time(merge));
            return merged_at.or_else(|| context.repo.commit_time(commit));
        }
        let state = self.package.as_ref()?.record.life.state();
        let has_ended = matches!(state, State::Reported | State::Cancelled { .. });
        context.store.last_event_time(&self.uid).ok().flatten().filter(|_| has_ended)
    }
}

/// A squash is known only by its receipt, so receipts are fetched whenever commits have been.
pub fn all(context: &Context) -> Result<Vec<Found>> {
    let repo = &context.repo;
    let read = || Receipts::read(repo, |_| true).map(Rc::new);
    let may_fetch = context.refuse_under_guard().is_ok() && repo.has_remote()?;
    if !may_fetch || !exchange::may_be_behind(repo)? {
        let receipts = read()?;
        let found = with_receipts(context, &receipts)?;
        let known: BTreeSet<_> = receipts.all().map(|filed| &filed.receipt.uid).collect();
        if !may_fetch || found.iter().all(|found| found.commit.is_none() || known.contains(&found.uid)) {
            return Ok(found);
        }
    }
    crate::ops::receipts::fetch(context)?;
    with_receipts(context, &read()?)
}

fn with_receipts(context: &Context, receipts: &Rc<Receipts>) -> Result<Vec<Found>> {
    let mut packages = context.packages()?;
    let held_up = waits::explain(context, &mut packages)?;
    let mut in_git = seals_in_git(context, &packages.values().collect::<Vec<_>>(), receipts)?;
    let mut found = Vec::new();
    for (id, package) in packages {
        let mut own = Found::of(package, held_up.contains(&id));
        let is_untouched = own.package.as_ref().is_some_and(|package| *package.record.life.state() == State::Planned);
        if let Some((commit, has_landed)) = in_git.remove(&own.uid).filter(|_| is_untouched) {
            own = Found { commit: Some(commit), has_landed, ..own };
        }
        found.push(own);
    }
    for (uid, (commit, has_landed)) in in_git {
        found.push(Found { uid, package: None, commit: Some(commit), has_landed, is_held_up: false, receipts: None });
    }
    for found in &mut found {
        found.receipts = Some(Rc::clone(receipts));
    }
    Ok(found)
}

/// A number means this clone's package, and a teammate's only where this clone has none.
pub fn named(context: &Context, all: Vec<Found>, ids: &[Id]) -> Result<Vec<Found>> {
    let (mut chosen, mut others): (Vec<_>, Vec<_>) = all.into_iter().partition(|found| found.package.is_some());
    chosen.retain(|found| ids.contains(&found.id(context)));
    let missing: Vec<_> = ids.iter().filter(|id| chosen.iter().all(|found| found.id(context) != **id)).collect();
    others.retain(|found| !missing.is_empty() && missing.contains(&&found.id(context)));
    if let Some(id) = missing.into_iter().find(|id| others.iter().all(|found| found.id(context) != **id)) {
        let hint = "`git dual digest --all` lists them; a teammate's package needs a `git fetch` first";
        return Err(Error::new(Kind::UnknownPackage, format!("there is no package {id}"), hint));
    }
    chosen.extend(others);
    Ok(chosen)
}

/// All that is open, and what ended in the last stretch of work. It does not go by the clock, so that clones agree.
pub fn recent(context: &Context, all: Vec<Found>) -> Vec<Found> {
    let mut merges = BTreeMap::new();
    for filed in all.first().and_then(|found| found.receipts.as_deref()).into_iter().flat_map(Receipts::all) {
        merges.extend(filed.receipt.merges.iter().map(|seal| (seal, &filed.commit)));
    }
    let ends: Vec<_> = all.iter().map(|found| found.end(context, &merges)).collect();
    // A cancel in the morning must not push out the landings that it followed.
    let landings = all.iter().zip(&ends).filter(|(found, _)| found.has_landed).filter_map(|(_, end)| *end);
    let start = start_of_last_stretch(landings.collect());
    all.into_iter().zip(ends).filter(|(_, end)| end.is_none() || *end >= start).map(|(found, _)| found).collect()
}

fn start_of_last_stretch(mut times: Vec<i64>) -> Option<i64> {
    times.sort_unstable();
    let end = times.pop()?;
    let mut start = end;
    for time in times.into_iter().rev() {
        if end.saturating_sub(time) > SHORTEST_STRETCH && start.saturating_sub(time) > PAUSE {
            break;
        }
        start = time;
    }
    Some(start.min(end.saturating_sub(SHORTEST_STRETCH)))
}

/// By uid: the commit, and whether it is on the target, here or on a remote.
fn seals_in_git(
    context: &Context,
    own: &[&Package],
    receipts: &Receipts,
) -> Result<BTreeMap<String, (CommitId, bool)>> {
    let repo = &context.repo;
    // With no branch checked out, or with a seal's, a remote's default branch stands for the target.
    let target = context.default_target().ok().filter(|target| !target.starts_with(SEAL_BRANCHES));
    let target = target.as_deref().unwrap_or("HEAD");
    let mut targets = Vec::new();
    let mut seals = Vec::new();
    for (name, tip) in repo.refs(&["refs/heads", "refs/remotes"])? {
        let remote = || Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        match name.strip_prefix("refs/heads/").or_else(remote) {
            Some(branch) if branch.starts_with(SEAL_BRANCHES) => seals.push(tip),
            Some(branch) if branch == target && !targets.contains(&tip) => targets.push(tip),
            _ => {}
        }
    }
    let mut standings = BTreeMap::new();
    for (index, tip) in targets.iter().enumerate() {
        // The local branch comes first, and a remote one adds only what that lacks.
        let since = targets.first().filter(|_| index > 0);
        for (uid, standing) in history::search(repo, since, tip)?.found {
            standings.entry(uid).or_insert(standing);
        }
    }
    let mut found = BTreeMap::new();
    let own_seals = own.iter().filter_map(|package| package.record.life.seal()).map(|seal| seal.commit.clone());
    let mut seen: BTreeSet<_> = own_seals.collect();
    seals.sort_by_key(|commit| repo.commit_time(commit));
    while let Some(commit) = seals.pop() {
        if !seen.insert(commit.clone()) {
            continue;
        }
        let Ok((parents, message)) = repo.parents_and_message(&commit) else { continue };
        // The head of a branch that has grown may have a receipt and no trailer.
        let receipt = receipts.of(&commit).map(|filed| &filed.receipt).filter(|receipt| receipt.is_of_a_seal());
        let uid = uids_in(&message).last().or(receipt.map(|receipt| &*receipt.uid));
        if let Some(uid) = uid.filter(|uid| !standings.contains_key(*uid)) {
            found.entry(uid.to_owned()).or_insert((commit, false));
            // A seal that it was built on need not have a branch here. The branches' own tips come first.
            seals.splice(0..0, receipt.and_then(|receipt| receipt.base.clone()).or(parents.into_iter().next()));
        }
    }
    for (uid, standing) in standings {
        if let Standing::Landed(commit) = standing {
            found.insert(uid, (commit, true));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_of_work_lasts_a_day_or_until_a_pause() {
        for (hours, start) in [(&[100, 90, 77][..], 76), (&[100, 80, 75, 70, 50], 70), (&[100, 10], 76)] {
            let times = hours.iter().map(|hour| hour * HOUR).collect();
            assert_eq!(start_of_last_stretch(times), Some(start * HOUR), "{hours:?}");
        }
    }
}
