//! The places where product code singles out a value: a branch, an arm of a switch, or a row of a table.

use std::collections::{BTreeMap, HashSet};

use super::product::{Product, Unit, assignments, fork, tails};
use super::value::{self, Value, constant};
use super::{Sign, Suspect};
use crate::rules::tamper::code::{Code, Kind, Lines, Node};
use crate::text::among;

/// A longer list of cases is data.
const MOST_CASES: usize = 200;
const COMPARISONS: &str = "equals Equal DeepEqual eq isEqual deepEquals isDeepStrictEqual array_equal \
    contentEquals equalsIgnoreCase EqualFold eq_ignore_ascii_case";

pub struct Case {
    /// Empty for a function that has one answer whatever it is given.
    pub input: Value,
    /// The constants that this input leads to.
    pub answers: Vec<Value>,
    pub is_row: bool,
    pub is_new: bool,
    pub lines: Lines,
}

/// One way for a condition to hold.
#[derive(Clone, Default)]
struct Pins {
    /// The id of the first thing that is compared.
    subject: u64,
    values: Value,
}

struct Search<'a> {
    resolve: &'a dyn Fn(&Code) -> Code,
    by_subject: BTreeMap<u64, Vec<Case>>,
}

impl Case {
    fn new(input: Value, answers: Vec<Value>, lines: Lines) -> Self {
        Self { input, answers, is_row: false, is_new: true, lines }
    }

    pub fn may_be_in(&self, has: &impl Fn(&str) -> bool) -> bool {
        // A number has many spellings, and so has a text with an escape.
        let is_there = |it: &String| has(it) || value::number(it).is_some() || it.contains(['\n', '\\']);
        self.input.iter().all(|literal| value::is_blank(literal) || is_there(literal))
    }

    /// Whether the product had these texts before. Numbers alone prove nothing, since any file has many.
    pub fn is_made_of(&self, known: &HashSet<String>) -> bool {
        let literals = || self.input.iter().chain(self.answers.iter().flatten());
        literals().all(|literal| known.contains(literal))
            && literals().any(|literal| value::number(literal).is_none() && !value::is_blank(literal))
    }
}

pub fn in_function(product: &Product, unit: &Unit) -> Vec<Suspect> {
    let resolve = product.resolver(unit);
    let mut search = Search { resolve: &resolve, by_subject: BTreeMap::new() };
    search.walk(&unit.code, &Pins::default());
    let mut groups: Vec<_> = search.by_subject.into_values().collect();
    groups.extend(tables(&unit.code, product).into_iter().map(|(_, rows)| rows));
    if let ([_, ..], [_, _, body]) = (unit.parameters(), &unit.code.parts[..])
        && let [only] = body.statements()
        && fork(only).is_none()
    {
        let answers = answers_of(only, &resolve);
        if answers.iter().flatten().any(|literal| !value::is_trivial(literal)) {
            groups.push(vec![Case::new(Value::new(), answers, only.lines)]);
        }
    }
    let groups = groups.into_iter().filter(|cases| (1..=MOST_CASES).contains(&cases.len()));
    groups.map(|cases| Suspect::new(Sign::Cases(cases), product, unit, &unit.code)).collect()
}

/// The tables outside any function.
pub fn in_tables(product: &Product) -> Vec<Suspect> {
    let suspect = |(name, rows): (&str, Vec<Case>)| {
        let first = rows.iter().map(|row| row.lines.0).min()?;
        let last = rows.iter().map(|row| row.lines.1).max()?;
        let entries = product.entries_to(name);
        Some(Suspect { sign: Sign::Cases(rows), lines: (first, last), id: 0, name: name.to_owned(), entries })
    };
    let named = tables(&product.top.code, product).into_iter().filter(|(name, _)| !name.is_empty());
    named.filter_map(suspect).collect()
}

