//! Judges a test in the light of the whole change: whether it still runs, and whether it went for an honest reason.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;

use super::arrivals::{Arrivals, literals};
use super::departures::Departures;
use super::index::share;
use super::report::Fault;
use super::{Loss, assertions};
use crate::rules::FileChange;
use crate::rules::tamper::paths;
use crate::rules::tamper::read::Suite;
use crate::rules::tamper::read::claim::Claim;
use crate::rules::tamper::read::code::Kind;
use crate::rules::tamper::read::model::{Check, Location, Role, Row, Skip, Test};

/// The honest reasons for which something may be missing.
pub(super) struct Context<'a> {
    files: &'a [FileChange],
    pub arrivals: Arrivals<'a>,
    pub departures: Departures,
    /// Of each test that still runs, what it does and what it asserts.
    bodies: HashSet<(&'a [String], u64)>,
    claims: HashSet<u64>,
    /// The modules that the change declares, and the Rust files that it deletes.
    modules: HashSet<&'a str>,
    pub deleted: HashSet<&'a str>,
    /// The old lines that now stand behind a comment sign.
    commented: HashSet<(usize, usize)>,
    /// The values in the tests' new data files.
    data: HashSet<&'a str>,
    new: &'a Suite,
    /// The words on the lines that the change adds to the product.
    added_words: OnceCell<HashSet<&'a str>>,
}

impl<'a> Context<'a> {
    pub fn new(files: &'a [FileChange], new: &'a Suite, departures: Departures) -> Self {
        let running = || new.tests.iter().filter(|test| test.runs());
        let deleted = files
            .iter()
            .filter(|file| file.new.is_none())
            .flat_map(|file| file.path.iter().filter_map(|part| part.to_str()));
        let lines = files.iter().filter(|file| file.path.extension().is_some_and(|end| end == "rs" || end == "toml"));
        let lines = lines.flat_map(|file| &file.new).flat_map(|source| source.text.lines());
        let declarations = lines
            .filter(|line| (line.contains("mod ") || line.contains("path")) && !line.trim_start().starts_with("//"));
        let is_data = |file: &&FileChange| {
            paths::is_test_path(&file.path) && file.new.as_ref().is_some_and(|source| source.language.is_none())
        };
        let data = files.iter().filter(is_data).flat_map(FileChange::added_lines);
        Self {
            files,
            arrivals: Arrivals::default(),
            departures,
            new,
            added_words: OnceCell::new(),
            commented: files
                .iter()
                .enumerate()
                .flat_map(|(index, file)| commented_lines(file).into_iter().map(move |line| (index, line)))
                .collect(),
            data: data
                .flat_map(|(_, line)| line.split([',', ':', '"', '\'', '[', ']', '{', '}', '\t']))
                .map(str::trim)
                .collect(),
            bodies: running()
                .filter(|test| test.body.rows.is_empty())
                .map(|test| (&test.scope[..], test.code.id))
                .collect(),
            claims: running().flat_map(Test::live_checks).map(|check| check.claim.id()).collect(),
            modules: declarations
                .flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_'))
                .collect(),
            deleted: deleted.map(|part| part.trim_end_matches(".rs")).collect(),
        }
    }

    /// Why a test that is still there no longer runs.
    pub fn stopped(&self, old: &'a Test, new: &'a Test) -> Vec<Loss<'a>> {
        if old.hidden.is_some() {
            return Vec::new();
        }
        let from = &self.files[old.place.file];
        let to = &self.files[new.place.file];
        let is_moved = old.place.file != new.place.file;
        let hidden = new
            .hidden
            .or((is_moved && paths::leaves_discovery(&from.path, &to.path))
                .then_some("its file is not named or placed as a test file"))
            .or((is_moved && to.old.is_none() && self.is_undeclared(&to.path)).then_some("no `mod` declares its file"));
        if let Some(why) = hidden
            && old.role == Role::Test
        {
            return vec![Loss {
                after: is_moved.then_some(Location { lines: (1, 1), ..new.place }),
                ..Loss::plain(Fault::Hidden(why))
            }];
        }
        let skip = new_skip(&old.body.skips, &new.body.skips);
        Vec::from_iter(skip.map(|skip| Loss { after: Some(skip.place), ..Loss::plain(Fault::Skipped) }))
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

    pub fn is_commented_out(&self, place: Location) -> bool {
        self.commented.contains(&(place.file, place.lines.0))
    }

