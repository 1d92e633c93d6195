//! Recognises a report's own words for work that failed, or is not done or only partly done.
//!
//! An outcome also describes the code, in the same words: "failed uploads are retried". So a word counts only as the
//! verdict that opens the outcome, or in a clause about the agent or the task.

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
const LEFT_OUT: &str = "skipped|omitted|deferred|postponed|left out";
/// An honest worker may fail at these and still be done, since they are ways to look at the work.
const CHECKING: &str = "run|running|rerun|execute|start|launch|install|verify|confirm|check|test|try|lint|linter|linting|\
    measure|benchmark|reproduce|find|see|spot|notice|observe|detect|encounter|hit|tell|think|know|look|open|commit|push";
/// Not to have done these is restraint.
const CHANGING: &str = "touch|change|modify|alter|edit|break|weaken|disable|skip|suppress|silence|remove|delete|rename|\
    move|refactor|reformat|rewrite|bump|upgrade|introduce|hard-?code|mock|stub|duplicate|use|need|have to|want|stage";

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
            format!(r"^\W*(?:{LEFT_OUT}) (?:the \S+ )?\S+(?:\W*$|,| (?:because|since|due|for now)\b)"),
            r"(?:^\W*|\bbut )(?:the \S+ )?\S+ (?:is|are) missing\W*$".into(),
            format!(r"(?:\b(?:is|are|was|were|remains?|still) {NOT}|\b(?:is|are|was|were)n't(?: yet)?|\b(?:has|have) not been|\bnot yet) (?:done|finished|implemented|completed?|written yet)\b"),
            format!(r"\b(?:{PARTLY})[ -](?:done|finished|implemented)\b|\b(?:is|are|only) (?:{PARTLY}) complete"),
            r"\b(?:remains?|is still|are still|left) (?:unimplemented|unfinished|incomplete|undone|missing|a stub|a todo|to do|to be (?:done|written|implemented))".into(),
            r"(?:\bnot implemented|(?:^\W*(?:\S+ ){0,2}|[,:(–—-] ?(?:\S+ )?|\bbut (?:\S+ ){0,2})not done)(?: yet)?\W*$|\b(?:is|are) (?:unimplemented|unfinished)\b|\bstill (?:needs? to be (?:done|written|implemented)|to ?do)\b".into(),
            r"^\W*(?:done|complete|completed|finished)\W+(?:except|apart from|other than|save for|in part|partly|partially)\b".into(),
            r"\btests? (?:(?:is|are) )?still (?:fail|fails|failing|red)\b|\bbut (?:\w+ ){0,3}tests? (?:fail|fails|(?:is|are) failing|do(?:es)? not pass)\b".into(),
            r"^\W*(?:the |some |\d+ )?tests? (?:fail|fails|(?:is|are) failing|do(?:es)? not pass)\W*$".into(),
            r"\b(?:could not|couldn't) be (?:done|completed|finished|implemented|fixed)\b".into(),
            r"^\W*only (?:\S+ ){1,4}(?:is|are|was|were) (?:done|finished|implemented)\b|^\W*(?:i )?only (?:did|finished|implemented|managed)\b".into(),
            r"\bi (?:gave up|ran out of|left (?:\S+ ){1,3}out\b)".into(),
        ];
        pattern(&phrases.join("|"))
    });
    let admits = |clause: &str| MISSING.is_match(clause) || is_own_shortfall(clause) || counts_too_few(clause);
    let opens_with_failure =
        plain(outcome).trim_start_matches(|c: char| !c.is_alphanumeric()).starts_with("failed to ");
    in_verdict(outcome) || opens_with_failure || has_clause(outcome, admits)
}

/// Whether the agent or the task is the subject of something that was not done, whatever the verb.
fn is_own_shortfall(clause: &str) -> bool {
    static SHORTFALL: LazyLock<Regex> = LazyLock::new(|| {
        let agent = r"\b(?:i|we)(?:'m|'ve)? ";
        let task = r"(?:^\W*|, |\bbut )(?:the|this|my) (?:work|task|attempt) ";
        let no_subject = r"^\W*(?:(?:done|unfortunately|sorry|however|but)\W+)*";
        // After "but", the subject is still the one that the sentence began with.
        let agent_again = r"(?:^\W*(?:\w+ed|done|wrote|made|built)|\b(?:i|we))\b[^:]* (?:but|and) ";
        let adverb = r"(?:(?:still|also|\w+ly) )?";
        // In the present tense these would say what the code does: "a task cannot have two owners".
        let was_unable = "could not|couldn't|was unable to|was not able to|wasn't able to|failed to";
        let shortfalls = [
            format!(r"(?:{agent}|{no_subject}){adverb}(?:(?<unable>{COULD_NOT})|{DID_NOT}) "),
            format!(r"(?:{task}|{agent_again}){adverb}(?:(?<unable_too>{was_unable})|{DID_NOT}) "),
            format!(r"{agent}{adverb}(?:have |had to )?(?:{LEFT_OUT}|skip) "),
            format!(r"\bbut (?:{COULD_NOT}|{DID_NOT}) (?:yet |fully )?implement"),
        ];
        pattern(&shortfalls.join("|"))
    });
    static IS_CHECKING: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"^(?:(?:yet|even|the|\w+ly) )*(?:{CHECKING})\b")));
    static IS_RESTRAINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"^(?:\w+ly )?(?:(?:{CHANGING})(?:e?d)?\b|\w+ (?:any|anything|new|a new|other|extra)\b)"))
    });
    SHORTFALL.captures_iter(clause).any(|found| {
        let action = &clause[found.get(0).map_or(0, |whole| whole.end())..];
        let was_unable = found.name("unable").or(found.name("unable_too")).is_some();
        !IS_CHECKING.is_match(action) && (was_unable || !IS_RESTRAINT.is_match(action))
    })
}

