//! A commit whose tree has passed, and what it was judged by.

use serde::{Deserialize, Serialize};

use super::{CommitId, PolicyFingerprint, Scope, TreeId, Waiver};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seal {
    pub commit: CommitId,
    pub tree: TreeId,
    pub base: CommitId,
    pub scope: Scope,
    /// What it was judged by.
    pub pin: PolicyFingerprint,
    pub waivers: Vec<Waiver>,
}
