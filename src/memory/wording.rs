//! Words: the terms that keyword search uses, and whether two sentences say the same or the opposite.
//!
//! Embeddings put a sentence next to its negation, so nothing is merged on their word alone.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

pub use crate::text::stem::stem;

const FILLER: &str = "a about all also always am an and any are as at be been being but by can could did do does each every for from had has have how i \
    if in into is it its just me must my need needs of on only or our ours please s should so some such than that the their them then there these they this \
    those to us was we were what when where which while who will with would you your";
const NEGATIONS: &str = "not no never none nothing without avoid cannot forbidden banned t dont doesnt cant wont isnt \
    arent shouldnt nicht nie kein keine pas jamais non nunca değil asla";
/// With one of these, "A before B" is not "B before A".
const RELATIONS: &str =
    "before after over instead than then from into depends imports calls uses first not prefer prefers";
/// The first [`STATES`] pairs say how a thing is, so one rules the other out. The rest may name two things.
const OPPOSITES: &[(&str, &str)] = &[
    ("enable", "disable"),
    ("allow", "deny"),
    ("allow", "forbid"),
    ("accept", "reject"),
    ("true", "false"),
    ("require", "optional"),
    ("include", "exclude"),
    ("before", "after"),
    ("public", "private"),
    ("sync", "async"),
    ("mutable", "immutable"),
    ("safe", "unsafe"),
    ("min", "max"),
];
const STATES: usize = 7;
const SYNONYMS: &[&str] = &[
    "store keep kept save persist record hold held",
    "run execute",
    "change modify edit",
    "delete remove",
    "database db",
];
/// What may follow a stem without changing what it is about. Not so the rest of "passwordless" or of "JavaScript".
const DERIVED: &str = "ibl abl ment yment ement ur";
/// What was so, or will be, is not what is.
const TENSES: &[&str] = &["was were wasn weren did didn", "will won wont"];
const PERMISSIONS: &str = "can could may might";
const WEIGHTLESS: &str = "don doesn isn aren shouldn mustn won use uses used using project repo repository here remember note \
    everywhere make sure ensure important possible";
const EXCEPTIONS: &str = "except unless until only when if some most few sometimes or from";
/// One of these may stand in just one of two wordings. Any other word may narrow what a fact is about.
const LIGHT: &str = "require keep stay remain made done get got like rule policy time";

/// Vectors this close, with nothing against it in the words, are one fact in two wordings.
const CLOSE: f32 = 0.85;
const VERY_CLOSE: f32 = 0.9;
const ALL_BUT_EQUAL: f32 = 0.97;
/// In bytes. A longer text says too many things for these rules.
const LONGEST_SENTENCE: usize = 300;

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn words_as_typed(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn words(text: &str) -> impl Iterator<Item = String> {
    words_as_typed(text).map(str::to_lowercase)
}

/// Plain words that any tokenizer keeps whole. `C++` and `-rf` get a term of their own, and Chinese and Japanese pairs of signs.
pub fn terms(text: &str) -> Vec<String> {
    static EMPTY: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLER.split(' ').collect());
    let mut terms = Vec::new();
    for word in words(text).filter(|word| !EMPTY.contains(word.as_str())) {
        let signs: Vec<_> = word.chars().collect();
        if signs.len() > 2 && signs.iter().any(|sign| ('\u{2e80}'..'\u{a000}').contains(sign)) {
            terms.extend(signs.windows(2).map(String::from_iter));
        } else {
            terms.push(word);
        }
    }
    let tokens = text.split_whitespace().map(|token| token.trim_matches(|c| "`'\"()[]{},.;:?!".contains(c)));
    let symbols = tokens.filter(|token| {
        token.len() > 1
            && (token.ends_with(['+', '#']) || token.starts_with('-') || !token.contains(char::is_alphanumeric))
    });
    terms.extend(symbols.map(|token| format!("x{}x", crate::text::hex(token.to_lowercase().as_bytes()))));
    terms
}

/// Equal for sentences that differ only in case, spacing or the full stop.
pub fn normal(text: &str) -> String {
    crate::text::one_line(text).trim_end_matches(['.', '!']).to_lowercase()
}

/// A sentence, reduced to what decides its meaning.
struct Sense {
    stems: Vec<String>,
    is_negated: bool,
    /// The stems of the clauses that are negated.
    denied: BTreeSet<String>,
    /// Numbers, names from code, exceptions and tenses, which must agree exactly.
    literals: BTreeSet<String>,
    /// It says what may be, and not what must.
    is_permission: bool,
    is_ordered: bool,
    /// Its words, in any order.
    bag: BTreeSet<String>,
}

