//! The three ways in which a user, and only a user, lets a finding pass. Each use is recorded.

use crate::config::Policy;
use crate::model::{Allowance, Finding, Severity, Waiver};

pub struct Waivers<'a> {
    pub policy: &'a Policy,
    /// The rules that the brief lets the package break.
    pub allow: &'a [Allowance],
    pub accepted: &'a [Waiver],
}

impl Waivers<'_> {
    /// The findings that stand, at the policy's severity and most severe first, and the waivers that were used.
    pub fn apply(&self, findings: Vec<Finding>) -> (Vec<Finding>, Vec<Waiver>) {
        let mut standing = Vec::new();
        let mut used = Vec::new();
        for finding in findings {
            let waived = |by: &str| Waiver { finding: finding.clone(), by: by.into(), why: None };
            let in_writing = finding.rule.is_waivable_in_writing();
            let accepted = Waiver::covering(self.accepted, &finding);
            if !accepted.is_empty() {
                for waiver in accepted {
                    if !used.contains(waiver) {
                        used.push(waiver.clone());
                    }
                }
            } else if in_writing && Allowance::cover(self.allow, &finding) {
                used.push(waived("brief"));
            } else if let Some(level) = self.policy.rules.get(&finding.rule).filter(|_| in_writing) {
                if finding.blocks() && level.is_none_or(|severity| severity == Severity::Note) {
                    used.push(waived("policy"));
                }
                standing.extend(level.map(|severity| Finding { severity, ..finding }));
            } else {
                standing.push(finding);
            }
        }
        standing.sort_by_key(|finding| finding.severity);
        (standing, used)
    }
}
