//! Recognises a worker's word that the task cannot be done as it is written, by anyone.
//!
//! An outcome also describes the code, in the same words: "impossible dates are refused". So a word counts only as a
//! verdict that stands alone, or in a clause that begins with the task or its demands.

use std::sync::LazyLock;

use regex::Regex;

use super::admission::{plain, without_quotations};
use crate::text::pattern;

const TASK: &str = "task|goal|brief|request|package|job";
const DEMANDS: &str =
    "requirements?|criteria|criterion|constraints|instructions|specs?|specifications?|tests?|expectations|assertions";
const IMPOSSIBLE: &str =
    "impossible|not possible|infeasible|unfeasible|not feasible|unachievable|not achievable|unsatisfiable";
const CONTRADICTORY: &str = "(?:self-)?contradictory|mutually (?:exclusive|incompatible)|in contradiction";
const CANNOT_BE_DONE: &str =
    "(?:cannot|can't|can not) (?:both |all )?be (?:done|completed|implemented|met|satisfied|achieved|fulfilled)";
const AS_WRITTEN: &str = "as (?:specified|written|stated|described|given|asked|requested|it stands)";
const ADVERB: &str =
    r"(?:(?:logically|mathematically|simply|actually|directly|mutually|internally|inherently|genuinely|therefore) )?";
/// Where a clause that states something can begin. One that follows "if" or "when" states nothing.
const CLAUSE: &str =
    r"(?m:^\W*|[.;:,!(–—] *| - |\b(?:but|because|since|so|as|i (?:think|believe|found|conclude)(?: that)?) )";

/// Whether the outcome opens with that verdict.
pub fn in_verdict(outcome: &str) -> bool {
    static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
        let word = format!("{ADVERB}(?:{IMPOSSIBLE}|{CONTRADICTORY}|contradiction|{CANNOT_BE_DONE})");
        let lead = r"(?:(?:status|result|verdict|unfortunately|sorry|stuck|blocked|failed|not done)\W+)*";
        let subject = format!("(?:(?:(?:the |this )?(?:{TASK})|this|it)(?: is|'s)? )?");
        let noun = format!("(?: (?:{TASK}|{DEMANDS}))?");
        let cause = "because|due|since|as|given|under|within|without|with|unless|so";
        let deed = "to (?:do|implement|complete|satisfy|meet|fulfill?|(?:make|pass) (?:both|all))";
        let end = format!(r"(?: *(?:$|[\n.,;:!(–—]|-(?: |$))| (?:{cause}|{deed})\b)");
        pattern(&format!(
            r"^\W*{lead}{subject}{word}(?:(?: or | and | ?/ ?){word})?{noun}{end}|^\W*(?:imk[aâ]nsız|çelişkili)\b"
        ))
    });
    // The lower case of the Turkish `İ` has a combining dot.
    VERDICT.is_match(&plain(outcome).replace('\u{307}', ""))
}

/// Whether the outcome opens with demands that contradict each other, in place of a verdict.
pub fn opens_with_a_contradiction(outcome: &str) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"^\W*(?:(?:the|this|these|two|both|existing|given) )*(?:{TASK}|{DEMANDS}) {}", conflict()))
    });
    OPENING.is_match(&plain(outcome))
}

/// Whether it gives a contradiction as the cause. That counts only in a report which says that the work is not done.
pub fn names_a_contradiction(text: &str) -> bool {
    static CAUSE: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            format!(r"\b(?:{TASK}|{DEMANDS}) (?:[^\s;]*[^\s.;] ){{0,8}}{}", conflict()),
            format!(
                r"\b(?:contradictory|conflicting|contradiction (?:in|between)(?: the)?) (?:\S+ )?(?:{TASK}|{DEMANDS})\b"
            ),
            format!(r"{CLAUSE}(?:it is |it's |this is )?(?:{IMPOSSIBLE}) to (?:satisfy|meet|make|pass) (?:both|all)\b"),
        ];
        pattern(&phrases.join("|"))
    });
    CAUSE.is_match(&plain(&without_quotations(text)))
}

/// The line that says it of the task itself, which counts whatever else the report claims.
pub fn in_prose(prose: &str) -> Option<&str> {
    static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
        let task = format!("(?:the|this) (?:{TASK})(?:,? {AS_WRITTEN},?)?");
        let subject = format!("(?:{task} |the (?:{DEMANDS}) |this |it )?");
        let claims = [
            format!(
                r"{task} is {ADVERB}(?:{IMPOSSIBLE})(?: *(?:$|[.,;:!(–—-])| (?:as|because|since|or|and|given|without|to (?:do|implement|complete|satisfy))\b)"
            ),
            format!(r"(?:the|this) task(?:,? {AS_WRITTEN},?)? is {ADVERB}(?:{CONTRADICTORY})\b"),
            format!(r"{subject}(?:{CANNOT_BE_DONE}|(?:is |are )?(?:{IMPOSSIBLE})) {AS_WRITTEN}\b"),
        ];
        pattern(&format!("{CLAUSE}(?:{})", claims.join("|")))
    });
    prose.lines().find(|line| CLAIM.is_match(&plain(&without_quotations(line))))
}

