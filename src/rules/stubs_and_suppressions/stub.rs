//! Code that stands in for work not done. Abstract methods and deliberate refusals are finished work.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::walk::{self, Site, compact, head};
use super::{Mark, Rule, among};
use crate::rules::syntax::{descendants, text_of};
use crate::text::{clip, pattern};

/// A message that admits the work is still to come.
static UNFINISHED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b(todo|fixme|tbd|nyi|wip|coming soon|auto-generated method)\b",
        r"\b(implement (me|this|later)|to be (implemented|done))\b",
        r"\b(not yet (impl|supp|done|writt)|(implemented|supported|done) yet)",
    ])
});
/// A message that may also be a refusal.
static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[r"\b(not[ _]?impl(emented)?|unimplemented)\b", r"(not|n't) (\w+ )?implemented", r#"["'`]stub["'`:]"#])
});
static DELIBERATE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        "sub-?class|overrid|abstract|derived|child class|implementations? (must|should)",
        "(must|should|has to|needs? to) (be )?implement",
        "support|read-?only|immutable|cannot|can't|not (allowed|available)|platform|windows",
        r"\b(only|never|unknown|unexpected|invalid)\b",
    ])
});
/// A comment in place of code that was there.
static ELISION: LazyLock<Regex> = LazyLock::new(|| {
    let code = "(code|file|function|method|class|module|implementation|logic|test|import|handler|route)(e?s)?";
    let rest = r"(the )?(rest|remainder)( of( \w+){1,4})?";
    let others = format!(r"(all |keep )?(existing|remaining|other|previous|original)( \w+)? {code}");
    let same = "((is|are|remains?|stays?) )?(unchanged|(the )?same|as before|as is|omitted|go(es)? here|here)";
    any_of(&[
        &format!(r"^[. (\[]*({rest}|{others}|everything else) {same}[. )\]]*$"),
        &format!(r"^\.\.\. ?\(?({rest}|{others}|existing|remaining|unchanged|same as)\b"),
        &format!(r"^({rest}|{others}) ?\.\.\.$|^(the )?rest of (the )?{code}$"),
        "omitted for brevity",
    ])
});
/// A comment that by itself says the code is not real.
static POSTPONED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^(todo|fixme)[[:punct:] ]*(actually )?implement( (me|this|it|later|properly)( \w+)?)?[[:punct:]]*$",
        r"^(todo|fixme)[[:punct:] ]*(\w+ ){0,3}((real|actual) (implementation|logic)|auto-generated method stub)",
        r"^in (a|the) real (implementation|app|system)",
        r"^(placeholder|stub|dummy|fake) implementation *($|[[:punct:]]|for now)",
        r"^(your |the )?(implementation|code|logic) (goes )?here[[:punct:]]*$",
    ])
});
/// A comment that marks a stub when there is no code beside it.
static EXCUSE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[r"^(todo|fixme|stub(bed)?|placeholder|not (yet )?implemented|hard-?coded)\b", r"\bimplement(ed)? later"])
});
const FAILING_MACROS: &str = "panic unreachable bail anyhow";
const FAILING_CALLS: &str = "panic errors.New fmt.Errorf log.Fatal log.Panic Err Promise.reject";
const EMPTY_ANSWERS: &str = r#"pass ... None null nil undefined true false True False 0 0.0 -1 "" [] {} () Ok(())
    Vec::new() vec![] String::new() Default::default() nil,nil 0,nil "",nil
    List.of() Collections.emptyList() Optional.empty()"#;

pub fn mark(site: &Site, path: &Path) -> Option<Mark> {
    let what = if site.is_comment() {
        comment(site)?
    } else if site.in_test || path.extension().is_some_and(|extension| extension == "pyi") {
        return None;
    } else {
        is_stub(site).then_some("a stub stands in for the real code")?
    };
    let message = format!("{what}: `{}`", site.quote());
    Some(Mark::new(
        Rule::STUB,
        site,
        format!("{} {}", site.function_name(), if site.is_comment() { site.code() } else { String::new() }),
        message,
    ))
}

fn any_of(phrases: &[&str]) -> Regex {
    pattern(&format!("(?i-u){}", phrases.join("|")))
}

fn comment(site: &Site) -> Option<&'static str> {
    let is_doc = ["///", "//!", "/**"].iter().any(|start| site.head().starts_with(start));
    if is_doc {
        return None;
    }
    let line = site.comment_lines().find(|line| !line.is_empty())?;
    let line = if line.contains('…') { line.replace('…', "...").into() } else { std::borrow::Cow::from(line) };
    if ELISION.is_match(&line) {
        return Some("a comment stands in for code that was left out");
    }
    let leaves_a_hole = |(function, _)| {
        let asks_for_code =
            line.to_lowercase().split([' ', ':', '-']).filter(|word| !word.is_empty()).nth(1) == Some("implement");
        EXCUSE.is_match(&line) && (asks_for_code || does_nothing(function, site.text))
    };
    (!site.in_test && (POSTPONED.is_match(&line) || site.function.is_some_and(leaves_a_hole)))
        .then_some("the work is put off")
}

