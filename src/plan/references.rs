//! Translates the packages that a brief names, between the names in its file and this clone's numbers.
//!
//! A file must mean the same in every clone. So there a number alone is that of a folder with the brief's own tag, or
//! with none, and any other package goes by its folder's whole name.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Folders;
use super::numbering::FolderName;
use crate::model::Id;
use crate::sys::error::{Error, Kind};
use crate::text::{self, pattern};

const KEYS: [&str; 3] = ["depends_on", "parent", "workers"];
/// In place of a tag, it names the folder that has none.
const NO_TAG: &str = "plain";
/// No package has this number, so nothing is taken for one that cannot be found.
const NO_PACKAGE: &str = "WP-999999999";

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u:\b)(?:[Ww][Pp][-_ ]?)?([0-9]+)(?:-([0-9a-f]{6}|plain))?(?-u:\b)"));

/// A name in a brief that stands for no package, or for several.
#[derive(Debug, Clone)]
pub struct Unresolved {
    pub written: String,
    /// The folders that its author may have meant.
    pub candidates: Vec<String>,
}

impl Folders {
    /// The file of `id`'s brief with this clone's numbers in it, and the first name that has none.
    pub fn localise(&self, id: Id, file: &str) -> (String, Option<Unresolved>) {
        if !self.has_tags() {
            return (file.to_owned(), None);
        }
        let author = self.name_of(id).tag;
        let mut unresolved = None;
        let text = replace_references(file, |name| match self.resolve(&name, author.as_ref()) {
            Some(found) => found.to_string(),
            None => {
                unresolved.get_or_insert_with(|| self.unresolved(&name));
                NO_PACKAGE.to_owned()
            }
        });
        (text, unresolved)
    }

    /// The reverse of [`Self::localise`]: what to write into the file.
    pub fn qualify(&self, id: Id, text: &str) -> String {
        if !self.has_tags() {
            return text.to_owned();
        }
        let author = self.name_of(id).tag;
        replace_references(text, |local| {
            let folder = self.name_of(local.number);
            let is_shadowed = self.id_of(&FolderName { tag: author.clone(), number: folder.number }).is_some();
            match &folder.tag {
                tag if *tag == author => folder.number.to_string(),
                None if is_shadowed => format!("{folder}-{NO_TAG}"),
                _ => folder.to_string(),
            }
        })
    }

    fn resolve(&self, name: &FolderName, author: Option<&String>) -> Option<Id> {
        match name.tag.as_deref() {
            Some(NO_TAG) => return self.id_of(&FolderName::plain(name.number)),
            Some(_) => return self.id_of(name),
            None => {}
        }
        let beside_it = FolderName { tag: author.cloned(), number: name.number };
        if let Some(id) = self.id_of(&beside_it).or_else(|| self.id_of(name)) {
            return Some(id);
        }
        // A folder that was made by hand has no author, and may name any package whose number is not in doubt.
        match self.candidates(name.number)[..] {
            [only] if author.is_none() && only.number == name.number => self.id_of(only),
            _ => None,
        }
    }

    /// The folders that have this number in their name, or in this clone.
    fn candidates(&self, number: Id) -> Vec<&FolderName> {
        self.names().filter(|folder| folder.number == number || self.id_of(folder) == Some(number)).collect()
    }

    fn unresolved(&self, name: &FolderName) -> Unresolved {
        let candidates = self.candidates(name.number).into_iter().map(FolderName::to_string).collect();
        Unresolved { written: name.to_string(), candidates }
    }
}

impl Unresolved {
    pub fn error(&self, brief: &str) -> Error {
        let (cause, hint) = match &self.candidates[..] {
            [] => ("does not exist", "add that package, or correct the brief".to_owned()),
            names => (
                "may be another package in each clone",
                format!("write the name of the folder that is meant: {}", text::some_of(names, 5)),
            ),
        };
        Error::new(Kind::Plan, format!("{brief} names {}, which {cause}", self.written), hint)
    }
}

