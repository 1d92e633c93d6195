//! A write scope as people write it in prose. A prohibition must never be read as a permission.

use std::sync::LazyLock;

use regex::Regex;

use super::fields;
use crate::text::pattern;

static READ_ONLY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*read[- ]?only[\s\x22'”’`*_.]*?(?:$|[(,;:–—]|\.\s|\s-\s)"));
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:except|but|other than|apart from|hariç)\b"));
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:^|[\s(])(?:(?:not|never|don['’]t|except|excluding|without|other than|apart from)[\s:]|read[- ]?only:)",
    )
});
/// In brackets, and naming no path.
static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\s)\([^()`/]*\)"));

/// One that is ruled out comes back behind a `!`, which a scope refuses with its reason.
pub(super) fn scope_patterns(field: &str) -> Vec<String> {
    fields::items(field).iter().flat_map(|item| patterns_in(item)).collect()
}

/// Where an item has backticks, the words around them are remarks, unless they are a path after a comma.
fn patterns_in(item: &str) -> Vec<String> {
    if READ_ONLY.is_match(item) && !EXCEPTION.is_match(item) {
        return vec!["read-only".to_owned()];
    }
    let mark = |path: &str, before: &str| format!("{}{path}", if NEGATION.is_match(before) { "!" } else { "" });
    if item.matches('`').count() < 2 {
        return split_at_commas(&REMARK.replace_all(item, "")).iter().map(|part| mark(part, part)).collect();
    }
    let is_path = |word: &&str| {
        !word.contains([' ', '(', ')']) && word.contains(['/', '*', '.']) && !["e.g", "i.e"].contains(word)
    };
    let mut patterns = Vec::new();
    let mut clause = String::new();
    for (position, part) in item.split('`').enumerate() {
        if position % 2 == 1 {
            patterns.push(mark(part, &clause));
            continue;
        }
        let prose = REMARK.replace_all(part, "");
        if prose.trim_start().starts_with(',') || prose.trim_end().ends_with(',') {
            let words = split_at_commas(&prose);
            patterns.extend(words.iter().map(|word| word.trim_end_matches('.')).filter(is_path).map(str::to_owned));
        }
        let next_word = |found: regex::Match| prose[found.end()..].split_whitespace().next().map(str::to_owned);
        let ruled_out = NEGATION.find_iter(&prose).filter_map(next_word).filter(|word| word.contains('/'));
        patterns.extend(ruled_out.map(|path| format!("!{path}")));
        prose.rsplit([',', ';']).next().unwrap_or_default().clone_into(&mut clause);
    }
    patterns
}

pub fn split_at_commas(item: &str) -> Vec<String> {
    let mut depth = 0;
    let separates = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    item.split(separates).map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Scope;

    #[test]
    fn a_scope_is_read_as_it_is_meant_or_refused() {
        for (written, expected) in [
            ("read-only (do not edit `src/`)", Some("read-only")),
            ("“Read only”", Some("read-only")),
            ("“src/**”, \"docs\"", Some("src/**, docs")),
            ("`src/**`, tests/a.rs", Some("src/**, tests/a.rs")),
            ("`src/**` (not the vendored files)", Some("src/**")),
            ("`a.rs` (does not exist yet), `b.rs`", Some("a.rs, b.rs")),
            ("`a.rs` for the read-only replica, and `b.rs`", Some("a.rs, b.rs")),
            ("a.rs (not there yet), app/(auth)/**", Some("a.rs, app/(auth)/**")),
            ("`a.rs`, e.g., Cargo.toml.", Some("a.rs, Cargo.toml")),
            ("`src` (not `src/vendor`)", None),
            ("`src`, but not src/vendor", None),
            ("`read-only.md`", Some("read-only.md")),
            ("`src/**`, but not `src/vendor/**`", None),
            ("src/**, except src/vendor", None),
            ("read-only, except `docs`", None),
        ] {
            let read = Scope::try_from(scope_patterns(written)).ok();
            assert_eq!(read.map(|scope| scope.describe()).as_deref(), expected, "{written}");
        }
    }
}
