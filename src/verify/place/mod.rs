//! Finds the file and the line of a failure. Go and jest name their files from a folder that need not be the root.

mod go;
mod jest;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::{LARGEST_SOURCE, excerpt};
use crate::exec::results::{Results, Test};
use crate::git::Repo;
use crate::model::TreeId;

/// Of a runner's failures, only so many are looked up in the tree.
const MOST_FAILURES: usize = 50;

/// A file and a line.
type Place = (PathBuf, usize);

/// What cannot be read counts as absent.
pub(super) trait Tree {
    fn files(&self) -> Vec<PathBuf>;
    fn is_file(&self, path: &Path) -> bool;
    fn text(&self, path: &Path) -> Option<String>;
}

pub(super) struct JudgedTree<'a> {
    pub repo: &'a Repo,
    pub id: &'a TreeId,
}

impl Tree for JudgedTree<'_> {
    fn files(&self) -> Vec<PathBuf> {
        self.repo.files(self.id, &[]).unwrap_or_default()
    }

    fn is_file(&self, path: &Path) -> bool {
        self.repo.entry(self.id, path).is_ok_and(|entry| entry.is_some_and(|entry| entry.is_file()))
    }

    fn text(&self, path: &Path) -> Option<String> {
        let entry = self.repo.entry(self.id, path).ok()??;
        self.repo.blob_size(&entry.oid).ok().filter(|size| *size <= LARGEST_SOURCE)?;
        String::from_utf8(self.repo.blob(&entry.oid).ok()?).ok()
    }
}

/// The place of a failing Go or jest test in `output`, or else the first that its excerpt `shown` names from the root.
pub(super) fn find(output: &str, shown: &str, results: &Results, tree: &dyn Tree) -> Option<Place> {
    // Results that were read from console text know no more than `output` does.
    let reported: Vec<_> = results.failed_tests().filter(|_| results.is_reported).collect();
    let go = go::failures(output, &reported);
    let jest = jest::failures(output);
    // In these runners' own lines, a path that exists from the root may be that of a namesake.
    let is_theirs = |line: &str| (!go.is_empty() && go::is_log(line)) || (!jest.is_empty() && jest::is_frame(line));
    of_a_test(&go, &jest, &reported, tree).or_else(|| {
        let others: Vec<_> = shown.lines().filter(|line| !is_theirs(line)).collect();
        excerpt::location(&others.join("\n"), &|path| tree.is_file(path))
    })
}

fn of_a_test(go: &[go::Failure], jest: &[jest::Failure], reported: &[&Test], tree: &dyn Tree) -> Option<Place> {
    if go.is_empty() && jest.is_empty() {
        return None;
    }
    let files = tree.files();
    go::place(go, &files, tree).or_else(|| jest::place(jest, reported, &files, tree))
}

/// `None` for a path that leaves the runner's folder, or leads into other people's code.
fn plain(printed: &str) -> Option<PathBuf> {
    let path = Path::new(printed.trim_start_matches("./"));
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(name) if name != "node_modules"));
    (is_plain && path.file_name().is_some()).then(|| path.to_owned())
}

fn printed_place(path: &str, line: &str) -> Option<Place> {
    Some((plain(path)?, line.parse().ok()?))
}

fn ending_in<'a>(files: &'a [PathBuf], ending: &Path) -> Vec<&'a Path> {
    files.iter().map(PathBuf::as_path).filter(|file| file.ends_with(ending)).collect()
}

/// `None` if there are several.
fn only_file<'a>(candidates: impl IntoIterator<Item = &'a Path>, tree: &dyn Tree) -> Option<PathBuf> {
    let mut candidates = BTreeSet::from_iter(candidates);
    candidates.pop_first().filter(|file| candidates.is_empty() && tree.is_file(file)).map(Path::to_owned)
}
