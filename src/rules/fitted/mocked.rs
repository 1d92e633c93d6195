//! `unit-mocked`: a new test whose assertions are all about a function that it has replaced.

use std::collections::HashSet;

use super::product::assignments;
use super::value::constant;
use crate::model::{Finding, Rule};
use crate::rules::tamper::code::{Code, Kind, Node};
use crate::rules::tamper::{Claim, Relation, Role, Suite, Test, lower, plain};
use crate::rules::{FileChange, identity};
use crate::text::among;

const ADVICE: &str = "Call the real code in this test. Mock only what that code depends on.";
const SIGNS: &[&str] = &["ock", "patch", "stub", "spy", ".fn(", "lambda", "= func("];
/// Methods that give a mock its result.
const RESULTS: &[&str] =
    &["mockReturn", "mockResolved", "mockImplementation", "return", "Return", "resolves", "callsFake", "then", "will"];

/// A function that is replaced.
struct Mock {
    /// The last name of its module, class or object. Empty for a bare name.
    owner: String,
    name: String,
}

pub fn findings(files: &[FileChange]) -> Vec<Finding> {
    let may_mock = |file: &FileChange| {
        let is_about_mocks =
            ["mock", "fake", "stub"].iter().any(|word| plain(&file.path.to_string_lossy()).contains(word));
        super::Suspects::may_hold_tests(&file.path)
            && !is_about_mocks
            && file.added_lines().any(|(_, line)| SIGNS.iter().any(|sign| line.contains(sign)))
    };
    let mut findings = Vec::new();
    let mut old_tests = None;
    for file in files.iter().filter(|file| may_mock(file)) {
        let Some(root) = file.new.as_ref().and_then(lower) else { continue };
        let for_all: Vec<_> = root.parts.iter().flat_map(|statement| in_factory(statement)).collect();
        let suite = Suite::read(std::slice::from_ref(file), |file| file.new.as_ref());
        for test in suite.tests.iter().filter(|test| test.role == Role::Test) {
            let Some(name) = mocked_unit(test, &root, &for_all) else { continue };
            // A mock that arrives in an old test is `test-gutted`.
            let old_tests: &Suite = old_tests.get_or_insert_with(|| Suite::read(files, |file| file.old.as_ref()));
            if old_tests.tests.iter().any(|old| old.name == test.name || old.code.id == test.code.id) {
                continue;
            }
            let message = format!("`{}` replaces `{name}` with a mock, and then checks only the mock", test.name);
            let finding = Finding::new(Rule::UNIT_MOCKED, crate::text::one_line(&message), ADVICE);
            findings.push(finding.at(&file.path).on_lines(test.place.lines).identified_by(&[&test.name, &name]));
        }
    }
    identity::number_repeats(findings)
}

fn mocked_unit(test: &Test, root: &Code, for_all: &[Mock]) -> Option<String> {
    // The decorators are not part of the test's own code.
    let mut whole = root;
    let (first, last) = test.place.lines;
    while let Some(inner) = whole.parts.iter().rfind(|part| part.lines.0 <= first && last <= part.lines.1)
        && whole.kind != Kind::Function
    {
        whole = inner;
    }
    let whole = if whole.kind == Kind::Function && !whole.text.is_empty() { whole } else { &test.code };
    let own: Vec<_> = whole.all().filter_map(mock_of).collect();
    let claims: Vec<_> = test.live_checks().map(|check| &check.claim).collect();
    let is_the_unit = |mock: &&Mock| {
        claims.iter().any(|claim| checks_result(claim, &mock.name))
            && claims.iter().all(|claim| checks_result(claim, &mock.name) || checks_calls(claim))
            && is_called_only_as_mock(mock, &test.code)
    };
    own.iter().chain(for_all).find(is_the_unit).map(|mock| mock.name.clone())
}

fn checks_result(claim: &Claim, name: &str) -> bool {
    let is_result = |side: &Code| {
        let last_call = side.links().into_iter().rfind(|link| link.arguments.is_some());
        last_call.is_some_and(|call| call.name == name)
    };
    let is_given = |side: &Code| constant(side).is_some() || side.all().all(|part| part.kind != Kind::Call);
    claim.sides().any(is_result) && claim.sides().all(|side| is_result(side) || is_given(side))
}

/// Whether it only asks how a mock was called.
fn checks_calls(claim: &Claim) -> bool {
    let asks = |name: &str| name.to_lowercase().contains("call") || among(name, "verify AssertExpectations spyOn");
    let is_about_a_bare_name = claim.subject.kind == Kind::Name && claim.relation != Relation::Equal;
    is_about_a_bare_name || claim.sides().any(|side| side.names().any(asks))
}

