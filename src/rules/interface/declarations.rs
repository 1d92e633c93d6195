//! The public declarations of one file, by each language's own idea of public.

use std::collections::HashSet;

use tree_sitter::Node;

use super::signature;
use crate::rules::Source;
use crate::rules::syntax::{Language, descendants, text_of};

/// Modules and classes that are nested deeper than this are not read.
const DEEPEST: usize = 16;

pub struct Public {
    pub line: usize,
    pub text: String,
    /// With its owner's name. It stays the same when the declaration is altered.
    pub name: String,
    /// The text as a formatter leaves it alone.
    pub shape: String,
}

/// What holds a declaration.
#[derive(Default)]
struct Owner {
    name: String,
    /// Its members are public without saying so, as those of a trait, an interface or an enum are.
    is_open: bool,
    depth: usize,
}

struct Reader<'a> {
    text: &'a str,
    /// The names that a script exports somewhere else than where it declares them.
    exported: HashSet<&'a str>,
    found: Vec<Public>,
}

pub fn of(source: &Source) -> Vec<Public> {
    let (Some(tree), Some(language)) = (source.tree(), source.language) else { return Vec::new() };
    let root = tree.root_node();
    let mut reader = Reader { text: &source.text, exported: HashSet::new(), found: Vec::new() };
    let top = Owner::default();
    match language {
        Language::Rust => reader.rust(root, &top),
        Language::Python => reader.python(root, &top),
        Language::Go => reader.go(root),
        Language::Java => reader.java(root, &top),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            reader.exported = exported_names(root, &source.text);
            reader.script(root, &top);
        }
        _ => {}
    }
    reader.found
}

impl Owner {
    fn inner(&self, name: &str, is_open: bool) -> Self {
        let name = if self.name.is_empty() { name.to_owned() } else { format!("{}.{name}", self.name) };
        Self { name, is_open, depth: self.depth + 1 }
    }

    /// The named children of `list`, which this owner holds.
    fn members<'t>(&self, list: Node<'t>) -> Vec<Node<'t>> {
        if self.depth > DEEPEST { Vec::new() } else { children(list) }
    }
}

impl<'a> Reader<'a> {
    fn rust(&mut self, list: Node, owner: &Owner) {
        let mut is_for_tests = false;
        for node in owner.members(list).into_iter().filter(|node| !node.is_extra()) {
            if node.kind().ends_with("attribute_item") {
                let attribute = text_of(node, self.text).replace(' ', "");
                if attribute == "#![cfg(test)]" {
                    return;
                }
                is_for_tests |= ["#[cfg(test)", "#[cfg(all(test,", "#[test"].iter().any(|it| attribute.starts_with(it));
                continue;
            }
            if std::mem::take(&mut is_for_tests) {
                continue;
            }
            let is_impl = node.kind() == "impl_item";
            let says_public = self.child_text(node, "visibility_modifier") == "pub";
            let is_public = says_public || (owner.is_open && node.child_by_field_name("name").is_some());
            if is_public || (is_impl && node.child_by_field_name("trait").is_some()) {
                self.add(node, owner, "");
            }
            let has_members = match node.kind() {
                "impl_item" | "mod_item" => true,
                "struct_item" | "union_item" | "enum_item" | "trait_item" => is_public,
                _ => false,
            };
            if let Some(body) = node.child_by_field_name("body").filter(|_| has_members) {
                let name = self.field(node, if is_impl { "type" } else { "name" });
                self.rust(body, &owner.inner(name, matches!(node.kind(), "enum_item" | "trait_item")));
            }
        }
    }

    fn python(&mut self, list: Node, owner: &Owner) {
        for statement in owner.members(list) {
            let node = match statement.kind() {
                "decorated_definition" => statement.child_by_field_name("definition"),
                "expression_statement" => statement.named_child(0),
                _ => Some(statement),
            };
            let Some(node) = node else { continue };
            let name = match node.kind() {
                "function_definition" | "class_definition" => self.field(node, "name"),
                "assignment" => self.field(node, "left"),
                _ => continue,
            };
            let is_special = name.starts_with("__") && name.ends_with("__") && node.kind() != "assignment";
            if (name.starts_with('_') && !is_special) || name.contains(['.', '[']) {
                continue;
            }
            // A decorator's name says how to call the function. Its arguments are values.
            let decorators = children(statement).into_iter().filter(|child| child.kind() == "decorator");
            let names = decorators.filter_map(|decorator| text_of(decorator, self.text).split(['(', ' ', '#']).next());
            let prefix: String = names.flat_map(|name| [name, " "]).collect();
            self.add(node, owner, &prefix);
            if let Some(body) = node.child_by_field_name("body").filter(|_| node.kind() == "class_definition") {
                self.python(body, &owner.inner(name, true));
            }
        }
    }

