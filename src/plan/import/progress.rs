//! The ways in which people mark a task as finished, without a box. A doubtful mark leaves it open.

use std::sync::LazyLock;

use regex::Regex;

use super::is_closed;
use crate::text::pattern;

/// The mark that a box would have, for a status that stands alone, as in a table's cell.
pub fn of_status(status: &str) -> Option<char> {
    static FIRST_WORDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z]+(?:['’ -][A-Za-z]+)*"));
    static OPEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^(?:to.?do|open|pending|wip|doing|in.?progress|not \w+|blocked|partial\w*|incomplete|no)\b")
    });
    let words = FIRST_WORDS.find(status).map_or("", |words| words.as_str()).to_lowercase();
    if OPEN.is_match(&words)
        || is_in_doubt(status)
        || status.contains(['☐', '⬜', '🔲', '⏳', '🚧', '❌'])
        || status.contains("[ ]")
    {
        Some(' ')
    } else if matches!(&*words, "skip" | "skipped" | "deferred") {
        Some('~')
    } else if is_closed(&words) || matches!(&*words, "x" | "yes") || status.contains(['✅', '✓', '✔', '☑', '☒'])
    {
        Some('x')
    } else {
        None
    }
}

/// As in `50% complete`, `3/5 done` or `Done? no`. A date, such as `1/2/2026`, is no fraction.
fn is_in_doubt(status: &str) -> bool {
    static SHARE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\W*([0-9]+) *(?:%|(?:/|of) *([0-9]+)(?:$|[^/0-9]))"));
    let is_a_part = |share: regex::Captures| &share[1] != share.get(2).map_or("100", |whole| whole.as_str());
    status.contains('?') || SHARE.captures(status).is_some_and(is_a_part)
}

/// The mark in a title, such as `✅ T001 Add it` or `T001 Add it (done)`. Words in its middle are the task's own.
pub fn in_title(title: &str) -> Option<char> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^[\s*_]*(?:(?:Task )?T?-?[0-9][0-9.]*[a-z]?[\s*:–—-]*)?(?:\[P\]\s*)?(\[[^\]]{1,12}\]|[^\w\s*_`~]+)")
    });
    static END: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(\[[^\]]*\]|\([^)]*\)|[✅✓✔☑⬜⏳🚧]\x{fe0f}?[\s*A-Z]*|\s[–—-]\s[\w\s*]+|\*\*[A-Z ]+\*\*)[\s*_]*$")
    });
    let title = title.trim().trim_end_matches("[P]").trim_end();
    let marks = [&START, &END].into_iter().filter_map(|place| of_status(&place.captures(title)?[1]));
    let is_struck = title.starts_with("~~") && title.ends_with("~~");
    // A space sorts first, so any sign of open work wins.
    marks.min().or(is_struck.then_some('x'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_or_a_question_leaves_a_task_open() {
        for (status, expected) in [
            ("50% complete", ' '),
            ("3/5 done", ' '),
            ("Done? no", ' '),
            ("100% done", 'x'),
            ("5/5 done", 'x'),
            ("Done 1/2", 'x'),
        ] {
            assert_eq!(of_status(status), Some(expected), "{status}");
        }
    }

    #[test]
    fn a_title_is_finished_only_by_a_mark_at_either_end() {
        for (title, expected) in [
            ("✅ T001 Add it", Some('x')),
            ("T001 [X] Add it", Some('x')),
            ("T001: Add it (done 2026-01-02)", Some('x')),
            ("T001: Add it ✅ COMPLETE", Some('x')),
            ("T001: Add it — **DONE**", Some('x')),
            ("~~T001 Add it~~", Some('x')),
            ("T001 Add it [SKIPPED]", Some('~')),
            ("T001 Add it (not done)", Some(' ')),
            ("T001 [P] Mark an order as done", None),
            ("T001 Show ✅ beside paid orders", None),
            ("T001 - Complete the form", None),
        ] {
            assert_eq!(in_title(title), expected, "{title}");
        }
    }
}
