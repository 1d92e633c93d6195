//! An agent's report. It is never evidence that the work is done; it is read only for what the agent needs.

use std::sync::LazyLock;

use regex::Regex;

use super::fields::{self, Label, label};
use crate::text::{self, pattern};

const LABELS: [Label; 6] = [
    label("Outcome", "Sonuç"),
    label("Evidence", "Kanıt"),
    label("Changed scope", "Değişen kapsam"),
    label("Risks", "Riskler"),
    label("Open questions", "Açık sorular"),
    label("Next verification", "Sıradaki doğrulama"),
];
const OUTCOME: usize = 0;
const RISKS: usize = 3;
const OPEN_QUESTIONS: usize = 4;

pub struct Report([Option<String>; 6]);

impl Report {
    /// Of a repeated field the last counts, since an agent's output may hold drafts.
    pub fn parse(answer: &str) -> Self {
        let mut sections = fields::sections(answer, &LABELS);
        if sections.is_empty() {
            sections = fields::sections(&answer.replace("```", ""), &LABELS);
        }
        let mut found: [Option<String>; 6] = Default::default();
        for section in sections {
            found[section.label] = Some(section.text).filter(|text| !text.is_empty());
        }
        Self(found)
    }

    /// The agent's reason for keeping what it was asked to undo or explain.
    pub fn explanation(answer: &str) -> String {
        let risks = Self::parse(answer).0[RISKS].as_deref().map(fields::value).filter(|risks| !risks.is_empty());
        text::clip(&text::one_line(risks.as_deref().unwrap_or(answer)), 300)
    }

    pub fn is_complete(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    /// Why the agent cannot go on without the user, if it says so.
    pub fn needs_user(&self) -> Option<String> {
        static REQUEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[*_`]*(?:needs|decision)[*_`]*:(.*)"));
        static STUCK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)^[-*_`\s]*(?:I am |I'm )?(?:stuck\b|blocked[*_`]*(?:\s*(?:$|\n|[-–—:.,;(])|\s+(?:on|by|because)\b))",
            )
        });
        let asks = |item: &String| {
            REQUEST.captures(item).is_some_and(|found| !fields::value(found[1].trim_matches(['*', ' '])).is_empty())
        };
        let questions = fields::items(self.0[OPEN_QUESTIONS].as_deref().unwrap_or_default());
        let requests: Vec<_> = questions.into_iter().filter(asks).collect();
        let reason = match &self.0[OUTCOME] {
            _ if !requests.is_empty() => requests.join("; "),
            Some(outcome) if STUCK.is_match(outcome) => outcome.clone(),
            _ => return None,
        };
        Some(text::clip(&text::one_line(&reason), 600))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_real_request_stops_the_package() {
        for (answer, expected) in [
            ("Outcome: done\nOpen questions:\n- needs: dba - schema", Some("needs: dba - schema")),
            ("```\nOpen questions: decision: UTC or local?\n```", Some("decision: UTC or local?")),
            ("**Outcome:** stuck - no compiler", Some("stuck - no compiler")),
            ("Outcome: Blocked users can no longer log in\nOpen questions: none", None),
            ("Outcome: done; no longer stuck\nRisks: needs: more tests\nOpen questions: needs: none", None),
            ("I am done.", None),
        ] {
            assert_eq!(Report::parse(answer).needs_user().as_deref(), expected, "{answer}");
        }
    }
}
