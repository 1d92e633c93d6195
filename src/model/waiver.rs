//! A finding that the user has let pass.

use serde::{Deserialize, Serialize};

use super::Finding;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiver {
    pub finding: Finding,
    /// `brief`, `policy` or `accept`.
    pub by: String,
    pub why: Option<String>,
}

impl Waiver {
    pub fn accept(finding: &Finding, why: &str) -> Self {
        Self { finding: finding.clone(), by: "accept".into(), why: Some(why.into()) }
    }

    pub fn covers(&self, other: &Finding) -> bool {
        let key = |finding: &'_ Finding| {
            (finding.rule, finding.path.clone(), finding.message.clone(), finding.subject.clone())
        };
        key(&self.finding) == key(other)
    }
}
