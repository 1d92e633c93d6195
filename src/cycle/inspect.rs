//! What `show`, `diff` and `log` tell. They take no package lock, so they work while an agent does.

use super::workplace::base_of;
use super::{Package, Project};
use crate::board::Event;
use crate::error::Result;
use crate::repo::{Oid, Worktree};

/// The receipt of the commit that landed, or else of the seal.
pub fn receipt(project: &Project, package: &Package) -> Result<Option<serde_json::Value>> {
    let commit = package.landed.as_ref().or(package.record.seal.as_ref().map(|seal| &seal.commit));
    let note = commit.map(|commit| project.repo.note(commit)).transpose()?.flatten();
    Ok(note.and_then(|json| serde_json::from_str(&json).ok()))
}

pub fn report(project: &Project, package: &Package) -> Option<String> {
    let record = &package.record;
    let copies = [project.report_file(record), project.kept_report_file(&record.uid, record.round)];
    let text = copies.iter().filter(|file| !file.is_symlink()).find_map(|file| std::fs::read(file).ok())?;
    Some(String::from_utf8_lossy(&text).trim().to_owned()).filter(|text| !text.is_empty())
}

/// The seal if there is one, else the worktree as it is now, else the last attempt. New files are in it.
pub fn diff(project: &Project, package: &Package, stat_only: bool) -> Result<Vec<u8>> {
    let (repo, record) = (&project.repo, &package.record);
    if let Some(seal) = &record.seal {
        return repo.patch(&seal.base, &seal.tree, stat_only);
    }
    if let Some(commit) = &package.landed {
        return repo.patch(repo.parents_and_message(commit)?.0.first().unwrap_or(commit), commit, stat_only);
    }
    repo.patch(base_of(record)?, &tree(project, package)?, stat_only)
}

/// The worktree as it is now, else the last attempt.
pub fn tree(project: &Project, package: &Package) -> Result<Oid> {
    let (repo, record) = (&project.repo, &package.record);
    let base = base_of(record)?;
    match package.worktree().filter(|path| path.is_dir()) {
        Some(path) => {
            let scratch = repo.scratch()?;
            Worktree::new(repo, path, scratch.path().join("index"), &project.pool(false)?.private)?.snapshot(base)
        }
        None => Ok(record.attempt.as_ref().map_or(base, |attempt| &attempt.tree).clone()),
    }
}

/// Each event, with the output that belongs to it.
pub fn log(project: &Project, package: &Package) -> Result<impl Iterator<Item = (Event, Option<String>)>> {
    let with_output = |event: Event| {
        let output = event.log.as_ref().and_then(|file| std::fs::read(file).ok());
        (event, output.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    };
    Ok(project.board.events(&package.record.uid)?.into_iter().map(with_output))
}
