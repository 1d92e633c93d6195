//! `block`, `cancel`, `reopen` and `answer`: what a person does to a package. None of them drops any work.

use super::import::PLAN_LOCK;
use super::planner::refuse_unfit;
use super::workplace::Workplace;
use super::{Package, Project, correct};
use crate::board::{Lane, Stage};
use crate::error::Result;
use crate::lock::Lock;
use crate::plan::{self, Brief, Id, amend};
use crate::{files, text};

pub fn block(project: &Project, id: Id, why: &str) -> Result<Package> {
    let refuse = |package: &Package| (!package.lane().may_become(Lane::Blocked)).then(|| package.wrong_lane("block"));
    let (mut package, _held) = project.take_over(id, refuse)?;
    package.record.move_to(Lane::Blocked, Some(why.to_owned()))?;
    project.record(&package, &format!("blocked: {why}"))?;
    project.package(id)
}

pub fn cancel(project: &Project, id: Id) -> Result<Package> {
    let (mut package, _held) = project.take_over(id, |package| {
        (package.landed.is_some() || !package.lane().may_become(Lane::Cancelled)).then(|| package.wrong_lane("cancel"))
    })?;
    if package.record.seal.is_some() {
        correct::unseal(project, &mut package)?;
        package.record.stage = Stage::Finished;
    }
    package.record.move_to(Lane::Cancelled, None)?;
    if package.record.place.is_some() {
        let pool = project.pool(package.record.is_in_place())?;
        let mut workplace = Workplace::open(project, &pool, &mut package)?;
        workplace.collect(&mut package)?;
        workplace.release(&mut package)?;
    }
    project.record(&package, "cancelled")?;
    project.package(id)
}

/// With feedback, or from `done`, the next handoff is a correction. Otherwise the package goes on where it stopped.
pub fn reopen(project: &Project, id: Id, feedback: Option<&str>) -> Result<Package> {
    feedback.map_or(Ok(()), |text| refuse_unfit(text, "--why"))?;
    let (mut package, _held) = project.take_over(id, |package| {
        let stopped = matches!(package.lane(), Lane::Blocked | Lane::Cancelled | Lane::Done);
        (package.landed.is_some() || !(stopped || feedback.is_some())).then(|| package.wrong_lane("reopen"))
    })?;
    // It may be reopened for something that no cache key holds, such as an upgraded service.
    project.board.forget_runs()?;
    package.record.feedback = feedback.map(str::to_owned);
    let record = &mut package.record;
    (record.rounds_forgiven, record.last_failure) = (record.round, None);
    record.may_land_again |= package.was_taken_out;
    record.gave_up.clear();
    record.questions.clear();
    match (record.stage, feedback) {
        (_, None) if record.round == 0 => record.move_to(Lane::Backlog, None)?,
        (Stage::Finished, None) => record.move_to(Lane::Review, None)?,
        (Stage::Working, None) => project.resume(&mut package)?,
        _ => {
            let pool = project.pool(record.is_in_place())?;
            let workplace = Workplace::open(project, &pool, &mut package)?;
            correct::unseal(project, &mut package)?;
            let findings = package.record.findings.clone();
            if package.record.round == 0 {
                correct::write_packet(project, &mut package, &workplace)?;
                package.record.move_to(Lane::Backlog, None)?;
            } else {
                correct::send_back(project, &mut package, &workplace, findings)?;
            }
        }
    }
    project.record(&package, &feedback.map_or_else(|| "reopened".to_owned(), |why| format!("reopened: {why}")))?;
    project.package(id)
}

/// Puts the reply into the brief, where every later packet has it. A package that waited for it goes on.
pub fn answer(project: &Project, id: Id, reply: &str) -> Result<Package> {
    project.refuse_under_guard()?;
    refuse_unfit(reply, "the answer")?;
    let turn = Lock::wait(&project.repo.lock_file(PLAN_LOCK))?;
    let package = project.package(id)?;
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
    Brief::parse(&amended, &project.brief_name(id))?;
    files::write(&project.packet_file(id, "brief.md"), amended)?;
    drop(turn);
    if package.waits_for_an_answer() {
        return reopen(project, id, Some(reply));
    }
    if !project.is_busy(id) {
        let (mut package, _held) = project.hold(id)?;
        package.record.questions.clear();
        project.record(&package, &format!("answered: {reply}"))?;
    }
    project.package(id)
}
