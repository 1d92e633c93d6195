//! The comment rules. They judge only what a change added, and keep a comment when in doubt.

mod added;
mod comment;
mod fix;
mod keep;
mod restates;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;
mod voice;
mod words;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

use self::added::Moved;
use self::comment::{Comment, Listing, Placement};
pub use self::fix::fix;
use self::restates::Echo;
use self::words::Prose;
use super::FileChange;
use crate::model::{Finding, Rule};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Default,
    /// Also rejects a comment that gives no reason.
    Strict,
}

/// Loose echoes of the code are flagged once a file's added comments hold this many echoes, and this share of them.
const HABIT_COUNT: usize = 2;
const HABIT_ONE_IN: usize = 8;

/// Each rule with its message and its advice.
const RULES: &[(Rule, &str, &str)] = &[
    (Rule::SLOP_RESTATES_CODE, "this comment repeats the code", "Delete it, or say why the code is this way."),
    (
        Rule::SLOP_STEP_NARRATION,
        "this comment narrates a step",
        "Delete it. If the step needs a name, make it a function.",
    ),
    (Rule::SLOP_EDIT_NARRATION, "this comment describes an edit", "Delete it, and say it in the commit message."),
    (Rule::SLOP_GHOST, "this comment is about code that is gone", "Delete it. The history records what was removed."),
    (Rule::SLOP_CHAT, "this comment talks to whoever asked for the change", "Delete it, and say it in your report."),
    (Rule::SLOP_THINKING_ALOUD, "this comment thinks aloud", "Delete it, or state only the conclusion and its reason."),
    (
        Rule::SLOP_PLAN_REFERENCE,
        "this comment refers to the plan or task",
        "Delete it, or state the requirement itself.",
    ),
    (Rule::SLOP_BANNER, "this comment is a banner", "Delete it. If the file needs sections, split it."),
    (Rule::SLOP_COMMENTED_OUT_CODE, "this is commented-out code", "Delete it, or say why it has to stay."),
    (Rule::SLOP_NO_REASON, "this comment gives no reason", "Delete it, or say why the code is this way."),
];

pub fn findings(files: &[FileChange], level: Level) -> Vec<Finding> {
    // Parsing is most of the hook's time, so a reading without a tree first rules out the files that it can.
    let suspects: Vec<_> = files
        .iter()
        .filter_map(|file| Some((file, Listing::of(file.new.as_ref()?)?)))
        .filter(|(file, listing)| !keep::is_generated(&file.path, listing) && may_hold_slop(file, listing, level))
        .collect();
    if suspects.is_empty() {
        return Vec::new();
    }
    parse_in_parallel(&suspects);
    let mut moved = Moved::among(files);
    let mut findings = Vec::new();
    for (file, listing) in &suspects {
        let Some(tree) = file.new.as_ref().and_then(super::Source::tree) else { continue };
        let comments = added::comments(file, listing, &scan::in_tree(tree, listing), &mut moved);
        for (rule, first, last) in faults(&comments, level) {
            let texts = RULES.iter().find(|(known, ..)| *known == rule);
            let finding = texts.map(|(_, message, advice)| Finding::new(rule, *message, *advice));
            findings.extend(finding.map(|finding| finding.at(&file.path).on_lines((first + 1, last + 1))));
        }
    }
    findings
}

fn may_hold_slop(file: &FileChange, listing: &Listing, level: Level) -> bool {
    let Some(spans) = scan::by_line(listing, |row| file.is_added(row + 1)) else { return true };
    let comments = added::comments(file, listing, &spans, &mut Moved::default());
    // Whether echoes are a habit depends on how many comments there really are.
    comments.iter().any(|comment| restates::echo(comment).is_some()) || !faults(&comments, level).is_empty()
}

fn parse_in_parallel(files: &[(&FileChange, Listing)]) {
    let sources: Vec<_> = files.iter().filter_map(|(file, _)| file.new.as_ref()).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        while let Some(source) = sources.get(next.fetch_add(1, Ordering::Relaxed)) {
            source.tree();
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..std::thread::available_parallelism().map_or(1, NonZero::get).min(sources.len()) {
            // If no thread can start, this one does all the work.
            if std::thread::Builder::new().spawn_scoped(scope, work).is_err() {
                break;
            }
        }
        work();
    });
}

/// Each rule that the added comments of one file break, with the first and last row to delete.
fn faults(comments: &[Comment], level: Level) -> Vec<(Rule, usize, usize)> {
    let echoes: Vec<_> = comments.iter().map(restates::echo).collect();
    let plain = comments.iter().filter(|comment| !matches!(comment.place, Placement::Doc | Placement::Api)).count();
    let is_habit = echoes.iter().flatten().count() >= HABIT_COUNT.max(plain.div_ceil(HABIT_ONE_IN));
    let mut faults = Vec::new();
    for (comment, echo) in comments.iter().zip(echoes).filter(|(comment, _)| comment.place != Placement::Doc) {
        let prose = Prose::of(&comment.lines);
        if keep::is_untouchable(comment, &prose) {
            continue;
        }
        let restates = echo.is_some_and(|echo| echo == Echo::Exact || is_habit);
        match judge(comment, &prose, restates, level) {
            Some(rule) => faults.push((rule, comment.first, comment.last)),
            None => {
                faults.extend(shapes::frame(comment).into_iter().flatten().map(|row| (Rule::SLOP_BANNER, row, row)))
            }
        }
    }
    faults
}

fn judge(comment: &Comment, prose: &Prose, restates: bool, level: Level) -> Option<Rule> {
    if keep::is_note(prose) {
        return None;
    }
    if shapes::is_code(comment) {
        return Some(Rule::SLOP_COMMENTED_OUT_CODE);
    }
    let aside = voice::aside(prose);
    if aside.is_some() || keep::gives_reason(prose) {
        return aside;
    }
    let needs_reason = level == Level::Strict && !matches!(comment.place, Placement::Api | Placement::EmptyBlock);
    voice::narration(comment, prose)
        .or_else(|| shapes::is_banner(comment).then_some(Rule::SLOP_BANNER))
        .or_else(|| restates.then_some(Rule::SLOP_RESTATES_CODE))
        .or_else(|| (needs_reason && !keep::hints_at_reason(prose)).then_some(Rule::SLOP_NO_REASON))
}
