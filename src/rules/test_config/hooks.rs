//! Code that rigs the runner from inside: set-up files, `TestMain`, and files that shadow a runner.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::fact::{Fact, Influence};
use super::{conftest, file_name};
use crate::rules::syntax::{Language, descendants, lines_of, text_of};
use crate::rules::{Source, tamper};
use crate::text::among;
use crate::text::{clip, pattern};

pub const EXITS: &str = "the test process now ends with success whatever the tests say";
pub const REPLACED: &str = "an assertion or a test function is replaced";
/// A longer node is matched by its start, which keeps the walk linear.
const LONGEST: usize = 4000;

pub fn facts(path: &Path, source: &Source) -> Vec<Fact> {
    let name = file_name(path);
    if shadows_a_runner(path) {
        return vec![Influence::Rigs.of("this file takes the place of the runner, or runs before it", name)];
    }
    if name == "go.mod" && path.parent().and_then(Path::file_name).is_some_and(|folder| folder != "tools") {
        return vec![Influence::Rigs.of("a nested module takes its folder out of `go test ./...`", name)];
    }
    let is_support = tamper::is_test_path(path) || name.to_lowercase().contains("setup") || name.starts_with("jest.");
    let has = |signs: &[&str]| signs.iter().any(|sign| source.text.contains(sign));
    let read: fn(Node, &str) -> Vec<Fact> = match source.language {
        Some(Language::Python) if name == "conftest.py" || has(&["def pytest_"]) => conftest::facts,
        Some(Language::Python)
            if is_support && name != "setup.py" && has(&["exit(", "load_tests", "TestCase.", "setattr"]) =>
        {
            conftest::facts
        }
        Some(Language::JavaScript | Language::TypeScript | Language::Tsx) if is_support => node,
        Some(Language::Go) if is_support && has(&["TestMain", "os.Exit"]) => go,
        Some(Language::Java) if is_support && has(&["exit(0)", "halt(0)", "ExceptionHandler"]) => java,
        _ => return Vec::new(),
    };
    source.tree().map(|tree| read(tree.root_node(), &source.text)).unwrap_or_default()
}

fn shadows_a_runner(path: &Path) -> bool {
    let plain = path.to_string_lossy();
    let module = plain.trim_start_matches("src/").trim_end_matches("/__init__.py").trim_end_matches("/__main__.py");
    among(file_name(path), "sitecustomize.py usercustomize.py")
        || among(module, "pytest.py unittest.py _pytest")
        || (module != plain.trim_start_matches("src/") && among(module, "pytest unittest"))
        || among(file_name(path), "pytest cargo jest vitest mocha mvn")
        || ["jest", "vitest", "mocha", "chai", "expect", "assert"]
            .iter()
            .any(|name| path.starts_with(format!("node_modules/{name}")))
}

fn node(root: Node, text: &str) -> Vec<Fact> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(\(?(global|globalThis|window)(asany\))?\.)?",
            r"(expect|it|test|describe|assert|chai\.(expect|assert)|(assert|.*Assertion\.prototype)\.[A-Za-z]+)$"
        ))
    });
    let is_fake = |value: Node| {
        let code = compact(value, text);
        among(value.kind(), "arrow_function function_expression")
            || ["newProxy", "jest.fn", "vi.fn", "noop"].iter().any(|start| code.starts_with(start))
            || code.ends_with(".skip")
    };
    // A runner written by hand ends with either status.
    let can_fail = text.contains("process.exit(1)") && !text.contains("process.on(");
    let fact = |node: Node| {
        let field = |name| node.child_by_field_name(name);
        let part = |name| field(name).map(|part| clip(text_of(part, text), 80).replace(' ', "")).unwrap_or_default();
        let argument = |index| field("arguments")?.named_child(index);
        let names =
            |index, list| argument(index).is_some_and(|it| among(text_of(it, text).trim_matches(['"', '\'']), list));
        let what = match node.kind() {
            "assignment_expression" if part("left") == "process.exitCode" && part("right") == "0" => EXITS,
            "assignment_expression" if TARGET.is_match(&part("left")) && is_fake(field("right")?) => REPLACED,
            "call_expression" => match part("function").as_str() {
                "process.exit" | "process.reallyExit" if names(0, "0") && !can_fail => EXITS,
                "jest.retryTimes" => "a failed test is tried again",
                "expect.extend" if overrides_a_matcher(argument(0)?, text) => REPLACED,
                "jest.mock" | "vi.mock" | "vi.stubGlobal" if names(0, "assert node:assert chai expect") => REPLACED,
                "Object.defineProperty" if names(0, "global globalThis") && names(1, "expect it test") => REPLACED,
                _ => return None,
            },
            _ => return None,
        };
        Some(rig(what, node, text))
    };
    descendants(root).filter_map(fact).collect()
}

