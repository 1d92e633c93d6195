//! Issues, and the conversation that an issue or a pull request has.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::gh::Request;
use super::{Account, GitHub};
use crate::forge::{Issue, IssueComment};
use crate::sys::error::{Error, Kind, Result};

/// GitHub writes all times in UTC and in one format, so they sort as text.
pub type Time = String;

#[derive(Deserialize)]
struct Entry {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    state: String,
    labels: Vec<Label>,
    /// To GitHub, a pull request is an issue that has this.
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
pub struct Remark {
    pub id: u64,
    pub user: Option<Account>,
    pub body: Option<String>,
    pub html_url: String,
    pub created_at: Time,
}

pub fn get(github: &GitHub, number: u64) -> Result<Issue> {
    let entry: Entry = github.client.get(github.path(&format!("issues/{number}")))?;
    if entry.pull_request.is_some() {
        return Err(Error::new(Kind::Usage, format!("#{number} is a pull request"), "give the number of an issue"));
    }
    // GitHub redirects to an issue that was transferred, whose new number means another issue here.
    if entry.number != number {
        let message = format!("issue #{number} has moved to {}", entry.html_url);
        return Err(Error::new(Kind::Usage, message, "plan it in a clone of that repository"));
    }
    Ok(entry.into())
}

pub fn labelled(github: &GitHub, label: &str) -> Result<Vec<Issue>> {
    let mut query = vec![("state", "open"), ("sort", "created"), ("direction", "asc")];
    // GitHub would read a name with a comma as two labels.
    if !label.contains(',') {
        query.push(("labels", label));
    }
    let mut entries: Vec<Entry> = github.client.list(&github.path("issues"), &query)?;
    let is_wanted = |known: &Label| known.name.to_lowercase() == label.to_lowercase();
    entries.retain(|entry| entry.pull_request.is_none() && entry.labels.iter().any(is_wanted));
    Ok(entries.into_iter().map(Issue::from).collect())
}

pub fn conversation(github: &GitHub, number: u64) -> Result<Vec<Remark>> {
    github.client.list(&github.path(&format!("issues/{number}/comments")), &[])
}

pub fn comments(github: &GitHub, number: u64) -> Result<Vec<IssueComment>> {
    let comment = |remark: Remark| {
        let author = remark.user.unwrap_or_default();
        IssueComment { is_by_a_bot: author.is_bot(), author: author.login, body: remark.body.unwrap_or_default() }
    };
    Ok(conversation(github, number)?.into_iter().map(comment).collect())
}

pub fn comment(github: &GitHub, number: u64, body: &str) -> Result<()> {
    let path = github.path(&format!("issues/{number}/comments"));
    github.client.send(&Request::post(path, json!({"body": body}))).map(drop)
}

pub fn close(github: &GitHub, number: u64) -> Result<()> {
    let body = json!({"state": "closed", "state_reason": "completed"});
    github.client.send(&Request::patch(github.path(&format!("issues/{number}")), body)).map(drop)
}

impl From<Entry> for Issue {
    fn from(entry: Entry) -> Self {
        Self {
            number: entry.number,
            title: entry.title,
            body: entry.body.unwrap_or_default(),
            is_open: entry.state == "open",
        }
    }
}
