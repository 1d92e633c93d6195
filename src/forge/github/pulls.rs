//! Finds, opens and edits pull requests.

use serde::Deserialize;
use serde_json::json;

use super::GitHub;
use super::gh::Request;
use crate::forge::{Edit, Proposal, PullRequest, PullState};
use crate::model::CommitId;
use crate::sys::error::{Kind, Result};
use crate::text;

const LONGEST_TITLE: usize = 256;

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    state: String,
    title: String,
    body: Option<String>,
    head: Side,
    base: Side,
    merged_at: Option<String>,
    /// Until it is merged, this is a trial merge that no branch has.
    merge_commit_sha: Option<CommitId>,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    branch: String,
    sha: CommitId,
    /// `None` for a fork that was deleted.
    repo: Option<Source>,
}

#[derive(Deserialize)]
struct Source {
    full_name: String,
}

pub fn from_branch(github: &GitHub, branch: &str) -> Result<Vec<PullRequest>> {
    let head = format!("{}:{branch}", github.own.owner);
    let query = [("head", head.as_str()), ("state", "all"), ("sort", "created"), ("direction", "desc")];
    let mut pulls: Vec<Pull> = github.client.list(&github.path("pulls"), &query)?;
    // The filter knows only the owner, who may have both a repository and its fork.
    pulls.retain(|pull| pull.head.branch == branch && pull.is_from_own_repository(github));
    Ok(pulls.into_iter().map(PullRequest::from).collect())
}

pub fn get(github: &GitHub, number: u64) -> Result<PullRequest> {
    Ok(github.client.get::<Pull>(github.path(&format!("pulls/{number}")))?.into())
}

pub fn open(github: &GitHub, proposal: &Proposal) -> Result<PullRequest> {
    // GitHub refuses a second one only for the same base.
    if let Some(open) = open_one_from(github, proposal.branch)? {
        return Ok(open);
    }
    let mut body = json!({
        "head": format!("{}:{}", github.own.owner, proposal.branch),
        "base": proposal.base,
        "title": text::clip(proposal.title, LONGEST_TITLE),
        "body": proposal.body,
    });
    if github.is_fork() && github.own.owner.eq_ignore_ascii_case(&github.upstream.owner) {
        body["head_repo"] = github.own.full_name().into();
    }
    match github.client.send(&Request::post(github.path("pulls"), body)) {
        Ok(response) => Ok(response.json::<Pull>()?.into()),
        // Another process may have been first, or the answer may have been lost.
        Err(err) if matches!(err.kind, Kind::ForgeRefused | Kind::ForgeUnreachable) => {
            open_one_from(github, proposal.branch).ok().flatten().ok_or(err)
        }
        Err(err) => Err(err),
    }
}

pub fn edit(github: &GitHub, number: u64, edit: &Edit) -> Result<()> {
    let mut body = json!({});
    if let Some(base) = edit.base {
        body["base"] = base.into();
    }
    if let Some(title) = edit.title {
        body["title"] = text::clip(title, LONGEST_TITLE).into();
    }
    if let Some(text) = edit.body {
        body["body"] = text.into();
    }
    if edit.closes {
        body["state"] = "closed".into();
    }
    github.client.send(&Request::patch(github.path(&format!("pulls/{number}")), body)).map(drop)
}

fn open_one_from(github: &GitHub, branch: &str) -> Result<Option<PullRequest>> {
    Ok(from_branch(github, branch)?.into_iter().find(|pull| pull.state == PullState::Open))
}

impl Pull {
    /// The base has upstream's present name, which after a renaming is not the one in the remote's address.
    fn is_from_own_repository(&self, github: &GitHub) -> bool {
        let own = match &self.base.repo {
            Some(upstream) if !github.is_fork() => upstream.full_name.clone(),
            _ => github.own.full_name(),
        };
        self.head.repo.as_ref().is_some_and(|source| source.full_name.eq_ignore_ascii_case(&own))
    }
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let state = match pull.state.as_str() {
            _ if pull.merged_at.is_some() => PullState::Merged,
            "closed" => PullState::Closed,
            _ => PullState::Open,
        };
        Self {
            number: pull.number,
            url: pull.html_url,
            state,
            title: pull.title,
            body: pull.body.unwrap_or_default(),
            head: pull.head.sha,
            base: pull.base.branch,
            merged_as: pull.merge_commit_sha.filter(|_| state == PullState::Merged),
        }
    }
}