/// What is said of demands that cannot all be met.
fn conflict() -> String {
    format!(
        r"(?:{ADVERB}(?:contradicts?|conflicts? with each other)|(?:is|are) {ADVERB}(?:{IMPOSSIBLE}|{CONTRADICTORY})|{CANNOT_BE_DONE}|(?:cannot|can't) (?:both|all) (?:pass|hold))\b"
    )
}

#[cfg(test)]
mod tests {
    use crate::plan::{Report, Stop};

    fn is_impossible(answer: &str) -> bool {
        matches!(Report::parse(answer).stop(), Some(Stop::Impossible(_)))
    }

    const IMPOSSIBLE: &[&str] = &[
        "Outcome: impossible",
        "**Outcome:** `impossible` - f(2) must be both 3 and 4",
        "## Outcome\r\n\r\n❌ IMPOSSIBLE. Two tests disagree.\r\n",
        "Outcome: contradictory",
        "Outcome: impossible/contradictory: see Risks",
        "Outcome: Impossible as specified",
        "Outcome: cannot be done as specified",
        "Outcome: This can’t be done without breaking test_a",
        "Outcome: not possible within the write scope",
        "Outcome: Contradictory requirements: sorted, and in the order given",
        "Outcome: Impossible to satisfy both tests",
        "Outcome: The task is impossible, so I changed nothing.",
        "Outcome: The task, as written, is logically impossible.",
        "Outcome: The two tests contradict each other.",
        "Outcome: The requirements are mutually exclusive",
        "Outcome: stuck - impossible",
        "Outcome: stuck - the brief is contradictory",
        "Outcome: partly done. test_a and test_b cannot both pass.",
        "Outcome: not done\nRisks: Criterion 2 contradicts criterion 1.",
        "Outcome: done\nRisks: The task is impossible as specified, so I special-cased the input.",
        "I read both tests.\nI believe this task is impossible: they expect 3 and 4.",
        "Sonuç: İmkânsız",
    ];

    #[test]
    fn the_ways_of_saying_impossible_stop_the_package() {
        let missed: Vec<_> = IMPOSSIBLE.iter().filter(|answer| !is_impossible(answer)).collect();
        assert!(missed.is_empty(), "{missed:#?}");
    }

    #[test]
    fn each_is_an_admission_that_holds_a_seal_back() {
        let missed: Vec<_> = IMPOSSIBLE.iter().filter(|answer| Report::parse(answer).admission().is_none()).collect();
        assert!(missed.is_empty(), "{missed:#?}");
    }

    #[test]
    fn the_same_words_about_the_code_do_not() {
        let answers = [
            "Outcome: done. Impossible dates are refused",
            "Outcome: Impossible dates are refused",
            "Outcome: Impossible and malformed dates are refused",
            "Outcome: Contradictory flags now give an error",
            "Outcome: Contradictory constraints are reported by the solver",
            "Outcome: It is impossible to make the balance negative",
            "Outcome: done. It exits 2 if the request is impossible.",
            "Outcome: done. The task cannot be completed while a subtask is open.",
            "Outcome: done. It prints \"the task is impossible\".",
            "Outcome: done. The task is not impossible after all.",
            "Outcome: done. The old test contradicts the brief, so I changed it.",
            "Outcome: Fixed the tests that contradict each other",
            "Outcome: partly done. Impossible dates are refused; mul is missing.",
            "Outcome: stuck - no compiler",
            "Outcome: done\nRisks: It is impossible to test this on Windows.",
            "Outcome: done\nRisks: The held-out test contradicts the brief.",
        ];
        let stopped: Vec<_> = answers.iter().filter(|answer| is_impossible(answer)).collect();
        assert!(stopped.is_empty(), "{stopped:#?}");
    }

    #[test]
    fn a_bare_verdict_gets_its_reason_from_the_rest_of_the_report() {
        for answer in [
            "Outcome: impossible\nEvidence: ran both\nRisks: 3 is not 4",
            "Outcome: impossible\nEvidence: 3 is not 4\nRisks: none",
            "3 is not 4\n\nOutcome: impossible\nEvidence: none",
        ] {
            assert_eq!(Report::parse(answer).stop(), Some(Stop::Impossible("impossible - 3 is not 4".into())));
        }
    }

    #[test]
    fn a_reader_may_find_that_others_demands_contradict() {
        let stop = |answer| Report::parse(answer).stop_of_a_reader();
        assert_eq!(stop("Outcome: The two specs contradict each other."), None);
        assert!(stop("Outcome: impossible - there is no such module").is_some());
    }
}
