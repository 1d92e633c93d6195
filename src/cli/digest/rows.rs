//! What is said of one package, as labelled rows in reading order: what to do, what was admitted, what was shown.
//!
//! A row is one line of plain text, so an agent's words can never pass for another row.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use super::race;
use crate::cli::views;
use crate::model::{Rule, Usage};
use crate::ops::digest::diff::{FileDiff, Hunk};
use crate::ops::digest::{Entry, Need, Reason, Shown, ShownBy, Stage, is_grave, is_minor};
use crate::seal::account::{Note, Remark, Waived};
use crate::text::{self, secret};

/// Longer than any item that a receipt of ours holds.
const LONGEST_ROW: usize = 5000;
const MOST_FINDINGS: usize = 5;
const MOST_HUNKS: usize = 8;
/// The label of the row that leads to the pull request.
pub const REVIEW: &str = "review";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Every admission, with good news and long lists of hunks summed up.
    Brief,
    Full,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Grave,
    /// Something that an agent said, or that was let through.
    Admission,
    /// Evidence that is missing.
    Gap,
    Plain,
    Good,
    Command,
    Hunk,
}

#[derive(Serialize)]
pub struct Row {
    pub label: &'static str,
    pub text: String,
    pub tone: Tone,
}

pub fn row(label: &'static str, tone: Tone, text: impl AsRef<str>) -> Row {
    Row { label, tone, text: plain(text.as_ref()) }
}

/// Anyone's text, on one line.
pub fn plain(words: &str) -> String {
    text::clip(&text::one_line(&inert(&secret::redact(words))), LONGEST_ROW)
}

/// Makes visible what would steer a terminal, or turn the direction of the text.
pub fn inert(words: &str) -> String {
    text::sanitize_for_terminal(words).replace(['\u{200e}', '\u{200f}', '\u{61c}'], "\u{fffd}")
}

pub fn of(entry: &Entry, detail: Detail) -> Vec<Row> {
    let has_nothing_to_say = entry.need == Need::Clear && entry.account.race.is_none();
    if detail == Detail::Brief && (has_nothing_to_say || entry.need == Need::Cancelled) {
        return Vec::new();
    }
    let mut rows = waits(entry);
    let submission = entry.package.as_ref().and_then(|package| package.open_submission());
    rows.extend(submission.and_then(|it| it.url.as_ref()).map(|url| row(REVIEW, Tone::Plain, url)));
    rows.extend(admissions(entry));
    rows.extend(notes(entry, detail));
    if entry.stage.has_passed() {
        rows.extend(evidence(entry, detail));
        rows.extend(reading(entry, detail));
    } else if detail == Detail::Full && entry.stage != Stage::Cancelled {
        rows.extend(entry.criteria().iter().map(|shown| row("to show", Tone::Plain, shown.text)));
    }
    rows.extend(race::rows(entry));
    rows
}

/// The commands that move it on, each whole.
pub fn commands(entry: &Entry) -> Vec<String> {
    let Some(package) = &entry.package else { return Vec::new() };
    let id = entry.id;
    match entry.stage {
        Stage::Reported => vec![format!("git dual show {id}")],
        Stage::Stopped if entry.rounds == 0 && crate::ops::accept::is_asking(package) => {
            vec![format!("git dual plan --accept {id}")]
        }
        Stage::Blocked | Stage::Stopped => {
            let steps = views::next_steps(package).unwrap_or_default();
            steps.lines().filter_map(|line| line.find("git dual ").map(|start| line[start..].to_owned())).collect()
        }
        _ => Vec::new(),
    }
}

fn waits(entry: &Entry) -> Vec<Row> {
    let mut rows = Vec::from_iter(entry.reason().map(|reason| row("why", Tone::Plain, reason)));
    let findings: Vec<_> = entry.package.iter().flat_map(|package| package.record.life.blocking_findings()).collect();
    if entry.need == Need::Act {
        // The work may have changed since, where it has only stopped.
        let label = if entry.stage == Stage::Blocked { "failing" } else { "earlier" };
        for finding in findings.iter().take(MOST_FINDINGS) {
            let place = finding.place().map(|place| format!(" {place}:")).unwrap_or_default();
            rows.push(row(label, Tone::Gap, format!("[{}]{place} {}", finding.rule, finding.message)));
        }
        if let Some(more @ 1..) = findings.len().checked_sub(MOST_FINDINGS) {
            rows.push(row(label, Tone::Gap, format!("{more} more, which `git dual show {}` lists", entry.id)));
        }
        rows.extend(entry.held_out_output.iter().map(|file| row("output", Tone::Plain, file.to_string_lossy())));
    }
    for (index, command) in commands(entry).iter().enumerate() {
        let first = if entry.stage == Stage::Reported { "result" } else { "run" };
        rows.push(row(if index == 0 { first } else { "or" }, Tone::Command, command));
    }
    rows
}