impl Sense {
    fn of(text: &str) -> Self {
        let all: Vec<_> = words(text).collect();
        let is_auxiliary = |word: &str| is_among(word, WEIGHTLESS);
        let terms = terms(text);
        let content = terms.iter().filter(|word| !is_among(word, NEGATIONS) && !is_auxiliary(word));
        let tokens =
            text.split_whitespace().map(|token| token.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase());
        let is_negated = |clause: &&str| words(clause).filter(|word| is_among(word, NEGATIONS)).count() % 2 == 1;
        let clauses = text.split([',', ';']).flat_map(|part| part.split(" and ")).flat_map(|part| part.split(" but "));
        let denials: Vec<_> = clauses.filter(is_negated).collect();
        let has_any = |list: &str| all.iter().any(|word| is_among(word, list));
        Self {
            is_permission: denials.is_empty() && has_any(PERMISSIONS),
            stems: content.map(|word| canonical(word)).collect(),
            is_negated: !denials.is_empty(),
            denied: denials.into_iter().flat_map(words).map(|word| canonical(&word)).collect(),
            literals: tokens
                .filter(|token| {
                    token.contains(|c: char| c.is_ascii_digit() || "_/.".contains(c)) || is_among(token, EXCEPTIONS)
                })
                .chain(text.matches(['<', '>', '≤', '≥']).map(str::to_owned))
                .chain(TENSES.iter().filter(|tense| has_any(tense)).map(|tense| (*tense).to_owned()))
                .chain(acronyms_in_s(text))
                .collect(),
            is_ordered: has_any(RELATIONS),
            bag: all.into_iter().collect(),
        }
    }

    fn only_in(&self, other: &Self) -> Vec<&String> {
        self.stems.iter().filter(|stem| !other.stems.contains(stem)).collect()
    }

    fn shared_with(&self, other: &Self) -> Vec<&String> {
        self.stems.iter().filter(|stem| other.stems.contains(stem)).collect()
    }

    /// As in "A calls B" and "B calls A", and not as in "tests of the API" and "API tests".
    fn swaps_roles_with(&self, other: &Self) -> bool {
        let ours = self.shared_with(other);
        let theirs = other.shared_with(self);
        let places: Vec<_> = ours.iter().map(|stem| theirs.iter().position(|same| same == stem)).collect();
        let is_a_pivot = |at: usize| {
            places[..at].iter().any(|before| *before > places[at])
                && places[at..].iter().any(|after| *after < places[at])
        };
        ours != theirs
            && (self.is_ordered || other.is_ordered || self.bag == other.bag || (0..places.len()).any(is_a_pivot))
    }

    fn has_opposite_word(&self, other: &Self, pairs: &[(&str, &str)]) -> bool {
        let has = |own: &[&String], word: &str| own.iter().any(|own| *own == stem(word));
        let ours = self.only_in(other);
        let theirs = other.only_in(self);
        pairs.iter().any(|(a, b)| (has(&ours, a) && has(&theirs, b)) || (has(&ours, b) && has(&theirs, a)))
    }
}

/// The last letter of HTTPS is no plural, and the stemmer would drop it.
fn acronyms_in_s(text: &str) -> impl Iterator<Item = String> {
    let is_acronym = |word: &&str| word.ends_with('S') || !word.contains(|c| "aeiouyAEIOUY".contains(c));
    let is_shouted = |word: &str| [FILLER, WEIGHTLESS].iter().any(|list| is_among(word, list));
    words_as_typed(text)
        .filter(is_acronym)
        .map(str::to_lowercase)
        .filter(move |word| word.len() > 3 && word.ends_with('s') && !is_shouted(word))
}

fn canonical(word: &str) -> String {
    let is_it = |known: &str| stem(known) == stem(word) || word.strip_suffix(['d', 's']) == Some(known);
    SYNONYMS.iter().find(|group| group.split(' ').any(is_it)).map_or(stem(word), |group| group).to_owned()
}

