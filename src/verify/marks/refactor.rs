//! Tells from a brief's own words whether it asks for the same behaviour from other code.

use std::sync::LazyLock;

use regex::Regex;

use crate::plan::Brief;
use crate::text::pattern;

pub fn is_refactor(brief: &Brief) -> bool {
    static ASKS_FOR_BEHAVIOUR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)(?:^\W*|\band )(?:fix|bug|bugfix|hotfix|feat|correct|repair)\b"));
    // "Move deleted files to the trash" is a feature, so a verb counts only beside a word for a part of the code.
    static RESHAPES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i)\brefactor|^\W*(?:(?:perf|style|docs|build|ci)(?:\([^)]*\))?:",
            r"|(?:\S+: )?(?:rename|move|inline|simplify|tidy|clean ?up|reorgani[sz]e|restructure|de-?duplicate",
            r"|consolidate|factor out|extract|split|pull|(?:remove|delete|drop) (?:the )?(?:dead|unused))\b",
            r".*\b(?:modules?|helpers?|functions?|methods?|class(?:es)?|crates?|traits?|imports?|code)\b)",
        ))
    });
    // "Other behaviour stays the same" is said of fixes, so the word must open its clause.
    static KEEPS_BEHAVIOUR: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?im)\bno (?:behaviou?r(?:al)?|functional) changes?\b|\bno changes? (?:in|of|to) behaviou?r\b",
            r"|\bwithout (?:changing|a change (?:in|of)) (?:its |their |the |any )?behaviou?r *(?:[.,;]|$)",
            r"|(?:^|[.,;:] )(?:its |the |all )?behaviou?r (?:(?:is|stays|remains|must (?:be|stay|remain)) ",
            r"(?:unchanged|identical|the same)|(?:does|must|should) not change) *(?:[.,;]|$)|\b(?:pure|is a) refactor",
        ))
    });
    // A refactoring is spared the notes on missing tests, and an issue's word spares nothing.
    if brief.is_from_an_issue() || ASKS_FOR_BEHAVIOUR.is_match(&brief.title) {
        return false;
    }
    let mut texts = [&brief.title, &brief.goal].into_iter().chain(&brief.done_when);
    RESHAPES.is_match(&brief.title) || texts.any(|text| KEEPS_BEHAVIOUR.is_match(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refactor_is_told_by_its_title_or_by_a_promise() {
        for (title, goal, expected) in [
            ("Refactor the parser", "", true),
            ("perf(date): cache the table", "", true),
            ("Move Prerelease into its own module", "", true),
            ("Extract the retry loop into a helper", "", true),
            ("Use a table for the units", "It is shorter, with no behaviour change.", true),
            ("Use a table for the units", "It is shorter. Behavior stays the same.", true),
            ("Move deleted files to the trash", "", false),
            ("Deduplicate search results", "", false),
            ("Extract the year from a date", "", false),
            ("Round halves up", "Other behaviour stays the same.", false),
            ("Round halves up", "Behaviour is unchanged for whole numbers.", false),
            ("Fix the crash that the refactor left", "", false),
            ("Simplify the parser and fix its overflow", "", false),
        ] {
            let brief = Brief { title: title.into(), goal: goal.into(), ..Brief::default() };
            assert_eq!(is_refactor(&brief), expected, "{title}: {goal}");
        }
    }
}
