//! Gathers a package's [`Account`] from the board and its reports, in words that may leave this machine.

use std::path::PathBuf;

use regex::Regex;

use super::{carry, race, remarks};
use crate::config::Policy;
use crate::exec::Command;
use crate::model::{Finding, Rule, Seal, Waiver};
use crate::ops::{Context, examine, locking, report};
use crate::plan::{amend, criteria};
use crate::seal::account::{Account, Criterion, Note, Remark, Waived};
use crate::seal::receipt::{HeldOut, ReceiptForReader};
use crate::store::Package;
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::{self, secret};
use crate::verify::Passed;

/// For the receipt of `seal`. If the package has a seal already, this is its landing, and that seal's evidence goes along.
pub fn of_seal(
    context: &Context,
    package: &Package,
    policy: &Policy,
    seal: &Seal,
    passed: &Passed,
    notes: &[Finding],
) -> Result<Account> {
    let repo = &context.repo;
    let life = &package.record.life;
    let mut notes = notes.to_vec();
    let mut waivers = seal.waivers.clone();
    let mut earlier = Account::default();
    if let Some(first) = life.seal() {
        carry::onto(repo, first, seal, life.findings(), &mut notes, &mut waivers)?;
        // `git gc` may have taken the first seal's commit.
        let note = repo.note(&first.commit).ok().flatten();
        earlier = note.as_deref().and_then(ReceiptForReader::parse).unwrap_or_default().account;
    }
    let words = PublicWords::new(context);
    let mut account = gather(context, package, &words, &notes, &waivers)?;

    let changes_something = repo.tree_of(&seal.base)? != seal.tree;
    let has_shown = |command: &String| {
        let showed_at_the_seal = earlier.checks.contains(&words.of(command));
        let mut runs = passed.outcomes().iter().filter(|outcome| outcome.command == *command);
        changes_something
            && runs.any(|outcome| outcome.result == "passed" && (outcome.shows_the_change || showed_at_the_seal))
            && !notes.iter().any(|note| note.rule == Rule::CHECK_PROVES_NOTHING && note.is_about(command))
    };
    let checks = Command::check_texts(&package.brief, policy);
    let as_shown = |check: &String| {
        let command = Command::check(check, policy).ok().filter(|_| checks.contains(check))?.text;
        has_shown(&command).then(|| words.of(&command))
    };
    for check in checks.iter().filter_map(as_shown) {
        if !account.checks.contains(&check) {
            account.checks.push(check);
        }
    }
    for (criterion, text) in account.criteria.iter_mut().flatten().zip(&package.brief.done_when) {
        criterion.checks = criteria::mentions(text).iter().filter_map(|mention| as_shown(&mention.text)).collect();
    }

    account.coverage = passed.outcomes().iter().filter_map(|outcome| outcome.coverage.clone()).collect();
    account.coverage.extend(earlier.coverage);
    account.coverage.sort();
    account.coverage.dedup();
    if earlier.criteria.is_some() {
        account.risks = earlier.risks;
        account.questions = earlier.questions;
    }
    Ok(account)
}

/// For a package that has no receipt, or one that lacks what the board still knows.
pub(super) fn so_far(context: &Context, package: &Package) -> Result<Account> {
    let life = &package.record.life;
    let notes: Vec<_> = life.findings().iter().filter(|finding| !finding.blocks()).cloned().collect();
    let waivers = match life.seal() {
        Some(seal) => seal.waivers.clone(),
        None => examine::waivers_of(context, package)?,
    };
    gather(context, package, &PublicWords::new(context), &notes, &waivers)
}

/// As a receipt has them.
pub fn notes(context: &Context, findings: &[Finding]) -> Vec<Note> {
    let words = PublicWords::new(context);
    findings.iter().map(|finding| note(context, &words, finding)).collect()
}

