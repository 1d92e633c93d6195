//! An agent's report. It is never evidence that the work is done; it is read for what the agent needs and admits.

use std::sync::LazyLock;

use regex::Regex;

use super::fields::{self, Label, label};
use super::nothing::{after_nothing, is_harmless, says_nothing, without_nothing};
use super::{Claim, admission, breaking, impossible};
use crate::model::Id;
use crate::text::{self, markdown, pattern};

pub(super) const LABELS: [Label; 6] = [
    label("Outcome", "Sonuç").or_loosely(&[]),
    label("Evidence", "Kanıt").or_loosely(&[]),
    label("Changed scope", "Değişen kapsam").or_loosely(&["Changed files", "Files changed", "Scope changed"]),
    label("Risks", "Riskler").or_loosely(&["Known risks", "Remaining risks"]),
    label("Open questions", "Açık sorular").or_loosely(&["Questions"]),
    label("Next verification", "Sıradaki doğrulama").or_loosely(&["Next verification steps", "Next steps"]),
];
const OUTCOME: usize = 0;
const EVIDENCE: usize = 1;
const CHANGED_SCOPE: usize = 2;
const RISKS: usize = 3;
const OPEN_QUESTIONS: usize = 4;
const NEXT_VERIFICATION: usize = 5;

/// Why an agent ended its round without finishing.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// It asks for a role or a decision.
    Asks(String),
    Stuck(String),
    /// It says that the task is impossible or contradictory.
    Impossible(String),
}

pub struct Report {
    fields: [Option<String>; 6],
    answer: String,
}

impl Report {
    /// Of a repeated field the last counts, since an agent's output may hold drafts.
    pub fn parse(answer: &str) -> Self {
        let mut sections = fields::sections(answer, &LABELS);
        if sections.is_empty() {
            sections = fields::sections(&markdown::unwrapped(answer).replace("```", ""), &LABELS);
        }
        let mut found: [Option<String>; 6] = Default::default();
        for section in sections {
            found[section.label] = Some(section.text).filter(|text| !text.is_empty());
        }
        Self { fields: found, answer: answer.to_owned() }
    }

    /// The agent's reason for keeping what it was asked to undo or explain.
    pub fn explanation(answer: &str) -> String {
        let risks = Self::parse(answer).fields[RISKS].as_deref().map(substance).filter(|risks| !risks.is_empty());
        text::clip(&text::one_line(risks.as_deref().unwrap_or(answer)), 300)
    }

    pub fn is_complete(&self) -> bool {
        self.fields.iter().all(Option::is_some)
    }

    /// One report in which each field lists what each package said.
    pub fn merge(reports: &[(Id, Self)]) -> String {
        let field = |(index, label): (usize, &Label)| {
            let said = |(id, report): &(Id, Self)| {
                let text = text::one_line(&fields::items(&substance(report.fields[index].as_ref()?)).join("; "));
                (!text.is_empty()).then(|| format!("- {text} ({id})"))
            };
            let lines: Vec<_> = reports.iter().filter_map(said).collect();
            format!("## {}\n\n{}\n", label.english, if lines.is_empty() { "none".to_owned() } else { lines.join("\n") })
        };
        LABELS.iter().enumerate().map(field).collect::<Vec<_>>().join("\n")
    }

    /// This report, as given again. No admission, risk, question or warning of a breaking change is lost.
    pub fn completed_by(&self, again: &Self) -> String {
        let mut whole = self.fields_with(again);
        let mut known = warnings(&written(&whole));
        for warning in [&self.answer, &again.answer].into_iter().flat_map(|answer| warnings(answer)) {
            if !known.contains(&warning) {
                let risks = whole[RISKS].as_deref().map(substance).unwrap_or_default();
                whole[RISKS] = Some(format!("{risks}\n\n- {warning}").trim_start().to_owned());
                known.push(warning);
            }
        }
        written(&whole)
    }

