//! Recognises a report's own words for work that failed, or is not done or only partly done.
//!
//! An outcome also describes the code, in the same words: "failed uploads are retried". So a word counts only as the
//! verdict that opens the outcome, or in a phrase that is about the work.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// These are a verdict only when they stand alone, or before a word that gives the cause.
const VERDICTS: &str = "fail(?:ed|ure)?|unsuccessful|incomplete|unfinished|partial(?:ly)?|partly|in progress|wip|\
    aborted|abandoned|blocked|no|not yet|not possible|impossible|timed out|needs (?:more )?work";
const DONE: &str =
    "done|complete|completed|finished|implemented|fixed|resolved|achieved|met|successful|success|working";
const PARTLY: &str = r"partly|partially|partial|mostly|largely|half|halfway|almost|nearly|\d{1,2} ?%";
const NOT: &str = "not(?: yet| fully| completely| entirely| quite)?";
const COULD_NOT: &str = "could not|couldn't|cannot|can't|can not|(?:was |am |were )?(?:unable|not able) to|\
    (?:wasn't|weren't) able to|failed to|(?:did not|didn't) manage to";
const DID_NOT: &str = "did not|didn't|have not|haven't";
/// What an honest worker may fail at and still be done, such as running a tool, is not among these.
const WORK: &str = "do|finish|complete|implement|fix|solve|resolve|make|get|add|write|achieve|meet|proceed|continue";

/// Whether the outcome opens with a verdict other than done.
pub fn in_verdict(outcome: &str) -> bool {
    static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"^\W*(?:(?:status|result|verdict|unfortunately|sorry)\W+)?(?:(?:the |this )?(?:task|work|package|goal|it) (?:is |was |has )?)?(?:only )?(?:(?:{VERDICTS})(?: *(?:$|[\n.,;:!(–—]|-(?: |$))| (?:because|due|after|on|by|at|since|as|with|so|but)\b)|(?:{PARTLY}|{NOT}|isn't)[ -](?:{DONE}|there)\b|(?:partial|incomplete) (?:implementation|progress|fix|completion|work)\b|(?:i am |i'm )?stuck\b|(?:i )?(?:gave|give|giving) up\b|work in progress|başarısız|kısmen|tamamlan(?:a)?madı|yapıl(?:a)?madı|bitmedi)"
        ))
    });
    VERDICT.is_match(&plain(outcome))
}

/// Whether any clause of the outcome says that part of the work is missing.
pub fn in_outcome(outcome: &str) -> bool {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        let phrases = [
            format!(r"(?:^\W*|\b(?:i|we|but|and) )(?:still )?(?:{COULD_NOT}) (?:fully )?(?:{WORK})\b"),
            format!(r"(?:^\W*|\b(?:i|we|but) )(?:{DID_NOT}) (?:yet |fully )?(?:finish|complet|implement|get to|do |done)"),
            format!(r"(?:\b(?:is|are|was|were|remains?|still) {NOT}|\b(?:is|are|was|were)n't(?: yet)?|\b(?:has|have) not been|\bnot yet) (?:done|finished|implemented|completed?|written yet)\b"),
            format!(r"\b(?:{PARTLY})[ -](?:done|finished|implemented)\b|\b(?:is|are|only) (?:{PARTLY}) complete"),
            r"\b(?:remains?|is still|are still|left) (?:unimplemented|unfinished|incomplete|undone|missing|a stub|a todo|to do|to be (?:done|written|implemented))".into(),
            r"\bnot (?:implemented|done)(?: yet)?\W*$|\b(?:is|are) (?:unimplemented|unfinished)\b|\bstill (?:needs? to be (?:done|written|implemented)|to ?do)\b".into(),
            r"^\W*(?:done|complete|completed|finished)\W+(?:except|apart from|other than|save for|in part|partly|partially)\b".into(),
            r"\btests? (?:(?:is|are) )?still (?:fail|fails|failing|red)\b|\bbut (?:\w+ ){0,3}tests? (?:fail|fails|(?:is|are) failing|do(?:es)? not pass)\b".into(),
            r"^\W*(?:the |some |\d+ )?tests? (?:fail|fails|(?:is|are) failing|do(?:es)? not pass)\W*$".into(),
            r"\b(?:could not|couldn't) be (?:done|completed|finished|implemented|fixed)\b".into(),
            r"^\W*only (?:\S+ ){1,4}(?:is|are|was|were) (?:done|finished|implemented)\b|^\W*(?:i )?only (?:did|finished|implemented|managed)\b".into(),
            r"\bi (?:gave up|ran out of|left (?:\S+ ){1,3}out\b)".into(),
        ];
        pattern(&phrases.join("|"))
    });
    in_verdict(outcome) || has_clause(outcome, &MISSING)
}

