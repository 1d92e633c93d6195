//! Names that differ only in letter case, on a file system that takes them for the same name, as macOS's does.
//!
//! There git sees no change when `Readme.md` becomes `README.md`, and leaves a folder's name as it was while any file
//! remains in it. A snapshot must follow the files, and a checkout must follow the index.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::diff::set_entries;
use super::{Git, path_of};
use crate::model::{Change, Entry, Treeish};
use crate::sys::error::{IoContext, Result};
use crate::sys::files;

/// Gives index entries the names that their files have below `root`. `sample` gives the length of an id.
pub fn respell_index(git: &Git, root: &Path, sample: &dyn Treeish) -> Result<()> {
    if !files::ignores_case(root) {
        return Ok(());
    }
    let entries = entries(git)?;
    let names = names_on_disk(root, &entries);
    let mut old = Vec::new();
    let mut new = Vec::new();
    for (path, entry) in entries.iter().filter(|(path, _)| path.ancestors().any(|part| names.contains_key(part))) {
        old.push((path.as_path(), None));
        new.push((respelled(path, &names), entry));
    }
    let new = new.iter().map(|(path, entry)| (path.as_path(), Some(*entry)));
    set_entries(git.clone(), sample, old.into_iter().chain(new))
}

/// Gives the files and folders below `root` the names that the index has for them.
pub fn respell_files(git: &Git, root: &Path) -> Result<()> {
    rename_where(git, root, |_| true)
}

/// As [`respell_files`], but only for names that `changes` have taken away. Any other name is the user's affair.
pub fn finish_renames(git: &Git, root: &Path, changes: &[Change]) -> Result<()> {
    let removed = changes.iter().filter(|change| change.new.is_none());
    let old_names: BTreeSet<_> = removed.flat_map(|change| change.path.ancestors()).collect();
    if old_names.is_empty() { Ok(()) } else { rename_where(git, root, |on_disk| old_names.contains(on_disk)) }
}

/// The same for all spellings of a path.
pub fn folded(path: &Path) -> PathBuf {
    path.to_str().map_or_else(|| path.to_owned(), |text| text.to_lowercase().into())
}

fn rename_where(git: &Git, root: &Path, is_due: impl Fn(&Path) -> bool) -> Result<()> {
    if !files::ignores_case(root) {
        return Ok(());
    }
    let entries = entries(git)?;
    let names = names_on_disk(root, &entries);
    for (indexed, name) in names.iter().filter(|(indexed, _)| is_due(&respelled(indexed, &names))) {
        let path = root.join(indexed);
        std::fs::rename(path.with_file_name(name), &path).at("rename", &path)?;
    }
    Ok(())
}

fn entries(git: &Git) -> Result<Vec<(PathBuf, Entry)>> {
    let parse = |field: &Vec<u8>| {
        let tab = field.iter().position(|byte| *byte == b'\t')?;
        let mut words = str::from_utf8(&field[..tab]).ok()?.split(' ');
        Some((path_of(&field[tab + 1..]), Entry::parse(words.next()?, words.next()?)?))
    };
    Ok(git.clone().args(["ls-files", "-z", "--stage"]).fields()?.iter().filter_map(parse).collect())
}

/// Each file or folder of the index whose own name is spelled otherwise on the disk, with that name.
fn names_on_disk<'a>(root: &Path, entries: &'a [(PathBuf, Entry)]) -> BTreeMap<&'a Path, OsString> {
    let indexed: BTreeSet<_> = entries.iter().flat_map(|(path, _)| path.ancestors()).collect();
    let mut listings = HashMap::from([(Path::new(""), listing(root))]);
    let mut names = BTreeMap::new();
    // A folder comes before what it holds.
    for path in &indexed {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { continue };
        let Some(found) = listings.get(folder).and_then(|listing| listing.get(&folded(name.as_ref()))) else {
            continue;
        };
        // A tree from Linux may hold both `Docs` and `docs`. The disk has room for one of them, and that is no rename.
        if !indexed.contains(folder.join(&found.name).as_path()) {
            names.insert(*path, found.name.clone());
        }
        if found.is_folder {
            listings.insert(*path, listing(&root.join(path)));
        }
    }
    names
}

struct Found {
    name: OsString,
    /// A link to a folder is none, since what lies behind it is someone else's.
    is_folder: bool,
}

/// What a folder holds, by folded name.
fn listing(folder: &Path) -> HashMap<PathBuf, Found> {
    let found = |entry: std::fs::DirEntry| {
        let name = entry.file_name();
        (folded(name.as_ref()), Found { name, is_folder: entry.file_type().is_ok_and(|kind| kind.is_dir()) })
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(found).collect()
}

fn respelled(path: &Path, names: &BTreeMap<&Path, OsString>) -> PathBuf {
    let mut indexed = PathBuf::new();
    let mut on_disk = PathBuf::new();
    for part in path {
        indexed.push(part);
        on_disk.push(names.get(indexed.as_path()).map_or(part, OsString::as_os_str));
    }
    on_disk
}