    fn go(&mut self, root: Node) {
        let top = Owner::default();
        for node in children(root) {
            let keyword = match node.kind() {
                "function_declaration" | "method_declaration" if self.is_capitalised(node) => {
                    self.add(node, &top, "");
                    continue;
                }
                "type_declaration" => "type ",
                "const_declaration" => "const ",
                "var_declaration" => "var ",
                _ => continue,
            };
            let list = children(node).into_iter().find(|child| child.kind() == "var_spec_list").unwrap_or(node);
            for spec in children(list) {
                if self.is_capitalised(spec) {
                    self.go_spec(spec, keyword);
                }
            }
        }
    }

    fn go_spec(&mut self, spec: Node, keyword: &str) {
        let top = Owner::default();
        let name = self.field(spec, "name");
        let members = match spec.child_by_field_name("type") {
            Some(kind) if kind.kind() == "interface_type" => {
                self.push(spec, &top, format!("{keyword}{name} interface"));
                children(kind)
            }
            kind => {
                self.add(spec, &top, keyword);
                let fields = kind.filter(|kind| kind.kind() == "struct_type").and_then(|kind| kind.named_child(0));
                fields.map(children).unwrap_or_default()
            }
        };
        for member in members {
            if self.is_capitalised(member) {
                self.add(member, &top.inner(name, true), "");
            }
        }
    }

    fn java(&mut self, list: Node, owner: &Owner) {
        for node in owner.members(list) {
            if node.kind() == "enum_body_declarations" {
                self.java(node, &Owner { name: owner.name.clone(), is_open: false, depth: owner.depth });
                continue;
            }
            let modifiers: Vec<_> = self.child_text(node, "modifiers").split_whitespace().collect();
            let is_public = modifiers.contains(&"public")
                || modifiers.contains(&"protected")
                || (owner.is_open && !modifiers.contains(&"private"));
            if !is_public || !(node.kind().ends_with("_declaration") || node.kind() == "enum_constant") {
                continue;
            }
            self.add(node, owner, "");
            let body = node.child_by_field_name("body").filter(|_| node.kind() != "enum_constant");
            if let Some(body) = body.filter(|body| !matches!(body.kind(), "block" | "constructor_body")) {
                self.java(body, &owner.inner(self.field(node, "name"), body.kind() != "class_body"));
            }
        }
    }

    fn script(&mut self, list: Node, owner: &Owner) {
        for node in owner.members(list) {
            match node.kind() {
                "export_statement" => match node.child_by_field_name("declaration") {
                    Some(declaration) => {
                        let is_default = !self.child_text(node, "default").is_empty();
                        self.script_declaration(
                            declaration,
                            owner,
                            if is_default { "export default " } else { "export " },
                        );
                    }
                    None => self.script_value(node, node.child_by_field_name("value"), owner),
                },
                "expression_statement" => {
                    if let Some(assignment) = commonjs_export(node, self.text) {
                        self.script_value(assignment, assignment.child_by_field_name("right"), owner);
                    }
                }
                _ => self.script_declaration(node, owner, ""),
            }
        }
    }

    /// Without a `prefix` that exports it, a declaration is public only if it is exported elsewhere.
    fn script_declaration(&mut self, node: Node, owner: &Owner, prefix: &str) {
        if matches!(node.kind(), "lexical_declaration" | "variable_declaration") {
            let keyword = node.child(0).map_or("", |keyword| keyword.kind());
            for variable in children(node).into_iter().filter(|child| !child.is_extra()) {
                if !prefix.is_empty() || self.exported.contains(self.field(variable, "name")) {
                    self.add(variable, owner, &format!("{prefix}{keyword} "));
                }
            }
        } else if !prefix.is_empty() || self.exported.contains(self.field(node, "name")) {
            self.add(node, owner, prefix);
            self.script_members(node, owner);
        }
    }

