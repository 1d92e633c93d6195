//! Tells what a repository was forked from.

use serde::Deserialize;

use super::GitHub;
use crate::sys::error::Result;

#[derive(Deserialize)]
struct Entry {
    full_name: String,
    parent: Option<Box<Entry>>,
}

impl GitHub {
    /// `owner/name` of the repository that the one we push to was forked from.
    pub fn parent(&self) -> Result<Option<String>> {
        let own: Entry = self.client.get(format!("repos/{}", self.own.full_name()))?;
        Ok(own.parent.map(|parent| parent.full_name))
    }
}
