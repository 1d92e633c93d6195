//! `review-scratch/`: what leaves the project, and what comes back. Git ignores it, and it is never memory.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use crate::memory::private;
use crate::ops::{Context, SCRATCH_FOLDER};
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::pattern;

fn folder(context: &Context) -> Result<PathBuf> {
    context.register_home()?;
    let folder = context.home.join(SCRATCH_FOLDER);
    files::write_if_absent(&folder.join("README.md"), include_str!("../../templates/scratch-readme.md")).map(|_| folder)
}

/// Writes `<name>-N.md`, with the first N that is free.
pub fn add(context: &Context, name: &str, text: &str) -> Result<PathBuf> {
    let folder = folder(context)?;
    let mut number = 0;
    loop {
        number += 1;
        let file = folder.join(format!("{name}-{number}.md"));
        if files::write_if_absent(&file, text)? {
            return Ok(file);
        }
    }
}

pub fn log(context: &Context, entry: &str) -> Result<PathBuf> {
    let file = folder(context)?.join("log.md");
    files::append(&file, entry).map(|()| file)
}

/// Without credentials, personal data, and paths that name a user.
pub fn redact(context: &Context, text: &str) -> String {
    redactor(context)(text)
}

/// [`redact`] for many texts, with the paths looked up once.
pub fn redactor(context: &Context) -> impl Fn(&str) -> String {
    static HOME: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(^|[^\w.~-])(?:/home/[^/\s]+|/Users/[^/\s]+|/root\b|[A-Za-z]:\\Users\\[^\\\s]+)"));
    let pool = context.workspace().pool(false).ok().map(|pool| pool.root);
    let places = [(pool, "<worktrees>"), (Some(context.home.clone()), "."), (files::user_home(), "~")];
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
