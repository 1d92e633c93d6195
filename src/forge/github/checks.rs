//! A commit's statuses, check runs and workflow runs as one list, and the logs of Actions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::GitHub;
use super::gh::Request;
use crate::forge::web::encode;
use crate::forge::{Check, CheckState, Status};
use crate::model::CommitId;
use crate::sys::error::{Kind, Result};
use crate::text;

const LONGEST_DESCRIPTION: usize = 140;
const MOST_ANNOTATIONS: usize = 50;
const ACTIONS: &str = "github-actions";

#[derive(Deserialize)]
struct CommitStatus {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    status: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Output,
    check_suite: Option<Suite>,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
    annotations_count: u64,
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    check_suite_id: Option<u64>,
    path: String,
    event: String,
    status: Option<String>,
    html_url: String,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: u64,
    annotation_level: Option<String>,
    message: Option<String>,
}

pub fn set_status(github: &GitHub, commit: &CommitId, status: &Status) -> Result<bool> {
    let state = match status.state {
        CheckState::Passed => "success",
        CheckState::Failed => "failure",
        CheckState::Pending | CheckState::Undecided => "pending",
    };
    // GitHub refuses a description with a character of four bytes, such as an emoji.
    let description = text::one_line(&status.description.replace(|c: char| c.len_utf8() == 4, ""));
    let body = json!({
        "context": status.name,
        "state": state,
        "description": text::clip(&description, LONGEST_DESCRIPTION),
        "target_url": status.url,
    });
    let request = Request::post(github.path(&format!("statuses/{}", encode(commit.as_str()))), body);
    Ok(github.client.send_unless(&request, &[403, 404])?.is_some())
}

pub fn all(github: &GitHub, commit: &CommitId) -> Result<Vec<Check>> {
    let runs = check_runs(github, commit)?;
    let workflows = workflow_runs(github, commit)?;
    let mut checks: Vec<_> = statuses(github, commit)?.into_iter().map(Check::from).collect();
    for (name, run) in latest(&runs, &workflows) {
        checks.push(run.to_check(github, name)?);
    }
    let has_no_job = |workflow: &&WorkflowRun| !runs.iter().any(|run| workflow.has(run));
    checks.extend(workflows.iter().filter(has_no_job).map(WorkflowRun::to_check));
    Ok(worst_of_each_name(checks))
}

pub fn log(github: &GitHub, check: &Check) -> Result<Option<String>> {
    let Some(job) = &check.job else { return Ok(None) };
    let request = Request::log(github.path(&format!("actions/jobs/{}/logs", encode(job))));
    Ok(github.client.send_unless(&request, &[403, 404, 410])?.map(|response| plain_log(&response.body)))
}

fn statuses(github: &GitHub, commit: &CommitId) -> Result<Vec<CommitStatus>> {
    #[derive(Deserialize)]
    struct Page {
        statuses: Vec<CommitStatus>,
    }
    let path = github.path(&format!("commits/{}/status", encode(commit.as_str())));
    github.client.list_in(&path, &[], |page: Page| page.statuses)
}

/// Of a job that was run again, GitHub gives only the last attempt.
fn check_runs(github: &GitHub, commit: &CommitId) -> Result<Vec<CheckRun>> {
    #[derive(Deserialize)]
    struct Page {
        check_runs: Vec<CheckRun>,
    }
    let path = github.path(&format!("commits/{}/check-runs", encode(commit.as_str())));
    github.client.list_in(&path, &[("filter", "latest")], |page: Page| page.check_runs)
}

/// There are none on a server without Actions, or for a token that may not read them.
fn workflow_runs(github: &GitHub, commit: &CommitId) -> Result<Vec<WorkflowRun>> {
    #[derive(Deserialize)]
    struct Page {
        workflow_runs: Vec<WorkflowRun>,
    }
    let query = [("head_sha", commit.as_str()), ("exclude_pull_requests", "true")];
    match github.client.list_in(&github.path("actions/runs"), &query, |page: Page| page.workflow_runs) {
        Err(err) if err.kind == Kind::ForgeRefused => Ok(Vec::new()),
        result => result,
    }
}

