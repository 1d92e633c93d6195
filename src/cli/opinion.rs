use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::{Exit, Out, fields, json, memory, views};
use crate::advice::critique::{self, Action, Status};
use crate::advice::opinion::{self, Focus, Request};
use crate::advice::work::{self, Choice};
use crate::model::{Id, Scope};
use crate::ops::Context;
use crate::ops::import::{Input, plan};
use crate::ops::planner::validate_user_text;
use crate::ops::run::{Delivery, Options, run};
use crate::sys::error::{Error, Kind, Result};
use crate::sys::progress::Progress;
use crate::text;

const ADVISORY: &str = "\
A snapshot is made to leave this project, with your code in it. It must hold no secrets, credentials or personal data.
What is recognised as such is removed, but only you can tell the rest: read it before you pass it on.";

/// Write a snapshot of the work to give to an outside reviewer
///
/// The snapshot is a Markdown file with your question and the diff, for a reviewer who does not have the repository.
/// Pass the answer to `git dual apply-critique`.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("focus").args(["milestone", "stuck", "risk"])))]
pub struct OpinionArgs {
    /// Include only these packages [default: those that have not landed, or else your uncommitted changes]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Include your uncommitted changes instead of packages
    #[arg(long, conflicts_with = "ids")]
    uncommitted: bool,
    /// Your question for the reviewer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    question: Option<String>,
    /// Ask whether the work is complete
    #[arg(long)]
    milestone: bool,
    /// Ask for a way forward
    #[arg(long)]
    stuck: bool,
    /// Ask what could go wrong
    #[arg(long)]
    risk: bool,
    /// Skip the prompt, and confirm that you know that the snapshot takes code out of the project
    #[arg(long)]
    acknowledge: bool,
    /// Get the critique from this agent, which can also read the project's files
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

/// Turn a reviewer's critique into actions, and carry out those you pick
///
/// It proposes up to five actions. The changes to code that you pick become one package, which is run at once.
#[derive(clap::Args)]
pub struct CritiqueArgs {
    /// The file with the critique, or - for standard input
    file: PathBuf,
    /// The numbers of the actions to take, such as 1,3 [default: ask at a terminal, or else only list them]
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    pick: Vec<usize>,
    /// The write scope; may be repeated [default: the paths that the actions name, and the test folders]
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// The agent that does the work
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OpinionAnswer<'a> {
    /// The path of the snapshot.
    snapshot: String,
    /// Other files to give the reviewer. Read them first, since not all are redacted.
    attach: &'a [String],
    /// With `--agent`, the path of the critique.
    critique: Option<String>,
}

/// This is the answer if no action is picked.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProposedAnswer<'a> {
    /// The actions that are proposed.
    actions: Vec<ListedAction<'a>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AppliedAnswer<'a> {
    /// The package that was made for the changes to code, if there were any.
    packages: Vec<json::PackageJson>,
    /// What changed in memory, if anything did.
    memory_saved: Option<memory::SavedAnswer>,
    /// All actions, with what became of each.
    actions: Vec<ListedAction<'a>>,
    /// The path of the file that records the outcomes.
    log: String,
}

/// One step that a critique asks for.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ListedAction<'a> {
    /// The number by which you pick it.
    number: usize,
    /// The step, as the critique words it.
    text: &'a str,
    #[serde(flatten)]
    #[cfg_attr(test, schemars(schema_with = "super::json_reference::consequence"))]
    effect: Value,
    /// The ids of the facts that it names, resembles or contradicts.
    memory: &'a [String],
    /// What became of it.
    status: Status,
    /// The reason for that status.
    why: &'a str,
}

impl<'a> ListedAction<'a> {
    fn new(action: &'a Action) -> Self {
        Self {
            number: action.number,
            text: &action.text,
            effect: super::out::to_value(&action.effect),
            memory: &action.memory,
            status: action.status,
            why: &action.why,
        }
    }
}

