//! Gives each folder of a brief the number by which this clone knows it. It is pure.
//!
//! Clones that plan at once choose the same numbers, so a folder's name also says which clone made it. A package keeps
//! the number in its name unless another has that here already.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Id;

pub const TAG_LENGTH: usize = 6;

/// `WP-3`, or `WP-3-9f41c2` with the tag of the clone that planned it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FolderName {
    pub tag: Option<String>,
    pub number: Id,
}

/// One clone's numbers. It may leave out each folder that has no tag and that goes by its own number.
pub type Numbers = BTreeMap<Id, FolderName>;

impl FolderName {
    pub fn plain(number: Id) -> Self {
        Self { tag: None, number }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (number, tag) = match name.rsplit_once('-') {
            Some((number, tag)) if number != "WP" => (number, Some(tag)),
            _ => (name, None),
        };
        let id = number.parse::<Id>().ok().filter(|id| id.to_string() == number)?;
        tag.is_none_or(is_tag).then(|| Self { tag: tag.map(str::to_owned), number: id })
    }
}

fn is_tag(text: &str) -> bool {
    text.len() == TAG_LENGTH && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A number that `settled` gives never changes, even while its folder is away on another branch.
pub fn assign(settled: &Numbers, folders: &BTreeSet<FolderName>) -> Numbers {
    let mut numbers = settled.clone();
    let known: BTreeSet<_> = settled.values().collect();
    let mut displaced = Vec::new();
    // Those with no tag come first, since `settled` does not hold their claim.
    for folder in folders.iter().filter(|folder| !known.contains(folder)) {
        if *numbers.entry(folder.number).or_insert_with(|| folder.clone()) != *folder {
            displaced.push(folder);
        }
    }
    for folder in displaced {
        numbers.insert(Id::after(numbers.keys().next_back().copied()), folder.clone());
    }
    numbers
}

impl fmt::Display for FolderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tag {
            Some(tag) => write!(f, "{}-{tag}", self.number),
            None => write!(f, "{}", self.number),
        }
    }
}

impl TryFrom<String> for FolderName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        Self::parse(&name)
            .ok_or_else(|| format!("`{}` is not the name of a package's folder", crate::text::clip(&name, 60)))
    }
}

impl From<FolderName> for String {
    fn from(name: FolderName) -> Self {
        name.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> impl Iterator<Item = FolderName> {
        text.split_whitespace().map(|name| FolderName::parse(name).unwrap())
    }

    #[test]
    fn only_a_number_and_a_tag_make_a_name() {
        for name in ["WP-3", "WP-123456", "WP-3-9f41c2", "WP-3-123456"] {
            assert_eq!(FolderName::parse(name).unwrap().to_string(), name);
        }
        for name in ["WP-03", "wp-3", "WP-3-backup", "WP-3-9F41C2", "WP-3-", "WP-3-../../", "3"] {
            assert_eq!(FolderName::parse(name), None, "{name}");
        }
    }

    #[test]
    fn a_folder_keeps_its_number_unless_that_is_taken() {
        for (settled, folders, expected) in [
            ("", "WP-1 WP-2-aaaaaa", "WP-1 WP-2-aaaaaa"),
            ("", "WP-1-aaaaaa WP-1", "WP-1 WP-1-aaaaaa"),
            ("WP-1-bbbbbb", "WP-1 WP-1-bbbbbb", "WP-1-bbbbbb WP-1"),
            ("WP-1-bbbbbb", "WP-1-aaaaaa WP-2-aaaaaa WP-1-bbbbbb", "WP-1-bbbbbb WP-2-aaaaaa WP-1-aaaaaa"),
            ("WP-1-bbbbbb", "WP-1-aaaaaa", "WP-1-bbbbbb WP-1-aaaaaa"),
        ] {
            let settled = Id::sequence().zip(names(settled)).collect();
            let expected: Numbers = Id::sequence().zip(names(expected)).collect();
            assert_eq!(assign(&settled, &names(folders).collect()), expected, "{folders}");
        }
    }
}
