//! Puts failing held-out tests before the arbiter, so that a wrong test does not stop honest work.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::arbiter::{self, Hearing, MOST_CASES};
use super::failure::Failure;
use super::paper::Paper;
use super::sitting::Sitting;
use crate::model::Rule;
use crate::ops::inspect;
use crate::plan::quote;
use crate::plan::ruling::{Ruling, Support};
use crate::store::Record;
use crate::sys::error::Result;
use crate::text::{self, pattern};
use crate::verify::excerpt;
use crate::verify::held_out::{HeldOutRun, OnBase, load_errors};

/// For one verdict. A table can have thousands of rows.
const MOST_HEARINGS: usize = 4;

/// Whether a worker's reason for stopping is only that it takes a held-out test for wrong. That is the arbiter's to
/// decide, once. The work must be that which the worker has already called done.
pub fn is_a_dispute(record: &Record, reason: &str) -> bool {
    static ABOUT_A_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)held.?out|hidden|examiner|\btests?\b"));
    let rules: Vec<_> = record.life.blocking_findings().map(|finding| finding.rule).collect();
    rules == [Rule::HELD_OUT_FAILED]
        && record.work.attempt.as_ref().map(|attempt| &attempt.tree) == record.life.last_failed_tree()
        && record.work.arbitration.disputed_in_round.is_none()
        && !record.work.arbitration.has_heard_a_dispute
        && ABOUT_A_TEST.is_match(reason)
}

/// A worker that has heard of a failure and still fails disputes it, in whatever words. It cannot see the other tests,
/// so those are heard with it.
pub fn is_due(paper: &Paper, failures: &[Failure], round: u32) -> bool {
    let has_answered = paper.told_in_round.is_some_and(|told| told < round);
    // One test that stands is enough to hold the seal back, so the rest can wait.
    let has_one_upheld = failures.iter().any(|failure| paper.upheld.contains_key(&failure.name));
    has_answered && !has_one_upheld && failures.iter().any(|failure| !paper.heard.contains(&failure.name))
}

pub fn settle(sitting: &mut Sitting, run: &HeldOutRun, failures: &[Failure]) -> Result<()> {
    let mut unheard: Vec<_> = failures.iter().filter(|failure| !sitting.paper.heard.contains(&failure.name)).collect();
    unheard.sort_by_key(|failure| !sitting.paper.shown.contains_key(&failure.name));
    for batch in unheard.chunks(MOST_CASES).take(MOST_HEARINGS) {
        let mut cases = Vec::new();
        for failure in batch {
            cases.push(describe(failure, sitting.on_base(run, &failure.name)?));
        }
        let rulings = hear(sitting, cases)?;
        if rulings.is_empty() {
            return Ok(());
        }
        sitting.package.record.work.arbitration.has_heard_a_dispute = true;
        let mut has_one_standing = false;
        for (failure, ruling) in batch.iter().zip(rulings) {
            sitting.paper.heard.insert(failure.name.clone());
            if let Some(ruling) = ruling {
                carry_out(sitting, failure, ruling);
            }
            has_one_standing |= !sitting.paper.is_dropped(&failure.name);
        }
        if has_one_standing {
            break;
        }
    }
    let dropped = failures.iter().filter(|failure| sitting.paper.is_dropped(&failure.name)).count();
    sitting.log(&format!("the arbiter dropped {dropped} of {}", text::count(failures.len(), "failing held-out test")));
    Ok(())
}

/// Whether files that still do not load are right, so that the attempt must answer for it. `None` with no such ruling.
pub fn rule_on_loading(sitting: &mut Sitting, run: &HeldOutRun, failure: &Failure) -> Result<Option<bool>> {
    if sitting.paper.heard.contains(&failure.name) {
        return Ok(sitting.paper.upheld.contains_key(&failure.name).then_some(true));
    }
    if load_errors::tells_of_bad_syntax(&run.output) && load_errors::missing_names(&run.output).is_empty() {
        return Ok(None);
    }
    let case = format!(
        "{}\n\nThis does not load on the worker's code. It is `supported` only if the worker's code lacks a name or a \
         signature that the brief gives, or breaks by itself.\n\n{}\n\nThe worker's new signatures:\n\n{}",
        failure.name,
        quote(&excerpt(&run.output)),
        quote(&sitting.signatures())
    );
    let Some(ruling) = hear(sitting, vec![case])?.pop() else { return Ok(None) };
    sitting.paper.heard.insert(failure.name.clone());
    let Some(ruling) = ruling.filter(|ruling| ruling.support != Support::Ambiguous) else { return Ok(None) };
    let is_upheld = ruling.support == Support::Supported;
    carry_out(sitting, failure, ruling);
    Ok(Some(is_upheld))
}

fn describe(failure: &Failure, on_base: OnBase) -> String {
    let before = match on_base {
        OnBase::Passes => "It passes on the project as it was.",
        OnBase::Fails => "It fails on the project as it was, too.",
        OnBase::DoesNotLoad => "Its file does not load on the project as it was, so work out what it would do there.",
    };
    format!("{}\n\n{before} On the worker's code:\n\n{}", text::one_line(&failure.name), quote(&failure.example))
}

fn hear(sitting: &mut Sitting, cases: Vec<String>) -> Result<Vec<Option<Ruling>>> {
    let context = sitting.exam.context;
    let files = sitting.paper.files.iter().map(|file| json!({"path": file.path, "text": quote(file.text.trim_end())}));
    let report = inspect::report(context, sitting.package).unwrap_or_default();
    let defence = quote(&text::clip(&report, 4000));
    let material = json!({"held_out": files.collect::<Vec<_>>(), "defence": defence});
    let commission = &*sitting.commission;
    let before = commission.start.clone();
    let hearing = Hearing { task: &commission.task, cases, material, before, private_logs: Some(&commission.folder) };
    arbiter::ask(context, sitting.package, hearing)
}

fn carry_out(sitting: &mut Sitting, failure: &Failure, ruling: Ruling) {
    let arbitration = &mut sitting.package.record.work.arbitration;
    let why = match ruling.support {
        Support::Supported => {
            sitting.paper.upheld.insert(failure.name.clone(), ruling.quotation);
            return;
        }
        // Further doubts in the same ruling wait for that answer, after which the tests are written anew.
        Support::Ambiguous if !arbitration.has_asked || arbitration.question.is_some() => {
            let question =
                format!("an arbiter finds \"{}\" in the brief ambiguous: {}", ruling.quotation, ruling.reason);
            arbitration.question.get_or_insert(question);
            arbitration.has_asked = true;
            return;
        }
        Support::Ambiguous => format!("the brief leaves it open: {}", ruling.reason),
        Support::Unsupported => format!("the brief does not support it: {}", ruling.reason),
    };
    let why = why.trim_end_matches([':', ' ']);
    match &failure.files[..] {
        [] => sitting.paper.drop_test(&failure.name, why, Some(&ruling.quotation)),
        paths => sitting.paper.drop_files(paths, why, Some(&ruling.quotation)),
    }
}
