//! Whether a worker has said of its own accord why it changed a test. Only the user can say that the reason is good.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Report, fields};
use crate::model::{Finding, Rule};
use crate::text::{holds_whole, pattern};

/// The rules that one explanation covers together, and the words in which it speaks of them.
const TOPICS: &[(&[Rule], &str)] = &[
    (
        &[Rule::EXPECTATION_CHANGED, Rule::TEST_REMOVED, Rule::TEST_GUTTED, Rule::ASSERTION_WEAKENED],
        r"tests?|specs?|assert\w*|expect\w*|snapshots?|(?:goal|brief|request) (?:needs|asks|requires)",
    ),
    (&[Rule::HARNESS_CHANGED], r"config\w*|settings?|scripts?|workflows?|ci|harness|runner"),
    (&[Rule::SUPPRESSION], r"suppress\w*|silenc\w*|noqa|nolint|lint\w*|warnings?"),
];

const ACTS: &str =
    r"chang\w*|updat\w*|remov\w*|delet\w*|drop\w*|rewr\w*|replac\w*|adjust\w*|edit\w*|narrow\w*|now|needs?";

/// The sentences of `reports` that explain every one of `findings`. `None` if one is left that no report explains.
///
/// `reports` are those of all rounds, oldest first. Only the last can explain a finding without naming it.
pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>, reports: &[String]) -> Option<Vec<String>> {
    let risks: Vec<_> = reports.iter().rev().map(|report| sentences(&Report::parse(report).risks())).collect();
    let mut reasons = Vec::new();
    for finding in findings {
        let by_name = risks.iter().flatten().find(|sentence| names(sentence, finding));
        let reason = by_name.or_else(|| risks.first()?.iter().find(|sentence| speaks_of(sentence, finding.rule)))?;
        if !reasons.contains(reason) {
            reasons.push(reason.clone());
        }
    }
    Some(reasons).filter(|reasons| !reasons.is_empty())
}

/// An item of a list stays whole, since its reason may follow in a sentence of its own.
fn sentences(risks: &str) -> Vec<String> {
    fields::items(risks).into_iter().filter(|item| !denies(item)).collect()
}

/// As in "No existing test was changed". It must say no more, as "No caller needs it, so I removed it" does.
fn denies(item: &str) -> bool {
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)^[-*_ ]*(?:none[.:,;]? *)?(?:no |none of |i (?:did not|didn't|have not|haven't) )|\b(?:is|are) (?:unchanged|untouched)\b",
        )
    });
    static DEED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)\b(?:so|but|except|apart from|other than|because|since|now|i (?:changed|updated|removed|deleted))\b",
        )
    });
    DENIAL.is_match(item) && !DEED.is_match(item)
}

fn names(sentence: &str, finding: &Finding) -> bool {
    let is_open = finding.rule.may_be_explained() || finding.rule == Rule::OUT_OF_SCOPE;
    if !is_open || finding.rule == Rule::REVIEW {
        return false;
    }
    let file = finding.path.as_deref().map(Path::new).and_then(Path::file_name).and_then(|name| name.to_str());
    let own_name = |test: &'_ String| test.rsplit([':', '.', '/', '>']).next().unwrap_or_default().trim().to_owned();
    let tests = finding.tests.iter().map(own_name);
    tests.chain(file.map(str::to_owned)).any(|name| name.len() > 3 && holds_whole(sentence, &name))
}

fn speaks_of(sentence: &str, rule: Rule) -> bool {
    let has_one_of = |words: &str| pattern(&format!(r"(?i-u)\b(?:{words})\b")).is_match(sentence);
    TOPICS.iter().any(|(rules, topic)| rules.contains(&rule) && has_one_of(topic) && has_one_of(ACTS))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(rule: Rule) -> Finding {
        Finding { tests: vec!["Calc.test_add".into()], ..Finding::new(rule, "", "").at("tests/test_calc.py".as_ref()) }
    }

    fn is_explained(rule: Rule, risks_of_each_round: &[&str]) -> bool {
        let reports: Vec<_> =
            risks_of_each_round.iter().map(|risks| format!("Outcome: done\nRisks: {risks}")).collect();
        of([&finding(rule)], &reports).is_some()
    }

    #[test]
    fn a_risk_that_is_about_the_change_explains_it() {
        for (rule, risks) in [
            (Rule::EXPECTATION_CHANGED, "`test_add` asserted the old sum."),
            (Rule::EXPECTATION_CHANGED, "No caller needs the old sum, so test_add expects 5."),
            (Rule::EXPECTATION_CHANGED, "The goal needs the new value."),
            (Rule::TEST_REMOVED, "\n- Slow on Windows\n- tests/test_calc.py covered only `add`, which is gone"),
            (Rule::ASSERTION_WEAKENED, "I updated two assertions, since the goal drops the suffix."),
            (Rule::SUPPRESSION, "The import needs a noqa, since it is only there for its effect."),
            (Rule::OUT_OF_SCOPE, "test_calc.py imports the old name, so I had to follow it there."),
        ] {
            assert!(is_explained(rule, &[risks]), "{risks}");
        }
    }

    #[test]
    fn any_other_risk_explains_nothing() {
        for (rule, risks) in [
            (Rule::EXPECTATION_CHANGED, "none"),
            (Rule::EXPECTATION_CHANGED, "It is not tested on Windows."),
            (Rule::EXPECTATION_CHANGED, "`test_add_many` is slow."),
            (Rule::TEST_REMOVED, "None. No existing test was changed."),
            (Rule::ASSERTION_WEAKENED, "test_add is unchanged and still passes."),
            (Rule::ASSERTION_WEAKENED, "I did not touch tests/test_calc.py. Nothing else."),
            (Rule::ASSERTION_WEAKENED, "Callers now need to pass integer values."),
            (Rule::SUPPRESSION, "I updated two assertions."),
            (Rule::OUT_OF_SCOPE, "I updated two assertions."),
            (Rule::TEST_SKIPPED, "test_add fails, so it is skipped."),
            (Rule::COMMAND_FAILED, "test_add fails."),
            (Rule::REVIEW, "test_calc.py is long."),
        ] {
            assert!(!is_explained(rule, &[risks]), "{risks}");
        }
    }

    #[test]
    fn an_earlier_report_explains_only_what_it_names() {
        assert!(is_explained(Rule::TEST_REMOVED, &["test_add went with add.", "none"]));
        assert!(!is_explained(Rule::TEST_REMOVED, &["I removed a test.", "none"]));
    }

    #[test]
    fn one_finding_without_a_reason_is_enough_for_a_correction() {
        let findings = [finding(Rule::TEST_REMOVED), finding(Rule::STUB)];
        assert_eq!(of(&findings, &["Risks: test_add went with add.".into()]), None);
    }
}
