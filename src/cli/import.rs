//! What `plan FILE` reads, and what it says of an import.

use std::path::Path;

use super::Out;
use crate::ops::Context;
use crate::ops::import::PlanFile;
use crate::plan::import::{self, Imported, Options};
use crate::plan::native::{self, PLAN_LIMIT};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::progress::Progress;
use crate::text;

const MOST_LISTED: usize = 20;

pub enum PlanInput {
    Tasks(Imported),
    Plan(PlanFile),
}

pub fn read(path: &Path, context: &Context, options: &Options) -> Result<PlanInput> {
    let home = &context.home;
    let name = path.display().to_string();
    if path == Path::new("-") {
        let text = files::read_text_from(std::io::stdin(), "<stdin>", PLAN_LIMIT, Kind::Plan)?;
        let tasks = import::from_text(&text, None, home, options)?;
        return Ok(tasks.map_or(
            PlanInput::Plan(PlanFile { name: "<stdin>".into(), identity: "-".into(), text }),
            PlanInput::Tasks,
        ));
    }
    if path.is_dir() {
        return import::from_folder(&path.canonicalize().at("read", path)?, home, options).map(PlanInput::Tasks);
    }
    let missing =
        || Error::new(Kind::Plan, format!("there is no file {name}"), "write a plan as `git dual help plan` shows");
    let text = files::read_text(path, PLAN_LIMIT, Kind::Plan)?.ok_or_else(missing)?;
    let full = path.canonicalize().ok();
    let identity = full.as_deref().map_or(path, |full| full.strip_prefix(home).unwrap_or(full)).display().to_string();
    match import::from_text(&text, full.as_deref(), home, options)? {
        Some(tasks) => Ok(PlanInput::Tasks(tasks)),
        None if name.ends_with(".md") && !native::is_plan(&text) => Err(Error::new(
            Kind::Plan,
            format!("{name}:1: there is no task in this file"),
            "start each task's line with `- [ ]`",
        )),
        None => Ok(PlanInput::Plan(PlanFile { name, identity, text })),
    }
}

/// The last line of a plan that has no package to run.
pub fn why_nothing_runs(imported: Option<&Imported>) -> &'static str {
    match imported {
        Some(imported) if !imported.not_understood.is_empty() => {
            "There is no package to run, but parts of the list were not understood. Start each task's line with `- [ ]`."
        }
        Some(imported) if !imported.deferred.is_empty() => "There is no package to run: the open tasks are deferred.",
        _ => "Nothing is left to do.",
    }
}

pub fn tell(imported: &Imported, out: &Out) {
    for list in &imported.lists {
        out.say(&format!("Read {} from {} ({}).", text::count(list.tasks, "task"), list.source, list.format));
    }
    let skipped = &imported.skipped;
    if !skipped.is_empty() {
        let flag = if imported.finished.is_empty() { "" } else { "; --include-done imports those that are finished" };
        out.aside(&format!("skipped {}{flag}", text::count(skipped.len(), "task")));
    }
    for task in skipped.iter().take(MOST_LISTED) {
        let name =
            if task.title.starts_with(&task.id) { task.title.clone() } else { format!("{}  {}", task.id, task.title) };
        out.aside(&format!("  {} ({})", text::clip(&text::one_line(&name), 100), task.reason));
    }
    if skipped.len() > MOST_LISTED {
        out.aside(&format!("  and {} more, which --json lists", skipped.len() - MOST_LISTED));
    }
    for link in &imported.dangling {
        out.warn(&format!(
            "{} depends on {}, which is not in the list; that dangling dependency is left out",
            link.id, link.depends_on
        ));
    }
    for notice in &imported.notices {
        out.warn(notice);
    }
}
