//! Holds the source to the layers that `docs/architecture.md` lists: a module imports only from lower ones.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;

use crate::world::files_below;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Each module's layer, from the first two columns of the map.
fn layers() -> BTreeMap<String, u32> {
    let map = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| (\d+) \| `(\w+)/` \|").unwrap();
    row.captures_iter(&map).map(|found| (found[2].to_owned(), found[1].parse().unwrap())).collect()
}

/// The source without its comments and string literals, in which tests keep samples of other programs.
fn code_of(file: &Path) -> String {
    let source = fs::read_to_string(file).unwrap();
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).unwrap();
    let tree = parser.parse(&source, None).unwrap();
    let mut code = String::new();
    let mut open = vec![tree.root_node()];
    while let Some(node) = open.pop() {
        if node.kind().ends_with("comment") || node.kind().ends_with("string_literal") {
            continue;
        }
        if node.child_count() == 0 {
            code.extend([&source[node.byte_range()], " "]);
        }
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        open.extend(children.into_iter().rev());
    }
    code
}

/// The top modules that `code` names. `depth` is how many times `super` leads from it to the crate's root.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let path = Regex::new(r"\b(crate|super(?: :: super)*) :: (\w+|\{[^;]*)").unwrap();
    let in_a_list = Regex::new(r"[{,] (\w+)").unwrap();
    let mut modules = Vec::new();
    for found in path.captures_iter(code) {
        if &found[1] != "crate" && found[1].matches("super").count() < depth {
            continue;
        }
        if found[2].starts_with('{') {
            modules.extend(in_a_list.captures_iter(&found[2]).map(|name| name[1].to_owned()));
        } else {
            modules.push(found[2].to_owned());
        }
    }
    modules
}

#[test]
fn every_module_has_a_layer() {
    let names =
        fs::read_dir(root().join("src")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut modules: Vec<_> = names.filter(|name| !["bin", "lib.rs", "main.rs"].contains(&name.as_str())).collect();
    modules.sort();
    assert_eq!(modules, Vec::from_iter(layers().into_keys()));
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let layers = layers();
    let mut breaches = Vec::new();
    for (module, layer) in &layers {
        for file in files_below(&root().join("src").join(module), "rs") {
            let path = file.strip_prefix(root().join("src")).unwrap();
            let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
            for import in imports(&code_of(&file), depth) {
                if import != *module && layers.get(&import).is_some_and(|other| other >= layer) {
                    breaches.push(format!("{} imports {import}", path.display()));
                }
            }
        }
    }
    assert_eq!(breaches, Vec::<String>::new());
}

#[test]
fn every_spelling_of_an_import_is_seen() {
    let code =
        "use crate :: ops :: Context ; use crate :: { store , cli } ; super :: super :: seal :: f ( super :: own )";
    assert_eq!(imports(code, 2), ["ops", "store", "cli", "seal"]);
}

#[test]
fn the_pure_layers_touch_no_file_process_or_clock() {
    let impure =
        Regex::new(r"\b(std :: (fs|process|env|net)|sys :: (process|lock|database)|files :: [a-z]|Timestamp)").unwrap();
    for module in ["model", "lifecycle", "rules"] {
        for file in files_below(&root().join("src").join(module), "rs") {
            assert_eq!(impure.find(&code_of(&file)).map(|found| found.as_str()), None, "in {}", file.display());
        }
    }
}
