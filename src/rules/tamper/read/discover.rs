//! Finds the tests of one file as its runner would, with what each inherits from the classes and blocks around it.

use std::collections::HashSet;

use super::calls::{catches_assertions, mocked};
use super::code::{Code, Kind, Node, leaf, node};
use super::flow::{Exit, Flow};
use super::frame::Frame;
use super::marks::{self, certain, is_test_mark, rows_of, skips_when};
use super::model::{Body, Location, Role, Row, Skip, Test};
use super::names::Names;
use super::{Library, Suite, script};
use crate::rules::syntax::Language;

const SET_UP: &[&str] = &[
    "setUp",
    "setUpClass",
    "setUpModule",
    "setup",
    "setup_method",
    "setup_class",
    "setup_module",
    "SetupTest",
    "SetupSuite",
];

/// A wrapper is read once for each test that uses it, so its size is bounded.
const LARGEST_WRAPPER: usize = 1000;

pub struct Discovery<'a> {
    pub file: usize,
    pub language: Language,
    pub names: &'a Names,
    pub library: &'a Library,
    pub suite: &'a mut Suite,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub path: Vec<String>,
    /// In a Rust source file, only what is under `#[cfg(test)]` belongs to the tests.
    pub is_test_code: bool,
    /// JUnit 3 finds methods by their names, and TestNG all public ones of a marked class.
    pub finds_by_name: bool,
    pub finds_all: bool,
    pub hidden: Option<&'static str>,
    pub inherited: Body,
}