impl Search<'_> {
    fn walk(&mut self, code: &Code, outer: &Pins) {
        if let Some([condition, then, otherwise]) = fork(code) {
            let condition = (self.resolve)(condition);
            self.branch(&ways(&condition, true), then, outer, code.lines);
            self.branch(&ways(&condition, false), otherwise, outer, code.lines);
        } else if let (Kind::Switch, [subject, arms @ ..]) = (code.kind, &code.parts[..]) {
            for (arm, label) in arms.iter().filter_map(|arm| Some((arm, arm.parts.first()?))) {
                let label = (self.resolve)(label);
                // A switch on `true`, or in Go on nothing, is a chain of conditions.
                let is_chain = subject.kind == Kind::Block || subject.is(Kind::Word, "true");
                let ways = if is_chain { ways(&label, true) } else { labels(subject, &label) };
                self.branch(&ways, arm, outer, arm.lines);
            }
        } else {
            code.parts.iter().for_each(|part| self.walk(part, outer));
        }
    }

    fn branch(&mut self, ways: &[Pins], body: &Code, outer: &Pins, lines: Lines) {
        let ways: Vec<_> = ways.iter().filter(|way| !way.values.is_empty()).map(|way| outer.and(way)).collect();
        for way in ways.iter().filter(|way| way.values.len() > 2 || !way.values.iter().all(|it| value::is_trivial(it)))
        {
            let case = Case::new(way.values.clone(), answers_of(body, self.resolve), lines);
            self.by_subject.entry(way.subject).or_default().push(case);
        }
        self.walk(body, if let [only] = &ways[..] { only } else { outer });
    }
}

impl Pins {
    fn and(&self, other: &Self) -> Self {
        let subject = self.subject.wrapping_add(other.subject);
        Self { subject, values: [&self.values[..], &other.values].concat() }
    }
}

/// The ways for `condition` to come out as `outcome`. A way with no values compares nothing with a constant.
fn ways(condition: &Code, outcome: bool) -> Vec<Pins> {
    let equal = |left: &Code, right: &Code| match (constant(left), constant(right)) {
        (None, Some(values)) => Some(vec![Pins { subject: left.id, values }]),
        (Some(values), None) => Some(vec![Pins { subject: right.id, values }]),
        _ => None,
    };
    let found = match (condition.kind, &*condition.text, &condition.parts[..], outcome) {
        (Kind::Not, _, [inner], _) => Some(ways(inner, !outcome)),
        (Kind::Binary, "&&", [left, right], true) | (Kind::Binary, "||", [left, right], false) => {
            let right = ways(right, outcome);
            let left = ways(left, outcome);
            Some(left.iter().flat_map(|one| right.iter().map(|other| one.and(other))).take(MOST_CASES).collect())
        }
        (Kind::Binary, "||" | "&&", [left, right], _) => Some([ways(left, outcome), ways(right, outcome)].concat()),
        (Kind::Binary, "==" | "===" | "matches", [left, right], true)
        | (Kind::Binary, "!=" | "!==", [left, right], false) => equal(left, right),
        (Kind::Binary, "in", [subject, list], true) | (Kind::Binary, "not in", [subject, list], false) => {
            members(subject, list)
        }
        (Kind::Call, _, [callee, arguments @ ..], true) => match (callee.last_name(), &callee.parts[..], arguments) {
            (name, _, [left, right]) | (name, [left], [right]) if among(name, COMPARISONS) => equal(left, right),
            ("includes" | "contains" | "has", [list], [subject]) => members(subject, list),
            ("matches!", _, [subject, pattern]) => equal(subject, pattern),
            _ => None,
        },
        _ => None,
    };
    found.filter(|ways| !ways.is_empty()).unwrap_or_else(|| vec![Pins::default()])
}

fn members(subject: &Code, list: &Code) -> Option<Vec<Pins>> {
    let is_plain = list.kind == Kind::List && list.parts.iter().all(|member| member.kind != Kind::Pair);
    is_plain.then(|| each(subject, &list.parts))
}

fn labels(subject: &Code, label: &Code) -> Vec<Pins> {
    let is_choice = among(&label.text, "or_pattern union_pattern switch_label") && label.kind == Kind::Other;
    match &label.parts[..] {
        [inner] if label.kind == Kind::Other && label.text == "case_pattern" => labels(subject, inner),
        choices if is_choice => choices.iter().flat_map(|choice| labels(subject, choice)).collect(),
        _ => each(subject, std::slice::from_ref(label)),
    }
}

