//! A package is its brief, its record on the board, and whether git history says that it has landed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::Project;
use crate::board::{Lane, Place, Record};
use crate::error::{Error, Kind, Result};
use crate::files::{self, Lock};
use crate::plan::{self, BRIEF_LIMIT, Brief, Graph, Id};
use crate::repo::Oid;
use crate::settings::{CONFIG_FILE, Policy};
use crate::text;

pub const UID_TRAILER: &str = "Work-Package-Id";

#[derive(Debug, Clone)]
pub struct Package {
    pub brief: Brief,
    /// The brief's file as it was read.
    pub text: String,
    pub record: Record,
    /// Whether `plan` or `handoff` has seen it in this clone.
    pub planned: bool,
    pub landed: Option<Oid>,
}

pub type Packages = BTreeMap<Id, Package>;

impl Package {
    pub fn id(&self) -> Id {
        self.record.id
    }

    /// History outranks the board: what has landed is done, in any clone.
    pub fn lane(&self) -> Lane {
        if self.landed.is_some() { Lane::Done } else { self.record.lane() }
    }

    pub fn worktree(&self) -> Option<&PathBuf> {
        match &self.record.place {
            Some(Place::Worktree(path)) => Some(path),
            _ => None,
        }
    }

    pub fn awaits_landing(&self) -> bool {
        self.landed.is_none() && self.record.seal.is_some()
    }

    /// The command that moves it on.
    pub fn next_command(&self) -> Option<String> {
        let verb = match self.lane() {
            Lane::Doing if self.record.manual => "verify",
            Lane::Backlog | Lane::Doing => "handoff",
            Lane::Review => "verify",
            Lane::Done if self.awaits_landing() => "land",
            Lane::Blocked => return Some(format!("git dual reopen {} --why \"…\"", self.id())),
            Lane::Done | Lane::Cancelled => return None,
        };
        Some(format!("git dual {verb} {}", self.id()))
    }

    pub fn wrong_lane(&self, action: &str) -> Error {
        let id = self.id();
        let state = match (self.lane(), &self.record.reason) {
            _ if self.landed.is_some() => "has landed".to_owned(),
            (Lane::Blocked, Some(reason)) => format!("is blocked ({reason})"),
            (Lane::Backlog, _) => "is in the backlog".to_owned(),
            (lane @ (Lane::Doing | Lane::Review), _) => format!("is in {lane}"),
            (lane, _) => format!("is {lane}"),
        };
        let verb = if self.lane() == Lane::Cancelled { "reopen" } else { "show" };
        let next = self.next_command().unwrap_or_else(|| format!("git dual {verb} {id}"));
        Error::new(Kind::WrongLane, format!("cannot {action} {id}: it {state}"), format!("run `{next}`"))
    }
}

pub fn copied_brief(name: &str, copy: Id, first: Id) -> Error {
    Error::new(
        Kind::Plan,
        format!("{name}: {copy} has the same uid as {first}"),
        "remove the `uid` line from the brief that is a copy",
    )
}

/// Dependencies from the briefs, and from the seals that a package was in fact built on.
pub fn graph(packages: &Packages) -> Graph {
    let needs = |package: &Package| {
        let built_on =
            package.record.built_on.keys().filter(|id| packages.get(id).is_some_and(|p| p.lane() != Lane::Cancelled));
        let open = package.landed.is_none();
        package.brief.depends_on.iter().chain(built_on).copied().filter(|_| open).collect()
    };
    Graph::new(packages.iter().map(|(id, package)| (*id, needs(package))))
}

