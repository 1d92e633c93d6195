//! What is known of each linter: how to tell that it ran, and that it gave up.

use std::sync::LazyLock;

use regex::Regex;

use super::results::console::without_prefix;
use super::steps::Step;
use crate::text::{self, pattern};

/// How a step calls the linter, what only its output holds, and whether a thorough run makes it write JSON.
const LINTERS: &[(&str, &str, bool)] = &[
    (r"\bruff format\b|\bblack\b", r"files? would be (?:reformatted|left unchanged)", false),
    (r"\bruff\b", r"^Found [0-9]+ errors?(?: \(.*\))?\.$", true),
    (r"\bmypy\b", r"^Found [0-9]+ errors? in .* \(checked [0-9]+ source", true),
    (r"\beslint\b", r"^✖ [0-9]+ problems? ", true),
    (r"\bclippy\b|\bcargo check\b", r"^error: could not compile ", true),
    (r"\bgo vet\b", r"^\S+\.go:[0-9]+:[0-9]+: ", true),
    (r"\bcargo fmt\b|\brustfmt\b", r"^Diff in ", false),
    (r"pyright\b", r"^[0-9]+ errors?, [0-9]+ warnings?, [0-9]+ (?:informations?|notes?)", false),
    (r"\btsc\b", r"\berror TS[0-9]+: ", false),
    (r"\bprettier\b", r"^\[warn\] Code style issues", false),
    (r"\bpylint\b", r"^Your code has been rated", false),
    (r"\bshellcheck\b", r"\bSC[0-9]{4}\b", false),
];

/// A linter's own words for having checked nothing. They count whatever the exit code.
const GAVE_UP: &[&str] = &[
    r"errors prevented further checking|^mypy: (?:error: |can't )|: error: INTERNAL ERROR",
    r"^ruff failed$",
    r#"^(?:\S+:[0-9]+:[0-9]+: )?(?:E902|io-error:) |"code": ?"E902""#,
    r"^error: .*lock file .* --(?:locked|frozen) was passed",
    r"^\S+\.go:[0-9]+:[0-9]+: (?:missing go\.sum entry|no required module provides|cannot find (?:module|package))",
    r"^\S+\.go:[0-9]+:[0-9]+: (?:package \S+ is not in (?:GOROOT|std)|module lookup disabled|\S+@v[0-9]\S*: )",
    r"^Oops! Something went wrong!",
    r"\berror TS(?:100[235]|1109|1128|1161|1434|2688|5[0-9]{3}|6053|18003): ",
    r"^vet: |\(typecheck\)$|: too many errors$",
];

/// What any program says as it dies.
const DIED: &[&str] = &[
    r"^Traceback \(most recent call last\)|^thread '.*panicked at|^panic: |^Node\.js v[0-9]|^FATAL ERROR: ",
    r"^(?:Segmentation fault|Killed|Aborted)\b|^error\[E[0-9]{4}\]|^(?:usage|Usage): ",
];

/// The line in which a linter says that it gave up.
pub fn gave_up(output: &str, command_passed: bool) -> Option<String> {
    static OWN_WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(&GAVE_UP.join("|")));
    static CRASH: LazyLock<Regex> = LazyLock::new(|| pattern(&DIED.join("|")));
    let mut lines = output.lines().map(without_prefix);
    let line = lines.find(|line| OWN_WORDS.is_match(line) || (!command_passed && CRASH.is_match(line)))?;
    Some(format!("it gave up with \"{}\"", crate::text::secret::redact(&text::clip(line.trim(), 200))))
}

pub fn has_machine_format(output: &str) -> bool {
    LINTERS.iter().any(|(_, sign, has_json)| *has_json && shows(output, sign))
}

/// Whether the output shows the last step's linter, which no earlier step could have called.
pub fn reached_last(steps: &[Step], output: &str) -> bool {
    let linter = |step: &Step| LINTERS.iter().position(|(call, ..)| pattern(call).is_match(&step.text));
    let Some((last, earlier)) = steps.split_last() else { return true };
    let Some(row) = linter(last) else { return false };
    shows(output, LINTERS[row].1) && earlier.iter().all(|step| linter(step) != Some(row))
}

fn shows(output: &str, sign: &str) -> bool {
    let sign = pattern(sign);
    output.lines().any(|line| sign.is_match(&without_prefix(line)))
}
