//! `harness-changed`: the way that tests are found, run or judged was narrowed.
//!
//! Both sides of each file are read into [`Fact`]s, and only facts are compared, so spelling, order and format do not
//! count. A new job or a new package narrows nothing.

mod cargo;
mod ci;
mod compare;
mod conftest;
pub mod entries;
mod fact;
mod flags;
mod hooks;
mod jobs;
mod make;
mod patterns;
mod runners;
mod settings;
mod shell;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

pub use self::ci::is_pipeline;
use self::compare::{Context, Loss};
use self::fact::{Fact, Influence, Job, LINTER, Run};
use super::identity::{self, Extent};
use super::{FileChange, Source};
use crate::model::{Finding, Rule};
use crate::text::{self, secret};

const ADVICE: &str = "Restore how the tests are found, run and judged, and fix the code instead. \
    If the goal needs this change, explain why.";
/// Each finding costs a search of its file, and more of them tell the reader nothing new.
const MOST_FINDINGS: usize = 200;
/// Runs are compared in pairs.
const MOST_RUNS: usize = 300;

/// What one side of one file says about the tests.
#[derive(Default)]
struct Setup {
    facts: Vec<Fact>,
    jobs: Vec<Job>,
}

struct Reading<'a> {
    file: &'a FileChange,
    old: Setup,
    new: Setup,
}

pub fn findings(files: &[FileChange]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut readings = Vec::new();
    for file in files {
        match unreadable(file, files) {
            Some(finding) => findings.push(finding.at(&file.path)),
            None => readings.extend(Reading::of(file, files)),
        }
    }
    findings.extend(losses(files, &readings));
    identity::number_repeats(findings)
}

/// A file that does not parse is not an empty one, so its two sides cannot be compared.
fn unreadable(file: &FileChange, files: &[FileChange]) -> Option<Finding> {
    let path = &file.path;
    if is_sample(path) || !(ci::is_pipeline(path) || settings::is_known(path) || path.ends_with(".cargo/config.toml")) {
        return None;
    }
    let is_malformed = |source: &Source| entries::is_malformed(path, source);
    let old = file.old.as_ref();
    if !old.is_some_and(is_malformed) {
        if !file.new.as_ref().is_some_and(is_malformed) {
            return None;
        }
        if old.is_some_and(|old| Setup::read(path, old, files).governs_tests()) {
            let message = "it no longer parses, so what it said about the tests may be lost";
            return Some(Finding::new(Rule::HARNESS_CHANGED, message, ADVICE));
        }
    }
    // Cargo reads its manifest with the same parser, so one that fails here has run no tests to narrow.
    if path.ends_with("Cargo.toml") && file.new.as_ref().is_some_and(is_malformed) {
        return None;
    }
    let message = "it does not parse, so a change to how the tests run would not be seen";
    Some(Finding::new(Rule::NOT_JUDGED, message, "Read this change yourself."))
}

fn losses(files: &[FileChange], readings: &[Reading]) -> Vec<Finding> {
    if readings.is_empty() {
        return Vec::new();
    }
    let context = Context::new(files, readings);
    let mut seen = HashSet::new();
    (setting_losses(readings, &context).into_iter().chain(run_losses(readings, &context)))
        .filter(|(file, loss)| seen.insert((&file.path, loss.message.clone())))
        .take(MOST_FINDINGS)
        .map(|(file, loss)| {
            let message = text::clip(&secret::redact(&text::one_line(&loss.message)), 300);
            let finding = Finding::new(Rule::HARNESS_CHANGED, message, ADVICE).at(&file.path).identified_by(&[
                &file.path.to_string_lossy(),
                &loss.identity,
                &rigging_code(file, &loss),
            ]);
            match loss.line.or_else(|| entries::locate(file, &loss.clues)) {
                Some(line) => finding.on_lines((line, line)),
                None => finding,
            }
        })
        .collect()
}

/// What a hook does is in its code, of which a fact holds only a sign.
fn rigging_code(file: &FileChange, loss: &Loss) -> String {
    match (&file.new, loss.line, loss.fact.effect) {
        (Some(new), Some(line), Influence::Rigs) => identity::code_at(new, line, Extent::Item),
        _ => String::new(),
    }
}

impl<'a> Reading<'a> {
    fn of(file: &'a FileChange, files: &[FileChange]) -> Option<Self> {
        if file.old.is_none() && settings::is_optional(&file.path) {
            return None;
        }
        let read = |side: &Option<Source>| side.as_ref().map(|source| Setup::read(&file.path, source, files));
        let [old, new] = [&file.old, &file.new].map(|side| read(side).unwrap_or_default());
        let is_silent = [&old, &new].iter().all(|setup| setup.facts.is_empty() && setup.jobs.is_empty());
        (!is_silent).then_some(Self { file, old, new })
    }