impl OpinionArgs {
    fn choice(&self) -> Choice<'_> {
        if self.uncommitted {
            Choice::Uncommitted
        } else if self.ids.is_empty() {
            Choice::Latest
        } else {
            Choice::Named(&self.ids)
        }
    }

    fn focus(&self) -> Focus {
        if self.milestone {
            Focus::Milestone
        } else if self.stuck {
            Focus::Stuck
        } else if self.risk {
            Focus::Risk
        } else {
            Focus::General
        }
    }
}

pub fn second_opinion(args: &OpinionArgs, context: &Context, out: &Out) -> Exit {
    let work = work::find(context, &args.choice())?;
    let question = args.question.as_deref();
    if let Some(question) = question {
        validate_user_text(question, "the question")?;
    }
    out.aside(ADVISORY);
    if let Some(agent) = &args.agent {
        out.aside(&format!("{agent} gets it at once, and can read the project's files too."));
    }
    if !args.acknowledge && !out.ask("Type `acknowledge` to go on:")?.eq_ignore_ascii_case("acknowledge") {
        return Err(Error::new(
            Kind::Usage,
            "the advisory was not acknowledged, so nothing was written",
            "type `acknowledge`, or give --acknowledge",
        ));
    }
    let request = Request { work: &work, question, focus: args.focus(), agent: args.agent.as_deref() };
    let opinion = opinion::ask(context, &request)?;
    out.say(&format!("The snapshot is {}", opinion.snapshot.display()));
    match &opinion.critique {
        Some(file) => out.say(&format!("The critique is {}", file.display())),
        None if opinion.attach.is_empty() => {}
        None => {
            let files = opinion.attach.iter().map(|path| context.home.join(path).display().to_string());
            out.say(&format!("Read these too, then attach them: {}", text::join(files)));
        }
    }
    out.json(OpinionAnswer {
        snapshot: opinion.snapshot.display().to_string(),
        attach: &opinion.attach,
        critique: opinion.critique.as_ref().map(|file| file.display().to_string()),
    });
    out.next(&format!(
        "git dual apply-critique {}",
        opinion.critique.as_deref().map_or_else(|| "FILE".to_owned(), text::shell_path)
    ));
    Ok(0)
}

pub fn apply_critique(args: &CritiqueArgs, context: &Context, out: &Out) -> Exit {
    context.refuse_under_guard()?;
    let (source, name) = fields::read(&args.file)?;
    let scope = if args.scope.is_empty() { None } else { Some(Scope::from_flag("--scope", &args.scope)?) };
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
        if out.can_ask() && !out.is_json && !critique.actions.is_empty() {
            picked = ask_for_numbers(out)?;
        }
    }
    if picked.is_empty() {
        out.json(ProposedAnswer { actions: critique.actions.iter().map(ListedAction::new).collect() });
        if !critique.actions.is_empty() {
            out.next("run this again with --pick and the numbers; nothing was changed");
        }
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
        let options = Options {
            agent: args.agent.as_deref(),
            race: &[],
            delivery: Delivery::Keep,
            on_verdict,
            on_need: &|_, _| {},
        };
        error = match run(context, &[id], &options) {
            Ok(summary) => summary.error,
            Err(err) => Some(err),
        };
        critique.conclude(context, id)?;
        packages.push(context.package(id)?);
    }
    out.say(&critique.describe());
    let memory_saved = if saved.changes.is_empty() { None } else { Some(memory::tell("", &saved, out)) };
    let log = critique.log(context, &name)?;
    let answer = AppliedAnswer {
        packages: packages.iter().map(json::package).collect(),
        memory_saved,
        actions: critique.actions.iter().map(ListedAction::new).collect(),
        log: log.display().to_string(),
    };
    if let Some(err) = error {
        return Ok(out.fail(&err, answer));
    }
    out.json(answer);
    for command in packages.iter().filter_map(views::next_steps) {
        out.next(&command);
    }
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
