//! GitHub and GitHub Enterprise, through `gh api`. The login stays with `gh`, so nothing here handles a token.

mod checks;
mod client;
mod comments;
mod failure;
mod fork;
mod gh;
mod issues;
mod pulls;
mod response;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use serde::Deserialize;
use serde_json::json;

use self::client::{Client, locked};
use self::gh::{Gh, Request};
use super::web::encode;
use super::{Api, Check, Comment, Edit, Issue, IssueComment, Proposal, PullRequest, Status};
use crate::model::CommitId;
use crate::sys::error::{Error, Kind, Result};
use crate::text;

pub struct GitHub {
    client: Client,
    upstream: Repository,
    own: Repository,
    user: OnceLock<String>,
    /// By login, in lower case.
    writers: Mutex<BTreeMap<String, bool>>,
}

struct Repository {
    owner: String,
    name: String,
}

#[derive(Default, Deserialize)]
struct Account {
    login: String,
    #[serde(rename = "type", default)]
    kind: String,
}

impl GitHub {
    /// Both repositories are given as `owner/name`. `own_repository` is the one that we push to. Nothing is asked yet.
    pub fn new(host: &str, repository: &str, own_repository: &str, folder: &Path) -> Result<Self> {
        Ok(Self {
            client: Client::new(Gh::new(host, folder)?),
            upstream: Repository::parse(repository)?,
            own: Repository::parse(own_repository)?,
            user: OnceLock::new(),
            writers: Mutex::default(),
        })
    }

    fn is_fork(&self) -> bool {
        !self.own.full_name().eq_ignore_ascii_case(&self.upstream.full_name())
    }

    fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.upstream.full_name())
    }

    /// GitHub answers this only to those who may push themselves. To others it still names the owner.
    fn ask_permission(&self, login: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let request = Request::get(self.path(&format!("collaborators/{}/permission", encode(login))));
        match self.client.send_unless(&request, &[403, 404])? {
            Some(response) => Ok(matches!(response.json::<Access>()?.permission.as_str(), "admin" | "write")),
            None => Ok(login.eq_ignore_ascii_case(&self.upstream.owner)),
        }
    }
}

impl Api for GitHub {
    /// The REST call for this refuses the token of an app, such as a workflow's.
    fn user(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Answer {
            viewer: Account,
        }
        if let Some(login) = self.user.get() {
            return Ok(login.clone());
        }
        let answer: Answer = self.client.query("query { viewer { login } }", json!({}))?;
        Ok(self.user.get_or_init(|| answer.viewer.login).clone())
    }

    fn may_write(&self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        let key = login.to_lowercase();
        if let Some(known) = locked(&self.writers).get(&key) {
            return Ok(*known);
        }
        let may_write = self.ask_permission(login)?;
        Ok(*locked(&self.writers).entry(key).or_insert(may_write))
    }

    fn forget_writers(&self) {
        locked(&self.writers).clear();
    }

    fn pull_requests_from(&self, branch: &str) -> Result<Vec<PullRequest>> {
        pulls::from_branch(self, branch)
    }

    fn pull_request(&self, number: u64) -> Result<PullRequest> {
        pulls::get(self, number)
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
        issues::comment(self, number, body)
    }

    fn set_status(&self, commit: &CommitId, status: &Status) -> Result<bool> {
        checks::set_status(self, commit, status)
    }

    fn checks(&self, commit: &CommitId) -> Result<Vec<Check>> {
        checks::all(self, commit)
    }

    fn log(&self, check: &Check) -> Result<Option<String>> {
        checks::log(self, check)
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        issues::get(self, number)
    }

    fn issues_labelled(&self, label: &str) -> Result<Vec<Issue>> {
        issues::labelled(self, label)
    }

    fn issue_comments(&self, number: u64) -> Result<Vec<IssueComment>> {
        issues::comments(self, number)
    }

    fn close_issue(&self, number: u64) -> Result<()> {
        issues::close(self, number)
    }
}

impl Repository {
    fn parse(full_name: &str) -> Result<Self> {
        let is_name = |part: &str| !matches!(part, "" | "." | "..") && encode(part) == part;
        match full_name.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => {
                Ok(Self { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err(Error::new(
                Kind::Config,
                format!("`{}` is not the name of a repository on GitHub", text::clip(full_name, 80)),
                "set `url` under `[forge]` to the repository's page, such as https://github.com/OWNER/NAME",
            )),
        }
    }

    fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }
}

impl Account {
    fn is_bot(&self) -> bool {
        self.kind == "Bot"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_name_cannot_lead_to_another_path() {
        for name in ["app", "a/b/c", "../user", "a/", "a/b?c", "{owner}/{repo}"] {
            assert_eq!(Repository::parse(name).err().map(|err| err.kind), Some(Kind::Config), "{name}");
        }
    }
}
