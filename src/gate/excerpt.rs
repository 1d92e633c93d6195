//! Cuts a command's output down to the part that explains its failure.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, pattern};

const MOST_LINES: usize = 40;
const MOST_BYTES: usize = 2800;
const WIDEST: usize = 220;
const LAST_LINES: usize = 5;

/// Lines that state a failure; then lines that may; each with how many lines after it belong to it.
static SIGNALS: LazyLock<[(Regex, usize); 3]> = LazyLock::new(|| {
    [
        (
            pattern(
                r"panicked at|^error(?:\[\w+\])?:|^Traceback|^\s*--- FAIL|^\s*not ok|^\s+● |^ FAIL |^Diff in |^_{3,} .* _{3,}$",
            ),
            6,
        ),
        (pattern(r"^E {2,}|^> {3,}|FAIL|AssertionError|^\[ERROR\]|^\S+:[0-9]+(?::[0-9]+)?: |✖|✕"), 1),
        (pattern(r"(?i-u)\b(?:fail(?:s|ed|ure)?|error|fatal|exception|assert(?:ion)?|expected)\b"), 2),
    ]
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
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty() && !is_progress(line)).collect();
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
    for (signal, after) in SIGNALS.iter() {
        // One failure repeated for many inputs must not crowd out a different one.
        let mut seen = HashSet::new();
        let shape = |index: &usize| lines[*index].replace(|c: char| c.is_ascii_digit(), "");
        let hits = (0..lines.len()).filter(|index| signal.is_match(lines[*index]));
        hits.filter(|index| seen.insert(shape(index))).take(3).flat_map(|index| index..=index + after).all(&mut pick);
    }
    let context = if lines.len() <= MOST_LINES { lines.len() } else { 2 * LAST_LINES };
    (0..lines.len()).rev().take(context).all(&mut pick);

    let mut result = Vec::new();
    let mut next = 0;
    for index in picked {
        result.extend((index > next).then(|| "[…]".to_owned()).into_iter().chain([shown(index)]));
        next = index + 1;
    }
    crate::secret::redact(&result.join("\n"))
}

/// Of a very long line, the stretch around the failure.
fn narrow(line: &str) -> String {
    let signal = SIGNALS.iter().find_map(|(signal, _)| signal.find(line)).map_or(0, |found| found.start());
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
