//! Commit statuses, and the logs of those that Gitea Actions set.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::Gitea;
use crate::forge::web::encode;
use crate::forge::{Check, CheckState, Status};
use crate::model::CommitId;
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::{self, pattern};

const LONGEST_DESCRIPTION: usize = 255;
const LONGEST_LOG: usize = 4 * files::MIB as usize;
/// Actions report a cancelled job as a failure, and older releases a skipped one as a success.
const NOT_RUN: &[&str] = &["Has been cancelled", "Has been skipped"];

#[derive(Deserialize)]
struct Entry {
    id: u64,
    context: String,
    status: String,
    description: String,
    target_url: String,
}

#[derive(Deserialize)]
struct ActionsPage {
    #[serde(alias = "jobs")]
    workflow_runs: Option<Vec<RunOrJob>>,
}

#[derive(Deserialize)]
struct RunOrJob {
    id: u64,
    html_url: String,
}

pub fn set(gitea: &Gitea, commit: &CommitId, status: &Status) -> Result<bool> {
    let state = match status.state {
        CheckState::Pending | CheckState::Undecided => "pending",
        CheckState::Passed => "success",
        CheckState::Failed => "failure",
    };
    let body = json!({
        "context": status.name,
        "state": state,
        "description": text::clip(status.description, LONGEST_DESCRIPTION),
        "target_url": status.url.unwrap_or_default(),
    });
    let path = gitea.path(&format!("/statuses/{}", encode(commit.as_str())));
    Ok(gitea.client.call(&Method::POST, &path, Some(&body), &[403])?.status != 403)
}

pub fn latest(gitea: &Gitea, commit: &CommitId) -> Result<Vec<Check>> {
    let path = format!("/commits/{}/statuses?sort=leastindex", encode(commit.as_str()));
    let mut entries: Vec<Entry> = gitea.client.list(&gitea.path(&path))?;
    entries.sort_by_key(|entry| entry.id);
    let latest: BTreeMap<_, _> = entries.into_iter().map(|entry| (entry.context.clone(), entry)).collect();
    Ok(latest.into_values().map(|entry| check_of(gitea, entry, commit)).collect())
}

fn check_of(gitea: &Gitea, entry: Entry, commit: &CommitId) -> Check {
    static EVENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r" \((?:push|pull_request\w*|release|schedule|workflow_dispatch)\)$"));
    static JOB_PAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"/actions/runs/\d+/jobs/\d+$"));
    let state = match entry.status.as_str() {
        _ if NOT_RUN.contains(&entry.description.as_str()) => CheckState::Undecided,
        "pending" => CheckState::Pending,
        "success" => CheckState::Passed,
        "failure" | "error" => CheckState::Failed,
        _ => CheckState::Undecided,
    };
    let job_page = JOB_PAGE.find(&entry.target_url).map(|page| page.as_str());
    let job = job_page.map(|page| format!("{commit}{page}"));
    let url = if entry.target_url.contains("://") {
        Some(entry.target_url.clone())
    } else {
        // Actions give the page's path alone.
        job_page.map(|page| gitea.page(page))
    };
    Check { name: EVENT.replace(&entry.context, "").into_owned(), state, summary: entry.description, url, job }
}

pub fn log(gitea: &Gitea, check: &Check) -> Result<Option<String>> {
    let Some(job) = &check.job else { return Ok(None) };
    let (commit, page) = job.split_at(job.find('/').unwrap_or(0));
    let answer = match job_id(gitea, commit, page)? {
        Some(id) => {
            // A job that never ran, or whose log has expired, gives 404 or 500.
            gitea.client.call(&Method::GET, &gitea.path(&format!("/actions/jobs/{id}/logs")), None, &[403, 404, 500])?
        }
        // The job's page offers it too, but takes no token, and so only for a public repository.
        None => gitea.client.ask(&Method::GET, &gitea.page(&format!("{page}/logs")), None)?,
    };
    let is_a_log = answer.status == 200 && !answer.header("content-type").is_some_and(|kind| kind.contains("html"));
    let end = &answer.body[answer.body.len().saturating_sub(LONGEST_LOG)..];
    Ok(is_a_log.then(|| String::from_utf8_lossy(end).into_owned()))
}

/// A page counts runs and jobs from the repository's first, and the API has ids. Only the owner may list the runs.
fn job_id(gitea: &Gitea, commit: &str, page: &str) -> Result<Option<u64>> {
    let run_page = page.split("/jobs/").next().unwrap_or_default();
    let run = match id_by_page(gitea, &format!("/actions/runs?head_sha={}&", encode(commit)), run_page)? {
        Some(id) => format!("/actions/runs/{id}"),
        // Where the page's number is not the id, no job there has this page.
        None => run_page.to_owned(),
    };
    id_by_page(gitea, &format!("{run}/jobs?"), page)
}

/// `list` ends where another parameter can follow. Older servers have no such list.
fn id_by_page(gitea: &Gitea, list: &str, page: &str) -> Result<Option<u64>> {
    const MOST_PAGES: usize = 20;
    for number in 1..=MOST_PAGES {
        let listed = gitea.client.get_if_shown::<ActionsPage>(&gitea.path(&format!("{list}limit=50&page={number}")))?;
        let entries = listed.and_then(|listed| listed.workflow_runs).unwrap_or_default();
        let found = entries.iter().find(|entry| entry.html_url.ends_with(page));
        if found.is_some() || entries.is_empty() {
            return Ok(found.map(|entry| entry.id));
        }
    }
    Ok(None)
}
