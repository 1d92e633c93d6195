//! The ways in which a model says that a field is empty, and whether what it adds to that matters.
//!
//! A sentence is dropped only if it is known to be harmless. One that is not understood is kept.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// The words that lead from "none" to something that there is after all.
const EXCEPT: &str = "except|but|however|although|though|apart from|aside from|other than|besides|beyond|save for";

/// These deny a fault, so their "not" is no caveat.
static RESTRAINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:does|do|did)(?: not|n['’]t) (?:touch|change|affect|break) any\w*|",
        r"\b(?:found )?no (?:other |unrelated |further )?(?:issues|problems|concerns|regressions|changes)\b|\bif you need\b"
    ))
});

/// What follows an opening such as "None." or "No issues found". `None` if the text does not open so.
pub fn after_nothing(text: &str) -> Option<&str> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let things = "(?:issue|finding|problem|concern|risk|question|defect|bug|blocker|comment|objection)s?";
        let nothing = format!(
            "none|nothing|nil|yok|n/a|not applicable|lgtm|(?:all|looks) good|no (?:[a-z-]+ ){{0,2}}?{things}(?: or {things})?"
        );
        let padding = concat!(
            "(?:were |was )?(?:found|identified|known|noted|needed|required|blocking|significant|outstanding|remain(?:s|ing)?)|",
            "to (?:report|add|flag|note|raise|me)|at (?:this (?:time|point)|present)|so far|for now|of note|",
            "(?:that )?i(?: know of| can see| am aware of|'m aware of)|(?:in|with|for) (?:this|the) (?:change|diff|work)"
        );
        let end = r"[*_`)\]]*(?:[.,;:!]+[*_`)\]]*(?:\s|$)|[ \t]*(?:$|[\r\n(—–✅👍]|-\s))";
        pattern(&format!(
            r"(?i)^[\W_]*(?:there (?:are|is|were) |i (?:found|have|see) )?(?:{nothing})(?: (?:{padding}))*(?:{end}|[*_`]* (?<except>{EXCEPT})\b)"
        ))
    });
    let found = OPENING.captures(text)?;
    let start = found.name("except").map_or(found.get(0)?.end(), |word| word.start());
    Some(text[start..].trim())
}

/// Whether the text says "none", and adds nothing that a reader should see.
pub fn says_nothing(text: &str) -> bool {
    after_nothing(text).is_some_and(is_harmless)
}

/// The text without an opening such as "None, except that".
pub fn without_nothing(text: &str) -> &str {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?i)^(?:{EXCEPT})\b(?: that\b| for\b)?[:,\s]*")));
    after_nothing(text).map_or(text, |rest| &rest[LINK.find(rest).map_or(0, |link| link.end())..])
}

/// Whether each clause is only praise, an account of what was looked at, or politeness.
pub fn is_harmless(text: &str) -> bool {
    static END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[.!;:]\s|\n|—|\s[-–]\s|, (?:and|so|which)\b| and (?:it|they|this|there)\b"));
    static ASSURANCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\b(?:is|are|looks?|seems?) (?:(?:all|also|both|now|\w+ly) )?(?:complete|correct|good|fine|clean|clear|sound|solid|",
            r"small|minimal|simple|straightforward|safe|right|met|covered|tested|consistent|self-contained|additive|ready|in scope|well)\b|",
            r"\b(?:meets?|match(?:es)?|satisf(?:y|ies)|fulfill?s?|follows?|fits?) (?:the|all|every|its)\b|\btests? (?:\w+ )?cover|",
            r"\b(?:tests?|gates?|checks?|all) (?:\w+ )?(?:pass(?:e[sd])?|green)\b|\bcorrectly\b|\bnothing else\b|",
            r"\bas (?:asked|requested|specified|described|intended)\b|\b(?:what|that) the brief asks\b|",
            r"^\W*(?:i(?: have|'ve)? )?(?:reviewed|checked|read|verified|confirmed|looked at)\b|",
            r"^\W*(?:here (?:is|are)|let me know|thanks|thank you|(?:good|great|nice) (?:work|job)|well done)\b"
        ))
    });
    // What an assurance goes on to say, as in "the tests pass by special-casing 7", is not known to be harmless.
    static SEQUEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)\b(?:by|with|after|when|once|if|that|via|using|through|thanks to|how|where)\b")
    });
    END.split(text).all(|clause| {
        let rest = after_nothing(clause).unwrap_or(clause);
        let is_assurance = (ASSURANCE.is_match(rest) || RESTRAINT.is_match(rest))
            && !SEQUEL.is_match(&ASSURANCE.replace_all(&RESTRAINT.replace_all(rest, ""), ""));
        !rest.contains(char::is_alphanumeric) || (is_assurance && !has_caveat(rest))
    })
}

/// Whether the text has a word of doubt, contrast or fault, or points at a line.
pub fn has_caveat(text: &str) -> bool {
    static CAVEAT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?i)\b(?:{EXCEPT}|{})\b|n['’]t\b|\?|\w:[0-9]",
            concat!(
                "even|yet|only|unless|until|while|whereas|because|since|otherwise|not|no|never|cannot|without|should|must|could|might|may|",
                r"needs?|consider|\w*(?:missing|wrong|broken)|breaks?|(?:fail|leak|crash|panic|lack|ignor|skip|remov|delet|disabl|",
                r"drop|los|stub|mock|hard-?cod|weaken)\w*|incorrect\w*|untested|unhandled|todo|bug|found|noticed|critical|moderate|minor"
            )
        ))
    });
    CAVEAT.is_match(&RESTRAINT.replace_all(text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ways_of_saying_none() {
        for text in [
            "none",
            "**None.**",
            "- _None_",
            "(none)",
            "N/A",
            "LGTM!",
            "None. The change is complete and touches nothing else.",
            "None — the tests cover both branches.\r\n\r\nLet me know if you need more.",
            "None (all gates pass)",
            "No issues found.",
            "✅ No blocking issues were found in this change. It does not touch anything else.",
            "I found no problems",
            "Nothing to report.",
            "None that I know of.",
            "No open questions at this time.",
            "Looks good to me. No findings.",
        ] {
            assert!(says_nothing(text), "{text}");
        }
    }

    #[test]
    fn what_follows_such_a_word_is_kept_unless_it_is_known_to_be_harmless() {
        for text in [
            "None, except that the last line is cut.",
            "None other than the slow start",
            "None. The parser divides by zero.",
            "None. The change is complete, but mul has no test.",
            "None. I deleted the old test as requested.",
            "No issues found. I checked the parser and noticed an overflow.",
            "None. I checked the parser and it divides by zero.",
            "None. The tests pass even with the body cut out.",
            "None.\n- critical a.rs:1 - The rest is correct",
            "No issues found. The tests pass by special-casing the input 7.",
            "None. All tests pass with the validation commented out.",
            "None. I verified that sub overflows on large inputs.",
            "N/A. Is UTC right?",
            "None of the tests has a leap year.",
            "`None` is returned for an empty list",
            "None-valued keys crash it",
            "No tests cover mul.",
            "Nothing checks the length.",
        ] {
            assert!(!says_nothing(text), "{text}");
        }
    }
}
