//! Turns a tree-sitter tree into [`Code`]. The grammars share most node names, so one match serves them all.

use tree_sitter::Node;

use super::code::{Code, Kind, Lines, leaf, node};
use super::literals;
use super::script::is_script;
use crate::rules::syntax::{Language, lines_of, text_of};

/// Anything nested deeper is kept as one piece of text.
pub const DEEPEST: usize = 100;

/// Wrappers that change nothing that a rule asks about.
const TRANSPARENT: &[&str] = &[
    "parenthesized_expression",
    "expression_statement",
    "reference_expression",
    "non_null_expression",
    "as_expression",
    "satisfies_expression",
    "generic_function",
    "generic_type",
    "literal_element",
    "as_pattern",
    "with_item",
    "else_clause",
    "finally_clause",
    "decorator",
    "unsafe_block",
    "match_pattern",
];

#[derive(Clone, Copy)]
pub struct Lowering<'a> {
    pub language: Language,
    pub source: &'a str,
    /// For the inside of a macro, which is parsed on its own: the lines before it, and the macros around it.
    pub line_offset: usize,
    pub macros: usize,
    pub depth: usize,
}

pub fn children(parent: Node<'_>) -> Vec<Node<'_>> {
    parent.named_children(&mut parent.walk()).filter(|child| !child.is_extra() || child.is_error()).collect()
}

impl<'a> Lowering<'a> {
    pub fn new(language: Language, source: &'a str) -> Self {
        Self { language, source, line_offset: 0, macros: 0, depth: 0 }
    }

    pub fn lower(self, at: Node<'_>) -> Code {
        if self.depth > DEEPEST {
            return self.make(at, Kind::Text, self.text(at).split_whitespace().collect::<String>(), Vec::new());
        }
        let inner = Self { depth: self.depth + 1, ..self };
        inner.value(at).or_else(|| inner.statement(at)).or_else(|| inner.definition(at)).unwrap_or_else(|| {
            match (at.child_count(), children(at).first()) {
                (0, _) => inner.make(at, Kind::Name, inner.text(at), Vec::new()),
                (_, Some(first)) if TRANSPARENT.contains(&at.kind()) => inner.lower(*first),
                _ => inner.make(at, Kind::Other, at.kind(), inner.each(at)),
            }
        })
    }

    pub fn text(self, at: Node<'_>) -> &'a str {
        text_of(at, self.source)
    }

    pub fn lines(self, at: Node<'_>) -> Lines {
        let (first, last) = lines_of(at);
        (first + self.line_offset, last + self.line_offset)
    }

    pub fn make(self, at: Node<'_>, kind: Kind, text: impl Into<String>, parts: Vec<Code>) -> Code {
        node(kind, text, parts, self.lines(at))
    }

    pub fn each(self, at: Node<'_>) -> Vec<Code> {
        children(at).into_iter().map(|child| self.lower(child)).collect()
    }

    /// The first of these fields that the node has.
    pub fn field(self, at: Node<'_>, names: &[&str]) -> Option<Code> {
        names.iter().find_map(|name| at.child_by_field_name(name)).map(|child| self.lower(child))
    }

    pub fn field_or_empty(self, at: Node<'_>, names: &[&str]) -> Code {
        self.field(at, names).unwrap_or_else(|| leaf(Kind::Block, ""))
    }

    pub fn field_text(self, at: Node<'_>, names: &[&str]) -> &'a str {
        names.iter().find_map(|name| at.child_by_field_name(name)).map_or("", |child| self.text(child))
    }

    fn value(self, at: Node<'_>) -> Option<Code> {
        let make = |kind, text: &str, parts| self.make(at, kind, text, parts);
        if let Some((kind, text)) = literals::read(at.kind(), self.text(at))
            && !is_interpolated(at)
        {
            return Some(make(kind, &text, Vec::new()));
        }
        Some(match at.kind() {
            "string" | "template_string" => {
                let pieces =
                    children(at).into_iter().filter(|piece| !matches!(piece.kind(), "string_start" | "string_end"));
                make(Kind::Template, literals::unquoted(self.text(at)), pieces.map(|piece| self.lower(piece)).collect())
            }
            "concatenated_string" => {
                make(Kind::Text, &self.each(at).iter().map(|piece| &*piece.text).collect::<String>(), vec![])
            }
            "attribute"
            | "member_expression"
            | "field_expression"
            | "selector_expression"
            | "field_access"
            | "scoped_identifier"
            | "scoped_type_identifier"
            | "qualified_type" => {
                let owner = self.field(at, &["object", "value", "operand", "path", "scope", "package"])?;
                make(Kind::Member, self.field_text(at, &["attribute", "property", "field", "name"]), vec![owner])
            }
            "call"
            | "call_expression"
            | "new_expression"
            | "object_creation_expression"
            | "method_invocation"
            | "annotation"
            | "marker_annotation" => self.call(at)?,
            "subscript_expression" => {
                let key = at.child_by_field_name("index").filter(|key| key.kind() == "string")?;
                make(Kind::Member, literals::unquoted(self.text(key)), vec![self.field(at, &["object"])?])
            }
            "macro_invocation" => self.macro_call(at)?,
            "try_expression" => make(Kind::Call, "", vec![make(Kind::Member, "unwrap", self.each(at))]),
            "keyword_argument" | "pair" | "keyed_element" | "element_value_pair" | "field_initializer" => {
                let [key, value] = <[Code; 2]>::try_from(self.each(at)).ok()?;
                match key.kind {
                    Kind::Name => make(Kind::Pair, &key.text, vec![value]),
                    Kind::Text if is_script(self.language) => make(Kind::Pair, &key.text, vec![value]),
                    _ => make(Kind::Pair, &key.text, vec![value, key.clone()]),
                }
            }
            "list"
            | "tuple"
            | "set"
            | "array"
            | "array_expression"
            | "tuple_expression"
            | "array_initializer"
            | "element_value_array_initializer"
            | "literal_value"
            | "pattern_list"
            | "tuple_pattern"
            | "array_pattern"
            | "dictionary"
            | "object"
            | "field_initializer_list" => {
                let mut elements = self.each(at);
                if elements.iter().all(|element| element.kind == Kind::Pair) {
                    elements.sort_by(|one, other| one.text.cmp(&other.text));
                }
                make(Kind::List, "", elements)
            }
            "expression_list" => match self.each(at) {
                one if one.len() == 1 => one[0].clone(),
                many => make(Kind::List, "", many),
            },
            "composite_literal" | "struct_expression" | "array_creation_expression" => {
                let body = self.field(at, &["body", "value"])?;
                let name = self.field(at, &["type", "name"]);
                make(Kind::List, name.as_ref().map_or("", |name| name.last_name()), body.parts.clone())
            }
            "binary_expression" | "binary_operator" | "boolean_operator" | "comparison_operator" => self.binary(at)?,
            "instanceof_expression" => make(Kind::Binary, "instanceof", self.each(at).get(..2)?.to_vec()),
            "let_condition" => {
                make(Kind::Binary, "matches", vec![self.field(at, &["value"])?, self.field(at, &["pattern"])?])
            }
            "not_operator" | "unary_expression" | "unary_operator" => {
                let operand = self.lower(*children(at).last()?);
                match self.text(at.child(0)?) {
                    "!" | "not" => make(Kind::Not, "", vec![operand]),
                    "-" if operand.kind == Kind::Number => make(Kind::Number, &format!("-{}", operand.text), vec![]),
                    "&" | "*" => operand,
                    operator => make(Kind::Other, operator, vec![operand]),
                }
            }
            "await" | "await_expression" => make(Kind::Await, "", vec![self.lower(*children(at).first()?)]),
            _ => return None,
        })
    }

    fn call(self, at: Node<'_>) -> Option<Code> {
        let callee = match self.field(at, &["object"]) {
            Some(owner) => self.make(at, Kind::Member, self.field_text(at, &["name"]), vec![owner]),
            None => self.field(at, &["function", "constructor", "name", "type"])?,
        };
        if self.language == Language::Rust && callee.is(Kind::Member, "expect") {
            return Some(self.make(
                at,
                Kind::Call,
                "",
                vec![self.make(at, Kind::Member, "unwrap", callee.parts.clone())],
            ));
        }
        let mut parts = vec![callee];
        match at.child_by_field_name("arguments") {
            Some(list) if list.kind().contains("argument") => parts.extend(self.each(list)),
            only => parts.extend(only.map(|only| self.lower(only))),
        }
        parts.extend(children(at).into_iter().filter(|body| body.kind() == "class_body").map(|body| self.lower(body)));
        Some(self.make(at, Kind::Call, "", parts))
    }

    /// `a < b < c` becomes `a < b && b < c`.
    fn binary(self, at: Node<'_>) -> Option<Code> {
        let operands = self.each(at);
        let mut cursor = at.walk();
        let operators = at.children(&mut cursor).filter(|child| !child.is_named()).map(|operator| operator.kind());
        let is_python = self.language == Language::Python;
        let pairs = operators.zip(operands.windows(2)).take(8).map(|(operator, pair)| {
            let operator = match operator {
                "and" => "&&",
                "or" => "||",
                "is" => "==",
                "is not" => "!=",
                "in" if !is_python => "has",
                other => other,
            };
            match (pair[0].kind, operator, pair[1].kind) {
                (Kind::Text, "+", Kind::Text) => {
                    self.make(at, Kind::Text, [&*pair[0].text, &pair[1].text].concat(), vec![])
                }
                _ => self.make(at, Kind::Binary, operator, pair.to_vec()),
            }
        });
        pairs.reduce(|left, right| self.make(at, Kind::Binary, "&&", vec![left, right]))
    }

    /// Nested blocks are flattened, and Rust's attributes join the item that follows them.
    pub fn block(self, at: Node<'_>) -> Code {
        let mut statements = Vec::new();
        let mut marks = Vec::new();
        for child in children(at) {
            match child.kind() {
                "attribute_item" => marks.extend(self.attribute(child)),
                "inner_attribute_item" => {
                    statements.extend(self.attribute(child).map(|mark| self.make(child, Kind::Mark, "", vec![mark])));
                }
                "empty_statement" | "pass_statement" => {}
                _ => statements.extend_from_slice(marked(self.lower(child), std::mem::take(&mut marks)).statements()),
            }
        }
        self.make(at, Kind::Block, "", statements)
    }
}

fn is_interpolated(string: Node<'_>) -> bool {
    children(string).iter().any(|piece| matches!(piece.kind(), "interpolation" | "template_substitution"))
}

/// On anything but a definition only `cfg` matters, and it acts as a condition.
pub fn marked(item: Code, marks: Vec<Code>) -> Code {
    let Some(first) = marks.first() else { return item };
    let lines = (first.lines.0, item.lines.1);
    if matches!(item.kind, Kind::Function | Kind::Group | Kind::Module) {
        let mut parts = item.parts.clone();
        parts[0] = node(Kind::List, "", [marks, parts[0].parts.clone()].concat(), lines);
        return node(item.kind, &item.text, parts, lines);
    }
    let conditions = marks.into_iter().filter(|mark| mark.last_name() == "cfg").take(4);
    conditions.fold(item, |item, cfg| node(Kind::If, "", vec![cfg, item, leaf(Kind::Block, "")], lines))
}
