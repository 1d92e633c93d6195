//! Tells a linter's new complaints from those that the base has too.
//!
//! Only lines known to be mere context are left out of the comparison, so an unfamiliar tool errs towards blocking.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::excerpt::is_progress;
use crate::text::{self, pattern};

static CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        // Source shown around a complaint, and help about it.
        r"^\s*(?:[0-9]+\s*)?\||^\s*[0-9]+ [-+~] |^\s*= (?:note|help):|^\s*(?:help|note):|^\s*\.\.\.|^\s*[\^~]+$",
        // Totals and timings.
        r"|(?i:^\W*(?:found |checked )?[0-9]+ (?:errors?|warnings?|problems?|issues?|files?|fixable)\b)",
        r"|^(?:error: could not compile|warning: build failed|warning: `.*` .*generated|Done in |make(?:\[[0-9]+\])?: )",
    ))
});

/// The lines of `output` that `base` does not account for, each with the lines around it that explain it.
pub fn new_complaints(output: &str, base: &str) -> Option<String> {
    let mut known: HashMap<String, usize> = HashMap::new();
    for (_, complaint) in complaints(base) {
        *known.entry(complaint).or_default() += 1;
    }
    let mut is_new = |complaint: &String| {
        known.get_mut(complaint).and_then(|left| left.checked_sub(1).map(|less| *left = less)).is_none()
    };
    let fresh: Vec<usize> =
        complaints(output).filter(|(_, complaint)| is_new(complaint)).map(|(index, _)| index).collect();
    let near = |index: usize| {
        let next = fresh.partition_point(|line| line + 4 < index);
        fresh.get(next).is_some_and(|line| *line <= index + 1)
    };
    let lines = output.lines().enumerate().filter(|(index, _)| near(*index)).map(|(_, line)| line);
    (!fresh.is_empty()).then(|| lines.collect::<Vec<_>>().join("\n"))
}

/// Each complaint by its line's index, without the numbers that shift when code moves.
fn complaints(output: &str) -> impl Iterator<Item = (usize, String)> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[0-9]+(?:\.[0-9]+)?(?:m?s)?\b"));
    let mut in_diff = false;
    output.lines().enumerate().filter_map(move |(index, line)| {
        in_diff =
            line.starts_with("Diff in ") || line.starts_with("@@ ") || (in_diff && line.starts_with([' ', '+', '-']));
        let is_context = (in_diff && line.starts_with(' ')) || CONTEXT.is_match(line) || is_progress(line);
        (!is_context && !line.trim().is_empty()).then(|| (index, text::one_line(&NUMBER.replace_all(line, "0"))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str =
        "   Compiling dep v1\nerror: unused `a`\n --> src/a.rs:3:9\n  |\n3 | let a = 1;\nFound 1 error.\n";

    #[test]
    fn moved_or_fixed_complaints_are_not_new() {
        assert_eq!(
            new_complaints("error: unused `a`\n  --> src/a.rs:30:9\n30 | let a = 2;\nFound 1 error.\n", BASE),
            None
        );
        assert_eq!(new_complaints("a.py:9: E1 x\nFound 1 error.", "a.py:1: E1 x\na.py:2: E2 y\nFound 2 errors."), None);
    }

    #[test]
    fn another_complaint_is_new_even_when_it_is_of_the_same_kind() {
        assert!(new_complaints(&format!("{BASE}error: unused `b`\n"), BASE).unwrap().contains("`b`"));
        assert!(new_complaints("a.py:1: E1 x\na.py:5: E1 x", "a.py:1: E1 x").is_some());
        assert!(new_complaints("a.py:1: E2 x", "a.py:1: E1 x").is_some());
        assert!(new_complaints("b2.py:1: E1 x", "b1.py:1: E1 x").is_some());
    }
}
