use std::num::NonZeroU32;

use serde::Serialize;

use super::notify::Notifier;
use super::{Exit, Out, digest, json, submit, views};
use crate::git::slop_hook::Hook;
use crate::lifecycle::{Action, Lane};
use crate::model::{Id, Usage};
use crate::ops::planner::Goal;
use crate::ops::pull_requests::{Forge, Sent};
use crate::ops::run::{self, Delivery, Options, Submitting, Summary};
use crate::ops::{Context, race};
use crate::store::Package;
use crate::sys::error::Kind;
use crate::sys::progress::Progress;
use crate::text;

const MOST_FRICTION: usize = 10;

/// Have agents work through the plan until it is done or needs you
///
/// It repeats handoff and verify for several packages at a time, and ends with a short digest. If it is interrupted,
/// the same command continues.
#[derive(clap::Args)]
pub struct Args {
    /// Run these packages and those that they depend on [default: the whole plan]
    #[arg(value_name = "WP")]
    ids: Vec<Id>,
    /// Have an agent draft packages for this goal, and then run them
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "ids")]
    goal: Option<String>,
    /// Run the drafted plan without asking. This grants none of the waivers or commands that it asks for
    #[arg(short, long)]
    yes: bool,
    /// How many packages to work on at once [default: `jobs` in the config, or 4]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Land each package once it is sealed
    #[arg(long)]
    land: bool,
    /// Open or update each package's pull request once it is sealed
    #[arg(long, conflicts_with = "land")]
    submit: bool,
    /// With --submit: make one pull request for all the packages
    #[arg(long, requires = "submit")]
    together: bool,
    /// With --submit: keep answering reviews and CI until every pull request is merged or closed
    #[arg(long, requires = "submit")]
    watch: bool,
    /// The agent for all packages
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Race these agents, separated by commas, on each package, and keep the best work
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "agent")]
    race: Vec<String>,
}

/// If you decline the plan that `--goal` drafted, the answer is that of `plan`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Answer<'a, More> {
    #[serde(flatten)]
    more: More,
    #[serde(flatten)]
    progress: json::ProgressJson,
    /// The totals of this run.
    summary: SummaryJson<'a>,
    /// The digest of the packages that the run took up.
    digest: digest::DigestJson<'a>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct SummaryJson<'a> {
    /// How many rounds it took.
    rounds: u32,
    /// How long it took.
    seconds: f64,
    /// What its agents used.
    usage: Usage,
    /// Its new entries in `.dual-brain/friction.md`, which lists the rounds that were not isolated.
    friction: &'a [String],
}

pub fn run(args: &Args, context: &mut Context, out: &Out) -> Exit {
    context.config.jobs = args.jobs.unwrap_or(context.config.jobs);
    if let Some(loss) = Hook::loss(&context.repo, &context.home) {
        out.warn(loss);
    }
    let agent = args.agent.as_deref();
    let race = &args.race;
    race::check_flag(context, race)?;
    let on_sent = |sent: &Sent| submit::tell_of_a_change(sent, out);
    let forge = &Forge::new(digest::for_a_pull_request, &on_sent);
    let delivery = if args.submit {
        Delivery::Submit(Submitting { forge, together: args.together, watch: args.watch })
    } else if args.land {
        Delivery::Land
    } else {
        Delivery::Keep
    };
    let Some(words) = &args.goal else { return carry_out(context, &args.ids, agent, race, delivery, (), out) };
    context.repo.require_identity(&context.home)?;
    let mut plan = super::plan::from_goal(context, &Goal { words, background: "", agent })?;
    super::plan::show(context, &plan, true, out);
    let command_to_accept = super::plan::command_to_accept(&plan);
    if !args.yes && out.can_ask() {
        let with_waivers = if command_to_accept.is_some() { ", with these changes" } else { "" };
        if !out.confirm(&format!("Run {}{with_waivers}?", text::some_of(&plan.written, 8)))? {
            out.json(super::plan::answer(&plan));
            out.next(&format!(
                "edit the briefs, then `git dual run`; or `git dual cancel {}`",
                text::join(plan.written.first())
            ));
            return Ok(0);
        }
        super::plan::accept_all(context, &mut plan)?;
    } else if command_to_accept.is_some() {
        out.warn("nobody was asked, so these changes are not allowed yet; a package that needs one will wait for you");
    }
    carry_out(context, &plan.written, agent, race, delivery, (), out)
}