/// Only in the front matter, in the values of [`KEYS`]. Every other byte stays, and so does a name that is right.
fn replace_references(brief: &str, mut replace: impl FnMut(FolderName) -> String) -> String {
    let mut result = String::new();
    let mut rules_seen = 0;
    let mut is_in_a_value = false;
    for line in brief.split_inclusive('\n') {
        if line.trim_end() == "---" {
            rules_seen += 1;
            is_in_a_value = false;
        } else if rules_seen == 0 && !line.trim().is_empty() {
            return brief.to_owned();
        } else if rules_seen == 1 && line.starts_with(|c: char| c.is_alphabetic() || c == '"' || c == '\'') {
            let key = line.split(':').next().unwrap_or_default();
            is_in_a_value = KEYS.contains(&key.trim_matches([' ', '"', '\'']));
        }
        let (value, rest) = line.split_at(if is_in_a_value { line.find('#').unwrap_or(line.len()) } else { 0 });
        result += &REFERENCE.replace_all(value, |found: &Captures| {
            let Ok(number) = found[1].parse() else { return found[0].to_owned() };
            let name = FolderName { tag: found.get(2).map(|tag| tag.as_str().to_owned()), number };
            let before = name.to_string();
            let after = replace(name);
            if after == before { found[0].to_owned() } else { after }
        });
        result += rest;
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This clone knows them as WP-1 to WP-5, in this order.
    fn folders() -> Folders {
        let root = tempfile::tempdir().unwrap();
        for name in ["WP-1-aaaaaa", "WP-2-aaaaaa", "WP-3", "WP-1-bbbbbb", "WP-2-bbbbbb"] {
            std::fs::create_dir(root.path().join(name)).unwrap();
        }
        Folders::read(root.path(), &root.path().join("none")).unwrap()
    }

    fn brief(keys: &str) -> String {
        format!("---\ntitle: Fix WP-1\n{keys}\nchecks: [test 1]\n---\nparent: WP-1\n")
    }

    #[test]
    fn names_in_a_file_become_this_clones_numbers() {
        for (id, written, read) in [
            ("WP-5", "depends_on: [WP-1, WP-3, WP-2-aaaaaa]", "depends_on: [WP-4, WP-3, WP-2]"),
            ("WP-5", "depends_on:\n- 1  # not 2\n-  'wp-3'", "depends_on:\n- WP-4  # not 2\n-  'wp-3'"),
            ("WP-5", "workers: [WP-1-aaaaaa]\r\nparent: WP-1", "workers: [WP-1]\r\nparent: WP-4"),
            ("WP-2", "depends_on: [WP-1]", "depends_on: [WP-1]"),
        ] {
            let (text, unresolved) = folders().localise(id.parse().unwrap(), &brief(written));
            assert_eq!((text, unresolved.is_none()), (brief(read), true), "{written}");
        }
    }

    #[test]
    fn a_number_that_differs_between_clones_is_not_guessed() {
        for (id, written, candidates) in [
            ("WP-2", "depends_on: [WP-4]", &["WP-1-bbbbbb"][..]),
            ("WP-3", "depends_on: [WP-1]", &["WP-1-aaaaaa", "WP-1-bbbbbb"]),
            ("WP-3", "depends_on: [WP-9-cccccc]", &[]),
        ] {
            let (_, unresolved) = folders().localise(id.parse().unwrap(), &brief(written));
            assert_eq!(unresolved.unwrap().candidates, candidates, "{written}");
        }
    }

    #[test]
    fn a_folder_with_no_tag_is_told_from_the_authors_own() {
        let root = tempfile::tempdir().unwrap();
        for name in ["WP-1", "WP-1-aaaaaa"] {
            std::fs::create_dir(root.path().join(name)).unwrap();
        }
        let folders = Folders::read(root.path(), &root.path().join("none")).unwrap();
        let tagged = "WP-2".parse().unwrap();
        let written = folders.qualify(tagged, &brief("depends_on: [WP-1]"));
        assert_eq!(written, brief("depends_on: [WP-1-plain]"));
        assert_eq!(folders.localise(tagged, &written).0, brief("depends_on: [WP-1]"));
    }

    #[test]
    fn what_is_written_is_read_back_from_every_folder() {
        let folders = folders();
        let text = brief("depends_on: [WP-1, WP-2, WP-3, WP-4, WP-5]");
        for id in folders.ids() {
            assert_eq!(folders.localise(id, &folders.qualify(id, &text)).0, text, "{id}");
        }
    }
}
