//! What follows a failed verification: a correction, another agent, or a block where a round would be wasted.

use std::collections::BTreeSet;

use super::life::Failure;
use super::{Blocker, Effect, Explanation, Life, Limits, Worker};
use crate::model::{Finding, Rule, TreeId};

impl Life {
    pub(super) fn fail(
        &mut self,
        findings: Vec<Finding>,
        tree: TreeId,
        explanation: Explanation,
        limits: &Limits,
    ) -> Vec<Effect> {
        let shown = std::mem::replace(&mut self.findings, findings);
        if self.only_the_user_can_settle() {
            return self.send_back(Vec::new());
        }
        if let Some(text) = explanation.question {
            self.questions = vec![text.clone()];
            return self.send_back(vec![Blocker::Question { text }]);
        }
        let mut failure = self.compare_with_last_failure(tree, &shown);
        failure.is_disputed |= explanation.is_complete && self.worker == Worker::Agent && !self.has_unheard_feedback;
        self.last_failure = Some(failure.clone());
        let rules = Vec::from_iter(self.blocking_findings().map(|finding| finding.rule).collect::<BTreeSet<_>>());
        if failure.is_disputed {
            return self.send_back(vec![Blocker::NeedsWaiver { rules, explanation: explanation.words }]);
        }

        let corrections = limits.max_corrections;
        let dead_end = if failure.is_repeated {
            Some(Blocker::SameTree { rules: rules.clone() })
        } else if self.round.saturating_sub(self.rounds_before_reopen) > corrections {
            Some(Blocker::RoundsSpent { corrections, rules: rules.clone() })
        } else {
            None
        };
        match (dead_end, limits.overspending) {
            (Some(blocker), None) if self.give_to_next_agent(limits) => {
                [self.send_back(Vec::new()), vec![Effect::AnnounceNextAgent(blocker)]].concat()
            }
            (Some(blocker), _) => self.send_back(vec![blocker]),
            (None, Some(spending)) => self.send_back(vec![Blocker::OverBudget { spending, rules }]),
            (None, None) => self.send_back(Vec::new()),
        }
    }

    /// Whether something blocks the seal, and an agent could do nothing about any of it.
    pub fn only_the_user_can_settle(&self) -> bool {
        self.blocking_findings().next().is_some()
            && self.blocking_findings().all(|finding| finding.rule.is_for_the_user())
    }

    /// `shown` holds the findings of the verdict before.
    fn compare_with_last_failure(&self, tree: TreeId, shown: &[Finding]) -> Failure {
        let for_the_agent = || self.blocking_findings().filter(|finding| !finding.rule.is_for_the_user());
        let has_heard_any = for_the_agent().any(|finding| shown.iter().any(|old| says_the_same(old, finding)));
        let has_explained_all = for_the_agent().all(|finding| was_left_on_purpose(finding, shown));
        let mut failure = Failure { round: self.round, tree, is_repeated: false, is_disputed: false };
        if let Some(earlier) = &self.last_failure {
            // Verifying a round once more, as for a waiver of other findings, must not buy another round.
            let is_a_later_round = earlier.round != self.round;
            failure.is_repeated =
                earlier.tree == failure.tree && has_heard_any && (is_a_later_round || earlier.is_repeated);
            failure.is_disputed = has_explained_all && (is_a_later_round || earlier.is_disputed);
        }
        failure
    }
}

/// An arbiter's ruling on a held-out test is news to a worker that has disputed it.
fn says_the_same(old: &Finding, finding: &Finding) -> bool {
    old.blocks() && old.rule == finding.rule && (old.rule != Rule::HELD_OUT_FAILED || old.message == finding.message)
}

fn was_left_on_purpose(finding: &Finding, shown: &[Finding]) -> bool {
    // A reviewer may find something new in a file that was changed. One that was left alone is disputed.
    let is_the_same = |old: &Finding| {
        old.blocks()
            && old.rule == finding.rule
            && old.path == finding.path
            && (old.rule != Rule::REVIEW || old.subject == finding.subject)
    };
    finding.rule.may_be_explained() && shown.iter().any(is_the_same)
}