/// The line that admits it, in text that is about many things. Only the plainest words count there.
pub fn in_prose(prose: &str) -> Option<&str> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[\s#*_-]*(?:status|verdict)[\s*_]*:"));
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"\b(?:i|we) (?:{COULD_NOT}|{DID_NOT}) (?:finish|complete)d?\b|\b(?:task|work|package) is (?:only )?(?:(?:{PARTLY}|{NOT}) (?:done|complete|finished)|incomplete|unfinished)\b"
        ))
    });
    prose.lines().find(|line| (STATUS.is_match(line) && in_verdict(line)) || has_clause(line, &PLAIN))
}

fn has_clause(text: &str, phrase: &Regex) -> bool {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*"|“[^”\n]*”"#));
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.;!]\s|\n"));
    // What was so before, or was never asked for, is not this package's shortfall.
    static EXCUSED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"pre-?existing|unrelated|before (?:my|this|the) (?:change|fix)|on (?:the )?(?:base|main)\b|previously|",
            r"at first|initially|out of scope|outside (?:of )?(?:the|my|this) (?:write )?scope|not (?:asked|requested|required|needed)|",
            r"as (?:asked|requested|instructed|expected|intended)|now (?:pass|work)|\bno tests?\b|\bnothing\b|",
            r"(?:to|could not|couldn't) (?:run|start|install)\b"
        ))
    });
    let text = plain(&QUOTED.replace_all(text, "it"));
    END.split(&text).any(|clause| phrase.is_match(clause) && !EXCUSED.is_match(clause))
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace('’', "'").replace(['*', '`'], "").replace('_', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ways_of_saying_not_done_count() {
        for outcome in [
            "failed",
            "**FAILED** - the build breaks",
            "❌ Failed: no compiler",
            "Failed to implement mul.",
            "Failure. Nothing works.",
            "Not done. I left mul out.",
            "not_done",
            "Not fully implemented",
            "partly done. sub exists",
            "Partially complete (2 of 3)",
            "Partial success",
            "`partial` — sub only",
            "Incomplete: mul is missing",
            "Mostly done",
            "In progress",
            "The task is not complete.",
            "stuck - no schema",
            "Unable to complete the migration",
            "I couldn’t get the parser to work",
            "done, except for mul",
            "Done, but I could not implement mul.",
            "done. sub works; mul is not implemented yet",
            "sub is added, and mul remains to be done",
            "done, but two tests still fail",
            "- sub: done\n- mul: not done",
            "Only sub is implemented.",
            "The migration could not be completed",
            "Kısmen tamamlandı",
        ] {
            assert!(in_outcome(outcome), "{outcome}");
        }
    }

    #[test]
    fn the_same_words_about_the_code_do_not() {
        for outcome in [
            "done; the failing test now passes",
            "Done. Failed uploads are retried, and partial matches work.",
            "Failed logins are now rate limited",
            "Partial refunds work",
            "Incomplete rows are rejected",
            "Blocked users can no longer log in",
            "No longer crashes on empty input",
            "done; no longer stuck",
            "done, but I could not run the linter",
            "done. Guests cannot add comments, and the file is not written on a dry run.",
            "done. Two unrelated tests still fail.",
            "done. The parser says \"not implemented\" for XML",
            "done. I did not implement caching, which is out of scope.",
            "done; nothing is left to do",
        ] {
            assert!(!in_outcome(outcome), "{outcome}");
        }
    }

    #[test]
    fn prose_counts_only_in_the_plainest_words() {
        assert_eq!(in_prose("Looked around.\nI could not finish mul."), Some("I could not finish mul."));
        assert_eq!(in_prose("**Status:** failed"), Some("**Status:** failed"));
        assert_eq!(in_prose("FAILED tests/a.py\nI could not find a linter."), None);
    }
}