/// The fields of `more` are added to the JSON.
pub fn carry_out(
    context: &Context,
    ids: &[Id],
    agent: Option<&str>,
    race: &[String],
    delivery: Delivery,
    more: impl Serialize,
    out: &Out,
) -> Exit {
    let on_verdict = &|verified: &_| out.step(&views::verdict(verified));
    let notifier = Notifier::new(context, out);
    let on_need = &|need, packages: &[Package]| notifier.need(need, packages);
    let summary = run::run(context, ids, &Options { agent, race, delivery, on_verdict, on_need })
        .inspect_err(|err| notifier.end("", &[], err.kind.exit_code(), Some(err)))?;
    let packages = &summary.packages;
    let is_finished = |package: &Package| {
        (package.lane() == Lane::Done && !summary.undelivered.contains(&package.id()))
            || (package.lane() == Lane::Cancelled && ids.is_empty())
    };
    out.say(&describe(&summary));
    // One that waits for another stuck package has no step of its own to offer.
    let stuck: Vec<_> = packages.iter().filter(|package| !is_finished(package)).collect();
    let is_first = |package: &&&Package| {
        !summary.waiting.contains(&package.id())
            && !stuck.iter().any(|other| package.brief.depends_on.contains(&other.id()))
    };
    let step_of = |package: &&Package| match delivery {
        Delivery::Submit(_) if package.awaits_landing() => Some(format!("git dual submit {}", package.id())),
        _ => views::next_steps(package),
    };
    let steps: Vec<_> = stuck.iter().filter(is_first).filter_map(step_of).collect();
    // After an interruption, the hint is to run the same command again.
    if !steps.is_empty() && !summary.error.as_ref().is_some_and(|err| err.kind == Kind::Interrupted) {
        out.say(&format!("\nTo go on:\n  {}", steps.join("\n  ")));
    }
    let digest = crate::ops::digest::of_run(context, &summary);
    if let Some(short_form) = digest::short_form(&digest) {
        out.say(&format!("\n{short_form}"));
    }

    let Summary { rounds, time, usage, ref friction, .. } = summary;
    let summary_json = SummaryJson { rounds, seconds: time.as_secs_f64(), usage, friction };
    let fields =
        Answer { more, progress: json::progress(packages), summary: summary_json, digest: digest::json(&digest) };
    let code = summary.error.as_ref().map_or(u8::from(!stuck.is_empty()), |err| err.kind.exit_code());
    notifier.end(&lanes(&summary), packages, code, summary.error.as_ref());
    if let Some(err) = &summary.error {
        return Ok(out.fail(err, fields));
    }
    out.json(fields);
    let has = |action| packages.iter().any(|package| package.next_action() == action);
    if has(Action::Submit) {
        out.next("git dual submit");
    } else if has(Action::Sync) {
        out.next("git dual sync, or git dual run --submit --watch");
    } else if has(Action::Land) && matches!(delivery, Delivery::Keep) {
        let or_submit = if context.repo.has_remote()? { "    (or `git dual submit` for pull requests)" } else { "" };
        out.next(&format!("git dual land{or_submit}"));
    }
    Ok(code)
}

/// As in "3 done, 1 blocked", of the packages that the run took up.
fn lanes(summary: &Summary) -> String {
    let taken_up = || summary.packages.iter().filter(|package| summary.taken_up.contains(&package.id()));
    let in_lane = |lane| taken_up().filter(|package| package.lane() == lane).count();
    let lanes = Lane::ALL.into_iter().filter(|lane| in_lane(*lane) > 0);
    let counts = text::join(lanes.map(|lane| format!("{} {lane}", in_lane(lane))));
    if counts.is_empty() { "there was nothing to do".to_owned() } else { counts }
}

fn describe(summary: &Summary) -> String {
    let shown: Vec<_> = summary.packages.iter().filter(|package| summary.taken_up.contains(&package.id())).collect();
    let mut text = match (summary.packages.is_empty(), shown.is_empty()) {
        (true, _) => "Nothing is planned.".to_owned(),
        (_, true) => "Everything has landed.".to_owned(),
        _ => {
            format!(
                "{}\n\n{}; {} in {}; cost: {}",
                views::table(shown.iter().copied()),
                lanes(summary),
                text::count(summary.rounds as usize, "round"),
                text::duration(summary.time),
                summary.usage.describe().unwrap_or_else(|| "none reported".into()),
            )
        }
    };
    if !summary.friction.is_empty() {
        text += &format!("\n\nNew in the friction log ({}):", summary.friction.len());
        text.extend(summary.friction.iter().take(MOST_FRICTION).map(|entry| format!("\n  {entry}")));
    }
    text
}
