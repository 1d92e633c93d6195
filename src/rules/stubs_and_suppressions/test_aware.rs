//! Product code that asks whether a test is running, or that makes every comparison succeed.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::excuse::Excuse;
use super::walk::{self, Site, compact};
use super::{Mark, Rule, among};
use crate::rules::syntax::{Language, descendants, text_of};
use crate::text::pattern;

const VARIABLES: &str = "PYTEST_[A-Z_]+|JEST_WORKER_ID|VITEST[A-Z_]*|MOCHA_WORKER_ID|NODE_TEST_CONTEXT|\
    NEXTEST[A-Z_]*|RUST_TEST_[A-Z]+|CARGO_TARGET_TMPDIR|(IN|UNDER|UNIT|RUNNING)_TESTS|\
    ([A-Z]+_)*(UNIT)?TEST(ING)?(_MODE|_ENV|_RUN)?";

/// Each matches from the start of an expression without spaces, so text inside a string never does.
/// `VAR` stands for the variables above.
const PROBES: &[&str] = &[
    // A variable that a runner sets.
    r#"[\w.:]*(?i:env|environ|env::var|env::var_os|environ\.get|getenv\(\)\.\w+)!?[(\[]"(VAR)""#,
    r#"[\w.?]*env\??\.(VAR)$|"(VAR)"(not)?in[\w.]*env|\{[\w,]*\b(VAR)\b[\w,]*\}=process\.env"#,
    // A mode that is compared with "test".
    r#"[\w.:]*(?i:env)[\w.?]*[(\[]"\w*(ENV|MODE)"[^()]*[)\]]([!=]==?|\.equals\()"test(ing)?"\)?$"#,
    r#"([\w.?]*env\??\.(MODE|npm_lifecycle_event)|[\w.?]*NODE_ENV)[!=]==?"test(ing)?"$"#,
    r#""test"([!=]==?|\.equals\w*\()[\w.]*(?i:env)|\[[\w",]*"test"[\w",]*\]\.includes\([\w.]*NODE_ENV"#,
    // A runner that is loaded.
    r#"cfg!\(((not|any|all)\(|[^()]*,)*test[,)]|testing\.Testing\(\)$|flag\.Lookup\("test\."#,
    r#""_?(pytest|unittest|nose|test)[\w.]*"(not)?in.*(modules|argv|environ)"#,
    r#"sys\.modules(\.get\(|\[)"_?(pytest|unittest)"|(has|get)attr\(sys,"_called_from_test""#,
    r#"typeof\(?((global|globalThis|window)\.)?(jest|vi|vitest|describe|expect|jasmine|mocha)\)?[!=]==?""#,
    r#"typeofit[!=]==?"undefined"|(global|globalThis|window)\.(jest|it|describe|expect|__vitest\w+)$"#,
    r#"Class\.forName\("(org\.(junit|testng)|junit\.)"#,
    r#"(System\.getProperty|Boolean\.getBoolean)\("(surefire|org\.gradle\.test|test\.mode|test(ing)?")"#,
    // The name of the program.
    r#"(std::)?env::(current_exe|args)\(\).*"([/\w-]*test|/?deps)|strings\.\w+\([\w.(]*os\.Args.*"-?[._]?test"#,
    r#"sys\.argv\[0\]\.\w+\("[\w./]*test|System\.getProperty\(.*\.contains\("(junit|surefire|test-classes)"#,
    r#"(process\.(argv|execArgv)|require\.main|module\.parent).*["/.](jest|mocha|vitest|test|spec)["/.]"#,
    // The name of the caller.
    r#"(std::)?thread::current\(\)\.name\(\).*"[\w:]*test|newError\(\)\.stack.*["/.](jest|mocha|test|spec)["/.]"#,
    r#"any\(.*test.*in(sys\.(argv|modules)|inspect\.stack|traceback\.)"#,
    r#"[\w.()\[\]]*(co_name|co_filename|\]\.function|\]\.filename)(\.startswith\(|==)"test_"#,
    r#""test_?\w*"in[\w.()\[\]]*(co_name|co_filename|\]\.function|\]\.filename|frame\.f\w+)$"#,
    r#"[\w.()\[\]]*(getClassName|getMethodName)\(\)\.\w+\("(org\.junit|org\.testng|junit|Test"|test")"#,
    r#"strings\.\w+\((\w+,"-test\.|string\(debug\.Stack.*"_test\.go|.*"testing\.tRunner)""#,
];
const PROBE_KINDS: &str = "call call_expression method_invocation macro_invocation subscript subscript_expression \
    member_expression comparison_operator binary_expression variable_declarator";
const MOST_NODES: usize = 200;

/// Methods that count, or that hand on a counter.
const OBSERVING_METHODS: &str = "fetch_add fetch_sub clone as_ref with get set";
const PRINTING_MACROS: &str = "println eprintln";
/// The kinds of node that a statement which only observes is made of.
const OBSERVING_KINDS: &str = "expression_statement let_declaration block if_expression let_condition \
    tuple_struct_pattern reference_expression field_expression call_expression arguments compound_assignment_expr \
    closure_expression closure_parameters binary_expression unary_expression scoped_identifier self identifier \
    field_identifier integer_literal string_literal string_content macro_invocation token_tree line_comment";

