//! A set of paths, given as glob patterns from the repository's root. A pattern also covers all below it.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::sys::error::{Error, Kind};
use crate::text;

const MOST_PATTERNS: usize = 1000;
const LONGEST_PATTERN: usize = 1000;
const WILD: [char; 5] = ['*', '?', '[', '{', '\\'];

/// With no pattern it is read-only.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Scope(Vec<String>);

pub struct Matcher(GlobSet);

impl Scope {
    pub fn everything() -> Self {
        Self(vec!["**".into()])
    }

    /// The values of a flag that may be repeated.
    pub fn from_flag(flag: &str, patterns: &[String]) -> crate::sys::error::Result<Self> {
        Self::try_from(patterns.to_vec())
            .map_err(|cause| Error::new(Kind::Usage, cause, format!("give {flag} a pattern such as src/**")))
    }

    pub fn patterns(&self) -> &[String] {
        &self.0
    }

    pub fn is_read_only(&self) -> bool {
        self.0.is_empty()
    }

    pub fn describe(&self) -> String {
        if self.is_read_only() { "read-only".into() } else { crate::text::join(&self.0) }
    }

    pub fn matcher(&self) -> Matcher {
        // The patterns were parsed when the scope was made; an empty set errs on the side of refusing.
        Matcher(compile(&self.0).unwrap_or_default())
    }

    /// For each pattern, the part before its first wildcard. All that the scope covers is at or below these.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.0.iter().map(|pattern| pattern.split('/').take_while(|part| !part.contains(WILD)).collect()).collect()
    }

    /// The patterns of `inner` that may cover a path which this scope does not. When in doubt, they may.
    pub fn escapes<'a>(&self, inner: &'a Self) -> Vec<&'a String> {
        let matcher = self.matcher();
        let is_inside = |(pattern, root): &(&String, PathBuf)| {
            let is_below = |outer: &String| {
                outer.strip_suffix("/**").is_some_and(|folder| !folder.contains(WILD) && root.starts_with(folder))
            };
            let is_same_kind = |outer: &String| {
                let kind = outer
                    .split_once("**/*")
                    .filter(|(folder, end)| !folder.contains(WILD) && !end.contains(WILD) && !end.contains('/'));
                kind.is_some_and(|(folder, end)| root.starts_with(folder) && pattern.ends_with(end))
            };
            matcher.covers(root)
                || self
                    .0
                    .iter()
                    .any(|outer| outer == *pattern || outer == "**" || is_below(outer) || is_same_kind(outer))
        };
        inner.0.iter().zip(inner.roots()).filter(|pair| !is_inside(pair)).map(|(pattern, _)| pattern).collect()
    }

    /// Whether some path, existing or not, may be in both. When in doubt, yes.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|ours| other.0.iter().any(|theirs| may_overlap(ours, theirs)))
    }
}

impl Matcher {
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().take_while(|part| part.file_name().is_some()).any(|part| self.0.is_match(part))
    }
}

impl TryFrom<Vec<String>> for Scope {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        let read_only = |word: &String| {
            let word = unquoted(word).trim_end_matches('.').to_lowercase().replace([' ', '_'], "-");
            matches!(&*word, "read-only" | "readonly" | "none" | "salt-okunur" | "yok")
        };
        if written.iter().all(read_only) {
            return Ok(Self::default());
        }
        if written.len() > MOST_PATTERNS {
            return Err(format!("a scope has at most {MOST_PATTERNS} patterns"));
        }
        let patterns = written.iter().map(|pattern| normalise(pattern)).collect::<Result<Vec<_>, _>>()?;
        for pattern in &patterns {
            GlobBuilder::new(pattern).build().map_err(|err| text::clip(&err.to_string(), 300))?;
        }
        Ok(Self(patterns))
    }
}

impl From<Scope> for Vec<String> {
    fn from(scope: Scope) -> Self {
        scope.0
    }
}

fn unquoted(written: &str) -> &str {
    let quotes = ['"', '\'', '“', '”', '‘', '’'];
    let word = written.trim();
    word.strip_prefix(quotes).and_then(|rest| rest.strip_suffix(quotes)).unwrap_or(word)
}

