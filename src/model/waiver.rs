//! A finding that the user has let pass.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Finding;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub finding: Finding,
    /// `brief`, `policy`, `accept` or `arbiter`.
    pub by: String,
    /// The user's reason, or the words of the brief that the arbiter quoted.
    pub why: Option<String>,
}

impl Waiver {
    pub fn accept(finding: &Finding, why: &str) -> Self {
        Self { finding: finding.clone(), by: "accept".into(), why: Some(why.into()) }
    }

    /// Those of `waivers` that together let the finding pass, or none.
    ///
    /// It may take several, because tests that move into one file are reported together.
    pub fn covering<'a>(waivers: &'a [Self], finding: &Finding) -> Vec<&'a Self> {
        let of_the_rule = || waivers.iter().filter(|waiver| waiver.finding.rule == finding.rule);
        if let Some(waiver) = of_the_rule().find(|waiver| waiver.is_for_the_same_content(finding)) {
            return vec![waiver];
        }
        let mut open: HashSet<_> = finding.identities.iter().collect();
        let mut needed = Vec::new();
        for waiver in of_the_rule() {
            let before = open.len();
            for identity in &waiver.finding.identities {
                open.remove(identity);
            }
            if open.len() < before {
                needed.push(waiver);
            }
        }
        if open.is_empty() { needed } else { Vec::new() }
    }

    /// A waiver with no identities holds while its file is unchanged.
    fn is_for_the_same_content(&self, other: &Finding) -> bool {
        let own = &self.finding;
        own.identities.is_empty()
            && own.path == other.path
            && own.message == other.message
            && own.subject == other.subject
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Rule;

    fn removal(tests: &[&str]) -> Finding {
        let finding = Finding::new(Rule::TEST_REMOVED, "removed", "");
        tests.iter().fold(finding, |finding, test| finding.identified_by(&[test]))
    }

    #[test]
    fn each_thing_in_a_finding_needs_a_waiver() {
        let waivers = [Waiver::accept(&removal(&["a", "b"]), ""), Waiver::accept(&removal(&["c"]), "")];
        for (tests, needed) in [(&["a"][..], 1), (&["b", "c"], 2), (&["a", "d"], 0), (&[], 0)] {
            assert_eq!(Waiver::covering(&waivers, &removal(tests)).len(), needed, "{tests:?}");
        }
    }

    #[test]
    fn a_waiver_stored_with_only_a_files_digest_holds_for_that_file() {
        let stored = r#"{"by": "accept", "why": null, "finding":
            {"severity": "critical", "rule": "test-removed", "message": "removed", "advice": "", "subject": "1"}}"#;
        let waivers: [Waiver; 1] = [serde_json::from_str(stored).unwrap()];
        let in_file = |digest: &str| Finding { subject: Some(digest.to_owned()), ..removal(&["a"]) };
        assert_eq!(Waiver::covering(&waivers, &in_file("1")).len(), 1);
        assert_eq!(Waiver::covering(&waivers, &in_file("2")).len(), 0);
    }
}
