//! Finds, opens and edits pull requests.

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::{Map, json};
use ureq::http::Method;

use super::{Gitea, owner_of};
use crate::forge::web::encode;
use crate::forge::{Api, Edit, Proposal, PullRequest, PullState};
use crate::sys::error::Result;
use crate::text;

const LONGEST_TITLE: usize = 255;

#[derive(Deserialize)]
struct Pull {
    number: u64,
    html_url: String,
    state: String,
    title: String,
    body: String,
    head: End,
    base: End,
    merged: bool,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct End {
    /// The branch's name. Unlike `ref`, it outlives the branch.
    label: String,
    sha: String,
    repo_id: i64,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let state = match pull.state.as_str() {
            _ if pull.merged => PullState::Merged,
            "closed" => PullState::Closed,
            _ => PullState::Open,
        };
        Self {
            number: pull.number,
            url: pull.html_url,
            state,
            title: pull.title,
            body: pull.body,
            head: pull.head.sha.into(),
            base: pull.base.label,
            merged_as: pull.merge_commit_sha.filter(|commit| pull.merged && !commit.is_empty()).map(Into::into),
        }
    }
}

pub fn one(gitea: &Gitea, number: u64) -> Result<PullRequest> {
    Ok(gitea.client.get::<Pull>(&gitea.path(&format!("/pulls/{number}")))?.into())
}

/// Gitea cannot search by branch, and a repository may have thousands of closed pull requests. So of those that
/// other people opened, only the ones that changed last are read.
pub fn from_branch(gitea: &Gitea, branch: &str) -> Result<Vec<PullRequest>> {
    let ours = format!("/pulls?state=closed&sort=oldest&poster={}", encode(&gitea.user()?));
    // The open ones come first, so that one that is closed meanwhile is not missed.
    let mut pulls = open_ones(gitea)?;
    pulls.extend(gitea.client.list(&gitea.path(&ours))?);
    let latest: Vec<Option<Pull>> = gitea.client.get(&gitea.path("/pulls?state=closed&sort=recentupdate&limit=50"))?;
    pulls.extend(latest.into_iter().flatten());
    only_from(gitea, branch, pulls)
}

pub fn open(gitea: &Gitea, proposal: &Proposal) -> Result<PullRequest> {
    // Gitea itself would allow a second one into another base.
    let existing = || Ok(only_from(gitea, proposal.branch, open_ones(gitea)?)?.into_iter().next());
    if let Some(pull) = existing()? {
        return Ok(pull);
    }
    let head = if gitea.own_repository == gitea.repository {
        proposal.branch.to_owned()
    } else {
        format!("{}:{}", owner_of(&gitea.own_repository), proposal.branch)
    };
    let title = text::clip(proposal.title, LONGEST_TITLE);
    let body = json!({"head": head, "base": proposal.base, "title": title, "body": proposal.body});
    let path = gitea.path("/pulls");
    let answer = gitea.client.call(&Method::POST, &path, Some(&body), &[404, 409])?;
    let failure = || gitea.client.failure(&Method::POST, &path, &answer);
    match answer.status {
        404 => {
            let mut error = failure();
            error.hint =
                format!("check that {} takes pull requests and has the branch {}", gitea.repository, proposal.base);
            Err(error)
        }
        409 => existing()?.ok_or_else(failure),
        _ => Ok(gitea.client.read::<Pull>(&answer)?.into()),
    }
}

pub fn edit(gitea: &Gitea, number: u64, edit: &Edit) -> Result<()> {
    let title = edit.title.map(|title| text::clip(title, LONGEST_TITLE));
    let state = edit.closes.then_some("closed");
    let mut changes = Map::new();
    for (key, value) in [("base", edit.base), ("title", title.as_deref()), ("body", edit.body), ("state", state)] {
        if let Some(value) = value {
            changes.insert(key.to_owned(), value.into());
        }
    }
    gitea.client.send(&Method::PATCH, &gitea.path(&format!("/pulls/{number}")), &changes.into())
}

fn open_ones(gitea: &Gitea) -> Result<Vec<Pull>> {
    gitea.client.list(&gitea.path("/pulls?state=open&sort=oldest"))
}

/// The newest first. Of two readings of one pull request, the later counts.
fn only_from(gitea: &Gitea, branch: &str, mut pulls: Vec<Pull>) -> Result<Vec<PullRequest>> {
    pulls.retain(|pull| pull.head.label == branch);
    if !pulls.is_empty() {
        // Anyone's fork may have a branch of the same name.
        let own = gitea.own()?.id;
        pulls.retain(|pull| pull.head.repo_id == own);
    }
    pulls.reverse();
    pulls.sort_by_key(|pull| Reverse(pull.number));
    pulls.dedup_by_key(|pull| pull.number);
    Ok(pulls.into_iter().map(Into::into).collect())
}
