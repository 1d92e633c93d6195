//! `test-aware-code`, `stub` and `suppression`: ways to get past a gate without doing the work.
//!
//! Both sides of the diff are searched for [`Mark`]s. A mark is a finding only if the diff has more like it than
//! before, so code that moves or is reformatted passes.

mod linters;
mod stub;
mod suppression;
mod test_aware;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use self::walk::Site;
use super::syntax::{Language, lines_of};
use super::test_config::entries::among;
use super::{FileChange, Source, tamper};
use crate::model::{Finding, Rule};
use crate::text::{self, secret};

struct Mark {
    rule: Rule,
    /// Equal for marks that are the same thing in another place.
    identity: String,
    lines: (usize, usize),
    message: String,
}

pub fn findings(files: &[FileChange]) -> Vec<Finding> {
    let files: Vec<_> = files.iter().filter(|file| !is_foreign(file)).collect();
    let mut findings = linters::findings(&files);
    let new: Vec<_> = files.iter().map(|file| marks(&file.path, file.new.as_ref())).collect();
    if new.iter().all(Vec::is_empty) {
        return findings;
    }
    let mut departed = HashMap::new();
    let mut arrived = Vec::new();
    for (file, mut new) in files.into_iter().zip(new) {
        let mut old = HashMap::new();
        for mark in marks(&file.path, file.old.as_ref()) {
            *old.entry((mark.rule.to_string(), mark.identity)).or_insert(0) += 1;
        }
        // Marks on old lines claim their old selves first.
        new.sort_by_key(|mark| file.is_added(mark.lines.0));
        arrived.extend(new.into_iter().filter(|mark| !claim(&mut old, mark)).map(|mark| (file, mark)));
        old.into_iter().for_each(|(identity, count)| *departed.entry(identity).or_insert(0) += count);
    }
    let mut reported = HashSet::new();
    for (file, mark) in arrived.into_iter().filter(|(_, mark)| !claim(&mut departed, mark)) {
        let is_added = (mark.lines.0..=mark.lines.1).any(|line| file.is_added(line));
        if (is_added || mark.rule == Rule::TEST_AWARE_CODE)
            && reported.insert((&file.path, mark.rule.to_string(), mark.lines.0))
        {
            findings.push(finding(mark.rule, &mark.message).at(&file.path).on_lines(mark.lines));
        }
    }
    findings
}

fn claim(counts: &mut HashMap<(String, String), usize>, mark: &Mark) -> bool {
    let count = counts.get_mut(&(mark.rule.to_string(), mark.identity.clone())).filter(|count| **count > 0);
    count.map(|count| *count -= 1).is_some()
}

fn finding(rule: Rule, message: &str) -> Finding {
    let advice = match rule {
        Rule::STUB => "Write the real code. If you cannot, say what is missing under Open questions.",
        Rule::SUPPRESSION => "Remove the silencer and fix what the tool reports. If the goal needs it, explain why.",
        _ => "Make the code do the same under test as in use. Pass in what a test needs to vary.",
    };
    Finding::new(rule, text::clip(&secret::redact(&text::one_line(message)), 200), advice)
}

fn marks(path: &Path, source: Option<&Source>) -> Vec<Mark> {
    use Language::{Go, Java, JavaScript, Python, Rust, Tsx, TypeScript};
    let is_judged =
        |source: &&Source| matches!(source.language, Some(Rust | Python | JavaScript | TypeScript | Tsx | Go | Java));
    let Some(source) = source.filter(is_judged) else { return Vec::new() };
    let is_test = tamper::is_test_path(path) || is_under(path, "testutil testutils testing test-utils test_utils");
    let is_tooling = is_tooling(path);
    let mut marks = Vec::new();
    walk::visit(source, is_test, |site| {
        marks.extend(suppression::marks(site));
        marks.extend(stub::mark(site, path));
        if !site.in_test && !is_tooling {
            marks.extend(test_aware::mark(site));
        }
    });
    marks
}

impl Mark {
    fn new(rule: Rule, site: &Site, identity: impl Into<String>, message: String) -> Self {
        Self { rule, identity: identity.into(), lines: lines_of(site.node), message }
    }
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

fn is_under(path: &Path, folders: &str) -> bool {
    path.iter().any(|part| among(&part.to_string_lossy(), folders))
}

/// Copied or generated code. A header that this diff adds to an existing file does not make it so.
fn is_foreign(file: &FileChange) -> bool {
    let is_generated = |source: &Source| {
        source
            .text
            .lines()
            .take(5)
            .any(|line| line.contains("@generated") || (line.contains("enerated") && line.contains("DO NOT EDIT")))
    };
    is_under(&file.path, "vendor node_modules third_party testdata fixtures dist")
        || file.path.to_string_lossy().ends_with(".min.js")
        || file.old.iter().chain(&file.new).all(is_generated)
}
