//! The folders that hold the briefs, and the numbers by which this clone knows them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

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
    /// Folders that hold a brief, and whose names give no number.
    pub misnamed: Vec<PathBuf>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct NumbersFile {
    version: u32,
    /// The clone's tag, once it has needed one.
    clone: Option<String>,
    numbers: Numbers,
}

impl Folders {
    /// `root` holds the folders, and `own_file` this clone's numbers.
    pub fn read(root: &Path, own_file: &Path) -> Result<Self> {
        let settled = read_numbers(own_file)?;
        let mut found = BTreeSet::new();
        let mut linked = Numbers::new();
        let mut misnamed = Vec::new();
        for entry in std::fs::read_dir(root).into_iter().flatten().flatten() {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            match entry.file_name().to_str().and_then(FolderName::parse) {
                Some(name) if is_link && let Some(folder) = shortcut_target(&entry.path()) => {
                    linked.insert(name.number, folder);
                }
                Some(name) => {
                    found.insert(name);
                }
                None if entry.path().join("brief.md").exists() => misnamed.push(entry.path()),
                None => {}
            }
        }
        // The links outlive a lost file, and branches and attempts are still named by those numbers.
        let known = if settled.numbers.is_empty() { &linked } else { &settled.numbers };
        let numbers = numbering::assign(known, &found);
        let ids = numbers.iter().map(|(id, folder)| (folder.clone(), *id)).collect();
        Ok(Self { root: root.into(), own_file: own_file.into(), settled, numbers, ids, misnamed })
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.numbers.keys().copied()
    }

    pub fn name_of(&self, id: Id) -> FolderName {
        self.numbers.get(&id).cloned().unwrap_or_else(|| FolderName::plain(id))
    }

    pub(super) fn id_of(&self, folder: &FolderName) -> Option<Id> {
        self.ids.get(folder).copied()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &FolderName> {
        self.numbers.values()
    }

    /// The highest number that a folder with a tag, or one that was renumbered, has ever had here.
    pub fn last_reserved(&self) -> Option<Id> {
        self.reserved().into_keys().next_back()
    }

    /// Whether any folder was planned in a clone that has a tag.
    pub fn has_tags(&self) -> bool {
        self.ids.keys().next_back().is_some_and(|last| last.tag.is_some())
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
        let numbers = self.reserved();
        for (id, folder) in numbers.iter().filter(|(_, folder)| folder.tag.is_some()) {
            let shortcut = self.root.join(id.to_string());
            files::make_parent(&shortcut)?;
            // It may be there already, or a folder of that name may be another package's.
            let _ = std::os::unix::fs::symlink(folder.to_string(), shortcut);
        }
        if self.is_settled() {
            return Ok(());
        }
        let file = NumbersFile { version: VERSION, clone: self.settled.clone.clone(), numbers };
        files::write(&self.own_file, serde_json::to_string_pretty(&file).unwrap_or_default())
    }

    fn reserved(&self) -> Numbers {
        let mut numbers = self.numbers.clone();
        numbers.retain(|id, folder| *folder != FolderName::plain(*id));
        numbers
    }
}

/// `None` unless [`Folders::settle`] has made this link.
fn shortcut_target(link: &Path) -> Option<FolderName> {
    FolderName::parse(link.read_link().ok()?.to_str()?).filter(|folder| folder.tag.is_some())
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
        Error::new(Kind::Plan, message, "delete it, and run `git dual plan`")
    })
}
