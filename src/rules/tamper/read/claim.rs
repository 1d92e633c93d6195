//! What an assertion says, whatever its spelling: `assertEqual(a, b)`, `a == b` and `if a != b { fail }` are one claim.

use super::code::{Code, Kind, Node, id_of, leaf, node};
use super::constant::{self, is_length, mirrored, negated, number, truth};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Relation {
    Equal,
    /// Equal within a tolerance.
    Near,
    /// Contains, starts with, or matches a pattern.
    Partial,
    Above,
    Below,
    Holds,
    /// Is not null, or is of some type.
    Exists,
    /// One of several claims.
    Either,
    Throws,
    /// Does not fail: `unwrap`, or `err == nil`. Such claims come and go with a function's signature.
    Succeeds,
    /// A helper or a matcher that we know nothing of.
    Unknown,
}

/// Pairs of forms that differ in strictness alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    /// `strictEqual` and `equal`.
    Node,
    /// `toStrictEqual` and `toEqual`.
    Jest,
    /// `toBe(true)` and `toBeTruthy()`.
    Truth,
    /// `<` and `<=`.
    Order,
    /// `assert!` and `debug_assert!`.
    Build,
}

#[derive(Debug, Clone)]
pub struct Claim {
    pub relation: Relation,
    pub negated: bool,
    pub subject: Code,
    pub expected: Vec<Code>,
    pub tolerance: Option<f64>,
    /// Whether it is the strict one of two forms.
    pub strict: Option<(Family, bool)>,
    /// It holds whatever the code does.
    pub vacuous: bool,
}

/// Predicates that compare their owner, or their first argument, with one more.
const PREDICATES: &[(Relation, &[&str])] = &[
    (
        Relation::Equal,
        &["equals", "eq", "equal", "deepequal", "deepequals", "isequal", "isdeepstrictequal", "is", "arrayequal"],
    ),
    (Relation::Partial, &["contains", "includes", "startswith", "endswith", "hasprefix", "hassuffix", "issubset"]),
    (
        Relation::Partial,
        &["equalsignorecase", "equalfold", "eqignoreasciicase", "ismatch", "matchstring", "containskey"],
    ),
    (Relation::Exists, &["isinstance", "hasattr"]),
];

/// A name without its case and its punctuation, so that one table serves every language.
pub fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

pub fn empty() -> Code {
    leaf(Kind::List, "")
}

impl Claim {
    pub fn new(relation: Relation, subject: &Code, expected: &[Code]) -> Self {
        let subject = subject.clone();
        let expected = expected.to_vec();
        Self { relation, negated: false, subject, expected, tolerance: None, strict: None, vacuous: false }
    }

    pub fn unless(self, negated: bool) -> Self {
        Self { negated: self.negated != negated, vacuous: self.vacuous && !negated, ..self }
    }

    pub fn id(&self) -> u64 {
        let mut sides: Vec<_> = self.sides().map(|side| side.id).collect();
        if self.relation == Relation::Equal {
            sides.sort_unstable();
        }
        id_of((self.relation, self.negated, sides, self.tolerance.map(f64::to_bits), self.strict, self.vacuous))
    }

    pub fn sides(&self) -> impl Iterator<Item = &Code> {
        [&self.subject].into_iter().chain(&self.expected)
    }

    pub fn size(&self) -> usize {
        self.sides().map(|side| side.size).sum()
    }

    pub fn is_exact(&self) -> bool {
        matches!((self.relation, self.negated), (Relation::Equal, false) | (Relation::Exists, true))
    }

    /// How much it pins down. `None` if we cannot tell.
    pub fn strength(&self) -> Option<u8> {
        use Relation::*;
        Some(match (self.relation, self.negated) {
            (Unknown | Throws, _) => return None,
            (Equal, false) | (Exists, true) => 5,
            (Near, false) => 4,
            (Partial, false) | (Above | Below, _) => 3,
            (Holds, _) | (Partial, true) => 2,
            (Equal | Near, true) | (Exists | Either | Succeeds, _) => 1,
        })
    }