/// No level of detail leaves one of these out.
pub fn admissions(entry: &Entry) -> Vec<Row> {
    let account = &entry.account;
    let dated = |remark: &Remark| match remark.round {
        round if round < entry.rounds => format!("(round {round}) {}", remark.text),
        _ => remark.text.clone(),
    };
    let (grave, ordinary): (Vec<_>, Vec<_>) = account.risks.iter().partition(|risk| is_grave(&risk.text));
    let mut rows: Vec<_> = grave.into_iter().map(|risk| row("RISK", Tone::Grave, dated(risk))).collect();
    for note in account.notes.iter().filter(|note| note.is(Rule::ADMITTED_SHORTCUT)) {
        rows.push(row("SHORTCUT", Tone::Grave, placed(note)));
    }
    rows.extend(entry.warnings.iter().map(|warning| row("WARNING", Tone::Grave, warning)));
    rows.extend(account.waivers.iter().map(|waiver| row("waived", Tone::Admission, waived(waiver))));
    for test in &entry.examination.dropped {
        let quotation = text::join(test.quotation.iter().map(|words| format!(" (the brief says \"{words}\")")));
        rows.push(row("dropped", Tone::Admission, format!("held-out test {}: {}{quotation}", test.name, test.why)));
    }
    let unexamined = account.notes.iter().filter(|note| note.is(Rule::UNEXAMINED));
    rows.extend(unexamined.map(|note| row("note", Tone::Gap, format!("[{}] {}", note.rule, note.words()))));
    let reason = entry.reason().unwrap_or_default();
    let questions = account.questions.iter().filter(|question| !reason.contains(&question.text));
    rows.extend(questions.map(|question| row("question", Tone::Admission, dated(question))));
    let ordinary = ordinary.into_iter().filter(|risk| !reason.contains(&risk.text));
    rows.extend(ordinary.map(|risk| row("risk", Tone::Admission, dated(risk))));
    let reviews = account.notes.iter().filter(|note| note.is(Rule::REVIEW));
    rows.extend(reviews.map(|note| row("reviewer", Tone::Admission, placed(note))));
    rows
}

fn waived(waiver: &Waived) -> String {
    let place = text::join(place(waiver.path.as_deref(), waiver.line).map(|place| format!(" {place}:")));
    let message = waiver.message.as_deref().unwrap_or_default();
    let by = waiver.granter();
    let why = text::join(waiver.why.iter().map(|why| format!(": \"{why}\"")));
    format!("[{}]{place} {message} (by {by}{why})", waiver.rule)
}

fn place(path: Option<&str>, line: Option<usize>) -> Option<String> {
    path.map(|path| line.map_or_else(|| path.to_owned(), |line| format!("{path}:{line}")))
}

fn placed(note: &Note) -> String {
    let place = text::join(place(note.path.as_deref(), note.line).map(|place| format!("{place}: ")));
    format!("{place}{}", note.words())
}

fn notes(entry: &Entry, detail: Detail) -> Vec<Row> {
    let is_marked = |note: &Note| entry.files.iter().any(|file| Some(&file.path) == note.path.as_ref());
    let has_a_row = |note: &Note| {
        [Rule::ADMITTED_SHORTCUT, Rule::REVIEW, Rule::UNEXAMINED].iter().any(|rule| note.is(*rule))
            || (note.is(Rule::UNTESTED_LINES) && is_marked(note))
    };
    let notes = entry.account.notes.iter().filter(|note| !has_a_row(note));
    let notes = notes.filter(|note| detail == Detail::Full || !is_minor(note));
    let tone = |note| if is_minor(note) { Tone::Plain } else { Tone::Gap };
    notes.map(|note| row("note", tone(note), format!("[{}] {}", note.rule, placed(note)))).collect()
}

fn evidence(entry: &Entry, detail: Detail) -> Vec<Row> {
    let (unshown, shown): (Vec<_>, Vec<_>) = entry.criteria().into_iter().partition(|it| it.by == ShownBy::Nothing);
    let mut rows = Vec::new();
    for criterion in unshown {
        let why = text::join(criterion.untestable.map(|why| format!(" (no test can show it: {why})")));
        rows.push(row("not shown", Tone::Gap, format!("{}{why}", criterion.text)));
    }
    if detail == Detail::Full {
        let by =
            |shown: &Shown| format!("{} ({}: {})", shown.text, name_of(shown.by), text::some_of(&shown.evidence, 3));
        rows.extend(shown.iter().map(|shown| row("shown", Tone::Good, by(shown))));
    } else if !shown.is_empty() {
        rows.extend(criteria_shown(entry).map(|count| row("shown", Tone::Good, count)));
    }
    let tests = entry.goal_tests();
    if !tests.is_empty() {
        let count = text::count(tests.len(), "held-out test");
        rows.push(row("shown", Tone::Good, format!("the goal as a whole ({count}: {})", text::some_of(tests, 3))));
    }
    let checks = entry.goal_checks();
    if !checks.is_empty() {
        rows.push(row("shown", Tone::Good, format!("the goal as a whole (check: {})", text::some_of(checks, 3))));
    }
    rows
}

fn name_of(kind: ShownBy) -> &'static str {
    match kind {
        ShownBy::HeldOutTest => "held-out test",
        ShownBy::Check => "check",
        ShownBy::Reviewer => "reviewer",
        ShownBy::Nothing => "nothing",
    }
}

