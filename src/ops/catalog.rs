//! Reads packages. Work on one reads only those that bear on it, so its cost does not grow with the plan.

use std::collections::{BTreeMap, BTreeSet};

use super::ledger::{self, Ledger, LedgerEntry};
use super::transition::observe;
use super::{Context, history, waits};
use crate::git::mirror_ref;
use crate::lifecycle::{Event, State, TakenOut};
use crate::model::{Allowance, CommitId, Id, Rule};
use crate::plan::{BRIEF_LIMIT, Brief};
use crate::seal::UID_TRAILER;
use crate::store::package::{Packages, copied_brief};
use crate::store::{Lease, Package, ParsedBriefs, Record, SearchStored, Standing};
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

/// The package, the unlanded seals that overlap it, and all that these still depend on.
pub fn related(context: &Context, package: &Package) -> Result<Packages> {
    let mut open = vec![package.id()];
    let unlanded = context.store.unlanded(context.config.target.as_deref())?;
    open.extend(package.record.work.conflicts_with.keys());
    open.extend(unlanded.iter().filter(|(_, scope)| scope.overlaps(&package.brief.scope)).map(|(id, _)| *id));
    with_dependencies(context, open, Some(package))
}

/// The packages whose work is in the commits after `since` up to `tip`. A commit's own number is its author's.
pub fn landed_between(context: &Context, since: &CommitId, tip: &CommitId) -> Result<Vec<Id>> {
    last_landed_between(context, since, tip, usize::MAX)
}

/// As [`landed_between`], in the last `most` commits that land any.
pub fn last_landed_between(context: &Context, since: &CommitId, tip: &CommitId, most: usize) -> Result<Vec<Id>> {
    let mut ids = Vec::new();
    let mut unplanned = BTreeSet::new();
    for (uid, _) in context.repo.last_trailers(UID_TRAILER, Some(since), tip, most)? {
        match context.store.holder_of(&uid)? {
            Some(id) => ids.push(id),
            None => {
                unplanned.insert(uid);
            }
        }
    }
    if !unplanned.is_empty() {
        let mut catalog = Catalog::new(context);
        let known = context.store.lanes()?;
        for id in context.workspace().folders()?.ids().filter(|id| !known.contains_key(id)) {
            // A teammate's broken brief is not this package's trouble.
            if catalog.find(id).is_ok_and(|found| found.is_some_and(|other| unplanned.contains(&other.record.uid))) {
                ids.push(id);
            }
        }
    }
    Ok(ids)
}

/// These packages, and all that they still depend on. `known` is not read again.
pub fn with_dependencies(context: &Context, mut open: Vec<Id>, known: Option<&Package>) -> Result<Packages> {
    let mut catalog = Catalog::new(context);
    let mut packages = Packages::new();
    while let Some(id) = open.pop() {
        let found = match known.filter(|known| known.id() == id) {
            _ if packages.contains_key(&id) => None,
            Some(known) => Some(known.clone()),
            None => catalog.find(id)?,
        };
        if let Some(found) = found {
            let needs = found.brief.depends_on.iter().chain(found.record.work.built_on.keys());
            open.extend(needs.filter(|_| found.landed().is_none()));
            packages.insert(id, found);
        }
    }
    Ok(packages)
}

