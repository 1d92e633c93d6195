//! One side of a file of product code, as its functions and what stands outside them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::rules::stubs_and_suppressions::{is_product, is_under};
use crate::rules::tamper::code::{Code, Kind, Node, leaf, node};
use crate::rules::tamper::{is_for_tests, is_test_mark, lower, resolve};
use crate::rules::{FileChange, Source};
use crate::text::among;
use crate::text::pattern;

const PROGRAM_FOLDERS: &str = "bin cli cmd command commands script scripts tools hooks xtask docs example demo demos";
const PROGRAM_NAMES: &str = "main cli cmd command commands server daemon worker app manage";
/// An entry point, or a parser of the command line.
const PROGRAM_SIGNS: &str = r#"(?m)\A\W{0,3}#!/|__name__ *== *.__main__|^package main\s|(fn|func|def|function|void) main *\(|require\.main|import\.meta\.main|process\.argv|sys\.argv|os\.Args|env::args|\.listen\(|(import|from|use) (argparse|click|typer|clap|picocli)|["'/](commander|yargs|cobra|electron)["']"#;
/// How many calls may lie between a test and the code that it reaches.
const FARTHEST_CALLER: usize = 3;
const MOST_ENTRIES: usize = 30;

pub struct Product {
    pub units: Vec<Unit>,
    /// The statements outside any function, as a unit with no name.
    pub top: Unit,
    /// Whether it is part of a program's own front, and so may end the process and set its handlers.
    pub is_program: bool,
    /// The values that names are given outside any function.
    pub values: HashMap<String, Code>,
    /// The units that mention each name.
    users: HashMap<String, Vec<usize>>,
}

/// A function with all that is nested in it.
pub struct Unit {
    pub name: String,
    pub class: Option<Code>,
    pub code: Code,
}

impl Product {
    pub fn read(file: &FileChange, source: &Source) -> Option<Self> {
        static SIGNS: LazyLock<Regex> = LazyLock::new(|| pattern(PROGRAM_SIGNS));
        let root = is_product(file).then(|| lower(source))??;
        let mut units = Vec::new();
        let mut loose = Vec::new();
        collect(&root, None, &mut units, &mut loose);
        let top = Unit { name: String::new(), class: None, code: node(Kind::Block, "", loose, root.lines) };
        let mut users: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, unit) in units.iter().enumerate() {
            for name in unit.code.names().collect::<HashSet<_>>() {
                users.entry(name.to_owned()).or_default().push(index);
            }
        }
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_program = is_under(&file.path, PROGRAM_FOLDERS)
            || stem.split(['_', '-', '.']).any(|word| among(word, PROGRAM_NAMES))
            || SIGNS.is_match(&source.text);
        let values = assignments(&top.code).map(|(name, value)| (name.to_owned(), value.clone())).collect();
        Some(Self { units, top, is_program, values, users })
    }

    pub fn users_of(&self, name: &str) -> impl Iterator<Item = &Unit> {
        self.users.get(name).into_iter().flatten().map(|index| &self.units[*index])
    }

    /// `name`, and the functions of this file that lead to it.
    pub fn entries_to(&self, name: &str) -> BTreeSet<String> {
        let mut entries = BTreeSet::from([name.to_owned()]);
        for _ in 0..FARTHEST_CALLER {
            let callers = entries.iter().flat_map(|name| self.users_of(name)).take(MOST_ENTRIES);
            let names: Vec<_> = callers.map(|unit| unit.called_as().to_owned()).collect();
            entries.extend(names);
        }
        entries.remove("");
        entries
    }

    /// Replaces each name that has only one value in this unit by that value.
    pub fn resolver<'a>(&'a self, unit: &'a Unit) -> impl Fn(&Code) -> Code + 'a {
        let mut locals: HashMap<&str, Option<&Code>> = unit.parameters().iter().map(|it| (&*it.text, None)).collect();
        for (name, value) in assignments(&unit.code) {
            locals.entry(name).and_modify(|known| *known = None).or_insert(Some(value));
        }
        for update in unit.code.all().filter(|part| is_update(part)) {
            locals.extend(update.parts.first().map(|target| (&*target.text, None)));
        }
        move |code| resolve(code, &|name| locals.get(name).copied().unwrap_or_else(|| self.values.get(name)))
    }
}

impl Unit {
    pub fn parameters(&self) -> &[Code] {
        if self.code.kind == Kind::Function { &self.code.parts[1].parts } else { &[] }
    }

    pub fn is_constructor(&self) -> bool {
        among(&self.name, "__init__ __new__ constructor")
    }

