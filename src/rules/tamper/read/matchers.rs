//! Reads the calls of assertion libraries as claims.

use super::claim::{Claim, Family, Relation, empty, plain};
use super::code::{Code, Kind, Link, leaf, node};
use super::constant::number;
use super::script;
use super::vocabulary::{Matcher, lookup};
use crate::rules::syntax::Language;

/// Steps of a fluent assertion that claim nothing.
const FILLERS: &[&str] = &[
    "to",
    "be",
    "been",
    "is",
    "that",
    "which",
    "and",
    "has",
    "have",
    "with",
    "at",
    "of",
    "same",
    "does",
    "deep",
    "a",
    "an",
    "own",
    "nested",
    "any",
    "all",
    "not",
    "resolves",
    "eventually",
    "as",
    "describedAs",
    "withFailMessage",
    "soft",
];

/// Values whose methods are assertions, though the methods' names do not say so.
const LIBRARIES: &[&str] = &["assert", "require", "Require", "Assert", "strict", "should", "t", "s", "suite", "is"];

/// The claims of one call or member chain. `None` if it is no assertion.
pub fn claims(code: &Code, language: Language) -> Option<Vec<Claim>> {
    let links = code.links();
    let opens = |link: &Link| {
        let is_call = link.arguments.is_some() && link.owner.is_none_or(|owner| owner.kind == Kind::Name);
        match link.name {
            // The `assert_cmd` crate.
            "assert" => language == Language::Rust && link.owner.is_some(),
            _ if language == Language::Rust => false,
            "should" => link.owner.is_some() && link.arguments.is_none(),
            name => is_call && (matches!(name, "expect" | "Expect" | "soft") || name.starts_with("assertThat")),
        }
    };
    let is_script = script::is_script(language);
    match links.iter().position(opens) {
        Some(at)
            if at + 1 < links.len()
                && links[at + 1].name != "expect"
                && (links[at].owner.is_none() || !is_script || links[at + 1].name != "end") =>
        {
            Some(fluent(links[at], &links[at + 1..]))
        }
        _ if is_script && links[1..].iter().any(|link| link.name == "expect") => Some(responses(&links)),
        _ => {
            let mut claims = function(&links, language)?;
            if code.last_name().starts_with("debug_") {
                claims.iter_mut().for_each(|claim| claim.strict = Some((Family::Build, false)));
            }
            Some(claims)
        }
    }
}

fn apply(name: &str, subject: &Code, expected: &[Code], denied: bool) -> Vec<Claim> {
    let Some((matcher, negated)) = lookup(name) else {
        let expected = [&[leaf(Kind::Name, name)], expected].concat();
        return vec![Claim::new(Relation::Unknown, subject, &expected).unless(denied)];
    };
    let negated = negated != denied;
    let claim = match (matcher, expected.first()) {
        (Matcher::Is(Relation::Equal), Some(_)) if plain(name).ends_with("with") || name == "containsExactly" => {
            Claim::new(Relation::Equal, subject, &[node(Kind::List, "", expected.to_vec(), (0, 0))])
        }
        (Matcher::Is(Relation::Equal), Some(value)) => return Claim::equal(subject, value, negated),
        (Matcher::Is(Relation::Near), Some(value)) => Claim::near(subject, value, tolerance(name, &expected[1..])),
        (Matcher::Is(Relation::Throws), _) if negated => {
            return vec![Claim::new(Relation::Succeeds, &thrower(subject), &[])];
        }
        (Matcher::Is(Relation::Throws), _) => Claim::new(Relation::Throws, &thrower(subject), expected),
        (Matcher::Is(Relation::Partial), Some(part)) => {
            let vacuous = part.is(Kind::Text, "") || part.is(Kind::Text, "/.*/") || part.id == subject.id;
            Claim { vacuous, ..Claim::new(Relation::Partial, subject, expected) }
        }
        (Matcher::Is(relation), _) => {
            Claim { vacuous: subject.is_literal(), ..Claim::new(relation, subject, expected) }
        }
        (Matcher::Order(operator), bound) => {
            let bound = bound.cloned().unwrap_or_else(|| leaf(Kind::Number, "0"));
            return Claim::of(&node(Kind::Binary, operator, vec![subject.clone(), bound], (0, 0)), negated);
        }
        (Matcher::Truth(holds), _) => return Claim::of(subject, holds == negated),
        (Matcher::Null, _) => Claim::new(Relation::Exists, subject, &[]).unless(true),
        (Matcher::Empty, _) => Claim::new(Relation::Equal, subject, &[empty()]),
        (Matcher::Length, Some(size)) => {
            return Claim::equal(&node(Kind::Member, "length", vec![subject.clone()], (0, 0)), size, negated);
        }
        (Matcher::Within, Some(whole)) => {
            return Claim::of(&node(Kind::Binary, "in", vec![subject.clone(), whole.clone()], (0, 0)), negated);
        }
        _ => Claim::new(Relation::Unknown, subject, expected),
    };
    vec![claim.unless(negated)]
}

