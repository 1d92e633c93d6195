//! `review-scratch/`: what leaves the project, and what comes back. Git ignores it, and it is never memory.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::cycle::{Project, SCRATCH_FOLDER};
use crate::error::Result;
use crate::files;
use crate::memory::private;
use crate::text::pattern;

fn folder(project: &Project) -> Result<PathBuf> {
    project.settle_in()?;
    let folder = project.home.join(SCRATCH_FOLDER);
    files::write_if_absent(&folder.join("README.md"), include_str!("../../templates/scratch-readme.md")).map(|_| folder)
}

/// Writes `<name>-N.md`, with the first N that is free.
pub fn add(project: &Project, name: &str, text: &str) -> Result<PathBuf> {
    let (folder, mut number) = (folder(project)?, 0);
    loop {
        number += 1;
        let file = folder.join(format!("{name}-{number}.md"));
        if files::write_if_absent(&file, text)? {
            return Ok(file);
        }
    }
}

pub fn log(project: &Project, entry: &str) -> Result<PathBuf> {
    let file = folder(project)?.join("log.md");
    files::append(&file, entry).map(|()| file)
}

/// Without credentials, personal data, and paths that name a user.
pub fn redact(project: &Project, text: &str) -> String {
    redactor(project)(text)
}

/// [`redact`] for many texts, with the paths looked up once.
pub fn redactor(project: &Project) -> impl Fn(&str) -> String {
    static HOME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(^|[^\w.~-])(?:/home/[^/\s]+|/Users/[^/\s]+|/root\b|[A-Za-z]:\\Users\\[^\\\s]+)"));
    let pool = project.pool(false).ok().map(|pool| pool.root);
    let places = [(pool, "<worktrees>"), (Some(project.home.clone()), "."), (files::user_home(), "~")];
    move |text| {
        let mut text = private::redact(text);
        for (path, name) in &places {
            if let Some(path) = path.as_ref().filter(|path| path.components().count() > 2) {
                text = text.replace(&*path.to_string_lossy(), name);
            }
        }
        HOME.replace_all(&text, "$1~").into_owned()
    }
}
