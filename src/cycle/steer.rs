//! `block`, `cancel` and `reopen`: lane moves that a person makes. None of them drops any work.

use super::workplace::Workplace;
use super::{Package, Project, correct};
use crate::board::{Lane, Stage};
use crate::error::{Error, Kind, Result};
use crate::plan::Id;
use crate::secret;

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
    if let Some(found) = feedback.and_then(secret::find) {
        let message = format!("--why seems to hold a credential ({})", found.category);
        return Err(Error::new(
            Kind::Usage,
            message,
            "name an environment variable instead: this text goes to the agent",
        ));
    }
    let (mut package, _held) = project.take_over(id, |package| {
        let stopped = matches!(package.lane(), Lane::Blocked | Lane::Cancelled | Lane::Done);
        (package.landed.is_some() || !(stopped || feedback.is_some())).then(|| package.wrong_lane("reopen"))
    })?;
    package.record.feedback = feedback.map(str::to_owned);
    let record = &mut package.record;
    (record.rounds_forgiven, record.last_failure) = (record.round, None);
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
