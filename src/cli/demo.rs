use std::path::PathBuf;

use serde::Serialize;

use super::{Exit, Out, json, views};
use crate::model::Id;
use crate::ops::Context;
use crate::ops::digest::{Selection, digest};
use crate::ops::handoff::{Request, handoff};
use crate::ops::import::{Input, PlanFile, plan};
use crate::ops::land::land_one;
use crate::ops::verify::{VerifyEnding, verify};
use crate::setup::demo;
use crate::sys::error::IoContext;
use crate::text;

/// Watch a package go from plan to landing in a sample repository
///
/// The agent is a script, so you need no API key and no network. The worktrees, the guard, the gates and the commits
/// are real.
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the sample [default: a temporary one]
    dir: Option<PathBuf>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer {
    /// The path of the sample repository.
    directory: String,
    /// Always `scripted`.
    agent: &'static str,
    /// The sample's package.
    packages: Vec<json::PackageJson>,
}

pub fn run(args: &Args, out: &Out) -> Exit {
    let folder = demo::create(args.dir.as_deref())?;
    let read = |file: &std::path::Path| std::fs::read_to_string(file).at("read", file);
    let indent = |text: String| {
        text.lines().map(|line| format!("  | {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    };
    out.say(&format!("A sample project is in {}.", folder.display()));
    out.say("The agent is scripted: it replays a hollow answer, a true one, and an examiner's tests. The worktrees, guard, gates and commits are real.");

    let context = Context::open(&folder, out)?;
    let text = read(&folder.join(demo::PLAN_FILE))?;
    out.say(&format!("\n$ git dual plan {}\n{}", demo::PLAN_FILE, indent(text.clone())));
    plan(&context, Input::File(&PlanFile { name: demo::PLAN_FILE.into(), identity: demo::PLAN_FILE.into(), text }))?;

    let id = Id::after(None);
    let mut verdict = VerifyEnding::Correction;
    while verdict == VerifyEnding::Correction {
        out.say(&format!("\n$ git dual handoff {id}"));
        let handed = handoff(&context, id, &Request::default())?;
        let report =
            read(&context.workspace().report_file(handed.package.record.id, handed.package.record.life.round()))?;
        out.say(&format!(
            "The scripted agent says: {}\n\n$ git dual verify",
            report.lines().next().unwrap_or_default()
        ));
        let verified = verify(&context, id, &Default::default())?;
        out.say(&views::verdict(&verified));
        if let Some(packet) = &verified.packet {
            out.say(&format!("\n{}", indent(read(packet)?)));
        }
        verdict = verified.ending;
    }
    out.say("\n$ git dual land");
    let package = land_one(&context, id)?;
    out.say(&views::table([&package]));
    out.say(&format!("\n$ git dual digest\n{}", super::digest::in_full(&digest(&context, &Selection::All)?)));
    out.json(Answer {
        directory: folder.display().to_string(),
        agent: "scripted",
        packages: vec![json::package(&package)],
    });
    out.next(&format!(
        "cd {} && git log -1 --notes=dual    (then `git dual init` in a project of yours)",
        text::shell_path(&folder)
    ));
    Ok(u8::from(package.landed().is_none()))
}
