//! A fingerprint of everything that decides a verdict, taken at handoff and compared at verify.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text;

/// Digests by what they cover. Timeouts and prose are left out, so that the user can change them mid-way.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyFingerprint(BTreeMap<String, String>);

impl PolicyFingerprint {
    pub fn of_parts<'a>(parts: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        Self(parts.into_iter().map(|(name, value)| (name.to_owned(), text::digest(value))).collect())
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
