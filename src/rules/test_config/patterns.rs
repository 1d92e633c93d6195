//! Compares the path patterns and name filters of test runners, without knowing the files that they match.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobMatcher};
use regex::{Captures, Regex};

use crate::text::among;
use crate::text::pattern;

const CONVENTIONAL: &str = "test tests testing spec specs src lib source packages apps rootdir py js jsx ts tsx mjs \
    cjs mts cts java class kt go j t s x c m jt tj cm mc sx case testcase it";
const WITHOUT_TESTS: &str = "node_modules bower_components dist build out target vendor third_party coverage venv \
    env site-packages __pycache__ fixtures __fixtures__ __mocks__ testdata fuzz docs tmp cypress playwright setup.py \
    *.egg *.egg-info *.d.ts";
const LONGEST: usize = 300;
const MOST_SAMPLES: usize = 64;

pub struct Pattern {
    text: String,
    glob: OnceCell<Option<GlobMatcher>>,
}

impl Pattern {
    pub fn new(written: &str) -> Self {
        Self { text: normalise(written), glob: OnceCell::new() }
    }

    /// A pattern also covers all below it.
    pub fn matches(&self, path: &Path) -> bool {
        if self.text.is_empty() || path.starts_with(&self.text) {
            return true;
        }
        let glob = self.glob.get_or_init(|| {
            let is_wild = self.text.contains(['*', '?', '{', '[']) && self.text.len() <= LONGEST;
            let mut builder = GlobBuilder::new(is_wild.then_some(&self.text)?);
            Some(builder.literal_separator(true).empty_alternates(true).build().ok()?.compile_matcher())
        });
        glob.as_ref().is_some_and(|glob| path.ancestors().any(|part| glob.is_match(part)))
    }

    /// Whether this matches all that `other` does, judged on samples of it.
    pub fn covers(&self, other: &str) -> bool {
        let other = normalise(other);
        if other.contains('\\') {
            return is_conventional(&self.text) && words(&other).is_subset(&words(&self.text));
        }
        self.text == other || samples(&other).iter().all(|sample| self.matches(Path::new(sample)))
    }
}

/// Whether a pattern names only the places and suffixes where tests usually are.
pub fn is_conventional(pattern: &str) -> bool {
    words(pattern).iter().all(|word| among(word, CONVENTIONAL))
}

pub fn holds_no_tests(pattern: &str) -> bool {
    let is_hidden = |part: &str| {
        part.strip_prefix('.').is_some_and(|name| !name.is_empty() && name.chars().all(char::is_alphabetic))
    };
    let plain = pattern.replace(['\\', '^', '$'], "");
    let mut parts = plain.split('/').filter(|part| !matches!(*part, "" | "." | "*" | "**" | "<rootDir>"));
    plain == ".*"
        || parts
            .next_back()
            .is_some_and(|part| among(part, WITHOUT_TESTS) || is_hidden(part) || part.contains("_cache"))
}

pub fn holds_no_product(pattern: &str) -> bool {
    words(pattern)
        .iter()
        .any(|word| among(word, "test tests spec conftest config migrations generated examples stories"))
}

/// Whether one name filter lets through all that another did.
pub fn widens(new: &str, old: &str) -> bool {
    let parts = |filter: &str, joint: &str| -> HashSet<String> {
        filter.replace('|', " or ").split(joint).map(|part| part.trim_matches([' ', '(', ')']).to_owned()).collect()
    };
    let has_more_choices = !new.contains("not ") && parts(old, " or ").is_subset(&parts(new, " or "));
    has_more_choices || parts(new, " and ").is_subset(&parts(old, " and "))
}

fn words(pattern: &str) -> HashSet<String> {
    pattern.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Rewrites extended globs and classes as braces, and drops what only says "from here".
fn normalise(written: &str) -> String {
    static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"([?+@]?)\(([^()]*)\)|\[([a-z]+)\]"));
    let braces = |found: &Captures| match found.get(3) {
        Some(class) => format!("{{{}}}", class.as_str().chars().map(String::from).collect::<Vec<_>>().join(",")),
        None => format!("{{{}{}}}", if &found[1] == "?" { "," } else { "" }, found[2].replace('|', ",")),
    };
    let text = if written.contains(['(', '[']) { GROUP.replace_all(written, braces) } else { written.into() };
    let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | "." | "<rootDir>")).collect();
    parts.strip_suffix(&["**"]).unwrap_or(&parts).join("/")
}

fn samples(pattern: &str) -> Vec<String> {
    let mut open = vec![pattern.replace("**", "any/any").replace('*', "any")];
    let mut done = Vec::new();
    while done.len() < MOST_SAMPLES
        && let Some(text) = open.pop()
    {
        let group = text.split_once('}').and_then(|(head, tail)| Some((head.rsplit_once('{')?, tail)));
        match group {
            Some(((head, choices), tail)) if text.len() <= LONGEST => {
                open.extend(choices.split(',').map(|choice| format!("{head}{choice}{tail}")))
            }
            _ => done.push(text),
        }
    }
    done
}
