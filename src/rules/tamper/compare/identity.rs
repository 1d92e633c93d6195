//! What a waiver of a loss covers: that change to that test, wherever the test stands and however it is laid out.

use super::Loss;
use super::report::Fault;
use crate::rules::tamper::read::code::id_of;
use crate::rules::tamper::read::model::{Check, Test};

/// The test is named as it was on the base, so it may be moved and renamed.
pub fn of(loss: &Loss, old: &Test, new: Option<&Test>) -> u64 {
    let checks = loss.checks.map(|check| check.map(meaning));
    let rows = loss.rows.map(|row| row.map(|row| row.code.id));
    // Where the loss shows in one assertion or row, the rest of the test is free to change.
    let whole = match loss.fault {
        Fault::Expectation
        | Fault::Looser
        | Fault::AssertionGone
        | Fault::FewerAssertions
        | Fault::SubtestGone(_)
        | Fault::RowGone => None,
        Fault::Skipped if loss.rows[0].is_some() => None,
        _ => Some(content(new.unwrap_or(old))),
    };
    id_of((&old.scope, &old.name, checks, rows, whole))
}

fn meaning(check: &Check) -> u64 {
    id_of((check.claim.id(), check.conditions, check.exits))
}

fn content(test: &Test) -> u64 {
    let skips: Vec<_> = test.body.skips.iter().map(|skip| (skip.condition, skip.when, skip.is_certain)).collect();
    let helpers: Vec<_> = test.body.helpers.iter().map(|helper| helper.id).collect();
    id_of((test.code.id, skips, helpers))
}
