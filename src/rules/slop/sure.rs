//! Which flagged comments can be removed unread. A rule finds how a comment opens; this asks whether it goes on to
//! say something, since removing that would be a loss.

use super::comment::{Comment, Placement};
use super::restates::{self, Echo};
use super::words::{Prose, Words};
use super::{keep, voice};
use crate::model::Rule;

/// The most words in a remark on the edit or to the user, in a step with its label, and in a title or a reference.
const LONGEST_REMARK: usize = 10;
const LONGEST_STEP: usize = 8;
const LONGEST_TITLE: usize = 5;

/// A comment with one of these may own up to something in words that no phrase knows.
static TELLING: Words = Words::new(
    "test tests pass passes passing fail failing failure assert assertion expected skip skipped disable disabled bypass \
     ignore fake dummy stub mock placeholder hack temporary temporarily hardcoded hardcode broken wrong todo fixme \
     validation validating auth authentication authorization permission guard safety security limit",
);

static STEP_LABELS: Words =
    Words::new("step phase stage one two three four five first second third next then finally lastly now here we");

const PRINTS: &[&str] = &["console.log(", "console.debug(", "print(", "println!(", "eprintln!(", "dbg!(", "fmt.Print"];

pub fn says_nothing(rule: Rule, comment: &Comment, prose: &Prose, echo: Option<Echo>) -> bool {
    // Linters ask for a comment in an empty block, and above an exported name.
    if comment.place == Placement::EmptyBlock || (comment.place == Placement::Api && rule != Rule::SLOP_BANNER) {
        return false;
    }
    let is_bare = |longest: usize| {
        prose.length <= longest
            && !keep::gives_reason(prose)
            && !keep::hints_at_reason(prose)
            && !prose.tokens.iter().any(|token| TELLING.has(token) || matches!(token.as_str(), "(" | ";"))
    };
    match rule {
        Rule::SLOP_RESTATES_CODE => echo == Some(Echo::Exact) && !prose.tokens.iter().any(|token| TELLING.has(token)),
        Rule::SLOP_STEP_NARRATION => is_bare(LONGEST_STEP) && gives_an_order(prose),
        // The user may well want to know of a check that is gone.
        Rule::SLOP_EDIT_NARRATION | Rule::SLOP_GHOST => {
            is_bare(LONGEST_REMARK) && !prose.tokens.iter().any(|token| token.starts_with("check"))
        }
        // "Replace this with your key" marks something that the user has yet to do.
        Rule::SLOP_CHAT => is_bare(LONGEST_REMARK) && !prose.tokens.iter().any(|token| token == "your"),
        Rule::SLOP_THINKING_ALOUD => is_bare(LONGEST_REMARK) && !voice::doubts(prose),
        Rule::SLOP_PLAN_REFERENCE | Rule::SLOP_BANNER => is_bare(LONGEST_TITLE),
        Rule::SLOP_COMMENTED_OUT_CODE => {
            comment.lines.iter().all(|line| PRINTS.iter().any(|print| line.starts_with(print)))
        }
        _ => false,
    }
}

/// "Step 2: load the file" does, and "2. Wiki cache" names a case.
fn gives_an_order(prose: &Prose) -> bool {
    let mut words = prose.tokens.iter().filter(|token| token.starts_with(char::is_alphabetic));
    words.find(|word| !STEP_LABELS.has(word)).is_none_or(|word| restates::is_action(word))
}
