//! A package as commands see it: its brief, and its record held against git history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Ask, Lease, Location, Record, SeenJob, Submission};
use crate::forge::PullState;
use crate::lifecycle::{Action, Lane, OnTheForge, Situation, next_action};
use crate::model::{Allowance, CommitId, Id};
use crate::plan::{Brief, Graph, Unresolved};
use crate::sys::error::{Error, Kind};
use crate::text;

#[derive(Debug, Clone)]
pub struct Package {
    pub brief: Brief,
    /// The brief's file, with this clone's numbers for the packages that it names.
    pub text: String,
    /// The file as it is, where that differs.
    pub file_text: Option<String>,
    pub unresolved: Option<Unresolved>,
    pub record: Record,
    /// The lane that the board has. `None` until `plan` or `handoff` has seen it in this clone.
    pub stored_lane: Option<Lane>,
    /// It had landed, and the user has reverted it or rewritten the history without it.
    pub was_taken_out: bool,
    /// An edit of its brief has voided its pass, and the board does not say so yet.
    pub is_newly_void: bool,
    /// The branch that it could land on, if its own target has gone.
    pub substitute_target: Option<String>,
    pub lease: Option<Lease>,
    /// Its latest one, in any state.
    pub submission: Option<Submission>,
    /// What holds it up that no command has recorded, such as a kill or another package.
    pub stall_reason: Option<String>,
    /// Those that are out on other machines. Only the commands that show them read them.
    pub jobs: Vec<SeenJob>,
}

pub type Packages = BTreeMap<Id, Package>;

impl Package {
    /// As it is before anything has been observed of it.
    pub fn new(brief: Brief, text: String, record: Record) -> Self {
        Self {
            brief,
            text,
            record,
            file_text: None,
            unresolved: None,
            stored_lane: None,
            was_taken_out: false,
            is_newly_void: false,
            substitute_target: None,
            lease: None,
            submission: None,
            stall_reason: None,
            jobs: Vec::new(),
        }
    }

    pub fn id(&self) -> Id {
        self.record.id
    }

    pub fn lane(&self) -> Lane {
        self.record.life.lane()
    }

    pub fn landed(&self) -> Option<&CommitId> {
        self.record.life.landed()
    }

    pub fn awaits_landing(&self) -> bool {
        self.landed().is_none() && self.record.life.seal().is_some()
    }

    pub fn worktree(&self) -> Option<&PathBuf> {
        match &self.record.work.place {
            Some(Location::Worktree(path)) => Some(path),
            _ => None,
        }
    }

    /// Why it is where it is, if that needs saying.
    pub fn reason(&self) -> Option<String> {
        if self.landed().is_some() {
            return None;
        }
        self.stall_reason.clone().or_else(|| self.record.reason()).or_else(|| self.closing())
    }

    fn closing(&self) -> Option<String> {
        let closed = self.submission.as_ref().filter(|submission| submission.state == PullState::Closed)?;
        let how = if closed.number.is_some() { "closed" } else { "deleted on the remote" };
        let reason = format!("its {} was {how}; `git dual reopen {}` brings it back", closed.name(), self.id());
        (self.lane() == Lane::Cancelled).then_some(reason)
    }

    /// One whose branch has reached the remote, and that has not ended.
    pub fn open_submission(&self) -> Option<&Submission> {
        self.submission.as_ref().filter(|submission| submission.is_open() && submission.head.is_some())
    }

    fn on_the_forge(&self) -> OnTheForge {
        let Some(submission) = self.open_submission() else { return OnTheForge::NotSubmitted };
        let seal = self.record.life.seal().map(|seal| &seal.commit);
        let owes_a_reply =
            !self.record.work.from_the_forge.unanswered.is_empty() && !self.record.life.has_unheard_feedback();
        if submission.seals.get(&self.record.uid) == seal && !owes_a_reply {
            OnTheForge::Current
        } else {
            OnTheForge::Behind
        }
    }

