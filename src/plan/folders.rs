//! The folders that hold the briefs, and what the numbers in each brief stand for in this clone.
//!
//! A brief names other packages by its author's numbers. Where those differ from the folders' own, the author's clone
//! publishes them in a file that no other clone writes, so merges never conflict.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Brief;
use super::numbering::{self, FolderName, Numbers, TAG_LENGTH};
use crate::model::Id;
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;

const VERSION: u32 = 1;
const LARGEST_FILE: u64 = 16 * files::MIB;

#[derive(Clone)]
pub struct Folders {
    root: PathBuf,
    own_file: PathBuf,
    settled: NumbersFile,
    numbers: Numbers,
    ids: BTreeMap<FolderName, Id>,
    /// Other clones' numbers, by their tags.
    published: BTreeMap<String, Numbers>,
    /// Folders that hold a brief, and whose names give no number.
    pub misnamed: Vec<PathBuf>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct NumbersFile {
    version: u32,
    /// The clone's tag, once it has needed one.
    #[serde(skip_serializing_if = "Option::is_none")]
    clone: Option<String>,
    numbers: Numbers,
}

impl Folders {
    /// `root` holds the folders, and `own_file` this clone's numbers.
    pub fn read(root: &Path, own_file: &Path) -> Result<Self> {
        let settled = read_numbers(own_file)?;
        let mut found = BTreeSet::new();
        let mut published = BTreeMap::new();
        let mut misnamed = Vec::new();
        for entry in std::fs::read_dir(root).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let tag = name.strip_prefix("numbers-").and_then(|rest| rest.strip_suffix(".json"));
            if let Some(tag) = tag.filter(|tag| numbering::is_tag(tag)) {
                published.insert(tag.to_owned(), read_numbers(&entry.path())?.numbers);
            } else if let Some(folder) = FolderName::parse(&name) {
                if !(entry.file_type().is_ok_and(|kind| kind.is_symlink()) && is_shortcut(&entry.path())) {
                    found.insert(folder);
                }
            } else if entry.path().join("brief.md").exists() {
                misnamed.push(entry.path());
            }
        }
        let numbers = numbering::assign(&settled.numbers, &found);
        let ids = numbers.iter().map(|(id, folder)| (folder.clone(), *id)).collect();
        Ok(Self { root: root.into(), own_file: own_file.into(), settled, numbers, ids, published, misnamed })
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.numbers.keys().copied()
    }

    pub fn name_of(&self, id: Id) -> FolderName {
        self.numbers.get(&id).cloned().unwrap_or_else(|| FolderName::plain(id))
    }

    /// The highest number that a folder with a tag, or one that was renumbered, has ever had here.
    pub fn last_reserved(&self) -> Option<Id> {
        self.reserved().into_keys().next_back()
    }

    /// Whether a number in the brief of `id` may stand for another package than it does here.
    pub fn is_from_another_clone(&self, id: Id) -> bool {
        self.name_of(id).tag != self.settled.clone
    }

    /// Rewrites the numbers in the brief of `id`, which are its author's, as this clone's.
    pub fn localise(&self, id: Id, brief: &mut Brief) {
        if self.is_from_another_clone(id) {
            let author = self.name_of(id).tag;
            for number in brief.depends_on.iter_mut().chain(&mut brief.workers).chain(&mut brief.parent) {
                *number = self.meaning_of(*number, author.as_ref());
            }
        }
    }

    fn meaning_of(&self, number: Id, author: Option<&String>) -> Id {
        let published = author.and_then(|tag| self.published.get(tag)?.get(&number)).cloned();
        let own = FolderName { tag: author.cloned(), number };
        let candidates = published.into_iter().chain([own, FolderName::plain(number)]);
        candidates.filter_map(|folder| self.ids.get(&folder)).next().copied().unwrap_or(number)
    }

    /// Whether any folder was planned in a clone that has a tag.
    pub fn has_tags(&self) -> bool {
        self.numbers.values().any(|folder| folder.tag.is_some())
    }

    /// Names the folders of those of these packages that have none yet with this clone's tag.
    pub fn tag_new(&mut self, ids: &[Id]) -> Result<()> {
        let new: Vec<_> = ids.iter().filter(|id| !self.numbers.contains_key(id)).collect();
        if !new.is_empty() && self.settled.clone.is_none() {
            self.settled.clone = Some(super::random_uid()?[..TAG_LENGTH].to_owned());
        }
        for id in new {
            let folder = FolderName { tag: self.settled.clone.clone(), number: *id };
            self.ids.insert(folder.clone(), *id);
            self.numbers.insert(*id, folder);
        }
        Ok(())
    }

    /// Whether every number is one that no later merge can change.
    pub fn is_settled(&self) -> bool {
        self.reserved() == self.settled.numbers
    }

    /// Fixes today's numbers for good, and links each that is free as a name to its folder.
    pub fn settle(&self) -> Result<()> {
        if self.is_settled() {
            return Ok(());
        }
        let numbers = self.reserved();
        write_numbers(&self.own_file, self.settled.clone.clone(), numbers.clone())?;
        for (id, folder) in numbers.iter().filter(|(_, folder)| folder.tag.is_some()) {
            let shortcut = self.root.join(id.to_string());
            files::make_parent(&shortcut)?;
            // The link is only a convenience, and a folder of that name may be another package's.
            let _ = std::os::unix::fs::symlink(folder.to_string(), shortcut);
        }
        Ok(())
    }

    /// Tells other clones what this one's briefs mean by numbers of packages that it did not plan.
    pub fn publish(&self) -> Result<()> {
        let Some(tag) = &self.settled.clone else { return Ok(()) };
        let mut numbers = self.reserved();
        numbers.retain(|_, folder| folder.tag.as_ref() != Some(tag));
        if numbers.is_empty() || self.published.get(tag) == Some(&numbers) {
            return Ok(());
        }
        write_numbers(&self.root.join(format!("numbers-{tag}.json")), None, numbers)
    }

    fn reserved(&self) -> Numbers {
        let mut numbers = self.numbers.clone();
        numbers.retain(|id, folder| *folder != FolderName::plain(*id));
        numbers
    }
}

/// A link that [`Folders::settle`] has made.
fn is_shortcut(link: &Path) -> bool {
    let target = link.read_link().ok().and_then(|target| FolderName::parse(target.to_str()?));
    target.is_some_and(|folder| folder.tag.is_some())
}

fn read_numbers(file: &Path) -> Result<NumbersFile> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Some(json) = files::read_text(file, LARGEST_FILE, Kind::Plan)? else { return Ok(NumbersFile::default()) };
    match parse::<Versioned>(&json, file)?.version {
        found if found > VERSION => Err(Error::newer_format(file.display(), found, VERSION)),
        _ => parse(&json, file),
    }
}

fn parse<T: DeserializeOwned>(json: &str, file: &Path) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| {
        let message = format!("cannot read {}: {}", file.display(), text::clip(&cause.to_string(), 200));
        Error::new(Kind::Plan, message, "restore it, or delete it and check each brief's `depends_on`")
    })
}

fn write_numbers(file: &Path, clone: Option<String>, numbers: Numbers) -> Result<()> {
    let json = serde_json::to_string_pretty(&NumbersFile { version: VERSION, clone, numbers }).unwrap_or_default();
    files::write(file, json + "\n")
}