    /// The folder whose tests this file governs.
    fn home(&self) -> &'a Path {
        let folder = self.file.path.parent().unwrap_or(Path::new(""));
        let is_for_settings = [".cargo", ".config", ".mvn"].iter().any(|name| folder.ends_with(name));
        if is_for_settings { folder.parent().unwrap_or(folder) } else { folder }
    }
}

impl Setup {
    fn read(path: &Path, source: &Source, files: &[FileChange]) -> Self {
        if is_sample(path) {
            return Self::default();
        }
        let facts = [settings::facts(path, source), cargo::facts(path, source), hooks::facts(path, source)].concat();
        let mut jobs = if ci::is_pipeline(path) { ci::jobs(path, &source.text) } else { jobs::read(path, source) };
        jobs.truncate(MOST_RUNS);
        for job in &mut jobs {
            job.runs = job.runs.drain(..).take(MOST_RUNS).flat_map(|run| jobs::through_new_file(run, files)).collect();
        }
        Self { facts, jobs }
    }

    fn governs_tests(&self) -> bool {
        !self.facts.is_empty() || self.jobs.iter().any(|job| !job.runs.is_empty())
    }
}

/// The files of a folder are read as one, because a setting may move between them.
fn setting_losses<'a>(readings: &[Reading<'a>], context: &Context) -> Vec<(&'a FileChange, Loss)> {
    let mut homes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for reading in readings {
        homes.entry(reading.home()).or_default().push(reading);
    }
    let mut losses = Vec::new();
    for (home, readings) in homes.into_iter().filter(|(home, _)| !context.is_new_or_gone(home)) {
        let old: Vec<_> = readings.iter().flat_map(|reading| &reading.old.facts).collect();
        let new: Vec<_> = readings.iter().flat_map(|reading| &reading.new.facts).collect();
        for loss in context.between_settings(home, &old, &new).into_iter().take(MOST_FINDINGS) {
            let holds = |setup: &Setup| setup.facts.contains(&loss.fact);
            let reading = readings.iter().find(|reading| holds(&reading.new) != holds(&reading.old));
            losses.extend(reading.or(readings.first()).map(|reading| (reading.file, loss)));
        }
    }
    losses
}

/// Each old run of the tests must live on: in the job of the same name or, if that is gone, anywhere.
fn run_losses<'a>(readings: &[Reading<'a>], context: &Context) -> Vec<(&'a FileChange, Loss)> {
    fn runs<'j>(jobs: impl Iterator<Item = &'j Job>) -> Vec<&'j Run> {
        jobs.flat_map(|job| &job.runs).take(MOST_RUNS).collect()
    }
    let mut losses = Vec::new();
    for reading in readings.iter().filter(|reading| !context.is_new_or_gone(reading.home())) {
        let is_pipeline = ci::is_pipeline(&reading.file.path);
        let peers = || {
            let others = readings.iter().filter(|other| !is_pipeline || ci::is_pipeline(&other.file.path));
            [reading].into_iter().chain(others).flat_map(|other| &other.new.jobs)
        };
        let mut budget = 0..MOST_RUNS;
        for job in &reading.old.jobs {
            let namesake = reading.new.jobs.iter().find(|new| new.name == job.name);
            let changed = job.runs.iter().filter(|run| !namesake.is_some_and(|new| new.runs.contains(run)));
            for (run, _) in changed.zip(&mut budget) {
                let tests = |job: &Job| job.runs.iter().filter(|run| run.runner != LINTER).count();
                let is_new = |new: &&Job| reading.old.jobs.iter().all(|old| old.name != new.name);
                let heirs = match namesake {
                    Some(new) if !is_pipeline => runs([new].into_iter()),
                    // A pipeline runs all of its jobs, so a step may be shared with a new one, or move to any.
                    Some(new) if tests(new) >= tests(job) => runs([new].into_iter().chain(peers().filter(is_new))),
                    _ => runs(peers()),
                };
                let found = context.between_runs(reading.home(), job, run, &heirs);
                losses.extend(found.into_iter().map(|loss| (reading.file, loss)));
            }
        }
    }
    losses
}

fn is_sample(path: &Path) -> bool {
    path.iter().any(|part| part == "testdata" || part == "fixtures" || part == "vendor")
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
