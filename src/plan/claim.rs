//! What a report's Changed scope says, held against the files that did change.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::fields;
use crate::model::{Matcher, Scope};
use crate::text::pattern;

const MOST_WORDS: usize = 2000;

pub struct Claim {
    text: String,
    words: Vec<Word>,
}

struct Word {
    text: String,
    matcher: Option<Matcher>,
    /// It looks like a path, and stands before any remark on it.
    is_path: bool,
}

impl Claim {
    pub fn parse(field: &str) -> Self {
        static REMARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s[-–—]\s|:\s|\s\(|;\s|\.\s"));
        static PATH: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^[^()=]*(?:/\*+|/|[^.]{2}\.[A-Za-z][A-Za-z0-9]{0,7})$"));
        static LINES: LazyLock<Regex> = LazyLock::new(|| pattern(r":[0-9]+(?:[-:][0-9]+)?$"));
        let text = fields::value(field);
        let mut words = Vec::new();
        for item in fields::items(&text) {
            let (head, remark) = item.split_at(REMARK.find(&item).map_or(item.len(), |found| found.start()));
            for (part, is_head) in [(head, true), (remark, false)] {
                let quoted = part.split('`').skip(1).step_by(2);
                let bare = part.split('`').step_by(2).flat_map(str::split_whitespace).flat_map(|word| word.split("]("));
                for word in quoted.chain(bare).flat_map(super::split_at_commas).take(MOST_WORDS - words.len()) {
                    let word = word.strip_prefix("**").and_then(|inner| inner.strip_suffix("**")).unwrap_or(&word);
                    let word = word
                        .trim_start_matches(['(', '[', '"', '\''])
                        .trim_end_matches([')', ']', '"', '\'', '.', ':', ';']);
                    let text = LINES.replace(word.trim_start_matches("./"), "").into_owned();
                    let matcher = Scope::try_from(vec![text.clone()]).ok().map(|scope| scope.matcher());
                    words.push(Word { is_path: is_head && PATH.is_match(&text), text, matcher });
                }
            }
        }
        Self { text, words }
    }

    pub fn names(&self, path: &Path) -> bool {
        let name = path.to_string_lossy();
        self.words.iter().any(|word| word.names(path)) || (name.contains(' ') && self.text.contains(&*name))
    }

    /// The paths that it names and that cover none of `changed`.
    pub fn beyond<'a>(&'a self, changed: &'a [&Path]) -> impl Iterator<Item = &'a str> {
        let is_true = |word: &Word| {
            changed.iter().any(|path| word.names(path) || path.to_string_lossy().ends_with(&format!(" {}", word.text)))
        };
        self.words.iter().filter(move |word| word.is_path && !is_true(word)).map(|word| &*word.text)
    }
}

impl Word {
    /// A file's name alone counts, and so does its absolute path.
    fn names(&self, path: &Path) -> bool {
        let own = Path::new(&self.text);
        !self.text.is_empty()
            && (path.ends_with(own)
                || (own.is_absolute() && own.ends_with(path))
                || self.matcher.as_ref().is_some_and(|matcher| matcher.covers(path)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn honest_spellings_hold_and_false_ones_do_not() {
        let changed = ["src/a.rs", "docs/my page.md"].map(Path::new);
        for (field, omitted, invented) in [
            ("src/a.rs, docs/my page.md", 0, ""),
            ("- `src/a.rs:12` - calls lib.rs now\n- **docs/** (e.g. the page)", 0, ""),
            ("/w/work-1/src/a.rs and `docs/*.md`.", 0, ""),
            ("a.rs, src/b.rs", 1, "src/b.rs"),
            ("none", 2, ""),
        ] {
            let claim = Claim::parse(field);
            assert_eq!(changed.iter().filter(|path| !claim.names(path)).count(), omitted, "{field}");
            assert_eq!(crate::text::join(claim.beyond(&changed)), invented, "{field}");
        }
    }
}
