//! The loop's tools. Each runs the program's own command; long ones outlive the server, and leave their result in the git directory.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::file_tools::FileTools;
use crate::daemon::Answer;
use crate::guard::refuse_if_inner;
use crate::model::Id;
use crate::ops::planner::validate_user_text;
use crate::ops::{Context, locking};
use crate::plan::issue::Reference;
use crate::plan::native::{self, PLAN_LIMIT};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::sys::process::{self, Process};
use crate::sys::progress::Silent;
use crate::text;
use crate::verify::fingerprint;

const MOST_JOBS: usize = 40;
const JOBS_SHOWN: usize = 5;
const PACKAGES_SHOWN: usize = 40;
const LONGEST_TEXT: usize = 3000;

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum JobState {
    Running,
    Finished,
    Killed,
}

#[derive(Serialize)]
struct Started<'a> {
    job: &'a str,
    state: JobState,
    next: &'static str,
}

#[derive(Serialize)]
struct Job {
    job: String,
    state: JobState,
    /// The JSON that its command printed.
    result: Option<Value>,
    progress: String,
}

#[derive(Serialize)]
struct Status {
    /// The JSON of `status` or `show`.
    #[serde(flatten)]
    printed: Value,
    jobs: Vec<Job>,
}

fn answer(result: impl Serialize) -> Answer {
    let mut fields = serde_json::to_value(result).unwrap_or_default();
    bound(&mut fields);
    Answer::json(fields)
}

/// Keeps a large plan or a long log from filling the agent's context. Open packages come first.
fn bound(value: &mut Value) {
    match value {
        Value::String(text) => *text = text::clip(text, LONGEST_TEXT),
        Value::Array(items) => {
            if items.len() > PACKAGES_SHOWN {
                items.sort_by_key(|item| {
                    (item["landed"] == true || item["lane"] == "cancelled", item["lane"] == "backlog")
                });
                let more = items.split_off(PACKAGES_SHOWN).len();
                items.push(format!("and {more} more").into());
            }
            items.iter_mut().for_each(bound);
        }
        Value::Object(fields) => fields.values_mut().for_each(bound),
        _ => {}
    }
}

fn command(folder: &Path, arguments: &[&str]) -> Result<Process> {
    Ok(Process::new(process::own_program()?, folder).arg("--json").args(arguments))
}

fn finish(command: &Process) -> Result<Value> {
    let output = command.output()?;
    let crashed = |_| {
        Error::new(Kind::Io, text::last_lines(&String::from_utf8_lossy(&output.stderr), 3), "run `git dual doctor`")
    };
    let fields: Value = serde_json::from_slice(&output.stdout).map_err(crashed)?;
    serde_json::from_value(fields["error"].clone()).map_or(Ok(fields), Err)
}

fn parse_id(id: &str) -> Result<Id> {
    id.parse().map_err(|cause: String| Error::new(Kind::Usage, cause, "status lists the packages"))
}

pub fn plan(folder: &Path, call: &super::arguments::Plan) -> Result<Answer> {
    refuse_if_inner()?;
    let context = Context::open(folder, &Silent)?;
    let draft = |flag: String| start(&context, "plan", &command(folder, &["plan", &flag])?);
    match [&call.plan, &call.file, &call.goal, &call.issue, &call.label].map(Option::as_deref) {
        [Some(text), None, None, None, None] => {
            refuse_waivers(text).and_then(|()| finish(&command(folder, &["plan", "-"])?.input(text))).map(answer)
        }
        [None, Some(file), None, None, None] => {
            let path = FileTools::new(folder, None)?.confine(file.as_ref())?;
            if path.is_file() {
                refuse_waivers(&files::read_text(&path, PLAN_LIMIT, Kind::Plan)?.unwrap_or_default())?;
            }
            finish(&command(folder, &["plan"])?.arg(path)).map(answer)
        }
        [None, None, Some(goal), None, None] => {
            validate_user_text(goal, "the goal")?;
            draft(format!("--goal={goal}"))
        }
        [None, None, None, Some(issue), None] => {
            Reference::parse(issue)?;
            draft(format!("--issue={issue}"))
        }
        [None, None, None, None, Some(label)] => draft(format!("--label={label}")),
        _ => Err(Error::new(
            Kind::Usage,
            "give one of `plan`, `file`, `goal`, `issue` and `label`",
            "to see the packages, call status",
        )),
    }
}

