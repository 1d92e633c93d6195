//! All that a digest says of one package. Once it is sealed, that comes from its commit and its receipt.

use std::path::PathBuf;

use serde::Serialize;

use super::account;
use super::diff::{self, FileDiff, Hunk};
use super::find::Found;
use super::need::{self, Need};
use super::source::Source;
use crate::lifecycle::{Action, Lane, State};
use crate::model::{CommitId, Examination, Id, Rule, Usage};
use crate::ops::{Context, examine, locking};
use crate::seal::account::{Account, Criterion};
use crate::seal::receipt::ReceiptForReader;
use crate::store::Package;
use crate::sys::error::Result;
use crate::text;

#[derive(Default)]
pub struct Entry {
    pub id: Id,
    pub uid: String,
    pub title: String,
    pub stage: Stage,
    pub need: Need,
    /// This clone's own package, unless the work was done in another.
    pub package: Option<Package>,
    pub commit: Option<CommitId>,
    /// Why what follows may not be the whole truth, or why the seal may not land.
    pub warnings: Vec<String>,
    pub account: Account,
    pub examination: Examination,
    /// Where the held-out tests that hold it back have left their output.
    pub held_out_output: Option<PathBuf>,
    /// The reviewer who approved it.
    pub approved_by: Option<String>,
    pub files: Vec<FileDiff>,
    pub rounds: u32,
    pub usage: Usage,
}

/// The spelling is public: it is `state` in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    NotStarted,
    UnderWay,
    /// It is not blocked, and still no run will take it further without the user.
    Stopped,
    Blocked,
    Sealed,
    Landed,
    /// A read-only package that has passed.
    Reported,
    Cancelled,
}

/// The strongest first. The spelling is public: it is `shown_by` in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ShownBy {
    HeldOutTest,
    Check,
    Reviewer,
    Nothing,
}

pub struct Shown<'a> {
    pub text: &'a str,
    pub by: ShownBy,
    /// The tests, the commands or the reviewer.
    pub evidence: Vec<&'a str>,
    /// Why the examiner holds that no test can show it.
    pub untestable: Option<&'a str>,
}

impl Stage {
    pub fn has_passed(self) -> bool {
        matches!(self, Self::Sealed | Self::Landed | Self::Reported)
    }
}

impl Entry {
    /// What cannot be read becomes a warning, so that one package does not cost the digest of the others.
    pub(super) fn read(context: &Context, found: Found) -> Self {
        let mut entry = Self { id: found.id(context), stage: stage_of(context, &found), ..Self::default() };
        if let Err(err) = entry.fill(context, &found) {
            entry.warnings.push(format!("not all of it could be read: {}", err.message));
        }
        let is_from_elsewhere = |package: &Package| found.commit.is_some() && package.lane() != Lane::Done;
        entry.package = found.package.filter(|package| !is_from_elsewhere(package));
        entry.uid = found.uid;
        entry.commit = found.commit;
        entry.need = need::of(&entry);
        entry
    }

    fn fill(&mut self, context: &Context, found: &Found) -> Result<()> {
        let repo = &context.repo;
        if let Some(package) = &found.package {
            self.fill_from_board(context, package)?;
        }
        let Some(commit) = &found.commit else { return Ok(()) };
        if self.title.is_empty() {
            self.title = repo.parents_and_message(commit)?.1.lines().next().unwrap_or_default().to_owned();
        }
        let source = Source::find(repo, found, commit)?;
        self.warnings.extend(source.warnings);
        match source.note.as_deref().map(ReceiptForReader::parse) {
            Some(Some(receipt)) => self.fill_from_receipt(receipt),
            Some(None) => self.warnings.push("its note is not a receipt that this version can read".into()),
            None => {
                self.warnings.push("its receipt is missing, and with it any risks; its author has to push it".into())
            }
        }
        if let Some(change) = &source.change {
            self.files = diff::read(repo, &change.old, &change.new, &self.account)?;
        }
        Ok(())
    }

    fn fill_from_board(&mut self, context: &Context, package: &Package) -> Result<()> {
        let work = &package.record.work;
        self.title.clone_from(&package.brief.title);
        self.rounds = package.record.life.round();
        self.usage = work.usage;
        self.examination = work.examination.clone().unwrap_or_default();
        if self.stage.has_passed() {
            self.approved_by = work.review.as_ref().filter(|review| !review.rejects()).map(|review| review.by.clone());
        } else {
            // They passed on work that has since been sent back.
            self.examination.tests.clear();
        }
        if package.record.life.blocking_findings().any(|finding| finding.rule == Rule::HELD_OUT_FAILED) {
            self.held_out_output = examine::last_output(&context.workspace().pool(true)?, &package.record);
        }
        if package.awaits_landing() {
            self.warnings.extend(package.reason());
        }
        self.account = account::so_far(context, package)?;
        Ok(())
    }

