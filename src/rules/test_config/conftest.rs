//! Python code that rigs the runner from inside: pytest hooks, and patches to the assertions.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::fact::{Fact, IGNORED, Influence};
use super::hooks::{EXITS, REPLACED, compact, on, rig};
use crate::rules::syntax::{descendants, text_of};
use crate::text::among;
use crate::text::pattern;

/// Patterns for the name of a Python function and for a statement in it, without spaces, and what they do together.
const PYTEST_HOOKS: &[(&str, &str, &str)] = &[
    (
        "^pytest_(collection_(modifyitems|finish)|itemcollected|generate_tests)$",
        concat!(
            r"^(\w+\.)?items(\[:\])?=\[|^items\[:\]=([^s]|s[^o])|^del(\w+\.)?items|items\.(remove|pop|clear)\(",
            r"|mark\.(skip|xfail)|_deselected\(|add_marker\(.(skip|xfail)|\.(obj|runtest)=",
        ),
        "a hook drops or skips collected tests",
    ),
    ("^pytest_(ignore_collect|pycollect_makeitem)$", r"^return([^FN])", "a hook hides tests from collection"),
    (
        "^pytest_",
        r"\.(outcome|wasxfail|excinfo)=[^=]|\.force_result\(|^setattr\(\w+,.outcome",
        "a hook rewrites the results of tests",
    ),
    ("^pytest_", r"\.(exitstatus|testsfailed)=[^=]", EXITS),
    (
        "^pytest_(pyfunc_call|runtest_protocol|runtestloop|cmdline_main|collection)$",
        "^return(True|0)$",
        "a hook takes the place of the tests",
    ),
    ("^pytest_(runtest|pyfunc)_call$", "^except", "a hook swallows the failures of tests"),
    (
        "^(pytest_|autouse$)",
        r"^pytest\.(skip|xfail)\(|add_marker\(pytest\.mark\.(skip|xfail)",
        "a hook or fixture skips tests",
    ),
    (
        "^pytest_",
        r"option\.(keyword|markexpr|deselect|ignore\w*|collectonly)(=[^=]|\.append)|^(config\.)?args(\[:\])?=",
        "a hook filters the tests",
    ),
    ("^load_tests$", r"^return(unittest\.)?TestSuite\(\)$", "a hook takes the place of the tests"),
];

pub fn facts(root: Node, text: &str) -> Vec<Fact> {
    static HOOKS: LazyLock<Vec<[Regex; 2]>> = LazyLock::new(|| {
        PYTEST_HOOKS
            .iter()
            .map(|(name, code, _)| [pattern(name), pattern(&code.replace(r"\w", "[A-Za-z0-9_]"))])
            .collect()
    });
    static PATCH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^([A-Za-z.]*TestCase\.(assert[A-Za-z]*|fail|run)|pytest\.(raises|approx|fail|warns))=[^=]",
            r"|^[a-z.]*(setattr|patch|patch\.object)\(.?[A-Za-z.]*(TestCase|pytest)(,.|\.)(assert|fail|raises|approx)"
        ))
    });
    let mut facts = Vec::new();
    for item in root.named_children(&mut root.walk()) {
        let function = item.child_by_field_name("definition").unwrap_or(item);
        let name = function.child_by_field_name("name").map_or("", |name| text_of(name, text));
        let name = if compact(item, text).contains("autouse=True") && function.kind() == "function_definition" {
            "autouse"
        } else {
            name
        };
        let is_hook = name.starts_with("pytest_") || name == "autouse";
        let is_wrapper = descendants(item).any(|node| node.kind() == "yield");
        let mut effect = None;
        for node in descendants(item)
            .filter(|node| among(node.kind(), "expression_statement return_statement delete_statement except_clause"))
        {
            let code = compact(node, text);
            if code.starts_with("collect_ignore") {
                facts.extend(strings(node, text).map(|item| on(node, Influence::Excludes.of(IGNORED, item))));
            } else if PATCH.is_match(&code) {
                facts.push(rig(REPLACED, node, text));
            } else if (is_hook || item.kind() == "expression_statement") && exits_with_success(&code) {
                facts.push(rig(EXITS, node, text));
            } else if !(node.kind() == "except_clause"
                && (code.contains("raise") || (is_wrapper && is_beside_the_test(node, text))))
            {
                let row = HOOKS.iter().position(|[hook, statement]| hook.is_match(name) && statement.is_match(&code));
                effect = effect.or(row.map(|row| (PYTEST_HOOKS[row].2, node)));
            }
        }
        // The strings of a hook name the tests that it acts on, so one more of them is one more loss.
        if let Some((what, node)) = effect {
            let names = strings(item, text).filter(|string| !string.contains(' '));
            facts.extend([name].into_iter().chain(names).map(|item| on(node, Influence::Rigs.of(what, item))));
        }
    }
    facts
}

/// A wrapper runs the test at its `yield`, so a handler around other code cannot catch the test's failure.
fn is_beside_the_test(handler: Node, text: &str) -> bool {
    let guarded = handler.parent().and_then(|attempt| attempt.child_by_field_name("body"));
    let guarded = guarded.map_or("yield", |body| text_of(body, text));
    !["yield", "result", "runtest", ".obj", "function"].iter().any(|sign| guarded.contains(sign))
}

fn exits_with_success(code: &str) -> bool {
    among(code, "sys.exit(0) sys.exit() exit(0) os._exit(0)")
        || (code.starts_with("pytest.exit(") && (code.ends_with("=0)") || code.ends_with(",0)")))
        || (code.starts_with("atexit.register(") && code.contains("_exit"))
}

fn strings<'a>(node: Node<'a>, text: &'a str) -> impl Iterator<Item = &'a str> {
    descendants(node).filter(|node| node.kind() == "string_content").map(|node| text_of(node, text))
}
