use serde::Serialize;

use super::{Exit, Out, json, views};
use crate::git::slop_hook::Hook;
use crate::model::{GuardLevel, Id, Usage};
use crate::ops::{Context, catalog, inspect, waits};
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::progress::Progress;
use crate::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the packages and the state of each
    Status,
    /// Show one package: its brief, findings, report and receipt
    Show {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
    },
    /// Print a package's changes, including new files
    Diff {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
        /// List only the files, with the size of each change
        #[arg(long)]
        stat: bool,
    },
    /// Print a package's history, with the output of its agent and gates
    Log {
        /// The package, such as WP-3
        #[arg(value_name = "WP")]
        id: Id,
    },
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ShowAnswer<'a> {
    #[serde(flatten)]
    package: json::PackageJson,
    /// An id that is the same in every clone, whereas the package's number may differ.
    uid: &'a str,
    /// The goal in its brief.
    goal: &'a str,
    /// The checks in its brief.
    checks: &'a [String],
    /// The branch on which it lands.
    target: &'a str,
    /// The ref of its latest attempt, such as `refs/dual/WP-3/2`.
    attempt: Option<String>,
    /// The agent of its latest round.
    agent: Option<&'a str>,
    /// The [guard](../topics/guard.md) level under which that agent ran.
    guard: Option<GuardLevel>,
    /// What it has used in all its rounds.
    usage: Usage,
    /// The findings of its latest verification.
    findings: Vec<json::FindingJson>,
    /// The agent's report of the latest round.
    report: Option<String>,
    /// Its [receipt](../topics/verification.md#the-receipt), as the release that sealed it wrote it.
    #[cfg_attr(test, schemars(with = "Option<serde_json::Map<String, serde_json::Value>>"))]
    receipt: Option<serde_json::Value>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiffAnswer<'a> {
    /// The package.
    id: Id,
    /// The patch, or with `--stat` its summary. Bytes that are not UTF-8 are replaced.
    diff: &'a str,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LogAnswer {
    /// The package.
    id: Id,
    /// What has happened to it, oldest first.
    events: Vec<LoggedEvent>,
    /// Its open jobs on other machines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    jobs: Vec<json::JobJson>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct LoggedEvent {
    /// When it happened.
    time: String,
    /// What happened.
    text: String,
    /// The path of the log of the agent or gate, if one ran.
    log: Option<String>,
    /// The text of that log.
    output: Option<String>,
}

pub fn run(command: &Command, context: &Context, out: &Out) -> Exit {
    match command {
        Command::Status => status(context, out)?,
        Command::Show { id } => {
            let package = context.package(*id)?;
            let mut related = catalog::related(context, &package).unwrap_or_else(|_| [(*id, package)].into());
            waits::explain(context, &mut related)?;
            show(context, &related[id], out)?;
        }
        Command::Diff { id, stat } => {
            let patch = inspect::diff(context, &context.package(*id)?, *stat)?;
            if out.is_json {
                out.json(DiffAnswer { id: *id, diff: &String::from_utf8_lossy(&patch) })
            } else {
                out.bytes(&patch)
            }
        }
        Command::Log { id } => {
            let mut package = context.package(*id)?;
            waits::add_jobs(context, [&mut package])?;
            log(context, &package, out)?;
        }
    }
    Ok(0)
}

fn status(context: &Context, out: &Out) -> Result<()> {
    let packages = waits::overview(context)?;
    if let Some(loss) = Hook::loss(&context.repo, &context.home) {
        out.warn(loss);
    }
    if out.is_json {
        out.json(json::packages(packages.values()));
    } else {
        out.say(&if packages.is_empty() {
            "There are no packages.".to_owned()
        } else {
            views::table(packages.values())
        });
    }
    if packages.is_empty() {
        out.next(if context.policy().is_ok() { "git dual run --goal \"…\"" } else { "git dual init" });
    } else if let Some(step) = super::overview::step_for_the_user(packages.values()) {
        out.next(&step);
    }
    Ok(())
}

fn show(context: &Context, package: &Package, out: &Out) -> Result<()> {
    let record = &package.record;
    let brief = &package.brief;
    let report = inspect::report(context, package);
    let (receipt, noted) = inspect::receipt_with_its_commit(context, package)?.unzip();
    let attempt = record.work.attempt.as_ref().map(|attempt| format!("refs/dual/{}/{}", record.id, attempt.number));
    let rows = [
        ("goal", Some(text::one_line(&brief.goal))),
        ("scope", Some(brief.scope.describe())),
        ("checks", Some(text::join(&brief.checks))),
        ("after", Some(text::join(&brief.depends_on))),
        ("brief", Some(context.workspace().brief_name(record.id))),
        ("target", Some(record.target.clone())),
        ("review", package.submission.as_ref().and_then(|submission| submission.url.clone())),
        ("worktree", package.worktree().map(|path| path.display().to_string())),
        ("lease", package.lease.as_ref().map(|lease| format!("{}, until {:.0}", lease.owner, lease.expires))),
        ("attempt", attempt.clone()),
        ("agent", record.work.agent.clone()),
        ("workers", Some(text::join(&record.work.workers))),
        ("guard", record.work.guard.map(|level| level.to_string())),
        ("used", record.work.usage.describe()),
        ("receipt", noted.map(|commit| format!("git notes --ref=dual show {}", commit.short()))),
    ];
    out.say(&format!("{}\n", views::table([package])));
    for (name, value) in
        rows.into_iter().filter_map(|(name, value)| Some((name, value.filter(|text| !text.is_empty())?)))
    {
        out.say(&format!("{name:10}{value}"));
    }
    if !record.life.findings().is_empty() {
        out.say(&format!("\nFindings:{}", views::all_findings(record.life.findings())));
    }
    if let Some(report) = &report {
        let round = record.life.round();
        out.say(&format!("\nThe report of round {round}, which is not proof:\n{}", crate::plan::quote(report)));
    }

    out.json(ShowAnswer {
        package: json::package(package),
        uid: &record.uid,
        goal: &brief.goal,
        checks: &brief.checks,
        target: &record.target,
        attempt,
        agent: record.work.agent.as_deref(),
        guard: record.work.guard,
        usage: record.work.usage,
        findings: json::findings(record.life.findings()),
        report,
        receipt,
    });
    if let Some(command) = views::next_steps(package) {
        out.next(&command);
    }
    Ok(())
}

fn log(context: &Context, package: &Package, out: &Out) -> Result<()> {
    let mut events = Vec::new();
    for (entry, output) in inspect::log(context, package)? {
        out.say(&format!("== {} {}", entry.time, entry.text));
        if let Some(output) = output.as_deref().map(str::trim_end).filter(|text| !text.is_empty()) {
            out.say(output);
        }
        if out.is_json {
            let log = entry.log.as_deref().map(json::path);
            events.push(LoggedEvent { time: entry.time, text: entry.text, log, output });
        }
    }
    for job in &package.jobs {
        out.say(&format!("== now: {}", job.describe()));
    }
    out.json(LogAnswer { id: package.id(), events, jobs: json::jobs(package) });
    Ok(())
}
