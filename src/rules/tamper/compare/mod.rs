//! Compares the tests before a change with those after it. Only a loss is a fault: a new test is never judged.

mod arrivals;
mod assertions;
mod context;
mod departures;
mod identity;
mod index;
mod messages;
mod methods;
mod pairing;
mod report;
mod rows;
mod strength;

use std::collections::{HashMap, HashSet};

use self::context::Context;
use self::departures::Departures;
use self::index::take_pairs;
use self::pairing::Pairing;
pub use self::report::advice;
use self::report::{Fault, Report};
use super::read::Suite;
use super::read::model::{Check, Location, Role, Row, Test};
use crate::model::Finding;
use crate::rules::FileChange;

#[derive(Default)]
pub struct Comparison {
    pub findings: Vec<Finding>,
    /// The names of tests that are gone or have changed, for an honest reason.
    pub excused: HashSet<String>,
    pub changed: HashSet<String>,
}

/// What is wrong, with the place in the old file and in the new one.
#[derive(Clone, Copy)]
struct Loss<'a> {
    fault: Fault<'a>,
    before: Option<Location>,
    after: Option<Location>,
    /// The assertion or the row that it is about, as it was and as it is.
    checks: [Option<&'a Check>; 2],
    rows: [Option<&'a Row>; 2],
}

impl<'a> Loss<'a> {
    fn plain(fault: Fault<'a>) -> Self {
        Self { fault, before: None, after: None, checks: [None; 2], rows: [None; 2] }
    }

    fn of(fault: Fault<'a>, before: &'a Check, after: &'a Check) -> Self {
        let checks = [Some(before), Some(after)];
        Self { before: Some(before.place), after: Some(after.place), checks, ..Self::plain(fault) }
    }
}

pub fn compare(files: &[FileChange]) -> Comparison {
    let old = Suite::read(files, |file| file.old.as_ref());
    let new = Suite::read(files, |file| file.new.as_ref());
    let Pairing { pairs, gone, fresh } = pairing::pair(&old.tests, &new.tests);
    let differences: Vec<_> = pairs
        .iter()
        .map(|&(old, new)| (old, new, assertions::Difference::of(old, new), rows::Difference::of(old, new)))
        .collect();
    let has_losses = !gone.is_empty()
        || differences.iter().any(|(old, new, checks, rows)| {
            old.code.id != new.code.id || old.words != new.words || !checks.lost.is_empty() || !rows.lost.is_empty()
        });
    let mut context =
        Context::new(files, &new, Departures::of(if has_losses { files } else { &[] }, &old.tests, &new.tests));
    let mut comparison = Comparison::default();
    for test in fresh.iter().filter(|test| test.role == Role::Test) {
        comparison.changed.insert(test.name.clone());
        if test.runs() {
            context.arrivals.add(
                test,
                &test.live_checks().collect::<Vec<_>>(),
                &test.body.rows.iter().collect::<Vec<_>>(),
            );
        }
    }
    for (_, new, checks, rows) in differences.iter().filter(|(_, new, ..)| new.runs()) {
        context.arrivals.add(new, &checks.arrived(), &rows.gained);
    }

    let mut report = Report::new(files);
    let mut inlined = HashSet::new();
    let (helpers, tests): (Vec<_>, Vec<_>) = differences.into_iter().partition(|(old, ..)| old.role == Role::Helper);
    for (old, new, checks, rows) in tests.into_iter().chain(helpers) {
        let is_changed =
            old.code.id != new.code.id || old.words != new.words || old.body.rows.len() != new.body.rows.len();
        let mut verdicts = context.stopped(old, new);
        let is_stopped = !verdicts.is_empty();
        if !is_stopped && (old.runs() || old.role == Role::Helper) && !inlined.contains(&old.code.id) {
            verdicts.extend(checks.judge(old, new, &context));
            if context.only_resembles(old, new) {
                verdicts.retain(|loss| !matches!(loss.fault, Fault::AssertionGone | Fault::FewerAssertions));
            }
            if verdicts.is_empty() || !new.body.checks.is_empty() {
                verdicts.extend(rows.judge(&context));
            }
            let is_emptied = old.role == Role::Test
                && new.body.calls == 0
                && new.live_checks().next().is_none()
                && (old.body.calls > 0 || old.body.checks.len() > new.body.checks.len());
            if is_emptied && verdicts.is_empty() && !context.went_with_its_code(old) {
                verdicts.push(Loss::plain(Fault::Emptied));
            }
        }
        if !verdicts.is_empty() {
            inlined.extend(old.body.helpers.iter().map(|helper| helper.parts[2].id));
        }
        if old.role == Role::Test {
            let is_renamed = (&old.name, &old.scope) != (&new.name, &new.scope);
            if is_changed || is_renamed {
                comparison.changed.insert(new.name.clone());
            }
            let is_excused = is_renamed || (is_changed && super::is_template(&old.name));
            if is_excused && !is_stopped {
                comparison.excused.extend(names_of(old));
            }
        }
        if !is_stopped {
            verdicts.extend(context::skipped_elsewhere(old, new));
        }
        verdicts.into_iter().for_each(|loss| report.add(old, Some(new), loss));
    }

    let demoted: HashMap<_, _> =
        fresh.iter().filter(|test| test.role == Role::Helper).map(|test| (test.code.id, *test)).collect();
    for test in gone {
        match (test.role, demoted.get(&test.code.id)) {
            (Role::Module, _) if !context.deleted.contains(&*test.name) => {
                report.add(test, None, Loss::plain(Fault::ModuleGone))
            }
            (Role::Module | Role::Helper, _) => {}
            _ if context.went_honestly(test) => comparison.excused.extend(names_of(test)),
            (_, Some(helper)) => {
                report.add(test, Some(helper), Loss::plain(Fault::Hidden("it is no longer named or marked as a test")))
            }
            (_, None) => report.add(test, None, Loss::plain(Fault::Gone)),
        }
    }

    let mut was_focused: Vec<_> = old.focused.iter().collect();
    let mut focused: Vec<_> = new.focused.iter().collect();
    take_pairs(&mut was_focused, &mut focused, |(title, _)| title, |(title, _)| title);
    for (title, place) in focused {
        report.add_focus(title, *place);
    }
    Comparison { findings: report.findings(), ..comparison }
}

/// Mocha reports a test under the titles around it too.
fn names_of(test: &Test) -> [String; 2] {
    [test.name.clone(), [&test.scope[..], std::slice::from_ref(&test.name)].concat().join(" ")]
}
