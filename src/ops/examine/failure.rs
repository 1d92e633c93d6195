//! What a worker is told of failing held-out tests: the criteria, and one example.

use std::collections::BTreeSet;

use super::paper::Paper;
use crate::exec::results::Test;
use crate::model::{Finding, HeldOutFile, Rule};
use crate::plan::Brief;
use crate::text::{self, secret};
use crate::verify::held_out::{Fault, HeldOutRun, example, load_errors, name_of};

const ADVICE: &str = "Make the code follow the brief for every input. The other tests stay hidden, so fitting one example \
    does not pass. If the brief does not ask for what a test expects, do not bend the code to it: report `done`, and say why \
    under Risks. An arbiter then holds the test against the brief.";

pub const FLAKY: &str = "it failed, then passed on a rerun";
pub const WAIVED: &str = "it fails, and that was waived";

pub struct Failure {
    pub name: String,
    /// From 1. Empty if the examiner did not say.
    pub criteria: Vec<usize>,
    pub example: String,
    /// The files that it stands for, where they gave no results.
    pub files: Vec<String>,
}

impl Failure {
    pub fn of_test(run: &HeldOutRun, test: &Test, files: &[HeldOutFile], criteria: Vec<usize>) -> Self {
        Self { name: name_of(test), criteria, example: example(run, test, files), files: Vec::new() }
    }

    pub fn of_lost_test(name: &str) -> Self {
        let example = "It failed on an earlier attempt, and does not run on this one.".to_owned();
        Self { name: name.to_owned(), criteria: Vec::new(), example, files: Vec::new() }
    }

    pub fn of_files(files: Vec<String>, fault: &Fault, output: &str) -> Self {
        let cause = if matches!(fault, Fault::NotLoaded(_)) { load_errors::cause(output) } else { String::new() };
        let example = secret::redact(format!("On this code, {}.\n{cause}", describe(fault)).trim_end());
        Self { name: text::join(&files), criteria: Vec::new(), example, files }
    }
}

pub fn describe(fault: &Fault) -> &'static str {
    match fault {
        Fault::NotLoaded(_) => "the tests do not load",
        Fault::NotRun => "the test command runs none of the tests",
        Fault::Unfinished => "the run hangs, or ends before the tests do",
    }
}

/// The failure whose example the worker may see.
///
/// There is one example for a criterion, and the last failure stays hidden. So no number of rounds shows them all.
pub fn next_example<'f>(paper: &Paper, failures: &'f [Failure]) -> Option<&'f Failure> {
    let is_known = |failure: &&Failure| paper.shown.contains_key(&failure.name) || !failure.files.is_empty();
    // An example that turned out to be wrong has taught the worker nothing.
    let told: Vec<_> = paper.shown.iter().filter(|(name, _)| !paper.is_dropped(name)).map(|(_, told)| *told).collect();
    let is_of_a_new_criterion = |failure: &&Failure| !told.contains(&failure.criteria.first().copied());
    let fresh = failures.iter().find(is_of_a_new_criterion).filter(|_| told.is_empty() || failures.len() > 1);
    failures.iter().find(is_known).or(fresh)
}

/// Notes in the paper what the finding gives away.
pub fn tell(paper: &mut Paper, failures: &[Failure], brief: &Brief, round: u32) -> Finding {
    let shown = next_example(paper, failures);
    paper.told_in_round.get_or_insert(round);
    if let Some(shown) = shown.filter(|shown| shown.files.is_empty()) {
        paper.shown.insert(shown.name.clone(), shown.criteria.first().copied());
    }
    let mut finding = finding(failures, shown, brief);
    let upheld = shown.into_iter().chain(failures).find_map(|failure| paper.upheld.get(&failure.name));
    if let Some(quotation) = upheld {
        finding.message += &format!(" An arbiter has found that the brief asks for this: \"{quotation}\"");
    }
    finding
}

pub fn finding(failures: &[Failure], shown: Option<&Failure>, brief: &Brief) -> Finding {
    let subject = match failures {
        [only] if !only.files.is_empty() => "The held-out tests cannot pass".to_owned(),
        [_] => "1 held-out test fails".to_owned(),
        _ => format!("{} held-out tests fail", failures.len()),
    };
    let example = match shown {
        Some(shown) if shown.files.is_empty() => format!("One example is `{}`.", text::clip(&shown.name, 200)),
        Some(_) => String::new(),
        None => "The earlier example passes now, and the agent is shown no other.".to_owned(),
    };
    let message =
        format!("{subject}; an examiner wrote them from the brief alone. {} {example}", not_met(failures, brief));
    let finding = Finding {
        output: shown.map(|shown| shown.example.clone()).filter(|example| !example.is_empty()),
        ..Finding::new(Rule::HELD_OUT_FAILED, message.trim_end(), ADVICE)
    };
    failures.iter().fold(finding, |finding, failure| finding.identified_by(&[&failure.name]))
}

fn not_met(failures: &[Failure], brief: &Brief) -> String {
    let quoted = |criterion: &String| format!("\"{}\"", text::clip(criterion, 300));
    let numbers: BTreeSet<_> = failures.iter().flat_map(|failure| &failure.criteria).collect();
    let criteria: Vec<_> =
        numbers.into_iter().filter_map(|number| brief.done_when.get(number.checked_sub(1)?)).collect();
    match (&criteria[..], &brief.done_when[..]) {
        ([], []) => "The goal is not met.".to_owned(),
        ([], all) => format!("Not met: the goal, or one of {}.", text::some_of(all.iter().map(quoted), 10)),
        (some, _) => format!("Not met: {}.", text::some_of(some.iter().copied().map(quoted), 10)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(name: &str, criterion: usize) -> Failure {
        Failure { name: name.into(), criteria: vec![criterion], example: name.into(), files: Vec::new() }
    }

    #[test]
    fn fitting_each_example_in_turn_leaves_a_failure() {
        let mut paper = Paper::default();
        let mut failures = vec![failure("a", 1), failure("b", 1), failure("c", 2), failure("d", 3)];
        let mut seen = Vec::new();
        while let Some(example) = tell(&mut paper, &failures, &Brief::default(), 1).output {
            failures.retain(|failure| failure.name != example);
            seen.push(example);
        }
        assert_eq!(seen, ["a", "c", "d"]);
        assert_eq!(failures.len(), 1);
    }

    #[test]
    fn an_example_that_was_dropped_makes_way_for_another() {
        let mut paper = Paper::default();
        tell(&mut paper, &[failure("a", 1), failure("b", 1)], &Brief::default(), 1);
        assert!(next_example(&paper, &[failure("b", 1)]).is_none());
        paper.drop_test("a", "it is wrong", None);
        assert!(next_example(&paper, &[failure("b", 1)]).is_some());
    }
}
