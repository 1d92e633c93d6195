//! How much a package needs its reader, which is the order of a digest.

use std::cmp::Reverse;

use serde::Serialize;

use super::entry::{Entry, ShownBy, Stage};
use super::reasons::Reason;
use super::remarks::is_grave;
use crate::model::Rule;
use crate::rules::slop;
use crate::seal::account::Note;

/// Notes that say something of the surroundings, or that a mark on the diff already stands for.
const MILD: [Rule; 6] = [
    Rule::BASELINE_FAILURE,
    Rule::FLAKY,
    Rule::CHECK_PROVES_NOTHING,
    Rule::LEFT_OUT,
    Rule::UNTESTED_LINES,
    Rule::UNEXAMINED,
];

/// The most first. The spelling is public: it is `need` in JSON.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    /// It goes no further without the user.
    Act,
    /// It has passed, with an admission or with a gap in its evidence.
    Read,
    /// It has passed, and has ordinary risks or marked lines.
    Skim,
    /// It has passed, and nothing is flagged.
    Clear,
    /// It has not passed yet, and needs nobody.
    #[default]
    Later,
    Cancelled,
}

/// Notes on the style of a comment or of the report, which say nothing about the work.
pub fn is_minor(note: &Note) -> bool {
    note.rule
        .parse()
        .is_ok_and(|rule| rule == Rule::REPORT_MISMATCH || (slop::is_rule(rule) && rule != Rule::ADMITTED_SHORTCUT))
}

pub fn of(entry: &Entry) -> Need {
    match entry.stage {
        Stage::Blocked | Stage::Stopped => Need::Act,
        Stage::NotStarted | Stage::UnderWay => Need::Later,
        Stage::Cancelled => Need::Cancelled,
        _ if pressing(entry).iter().any(|count| *count > 0) => Need::Read,
        Stage::Reported => Need::Skim,
        _ if mild(entry).iter().any(|count| *count > 0) => Need::Skim,
        _ => Need::Clear,
    }
}

pub fn sort(entries: &mut [Entry]) {
    let dependencies: Vec<_> = entries.iter().flat_map(|entry| entry.account.depends_on.clone()).collect();
    entries.sort_by_cached_key(|entry| {
        // Of those that wait for the user, the one that holds up most others comes first.
        let holds_up = dependencies.iter().filter(|uid| entry.need == Need::Act && **uid == entry.uid).count();
        let weight = (holds_up, pressing(entry), mild(entry));
        (entry.need, entry.stage == Stage::NotStarted, Reverse(weight), entry.id)
    });
}

/// How many there are of each thing that calls for reading, the gravest kind first.
fn pressing(entry: &Entry) -> [usize; 8] {
    let account = &entry.account;
    let is_pressing = |note: &&Note| !is_minor(note) && !MILD.iter().any(|rule| note.is(*rule));
    let has_other_evidence =
        !entry.goal_tests().is_empty() || !entry.goal_checks().is_empty() || entry.stage == Stage::Reported;
    let is_weighty = |reason: &Reason| matches!(reason, Reason::Migration | Reason::Ci);
    [
        account.risks.iter().filter(|risk| is_grave(&risk.text)).count(),
        account.notes.iter().filter(|note| note.is(Rule::ADMITTED_SHORTCUT)).count(),
        entry.warnings.len(),
        account.waivers.len() + entry.examination.dropped.len(),
        account.questions.iter().filter(|question| question.round >= entry.rounds).count(),
        account.notes.iter().filter(is_pressing).count(),
        entry.hunks().iter().filter(|(_, hunk)| hunk.reasons.iter().any(is_weighty)).count(),
        if has_other_evidence { 0 } else { entry.criteria_shown_by(ShownBy::Nothing) },
    ]
}

/// The same for what calls for a look.
fn mild(entry: &Entry) -> [usize; 5] {
    let account = &entry.account;
    [
        account.risks.len() + account.questions.len(),
        entry.criteria_shown_by(ShownBy::Nothing) + entry.criteria_shown_by(ShownBy::Reviewer),
        entry.lines_to_read(),
        entry.hunks().len(),
        account.notes.iter().filter(|note| !is_minor(note)).count(),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sealed(account: Value, held_out: Value) -> Entry {
        let account = serde_json::from_value(account).unwrap();
        let examination = serde_json::from_value(held_out).unwrap();
        Entry { stage: Stage::Sealed, rounds: 2, account, examination, ..Entry::default() }
    }

    #[test]
    fn only_a_package_with_nothing_to_say_is_clear() {
        let risk = |text| json!({"risks": [{"round": 1, "text": text}]});
        let question = |round| json!({"questions": [{"round": round, "text": "Why?"}]});
        let note = |rule| json!({"notes": [{"rule": rule}]});
        for (account, expected) in [
            (json!({"criteria": [{"text": "a", "checks": ["make a"]}]}), Need::Clear),
            (note("report-mismatch"), Need::Clear),
            (risk("A little slower"), Need::Skim),
            (question(1), Need::Skim),
            (note("flaky"), Need::Skim),
            (risk("BREAKING: add is gone"), Need::Read),
            (question(2), Need::Read),
            (note("admitted-shortcut"), Need::Read),
            (note("a-later-releases-rule"), Need::Read),
            (json!({"waivers": [{"rule": "test-removed", "by": "arbiter"}]}), Need::Read),
        ] {
            assert_eq!(of(&sealed(account.clone(), json!({}))), expected, "{account}");
        }
    }

    #[test]
    fn held_out_tests_count_for_what_they_show() {
        let test = |shows: &[usize], fails| json!({"tests": [{"name": "t", "shows": shows, "fails_on_base": fails}]});
        for (held_out, expected) in [
            (test(&[1], true), Need::Clear),
            (test(&[], true), Need::Skim),
            (test(&[], false), Need::Read),
            (test(&[7], true), Need::Read),
        ] {
            let entry = sealed(json!({"criteria": [{"text": "a"}]}), held_out.clone());
            assert_eq!(of(&entry), expected, "{held_out}");
        }
    }
}