/// The code that is to throw: a function's body, and of that the only statement if there is just one.
pub fn thrower(code: &Code) -> Code {
    match (code.kind, &code.parts[..]) {
        (Kind::Function, [_, _, inner]) | (Kind::Block | Kind::Return | Kind::Await, [inner]) => thrower(inner),
        _ => code.clone(),
    }
}

/// Jest and unittest count decimal places; the others give a distance.
fn tolerance(name: &str, options: &[Code]) -> Option<f64> {
    let default_places =
        [("toBeCloseTo", 2.0), ("assertAlmostEqual", 7.0)].into_iter().find(|(known, _)| *known == name);
    let given = options.iter().filter(|option| option.text != "msg").find_map(|option| {
        let value = number(option).or_else(|| number(option.parts.last()?))?;
        let is_places = default_places.is_some() && option.text != "delta";
        Some(if is_places { 10_f64.powf(-value) / 2.0 } else { value })
    });
    given.or(default_places.map(|(_, places)| 10_f64.powf(-places) / 2.0))
}

/// `expect(a).not.toBe(b)`, `a.should.equal(b)` and `assertThat(a).hasSize(1).contains(b)`.
fn fluent(opening: Link, rest: &[Link]) -> Vec<Claim> {
    let Some(subject) = opening.arguments.and_then(<[Code]>::first).or(opening.owner) else { return Vec::new() };
    if opening.name.contains("Thrown") || opening.name.contains("Exception") || rest[0].name == "rejects" {
        let details = rest.iter().flat_map(|link| link.arguments.unwrap_or_default()).chain([subject]);
        let (code, mut expected): (Vec<_>, Vec<_>) = details.cloned().partition(|part| part.kind == Kind::Function);
        let subject = code.first().cloned().or_else(|| expected.pop());
        return subject.iter().map(|subject| Claim::new(Relation::Throws, &thrower(subject), &expected)).collect();
    }
    let mut claims = Vec::new();
    let mut denied = false;
    for link in rest {
        denied ^= link.name == "not";
        let is_filler =
            FILLERS.contains(&link.name) && (link.arguments.is_none() || link.name.len() > 3 || link.name == "as");
        // Jest's matchers do nothing unless they are called.
        if is_filler || (link.arguments.is_none() && link.name.starts_with("to")) {
            continue;
        }
        let strict = [("toStrictEqual", true), ("toEqual", false)].iter().find(|(name, _)| *name == link.name);
        let mut found = apply(link.name, subject, link.arguments.unwrap_or_default(), denied);
        for claim in &mut found {
            match (link.name, claim.relation) {
                ("toBeTruthy" | "toBeFalsy" | "ok", Relation::Holds) => claim.strict = Some((Family::Truth, false)),
                (_, Relation::Equal) => claim.strict = strict.map(|(_, strict)| (Family::Jest, *strict)),
                _ => {}
            }
        }
        claims.extend(found);
    }
    claims
}

/// Supertest's `request(app).get(path).expect(200).expect(header, value)`.
fn responses(links: &[Link]) -> Vec<Claim> {
    let expectations = || links.iter().filter(|link| link.name == "expect");
    let Some(request) = expectations().find_map(|link| link.owner) else { return Vec::new() };
    let part = |name: &str, value: &Code| {
        let relation = if value.kind == Kind::Text
            && value.text.starts_with('/')
            && value.text[1..].contains('/')
            && name != "location"
        {
            Relation::Partial
        } else {
            Relation::Equal
        };
        Claim::new(relation, &node(Kind::Member, name, vec![request.clone()], (0, 0)), std::slice::from_ref(value))
    };
    let is_callback =
        |code: &Code| code.kind == Kind::Function || matches!(&*code.text, "done" | "cb" | "next" | "callback");
    let claims = expectations().flat_map(|link| {
        let values: Vec<_> = link
            .arguments
            .unwrap_or_default()
            .iter()
            .filter(|value| value.is_literal() || !is_callback(value))
            .collect();
        match values[..] {
            [status, ref body @ ..] if status.kind == Kind::Number => {
                [part("status", status)].into_iter().chain(body.first().map(|body| part("body", body))).collect()
            }
            [header, value] => vec![part(&header.text.to_lowercase(), value)],
            [helper] if helper.kind == Kind::Call => {
                vec![Claim::new(Relation::Unknown, request, std::slice::from_ref(helper))]
            }
            [body] => vec![part("body", body)],
            _ => Vec::new(),
        }
    });
    claims.collect()
}

