//! A race: several agents get a package's first round, and the best one's work goes on as the package's own.
//!
//! It all happens inside one handoff. What that leaves is an ordinary package, so only an ordinary verification seals it.

mod choice;
mod comparison;
mod entry;
mod field;
mod measure;
mod ranking;
mod trial;

use std::path::PathBuf;

pub use self::entry::{check_flag, check_run, enter, is_open_to_the_flag, refuse_undecided};
use self::field::Field;
use super::agent_round::{self, Briefing};
use super::examine::{self, Commission};
use super::package_worktree::PackageWorktree;
use super::transition::{block_as_over_budget, budget_of, transition_in};
use super::{Context, agent_fallback, report};
use crate::config::Policy;
use crate::exec::Command;
use crate::lifecycle::{Event, RoundEnding};
use crate::model::Id;
use crate::plan::{Report, Stop};
use crate::store::{Decision, Entrant, Package, Race, Record};
use crate::sys::error::{Error, IoContext, Kind, Result};
use crate::sys::process::interrupt;
use crate::worktree::Pool;

/// What is the same for all entrants.
#[derive(Clone, Copy)]
pub struct Course<'a> {
    pub context: &'a Context<'a>,
    pub pool: &'a Pool<'a>,
    pub policy: &'a Policy,
    pub briefing: &'a Briefing,
    pub commands: &'a [Command],
}

/// For a package whose round has begun. After an error, the next handoff goes on with what is left to do.
pub fn run(
    course: Course,
    package: &mut Package,
    worktree: &mut PackageWorktree,
    commission: Option<Commission>,
) -> Result<()> {
    let Course { context, pool, policy, .. } = course;
    let chosen = std::thread::scope(|threads| -> Result<_> {
        // The entrants keep their worktrees while this lives, so that the winner's conversation can be resumed.
        let mut field = Field::new(course, threads);
        examine::alongside(context, pool, policy, package, commission, |package| field.run(package))?;
        let choose = |package: &mut Package| {
            interrupt::check()?;
            field.require_all_reached()?;
            choice::choose(course, package)?.ok_or_else(|| field.error())
        };
        Ok(choose(package))
    })?;
    match chosen {
        Ok((winner, why)) => adopt(package, worktree, winner, why),
        Err(err) => stop(context, package, err),
    }
}

fn adopt(package: &mut Package, worktree: &mut PackageWorktree, winner: usize, why: String) -> Result<()> {
    let context = worktree.context;
    let entrants = &race_in(&mut package.record).entrants;
    let mut entrant = entrants[winner].clone();
    entrant.note_outside_changes(entrants.iter().flat_map(|other| &other.guard_findings));
    examine::racing::adopt(worktree.pool, &package.record, winner)?;
    take_work(package, worktree, &entrant)?;
    report::keep(context, package, &entrant.report)?;
    let line = format!("{} wins the race: {why}", entrant.agent);
    context.progress.step(&format!("{}: {line}", package.id()));
    package.record.work.owner.clone_from(&entrant.agent);
    race_in(&mut package.record).decision = Some(Decision { winner: Some(entrant.agent), why });

    let report = Report::parse(&entrant.report);
    let ending = match report.stop() {
        Some(Stop::Asks(question)) => RoundEnding::Asked(question),
        Some(Stop::Stuck(why)) => RoundEnding::Stuck(why),
        Some(Stop::Impossible(why)) => RoundEnding::Impossible(why),
        None => RoundEnding::Finished,
    };
    transition_in(worktree, package, Event::RoundEnded { ending, questions: report.questions() }, &line)?;
    agent_round::withdraw_stale(context, &package.record, &[])
}

fn take_work(package: &mut Package, worktree: &mut PackageWorktree, entrant: &Entrant) -> Result<()> {
    let own = package.record.work.clone();
    entrant.copy_to(&mut package.record.work);
    if worktree.pooled.is_none() {
        return worktree.take_over_borrowed(package, &entrant.agent);
    }
    // The user has opened a shell meanwhile. What they wrote there stays in an attempt of its own.
    let tree = worktree.tree(&package.record)?;
    package.record.work.attempt = own.attempt;
    package.record.work.hidden_sources = own.hidden_sources;
    worktree.take_files(package, &tree, entrant.hidden_sources.clone())
}

fn stop(context: &Context, package: &mut Package, mut err: Error) -> Result<()> {
    let id = package.id();
    let is_for_money = err.kind == Kind::OverBudget || agent_fallback::is_the_agents_own(&err);
    if let Some(budget) = budget_of(context, &package.record).filter(|budget| is_for_money && budget.is_spent()) {
        context.progress.warn(&format!("{id}: {}", err.message));
        return block_as_over_budget(context, package, &budget);
    }
    agent_round::fail_round(context, package, &err, Vec::new())?;
    if err.kind != Kind::Interrupted {
        err.hint += &format!(", then run `git dual run {id}` to go on; this used no correction round");
    }
    Err(err)
}

fn race_in(record: &mut Record) -> &mut Race {
    record.work.race.get_or_insert_default()
}

fn logs_of(context: &Context, id: Id) -> PathBuf {
    context.workspace().log_folder(&id.to_string())
}

fn attempts_of(context: &Context, id: Id) -> PathBuf {
    context.repo.common_dir.join("refs/dual").join(id.to_string())
}

/// The guard can hide only what exists when it starts.
fn ready_to_hide(folders: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    folders.iter().try_for_each(|folder| std::fs::create_dir_all(folder).at("create", folder))?;
    Ok(folders)
}
