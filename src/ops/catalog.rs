//! Reads packages. Work on one reads only those that bear on it, so its cost does not grow with the plan.

use std::collections::{BTreeMap, BTreeSet};

use super::ledger::{self, Ledger};
use super::{Context, history};
use crate::config::CONFIG_FILE;
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::plan::{BRIEF_LIMIT, Brief};
use crate::store::package::{Packages, copied_brief};
use crate::store::{Lease, Package, ParsedBriefs, Record, Stage, Standing};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;
use crate::text;

/// Reads several packages, and asks git and the board only once for what they share.
pub struct Catalog<'a> {
    context: &'a Context<'a>,
    /// The targets that have been searched.
    searched: BTreeMap<String, History>,
    leases: Option<BTreeMap<Id, Lease>>,
    ledger: Option<Ledger>,
    /// Present when it reads every package, and so reads whole tables at once.
    parsed: Option<ParsedBriefs>,
}

enum History {
    OnTheBoard,
    /// Read from the board at once; or there is no board yet, and reading never makes one.
    Here(BTreeMap<String, Standing>),
    /// A branch that was merged and deleted takes nothing back.
    Deleted {
        successor: Option<String>,
    },
}

impl Context<'_> {
    pub fn catalog(&self) -> Catalog<'_> {
        Catalog { context: self, searched: BTreeMap::new(), leases: None, ledger: None, parsed: None }
    }

    pub fn package(&self, id: Id) -> Result<Package> {
        self.catalog().find(id)?.ok_or_else(|| {
            Error::new(
                Kind::UnknownPackage,
                format!("there is no package {id}"),
                "`git dual status` lists them; `git dual plan FILE` adds some",
            )
        })
    }

    pub fn packages(&self) -> Result<Packages> {
        let mut records: BTreeMap<_, _> = self.store.records()?.into_iter().map(|record| (record.id, record)).collect();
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
        let mut catalog = Catalog { parsed: Some(self.store.parsed_briefs()?), ..self.catalog() };
        let mut packages = Packages::new();
        for id in ids {
            packages.extend(catalog.load(id, records.remove(&id))?.map(|package| (id, package)));
        }
        Ok(packages)
    }

    /// All packages, as `status` shows them.
    pub fn overview(&self) -> Result<Packages> {
        let mut packages = self.packages()?;
        self.explain_waits(&mut packages).map(|_| packages)
    }

    /// Gives a reason to those that a stopped dependency or a lease holds up, and returns them. It is never stored, so never stale.
    pub fn explain_waits(&self, packages: &mut Packages) -> Result<BTreeSet<Id>> {
        let leases = self.store.leases()?;
        let mut reasons = BTreeMap::new();
        for (id, package) in
            packages.iter().filter(|(_, package)| matches!(package.lane(), Lane::Backlog | Lane::Review))
        {
            let mut needs = package.brief.depends_on.iter().filter_map(|need| packages.get(need));
            let stopped = needs.find(|need| matches!(need.lane(), Lane::Blocked | Lane::Cancelled));
            let wants_a_lease = package.lane() == Lane::Backlog && !package.record.manual;
            let holder = leases.iter().find(|(other, lease)| {
                wants_a_lease && *other != id && !lease.has_expired() && lease.scope.overlaps(&package.brief.scope)
            });
            let by_need = stopped.map(|need| format!("{id} waits for {}, which is {}", need.id(), need.lane()));
            let by_lease =
                || holder.map(|(other, _)| format!("{id} waits for {other}, which holds a lease on its scope"));
            reasons.extend(by_need.or_else(by_lease).map(|reason| (*id, reason)));
        }
        for (id, package) in packages.iter_mut() {
            package.stall_reason = reasons.get(id).cloned().or(package.stall_reason.take());
        }
        Ok(reasons.into_keys().collect())
    }

    /// The package, the unlanded seals that overlap it, and all that these still depend on.
    pub fn related(&self, package: &Package) -> Result<Packages> {
        let mut open = vec![package.id()];
        let unlanded = self.store.unlanded(self.config.target.as_deref())?;
        open.extend(unlanded.iter().filter(|(_, scope)| scope.overlaps(&package.brief.scope)).map(|(id, _)| *id));
        self.with_dependencies(open, Some(package))
    }

    /// These packages, and all that they still depend on. `known` is not read again.
    pub fn with_dependencies(&self, mut open: Vec<Id>, known: Option<&Package>) -> Result<Packages> {
        let mut catalog = self.catalog();
        let mut packages = Packages::new();
        while let Some(id) = open.pop() {
            let found = match known.filter(|known| known.id() == id) {
                _ if packages.contains_key(&id) => None,
                Some(known) => Some(known.clone()),
                None => catalog.find(id)?,
            };
            if let Some(found) = found {
                let needs = found.brief.depends_on.iter().chain(found.record.built_on.keys());
                open.extend(needs.filter(|_| found.landed.is_none()));
                packages.insert(id, found);
            }
        }
        Ok(packages)
    }
}