    /// What the agent or the planner has asked, and the user has yet to answer.
    pub fn questions(&self) -> Vec<String> {
        if self.lane() == Lane::Cancelled {
            return Vec::new();
        }
        let mut questions = self.record.life.questions().to_vec();
        if self.lane() != Lane::Done {
            questions.extend(self.other_asks().map(str::to_owned));
        }
        let waivers = self.asked_waivers();
        if self.record.life.round() == 0 && !waivers.is_empty() {
            let command = format!("git dual plan --accept {}", self.id());
            questions.push(format!("the planner asks to waive {}; to agree, run `{command}`", text::join(waivers)));
        }
        questions
    }

    /// Those that its planner has asked for, and that the brief does not grant.
    pub fn asked_waivers(&self) -> Vec<Allowance> {
        let wanted = |ask: &Ask| match ask {
            Ask::Waiver(asked) if !self.brief.grants(asked) => Some(asked.clone()),
            _ => None,
        };
        self.record.asks.iter().filter_map(wanted).collect()
    }

    pub fn planned_test_changes(&self) -> impl Iterator<Item = &str> {
        self.record.asks.iter().filter_map(|ask| if let Ask::TestChange(change) = ask { Some(&**change) } else { None })
    }

    pub fn other_asks(&self) -> impl Iterator<Item = &str> {
        self.record.asks.iter().filter_map(|ask| if let Ask::Other(text) = ask { Some(&**text) } else { None })
    }

    pub fn next_action(&self) -> Action {
        let situation = Situation {
            has_unheard_edit: self.has_unheard_edit(),
            has_lost_its_target: self.substitute_target.is_some(),
            on_the_forge: self.on_the_forge(),
        };
        next_action(&self.record.life, situation)
    }

    /// Whether the agent has yet to hear what the brief now says in prose.
    pub fn has_unheard_edit(&self) -> bool {
        let heard =
            self.record.brief.as_ref().filter(|text| **text != self.text).and_then(|text| Brief::parse(text, "").ok());
        heard.is_some_and(|heard| heard.prose_digest() != self.brief.prose_digest())
    }

    /// The command that moves it on.
    pub fn next_command(&self) -> Option<String> {
        let (verb, more) = match self.next_action() {
            Action::HandOff => ("handoff", ""),
            Action::Verify | Action::VerifyByHand => ("verify", ""),
            Action::AcceptPolicy => ("verify", " --accept policy-changed --why \"…\""),
            Action::Land => ("land", ""),
            Action::Submit => ("submit", ""),
            Action::Sync => return Some("git dual sync".to_owned()),
            Action::Answer => ("answer", " \"…\""),
            Action::Reopen => ("reopen", " --why \"…\""),
            Action::Retarget => ("reopen", ""),
            Action::Nothing => return None,
        };
        Some(format!("git dual {verb} {}{more}", self.id()))
    }

    pub fn wrong_lane(&self, action: &str) -> Error {
        let id = self.id();
        let state = match self.lane() {
            _ if self.landed().is_some() => "has landed".to_owned(),
            Lane::Blocked => format!("is blocked ({})", self.record.reason().unwrap_or_default()),
            Lane::Backlog => "is in the backlog".to_owned(),
            lane @ (Lane::Doing | Lane::Review) => format!("is in {lane}"),
            lane => format!("is {lane}"),
        };
        let verb = if self.lane() == Lane::Cancelled { "reopen" } else { "show" };
        let next = match self.next_action() {
            Action::HandOff => format!("git dual run {id}"),
            _ => self.next_command().unwrap_or_else(|| format!("git dual {verb} {id}")),
        };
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
        // One that it only overlapped holds it up no longer than that one is making headway.
        let goes_on =
            |id: &&Id| packages.get(id).is_some_and(|other| !matches!(other.lane(), Lane::Blocked | Lane::Cancelled));
        let built_on = package.record.work.built_on.keys().filter(goes_on);
        let open = package.landed().is_none();
        package.brief.depends_on.iter().chain(built_on).copied().filter(|_| open).collect()
    };
    Graph::new(packages.iter().map(|(id, package)| (*id, needs(package))))
}
