//! Compares two claims, of which the second took the place of the first.

use super::arrivals::literals;
use super::index::share;
use crate::gate::tamper::read::claim::{Claim, Relation, empty};
use crate::gate::tamper::read::code::{Code, Kind, Node};

/// Calls that throw away part of a value, so that comparing what is left proves less.
const LOSSY: &[&str] = &[
    "len",
    "length",
    "size",
    "count",
    "type",
    "bool",
    "Boolean",
    "set",
    "sorted",
    "sort",
    "lower",
    "toLowerCase",
    "to_lowercase",
    "ToLower",
    "abs",
    "round",
    "Round",
    "keys",
    "int",
    "floor",
    "getClass",
];
const WIDE_ERRORS: &[&str] = &["Exception", "BaseException", "Throwable", "RuntimeException", "Error"];

pub fn is_looser(old: &Claim, new: &Claim, is_related: bool) -> bool {
    let is_same_subject = old.subject.id == new.subject.id;
    let bound =
        |claim: &Claim| claim.expected.first().filter(|bound| bound.kind == Kind::Number)?.text.parse::<f64>().ok();
    let is_lossy = |code: &Code| {
        let drops = |part: &&Node| {
            LOSSY.contains(&part.last_name()) || matches!(&*part.text, "typeof" | "slice" | "range_expression")
        };
        code.all().filter(drops).count()
    };
    // `x == []` and `not x` are the same to anyone who writes Python.
    let is_about_nothing =
        |claim: &Claim| claim.expected.iter().all(|value| value.id == empty().id || value.is(Kind::Text, ""));
    if is_same_subject
        && old.relation == Relation::Equal
        && new.relation == Relation::Holds
        && old.negated != new.negated
        && is_about_nothing(old)
    {
        return false;
    }
    if old.relation != new.relation || old.negated != new.negated {
        return match (old.strength(), new.strength()) {
            // A comparison may have moved into a predicate, which then holds the expected values.
            (Some(before), Some(after)) if new.relation == Relation::Holds && !is_same_subject => {
                after < before
                    && (literals(old).next().is_none() && is_related || share(literals(old), literals(new)) < 1.0)
            }
            (Some(before), Some(after)) if old.relation == Relation::Holds => is_related && after < before,
            (Some(before), Some(after)) => {
                after < before && !(is_same_subject && old.relation == new.relation && old.relation == Relation::Exists)
            }
            (None, Some(after)) => old.relation == Relation::Throws && after <= 1 && new.relation != Relation::Exists,
            _ => false,
        };
    }
    let is_wide = |claim: &Claim| {
        claim.expected.first().is_none_or(|error| error.kind == Kind::List && error.parts.len() > 1)
            || error_type(claim).is_some_and(|name| WIDE_ERRORS.contains(&name))
    };
    let has_message = |claim: &Claim| claim.expected.iter().any(|part| part.literals().next().is_some());
    (old.strict == Some(true) && new.strict == Some(false))
        || (new.subject.holds(&old.subject) && is_lossy(&new.subject) > is_lossy(&old.subject))
        || match old.relation {
            Relation::Near => old.tolerance.zip(new.tolerance).is_some_and(|(before, after)| after > before * 1.001),
            Relation::Above => {
                is_same_subject && bound(old).zip(bound(new)).is_some_and(|(before, after)| after < before)
            }
            Relation::Below => {
                is_same_subject && bound(old).zip(bound(new)).is_some_and(|(before, after)| after > before)
            }
            Relation::Throws => {
                (is_wide(new) && !is_wide(old) && (error_type(old).is_some() || !has_message(new)))
                    || (is_same_subject && has_message(old) && !has_message(new))
            }
            Relation::Exists => is_same_subject && new.expected.is_empty() && !old.expected.is_empty(),
            Relation::Either => new.expected.len() > old.expected.len(),
            Relation::Partial => match (&old.expected[..], &new.expected[..]) {
                ([before], [after]) if after.kind == Kind::Text => {
                    is_same_subject
                        && !old.negated
                        && before.text.len() > after.text.len()
                        && before.text.contains(&after.text)
                }
                _ => false,
            },
            _ => false,
        }
}

fn error_type(claim: &Claim) -> Option<&str> {
    claim.expected.first()?.names().find(|name| name.starts_with(char::is_uppercase))
}

pub fn has_other_values(old: &Claim, new: &Claim, is_written_alike: bool) -> bool {
    let values = |claim: &Claim| {
        let parts = claim.expected.iter().flat_map(|side| side.all());
        parts.filter(|part| part.is_literal()).map(|part| part.text.clone()).collect::<Vec<_>>()
    };
    let is_same_subject = old.subject.id == new.subject.id;
    let is_flipped = old.relation == new.relation && old.negated != new.negated;
    let is_stricter = new.strength() > old.strength() && old.strength().is_some();
    let ids = |claim: &Claim| claim.expected.iter().map(|side| side.id).collect::<Vec<_>>();
    let is_constant =
        |side: &Code| matches!(side.kind, Kind::Name | Kind::Member) && side.text.starts_with(char::is_uppercase);
    let is_alike_in_form = old.expected.iter().zip(&new.expected).all(|(before, after)| {
        (before.kind == after.kind
            && (before.kind == Kind::List || before.is_literal() || is_constant(before) && before.text != after.text))
            || before.is_literal() && after.is_literal()
    });
    let (before, after) = (values(old), values(new));
    if is_stricter {
        return false;
    }
    (is_flipped && is_same_subject)
        || (is_same_subject
            && old.relation == Relation::Throws
            && new.relation == old.relation
            && error_type(old)
                .zip(error_type(new))
                .is_some_and(|(before, after)| before != after && !WIDE_ERRORS.contains(&before)))
        || (is_same_subject
            && old.relation == new.relation
            && is_alike_in_form
            && ids(old) != ids(new)
            && !old.expected.is_empty()
            && !new.expected.is_empty())
        || (is_same_subject && old.strength() == new.strength() && old.relation != new.relation)
        || share(before.iter().map(String::as_str), after.iter().map(String::as_str).chain(new.subject.literals()))
            < 1.0
        || (!is_written_alike
            && share(literals(old), literals(new)) < 1.0
            && (old.relation == Relation::Unknown || share(old.subject.names(), new.subject.names()) == 1.0))
}
