//! A commit whose tree has passed, and what it was judged by.

use serde::{Deserialize, Serialize};

use super::{CommitId, PolicyFingerprint, Scope, TreeId, Waiver};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    pub commit: CommitId,
    pub tree: TreeId,
    pub base: CommitId,
    pub scope: Scope,
    /// What it was judged by.
    pub fingerprint: PolicyFingerprint,
    pub waivers: Vec<Waiver>,
}
