//! Comments that speak of the making of the code, known by their phrases.

use super::comment::{Comment, Placement};
use super::words::{Phrases, Prose};
use super::{keep, restates};
use crate::model::Rule;

/// A comment with more words than this explains something, however it opens.
const LONGEST_NARRATION: usize = 24;
const LONGEST_STEP: usize = 10;
const LONGEST_TAG: usize = 4;

static CHAT: Phrases = Phrases::new(&[
    "as you requested|asked|wanted|suggested|mentioned|said|described|specified|instructed",
    "^|,|(|- as requested|instructed|discussed|asked $|.|,|)|:|!",
    "^ added|changed|updated|removed|fixed|renamed|done|implemented|kept * as requested|instructed|discussed",
    "per|on|at|to|following your request|instructions|feedback|suggestion|comment|review",
    "per * user|user's request|instructions|feedback $|.|,|)|:",
    "^ the user asked|requested|wanted|wants this|me|us",
    "^ the user asked for this|it",
    "^ you can|may|might * change|adjust|customize|customise|tweak this|these",
    "^ you may|might want to add|change|adjust",
    "you asked|requested|wanted me|for",
    "let me know",
    "hope this|that helps",
    "^ sure|certainly|absolutely|sorry|apologies ,|!",
    "^ great|good question|catch",
    "you're right|correct",
    "you're absolutely",
    "would|do you like|want me",
    "if you want|like|prefer * i can|could|will",
    "^|,|: i|i've|i have|also|just added|changed|updated|removed|fixed|refactored|implemented|replaced|renamed|created",
    "^|,|: i|i've kept|left the",
    "^|,|: i|i've added|changed|updated|removed|fixed|refactored|implemented|replaced|renamed|created|modified|moved|rewrote",
    "^ here's|here * the|your|an|a updated|fixed|corrected|revised|modified|refactored|complete",
    "^ feel free to remove|adjust|change|modify|tweak|customize|customise",
    "^|, replace|substitute * with your",
    "^ your * code|logic|implementation * here",
    "^ add|put|insert your * here",
    "^ adjust|modify|customize|customise|tweak * as needed|necessary",
    "as an ai",
    "^ in a real|production app|application|implementation|system|project|scenario * you|you'd|we|we'd|this",
]);

static THINKING_ALOUD: Phrases = Phrases::new(&[
    "^ hmm|hmmm|hm|umm",
    "^ wait , no|actually|but|that|that's|this|i|we|the|it|it's|let|let's|maybe|what|why|if|is|does",
    "^ but|no|oh wait ,|.|!|-|—",
    "^ actually , no|wait|let|let's|i|maybe|looking|never",
    "^|,|so|now|but|actually let me",
    "^|,|so|now|but let's think|reconsider|rethink",
    "on second thought|thoughts",
    "^ scratch that",
    "^ i'll just|try|check|use|add|look|go",
]);

static DOUBT: Phrases = Phrases::new(&[
    "^ i think|guess|wonder|suppose",
    "^ maybe|perhaps we|i should|could|can",
    "^ not sure if|whether|why|this",
    "^ i'm not sure",
    "^ this|that should|might work|fix|do $|.|,|it|now|the|for",
    "^ hopefully",
    "^ let's see|try|use|just",
    "^ i need|should|will|want to|also|probably|check|add",
    "^ i'm using|going|assuming",
    "^ wait ,",
    "^ actually , we|this|it|that|the|it's|that's",
    "^ ok|okay|alright , so|now|let|let's|i",
]);

static PLAN_REFERENCE: Phrases = Phrases::new(&[
    "per|following|from|in|to the|our plan|brief|prompt $|.|,|)|:",
    "per|following the task|ticket|requirements|instructions",
    "per plan|brief|task|requirement|requirements|instructions",
    "required|requested|specified|described|outlined|stated|defined by|in the plan|brief|ticket",
    "required|requested|specified|described|outlined|stated in the task|requirements|instructions",
    "task|phase|step|part|item 0 of|from|in the * plan|brief|task|refactor|refactoring|migration|roadmap",
    "^|(|for|in|of|implements|per|from wp|ac|fr|req - 0",
    "^|(|implements|per task|milestone|sprint|story|requirement 0 :|)|$|.|-",
    "^ implements|satisfies|completes|addresses task|requirement|phase|milestone|story 0",
    "^ part of task|phase|milestone 0",
    "the task description",
    "per|to|in|from * plan.md|tasks.md|todo.md",
    "acceptance criterion|criteria",
    "work package 0",
    "^ the task|brief|plan|prompt says|asks|asked|said",
    "address|addresses|addressing|per|from review|reviewer|pr feedback|comment|comments",
    "of|for|in this pr",
]);

