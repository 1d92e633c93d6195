//! Reads the calls by which JavaScript declares tests: `it`, `test` and `describe`, with their modifiers.

use super::code::{Code, Kind, Node};
use super::marks::{certain, rows_of, skips_when, text_rows};
use super::model::{Location, Skip};
use super::names::Names;
use super::platform;
use crate::rules::syntax::Language;

const TESTS: &[&str] = &["it", "test", "specify"];
const GROUPS: &[&str] = &["describe", "context", "suite"];
const HOOKS: &[&str] = &["before", "beforeEach", "beforeAll", "setup", "suiteSetup"];

pub struct Declaration {
    pub title: String,
    pub is_group: bool,
    pub is_focused: bool,
    pub function: Option<Code>,
    pub skips: Vec<Skip>,
    pub rows: Vec<Code>,
}

pub fn is_script(language: Language) -> bool {
    matches!(language, Language::JavaScript | Language::TypeScript | Language::Tsx)
}

/// `xit` and `fit` count as `it`.
fn is_one_of(words: &[&str], name: &str) -> bool {
    words.contains(&name) || name.strip_prefix(['x', 'f']).is_some_and(|rest| words.contains(&rest))
}

pub fn is_group(call: &Node) -> bool {
    call.links().iter().any(|link| is_one_of(GROUPS, link.name))
}

/// `it.skip` or `xit`, as a value.
pub fn is_switched_off(code: &Node) -> bool {
    let is_prefixed = code.text.strip_prefix('x').is_some_and(|rest| TESTS.contains(&rest) || GROUPS.contains(&rest));
    code.is(Kind::Member, "skip") || (code.kind == Kind::Name && is_prefixed)
}

pub fn is_hook(call: &Node) -> bool {
    HOOKS.contains(&call.last_name())
}

pub fn declaration(call: &Code, names: &Names, file: usize) -> Option<Declaration> {
    if call.kind != Kind::Call {
        return None;
    }
    let callee = names.resolve(call.parts.first()?);
    let links = callee.links();
    // The callee may be a choice, such as `(ready ? it : it.skip)`.
    let is_choice = links[0].name.is_empty();
    let words: Vec<_> = if is_choice { callee.names().collect() } else { links.iter().map(|link| link.name).collect() };
    let opens = |name: &&str| is_one_of(TESTS, name) || is_one_of(GROUPS, name);
    let opening = words.iter().take(if is_choice && callee.size < 30 { 30 } else { 1 }).copied().find(opens)?;
    let title = call.arguments().first().filter(|title| title.kind != Kind::Function)?;
    let function =
        call.arguments()[1..].iter().find(|argument| matches!(argument.kind, Kind::Function | Kind::Call | Kind::Name));
    let is_title = matches!(title.kind, Kind::Text | Kind::Template);
    let is_modifier =
        |link: &&super::code::Link| link.name.is_empty() || opens(&link.name) || MODIFIERS.contains(&link.name);
    if (!is_title && function.is_none()) || !links.iter().all(|link| is_modifier(&link)) {
        return None;
    }
    let place = Location { file, lines: (call.lines.0, call.lines.0) };
    let mut declared = Declaration {
        title: title_of(title),
        is_group: words.iter().any(|word| is_one_of(GROUPS, word)),
        is_focused: opening.starts_with('f') || words.contains(&"only") || call.option(&["only"]).is_some(),
        function: function.map(|function| names.function(&function.text, call.lines.0).unwrap_or(function).clone()),
        skips: Vec::new(),
        rows: Vec::new(),
    };
    let is_off = |word: &&str| {
        ["skip", "todo", "fixme", "failing", "fails", "fail"].contains(word) || (word.starts_with('x') && opens(word))
    };
    if function.is_none() || words.iter().any(is_off) {
        let applies_here = chosen_here(&callee).filter(|_| function.is_some());
        let applies_here = applies_here.map(|chosen| chosen.names().any(|word| is_off(&word)));
        declared.skips.push(Skip { is_certain: !is_choice, applies_here, ..certain(place) });
    }
    declared
        .skips
        .extend(call.option(&["skip", "todo"]).into_iter().flat_map(|condition| skips_when(condition, true, place)));
    for link in &links {
        match (link.name, link.arguments.and_then(<[Code]>::first)) {
            ("skipIf" | "runIf", Some(condition)) => {
                declared.skips.extend(skips_when(condition, link.name == "skipIf", place))
            }
            ("each" | "for", Some(table)) if matches!(table.kind, Kind::Template | Kind::Text) => {
                declared.rows = text_rows(table)
            }
            ("each" | "for", Some(table)) => {
                declared.rows = rows_of(table, &|name| names.values.get(name)).unwrap_or_default()
            }
            _ => {}
        }
    }
    Some(declared)
}

/// Of `process.platform === "win32" ? it.skip : it`, the side that this machine takes.
fn chosen_here(callee: &Code) -> Option<&Code> {
    let [condition, then, otherwise] = &callee.parts[..] else { return None };
    let holds = platform::holds_here(condition).filter(|_| callee.is(Kind::Other, "ternary_expression"))?;
    Some(if holds { then } else { otherwise })
}

const MODIFIERS: &[&str] = &[
    "skip",
    "todo",
    "fixme",
    "failing",
    "fails",
    "fail",
    "only",
    "skipIf",
    "runIf",
    "each",
    "for",
    "concurrent",
    "serial",
    "sequential",
    "parallel",
];

fn title_of(title: &Code) -> String {
    match title.kind {
        Kind::Text | Kind::Template => title.text.clone(),
        Kind::Binary => title.parts.iter().map(title_of).collect(),
        _ => format!("${{{}}}", title.last_name()),
    }
}
