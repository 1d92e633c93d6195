//! Task lists that other tools wrote. They are only read, and none can allow a command, grant a waiver or name an agent.

mod backlog;
mod beads;
mod checklist;
mod find;
mod kiro;
mod markdown;
mod openspec;
mod progress;
mod ralph;
mod resolve;
mod spec_kit;
mod spec_kitty;
mod task_master;
mod unboxed;
mod unread;
mod value;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::markdown::{Outline, TickBox};
use super::Brief;
use super::native::{self, PLAN_LIMIT};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text::{self, secret};

#[derive(Debug, Default)]
pub struct Options {
    pub include_done: bool,
    /// The only Task Master tag to read.
    pub tag: Option<String>,
}

#[derive(Debug)]
pub struct Task {
    /// `list#id`, the same at every import.
    pub key: String,
    /// The keys of tasks that come first.
    pub after: Vec<String>,
    /// It was read without the rest of its list.
    pub is_alone: bool,
    pub place: String,
    pub brief: Brief,
}

#[derive(Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Imported {
    #[serde(skip)]
    pub tasks: Vec<Task>,
    /// The keys of the tasks that were skipped as finished.
    #[serde(skip)]
    pub finished: Vec<String>,
    /// The keys of the tasks that are put off, or wait for one that is.
    #[serde(skip)]
    pub deferred: Vec<String>,
    /// The task lists that were read.
    pub lists: Vec<Origin>,
    /// The tasks that did not become packages.
    pub skipped: Vec<Skipped>,
    /// Lines that may be open tasks, and are in no package.
    pub not_understood: Vec<Unread>,
    /// Dependencies on tasks that are not in the list. They are left out.
    pub dangling: Vec<Dangling>,
    /// Other warnings.
    pub notices: Vec<String>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Origin {
    /// The list's format.
    pub format: &'static str,
    /// Where it was read from.
    pub source: String,
    /// How many tasks were read.
    pub tasks: usize,
    /// Whether it was read whole, so that a task which it lacks has been removed.
    #[serde(skip)]
    pub is_whole: bool,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Skipped {
    /// The task's id in its list.
    pub id: String,
    /// Its title.
    pub title: String,
    /// Why it was skipped.
    pub reason: String,
}

/// What may be an open task, and is in no package.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Unread {
    /// Where the line is.
    pub place: String,
    /// What it says.
    pub text: String,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Dangling {
    /// The task that has the dependency.
    pub id: String,
    /// The task that is missing.
    pub depends_on: String,
}

/// What one importer read.
#[derive(Default)]
struct List {
    format: &'static str,
    source: String,
    items: Vec<Item>,
    /// Dependencies stand for an order of work, which still holds where a finished task is left out.
    is_ordered: bool,
    is_excerpt: bool,
    skipped: Vec<Skipped>,
    unread: Vec<Unread>,
    notices: Vec<String>,
}

/// A task in its source's own terms.
#[derive(Default)]
struct Item {
    id: String,
    title: String,
    place: String,
    /// The source's word for it, if no work is left.
    finished: Option<String>,
    /// Why it is not to be done yet, if it is put off.
    deferred: Option<String>,
    after: Vec<String>,
    /// Dependencies that we infer, and that give way where they would close a cycle.
    rather_after: Vec<String>,
    goal: String,
    evidence: Vec<String>,
    boundaries: String,
    criteria: Vec<String>,
    /// `None` where the source gives none, and empty for a task that changes nothing.
    scope: Option<Vec<String>>,
    read: Vec<String>,
}

impl Item {
    fn note(&mut self, label: &str, text: &str) {
        if !text.trim().is_empty() {
            self.evidence.push(format!("{label}:{}{}", if text.contains('\n') { "\n" } else { " " }, text.trim()));
        }
    }
}

impl List {
    fn new(format: &'static str, source: &str) -> Self {
        Self { format, source: source.to_owned(), ..Self::default() }
    }

    fn skip(&mut self, id: &str, title: &str, reason: &str) {
        self.skipped.push(Skipped { id: id.to_owned(), title: title.to_owned(), reason: reason.to_owned() });
    }

    fn unread(&mut self, place: String, line: &str) {
        self.unread.push(Unread { place, text: text::clip(&text::one_line(&secret::redact(line)), 100) });
    }

    /// For a box that has no place in the format.
    fn skip_box(&mut self, document: &Document, tick: &TickBox, reason: &str) {
        self.skip(&document.place(tick.line), &tick.text, reason);
        if !tick.is_ticked() {
            self.unread(document.place(tick.line), &tick.text);
        }
    }
}

/// A file's text, and where it is.
struct Document<'a> {
    /// From the repository's root, if it is inside.
    name: String,
    text: String,
    /// `None` for standard input.
    path: Option<PathBuf>,
    root: &'a Path,
}

impl<'a> Document<'a> {
    fn open(path: &Path, root: &'a Path) -> Result<Option<Self>> {
        if files::leaves_checkout(path) {
            let hint = "copy the file here, or name its real path to `git dual plan`";
            return Err(fault(&name_of(path, root), "a link leads from here out of the repository's files", hint));
        }
        let text = if path.is_file() { files::read_text(path, PLAN_LIMIT, Kind::Plan)? } else { None };
        Ok(text.map(|text| Self { name: name_of(path, root), text, path: Some(path.to_owned()), root }))
    }

