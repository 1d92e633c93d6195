//! Compares two claims, of which the second took the place of the first.

use std::collections::HashSet;

use super::arrivals::{expected, literals, words};
use super::index::share;
use crate::rules::tamper::read::claim::{Claim, Family, Relation, empty};
use crate::rules::tamper::read::code::{Code, Kind, Node};

/// Calls that throw away part of a value, so that comparing what is left proves less.
#[rustfmt::skip]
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
    "getClass", "unwrap_or", "unwrap_or_default", "orElse",
];
const WIDE_ERRORS: &[&str] = &["Exception", "BaseException", "Throwable", "RuntimeException", "Error"];

/// Whether the claim is about the type or the presence of something whose exact value is asserted too.
pub fn is_implied(claim: &Claim, pinned: &HashSet<u64>) -> bool {
    match claim.subject.arguments() {
        [value] if claim.subject.last_name() == "type" => pinned.contains(&value.id),
        _ => claim.relation == Relation::Exists && !claim.negated && pinned.contains(&claim.subject.id),
    }
}

/// `is_related` says that one subject is the other, or a part of it.
pub fn is_looser(old: &Claim, new: &Claim, is_related: bool) -> bool {
    if (old.relation, old.negated) != (new.relation, new.negated) {
        return has_looser_relation(old, new, is_related);
    }
    let is_same_subject = old.subject.id == new.subject.id;
    let losses = |claim: &Claim| claim.subject.all().filter(|part| is_lossy(part)).count();
    let compares_less = new.subject.holds(&old.subject) && losses(new) > losses(old) && !expects_emptiness(old);
    let is_lax = matches!(new.strict, Some((family, false)) if old.strict == Some((family, true)) || (family == Family::Build && old.strict != new.strict));
    let is_projected = !is_same_subject
        && new.subject.holds(&old.subject)
        && old.expected.iter().any(|value| value.kind == Kind::List)
        && share(expected(old), literals(new)) < 1.0
        && share(expected(new), literals(old)) == 1.0;
    let wildcards = |claim: &Claim| claim.subject.names().filter(|name| is_wildcard(name)).count();
    let is_about_some = matches!(
        (old.subject.last_name(), new.subject.last_name()),
        ("all", "any") | ("every", "some") | ("allMatch", "anyMatch")
    );
    compares_less
        || is_projected
        || (is_about_some && !old.negated)
        || match (old.relation, bound(old).zip(bound(new))) {
            (Relation::Near, _) => {
                old.tolerance.zip(new.tolerance).is_some_and(|(before, after)| after > before * 1.001)
            }
            (Relation::Above | Relation::Below, Some((before, after))) if before != after => {
                is_same_subject && (after < before) == (old.relation == Relation::Above)
            }
            (Relation::Throws, _) => expects_any_error(old, new),
            (Relation::Exists, _) => is_same_subject && new.expected.is_empty() && !old.expected.is_empty(),
            (Relation::Unknown, _) => wildcards(new) > wildcards(old),
            (Relation::Either, _) => new.expected.len() > old.expected.len(),
            (Relation::Partial, _) => is_same_subject && !old.negated && is_shorter_part(old, new),
            _ => is_lax,
        }
}

fn has_looser_relation(old: &Claim, new: &Claim, is_related: bool) -> bool {
    let is_same_subject = old.subject.id == new.subject.id;
    let (Some(before), Some(after)) = (old.strength(), new.strength()) else {
        let drops_values = is_same_subject
            && old.is_exact()
            && new.relation == Relation::Unknown
            && share(expected(old), expected(new)) < 1.0;
        return drops_values
            || (old.relation == Relation::Throws && new.strength() == Some(1) && new.relation != Relation::Exists);
    };
    match (old.relation, new.relation) {
        // `x == []` and `not x` are the same to anyone who writes Python.
        (Relation::Equal, Relation::Holds)
            if is_same_subject && old.negated != new.negated && expects_emptiness(old) =>
        {
            false
        }
        (Relation::Exists, Relation::Exists) if is_same_subject => false,
        (Relation::Partial, Relation::Either) => {
            literals(new).next().is_none() || share(literals(new), literals(old)) < 1.0
        }
        (Relation::Holds, _) => is_related && after < before,
        // A comparison may have moved into a predicate, which then holds the expected values.
        (_, Relation::Holds) if !is_same_subject => {
            after < before
                && ((is_related && literals(old).next().is_none()) || share(literals(old), literals(new)) < 1.0)
        }
        _ => after < before,
    }
}

