//! The one way in which an operation changes a package's life: apply an event, carry out its effects, store both.

use std::sync::Arc;

use super::package_worktree::PackageWorktree;
use super::{Context, agent_fallback, correct, lease, locking};
use crate::agent::Budget;
use crate::config::CONFIG_FILE;
use crate::lifecycle::Blocker;
use crate::lifecycle::{self, Effect, Event, Limits, Overspending, Refused};
use crate::model::Id;
use crate::store::{Package, Record};
use crate::sys::error::{Kind, Result};

/// The caller holds the package's lock. `line` goes into its history.
pub fn transition(context: &Context, package: &mut Package, event: Event, line: &str) -> Result<()> {
    carry_out(context, None, package, event, line)
}

/// As [`transition`], for a caller that has the package's worktree open. A correction names its ignored files.
pub fn transition_in(worktree: &PackageWorktree, package: &mut Package, event: Event, line: &str) -> Result<()> {
    carry_out(worktree.context, Some(worktree), package, event, line)
}

/// Fails, and names what is due instead, if the event cannot happen. `verb` is what the user tried.
pub fn require_possible(package: &Package, event: &Event, verb: &str) -> Result<()> {
    match lifecycle::apply(&package.record.life, event.clone(), &Limits::default()) {
        Ok(_) => Ok(()),
        Err(Refused) => Err(package.wrong_lane(verb)),
    }
}

/// For what reading finds in the files or in git. Nothing is stored, and an event that does not fit changes nothing.
pub fn observe(record: &mut Record, event: Event) {
    if let Ok((life, _)) = lifecycle::apply(&record.life, event, &Limits::default()) {
        record.life = life;
    }
}

/// Saves a change that leaves the package's life as it is, with a line for its history.
pub fn save(context: &Context, package: &mut Package, line: &str) -> Result<()> {
    context.store.save_event(&mut package.record, "noted", line)
}

/// A new meter that starts at the record's cost. Calls that run at the same time must share one.
///
/// It stores nothing, so the caller still adds each reply's usage to the record.
pub fn budget_of(context: &Context, record: &Record) -> Option<Arc<Budget>> {
    let spent_usd = record.work.usage.cost_usd.unwrap_or(0.0);
    context.config.budget_usd.map(|limit_usd| Arc::new(Budget::new(limit_usd, spent_usd)))
}

pub fn overspending(context: &Context, record: &Record) -> Option<Overspending> {
    budget_of(context, record).filter(|budget| budget.is_spent()).as_deref().map(spending)
}

/// For a call that was stopped or not started. `reopen` goes on from the same point, in the same round.
pub fn block_as_over_budget(context: &Context, package: &mut Package, budget: &Budget) -> Result<()> {
    let id = package.id();
    let advice = format!("to go on, raise `budget_usd` in {CONFIG_FILE} and run `git dual reopen {id}`");
    context.progress.step(&format!("{id}: its work is kept; {advice}"));
    transition(context, package, Event::BudgetSpent(spending(budget)), "blocked: its budget is spent")
}

fn spending(budget: &Budget) -> Overspending {
    Overspending { cost_usd: budget.spent_usd(), budget_usd: budget.limit_usd() }
}

fn carry_out(
    context: &Context,
    worktree: Option<&PackageWorktree>,
    package: &mut Package,
    event: Event,
    line: &str,
) -> Result<()> {
    let kind = event.kind();
    let next_agent = agent_fallback::next_agent(context, &package.record);
    let limits = Limits {
        max_corrections: context.config.max_corrections,
        overspending: overspending(context, &package.record),
        replaceable_agent: next_agent.and(package.record.work.agent.clone()),
    };
    let (life, effects) =
        lifecycle::apply(&package.record.life, event, &limits).map_err(|Refused| package.wrong_lane("go on with"))?;
    package.record.life = life;
    for effect in effects {
        match effect {
            Effect::UnsealDependants => unseal_dependants(context, package.id())?,
            Effect::WriteCorrection => {
                correct::write_packet(context, package, worktree)?;
            }
            Effect::TakeLease => {
                if lease::try_take(context, package)? {
                    observe(&mut package.record, Event::LeaseTaken);
                }
            }
            Effect::AnnounceNextAgent(blocker) => {
                let cause = match blocker {
                    Blocker::Stuck { why } => why,
                    other => package.record.describe_blocker(&other),
                };
                let stuck = limits.replaceable_agent.as_deref().unwrap_or_default();
                let next = next_agent.unwrap_or_default();
                context.progress.warn(&format!("{}: {stuck} is stuck ({cause}), so {next} takes over", package.id()));
            }
        }
    }
    context.store.save_event(&mut package.record, kind, line)
}

pub(super) fn unseal_dependants(context: &Context, id: Id) -> Result<()> {
    for (other, _) in context.store.unlanded(context.config.target.as_deref())? {
        if !context.store.record(other)?.is_some_and(|record| record.work.built_on.contains_key(&id)) {
            continue;
        }
        // One that is missed keeps a seal that is true to its base, and its landing tests it on the new one.
        let (mut dependant, _guard) = match locking::lock_package(context, other) {
            Err(err) if err.kind == Kind::Busy => continue,
            locked => locked?,
        };
        if dependant.awaits_landing() {
            let line = format!("back in review, because the seal of {id} was taken back");
            transition(context, &mut dependant, Event::DependencyUnsealed { dependency: id }, &line)?;
        }
    }
    Ok(())
}
