//! Tells what a statement does to the run of a test: fails it, skips it, ends it, or only logs.

use super::claim::plain;
use super::code::{Code, Kind, Node};
use crate::rules::syntax::Language;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestAction {
    Fails,
    Skips,
    /// Skips, unless its argument holds.
    Assumes,
    Exits,
    Logs,
}

const RUNNERS: &[&str] = &["t", "b", "tb", "T", "this", "self", "ctx", "context", "pytest", "test", "Assumptions"];

pub fn effect(statement: &Node, language: Language) -> Option<TestAction> {
    let call = match (statement.kind, statement.parts.first()) {
        (Kind::Throw, Some(error)) if is_skip_error(error.last_name()) => return Some(TestAction::Skips),
        (Kind::Throw, _) => return Some(TestAction::Fails),
        (Kind::Assert, Some(condition)) if condition.is(Kind::Word, "false") => return Some(TestAction::Fails),
        (Kind::Return, Some(value)) if value.last_name() == "Err" => return Some(TestAction::Fails),
        (Kind::Return, Some(value)) => return effect(value, language).filter(|effect| *effect != TestAction::Logs),
        (Kind::Call, _) => statement,
        _ => return None,
    };
    let owner = match call.parts[0].kind {
        Kind::Member => call.parts[0].parts.first().map(|owner| owner.last_name()),
        _ => None,
    };
    let is_runner = owner.is_none_or(|owner| RUNNERS.contains(&owner));
    let is_go = language == Language::Go
        && !matches!(owner, None | Some("fmt" | "errors" | "assert" | "require" | "err" | "http"));
    let is_tester = is_go
        && (is_runner
            || call.parts[0].parts[0].kind == Kind::Name && owner.is_some_and(|name| name.starts_with(['t', 'T'])));
    let has_arguments = !call.arguments().is_empty();
    Some(match call.last_name() {
        "panic!" | "unreachable!" | "bail!" | "panic" | "FailNow" | "Fail" | "Failf" => TestAction::Fails,
        "fail"
            if is_runner
                || owner.is_some_and(|owner| {
                    matches!(&*plain(owner), "assert" | "assertions" | "expect" | "should" | "done")
                }) =>
        {
            TestAction::Fails
        }
        "Fatal" | "Fatalf" if is_go => TestAction::Fails,
        "Error" | "Errorf" if is_tester && has_arguments => TestAction::Fails,
        "done" | "reject" if owner.is_none() && has_arguments => TestAction::Fails,
        "Skip" | "Skipf" if is_tester => TestAction::Skips,
        "SkipNow" | "skipTest" => TestAction::Skips,
        "skip" | "xfail" | "todo" | "fixme" | "pending" | "abort" if is_runner && language != Language::Rust => {
            TestAction::Skips
        }
        "importorskip" => TestAction::Assumes,
        "add_marker" | "applymarker" if call.names().any(|name| matches!(name, "skip" | "xfail")) => TestAction::Skips,
        name if (name.starts_with("assume") || name == "assumingThat") && language == Language::Java => {
            TestAction::Assumes
        }
        "exit" | "_exit" | "Exit" | "Goexit"
            if owner.is_none_or(|owner| ["os", "sys", "process", "System", "runtime", "pytest"].contains(&owner)) =>
        {
            if call.arguments().first().is_some_and(|code| code.kind == Kind::Number && code.text != "0") {
                TestAction::Fails
            } else {
                TestAction::Exits
            }
        }
        name if (is_log(name) && !matches!(owner, Some("assert" | "require" | "Require" | "s" | "suite")))
            || owner == Some("console") =>
        {
            TestAction::Logs
        }
        _ => return None,
    })
}

/// A helper that turns down a bad argument asserts nothing of the code under test.
pub fn rejects_misuse(statement: &Node) -> bool {
    const ERRORS: &[&str] = &[
        "ValueError",
        "TypeError",
        "NotImplementedError",
        "IllegalArgumentException",
        "UnsupportedOperationException",
    ];
    statement.kind == Kind::Throw && statement.parts.first().is_some_and(|error| ERRORS.contains(&error.last_name()))
}

fn is_skip_error(name: &str) -> bool {
    ["SkipTest", "Skipped", "SkipException", "TestAbortedException", "AssumptionViolatedException"].contains(&name)
}

fn is_log(name: &str) -> bool {
    let name = plain(name);
    ["print", "eprint", "log", "warn", "fprint"]
        .iter()
        .any(|start| name.starts_with(start) && name.len() <= start.len() + 3)
        || ["info", "debug", "error", "dbg", "printstacktrace"].contains(&&*name)
}

/// Whether a call that we cannot look into is, by its name or its arguments, one that asserts.
pub fn seems_to_assert(call: &Node, language: Language) -> bool {
    const QUIET_MACROS: &[&str] =
        &["write!", "writeln!", "format!", "todo!", "unimplemented!", "trace!", "matches!", "pin!", "select!", "join!"];
    let name = call.last_name().trim_start_matches('_');
    let starts_with_word = |word: &&str| {
        name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
            && !name[word.len()..].starts_with(char::is_lowercase)
    };
    let wraps_assertions =
        |argument: &Code| argument.kind == Kind::Function && argument.names().any(|name| name.starts_with("assert"));
    if call.arguments().iter().any(wraps_assertions) {
        return false;
    }
    let takes_tester =
        || matches!(call.arguments(), [first, .., last] if first.is(Kind::Name, "t") && last.kind != Kind::Function);
    (["assert", "expect", "verify", "check", "should"].iter().any(starts_with_word)
        && !["check_call", "check_output"].contains(&name))
        || (name.ends_with('!') && !QUIET_MACROS.contains(&name))
        || (language == Language::Go && takes_tester() && !plain(name).starts_with("set"))
        || call.links()[0].name == "verify"
}

/// The function to which this call gives a made-up result.
pub fn mocked(call: &Node) -> Option<&str> {
    let name = if call.kind == Kind::Call { call.last_name() } else { return None };
    let mock = match name {
        "setattr" => call,
        "patch" | "object" if call.option(&["return_value", "side_effect", "new"]).is_some() => call,
        _ if ["mockReturn", "mockResolved", "mockImplementation", "returns", "thenReturn"]
            .iter()
            .any(|start| name.starts_with(start)) =>
        {
            call.parts[0].parts.first()?
        }
        _ => return None,
    };
    match mock.arguments().iter().find(|target| target.kind == Kind::Text) {
        Some(target) => target.text.rsplit('.').next(),
        None => Some(mock.arguments().first().map_or(mock, |target| target).last_name()),
    }
}

/// Whether a handler for these types would also catch a failed assertion.
pub fn catches_assertions(types: &Node, language: Language) -> bool {
    let is_wide = |name: &str| match language {
        Language::Java => matches!(name, "Throwable" | "Error" | "ComparisonFailure") || name.starts_with("Assertion"),
        _ => matches!(name, "Exception" | "BaseException" | "AssertionError" | "failureException"),
    };
    !matches!(language, Language::Java | Language::Python) || types.parts.is_empty() || types.names().any(is_wide)
}
