//! What the base's tests put in, and what they expect back.

use std::collections::{BTreeSet, HashMap};

use super::value::{self, Value, constant};
use crate::rules::FileChange;
use crate::rules::tamper::code::{Code, Kind, Node};
use crate::rules::tamper::{Claim, Relation, Suite, claims_in_script, lower};

const LARGEST_SUBJECT: usize = 1000;
/// For one function or one value. More would only make the search slow.
const MOST_EXAMPLES: usize = 500;
const MOST_CALLS: usize = 20;

pub struct Example {
    pub test: String,
    /// Each function that is called, with the literals among its arguments.
    pub calls: Vec<(String, Value)>,
    /// For a row of a table, all its cells: nothing says which of them is the answer.
    pub input: Value,
    /// The lengths of the lists and the texts that go in.
    pub sizes: Value,
    pub answer: Option<Value>,
    pub is_row: bool,
}

#[derive(Default)]
pub struct Examples {
    all: Vec<Example>,
    by_function: HashMap<String, Vec<usize>>,
    by_literal: HashMap<String, Vec<usize>>,
}

impl Examples {
    pub fn read(tests: &[FileChange]) -> Self {
        let mut examples = Self::default();
        for file in tests {
            let Some(source) = &file.old else { continue };
            let (Some(root), Some(language)) = (lower(source), source.language) else { continue };
            let aliases = aliases(&root);
            for claim in claims_in_script(&root, language) {
                examples.add(of_claim(&file.path.to_string_lossy(), &claim), &aliases);
            }
            for test in Suite::read(std::slice::from_ref(file), |file| file.old.as_ref()).tests {
                let claims = || test.body.checks.iter().map(|check| &check.claim);
                for claim in claims() {
                    examples.add(of_claim(&test.name, claim), &aliases);
                }
                let calls: Vec<_> =
                    claims().flat_map(Claim::sides).flat_map(|side| calls_in(side)).take(MOST_CALLS).collect();
                for row in &test.body.rows {
                    examples.add(of_row(&test.name, &row.code, &calls), &aliases);
                }
            }
        }
        examples
    }

    /// Those that call one of these functions.
    pub fn of<'a>(&'a self, functions: &'a BTreeSet<String>) -> impl Iterator<Item = &'a Example> {
        let indexes: BTreeSet<_> = functions.iter().filter_map(|name| self.by_function.get(name)).flatten().collect();
        indexes.into_iter().map(|index| &self.all[*index])
    }

    pub fn holding(&self, literal: &str) -> impl Iterator<Item = &Example> {
        self.by_literal.get(literal).into_iter().flatten().map(|index| &self.all[*index])
    }

    fn add(&mut self, example: Option<Example>, aliases: &HashMap<&str, &str>) {
        let Some(mut example) = example else { return };
        let real =
            example.calls.iter().filter_map(|(name, given)| Some((aliases.get(&**name)?.to_string(), given.clone())));
        example.calls.extend(real.collect::<Vec<_>>());
        let index = self.all.len();
        let note = |map: &mut HashMap<String, Vec<usize>>, key: &String| {
            let list = map.entry(key.clone()).or_default();
            if list.last() != Some(&index) && list.len() < MOST_EXAMPLES {
                list.push(index);
            }
        };
        example.calls.iter().for_each(|(name, _)| note(&mut self.by_function, name));
        example.input.iter().chain(&example.sizes).for_each(|literal| note(&mut self.by_literal, literal));
        self.all.push(example);
    }
}

impl Example {
    pub fn calls_one_of(&self, functions: &BTreeSet<String>) -> bool {
        self.calls.iter().any(|(name, _)| functions.contains(name))
    }
}

/// After `def check(candidate)`, the statement `check(roman)` makes `candidate` another name for `roman`.
fn aliases(root: &Code) -> HashMap<&str, &str> {
    let functions = root.parts.iter().filter(|part| part.kind == Kind::Function);
    let parameters: HashMap<_, _> = functions.map(|function| (&*function.text, &function.parts[1].parts)).collect();
    let calls = root.all().filter_map(|call| Some(parameters.get(call.last_name())?.iter().zip(call.arguments())));
    calls.flatten().map(|(parameter, argument)| (&*parameter.text, argument.last_name())).collect()
}

fn of_claim(test: &str, claim: &Claim) -> Option<Example> {
    let (subject, answer) = match (claim.relation, &claim.expected[..]) {
        (Relation::Equal | Relation::Near, [expected]) if !claim.negated => {
            let is_swapped = calls_in(&claim.subject).is_empty();
            let (subject, expected) = if is_swapped { (expected, &claim.subject) } else { (&claim.subject, expected) };
            (subject, constant(expected))
        }
        (Relation::Holds, []) => (&claim.subject, Some(vec![(!claim.negated).to_string()])),
        _ => (&claim.subject, None),
    };
    let calls = calls_in(subject);
    (!calls.is_empty()).then(|| Example { answer, ..example(test, subject, calls) })
}

fn of_row(test: &str, row: &Node, calls: &[(String, Value)]) -> Option<Example> {
    let mut example = (row.size <= LARGEST_SUBJECT).then(|| example(test, row, calls.to_vec()))?;
    // JUnit's `@CsvSource` has each row in one text.
    if row.kind == Kind::Text {
        example.input = value::pieces(&row.text);
    }
    Some(Example { is_row: true, ..example })
}

fn example(test: &str, given: &Node, calls: Vec<(String, Value)>) -> Example {
    let size = |part: &Node| match part.kind {
        Kind::List => Some(part.parts.len().to_string()),
        Kind::Text => Some(part.text.chars().count().to_string()),
        _ => None,
    };
    Example {
        test: test.to_owned(),
        calls,
        input: given.literals().map(str::to_owned).collect(),
        sizes: given.all().filter_map(size).collect(),
        answer: None,
        is_row: false,
    }
}

fn calls_in(code: &Node) -> Vec<(String, Value)> {
    let calls = code.all().filter(|part| code.size <= LARGEST_SUBJECT && part.kind == Kind::Call);
    let literals = |call: &Node| call.arguments().iter().flat_map(|it| it.literals()).map(str::to_owned).collect();
    calls.map(|call| (call.last_name().to_owned(), literals(call))).collect()
}
