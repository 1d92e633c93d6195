//! Lowers statements: branches, loops, handlers and assignments.

use tree_sitter::Node;

use super::code::{Code, Kind, leaf};
use super::lower::{DEEPEST, Lowering, children};
use crate::rules::syntax::Language;

impl Lowering<'_> {
    pub fn statement(self, at: Node<'_>) -> Option<Code> {
        let make = |kind, parts| self.make(at, kind, "", parts);
        let part = |names: &[&str]| self.field_or_empty(at, names);
        let after =
            |first: Option<Code>, main: Code| first.map_or(main.clone(), |first| make(Kind::Block, vec![first, main]));
        Some(match at.kind() {
            "module"
            | "program"
            | "source_file"
            | "block"
            | "statement_block"
            | "statement_list"
            | "class_body"
            | "declaration_list"
            | "constructor_body"
            | "lexical_declaration"
            | "variable_declaration"
            | "var_declaration"
            | "var_spec_list"
            | "const_declaration"
            | "export_statement"
            | "ERROR" => self.block(at),
            "local_variable_declaration" | "field_declaration" if self.language == Language::Java => {
                let declared = children(at).into_iter().filter(|child| child.kind() == "variable_declarator");
                make(Kind::Block, declared.map(|child| self.lower(child)).collect())
            }
            "if_statement" | "if_expression" => {
                let clauses: Vec<_> =
                    at.children_by_field_name("alternative", &mut at.walk()).take(DEEPEST / 4).collect();
                let branch = |at, otherwise| {
                    let [condition, then] = ["condition", "consequence"].map(|name| self.field_or_empty(at, &[name]));
                    self.make(at, Kind::If, "", vec![condition, then, otherwise])
                };
                let otherwise = clauses.into_iter().rfold(leaf(Kind::Block, ""), |otherwise, clause| {
                    if clause.kind() == "elif_clause" { branch(clause, otherwise) } else { self.lower(clause) }
                });
                after(self.field(at, &["initializer"]), branch(at, otherwise))
            }
            "while_statement" | "while_expression" => {
                make(Kind::Each, vec![part(&[]), part(&["condition"]), part(&["body"])])
            }
            "for_statement" | "for_in_statement" | "for_expression" | "enhanced_for_statement" => {
                let is_clause = |child: &Node<'_>| matches!(child.kind(), "range_clause" | "for_clause");
                let head = children(at).into_iter().find(is_clause).unwrap_or(at);
                let variables = self.field_or_empty(head, &["left", "pattern", "name"]);
                make(
                    Kind::Each,
                    vec![variables, self.field_or_empty(head, &["right", "value", "condition"]), part(&["body"])],
                )
            }
            "match_expression"
            | "match_statement"
            | "switch_statement"
            | "switch_expression"
            | "select_statement"
            | "expression_switch_statement"
            | "type_switch_statement" => {
                let arms = children(at.child_by_field_name("body").unwrap_or(at)).into_iter();
                let arms = arms.filter(|arm| ["arm", "case", "switch"].iter().any(|word| arm.kind().contains(word)));
                make(
                    Kind::Switch,
                    [part(&["value", "subject", "condition"])]
                        .into_iter()
                        .chain(arms.map(|arm| self.block(arm)))
                        .collect(),
                )
            }
            "try_statement" | "try_with_resources_statement" => {
                let mut clauses = self.each(at);
                let resources = clauses.first()?.is(Kind::Other, "resource_specification").then(|| clauses.remove(0));
                after(resources, make(Kind::Try, Some(clauses).filter(|clauses| !clauses.is_empty())?))
            }
            "except_clause" | "catch_clause" => {
                let mut types = self.each(at);
                let body = types.pop()?;
                make(Kind::Catch, vec![make(Kind::List, types), body])
            }
            "with_statement" => {
                make(Kind::With, vec![make(Kind::List, self.each(*children(at).first()?)), part(&["body"])])
            }
            "return_statement" | "return_expression" => make(Kind::Return, self.each(at)),
            "break_statement" | "continue_statement" | "break_expression" | "continue_expression" => {
                self.make(at, Kind::Jump, at.kind().split('_').next()?, vec![])
            }
            "raise_statement" | "throw_statement" => make(Kind::Throw, self.each(at)),
            "assert_statement" => make(Kind::Assert, vec![self.lower(*children(at).first()?)]),
            "assignment"
            | "assignment_expression"
            | "assignment_statement"
            | "short_var_declaration"
            | "var_spec"
            | "const_spec"
            | "variable_declarator"
            | "let_declaration"
            | "const_item"
            | "static_item" => {
                let target = part(&["left", "pattern", "name"]);
                let value = self.field(at, &["right", "value"])?;
                let assign = make(Kind::Assign, vec![target.clone(), value.clone()]);
                match self.field(at, &["alternative"]) {
                    Some(otherwise) => {
                        let fits = self.make(at, Kind::Binary, "matches", vec![value, target]);
                        make(Kind::Block, vec![make(Kind::If, vec![fits, part(&[]), otherwise]), assign])
                    }
                    None => assign,
                }
            }
            _ => return None,
        })
    }
}
