//! Words that a forge or git acts on when they stand in a commit message or a pull request.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, pattern};

/// The text says the same to a person, but closes or reopens no issue and skips no CI run.
pub fn without_directives(text: &str) -> String {
    // A keyword counts only right before the reference. These are the defaults of GitHub, Gitea and GitLab.
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?<keyword>(?:\b|_)(?:clos|fix|resolv|implement|reopen)(?:e[sd]?|s|ing)?)",
            r"(?<gap>(?:\b|_)[\s:*_~`]*)(?:issues?\s+)?",
            r"(?<reference>(?:\[[^\]\n]*\])?[\[(<]*",
            r"(?:[\w./-]*[#!]|gh-|https?://\S+/(?:issues|pulls?|work_items)/)[0-9])"
        ))
    });
    static SKIPPING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:\[|\*\*\*)\s*((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\s*(?:\]|\*\*\*)")
    });
    let text = SKIPPING.replace_all(text, "($1)");
    CLOSING.replace_all(&text, "${keyword} the issue${gap}${reference}").into_owned()
}

/// A whole commit message with no directive, in which no line after the subject is a trailer.
pub fn as_plain_message(message: &str) -> String {
    static TRAILER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*(?:\w+(?:-\w+)+|breaking change)\s*:"));
    let message = without_directives(message);
    let line = |(index, line): (usize, &str)| {
        if index > 0 && TRAILER.is_match(line) { format!("> {line}") } else { line.to_owned() }
    };
    text::join_lines(message.split('\n').enumerate().map(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directive_becomes_prose() {
        for (text, expected) in [
            ("Fixes #7", "Fixes the issue #7"),
            ("closes: ada/app#7, RESOLVED !8", "closes the issue: ada/app#7, RESOLVED the issue !8"),
            ("Fixing issue #7", "Fixing the issue #7"),
            ("**Reopens** GH-7", "**Reopens the issue** GH-7"),
            ("fix https://forge.test/a/b/issues/7", "fix the issue https://forge.test/a/b/issues/7"),
            ("Closes [it](https://forge.test/a/b/issues/7)", "Closes the issue [it](https://forge.test/a/b/issues/7)"),
            ("Tidy [skip ci] [CI SKIP]", "Tidy (skip ci) (CI SKIP)"),
        ] {
            assert_eq!(without_directives(text), expected);
            assert_eq!(without_directives(expected), expected);
        }
    }

    #[test]
    fn other_text_stays() {
        for text in [
            "fix: accept week 53",
            "Use #123456 as in #7",
            "Implement UTF-8",
            "Print [no name]",
            "The prefix #1 of fixture#3",
        ] {
            assert_eq!(without_directives(text), text);
        }
    }

    #[test]
    fn a_message_has_no_trailer_or_keyword_across_its_lines() {
        assert_eq!(
            as_plain_message("date-parser: fix\n\n#7\nCo-authored-by: Boss <b@x.test>\n"),
            "date-parser: fix the issue\n\n#7\n> Co-authored-by: Boss <b@x.test>\n"
        );
    }
}
