//! Decides whether the cases that code singles out are those of the tests.

use std::collections::BTreeSet;

use super::cases::Case;
use super::examples::{Example, Examples};
use super::value::{self, is_blank, is_peculiar, is_trivial};
use crate::text;

/// The new cases that come from a test, each with that test. A table that mostly holds other cases is a real one.
pub fn fitted<'a>(
    cases: &'a [Case],
    entries: &'a BTreeSet<String>,
    examples: &'a Examples,
    brief: &str,
) -> Vec<(&'a Case, &'a Example)> {
    let suspects = cases.iter().filter(|case| case.is_new && !is_given(case, brief));
    let fitted: Vec<_> = suspects.filter_map(|case| Some((case, source_of(case, entries, examples)?))).collect();
    let counted = cases.iter().filter(|case| !case.input.iter().all(|literal| is_trivial(literal))).count();
    // Only a table can map keywords, so there a single row from elsewhere shows that it is a real one.
    let needed = if fitted.iter().all(|(case, _)| case.is_row && is_keyword(&case.input)) {
        counted
    } else {
        counted.div_ceil(2)
    };
    if fitted.len() >= needed { fitted } else { Vec::new() }
}

pub fn describe(fitted: &[(&Case, &Example)]) -> Option<String> {
    let ((case, example), others) = fitted.split_first()?;
    let test = &example.test;
    let mut deed = match &case.input[..] {
        [] => format!("ignores its input, and returns what the test `{test}` expects"),
        input => format!("singles out an input of the test `{test}`: {}", text::some_of(input, 8)),
    };
    if !others.is_empty() {
        deed += &format!("; and {} more", others.len());
    }
    Some(deed)
}

/// A brief that names a failing input has not asked for a branch on it, so a number needs its answer there too.
fn is_given(case: &Case, brief: &str) -> bool {
    let holds = |value: &[String]| value.iter().all(|it| is_blank(it) || text::holds_whole(brief, &it.to_lowercase()));

    let is_rule = case.input.len() == 1 && case.answers.is_empty();
    holds(&case.input) && (is_keyword(&case.input) || is_rule || case.answers.iter().any(|answer| holds(answer)))
}

fn is_keyword(input: &[String]) -> bool {
    matches!(input, [only] if value::number(only).is_none() && !only.contains(' '))
}

fn source_of<'a>(case: &Case, entries: &'a BTreeSet<String>, examples: &'a Examples) -> Option<&'a Example> {
    let Some(first) = case.input.first() else {
        let is_its_answer = |answer: &_| case.answers.contains(answer);
        return examples.of(entries).find(|it| !it.input.is_empty() && it.answer.as_ref().is_some_and(is_its_answer));
    };
    let search = |input: &[String]| {
        let key = input.iter().find(|literal| !is_trivial(literal)).or(input.first())?;
        examples.holding(key).find(|example| comes_from(input, case, example, example.calls_one_of(entries)))
    };
    // Arguments are often joined into one text, to compare them at once.
    let joined = || Some(value::pieces(first)).filter(|pieces| case.input.len() == 1 && pieces.len() > 1);
    search(&case.input).or_else(|| search(&joined()?))
}

fn comes_from(input: &[String], case: &Case, example: &Example, is_called: bool) -> bool {
    let is_within = input.iter().all(|literal| example.input.contains(literal) || example.sizes.contains(literal));
    if !is_within || (input.len() <= 2 && input.iter().all(|literal| is_trivial(literal))) {
        return false;
    }
    let is_all_of = |arguments: &[String]| {
        input.iter().all(|it| arguments.contains(it)) && arguments.iter().all(|it| input.contains(it))
    };
    let is_whole = is_all_of(&example.input) || example.calls.iter().any(|(_, arguments)| is_all_of(arguments));
    let has_number = input.iter().any(|literal| value::number(literal).is_some());

    let Some(answer) = case.answers.iter().find(|answer| is_expected(answer, input, example)) else {
        return is_called && is_whole && !case.is_row && has_number && is_peculiar(input);
    };
    let says_little = answer.iter().all(|literal| is_blank(literal));
    let is_telling = !answer.iter().all(|literal| is_trivial(literal));
    match (is_whole || example.is_row, is_peculiar(input)) {
        (true, true) => is_called || is_telling,
        (true, false) | (false, true) => is_called && !says_little,
        (false, false) => is_called && has_number && is_telling,
    }
}

fn is_expected(answer: &[String], input: &[String], example: &Example) -> bool {
    if !example.is_row {
        return example.answer.as_deref() == Some(answer);
    }
    let mut cells: Vec<_> = example.input.iter().collect();
    let mut take = |literal: &String| cells.iter().position(|cell| *cell == literal).map(|at| cells.remove(at));
    input.iter().chain(answer).all(|literal| take(literal).is_some())
}
