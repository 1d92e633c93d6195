//! What is stored of one package. It is kept as JSON, so a new field needs a default, and a new name a migration.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Race, Trial};
use crate::forge::Comment;
use crate::guard::Watch;
use crate::lifecycle::Life;
use crate::model::{
    Allowance, Change, CommitId, Examination, Finding, GuardLevel, Id, PolicyFingerprint, ReviewRole, Rule, Session,
    TreeId, Usage, Waiver,
};
use crate::sys::error::{Error, Kind, Result};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub id: Id,
    pub uid: String,
    /// That of the row that this was read from; 0 for a record that has never been saved.
    #[serde(skip)]
    pub(super) revision: u32,
    /// Set in the copy on which an entrant of a race is judged. Saving such a copy stores nothing.
    #[serde(skip)]
    pub on_trial: Option<Trial>,
    pub target: String,
    /// The target's tip when it was planned.
    pub planned_on: Option<CommitId>,
    pub source: Option<PlanOrigin>,
    /// The brief as last handed off, for when its file has gone.
    pub brief: Option<String>,
    /// The prose of the brief that its workers were drafted from, as a digest.
    pub split_brief_digest: Option<String>,
    pub asks: Vec<Ask>,
    pub life: Life,
    pub work: Work,
}

/// The files, the worker and the evidence. None of it decides the lane.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub place: Option<Location>,
    pub base: Option<CommitId>,
    /// The seals of other packages that `base` holds and the target did not.
    pub built_on: BTreeMap<Id, CommitId>,
    /// Landed packages whose checks it must pass too, since a landing has moved it onto their work.
    pub inherited: BTreeSet<Id>,
    pub attempt: Option<Attempt>,
    /// The seals of other packages that its own seal cannot be merged with.
    pub conflicts_with: BTreeMap<Id, CommitId>,

    /// The content of the brief that it last passed for, as a digest.
    pub sealed_brief_digest: Option<String>,
    pub review: Option<Review>,
    /// A verdict has told the worker of a held-out test, so its later attempts may quote one.
    pub has_heard_of_held_out: bool,
    /// `None` where no examiner has been at work.
    pub examination: Option<Examination>,
    pub arbitration: Arbitration,
    /// All that the user has said in sending the work back, for the examiner and the arbiter.
    pub users_feedback: Vec<String>,
    pub fingerprint: Option<PolicyFingerprint>,
    /// The state of the repository when the round began, until it has been compared.
    pub watch: Option<Watch>,
    /// What the watch found in this round.
    pub guard_findings: Vec<Finding>,
    pub setup_wrote: Vec<Change>,
    /// The files and folders that the set-up made and that git ignores.
    pub setup_made: Vec<String>,
    /// The worker's new source files that git ignores.
    pub hidden_sources: Vec<Change>,
    /// Changes that the gates make on the base too, and that are therefore not the agent's.
    pub generated_changes: Vec<Change>,
    /// The paths that its last verified seal changes, if they are few.
    pub sealed_paths: Option<Vec<String>>,
    /// Gates that failed on the base at the first handoff.
    pub failing_on_base: Vec<String>,
    /// A round has begun, and no test has shown yet that its base can run.
    pub base_is_untested: bool,
    /// The words in which the last report with an outcome said that the work is not done.
    pub admission: Option<String>,
    /// The comments of any round that admitted a shortcut.
    pub admitted_shortcuts: Vec<AdmittedShortcut>,
    /// The comments that the tool removed, in all rounds.
    pub removed_comments: Vec<RemovedComment>,
    /// The last tree on which the commands passed after tidying. Its files are not tidied again.
    pub tidied: Option<TreeId>,
    /// The new files that the last verification took for litter.
    pub left_out: Vec<LeftOut>,
    pub from_the_forge: FromTheForge,

    /// The agent or person who last took its lease.
    pub owner: String,
    pub agent: Option<String>,
    /// Its agent came from the configured list, so the next one there may take over.
    pub may_fall_back: bool,
    pub session: Option<Session>,
    /// The weakest guard that any round ran under.
    pub guard: Option<GuardLevel>,
    /// The other machines that have done its rounds.
    pub workers: BTreeSet<String>,
    /// The secrets that those have kept back. Each counts while its file has a marker.
    pub withheld: Vec<Finding>,
    /// The jobs whose outcomes this record holds, while they may still be out.
    pub counted_jobs: BTreeSet<String>,
    /// Whether any round was given to a person.
    pub ever_manual: bool,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub race: Option<Race>,
}

