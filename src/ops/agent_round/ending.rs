//! Turns the way in which an agent stopped into the event that ends its round.

use std::time::Duration;

use crate::agent::Budget;
use crate::lifecycle::{Event, RoundEnding};
use crate::model::{Scope, Usage};
use crate::ops::package_worktree::PackageWorktree;
use crate::ops::transition::{block_as_over_budget, transition, transition_in};
use crate::ops::{Context, agent_fallback, examine};
use crate::plan::{Report, Stop};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};

/// How an agent has stopped. Its round is still open.
pub struct Ended {
    pub agent: String,
    pub answer: String,
    pub error: Option<Error>,
    pub usage: Usage,
    pub took: Duration,
}

/// The files, the report and the usage are in the record already. An agent's failure is stored, and then returned.
pub fn end_round(
    worktree: &PackageWorktree,
    package: &mut Package,
    ended: Ended,
    budget: Option<&Budget>,
) -> Result<()> {
    let context = worktree.context;
    let id = package.id();
    let last_report = Report::parse(&secret::redact(&ended.answer));
    let mut questions = last_report.questions();
    if let Some(mut err) = ended.error {
        // No other agent could be paid either.
        let ends_here = |budget: &&Budget| {
            err.kind == Kind::OverBudget || (budget.is_spent() && agent_fallback::is_the_agents_own(&err))
        };
        if let Some(budget) = budget.filter(ends_here) {
            context.progress.warn(&format!("{id}: {}", err.message));
            return block_as_over_budget(context, package, budget);
        }
        fail_round(context, package, &err, questions)?;
        if err.kind != Kind::Interrupted {
            err.hint += &format!(", then run `git dual run {id}` to go on; this used no correction round");
        }
        return Err(err);
    }

    let used = ended.usage.describe().map(|usage| format!(" ({usage})")).unwrap_or_default();
    let line = format!("{} finished in {}{used}", ended.agent, text::duration(ended.took));
    context.progress.step(&format!("{id}: {line}"));
    let ending = match stop_of(&package.brief.scope, &last_report) {
        Some(Stop::Asks(why) | Stop::Stuck(why) | Stop::Impossible(why))
            if examine::is_a_dispute(&package.record, &why) =>
        {
            package.record.work.arbitration.disputed_in_round = Some(package.record.life.round());
            package.record.work.admission = None;
            questions.clear();
            RoundEnding::Finished
        }
        Some(Stop::Asks(question)) => RoundEnding::Asked(question),
        Some(Stop::Stuck(why)) => RoundEnding::Stuck(why),
        Some(Stop::Impossible(why)) => RoundEnding::Impossible(why),
        None => RoundEnding::Finished,
    };
    transition_in(worktree, package, Event::RoundEnded { ending, questions }, &line)
}

/// Stores that the round has stopped short. The next handoff goes on with the same one.
pub fn fail_round(context: &Context, package: &mut Package, err: &Error, questions: Vec<String>) -> Result<()> {
    let event = Event::RoundEnded { ending: RoundEnding::Failed(text::one_line(&err.message)), questions };
    transition(context, package, event, &format!("stopped: {}", err.message))
}

pub fn stop_of(scope: &Scope, report: &Report) -> Option<Stop> {
    if scope.is_read_only() { report.stop_of_a_reader() } else { report.stop() }
}