impl<'a> Catalog<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self { context, searched: BTreeMap::new(), leases: None, ledger: None, parsed: None }
    }

    pub fn all(mut self) -> Result<Packages> {
        let mut records: BTreeMap<_, _> =
            self.context.store.records()?.into_iter().map(|record| (record.id, record)).collect();
        let mut ids: BTreeSet<Id> = records.keys().copied().collect();
        let folders = self.context.workspace().folders()?;
        if let Some(folder) = folders.misnamed.iter().min() {
            let message = format!("{} holds a brief, but its name is not a package id", folder.display());
            return Err(Error::new(Kind::Plan, message, "rename it to WP- and a number, such as WP-3"));
        }
        ids.extend(folders.ids());
        self.parsed = Some(self.context.store.parsed_briefs()?);
        let mut packages = Packages::new();
        for id in ids {
            packages.extend(self.load(id, records.remove(&id))?.map(|package| (id, package)));
        }
        Ok(packages)
    }

    pub fn get(&mut self, id: Id) -> Result<Package> {
        self.find(id)?.ok_or_else(|| {
            Error::new(
                Kind::UnknownPackage,
                format!("there is no package {id}"),
                "`git dual status` lists them; `git dual plan FILE` adds some",
            )
        })
    }

    pub fn find(&mut self, id: Id) -> Result<Option<Package>> {
        self.load(id, self.context.store.record(id)?)
    }

    fn load(&mut self, id: Id, mut stored: Option<Record>) -> Result<Option<Package>> {
        let context = self.context;
        let folders = context.workspace().folders()?;
        let name = context.workspace().brief_name(id);
        let file = context.home.join(&name);
        if file.is_symlink() && files::leaves_checkout(&file) {
            let message = format!("{name} is a link that leads out of the repository's files");
            return Err(Error::new(Kind::Plan, message, "put a copy of the brief in its place"));
        }
        let on_disk = files::read_text(&file, BRIEF_LIMIT, Kind::Plan)?;
        let (localised, mut unresolved) = on_disk.as_ref().map(|file| folders.localise(id, file)).unzip();
        let mut file_text = on_disk.filter(|file| Some(file) != localised.as_ref());
        let Some(mut text) = localised.or_else(|| stored.as_ref()?.brief.clone()) else { return Ok(None) };
        let known = self.parsed.as_mut().and_then(|parsed| parsed.take(id, &text));
        let mut brief = known.map_or_else(|| Brief::parse(&text, &name), Ok)?;

        // Another uid means another package under an old number. Work that is under way keeps the number until it ends.
        if let Some(record) = stored.take_if(|record| brief.uid.as_ref().is_some_and(|uid| *uid != record.uid))
            && let Some(earlier) = record.brief.clone().filter(|_| !self.has_ended(&record))
        {
            context.progress.warn(&format!(
                "{name} is another package's brief, and is ignored until this {id} has landed or is cancelled"
            ));
            brief = Brief::parse(&earlier, &name)?;
            text = earlier;
            file_text = None;
            unresolved = None;
            stored = Some(record);
        }
        let stored_lane = stored.as_ref().map(|record| record.life.lane());
        let mut record = match stored {
            Some(record) => record,
            None => self.new_record(id, &brief)?,
        };
        record.target = context.config.target.clone().unwrap_or(record.target);
        let mut package =
            Package { stored_lane, file_text, unresolved: unresolved.flatten(), ..Package::new(brief, text, record) };
        if package.record.life.round() > 0 {
            package.submission = context.store.submission(&package.record.uid)?;
        }
        self.observe_history(&mut package)?;
        if package.landed().is_some()
            && stored_lane.is_none()
            && let Some(first) = context.store.holder_of(&package.record.uid)?
        {
            return Err(copied_brief(&name, id, first));
        }
        observe_brief(&mut package);
        if package.lane().is_under_way() {
            let leases = self.leases.take().map_or_else(|| context.store.leases(), Ok)?;
            package.lease = self.leases.insert(leases).get(&id).cloned();
        }
        package.stall_reason = waits::stall_reason(context, &package);
        Ok(Some(package))
    }

    /// History outranks the board. Taking a landing out is the user's decision, and only their `reopen` undoes it.
    fn observe_history(&mut self, package: &mut Package) -> Result<()> {
        let record = &mut package.record;
        record.life = std::mem::take(&mut record.life).before_landing();
        let standing = match self.standing_of(record)? {
            Some(found) => self.if_credible(found, record, &package.brief)?,
            None => None,
        };
        match standing {
            Some(Standing::Landed(commit)) => observe(record, Event::Landed { commit }),
            Some(standing) => {
                let how = taken_out(standing);
                package.was_taken_out = !record.life.was_reopened_after(&how);
                if package.was_taken_out {
                    observe(record, Event::TakenOut(how));
                }
            }
            None => {}
        }
        if let Some(History::Deleted { successor }) = self.searched.get(&record.target)
            && !record.target.is_empty()
        {
            package.substitute_target.clone_from(successor);
        }
        Ok(())
    }

    /// A search knows no briefs, so it takes a stranger's receipt at its word. A landing that was noted stays, whatever
    /// becomes of the brief's scope.
    fn if_credible(&mut self, found: Standing, record: &Record, brief: &Brief) -> Result<Option<Standing>> {
        let is_noted = |entry: &LedgerEntry| entry.has_landed || !entry.merged_in.is_empty();
        let was_sealed_here = record.work.sealed_brief_digest.is_some();
        let may_leave_its_scope = brief.grants(&Allowance::anywhere(Rule::OUT_OF_SCOPE));
        if was_sealed_here || may_leave_its_scope || self.ledger()?.get(&record.uid).is_some_and(is_noted) {
            return Ok(Some(found));
        }
        history::Unsealed { uid: &record.uid, scope: &brief.scope }.checked(&self.context.repo, found, &record.target)
    }

    /// For a brief that the board does not have: a new one, or one whose board was lost.
    fn new_record(&mut self, id: Id, brief: &Brief) -> Result<Record> {
        let context = self.context;
        let folder = context.workspace().folders()?.name_of(id);
        let derived = || text::digest(format!("{folder}\n{}\n{}", brief.title, brief.goal))[..32].to_owned();
        let uid = brief.uid.clone().unwrap_or_else(derived);
        let noted = self.ledger()?.get(&uid).map(|entry| entry.target.clone());
        let is_noted = noted.is_some();
        let target = noted.unwrap_or_else(|| context.default_target().unwrap_or_default());
        let tip = context.repo.branch_tip(&target)?;
        let mut record = Record::new(id, uid, target, tip);
        if !is_noted && context.workspace().kept_report_file(&record.uid, 1).exists() {
            observe(&mut record, Event::BoardLost);
        }
        Ok(record)
    }

    fn ledger(&mut self) -> Result<&Ledger> {
        let ledger = self.ledger.take().map_or_else(|| ledger::read(&self.context.repo), Ok)?;
        Ok(self.ledger.insert(ledger))
    }

    /// `None` if it has never been on its target.
    fn standing_of(&mut self, record: &Record) -> Result<Option<Standing>> {
        if let Some(standing) = self.standing_anywhere(record)? {
            return Ok(Some(standing));
        }
        let has_landed =
            self.ledger()?.get(&record.uid).is_some_and(|entry| entry.has_landed && entry.target == record.target);
        if !has_landed {
            return Ok(None);
        }
        // It may have landed since the history was searched.
        self.searched.remove(&record.target);
        self.searched.remove(&mirror_ref(&record.target));
        Ok(self.standing_anywhere(record)?.or(Some(Standing::Gone)))
    }

    /// The local branch cannot always follow the remote's, and a package that was merged there has landed all the same.
    fn standing_anywhere(&mut self, record: &Record) -> Result<Option<Standing>> {
        let here = self.standing(&record.target, &record.uid)?;
        let may_be_elsewhere = matches!(here, None | Some(Standing::Gone)) && record.life.round() > 0;
        if !may_be_elsewhere || self.context.repo.mirrored_tip(&record.target)?.is_none() {
            return Ok(here);
        }
        Ok(self.standing(&mirror_ref(&record.target), &record.uid)?.or(here))
    }

    fn has_ended(&mut self, record: &Record) -> bool {
        matches!(record.life.state(), State::Cancelled { .. } | State::Reported)
            || self.standing_of(record).is_ok_and(|standing| match standing {
                Some(Standing::Landed(_)) => true,
                Some(standing) => !record.life.was_reopened_after(&taken_out(standing)),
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

    /// Searches only the commits since the last search, unless the branch was rewound. `target` may be a full ref.
    fn search(&self, target: &str) -> Result<History> {
        let repo = &self.context.repo;
        let store = &self.context.store;
        loop {
            // In this order, a tip that is behind the search is a rewind, and not someone else's newer search.
            let searched = store.searched_tip(target)?;
            let tip = if target.starts_with("refs/") { repo.ref_target(target)? } else { repo.branch_tip(target)? };
            let Some(tip) = tip else {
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
            match store.store_search(target, searched.as_ref(), &tip, &search)? {
                SearchStored::Yes => return Ok(History::OnTheBoard),
                SearchStored::NotNow => return store.standings_after(target, search).map(History::Here),
                SearchStored::Outdated => {}
            }
        }
    }
}

/// Until a command saves this, undoing the edit brings the pass back.
fn observe_brief(package: &mut Package) {
    let record = &mut package.record;
    package.is_newly_void = matches!(record.life.state(), State::Sealed { .. } | State::Reported)
        && record.brief.as_ref() != Some(&package.text)
        && record.work.sealed_brief_digest.as_ref().is_some_and(|digest| *digest != package.brief.content_digest());
    if package.is_newly_void {
        observe(record, Event::BriefEdited);
    }
}

fn taken_out(standing: Standing) -> TakenOut {
    match standing {
        Standing::Reverted(commit) => TakenOut { reverted_by: Some(commit) },
        _ => TakenOut { reverted_by: None },
    }
}
