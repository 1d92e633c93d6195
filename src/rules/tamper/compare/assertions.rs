//! Holds each assertion of a test against what became of it.

use std::collections::HashSet;

use super::arrivals::{expected, words};
use super::index::{are_comparable, share, take_pairs};
use super::report::Fault;
use super::strength::{has_other_values, is_implied, is_looser};
use super::{Context, Loss};
use crate::rules::tamper::read::claim::{Claim, Relation, empty};
use crate::rules::tamper::read::code::Kind;
use crate::rules::tamper::read::model::{Check, Fate, Role, Test, written};

/// More candidates than this for each lost assertion would make a huge test quadratic.
const CANDIDATES: usize = 40;

pub struct Difference<'a> {
    kept: Vec<(&'a Check, &'a Check)>,
    pub lost: Vec<&'a Check>,
    gained: Vec<&'a Check>,
}

impl<'a> Difference<'a> {
    pub fn of(old: &'a Test, new: &'a Test) -> Self {
        let mut lost: Vec<_> = old.live_checks().collect();
        let mut gained: Vec<_> = new.live_checks().collect();
        let meaning = |check: &Check| check.claim.id();
        let writing = |check: &Check| check.written;
        // A new copy of an assertion under a condition must not be taken for the one that still runs as it did.
        let unchanged = |check: &Check| (check.claim.id(), check.conditions, check.exits);
        let mut kept = take_pairs(&mut lost, &mut gained, unchanged, unchanged);
        kept.extend(take_pairs(&mut lost, &mut gained, meaning, meaning));
        let both = |check: &Check| (check.written, check.claim.subject.id);
        kept.extend(take_pairs(&mut lost, &mut gained, both, both));
        // Within a helper every call's assertion is written alike, so there the writing tells nothing.
        let own = |test: &'a Test, side: u64| {
            move |check: &Check| if is_inside(check, test) { (0, writing(check)) } else { (side, 0) }
        };
        kept.extend(take_pairs(&mut lost, &mut gained, own(old, 1), own(new, 2)));
        // A helper may be in sight on one side only, as when a copy of it gives way to an import.
        let followed: HashSet<_> = new.live_checks().filter_map(|check| check.via).collect();
        lost.retain(|check| match check.via {
            Some(call) => !new.body.unfollowed.contains(&call) || old.body.unfollowed.contains(&call),
            None => !followed.contains(&check.written),
        });
        Self { kept, lost, gained }
    }

    /// The assertions that are new, or that say something new.
    pub fn arrived(&self) -> Vec<&'a Check> {
        let changed = self.kept.iter().filter(|(before, after)| !expected(&before.claim).eq(expected(&after.claim)));
        changed.map(|(_, after)| *after).chain(self.gained.iter().copied()).collect()
    }

    pub fn judge(mut self, old: &'a Test, new: &'a Test, context: &Context) -> Vec<Loss<'a>> {
        self.kept.retain(|(before, after)| !is_split(&before.claim, &after.claim, &self.gained));
        let has_only_moved = |loss: &Loss| match (loss.fault, loss.checks) {
            (Fault::Expectation | Fault::Looser, [Some(before), Some(after)]) => {
                context.has_values_elsewhere(before, after) || context.has_the_same_paths(before, after)
            }
            _ => false,
        };
        let changes = self.kept.iter().filter_map(|(before, after)| changed(before, after, true));
        let mut verdicts: Vec<_> = changes.filter(|loss| !has_only_moved(loss)).collect();
        let is_replaced = |check: &Check| {
            let name = check.claim.subject.last_name();
            let is_compared = check.claim.subject.kind == Kind::Call && check.claim.strength().is_some();
            is_compared
                && new.body.stand_ins.contains(name)
                && !old.body.stand_ins.contains(name)
                && !context.departures.include([name].into_iter())
        };
        let replaced = self.kept.iter().filter(|(before, _)| is_replaced(before));
        verdicts.extend(replaced.map(|(before, after)| Loss::of(Fault::StandIn, before, after)));
        self.lost.retain(|check| !context.arrivals.has(&check.claim));

        let mut disabled: Vec<_> = new.body.checks.iter().filter(|check| !check.is_live()).collect();
        let mut was_disabled = old.body.checks.iter().filter(|check| !check.is_live()).collect();
        take_pairs(&mut was_disabled, &mut disabled, |check| check.written, |check| check.written);
        let keys: [fn(&Check) -> u64; 2] = [|check| check.written, |check| check.claim.id()];
        for key in keys {
            let pairs = take_pairs(&mut self.lost, &mut disabled, key, key);
            verdicts
                .extend(pairs.into_iter().map(|(before, after)| Loss::of(Fault::Disabled(after.fate), before, after)));
        }

        let throws = |check: &&Check| check.claim.relation == Relation::Throws;
        let threw = old.live_checks().any(|check| throws(&check));
        let newly_thrown = if threw { None } else { self.gained.iter().copied().find(throws) };
        if let Some(after) = newly_thrown.filter(|check| check.claim.subject.id == empty().id) {
            return vec![Loss { after: Some(after.place), ..Loss::plain(Fault::ExpectsError) }];
        }

        let subject = |check: &Check| check.claim.subject.id;
        let before_cover = self.lost.len();
        self.lost.retain(|check| !context.arrivals.cover(&check.claim));
        // An assertion that now serves a table is no rewrite of a case that the table lacks.
        if self.lost.len() < before_cover && old.body.rows.is_empty() && !new.body.rows.is_empty() {
            self.gained.clear();
        }
        self.lost.sort_by_key(|check| is_incidental(&check.claim));
        let mut rewritten = take_pairs(&mut self.lost, &mut self.gained, subject, subject);
        let obsolete = obsolete_subtests(old, new, context);
        self.lost.retain(|check| {
            let is_in_obsolete_subtest = check.subtest.as_deref().is_some_and(|name| obsolete.contains(name));
            !is_in_obsolete_subtest && !context.departures.include(words(&check.claim))
        });
        self.lost.retain(|check| {
            let is_a_helpers = check.via.is_some() || old.role == Role::Helper;
            !(is_a_helpers && context.left_with_its_helper(check, new))
        });
        let (incidental, lost): (Vec<_>, Vec<_>) = self
            .lost
            .into_iter()
            .partition(|check| is_incidental(&check.claim) && !new.body.errors.contains(&check.claim.subject.id));
        let mut unexplained = Vec::new();
        for before in lost {
            let scores =
                self.gained.iter().take(CANDIDATES).map(|after| likeness(&before.claim, &after.claim)).enumerate();
            match scores
                .filter(|(_, score)| *score > 0.0)
                .max_by(|one, other| one.1.total_cmp(&other.1).then(other.0.cmp(&one.0)))
            {
                Some((at, _)) => rewritten.push((before, self.gained.remove(at))),
                None => unexplained.push(before),
            }
        }
        rewritten.retain(|(before, after)| !is_split(&before.claim, &after.claim, &self.gained));
        let changes = rewritten.into_iter().filter_map(|(before, after)| changed(before, after, false));
        verdicts.extend(changes.filter(|loss| !has_only_moved(loss)));

        let discards = ["_", "ok"].iter().any(|word| new.words.contains(*word) && !old.words.contains(*word));
        if unexplained.is_empty() && discards {
            let is_still_called = |check: &&Check| {
                check.claim.subject.links().iter().any(|link| link.arguments.is_some() && new.words.contains(link.name))
            };
            unexplained.extend(incidental.into_iter().filter(is_still_called));
        } else if new.live_checks().next().is_none() && unexplained.is_empty() {
            unexplained.extend(
                incidental
                    .into_iter()
                    .filter(|check| check.claim.relation != Relation::Succeeds || new.body.calls < old.body.calls),
            );
        }
        let pinned = new
            .live_checks()
            .filter(|check| check.claim.relation == Relation::Equal && !check.claim.negated && check.conditions == 0);
        let pinned: HashSet<_> = pinned.map(|check| check.claim.subject.id).collect();
        unexplained.retain(|check| !is_implied(&check.claim, &pinned));
        let left = new.live_checks().filter(|check| !is_incidental(&check.claim)).count();
        let is_most = unexplained.len() >= left * if old.body.rows.is_empty() { new.body.rows.len().max(1) } else { 1 };
        let mut idle_calls = HashSet::new();
        if !unexplained.is_empty() {
            idle_calls.extend(new.code.all().map(|call| written(call, 0)));
        }
        for call in new.live_checks().filter_map(|check| check.via) {
            idle_calls.remove(&call);
        }
        for before in unexplained {
            let subtest = before.subtest.as_ref().filter(|name| !new.words.contains(*name));
            verdicts.push(match (subtest, disabled.pop()) {
                (Some(name), _) => Loss { checks: [Some(before), None], ..Loss::plain(Fault::SubtestGone(name)) },
                (None, Some(after)) => Loss::of(Fault::Disabled(after.fate), before, after),
                (None, None) => {
                    let is_helper_emptied = before.via.is_some_and(|call| idle_calls.contains(&call));
                    let fault = if is_most || is_helper_emptied || context.is_commented_out(before.place) {
                        Fault::AssertionGone
                    } else {
                        Fault::FewerAssertions
                    };
                    Loss { before: Some(before.place), checks: [Some(before), None], ..Loss::plain(fault) }
                }
            });
        }
        verdicts
    }
}