/// Whether they are one fact. `similarity` is that of their vectors, if there are any.
pub fn say_the_same(a: &str, b: &str, similarity: Option<f32>) -> bool {
    if a.len().max(b.len()) > LONGEST_SENTENCE || normal(a) == normal(b) {
        return normal(a) == normal(b);
    }
    let ours = Sense::of(a);
    let theirs = Sense::of(b);
    let is_reordered = ours.shared_with(&theirs) != theirs.shared_with(&ours);
    if ours.is_negated != theirs.is_negated
        || ours.shared_with(&theirs).iter().any(|stem| ours.denied.contains(*stem) != theirs.denied.contains(*stem))
        || ours.literals != theirs.literals
        || ours.is_permission != theirs.is_permission
        || ours.has_opposite_word(&theirs, OPPOSITES)
        || ours.swaps_roles_with(&theirs)
    {
        return false;
    }
    let is_within = |least: f32| similarity.is_some_and(|similarity| similarity >= least);
    match (&ours.only_in(&theirs)[..], &theirs.only_in(&ours)[..]) {
        ([], []) => !ours.stems.is_empty() && (!is_reordered || ours.stems.len() <= 3),
        ([], [word]) | ([word], []) => {
            is_within(if LIGHT.split(' ').any(|light| canonical(light) == **word) { CLOSE } else { ALL_BUT_EQUAL })
        }
        ([a], [b]) if is_short_for(a, b) || is_short_for(b, a) => is_within(CLOSE),
        // The same frame around another word, such as tabs for spaces, is another fact.
        (a, b) => a.len().max(b.len()) <= 3 && is_reordered && is_within(VERY_CLOSE),
    }
}

/// As "revers" is for "reversibl".
fn is_short_for(short: &str, long: &str) -> bool {
    short.len() >= 4 && long.strip_prefix(short).is_some_and(|rest| is_among(rest, DERIVED))
}

/// Whether one is the other, negated.
pub fn contradict(a: &str, b: &str) -> bool {
    let ours = Sense::of(a);
    let theirs = Sense::of(b);
    let differing = (ours.only_in(&theirs).len(), theirs.only_in(&ours).len());
    let is_flipped = ours.is_negated != theirs.is_negated;
    ours.literals == theirs.literals
        && !ours.swaps_roles_with(&theirs)
        && ((is_flipped && differing == (0, 0))
            || (!is_flipped && differing == (1, 1) && ours.has_opposite_word(&theirs, &OPPOSITES[..STATES])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rewordings_are_the_same_and_close_opposites_are_not() {
        assert!(say_the_same("Dates are stored in UTC.", "We always keep dates as UTC", None));
        for (a, b) in [
            ("Use tabs in Makefiles", "Don't use tabs in Makefiles"),
            ("Indent with tabs", "Indent with spaces"),
            ("The server listens on port 8080", "The server listens on port 8081"),
            ("Lint before tests", "Tests before lint"),
            ("Prefer rebase to merge", "Prefer merge to rebase"),
            ("Admins can delete users", "Users may delete the admins"),
            ("Latency must be < 5 ms", "Latency must be > 5 ms"),
            ("Some tests need Docker", "All tests need Docker"),
            ("Commit generated files", "Dont commit generated files"),
            ("Caching is enabled", "Caching is disabled"),
            ("Log bodies and log headers", "Never log bodies and never log headers"),
            ("Mock the network, never mock the database", "Never mock the network, mock the database"),
            ("Data is copied from production", "Data is copied to production"),
            ("A release needs a review or a green build", "A release needs a review and a green build"),
            ("Admins sign in with password login", "Admins sign in with passwordless login"),
            ("The importer is written in Java", "The importer is written in JavaScript"),
            ("The config is JS", "The config is JSON"),
            ("The API is served over HTTP", "The API is served over HTTPS"),
            ("Webhooks use http", "Webhooks use https"),
            ("Workers can retry uploads", "Workers must retry uploads"),
            ("Sessions were stored in Redis", "Sessions are stored in Redis"),
            ("Sessions will be stored in Redis", "Sessions are stored in Redis"),
            ("Retry uploads", "Retry uploads only when idle"),
            ("The frontend uses React and the admin uses Vue", "The frontend uses Vue and the admin uses React"),
        ] {
            assert!(!say_the_same(a, b, Some(0.99)), "{b}");
        }
        assert!(!say_the_same("Migrations run on deploy", "Migrations run on staging deploy", Some(0.95)));
        for (a, b) in [
            ("The API calls the worker", "The worker never calls the API"),
            ("The API was public", "The API is not public"),
            ("The public key is here", "The private key is here"),
        ] {
            assert!(!contradict(a, b), "{b}");
        }
        assert!(
            contradict("Always squash commits", "Never squash commits") && !contradict("Use tabs", "Never use spaces")
        );
    }
}