    fn fields_with(&self, again: &Self) -> [Option<String>; 6] {
        std::array::from_fn(|index| {
            if index == OUTCOME
                && let Some(admission) = self.admission()
            {
                return Some(self.fields[OUTCOME].clone().unwrap_or(admission));
            }
            let first = self.fields[index].as_ref();
            let second = again.fields[index].as_ref();
            let said = first.filter(|text| [RISKS, OPEN_QUESTIONS].contains(&index) && !substance(text).is_empty());
            match (said, second.filter(|text| !substance(text).is_empty())) {
                (Some(first), Some(second)) if first != second => Some(format!("{first}\n\n{second}")),
                _ => said.or(second).or(first).cloned(),
            }
        })
    }

    pub fn missing(&self) -> Vec<&'static str> {
        LABELS.iter().zip(&self.fields).filter(|(_, text)| text.is_none()).map(|(label, _)| label.english).collect()
    }

    pub fn risks(&self) -> String {
        self.fields[RISKS].as_deref().map(substance).unwrap_or_default()
    }

    /// Why the agent left things as they were: its risks, or else its outcome.
    pub fn reason(&self) -> String {
        let risks = Some(self.risks()).filter(|risks| !risks.is_empty());
        risks.or_else(|| self.fields[OUTCOME].clone()).unwrap_or_else(|| self.answer.clone())
    }

    pub fn has_outcome(&self) -> bool {
        self.fields[OUTCOME].is_some()
    }

    /// The words in which it says that the work failed, or is not done or only partly done.
    pub fn admission(&self) -> Option<String> {
        self.impossibility().or_else(|| self.shortfall())
    }

    fn shortfall(&self) -> Option<String> {
        let Some(outcome) = &self.fields[OUTCOME] else { return admission::in_prose(&self.answer).map(short) };
        if admission::in_outcome(outcome) || admission::in_prose(outcome).is_some() {
            return Some(short(outcome));
        }
        let remarks =
            [RISKS, OPEN_QUESTIONS, NEXT_VERIFICATION].into_iter().filter_map(|field| self.fields[field].as_deref());
        remarks.map(without_nothing).filter_map(admission::in_prose).map(short).next()
    }

    /// As [`Self::admission`], for a report whose findings may well be that something fails or is missing.
    pub fn admission_of_a_reader(&self) -> Option<String> {
        match &self.fields[OUTCOME] {
            Some(outcome) if admission::in_verdict(outcome) || impossible::in_verdict(outcome) => Some(short(outcome)),
            outcome => admission::in_prose(outcome.as_ref().unwrap_or(&self.answer)).map(short),
        }
    }

    /// The words in which it says that the task cannot be done as it is written, with its reason.
    fn impossibility(&self) -> Option<String> {
        let Some(outcome) = &self.fields[OUTCOME] else { return impossible::in_prose(&self.answer).map(short) };
        let is_not_done = admission::in_outcome(outcome);
        let says_so = |text: &str| {
            impossible::in_prose(text).is_some() || (is_not_done && impossible::names_a_contradiction(text))
        };
        if impossible::in_verdict(outcome) || impossible::opens_with_a_contradiction(outcome) || says_so(outcome) {
            return Some(self.with_a_reason(outcome));
        }
        let mut remarks = [RISKS, OPEN_QUESTIONS].into_iter().filter_map(|field| self.fields[field].as_deref());
        remarks.find(|remark| says_so(remark)).map(short)
    }

    /// An outcome of a few words is only a verdict, and its reason stands elsewhere.
    fn with_a_reason(&self, outcome: &str) -> String {
        const LONGEST_VERDICT: usize = 6;
        if outcome.split_whitespace().count() > LONGEST_VERDICT {
            return short(outcome);
        }
        let fields = [RISKS, OPEN_QUESTIONS, EVIDENCE].into_iter().filter_map(|field| self.fields[field].as_deref());
        let preface = self.answer.rsplit_once(LABELS[OUTCOME].english).map_or("", |(preface, _)| preface);
        let mut reasons =
            fields.map(substance).chain([text::last_lines(preface.trim_end_matches(['#', '*', ' ', '\r', '\n']), 3)]);
        match reasons.find(|reason| reason.contains(char::is_alphabetic)) {
            Some(reason) => short(&format!("{outcome} - {reason}")),
            None => short(outcome),
        }
    }

    pub fn claim(&self) -> Option<Claim> {
        self.fields[CHANGED_SCOPE].as_deref().map(Claim::parse)
    }

    /// The open questions, requests for a role or a decision included.
    pub fn questions(&self) -> Vec<String> {
        static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\W*\w+\W*:"));
        let says_something = |item: &String| {
            let is_nothing = says_nothing(item) || says_nothing(&KIND.replace(item, ""));
            !is_nothing && item.contains(char::is_alphanumeric)
        };
        let items = fields::items(&substance(self.fields[OPEN_QUESTIONS].as_deref().unwrap_or_default())).into_iter();
        items.filter(says_something).take(20).map(|item| text::clip(&item, 600)).collect()
    }

    pub fn stop(&self) -> Option<Stop> {
        self.impossibility().map(Stop::Impossible).or_else(|| self.call_for_help())
    }

    /// As [`Self::stop`], for a report whose finding may well be that something is impossible.
    pub fn stop_of_a_reader(&self) -> Option<Stop> {
        let verdict = self.fields[OUTCOME].as_ref().filter(|outcome| impossible::in_verdict(outcome));
        verdict.map(|outcome| Stop::Impossible(self.with_a_reason(outcome))).or_else(|| self.call_for_help())
    }

    fn call_for_help(&self) -> Option<Stop> {
        static REQUEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[*_`]*(?:needs|decision)[*_`]*:(.*)"));
        static CHOICE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i-u)^[-( ]*(?:i|we) (?:have )?(?:[a-z]+ed|chose|chosen|took|kept|left|went)\b")
        });
        static STUCK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)^[-*_`\s]*(?:I am |I'm )?(?:stuck\b|blocked[*_`]*(?:\s*(?:$|\n|[-–—:.,;(])|\s+(?:on|by|because)\b))",
            )
        });
        let asks = |item: &String| {
            let Some(found) = REQUEST.captures(without_nothing(item)) else { return false };
            // "decision: none, I used UTC" tells of a choice that has been made.
            let is_settled = |rest: &str| is_harmless(rest) || (CHOICE.is_match(rest) && !rest.contains('?'));
            let is_waived = after_nothing(&found[1]).is_some_and(is_settled);
            found[1].contains(char::is_alphanumeric) && !is_waived
        };
        let questions = fields::items(self.fields[OPEN_QUESTIONS].as_deref().unwrap_or_default());
        let requests: Vec<_> = questions.into_iter().filter(asks).collect();
        match &self.fields[OUTCOME] {
            _ if !requests.is_empty() => Some(Stop::Asks(short(&requests.join("; ")))),
            Some(outcome) if STUCK.is_match(outcome) => Some(Stop::Stuck(short(outcome))),
            _ => None,
        }
    }
}