    fn fill_from_receipt(&mut self, receipt: ReceiptForReader) {
        let known = std::mem::replace(&mut self.account, receipt.account);
        if self.account.criteria.is_none() {
            if self.rounds == 0 {
                self.warnings.push("its receipt is from an earlier release, which kept no risks or questions".into());
            }
            let criterion = |text| Criterion { text, checks: Vec::new() };
            self.account.criteria = known.criteria.or(Some(receipt.unchecked.into_iter().map(criterion).collect()));
            self.account.risks = known.risks;
            self.account.questions = known.questions;
            self.account.depends_on = known.depends_on;
        }
        if !receipt.title.is_empty() {
            self.title = receipt.title;
        }
        self.rounds = receipt.rounds;
        self.usage = receipt.cost;
        self.examination = receipt.held_out.unwrap_or_default();
        let is_approved = receipt.review.is_some_and(|review| review.verdict == "approved");
        self.approved_by = receipt.reviewer.filter(|_| is_approved);
    }

    /// Each criterion, with the strongest thing that showed it.
    pub fn criteria(&self) -> Vec<Shown<'_>> {
        let mut all = Vec::new();
        for (number, criterion) in (1..).zip(self.account.criteria.iter().flatten()) {
            let tests = self.examination.tests.iter().filter(|test| test.shows.contains(&number));
            let kinds: [(_, Vec<&str>); 3] = [
                (ShownBy::HeldOutTest, tests.map(|test| &*test.name).collect()),
                (ShownBy::Check, criterion.checks.iter().map(String::as_str).collect()),
                (ShownBy::Reviewer, self.approved_by.as_deref().into_iter().collect()),
            ];
            let strongest = kinds.into_iter().find(|(_, evidence)| !evidence.is_empty());
            let (by, evidence) = strongest.unwrap_or((ShownBy::Nothing, Vec::new()));
            let untestable = self.examination.untestable.iter().find(|untestable| untestable.criterion == number);
            all.push(Shown { text: &criterion.text, by, evidence, untestable: untestable.map(|found| &*found.why) });
        }
        all
    }

    /// None count until the package has passed.
    pub fn criteria_shown_by(&self, kind: ShownBy) -> usize {
        if self.stage.has_passed() { self.criteria().iter().filter(|shown| shown.by == kind).count() } else { 0 }
    }

    /// The held-out tests that fail without the change, and that are for no one criterion.
    pub fn goal_tests(&self) -> Vec<&str> {
        let tests = self.examination.tests.iter().filter(|test| test.shows.is_empty() && test.fails_on_base);
        tests.map(|test| &*test.name).collect()
    }

    /// The checks that did not pass without the change, and that no criterion names.
    pub fn goal_checks(&self) -> Vec<&str> {
        let criteria = || self.account.criteria.iter().flatten();
        let is_named = |check: &String| criteria().any(|criterion| criterion.checks.contains(check));
        self.account.checks.iter().filter(|check| !is_named(check)).map(String::as_str).collect()
    }

    /// The most pressing first.
    pub fn hunks(&self) -> Vec<(&FileDiff, &Hunk)> {
        let mut hunks: Vec<_> =
            self.files.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk))).collect();
        hunks.sort_by_key(|(_, hunk)| hunk.reasons.first().copied());
        hunks
    }

    pub fn changed_lines(&self) -> usize {
        self.files.iter().map(FileDiff::changed_lines).sum()
    }

    pub fn lines_to_read(&self) -> usize {
        self.files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.lines_to_read).sum()
    }

    /// Why a package that has not passed is where it is.
    pub fn reason(&self) -> Option<String> {
        let package = self.package.as_ref().filter(|_| !self.stage.has_passed())?;
        let asks = || Some(text::join(package.questions())).filter(|asks| self.rounds == 0 && !asks.is_empty());
        package.reason().or_else(asks).or_else(|| match package.next_action() {
            Action::VerifyByHand => Some("it was handed to a person".into()),
            Action::AcceptPolicy => Some("the policy or its brief has changed since the handoff".into()),
            Action::Verify if self.stage == Stage::Stopped => Some("its work has yet to be verified".into()),
            _ => None,
        })
    }
}

fn stage_of(context: &Context, found: &Found) -> Stage {
    let package = match &found.package {
        _ if found.has_landed => return Stage::Landed,
        Some(package) if found.commit.is_none() => package,
        _ => return Stage::Sealed,
    };
    let life = &package.record.life;
    let needs_a_person =
        matches!(package.next_action(), Action::VerifyByHand | Action::AcceptPolicy | Action::Retarget);
    let is_left_over = package.reason().is_some() || package.next_action() == Action::Verify;
    let has_stalled = is_left_over && !found.is_held_up && !locking::is_busy(context, package.id());
    match life.state() {
        State::Reported => Stage::Reported,
        State::Cancelled { .. } => Stage::Cancelled,
        State::Blocked { .. } => Stage::Blocked,
        _ if needs_a_person || has_stalled => Stage::Stopped,
        State::Planned if !package.questions().is_empty() => Stage::Stopped,
        State::Planned => Stage::NotStarted,
        _ => Stage::UnderWay,
    }
}
