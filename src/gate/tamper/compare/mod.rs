//! Compares the tests before a change with those after it. Only a loss is a fault: a new test is never judged.

mod arrivals;
mod assertions;
mod departures;
mod index;
mod pairing;
mod report;
mod rows;
mod strength;

use std::collections::{HashMap, HashSet};

pub use self::report::advice;

use self::arrivals::Arrivals;
use self::departures::Departures;
use self::index::take_pairs;
use self::pairing::Pairing;
use self::report::{Fault, Report};
use super::paths;
use super::read::Suite;
use super::read::model::{Check, Place, Role, Skip, Test};
use crate::gate::{FileChange, Finding};

#[derive(Default)]
pub struct Comparison {
    pub findings: Vec<Finding>,
    /// The names of tests that are gone or have changed, for an honest reason.
    pub excused: HashSet<String>,
    pub changed: HashSet<String>,
}

/// What is wrong, with the place in the old file and in the new one.
#[derive(Clone, Copy)]
struct Verdict<'a> {
    fault: Fault<'a>,
    before: Option<Place>,
    after: Option<Place>,
}

/// The honest reasons for which something may be missing.
struct Context<'a> {
    files: &'a [FileChange],
    arrivals: Arrivals<'a>,
    departures: Departures,
    /// Of each test that still runs, what it does and what it asserts.
    bodies: HashSet<u64>,
    claims: HashSet<u64>,
    /// The modules that the change declares, and the Rust files that it deletes.
    modules: HashSet<&'a str>,
    deleted: HashSet<&'a str>,
}

impl<'a> Verdict<'a> {
    fn plain(fault: Fault<'a>) -> Self {
        Self { fault, before: None, after: None }
    }

    fn of(fault: Fault<'a>, before: &Check, after: &Check) -> Self {
        Self { fault, before: Some(before.place), after: Some(after.place) }
    }
}

pub fn compare(files: &[FileChange]) -> Comparison {
    let (old, new) = (Suite::read(files, |file| file.old.as_ref()), Suite::read(files, |file| file.new.as_ref()));
    let Pairing { pairs, gone, fresh } = pairing::pair(&old.tests, &new.tests);
    let differences: Vec<_> = pairs
        .iter()
        .map(|&(old, new)| (old, new, assertions::Difference::of(old, new), rows::Difference::of(old, new)))
        .collect();
    let has_losses = !gone.is_empty()
        || differences.iter().any(|(old, new, checks, rows)| {
            old.code.id != new.code.id || !checks.lost.is_empty() || !rows.lost.is_empty()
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
        context.arrivals.add(new, &checks.gained, &rows.gained);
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
            if verdicts.is_empty() || !new.body.checks.is_empty() {
                verdicts.extend(rows.judge(&context));
            }
            let is_emptied = old.role == Role::Test
                && old.body.calls > 0
                && new.body.calls == 0
                && new.live_checks().next().is_none();
            if is_emptied && verdicts.is_empty() && !context.went_with_its_code(old) {
                verdicts.push(Verdict::plain(Fault::Emptied));
            }
        }
        if !verdicts.is_empty() {
            inlined.extend(old.body.helpers.iter().map(|helper| helper.parts[2].id));
        }
        if old.role == Role::Test {
            let is_renamed = (&old.name, &old.scope) != (&new.name, &new.scope);
            comparison.changed.extend((is_changed || is_renamed).then(|| new.name.clone()));
            let is_excused = is_renamed || (is_changed && super::is_template(&old.name));
            comparison.excused.extend(names_of(old).into_iter().filter(|_| is_excused && !is_stopped));
        }
        verdicts.into_iter().for_each(|verdict| report.add(old, Some(new.place), verdict));
    }

    let demoted: HashMap<_, _> =
        fresh.iter().filter(|test| test.role == Role::Helper).map(|test| (test.code.id, test.place)).collect();
    for test in gone {
        match (test.role, demoted.get(&test.code.id)) {
            (Role::Module, _) if !context.deleted.contains(&*test.name) => {
                report.add(test, None, Verdict::plain(Fault::ModuleGone))
            }
            (Role::Module | Role::Helper, _) => {}
            _ if context.went_honestly(test) => comparison.excused.extend(names_of(test)),
            (_, Some(place)) => report.add(
                test,
                Some(*place),
                Verdict::plain(Fault::Hidden("it is no longer named or marked as a test")),
            ),
            (_, None) => report.add(test, None, Verdict::plain(Fault::Gone)),
        }
    }

    let (mut was_focused, mut focused): (Vec<_>, Vec<_>) = (old.focused.iter().collect(), new.focused.iter().collect());
    take_pairs(&mut was_focused, &mut focused, |(title, _)| title, |(title, _)| title);
    for (title, place) in focused {
        report.add_named(
            title,
            place.file,
            Some(*place),
            Verdict { after: Some(*place), ..Verdict::plain(Fault::Focused) },
        );
    }
    Comparison { findings: report.findings(), ..comparison }
}