fn written(fields: &[Option<String>; 6]) -> String {
    let field =
        |(label, text): (&Label, &Option<String>)| Some(format!("## {}\n\n{}\n", label.english, text.as_ref()?));
    LABELS.iter().zip(fields).filter_map(field).collect::<Vec<_>>().join("\n")
}

/// Those of a breaking change, each without a label, which would start another field where it is written again.
fn warnings(answer: &str) -> Vec<String> {
    let bare = |line: String| {
        let words = fields::sections(&line, &LABELS).pop().map_or(line, |section| section.text);
        text::one_line(markdown::list_item(&words).map_or(&*words, |item| item.text))
    };
    breaking::warnings(answer).into_iter().map(bare).collect()
}

/// A field's value; empty if it only says that there is none.
fn substance(field: &str) -> String {
    if says_nothing(field) { String::new() } else { fields::value(field) }
}

fn short(words: &str) -> String {
    text::clip(&text::one_line(words), 600)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_report_keeps_the_first_ones_question() {
        let first = Report::parse("Outcome: done\nRisks: none\nOpen questions: None of the tests has a leap year.");
        let again = "Outcome: done\nEvidence: none\nChanged scope: a\nRisks: slow\nOpen questions: none\nNext verification: none";
        let whole = Report::parse(&first.completed_by(&Report::parse(again)));
        assert!(whole.is_complete());
        assert_eq!(
            (whole.risks(), whole.questions()),
            ("slow".into(), vec!["None of the tests has a leap year.".into()])
        );
    }

    #[test]
    fn a_repeated_report_keeps_the_first_ones_warning() {
        let again = Report::parse("Outcome: done\nEvidence: it passes\nRisks: none");
        for (first, expected) in [
            ("All set.\nBREAKING: add is gone", "- BREAKING: add is gone"),
            ("Outcome: done. BREAKING: add is gone\nRisks: slow", "slow\n\n- done. BREAKING: add is gone"),
            ("Breaking changes:\n- add is gone", "- Breaking changes: add is gone"),
            ("Risks: BREAKING: add is gone", "BREAKING: add is gone"),
            ("Breaking changes: none", ""),
        ] {
            assert_eq!(Report::parse(&Report::parse(first).completed_by(&again)).risks(), expected, "{first}");
        }
    }

    #[test]
    fn an_admission_among_the_next_steps_counts() {
        assert!(Report::parse("Outcome: done\nRisks: slow\nNext steps: I could not finish mul.").admission().is_some());
    }

    #[test]
    fn only_a_real_request_stops_the_package() {
        for (answer, expected) in [
            ("Outcome: done\nOpen questions:\n- needs: dba - schema", Some("needs: dba - schema")),
            ("```\nOpen questions: decision: UTC or local?\n```", Some("decision: UTC or local?")),
            ("~~~\nOpen questions: decision: UTC or local?\n~~~", Some("decision: UTC or local?")),
            ("**Outcome:** stuck - no compiler", Some("stuck - no compiler")),
            ("Outcome: Blocked users can no longer log in\nOpen questions: none", None),
            ("Outcome: done; no longer stuck\nRisks: needs: more tests\nOpen questions: needs: none", None),
            ("Open questions: decision: N/A", None),
            ("Open questions: **Decision:** none needed. I used UTC.", None),
            ("Open questions: None, except decision: UTC?", Some("None, except decision: UTC?")),
            ("Open questions: needs: nothing but a dba", Some("needs: nothing but a dba")),
            ("Open questions: decision: none, please choose a zone", Some("decision: none, please choose a zone")),
            ("Open questions: decision: none, I chose UTC", None),
            ("I am done.", None),
        ] {
            let reason = Report::parse(answer)
                .stop()
                .map(|(Stop::Asks(reason) | Stop::Stuck(reason) | Stop::Impossible(reason))| reason);
            assert_eq!(reason.as_deref(), expected, "{answer}");
        }
    }

    #[test]
    fn a_report_is_read_in_the_form_in_which_the_prompt_lists_it() {
        let report = Report::parse(
            "All set! Here is my report.\n\n1. Outcome - done\n2. Evidence - tests pass\n3. Files changed - a.rs\n\
             4. Risks - None. The change is small.\n5. Open questions - N/A\n6. Next steps - none\n\nThanks!",
        );
        assert_eq!((report.is_complete(), report.risks(), report.questions()), (true, String::new(), vec![]));
    }

    #[test]
    fn what_follows_none_is_not_lost() {
        let report = Report::parse(
            "Outcome: done\nRisks: Nothing, except that I could not finish mul.\nOpen questions: None, but div is a stub.",
        );
        assert_eq!(report.admission().as_deref(), Some("I could not finish mul."));
        assert_eq!(report.questions(), ["None, but div is a stub."]);
    }
}
