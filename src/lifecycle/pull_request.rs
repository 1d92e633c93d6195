//! What a pull request's reviewers and its CI can do to a package.

use super::transitions::Effects;
use super::{Blocker, Life, Limits, Refused, State};
use crate::model::{Finding, Rule, TreeId};

impl Life {
    /// It brings a full set of rounds. What only this clone's user can settle stays as it is.
    pub(super) fn request_changes(&mut self, feedback: String, notes: Vec<Finding>) -> Effects {
        if self.round == 0 || matches!(self.state, State::Landed { .. } | State::Cancelled { .. }) {
            return Err(Refused);
        }
        let (mut blockers, _) = self.state.unwrapped();
        blockers.retain(|blocker| !matches!(blocker, Blocker::RoundsSpent { .. } | Blocker::SameTree { .. }));
        self.restart_count();
        self.failed_in_ci.clear();
        self.findings.extend(notes);
        self.add_feedback(feedback);
        Ok(self.send_back(blockers))
    }

    /// Each such round ends in a seal, so the count of failed verifications would never stop them.
    pub(super) fn fail_in_ci(&mut self, findings: Vec<Finding>, tree: TreeId, limits: &Limits) -> Effects {
        let rules = vec![Rule::CI_FAILED];
        let mut blockers = Vec::new();
        if self.failed_in_ci.contains(&tree) {
            blockers.push(Blocker::SameTree { rules });
        } else if self.failed_in_ci.len() >= limits.max_corrections as usize {
            blockers.push(Blocker::RoundsSpent { corrections: limits.max_corrections, rules });
        }
        self.failed_in_ci.push(tree);
        self.findings = findings;
        self.restart_count();
        // CI tests the work merged with its target, so the agent needs the target as it is now.
        self.wants_fresh_base = true;
        Ok(self.send_back(blockers))
    }

    pub(super) fn pass_in_ci(&mut self) -> Effects {
        if !self.is_held_by_ci_alone() {
            return Err(Refused);
        }
        self.findings.clear();
        self.failed_in_ci.pop();
        self.await_another_verdict()
    }

    pub fn has_failed_in_ci_as_it_is(&self) -> bool {
        self.seal().is_some_and(|seal| self.failed_in_ci.contains(&seal.tree))
    }

    /// Whether a failed CI check is all that has sent it back, and no round has begun since.
    pub fn is_held_by_ci_alone(&self) -> bool {
        let (blockers, _) = self.state.unwrapped();
        let is_waiting = matches!(self.state, State::Queued { .. } | State::Ready { .. } | State::Blocked { .. });
        is_waiting
            && self.is_between_rounds()
            && self.correction == Some(self.round)
            && self.feedback.is_empty()
            && blockers.iter().all(Blocker::only_stops_rounds)
            && self.blocking_findings().next().is_some()
            && self.blocking_findings().all(|finding| finding.rule == Rule::CI_FAILED)
    }
}
