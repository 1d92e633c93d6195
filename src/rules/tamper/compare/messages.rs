//! A message that leaves the product, with no other in its place, stands for a behaviour that is gone.

use std::collections::{BTreeSet, HashSet};

use super::index::{Index, share};

const SHORTEST_MESSAGE: usize = 12;
const MOST_MESSAGES: usize = 100;
/// In bytes: how far before a message the call that takes it is looked for.
const LEAD: usize = 100;
const ERROR_MAKERS: &[&str] = &["Err", "error", "Exception", "panic", "bail!", "anyhow!"];

/// What the product says on one side of the change.
#[derive(Default)]
pub struct Said<'a> {
    /// Each message with the index of its file.
    all: BTreeSet<(usize, &'a str)>,
    errors: HashSet<&'a str>,
}

pub struct Messages(Vec<String>);

fn is_message(text: &str) -> bool {
    text.len() >= SHORTEST_MESSAGE && text.contains(' ')
}

impl<'a> Said<'a> {
    /// `before` is the source up to `text`.
    pub fn add(&mut self, file: usize, text: &'a str, before: &str) {
        if !is_message(text) {
            return;
        }
        let text = text.trim_matches(['"', '\'']);
        self.all.insert((file, text));
        let lead = &before[before.floor_char_boundary(before.len().saturating_sub(LEAD))..];
        let callee = lead.trim_end_matches(|letter: char| "\"'`f".contains(letter) || letter.is_whitespace());
        let callee = callee.strip_suffix('(').and_then(|call| call.split_whitespace().next_back()).unwrap_or_default();
        if ERROR_MAKERS.iter().any(|word| callee.contains(word)) {
            self.errors.insert(text);
        }
    }
}

impl Messages {
    /// A new message may be any lost one of its own file in other words, or one of another file that it resembles.
    pub fn departed(old: &Said, new: &Said) -> Self {
        let gone = only_in(old, new);
        let fresh = only_in(new, old);
        let mut index = Index::default();
        for (at, (_, text)) in fresh.iter().enumerate() {
            index.add(at, text.split_whitespace());
        }
        let mut extended = HashSet::new();
        let mut unmatched = Vec::new();
        for (file, text) in gone {
            let near = index.near(text.split_whitespace());
            let longer = near.iter().find(|at| fresh[**at].1.contains(text));
            let resembles = |at: &usize| {
                let (other_file, other) = fresh[*at];
                other_file != file && share(text.split_whitespace(), other.split_whitespace()) >= 0.3
            };
            if let Some(at) = longer {
                extended.insert(*at);
            } else if !near.iter().any(resembles) {
                unmatched.push((file, text));
            }
        }
        // One that only adds words to an old message is accounted for, so it replaces no other.
        let unexplained = fresh.iter().enumerate().filter(|(at, _)| !extended.contains(at));
        let reworded_files: HashSet<_> = unexplained.map(|(_, (file, _))| *file).collect();
        // In a change that says new things, other texts come and go for many reasons, so only an error counts.
        unmatched
            .retain(|(file, text)| fresh.is_empty() || (old.errors.contains(text) && !reworded_files.contains(file)));
        Self(unmatched.into_iter().take(MOST_MESSAGES).map(|(_, text)| text.to_owned()).collect())
    }

    pub fn include(&self, word: &str) -> bool {
        is_message(word)
            && self.0.iter().any(|message| message.contains(word.trim_matches('/')) || word.contains(message))
    }
}

fn only_in<'a>(side: &Said<'a>, other: &Said) -> Vec<(usize, &'a str)> {
    let known: HashSet<_> = other.all.iter().map(|(_, text)| *text).collect();
    side.all.iter().copied().filter(|(_, text)| !known.contains(text)).collect()
}
