//! Finds the commands that a criterion under Done when says must succeed.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

const PASSES: &str = r"(?:(?:still|also|all|both|now|must|should|will) )*(?:pass(?:es)?|succeeds?|(?:is|are|stays?|be) (?:green|clean)|runs? (?:clean|green)(?:ly)?|(?:exits?|returns?)(?: with)?(?: exit)?(?: code| status)? (?:0|zero))\b";
/// Programs whose names also begin sentences.
const ENGLISH: &[&str] = &["test", "make", "go", "find", "sort", "diff", "file", "install", "build", "check", "just"];

#[derive(Debug, PartialEq, Eq)]
pub struct Mention {
    pub text: String,
    /// The criterion says in so many words that it passes, so even a single word is meant as a command.
    pub is_said_to_pass: bool,
}

/// What may be a command. Whether it is one, and may run, is for the policy to say.
pub fn mentions(criterion: &str) -> Vec<Mention> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"``(.+?)``|`([^`]+)`"));
    static PASSING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i)^\W*{PASSES}")));
    static JOINER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\s,]*(?:and)?\s*$"));
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"<[\w -]+>|…| \.\.\.(?: |$)"));
    let spans: Vec<_> = SPAN.captures_iter(criterion).filter_map(|found| found.get(1).or(found.get(2))).collect();
    if spans.is_empty() {
        return Vec::from_iter(without_backticks(criterion));
    }
    let prose: Vec<_> = SPAN.split(criterion).collect();
    let mut found = Vec::new();
    for (index, span) in spans.iter().enumerate() {
        // In a list, the words before the first and after the last are about each.
        let before = prose[..=index].iter().rfind(|words| !JOINER.is_match(words)).unwrap_or(&"");
        let after = prose[index + 1..].iter().find(|words| !JOINER.is_match(words)).unwrap_or(&"");
        let is_said_to_pass = PASSING.is_match(after);
        let text = span.as_str().trim().trim_start_matches("$ ");
        if (is_said_to_pass || is_meant_to_succeed(before, after)) && !PLACEHOLDER.is_match(text) {
            found.push(Mention { text: text.to_owned(), is_said_to_pass });
        }
    }
    found
}

/// Not if it must fail, never ends, or is only spoken of.
fn is_meant_to_succeed(before: &str, after: &str) -> bool {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?:no longer|does not|doesn't|never|without|\bno|\bzero|\b0|\bnothing|\bnone)(?: any| new| an?| tests?)? ",
            r"(?:fail|error|crash|rais|warning|regress)\w*(?: or \w+)?|\b(?:fail|error)\w*[:=] ?0\b|",
            r"(?:nothing|no output) (?:on|to) stderr|empty stderr|",
            r"fail\w* (?:before|without|on the base)\b.*\bpass\w*"
        ))
    });
    static OTHERWISE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(?:fail|error|reject|refus|rais|throw|abort|crash|non-?zero|not\b|no longer|never|nothing|",
            r"no (?:match|result|line|hit|output)|false\b|red\b|start|serve|listen|watch|remov|gone|renam|replac|",
            r"deprecat|document|mention|appears|usage|stderr|complain|stops|",
            r"(?:exit\w*|status|code|returns?)(?: with| is)?(?: exit)?(?: code| status)? [1-9])|n't"
        ))
    });
    static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.;]\s"));
    let before = SENTENCE_END.split(before).last().unwrap_or_default();
    let after = SENTENCE_END.split(after).next().unwrap_or_default();
    leads_to_a_check(&HARMLESS.replace_all(before, "")) && !OTHERWISE.is_match(&HARMLESS.replace_all(after, ""))
}