/// Names each check run, and leaves out those that a later run of the same workflow for the same event has replaced.
fn latest<'a>(runs: &'a [CheckRun], workflows: &[WorkflowRun]) -> Vec<(String, &'a CheckRun)> {
    let workflow_of = |run: &CheckRun| workflows.iter().find(|workflow| workflow.has(run));
    let is_replaced = |run: &CheckRun, workflow: &WorkflowRun| {
        let mut repeats = runs.iter().filter(|other| other.name == run.name && other.state() != CheckState::Undecided);
        repeats.any(|repeat| workflow_of(repeat).is_some_and(|later| later.follows(workflow)))
    };
    let named = |run: &'a CheckRun| match workflow_of(run) {
        Some(workflow) if is_replaced(run, workflow) => None,
        Some(workflow) => Some((format!("{} / {}", workflow.file(), run.name), run)),
        None => Some((run.name.clone(), run)),
    };
    runs.iter().filter_map(named).collect()
}

/// A job runs twice on one commit if both the push and the pull request start it. A pass must not hide a failure.
fn worst_of_each_name(mut checks: Vec<Check>) -> Vec<Check> {
    checks.sort_by_key(|check| match check.state {
        CheckState::Failed => 0,
        CheckState::Pending => 1,
        CheckState::Passed => 2,
        CheckState::Undecided => 3,
    });
    let mut by_name = BTreeMap::new();
    for check in checks {
        by_name.entry(check.name.clone()).or_insert(check);
    }
    by_name.into_values().collect()
}

fn plain_log(log: &str) -> String {
    static TIME: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?m)^\x{feff}?[0-9-]{10}T[0-9:.]{8,}Z ?"));
    text::without_controls(&TIME.replace_all(log, "").replace('\r', "\n"))
}

impl From<CommitStatus> for Check {
    fn from(status: CommitStatus) -> Self {
        let state = match status.state.as_str() {
            "success" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Pending,
        };
        let summary = status.description.unwrap_or_default();
        Self { name: status.context, state, summary, url: status.target_url, job: None }
    }
}

impl CheckRun {
    fn state(&self) -> CheckState {
        match (self.status.as_str(), self.conclusion.as_deref()) {
            ("completed", Some("success")) => CheckState::Passed,
            ("completed", Some("failure" | "timed_out")) => CheckState::Failed,
            ("completed" | "waiting", _) => CheckState::Undecided,
            _ => CheckState::Pending,
        }
    }

    /// The check run of a job of Actions has the job's number.
    fn is_job(&self) -> bool {
        self.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some(ACTIONS))
    }

    fn to_check(&self, github: &GitHub, name: String) -> Result<Check> {
        let mut state = self.state();
        let output = &self.output;
        let mut summary: Vec<_> =
            [&output.title, &output.summary, &output.text].into_iter().flatten().cloned().collect();
        if state == CheckState::Failed && output.annotations_count > 0 {
            summary.extend(self.failure_annotations(github)?);
        }
        if state == CheckState::Failed && self.is_job() && self.never_started(github)? {
            state = CheckState::Undecided;
        }
        summary.retain(|part| !part.trim().is_empty());
        let job = self.is_job().then(|| self.id.to_string());
        Ok(Check { name, state, summary: summary.join("\n"), url: self.html_url.clone(), job })
    }

    fn failure_annotations(&self, github: &GitHub) -> Result<Vec<String>> {
        let path = github.path(&format!("check-runs/{}/annotations", self.id));
        let mut annotations: Vec<Annotation> = github.client.list(&path, &[])?;
        annotations.retain(|annotation| annotation.annotation_level.as_deref() == Some("failure"));
        let line = |Annotation { path, start_line, message, .. }| {
            format!("{path}:{start_line}: {}", message.unwrap_or_default())
        };
        Ok(annotations.into_iter().take(MOST_ANNOTATIONS).map(line).collect())
    }

    /// A job that gets no runner, as when the account's minutes are used up, fails with no step.
    fn never_started(&self, github: &GitHub) -> Result<bool> {
        #[derive(Deserialize)]
        struct Job {
            steps: Option<Vec<IgnoredAny>>,
        }
        let request = Request::get(github.path(&format!("actions/jobs/{}", self.id)));
        let Some(response) = github.client.send_unless(&request, &[403, 404, 410])? else { return Ok(false) };
        Ok(response.json::<Job>()?.steps.is_some_and(|steps| steps.is_empty()))
    }
}

