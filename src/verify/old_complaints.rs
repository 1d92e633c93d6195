//! Tells what is new in a failed command's output from what the base prints too.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::complaints::Complaint;
use super::excerpt::is_progress;
use crate::rules::FileChange;
use crate::text::pattern;

/// The complaints of `now` that `base` does not account for.
///
/// A line that names no file counts too, so that an unfamiliar tool errs towards blocking. But a summary changes when an
/// old complaint is fixed, and then such a line counts only if it tells of a failure.
pub fn new_complaints<'a>(now: &'a [Complaint], base: &[Complaint], files: &[FileChange]) -> Vec<&'a Complaint> {
    static FAILURE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:error|fatal|fail(?:ed|ure)?|cannot|exception|forbidden)\b"));
    let mut known: HashMap<_, usize> = HashMap::new();
    for complaint in base {
        *known.entry(identity(complaint, files)).or_default() += 1;
    }
    let has_fewer = located(now) < located(base);
    let mut fresh = Vec::new();
    for complaint in now {
        match known.get_mut(&identity(complaint, files)) {
            Some(left @ 1..) => *left -= 1,
            _ if complaint.file.is_none() && has_fewer && !FAILURE.is_match(&complaint.message) => {}
            _ => fresh.push(complaint),
        }
    }
    fresh
}

/// Whether two outputs hold the same lines. Their order does not count, since steps may run in parallel.
pub fn says_the_same(now: &str, base: &str) -> bool {
    steady_lines(now) == steady_lines(base)
}

/// Without what differs between two runs of one failure.
fn steady_lines(output: &str) -> Vec<String> {
    const TIME: &str = r"\b[0-9]+(?:\.[0-9]+)? ?(?:[nµm]?s|secs?|seconds?)\b|[0-9]{2}[:_][0-9]{2}[:_][0-9]{2}[.,_0-9]*";
    const LINE_NUMBER: &str = r"(?<file>\.[A-Za-z]\w*)(?::[0-9]+)+|\bline [0-9]+";
    const TEMPORARY_PATH: &str = r"\S*/(?:\.?tmp|reporters-)\S*";
    const ADDRESS: &str = r"\b0x[0-9a-f]{8,}";
    static UNSTEADY: LazyLock<Regex> =
        LazyLock::new(|| pattern(&[TIME, LINE_NUMBER, TEMPORARY_PATH, ADDRESS].join("|")));
    let told = output.lines().filter(|line| !line.trim().is_empty() && !is_progress(line));
    let mut lines: Vec<_> = told.map(|line| UNSTEADY.replace_all(line, "$file").into_owned()).collect();
    lines.sort();
    lines
}

/// How many of these name a file.
pub fn located(complaints: &[Complaint]) -> usize {
    complaints.iter().filter(|complaint| complaint.file.is_some()).count()
}

/// A complaint moves with its file, so all files that came or went count as one.
fn identity(complaint: &Complaint, files: &[FileChange]) -> (Option<String>, String) {
    let came_or_went = |path: &str| {
        files.iter().any(|file| (file.old.is_none() || file.new.is_none()) && file.path == Path::new(path))
    };
    let file = complaint.file.as_deref().map(|path| if came_or_went(path) { "" } else { path });
    (file.map(str::to_owned), complaint.message.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verify::complaints::read;

    const BASE: &str =
        "   Compiling dep v1\nerror: unused `a`\n --> src/a.rs:3:9\n  |\n3 | let a = 1;\nFound 1 error.\n";

    fn count_new(now: &str, base: &str, files: &[FileChange]) -> usize {
        new_complaints(&read(now), &read(base), files).len()
    }

    #[test]
    fn outputs_differ_by_their_words_and_counts_but_not_by_times_or_places() {
        assert!(says_the_same("a.py:3: no /tmp/x1/a\n01:02:03 took 0.3s", "01:02:09 took 12ms\na.py:9: no /tmp/y2/a"));
        for (now, base) in [("a\nb", "a"), ("a", "a\nb"), ("2 errors", "1 errors"), ("a.py:1: no", "a.js:1: no")] {
            assert!(!says_the_same(now, base), "{now}");
        }
    }

    #[test]
    fn moved_or_fixed_complaints_are_not_new() {
        assert_eq!(
            count_new("error: unused `a`\n  --> src/a.rs:30:9\n30 | let a = 2;\nFound 1 error.\n", BASE, &[]),
            0
        );
        assert_eq!(count_new("a.py:9: E1 x\nOne is left.", "a.py:1: E1 x\na.py:2: E2 y\nTwo are left.", &[]), 0);
        let moved = [FileChange::new("a.py", Some("x".into()), None), FileChange::new("b.py", None, Some("x".into()))];
        assert_eq!(count_new("b.py:1: E1 x", "a.py:1: E1 x", &moved), 0);
    }

    #[test]
    fn another_complaint_is_new_even_when_it_is_of_the_same_kind() {
        for (now, base) in [
            (&*format!("{BASE}error: unused `b`\n"), BASE),
            ("error: unused `a`\n --> src/b.rs:3:9", BASE),
            ("a.py:1: E1 x\na.py:5: E1 x", "a.py:1: E1 x"),
            ("a.py:1: E2 x", "a.py:1: E1 x"),
            ("b2.py:1: E1 x", "b1.py:1: E1 x"),
            ("a.js\n  1:1  error  x\nb.js\n  1:1  error  x", "a.js\n  1:1  error  x\n  2:1  error  x\nb.js"),
        ] {
            assert_eq!(count_new(now, base, &[]), 1, "{now}");
        }
    }
}