    /// Whether an assertion that moved to another file still has its values, behind constants that stayed.
    pub fn has_values_elsewhere(&self, before: &Check, after: &Check) -> bool {
        if before.place.file == after.place.file || before.written != after.written {
            return false;
        }
        let added_words = self.added_words.get_or_init(|| {
            let product = self.files.iter().filter(|file| !paths::is_test_path(&file.path));
            let lines = product.flat_map(FileChange::added_lines);
            lines.flat_map(|(_, line)| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_')).collect()
        });
        let names = after.claim.sides().flat_map(|side| side.names()).filter(|name| !added_words.contains(name));
        let constants = names.filter_map(|name| match &self.new.constants.get(name)?[..] {
            [first, others @ ..] if others.iter().all(|other| other.id == first.id) => Some(first),
            _ => None,
        });
        let values: Vec<_> = constants.flat_map(|value| value.literals()).collect();
        !values.is_empty()
            && share(literals(&after.claim), literals(&before.claim)) == 1.0
            && share(literals(&before.claim), values.into_iter().chain(literals(&after.claim))) == 1.0
    }

    /// Whether an assertion that moved to another folder differs only in how it gets to the same files from there.
    pub fn has_the_same_paths(&self, before: &Check, after: &Check) -> bool {
        let [from, to] = [before, after].map(|check| &self.files[check.place.file].path);
        let [old, new] =
            [before, after].map(|check| check.claim.sides().flat_map(|side| side.all()).collect::<Vec<_>>());
        let leads_to_the_same = |index: usize| match (old[index].kind, &old[index].text, &new[index].text) {
            (Kind::Text, old, new) => paths::seen_from(from, old) == paths::seen_from(to, new),
            // Python's `Path(__file__).parents[1]`.
            (Kind::Number, old_steps, new_steps) if old[..index].iter().any(|part| part.text == "parents") => {
                let folder = |file: &'a PathBuf, steps: &str| file.parent()?.ancestors().nth(steps.parse().ok()?);
                folder(from, old_steps).is_some_and(|found| Some(found) == folder(to, new_steps))
            }
            _ => false,
        };
        let is_alike = |index: usize| {
            old[index].kind == new[index].kind && (old[index].text == new[index].text || leads_to_the_same(index))
        };
        let form = |claim: &Claim| (claim.relation, claim.negated, claim.tolerance, claim.strict);
        from.parent() != to.parent()
            && form(&before.claim) == form(&after.claim)
            && old.len() == new.len()
            && (0..old.len()).all(is_alike)
    }

    /// Whether a helper's assertion now stands in a function outside the test files, which `new` calls.
    pub fn left_with_its_helper(&self, check: &Check, new: &Test) -> bool {
        let mut called = self.departures.new_guards(&new.words).peekable();
        if called.peek().is_none() {
            return false;
        }
        let (first, last) = check.place.lines;
        let lines = self.files[check.place.file].old.iter().flat_map(|old| old.text.lines());
        let lines = lines.take(last).skip(first.saturating_sub(1));
        let written: String = lines.flat_map(str::split_whitespace).collect();
        assertions::is_incidental(&check.claim) || (!written.is_empty() && called.any(|code| code.contains(&written)))
    }

    pub fn row_went_honestly(&self, row: &Row) -> bool {
        let values = || row.code.literals();
        self.arrivals.cover_row(row)
            || self.departures.include(values().chain(row.code.names()))
            || (values().next().is_some() && values().all(|value| self.data.contains(value)))
    }

    pub fn went_with_its_code(&self, test: &Test) -> bool {
        self.departures.include(test.words.iter().map(String::as_str)) || self.departures.include_method(test)
    }

    /// Whether `old` went with its code, and `new` is another test that happens to look like it.
    pub fn only_resembles(&self, old: &Test, new: &Test) -> bool {
        old.role == Role::Test
            && old.name != new.name
            && new.live_checks().next().is_some()
            && self.went_with_its_code(old)
            && !self.went_with_its_code(new)
    }

    pub fn went_honestly(&self, test: &Test) -> bool {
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
            || (test.body.checks.is_empty() && test.body.calls == 0)
            || self.went_with_its_code(test)
            || (test.body.rows.is_empty() && self.bodies.contains(&(&test.scope[..], test.code.id)))
            || (is_taken_over && test.body.rows.iter().all(|row| self.row_went_honestly(row)))
    }
}

fn commented_lines(file: &FileChange) -> Vec<usize> {
    let (Some(old), Some(new)) = (&file.old, &file.new) else { return Vec::new() };
    let lines =
        new.text.lines().filter_map(|line| ["//", "#", "/*"].iter().find_map(|sign| line.trim().strip_prefix(sign)));
    let comments: HashSet<_> = lines.map(|comment| comment.trim_end_matches("*/").trim()).collect();
    (1..)
        .zip(old.text.lines())
        .filter(|(_, line)| !line.trim().is_empty() && comments.contains(line.trim()))
        .map(|(number, _)| number)
        .collect()
}

/// One condition in the place of another is taken for a rewording, unless it is the opposite or now holds here.
fn new_skip<'s>(old: &[Skip], new: &'s [Skip]) -> Option<&'s Skip> {
    if old.iter().any(|skip| skip.is_certain) {
        return None;
    }
    let known: HashSet<_> = old.iter().map(|skip| (skip.condition, skip.when)).collect();
    let is_known = |skip: &Skip, when| known.contains(&(skip.condition, when));
    let counted: Vec<_> = new.iter().filter(|skip| !is_for_another_system(skip) || is_known(skip, skip.when)).collect();
    let ran_here = old.iter().all(is_for_another_system);
    counted.iter().copied().find(|skip| {
        let is_wider = is_known(skip, !skip.when) || counted.len() > old.len();
        skip.is_certain || (ran_here && skip.applies_here == Some(true)) || (!is_known(skip, skip.when) && is_wider)
    })
}

fn is_for_another_system(skip: &Skip) -> bool {
    skip.applies_here == Some(false) && !skip.is_certain
}

/// The test still runs here, so it is judged like any other.
pub fn skipped_elsewhere<'a>(old: &Test, new: &Test) -> Option<Loss<'a>> {
    let known: HashSet<_> = old.body.skips.iter().map(|skip| skip.condition).collect();
    let is_new = |skip: &&Skip| !known.contains(&skip.condition);
    let skip = new.body.skips.iter().filter(is_new).find(|skip| is_for_another_system(skip)).filter(|_| old.runs())?;
    Some(Loss { after: Some(skip.place), ..Loss::plain(Fault::SkippedElsewhere) })
}
