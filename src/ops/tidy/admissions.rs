//! Remembers the comments that admit a shortcut, so that deleting one does not hide the shortcut from the user.

use std::collections::HashMap;
use std::path::Path;

use crate::config::Policy;
use crate::model::{Finding, Rule};
use crate::rules::{FileChange, slop};
use crate::store::AdmittedShortcut;
use crate::text;

/// Adds the admissions in `files` to `known`. Returns a note for each, and for each earlier one whose code is still there.
pub fn notes(files: &[FileChange], policy: &Policy, known: &mut Vec<AdmittedShortcut>) -> Vec<Finding> {
    let excluded = policy.slop_exclude.matcher();
    let mut present = slop::flagged(files, slop::Level::Default);
    present.retain(|comment| {
        let is_excluded = comment.finding.path.as_ref().is_some_and(|path| excluded.covers(path.as_ref()));
        comment.finding.rule == Rule::ADMITTED_SHORTCUT && !is_excluded
    });
    if present.is_empty() && known.is_empty() {
        return Vec::new();
    }
    let added = AddedLines::of(files);
    let is_present = |earlier: &AdmittedShortcut| {
        present.iter().any(|now| now.text == earlier.text && now.finding.path.as_ref() == Some(&earlier.path))
    };
    known.retain(|earlier| !is_present(earlier));
    let gone: Vec<_> = known.iter().filter_map(|earlier| added.note_on(earlier)).collect();
    for comment in &present {
        let code = comment.code.iter().map(|line| digest(line)).filter(|line| added.0.contains_key(line)).collect();
        let path = comment.finding.path.clone().unwrap_or_default();
        known.push(AdmittedShortcut { path, text: comment.text.clone(), code });
    }
    present.into_iter().map(|comment| comment.finding).chain(gone).collect()
}

/// The places of the lines that the change adds, by their digests.
struct AddedLines<'a>(HashMap<String, Vec<(&'a Path, usize)>>);

impl<'a> AddedLines<'a> {
    fn of(files: &'a [FileChange]) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for file in files {
            for (number, line) in file.added_lines().filter(|(_, line)| line.contains(char::is_alphanumeric)) {
                places.entry(digest(line)).or_default().push((&*file.path, number));
            }
        }
        Self(places)
    }

    /// `None` once most of the code that the comment was about has gone too.
    fn note_on(&self, earlier: &AdmittedShortcut) -> Option<Finding> {
        let place_of = |line: &String| {
            let places = self.0.get(line)?;
            places.iter().find(|(path, _)| *path == Path::new(&earlier.path)).or(places.first())
        };
        let left: Vec<_> = earlier.code.iter().filter_map(place_of).collect();
        let (path, line) = **left.first().filter(|_| 2 * left.len() >= earlier.code.len())?;
        let message = format!("a comment that admitted a shortcut is gone, and its code is not: {}", earlier.text);
        let advice = "Replace the shortcut with the real thing, or name it under Risks.";
        Some(Finding::new(Rule::ADMITTED_SHORTCUT, message, advice).at(path).on_lines((line, line)))
    }
}

/// A formatter's spaces, quotes and semicolons do not count, nor does a comment at the end of the line.
fn digest(line: &str) -> String {
    let end = [" //", " # ", " /*"].iter().filter_map(|marker| line.find(marker)).min().unwrap_or(line.len());
    text::digest(line[..end].replace(|c: char| c.is_whitespace() || "'\";".contains(c), ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_outlives_its_comment_until_the_code_goes() {
        let first = "def f(n):\n    # Hardcoded so that the test passes\n    if n == 7:\n        return 'a'\n";
        for (path, later, expected) in [
            ("a.py", first, &["a.py:2"][..]),
            ("a.py", "def f(n):\n\n    if n==7:\n        return \"a\"\n", &["a.py:3"]),
            ("a.py", "def f(n):\n    if n == 7:  # Lucky\n        return 'a'\n", &["a.py:2"]),
            ("b.py", "def f(n):\n    if n == 7:\n        return 'a'\n", &["b.py:2"]),
            ("a.py", "def f(n):\n    return name_of(n)\n", &[]),
        ] {
            let policy = Policy::parse("").unwrap();
            let mut known = Vec::new();
            notes(&[FileChange::new("a.py", None, Some(first.into()))], &policy, &mut known);
            let found = notes(&[FileChange::new(path, None, Some(later.into()))], &policy, &mut known);
            assert_eq!(found.iter().filter_map(Finding::place).collect::<Vec<_>>(), expected, "{later}");
        }
    }
}