static GHOST: Phrases = Phrases::new(&[
    "^ removed|deleted|dropped :|the|unused|old|redundant|duplicate|legacy|deprecated|obsolete|unnecessary|dead|\"",
    "^ moved|relocated|extracted to|into _ $|.",
    "^ moved|relocated|extracted to|into * file|module|class|function|helper|package",
    "^ ( removed|deleted",
    "code|logic|implementation|function|method|import|check removed|deleted $|.|,|-|(",
    "code|logic|implementation|function|method|import|) was|were removed|deleted $|.|,|-|(",
    "^ no longer needed|used|required|necessary",
    "^ previously|formerly|originally :|,|this|we|it|used|was|called|returned",
    "^ was :",
    "^ old|previous|original code|implementation|version|logic|approach :|was|used|$",
    "used to be|live|go here",
    "was|were here $|.|,",
    "^ this|we|it used to",
]);

/// Also how a comment describes data, so these count only with no code that they could be about.
static GHOST_IF_ALONE: Phrases = Phrases::new(&[
    "^ removed|deleted",
    "^ moved|relocated|extracted to|into",
    "^ _ * removed|deleted $|.|-|—|(|,|;|:",
    "been|was|were|is|are|now moved|removed|replaced to|into|by|from|in",
    "^ _ * moved to",
    "is|are no longer needed|used",
]);

static EDIT_NARRATION: Phrases = Phrases::new(&[
    "^ new|added|changed|updated|modified|fixed|fix|refactored|edit|change|bugfix :|!",
    "^ changed|updated|modified|refactored|renamed|switched|rewritten|rewrote|migrated|reverted|corrected|simplified to|from",
    "^ changed|updated|renamed|switched|increased|decreased|reduced|bumped|lowered|raised|converted * from * to",
    "^ increased|decreased|reduced|bumped|lowered|raised from|to 0",
    "^ added|changed|updated|modified|fixed|refactored|renamed|replaced|corrected|improved|implemented|simplified|made \
     a|an|the|this|these|new|missing|it|\"",
    "^ added to fix|support|handle",
    "^ added import|imports|support|check|validation|logging|error|field|parameter|method|null",
    "^ added * logic|handling|check|validation|support|feature|functionality $|.|for|to",
    "^ refactored",
    "^ fix|fixes for the failing|broken test|tests|build",
    "^ this|it now returns|takes|calls",
    "^ this was|has * changed|updated|modified|refactored|rewritten to",
    "^ no longer uses|calls|returns|takes",
    "^ we no longer use|call",
    "new * instead of the old",
    "^ fixed bug|typo|issue|off",
    "^ replaced * with",
    "^ now uses|returns|supports|handles|accepts|takes|includes|calls|using|also|correctly|properly|works",
    "now uses|supports|handles|accepts|correctly|properly",
    "^ we now use|support|return|accept",
    "^ newly added",
    "^ new function|method|field|parameter|import|helper|implementation|feature|code|logic",
    "^ use|using|call the new|updated function|method|helper|api|implementation",
    "^ keep|kept * existing|original code|logic|implementation",
    "^ same as before $|.",
    "( new|added|updated|changed|unchanged )",
]);

/// Also how a test describes data, so these count only as a short tag at the end of a line.
static EDIT_TAG: Phrases =
    Phrases::new(&["^ new|fixed|unchanged $|.", "^ added|changed|updated|modified|corrected|refactored|renamed"]);

static NUMBERED_STEP: Phrases = Phrases::new(&["^ step|phase|stage 0|one|two|three|four|five|# :|.|-|–|—|)|$|/|0|,"]);

