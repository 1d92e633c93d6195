//! A comment as a row of words, and tables of phrases to look for in it. Compiling regexes would slow the hook.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

/// The most tokens that `*` stands for in a phrase.
const LONGEST_GAP: usize = 5;

/// Lower-case words and punctuation. Each sentence lies between `^` and `$`; a number is `0`, a quotation `"`.
pub struct Prose {
    pub tokens: Vec<String>,
    /// How many of the tokens are words, numbers or quotations.
    pub length: usize,
}

impl Prose {
    pub fn of(lines: &[&str]) -> Self {
        let mut tokens = vec!["^".to_owned()];
        let mut length = 0;
        let text = lines.join(" ").to_lowercase().replace('’', "'");
        let mut rest = text.trim_start_matches(|c: char| !c.is_alphanumeric() && !"`\"(".contains(c));
        while let Some(first) = rest.chars().next() {
            let after = &rest[first.len_utf8()..];
            if matches!(first, '`' | '"') {
                let inside = after.trim_start_matches(first);
                tokens.push("\"".into());
                length += 1;
                rest = inside.split_once(first).map_or(inside, |(_, after)| after.trim_start_matches(first));
            } else if first.is_alphanumeric() || first == '_' {
                let (word, after) = rest.split_at(word_length(rest));
                let is_number = word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
                tokens.push(if is_number { "0" } else { word }.into());
                length += 1;
                rest = after;
            } else {
                let ends_sentence =
                    matches!(first, '.' | '!' | '?') && after.chars().next().is_none_or(char::is_whitespace);
                if !first.is_whitespace() && !matches!(first, '^' | '$') {
                    tokens.push(first.into());
                }
                if ends_sentence {
                    tokens.extend(["$".into(), "^".into()]);
                }
                rest = after;
            }
        }
        tokens.push("$".into());
        Self { tokens, length }
    }

    pub fn opening(&self) -> &str {
        &self.tokens[1]
    }
}

/// `don't`, `os.path` and `v1.2` are one word each.
fn word_length(text: &str) -> usize {
    let ends = |(index, c): &(usize, char)| match c {
        '\'' | '.' => !text[index + 1..].starts_with(char::is_alphanumeric),
        c => !c.is_alphanumeric() && *c != '_',
    };
    text.char_indices().find(ends).map_or(text.len(), |(index, _)| index)
}

/// Phrases of tokens with spaces between. `a|b` is either token, `_` is any one, and `*` is a few or none.
pub struct Phrases {
    all: &'static [&'static str],
    by_first_token: OnceLock<HashMap<&'static str, Vec<Vec<&'static str>>>>,
}

impl Phrases {
    pub const fn new(all: &'static [&'static str]) -> Self {
        Self { all, by_first_token: OnceLock::new() }
    }

    pub fn occur_in(&self, prose: &Prose) -> bool {
        self.starts_in(prose).next().is_some()
    }

    /// The index of each token at which one of them starts.
    pub fn starts_in(&self, prose: &Prose) -> impl Iterator<Item = usize> {
        (0..prose.tokens.len()).filter(|start| self.start(&prose.tokens[*start..]))
    }

    /// Like [`Self::occur_in`], but `^` is only the start of the first sentence.
    pub fn occur_in_opening(&self, prose: &Prose) -> bool {
        let sentence = prose.tokens.iter().take_while(|token| *token != "$").count();
        (0..sentence).any(|start| self.start(&prose.tokens[start..]))
    }

    fn start(&self, tokens: &[String]) -> bool {
        let index = self.by_first_token.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for phrase in self.all {
                let (first, rest) = phrase.split_once(' ').unwrap_or((phrase, ""));
                first
                    .split('|')
                    .for_each(|first| index.entry(first).or_default().push(rest.split_whitespace().collect()));
            }
            index
        });
        index.get(tokens[0].as_str()).into_iter().flatten().any(|rest| fits(rest, &tokens[1..]))
    }
}

fn fits(phrase: &[&str], tokens: &[String]) -> bool {
    match (phrase, tokens) {
        ([], _) => true,
        (["*", rest @ ..], _) => {
            let gap = tokens.iter().take(LONGEST_GAP).take_while(|token| *token != "$").count();
            (0..=gap).any(|skipped| fits(rest, &tokens[skipped..]))
        }
        ([choices, rest @ ..], [token, tokens @ ..]) => {
            (*choices == "_" || choices.split('|').any(|choice| choice == token)) && fits(rest, tokens)
        }
        (_, []) => false,
    }
}

/// A set of words, written with spaces between.
pub struct Words {
    all: &'static str,
    set: OnceLock<HashSet<&'static str>>,
}

impl Words {
    pub const fn new(all: &'static str) -> Self {
        Self { all, set: OnceLock::new() }
    }

    pub fn has(&self, word: &str) -> bool {
        self.set.get_or_init(|| self.all.split_whitespace().collect()).contains(word)
    }
}
