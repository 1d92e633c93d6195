//! An agent's conversation.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Usage;

/// A conversation that a later round can resume.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Session {
    pub agent: String,
    pub id: String,
    pub folder: PathBuf,
    /// A digest of the strategy packet that it was given.
    pub strategy: String,
    pub usage: Usage,
}
