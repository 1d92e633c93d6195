//! A write scope as people write it in prose. A prohibition must never be read as a permission.

use std::sync::LazyLock;

use regex::Regex;

use super::fields;
use crate::text::pattern;

static READ_ONLY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*read[- ]?only[\s\x22'”’`*_.]*?(?:$|[(,;:–—]|\.\s|\s-\s)"));
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:except|but|other than|apart from|hariç)\b"));
static NEGATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:^|[\s(])(?:not|never|don['’]t|except|excluding|without|read[- ]?only|other than|apart from)[\s:]")
});

/// One that is ruled out comes back behind a `!`, which a scope refuses with its reason.
pub(super) fn scope_patterns(field: &str) -> Vec<String> {
    fields::items(field).iter().flat_map(|item| patterns_in(item)).collect()
}

/// Where an item has backticks, the words around them are remarks, unless they are a path after a comma.
fn patterns_in(item: &str) -> Vec<String> {
    if READ_ONLY.is_match(item) && !EXCEPTION.is_match(item) {
        return vec!["read-only".to_owned()];
    }
    if item.matches('`').count() < 2 {
        let mark = |part: String| if NEGATION.is_match(&part) { format!("!{part}") } else { part };
        return split_at_commas(item).into_iter().map(mark).collect();
    }
    let is_path = |word: &String| !word.contains([' ', '(', ')']) && word.trim_matches('.').contains(['/', '*', '.']);
    let (mut patterns, mut is_ruled_out) = (Vec::new(), false);
    for (position, part) in item.split('`').enumerate() {
        let found = if position % 2 == 1 {
            vec![part.to_owned()]
        } else {
            is_ruled_out |= NEGATION.is_match(part);
            let is_listed = part.trim_start().starts_with(',') || part.trim_end().ends_with(',');
            split_at_commas(part).into_iter().filter(|word| is_listed && is_path(word)).collect()
        };
        patterns.extend(found.into_iter().map(|path| if is_ruled_out { format!("!{path}") } else { path }));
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
    use crate::plan::Scope;

    #[test]
    fn a_scope_is_read_as_it_is_meant_or_refused() {
        for (written, expected) in [
            ("read-only (do not edit `src/`)", Some("read-only")),
            ("“Read only”", Some("read-only")),
            ("“src/**”, \"docs\"", Some("src/**, docs")),
            ("`src/**`, tests/a.rs", Some("src/**, tests/a.rs")),
            ("`src/**` (not the vendored files)", Some("src/**")),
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
