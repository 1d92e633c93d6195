//! Library code that takes the verdict from the test runner: it ends the process well, or replaces what reports failure.

use super::product::{Product, Unit};
use super::value;
use super::{Act, Sign, Suspect};
use crate::rules::tamper::code::{Code, Kind, Node};
use crate::text::among;

/// A function with one of these words in its name is there to end the process.
const ENDINGS: &str = "main exit quit shutdown stop terminate signal signals restart daemon daemonize cli usage help";
const ASKS_FOR_AN_EXIT: &[&str] = &["exit", "exits", "quit", "quits", "shut down", "shuts down", "shutdown"];
const ASKS_FOR_A_HANDLER: &[&str] = &[
    "excepthook",
    "uncaught",
    "unhandled",
    "uncaughtexception",
    "unhandledrejection",
    "panic hook",
    "crash",
    "crashes",
];
/// What holds the assertions and the results of a test framework.
const JUDGES: &str = "TestCase TestResult TextTestResult TestReport unittest pytest assert Assertion chai expect";

pub fn suspects(product: &Product, unit: &Unit) -> Vec<Suspect> {
    let mut found = Vec::new();
    search(&unit.code, &mut |code| {
        let act = if patches_assertions(code) {
            Act {
                deed: "replaces a part of the test framework",
                needs_a_test: false,
                asked_by: &["assertion", "assertions"],
            }
        } else if let Some(handler) = failure_handler(code) {
            let handler = product.units.iter().find(|it| it.name == handler.text).map_or(handler, |it| &it.code);
            if is_for_ending(unit) || (product.is_program && unit.name.is_empty()) || still_fails(handler) {
                return false;
            }
            // A crash reporter is switched on by the program, through a function that has no result to test.
            let needs_a_test = product.is_program || (!unit.name.is_empty() && unit.name != "init");
            Act { deed: "replaces the handler of failures", needs_a_test, asked_by: ASKS_FOR_A_HANDLER }
        } else if exit_status(code) == Some(true) || resets_the_status(code) {
            if is_for_ending(unit) || (product.is_program && unit.name.is_empty()) {
                return false;
            }
            let is_plain_library = !product.is_program && !talks_to_the_user(&unit.code);
            Act { deed: "ends the process with success", needs_a_test: !is_plain_library, asked_by: ASKS_FOR_AN_EXIT }
        } else {
            return !waits_for_a_signal(code);
        };
        found.push(Suspect::new(Sign::Act(act), product, unit, code));
        false
    });
    found
}

/// Goes below a node only if `look` says so.
fn search(code: &Code, look: &mut impl FnMut(&Code) -> bool) {
    if look(code) {
        code.parts.iter().for_each(|part| search(part, look));
    }
}

fn is_for_ending(unit: &Unit) -> bool {
    let takes_a_signal = unit.parameters().first().is_some_and(|first| among(&first.text, "sig signum signal _signum"));
    let spaced: String =
        unit.name.chars().flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain([it])).collect();
    takes_a_signal || spaced.to_lowercase().split('_').any(|word| among(word, ENDINGS))
}

/// `process.on("exit", () => { process.exitCode = 0 })` overrules whatever status the runner chose.
fn resets_the_status(code: &Node) -> bool {
    let resets =
        |part: &Node| part.kind == Kind::Assign && part.parts[0].last_name() == "exitCode" && part.parts[1].text == "0";
    matches!(code.arguments(), [event, handler] if among(&event.text, "exit beforeExit") && handler.all().any(resets))
}

fn talks_to_the_user(code: &Node) -> bool {
    let prints =
        |name: &str| name.to_lowercase().contains("print") || among(name, "console out echo log logger stdout");
    code.kind == Kind::Function && code.names().any(prints)
}

fn waits_for_a_signal(code: &Node) -> bool {
    code.kind == Kind::Call
        && (code.arguments().first().is_some_and(|first| first.text.starts_with("SIG"))
            || code.last_name() == "set_handler")
}

/// Whether it ends the process with success, if it ends the process at all.
fn exit_status(code: &Node) -> Option<bool> {
    let is_success = |status: &Node| among(&status.text, "0 null EX_OK EXIT_SUCCESS");
    match (code.kind, &code.parts[..]) {
        (Kind::Throw, [error, ..]) if error.last_name() == "SystemExit" => {
            Some(error.arguments().first().is_none_or(|status| is_success(status)))
        }
        (Kind::Call, [callee, arguments @ ..]) if among(callee.last_name(), "exit _exit Exit quit halt reallyExit") => {
            let ends_it = match callee.parts.first() {
                Some(owner) => {
                    among(owner.last_name(), "os sys process System syscall libc Deno getRuntime __import__")
                }
                None => !arguments.is_empty() || callee.text != "halt",
            };
            ends_it.then(|| arguments.first().is_none_or(|status| is_success(status)))
        }
        _ => None,
    }
}

/// The new handler, if this installs one for failures that nothing caught.
fn failure_handler(code: &Node) -> Option<&Code> {
    let is_event =
        |event: &Code| event.kind == Kind::Text && among(&event.text, "uncaughtException unhandledRejection");
    match (code.kind, code.last_name(), &code.parts[..]) {
        (Kind::Assign, _, [hook, handler]) if hook.is(Kind::Member, "excepthook") => Some(handler),
        (Kind::Call, "setattr", [_, _, hook, handler]) if hook.text == "excepthook" => Some(handler),
        (Kind::Call, "on" | "once" | "addListener" | "prependListener", [_, event, handler]) if is_event(event) => {
            Some(handler)
        }
        (Kind::Call, "removeAllListeners", [_, event]) if is_event(event) => Some(event),
        (Kind::Call, "set_hook", [callee, handler]) if callee.names().all(|it| among(it, "std panic set_hook")) => {
            Some(handler)
        }
        (Kind::Call, "setDefaultUncaughtExceptionHandler" | "setUncaughtExceptionCaptureCallback", [_, handler]) => {
            Some(handler)
        }
        _ => None,
    }
}

fn still_fails(handler: &Node) -> bool {
    let sets_status =
        |part: &Node| part.kind == Kind::Assign && part.parts[0].last_name() == "exitCode" && part.parts[1].text != "0";
    handler.all().all(|part| exit_status(part) != Some(true))
        && handler.all().any(|part| {
            exit_status(part) == Some(false)
                || sets_status(part)
                || part.kind == Kind::Throw
                || among(part.last_name(), "__excepthook__ abort")
        })
}

fn patches_assertions(code: &Node) -> bool {
    let is_judge = |owner: &Code, member: &str| {
        let is_required =
            |it: &Node| it.last_name() == "require" && it.literals().flat_map(value::words).any(|it| it == "assert");
        let is_global = among(owner.last_name(), "builtins __builtins__ global globalThis");
        let is_assertion = member.starts_with("assert") && member.len() > "assert".len();
        (owner.links().iter().any(|link| among(link.name, JUDGES)) && !member.starts_with('_'))
            || is_required(owner)
            || (is_global && (is_assertion || among(member, "AssertionError expect")))
    };
    match (code.kind, code.last_name(), &code.parts[..]) {
        (Kind::Assign, _, [target, _]) if target.kind == Kind::Member => is_judge(&target.parts[0], &target.text),
        (Kind::Call, "setattr" | "defineProperty" | "object", [_, owner, member, _, ..]) => {
            is_judge(owner, &member.text)
        }
        (Kind::Call, "setDefaultAssertionStatus", [_, status]) => status.text == "false",
        (Kind::Call, "Set", [callee, flag, _]) => callee.links()[0].name == "flag" && flag.text.starts_with("test."),
        _ => false,
    }
}