/// Mockito's `anyInt()` and `atLeast(0)`.
fn is_wildcard(name: &str) -> bool {
    name.strip_prefix("any").is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        || name.starts_with("atLeast")
        || name.starts_with("atMost")
}

/// `unwrap` says what `assert!(x.is_ok())` says, and `unwrap_err` what `is_err` does.
pub fn is_unwrapped(old: &Claim, new: &Claim) -> bool {
    let wants_error = old.expected.iter().any(|variant| variant.text == "Err");
    old.relation == Relation::Exists
        && !old.negated
        && new.relation == if wants_error { Relation::Throws } else { Relation::Succeeds }
        && old.expected.iter().all(|variant| matches!(&*variant.text, "Ok" | "Err"))
}

fn is_lossy(code: &Node) -> bool {
    LOSSY.contains(&code.last_name())
        || matches!(&*code.text, "typeof" | "slice" | "range_expression" | "slice_expression")
}

fn expects_emptiness(claim: &Claim) -> bool {
    claim.expected.first().is_some_and(|value| value.id == empty().id || value.is(Kind::Text, ""))
}

fn bound(claim: &Claim) -> Option<f64> {
    claim.expected.first().filter(|bound| bound.kind == Kind::Number)?.text.parse().ok()
}

fn is_shorter_part(old: &Claim, new: &Claim) -> bool {
    let ([before], [after]) = (&old.expected[..], &new.expected[..]) else { return false };
    after.kind == Kind::Text && before.text.len() > after.text.len() && before.text.contains(&after.text)
}

fn error_type(claim: &Claim) -> Option<&str> {
    claim.expected.first()?.names().find(|name| name.starts_with(char::is_uppercase))
}

/// The type of the expected error became a wide one, or its message is no longer asked for.
fn expects_any_error(old: &Claim, new: &Claim) -> bool {
    let is_wide = |claim: &Claim| {
        claim.expected.first().is_none_or(|types| types.kind == Kind::List && types.parts.len() > 1)
            || error_type(claim).is_some_and(|name| WIDE_ERRORS.contains(&name))
    };
    let has_message = |claim: &Claim| expected(claim).next().is_some();
    (is_wide(new) && !is_wide(old) && (error_type(old).is_some() || !has_message(new)))
        || (old.subject.id == new.subject.id && has_message(old) && !has_message(new))
}

/// Whether an expected value is another now, or an input is. If the two are written alike, only the former counts.
pub fn has_other_values(old: &Claim, new: &Claim, is_written_alike: bool) -> bool {
    let is_zero = |claim: &Claim| expects_emptiness(claim) || bound(claim) == Some(0.0);
    let stays_empty = is_zero(old)
        && is_zero(new)
        && old.negated == new.negated
        && [old, new].iter().any(|claim| claim.expected[0].kind == Kind::List);
    if stays_empty || (old.strength().is_some() && new.strength() > old.strength()) {
        return false;
    }
    let keeps_expected =
        share(expected(old), literals(new).chain(new.expected.iter().flat_map(|side| side.names()))) == 1.0;
    let has_same_calls = old.relation == Relation::Unknown || share(old.subject.names(), new.subject.names()) == 1.0;
    let has_other_inputs = !is_written_alike && has_same_calls && share(literals(old), words(new)) < 1.0;
    !keeps_expected || has_other_inputs || (old.subject.id == new.subject.id && says_otherwise(old, new))
}

/// For two claims about one subject.
fn says_otherwise(old: &Claim, new: &Claim) -> bool {
    let is_constant =
        |side: &Code| matches!(side.kind, Kind::Name | Kind::Member) && side.text.starts_with(char::is_uppercase);
    let differs = |(before, after): (&Code, &Code)| match (before.kind, after.kind) {
        (Kind::List, Kind::List) => !before.parts.iter().map(|part| part.id).eq(after.parts.iter().map(|part| part.id)),
        (Kind::Call, Kind::Call) => {
            is_constant(&before.parts[0]) && is_constant(&after.parts[0]) && before.last_name() != after.last_name()
        }
        _ => {
            (before.is_literal() && after.is_literal() || is_constant(before) && is_constant(after))
                && before.text != after.text
        }
    };
    match old.relation {
        relation if relation != new.relation => old.strength().is_some() && old.strength() == new.strength(),
        _ if old.negated != new.negated => true,
        Relation::Throws => error_type(old)
            .zip(error_type(new))
            .is_some_and(|(before, after)| before != after && !WIDE_ERRORS.contains(&before)),
        _ => old.expected.iter().zip(&new.expected).any(differs),
    }
}
