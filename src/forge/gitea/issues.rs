//! Reads issues.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Gitea;
use crate::forge::Issue;
use crate::forge::web::encode;
use crate::sys::error::{Error, Kind, Result};

#[derive(Deserialize)]
struct Entry {
    number: u64,
    title: String,
    body: String,
    state: String,
    labels: Option<Vec<Label>>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl From<Entry> for Issue {
    fn from(entry: Entry) -> Self {
        Self { number: entry.number, title: entry.title, body: entry.body, is_open: entry.state == "open" }
    }
}

pub fn one(gitea: &Gitea, number: u64) -> Result<Issue> {
    let entry: Entry = gitea.client.get(&gitea.path(&format!("/issues/{number}")))?;
    if entry.pull_request.is_some() {
        let message = format!("#{number} of {} is a pull request, not an issue", gitea.repository);
        return Err(Error::new(Kind::Usage, message, "give the number of an issue"));
    }
    Ok(entry.into())
}

pub fn labelled(gitea: &Gitea, label: &str) -> Result<Vec<Issue>> {
    // Gitea splits the filter at commas, and lists every issue for a label that it does not find.
    let filter = if label.contains(',') { String::new() } else { format!("&labels={}", encode(label)) };
    let mut entries: Vec<Entry> = gitea.client.list(&gitea.path(&format!("/issues?state=open&type=issues{filter}")))?;
    entries.retain(|entry| entry.labels.iter().flatten().any(|own| own.name.to_lowercase() == label.to_lowercase()));
    entries.sort_by_key(|entry| entry.number);
    entries.dedup_by_key(|entry| entry.number);
    Ok(entries.into_iter().map(Into::into).collect())
}
