use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Exit, Out, json};
use crate::cycle::Project;
use crate::cycle::import::{PlanFile, plan};
use crate::error::{Error, Kind, Result};
use crate::plan::native::PLAN_LIMIT;
use crate::{files, text};

const EXAMPLE: &str = "\
A plan:

  request: Your own words, which the agent gets verbatim.
  packages:
    - title: Accept ISO week dates
      goal: parse(\"2026-W05-3\") returns 28 January 2026.
      scope: [src/date/**, tests/date.rs]
      done_when: [Week 53 works in long years]
      checks: [cargo test week]
      depends_on: []";

/// Turn a plan into briefs; with no file, check the briefs and print their waves
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A YAML plan, or - for standard input
    file: Option<PathBuf>,
}

pub fn run(args: &Args, project: &Project, out: &Out) -> Exit {
    let file = args.file.as_deref().map(|path| read(path, project)).transpose()?;
    let plan = plan(project, file.as_ref())?;
    if file.is_some() {
        let folder = project.config.packets_dir.0.display();
        out.say(&match plan.written.len() {
            0 => "The briefs already hold this plan.".to_owned(),
            number => format!("Wrote {} to {folder}/.", text::count(number, "brief")),
        });
    }
    for (number, wave) in (1..).zip(&plan.waves) {
        out.say(&format!("wave {number}"));
        for package in wave.iter().map(|id| &plan.packages[id]) {
            let needs = &package.brief.depends_on;
            let after = if needs.is_empty() { String::new() } else { format!("  (after {})", text::some_of(needs, 8)) };
            let turn = plan.turns.get(&package.id()).filter(|other| !needs.contains(other));
            let turn = text::join(turn.map(|other| format!("  (takes turns with {other}: their scopes overlap)")));
            out.say(&format!("  {}  {}{after}{turn}", package.id(), package.brief.title));
        }
    }
    let mut fields = json::packages(plan.packages.values());
    fields["waves"] = json!(plan.waves);
    fields["overlaps"] = plan.turns.iter().map(|(id, earlier)| json!([earlier, id])).collect();
    out.json(fields);
    match plan.waves.first().and_then(|wave| plan.packages[&wave[0]].next_command()) {
        Some(command) => out.next(&format!("{command}    (or `git dual run` for the whole plan)")),
        None => out.say("Nothing is left to do."),
    }
    Ok(0)
}

fn read(path: &Path, project: &Project) -> Result<PlanFile> {
    if path == Path::new("-") {
        let text = files::read_text_from(std::io::stdin(), "<stdin>", PLAN_LIMIT, Kind::Plan)?;
        return Ok(PlanFile { name: "<stdin>".into(), identity: "-".into(), text });
    }
    let name = path.display().to_string();
    let missing =
        || Error::new(Kind::Plan, format!("there is no file {name}"), "write a plan as `git dual help plan` shows");
    let text = files::read_text(path, PLAN_LIMIT, Kind::Plan)?.ok_or_else(missing)?;
    let full = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    Ok(PlanFile { name, identity: full.strip_prefix(&project.home).unwrap_or(&full).display().to_string(), text })
}