impl WorkflowRun {
    fn has(&self, run: &CheckRun) -> bool {
        run.check_suite.as_ref().is_some_and(|suite| Some(suite.id) == self.check_suite_id)
    }

    fn follows(&self, other: &Self) -> bool {
        self.path == other.path && self.event == other.event && self.check_suite_id > other.check_suite_id
    }

    /// A workflow's title need not be unique, and can differ from run to run.
    fn file(&self) -> &str {
        let path = self.path.split('@').next().unwrap_or_default();
        path.split_once(".github/workflows/").map_or(path, |(_, file)| file)
    }

    /// For one with no job: it is yet to start, its file is invalid, or it waits for a maintainer's approval.
    fn to_check(&self) -> Check {
        let is_coming = matches!(self.status.as_deref(), Some("requested" | "queued" | "pending" | "in_progress"));
        Check {
            name: self.file().to_owned(),
            state: if is_coming { CheckState::Pending } else { CheckState::Undecided },
            summary: "No job of this workflow has started.".to_owned(),
            url: Some(self.html_url.clone()),
            job: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::CheckState::{Failed, Passed, Pending, Undecided};

    fn check_run(suite: usize, status: &str, conclusion: Option<&str>) -> CheckRun {
        let run = json!({
            "id": 1, "name": "test", "status": status, "conclusion": conclusion, "check_suite": {"id": suite},
            "output": {"annotations_count": 0},
        });
        serde_json::from_value(run).unwrap()
    }

    /// Each row is a later workflow run with one job: its file, its event and the job's conclusion.
    fn states(rows: &[[&str; 3]]) -> Vec<(String, CheckState)> {
        let mut runs = Vec::new();
        let mut workflows = Vec::new();
        for (suite, [file, event, conclusion]) in rows.iter().enumerate() {
            runs.push(check_run(suite, "completed", Some(conclusion)));
            let path = format!(".github/workflows/{file}");
            let workflow = json!({"check_suite_id": suite, "path": path, "event": event, "html_url": ""});
            workflows.push(serde_json::from_value(workflow).unwrap());
        }
        let github = GitHub::new("git.example", "a/b", "a/b", "/".as_ref()).unwrap();
        let checks = latest(&runs, &workflows).into_iter().map(|(name, run)| run.to_check(&github, name).unwrap());
        worst_of_each_name(checks.collect()).into_iter().map(|check| (check.name, check.state)).collect()
    }

    #[test]
    fn jobs_of_one_name_in_two_workflows_are_two_checks() {
        let found = states(&[["a.yml", "push", "failure"], ["b.yml", "push", "success"]]);
        assert_eq!(found, [("a.yml / test".into(), Failed), ("b.yml / test".into(), Passed)]);
    }

    #[test]
    fn a_pass_for_another_event_hides_no_failure() {
        let found = states(&[["a.yml", "pull_request", "failure"], ["a.yml", "push", "success"]]);
        assert_eq!(found, [("a.yml / test".into(), Failed)]);
    }

    #[test]
    fn a_later_run_for_the_same_event_replaces_a_failure() {
        let found = states(&[["a.yml", "pull_request", "failure"], ["a.yml", "pull_request", "success"]]);
        assert_eq!(found, [("a.yml / test".into(), Passed)]);
    }

    #[test]
    fn a_later_run_that_skips_the_job_replaces_nothing() {
        let found = states(&[["a.yml", "pull_request", "failure"], ["a.yml", "pull_request", "skipped"]]);
        assert_eq!(found, [("a.yml / test".into(), Failed)]);
    }

    #[test]
    fn only_a_job_that_ran_to_a_result_decides() {
        for (status, conclusion, state) in [
            ("queued", None, Pending),
            ("waiting", None, Undecided),
            ("completed", Some("timed_out"), Failed),
            ("completed", Some("cancelled"), Undecided),
            ("completed", Some("action_required"), Undecided),
            ("completed", Some("startup_failure"), Undecided),
        ] {
            assert_eq!(check_run(1, status, conclusion).state(), state, "{status} {conclusion:?}");
        }
    }

    #[test]
    fn a_log_becomes_plain_text() {
        let log = "\u{feff}2026-01-02T03:04:05.1234567Z one\n2026-01-02T03:04:06.0000000Z   \x1b[31mtwo\x1b[0m\n";
        assert_eq!(plain_log(log), "one\n  two\n");
    }
}
