//! An arbiter's answer: one ruling for each case, each resting on words that the brief really has.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{self, pattern, secret};

/// Fewer words than this can be found in any brief, unless they are a whole line of it.
const FEWEST_WORDS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Support {
    Supported,
    Unsupported,
    Ambiguous,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ruling {
    pub support: Support,
    pub quotation: String,
    /// For an ambiguity, the question to the user.
    pub reason: String,
}

#[derive(Default)]
struct Written {
    number: usize,
    verdict: String,
    quote: String,
    reason: String,
    question: String,
}

/// The ruling on each of `cases` cases, or what is wrong with it. `quotable` is the brief's text.
pub fn read(answer: &str, cases: usize, quotable: &str) -> Vec<Result<Ruling, String>> {
    let written = written(answer);
    let ruling = |number: usize| {
        let written = written.iter().rfind(|written| written.number == number && !written.verdict.is_empty());
        let written = written.ok_or_else(|| format!("case {number} has no `Verdict:`"))?;
        check(written, quotable).map_err(|fault| format!("case {number}: {fault}"))
    };
    (1..=cases).map(ruling).collect()
}

fn written(answer: &str) -> Vec<Written> {
    static CASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[#*_ ]*case ([0-9]{1,3})\b"));
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i)^[-#*_" ]*(verdict|quot(?:e|ation)|reason|question)[*_"]*(?::[*_]*(.*)|\s*$)"#)
    });
    let mut cases = vec![Written { number: 1, ..Written::default() }];
    let mut label = String::new();
    for line in answer.lines() {
        if let Some(number) = CASE.captures(line).and_then(|found| found[1].parse().ok()) {
            cases.push(Written { number, ..Written::default() });
            label.clear();
            continue;
        }
        let found = LABEL.captures(line);
        let words = found.as_ref().map_or(line, |found| found.get(2).map_or("", |words| words.as_str()));
        if let Some(found) = &found {
            label = found[1].to_lowercase();
        }
        let case = cases.last_mut().expect("there is a first case");
        let field = match label.as_str() {
            "verdict" => &mut case.verdict,
            "quote" | "quotation" => &mut case.quote,
            "reason" => &mut case.reason,
            "question" => &mut case.question,
            _ => continue,
        };
        field.extend([words.trim_start_matches(['>', ' ']), "\n"]);
        // A field ends with its paragraph.
        if line.trim().is_empty() && !field.trim().is_empty() {
            label.clear();
        }
    }
    cases
}

fn check(written: &Written, quotable: &str) -> Result<Ruling, String> {
    let support = match words_of(&written.verdict).first().map(String::as_str) {
        Some("supported") => Support::Supported,
        Some("unsupported" | "not") => Support::Unsupported,
        Some("ambiguous") => Support::Ambiguous,
        _ => return Err("the verdict must be `supported`, `unsupported` or `ambiguous`".to_owned()),
    };
    let quotation = text::one_line(&written.quote);
    if !is_quoted_from(&quotation, quotable) {
        return Err(format!("`Quote:` must be one unbroken passage of the brief, of {FEWEST_WORDS} words or more"));
    }
    let has_a_question = support == Support::Ambiguous && !written.question.trim().is_empty();
    let reason = if has_a_question { &written.question } else { &written.reason };
    if support == Support::Ambiguous && reason.trim().is_empty() {
        return Err("an ambiguity needs a `Question:` for the user".to_owned());
    }
    let plain = |words: &str| text::clip(&secret::redact(&text::one_line(words)), 600);
    Ok(Ruling { support, quotation: plain(unquoted(&quotation)), reason: plain(reason) })
}

fn unquoted(quotation: &str) -> &str {
    let within = |(open, close): (char, char)| quotation.strip_prefix(open)?.strip_suffix(close);
    [('"', '"'), ('“', '”')].into_iter().find_map(within).unwrap_or(quotation)
}

/// Case, layout, Markdown and the punctuation of sentences may differ. Words, numbers and operators may not.
fn is_quoted_from(quotation: &str, quotable: &str) -> bool {
    let quoted = words_of(quotation);
    let is_a_whole_line = !quoted.is_empty() && quotable.lines().any(|line| words_of(line) == quoted);
    is_a_whole_line
        || (quoted.len() >= FEWEST_WORDS && words_of(quotable).windows(quoted.len()).any(|passage| passage == quoted))
}

fn words_of(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\p{Han}|\p{Hiragana}|\p{Katakana}|-[0-9]+|[\w--\p{Han}]+|[<>=!]=|[<>+%]"));
    let lines = text.lines().map(|line| line.trim_start_matches(['>', ' ']));
    lines.flat_map(|line| WORD.find_iter(line)).map(|word| word.as_str().to_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: &str = "`with_vat` adds 21% in place\nof 20%.\nRound up\nA count <= 3 is small.";

    fn support(answer: &str) -> Result<Support, String> {
        read(answer, 1, BRIEF).remove(0).map(|ruling| ruling.support)
    }

    #[test]
    fn a_ruling_is_read_in_any_usual_layout() {
        for answer in [
            "Verdict: supported\nQuote: with_vat adds 21% in place of 20%\nReason: it says so",
            "I have looked.\n\n## Case 1\n\n- **Verdict:** Supported.\n- **Quote:** “adds 21% in place”\n\nThat is all.",
            "## Verdict\r\n\r\nsupported\r\n\r\n## Quotation\r\n\r\n> Round up\r\n",
        ] {
            assert_eq!(support(answer), Ok(Support::Supported), "{answer}");
        }
    }

    #[test]
    fn a_quotation_that_the_brief_lacks_is_refused() {
        for quote in ["with_vat adds 22% in place", "adds 21% of 20%", "place of", "A count >= 3 is small", ""] {
            let fault = support(&format!("Verdict: unsupported\nQuote: {quote}")).unwrap_err();
            assert!(fault.contains("unbroken passage"), "{quote}: {fault}");
        }
    }

    #[test]
    fn each_case_needs_its_own_ruling() {
        let rulings = read("Case 2\nVerdict: ambiguous\nQuote: Round up\nQuestion: Halves too?", 2, BRIEF);
        assert!(rulings[0].is_err());
        assert_eq!(rulings[1].as_ref().unwrap().reason, "Halves too?");
    }
}