/// `assertEquals(a, b)`, `assert.Equal(t, a, b)`, `assert_eq!(a, b)`, `pytest.raises(E)` and `mock.assert_called()`.
fn function(links: &[Link], language: Language) -> Option<Vec<Claim>> {
    let last = links.last()?;
    let mut name = last.name;
    let mut arguments = last.arguments?;
    let owner = links.len().checked_sub(2).map_or("", |at| links[at].name);
    let is_named = plain(name).trim_start_matches("debug").trim_start_matches("prop").starts_with("assert");
    if language == Language::Go
        && arguments.first().is_some_and(|first| matches!(first.last_name(), "t" | "T" | "tb" | "b"))
    {
        arguments = &arguments[1..];
        name = name.strip_suffix('f').filter(|short| lookup(short).is_some()).unwrap_or(name);
    }
    let is_library = LIBRARIES.contains(&owner)
        && language != Language::Rust
        && language != Language::Java
        && language != Language::Python;
    if owner == "console"
        || !(is_named || (is_library && lookup(name).is_some()) || (owner == "pytest" && lookup(name).is_some()))
    {
        return None;
    }
    if plain(name).trim_start_matches("debug").trim_start_matches("prop") == "assert" {
        return Some(Claim::of(arguments.first()?, false));
    }
    if name == "assertThat" {
        let [.., subject, matcher] = arguments else { return Some(Vec::new()) };
        return Some(hamcrest(subject, matcher, false));
    }
    let (matcher, _) = lookup(name)?;
    if name.contains("called") {
        return Some(apply(name, last.owner?, arguments, false));
    }
    if language == Language::Java {
        arguments = without_message(arguments, matcher);
    }
    let mut claims = match (matcher, arguments) {
        (Matcher::Is(Relation::Throws), _) if matches!(language, Language::Python | Language::Java) => {
            let is_code = |part: &&Code| part.kind == Kind::Function;
            let called = arguments
                .iter()
                .find(is_code)
                .or(arguments.get(1).filter(|code| !matches!(code.kind, Kind::Text | Kind::Pair)));
            let expected: Vec<_> =
                arguments.iter().take_while(|part| called.is_none_or(|code| code.id != part.id)).cloned().collect();
            apply(name, called.unwrap_or(&empty()), &expected, false)
        }
        (Matcher::Is(Relation::Equal), [expected, actual, delta]) if language == Language::Java => {
            vec![Claim::near(actual, expected, number(delta)).unless(name.contains("Not"))]
        }
        (Matcher::Is(Relation::Equal | Relation::Near), [expected, actual, rest @ ..])
            if matches!(language, Language::Java | Language::Go) && name != "EqualError" && name != "ErrorIs" =>
        {
            apply(name, actual, &[std::slice::from_ref(expected), rest].concat(), false)
        }
        (Matcher::Is(Relation::Equal), [subject, rest @ ..]) if name == "assert_matches!" => {
            Claim::equal(subject, rest.first()?, false)
        }
        (Matcher::Is(Relation::Partial), [subject, part, ..]) => {
            apply(name, subject, std::slice::from_ref(part), false)
        }

        (Matcher::Is(Relation::Exists), [subject, rest @ ..]) => apply(
            name,
            subject,
            &rest.iter().filter(|part| part.kind != Kind::Text).take(1).cloned().collect::<Vec<_>>(),
            false,
        ),
        (_, [subject, expected @ ..]) => apply(name, subject, expected, false),
        _ => Vec::new(),
    };
    for claim in claims
        .iter_mut()
        .filter(|claim| owner == "assert" && claim.relation == Relation::Equal && language != Language::Go)
    {
        claim.strict = Some((Family::Node, plain(name).contains("strict")));
    }
    Some(claims)
}

/// JUnit 4 puts a message first, JUnit 5 and TestNG last.
fn without_message(arguments: &[Code], matcher: Matcher) -> &[Code] {
    let needed = if matches!(matcher, Matcher::Truth(_) | Matcher::Null) { 1 } else { 2 };
    let is_message = |code: &Code| {
        code.kind == Kind::Text || (code.is(Kind::Binary, "+") && code.all().any(|part| part.kind == Kind::Text))
    };
    let is_tolerance = |code: &Code| {
        number(code).is_some()
            || ["delta", "eps", "tol", "prec"].iter().any(|word| plain(code.last_name()).contains(word))
    };
    match arguments {
        _ if arguments.len() <= needed => arguments,
        [rest @ .., last]
            if is_message(last) || (last.kind == Kind::Function && matcher != Matcher::Is(Relation::Throws)) =>
        {
            rest
        }
        [first, rest @ ..] if is_message(first) || needed == 1 => rest,
        [_, rest @ .., last] if matcher == Matcher::Is(Relation::Equal) && !rest.is_empty() && !is_tolerance(last) => {
            &arguments[1..]
        }
        _ => arguments,
    }
}

fn hamcrest(subject: &Code, matcher: &Code, denied: bool) -> Vec<Claim> {
    match (matcher.last_name(), matcher.arguments()) {
        (name @ ("is" | "not"), [inner]) if inner.kind == Kind::Call && lookup(inner.last_name()).is_some() => {
            hamcrest(subject, inner, denied != (name == "not"))
        }
        (name, expected) => apply(name, subject, expected, denied),
    }
}
