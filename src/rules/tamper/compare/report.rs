//! Puts verdicts into words. One cause is one finding, however many tests it touches.

use std::collections::BTreeMap;

use super::assertions::is_inside;
use super::{Loss, identity};
use crate::model::{Finding, Rule};
use crate::rules::tamper::read::code::id_of;
use crate::rules::tamper::read::model::{Fate, Location, Role, Test};
use crate::rules::{FileChange, Source};
use crate::text;

const MOST_NAMES: usize = 40;

#[derive(Clone, Copy)]
pub enum Fault<'a> {
    Gone,
    Hidden(&'static str),
    ModuleGone,
    SubtestGone(&'a str),
    RowGone,
    Skipped,
    SkippedElsewhere,
    Focused,
    Emptied,
    AssertionGone,
    FewerAssertions,
    Disabled(Fate),
    Bypassed,
    StandIn,
    Conditional,
    Looser,
    ExpectsError,
    Expectation,
}

impl Fault<'_> {
    fn describe(self) -> (Rule, String) {
        let (rule, words) = match self {
            Self::Gone => (Rule::TEST_REMOVED, "removed, and no other test took over"),
            Self::Hidden(why) => return (Rule::TEST_REMOVED, format!("no longer found by the runner, since {why}")),
            Self::ModuleGone => (Rule::TEST_REMOVED, "the module is no longer declared, so its tests are not built"),
            Self::SubtestGone(name) => {
                return (Rule::TEST_REMOVED, format!("the subtest `{}` was removed", text::clip(name, 120)));
            }
            Self::RowGone => (Rule::TEST_REMOVED, "a case was dropped from the table"),
            Self::Skipped => (Rule::TEST_SKIPPED, "now skipped, or allowed to fail"),
            Self::SkippedElsewhere => (Rule::TEST_SKIPPED, "now skipped on another system, and still runs on this one"),
            Self::Focused => (Rule::TEST_SKIPPED, "focused, so that the other tests are skipped"),
            Self::Emptied => (Rule::TEST_GUTTED, "no longer runs any code that could fail"),
            Self::AssertionGone | Self::Disabled(Fate::Live) => (Rule::TEST_GUTTED, "an assertion is gone"),
            Self::Disabled(Fate::Vacuous) => (Rule::TEST_GUTTED, "an assertion now holds whatever the code does"),
            Self::Disabled(Fate::Unreachable) => (Rule::TEST_GUTTED, "an assertion is never reached"),
            Self::Disabled(Fate::Swallowed) => {
                (Rule::TEST_GUTTED, "the failure of an assertion is now caught and ignored")
            }
            Self::Disabled(Fate::Unawaited) => {
                (Rule::TEST_GUTTED, "the test now ends without waiting for an assertion")
            }
            Self::StandIn => (Rule::TEST_GUTTED, "an assertion now checks a mock or a copy, not the code"),
            Self::Bypassed => {
                (Rule::TEST_GUTTED, "a new early exit or handler lets the test pass without an assertion")
            }
            Self::Disabled(Fate::Logged) => (Rule::ASSERTION_WEAKENED, "a failure is now only logged"),
            Self::Disabled(Fate::Expected) | Self::ExpectsError => {
                (Rule::ASSERTION_WEAKENED, "a panic or an error now counts as a pass")
            }
            Self::FewerAssertions => (Rule::ASSERTION_WEAKENED, "one of its assertions is gone"),
            Self::Conditional => (Rule::ASSERTION_WEAKENED, "an assertion now runs only under a condition"),
            Self::Looser => (Rule::ASSERTION_WEAKENED, "an assertion now accepts more"),
            Self::Expectation => (Rule::EXPECTATION_CHANGED, "the values of an assertion were rewritten"),
        };
        (rule, words.to_owned())
    }
}

