//! Works out conditions on the operating system, for the machine that judges the change.
//!
//! Only the languages' own spellings count. A name such as `IS_WINDOWS` from another file could hold anything.

use super::code::{Kind, Node};

/// The program runs on these two systems.
const OS: &str = if cfg!(target_os = "macos") { "macos" } else { "linux" };
const FAMILY: &str = "unix";

/// The systems that a Go build tag or a JUnit annotation can name.
const SYSTEMS: &[&str] =
    &["linux", "darwin", "windows", "freebsd", "openbsd", "solaris", "aix", "plan9", "js", "wasip1"];

/// Whether the condition holds here. `None` if that depends on more than the system.
pub fn holds_here(condition: &Node) -> Option<bool> {
    match (condition.kind, &*condition.text, &condition.parts[..]) {
        (Kind::Not, _, [inner]) => holds_here(inner).map(|holds| !holds),
        (Kind::Binary, "&&", parts) => all(parts.iter().map(|part| holds_here(part))),
        (Kind::Binary, "||", parts) => any(parts.iter().map(|part| holds_here(part))),
        (Kind::Binary, operator @ ("==" | "===" | "!=" | "!=="), [left, right]) => {
            let is_equal = equals(left, right).or_else(|| equals(right, left))?;
            Some(is_equal == operator.starts_with('='))
        }
        (Kind::Binary, operator @ ("in" | "not in"), [left, right]) => {
            let is_in = match right.kind {
                Kind::List => any(right.parts.iter().map(|choice| equals(left, choice)))?,
                _ => value_here(right)?.contains(text(left)?),
            };
            Some(is_in == (operator == "in"))
        }
        (Kind::Call, _, [callee, only]) if matches!(&*callee.text, "cfg" | "cfg!") => cfg_holds_here(only),
        (Kind::Call, _, [callee, argument]) if callee.kind == Kind::Member => {
            let value = value_here(callee.parts.first()?)?;
            match &*callee.text {
                "startswith" | "startsWith" => Some(value.starts_with(text(argument)?)),
                "contains" | "includes" => Some(value.contains(text(argument)?)),
                _ => None,
            }
        }
        _ => None,
    }
}

/// For what stands inside Rust's `cfg(…)`.
pub fn cfg_holds_here(predicate: &Node) -> Option<bool> {
    let arguments = || predicate.arguments().iter().map(|argument| cfg_holds_here(argument));
    match (predicate.kind, predicate.last_name()) {
        (Kind::Name, "test") => Some(true),
        (Kind::Name, family @ ("unix" | "windows")) => Some(family == FAMILY),
        (Kind::Pair, key) => setting_holds_here(key, predicate.parts.first()?),
        // Only the outermost `key = "value"` is read as a pair.
        (Kind::Assign, _) => setting_holds_here(&predicate.parts[0].text, &predicate.parts[1]),
        (Kind::Call, "not") => arguments().next()?.map(|holds| !holds),
        (Kind::Call, "all") => all(arguments()),
        (Kind::Call, "any") => any(arguments()),
        _ => None,
    }
}

fn setting_holds_here(key: &str, value: &Node) -> Option<bool> {
    match key {
        "target_os" => Some(text(value)? == OS),
        "target_family" => Some(text(value)? == FAMILY),
        _ => None,
    }
}

/// For one demand of a Go build line, such as `!windows` or `linux || darwin`.
pub fn tag_holds_here(demand: &str) -> Option<bool> {
    any(demand.split([' ', '|']).filter(|tag| !tag.is_empty()).map(|tag| {
        let name = tag.trim_start_matches('!');
        let holds = if name == "unix" { FAMILY == "unix" } else { is_this_system(name)? };
        Some(holds != tag.starts_with('!'))
    }))
}

/// For JUnit's `@EnabledOnOs(…)` and `@DisabledOnOs(…)`.
pub fn is_named_by(annotation: &Node) -> Option<bool> {
    let names = annotation.arguments().iter().flat_map(|argument| argument.names());
    let mut systems = names.filter(|name| *name != "OS" && !name.contains(char::is_lowercase)).peekable();
    systems.peek()?;
    any(systems.map(|name| is_this_system(&name.to_lowercase().replace("mac", "darwin"))))
}

fn is_this_system(name: &str) -> Option<bool> {
    SYSTEMS.contains(&name).then(|| name == kernel())
}

fn kernel() -> &'static str {
    if OS == "macos" { "darwin" } else { OS }
}

fn equals(expression: &Node, literal: &Node) -> Option<bool> {
    Some(value_here(expression)? == text(literal)?)
}

fn text(literal: &Node) -> Option<&str> {
    (literal.kind == Kind::Text).then_some(&literal.text)
}

/// What an expression that names the system gives here.
fn value_here(expression: &Node) -> Option<String> {
    let names: Vec<_> = expression.links().iter().map(|link| link.name).collect();
    let kernel = kernel();
    match names[..] {
        ["sys" | "process" | "os", "platform"] | ["runtime", "GOOS"] | ["platform", "system", "lower"] => {
            Some(kernel.to_owned())
        }
        ["platform", "system"] | ["os", "type"] => Some(kernel[..1].to_uppercase() + &kernel[1..]),
        ["os", "name"] => Some("posix".to_owned()),
        [.., "consts", "OS"] => Some(OS.to_owned()),
        _ => None,
    }
}

fn any(values: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    super::constant::decided_by(true, values)
}

fn all(values: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    super::constant::decided_by(false, values)
}