/// What its pull request has brought. It is stored with the event that it causes, so nothing is heard twice.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FromTheForge {
    /// The ids of the comments that have become feedback.
    pub heard: BTreeSet<String>,
    pub unanswered: Vec<HeardComment>,
    /// The heads that others pushed, and whose changes are in the work.
    pub taken_in: Vec<CommitId>,
    /// Each of those commits, in words.
    pub others_commits: Vec<String>,
    /// What they changed. `new` is the file as they left it.
    pub others_changes: Vec<Change>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HeardComment {
    pub comment: Comment,
    /// The work as it was at the time.
    pub attempt: Option<Attempt>,
}

/// What the arbiter has decided that outlasts a verification.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Arbitration {
    /// A digest of the task on which `granted` and `refused` rest.
    pub task: String,
    /// Changes to tests that the brief asks for.
    pub granted: Vec<Waiver>,
    pub refused: Vec<Waiver>,
    /// An ambiguity that the coming verdict is to put to the user.
    pub question: Option<String>,
    /// The round whose report stops only over a held-out test, and so goes to the arbiter and not to the user.
    pub disputed_in_round: Option<u32>,
    pub has_heard_a_dispute: bool,
    /// The user is asked once for a package.
    pub has_asked: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AdmittedShortcut {
    pub path: String,
    pub text: String,
    /// Digests of the new lines that the comment was about.
    pub code: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemovedComment {
    pub path: String,
    /// In the file as the worker left it.
    pub line: usize,
    pub rule: Rule,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    /// Whether the gates build it. If not, its name gave it away.
    pub is_built: bool,
}

/// What a drafted plan asked for, and the user has not granted.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ask {
    Waiver(Allowance),
    /// What a waiver is wanted for, in the planner's words.
    TestChange(String),
    Other(String),
}

impl Record {
    pub fn new(id: Id, uid: String, target: String, planned_on: Option<CommitId>) -> Self {
        Self { id, uid, target, planned_on, ..Self::default() }
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.work.place, Some(Location::InPlace(_)))
    }

    /// Its race, until that is decided.
    pub fn open_race(&self) -> Option<&Race> {
        self.work.race.as_ref().filter(|race| race.decision.is_none())
    }

    pub fn for_a_trial(&self, entrant: usize) -> Self {
        Self { on_trial: Some(Trial { entrant, waivers: Vec::new() }), ..self.clone() }
    }

    pub fn base(&self) -> Result<&CommitId> {
        let id = self.id;
        self.work.base.as_ref().ok_or_else(|| {
            Error::new(Kind::WrongLane, format!("{id} has not started"), format!("run `git dual run {id}`"))
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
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
    /// What the tool itself has made of that tree since, by a move onto another base or by a formatter.
    #[serde(default)]
    pub carried_to: Option<TreeId>,
    pub brief: String,
    pub findings: Vec<Finding>,
}

/// The plan file that a brief came from, and a digest of what was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanOrigin {
    pub file: String,
    pub digest: String,
}

impl Review {
    pub fn is_of(&self, tree: &TreeId) -> bool {
        self.tree == *tree || self.carried_to.as_ref() == Some(tree)
    }

    /// A review is of the change. It goes along when the tool, and no agent, turns tree `from` into `to`.
    pub fn carry(&mut self, from: &TreeId, to: &TreeId) {
        if self.is_of(from) {
            self.carried_to = Some(to.clone());
        }
    }

    pub fn rejects(&self) -> bool {
        self.findings.iter().any(Finding::blocks)
    }

    pub fn verdict(&self) -> &'static str {
        if self.rejects() { "rejected" } else { "approved" }
    }
}