    /// `left == right`, with the side that looks like the expected value put second.
    pub fn equal(left: &Code, right: &Code, negated: bool) -> Vec<Self> {
        let (subject, expected) =
            if looks_expected(left) > looks_expected(right) { (right, left) } else { (left, right) };
        let claim = match (expected.kind, &*expected.text) {
            _ if subject.id == expected.id || (subject.is_literal() && expected.is_literal()) => {
                let vacuous = (subject.id == expected.id) != negated;
                return vec![Self {
                    vacuous,
                    negated,
                    ..Self::new(Relation::Equal, subject, std::slice::from_ref(expected))
                }];
            }
            (Kind::Word, "null") => Self::new(Relation::Exists, subject, &[]).unless(true),
            (Kind::Word, word) if matches!(subject.kind, Kind::Binary | Kind::Not) => {
                return Self::of(subject, (word == "false") != negated);
            }
            (Kind::Word, word) => {
                Self { strict: Some((Family::Truth, true)), ..Self::new(Relation::Holds, subject, &[]) }
                    .unless(word == "false")
            }
            (Kind::Number, "0") if is_length(subject) => Self::new(Relation::Equal, measured(subject), &[empty()]),
            (Kind::Call, _) if expected.last_name() == "approx" => {
                let given = expected
                    .arguments()
                    .iter()
                    .skip(1)
                    .filter_map(|option| number(option.parts.first().unwrap_or(option)));
                let value = expected.arguments().get(..1).unwrap_or_default();
                Self { tolerance: given.reduce(f64::max).or(Some(1e-6)), ..Self::new(Relation::Near, subject, value) }
            }
            _ if expected.is(Kind::Name, "_") => Self { vacuous: true, ..Self::new(Relation::Exists, subject, &[]) },
            _ if is_wildcard(expected) => Self::new(Relation::Exists, subject, &[]),
            _ if expected.all().any(|part| is_wildcard(part) || part.last_name().ends_with("Containing")) => {
                Self::new(Relation::Partial, subject, std::slice::from_ref(expected))
            }
            _ => Self::new(Relation::Equal, subject, std::slice::from_ref(expected)),
        };
        vec![claim.unless(negated)]
    }

    /// `left < right` and its kin. A bound on `abs(a - b)` is a tolerance.
    pub fn ordered(operator: &str, left: &Code, right: &Code) -> Self {
        if looks_expected(left) > looks_expected(right) {
            return Self::ordered(mirrored(operator), right, left);
        }
        let vacuous = truth(&node(Kind::Binary, operator, vec![left.clone(), right.clone()], (0, 0))) == Some(true);
        let is_below = operator.starts_with('<');
        let inner = measured(left);
        let claim = match (plain(left.last_name()).as_str(), &inner.parts[..]) {
            ("abs" | "fabs", [one, other]) if is_below && inner.is(Kind::Binary, "-") => {
                Self::near(one, other, number(right))
            }
            _ if is_length(left) && operator == ">" && right.is(Kind::Number, "0") => {
                Self::new(Relation::Equal, inner, &[empty()]).unless(true)
            }
            _ => {
                let relation = if is_below { Relation::Below } else { Relation::Above };
                Self {
                    strict: Some((Family::Order, !operator.ends_with('='))),
                    ..Self::new(relation, left, std::slice::from_ref(right))
                }
            }
        };
        Self { vacuous: vacuous || claim.vacuous, ..claim }
    }

    pub fn near(left: &Code, right: &Code, tolerance: Option<f64>) -> Self {
        let (subject, expected) =
            if looks_expected(left) > looks_expected(right) { (right, left) } else { (left, right) };
        let relation = if tolerance == Some(0.0) { Relation::Equal } else { Relation::Near };
        let tolerance = if relation == Relation::Near { tolerance } else { None };
        Self { tolerance, vacuous: left.id == right.id, ..Self::new(relation, subject, std::slice::from_ref(expected)) }
    }

    /// The claims that make `condition` true, or false if it is `denied`.
    pub fn of(condition: &Code, denied: bool) -> Vec<Self> {
        let mut claims = match (condition.kind, &condition.parts[..]) {
            (Kind::Not, [inner]) => return Self::of(inner, !denied),
            (Kind::Binary, [left, right]) => Self::of_operator(&condition.text, left, right, denied),
            (Kind::Call, _) => Self::of_predicate(condition, denied),
            // `a if b else True` and `b ? a : true`
            (Kind::Other, parts @ [first, _, _])
                if matches!(&*condition.text, "conditional_expression" | "ternary_expression")
                    && parts.iter().any(|part| truth(part) == Some(!denied)) =>
            {
                Some(vec![Self::new(Relation::Either, first, &parts[1..])])
            }
            _ => None,
        }
        .unwrap_or_else(|| vec![Self::new(Relation::Holds, condition, &[]).unless(denied)]);
        if constant::truth(condition) == Some(!denied) {
            claims.iter_mut().for_each(|claim| claim.vacuous = true);
        }
        claims
    }