    /// An export of an expression, of which only the names and the signatures are shown.
    fn script_value(&mut self, export: Node, value: Option<Node>, owner: &Owner) {
        let head = signature::of(export, self.text);
        match value {
            Some(name) if name.kind() == "identifier" => {
                let sign = if export.kind() == "export_statement" { "" } else { " =" };
                self.push(export, owner, format!("{head}{sign} {}", text_of(name, self.text)));
            }
            Some(object) if object.kind() == "object" => {
                for member in children(object).into_iter().filter(|it| !it.is_extra() && it.kind() != "spread_element")
                {
                    self.add(member, &owner.inner(&head, true), "");
                }
            }
            _ => {
                self.push(export, owner, head);
                value.into_iter().for_each(|class| self.script_members(class, owner));
            }
        }
    }

    fn script_members(&mut self, node: Node, owner: &Owner) {
        let Some(body) = node.child_by_field_name("body") else { return };
        let inner = owner.inner(self.field(node, "name"), true);
        if matches!(node.kind(), "internal_module" | "module") {
            return self.script(body, &inner);
        }
        if !matches!(body.kind(), "class_body" | "interface_body" | "enum_body") {
            return;
        }
        for member in children(body) {
            let is_private = self.child_text(member, "accessibility_modifier") == "private"
                || !self.child_text(member, "private_property_identifier").is_empty();
            if !is_private && !member.is_extra() && !matches!(member.kind(), "decorator" | "class_static_block") {
                self.add(member, &inner, "");
            }
        }
    }

    fn add(&mut self, node: Node, owner: &Owner, prefix: &str) {
        if !node.is_error() {
            self.push(node, owner, format!("{prefix}{}", signature::of(node, self.text)));
        }
    }

    fn push(&mut self, node: Node, owner: &Owner, signature: String) {
        let named = node.child_by_field_name("declarator").unwrap_or(node);
        let name = ["name", "left", "property", "key"].iter().find_map(|field| named.child_by_field_name(field));
        let line = name.unwrap_or(node).start_position().row + 1;
        let own_name = name.map_or(signature.as_str(), |name| text_of(name, self.text));
        let name = format!("{} {} {own_name}", owner.name, self.field(node, "receiver"));
        let text = if owner.name.is_empty() { signature } else { format!("{}: {signature}", owner.name) };
        let shape = text.replace([' ', ',', ';'], "").replace('\'', "\"");
        self.found.push(Public { line, text, name, shape });
    }

    fn field(&self, node: Node, field: &str) -> &'a str {
        node.child_by_field_name(field).map_or("", |child| text_of(child, self.text))
    }

    fn child_text(&self, node: Node, kind: &str) -> &'a str {
        node.children(&mut node.walk()).find(|child| child.kind() == kind).map_or("", |child| text_of(child, self.text))
    }

    fn is_capitalised(&self, node: Node) -> bool {
        self.field(node, "name").starts_with(char::is_uppercase)
    }
}

fn exported_names<'a>(root: Node, text: &'a str) -> HashSet<&'a str> {
    let exported = children(root).into_iter().filter_map(|node| match node.kind() {
        "export_statement" if node.child_by_field_name("source").is_none() => {
            node.named_child(0).filter(|_| node.child_by_field_name("declaration").is_none())
        }
        _ => commonjs_export(node, text)?.child_by_field_name("right"),
    });
    let lists = exported.filter(|node| matches!(node.kind(), "identifier" | "export_clause" | "object"));
    let is_name = |node: &Node| match node.kind() {
        "identifier" => node.parent().is_some_and(|parent| {
            matches!(parent.kind(), "export_statement" | "export_specifier" | "assignment_expression" | "pair")
        }),
        kind => kind == "shorthand_property_identifier",
    };
    lists.flat_map(descendants).filter(is_name).map(|name| text_of(name, text)).collect()
}

/// The assignment in a statement like `module.exports = …` or `exports.name = …`.
fn commonjs_export<'t>(statement: Node<'t>, text: &str) -> Option<Node<'t>> {
    let assignment = statement.named_child(0).filter(|node| node.kind() == "assignment_expression")?;
    let target = text_of(assignment.child_by_field_name("left")?, text);
    (target.starts_with("module.exports") || target.starts_with("exports.")).then_some(assignment)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}