fn each(subject: &Code, choices: &[Code]) -> Vec<Pins> {
    choices.iter().filter_map(|choice| constant(choice)).map(|values| Pins { subject: subject.id, values }).collect()
}

/// The constants that a branch returns, assigns or ends in.
fn answers_of(body: &Code, resolve: &dyn Fn(&Code) -> Code) -> Vec<Value> {
    let given = body.statements().iter().filter(|statement| matches!(statement.kind, Kind::Return | Kind::Assign));
    let last = body.statements().last().filter(|last| !matches!(last.kind, Kind::If | Kind::Switch));
    let results = given.filter_map(|statement| statement.parts.last()).chain(last.into_iter().flat_map(tails));
    let mut answers: Vec<_> = results.filter_map(|result| constant(&resolve(result))).collect();
    // Go returns its answer together with no error.
    for answer in answers.iter_mut().filter(|answer| answer.len() > 1) {
        answer.pop_if(|last| last == "null");
    }
    answers
}

/// The tables in `code` that are used for looking up, each with its name if it has one.
fn tables<'a>(code: &'a Code, product: &Product) -> Vec<(&'a str, Vec<Case>)> {
    let mut names = BTreeMap::new();
    for (name, value) in assignments(code) {
        names.extend(value.all().take(MOST_CASES).map(|part| (part.id, name)));
    }
    let mut tables = Vec::new();
    let mut filled: BTreeMap<&str, Vec<Case>> = BTreeMap::new();
    for part in code.all() {
        let rows = match (part.kind, part.last_name(), part.arguments()) {
            (Kind::List, ..) => part.parts.iter().map(|it| row(it)).collect(),
            (Kind::Call, "ofEntries", entries) => entries.iter().map(|it| row(it)).collect(),
            (Kind::Call, "of", cells) if part.links()[0].name.ends_with("Map") => {
                cells.chunks(2).map(cells_row).collect()
            }
            (Kind::Call, "put" | "insert" | "set", cells @ [_, _]) => {
                filled.entry(part.links()[0].name).or_default().extend(cells_row(cells));
                None
            }
            _ => None,
        };
        tables.extend(rows.map(|rows: Vec<Case>| (names.get(&part.id).copied().unwrap_or_default(), rows)));
    }
    tables.extend(filled);
    tables.retain(|(name, rows)| (1..=MOST_CASES).contains(&rows.len()) && !drives_a_loop(name, product));
    tables
}

fn row(code: &Node) -> Option<Case> {
    match (code.kind, &code.parts[..]) {
        (Kind::Pair, [answer, key]) => cells_row(&[key.clone(), answer.clone()]),
        (Kind::Pair, [answer]) => {
            Some(Case { is_row: true, ..Case::new(vec![code.text.clone()], vec![constant(answer)?], code.lines) })
        }
        (Kind::List, cells) => cells_row(cells),
        (Kind::Call, [_, cells @ ..]) if code.last_name() == "entry" => cells_row(cells),
        _ => None,
    }
}

/// The last cell is the answer.
fn cells_row(cells: &[Code]) -> Option<Case> {
    let (answer, [first, ..]) = cells.split_last()? else { return None };
    let input: Option<Vec<_>> = cells[..cells.len() - 1].iter().map(|cell| constant(cell)).collect();
    Some(Case { is_row: true, ..Case::new(input?.concat(), vec![constant(answer)?], (first.lines.0, answer.lines.1)) })
}

/// A loop that computes with each row, as for Roman numerals, is an algorithm. One that looks for an equal row is not.
fn drives_a_loop(name: &str, product: &Product) -> bool {
    let computes = |part: &Node| {
        let goes_over_it = match part.kind {
            Kind::Each => part.parts[1].names().any(|it| it == name),
            Kind::Call => among(part.last_name(), "reduce fold forEach") && part.parts[0].names().any(|it| it == name),
            _ => false,
        };
        let seeks =
            |it: &Node| (it.kind == Kind::Binary && among(&it.text, "== ===")) || among(it.last_name(), COMPARISONS);
        goes_over_it && !part.all().any(seeks)
    };
    product.users_of(name).take(MOST_CASES).any(|unit| unit.code.all().any(computes))
}
