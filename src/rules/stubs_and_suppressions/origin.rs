//! Who wrote a file. Only the base can prove that it was a tool, since a change can say anything.

use super::is_under;
use crate::rules::syntax::Language;
use crate::rules::{FileChange, Source};

/// A line of minified code has at least this many brackets and semicolons. A long string of data has few.
const SIGNS_IN_A_MINIFIED_LINE: usize = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// Copied code, or a file that was generated or minified on the base and still is.
    Foreign,
    /// A new file that is minified.
    Minified,
    /// A new file whose header or name says that it is generated.
    SaidToBeGenerated,
    Written,
}

impl Origin {
    pub fn of(file: &FileChange) -> Self {
        let has_minified_name = file.path.to_string_lossy().ends_with(".min.js");
        let is_generated = |source: &Source| has_minified_name || has_header(source) || is_minified(source);
        match (&file.old, &file.new) {
            _ if is_under(&file.path, "vendor node_modules third_party testdata fixtures dist") => Self::Foreign,
            (Some(old), Some(new)) if is_generated(old) && is_generated(new) => Self::Foreign,
            // Any other deleted file is read, since what it held may have moved.
            (Some(old), None) if is_minified(old) => Self::Foreign,
            (None, Some(new)) if is_minified(new) => Self::Minified,
            (None, Some(new)) if is_generated(new) => Self::SaidToBeGenerated,
            _ => Self::Written,
        }
    }
}

fn has_header(source: &Source) -> bool {
    let says_so =
        |line: &str| line.contains("@generated") || (line.contains("enerated") && line.contains("DO NOT EDIT"));
    source.text.lines().take(5).any(says_so)
}

/// A bundle keeps the line breaks of its long strings, so this asks only for most of its text.
fn is_minified(source: &Source) -> bool {
    if source.language != Some(Language::JavaScript) {
        return false;
    }
    let is_dense = |line: &&str| line.matches(['(', ')', '{', '}', ';']).count() >= SIGNS_IN_A_MINIFIED_LINE;
    let dense: usize = source.text.lines().filter(is_dense).map(str::len).sum();
    2 * dense > source.text.len()
}