impl Catalog<'_> {
    pub fn find(&mut self, id: Id) -> Result<Option<Package>> {
        self.load(id, self.context.store.record(id)?)
    }

    fn load(&mut self, id: Id, mut stored: Option<Record>) -> Result<Option<Package>> {
        let context = self.context;
        let name = context.brief_name(id);
        let file = context.home.join(&name);
        if file.is_symlink() && files::leaves_checkout(&file) {
            let message = format!("{name} is a link that leads out of the repository's files");
            return Err(Error::new(Kind::Plan, message, "put a copy of the brief in its place"));
        }
        let on_disk = files::read_text(&file, BRIEF_LIMIT, Kind::Plan)?;
        let Some(mut text) = on_disk.or_else(|| stored.as_ref()?.brief.clone()) else { return Ok(None) };
        let known = self.parsed.as_mut().and_then(|parsed| parsed.take(id, &text));
        let mut brief = known.map_or_else(|| Brief::parse(&text, &name), Ok)?;

        // Another uid means another package under an old number. Work that is under way keeps the number until it ends.
        if let Some(record) = stored.take_if(|record| brief.uid.as_ref().is_some_and(|uid| *uid != record.uid))
            && let Some(earlier) = record.brief.clone().filter(|_| !self.has_ended(&record))
        {
            context.progress.warn(&format!(
                "{name} is another package's brief; it counts once this {id} has landed or is cancelled"
            ));
            brief = Brief::parse(&earlier, &name)?;
            text = earlier;
            stored = Some(record);
        }
        let planned = stored.is_some();
        let mut record = match stored {
            Some(record) => record,
            None => self.new_record(id, &brief)?,
        };
        record.target = context.config.target.clone().unwrap_or(record.target);
        let standing = self.standing_of(&record)?;
        let landed = match &standing {
            Some(Standing::Landed(commit)) => Some(commit.clone()),
            _ => None,
        };
        if landed.is_some()
            && !planned
            && let Some(first) = context.store.holder_of(&record.uid)?
        {
            return Err(copied_brief(&name, id, first));
        }
        let was_taken_out = landed.is_none() && standing.is_some() && !record.may_land_again;
        if was_taken_out {
            cancel_as_taken_out(&mut record, standing.as_ref())?;
        }
        let is_newly_void = landed.is_none()
            && record.lane() == Lane::Done
            && record.brief.as_ref() != Some(&text)
            && record.passed_for.as_ref().is_some_and(|passed_for| *passed_for != brief.substance());
        if is_newly_void {
            // Until a command saves this, undoing the edit brings the pass back.
            record.seal = None;
            record.rounds_forgiven = record.round;
            record.move_to(Lane::Backlog, Some("its brief was edited after it passed, so that pass is void".into()))?;
        }
        let mut package = Package {
            brief,
            text,
            record,
            planned,
            landed,
            was_taken_out,
            is_newly_void,
            lease: None,
            stall_reason: None,
        };
        if package.lane().is_under_way() {
            let leases = self.leases.take().map_or_else(|| context.store.leases(), Ok)?;
            package.lease = self.leases.insert(leases).get(&id).cloned();
            package.stall_reason = self.stall_reason(&package);
        }
        Ok(Some(package))
    }

    /// For a brief that the board does not have: a new one, or one whose board was lost.
    fn new_record(&mut self, id: Id, brief: &Brief) -> Result<Record> {
        let context = self.context;
        let derived = || text::digest(format!("{id}\n{}\n{}", brief.title, brief.goal))[..32].to_owned();
        let uid = brief.uid.clone().unwrap_or_else(derived);
        let noted = self.ledger()?.get(&uid).map(|entry| entry.target.clone());
        let is_noted = noted.is_some();
        let target = noted.unwrap_or_else(|| context.default_target().unwrap_or_default());
        let tip = context.repo.branch_tip(&target)?;
        let mut record = Record::new(id, uid, target, tip);
        if !is_noted && context.kept_report_file(&record.uid, 1).exists() {
            let reason = format!(
                "its board was lost, and nothing tells where it was to land or whether it did; \
                 reopen it to land it on {}, or first set `target` in {CONFIG_FILE}",
                record.target
            );
            record.move_to(Lane::Blocked, Some(reason))?;
        }
        Ok(record)
    }

    fn ledger(&mut self) -> Result<&Ledger> {
        let ledger = self.ledger.take().map_or_else(|| ledger::read(&self.context.repo), Ok)?;
        Ok(self.ledger.insert(ledger))
    }

    /// `None` if it has never been on its target.
    fn standing_of(&mut self, record: &Record) -> Result<Option<Standing>> {
        if let Some(standing) = self.standing(&record.target, &record.uid)? {
            return Ok(Some(standing));
        }
        let has_landed =
            self.ledger()?.get(&record.uid).is_some_and(|entry| entry.has_landed && entry.target == record.target);
        if !has_landed {
            return Ok(None);
        }
        // It may have landed since the history was searched.
        self.searched.remove(&record.target);
        Ok(self.standing(&record.target, &record.uid)?.or(Some(Standing::Gone)))
    }

    fn stall_reason(&self, package: &Package) -> Option<String> {
        let id = package.id();
        let record = &package.record;
        // The record may have been read just before its writer finished.
        let is_as_read = || {
            self.context.store.record(id).is_ok_and(|now| {
                now.is_some_and(|now| {
                    now.stage == record.stage && now.reason == record.reason && now.lane() == record.lane()
                })
            })
        };
        if self.context.is_busy(id) {
            None
        } else if package.worktree().is_some_and(|path| !path.is_dir()) {
            Some("its worktree has gone; it goes on from its last attempt".into())
        } else if package.lane() == Lane::Doing
            && record.stage == Stage::Working
            && !record.manual
            && record.reason.is_none()
            && is_as_read()
        {
            Some("interrupted: its runner has gone, and its work is kept; `git dual run` resumes it".into())
        } else {
            let expired = package.lease.as_ref().filter(|lease| lease.has_expired() && record.reason.is_none());
            expired.map(|_| format!("its lease has expired; `git dual renew {id}` extends it"))
        }
    }

    fn has_ended(&mut self, record: &Record) -> bool {
        record.lane() == Lane::Cancelled
            || (record.lane() == Lane::Done && record.seal.is_none())
            || self.standing_of(record).is_ok_and(|standing| match standing {
                Some(Standing::Landed(_)) => true,
                Some(_) => !record.may_land_again,
                None => false,
            })
    }

    /// What the history of `target` says of this uid.
    fn standing(&mut self, target: &str, uid: &str) -> Result<Option<Standing>> {
        if !self.searched.contains_key(target) {
            let history = match self.search(target)? {
                History::OnTheBoard if self.parsed.is_some() => History::Here(self.context.store.standings(target)?),
                history => history,
            };
            self.searched.insert(target.to_owned(), history);
        }
        let stored = || self.context.store.standing(target, uid);
        match &self.searched[target] {
            History::Here(found) => Ok(found.get(uid).cloned()),
            History::OnTheBoard | History::Deleted { successor: None } => stored(),
            History::Deleted { successor: Some(branch) } => {
                let stored = stored()?;
                let branch = branch.clone();
                Ok(self.standing(&branch, uid)?.or(stored))
            }
        }
    }

    /// Searches only the commits since the last search, unless the branch was rewound.
    fn search(&self, target: &str) -> Result<History> {
        let repo = &self.context.repo;
        let store = &self.context.store;
        loop {
            // In this order, a tip that is behind the search is a rewind, and not someone else's newer search.
            let searched = store.searched_tip(target)?;
            let Some(tip) = repo.branch_tip(target)? else {
                let successor = self.context.default_target().ok().filter(|current| current != target);
                return Ok(History::Deleted { successor });
            };
            if searched.as_ref() == Some(&tip) {
                return Ok(History::OnTheBoard);
            }
            let since = searched.as_ref().filter(|old| repo.is_ancestor(old, &tip).unwrap_or(false));
            let search = history::search(repo, since, &tip)?;
            if !store.exists() {
                return Ok(History::Here(search.found));
            }
            if store.store_search(target, searched.as_ref(), search.is_whole, &tip, &search.found)? {
                return Ok(History::OnTheBoard);
            }
        }
    }
}

/// Taking a landing out is the user's decision, and only their `reopen` undoes it.
fn cancel_as_taken_out(record: &mut Record, standing: Option<&Standing>) -> Result<()> {
    let how = match standing {
        Some(Standing::Reverted(commit)) => format!("reverted by {}", commit.short()),
        _ => "taken out by a reset, a rebase or an amend".to_owned(),
    };
    let reason =
        format!("it landed on {} and was {how}; `git dual reopen {}` brings it back", record.target, record.id);
    if record.seal.take().is_some() {
        record.stage = Stage::Finished;
    }
    if record.lane() == Lane::Cancelled {
        record.reason = Some(reason);
        return Ok(());
    }
    record.move_to(Lane::Cancelled, Some(reason))
}
