//! The digest's `--json`. It is public: fields may be added, and none renamed or removed.

use std::collections::BTreeSet;

use serde::Serialize;

use super::rows;
use crate::cli::json::{FindingJson, PullRequestJson, findings, pull_request};
use crate::model::{CommitId, Comparison, Id, Rule, Usage};
use crate::ops::digest::{Digest, Entry, Need, Reason, ShownBy, Stage, is_grave};
use crate::seal::account::{Note, Remark, Waived};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DigestJson<'a> {
    /// The packages, with the one that needs you most first.
    packages: Vec<PackageJson<'a>>,
    /// How many packages were left out because they ended earlier.
    earlier: usize,
}

/// What the [digest](../topics/digest.md) says about one package.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PackageJson<'a> {
    /// Its number, such as `WP-3`.
    id: Id,
    /// An id that is the same in every clone.
    uid: &'a str,
    /// The title of its brief.
    title: &'a str,
    /// Its [section](../topics/digest.md#the-order) of the digest.
    need: Need,
    /// Where it stands. `stopped` is not blocked, but goes no further without you. `reported` is a read-only package
    /// that has passed.
    state: Stage,
    /// The commit with which it landed, or else its seal.
    commit: Option<&'a CommitId>,
    /// Its pull request, if it has one.
    pull_request: Option<PullRequestJson>,
    /// Why it waits.
    reason: Option<String>,
    /// The commands that you can choose from to move it on.
    next: Vec<String>,
    /// The findings that hold it back.
    findings: Vec<FindingJson>,
    /// Why this entry may be incomplete, or why the seal may not land.
    warnings: &'a [String],
    /// The risks that the agent named in any round.
    risks: Vec<RemarkJson<'a>>,
    /// The open questions of any round.
    questions: Vec<RemarkJson<'a>>,
    /// The comments in which the agent admitted a shortcut.
    shortcuts: Vec<NoteJson<'a>>,
    /// The findings that were waived.
    waivers: Vec<WaiverJson<'a>>,
    /// The held-out tests that were not used.
    dropped_tests: Vec<DroppedJson<'a>>,
    /// The seal's other notes, including a reviewer's.
    notes: Vec<NoteJson<'a>>,
    /// The criteria of its brief.
    criteria: Vec<CriterionJson<'a>>,
    /// The held-out tests that show the goal as a whole, and no single criterion.
    goal_tests: Vec<&'a str>,
    /// The checks that do the same.
    goal_checks: Vec<&'a str>,
    /// The tools that measured test coverage. It is empty if none did.
    coverage: &'a [String],
    /// How many lines were added or removed.
    lines_changed: usize,
    /// How many of those are marked for reading.
    lines_to_read: usize,
    /// The marked parts of the diff.
    hunks: Vec<HunkJson<'a>>,
    /// How many rounds it took.
    rounds: u32,
    /// The time spent in rounds and verifications, without the waits between them.
    seconds: Option<u64>,
    /// What it used in all its rounds.
    usage: Usage,
    /// Present if the package was given to several agents in a [race](../topics/racing.md).
    #[serde(skip_serializing_if = "Option::is_none")]
    race: Option<&'a Comparison>,
}

/// A risk or a question from an agent's report.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RemarkJson<'a> {
    /// The round of the report.
    round: u32,
    /// The agent's words.
    text: &'a str,
    /// Whether it speaks of breakage, lost data, security or untested work.
    grave: bool,
}

