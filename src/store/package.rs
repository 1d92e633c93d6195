//! A package is its brief, its record on the board, and whether git history says that it has landed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Lease, Place, Record};
use crate::config::{CONFIG_FILE, Policy};
use crate::lifecycle::Lane;
use crate::model::{CommitId, Id, Rule};
use crate::ops::Context;
use crate::plan::{Brief, Graph};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::files;

pub const ID_TRAILER: &str = "Work-Package";
pub const TREE_TRAILER: &str = "Verified-Tree";
pub const UID_TRAILER: &str = "Work-Package-Id";
/// How the reason begins when an agent has stopped its package.
pub const NEEDS_YOU: &str = "the agent needs you";

#[derive(Debug, Clone)]
pub struct Package {
    pub brief: Brief,
    /// The brief's file as it was read.
    pub text: String,
    pub record: Record,
    /// Whether `plan` or `handoff` has seen it in this clone.
    pub planned: bool,
    pub landed: Option<CommitId>,
    /// It had landed, and the user has reverted it or rewritten the history without it.
    pub was_taken_out: bool,
    /// An edit of its brief has voided its pass, and the board does not say so yet.
    pub is_newly_void: bool,
    pub lease: Option<Lease>,
    /// What holds it up that no command has recorded, such as a kill or another package.
    pub stall_reason: Option<String>,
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

    /// Why it is where it is, if that needs saying.
    pub fn reason(&self) -> Option<&String> {
        if self.landed.is_some() { None } else { self.stall_reason.as_ref().or(self.record.reason.as_ref()) }
    }

    /// Whether a person has its files, and no agent should get them unasked.
    pub fn is_with_a_person(&self) -> bool {
        self.record.manual && matches!(self.lane(), Lane::Backlog | Lane::Doing)
    }

    pub fn waits_for_an_answer(&self) -> bool {
        self.lane() == Lane::Blocked && self.record.reason.as_ref().is_some_and(|reason| reason.starts_with(NEEDS_YOU))
    }

    /// What the agent or the planner has asked, and the user has yet to answer.
    pub fn questions(&self) -> Vec<&String> {
        let asks = self.record.asks.iter().filter(|_| !matches!(self.lane(), Lane::Done | Lane::Cancelled));
        let is_open = |ask: &&String| !self.brief.allow.iter().any(|rule| **ask == waiver_request(rule));
        self.record.questions.iter().filter(|_| self.lane() != Lane::Cancelled).chain(asks.filter(is_open)).collect()
    }

    /// Whether the agent has yet to hear what the brief now says in prose.
    pub fn has_unheard_edit(&self) -> bool {
        let heard =
            self.record.brief.as_ref().filter(|text| **text != self.text).and_then(|text| Brief::parse(text, "").ok());
        heard.is_some_and(|heard| heard.prose_digest() != self.brief.prose_digest())
    }

    pub fn awaits_landing(&self) -> bool {
        self.landed.is_none() && self.record.seal.is_some()
    }

    /// The command that moves it on.
    pub fn next_command(&self) -> Option<String> {
        let verb = match self.lane() {
            _ if self.is_with_a_person() => "verify",
            Lane::Backlog | Lane::Doing => "handoff",
            Lane::Review => "verify",
            Lane::Done if self.awaits_landing() => "land",
            Lane::Blocked if self.waits_for_an_answer() => return Some(format!("git dual answer {} \"…\"", self.id())),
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

/// Boards store this sentence, and a request is known by it.
pub fn waiver_request(rule: &Rule) -> String {
    format!("the planner asks to waive {rule}; to agree, add it to `allow` in the brief")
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
        // One that it only overlapped holds it up no longer than that one is making headway.
        let goes_on =
            |id: &&Id| packages.get(id).is_some_and(|other| !matches!(other.lane(), Lane::Blocked | Lane::Cancelled));
        let built_on = package.record.built_on.keys().filter(goes_on);
        let open = package.landed.is_none();
        package.brief.depends_on.iter().chain(built_on).copied().filter(|_| open).collect()
    };
    Graph::new(packages.iter().map(|(id, package)| (*id, needs(package))))
}

impl Context<'_> {
    pub fn packet_file(&self, id: Id, name: &str) -> PathBuf {
        self.home.join(&self.config.packets_dir.0).join(id.to_string()).join(name)
    }

    pub fn report_file(&self, record: &Record) -> PathBuf {
        self.packet_file(record.id, &format!("handoff-{}.md", record.round))
    }

    pub fn kept_report_file(&self, uid: &str, round: u32) -> PathBuf {
        self.repo.state_dir().join("reports").join(format!("{uid}-{round}.md"))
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

    pub fn validate(&self, package: &Package, policy: &Policy) -> Result<()> {
        crate::ops::workers::refuse_escapes(self, package)?;
        let exists = |id| self.package(id).is_ok();
        crate::verify::validate(package.id(), &package.brief, &self.brief_name(package.id()), policy, &exists)
    }

    /// Saves the record, with a line for the package's history.
    pub fn record(&self, package: &Package, what_happened: &str) -> Result<()> {
        self.store.save(&package.record)?;
        self.store.log_event(&package.record.uid, what_happened, None)
    }

    pub fn target_tip(&self, package: &Package) -> Result<CommitId> {
        let target = if package.record.target.is_empty() { &self.default_target()? } else { &package.record.target };
        self.repo.branch_tip(target)?.ok_or_else(|| {
            let message = format!("{} is to land on the branch {target}, which does not exist", package.id());
            Error::new(Kind::Waiting, message, format!("create it, or set `target` in {CONFIG_FILE}"))
        })
    }
}
