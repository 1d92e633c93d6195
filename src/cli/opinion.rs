use std::path::PathBuf;

use serde_json::json;

use super::{Exit, Out, fields, json, memory, views};
use crate::advice::critique::{self, Status};
use crate::advice::opinion::{self, Focus};
use crate::model::{Id, Scope};
use crate::ops::Context;
use crate::ops::import::{Input, plan};
use crate::ops::run::{Options, run};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::progress::Progress;
use crate::text;

const ADVISORY: &str = "\
A snapshot is made to leave this project. It must hold no secrets, credentials or personal data.
What is recognised as such is removed, but only you can tell the rest: read it before you pass it on.";

/// Write a snapshot of the work for an outside reviewer
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("focus").args(["milestone", "stuck", "risk"])))]
pub struct OpinionArgs {
    /// Only this package [default: the latest ones]
    #[arg(value_name = "WP")]
    id: Option<Id>,
    /// Ask whether the work is complete
    #[arg(long)]
    milestone: bool,
    /// Ask for a way forward
    #[arg(long)]
    stuck: bool,
    /// Ask what could go wrong
    #[arg(long)]
    risk: bool,
    /// You know that the snapshot leaves the project
    #[arg(long)]
    acknowledge: bool,
    /// Get the critique from this agent, which can also read the project's files
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

/// Propose up to five actions from a critique, and do those that you pick
#[derive(clap::Args)]
pub struct CritiqueArgs {
    /// The critique, or - for standard input
    file: PathBuf,
    /// The actions to take, such as 1,3 [default: ask at a terminal, else only list them]
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    pick: Vec<usize>,
    /// What may change, in place of the paths that the actions name; may be repeated
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// The agent that does the work
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub fn second_opinion(args: &OpinionArgs, context: &Context, out: &Out) -> Exit {
    args.id.map(|id| context.package(id)).transpose()?;
    out.aside(ADVISORY);
    args.agent
        .as_ref()
        .inspect(|agent| out.aside(&format!("{agent} gets it at once, and can read the project's files too.")));
    if !args.acknowledge && !out.ask("Type `acknowledge` to go on:")?.eq_ignore_ascii_case("acknowledge") {
        return Err(Error::new(
            Kind::Usage,
            "the advisory was not acknowledged, so nothing was written",
            "type `acknowledge`, or give --acknowledge",
        ));
    }
    let flags = [(args.milestone, Focus::Milestone), (args.stuck, Focus::Stuck), (args.risk, Focus::Risk)];
    let focus = flags.into_iter().find_map(|(is_set, focus)| is_set.then_some(focus)).unwrap_or(Focus::General);
    let opinion = opinion::ask(context, args.id, focus, args.agent.as_deref())?;
    out.say(&format!("The snapshot is {}", opinion.snapshot.display()));
    match &opinion.critique {
        Some(file) => out.say(&format!("The critique is {}", file.display())),
        None if opinion.attach.is_empty() => {}
        None => out.say(&format!("Read these too, then attach them: {}", text::join(&opinion.attach))),
    }
    out.json(json!({"snapshot": json::path(&opinion.snapshot), "attach": opinion.attach, "critique": opinion.critique.as_deref().map(json::path)}));
    out.next(&format!(
        "git dual apply-critique {}",
        opinion.critique.as_deref().map_or_else(|| "FILE".to_owned(), text::shell_path)
    ));
    Ok(0)
}

pub fn apply_critique(args: &CritiqueArgs, context: &Context, out: &Out) -> Exit {
    context.refuse_under_guard()?;
    let (source, name) = fields::read(&args.file)?;
    let scope = (!args.scope.is_empty()).then(|| Scope::from_flag("--scope", &args.scope)).transpose()?;
    let mut critique = critique::read(context, &source, &name, scope.as_ref())?;
    if critique.left_out > 0 {
        out.warn(&format!("only the first five steps are proposed; the critique has {} more", critique.left_out));
    }
    let mut picked = args.pick.clone();
    if picked.is_empty() {
        out.say(&if critique.actions.is_empty() {
            "The critique asks for nothing.".to_owned()
        } else {
            critique.describe()
        });
        picked = if out.can_ask() && !out.is_json && !critique.actions.is_empty() {
            ask_for_numbers(out)?
        } else {
            Vec::new()
        };
    }
    if picked.is_empty() {
        out.json(json!({"actions": critique.actions}));
        critique
            .actions
            .first()
            .inspect(|_| out.next("run this again with --pick and the numbers; nothing was changed"));
        return Ok(0);
    }
    critique.pick(&picked)?;
    let ids = critique
        .package(context)
        .map(|addition| plan(context, Input::Additions(&[addition])))
        .transpose()?
        .map(|plan| plan.written);
    let saved = critique.change_memory(context)?;
    let mut packages = Vec::new();
    let mut error = None;
    for id in ids.into_iter().flatten() {
        let on_verdict = &|verified: &_| out.step(&views::verdict(verified));
        error = run(context, &[id], &Options { agent: args.agent.as_deref(), land: false, on_verdict })
            .map_or_else(Some, |summary| summary.error);
        critique.conclude(context, id)?;
        packages.push(context.package(id)?);
    }
    out.say(&critique.describe());
    let mut fields = json::packages(&packages);
    fields["memory_saved"] = json!((!saved.changes.is_empty()).then(|| memory::tell("", &saved, out)));
    fields["actions"] = json!(critique.actions);
    fields["log"] = json::path(&critique.log(context, &name)?);
    if let Some(fault) = error {
        return Ok(out.fail(&fault, fields));
    }
    out.json(fields);
    packages.iter().filter_map(views::next_steps).for_each(|command| out.next(&command));
    Ok(u8::from(
        critique.actions.iter().any(|action| picked.contains(&action.number) && action.status == Status::Rejected),
    ))
}

fn ask_for_numbers(out: &Out) -> Result<Vec<usize>> {
    let typed = out.ask("Which should be done? Numbers such as 1,3, or nothing:")?;
    let number = |word: &str| {
        word.parse()
            .map_err(|_| Error::new(Kind::Usage, format!("`{word}` is not a number"), "type numbers such as 1,3"))
    };
    typed.split([',', ' ']).filter(|word| !word.is_empty()).map(number).collect()
}
