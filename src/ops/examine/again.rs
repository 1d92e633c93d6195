//! Runs the held-out tests of a receipt again: on a target that has moved, and for `audit --rerun`.

use std::path::Path;

use super::failure::{self, FLAKY, Failure};
use super::{Exam, Examined, private_folder, unexamined};
use crate::exec::results::Test;
use crate::model::{DroppedTest, Finding, Rule};
use crate::plan::Brief;
use crate::seal::receipt::{HeldOut, StoredReceipt};
use crate::store::Package;
use crate::sys::error::Result;
use crate::text;
use crate::verify::held_out::{Fault, HeldOutRun, HeldOutRunner, OnBase, load_errors, name_of};

pub fn at_landing(exam: &mut Exam, package: &Package) -> Result<Examined> {
    let repo = &exam.context.repo;
    let receipt = package.record.life.seal().map(|seal| StoredReceipt::of(repo, &seal.commit)).transpose()?.flatten();
    let mut held_out = match receipt.and_then(|receipt| receipt.held_out) {
        Some(held_out) if !held_out.examination.tests.is_empty() => held_out,
        held_out => return Ok(Examined { finding: None, held_out }),
    };
    let logs = private_folder(exam.pool, &package.record);
    let failures = failures_on_the_target(exam, &logs, &mut held_out)?;
    // The receipt is written only if these are waived.
    drop_all(&mut held_out, failures.iter().map(|failure| failure.name.clone()).collect(), failure::WAIVED);
    let finding = if !failures.is_empty() {
        Some(failure::finding(&failures, failures.first(), &package.brief))
    } else {
        let why = "they passed on the seal, and none can be used on the target as it is now";
        held_out.examination.tests.is_empty().then(|| unexamined(why))
    };
    Ok(Examined { finding, held_out: Some(held_out) })
}

/// Takes out of `held_out` what the target has outdated, and what is flaky.
fn failures_on_the_target(exam: &mut Exam, logs: &Path, held_out: &mut HeldOut) -> Result<Vec<Failure>> {
    while !held_out.files.is_empty() {
        let dropped = &held_out.examination.dropped.clone();
        let mut runner =
            HeldOutRunner { repo: &exam.context.repo, gates: exam.gates, plain: exam.passed.runs(), logs, dropped };
        let run = runner.on_candidate(&held_out.files)?;
        let Some(fault) = &run.fault else {
            if exam.policy.retries > 0 && run.failed().next().is_some() {
                drop_all(held_out, runner.flaky_among(&run, &held_out.files)?, FLAKY);
            }
            drop_all(held_out, outdated(&mut runner, &run, held_out)?, "the target has changed that behaviour since");
            held_out.examination.tests.retain(|test| run.has_run(&test.name));
            return Ok(failures(&run, held_out));
        };
        let paths = load_errors::files_at_fault(&held_out.files, fault.broken(), &run.output);
        if matches!(fault, Fault::Unfinished) && runner.on_base(&held_out.files)?.has_finished {
            return Ok(vec![Failure::of_files(paths, fault, &run.output)]);
        }
        held_out.files.retain(|file| !paths.contains(&file.path));
        drop_all(held_out, paths, &format!("on the target as it is now, {}", failure::describe(fault)));
    }
    held_out.examination.tests.clear();
    Ok(Vec::new())
}

/// A test of what the old base did says nothing of this package once the target itself fails it.
fn outdated(runner: &mut HeldOutRunner, run: &HeldOutRun, held_out: &HeldOut) -> Result<Vec<String>> {
    let passed_on_the_old_base = |test: &&Test| {
        held_out.examination.tests.iter().any(|known| known.name == name_of(test) && !known.fails_on_base)
    };
    let doubtful: Vec<_> = run.failed().filter(passed_on_the_old_base).collect();
    if doubtful.is_empty() {
        return Ok(Vec::new());
    }
    let target = runner.on_base(&held_out.files)?;
    Ok(doubtful.into_iter().filter(|test| target.result_of(test) == OnBase::Fails).map(name_of).collect())
}

fn drop_all(held_out: &mut HeldOut, names: Vec<String>, why: &str) {
    let examination = &mut held_out.examination;
    examination.tests.retain(|test| !names.contains(&test.name));
    examination.dropped.extend(names.into_iter().map(|name| DroppedTest { name, why: why.into(), quotation: None }));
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
            let names = text::some_of(failures.iter().map(|failure| &failure.name), 5);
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