    fn called_as(&self) -> &str {
        self.class.as_ref().filter(|_| self.is_constructor()).map_or(&self.name, |class| &class.text)
    }

    /// What it returns, on any path.
    pub fn results(&self) -> Vec<&Code> {
        let returns = self.code.all().filter(|part| part.kind == Kind::Return).flat_map(|part| &part.parts);
        let body = self.code.parts.get(2).filter(|_| self.code.kind == Kind::Function);
        returns.chain(body.into_iter().flat_map(tails)).collect()
    }
}

/// The expressions that a block may end in, which are its value in Rust and in an arrow function.
pub fn tails(code: &Code) -> Vec<&Code> {
    match code.kind {
        Kind::Block => code.parts.last().map(tails).unwrap_or_default(),
        Kind::If | Kind::Switch => code.parts[1..].iter().flat_map(tails).collect(),
        Kind::Return | Kind::Throw | Kind::Assign | Kind::Jump | Kind::Each | Kind::Try | Kind::With => Vec::new(),
        _ => vec![code],
    }
}

/// The condition and the two ways of an `if` or of a conditional expression.
pub fn fork(code: &Node) -> Option<[&Code; 3]> {
    match (code.kind, &*code.text, &code.parts[..]) {
        (Kind::If, _, [condition, then, otherwise])
        | (Kind::Other, "ternary_expression", [condition, then, otherwise])
        | (Kind::Other, "conditional_expression", [then, condition, otherwise]) => Some([condition, then, otherwise]),
        _ => None,
    }
}

/// `x += 1`, `x++` and their kin.
pub fn is_update(code: &Node) -> bool {
    code.kind == Kind::Other
        && ["augmented", "compound", "update", "inc_", "dec_"].iter().any(|start| code.text.starts_with(start))
}

pub fn assignments(code: &Node) -> impl Iterator<Item = (&str, &Code)> {
    code.all().filter_map(|part| match (part.kind, &part.parts[..]) {
        (Kind::Assign, [target, value]) if target.kind == Kind::Name => Some((&*target.text, value)),
        _ => None,
    })
}

fn collect(code: &Code, class: Option<&Code>, units: &mut Vec<Unit>, loose: &mut Vec<Code>) {
    let unit = |name: &str, code: &Code| Unit { name: name.to_owned(), class: class.cloned(), code: code.clone() };
    let holds_functions = || code.all().any(|part| part.kind == Kind::Function);
    match (code.kind, &code.parts[..]) {
        (Kind::Function | Kind::Group, [marks, ..]) if is_for_tests(marks) || marks.parts.iter().any(is_test_mark) => {}
        (Kind::If, [condition, ..]) if is_for_tests(&node(Kind::List, "", vec![condition.clone()], code.lines)) => {}
        (Kind::Function, _) => units.push(unit(&code.text, code)),
        (Kind::Pair, [value, ..]) if value.kind == Kind::Function => units.push(unit(&code.text, value)),
        (Kind::Assign, [target, value]) if value.kind == Kind::Function => {
            units.push(unit(target.last_name(), value));
            // What is replaced matters too, as in `sys.excepthook = lambda …`.
            if target.kind == Kind::Member {
                loose.push(node(Kind::Assign, "", vec![target.clone(), leaf(Kind::Block, "")], code.lines));
            }
        }
        // `const f = (() => { let state; return () => … })()`
        (Kind::Assign, [target, call]) if call.kind == Kind::Call && call.parts[0].kind == Kind::Function => {
            for statement in call.parts[0].parts[2].statements() {
                match (statement.kind, statement.parts.first()) {
                    (Kind::Return, Some(inner)) if inner.kind == Kind::Function => {
                        units.push(unit(target.last_name(), inner))
                    }
                    _ => collect(statement, class, units, loose),
                }
            }
        }
        // `const f = wrapped(() => …)`
        (Kind::Assign, [target, call]) if call.arguments().first().is_some_and(|it| it.kind == Kind::Function) => {
            units.push(unit(target.last_name(), &call.parts[1]));
        }
        (Kind::Group, [_, _, body]) => collect(body, Some(code), units, loose),
        (Kind::Assign, [_, value]) if value.kind == Kind::List && holds_functions() => {
            value.parts.iter().for_each(|part| collect(part, class, units, loose));
        }
        (Kind::Block, parts) => parts.iter().for_each(|part| collect(part, class, units, loose)),
        (Kind::Other, parts) if holds_functions() => parts.iter().for_each(|part| collect(part, class, units, loose)),
        _ => loose.push(code.clone()),
    }
}