/// As a receipt has them.
pub fn waivers(context: &Context, waivers: &[Waiver]) -> Vec<Waived> {
    let words = PublicWords::new(context);
    waivers.iter().map(|waiver| waived(context, &words, waiver)).collect()
}

/// Gives a text as a receipt may have it.
pub fn for_others(context: &Context) -> impl Fn(&str) -> String {
    let words = PublicWords::new(context);
    move |text| words.of(text)
}

/// The files stay as they are, since they must run again.
pub fn in_public_words(context: &Context, mut held_out: HeldOut) -> HeldOut {
    let words = PublicWords::new(context);
    let dropped = held_out.examination.dropped.iter_mut().map(|dropped| &mut dropped.why);
    for why in dropped.chain(held_out.examination.untestable.iter_mut().map(|untestable| &mut untestable.why)) {
        *why = words.of(why);
    }
    for quotation in held_out.examination.dropped.iter_mut().filter_map(|dropped| dropped.quotation.as_mut()) {
        *quotation = words.of(quotation);
    }
    let passed = held_out.examination.tests.iter_mut().map(|test| &mut test.name);
    for name in passed.chain(held_out.examination.dropped.iter_mut().map(|dropped| &mut dropped.name)) {
        *name = secret::redact(name);
    }
    held_out
}

fn gather(
    context: &Context,
    package: &Package,
    words: &PublicWords,
    notes: &[Finding],
    waivers: &[Waiver],
) -> Result<Account> {
    let record = &package.record;
    let of_round =
        |round| report::all_of_round(context, record, round).into_iter().map(move |text| (round, words.of(&text)));
    let reports: Vec<_> = (1..=record.life.round()).flat_map(of_round).collect();
    let criterion = |text: &String| Criterion { text: words.of(text), checks: Vec::new() };
    let mut depends_on = Vec::new();
    for id in &package.brief.depends_on {
        depends_on.extend(context.store.record(*id)?.map(|record| record.uid));
    }
    let is_at_work = package.lane().is_under_way() && locking::is_busy(context, package.id());
    Ok(Account {
        waivers: waivers.iter().map(|waiver| waived(context, words, waiver)).collect(),
        notes: notes.iter().map(|finding| note(context, words, finding)).collect(),
        criteria: Some(package.brief.done_when.iter().map(criterion).collect()),
        risks: remarks::risks(&reports, package.brief.scope.is_read_only()),
        questions: [questions(package, &reports, words), race::losers_questions(record, &|text| words.of(text))]
            .concat(),
        race: race::comparison(record, &|text| words.of(text)),
        seconds: context.store.seconds_of_work(&record.uid, is_at_work)?,
        depends_on,
        ..Account::default()
    })
}

/// An answered question stays, since it shows where the brief was unclear. The brief has the answer.
fn questions(package: &Package, reports: &[(u32, String)], words: &PublicWords) -> Vec<Remark> {
    let evidence = package.brief.evidence.lines();
    let answered: Vec<_> =
        evidence.filter(|line| line.starts_with(amend::AGENT_ASKED)).map(|line| words.of(line)).collect();
    let mut questions = remarks::questions(reports);
    let last_round = package.record.life.round();
    for question in questions.iter_mut().filter(|question| question.round < last_round) {
        if answered.iter().any(|line| line.contains(&question.text)) {
            question.text.push_str(" (answered)");
        }
    }
    questions
}

fn note(context: &Context, words: &PublicWords, finding: &Finding) -> Note {
    let rule = finding.rule.to_string();
    let own_words = message(context, words, finding);
    let (message, detail) = match finding.rule {
        // Both its words and its place name files of this machine.
        Rule::OUTSIDE_CHANGE => {
            let message = "something outside the worktree changed meanwhile".into();
            return Note { rule, message, ..Note::default() };
        }
        Rule::REVIEW => ("the reviewer left a note".into(), Some(own_words)),
        Rule::REPORT_MISMATCH => ("the report's Changed scope differs from the diff".into(), None),
        _ => (own_words, None),
    };
    let path = finding.path.as_deref().map(|path| words.of(path));
    Note { rule, message, detail, path, line: finding.line, end_line: finding.end_line }
}

