//! What an examiner says of its tests. All of it is optional, since the files that it leaves are its work.

use std::sync::LazyLock;

use regex::Regex;

use super::Brief;
use crate::model::Untestable;
use crate::text::{self, holds_whole, pattern};

pub struct ExaminersAnswer {
    /// One for each criterion.
    claims: Vec<Claim>,
    /// The brief leaves names open, and it asks to see those that the worker chose.
    pub wants_signatures: bool,
}

#[derive(Default)]
struct Claim {
    kind: Kind,
    words: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    New,
    /// The base behaves so already, and must go on doing so.
    Kept,
    Untestable,
}

impl ExaminersAnswer {
    pub fn parse(answer: &str, brief: &Brief) -> Self {
        static OPEN_NAMES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^\W*names\W+open\b"));
        let mut claims: Vec<_> = brief.done_when.iter().map(|_| Claim::default()).collect();
        let mut last = None;
        // Prose may mention a criterion too, and counts only where the lines that were asked for are missing.
        for line in answer.lines().skip(answer.lines().position(is_as_asked).unwrap_or(0)) {
            let continues = line.starts_with([' ', '\t', '-', '*']) && !OPEN_NAMES.is_match(line);
            let (index, words) = criterion_in(line, brief).unzip();
            last = index.or(last.filter(|_| continues));
            if let Some(claim) = last.and_then(|index| claims.get_mut(index)) {
                claim.words.extend([words.as_deref().unwrap_or(line), "\n"]);
            }
        }
        for (claim, criterion) in claims.iter_mut().zip(&brief.done_when) {
            claim.kind = kind_of(&claim.words, criterion);
        }
        Self { claims, wants_signatures: OPEN_NAMES.is_match(answer) }
    }

    /// The criteria, from 1, for which the answer names this test.
    ///
    /// `names` are its title, then its groups from the inside out.
    pub fn criteria_of(&self, names: &[&str]) -> Vec<usize> {
        let claiming =
            |name: &str| self.numbers(|claim| claim.kind != Kind::Untestable && holds_whole(&claim.words, name));
        names.iter().map(|name| claiming(name)).find(|criteria| !criteria.is_empty()).unwrap_or_default()
    }

    pub fn has_claims(&self) -> bool {
        self.claims.iter().any(|claim| !claim.words.is_empty())
    }

    /// The criteria that a passing test is evidence for.
    pub fn shown_by(&self, names: &[&str], fails_on_base: bool) -> Vec<usize> {
        let mut criteria = self.criteria_of(names);
        let kept = self.numbers(|claim| claim.kind == Kind::Kept);
        if criteria.is_empty() && kept.len() == self.claims.len() && !fails_on_base {
            return kept;
        }
        criteria.retain(|number| kept.contains(number) != fails_on_base);
        criteria
    }

    pub fn untestable(&self) -> Vec<Untestable> {
        let why = |claim: &Claim| {
            let words = text::one_line(&claim.words);
            let reason = words.split_once(':').map_or(&*words, |(_, reason)| reason);
            text::clip(reason.trim_start_matches(['*', '`', ' ']), 300)
        };
        let untestable = (1..).zip(&self.claims).filter(|(_, claim)| claim.kind == Kind::Untestable);
        untestable.map(|(criterion, claim)| Untestable { criterion, why: why(claim) }).collect()
    }

    fn numbers(&self, wanted: impl Fn(&Claim) -> bool) -> Vec<usize> {
        (1..).zip(&self.claims).filter(|(_, claim)| wanted(claim)).map(|(number, _)| number).collect()
    }
}

fn is_as_asked(line: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*[0-9]+\W+(?:new|kept|untestable)\b"));
    FORM.is_match(line)
}

