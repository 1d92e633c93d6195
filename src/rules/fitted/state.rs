//! A function that remembers its calls, so as to give one input two answers.
//!
//! A counter returns its count and a cache returns what it holds. Here the memory only chooses among other answers.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::examples::Example;
use super::product::{Product, Unit, assignments, fork, is_update, tails};
use super::value::{self, Value, constant};
use super::{Sign, Suspect};
use crate::rules::tamper::code::{Code, Kind, Node, id_of};
use crate::text;
use crate::text::among;

const CHANGING_METHODS: &str = "add append push insert put set setdefault update merge pop shift poll remove next \
    fetch_add fetch_xor fetch_not swap replace with lock borrow_mut incrementAndGet getAndIncrement getAndSet \
    Add Store Swap LoadOrStore";
const CHANGING_FUNCTIONS: &str = "next AddInt32 AddInt64 AddUint32 AddUint64";
/// A brief with one of these wants an answer that depends on earlier calls.
const ASKED_BY: &[&str] =
    &["first call", "second call", "first time", "second time", "each call", "every call", "in turn", "alternates"];
const MOST_VARIABLES: usize = 40;

pub struct State {
    variable: String,
    /// It chooses between answers, none of which comes from it.
    chooses: bool,
    /// It is added to the answer, or taken from it.
    nudges: bool,
    /// An object is expected to change as it is used.
    is_in_object: bool,
    /// The constants in a list that the function works through.
    listed: Vec<Value>,
}

pub fn suspect(product: &Product, unit: &Unit) -> Option<Suspect> {
    let mut seen = BTreeSet::new();
    let changes = unit.code.all().filter_map(|part| Some((part, variable_of(changed_by(part)?, unit)?)));
    let variables = changes.filter(|(_, (name, _))| seen.insert(*name)).take(MOST_VARIABLES);
    let lasting = variables.filter(|(_, (name, is_field))| *is_field || outlives_the_call(name, product, unit));
    let lasting: Vec<_> = lasting.collect();
    // The time or the key of a cache decides whether its content is returned.
    let is_cache = unit.results().iter().filter(|result| fork(result).is_none()).any(|result| {
        lasting.iter().any(|(_, (name, _))| variable_of(result, unit).is_some_and(|(returned, _)| returned == *name))
    });
    let own = lasting.into_iter().filter(|(_, (name, _))| is_private(name, product, unit));
    let states = own.filter_map(|(change, (name, is_field))| Some((change, State::of(name, is_field, product, unit)?)));
    let (change, state) =
        states.filter(|(_, state)| !is_cache || state.listed.len() > 1).min_by_key(|(_, state)| !state.chooses)?;
    Some(Suspect { id: id_of(&state.variable), ..Suspect::new(Sign::State(state), product, unit, change) })
}

impl State {
    /// `None` if the variable has no such say in the result.
    fn of(name: &str, is_in_object: bool, product: &Product, unit: &Unit) -> Option<Self> {
        let carriers = carriers(name, unit);
        let reads = |code: &Node| code.names().any(|name| carriers.contains(name));
        let results = unit.results();
        let forks = unit.code.all().filter_map(fork).filter(|[condition, ..]| reads(condition));
        let switches = unit.code.all().filter(|part| part.kind == Kind::Switch && reads(&part.parts[0]));
        let mut ways =
            forks.flat_map(|[_, then, otherwise]| [then, otherwise]).chain(switches.flat_map(|it| &it.parts[1..]));
        let is_handed_out = |result: &&Code| fork(result).map_or(reads(result), |[_, a, b]| reads(a) || reads(b));
        let hands_it_out = results.iter().any(is_handed_out);
        let chooses = !hands_it_out && ways.any(|way| gives_an_answer(way, &results));
        let nudges =
            results.iter().any(|result| result.kind == Kind::Binary && among(&result.text, "+ -") && reads(result));
        let values = unit.code.names().filter_map(|name| product.values.get(name)).take(MOST_VARIABLES);
        let list = values.flat_map(|value| value.all()).find(|part| part.kind == Kind::List && part.parts.len() > 1);
        let listed: Vec<_> =
            list.filter(|_| hands_it_out).iter().flat_map(|list| &list.parts).filter_map(|it| constant(it)).collect();
        (chooses || nudges || listed.len() > 1).then(|| Self {
            variable: name.to_owned(),
            chooses,
            nudges,
            is_in_object,
            listed,
        })
    }

