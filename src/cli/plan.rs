use std::path::PathBuf;

use serde::Serialize;

use super::import::{PlanInput, read, tell, why_nothing_runs};
use super::issues::IssueJson;
use super::{Exit, Out, json, views};
use crate::lifecycle::Action;
use crate::model::{Id, Scope};
use crate::ops::Context;
use crate::ops::accept::{accept, is_asking};
use crate::ops::import::{Addition, Input, Plan, plan};
use crate::ops::issues::{self, ByHand, PlannedIssue, Selection};
use crate::ops::planner::{self, Draft, Goal};
use crate::plan::Brief;
use crate::plan::import::{Imported, Options};
use crate::plan::workflow::Step;
use crate::registry::packages;
use crate::store::Package;
use crate::sys::error::{Kind, Result};
use crate::sys::progress::Progress;
use crate::text;

const EXAMPLE: &str = "\
Examples:
  git dual plan --goal \"make the importer accept CSV\"
  git dual plan --title \"Accept CSV\" --scope 'src/import/**' --check 'cargo test csv'
  git dual plan --workflow @bugfix --goal \"week 53 is rejected\"
  git dual plan --issue 12
  git dual plan --label ready --scope 'src/**'
  git dual plan TODO.md
  git dual plan .    (spec-kit, OpenSpec, Kiro, Task Master, Backlog.md, beads, spec-kitty or Ralph)

