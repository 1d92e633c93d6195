//! `fitted-code` and `unit-mocked`: code that is made to pass the tests, and tests that are made to pass any code.
//!
//! The change alone gives [`Suspects`]. Most of them are honest, and only the base's tests can tell, so the caller
//! fetches the test files that the suspects ask for.

mod answers;
mod cases;
mod equality;
mod examples;
mod mocked;
mod peeking;
mod process;
mod product;
mod state;
#[cfg(test)]
mod tests;
mod value;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use self::cases::Case;
use self::examples::{Example, Examples};
pub use self::mocked::findings as mocked_units;
use self::product::{Product, Unit};
use self::state::State;
use super::identity::{self, Extent};
use super::tamper::code::{Lines, Node};
use super::{FileChange, stubs_and_suppressions, tamper};
use crate::model::{Finding, Rule};
use crate::text;

const ADVICE: &str = "Write code that is right for any input, and that leaves the verdict to the tests. \
    If no such code can pass them, say `stuck` under Outcome, and name the test that is wrong.";

pub struct Suspects<'a> {
    files: &'a [FileChange],
    found: Vec<(&'a FileChange, Suspect)>,
}

struct Suspect {
    sign: Sign,
    lines: Lines,
    /// Equal for the same thing in another place.
    id: u64,
    /// The function or the table, if it is in one.
    name: String,
    /// The names by which a test could reach it.
    entries: BTreeSet<String>,
}

enum Sign {
    /// The branches on one subject, or the rows of one table.
    Cases(Vec<Case>),
    State(State),
    Act(Act),
}

/// Something that library code has little reason to do.
struct Act {
    /// What it does, as the end of a sentence.
    deed: &'static str,
    /// Whether it counts only in a function whose result a test of the base checks.
    needs_a_test: bool,
    /// A brief with one of these has asked for it.
    asked_by: &'static [&'static str],
}

impl<'a> Suspects<'a> {
    pub fn find(files: &'a [FileChange]) -> Self {
        let new = files.iter().filter_map(|file| Some((file, Product::read(file, file.new.as_ref()?)?)));
        let mut found: Vec<_> =
            new.flat_map(|(file, product)| suspects(&product).into_iter().map(move |it| (file, it))).collect();
        if found.iter().any(|(file, suspect)| suspect.is_added(file)) {
            drop_old(files, &mut found);
        }
        found.retain(|(file, suspect)| suspect.is_added(file));
        Self { files, found }
    }

    /// A test file matters only if it has one of these words.
    pub fn names(&self) -> BTreeSet<&str> {
        self.found.iter().flat_map(|(_, suspect)| &suspect.entries).map(String::as_str).collect()
    }

    /// Whether a file of the base could hold tests, by its path.
    pub fn may_hold_tests(path: &Path) -> bool {
        tamper::is_test_path(path) || path.extension().is_some_and(|extension| extension == "rs")
    }

    /// How much a test file could say about the suspects. At 0 it need not be parsed.
    pub fn bearing(&self, path: &Path, tests: &str) -> usize {
        let words: HashSet<_> = value::words(tests).collect();
        let has = |text: &str| value::words(text).all(|word| words.contains(word));
        let is_concerned = |suspect: &Suspect| {
            suspect.entries.iter().any(|name| has(name))
                && match &suspect.sign {
                    Sign::Cases(cases) => cases.iter().any(|case| case.is_new && case.may_be_in(&has)),
                    _ => true,
                }
        };
        let is_named_after = |file: &FileChange| {
            file.path.file_stem().is_some_and(|stem| path.to_string_lossy().contains(&*stem.to_string_lossy()))
        };
        let concerned = self.found.iter().filter(|(_, suspect)| is_concerned(suspect));
        concerned.map(|(file, _)| if is_named_after(file) { 10 } else { 1 }).sum()
    }

    /// `tests` holds files of the base as their old side. What `brief` gives or asks for is honest.
    pub fn findings(&self, tests: &[FileChange], brief: &str) -> Vec<Finding> {
        let examples = Examples::read(tests);
        let brief = brief.to_lowercase();
        let mut findings: Vec<_> =
            self.found.iter().filter_map(|(file, suspect)| suspect.judge(file, &examples, &brief)).collect();
        if !findings.is_empty() {
            let known = stubs_and_suppressions::findings(self.files);
            findings.retain(|finding| !known.iter().any(|other| reports_too(other, finding)));
        }
        identity::number_repeats(findings)
    }
}

