//! Where the tools keep their lists. Only these places are looked at, so that a project's samples are not imported.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::{Document, List, Options, backlog, openspec, spec_kitty};
use crate::sys::error::Result;
use crate::sys::files;

const MISSIONS: &[&str] = &["", "kitty-specs/*"];
const BACKLOGS: &[&str] = &["", "backlog", ".backlog"];
const CHANGES: &[&str] = &["", "*", "changes/*", "openspec/changes/*"];
const FILES: &[&str] = &[
    "specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    ".taskmaster/tasks/tasks.json",
    "tasks/tasks.json",
    "tasks.json",
    ".beads/issues.jsonl",
    "issues.jsonl",
    "prd.json",
    "scripts/ralph/prd.json",
];
/// For a folder that holds none of the above.
const OTHER_FILES: &[&str] = &["{tasks,todo,checklist}.md", "*/tasks.md", "*prd*.json", "*/*prd*.json"];

pub fn lists(folder: &Path, root: &Path, options: &Options) -> Result<Vec<List>> {
    let mut lists = Vec::new();
    let above = if folder.ends_with("tasks") { folder.parent().unwrap_or(folder) } else { folder };
    for mission in matches(above, MISSIONS) {
        lists.extend(spec_kitty::read(&mission, root)?);
    }
    for place in matches(above, BACKLOGS) {
        lists.extend(backlog::read(&place, root)?);
    }
    for change in matches(folder, CHANGES) {
        lists.extend(openspec::read(&change, root)?);
    }
    let mut unread = Vec::new();
    for patterns in [FILES, OTHER_FILES] {
        for path in matches(folder, patterns) {
            if let Some(document) = Document::open(&path, root)? {
                let found = super::read(&document, options)?;
                if found.is_empty() && patterns == FILES {
                    unread.push(document.name.clone());
                }
                lists.extend(found);
            }
        }
        if !lists.is_empty() {
            break;
        }
    }
    if let Some(list) = lists.first_mut() {
        for name in unread {
            list.notices.push(format!("{name} holds no task list of a known format"));
            list.unread(name, "the whole file");
        }
    }
    Ok(lists)
}

fn matches(folder: &Path, patterns: &[&str]) -> BTreeSet<PathBuf> {
    let step = |folders: Vec<PathBuf>, part: &str| {
        let Ok(glob) = GlobBuilder::new(part).case_insensitive(true).build() else { return Vec::new() };
        let glob = glob.compile_matcher();
        let children = folders.into_iter().flat_map(|folder| files::children(&folder));
        children.filter(|path| path.file_name().is_some_and(|name| glob.is_match(name))).collect()
    };
    let paths = patterns.iter().flat_map(|pattern| pattern.split_terminator('/').fold(vec![folder.to_owned()], step));
    // One that leads out stays as it is written, so that opening it is refused.
    paths.filter_map(|path| if files::leaves_checkout(&path) { Some(path) } else { path.canonicalize().ok() }).collect()
}