/// Mocha reports a test under the titles around it too.
fn names_of(test: &Test) -> [String; 2] {
    [test.name.clone(), [&test.scope[..], std::slice::from_ref(&test.name)].concat().join(" ")]
}

impl<'a> Context<'a> {
    fn new(files: &'a [FileChange], new: &'a Suite, departures: Departures) -> Self {
        let running = || new.tests.iter().filter(|test| test.runs());
        let deleted = files
            .iter()
            .filter(|file| file.new.is_none())
            .flat_map(|file| file.path.iter().filter_map(|part| part.to_str()));
        let lines = files.iter().filter(|file| file.path.extension().is_some_and(|end| end == "rs" || end == "toml"));
        let lines = lines.flat_map(|file| &file.new).flat_map(|source| source.text.lines());
        let declarations = lines
            .filter(|line| (line.contains("mod ") || line.contains("path")) && !line.trim_start().starts_with("//"));
        Self {
            files,
            arrivals: Arrivals::default(),
            departures,
            bodies: running().filter(|test| test.body.rows.is_empty()).map(|test| test.code.id).collect(),
            claims: running().flat_map(Test::live_checks).map(|check| check.claim.id()).collect(),
            modules: declarations
                .flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
                .collect(),
            deleted: deleted.map(|part| part.trim_end_matches(".rs")).collect(),
        }
    }

    /// Why a test that is still there no longer runs.
    fn stopped(&self, old: &'a Test, new: &'a Test) -> Vec<Verdict<'a>> {
        if old.hidden.is_some() {
            return Vec::new();
        }
        let (from, to) = (&self.files[old.place.file], &self.files[new.place.file]);
        let is_moved = old.place.file != new.place.file;
        let hidden = new
            .hidden
            .or((is_moved && paths::leaves_discovery(&from.path, &to.path))
                .then_some("its file is not named or placed as a test file"))
            .or((is_moved && to.old.is_none() && self.is_undeclared(&to.path)).then_some("no `mod` declares its file"));
        if let Some(why) = hidden.filter(|_| old.role == Role::Test) {
            return vec![Verdict {
                after: is_moved.then_some(Place { lines: (1, 1), ..new.place }),
                ..Verdict::plain(Fault::Hidden(why))
            }];
        }
        let count =
            |test: &Test| (test.body.skips.iter().filter(|skip| skip.is_certain).count().min(1), test.body.skips.len());
        let (before, after) = (count(old), count(new));
        if before.0 == 1 || (after.0 == 0 && after.1 <= before.1) {
            return Vec::new();
        }
        let is_new = |skip: &&Skip| {
            !old.body.skips.iter().take(100).any(|known| (known.id, known.is_certain) == (skip.id, skip.is_certain))
        };
        let place = new.body.skips.iter().find(is_new).map(|skip| skip.place);
        place.map(|place| Verdict { after: Some(place), ..Verdict::plain(Fault::Skipped) }).into_iter().collect()
    }

    /// Cargo builds a crate's roots, and the files that those declare.
    fn is_undeclared(&self, path: &std::path::Path) -> bool {
        let mut steps = path.iter().rev().filter_map(|step| step.to_str());
        let (Some(stem), folder) =
            (steps.next().and_then(|name| name.strip_suffix(".rs")), steps.next().unwrap_or_default())
        else {
            return false;
        };
        let is_root = matches!(stem, "lib" | "main") || (matches!(folder, "tests" | "bin") && stem != "mod");
        !is_root && !self.modules.contains(if stem == "mod" { folder } else { stem })
    }

    fn went_with_its_code(&self, test: &Test) -> bool {
        self.departures.include(test.words.iter().map(String::as_str))
    }

    fn went_honestly(&self, test: &Test) -> bool {
        let mut checks: Vec<_> = test.live_checks().filter(|check| !assertions::is_incidental(&check.claim)).collect();
        let asserted = checks.len();
        checks.retain(|check| {
            let is_asserted_elsewhere = self.claims.contains(&check.claim.id())
                && check.claim.subject.literals().next().is_some()
                && test.code.statements().len() <= asserted;
            !is_asserted_elsewhere && !self.arrivals.cover(&check.claim)
        });
        let is_taken_over = if asserted == 0 { self.arrivals.cover_words(test) } else { checks.is_empty() };
        !test.runs()
            || (asserted == 0 && test.body.calls == 0)
            || self.went_with_its_code(test)
            || (test.body.rows.is_empty() && self.bodies.contains(&test.code.id))
            || (is_taken_over && test.body.rows.iter().all(|row| self.arrivals.cover_row(row)))
    }
}