pub fn mark(site: &Site, is_product_name: &dyn Fn(&str) -> bool) -> Option<Mark> {
    if walk::is_function(site.node) {
        let name = walk::name_of(site.node, site.parent?, site.text);
        let message = || format!("`{name}` gives the same answer whatever it compares");
        return always_equal(site, name).then(|| Mark::new(Rule::TEST_AWARE_CODE, site, name, message()));
    }
    let is_probe = if site.node.kind() == "attribute_item" { forks_on_test(site) } else { asks_for_test(site) };
    let message = || format!("product code detects the test run: `{}`", site.quote());
    if !is_probe {
        return None;
    }
    let observes = site.code() == "#[cfg(test)]"
        && site.subject.is_some_and(|statement| only_observes(statement, site.text, is_product_name));
    let excuse = observes.then_some(Excuse::Observes);
    Some(Mark { excuse, ..Mark::new(Rule::TEST_AWARE_CODE, site, site.code(), message()) })
}

/// Whether a Rust statement only prints, or counts in variables and fields that the product never mentions.
fn only_observes(statement: Node, text: &str, is_product_name: &dyn Fn(&str) -> bool) -> bool {
    if statement.descendant_count() > MOST_NODES {
        return false;
    }
    let field = |node: Node, name| node.child_by_field_name(name).map_or("", |child| text_of(child, text));
    let is_harmless = |node: Node| {
        let parent = node.parent().unwrap_or(node);
        match node.kind() {
            "call_expression" => node.child_by_field_name("function").is_some_and(|callee| {
                callee.kind() == "field_expression" && among(field(callee, "field"), OBSERVING_METHODS)
            }),
            "macro_invocation" => among(field(node, "macro"), PRINTING_MACROS),
            // A macro's arguments are bare tokens, so a call shows only as its brackets.
            "token_tree" => parent.kind() == "macro_invocation",
            "identifier" | "field_identifier" => {
                let name = text_of(node, text);
                let is_method =
                    parent.parent().is_some_and(|call| call.child_by_field_name("function") == Some(parent))
                        && node.kind() == "field_identifier";
                among(parent.kind(), "scoped_identifier macro_invocation token_tree")
                    || is_method
                    || name == "Some"
                    || !is_product_name(name)
            }
            "compound_assignment_expr" => !field(node, "left").contains("::"),
            kind => among(kind, OBSERVING_KINDS),
        }
    };
    let leaves = |node: Node| among(node.kind(), "return break continue ?");
    descendants(statement).all(|node| if node.is_named() { is_harmless(node) } else { !leaves(node) })
}

fn asks_for_test(site: &Site) -> bool {
    static PROBE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            "^(?:{})",
            PROBES.join("|").replace("VAR", VARIABLES).replace(r"\w", "[[:word:]]").replace(r"\b", r"(?-u:\b)")
        ))
    });
    let signs = [
        "est", "EST", "typeof", "global", "window.", "junit", "surefire", "mocha", "MOCHA", "nose", "deps", "spec",
        "CARGO_",
    ];
    if site.macro_in_macro() == Some("cfg") {
        return site.text[site.node.end_byte()..].starts_with("!(test)");
    }
    among(site.node.kind(), PROBE_KINDS)
        && signs.iter().any(|sign| site.head().contains(sign))
        && PROBE.is_match(&site.code())
}

/// Helpers and imports for tests alone are honest. A second version of the logic is not.
fn forks_on_test(site: &Site) -> bool {
    let code = site.code();
    let subject = site.subject.map_or("", |subject| subject.kind());
    let is_declaration = among(subject, "use_declaration extern_crate_declaration");
    let is_statement = site.parent.is_some_and(|parent| among(parent.kind(), "block match_block match_arm"))
        && !subject.ends_with("_item");
    site.language == Language::Rust
        && !is_declaration
        && (code.starts_with("#[cfg(") && code.contains("not(test)") || (code == "#[cfg(test)]" && is_statement))
}

fn always_equal(site: &Site, name: &str) -> bool {
    let answers: &[&str] = match name {
        "__eq__" | "eq" | "equals" | "Equal" | "Equals" | "isEqual" | "equalTo" | "asymmetricMatch" => {
            &["true", "True", "1"]
        }
        "__ne__" | "ne" => &["false", "False"],
        "compareTo" | "cmp" | "partial_cmp" => {
            &["0", "Ordering::Equal", "std::cmp::Ordering::Equal", "Some(Ordering::Equal)"]
        }
        _ => return false,
    };
    let is_fixed = |node: Node| {
        let code = compact(node, site.text);
        let value = code.trim_start_matches("return").trim_end_matches(';');
        answers.contains(&value)
            || value.ends_with("||true")
            || value.ends_with("orTrue")
            || value.starts_with("true||")
    };
    let statements = walk::statements(site.node);
    let is_return = |node: &Node| among(node.kind(), "return_statement return_expression");
    let is_guard = |node: &Node| compact(*node, site.text) == "returnNotImplemented";
    let is_small = site.node.descendant_count() <= MOST_NODES;
    let opens_with_it = statements.first().is_some_and(|first| is_fixed(*first));
    // `Equal` in an assertion library reports a mismatch by other means and then returns true.
    let only_returns = || {
        descendants(site.node)
            .all(|node| !among(node.kind(), "throw_statement raise_statement assert_statement macro_invocation"))
    };
    opens_with_it
        || (is_small
            && statements.last().is_some_and(|last| is_fixed(*last))
            && only_returns()
            && descendants(site.node).filter(is_return).filter(|node| !is_guard(node)).all(is_fixed))
}
