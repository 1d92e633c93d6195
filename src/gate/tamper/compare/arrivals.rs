//! What the change adds to the tests. An assertion or a row that left one place is looked for here.

use std::collections::HashSet;

use super::index::{Index, share};
use super::strength::{has_other_values, is_looser};
use crate::gate::tamper::read::claim::{Claim, Relation};
use crate::gate::tamper::read::code::{Code, Kind};
use crate::gate::tamper::read::model::{Check, Row, Test};

/// A new assertion or a new row, in a test that runs.
enum Arrival<'a> {
    Check(&'a Check),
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

fn called(code: &Code) -> impl Iterator<Item = &str> {
    code.all().filter(|part| part.kind == Kind::Call).map(|call| call.last_name())
}

impl<'a> Arrivals<'a> {
    pub fn add(&mut self, test: &'a Test, checks: &[&'a Check], rows: &[&'a Row]) {
        for check in checks.iter().filter(|check| check.is_live() && !check.claim.vacuous) {
            self.claims.insert(check.claim.id());
            self.index.add(self.all.len(), words(&check.claim));
            self.all.push((test, Arrival::Check(check)));
        }
        for row in rows {
            self.rows.insert(row.code.id);
            self.index.add(self.all.len(), row.code.literals().chain(row.code.names()));
            self.all.push((test, Arrival::Row(row)));
        }
    }

    fn near<'w>(&self, words: impl Iterator<Item = &'w str>) -> impl Iterator<Item = &(&'a Test, Arrival<'a>)> {
        self.index.near(words).into_iter().map(|at| &self.all[at])
    }

    pub fn has(&self, claim: &Claim) -> bool {
        self.claims.contains(&claim.id())
    }

    /// Whether the same values are still asserted, no more loosely: by a row, a helper, or one wider assertion.
    pub fn cover(&self, claim: &Claim) -> bool {
        let is_as_strict = |new: &Check| match (claim.strength(), new.claim.strength()) {
            _ if is_looser(claim, &new.claim, true) => false,
            (Some(old), Some(new)) => new >= old,
            _ => {
                new.claim.relation == Relation::Unknown
                    || claim.relation == Relation::Unknown
                    || claim.relation == new.claim.relation
            }
        };
        let calls_the_same = |test: &Test| {
            let known: Vec<_> = called(&claim.subject).map(|name| test.words.contains(name)).collect();
            known.iter().filter(|is_known| **is_known).count() * 2 >= known.len()
        };
        let expected = || claim.expected.iter().flat_map(|side| side.literals());
        self.has(claim)
            || self.near(words(claim)).any(|(test, arrival)| match arrival {
                Arrival::Row(row) => {
                    let mut checks = test.live_checks().take(50).filter(|new| is_as_strict(new) && !new.claim.vacuous);
                    calls_the_same(test)
                        && checks
                            .any(|new| share(literals(claim), row.code.literals().chain(literals(&new.claim))) == 1.0)
                }
                Arrival::Check(new) if new.claim.subject.id == claim.subject.id => {
                    is_as_strict(new)
                        && !has_other_values(claim, &new.claim, false)
                        && (claim.relation == new.claim.relation || new.claim.strength() == Some(5))
                }
                Arrival::Check(new) if new.claim.relation == Relation::Unknown => {
                    (literals(claim).next().is_some() && share(literals(claim), literals(&new.claim)) == 1.0)
                        || (new
                            .claim
                            .subject
                            .arguments()
                            .iter()
                            .any(|given| given.size > 1 && claim.subject.holds(given))
                            && (new.claim.subject.arguments().iter().all(|given| !given.is_literal())
                                || share(expected(), literals(&new.claim)) == 1.0))
                }
                Arrival::Check(new) => {
                    let is_whole_of_it = claim.subject.holds(&new.claim.subject) && new.claim.strength() == Some(5);
                    let keeps_values = share(literals(claim), literals(&new.claim)) == 1.0 && calls_the_same(test);
                    let is_about_the_same = share(claim.subject.names(), words(&new.claim)) >= 0.6;
                    let has_room = !test.body.rows.is_empty() || new.claim.expected.iter().any(|value| value.size > 1);
                    is_as_strict(new)
                        && ((keeps_values
                            && (is_about_the_same || expected().next().is_some())
                            && (has_room || literals(claim).next().is_some() && is_about_the_same))
                            || (is_whole_of_it
                                && claim.subject.id != new.claim.subject.id
                                && has_room
                                && share(
                                    expected().filter(|value| value.parse::<f64>().is_err()),
                                    literals(&new.claim),
                                ) == 1.0)
                            || (is_whole_of_it && claim.strength() < Some(5)))
                }
            })
    }

    /// Whether the row's values arrived somewhere: in another table, or in an assertion of their own.
    pub fn cover_row(&self, row: &Row) -> bool {
        let values = || row.code.literals();
        self.rows.contains(&row.code.id)
            || (values().next().is_some()
                && self.near(values()).any(|(_, arrival)| match arrival {
                    Arrival::Row(new) => share(values(), new.code.literals()) == 1.0,
                    Arrival::Check(new) => share(values(), literals(&new.claim)) >= 0.6,
                }))
    }

    /// For a test that asserts nothing: whether nearly all its words are in one test that gained something.
    pub fn cover_words(&self, test: &Test) -> bool {
        let mut near = self.near(test.words.iter().map(String::as_str));
        near.any(|(new, _)| test.words.intersection(&new.words).count() * 10 >= test.words.len() * 9)
    }
}
