//! One pass over a syntax tree that knows, at each node, what encloses it.

use std::collections::HashSet;

use tree_sitter::Node;

use crate::rules::Source;
use crate::rules::syntax::{Language, text_of};

/// Rules see only the start of a node, which keeps the pass linear however deep the tree is.
const HEAD: usize = 240;

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub node: Node<'a>,
    pub text: &'a str,
    pub language: Language,
    pub parent: Option<Node<'a>>,
    /// The function around the node, and that function's parent, which holds its decorators or its name.
    pub function: Option<(Node<'a>, Node<'a>)>,
    /// The class or trait around the node.
    pub class: Option<Node<'a>>,
    /// What a Rust attribute or a comment is written above.
    pub subject: Option<Node<'a>>,
    pub in_test: bool,
    /// The classes that others in this file extend.
    pub extended: &'a HashSet<&'a str>,
}

pub fn visit(source: &Source, in_test: bool, mut look: impl FnMut(&Site)) {
    let (Some(tree), Some(language)) = (source.tree(), source.language) else { return };
    let text = source.text.as_str();
    let extended = &extended_classes(text);
    let mut cursor = tree.walk();
    let root = tree.root_node();
    let mut open = vec![Site {
        node: root,
        text,
        language,
        parent: None,
        function: None,
        class: None,
        subject: None,
        in_test,
        extended,
    }];
    while let Some(site) = open.pop() {
        look(&site);
        let mut inner = Site { parent: Some(site.node), ..site };
        if is_function(site.node) {
            inner.function = Some((site.node, site.parent.unwrap_or(root)));
        } else if matches!(
            site.node.kind(),
            "class_definition"
                | "class_declaration"
                | "abstract_class_declaration"
                | "interface_declaration"
                | "trait_item"
        ) {
            inner.class = Some(site.node);
            inner.function = None;
        }
        let first = open.len();
        let mut is_gated = false;
        for node in site.node.named_children(&mut cursor) {
            let is_attribute = node.kind() == "attribute_item";
            open.push(Site { node, in_test: inner.in_test || (is_gated && !is_attribute), ..inner });
            is_gated = if is_attribute {
                is_gated || gates_on_test(&compact(node, text))
            } else {
                is_gated && node.is_extra()
            };
            inner.in_test |= node.kind() == "inner_attribute_item" && compact(node, text) == "#![cfg(test)]";
        }
        open[first..].reverse();
        let mut subject = None;
        for site in &mut open[first..] {
            site.subject = subject;
            subject =
                if site.node.kind() == "attribute_item" || site.node.is_extra() { subject } else { Some(site.node) };
        }
    }
}

impl<'a> Site<'a> {
    pub fn code(&self) -> String {
        compact(self.node, self.text)
    }

    pub fn head(&self) -> &'a str {
        head(self.node, self.text)
    }

    /// For a message. A credential that was cut short would no longer be recognised, so it goes first.
    pub fn quote(&self) -> String {
        crate::text::clip(&crate::text::secret::redact(self.head()), 80)
    }

    /// The name of a Rust macro that is called among the bare tokens of another.
    pub fn macro_in_macro(&self) -> Option<&'a str> {
        let is_token = self.node.kind() == "identifier" && self.parent?.kind() == "token_tree";
        (is_token && self.text.get(self.node.end_byte()..)?.starts_with("!(")).then(|| self.head())
    }

    pub fn is_comment(&self) -> bool {
        matches!(self.node.kind(), "comment" | "line_comment" | "block_comment")
    }

    /// The lines of a comment, without its markers.
    pub fn comment_lines(&self) -> impl Iterator<Item = &'a str> {
        let is_marker = |c: char| c.is_whitespace() || matches!(c, '/' | '*' | '#' | '!');
        text_of(self.node, self.text).lines().map(move |line| line.trim_matches(is_marker))
    }

    pub fn function_name(&self) -> &'a str {
        self.function.map_or("", |(function, parent)| name_of(function, parent, self.text))
    }
}

/// The names that a file uses outside its tests.
pub fn product_names(source: &Source) -> HashSet<String> {
    let mut names = HashSet::new();
    visit(source, false, |site| {
        if !site.in_test && site.node.kind().ends_with("identifier") {
            names.insert(site.head().to_owned());
        }
    });
    names
}

pub fn is_function(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_item"
            | "function_definition"
            | "function_declaration"
            | "method_declaration"
            | "method_definition"
            | "function_expression"
            | "arrow_function"
            | "lambda"
    )
}

/// A function's own name, or that of what it is assigned to.
pub fn name_of<'a>(function: Node, parent: Node, text: &'a str) -> &'a str {
    let assigned = || ["name", "key", "left"].iter().find_map(|field| parent.child_by_field_name(field));
    let name = function.child_by_field_name("name").or_else(assigned).map_or("", |name| head(name, text));
    name.rsplit('.').next().unwrap_or_default()
}

/// The statements of a function, without comments and docstrings. An expression body is one statement.
pub fn statements(function: Node<'_>) -> Vec<Node<'_>> {
    let Some(body) = function.child_by_field_name("body") else { return Vec::new() };
    if !body.kind().ends_with("block") {
        return vec![body];
    }
    let list = body.named_children(&mut body.walk()).find(|child| child.kind() == "statement_list").unwrap_or(body);
    let is_docstring = |node: &Node| {
        node.kind() == "expression_statement" && node.named_child(0).is_some_and(|it| it.kind() == "string")
    };
    list.named_children(&mut list.walk()).filter(|node| !node.is_extra() && !is_docstring(node)).collect()
}

pub fn head<'a>(node: Node, text: &'a str) -> &'a str {
    let whole = text_of(node, text);
    &whole[..whole.floor_char_boundary(HEAD)]
}

/// The start of a node, without spaces and with one kind of quote.
pub fn compact(node: Node, text: &str) -> String {
    let mut code = head(node, text).replace(['\'', '`'], "\"");
    code.retain(|c| !c.is_whitespace());
    code
}

fn gates_on_test(attribute: &str) -> bool {
    ["#[cfg(test)", "#[cfg(all(test,", "#[cfg(any(test,", "#[test", "#[rstest", "#[bench"]
        .iter()
        .any(|start| attribute.starts_with(start))
        || attribute.contains("::test")
}

fn extended_classes(text: &str) -> HashSet<&str> {
    let headers = text.lines().filter_map(|line| line.split_once("class ")?.1.split_once(['(', ' ']));
    headers.flat_map(|(_, bases)| bases.split(|c: char| !c.is_alphanumeric() && c != '_')).collect()
}
