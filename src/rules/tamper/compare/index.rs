//! Finds the items that share rare words with a query, in bounded time, so that no comparison is of all with all.

use std::collections::{BTreeSet, HashMap};

const RAREST_WORDS: usize = 6;
const ITEMS_PER_WORD: usize = 24;

#[derive(Default)]
pub struct Index<'a> {
    items: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Index<'a> {
    pub fn add(&mut self, item: usize, words: impl IntoIterator<Item = &'a str>) {
        for word in words {
            let items = self.items.entry(word).or_default();
            if items.last() != Some(&item) {
                items.push(item);
            }
        }
    }

    pub fn near<'w>(&self, words: impl IntoIterator<Item = &'w str>) -> BTreeSet<usize> {
        let lists = words.into_iter().filter_map(|word| self.items.get_key_value(word));
        let mut lists: Vec<_> = lists.map(|(word, items)| (items.len(), *word, items)).collect();
        lists.sort_unstable_by_key(|(length, word, _)| (*length, *word));
        lists.dedup_by_key(|(_, word, _)| *word);
        lists.iter().take(RAREST_WORDS).flat_map(|(.., items)| items.iter().take(ITEMS_PER_WORD)).copied().collect()
    }
}

/// One huge item must not be read anew for each of many small ones.
pub fn are_comparable(size: usize, other: usize) -> bool {
    size.max(other) <= 500 + 4 * size.min(other)
}

/// Takes out of both lists the items that have equal keys, and returns them in pairs.
pub fn take_pairs<T: Copy, K: std::hash::Hash + Eq>(
    old: &mut Vec<T>,
    new: &mut Vec<T>,
    old_key: impl Fn(T) -> K,
    new_key: impl Fn(T) -> K,
) -> Vec<(T, T)> {
    let mut waiting: HashMap<K, Vec<usize>> = HashMap::new();
    for (at, item) in new.iter().enumerate().rev() {
        waiting.entry(new_key(*item)).or_default().push(at);
    }
    let mut pairs = Vec::new();
    let mut is_free = vec![true; new.len()];
    old.retain(|item| {
        let Some(at) = waiting.get_mut(&old_key(*item)).and_then(Vec::pop) else { return true };
        is_free[at] = false;
        pairs.push((*item, new[at]));
        false
    });
    let mut is_free = is_free.into_iter();
    new.retain(|_| is_free.next().unwrap_or(true));
    pairs
}

/// How much of `part` is in `whole`, from 0 to 1, counting repeats. All of nothing is.
pub fn share<'a>(part: impl IntoIterator<Item = &'a str>, whole: impl IntoIterator<Item = &'a str>) -> f64 {
    let mut part: Vec<_> = part.into_iter().collect();
    let mut whole: Vec<_> = whole.into_iter().collect();
    let total = part.len();
    let found = take_pairs(&mut part, &mut whole, |word| word, |word| word).len();
    if total == 0 { 1.0 } else { found as f64 / total as f64 }
}
