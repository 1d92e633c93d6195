//! The names by which assertion libraries state each relation.

use super::claim::{Relation, plain};

#[derive(Clone, Copy, PartialEq)]
pub enum Matcher {
    Is(Relation),
    Order(&'static str),
    Truth(bool),
    Null,
    Empty,
    Length,
    /// The subject is one of the expected values, or for `assertIn` the other way round.
    Within,
}

/// Matchers by their plain names, without a leading `assert`, `to`, `be`, `is`, `has` or `not`.
#[rustfmt::skip]
const MATCHERS: &[(Matcher, &[&str])] = &[
    (Matcher::Is(Relation::Equal), &[
        "", "eq", "eql", "equal", "equals", "equalto", "strictequal", "deepequal", "deepstrictequal", "same", "sameas",
        "arrayequals", "listequal", "dictequal", "tupleequal", "setequal", "sequenceequal", "multilineequal",
        "iterableequals", "equalvalues", "exactly", "containsexactly", "jsoneq", "equalerror", "matchinlinesnapshot",
        "matchsnapshot", "snapshot", "debugsnapshot", "calledwith", "calledoncewith", "calledtimes",
        "message", "erroris", "streq",
    ]),
    (Matcher::Is(Relation::Near), &["almostequal", "almostequals", "closeto", "approximately", "indelta", "inepsilon", "allclose", "relativeeq", "absdiffeq", "approxeq"]),
    (Matcher::Is(Relation::Partial), &[
        "contain", "contains", "containequal", "containeql", "containsstring", "include", "includes", "match", "matches",
        "matchobject", "regex", "regexp", "startswith", "startwith", "endswith", "endwith", "subset", "countequal",
        "elementsmatch", "containsexactlyinanyorder", "errorcontains", "messagecontaining", "equaltoignoringcase",
        "containskey", "item", "items", "between", "within", "keys",
    ]),
    (Matcher::Is(Relation::Exists), &["defined", "exist", "exists", "instance", "instanceof", "type", "typeof", "a", "an", "called", "error", "present", "some"]),
    (Matcher::Is(Relation::Throws), &[
        "throw", "throws", "throwerror", "throwsexactly", "raises", "raisesregex", "raisesregexp", "rejects", "rejected",
        "rejectedwith", "panics", "panicswithvalue", "panicswitherror", "warns",
    ]),
    (Matcher::Order(">"), &["greater", "greaterthan", "above", "gt", "positive"]),
    (Matcher::Order(">="), &["greaterequal", "greaterorequal", "greaterthanorequal", "greaterthanorequalto", "least", "atleast", "gte"]),
    (Matcher::Order("<"), &["less", "lessthan", "below", "lt", "negative"]),
    (Matcher::Order("<="), &["lessequal", "lessorequal", "lessthanorequal", "lessthanorequalto", "most", "atmost", "lte"]),
    (Matcher::Truth(true), &["true", "truthy", "ok"]),
    (Matcher::Truth(false), &["false", "falsy"]),
    (Matcher::Null, &["none", "nil", "null", "undefined", "nullvalue", "noerror", "iferror", "nilerror"]),
    (Matcher::Empty, &["empty", "zero"]),
    (Matcher::Length, &["len", "length", "lengthof", "size"]),
    (Matcher::Within, &["in", "oneof"]),
];

/// The matcher of this name, and whether the name negates it.
pub fn lookup(name: &str) -> Option<(Matcher, bool)> {
    let full = plain(name);
    let mut negated = false;
    let mut rest = full.as_str();
    loop {
        if let Some((matcher, _)) = MATCHERS.iter().find(|(_, names)| names.contains(&rest)) {
            return Some((*matcher, negated));
        }
        if rest == "ne" {
            return Some((Matcher::Is(Relation::Equal), true));
        }
        let prefixes = ["assert", "debug", "prop", "to", "been", "be", "is", "have", "has", "does", "not"];
        let prefix = prefixes.into_iter().find(|prefix| rest.starts_with(prefix))?;
        negated ^= prefix == "not";
        rest = &rest[prefix.len()..];
    }
}