fn normalise(written: &str) -> Result<String, String> {
    let pattern = unquoted(written);
    let err = if pattern.is_empty() || pattern.len() > LONGEST_PATTERN {
        "must be 1 to 1,000 bytes long"
    } else if pattern.starts_with('/') || pattern.starts_with("~/") || pattern.split('/').any(|part| part == "..") {
        "must stay inside the repository, and start from its root"
    } else if pattern.starts_with('!') {
        "cannot exclude; list the paths that are included"
    } else if pattern.contains(|c: char| c.is_control() || c == '`') || pattern.matches('{').count() > 8 {
        "holds a control character, a backtick or more than 8 braces"
    } else {
        let parts: Vec<_> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        return Ok(if parts.is_empty() { "**".to_owned() } else { parts.join("/") });
    };
    Err(format!("the pattern `{}` {err}", text::clip(pattern, 80)))
}

fn compile(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
        // Web frameworks name folders `[id]`, so brackets also match themselves.
        if pattern.contains('[') {
            let literal = pattern.replace('[', "\\[").replace(']', "\\]");
            GlobBuilder::new(&literal).literal_separator(true).build().map(|glob| set.add(glob)).ok();
        }
    }
    set.build()
}

fn may_overlap(ours: &str, theirs: &str) -> bool {
    for (a, b) in ours.split('/').zip(theirs.split('/')) {
        if [a, b].iter().any(|part| *part == "**" || part.contains('{')) {
            return true;
        }
        if !names_may_match(a, b) {
            return false;
        }
    }
    true
}

fn names_may_match(a: &str, b: &str) -> bool {
    let matches = |glob: &str, name| compile(&[glob.to_owned()]).map_or(true, |set| set.is_match(name));
    match (a.find(WILD), b.find(WILD)) {
        (None, None) => a == b,
        (Some(_), None) => matches(a, b),
        (None, Some(_)) => matches(b, a),
        (Some(i), Some(j)) => {
            let [a_end, b_end] = [a, b].map(|name| name.rsplit(['*', '?', ']', '\\']).next().unwrap_or_default());
            (a[..i].starts_with(&b[..j]) || b[..j].starts_with(&a[..i]))
                && (a_end.ends_with(b_end) || b_end.ends_with(a_end))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(pattern: &str) -> Scope {
        Scope::try_from(vec![pattern.to_owned()]).unwrap()
    }

    #[test]
    fn patterns_start_at_the_root_and_cover_folders() {
        for (pattern, path, expected) in [
            ("src/**", "src/a/b.rs", true),
            ("./src/", "src/a/b.rs", true),
            ("src", "src2/a.rs", false),
            ("*.md", "docs/a.md", false),
            ("**/*.md", "a.md", true),
            ("app/[id]/*.tsx", "app/[id]/page.tsx", true),
            (".", ".github/ci.yml", true),
            ("read-only", "read-only", false),
        ] {
            assert_eq!(scope(pattern).matcher().covers(path.as_ref()), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn patterns_that_would_mislead_are_refused() {
        for pattern in ["../x", "/etc", "!src", "a/{b", ""] {
            assert!(Scope::try_from(vec![pattern.to_owned()]).is_err(), "{pattern}");
        }
    }

    #[test]
    fn a_part_must_stay_inside_the_whole() {
        for (outer, inner, expected) in [
            ("src/**", "src/a/*.rs", true),
            ("src/**", "src", true),
            ("src", "src/**", true),
            ("src/**/*.rs", "src/a/*.rs", true),
            ("src/*.rs", "src/a.rs", true),
            ("src/*.rs", "src/*", false),
            ("src/**/*.rs", "src/a", false),
            ("src/**", "**/*.rs", false),
            ("src/**", "src*/a", false),
            ("src/**", "{src,docs}/a", false),
        ] {
            assert_eq!(scope(outer).escapes(&scope(inner)).is_empty(), expected, "{inner} in {outer}");
        }
    }

    #[test]
    fn overlap_is_judged_on_patterns() {
        for (a, b, expected) in [
            ("src/**", "src/new.rs", true),
            ("src", "src/a/b", true),
            ("src/a*", "src/*.rs", true),
            ("src/*.rs", "src/*.py", false),
            ("src/a.rs", "src/b.rs", false),
            ("read-only", "**", false),
        ] {
            assert_eq!(scope(a).overlaps(&scope(b)), expected, "{a} and {b}");
        }
    }
}
