//! What a file imports, in any spelling, as paths of module names.

use std::path::Path;

use tree_sitter::Node;

use super::Breach;
use crate::rules::Source;
use crate::rules::syntax::{Language, descendants, lines_of, text_of};

const LOADERS: &[&str] =
    &["require", "import", "require.resolve", "__import__", "import_module", "importlib.import_module"];
const LONGEST_PATH: usize = 500;

pub fn is_module_name(name: &str) -> bool {
    !parts(name).is_empty() && !name.trim_end_matches('*').contains([' ', '*', '$', '{'])
}

/// A forbidden name matches where its parts stand in a row in an imported path.
pub fn breaches(path: &Path, source: &Source, forbidden: &[String]) -> Vec<Breach> {
    if forbidden.is_empty() {
        return Vec::new();
    }
    let Some(tree) = source.tree() else { return Vec::new() };
    let forbidden: Vec<_> = forbidden.iter().map(|name| parts(name)).collect();
    let mut breaches = Vec::new();
    let mut done = 0;
    for node in descendants(tree.root_node()) {
        if node.start_byte() < done {
            continue;
        }
        for (place, import) in imported(node, source) {
            done = if node.kind() == "token_tree" { done } else { node.end_byte() };
            let resolved = resolve(&import, path, source.language);
            if forbidden.iter().any(|name| resolved.windows(name.len()).any(|run| run == name)) {
                breaches.push(Breach {
                    identity: resolved.join("/"),
                    what: format!("it uses `{import}`"),
                    lines: lines_of(place),
                });
            }
        }
    }
    breaches
}

fn imported<'t>(node: Node<'t>, source: &Source) -> Vec<(Node<'t>, String)> {
    let text = |node: Node| {
        let whole = text_of(node, &source.text);
        whole[..whole.floor_char_boundary(LONGEST_PATH)]
            .trim_matches(['"', '\'', '`'])
            .split_whitespace()
            .collect::<String>()
    };
    let field = |name| node.child_by_field_name(name);
    let whole = |found: Option<Node<'t>>| Vec::from_iter(found.map(|found| (found, text(found))));
    let first_string = || field("arguments")?.named_child(0).filter(|first| first.kind().contains("string"));
    match (source.language, node.kind()) {
        (Some(Language::Python), "import_statement" | "import_from_statement") => {
            let from = field("module_name")
                .map(text)
                .map(|from| if from.ends_with('.') { from } else { from + "." })
                .unwrap_or_default();
            let names = node.children_by_field_name("name", &mut node.walk()).collect::<Vec<_>>();
            let names = names
                .into_iter()
                .map(|name| (name, format!("{from}{}", text(name.child_by_field_name("name").unwrap_or(name)))));
            Some(names.collect::<Vec<_>>())
                .filter(|names| !names.is_empty())
                .unwrap_or_else(|| whole(field("module_name")))
        }
        (_, "import_statement" | "export_statement" | "import_require_clause") => whole(field("source")),
        (_, "call" | "call_expression")
            if field("function").is_some_and(|callee| LOADERS.contains(&text_of(callee, &source.text))) =>
        {
            whole(first_string())
        }
        (_, "import_spec") => whole(field("path")),
        (Some(Language::Java), "import_declaration") => whole(node.named_child(0)),
        (Some(Language::Java), "package_declaration") => vec![(node, String::new())],
        (Some(Language::Java), "method_invocation") if field("name").is_some_and(|name| text(name) == "forName") => {
            whole(first_string())
        }
        (Some(Language::Java), "scoped_type_identifier") => whole(Some(node)),
        (Some(Language::Java), "field_access") => whole(Some(node).filter(|node| is_qualified_class(&text(*node)))),
        (Some(Language::Rust), "use_declaration") => {
            field("argument").map(|tree| use_paths(tree, text)).unwrap_or_default()
        }
        (Some(Language::Rust), "extern_crate_declaration") => whole(field("name")),
        // The last part of a path in code is a function or a type, not a module.
        (Some(Language::Rust), "scoped_identifier" | "scoped_type_identifier") => {
            whole(field("path").filter(|path| !text(*path).contains('<')))
        }
        (Some(Language::Rust), "token_tree") => macro_paths(node, text),
        _ => Vec::new(),
    }
}

fn is_qualified_class(path: &str) -> bool {
    let Some((package, class)) = path.rsplit_once('.') else { return false };
    let is_class = class.starts_with(char::is_uppercase) && class.contains(char::is_lowercase);
    is_class
        && !package.starts_with("this")
        && package.chars().all(|c| c.is_lowercase() || c.is_numeric() || matches!(c, '.' | '_'))
}

fn use_paths<'t>(tree: Node<'t>, text: impl Fn(Node) -> String) -> Vec<(Node<'t>, String)> {
    let mut open = vec![(String::new(), tree)];
    let mut paths = Vec::new();
    while let Some((above, node)) = open.pop() {
        let path = || node.child_by_field_name("path").map(&text).unwrap_or_default();
        match node.kind() {
            _ if above.len() > LONGEST_PATH || node.is_extra() => {}
            "scoped_use_list" => {
                open.extend(node.child_by_field_name("list").map(|list| (format!("{above}{}::", path()), list)))
            }
            "use_list" => open.extend(node.named_children(&mut node.walk()).map(|child| (above.clone(), child))),
            "use_as_clause" => paths.push((node, above + &path())),
            _ => paths.push((node, above + &text(node))),
        }
    }
    paths
}

/// The arguments of a macro are bare tokens.
fn macro_paths<'t>(tokens: Node<'t>, text: impl Fn(Node) -> String) -> Vec<(Node<'t>, String)> {
    let tokens: Vec<_> = tokens.children(&mut tokens.walk()).collect();
    let is_joined = |a: &Node, b: &Node| a.kind() == "::" || b.kind() == "::";
    let paths = tokens.chunk_by(is_joined).filter(|path| path.len() > 2);
    paths.map(|path| (path[0], path[..path.len() - 2].iter().map(|token| text(*token)).collect())).collect()
}

/// A relative import starts from the folder of the file, so that a rule may name `app/db`.
fn resolve(import: &str, file: &Path, language: Option<Language>) -> Vec<String> {
    let levels = match language {
        Some(Language::Python) => import.chars().take_while(|c| *c == '.').count(),
        Some(Language::Rust) if import.starts_with("super::") => {
            import.matches("super::").count() + usize::from(file.ends_with("mod.rs"))
        }
        _ if import.starts_with('.') => 1 + import.split('/').filter(|part| *part == "..").count(),
        _ => 0,
    };
    let folder = if levels > 0 { file.ancestors().nth(levels) } else { None };
    [parts(&folder.unwrap_or(Path::new("")).to_string_lossy()), parts(import)].concat()
}

fn parts(name: &str) -> Vec<String> {
    let parts = name.split(['/', '.', ':', '@', '#', '~']);
    parts
        .filter(|part| !matches!(*part, "" | "*" | "**" | "src" | "crate" | "super" | "self"))
        .map(|part| part.replace('-', "_"))
        .collect()
}
