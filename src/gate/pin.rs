//! A fingerprint of everything that decides a verdict, taken at handoff and compared at verify.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::plan::Brief;
use crate::settings::Policy;
use crate::text;

/// Digests by what they cover. Timeouts and prose are left out, so that the user can change them mid-way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin(BTreeMap<String, String>);

impl Pin {
    pub fn new(policy: &Policy, brief: &Brief) -> Self {
        let setup = &policy.worktree;
        let parts = [
            ("commands", json!([policy.commands, setup.setup, setup.copy, setup.keep])),
            ("checks", json!(brief.checks)),
            ("write scope", json!(brief.scope)),
            ("waivers", json!([brief.allow, policy.rules, policy.tolerate_baseline, policy.retries])),
            ("rules", json!([policy.project_rules, policy.slop_level, policy.slop_exclude, policy.canary])),
            ("scripts in .verify/", json!(policy.files.scripts_digest())),
        ];
        Self(parts.into_iter().map(|(name, value)| (name.to_owned(), text::digest(value.to_string()))).collect())
    }

    /// The names of what differs, such as "checks, write scope"; `None` if nothing does.
    pub fn difference(&self, now: &Self) -> Option<String> {
        let changed = self.0.iter().filter(|(name, digest)| now.0.get(*name) != Some(digest));
        Some(text::join(changed.map(|(name, _)| name))).filter(|names| !names.is_empty())
    }

    pub fn digest(&self) -> String {
        text::digest(text::join(self.0.values()))
    }
}
