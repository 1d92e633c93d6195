//! The stored state of one package. It is kept as JSON, so a new field needs a default and an old name must stay.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::guard::Watch;
use crate::lifecycle::Lane;
use crate::model::{
    Change, CommitId, Finding, GuardLevel, Id, PolicyFingerprint, ReviewRole, Seal, Session, TreeId, Usage, Waiver,
};
use crate::sys::error::{Error, Kind, Result};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: Id,
    pub uid: String,
    lane: Lane,
    /// Why it is blocked, or why its last step stopped.
    pub reason: Option<String>,
    pub target: String,
    /// The target's tip when it was planned.
    pub planned_on: Option<CommitId>,
    /// The user took its landing out of the target, and has reopened it since.
    pub may_land_again: bool,
    pub source: Option<Source>,
    /// The brief as last handed off, for when its file has gone.
    pub brief: Option<String>,

    /// From 1; 0 before the first handoff.
    pub round: u32,
    /// Rounds before the last `reopen`, which do not count against `max_corrections`.
    pub rounds_forgiven: u32,
    pub stage: Stage,
    pub place: Option<Place>,
    pub manual: bool,
    pub base: Option<CommitId>,
    /// The seals of other packages that `base` holds and the target did not.
    pub built_on: BTreeMap<Id, CommitId>,
    /// Landed packages whose checks it must pass too, since a landing has moved it onto their work.
    pub inherited: BTreeSet<Id>,
    pub attempt: Option<Attempt>,
    pub seal: Option<Seal>,

    /// The substance of the brief that it last passed for.
    pub passed_for: Option<String>,
    /// The prose of the brief that its workers were drafted from, as a digest.
    pub split_for: Option<String>,
    pub review: Option<Review>,
    pub pin: Option<PolicyFingerprint>,
    /// The state of the repository when the round began, until it has been compared.
    pub watch: Option<Watch>,
    /// What the watch found in this round.
    pub noticed: Vec<Finding>,
    pub setup_wrote: Vec<Change>,
    /// The files and folders that the set-up made and that git ignores.
    pub setup_made: Vec<String>,
    /// The worker's new source files that git ignores.
    pub hidden_sources: Vec<Change>,
    /// Changes that the gates make on the base too, and that are therefore not the agent's.
    pub tooling: Vec<Change>,
    /// Gates that failed on the base at the first handoff.
    pub failing_on_base: Vec<String>,
    pub findings: Vec<Finding>,
    /// The round and tree of the last failed verification.
    pub last_failure: Option<(u32, TreeId)>,
    /// The number of the correction packet that the current or the next round answers.
    pub correction: Option<u32>,
    pub feedback: Option<String>,
    /// The open questions of the last report.
    pub questions: Vec<String>,
    /// The words in which the last report with an outcome said that the work is not done.
    pub admission: Option<String>,
    /// What its drafted plan asked for, and the user has not granted.
    pub asks: Vec<String>,
    pub accepted: Vec<Waiver>,

    /// The agent or person who last took its lease.
    pub owner: String,
    pub agent: Option<String>,
    /// Its agent came from the configured list, so the next one there may take over.
    pub may_relay: bool,
    /// The agents that got stuck on it since the last `reopen`.
    pub gave_up: Vec<String>,
    pub session: Option<Session>,
    /// The weakest guard that any round ran under.
    pub guard: Option<GuardLevel>,
    /// Whether any round was given to a person.
    pub ever_manual: bool,
    pub usage: Usage,
}

/// Where the current round stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Begun and not finished. Another handoff goes on with the same round.
    Working,
    Finished,
    /// The next handoff begins a new round.
    #[default]
    Due,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Worktree(PathBuf),
    InPlace(InPlace),
}

/// The home checkout, as it was last looked at.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InPlace {
    pub seen: TreeId,
    /// The user's ignored files, which stay theirs even if the work stops ignoring them.
    pub ignored: Vec<String>,
    /// Whether the package's worker is at work there.
    pub open: bool,
    /// The name of the copy of the user's ignored files, while it is open.
    #[serde(default)]
    pub backup: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub commit: CommitId,
    pub tree: TreeId,
    pub base: CommitId,
}

/// What a reviewer said of one tree, for one brief.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Review {
    pub by: String,
    pub is_person: bool,
    pub roles: Vec<ReviewRole>,
    pub tree: TreeId,
    pub brief: String,
    pub findings: Vec<Finding>,
}

/// The plan file that a brief came from, and a digest of what was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub file: String,
    pub digest: String,
}

impl Record {
    pub fn new(id: Id, uid: String, target: String, planned_on: Option<CommitId>) -> Self {
        Self { id, uid, target, planned_on, ..Self::default() }
    }

    pub fn lane(&self) -> Lane {
        self.lane
    }

    /// The only way to change the lane.
    pub fn move_to(&mut self, next: Lane, reason: Option<String>) -> Result<()> {
        if !self.lane.may_become(next) {
            let message = format!("{} is in {}, and cannot move to {next}", self.id, self.lane);
            return Err(Error::new(Kind::WrongLane, message, format!("run `git dual show {}`", self.id)));
        }
        self.lane = next;
        self.reason = reason;
        Ok(())
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.place, Some(Place::InPlace(_)))
    }
}

impl Review {
    pub fn rejects(&self) -> bool {
        self.findings.iter().any(Finding::blocks)
    }

    pub fn verdict(&self) -> &'static str {
        if self.rejects() { "rejected" } else { "approved" }
    }
}
