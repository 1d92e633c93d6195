//! Recognises credentials in text. Nothing here returns the value that it found.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, pattern};

/// Group 1 of each pattern is the value. The number is the least entropy, in bits a character, of a real one.
const FORMATS: &[(&str, &str, f64)] = &[
    ("a private key", r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s*[A-Za-z0-9+/=]{16,})*)", 0.0),
    ("an AWS access key", r"(?-u:\b)((?:AKIA|ASIA)[A-Z0-9]{16})(?-u:\b)", 2.0),
    ("a GitHub token", r"(?-u:\b)(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{40,})", 2.0),
    ("a GitLab token", r"(?-u:\b)(glpat-[A-Za-z0-9_-]{20,})", 2.5),
    ("a Slack token", r"(?-u:\b)(xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,})", 2.5),
    ("a Stripe key", r"(?-u:\b)([rs]k_live_[A-Za-z0-9]{16,})", 2.5),
    ("a Google API key", r"(?-u:\b)(AIza[A-Za-z0-9_-]{35})", 2.5),
    ("a registry token", r"(?-u:\b)(npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{40,}|hf_[A-Za-z0-9]{34})", 2.5),
    ("an API key", r"(?-u:\b)(sk-(?:(?:ant|proj|svcacct|or)-[A-Za-z0-9_-]{24,}|[A-Za-z0-9]{32,}))", 2.5),
    ("a signed token", r"(?-u:\b)(eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{16,})", 2.5),
    ("a password in a URL", r"[a-z]://[^\s:/@]*:([^\s/@$<{%*][^\s/@]{7,})@", 2.8),
    (
        "a password or token",
        r#"(?i-u:(?:secret|token|passw(?:or)?d|(?:api|access|secret|private)[_ -]?key)["']?[ \t]*[:=][ \t]*["']?|bearer )([A-Za-z0-9+/_=!@#%^&*~-]{12,})"#,
        3.3,
    ),
];

const PLACEHOLDERS: &[&str] = &["example", "placeholder", "changeme", "password", "redacted", "your", "xxxx"];

#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    pub category: &'static str,
    pub line: usize,
}

pub fn find(text: &str) -> Option<Found> {
    let (category, span) = matches(text).min_by_key(|(_, span)| span.start)?;
    Some(Found { category, line: text::line_at(text, span.start) })
}

pub fn redact(text: &str) -> String {
    let mut spans: Vec<_> = matches(text).map(|(_, span)| span).collect();
    spans.sort_by_key(|span| span.start);
    let (mut clean, mut done) = (String::new(), 0);
    for span in spans {
        if span.start >= done {
            clean += &text[done..span.start];
            clean += "[redacted]";
        }
        done = done.max(span.end);
    }
    clean + &text[done..]
}

fn matches(text: &str) -> impl Iterator<Item = (&'static str, Range<usize>)> {
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| FORMATS.iter().map(|row| pattern(row.1)).collect());
    FORMATS.iter().zip(COMPILED.iter()).flat_map(move |(&(category, _, floor), regex)| {
        regex
            .captures_iter(text)
            .filter_map(|found| found.get(1))
            .filter(move |value| looks_real(value.as_str(), floor))
            .map(move |value| (category, value.range()))
    })
}

fn looks_real(value: &str, floor: f64) -> bool {
    let lower = value.to_ascii_lowercase();
    // A value that only its label marks as secret must also differ from an identifier or a phrase.
    let word_like = floor > 3.0 && value.split(['_', '-', '/']).all(is_word_or_number);
    !word_like && entropy(value) >= floor && !PLACEHOLDERS.iter().any(|word| lower.contains(word))
}

fn is_word_or_number(part: &str) -> bool {
    !part.trim_end_matches(|c: char| c.is_ascii_digit()).contains(|c: char| c.is_ascii_digit())
}

fn entropy(value: &str) -> f64 {
    let mut counts = HashMap::new();
    for byte in value.bytes() {
        *counts.entry(byte).or_insert(0.0) += 1.0;
    }
    counts.values().map(|count| count / value.len() as f64).map(|share: f64| -share * share.log2()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOISE: &str = "q7Zr2LxV9mKd4TbW8nYc1HsJ6fPg3RuA5eNi";

    #[test]
    fn known_formats_are_found_and_redacted() {
        for line in [format!("use ghp_{NOISE}"), format!("api_key = \"{NOISE}\""), format!("pg://me:{NOISE}@db/app")] {
            let text = format!("first\n{line}\n");
            assert_eq!(find(&text).map(|found| found.line), Some(2), "{line}");
            assert!(!redact(&text).contains(NOISE));
        }
    }

    #[test]
    fn prose_hashes_and_placeholders_pass() {
        for line in [
            "token: refresh_token_from_header",
            "Reset the password: users/reset_password_v2",
            "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
            "postgres://user:password@localhost/db",
            "API_KEY=${SERVICE_API_KEY}",
            "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
            "the task-list-importer-handles-nested-checklists-properly",
        ] {
            assert_eq!(find(line), None, "{line}");
        }
    }
}