impl Project<'_> {
    pub fn packet_file(&self, id: Id, name: &str) -> PathBuf {
        self.home.join(&self.config.packets_dir.0).join(id.to_string()).join(name)
    }

    pub fn report_file(&self, record: &Record) -> PathBuf {
        self.packet_file(record.id, &format!("handoff-{}.md", record.round))
    }

    /// The brief's path as messages name it.
    pub fn brief_name(&self, id: Id) -> String {
        format!("{}/{id}/brief.md", self.config.packets_dir.0.display())
    }

    /// A new file for a command's output.
    pub fn log_file(&self, owner: &str, name: &str) -> PathBuf {
        let name: String = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(40).collect();
        let folder = self.repo.state_dir().join("logs").join(owner);
        folder.join(format!("{:03}-{name}.log", files::children(&folder).len() + 1))
    }

    pub fn package(&self, id: Id) -> Result<Package> {
        self.load(id, self.board.record(id)?, &mut BTreeMap::new())?.ok_or_else(|| {
            Error::new(
                Kind::UnknownPackage,
                format!("there is no package {id}"),
                "`git dual status` lists them; `git dual plan FILE` adds some",
            )
        })
    }

    pub fn packages(&self) -> Result<Packages> {
        let mut records: BTreeMap<_, _> = self.board.records()?.into_iter().map(|record| (record.id, record)).collect();
        let mut ids: BTreeSet<Id> = records.keys().copied().collect();
        for folder in files::children(&self.home.join(&self.config.packets_dir.0)) {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            match name.parse::<Id>().ok().filter(|id| id.to_string() == name) {
                Some(id) => drop(ids.insert(id)),
                None if folder.join("brief.md").exists() => {
                    let message = format!("{} holds a brief, but its name is not a package id", folder.display());
                    return Err(Error::new(Kind::Plan, message, "rename it to WP- and a number, such as WP-3"));
                }
                None => {}
            }
        }
        let mut landed = BTreeMap::new();
        let mut packages = Packages::new();
        for id in ids {
            packages.extend(self.load(id, records.remove(&id), &mut landed)?.map(|package| (id, package)));
        }
        Ok(packages)
    }

    /// Takes the package's lock, and reads it as it is under that lock.
    pub fn hold(&self, id: Id) -> Result<(Package, Lock)> {
        self.refuse_under_guard()?;
        self.package(id)?;
        let lock = Lock::try_take(&self.repo.lock_file(&id.to_string()))?.ok_or_else(|| {
            Error::new(
                Kind::Busy,
                format!("another git dual is working on {id}"),
                "wait for it, or stop it with Ctrl-C",
            )
        })?;
        Ok((self.package(id)?, lock))
    }

    pub fn validate(&self, package: &Package, policy: &Policy) -> Result<()> {
        let exists = |id| self.package(id).is_ok();
        plan::validate(package.id(), &package.brief, &self.brief_name(package.id()), policy, &exists)
    }

    /// Saves the record, with a line for the package's history.
    pub fn record(&self, package: &Package, what_happened: &str) -> Result<()> {
        self.board.save(&package.record)?;
        self.board.tell(&package.record.uid, what_happened, None)
    }

    pub fn target_tip(&self, package: &Package) -> Result<Oid> {
        let target = if package.record.target.is_empty() { &self.default_target()? } else { &package.record.target };
        self.repo.branch_tip(target)?.ok_or_else(|| {
            let message = format!("{} is to land on the branch {target}, which does not exist", package.id());
            Error::new(Kind::Waiting, message, format!("create it, or set `target` in {CONFIG_FILE}"))
        })
    }

    /// `landed` remembers each target's uids between calls.
    fn load(
        &self,
        id: Id,
        stored: Option<Record>,
        landed: &mut BTreeMap<String, BTreeMap<String, Oid>>,
    ) -> Result<Option<Package>> {
        let name = self.brief_name(id);
        let on_disk = files::read_text(&self.home.join(&name), BRIEF_LIMIT, Kind::Plan)?;
        let Some(mut text) = on_disk.or_else(|| stored.as_ref()?.brief.clone()) else { return Ok(None) };
        let mut brief = Brief::parse(&text, &name)?;

        // Another uid means another package under an old number. Work that is under way keeps the number until it ends.
        let mut stored = stored;
        if let Some(record) = stored.take_if(|record| brief.uid.as_ref().is_some_and(|uid| *uid != record.uid))
            && let Some(earlier) = record.brief.clone().filter(|_| !self.has_ended(&record))
        {
            self.progress.warn(&format!(
                "{name} is another package's brief; it counts once this {id} has landed or is cancelled"
            ));
            (brief, text, stored) = (Brief::parse(&earlier, &name)?, earlier, Some(record));
        }
        let planned = stored.is_some();
        let mut record = stored.unwrap_or_else(|| {
            let derived = || text::digest(format!("{id}\n{}\n{}", brief.title, brief.goal))[..32].to_owned();
            Record::new(id, brief.uid.clone().unwrap_or_else(derived), self.default_target().unwrap_or_default())
        });
        record.target = self.config.target.clone().unwrap_or(record.target);
        if !landed.contains_key(&record.target) {
            landed.insert(record.target.clone(), self.landed_on(&record.target)?);
        }
        let landed = landed[&record.target].get(&record.uid).cloned();
        if landed.is_some()
            && !planned
            && let Some(first) = self.board.records()?.iter().find(|other| other.uid == record.uid)
        {
            return Err(copied_brief(&name, id, first.id));
        }
        Ok(Some(Package { brief, text, record, planned, landed }))
    }

    fn has_ended(&self, record: &Record) -> bool {
        record.lane() == Lane::Cancelled
            || (record.lane() == Lane::Done && record.seal.is_none())
            || self.landed_on(&record.target).is_ok_and(|landed| landed.contains_key(&record.uid))
    }

    /// Searches only the commits since the last search, unless the branch was rewound.
    fn landed_on(&self, target: &str) -> Result<BTreeMap<String, Oid>> {
        let (searched, mut found) = self.board.landed(target)?;
        // A branch that was merged and deleted takes nothing back.
        let Some(tip) = self.repo.branch_tip(target)? else {
            let current = self.default_target().ok().filter(|current| current != target);
            found.extend(current.map(|current| self.landed_on(&current)).transpose()?.unwrap_or_default());
            return Ok(found);
        };
        if searched.as_ref() != Some(&tip) {
            let since = searched.filter(|old| self.repo.is_ancestor(old, &tip).unwrap_or(false));
            found.retain(|_, _| since.is_some());
            found.extend(self.repo.trailers(UID_TRAILER, since.as_ref(), &tip)?);
            self.board.remember_landed(target, &tip, &found)?;
        }
        Ok(found)
    }
}