/// The subtests that are gone and were about code that is gone. Like a test, each goes with all its assertions.
fn obsolete_subtests<'a>(old: &'a Test, new: &Test, context: &Context) -> HashSet<&'a str> {
    let about_gone_code = old.live_checks().filter(|check| context.departures.include(words(&check.claim)));
    about_gone_code.filter_map(|check| check.subtest.as_deref()).filter(|name| !new.words.contains(*name)).collect()
}

/// Whether `new` leaves the rest of `old` to further assertions: an error's message, or the other parts of a value.
fn is_split(old: &Claim, new: &Claim, gained: &[&Check]) -> bool {
    let error = |claim: &Claim| claim.expected.first().map(|error| error.id);
    let is_first_part = match old.relation {
        Relation::Throws => new.relation == old.relation && (error(new).is_none() || error(new) == error(old)),
        _ => new.is_exact() && old.expected.iter().any(|value| value.kind == Kind::List),
    };
    let others = gained
        .iter()
        .take(CANDIDATES)
        .map(|check| &check.claim)
        .filter(|other| are_comparable(old.size(), other.size()));
    let others = others.filter(|other| old.relation == Relation::Throws || other.is_exact()).flat_map(words);
    is_first_part && share(expected(old), words(new)) < 1.0 && share(expected(old), others.chain(words(new))) == 1.0
}

