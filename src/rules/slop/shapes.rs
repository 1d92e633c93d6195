//! Comments known by their shape: banners, and code that was commented out.

use super::comment::{Comment, Placement, Span, unmarked};
use super::words::Words;
use crate::rules::syntax::Language;

const RULE_MARKS: &str = "=-*#~_/+─━═—";
const SHORTEST_RULE: usize = 3;
const LONGEST_TITLE: usize = 6;

/// Words that may stand beside a name in code.
static KEYWORDS: Words = Words::new(
    "and as assert async auto await bool break case catch char class const continue def defer del do done double echo \
     elif else elsif end enum esac except export extends fi final finally float fn for from func function go if impl \
     implements import in include instanceof int is lambda let local long match mod mut new not of or package pass print \
     private protected pub public puts raise range require return static struct then throw throws try type typeof \
     unsigned use using var void while with yield",
);

static COMMANDS: Words = Words::new("cd chmod cp curl echo export git local mkdir mv printf rm set source");

const ASSIGNMENTS: &[&str] = &[" = ", " := ", " += ", " -= ", " ||= "];

/// A rule of repeated marks, with a short title at most. Tables and diagrams have more than that.
pub fn is_banner(comment: &Comment) -> bool {
    let is_mark = |c: char| RULE_MARKS.contains(c);
    let has_rule = |line: &&str| {
        let [left, right] =
            [line.chars().take_while(|c| is_mark(*c)).count(), line.chars().rev().take_while(|c| is_mark(*c)).count()];
        left.max(right) > SHORTEST_RULE || left.min(right) >= 2
    };
    let mut titles = comment
        .lines
        .iter()
        .map(|line| line.trim_matches(|c| is_mark(c) || c == ' '))
        .filter(|title| !title.is_empty());
    let is_title = |title: &str| {
        title.starts_with(char::is_alphanumeric)
            && !title.contains(['|', '^'])
            && title.split_whitespace().count() <= LONGEST_TITLE
    };
    !comment.is_trailing
        && comment.lines.iter().any(has_rule)
        && titles.next().is_none_or(is_title)
        && titles.next().is_none()
}

/// The rows of the two rules that box in a text. The text may be worth keeping, so it is no part of the finding.
pub fn frame(comment: &Comment) -> Option<[usize; 2]> {
    let is_rule = |span: &Span| {
        let line = unmarked(span.text);
        span.first == span.last && line.chars().count() > SHORTEST_RULE && line.chars().all(|c| RULE_MARKS.contains(c))
    };
    let [top, inside @ .., bottom] = &comment.spans[..] else { return None };
    let is_table = inside.iter().any(|span| is_rule(span) || span.text.contains(['|', '│']));
    (is_rule(top) && is_rule(bottom) && !is_table && !comment.is_trailing && comment.place != Placement::Api)
        .then_some([top.first, bottom.first])
}

/// Every line reads as code, and one is a whole statement. An example has a line of prose to introduce it.
pub fn is_code(comment: &Comment) -> bool {
    let lines = || comment.lines.iter().map(|line| without_strings(line));
    let opens_as_code = |line: String| {
        line.contains(|c: char| c.is_ascii_punctuation() && !",-".contains(c)) || is_statement(&line, comment.language)
    };
    !comment.is_trailing
        && lines().next().is_some_and(opens_as_code)
        && lines().all(|line| !is_prose(&line))
        && lines().any(|line| is_statement(line.trim_end(), comment.language))
}

/// Also drops a comment within the comment.
fn without_strings(line: &str) -> String {
    let mut quote = None;
    let mut previous = ' ';
    let mut code = String::new();
    for c in line.chars() {
        match quote {
            Some(open) if c == open && previous != '\\' => quote = None,
            Some(_) => {}
            None if matches!(c, '"' | '`') || (c == '\'' && !previous.is_alphabetic() && !"&<".contains(previous)) => {
                quote = Some(c);
                code.push('"');
            }
            None => code.push(c),
        }
        previous = c;
    }
    [" //", " # "]
        .iter()
        .filter_map(|marker| code.find(marker))
        .min()
        .map_or(code.as_str(), |end| &code[..end])
        .to_owned()
}

fn is_prose(line: &str) -> bool {
    let is_word = |word: &str| word.trim_end_matches([',', '.', ':']).chars().all(|c| c.is_alphabetic() || c == '\'');
    let words: Vec<_> = line.split_whitespace().collect();
    let is_plain = |word: &&str| is_word(word) && !KEYWORDS.has(word.trim_end_matches(':'));
    let has_syntax = line.contains(['=', '(', ';', '{', '$', '"']);
    let run = if has_syntax { 3 } else { 2 };
    let is_label = |word: &&str| is_plain(word) && word.ends_with(':') && word.starts_with(char::is_uppercase);
    let is_sketch = line.contains("...") && !line.contains("...)") && !line.contains("(...");
    words.windows(run).any(|run| run.iter().all(is_plain))
        || words.first().is_some_and(is_label)
        || is_sketch
        || line.starts_with(">>>")
}

/// Languages that end statements with `;` are held to that, so that a formula such as `size = a + b` is kept.
fn is_statement(line: &str, language: Language) -> bool {
    let name_length = line.find(|c: char| !c.is_alphanumeric() && !"_.:$@![]\"".contains(c)).unwrap_or(line.len());
    let (name, rest) = line.split_at(name_length);
    let is_keyword = KEYWORDS.has(name);
    let has_syntax = rest.contains(['(', '=', '.', '"', '[', '$']) || line.contains("::");
    let is_terminated = line.ends_with([';', '{']) && (is_keyword || has_syntax || rest == "++;");
    if is_terminated || is_import(line, language) {
        return true;
    }
    // One letter before a bracket is mathematics: `O(n)`, `f(x)`.
    let is_call = name.len() > 1 && rest.starts_with('(') && rest.ends_with(')') && !rest.contains(") = ");
    let assigns = !name.is_empty() && ASSIGNMENTS.iter().any(|sign| rest.starts_with(sign));
    match language {
        Language::Python => {
            let is_clause = is_keyword && has_syntax && (line.ends_with([':', ')', ']']) || name == "assert");
            let returns_name = name == "return" && rest.split_whitespace().count() == 1 && rest.contains(['_', '.']);
            is_call || assigns || is_clause || returns_name
        }
        Language::Go | Language::JavaScript | Language::TypeScript | Language::Tsx | Language::Ruby => match name {
            "const" | "let" | "var" => rest.contains(" = "),
            "return" | "await" | "defer" | "go" | "def" => rest.ends_with(')') && !rest.contains(" ("),
            "puts" | "raise" => has_syntax,
            _ => is_call || assigns || line.contains(" := "),
        },
        Language::Shell => {
            let has_arguments = rest.contains(['"', '$', '=', '/']) || rest.starts_with(" -");
            let opens_block = line.ends_with("; then") || line.ends_with("; do");
            (!name.is_empty() && rest.starts_with('=')) || opens_block || (COMMANDS.has(name) && has_arguments)
        }
        Language::Rust | Language::Java | Language::C | Language::Cpp | Language::CSharp => false,
    }
}

fn is_import(line: &str, language: Language) -> bool {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["from", _, "import", ..] | ["import", _, "as", _] | ["import", .., "from", "\""] => true,
        ["#include", _] | ["require" | "import", "\""] => true,
        ["import", _] => language == Language::Python,
        _ => false,
    }
}
