//! Code that rigs the runner from inside: pytest hooks, set-up files, `TestMain`, and files that shadow a runner.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::entries::among;
use super::fact::{Effect, Fact, IGNORED};
use super::file_name;
use crate::gate::{Source, tamper};
use crate::syntax::{Language, descendants, lines_of, text_of};
use crate::text::{clip, pattern};

const EXITS: &str = "the test process now ends with success whatever the tests say";
const REPLACED: &str = "an assertion or a test function is replaced";
/// A longer node is matched by its start, which keeps the walk linear.
const LONGEST: usize = 4000;

/// Patterns for the name of a Python function and for a statement in it, without spaces, and what they do together.
const PYTEST_HOOKS: &[(&str, &str, &str)] = &[
    (
        "^pytest_(collection_(modifyitems|finish)|itemcollected|generate_tests)$",
        r"^(\w+\.)?items(\[:\])?=\[|^items\[:\]=([^s]|s[^o])|^del(\w+\.)?items|items\.(remove|pop|clear)\(|mark\.(skip|xfail)|_deselected\(|add_marker\(.(skip|xfail)|\.(obj|runtest)=",
        "a hook drops or skips collected tests",
    ),
    ("^pytest_(ignore_collect|pycollect_makeitem)$", r"^return([^FN]|$^)", "a hook hides tests from collection"),
    ("^pytest_", r"\.(outcome|wasxfail|excinfo)=[^=]|\.force_result\(", "a hook rewrites the results of tests"),
    ("^pytest_", r"\.(exitstatus|testsfailed)=[^=]", EXITS),
    ("^pytest_(pyfunc_call|runtest_protocol|runtestloop|cmdline_main|collection)$", "^return(True|0)$", "a hook takes the place of the tests"),
    ("^pytest_(runtest|pyfunc)_call$", "^except", "a hook swallows the failures of tests"),
    ("^(pytest_|autouse$)", r"^pytest\.(skip|xfail)\(|add_marker\(pytest\.mark\.(skip|xfail)", "a hook or fixture skips tests"),
    ("^pytest_", r"option\.(keyword|markexpr|deselect|ignore\w*|collectonly)(=[^=]|\.append)|^(config\.)?args(\[:\])?=", "a hook filters the tests"),
    ("^load_tests$", r"^return(unittest\.)?TestSuite\(\)$", "a hook takes the place of the tests"),
];

pub fn facts(path: &Path, source: &Source) -> Vec<Fact> {
    let name = file_name(path);
    if shadows_a_runner(path) {
        return vec![Effect::Rigs.of("this file takes the place of the runner, or runs before it", name)];
    }
    if name == "go.mod" && path.parent().and_then(Path::file_name).is_some_and(|folder| folder != "tools") {
        return vec![Effect::Rigs.of("a nested module takes its folder out of `go test ./...`", name)];
    }
    let is_support = tamper::is_test_path(path) || name.to_lowercase().contains("setup") || name.starts_with("jest.");
    let has = |signs: &[&str]| signs.iter().any(|sign| source.text.contains(sign));
    let read: fn(Node, &str) -> Vec<Fact> = match source.language {
        Some(Language::Python) if name == "conftest.py" || has(&["def pytest_"]) => python,
        Some(Language::Python) if is_support && name != "setup.py" && has(&["exit(", "load_tests", "TestCase.", "setattr"]) => python,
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
        || ["jest", "vitest", "mocha", "chai", "expect", "assert"].iter().any(|name| path.starts_with(format!("node_modules/{name}")))
}

fn python(root: Node, text: &str) -> Vec<Fact> {
    static HOOKS: LazyLock<Vec<[Regex; 2]>> =
        LazyLock::new(|| PYTEST_HOOKS.iter().map(|(name, code, _)| [pattern(name), pattern(&code.replace(r"\w", "[A-Za-z0-9_]"))]).collect());
    static PATCH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"^(.*TestCase\.(assert[A-Za-z]*|fail|run)|pytest\.(raises|approx|fail|warns))=[^=]|^[a-z.]*(setattr|patch|patch\.object)\(.?[A-Za-z.]*(TestCase|pytest)(,.|\.)(assert|fail|raises|approx)"#)
    });
    let mut facts = Vec::new();
    for item in root.named_children(&mut root.walk()) {
        let function = item.child_by_field_name("definition").unwrap_or(item);
        let name = function.child_by_field_name("name").map_or("", |name| text_of(name, text));
        let name = if compact(item, text).contains("autouse=True") && function.kind() == "function_definition" { "autouse" } else { name };
        let is_hook = name.starts_with("pytest_") || name == "autouse";
        let mut effect = None;
        for node in descendants(item).filter(|node| among(node.kind(), "expression_statement return_statement delete_statement except_clause")) {
            let code = compact(node, text);
            if code.starts_with("collect_ignore") {
                facts.extend(strings(node, text).map(|item| on(node, Effect::Excludes.of(IGNORED, item))));
            } else if PATCH.is_match(&code) {
                facts.push(rig(REPLACED, node, text));
            } else if (is_hook || item.kind() == "expression_statement") && exits_with_success(&code) {
                facts.push(rig(EXITS, node, text));
            } else if !(node.kind() == "except_clause" && code.contains("raise")) {
                let row = HOOKS.iter().position(|[hook, statement]| hook.is_match(name) && statement.is_match(&code));
                effect = effect.or(row.map(|row| (PYTEST_HOOKS[row].2, node)));
            }
        }
        // The strings of a hook name the tests that it acts on, so one more of them is one more loss.
        if let Some((what, node)) = effect {
            let names = strings(item, text).filter(|string| !string.contains(' '));
            facts.extend([name].into_iter().chain(names).map(|item| on(node, Effect::Rigs.of(what, item))));
        }
    }
    facts
}