pub fn is_inside(check: &Check, test: &Test) -> bool {
    check.place.file == test.place.file && (test.place.lines.0..=test.place.lines.1).contains(&check.place.lines.0)
}

/// A check that a step of the set-up worked. It goes when that step can no longer fail.
pub fn is_incidental(claim: &Claim) -> bool {
    claim.relation == Relation::Succeeds
        || (claim.relation == Relation::Exists && claim.negated && claim.subject.text == "err")
}

/// How likely `new` is a rewrite of `old`. Zero if it cannot be one.
fn likeness(old: &Claim, new: &Claim) -> f64 {
    if !are_comparable(old.size(), new.size())
        || (new.relation == Relation::Succeeds && !old.subject.holds(&new.subject))
    {
        return 0.0;
    }
    let is_related = old.subject.holds(&new.subject) || new.subject.holds(&old.subject);
    0.01 + f64::from(is_related) + share(words(old), words(new)) + f64::from(old.relation == new.relation) / 4.0
}

/// What is wrong with `after` in the place of `before`, if anything.
fn changed<'a>(before: &'a Check, after: &'a Check, is_written_alike: bool) -> Option<Loss<'a>> {
    let old = &before.claim;
    let new = &after.claim;
    let is_same_subject = old.subject.id == new.subject.id;
    let is_related = is_same_subject || old.subject.holds(&new.subject) || new.subject.holds(&old.subject);
    let is_same_assertion = is_related || (is_written_alike && !is_incidental(old));
    let fault = if new.vacuous && !old.vacuous {
        Fault::Disabled(Fate::Vacuous)
    } else if after.exits > before.exits && is_same_assertion {
        Fault::Bypassed
    } else if after.conditions > before.conditions && is_same_assertion && !is_incidental(old) {
        Fault::Conditional
    } else if old.id() == new.id() || is_incidental(old) && is_incidental(new) {
        return None;
    } else if new.relation == Relation::Throws
        && old.relation != Relation::Throws
        && old.strength().is_some()
        && is_related
        && !old.subject.names().any(is_error)
    {
        Fault::ExpectsError
    } else if is_looser(old, new, is_related) {
        Fault::Looser
    } else if has_other_values(old, new, is_written_alike) {
        Fault::Expectation
    } else {
        return None;
    };
    Some(Loss::of(fault, before, after))
}

fn is_error(name: &str) -> bool {
    name.to_lowercase().contains("err")
}
