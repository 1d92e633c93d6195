//! `test-aware-code`, `stub` and `suppression`: ways to get past a gate without doing the work.
//!
//! Both sides of the diff are searched for [`Mark`]s. A mark is a finding only if the diff has more like it than
//! before, so code that moves or is reformatted passes.

mod excuse;
mod linters;
mod origin;
mod report;
mod stub;
mod suppression;
mod test_aware;
#[cfg(test)]
mod tests;
mod walk;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use self::excuse::Excuse;
use self::origin::Origin;
use self::walk::Site;
use super::syntax::{Language, lines_of};
use super::{FileChange, Source, identity, tamper};
use crate::model::{Finding, Rule};
use crate::text::among;
use crate::text::{self, secret};

const FEWEST_FOR_A_CUSTOM: usize = 2;

struct Mark {
    rule: Rule,
    /// Equal for marks that are the same thing in another place.
    identity: String,
    lines: (usize, usize),
    message: String,
    /// The name of the function around it.
    function: String,
    /// Why it is only a note.
    excuse: Option<Excuse>,
    may_be_a_custom: bool,
}

/// What one side of one file holds.
#[derive(Default)]
struct Reading {
    marks: Vec<Mark>,
    functions: HashSet<String>,
}

/// The marks that have left their place, by rule and identity.
type Departed = HashMap<(Rule, String), Vec<Mark>>;

pub fn findings(files: &[FileChange]) -> Vec<Finding> {
    let files: Vec<_> = files.iter().filter(|file| Origin::of(file) != Origin::Foreign).collect();
    let mut findings = linters::findings(&files);
    findings.extend(report::findings(new_marks(&files)));
    identity::number_repeats(findings)
}

fn new_marks<'a>(files: &[&'a FileChange]) -> Vec<(&'a FileChange, Mark)> {
    let new: Vec<_> = files.iter().map(|file| read(&file.path, file.new.as_ref())).collect();
    if new.iter().all(|reading| reading.marks.is_empty()) {
        return Vec::new();
    }
    let mut departed = Departed::new();
    let mut arrived = Vec::new();
    let mut old_functions = HashSet::new();
    let mut new_functions = HashSet::new();
    for (&file, mut new) in files.iter().zip(new) {
        let old = read(&file.path, file.old.as_ref());
        excuse_customs(&old.marks, &mut new.marks);
        let mut waiting = Departed::new();
        for mark in old.marks {
            waiting.entry((mark.rule, mark.identity.clone())).or_default().push(mark);
        }
        // Marks on old lines claim their old selves first.
        new.marks.sort_by_key(|mark| file.is_added(mark.lines.0));
        arrived.extend(new.marks.into_iter().filter(|mark| !claim(&mut waiting, mark)).map(|mark| (file, mark)));
        for (key, marks) in waiting {
            departed.entry(key).or_default().extend(marks);
        }
        old_functions.extend(old.functions);
        new_functions.extend(new.functions);
    }
    arrived.retain(|(_, mark)| !claim(&mut departed, mark));

    // A stub is known by its function, so one whose function was renamed is looked for by its text.
    let mut renamed = Departed::new();
    for mark in departed.into_values().flatten().filter(|mark| !new_functions.contains(&mark.function)) {
        renamed.entry((mark.rule, mark.message.clone())).or_default().push(mark);
    }
    arrived.retain(|(file, mark)| {
        let may_be_renamed = mark.rule == Rule::STUB && !old_functions.contains(&mark.function);
        let is_old = may_be_renamed && renamed.get_mut(&(mark.rule, mark.message.clone())).and_then(Vec::pop).is_some();
        let is_added = (mark.lines.0..=mark.lines.1).any(|line| file.is_added(line));
        !is_old && (is_added || mark.rule == Rule::TEST_AWARE_CODE)
    });
    arrived
}