/// Words such as "list" and "no" are about the command only if it is their object.
fn leads_to_a_check(before: &str) -> bool {
    const SPEAKING: &str = "mention|document|explain|describ|say|tell|list|show|contain|includ|print|suggest|recommend|\
        remov|replac|renam|drop|delet|call";
    static AS_PROOF: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)(?<denied>(?:not|never|no longer|n't)(?: be)? )?\b(?:cover|verif|check|test|prove|confirm|shown|demonstrat|exercis|validat)\w*",
            r" (?:it |this )?(?:by|with|via|using)(?: running)?\W*$"
        ))
    });
    static AS_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?i)\b(?:{SPEAKING}|run|use|command|example|following|hint|message|line)\w*[\s*]*:[\s*]*$"))
    });
    static SPOKEN_OF: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i)\b(?:{SPEAKING}|use[sd]?\b|instead|without|never|not\b|no\b)|n't")));
    static NO_CHECK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:readme|docs?\b|fail|error|reject|refus|non-?zero|not (?:pass|succeed))"));
    if let Some(proof) = AS_PROOF.captures(before) {
        return proof.name("denied").is_none();
    }
    let is_label = before.trim_end_matches([' ', '*']).ends_with(':') && !AS_OBJECT.is_match(before);
    !NO_CHECK.is_match(before) && (is_label || !SPOKEN_OF.is_match(before))
}

/// A criterion that is a command and nothing else, or a command and "passes".
fn without_backticks(criterion: &str) -> Option<Mention> {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?i) {PASSES}\.?$")));
    static PROSE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i) (?:the|an?|and|or|is|are|has|have|that|of|for|in|on|to|with|when|must|should|not|no|\w+s) |[,:.]$| (?:fails|works|exists)$",
        )
    });
    let text = ENDING.replace(criterion.trim(), "");
    let is_said_to_pass = text.len() < criterion.trim().len();
    let mut words = text.split(' ');
    let is_english = words.next().is_some_and(|program| ENGLISH.contains(&program));
    let has_flag_or_path = words.any(|word| word.starts_with('-') || word.contains(['/', '.']));
    let is_short = text.split(' ').count() <= 2;
    let is_a_command = has_flag_or_path || (is_said_to_pass && !is_english) || (is_short && !text.starts_with("test"));
    (is_a_command && !PROSE.is_match(&text)).then(|| Mention { text: text.into_owned(), is_said_to_pass })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(criterion: &str) -> Vec<String> {
        mentions(criterion).into_iter().map(|mention| mention.text).collect()
    }

    #[test]
    fn a_command_that_must_succeed_is_found() {
        for criterion in [
            "`cargo test week` passes.",
            "`cargo test week`",
            "Running `$ cargo test week` exits with code 0, also for the error cases",
            "`cargo test week` no longer fails",
            "`cargo test week` reports no errors",
            "`cargo test week` fails before the change and passes after it",
            "Week 53 does not crash. Verify with `cargo test week`.",
            "`cargo test week` passes, and `cargo run bad` fails",
            "No regressions: `cargo test week`",
            "The list has no gaps: `cargo test week`",
            "`cargo test week` reports 0 failures",
            "`cargo test week` ends with 3 passed, 0 failed",
            "The list view is covered by `cargo test week`",
            "The error cases are verified with `cargo test week`",
            "cargo test week passes",
        ] {
            assert_eq!(texts(criterion), ["cargo test week"], "{criterion}");
        }
        assert_eq!(texts("`make a` and `make b` both pass"), ["make a", "make b"]);
        assert_eq!(texts("test -f out/report"), ["test -f out/report"]);
    }

    #[test]
    fn one_that_must_fail_or_is_only_spoken_of_is_not() {
        for criterion in [
            "`sh run.sh bad` fails",
            "`sh a.sh` and `sh b.sh` exit with code 2",
            "`sh run.sh bad` exits non-zero",
            "`sh run.sh` does not pass",
            "`grep -r old src` finds nothing",
            "It is an error to run `sh run.sh`",
            "The README mentions `make deploy`",
            "`npm run dev` starts the server",
            "`sh run.sh <file>` passes",
            "`sh run.sh` prints \"invalid date\" to stderr",
            "`sh run.sh` reports 10 failures",
            "Must fail: `sh run.sh bad`",
            "The help lists: `make deploy`",
            "Do not run: `make deploy`",
            "It is not tested with `make deploy`",
            "test coverage passes",
            "make sure that src/a.rs is tidy",
            "cargo test covers the week dates",
        ] {
            assert_eq!(texts(criterion), [""; 0], "{criterion}");
        }
    }
}
