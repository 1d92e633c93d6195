//! Runs the held-out tests of a receipt again: on a target that has moved, and for `audit --rerun`.

use super::failure::{self, Failure};
use super::paper::Paper;
use super::task::Task;
use super::{Exam, Examined, private_folder, unexamined};
use crate::exec::results::Test;
use crate::model::{DroppedTest, Finding, Rule};
use crate::plan::Brief;
use crate::seal::receipt::{HeldOut, StoredReceipt};
use crate::store::Package;
use crate::sys::error::Result;
use crate::verify::held_out::{HeldOutRun, HeldOutRunner, name_of};

pub fn at_landing(exam: &mut Exam, package: &Package) -> Result<Examined> {
    let repo = &exam.context.repo;
    let receipt = package.record.life.seal().map(|seal| StoredReceipt::of(repo, &seal.commit)).transpose()?.flatten();
    let held_out = receipt.and_then(|receipt| receipt.held_out);
    let Some(mut held_out) = held_out.clone().filter(|held_out| !held_out.examination.tests.is_empty()) else {
        return Ok(Examined { finding: None, held_out });
    };
    let folder = private_folder(exam.pool, &package.record);
    let mut runner = HeldOutRunner { repo, gates: exam.gates, plain: exam.passed.runs(), logs: &folder };
    let run = runner.on_candidate(&held_out.files)?;
    if let Some(fault) = &run.fault {
        held_out.examination.tests.clear();
        let why = format!("they passed on the seal, but on the target as it is now {}", failure::describe(fault));
        return Ok(Examined { finding: Some(unexamined(&why)), held_out: Some(held_out) });
    }
    drop_outdated(&mut runner, &run, &mut held_out)?;

    let failures = failures(&run, &held_out);
    if failures.is_empty() {
        return Ok(Examined { finding: None, held_out: Some(held_out) });
    }
    let task = Task::new(&package.brief, &package.record);
    let Some(mut paper) = Paper::load(&folder, &task) else {
        return Ok(Examined {
            finding: Some(failure::finding(&failures, failures.first(), &task.brief)),
            held_out: None,
        });
    };
    // The worker's earlier examples were about other code.
    paper.shown.clear();
    let finding = failure::tell(&mut paper, &failures, &task.brief, package.record.life.round());
    paper.save(&folder)?;
    Ok(Examined { finding: Some(finding), held_out: None })
}

/// A test of what the old base did says nothing of this package once the target itself fails it.
fn drop_outdated(runner: &mut HeldOutRunner, run: &HeldOutRun, held_out: &mut HeldOut) -> Result<()> {
    let passed_on_the_old_base = |test: &&Test| {
        held_out.examination.tests.iter().any(|known| known.name == name_of(test) && !known.fails_on_base)
    };
    let doubtful: Vec<_> = run.failed().filter(passed_on_the_old_base).collect();
    if doubtful.is_empty() {
        return Ok(());
    }
    let target = runner.on_base(&held_out.files)?;
    for name in doubtful.into_iter().filter(|test| target.names_as_failed(test)).map(name_of) {
        held_out.examination.tests.retain(|test| test.name != name);
        let why = "it is about behaviour that the target has changed since".to_owned();
        held_out.examination.dropped.push(DroppedTest { name, why, quotation: None });
    }
    Ok(())
}

pub fn in_audit(runner: &mut HeldOutRunner, held_out: &HeldOut) -> Result<Option<Finding>> {
    if held_out.examination.tests.is_empty() {
        return Ok(None);
    }
    let run = runner.on_candidate(&held_out.files)?;
    let failures = failures(&run, held_out);
    let message = match &run.fault {
        Some(fault) => format!("the receipt's held-out tests cannot pass: {}", failure::describe(fault)),
        None if failures.is_empty() => return Ok(None),
        None => {
            let names = crate::text::some_of(failures.iter().map(|failure| &failure.name), 5);
            format!("the receipt's held-out tests fail: {names}")
        }
    };
    let output = failure::finding(&failures, failures.first(), &Brief::default()).output;
    Ok(Some(Finding { output, ..Finding::new(Rule::HELD_OUT_FAILED, message, "Read this commit yourself.") }))
}

fn failures(run: &HeldOutRun, held_out: &HeldOut) -> Vec<Failure> {
    let examination = &held_out.examination;
    let stands = |test: &&Test| !examination.dropped.iter().any(|dropped| dropped.name == name_of(test));
    let failure = |test: &Test| {
        let known = examination.tests.iter().find(|known| known.name == name_of(test));
        Failure::of_test(run, test, &held_out.files, known.map(|known| known.shows.clone()).unwrap_or_default())
    };
    run.failed().filter(stands).map(failure).collect()
}
