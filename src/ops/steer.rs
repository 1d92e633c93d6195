//! `block`, `cancel`, `reopen` and `answer`: what a person does to a package. None of them drops any work.

use super::import::PLAN_LOCK;
use super::package_worktree::PackageWorktree;
use super::planner::validate_user_text;
use super::{Context, correct};
use crate::lifecycle::Lane;
use crate::model::Id;
use crate::plan::{self, Brief, amend};
use crate::store::{Package, Stage};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::lock::Lock;
use crate::text;

pub fn block(context: &Context, id: Id, why: &str) -> Result<Package> {
    let refuse = |package: &Package| (!package.lane().may_become(Lane::Blocked)).then(|| package.wrong_lane("block"));
    let (mut package, _guard) = context.stop_and_lock(id, refuse)?;
    package.record.move_to(Lane::Blocked, Some(why.to_owned()))?;
    context.record(&package, &format!("blocked: {why}"))?;
    context.package(id)
}

pub fn cancel(context: &Context, id: Id) -> Result<Package> {
    let (mut package, _guard) = context.stop_and_lock(id, |package| {
        (package.landed.is_some() || !package.lane().may_become(Lane::Cancelled)).then(|| package.wrong_lane("cancel"))
    })?;
    if package.record.seal.is_some() {
        correct::unseal(context, &mut package)?;
        package.record.stage = Stage::Finished;
    }
    package.record.move_to(Lane::Cancelled, None)?;
    if package.record.place.is_some() {
        let pool = context.pool(package.record.is_in_place())?;
        let mut workplace = PackageWorktree::open(context, &pool, &mut package)?;
        workplace.snapshot_attempt(&mut package)?;
        workplace.release(&mut package)?;
    }
    context.record(&package, "cancelled")?;
    context.package(id)
}

/// With feedback, or from `done`, the next handoff is a correction. Otherwise the package goes on where it stopped.
pub fn reopen(context: &Context, id: Id, feedback: Option<&str>) -> Result<Package> {
    feedback.map_or(Ok(()), |text| validate_user_text(text, "--why"))?;
    let (mut package, _guard) = context.stop_and_lock(id, |package| {
        let stopped = matches!(package.lane(), Lane::Blocked | Lane::Cancelled | Lane::Done);
        (package.landed.is_some() || !(stopped || feedback.is_some())).then(|| package.wrong_lane("reopen"))
    })?;
    // It may be reopened for something that no cache key holds, such as an upgraded service.
    context.store.forget_runs()?;
    package.record.feedback = feedback.map(str::to_owned);
    let record = &mut package.record;
    record.rounds_forgiven = record.round;
    record.last_failure = None;
    record.may_land_again |= package.was_taken_out;
    record.gave_up.clear();
    record.questions.clear();
    match (record.stage, feedback) {
        (_, None) if record.round == 0 => record.move_to(Lane::Backlog, None)?,
        (Stage::Finished, None) => record.move_to(Lane::Review, None)?,
        (Stage::Working, None) => context.resume(&mut package)?,
        _ => {
            let pool = context.pool(record.is_in_place())?;
            let workplace = PackageWorktree::open(context, &pool, &mut package)?;
            correct::unseal(context, &mut package)?;
            let findings = package.record.findings.clone();
            if package.record.round == 0 {
                correct::write_packet(context, &mut package, &workplace)?;
                package.record.move_to(Lane::Backlog, None)?;
            } else {
                correct::send_back(context, &mut package, &workplace, findings)?;
            }
        }
    }
    context.record(&package, &feedback.map_or_else(|| "reopened".to_owned(), |why| format!("reopened: {why}")))?;
    context.package(id)
}

/// Puts the reply into the brief, where every later packet has it. A package that waited for it goes on.
pub fn answer(context: &Context, id: Id, reply: &str) -> Result<Package> {
    context.refuse_under_guard()?;
    validate_user_text(reply, "the answer")?;
    let turn = Lock::wait(&context.repo.lock_file(PLAN_LOCK))?;
    let package = context.package(id)?;
    if (package.landed.is_some() && package.record.questions.is_empty()) || package.lane() == Lane::Cancelled {
        return Err(package.wrong_lane("answer"));
    }
    let asked = text::one_line(&package.record.questions.join("; "));
    let asked = if asked.is_empty() {
        "The user adds".to_owned()
    } else {
        format!("The agent asked ({asked}), and the user answers")
    };
    let amended = amend::add_evidence(&package.text, &format!("{asked}:\n{}", plan::quote(reply.trim())));
    Brief::parse(&amended, &context.brief_name(id))?;
    files::write(&context.packet_file(id, "brief.md"), amended)?;
    drop(turn);
    if package.waits_for_an_answer() {
        return reopen(context, id, Some(reply));
    }
    if !context.is_busy(id) {
        let (mut package, _guard) = context.hold(id)?;
        package.record.questions.clear();
        context.record(&package, &format!("answered: {reply}"))?;
    }
    context.package(id)
}