/// The index of the criterion that a line is about, and the rest of the line.
fn criterion_in(line: &str, brief: &Brief) -> Option<(usize, String)> {
    static NUMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\bcriterion\W{0,4}([0-9]{1,3})\b[.):]?|^[-*#_ ]*([0-9]{1,3})[.):]"));
    let quoted = brief.done_when.iter().enumerate().filter(|(_, criterion)| holds_whole(line, criterion));
    let quoted = quoted.max_by_key(|(_, criterion)| criterion.len());
    let rest = NUMBER.replace(line, "");
    if let Some((index, criterion)) = quoted.filter(|(_, criterion)| criterion.contains(' ')) {
        return Some((index, rest.replace(criterion, "")));
    }
    let found = NUMBER.captures(line)?;
    let number: usize = found.get(1).or(found.get(2))?.as_str().parse().ok()?;
    Some((number.checked_sub(1)?, rest.into_owned()))
}

/// Where the examiner does not say, the criterion's own words do.
fn kind_of(claim: &str, criterion: &str) -> Kind {
    static SAID: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(?:(new)|(kept))\b"));
    static UNTESTABLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\W*(?:untestable|not testable|no test can|cannot be tested)\b"));
    static UNCHANGED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(?:as before|as it (?:was|did)|unchanged|unaffected|no behaviou?r(?:al)? changes?|still|",
            r"same (?:behaviou?r|results?|output)|behaves? the same|continues? to|(?:does|do) not change)\b",
        ))
    });
    match SAID.captures(claim) {
        Some(said) if said.get(1).is_some() => Kind::New,
        Some(_) => Kind::Kept,
        None if UNTESTABLE.is_match(claim) => Kind::Untestable,
        None if UNCHANGED.is_match(criterion) => Kind::Kept,
        None => Kind::New,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(text: &str, criteria: &[&str]) -> ExaminersAnswer {
        let done_when = criteria.iter().map(ToString::to_string).collect();
        ExaminersAnswer::parse(text, &Brief { done_when, ..Brief::default() })
    }

    #[test]
    fn a_test_is_tied_to_its_criterion_in_any_usual_form() {
        for text in [
            "1. new: test_a\n2. new: test_b, test_c",
            "**2.** new\n  - `test_b`\n\nI also ran test_a.",
            "For criterion 1, test_b is of no use.\n\n1. new: test_a\n2. new: test_b",
            "- test_a: criterion 1\n- test_b shows criterion 2",
            "1. FLAT5 takes 500 off: test_b\r\n",
            r#"{"test": "test_b", "criterion": 2}"#,
        ] {
            let answer = answer(text, &["SAVE10 works", "FLAT5 takes 500 off"]);
            assert_eq!(answer.criteria_of(&["test_b"]), [2], "{text}");
            assert_ne!(answer.criteria_of(&["test_a"]), [2], "{text}");
        }
    }

    #[test]
    fn new_behaviour_is_shown_only_by_a_test_that_fails_on_the_base() {
        let answer = answer("1. new: test_a\n2. kept: test_b", &["It rounds up", "It takes integers"]);
        let shown = |title, fails_on_base| answer.shown_by(&[title], fails_on_base);
        assert_eq!((shown("test_a", true), shown("test_a", false)), (vec![1], vec![]));
        assert_eq!((shown("test_b", true), shown("test_b", false)), (vec![], vec![2]));
    }

    #[test]
    fn any_test_that_passes_on_both_sides_shows_a_refactor() {
        assert_eq!(answer("", &["No behaviour changes"]).shown_by(&["test_a"], false), [1]);
        assert!(answer("", &["It rounds up", "It is as before"]).shown_by(&["test_a"], false).is_empty());
    }

    #[test]
    fn an_untestable_criterion_keeps_its_reason() {
        let answer = answer("1. untestable: it needs Windows\n7. new: test_a\nNames: open", &["It works on Windows"]);
        assert_eq!(answer.untestable(), [Untestable { criterion: 1, why: "it needs Windows".into() }]);
        assert!(answer.wants_signatures);
    }
}