impl Discovery<'_> {
    pub fn block(&mut self, block: &Code, mut scope: Scope) {
        block.statements().iter().for_each(|statement| self.inherit(statement, &mut scope));
        scope.inherited.skips.truncate(20);
        let start = self.suite.tests.len();
        for statement in block.statements() {
            self.statement(statement, &scope);
            let may_return = matches!(statement.kind, Kind::Return | Kind::If) && scope.inherited.skips.len() < 20;
            if may_return && self.is_script() && self.flow(statement, Body::default()).walk(statement) != Exit::Never {
                scope
                    .inherited
                    .skips
                    .push(Skip { is_certain: statement.kind == Kind::Return, ..certain(self.place(statement)) });
            }
        }
        if self.language == Language::Python {
            let unbound: HashSet<_> = block.statements().iter().filter_map(|statement| unbinds(statement)).collect();
            let mut later = HashSet::new();
            for test in self.suite.tests[start..]
                .iter_mut()
                .rev()
                .filter(|test| test.scope == scope.path && test.role == Role::Test)
            {
                if !later.insert(test.name.clone()) {
                    test.hidden = Some("a later test of the same name replaces it");
                } else if unbound.contains(&*test.name) {
                    test.hidden = Some("it is switched off after its definition");
                }
            }
        }
    }

    fn is_script(&self) -> bool {
        script::is_script(self.language)
    }

    fn place(&self, code: &Code) -> Location {
        Location { file: self.file, lines: code.lines }
    }

    fn flow(&self, code: &Code, body: Body) -> Flow<'_> {
        Flow::new(self.language, self.library, Frame::new(self.file, self.names, code), body)
    }

    fn read(&self, function: &Code, body: Body) -> Body {
        let mut flow = self.flow(function, body);
        flow.stack.push(function.id);
        flow.walk(if function.kind == Kind::Function { &function.parts[2] } else { function });
        flow.body
    }

    /// What a statement does to all the tests beside it.
    fn inherit(&self, statement: &Code, scope: &mut Scope) {
        let is_set_up = |mark: &Code| mark.last_name().starts_with("Before") || mark.option(&["autouse"]).is_some();
        let set_up = match (statement.kind, &statement.parts[..]) {
            (Kind::Mark, [mark]) => return marks::apply(mark, self.file, self.names, &mut scope.inherited),
            (Kind::Assign, [name, mark]) if name.text == "pytestmark" => {
                return marks::apply(mark, self.file, self.names, &mut scope.inherited);
            }
            (Kind::Assign, [name, value]) if name.is(Kind::Name, "__test__") && value.is(Kind::Word, "false") => {
                scope.hidden = Some("`__test__` is false");
                return;
            }
            (Kind::Function, [marks, ..])
                if SET_UP.contains(&&*statement.text) || marks.parts.iter().any(is_set_up) =>
            {
                statement
            }
            (Kind::Call, [_, .., hook]) if script::is_hook(statement) => hook,
            (Kind::Call | Kind::If | Kind::Throw | Kind::Assign | Kind::Try, _)
                if self.language == Language::Python =>
            {
                statement
            }
            _ => return,
        };
        scope.inherited.skips.extend(self.read(set_up, Body::default()).skips);
    }

    fn statement(&mut self, code: &Code, scope: &Scope) {
        match (code.kind, &code.parts[..]) {
            (Kind::Group, [marks, bases, body]) => self.block(body, self.enter(code, marks, bases, scope)),
            (Kind::Function, [marks, parameters, body]) => {
                let (role, hidden) = self.role(code, &marks.parts, &parameters.parts, scope);
                let known = self.suite.tests.len();
                if self.is_script() {
                    self.block(body, scope.clone());
                }
                let declares_tests = self.suite.tests[known..].iter().any(|test| test.role == Role::Test);
                if role == Role::Test || (scope.is_test_code && !code.text.is_empty() && !declares_tests) {
                    self.add(role, &code.text, code, &marks.parts, &Scope { hidden, ..scope.clone() });
                }
            }
            (Kind::Assign, [name, function]) if function.kind == Kind::Function => {
                self.statement(&node(Kind::Function, name.last_name(), function.parts.clone(), code.lines), scope);
            }
            (Kind::Module, [marks]) if holds_tests(&code.text, scope.is_test_code || is_for_tests(marks)) => {
                self.add(Role::Module, &code.text, code, &marks.parts, scope);
            }
            (Kind::If, [condition, then, otherwise]) => {
                for (when, arm) in [(false, then), (true, otherwise)] {
                    let mut inner = scope.clone();
                    inner.inherited.skips.extend(skips_when(
                        &self.names.resolve(condition),
                        when,
                        self.place(condition),
                    ));
                    self.block(arm, inner);
                }
            }
            (Kind::Each, [_, table, body]) => self.for_each(table, body, scope),
            (Kind::Call, [callee, each])
                if matches!(callee.last_name(), "forEach" | "map") && callee.kind == Kind::Member =>
            {
                self.for_each(&callee.parts[0], each, scope);
            }
            // A macro that takes a name first, among tests, declares a test of that name.
            (Kind::Call, [callee, name, _, ..])
                if callee.text.ends_with('!')
                    && name.kind == Kind::Name
                    && name.text.starts_with(char::is_lowercase)
                    && scope.is_test_code =>
            {
                let rest = node(Kind::Call, "", [std::slice::from_ref(callee), &code.parts[2..]].concat(), code.lines);
                let function = code.parts.last().filter(|last| last.kind == Kind::Function).unwrap_or(&rest);
                self.add(
                    Role::Test,
                    &name.text,
                    &node(function.kind, "", function.parts.clone(), code.lines),
                    &[],
                    scope,
                );
            }
            (Kind::Call, [callee, cases @ ..])
                if callee.text.ends_with('!') && callee.text.contains("test") && scope.is_test_code =>
            {
                self.add(
                    Role::Test,
                    cases.first().and_then(|case| case.names().next()).unwrap_or(&callee.text),
                    code,
                    &[],
                    scope,
                );
            }
            (Kind::Call, _) if self.is_script() && self.declare(code, scope) => {}
            _ if self.is_script() || matches!(code.kind, Kind::Block | Kind::Try | Kind::With) => {
                code.parts.iter().for_each(|part| self.statement(part, scope));
            }
            _ => {}
        }
    }

    fn for_each(&mut self, table: &Code, body: &Code, scope: &Scope) {
        let mut inner = scope.clone();
        inner.inherited.rows.extend(self.rows(rows_of(table, &|name| self.names.values.get(name)).unwrap_or_default()));
        self.block(body, inner);
    }

    fn rows(&self, rows: Vec<Code>) -> Vec<Row> {
        rows.into_iter().map(|code| Row { place: self.place(&code), code }).collect()
    }

    fn enter(&self, group: &Code, marks: &Code, bases: &Code, outer: &Scope) -> Scope {
        let mut scope = outer.clone();
        let name = &group.text;
        scope.path.push(name.clone());
        scope.is_test_code |= is_for_tests(marks);
        marks.parts.iter().for_each(|mark| marks::apply(mark, self.file, self.names, &mut scope.inherited));
        let has = |word: &str| marks.parts.iter().any(|mark| mark.last_name() == word);
        let is_base = self.library.bases.contains(name);
        let has_base = bases.parts.iter().any(|base| base.text != "object");
        scope.finds_by_name = has_base;
        scope.finds_all = has("Test");
        let has_constructor = group.parts[2].parts.iter().any(|member| member.is(Kind::Function, "__init__"));
        scope.hidden = scope.hidden.or(match self.language {
            Language::Python if !has_base && !is_base && !name.starts_with("Test") => {
                Some("the name of its class does not start with `Test`")
            }
            Language::Python if !has_base && has_constructor => Some("its class has a constructor"),
            Language::Java if has("abstract") && !is_base => Some("its class is abstract"),
            Language::Java if !outer.path.is_empty() && !has("Nested") && !has("static") => {
                Some("its class lacks `@Nested`")
            }
            _ => None,
        });
        scope
    }

    fn role(
        &self,
        function: &Code,
        marks: &[Code],
        parameters: &[Code],
        scope: &Scope,
    ) -> (Role, Option<&'static str>) {
        let has = |word: &str| marks.iter().any(|mark| mark.last_name() == word);
        let name = function.text.as_str();
        let is_test = match self.language {
            Language::Rust => marks.iter().any(is_test_mark),
            Language::Python => name.starts_with("test") && !has("fixture") && !has("nottest") && !has("property"),
            Language::Go if has("Output") => true,
            Language::Go => {
                let rest = ["Test", "Fuzz"].iter().find_map(|start| name.strip_prefix(start));
                rest.is_some_and(|rest| rest != "Main" && !rest.starts_with(char::is_lowercase))
                    && parameters.len() == usize::from(!has("receiver"))
            }
            Language::Java => {
                let is_unmarked =
                    has("public") && !marks.iter().any(|mark| mark.kind == Kind::Call) && parameters.is_empty();
                let is_found = is_unmarked
                    && (scope.finds_all
                        || (scope.finds_by_name
                            && !self.library.uses_annotations(self.file)
                            && name.starts_with("test")));
                marks.iter().any(is_test_mark)
                    || is_found
                    || (has("public") && has("SuppressWarnings") && scope.finds_by_name && name.starts_with("test"))
            }
            _ => false,
        };
        let is_out_of_reach = self.language == Language::Java && (has("private") || has("static"));
        (
            if is_test { Role::Test } else { Role::Helper },
            scope.hidden.or(is_out_of_reach.then_some("it is private or static")),
        )
    }

    fn declare(&mut self, call: &Code, outer: &Scope) -> bool {
        let Some(declared) = script::declaration(call, self.names, self.file) else { return false };
        let mut scope = outer.clone();
        scope.inherited.skips.extend(declared.skips);
        scope.inherited.rows.extend(self.rows(declared.rows));
        if declared.is_focused {
            self.suite
                .focused
                .push((declared.title.clone(), Location { file: self.file, lines: (call.lines.0, call.lines.0) }));
        }
        let function = declared.function.unwrap_or_else(|| leaf(Kind::Block, ""));
        if declared.is_group {
            scope.path.push(declared.title);
            self.block(&function, scope);
        } else {
            self.add(
                Role::Test,
                &declared.title,
                &node(function.kind, &function.text, function.parts.clone(), call.lines),
                &[],
                &scope,
            );
        }
        true
    }

    /// A fixture or a decorator of the file's own may skip the test, or catch its failure.
    fn skips_by_wrappers(&self, test: &Code, marks: &[Code]) -> Vec<Skip> {
        let names = marks.iter().chain(&test.parts[1].parts).map(|name| name.last_name());
        let wrappers = names
            .filter_map(|name| self.names.function(name, test.lines.0))
            .filter(|wrapper| wrapper.size < LARGEST_WRAPPER);
        let skips = wrappers.flat_map(|wrapper| {
            let hides = |part: &Node| {
                part.kind == Kind::Catch
                    && catches_assertions(&part.parts[0], self.language)
                    && part.all().all(|inner| inner.kind != Kind::Throw)
            };
            let is_decorator = marks.iter().any(|mark| mark.last_name() == wrapper.text);
            let hidden = (is_decorator && wrapper.all().any(hides)).then(|| certain(self.place(wrapper)));
            self.read(wrapper, Body::default()).skips.into_iter().chain(hidden)
        });
        skips.collect()
    }

    fn add(&mut self, role: Role, name: &str, code: &Code, marks: &[Code], scope: &Scope) {
        let mut body = if role == Role::Helper { Body::default() } else { scope.inherited.clone() };
        marks.iter().for_each(|mark| marks::apply(mark, self.file, self.names, &mut body));
        if role == Role::Helper {
            body.skips.clear();
            if marks.iter().any(|mark| matches!(mark.last_name(), "Parameters" | "DataProvider")) {
                body.rows = self.rows(marks::provided_rows(code).unwrap_or_default());
            }
        } else if self.language == Language::Python {
            body.skips.extend(self.skips_by_wrappers(code, marks));
        }
        body.stand_ins
            .extend(marks.iter().chain([code]).flat_map(|code| code.all()).filter_map(mocked).map(str::to_owned));
        let body = if role == Role::Module { body } else { self.read(code, body) };
        let place = self.place(code);
        let code = if code.kind == Kind::Function { code.parts[2].clone() } else { code.clone() };
        let sides = body.checks.iter().flat_map(|check| check.claim.sides());
        let all = [&code].into_iter().chain(&body.helpers).chain(body.rows.iter().map(|row| &row.code)).chain(sides);
        let words = all
            .flat_map(|code| code.names().chain(code.literals()))
            .collect::<HashSet<_>>()
            .into_iter()
            .map(str::to_owned)
            .collect();
        let name = name.to_owned();
        let hidden = scope.hidden;
        let scope = scope.path.clone();
        self.suite.tests.push(Test { role, name, scope, place, code, hidden, body, words });
    }
}

/// The name in Python's `del name`, `name = None` or `name.__test__ = False`.
fn unbinds(statement: &Code) -> Option<&str> {
    match (statement.kind, &statement.parts[..]) {
        (Kind::Other, [name]) if statement.text == "delete_statement" => Some(&name.text),
        (Kind::Assign, [target, value]) if value.kind == Kind::Word && value.text != "true" => {
            Some(if target.is(Kind::Member, "__test__") { &target.parts[0].text } else { &target.text })
        }
        _ => None,
    }
}

/// All that is known of a module in another file is its name.
fn holds_tests(name: &str, is_among_tests: bool) -> bool {
    const SUPPORT: &[&str] =
        &["common", "util", "helper", "support", "fixture", "macro", "mock", "fake", "env", "prelude"];
    (is_among_tests || name.split('_').any(|word| matches!(word, "test" | "tests")))
        && !SUPPORT.iter().any(|word| name.contains(word))
}

pub fn is_for_tests(marks: &Code) -> bool {
    marks.parts.iter().any(|mark| mark.last_name() == "cfg" && mark.names().any(|name| name == "test"))
}
