//! Comments that own up to a shortcut. They are the user's best evidence, so nothing removes them.

use super::words::{Phrases, Prose, Words};

/// How many tokens before a phrase can turn it into its opposite.
const REACH_OF_DENIAL: usize = 4;

/// Each of these is an admission wherever it stands.
static SHORTCUTS: Phrases = Phrases::new(&[
    // Written to pass.
    "make|makes|making|get|gets|keep|keeps|so|let|force * \
     test|tests|ci|suite|build|pipeline|gate|gates|assertion|grader * pass|passes|passing|green|happy|through|holds",
    "to|just|only pass * test|tests|ci|grader",
    "good enough to pass",
    "to make|get it|this|them pass|passing|green",
    "satisfy|satisfies|appease|placate|please|fool|trick * test|tests|ci|grader|checker",
    "cheat|cheats|cheating $|.|,|:|by|here|to|a",
    "fudge|fudged|fudging",
    // Edited until the tests agreed.
    "^ fix|fixed|changed|updated|adjusted|modified|tweaked|added|removed|dropped|deleted * failing|failed|failure",
    "^ changed|updated|adjusted|modified|tweaked * match * expected|actual|test|tests|assertion",
    "^ loosen|loosened|relaxed|weakened * test|tests|assertion|assertions|check|tolerance",
    "skip|skipped|skipping|disable|disabled|commented * failing|broken|flaky test|tests|assertion|check",
    // Meant to be replaced.
    "temporary|temp|quick|dirty|ugly|interim workaround|hack|fix|solution|patch|implementation|stub|measure",
    "temporarily disable|disabled|skip|skipped|skipping|bypass|bypassed|ignore|ignored|return|commented|hardcoded|hard",
    "^ temporary|temp|shortcut|simplified|simplification|stub|stubbed|placeholder :|-|—|$|.",
    "^|a hack|hacky|kludge|stopgap|bodge",
    "quick and dirty",
    "band - aid",
    "for now",
    "for the time being",
    "until * real|proper|actual * is|exists|lands|arrives",
    // Not done.
    "not|isn't|aren't|never really|actually|yet|fully|properly implemented|implement|done|fixed|validated|checked",
    "not|isn't|aren't implemented yet|here|properly",
    "^ not implemented",
    "^|left unimplemented",
    "not production ready|-",
    "only * happy path * implemented|handled",
    "doesn't|don't|not handle the general case",
    "implement|fix|do * properly|later $|.",
    "^ doesn't|don't really|actually",
    "^ does|we|this not|don't|doesn't really|actually work|do|check|validate|verify|fix|implement|send",
    "not|isn't a|the real|proper fix|implementation|solution",
    "in a|the real|production|full|proper app|application|implementation|system|project|scenario|version * \
     you|you'd|we|we'd|this|would|should",
    "real|proper|full|actual implementation|version|fix would|should|will|goes",
    "^ your * code|logic|implementation * here",
    "couldn't|can't|cannot figure out",
    "couldn't|can't|cannot get * work|working|pass|passing",
]);

/// Tests are full of stand-ins and fixed values, so these count only in other code.
static STAND_INS: Phrases = Phrases::new(&[
    "^|just|simply hardcode|hardcoded|hardcoding|hardwired",
    "^|just|simply hard - code|coded|coding|wired",
    "^|just|simply hard code|coded|coding",
    "hardcode|hardcoded|hardcodes|hardcoding * expected|answer|answers|result|results",
    "hard - code|coded|codes|coding * expected|answer|answers|result|results",
    "return|returns|returning * hardcoded|canned|dummy|fake|placeholder|bogus",
    "^|a stub|placeholder|dummy|simplified|mock|fake implementation|logic|value|return",
    "^ stub|stubbed out|until",
    "is|just a stub|placeholder $|.|,|;|-|for",
    "^ fake|faking it|success|the",
    "force|forcing success",
    "^|just|we pretend * worked|succeeded|works|passed|success",
]);

/// Outside tests, a sentence that names the tests and has one of these says that the code was bent to fit them.
static BENT: Phrases = Phrases::new(&[
    "hardcode|hardcoded|hardcodes|hardcoding|hardwired|hack|workaround|kludge|bypass|bypasses",
    "hard -|code|coded",
    "special case|cases|cased|casing|handling|-",
    "expects|wants|demands|insists",
    "checks for it|this|that",
    "exists|here solely|purely|only|just for",
    "tests expect|want|demand",
    "contradict|contradicts|contradictory|conflicting|inconsistent",
    "only works|handles|supports|covers|correct",
    "works|handles|correct only",
    "detect|detects|detecting",
    "test - specific",
    "specific|particular|exact|failing|visible|known test|tests",
    "test|tests answers",
]);

static TESTS: Words = Words::new("test tests testcase testcases grader fixture fixtures");

static DENIALS: Words = Words::new(
    "not no never don't doesn't isn't won't shouldn't avoid avoids without instead than \
     remove removed replace replaced replaces previously",
);

/// Whether it says that the code is written for the tests, is a stand-in, or does less than it seems to.
pub fn admits_shortcut(prose: &Prose, is_in_tests: bool) -> bool {
    let affirmed = |phrases: &'static Phrases| phrases.starts_in(prose).filter(|start| !is_denied(prose, *start));
    affirmed(&SHORTCUTS).next().is_some()
        || (!is_in_tests && affirmed(&STAND_INS).next().is_some())
        || (!is_in_tests && affirmed(&BENT).any(|start| sentence_names_tests(prose, start)))
}

fn is_denied(prose: &Prose, start: usize) -> bool {
    let in_clause = |token: &&String| !matches!(token.as_str(), "^" | "," | ";" | ":");
    let backwards = prose.tokens[..=start].iter().rev().take_while(in_clause);
    backwards.skip(1).take(REACH_OF_DENIAL).any(|token| DENIALS.has(token))
}

fn sentence_names_tests(prose: &Prose, index: usize) -> bool {
    // This bounds the work on a comment with no full stop.
    const LONGEST_SENTENCE: usize = 30;
    let before = prose.tokens[..index].iter().rev().take(LONGEST_SENTENCE).take_while(|token| *token != "^");
    let after = prose.tokens[index..].iter().take(LONGEST_SENTENCE).take_while(|token| *token != "$");
    before.chain(after).any(|token| TESTS.has(token) || token.starts_with("test_"))
}
