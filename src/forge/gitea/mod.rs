//! Gitea and Forgejo, through the API that they share.

mod checks;
mod client;
mod comments;
mod issues;
mod pulls;
#[cfg(test)]
pub mod tests;
mod writers;

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use self::client::Client;
pub use self::client::{TOKEN_VARIABLE, unreachable};
use super::web::encode;
use super::{Api, Check, Comment, Edit, Issue, IssueComment, Proposal, PullRequest, Status};
use crate::model::CommitId;
use crate::sys::error::Result;

/// The account in whose name Actions comment. The API marks no other as a bot.
const ACTIONS_USER: i64 = -2;

pub struct Gitea {
    client: Client,
    /// `owner/name` of the repository that has the pull requests.
    repository: String,
    /// `owner/name` of the one that we push to.
    own_repository: String,
    user: OnceLock<String>,
    writers: Mutex<BTreeMap<String, bool>>,
}

#[derive(Default, Deserialize)]
struct User {
    id: i64,
    login: String,
}

#[derive(Deserialize)]
struct Repository {
    id: i64,
    full_name: String,
    parent: Option<Box<Repository>>,
}

impl Gitea {
    /// `server` is its web address, with no slash at its end. Nothing is asked of it yet.
    pub fn new(server: &str, token: &str, repository: &str, own_repository: &str) -> Result<Self> {
        Ok(Self {
            client: Client::new(server, token)?,
            repository: repository.to_owned(),
            own_repository: own_repository.to_owned(),
            user: OnceLock::new(),
            writers: Mutex::default(),
        })
    }

    /// `owner/name` of the repository that the one we push to was forked from.
    pub fn parent(&self) -> Result<Option<String>> {
        Ok(self.own()?.parent.map(|parent| parent.full_name))
    }

    fn own(&self) -> Result<Repository> {
        self.client.get(&path_of(&self.own_repository))
    }

    fn page(&self, rest: &str) -> String {
        format!("{}/{}{rest}", self.client.server, self.repository)
    }

    fn path(&self, rest: &str) -> String {
        format!("{}{rest}", path_of(&self.repository))
    }
}

impl Api for Gitea {
    fn user(&self) -> Result<String> {
        if let Some(login) = self.user.get() {
            return Ok(login.clone());
        }
        let user: User = self.client.get("/user")?;
        Ok(self.user.get_or_init(|| user.login).clone())
    }

    fn may_write(&self, login: &str) -> Result<bool> {
        let known = || self.writers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(may_write) = known().get(login) {
            return Ok(*may_write);
        }
        let may_write = writers::may_write(self, login)?;
        known().insert(login.to_owned(), may_write);
        Ok(may_write)
    }

    fn forget_writers(&self) {
        self.writers.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn pull_requests_from(&self, branch: &str) -> Result<Vec<PullRequest>> {
        pulls::from_branch(self, branch)
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        pulls::one(self, number)
    }

    fn open(&self, proposal: &Proposal) -> Result<PullRequest> {
        pulls::open(self, proposal)
    }

    fn edit(&self, number: u64, edit: &Edit) -> Result<()> {
        pulls::edit(self, number, edit)
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        comments::all(self, number)
    }

    fn reply(&self, number: u64, to: &Comment, body: &str) -> Result<()> {
        comments::reply(self, number, to, body)
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        self.client.send(&Method::POST, &self.path(&format!("/issues/{number}/comments")), &json!({"body": body}))
    }

    fn set_status(&self, commit: &CommitId, status: &Status) -> Result<bool> {
        checks::set(self, commit, status)
    }

    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>> {
        checks::latest(self, commit)
    }

    fn log(&self, check: &Check) -> Result<Option<String>> {
        checks::log(self, check)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        issues::one(self, number)
    }

    fn issues_labelled(&self, label: &str) -> Result<Vec<Issue>> {
        issues::labelled(self, label)
    }

    fn issue_comments(&self, number: u64) -> Result<Vec<IssueComment>> {
        let of_an_issue =
            |Comment { author, is_by_a_bot, body, .. }: Comment| IssueComment { author, is_by_a_bot, body };
        Ok(comments::conversation(self, number)?.into_iter().map(of_an_issue).collect())
    }

    fn close_issue(&self, number: u64) -> Result<()> {
        self.client.send(&Method::PATCH, &self.path(&format!("/issues/{number}")), &json!({"state": "closed"}))
    }
}

/// What came from another forge belongs to the account that moved it, which must not vouch for it.
fn author_of(user: Option<User>, original_author: &str) -> String {
    if original_author.is_empty() { user.unwrap_or_default().login } else { format!("{original_author} (migrated)") }
}

fn owner_of(repository: &str) -> &str {
    repository.split('/').next().unwrap_or_default()
}

fn path_of(repository: &str) -> String {
    repository.split('/').fold("/repos".to_owned(), |path, part| format!("{path}/{}", encode(part)))
}