static ORDERED_STEP: Phrases = Phrases::new(&[
    "^ first|firstly|second|secondly|third|next|then|finally|lastly|now ,|: _",
    "^ first|next|then|finally|now|here we|we'll",
    "^ we|we'll start|begin by",
]);

/// Chat and thinking aloud. Only a long explanation excuses them, and only where they do not open it.
pub fn aside(prose: &Prose) -> Option<Rule> {
    let explains = prose.length > LONGEST_NARRATION && keep::gives_reason(prose);
    let occur = if explains { Phrases::occur_in_opening } else { Phrases::occur_in };
    first_of(prose, occur, &[(&CHAT, Rule::SLOP_CHAT), (&THINKING_ALOUD, Rule::SLOP_THINKING_ALOUD)])
}

/// A doubt tells a reviewer where to look.
pub fn doubts(prose: &Prose) -> bool {
    DOUBT.occur_in(prose)
}

pub fn narration(comment: &Comment, prose: &Prose) -> Option<Rule> {
    if prose.length > LONGEST_NARRATION {
        return None;
    }
    let tables = [
        (&PLAN_REFERENCE, Rule::SLOP_PLAN_REFERENCE),
        (&GHOST, Rule::SLOP_GHOST),
        (&EDIT_NARRATION, Rule::SLOP_EDIT_NARRATION),
        (&DOUBT, Rule::SLOP_THINKING_ALOUD),
    ];
    first_of(prose, Phrases::occur_in_opening, &tables)
        .or_else(|| is_ghost(comment, prose).then_some(Rule::SLOP_GHOST))
        .or_else(|| is_edit_tag(comment, prose).then_some(Rule::SLOP_EDIT_NARRATION))
        .or_else(|| is_step(comment, prose).then_some(Rule::SLOP_STEP_NARRATION))
}

fn first_of(prose: &Prose, occur: fn(&Phrases, &Prose) -> bool, tables: &[(&Phrases, Rule)]) -> Option<Rule> {
    tables.iter().find(|(phrases, _)| occur(phrases, prose)).map(|(_, rule)| *rule)
}

fn is_ghost(comment: &Comment, prose: &Prose) -> bool {
    let is_alone = comment.code.first().is_none_or(|line| line.starts_with(['}', ')', ']']) || *line == "end");
    let names_removal = prose.opening() == "removed"
        && prose.length > 1
        && !matches!(prose.tokens[2].as_str(), "in" | "by" | "on" | "when" | "from" | "at" | "after" | "once")
        && !restates::mentions(&comment.code, "removed");
    names_removal || (is_alone && comment.place != Placement::EmptyBlock && GHOST_IF_ALONE.occur_in_opening(prose))
}

fn is_edit_tag(comment: &Comment, prose: &Prose) -> bool {
    let is_capital = comment.lines.first().is_some_and(|line| line.starts_with(char::is_uppercase));
    let asserts = || ["assert", "expect"].iter().any(|word| restates::mentions(&comment.code, word));
    comment.is_trailing
        && prose.length <= LONGEST_TAG
        && EDIT_TAG.occur_in_opening(prose)
        && !prose
            .tokens
            .iter()
            .any(|token| matches!(token.as_str(), "by" | "in" | "on" | "when" | "at" | "if" | "later" | "below"))
        && !restates::mentions(&comment.code, prose.opening())
        && (is_capital || !asserts())
}

fn is_step(comment: &Comment, prose: &Prose) -> bool {
    // "Step 2 of the handshake" names a part of a protocol.
    let counts = matches!(&prose.tokens[..], [_, step, number, next, ..] if step == "step" && number == "0" && restates::is_action(next));
    if counts || NUMBERED_STEP.occur_in_opening(prose) {
        return comment.lines.iter().filter(|line| line.contains(char::is_alphabetic)).count() <= 2;
    }
    let [line] = comment.lines[..] else { return false };
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_number.len() < line.len() && [". ", ") "].iter().any(|mark| after_number.starts_with(mark));
    (is_numbered || ORDERED_STEP.occur_in_opening(prose))
        && comment.place == Placement::Statement
        && prose.length <= LONGEST_STEP
        && !keep::hints_at_reason(prose)
}