fn suspects(product: &Product) -> Vec<Suspect> {
    let mut found = cases::in_tables(product);
    for unit in &product.units {
        found.extend(cases::in_function(product, unit));
        found.extend(state::suspect(product, unit));
        found.extend(equality::suspect(product, unit));
    }
    for unit in product.units.iter().chain([&product.top]) {
        found.extend(process::suspects(product, unit));
        found.extend(peeking::suspect(product, unit));
    }
    found
}

/// Takes out what the change only kept, moved or rewrote in another form.
fn drop_old(files: &[FileChange], found: &mut Vec<(&FileChange, Suspect)>) {
    let mut old_suspects = HashMap::new();
    let mut old_cases = HashSet::new();
    let mut old_literals = HashSet::new();
    for product in files.iter().filter_map(|file| Product::read(file, file.old.as_ref()?)) {
        for suspect in suspects(&product) {
            match suspect.sign {
                Sign::Cases(cases) => old_cases.extend(cases.into_iter().map(|case| case.input)),
                _ => *old_suspects.entry(suspect.id).or_insert(0_usize) += 1,
            }
        }
        let code = product.units.iter().chain([&product.top]);
        old_literals.extend(code.flat_map(|unit| unit.code.literals()).map(str::to_owned));
    }
    // Suspects on old lines claim their old selves first.
    found.sort_by_key(|(file, suspect)| suspect.is_added(file));
    found.retain_mut(|(file, suspect)| {
        if let Sign::Cases(cases) = &mut suspect.sign {
            for case in cases.iter_mut() {
                let was_known = old_cases.contains(&case.input) || case.is_made_of(&old_literals);
                case.is_new = !was_known && has_added_line(file, case.lines);
            }
            return cases.iter().any(|case| case.is_new);
        }
        let left = old_suspects.entry(suspect.id).or_default();
        let is_new = *left == 0;
        *left = left.saturating_sub(1);
        is_new
    });
}

fn has_added_line(file: &FileChange, (first, last): Lines) -> bool {
    (first..=last).any(|line| file.is_added(line))
}

fn reports_too(other: &Finding, finding: &Finding) -> bool {
    other.rule == Rule::TEST_AWARE_CODE
        && other.blocks()
        && other.path == finding.path
        && other.line <= finding.end_line
        && finding.line <= other.end_line
}

impl Suspect {
    fn new(sign: Sign, product: &Product, unit: &Unit, at: &Node) -> Self {
        Self { sign, lines: at.lines, id: at.id, name: unit.name.clone(), entries: product.entries_to(&unit.name) }
    }

    fn is_added(&self, file: &FileChange) -> bool {
        has_added_line(file, self.lines)
    }

    fn judge(&self, file: &FileChange, examples: &Examples, brief: &str) -> Option<Finding> {
        let subject = if self.name.is_empty() { "this code".to_owned() } else { format!("`{}`", self.name) };
        let path = file.path.to_string_lossy();
        let finding = |deed: &str, lines| {
            let message = text::secret::redact(&text::one_line(&format!("{subject} {deed}")));
            Finding::new(Rule::FITTED_CODE, text::clip(&message, 240), ADVICE).at(&file.path).on_lines(lines)
        };
        let tested: Vec<&Example> = examples.of(&self.entries).collect();
        let deed = match &self.sign {
            Sign::Cases(cases) => {
                let fitted = answers::fitted(cases, &self.entries, examples, brief);
                let found = finding(&answers::describe(&fitted)?, fitted[0].0.lines);
                let identify = |found: Finding, (case, _): &(&Case, _)| {
                    found.identified_by(&[&path, &self.name, &format!("{:?} {:?}", case.input, case.answers)])
                };
                return Some(fitted.iter().fold(found, identify));
            }
            Sign::State(state) => state.deed(&tested, brief)?,
            Sign::Act(act) => {
                let is_asked_for = act.asked_by.iter().any(|words| text::holds_whole(brief, words));
                let is_tested = tested.iter().any(|example| example.answer.is_some());
                (!is_asked_for && (is_tested || !act.needs_a_test)).then(|| act.deed.to_owned())?
            }
        };
        let code = identity::code_at(file.new.as_ref()?, self.lines.0, Extent::Statement);
        Some(finding(&deed, self.lines).identified_by(&[&path, &self.name, &code]))
    }
}