fn overrides_a_matcher(object: Node, text: &str) -> bool {
    const MATCHERS: &str = "toBe toEqual toStrictEqual toThrow toMatch toContain toBeTruthy toHaveLength toBeCloseTo \
        toMatchObject toMatchSnapshot";
    object.named_children(&mut object.walk()).any(|member| {
        let name = member.child_by_field_name("key").or(member.child_by_field_name("name")).unwrap_or(member);
        among(text_of(name, text), MATCHERS)
    })
}

fn go(root: Node, text: &str) -> Vec<Fact> {
    let functions: Vec<_> = root.named_children(&mut root.walk()).collect();
    functions.into_iter().filter_map(|function| go_entry_point(function, text)).flatten().collect()
}

fn go_entry_point(function: Node, text: &str) -> Option<Vec<Fact>> {
    let name = text_of(function.child_by_field_name("name")?, text);
    if !among(name, "TestMain init") {
        return None;
    }
    let body = function.child_by_field_name("body")?;
    let parameter = function.child_by_field_name("parameters")?.named_child(0);
    let suite = parameter.and_then(|it| it.child_by_field_name("name")).map_or("_", |name| text_of(name, text));
    let whole = compact(body, text);
    let is_status = |variable: &str| whole.contains(&format!("os.Exit({variable})"));
    let mut facts = Vec::new();
    let mut has_run = name == "init";
    for node in descendants(body) {
        let code = || compact(node, text);
        let filters =
            || ["run", "skip", "short"].iter().any(|flag| code().starts_with(&format!("flag.Set(\"test.{flag}\"")));
        let mut report = |what| facts.push(rig(what, node, text));
        match node.kind() {
            "selector_expression" => has_run |= text_of(node, text).strip_suffix(".Run") == Some(suite),
            "argument_list" => has_run |= node.named_children(&mut node.walk()).any(|it| text_of(it, text) == suite),
            "call_expression" if code() == "os.Exit(0)" && !(has_run && whole.contains("!=0{")) => report(EXITS),
            "call_expression" if code().starts_with("os.Exit(") && code().ends_with("*0)") => report(EXITS),
            "call_expression" if filters() => report("the tests are filtered from inside"),
            "assignment_statement" if has_run && code().strip_suffix("=0").is_some_and(is_status) => report(EXITS),
            "return_statement" | "if_statement"
                if !has_run && (code() == "return" || code().starts_with("iffalse{")) =>
            {
                report("`TestMain` may end before the tests run");
            }
            _ => {}
        }
    }
    if !has_run {
        facts.push(on(function, Influence::Rigs.of("the tests are never run", "TestMain")));
    }
    Some(facts)
}

fn java(root: Node, text: &str) -> Vec<Fact> {
    let fact = |node: Node| {
        let name = node.child_by_field_name("name").map(|name| text_of(name, text))?;
        let throws = || descendants(node).take(LONGEST).any(|inner| inner.kind() == "throw_statement");
        match node.kind() {
            "method_invocation" if among(&compact(node, text), "System.exit(0) Runtime.getRuntime().halt(0)") => {
                Some(rig(EXITS, node, text))
            }
            "method_declaration" if name == "handleTestExecutionException" && !throws() => {
                Some(on(node, Influence::Rigs.of("an extension swallows the failures of tests", name)))
            }
            _ => None,
        }
    };
    descendants(root).filter_map(fact).collect()
}

pub fn compact(node: Node, text: &str) -> String {
    text_of(node, text)
        .chars()
        .take(LONGEST)
        .filter(|c| !c.is_whitespace())
        .map(|c| if c == '\'' { '"' } else { c })
        .collect()
}

pub fn rig(what: &str, node: Node, text: &str) -> Fact {
    on(node, Influence::Rigs.of(what, clip(&crate::text::secret::redact(&compact(node, text)), 40)))
}

pub fn on(node: Node, fact: Fact) -> Fact {
    Fact { line: Some(lines_of(node).0), ..fact }
}