/// A finding that did not stop the seal.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NoteJson<'a> {
    /// The id of its rule.
    rule: &'a str,
    /// What it says.
    message: &'a str,
    /// The file that it is about.
    path: Option<&'a str>,
    /// Its first line.
    line: Option<usize>,
    /// Its last line.
    end_line: Option<usize>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct WaiverJson<'a> {
    /// The rule that was waived.
    rule: &'a str,
    /// What the finding said.
    message: Option<&'a str>,
    /// The file of the finding.
    path: Option<&'a str>,
    /// Its first line.
    line: Option<usize>,
    /// What granted the waiver: `brief`, `policy`, `accept` (you) or `arbiter`.
    by: &'a str,
    /// The reason that was given. An arbiter's reason is a quotation of the brief.
    why: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct DroppedJson<'a> {
    /// The test's name.
    name: &'a str,
    /// Why it was dropped.
    why: &'a str,
    /// The words of the brief that the decision rests on.
    quotation: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct CriterionJson<'a> {
    /// The criterion.
    text: &'a str,
    /// The strongest [evidence](../topics/digest.md#criteria) that it is met.
    shown_by: ShownBy,
    /// The tests, the commands or the reviewer that showed it.
    evidence: Vec<&'a str>,
    /// The examiner's reason why no test can show it.
    untestable: Option<&'a str>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct HunkJson<'a> {
    /// The file.
    path: &'a str,
    /// The first line, or null if the whole file is meant.
    line: Option<usize>,
    /// The last line.
    end_line: Option<usize>,
    /// Whether the lines were only removed. Their numbers are then those of the old file.
    removed: bool,
    /// How many changed lines it marks.
    lines: usize,
    /// Why it is [worth reading](../topics/digest.md#the-lines-to-read).
    reasons: &'a BTreeSet<Reason>,
}

pub fn json(digest: &Digest) -> DigestJson<'_> {
    DigestJson { packages: digest.entries.iter().map(package).collect(), earlier: digest.earlier }
}

fn package(entry: &Entry) -> PackageJson<'_> {
    let account = &entry.account;
    let (shortcuts, notes): (Vec<_>, Vec<_>) = account.notes.iter().partition(|note| note.is(Rule::ADMITTED_SHORTCUT));
    let open = entry.package.iter().filter(|_| !entry.stage.has_passed());
    let dropped = entry.examination.dropped.iter().map(|test| DroppedJson {
        name: &test.name,
        why: &test.why,
        quotation: test.quotation.as_deref(),
    });
    let criteria = entry.criteria().into_iter().map(|shown| CriterionJson {
        text: shown.text,
        shown_by: shown.by,
        evidence: shown.evidence,
        untestable: shown.untestable,
    });
    let hunks = entry.hunks().into_iter().map(|(file, hunk)| HunkJson {
        path: &file.path,
        line: hunk.numbers.map(|(first, _)| first),
        end_line: hunk.numbers.map(|(_, last)| last),
        removed: hunk.is_removal,
        lines: hunk.lines_to_read,
        reasons: &hunk.reasons,
    });
    PackageJson {
        id: entry.id,
        uid: &entry.uid,
        title: &entry.title,
        need: entry.need,
        state: entry.stage,
        commit: entry.commit.as_ref(),
        pull_request: entry.package.as_ref().and_then(pull_request),
        reason: entry.reason(),
        next: rows::commands(entry),
        findings: findings(open.flat_map(|package| package.record.life.blocking_findings())),
        warnings: &entry.warnings,
        risks: account.risks.iter().map(remark).collect(),
        questions: account.questions.iter().map(remark).collect(),
        shortcuts: shortcuts.into_iter().map(note).collect(),
        waivers: account.waivers.iter().map(waiver).collect(),
        dropped_tests: dropped.collect(),
        notes: notes.into_iter().map(note).collect(),
        criteria: criteria.collect(),
        goal_tests: entry.goal_tests(),
        goal_checks: entry.goal_checks(),
        coverage: &account.coverage,
        lines_changed: entry.changed_lines(),
        lines_to_read: entry.lines_to_read(),
        hunks: hunks.collect(),
        rounds: entry.rounds,
        seconds: account.seconds,
        usage: entry.usage,
        race: account.race.as_ref(),
    }
}

fn remark(remark: &Remark) -> RemarkJson<'_> {
    RemarkJson { round: remark.round, text: &remark.text, grave: is_grave(&remark.text) }
}

fn note(note: &Note) -> NoteJson<'_> {
    NoteJson {
        rule: &note.rule,
        message: note.words(),
        path: note.path.as_deref(),
        line: note.line,
        end_line: note.end_line.or(note.line),
    }
}

fn waiver(waiver: &Waived) -> WaiverJson<'_> {
    WaiverJson {
        rule: &waiver.rule,
        message: waiver.message.as_deref(),
        path: waiver.path.as_deref(),
        line: waiver.line,
        by: &waiver.by,
        why: waiver.why.as_deref(),
    }
}