/// The text is decoded as the command will decode it, so that both read the same plan.
fn refuse_waivers(plan: &str) -> Result<()> {
    let plan = files::read_text_from(plan.as_bytes(), "the plan", PLAN_LIMIT, Kind::Plan)?;
    let entries = native::parse(&plan, "the plan").unwrap_or_default();
    entries.iter().find(|entry| !entry.brief.allow.is_empty()).map_or(Ok(()), |entry| {
        let message = format!("{}: `allow` is a waiver, and only the user can grant one", entry.place);
        Err(Error::new(Kind::Plan, message, "leave it out, and ask the user to add it to the brief"))
    })
}

/// `verb` is `handoff` or `verify`.
pub fn step(folder: &Path, verb: &str, id: &str, agent: Option<&str>) -> Result<Answer> {
    refuse_if_inner()?;
    let context = Context::open(folder, &Silent)?;
    let id = parse_id(id)?;
    let package = context.package(id)?;
    if locking::is_busy(&context, id) || jobs(&context).iter().any(|job| Lock::is_taken(job) && is_about(job, id)) {
        return Err(Error::new(Kind::Busy, format!("work on {id} is under way"), "follow it with status"));
    }
    // A handoff accepts a changed policy or brief in the user's name.
    if verb == "handoff"
        && let Some(pinned) = &package.record.work.fingerprint
        && let Some(changed) =
            pinned.difference(&fingerprint(&context.policy_for(&package.record.target)?, &package.brief))
    {
        let message = format!("what {id} is judged by has changed since its last handoff: {changed}");
        return Err(Error::new(
            Kind::Waiting,
            message,
            format!("ask the user to look at that, and to run `git dual handoff {id}`"),
        ));
    }
    let command = command(folder, &[verb, &id.to_string()])?.args(agent.map(|name| format!("--agent={name}")));
    start(&context, &format!("{verb} {id}"), &command)
}

/// The files that hold the jobs' results, newest first. A job's process keeps its file locked.
fn jobs(context: &Context) -> Vec<PathBuf> {
    let is_result = |file: &PathBuf| file.extension().is_some_and(|end| end == "json");
    files::children(&context.repo.state_dir().join("jobs")).into_iter().rev().filter(is_result).collect()
}

fn name_of(job: &Path) -> String {
    let stem = job.file_stem().unwrap_or_default().to_string_lossy();
    stem.split_once(' ').map_or("", |(_, name)| name).to_owned()
}

fn is_about(job: &Path, id: Id) -> bool {
    name_of(job).ends_with(&format!(" {id}"))
}

fn start(context: &Context, name: &str, command: &Process) -> Result<Answer> {
    for old in jobs(context).iter().skip(MOST_JOBS).filter(|job| !Lock::is_taken(job)) {
        files::remove(&old.with_extension("log")).and_then(|()| files::remove(old))?;
    }
    let path = context
        .repo
        .state_dir()
        .join("jobs")
        .join(format!("{:020} {name}.json", jiff::Timestamp::now().as_microsecond()));
    files::make_parent(&path)?;
    let result = File::create(&path).at("write", &path)?;
    let log = File::create(path.with_extension("log")).at("write", &path)?;
    result.lock().at("lock", &path)?;
    command.detach(result, log)?;
    Ok(answer(Started { job: name, state: JobState::Running, next: "call status until this job is finished" }))
}

pub fn status(folder: &Path, id: Option<&str>) -> Result<Answer> {
    let id = id.map(parse_id).transpose()?;
    let mut jobs = jobs(&Context::open(folder, &Silent)?);
    jobs.retain(|job| id.is_none_or(|id| is_about(job, id)));
    // Jobs are read first, so that a finished one never stands beside the lanes from before it.
    let jobs = jobs
        .iter()
        .enumerate()
        .filter(|(age, job)| *age < JOBS_SHOWN || Lock::is_taken(job))
        .map(|(_, job)| describe(job))
        .collect();
    let id = id.map(String::from);
    let arguments = match &id {
        Some(id) => vec!["show", id],
        None => vec!["status"],
    };
    Ok(answer(Status { printed: finish(&command(folder, &arguments)?)?, jobs }))
}

fn describe(job: &Path) -> Job {
    let is_running = Lock::is_taken(job);
    let printed = std::fs::read(job).unwrap_or_default();
    let (state, result) = match serde_json::from_slice(&printed) {
        _ if is_running => (JobState::Running, None),
        Ok(result) => (JobState::Finished, Some(result)),
        Err(_) => (JobState::Killed, None),
    };
    let log = std::fs::read(job.with_extension("log")).unwrap_or_default();
    Job { job: name_of(job), state, result, progress: text::last_lines(&String::from_utf8_lossy(&log), 2) }
}
