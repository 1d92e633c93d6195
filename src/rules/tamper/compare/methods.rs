//! Methods that leave one type. Their names, such as `from` or `run`, stay in use on others.

use tree_sitter::Node;

use crate::rules::Source;
use crate::rules::syntax::{descendants, text_of};
use crate::rules::tamper::read::code::{self, Kind};
use crate::rules::tamper::read::model::Test;

/// Rust's methods that are mostly called under another name.
const CALLED_AS: &[(&str, &str)] =
    &[("from", "into"), ("try_from", "try_into"), ("from_str", "parse"), ("fmt", "to_string")];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Method {
    pub owner: String,
    pub name: String,
    /// In Rust: the trait, and the last type among its arguments. Otherwise empty.
    pub of_trait: String,
    pub argument: String,
    /// Its class extends another, which may have a method of this name too.
    pub may_override: bool,
}

impl Method {
    /// As `Owner::name` or `Owner.name`.
    pub fn is_named_by(&self, test: &Test) -> bool {
        let is_path = |part: &code::Node| part.is(Kind::Member, &self.name) && part.parts[0].last_name() == self.owner;
        self.may_be_used_by(test) && test.code.all().any(is_path)
    }

    /// A call on a variable does not show its type, so this goes by the test's words.
    pub fn may_be_used_by(&self, test: &Test) -> bool {
        let has = |word: &str| test.words.contains(word);
        let other_name = CALLED_AS.iter().find(|(name, _)| *name == self.name).map(|(_, other)| *other);
        has(&self.owner)
            && (has(&self.name) || other_name.is_some_and(has))
            && (self.argument.is_empty() || has(&self.argument))
    }
}

/// The methods that this node gives to a type.
pub fn declared_by(node: Node, source: &Source) -> Vec<Method> {
    let text = |node: Node| text_of(node, &source.text).to_owned();
    let types = |field| {
        let parts = node.child_by_field_name(field).into_iter().flat_map(descendants);
        parts.filter(|part| matches!(part.kind(), "type_identifier" | "primitive_type")).map(text).collect::<Vec<_>>()
    };
    let members = || {
        let body = node.child_by_field_name("body");
        body.map(|body| body.named_children(&mut body.walk()).collect::<Vec<_>>()).unwrap_or_default()
    };
    let (owner, members) = match node.kind() {
        "impl_item" => (types("type").into_iter().next(), members()),
        "class_definition" | "class_declaration" => (node.child_by_field_name("name").map(text), members()),
        "method_declaration" => (types("receiver").into_iter().next(), vec![node]),
        _ => return Vec::new(),
    };
    let Some(owner) = owner else { return Vec::new() };
    let of_trait = types("trait");
    let functions = members.into_iter().map(|member| member.child_by_field_name("definition").unwrap_or(member));
    let names = functions.filter_map(name_of);
    let is_a_base =
        |child: Node| matches!(child.kind(), "argument_list" | "class_heritage" | "superclass" | "super_interfaces");
    let may_override = node.named_children(&mut node.walk()).any(is_a_base);
    let method = |name| Method {
        owner: owner.clone(),
        name: text(name),
        of_trait: of_trait.first().cloned().unwrap_or_default(),
        argument: of_trait.iter().skip(1).next_back().cloned().unwrap_or_default(),
        may_override,
    };
    names.map(method).collect()
}

/// A class can also get a method by assignment.
fn name_of(member: Node) -> Option<Node> {
    let assigned = || {
        let assignment = if member.kind() == "expression_statement" { member.named_child(0)? } else { member };
        assignment.child_by_field_name("left").or(assignment.child_by_field_name("property"))
    };
    member.child_by_field_name("name").or_else(assigned)
}