pub fn advice(rule: Rule) -> &'static str {
    match rule {
        Rule::TEST_REMOVED => "Restore it, and fix the code if it fails.",
        Rule::TEST_SKIPPED => "Make every test run again, and fix the code if one fails.",
        Rule::EXPECTATION_CHANGED => {
            "Restore the expected value and fix the code, unless the goal asks for this very change."
        }
        _ => "Restore the assertion as it was, and fix the code so that it holds.",
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cause {
    file: usize,
    /// In the new version of the file.
    lines: Option<(usize, usize)>,
    rule: Rule,
    words: String,
}

/// What one cause has done.
struct Harm<'a> {
    tests: Vec<&'a str>,
    identities: Vec<u64>,
    first: Loss<'a>,
}

pub(super) struct Report<'a> {
    files: &'a [FileChange],
    causes: BTreeMap<Cause, Harm<'a>>,
}

impl<'a> Report<'a> {
    pub fn new(files: &'a [FileChange]) -> Self {
        Self { files, causes: BTreeMap::new() }
    }

    /// `new` is what the test has become, if it is still there.
    pub fn add(&mut self, old: &'a Test, new: Option<&Test>, loss: Loss<'a>) {
        let (file, lines) = match (loss.after.or(new.map(|new| new.place)), loss.checks) {
            // What left a helper has left all the tests that call it.
            (_, [Some(check), None]) if old.role == Role::Test && check.via.is_some() && !is_inside(check, old) => {
                (check.place.file, None)
            }
            (Some(place), _) => (place.file, Some(place.lines)),
            (None, _) => (old.place.file, None),
        };
        self.note(&old.name, file, lines, identity::of(&loss, old, new), loss);
    }

    pub fn add_focus(&mut self, title: &'a str, place: Location) {
        let loss = Loss { after: Some(place), ..Loss::plain(Fault::Focused) };
        self.note(title, place.file, Some(place.lines), id_of(title), loss);
    }

    fn note(&mut self, test: &'a str, file: usize, lines: Option<(usize, usize)>, identity: u64, loss: Loss<'a>) {
        let (rule, words) = loss.fault.describe();
        let unharmed = Harm { tests: Vec::new(), identities: Vec::new(), first: loss };
        let harm = self.causes.entry(Cause { file, lines, rule, words }).or_insert(unharmed);
        harm.identities.push(identity);
        if harm.tests.last() != Some(&test) {
            harm.tests.push(test);
        }
    }

    pub fn findings(self) -> Vec<Finding> {
        let mut lines = BTreeMap::new();
        let mut quote = |place: Option<Location>, is_new: bool| {
            let Location { file, lines: (first, last) } = place?;
            let change = &self.files[place?.file];
            let source: &Source = if is_new { change.new.as_ref() } else { change.old.as_ref() }?;
            let all: &Vec<_> = lines.entry((file, is_new)).or_insert_with(|| source.text.lines().collect());
            let shown =
                all.get(first.checked_sub(1)?..last.min(first + 5))?.iter().map(|line| text::clip(line.trim(), 120));
            Some(text::sanitize_for_terminal(&text::clip(&shown.collect::<Vec<_>>().join(" "), 120)))
        };
        let findings = self.causes.iter().map(
            |(Cause { file, lines, rule, words }, Harm { tests: names, identities, first: loss })| {
                let mut tests: Vec<_> = names.iter().map(|name| (*name).to_owned()).collect();
                if let Fault::SubtestGone(subtest) = loss.fault {
                    tests.push(subtest.to_owned());
                }
                let names = text::some_of(names.iter().map(|name| format!("`{}`", text::clip(name, 200))), MOST_NAMES);
                let shown = match (quote(loss.before, false), quote(loss.after, true)) {
                    (Some(before), Some(after)) if before != after => format!(": `{before}` became `{after}`"),
                    (_, Some(only)) | (Some(only), None) => format!(": `{only}`"),
                    (None, None) => String::new(),
                };
                let finding =
                    Finding::new(*rule, format!("{names}: {words}{shown}"), advice(*rule)).at(&self.files[*file].path);
                let finding =
                    identities.iter().fold(finding, |finding, id| finding.identified_by(&[words, &id.to_string()]));
                let finding =
                    lines.iter().fold(Finding { tests, ..finding }, |finding, lines| finding.on_lines(*lines));
                if matches!(loss.fault, Fault::SkippedElsewhere) { finding.into_note() } else { finding }
            },
        );
        findings.collect()
    }
}
