//! A fingerprint of everything that decides a verdict, taken at handoff and compared at verify.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{IoContext, Result};
use crate::plan::Brief;
use crate::settings::{POLICY_FILE, POLICY_FOLDER, Policy, WorktreeSettings};
use crate::{files, text};

/// Digests by what they cover. Timeouts and prose are left out, so that the user can change them mid-way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin(BTreeMap<String, String>);

impl Pin {
    pub fn new(home: &Path, policy: &Policy, setup: &WorktreeSettings, brief: &Brief) -> Result<Self> {
        let parts = [
            ("commands", json!([policy.commands, setup.setup, setup.copy, setup.keep])),
            ("checks", json!(brief.checks)),
            ("write scope", json!(brief.scope)),
            ("waivers", json!([brief.allow, policy.rules, policy.tolerate_baseline, policy.retries])),
            ("rules", json!([policy.project_rules, policy.slop_level, policy.slop_exclude, policy.canary])),
            ("scripts in .verify/", json!(Self::scripts_digest(home)?)),
        ];
        Ok(Self(parts.into_iter().map(|(name, value)| (name.to_owned(), text::digest(value.to_string()))).collect()))
    }

    /// The names of what differs, such as "checks, write scope"; `None` if nothing does.
    pub fn difference(&self, now: &Self) -> Option<String> {
        let changed = self.0.iter().filter(|(name, digest)| now.0.get(*name) != Some(digest));
        Some(text::join(changed.map(|(name, _)| name))).filter(|names| !names.is_empty())
    }

    pub fn digest(&self) -> String {
        text::digest(text::join(self.0.values()))
    }

    pub fn scripts_digest(home: &Path) -> Result<String> {
        digest_folder(home, &[POLICY_FILE])
    }

    /// A digest of all of `.verify/`.
    pub fn policy_digest(home: &Path) -> Result<String> {
        digest_folder(home, &[])
    }
}

fn digest_folder(home: &Path, except: &[&str]) -> Result<String> {
    let mut listing = String::new();
    for file in files::files_below(&home.join(POLICY_FOLDER)) {
        let name = file.strip_prefix(home).unwrap_or(&file).to_string_lossy();
        if !except.contains(&&*name) {
            listing += &format!("{}  {name}\n", text::digest(std::fs::read(&file).at("read", &file)?));
        }
    }
    Ok(text::digest(listing))
}
