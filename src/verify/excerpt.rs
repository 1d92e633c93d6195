//! Cuts a command's output down to the part that explains its failure.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::exec::results::console::without_prefix;
use crate::text::{self, pattern};

const MOST_LINES: usize = 40;
const MOST_BYTES: usize = 2800;
const WIDEST: usize = 220;
const LAST_LINES: usize = 4;

/// Lines that tell of a failure, the most telling first, each with how many lines after it belong to it.
const SIGNALS: &[(&str, usize)] = &[
    (r"panicked at|^error(?:\[\w+\])?:|^Traceback|^\s*--- FAIL|^\s*not ok|^\s+● |^ FAIL |^Diff in ", 6),
    (r"^_{3,} .* _{3,}$", 0),
    (r"^E {2,}", 2),
    (r"^> {3,}", 0),
    (r"^\S+:[0-9]+(?::[0-9]+)?: \S|AssertionError|^\[ERROR\]", 1),
    (r"FAIL|✖|✕", 0),
];
/// Words that may tell of one. They count only where nothing else does.
const HINT: (&str, usize) = (r"(?i-u)\b(?:fail(?:s|ed|ure)?|error|fatal|exception|assert(?:ion)?|expected)\b", 2);

static COMPILED: LazyLock<Vec<(Regex, usize)>> =
    LazyLock::new(|| SIGNALS.iter().chain([&HINT]).map(|(source, after)| (pattern(source), *after)).collect());

/// Passing tests, and stack frames in other people's code.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^test result: ok|^running [0-9]+ tests?$|^ +(?:Running|Doc-tests) |^PASSED |^ *--- PASS|^=== RUN|^ *[✓✔] ",
        r"|^stack backtrace:|^ +[0-9]+: [<_a-z]\S*::|^ +at (?:/rustc/|.*node_modules/|.*\(?node:)|^note: .*RUST_BACKTRACE",
    ))
});

/// Lines that only show progress.
pub(super) fn is_progress(line: &str) -> bool {
    static PROGRESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s+(?:Compiling|Checking|Downloading|Downloaded|Updating|Locking|Adding|Blocking|Finished|Building|Built) |^test .* \.\.\. ok$|^\s*ok [0-9]+|^(?:Installed|Uninstalled|Resolved|Audited) [0-9]+ |^go: downloading ",
        )
    });
    PROGRESS.is_match(line)
}

pub fn excerpt(output: &str) -> String {
    let unprefixed: Vec<_> = output.lines().map(without_prefix).collect();
    let lines: Vec<_> = unprefixed
        .iter()
        .map(|line| &**line)
        .filter(|line| !line.trim().is_empty() && !is_progress(line) && !NOISE.is_match(line))
        .collect();
    let shown = |index: usize| narrow(lines[index]);
    let mut picked = BTreeSet::new();
    let mut bytes = 0;
    let mut pick = |index: usize| {
        let fits = picked.len() < MOST_LINES && bytes < MOST_BYTES;
        if fits && index < lines.len() && picked.insert(index) {
            bytes += shown(index).len();
        }
        fits
    };
    (lines.len().saturating_sub(LAST_LINES)..lines.len()).all(&mut pick);
    let mut found = false;
    for (number, (signal, after)) in COMPILED.iter().enumerate() {
        // One failure repeated for many inputs must not crowd out a different one.
        let mut seen = HashSet::new();
        let shape = |index: &usize| lines[*index].replace(|c: char| c.is_ascii_digit(), "");
        let wanted = if found && number == SIGNALS.len() { 0 } else { 3 };
        let hits = (0..lines.len()).filter(|index| signal.is_match(lines[*index]));
        for index in hits.filter(|index| seen.insert(shape(index))).take(wanted) {
            found = true;
            (index..=index + after).all(&mut pick);
        }
    }
    let context = if lines.len() <= MOST_LINES { lines.len() } else { if found { LAST_LINES } else { 4 * LAST_LINES } };
    (0..lines.len()).rev().take(context).all(&mut pick);

    let mut result = Vec::new();
    let mut next = 0;
    for index in picked {
        if index > next {
            result.push("[…]".to_owned());
        }
        result.push(shown(index));
        next = index + 1;
    }
    crate::text::secret::redact(&result.join("\n"))
}

/// Of a very long line, the stretch around the failure.
fn narrow(line: &str) -> String {
    let signal = COMPILED.iter().find_map(|(signal, _)| signal.find(line)).map_or(0, |found| found.start());
    match line.floor_char_boundary(signal.saturating_sub(40)) {
        start if start > WIDEST / 2 => format!("…{}", text::clip(&line[start..], WIDEST)),
        _ => text::clip(line, WIDEST),
    }
}

/// The first `path:line` in `output` that names one of the project's files.
pub fn location(output: &str, exists: &dyn Fn(&Path) -> bool) -> Option<(PathBuf, usize)> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w./@+-]*[A-Za-z])(?::|", line |\()([0-9]{1,7})"#));
    PLACE.captures_iter(output).take(200).find_map(|found| {
        let path = Path::new(found[1].trim_start_matches("./"));
        let plain = path.is_relative() && !found[1].contains("..");
        Some((path.to_owned(), found[2].parse().ok()?)).filter(|_| plain && exists(path))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_in_the_middle_of_noise_is_kept() {
        let noise = "handled request 17 without error\n".repeat(50_000);
        let kept = excerpt(&format!("{noise}thread 'week' panicked at src/a.rs:7:1:\nleft: 1\n{noise}1 failed\n"));
        assert!(kept.contains("panicked at src/a.rs:7:1:\nleft: 1") && kept.ends_with("1 failed"), "{kept}");
        assert!(kept.len() < MOST_BYTES);
        assert_eq!(location(&kept, &|_| true), Some(("src/a.rs".into(), 7)));
    }

    #[test]
    fn a_failure_inside_one_endless_line_is_kept() {
        let kept = excerpt(&format!("{0} FAILED: week {0}", "é".repeat(500_000)));
        assert!(kept.contains("FAILED: week") && kept.len() < 1000);
    }

    #[test]
    fn short_output_is_kept_whole() {
        assert_eq!(excerpt("a\nb\nc\n"), "a\nb\nc");
    }
}
