//! Takes the ending off an English word in lower case, so that its forms compare equal.
//!
//! The rates of routing and of the comment rules in `docs/benchmarks.md` were measured with these endings.

const SHORTEST_STEM: usize = 3;

/// For comparing prose with prose.
pub fn stem(word: &str) -> &str {
    without_ending(word, &["ations", "ation", "ing", "ies", "ied", "ers", "er", "ed", "es", "s", "e", "y"])
}

/// For comparing prose with a name in code, where a `parser` is not `parse`.
pub fn name_stem(word: &str) -> &str {
    without_ending(word, &["ies", "ing", "ion", "ed", "es", "s", "e", "y"])
}

fn without_ending<'a>(word: &'a str, endings: &[&str]) -> &'a str {
    let mut stems = endings.iter().filter_map(|ending| word.strip_suffix(ending));
    stems.find(|stem| stem.len() >= SHORTEST_STEM).unwrap_or(word)
}