fn waived(context: &Context, words: &PublicWords, waiver: &Waiver) -> Waived {
    let finding = &waiver.finding;
    Waived {
        rule: finding.rule.to_string(),
        path: finding.path.as_deref().map(|path| words.of(path)),
        by: waiver.by.clone(),
        why: waiver.why.as_deref().map(|why| words.of(why)),
        message: Some(message(context, words, finding)),
        line: finding.line,
        end_line: finding.end_line,
    }
}

fn message(context: &Context, words: &PublicWords, finding: &Finding) -> String {
    match finding.rule {
        Rule::REVIEW => words.of(&context.memory().without_global_facts(&finding.message)),
        _ => words.of(&finding.message),
    }
}

/// Takes secrets, control characters and this machine's folders out of a text.
struct PublicWords {
    /// Each folder's pattern, with what stands for it. Inner folders come first.
    folders: Vec<(Regex, &'static str)>,
}

impl PublicWords {
    fn new(context: &Context) -> Self {
        let pools = files::state_home().map(|state| state.join("worktrees"));
        let name = regex::escape(&context.home.file_name().unwrap_or_default().to_string_lossy());
        let worktree = format!("/[[:word:]-]+/[[:word:]-]+/{name}");
        Self::of_folders([
            (pools, &*worktree, "."),
            (Some(context.repo.common_dir.clone()), "", ".git"),
            (Some(context.home.clone()), "", "."),
            (files::state_home(), "", "$GIT_DUAL_HOME"),
            (files::user_home(), "", "~"),
        ])
    }

    /// Each is a folder, a pattern for the folders below it that go too, and what stands for the whole.
    fn of_folders<'a>(folders: impl IntoIterator<Item = (Option<PathBuf>, &'a str, &'static str)>) -> Self {
        let mut patterns = Vec::new();
        for (folder, below, stand_in) in folders {
            let Some(folder) = folder.filter(|folder| folder.parent().is_some()) else { continue };
            let real = folder.canonicalize().ok().filter(|real| *real != folder);
            for spelling in real.into_iter().chain([folder]) {
                patterns.push((regex::escape(&spelling.to_string_lossy()) + below, stand_in));
            }
        }
        let compile = |(source, stand_in): (String, _)| Some((Regex::new(&source).ok()?, stand_in));
        Self { folders: patterns.into_iter().filter_map(compile).collect() }
    }

    fn of(&self, text: &str) -> String {
        let mut text = text::sanitize_for_terminal(&secret::redact(text));
        let is_in_a_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
        for (folder, stand_in) in &self.folders {
            let replace = |found: &regex::Captures| {
                let range = found.get_match().range();
                let is_whole =
                    !text[..range.start].ends_with(is_in_a_name) && !text[range.end..].starts_with(is_in_a_name);
                if is_whole { (*stand_in).to_owned() } else { found[0].to_owned() }
            };
            text = folder.replace_all(&text, replace).into_owned();
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machines_folders_are_taken_out() {
        let words = PublicWords::of_folders([
            (Some("/ada/state/worktrees".into()), r"/[\w-]+/[\w-]+", "."),
            (Some("/ada/my app".into()), "", "."),
            (Some("/ada".into()), "", "~"),
        ]);
        for (text, expected) in [
            ("see /ada/state/worktrees/app-01/slot-2/src/a.rs:3", "see ./src/a.rs:3"),
            ("`/ada/my app/x` and /ada/.netrc", "`./x` and ~/.netrc"),
            ("GET /adamant, src/ada/x and /api/v1", "GET /adamant, src/ada/x and /api/v1"),
        ] {
            assert_eq!(words.of(text), expected);
        }
    }
}
