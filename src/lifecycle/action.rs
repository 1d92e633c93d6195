//! What moves a package on. `run`, the hints, the board and MCP all go by this.

use super::{Blocker, Life, NextRound, State};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    HandOff,
    Verify,
    /// Only a change of the policy or the brief stands against its work, which no agent can settle.
    AcceptPolicy,
    Land,
    /// Its pull request lacks its seal, or a reply.
    Submit,
    /// Its pull request waits for others.
    Sync,
    /// A person has its files, and verifies when they are through.
    VerifyByHand,
    Answer,
    Reopen,
    /// Its target branch was deleted or renamed, and the user must agree to another.
    Retarget,
    Nothing,
}

/// What the files and git say of a package, beside its life.
#[derive(Debug, Clone, Copy, Default)]
pub struct Situation {
    /// The brief's prose has changed since the agent got it.
    pub has_unheard_edit: bool,
    pub has_lost_its_target: bool,
    pub on_the_forge: OnTheForge,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnTheForge {
    #[default]
    NotSubmitted,
    Behind,
    Current,
}

pub fn next_action(life: &Life, situation: Situation) -> Action {
    let Situation { has_unheard_edit, has_lost_its_target, on_the_forge } = situation;
    match life.state() {
        State::Reported | State::Landed { .. } | State::Cancelled { .. } => Action::Nothing,
        State::Blocked { on, .. } if on.iter().all(Blocker::wants_an_answer) => Action::Answer,
        State::Blocked { .. } => Action::Reopen,
        _ if has_lost_its_target => Action::Retarget,
        State::Planned => Action::HandOff,
        State::Queued { .. } | State::Ready { .. } | State::Working if life.is_by_hand() => Action::VerifyByHand,
        State::Queued { next: NextRound::New } | State::Ready { next: NextRound::New }
            if life.only_the_user_can_settle() && !has_unheard_edit =>
        {
            Action::AcceptPolicy
        }
        State::Queued { .. } | State::Ready { .. } | State::Working => Action::HandOff,
        State::Finished { .. } if has_unheard_edit && !life.is_by_hand() => Action::HandOff,
        State::Finished { .. } => Action::Verify,
        State::Sealed { .. } => match on_the_forge {
            OnTheForge::NotSubmitted => Action::Land,
            OnTheForge::Behind => Action::Submit,
            OnTheForge::Current => Action::Sync,
        },
    }
}

impl Action {
    /// Whether `run` may take it with nobody there.
    pub fn is_automatic(self) -> bool {
        matches!(self, Self::HandOff | Self::Verify | Self::AcceptPolicy | Self::Land | Self::Submit)
    }
}
