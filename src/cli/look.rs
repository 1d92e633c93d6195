use serde_json::json;

use super::{Exit, Out, json, views};
use crate::model::Id;
use crate::ops::{Context, inspect};
use crate::store::Package;
use crate::sys::error::Result;
use crate::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the packages and their lanes
    Status,
    /// Show one package: its brief, findings, report and receipt
    Show {
        #[arg(value_name = "WP")]
        id: Id,
    },
    /// Print a package's change, new files included
    Diff {
        #[arg(value_name = "WP")]
        id: Id,
        /// Only the files and the size of each change
        #[arg(long)]
        stat: bool,
    },
    /// Print a package's history, with the output of its agent and gates
    Log {
        #[arg(value_name = "WP")]
        id: Id,
    },
}

pub fn run(command: &Command, context: &Context, out: &Out) -> Exit {
    match command {
        Command::Status => status(context, out)?,
        Command::Show { id } => {
            let package = context.package(*id)?;
            let mut related = context.related(&package).unwrap_or_else(|_| [(*id, package)].into());
            context.explain_waits(&mut related)?;
            show(context, &related[id], out)?;
        }
        Command::Diff { id, stat } => {
            let patch = inspect::diff(context, &context.package(*id)?, *stat)?;
            if out.is_json {
                out.json(json!({"id": id, "diff": String::from_utf8_lossy(&patch)}))
            } else {
                out.bytes(&patch)
            }
        }
        Command::Log { id } => log(context, &context.package(*id)?, out)?,
    }
    Ok(0)
}

fn status(context: &Context, out: &Out) -> Result<()> {
    let packages = context.overview()?;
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
    }
    Ok(())
}

fn show(context: &Context, package: &Package, out: &Out) -> Result<()> {
    let record = &package.record;
    let brief = &package.brief;
    let report = inspect::report(context, package);
    let receipt = inspect::receipt(context, package)?;
    let attempt = record.attempt.as_ref().map(|attempt| format!("refs/dual/{}/{}", record.id, attempt.number));
    let rows = [
        ("goal", Some(text::one_line(&brief.goal))),
        ("scope", Some(brief.scope.describe())),
        ("checks", Some(text::join(&brief.checks))),
        ("after", Some(text::join(&brief.depends_on))),
        ("brief", Some(context.brief_name(record.id))),
        ("target", Some(record.target.clone())),
        ("worktree", package.worktree().map(|path| path.display().to_string())),
        ("lease", package.lease.as_ref().map(|lease| format!("{}, until {:.0}", lease.owner, lease.expires))),
        ("attempt", attempt.clone()),
        ("agent", record.agent.clone()),
        ("guard", record.guard.map(|level| level.to_string())),
        ("used", record.usage.describe()),
        (
            "receipt",
            receipt.as_ref().map(|_| {
                let commit = package.landed.as_ref().or(record.seal.as_ref().map(|seal| &seal.commit));
                format!("git notes --ref=dual show {}", commit.map_or("", |commit| commit.short()))
            }),
        ),
    ];
    out.say(&format!("{}\n", views::table([package])));
    for (name, value) in
        rows.into_iter().filter_map(|(name, value)| Some((name, value.filter(|text| !text.is_empty())?)))
    {
        out.say(&format!("{name:10}{value}"));
    }
    if !record.findings.is_empty() {
        out.say(&format!("\nFindings:{}", views::findings(&record.findings)));
    }
    report.as_ref().inspect(|report| {
        out.say(&format!("\nThe report of round {}, which is not proof:\n{}", record.round, crate::plan::quote(report)))
    });

    let mut fields = json::package(package);
    let more = [
        ("uid", json!(record.uid)),
        ("goal", json!(brief.goal)),
        ("checks", json!(brief.checks)),
        ("target", json!(record.target)),
        ("attempt", json!(attempt)),
        ("agent", json!(record.agent)),
        ("guard", json!(record.guard)),
        ("usage", json!(record.usage)),
        ("findings", json::findings(&record.findings)),
        ("report", json!(report)),
        ("receipt", json!(receipt)),
    ];
    more.into_iter().for_each(|(key, value)| fields[key] = value);
    out.json(fields);
    views::next_steps(package).inspect(|command| out.next(command));
    Ok(())
}

fn log(context: &Context, package: &Package, out: &Out) -> Result<()> {
    let mut events = Vec::new();
    for (event, output) in inspect::log(context, package)? {
        out.say(&format!("== {} {}", event.time, event.text));
        output.as_deref().map(str::trim_end).filter(|text| !text.is_empty()).inspect(|text| out.say(text));
        let log = event.log.as_deref().map(json::path);
        if out.is_json {
            events.push(json!({"time": event.time, "text": event.text, "log": log, "output": output}));
        }
    }
    out.json(json!({"id": package.id(), "events": events}));
    Ok(())
}