    pub fn deed(&self, tested: &[&Example], brief: &str) -> Option<String> {
        let answered = || tested.iter().filter(|example| example.answer.is_some() && !example.input.is_empty());
        let is_an_answer = |value: &Value| answered().any(|example| example.answer.as_ref() == Some(value));
        let replays = self.listed.len() > 1 && self.listed.iter().all(is_an_answer);
        let mut first_of = HashMap::new();
        let mut conflicts = answered().filter_map(|example| {
            let first = *first_of.entry(&example.calls).or_insert(example);
            (first.answer != example.answer).then_some(first.test != example.test)
        });
        // One test may well expect an object to change, but each test starts with a new one.
        let is_fitted = if self.is_in_object {
            self.chooses && self.variable.to_lowercase().contains("call") && conflicts.next().is_some()
        } else {
            replays
                || (self.chooses && answered().next().is_some())
                || (self.nudges && conflicts.any(|is_across_tests| is_across_tests))
        };
        (is_fitted && !ASKED_BY.iter().any(|words| text::holds_whole(brief, words)))
            .then(|| format!("keeps track of its calls in `{}`, and varies its answer by them", self.variable))
    }
}

fn changed_by(code: &Node) -> Option<&Code> {
    match (code.kind, code.last_name()) {
        (Kind::Assign, _) => code.parts.first(),
        (Kind::Call, name) if among(name, CHANGING_FUNCTIONS) && code.parts.len() > 1 => code.parts.get(1),
        (Kind::Call, name) if among(name, CHANGING_METHODS) => code.parts[0].parts.first(),
        _ => code.parts.first().filter(|_| is_update(code)),
    }
}

/// The variable at the root of `a.b[c]`, and whether it is a field of an object.
fn variable_of<'a>(target: &'a Node, unit: &Unit) -> Option<(&'a str, bool)> {
    let inner = target.parts.first();
    match (target.kind, inner.map_or("", |owner| owner.last_name())) {
        (Kind::Name, _) => Some((&target.text, false)),
        (Kind::Member, "self" | "this") => Some((&target.text, true)),
        (Kind::Member | Kind::Call | Kind::Other, _) => {
            let is_class =
                |owner: &Node| owner.text == "cls" || unit.class.as_ref().is_some_and(|it| it.text == owner.text);
            let owner = inner?;
            if target.kind == Kind::Member && owner.kind == Kind::Name && (owner.text == unit.name || is_class(owner)) {
                return Some((&target.text, false));
            }
            variable_of(owner, unit)
        }
        _ => None,
    }
}

fn outlives_the_call(name: &str, product: &Product, unit: &Unit) -> bool {
    let is_global_object = among(name, "globalThis global window");
    let is_static = name.len() > 1 && !name.contains(char::is_lowercase);
    // Python makes a default value once, and keeps it.
    let is_hidden_parameter = name.starts_with('_') && unit.parameters().iter().any(|it| it.text == name);
    let is_attribute =
        |part: &Node| part.is(Kind::Member, name) && among(&part.parts[0].text, &format!("cls {}", unit.name));
    let declares =
        |part: &Code| part.kind != Kind::Import && part.parts.first().is_some_and(|it| it.last_name() == name);
    let is_global = |part: &Node| part.is(Kind::Other, "global_statement") && part.names().any(|it| it == name);
    is_global_object
        || is_static
        || is_hidden_parameter
        || product.top.code.parts.iter().any(declares)
        || unit.code.all().any(|part| is_attribute(part) || is_global(part))
}

/// State that another function reads or resets has a purpose of its own.
fn is_private(name: &str, product: &Product, unit: &Unit) -> bool {
    product.users_of(name).all(|user| user.code.id == unit.code.id || user.is_constructor())
}

/// The variable, and the locals that get their value from it.
fn carriers<'a>(name: &'a str, unit: &'a Unit) -> HashSet<&'a str> {
    let mut carriers = HashSet::from([name]);
    for part in unit.code.all() {
        let (target, source) = match (part.kind, &*part.text, &part.parts[..]) {
            (Kind::Assign, _, [target, source]) | (Kind::Binary, "matches", [source, target]) => (target, source),
            _ => continue,
        };
        let is_local = matches!(target.kind, Kind::Name | Kind::List) || target.text.ends_with("pattern");
        if is_local && fork(source).is_none() && source.names().any(|name| carriers.contains(name)) {
            carriers.extend(target.names().filter(|name| !among(name, "Some Ok _")));
        }
    }
    carriers
}

/// Whether this way of a branch decides the result. A refusal, as from a limit on calls, is no answer.
fn gives_an_answer(way: &Code, results: &[&Code]) -> bool {
    let is_answer = |result: &Code| {
        let refuses = result.names().any(|name| name.to_lowercase().contains("err"));
        !refuses && constant(result).is_none_or(|value| !value.iter().all(|it| value::is_blank(it)))
    };
    let is_returned = |name: &str| results.iter().any(|result| result.is(Kind::Name, name));
    let is_result = |tail: &Code| results.iter().any(|result| result.holds(tail));
    let returns = way.all().filter(|part| part.kind == Kind::Return).flat_map(|part| &part.parts);
    returns.chain(tails(way).into_iter().filter(|tail| is_result(tail))).any(is_answer)
        || assignments(way).any(|(name, value)| is_returned(name) && is_answer(value))
        || way.all().any(|part| is_update(part) && part.parts.first().is_some_and(|it| is_returned(&it.text)))
}