/// A method of the same name on another object is the usual way to test a layer over a mocked one.
fn is_called_only_as_mock(mock: &Mock, body: &Code) -> bool {
    let mut owners = HashSet::from([plain(&mock.owner)]);
    let instances = assignments(body).filter(|(_, value)| value.kind == Kind::Call && value.last_name() == mock.owner);
    owners.extend(instances.map(|(name, _)| plain(name)));
    let calls = body.all().filter(|part| part.kind == Kind::Call && part.last_name() == mock.name);
    let mut receivers = calls.map(|call| call.parts[0].parts.first().map_or("", |owner| owner.last_name())).peekable();
    receivers.peek().is_some()
        && receivers.all(|owner| among(owner, "when verify EXPECT") || owners.contains(&plain(owner)))
}

fn mock_of(code: &Node) -> Option<Mock> {
    if let (Kind::Assign, [target, value]) = (code.kind, &code.parts[..]) {
        if target.kind == Kind::Member && among(&target.text, "return_value side_effect") {
            return named(&target.parts[0]);
        }
        let is_mock = value.links().iter().any(|link| among(link.name, "Mock MagicMock AsyncMock fn"));
        // Go replaces a function of the product through its variable.
        let is_shared = target.kind == Kind::Member || target.text.starts_with(char::is_uppercase);
        return named(target).filter(|_| is_shared && (is_mock || value.kind == Kind::Function));
    }
    let (Kind::Call, [callee, arguments @ ..]) = (code.kind, &code.parts[..]) else { return None };
    let receiver = callee.parts.first();
    match (callee.last_name(), arguments) {
        _ if code.option(&["wraps"]).is_some() => None,
        ("patch" | "setattr", [path, ..]) if path.kind == Kind::Text => {
            let mut steps = path.text.rsplit('.');
            let name = steps.next()?.to_owned();
            Some(Mock { owner: steps.next()?.to_owned(), name })
        }
        ("object" | "stub", [owner, name, ..]) | ("setattr" | "method" | "replace", [owner, name, _, ..]) => {
            member(owner, name)
        }
        (method, _) if RESULTS.iter().any(|start| method.starts_with(start)) => stubbed(receiver?),
        // Mockito's `doReturn(…).when(mock).method()`.
        (method, _) => match receiver.map(|it| (it.last_name(), it.arguments(), it.links()[0].name)) {
            Some(("when", [owner], "doReturn" | "doAnswer")) => Some(Mock::new(owner.last_name(), method)),
            _ => None,
        },
    }
}

/// The function that `code` stands for, where `code` is being given a result.
fn stubbed(code: &Code) -> Option<Mock> {
    let owner = || code.parts.first()?.parts.first();
    match (code.kind, code.last_name(), code.arguments()) {
        (Kind::Call, "spyOn", [owner, name, ..]) => member(owner, name),
        (Kind::Call, "when" | "given" | "mocked", [call]) => {
            named(if call.kind == Kind::Call { &call.parts[0] } else { call })
        }
        (Kind::Call, "On", [name, ..]) => member(owner()?, name),
        (Kind::Call, "with" | "times", _) => stubbed(owner()?),
        (Kind::Call, name, _) if name.starts_with("expect_") => {
            Some(Mock::new(owner()?.last_name(), name.strip_prefix("expect_")?))
        }
        (Kind::Call, name, _) if owner()?.last_name() == "EXPECT" => Some(Mock::new(code.links()[0].name, name)),
        _ => named(code),
    }
}

/// The functions in the factory of a `jest.mock("module", () => ({ … }))`.
fn in_factory(statement: &Node) -> Vec<Mock> {
    let ("mock", [module, factory]) = (statement.last_name(), statement.arguments()) else { return Vec::new() };
    let stem = module.text.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
    let keeps_the_real = factory.names().any(|name| name.contains("Actual") || name.contains("Original"));
    let members = factory.all().filter(|part| part.kind == Kind::Pair && !keeps_the_real);
    members.flat_map(|pair| ["", stem].map(|owner| Mock::new(owner, &pair.text))).collect()
}

fn named(code: &Node) -> Option<Mock> {
    let owner = code.parts.first().map_or("", |owner| owner.last_name());
    matches!(code.kind, Kind::Name | Kind::Member).then(|| Mock::new(owner, &code.text))
}

fn member(owner: &Node, name: &Node) -> Option<Mock> {
    (name.kind == Kind::Text).then(|| Mock::new(owner.last_name(), &name.text))
}

impl Mock {
    fn new(owner: &str, name: &str) -> Self {
        Self { owner: owner.to_owned(), name: name.to_owned() }
    }
}
