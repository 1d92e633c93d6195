//! What the change adds to the tests. An assertion or a row that left one place is looked for here.

use std::collections::HashSet;

use super::index::{Index, are_comparable, share};
use super::strength::{has_other_values, is_looser, is_unwrapped};
use crate::rules::tamper::read::claim::{Claim, Relation};
use crate::rules::tamper::read::code::Kind;
use crate::rules::tamper::read::model::{Check, Row, Test};

/// How many of a table test's assertions are tried with a row.
const CHECKS_PER_ROW: usize = 50;

/// A new assertion or a new row, in a test that runs.
enum Arrival<'a> {
    Check(&'a Claim),
    Row(&'a Row),
}

#[derive(Default)]
pub struct Arrivals<'a> {
    all: Vec<(&'a Test, Arrival<'a>)>,
    index: Index<'a>,
    claims: HashSet<u64>,
    rows: HashSet<u64>,
}

pub fn literals(claim: &Claim) -> impl Iterator<Item = &str> {
    claim.sides().flat_map(|side| side.literals())
}

pub fn words(claim: &Claim) -> impl Iterator<Item = &str> {
    literals(claim).chain(claim.sides().flat_map(|side| side.names()))
}

pub fn expected(claim: &Claim) -> impl Iterator<Item = &str> {
    claim.expected.iter().flat_map(|side| side.literals())
}

impl<'a> Arrivals<'a> {
    pub fn add(&mut self, test: &'a Test, checks: &[&'a Check], rows: &[&'a Row]) {
        for claim in checks.iter().map(|check| &check.claim).filter(|claim| !claim.vacuous) {
            self.claims.insert(claim.id());
            self.index.add(self.all.len(), words(claim));
            self.all.push((test, Arrival::Check(claim)));
        }
        for row in rows {
            self.rows.insert(row.code.id);
            self.index.add(self.all.len(), row.code.literals().chain(row.code.names()));
            self.all.push((test, Arrival::Row(row)));
        }
    }

    fn near<'w>(
        &self,
        size: usize,
        words: impl Iterator<Item = &'w str>,
    ) -> impl Iterator<Item = &(&'a Test, Arrival<'a>)> {
        self.index.near(words).into_iter().map(|at| &self.all[at]).filter(move |(_, arrival)| match arrival {
            Arrival::Check(claim) => are_comparable(size, claim.size()),
            Arrival::Row(row) => are_comparable(size, row.code.size),
        })
    }

    pub fn has(&self, claim: &Claim) -> bool {
        self.claims.contains(&claim.id())
    }

    /// Whether the same values are still asserted, no more loosely: by a row, a helper, or one wider assertion.
    pub fn cover(&self, old: &Claim) -> bool {
        self.has(old)
            || self.near(old.size(), words(old)).any(|(test, arrival)| match arrival {
                Arrival::Row(row) => row_covers(old, row, test),
                Arrival::Check(new) if new.subject.id == old.subject.id => {
                    let is_of_a_kind = old.relation == new.relation || new.is_exact();
                    is_unwrapped(old, new)
                        || (is_of_a_kind && is_as_strict(old, new) && !has_other_values(old, new, false))
                }
                Arrival::Check(new) if new.relation == Relation::Throws && old.relation != Relation::Throws => {
                    error_covers(old, new)
                }
                Arrival::Check(new) if new.relation == Relation::Unknown => helper_covers(old, new),
                Arrival::Check(new) => (is_as_strict(old, new) && restates(old, new, test)) || is_wider(old, new),
            })
    }

    /// Whether the row's values arrived somewhere: in another table, or in an assertion of their own.
    pub fn cover_row(&self, row: &Row) -> bool {
        let values = || row.code.literals();
        self.rows.contains(&row.code.id)
            || self.near(row.code.size, values()).any(|(_, arrival)| match arrival {
                Arrival::Row(new) => share(values(), new.code.literals()) == 1.0,
                // The row's label is left behind, and `true` or `false` has become the form of the assertion.
                Arrival::Check(new) => {
                    share(values().filter(|value| !matches!(*value, "true" | "false" | "null")), literals(new)) >= 0.6
                }
            })
    }

    /// For a test that asserts nothing: whether nearly all its words are in one test that gained something.
    pub fn cover_words(&self, test: &Test) -> bool {
        let mut near = self.near(test.code.size, test.words.iter().map(String::as_str));
        near.any(|(new, _)| test.words.intersection(&new.words).count() * 10 >= test.words.len() * 9)
    }
}