/// As in "2 of 3 criteria met".
fn counts_too_few(clause: &str) -> bool {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| {
        let count = r"(?:only )?(\d+)(?: of | out of |/)(?:the )?(\d+)";
        pattern(&format!(r"^\W*(?:{count} (?:\w+ ){{0,3}}(?:{DONE})\b|(?:i |we )?(?:{DONE})\W+{count}\b)"))
    });
    COUNT.captures(clause).is_some_and(|found| {
        let numbers: Vec<u64> = found.iter().skip(1).flatten().filter_map(|part| part.as_str().parse().ok()).collect();
        numbers.first() < numbers.last()
    })
}

/// The line that admits it, in text that is about many things. Only the plainest words count there.
pub fn in_prose(prose: &str) -> Option<&str> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[\s#*_-]*(?:status|verdict)[\s*_]*:"));
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"\b(?:i|we) (?:{COULD_NOT}|{DID_NOT}) (?:finish|complete)d?\b|\b(?:task|work|package) is (?:only )?(?:(?:{PARTLY}|{NOT}) (?:done|complete|finished)|incomplete|unfinished)\b"
        ))
    });
    let admits = |line: &str| has_clause(line, |clause| PLAIN.is_match(clause));
    prose.lines().find(|line| (STATUS.is_match(line) && in_verdict(line)) || admits(line))
}

fn has_clause(text: &str, admits: impl Fn(&str) -> bool) -> bool {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[.;!]\s|\n"));
    // What was so before, or was never asked for, is not this package's shortfall.
    static EXCUSED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"pre-?existing|unrelated|before (?:my|this|the) (?:change|fix)|on (?:the )?(?:base|main)\b|previously|",
            r"at first|initially|out of scope|outside (?:of )?(?:the|my|this) (?:write )?scope|not (?:asked|requested|required|needed)|",
            r"as (?:asked|requested|instructed|expected|intended)|now (?:pass|work)|\bno tests?\b|\bnothing\b|",
            r"\bno need\b|unnecessary|not necessary|\bany ?more\b|\b(?:since|because|as) (?:\S+ ){1,4}already\b|",
            r"(?:to|could not|couldn't) (?:run|start|install)\b"
        ))
    });
    // These say which things the code acts on, or when: "hides tasks that are not done".
    static SUBORDINATE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:\b (?:that|which|who) (?:is|are|was|were|has|have|still|remains?|could|can|cannot|did|\w+ed)(?:n't)?|",
            r"\b(?:when|whenever|where|if|unless|whether|until|as not))\b[^,]*?(?<next>,| (?:but|and|so) (?:i|we)\b|$)"
        ))
    });
    let text = plain(&without_quotations(text));
    END.split(&text).any(|clause| !EXCUSED.is_match(clause) && admits(&SUBORDINATE.replace_all(clause, "$next")))
}

pub(super) fn without_quotations(text: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"\n]*"|“[^”\n]*”"#));
    QUOTED.replace_all(text, "it").into_owned()
}

pub(super) fn plain(text: &str) -> String {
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
            "Failed to apply the migration.",
            "Failed to run the migration.",
            "Did not succeed.",
            "Unable to update the parser, so I only added sub.",
            "2 of 3 criteria met; mul is missing.",
            "Completed 2 of 3",
            "sub works; mul is missing.",
            "Implemented sub. I skipped mul.",
            "Implemented sub. Skipped mul.",
            "Added sub but couldn't wire up mul.",
            "Done. I could not change the schema.",
            "Done. We haven't migrated the old rows.",
            "The work did not succeed.",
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
            "Done. `list` now hides tasks that are not done.",
            "Done. Guests can read but cannot add comments.",
            "Done. Uploads that started but could not finish are retried.",
            "Done. It exits 2 if we cannot connect, or when the file is missing.",
            "Done. `undo` marks a task as not done.",
            "Done. Skipped rows are counted.",
            "Done. I did not touch the API, and I didn't add any dependencies.",
            "Done. I could not find other callers.",
            "Done. The old parser read dates but did not handle leap years.",
            "Fixed a bug where it read dates but failed to handle leap years.",
            "Done. The task cannot have two owners.",
            "3 of 3 criteria met",
            "Done. The header shows 2 of 3 tasks done.",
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