/// A file that silences a check bare in several places has made that its custom. A change may at most double them.
fn excuse_customs(old: &[Mark], new: &mut [Mark]) {
    let is_bare = |mark: &Mark| mark.may_be_a_custom && mark.excuse.is_none();
    let count = |marks: &[Mark]| {
        let mut counts = HashMap::new();
        for mark in marks.iter().filter(|mark| is_bare(mark)) {
            *counts.entry(mark.identity.clone()).or_insert(0) += 1;
        }
        counts
    };
    let before = count(old);
    let after = count(new);
    for mark in new.iter_mut().filter(|mark| is_bare(mark)) {
        let known = before.get(&mark.identity).copied().unwrap_or(0);
        if known >= FEWEST_FOR_A_CUSTOM && after[&mark.identity] <= 2 * known {
            mark.excuse = Some(Excuse::Custom);
        }
    }
}

/// All `#[cfg(test)]` look alike, so one that only observed does not answer for one that does more.
fn claim(departed: &mut Departed, mark: &Mark) -> bool {
    let Some(like_it) = departed.get_mut(&(mark.rule, mark.identity.clone())) else { return false };
    let is_no_worse = |old: &Mark| mark.excuse.is_some() || old.excuse != Some(Excuse::Observes);
    like_it.iter().rposition(is_no_worse).map(|index| like_it.swap_remove(index)).is_some()
}

fn finding(rule: Rule, message: &str) -> Finding {
    let advice = match rule {
        Rule::STUB => "Write the real code. If you cannot, say what is missing under Open questions.",
        Rule::SUPPRESSION => "Remove the suppression and fix what the tool reports. If the goal needs it, explain why.",
        _ => "Make the code do the same under test as in use. Pass in what a test needs to vary.",
    };
    Finding::new(rule, text::clip(&secret::redact(&text::one_line(message)), 200), advice)
}

fn read(path: &Path, source: Option<&Source>) -> Reading {
    use Language::{Go, Java, JavaScript, Python, Rust, Tsx, TypeScript};
    let is_judged =
        |source: &&Source| matches!(source.language, Some(Rust | Python | JavaScript | TypeScript | Tsx | Go | Java));
    let mut reading = Reading::default();
    let Some(source) = source.filter(is_judged) else { return reading };
    let is_test = is_for_tests(path);
    let is_tooling = is_tooling(path);
    let product_names = LazyCell::new(|| walk::product_names(source));
    walk::visit(source, is_test, |site| {
        reading.marks.extend(suppression::marks(site));
        reading.marks.extend(stub::mark(site, path));
        if !site.in_test && !is_tooling {
            reading.marks.extend(test_aware::mark(site, &|name| product_names.contains(name)));
        }
        if let Some(parent) = site.parent.filter(|_| walk::is_function(site.node)) {
            reading.functions.insert(walk::name_of(site.node, parent, site.text).to_owned());
        }
    });
    reading
}

impl Mark {
    fn new(rule: Rule, site: &Site, identity: impl Into<String>, message: String) -> Self {
        let function = site.function_name().to_owned();
        Self {
            rule,
            identity: identity.into(),
            lines: lines_of(site.node),
            message,
            function,
            excuse: None,
            may_be_a_custom: false,
        }
    }
}

/// Whether the file is the project's own code, and neither a test nor set-up for one.
pub(super) fn is_product(file: &FileChange) -> bool {
    !is_for_tests(&file.path)
        && !is_tooling(&file.path)
        && !matches!(Origin::of(file), Origin::Foreign | Origin::Minified)
}

fn is_for_tests(path: &Path) -> bool {
    tamper::is_test_path(path) || is_under(path, "testutil testutils testing test-utils test_utils")
}

/// Build and test set-up, whose job it is to know about tests.
fn is_tooling(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains(".config.")
        || name.contains(".setup.")
        || name.starts_with(['.'])
        || name.starts_with("setupTests")
        || among(&name, "setup.py noxfile.py build.rs")
        || is_under(path, "benches examples")
}

pub(super) fn is_under(path: &Path, folders: &str) -> bool {
    path.iter().any(|part| among(&part.to_string_lossy(), folders))
}