fn is_as_strict(old: &Claim, new: &Claim) -> bool {
    !is_looser(old, new, true)
        && match (old.strength(), new.strength()) {
            (Some(before), Some(after)) => after >= before,
            _ => old.relation == new.relation || [old.relation, new.relation].contains(&Relation::Unknown),
        }
}

/// Whether `test` makes at least half of the calls that the claim was about.
fn calls_the_same(old: &Claim, test: &Test) -> bool {
    let calls = || old.subject.all().filter(|part| part.kind == Kind::Call);
    calls().filter(|call| test.words.contains(call.last_name())).count() * 2 >= calls().count()
}

fn row_covers(old: &Claim, row: &Row, test: &Test) -> bool {
    let claims = test.live_checks().take(CHECKS_PER_ROW).map(|check| &check.claim);
    let mut claims =
        claims.filter(|new| !new.vacuous && are_comparable(old.size(), new.size()) && is_as_strict(old, new));
    // A lone value may serve as both input and result.
    let uses = if row.code.size == 1 { 2 } else { 1 };
    let values = || (0..uses).flat_map(|_| row.code.literals());
    calls_the_same(old, test) && claims.any(|new| share(literals(old), values().chain(literals(new))) == 1.0)
}

/// A message that was asserted of a caught error is now part of the expected error.
fn error_covers(old: &Claim, new: &Claim) -> bool {
    let overlap =
        |one: &str, other: &str| one.len().min(other.len()) > 3 && (one.contains(other) || other.contains(one));
    expected(old).next().is_some() && expected(old).all(|value| expected(new).any(|pattern| overlap(value, pattern)))
}

/// A helper that is out of sight is trusted with the same values, or with the same subject.
fn helper_covers(old: &Claim, new: &Claim) -> bool {
    let given = new.subject.arguments();
    let gets_values = literals(old).next().is_some() && share(literals(old), literals(new)) == 1.0;
    let gets_subject = given.iter().any(|argument| argument.size > 1 && old.subject.holds(argument));
    let gets_no_other_value =
        given.iter().all(|argument| !argument.is_literal()) || share(expected(old), literals(new)) == 1.0;
    (gets_values || (gets_subject && gets_no_other_value)) && !is_looser(old, new, true)
}

/// The same values, reached in another way.
fn restates(old: &Claim, new: &Claim, test: &Test) -> bool {
    let is_about_the_same = share(old.subject.names(), words(new)) >= 0.6;
    let has_room = !test.body.rows.is_empty() || new.expected.iter().any(|value| value.size > 1);
    let is_telling = match has_room {
        true => is_about_the_same || expected(old).next().is_some(),
        false => is_about_the_same && literals(old).next().is_some(),
    };
    let keeps_result = expected(new).next().is_none() || share(expected(old), expected(new)) == 1.0;
    is_telling && keeps_result && calls_the_same(old, test) && share(literals(old), literals(new)) == 1.0
}

/// `x == Entry("a", [1])` in place of `x.name == "a"` and `len(x.values) == 1`. A number may be such a length.
fn is_wider(old: &Claim, new: &Claim) -> bool {
    let texts = expected(old).filter(|value| value.parse::<f64>().is_err());
    let holds_values = new.expected.iter().any(|value| value.size > 1) && share(texts, literals(new)) == 1.0;
    let matches_fields =
        new.relation == Relation::Partial && !new.negated && holds_values && share(expected(old), literals(new)) == 1.0;
    old.subject.holds(&new.subject) && (matches_fields || (new.is_exact() && (holds_values || !old.is_exact())))
}