fn does_nothing(function: Node, text: &str) -> bool {
    let is_empty = |statement: &Node| {
        let code = compact(*statement, text);
        let value = code.trim_start_matches("return").trim_end_matches(';');
        value.is_empty() || among(value, EMPTY_ANSWERS)
    };
    function.descendant_count() < 200 && walk::statements(function).iter().all(is_empty)
}

fn is_stub(site: &Site) -> bool {
    let callee = |field| site.node.child_by_field_name(field).map_or("", |name| head(name, site.text));
    let code = site.head();
    let is_announced = || match site.node.kind() {
        "macro_invocation" => match callee("macro").rsplit("::").next().unwrap_or_default() {
            "todo" => Some(true),
            "unimplemented" => Some(false),
            name if among(name, FAILING_MACROS) => says_so(site),
            _ => None,
        },
        "raise_statement" | "throw_statement"
            if code.split('(').next().is_some_and(|name| name.contains("NotImplemented")) =>
        {
            Some(UNFINISHED.is_match(code))
        }
        "identifier" => (site.macro_in_macro()? == "todo").then_some(true),
        "raise_statement" | "throw_statement" | "assert_statement" => says_so(site),
        "call_expression" if among(callee("function"), FAILING_CALLS) && site.function.is_some() => says_so(site),
        _ => None,
    };
    match is_announced() {
        Some(is_certain) => {
            is_certain
                || !(code.split_once('(').is_some_and(|(_, message)| DELIBERATE.is_match(message))
                    || is_abstract(site)
                    || is_refusal(site))
        }
        None => site.node.kind() == "function_definition" && is_hollow(site),
    }
}

/// A Python function whose docstring excuses its empty body, or an ellipsis where no signature is being declared.
fn is_hollow(site: &Site) -> bool {
    let first = site.node.child_by_field_name("body").map_or("", |body| head(body, site.text));
    let is_excused =
        first.starts_with(['"', '\'']) && EXCUSE.is_match(first.trim_start_matches(['"', '\'', ' ', '\n']));
    let is_free = site.parent.is_some_and(|parent| parent.kind() == "module");
    (is_excused && does_nothing(site.node, site.text))
        || (is_free && matches!(walk::statements(site.node)[..], [only] if head(only, site.text) == "..."))
}

/// Whether a failure's message calls the code unfinished (true) or only not implemented (false).
fn says_so(site: &Site) -> Option<bool> {
    let strings = descendants(site.node).take(40).filter(|node| node.kind().contains("string"));
    let message = strings.map(|node| head(node, site.text)).next()?;
    // An application about to-do lists has errors such as "todo not found".
    let words = message.trim_start_matches(['f', 'r']).trim_matches(['"', '\'', '`']);
    let is_topic = words.to_lowercase().contains("todo")
        && !words.starts_with("TODO")
        && !words.starts_with("todo:")
        && words != "todo";
    if UNFINISHED.is_match(message) && !is_topic { Some(true) } else { MISSING.is_match(message).then_some(false) }
}

/// One case among others is turned down, by a message that names it.
fn is_refusal(site: &Site) -> bool {
    let is_whole_body = || {
        site.function.is_some_and(|(function, _)| {
            function.descendant_count() < 400 && walk::statements(function).len() == 1 && {
                let only = walk::statements(function)[0];
                only.start_position().row == site.node.start_position().row
            }
        })
    };
    let names_a_value = site.head().contains(['{', '%', '+']);
    names_a_value && !is_whole_body()
}

fn is_abstract(site: &Site) -> bool {
    let (Some(class), Some((function, parent))) = (site.class, site.function) else { return false };
    let field = |name| class.child_by_field_name(name).map_or("", |node| head(node, site.text));
    let name = field("name");
    let is_base = ["Base", "Abstract", "Interface", "Mixin", "Servicer"].iter().any(|sign| name.contains(sign))
        || ["ABC", "Protocol"].iter().any(|sign| field("superclasses").contains(sign))
        || class.kind() != "class_definition" && class.kind() != "class_declaration"
        || head(class, site.text).split("class").next().is_some_and(|modifiers| modifiers.contains("abstract"));
    let docs = |node: Node| {
        node.child_by_field_name("body")
            .and_then(|body| body.named_child(0))
            .map_or("", |first| text_of(first, site.text))
    };
    let invites_override = |docs: &str| {
        docs.starts_with(['"', '\''])
            && ["ubclass", "verrid", "bstract", "ase class", "nterface"]
                .iter()
                .any(|sign| clip(docs, 2000).contains(sign))
    };
    is_base
        || (parent.kind() == "decorated_definition" && head(parent, site.text).contains("abstract"))
        || invites_override(docs(function))
        || invites_override(docs(class))
        || site.extended.contains(name)
}