A plan in YAML:
  request: Your own words, which the agent gets verbatim.
  packages:
    - title: Accept ISO week dates
      goal: parse(\"2026-W05-3\") returns 28 January 2026.
      scope: [src/date/**, tests/date.rs]
      done_when: [Week 53 works in long years]
      checks: [cargo test week]
      depends_on: []";

/// Make packages from a sentence, an issue, a task list or a plan file
///
/// A package is one piece of work that becomes one commit. Each gets a brief, which you can edit before you run it.
/// With no arguments, this checks the briefs and prints the order in which the packages will run.
#[derive(clap::Args)]
#[command(
    after_help = EXAMPLE,
    group(clap::ArgGroup::new("by_hand").args(["title", "workflow"])),
    group(clap::ArgGroup::new("issues").args(["issue", "label"]).conflicts_with_all(["file", "split", "accept"])),
    group(clap::ArgGroup::new("scoped").args(["title", "workflow", "issue", "label"]).multiple(true))
)]
pub struct Args {
    /// A plan in YAML, a task list, a folder that holds a task list, or - for standard input
    #[arg(value_name = "FILE|DIR", conflicts_with_all = ["goal", "split", "title", "workflow"])]
    file: Option<PathBuf>,
    /// Also import the tasks that are finished
    #[arg(long, requires = "file")]
    include_done: bool,
    /// Import only the tasks with this Task Master tag
    #[arg(long, value_name = "NAME", requires = "file")]
    tag: Option<String>,
    /// Have an agent draft packages for this goal. With --title or --workflow, it only sets their goal
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: Option<String>,
    /// Make packages for the issue with this number or URL. Add your own words with --goal
    #[arg(long, value_name = "N|URL")]
    issue: Option<String>,
    /// Make packages for each open issue that has this label and no packages yet
    #[arg(long, value_name = "NAME", conflicts_with = "title")]
    label: Option<String>,
    /// Have an agent split this package into at most four smaller ones
    #[arg(long, value_name = "WP", conflicts_with_all = ["goal", "title"])]
    split: Option<Id>,
    /// Make a package for each step of this workflow, such as @bugfix, without an agent
    #[arg(long, value_name = "@NAME", conflicts_with_all = ["split", "agent"])]
    workflow: Option<String>,
    /// Grant the waivers and commands that the planner asked for in these packages
    #[arg(long, value_name = "WP", num_args = 1.., conflicts_with_all = ["file", "goal", "split", "by_hand", "agent"])]
    accept: Vec<Id>,
    /// The agent that drafts the packages
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "title"])]
    agent: Option<String>,
    /// Make one package with this title, without an agent
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// The write scope, which is the files that may change; may be repeated [default: the whole repository]
    #[arg(long, value_name = "GLOB", requires = "scoped")]
    scope: Vec<String>,
    /// A command that must pass for this package; may be repeated
    #[arg(long, value_name = "CMD", requires = "title")]
    check: Vec<String>,
    /// A criterion that the work must meet, as a sentence; may be repeated
    #[arg(long, value_name = "TEXT", requires = "title", allow_hyphen_values = true)]
    done_when: Vec<String>,
    /// A package that must be done first; may be repeated
    #[arg(long, value_name = "WP", requires = "title")]
    depends_on: Vec<Id>,
}

/// The whole plan, after a command has added to it.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer {
    #[serde(flatten)]
    packages: json::PackagesJson,
    /// The open packages in groups, in the order of work. The packages of one group can run at once.
    waves: Vec<Vec<Id>>,
    /// Pairs of packages that take turns because their write scopes overlap. The earlier one is first.
    overlaps: Vec<[Id; 2]>,
    /// The packages whose briefs this command wrote.
    written: Vec<Id>,
    /// Warnings about the plan, and the planner's remarks.
    notices: Vec<String>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ImportAnswer<'a> {
    #[serde(flatten)]
    plan: Answer,
    /// Present if a task list was [imported](../topics/importing.md).
    #[serde(skip_serializing_if = "Option::is_none")]
    import: Option<&'a Imported>,
    /// Present with `--issue` or `--label`: what became of each [issue](../topics/issues.md).
    #[serde(skip_serializing_if = "Option::is_none")]
    issues: Option<Vec<IssueJson<'a>>>,
}

pub fn run(args: &Args, context: &Context, out: &Out) -> Exit {
    let agent = args.agent.as_deref();
    let mut imported = None;
    let mut issues = None;
    let selection = args.issue.as_deref().map(Selection::One).or(args.label.as_deref().map(Selection::Labelled));
    args.accept.iter().try_for_each(|id| context.package(*id).map(drop))?;
    args.accept.iter().try_for_each(|id| accept(context, *id).map(drop))?;
    let mut plan = match (&args.file, &args.title, &args.goal, args.split) {
        (Some(path), ..) => {
            match read(path, context, &Options { include_done: args.include_done, tag: args.tag.clone() })? {
                PlanInput::Tasks(tasks) => plan(context, Input::Tasks(imported.insert(tasks)))?,
                PlanInput::Plan(file) => plan(context, Input::File(&file))?,
            }
        }
        _ if let Some(selection) = selection => {
            let (plan, planned) = from_issues(args, selection, context, out)?;
            super::issues::tell(issues.insert(planned), &plan, out);
            plan
        }
        _ if args.workflow.is_some() => {
            plan(context, Input::Additions(&from_workflow(args, args.goal.as_deref(), context)?))?
        }
        (_, Some(title), ..) => plan(context, Input::Additions(&[from_flags(args, title, out)?]))?,
        (_, _, Some(words), _) => from_goal(context, &Goal { words, background: "", agent })?,
        (.., Some(id)) => {
            let parent = context.package(id)?;
            let draft = planner::split(context, &parent, agent)?;
            with_remarks(plan(context, Input::Workers(&parent, &draft.additions))?, &draft)
        }
        _ => plan(context, Input::Nothing)?,
    };
    if let Some(imported) = &imported {
        tell(imported, out);
    }
    if plan.written.is_empty() && args.file.is_some() && !plan.packages.is_empty() {
        out.say("The briefs already hold this plan.");
    }
    let failure = issues.as_deref().and_then(super::issues::failure);
    if failure.is_none() || !plan.written.is_empty() {
        let is_drafted = args.goal.is_some() || args.split.is_some() || selection.is_some();
        show(context, &plan, args.title.is_none() && is_drafted, out);
    }
    if failure.as_ref().is_none_or(|err| err.kind != Kind::Interrupted) {
        ask_about_waivers(context, &mut plan, out)?;
    }
    let issues = issues.as_ref().map(|issues| issues.iter().map(super::issues::json).collect());
    let fields = ImportAnswer { plan: answer(&plan), import: imported.as_ref(), issues };
    if let Some(err) = &failure {
        if let Some(command) = command_to_accept(&plan) {
            out.next(&command);
        }
        return Ok(out.fail(err, fields));
    }
    out.json(fields);
    if let Some(command) = command_to_accept(&plan) {
        out.next(&format!("{command}    (then `git dual run`)"));
        return Ok(0);
    }
    let first = plan.waves.first().map(|wave| &plan.packages[&wave[0]]);
    match first.and_then(Package::next_command) {
        Some(command) if first.is_some_and(|package| package.next_action() == Action::HandOff) => {
            out.next(&format!("git dual run    (or `{command}` for one round)"));
        }
        Some(command) => out.next(&format!("{command}    (or `git dual run` for the whole plan)")),
        None => out.say(why_nothing_runs(imported.as_ref())),
    }
    Ok(0)
}

pub fn from_goal(context: &Context, goal: &Goal) -> Result<Plan> {
    let draft = planner::draft(context, goal)?;
    Ok(with_remarks(plan(context, Input::Additions(&draft.additions))?, &draft))
}

fn from_issues(args: &Args, selection: Selection, context: &Context, out: &Out) -> Result<(Plan, Vec<PlannedIssue>)> {
    let goal = args.goal.as_deref();
    goal.map_or(Ok(()), |goal| planner::validate_user_text(goal, "the goal"))?;
    let from_the_flags = |issue_title: &str| match &args.title {
        Some(title) => Ok(vec![from_flags(args, title, out)?]),
        None => from_workflow(args, Some(goal.unwrap_or(issue_title)), context),
    };
    let is_by_hand = args.title.is_some() || args.workflow.is_some();
    let request = issues::Request {
        selection,
        words: goal.or(args.title.as_deref()).unwrap_or_default(),
        scope: scope_of(args)?,
        agent: args.agent.as_deref(),
        by_hand: is_by_hand.then_some(&from_the_flags as ByHand),
    };
    issues::plan(context, &request)
}

fn scope_of(args: &Args) -> Result<Scope> {
    if args.scope.is_empty() { Ok(Scope::everything()) } else { Scope::from_flag("--scope", &args.scope) }
}

fn with_remarks(mut plan: Plan, draft: &Draft) -> Plan {
    plan.notices.extend(draft.remarks.iter().map(|remark| format!("the planner says: {remark}")));
    plan
}

/// The packages that were just drafted, and that ask for the user's yes.
fn asking(plan: &Plan) -> Vec<&Package> {
    let written = plan.written.iter().map(|id| &plan.packages[id]);
    written.filter(|package| is_asking(package)).collect()
}

pub fn command_to_accept(plan: &Plan) -> Option<String> {
    let ids: Vec<_> = asking(plan).iter().map(|package| package.id().to_string()).collect();
    (!ids.is_empty()).then(|| format!("git dual plan --accept {}", ids.join(" ")))
}

/// Only the user's own yes may lead here.
pub fn accept_all(context: &Context, plan: &mut Plan) -> Result<()> {
    for id in asking(plan).into_iter().map(Package::id).collect::<Vec<_>>() {
        plan.packages.insert(id, accept(context, id)?);
    }
    Ok(())
}

/// Asks a user at a terminal once, for all that [`show`] has listed.
pub fn ask_about_waivers(context: &Context, plan: &mut Plan, out: &Out) -> Result<()> {
    if !asking(plan).is_empty() && out.can_ask() && out.confirm("Allow these changes?")? {
        accept_all(context, plan)?;
    }
    Ok(())
}

/// Prints the waves, and the waivers that are asked for. What an agent drafted is shown `in_detail`.
pub fn show(context: &Context, plan: &Plan, in_detail: bool, out: &Out) {
    plan.notices.iter().for_each(|notice| out.warn(notice));
    if !plan.written.is_empty() {
        out.say(&format!(
            "Wrote {} to {}/.",
            text::count(plan.written.len(), "brief"),
            context.config.packets_dir.0.display()
        ));
    }
    for (number, wave) in (1..).zip(&plan.waves) {
        out.say(&format!("wave {number}"));
        for package in wave.iter().map(|id| &plan.packages[id]) {
            let needs = &package.brief.depends_on;
            let after = if needs.is_empty() { String::new() } else { format!("  (after {})", text::some_of(needs, 8)) };
            let turn = plan.turns.get(&package.id()).filter(|other| !needs.contains(other));
            let turn =
                text::join(turn.map(|other| format!("  (takes turns with {other}: their write scopes overlap)")));
            out.say(&format!("  {}  {}{after}{turn}", package.id(), package.brief.title));
            if in_detail && plan.written.contains(&package.id()) {
                out.say(&views::draft(package));
            }
        }
    }
    let asking = asking(plan);
    if !asking.is_empty() {
        out.say(&views::asked_waivers(&asking));
    }
}

pub fn answer(plan: &Plan) -> Answer {
    Answer {
        packages: json::packages(plan.packages.values()),
        waves: plan.waves.clone(),
        overlaps: plan.turns.iter().map(|(id, earlier)| [*earlier, *id]).collect(),
        written: plan.written.clone(),
        notices: plan.notices.clone(),
    }
}

fn from_workflow(args: &Args, goal: Option<&str>, context: &Context) -> Result<Vec<Addition>> {
    let name = args.workflow.as_deref().unwrap_or_default();
    let workflow = packages::workflow(&context.home, name)?;
    match goal {
        Some(goal) => planner::validate_user_text(goal, "the goal")?,
        None => context
            .progress
            .warn("with no --goal, the briefs do not say what this is about; fill in their heading `User's words`"),
    }
    let scope = scope_of(args)?;
    workflow.remarks.iter().for_each(|remark| context.progress.warn(remark));
    let addition = |step: &Step| {
        let approvals = text::clip(&text::join(&step.approvals), 300);
        Addition {
            brief: step.brief(goal.unwrap_or_default(), &scope),
            place: name.to_owned(),
            after: step.after.clone(),
            asks: Vec::new(),
            hold: (!approvals.is_empty()).then(|| format!("the workflow asks for your approval first: {approvals}")),
        }
    };
    Ok(workflow.steps.iter().map(addition).collect())
}

fn from_flags(args: &Args, title: &str, out: &Out) -> Result<Addition> {
    planner::validate_user_text(title, "the title")?;
    if args.scope.is_empty() {
        out.warn("with no --scope it may change the whole repository, and takes turns with every other package");
    }
    let goal = args.goal.as_deref().unwrap_or(title);
    let title = text::one_line(title);
    let mut done_when: Vec<_> = args.done_when.iter().map(|criterion| text::one_line(criterion)).collect();
    if done_when.is_empty() && args.check.is_empty() {
        done_when.push(format!("This is done: {title}"));
    }
    let brief = Brief {
        title,
        goal: goal.trim().to_owned(),
        users_words: goal.to_owned(),
        scope: scope_of(args)?,
        checks: args.check.clone(),
        depends_on: args.depends_on.clone(),
        done_when,
        ..Brief::default()
    };
    Ok(Addition { brief, place: "the flags".to_owned(), ..Addition::default() })
}