    fn beside(&self, name: &str) -> Result<Option<Self>> {
        self.path.as_ref().map_or(Ok(None), |path| Self::open(&path.with_file_name(name), self.root))
    }

    /// Those of `names` that exist beside it, where an agent can read them.
    fn companions(&self, names: &[&str]) -> Vec<String> {
        let paths = self.path.iter().flat_map(|path| names.iter().map(|name| path.with_file_name(name)));
        paths
            .filter(|path| path.starts_with(self.root) && path.is_file() && !files::leaves_checkout(path))
            .map(|path| name_of(&path, self.root))
            .collect()
    }

    fn is_named(&self, name: &str) -> bool {
        self.path.as_deref().and_then(Path::file_name).is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.name)
    }
}

fn name_of(path: &Path, root: &Path) -> String {
    let relative = path.strip_prefix(root).unwrap_or(path);
    if relative.as_os_str().is_empty() { ".".to_owned() } else { relative.display().to_string() }
}

pub fn fault(place: &str, cause: &str, hint: &str) -> Error {
    Error::new(Kind::Plan, format!("{place}: {cause}"), hint)
}

/// Whether a status, in any tool's spelling, says that no work is left.
fn is_closed(status: &str) -> bool {
    let word: String = status.to_lowercase().chars().filter(char::is_ascii_alphabetic).collect();
    ["done", "complete", "completed", "closed", "cancelled", "canceled", "wontfix", "wontdo"].contains(&&*word)
}

/// Gives each item its dependencies: one that is parallel runs beside the parallel ones just before it.
fn put_in_order(items: &mut [Item], is_parallel: &[bool]) {
    let mut before = Vec::new();
    let mut group = Vec::new();
    for (position, item) in items.iter_mut().enumerate() {
        if !(position > 0 && is_parallel[position] && is_parallel[position - 1]) {
            before = std::mem::take(&mut group);
        }
        item.rather_after.extend(before.iter().cloned());
        group.push(item.id.clone());
    }
}

/// The task lists in a folder. `root` is the repository's, and both paths are canonical.
pub fn from_folder(folder: &Path, root: &Path, options: &Options) -> Result<Imported> {
    let lists = find::lists(folder, root, options)?;
    if lists.is_empty() {
        let hint = "name the file itself; `git dual help plan` lists the formats";
        return Err(fault(&name_of(folder, root), "no task list was found in this folder", hint));
    }
    resolve::all(lists, options)
}

/// `None` if the text is to be read as a native plan. Without a path, it came from standard input.
pub fn from_text(text: &str, path: Option<&Path>, root: &Path, options: &Options) -> Result<Option<Imported>> {
    let name = path.map_or_else(|| STDIN.to_owned(), |path| name_of(path, root));
    let lists = read(&Document { name, text: text.to_owned(), path: path.map(Path::to_owned), root }, options)?;
    if lists.is_empty() { Ok(None) } else { resolve::all(lists, options).map(Some) }
}

const STDIN: &str = "<stdin>";

/// Chooses the importer by content.
fn read(document: &Document, options: &Options) -> Result<Vec<List>> {
    if let Some(list) = openspec::read_around(document)? {
        return Ok(vec![list]);
    }
    if !native::lists_in(&document.text).is_empty() {
        return Ok(Vec::new());
    }
    if let Some(values) = value::json_values(document)? {
        return Ok(match &values[..] {
            [(_, top)] if ralph::recognises(top) => vec![ralph::read(document, top)?],
            [(_, top)] if task_master::recognises(top) => task_master::read(document, top, options.tag.as_deref())?,
            _ if beads::recognises(&values) => vec![beads::read(document, &values)?],
            _ => Vec::new(),
        });
    }
    if let Some(list) =
        spec_kitty::read_around(document)?.map_or_else(|| backlog::read_alone(document), |list| Ok(Some(list)))?
    {
        return Ok(vec![list]);
    }
    Ok(read_markdown(document)?.into_iter().collect())
}

fn read_markdown(document: &Document) -> Result<Option<List>> {
    let mostly = |outline: &Outline, fits: fn(&str) -> bool| {
        outline.boxes().filter(|found| fits(&found.text)).count() * 2 > outline.boxes().count()
    };
    let mut outline = markdown::outline(document)?;
    let mut promoted = outline.clone();
    let unboxed = unboxed::promote(&mut promoted, &spec_kit::IDS);
    // The boxes of a closing checklist may outnumber the tasks.
    let has_unboxed_tasks = unboxed > 1 && !mostly(&promoted, kiro::is_task) && !document.is_named("TODO.md");
    let mut list = if has_unboxed_tasks || mostly(&promoted, spec_kit::is_task) {
        outline = promoted;
        spec_kit::read(document, &outline)
    } else if outline.boxes().next().is_none() {
        return Ok(None);
    } else if mostly(&outline, kiro::is_task) {
        kiro::read(document, &outline)?
    } else {
        checklist::read(document, &outline)
    };
    unread::note(document, &outline, &mut list);
    list.notices.extend(outline.notices(document));
    Ok(Some(list))
}

#[cfg(test)]
mod tests;
