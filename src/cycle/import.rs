//! `plan`: turns a plan file into briefs, and checks all briefs. A plan with any fault writes nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::package::{Packages, copied_brief};
use super::{Package, Project};
use crate::board::{Lane, Record, Source};
use crate::error::{Error, Kind, Result};
use crate::files;
use crate::lock::Lock;
use crate::plan::native::{self, Entry};
use crate::plan::{self, Brief, Graph, Id};
use crate::text;

pub struct PlanFile {
    /// As the user typed it, for messages.
    pub name: String,
    /// The same for every spelling of the path.
    pub identity: String,
    pub text: String,
}

pub struct Plan {
    pub packages: Packages,
    /// The packages that are still to do.
    pub waves: Vec<Vec<Id>>,
    /// For a package, an earlier one whose write scope overlaps its own.
    pub turns: BTreeMap<Id, Id>,
    pub written: Vec<Id>,
}

pub fn plan(project: &Project, file: Option<&PlanFile>) -> Result<Plan> {
    project.refuse_under_guard()?;
    // Taking the lock creates files, so faults are found first without it.
    draft(project, file)?;
    let _turn = Lock::wait(&project.repo.lock_file("plan"))?;
    let plan = draft(project, file)?;
    project.settle_in()?;
    for id in &plan.written {
        files::write(&project.packet_file(*id, "brief.md"), &plan.packages[id].text)?;
    }
    let fresh = plan.packages.values().filter(|package| !package.planned || plan.written.contains(&package.id()));
    project.board.save_all(fresh.map(|package| &package.record))?;
    project.board.store_parsed(plan.packages.values().map(|package| (package.id(), &*package.text, &package.brief)))?;
    Ok(plan)
}

fn draft(project: &Project, file: Option<&PlanFile>) -> Result<Plan> {
    let entries = file.map(|file| native::parse(&file.text, &file.name)).transpose()?.unwrap_or_default();
    let policy = project.policy()?;
    let mut packages = project.packages()?;
    let places = match file {
        Some(file) => merge(project, &mut packages, entries, file)?,
        None => BTreeMap::new(),
    };
    if packages.is_empty() {
        let message = format!("there are no briefs in {}/", project.config.packets_dir.0.display());
        return Err(Error::new(
            Kind::Plan,
            message,
            "write a plan as `git dual help plan` shows, then run `git dual plan plan.yaml`",
        ));
    }
    let open = || packages.values().filter(|package| !matches!(package.lane(), Lane::Done | Lane::Cancelled));
    for package in open() {
        let place = places.get(&package.id()).cloned().unwrap_or_else(|| project.brief_name(package.id()));
        plan::validate(package.id(), &package.brief, &place, &policy, &|id| packages.contains_key(&id))?;
    }
    let mut targets = BTreeSet::new();
    open()
        .filter(|package| targets.insert(&package.record.target))
        .try_for_each(|package| project.target_tip(package).map(drop))?;
    let mut uids = BTreeMap::new();
    if let Some((first, copy)) = packages.values().find_map(|p| Some((uids.insert(&p.record.uid, p.id())?, p.id()))) {
        return Err(copied_brief(&project.brief_name(copy), copy, first));
    }
    let waves = Graph::new(open().map(|p| (p.id(), p.brief.depends_on.iter().copied().collect()))).waves()?;
    let turns = plan::turns(waves.iter().flatten().map(|id| (*id, &packages[id].brief.scope)));
    Ok(Plan { packages, waves, turns, written: places.into_keys().collect() })
}

/// Adds the entries to `packages`, and returns the line that each new or updated brief came from.
fn merge(
    project: &Project,
    packages: &mut Packages,
    entries: Vec<Entry>,
    file: &PlanFile,
) -> Result<BTreeMap<Id, String>> {
    let target = project.default_target()?;
    let mut named = BTreeSet::new();
    if let Some(twice) = entries.iter().find(|entry| entry.id.is_some_and(|id| !named.insert(id))) {
        return Err(Error::new(
            Kind::Plan,
            format!("{}: this id stands twice", twice.place),
            "give each package its own",
        ));
    }
    // A number whose brief is gone may still have attempts and a branch.
    let started = project.board.records()?.into_iter().filter(|record| record.round > 0).map(|record| record.id);
    let taken: BTreeSet<_> = packages.keys().copied().chain(started).collect();
    let mut last = taken.last().copied();

    let mut by_title: BTreeMap<String, Vec<Id>> = BTreeMap::new();
    for package in packages
        .values()
        .rev()
        .filter(|package| package.record.source.as_ref().is_some_and(|s| s.file == file.identity))
    {
        by_title.entry(package.brief.title.clone()).or_default().push(package.id());
    }
    let mut places = BTreeMap::new();
    for Entry { id, place, mut brief } in entries {
        let earlier = id.or_else(|| by_title.get_mut(&brief.title)?.pop()).and_then(|id| packages.get(&id));
        let mut record = None;
        if let Some(earlier) = earlier {
            brief.uid = Some(earlier.record.uid.clone());
            let imported = earlier.record.source.as_ref().map(|source| &source.digest);
            let untouched = imported == Some(&text::digest(&earlier.text)) && earlier.lane() == Lane::Backlog;
            if imported == Some(&text::digest(brief.render())) || brief.render() == earlier.text {
                continue;
            } else if untouched && earlier.brief.title == brief.title {
                record = Some(earlier.record.clone());
            } else if id.is_some() || !matches!(earlier.lane(), Lane::Done | Lane::Cancelled) {
                let message = format!(
                    "{place}: {} already exists as \"{}\", and would be overwritten",
                    earlier.id(),
                    earlier.brief.title
                );
                let hint =
                    format!("edit {}, or give this package a new id and title", project.brief_name(earlier.id()));
                return Err(Error::new(Kind::Plan, message, hint));
            }
        }
        let mut record = match record {
            Some(record) => record,
            None => {
                let free = || {
                    std::iter::successors(Some(Id::after(last)), |id| Some(Id::after(Some(*id))))
                        .find(|id| !named.contains(id))
                };
                Record::new(id.or_else(free).unwrap_or_default(), random_uid()?, target.clone())
            }
        };
        last = last.max(Some(record.id));
        brief.uid = Some(record.uid.clone());
        let text = brief.render();
        if text.len() as u64 > plan::BRIEF_LIMIT {
            return Err(Error::new(Kind::Plan, format!("{place}: this package's brief is over 1 MiB"), "shorten it"));
        }
        let brief = Brief::parse(&text, &format!("{place}, as a brief"))?;
        record.source = Some(Source { file: file.identity.clone(), digest: text::digest(&text) });
        places.insert(record.id, place);
        packages.insert(
            record.id,
            Package { brief, text, record, planned: false, landed: None, lease: None, mishap: None },
        );
    }
    Ok(places)
}

fn random_uid() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::new(Kind::Io, format!("no random numbers: {cause}"), "try again"))?;
    Ok(text::hex(&bytes))
}
