//! Lowers functions, classes, imports, and Rust's macros and attributes, whose insides the grammar leaves as tokens.

use tree_sitter::Node;

use super::code::{Code, Kind, leaf, node};
use super::lower::{Lowering, children, marked};
use crate::rules::syntax::{Language, descendants};

/// Each level of macro is parsed anew, so their nesting is bounded.
const DEEPEST_MACRO: usize = 5;

impl Lowering<'_> {
    pub fn definition(self, at: Node<'_>) -> Option<Code> {
        let list = |parts| self.make(at, Kind::List, "", parts);
        let name = self.field_text(at, &["name"]);
        Some(match at.kind() {
            "function_definition"
            | "function_item"
            | "function_declaration"
            | "method_declaration"
            | "method_definition"
            | "function_expression"
            | "generator_function"
            | "arrow_function"
            | "func_literal"
            | "lambda"
            | "lambda_expression"
            | "closure_expression" => {
                let name = if at.kind() == "function_expression" { "" } else { name };
                let parts = vec![
                    list(self.modifiers(at).into_iter().chain(self.example_output(at, name)).collect()),
                    list(self.parameters(at)),
                    self.field_or_empty(at, &["body"]),
                ];
                self.make(at, Kind::Function, name, parts)
            }
            "class_definition" | "class_declaration" | "mod_item" | "impl_item" => match self.field(at, &["body"]) {
                Some(body) => {
                    let bases = ["superclasses", "superclass"].iter().filter_map(|field| at.child_by_field_name(field));
                    let bases = bases.flat_map(|bases| self.each(bases)).collect();
                    self.make(at, Kind::Group, name, vec![list(self.modifiers(at)), list(bases), body])
                }
                None => self.make(at, Kind::Module, name, vec![list(Vec::new())]),
            },
            "decorated_definition" => {
                let mut decorators = self.each(at);
                marked(decorators.pop()?, decorators)
            }
            "macro_definition" => {
                let bodies = children(at).into_iter().filter_map(|rule| rule.child_by_field_name("right"));
                let statements =
                    bodies.filter_map(|body| self.reparse(body, "fn f(){", &self.inside(body).replace('$', "_"), "}"));
                let body = self.make(
                    at,
                    Kind::Block,
                    "",
                    statements.filter_map(|file| file.parts.first()?.parts.get(2).cloned()).collect(),
                );
                self.make(at, Kind::Function, format!("{name}!"), vec![list(Vec::new()), list(Vec::new()), body])
            }
            "import_statement" | "import_from_statement" | "import_declaration" | "use_declaration" => self.imports(at),
            _ => return None,
        })
    }

    /// Java's annotations and keywords, and `receiver` for a Go method.
    fn modifiers(self, at: Node<'_>) -> Vec<Code> {
        let lists = children(at).into_iter().filter(|child| child.kind() == "modifiers");
        let words = lists.flat_map(|list| list.children(&mut list.walk()).collect::<Vec<_>>());
        let receiver = at.child_by_field_name("receiver").map(|_| leaf(Kind::Name, "receiver"));
        words.filter(|word| !word.is_extra()).map(|word| self.lower(word)).chain(receiver).collect()
    }

    /// Go runs an example only if it ends in a comment that gives its output.
    fn example_output(self, at: Node<'_>, name: &str) -> Option<Code> {
        let source = (self.language == Language::Go && name.starts_with("Example")).then(|| self.text(at))?;
        let (_, output) = source.split_once("// Output:").or_else(|| source.split_once("// Unordered output:"))?;
        let output = leaf(Kind::Text, &crate::text::one_line(&output.trim_end_matches('}').replace("//", "")));
        Some(self.make(at, Kind::Call, "", vec![leaf(Kind::Name, "Output"), output]))
    }

    fn parameters(self, at: Node<'_>) -> Vec<Code> {
        let Some(list) = at.child_by_field_name("parameters").or_else(|| at.child_by_field_name("parameter")) else {
            return Vec::new();
        };
        let declared = if list.kind() == "identifier" { vec![list] } else { children(list) };
        let names = declared.into_iter().flat_map(|parameter| {
            let named: Vec<_> = parameter.children_by_field_name("name", &mut parameter.walk()).collect();
            let first = || descendants(parameter).find(|part| matches!(part.kind(), "identifier" | "self"));
            if named.is_empty() { vec![first().unwrap_or(parameter)] } else { named }
        });
        names
            .map(|name| leaf(Kind::Name, self.text(name)))
            .filter(|name| !matches!(&*name.text, "self" | "cls"))
            .collect()
    }

    /// Only what gives a thing another name, or takes a bare name from a module.
    fn imports(self, at: Node<'_>) -> Code {
        let module = self.field_text(at, &["module_name", "source"]).trim_matches(['"', '\'']);
        let import = |local: &str, original: &str| {
            let path = module.split(['.', ':', '/']).chain(original.trim_matches('"').split(['.', '/', ':']));
            let path = path.filter(|step| !step.is_empty()).take(8).map(|step| leaf(Kind::Name, step));
            self.make(at, Kind::Import, local, path.collect())
        };
        let mut imports: Vec<_> = descendants(at)
            .filter_map(|part| match part.kind() {
                "aliased_import" | "import_specifier" | "use_as_clause" => {
                    Some(import(self.field_text(part, &["alias", "name"]), self.field_text(part, &["name", "path"])))
                }
                "import_spec" => Some(import(self.field_text(part, &["name"]), self.field_text(part, &["path"]))),
                _ => None,
            })
            .collect();
        if at.kind() == "import_from_statement" {
            let names: Vec<_> = at.children_by_field_name("name", &mut at.walk()).map(|name| self.text(name)).collect();
            imports.extend(names.into_iter().map(|name| import(name, name)));
        }
        self.make(at, Kind::Block, "", imports)
    }

    pub fn attribute(self, at: Node<'_>) -> Option<Code> {
        let inner = *children(at).first()?;
        let path = self.lower(*children(inner).first()?);
        let arguments = inner.child_by_field_name("arguments").map(|tokens| self.macro_arguments(tokens));
        Some(self.make(at, Kind::Call, "", [path].into_iter().chain(arguments.into_iter().flatten()).collect()))
    }

    pub fn macro_call(self, at: Node<'_>) -> Option<Code> {
        let name = self.field(at, &["macro"])?;
        let tokens = children(at).into_iter().find(|child| child.kind() == "token_tree")?;
        let holds_functions = self.text(tokens).starts_with('{') && self.text(tokens).contains("fn ");
        if holds_functions && let Some(items) = self.reparse(tokens, "", self.inside(tokens), "") {
            return Some(items);
        }
        let arguments = self.macro_arguments(tokens);
        Some(match name.last_name() {
            "vec" => self.make(at, Kind::List, "", arguments),
            name => self.make(at, Kind::Call, "", [vec![leaf(Kind::Name, &format!("{name}!"))], arguments].concat()),
        })
    }

    fn macro_arguments(self, tokens: Node<'_>) -> Vec<Code> {
        self.expressions(tokens, self.inside(tokens)).unwrap_or_else(|| {
            let all: Vec<_> = tokens.children(&mut tokens.walk()).collect();
            let inner = all.get(1..all.len().saturating_sub(1)).unwrap_or_default();
            let argument = |group: &[Node<'_>]| {
                let first = *group.first()?;
                let last = group.last()?;
                let parsed = self.expressions(first, self.source.get(first.start_byte()..last.end_byte())?);
                parsed.and_then(|mut one| one.pop()).or_else(|| {
                    let leaves = group.iter().flat_map(|token| descendants(*token));
                    let leaves =
                        leaves.filter(|token| token.kind() != "token_tree" && token.kind() != "string_content");
                    let kept = leaves.filter(|token| token.is_named() || matches!(token.kind(), "_" | ".."));
                    Some(self.make(first, Kind::Other, "tokens", kept.map(|token| self.lower(token)).collect()))
                })
            };
            inner.split(|token| token.kind() == ",").filter_map(argument).collect()
        })
    }

    /// `text` as a list of arguments, if it is one. `name = value` becomes a pair.
    fn expressions(self, at: Node<'_>, text: &str) -> Option<Vec<Code>> {
        let file = self.reparse(at, "const _:_=f(", text, "\n);")?;
        let arguments = file.parts.first()?.parts.get(1)?.arguments().iter().map(|argument| match argument.kind {
            Kind::Assign => {
                node(Kind::Pair, argument.parts[0].last_name(), vec![argument.parts[1].clone()], argument.lines)
            }
            _ => argument.clone(),
        });
        Some(arguments.collect())
    }

    /// Errors are tolerated among items and statements, but not in a list of arguments.
    fn reparse(self, at: Node<'_>, before: &str, text: &str, after: &str) -> Option<Code> {
        let source = [before, text, after].concat();
        let tree = (self.macros < DEEPEST_MACRO).then(|| Language::Rust.parse(&source))??;
        let inner = Lowering { source: &source, line_offset: self.lines(at).0 - 1, macros: self.macros + 1, ..self };
        (!tree.root_node().has_error() || !before.ends_with('(')).then(|| inner.lower(tree.root_node()))
    }
}

impl<'a> Lowering<'a> {
    fn inside(self, brackets: Node<'_>) -> &'a str {
        let text = self.text(brackets);
        text.get(1..text.len().saturating_sub(1)).unwrap_or_default()
    }
}
