//! Structural patterns, through ast-grep, on the trees that the other rules already parsed.

use std::sync::LazyLock;

use ast_grep_core::matcher::PatternBuilder;
use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_core::{AstGrep, Pattern, PatternError};
use regex::{Captures, Regex};
use tree_sitter::Tree;

use super::Breach;
use crate::rules::Source;
use crate::rules::syntax::{Language, descendants, lines_of};
use crate::text;

/// ast-grep recurses over a pattern, and over code when a variable is used twice.
const LONGEST_PATTERN: usize = 500;
const DEEPEST_CODE: usize = 500;
/// Unlike `$`, this letter may start a name in every language.
const SIGIL: char = 'µ';

#[derive(Clone)]
struct Grammar(Language);

/// `None` if the pattern is not one piece of code in this language.
pub fn compile(pattern: &str, language: Language) -> Option<Pattern> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\$\$\$|\$+[A-Z_]"));
    let pattern = Some(pattern.trim()).filter(|pattern| !pattern.is_empty() && pattern.len() <= LONGEST_PATTERN)?;
    let code = VARIABLE.replace_all(pattern, |found: &Captures| found[0].replace('$', &SIGIL.to_string()));
    // A fragment parses as itself only where such code may stand.
    let settings: &[(&str, &str)] = match language {
        Language::Go => &[("func _() {\n", "\n}"), ("", "\n")],
        Language::Java => &[("", ""), ("", ";"), ("class C {", "}")],
        Language::Rust => &[("", ""), ("", ";")],
        _ => &[("", "")],
    };
    settings.iter().find_map(|(before, after)| {
        let context = format!("{before}{code}{after}");
        let tree = language.parse(&context)?;
        // `$$$` stands for statements or members too, where the grammar misses a `;` after it.
        let is_broken = |node: tree_sitter::Node| {
            node.is_error()
                || (node.is_missing()
                    && !context[..node.start_byte()]
                        .trim_end_matches(|c: char| c.is_ascii_uppercase())
                        .ends_with(SIGIL))
        };
        if descendants(tree.root_node()).any(is_broken) {
            return None;
        }
        let span = before.len()..before.len() + code.len();
        let is_whole = |node: &tree_sitter::Node| {
            node.is_named()
                && node.start_byte() == span.start
                && (span.end..=span.end + usize::from(*after == ";")).contains(&node.end_byte())
        };
        let node = descendants(tree.root_node())
            .skip(1)
            .filter(is_whole)
            .last()
            .filter(|node| node.kind() != "statement_list")?;
        Pattern::contextual(&context, node.kind(), Grammar(language)).ok()
    })
}

/// `None` if the file cannot be searched safely.
pub fn breaches(source: &Source, patterns: &[Pattern]) -> Option<Vec<Breach>> {
    if patterns.is_empty() {
        return Some(Vec::new());
    }
    let Some((language, tree)) = source.language.and_then(|it| Some((it, source.tree()?))) else {
        return Some(Vec::new());
    };
    if is_too_deep(tree) {
        return None;
    }
    let document = AstGrep::doc(StrDoc { src: source.text.clone(), lang: Grammar(language), tree: tree.clone() });
    let root = document.root();
    let breach = |found: ast_grep_core::NodeMatch<StrDoc<Grammar>>| {
        let code = found.text();
        // The first line stands for the whole, so an edit inside an old match does not make it new.
        let first =
            text::clip(code.split_once("{\n").or(code.split_once(":\n")).map_or(&*code, |(first, _)| first), 2000);
        let identity = first.split_whitespace().collect::<String>().replace(",)", ")");
        Breach {
            identity,
            what: format!("`{}`", text::clip(&crate::text::secret::redact(&text::one_line(&first)), 80)),
            lines: lines_of(found.get_inner_node()),
        }
    };
    Some(patterns.iter().flat_map(|pattern| root.find_all(pattern)).map(breach).collect())
}

fn is_too_deep(tree: &Tree) -> bool {
    let mut ends = Vec::new();
    descendants(tree.root_node()).any(|node| {
        while ends.pop_if(|end| *end <= node.start_byte()).is_some() {}
        ends.push(node.end_byte());
        ends.len() > DEEPEST_CODE
    })
}

impl ast_grep_core::Language for Grammar {
    fn expando_char(&self) -> char {
        SIGIL
    }

    fn kind_to_id(&self, kind: &str) -> u16 {
        self.0.grammar().id_for_node_kind(kind, true)
    }

    fn field_to_id(&self, field: &str) -> Option<u16> {
        self.0.grammar().field_id_for_name(field).map(|id| id.get())
    }

    fn build_pattern(&self, builder: &PatternBuilder) -> Result<Pattern, PatternError> {
        builder.build(|source| StrDoc::try_new(source, self.clone()))
    }
}

impl LanguageExt for Grammar {
    fn get_ts_language(&self) -> tree_sitter::Language {
        self.0.grammar()
    }
}