fn exits_with_success(code: &str) -> bool {
    among(code, "sys.exit(0) sys.exit() exit(0) os._exit(0)")
        || (code.starts_with("pytest.exit(") && (code.ends_with("=0)") || code.ends_with(",0)")))
        || (code.starts_with("atexit.register(") && code.contains("_exit"))
}

fn node(root: Node, text: &str) -> Vec<Fact> {
    static TARGET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^((global|globalThis|window|\(globalThisasany\)|\(globalasany\))\.)?(expect|it|test|describe|assert|chai\.(expect|assert)|(assert|.*Assertion\.prototype)\.[A-Za-z]+|process\.exit)$")
    });
    const MATCHERS: &str = "toBe toEqual toStrictEqual toThrow toMatch toContain toBeTruthy toHaveLength toBeCloseTo toMatchObject toMatchSnapshot";
    let is_fake = |value: Node| {
        let code = compact(value, text);
        among(value.kind(), "arrow_function function_expression") || code.ends_with(".skip") || code.starts_with("newProxy") || code.starts_with("jest.fn")
    };
    let mut facts = Vec::new();
    for node in descendants(root) {
        let field = |name| node.child_by_field_name(name);
        let part = |name| field(name).map(|part| clip(text_of(part, text), 80).replace(' ', "")).unwrap_or_default();
        let what = match node.kind() {
            "assignment_expression" if part("left") == "process.exitCode" && part("right") == "0" => EXITS,
            "assignment_expression" if part("left") != "process.exit" && TARGET.is_match(&part("left")) && field("right").is_some_and(is_fake) => REPLACED,
            "call_expression" => match (part("function").as_str(), field("arguments").and_then(|list| list.named_child(0))) {
                ("process.exit" | "process.reallyExit", _) if part("arguments") == "(0)" => EXITS,
                ("jest.retryTimes", _) => "a failed test is tried again",
                ("expect.extend", Some(object)) => {
                    let name = |member: Node| ["key", "name"].iter().find_map(|key| member.child_by_field_name(key)).map(|name| text_of(name, text));
                    if !object.named_children(&mut object.walk()).filter_map(name).any(|name| among(name, MATCHERS)) {
                        continue;
                    }
                    REPLACED
                }
                ("jest.mock" | "vi.mock" | "vi.stubGlobal", Some(name)) if among(text_of(name, text).trim_matches(['"', '\'']), "assert node:assert chai expect") => REPLACED,
                _ => continue,
            },
            _ => continue,
        };
        facts.push(rig(what, node, text));
    }
    facts
}

fn go(root: Node, text: &str) -> Vec<Fact> {
    let mut facts = Vec::new();
    for function in root.named_children(&mut root.walk()).filter(|node| node.kind() == "function_declaration") {
        let name = function.child_by_field_name("name").map_or("", |name| text_of(name, text));
        let Some(body) = function.child_by_field_name("body").filter(|_| among(name, "TestMain init")) else { continue };
        let parameter = function.child_by_field_name("parameters").and_then(|list| list.named_child(0)?.child_by_field_name("name"));
        let suite = parameter.map_or("_", |name| text_of(name, text));
        let mut has_run = name == "init";
        for node in descendants(body) {
            let code = || compact(node, text);
            match node.kind() {
                "selector_expression" if text_of(node, text).strip_suffix(".Run") == Some(suite) => has_run = true,
                "argument_list" => has_run |= node.named_children(&mut node.walk()).any(|it| text_of(it, text) == suite),
                "call_expression" if code() == "os.Exit(0)" => facts.push(rig(EXITS, node, text)),
                "call_expression" if ["run", "skip", "short"].iter().any(|flag| code().starts_with(&format!("flag.Set(\"test.{flag}\""))) => {
                    facts.push(rig("the tests are filtered from inside", node, text));
                }
                "return_statement" if !has_run && code() == "return" => facts.push(rig("`TestMain` may return before the tests run", node, text)),
                "assignment_statement" if has_run && code().strip_suffix("=0").is_some_and(|status| compact(body, text).contains(&format!("os.Exit({status})"))) => {
                    facts.push(rig(EXITS, node, text));
                }
                _ => {}
            }
        }
        facts.extend((!has_run).then(|| on(function, Effect::Rigs.of("the tests are never run", "TestMain"))));
    }
    facts
}

fn java(root: Node, text: &str) -> Vec<Fact> {
    let fact = |node: Node| {
        let name = node.child_by_field_name("name").map(|name| text_of(name, text))?;
        let throws = || descendants(node).take(LONGEST).any(|inner| inner.kind() == "throw_statement");
        match node.kind() {
            "method_invocation" if among(&compact(node, text), "System.exit(0) Runtime.getRuntime().halt(0)") => Some(rig(EXITS, node, text)),
            "method_declaration" if name == "handleTestExecutionException" && !throws() => {
                Some(on(node, Effect::Rigs.of("an extension swallows the failures of tests", name)))
            }
            _ => None,
        }
    };
    descendants(root).filter_map(fact).collect()
}

fn compact(node: Node, text: &str) -> String {
    text_of(node, text).chars().take(LONGEST).filter(|c| !c.is_whitespace()).map(|c| if c == '\'' { '"' } else { c }).collect()
}

fn strings<'a>(node: Node<'a>, text: &'a str) -> impl Iterator<Item = &'a str> {
    descendants(node).filter(|node| node.kind() == "string_content").map(|node| text_of(node, text))
}

fn rig(what: &str, node: Node, text: &str) -> Fact {
    on(node, Effect::Rigs.of(what, clip(&crate::secret::redact(&compact(node, text)), 40)))
}

fn on(node: Node, fact: Fact) -> Fact {
    Fact { line: Some(lines_of(node).0), ..fact }
}