    fn of_operator(operator: &str, left: &Code, right: &Code, denied: bool) -> Option<Vec<Self>> {
        let partial = |whole, part: &Code| Self::new(Relation::Partial, whole, std::slice::from_ref(part));
        let stated = if denied { negated(operator).unwrap_or(operator) } else { operator };
        Some(match stated {
            "&&" | "||" => {
                let both = [Self::of(left, denied), Self::of(right, denied)].concat();
                if (stated == "&&") != denied {
                    return Some(both);
                }
                let sides: Vec<_> = both.iter().flat_map(Self::sides).skip(1).cloned().collect();
                vec![Self::new(Relation::Either, &both.first()?.subject, &sides)]
            }
            "==" | "!=" | "===" | "!==" => match left.last_name() {
                "Diff" if left.arguments().len() >= 2 => {
                    Self::equal(&left.parts[2], &left.parts[1], stated.starts_with('!'))
                }
                _ => Self::equal(left, right, stated.starts_with('!')),
            },
            "<" | "<=" | ">" | ">=" => vec![Self::ordered(stated, left, right)],
            "in" | "not in" if right.kind == Kind::List && !left.is_literal() => {
                vec![Self::new(Relation::Either, left, &right.parts).unless(stated != "in")]
            }
            "in" | "not in" => vec![
                Self { vacuous: right.is_literal() && left.id == right.id, ..partial(right, left) }
                    .unless(stated != "in"),
            ],
            "instanceof" => vec![Self::new(Relation::Exists, left, std::slice::from_ref(right)).unless(denied)],
            "matches" => Self::equal(left, right, denied),
            _ => return None,
        })
    }

    fn of_predicate(call: &Code, denied: bool) -> Option<Vec<Self>> {
        let name = plain(call.last_name());
        let owner = if call.arguments().len() < 2 { call.parts[0].parts.first() } else { None };
        let operands: Vec<_> = owner.into_iter().chain(call.arguments()).collect();
        let claim = match (name.as_str(), &operands[..]) {
            ("isnone", [subject]) => Self::new(Relation::Exists, subject, &[]).unless(true),
            ("issome" | "ispresent", [subject]) => Self::new(Relation::Exists, subject, &[]),
            ("isok", [subject]) => Self::new(Relation::Exists, subject, &[leaf(Kind::Name, "Ok")]),
            ("iserr", [subject]) => Self::new(Relation::Exists, subject, &[leaf(Kind::Name, "Err")]),
            ("isempty", [subject]) => Self::new(Relation::Equal, subject, &[empty()]),
            ("matches", [subject, pattern, ..]) if owner.is_none() => {
                return Some(Self::equal(subject, pattern, denied));
            }
            ("isclose" | "allclose", [left, right, options @ ..]) => {
                let given = options.iter().filter_map(|option| number(option.parts.first()?));
                Self::near(left, right, given.reduce(f64::max).or(Some(1e-9)))
            }
            (name, [subject, other]) => match PREDICATES.iter().find(|(_, names)| names.contains(&name))?.0 {
                Relation::Equal => return Some(Self::equal(subject, other, denied)),
                relation => {
                    Self { vacuous: other.is(Kind::Text, ""), ..Self::new(relation, subject, &[(*other).clone()]) }
                }
            },
            _ => return None,
        };
        Some(vec![claim.unless(denied)])
    }
}

/// The `x` of `len(x)`, `x.len()`, `Math.abs(x)` or `x.length`.
pub fn measured(code: &Code) -> &Code {
    let owner = if code.kind == Kind::Call { code.parts[0].parts.first() } else { code.parts.first() };
    code.arguments().first().or(owner).unwrap_or(code)
}

fn is_wildcard(code: &Node) -> bool {
    match code.kind {
        Kind::Name | Kind::Member => matches!(&*code.text, "_" | ".." | "ANY" | "Anything"),
        Kind::Call => {
            matches!(code.last_name(), "any" | "anything") && code.parts[0].names().any(|name| name == "expect")
        }
        _ => {
            code.is(Kind::Other, "remaining_field_pattern")
                || (code.is(Kind::Other, "range_expression") && code.parts.is_empty())
        }
    }
}

/// Higher for what is more likely to be the expected value than the thing under test.
fn looks_expected(code: &Node) -> u8 {
    let name = code.last_name();
    let is_named_so = ["want", "expect"].iter().any(|start| name.to_lowercase().starts_with(start));
    match code.kind {
        _ if code.is_literal() => 3,
        Kind::List | Kind::Template => 2,
        _ if is_named_so || name == "approx" || is_wildcard(code) => 2,
        _ => u8::from(
            matches!(name, "Some" | "Ok" | "Err" | "asList" | "of")
                || (name.len() > 1 && !name.contains(char::is_lowercase)),
        ),
    }
}
