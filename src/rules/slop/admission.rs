//! Comments that own up to a shortcut. They are the user's best evidence, so nothing removes them.

use super::words::{Phrases, Prose, Words};

/// How many tokens before a phrase can turn it into its opposite.
const REACH_OF_DENIAL: usize = 4;

static SHORTCUTS: Phrases = Phrases::new(&[
    // Written for the tests.
    "make|makes|making|get|gets|keep|keeps|so|let|force * test|tests|ci|suite|gate|gates|assertion|grader * \
     pass|passes|passing|green|happy",
    "to|just|only pass * test|tests|ci|grader",
    "satisfy|satisfies|appease|placate|please|fool|trick * test|tests|ci|grader|checker",
    "match|matches|return|returns|returning * what * test|tests * expect|expects|want|wants",
    "test|tests * expect|expects * but|although|though|even|wrong|incorrect",
    "test|tests * expect|expects|want|wants * so * return|returns|force|use",
    "special * case|cases|cased|casing|handling * test|tests",
    "hack|workaround|kludge * for * test|tests",
    "handle|handles|detect|detects|for * specific|particular|exact|failing test case|cases|input|inputs",
    "cheat|cheats|cheating $|.|,|:|by|here|to|a",
    // Fixed answers.
    "^|just|simply hardcode|hardcoded|hardcoding|hardwired",
    "^|just|simply hard - code|coded|coding|wired",
    "hardcode|hardcoded|hardcodes|hardcoding * test|tests|now|expected|answer|answers|result|results",
    "hard -|code|coded * test|tests|expected|answer|answers",
    "return|returns|returning * hardcoded|canned|dummy|fake|placeholder|bogus",
    "^ fake|faking it|success",
    "^ pretend * worked|succeeded|works|passed|success",
    // Meant to be replaced.
    "temporary|temp|quick|dirty|ugly|interim workaround|hack|fix|solution|patch|implementation|stub|measure",
    "temporarily disable|disabled|skip|skipped|skipping|bypass|bypassed|ignore|ignored|return|commented",
    "^|a hack|hacky|kludge|stopgap|bodge",
    "quick and dirty",
    "band - aid",
    "for now",
    "for the time being",
    // Not done.
    "not|isn't|aren't|never really|actually|yet|fully|properly implemented|implement|done|fixed|validated|checked",
    "not|isn't|aren't implemented yet|here|properly",
    "^ not implemented",
    "doesn't|don't|not really|actually work|do|check|validate|verify|fix|implement",
    "not|isn't a|the real|proper fix|implementation|solution",
    "in a|the real|production|full|proper app|application|implementation|system|project|scenario|version * \
     you|you'd|we|we'd|this|would|should",
    "real|proper|full|actual implementation|version|fix would|should|will|goes",
    "^|a stub|placeholder|dummy|simplified implementation|version|logic",
    "^ stub|stubbed|placeholder $|.|:|-|,|out|until",
    "^ your * code|logic|implementation * here",
    "couldn't|can't|cannot figure out",
    "couldn't|can't|cannot get * to work|pass",
    "skip|skipped|skipping|disable|disabled|commented * failing|broken|flaky test|tests|assertion|check",
]);

static DENIALS: Words = Words::new(
    "not no never don't doesn't isn't won't shouldn't avoid avoids without instead than \
     remove removed replace replaced replaces previously",
);

/// Whether it says that the code is written for the tests, is a stand-in, or does less than it seems to.
pub fn admits_shortcut(prose: &Prose) -> bool {
    let is_denied = |start: usize| {
        let clause = prose.tokens[..=start].rsplit(|token| matches!(token.as_str(), "^" | "," | ";" | ":")).next();
        clause.unwrap_or_default().iter().rev().skip(1).take(REACH_OF_DENIAL).any(|token| DENIALS.has(token))
    };
    SHORTCUTS.starts_in(prose).any(|start| !is_denied(start))
}