/// As in "2 of 3 criteria, by held-out test and check". `None` if the brief has no criteria.
pub fn criteria_shown(entry: &Entry) -> Option<String> {
    let criteria = entry.criteria();
    if criteria.is_empty() {
        return None;
    }
    let kinds: Vec<_> = criteria.iter().map(|shown| shown.by).filter(|by| *by != ShownBy::Nothing).collect();
    let names: Vec<_> = BTreeSet::from_iter(&kinds).into_iter().map(|kind| name_of(*kind)).collect();
    let by = if names.is_empty() { String::new() } else { format!(", by {}", names.join(" and ")) };
    Some(format!("{} of {} criteria{by}", kinds.len(), criteria.len()))
}

fn reading(entry: &Entry, detail: Detail) -> Vec<Row> {
    if entry.files.is_empty() {
        return Vec::new();
    }
    let coverage = match &entry.account.coverage[..] {
        [] => "coverage was not measured".to_owned(),
        tools => format!("coverage by {}", text::join(tools)),
    };
    let hunks = entry.hunks();
    // "Read 0 lines" would be advice, which the absence of marks does not support.
    if hunks.is_empty() {
        let changed = text::count(entry.changed_lines(), "line");
        return vec![row("diff", Tone::Plain, format!("{changed}, none marked; {coverage}"))];
    }
    let mut rows = vec![row("read", Tone::Plain, format!("{}; {coverage}", share(entry)))];
    let most = if detail == Detail::Full { MOST_HUNKS * 25 } else { MOST_HUNKS };
    rows.extend(hunks.iter().take(most).map(|(file, hunk)| row("", Tone::Hunk, describe_hunk(file, hunk))));
    if let Some(rest @ [_, ..]) = hunks.get(most..) {
        let reasons = reasons(&rest.iter().flat_map(|(_, hunk)| hunk.reasons.iter().copied()).collect());
        let flag = if detail == Detail::Full { " --json" } else { "" };
        let more = format!("{} more ({reasons}), which `git dual digest {}{flag}` lists", rest.len(), entry.id);
        rows.push(row("", Tone::Hunk, more));
    }
    rows
}

/// As in "40 of 900 lines".
pub fn share(entry: &Entry) -> String {
    format!("{} of {}", entry.lines_to_read(), text::count(entry.changed_lines(), "line"))
}

pub fn describe_hunk(file: &FileDiff, hunk: &Hunk) -> String {
    let lines = match hunk.numbers {
        Some((first, last)) if first < last => format!(":{first}-{last}"),
        Some((line, _)) => format!(":{line}"),
        None => String::new(),
    };
    let removed = if hunk.is_removal { "removed; " } else { "" };
    format!("{}{lines} ({removed}{})", file.path, reasons(&hunk.reasons))
}

pub fn reasons(reasons: &BTreeSet<Reason>) -> String {
    text::join(reasons.iter().map(|reason| match reason {
        Reason::AdmittedShortcut => "admitted shortcut",
        Reason::Waived => "waived finding",
        Reason::ChangedTests => "changed tests",
        Reason::Migration => "migration",
        Reason::Ci => "CI",
        Reason::Dependencies => "dependencies",
        Reason::Untested => "untested",
        Reason::Noted => "has a note",
        Reason::Unread => "not text, or too large",
        Reason::PublicInterface => "public interface",
    }))
}

pub fn stage(entry: &Entry) -> &'static str {
    match entry.stage {
        Stage::NotStarted => "not started",
        Stage::UnderWay => "under way",
        Stage::Stopped => "stopped",
        Stage::Blocked => "blocked",
        Stage::Sealed => "sealed",
        Stage::Landed => "landed",
        Stage::Reported => "read-only",
        Stage::Cancelled => "cancelled",
    }
}

/// What follows a package's title. Where it has no rows, this is all that is said of it.
pub fn facts(entry: &Entry, has_rows: bool) -> String {
    let commit = text::join(entry.commit.iter().map(|commit| format!(" as {}", commit.short())));
    let mut facts = vec![format!("{}{commit}", stage(entry))];
    if !has_rows && entry.need == Need::Clear {
        facts.extend(criteria_shown(entry));
        facts.push(text::count(entry.changed_lines(), "line"));
    }
    facts.extend(effort(entry.rounds as usize, entry.account.seconds, entry.usage));
    facts.join("; ")
}

/// Rounds, time and cost, as far as they are known.
pub fn effort(rounds: usize, seconds: Option<u64>, usage: Usage) -> Option<String> {
    let mut parts = vec![text::count(rounds, "round")];
    parts.extend(seconds.map(time));
    parts.extend(cost(usage));
    (rounds > 0).then(|| text::join(parts))
}

pub fn time(seconds: u64) -> String {
    match seconds {
        ..3600 => text::duration(Duration::from_secs(seconds)),
        _ => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn cost(usage: Usage) -> Option<String> {
    usage.cost_usd.map(|cost| format!("${cost:.2}")).or_else(|| usage.describe())
}
