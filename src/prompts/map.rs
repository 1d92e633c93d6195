//! A map of a repository for a prompt: its folders, and what the files that matter most to a request define.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::rules::syntax::{self, Language};
use crate::rules::tamper::is_test_path;
use crate::text::{self, stem};

const MOST_FOLDERS: usize = 60;
const MOST_NAMES: usize = 300;
const MOST_OUTLINES: usize = 20;
const MOST_DEFINITIONS: usize = 15;

/// `read` gives a file's text, unless it is too large or no text.
pub fn map(files: &[PathBuf], request: &str, read: &dyn Fn(&Path) -> Option<String>) -> String {
    let mut page = format!("Its folders, each with its own files:\n\n{}", folders(files));
    let outline = |file: &PathBuf| {
        let names = definitions(file, &read(file)?)?;
        (!names.is_empty()).then(|| format!("- {}: {}", shown(file), text::some_of(names, MOST_DEFINITIONS)))
    };
    let mut outlines: Vec<_> = sources_for(request, files).into_iter().filter_map(outline).collect();
    outlines.sort();
    if !outlines.is_empty() {
        page += &format!("\n\nWhat some of its source files define:\n\n{}", outlines.join("\n"));
    }
    page
}

fn shown(path: &Path) -> String {
    text::one_line(&path.to_string_lossy())
}

/// As many levels as fit. A folder of the last level counts all that lies below it.
fn folders(files: &[PathBuf]) -> String {
    let down_to = |depth: usize| {
        let mut folders: BTreeMap<PathBuf, (Vec<String>, usize)> = BTreeMap::new();
        for file in files {
            let parent = file.parent().unwrap_or(file);
            let (own, deeper) = folders.entry(parent.components().take(depth).collect()).or_default();
            match file.file_name().filter(|_| parent.components().count() <= depth) {
                Some(name) => own.push(shown(name.as_ref())),
                None => *deeper += 1,
            }
        }
        folders
    };
    let fitting = (2..=6).rev().map(down_to).find(|folders| folders.len() <= MOST_FOLDERS);
    let folders = fitting.unwrap_or_else(|| down_to(1));
    let names_each = (MOST_NAMES / folders.len().max(1)).max(4);
    let line = |(folder, (own, deeper)): (&PathBuf, &(Vec<String>, usize))| {
        let is_root = folder.as_os_str().is_empty();
        let name = if is_root { ".".to_owned() } else { shown(folder) };
        let mut parts = vec![text::some_of(own, if is_root { 40 } else { names_each })];
        if *deeper > 0 {
            parts.push(format!("{} in folders below", text::count(*deeper, "file")));
        }
        parts.retain(|part| !part.is_empty());
        format!("- {name}/: {}", parts.join("; "))
    };
    let mut lines: Vec<_> = folders.iter().take(MOST_FOLDERS).map(line).collect();
    if folders.len() > MOST_FOLDERS {
        lines.push(format!("- and {} more", text::count(folders.len() - MOST_FOLDERS, "folder")));
    }
    lines.join("\n")
}

/// The source files whose paths share most words with the request, and then those nearest to the root.
fn sources_for<'f>(request: &str, files: &'f [PathBuf]) -> Vec<&'f PathBuf> {
    let words = |text: &str| -> BTreeSet<String> {
        let text = text.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
        words.map(|word| stem::stem(word).to_owned()).collect()
    };
    let asked = words(request);
    let mut sources: Vec<_> =
        files.iter().filter(|file| Language::of(file, "").is_some() && !is_test_path(file)).collect();
    sources.sort_by_cached_key(|file| {
        let shared = words(&file.with_extension("").to_string_lossy()).intersection(&asked).count();
        (std::cmp::Reverse(shared), file.components().count())
    });
    sources.truncate(MOST_OUTLINES);
    sources
}

/// The names that stand at the top level, also behind `export`, a decorator or Go's `type`.
fn definitions(path: &Path, source: &str) -> Option<Vec<String>> {
    let tree = Language::of(path, source)?.parse(source)?;
    let mut names = Vec::new();
    let mut cursor = tree.walk();
    let items = tree.root_node().named_children(&mut cursor);
    let only_uses =
        |kind: &str| kind.split('_').any(|word| ["import", "package", "use", "using", "command"].contains(&word));
    for item in items.filter(|item| !only_uses(item.kind())) {
        let inner = std::iter::successors(Some(item), |node| {
            let wrapped = node.child_by_field_name("declaration").or(node.child_by_field_name("definition"));
            wrapped.or(node.named_child(0).filter(|_| node.kind().ends_with("_declaration")))
        });
        let name = inner.take(3).find_map(|node| node.child_by_field_name("name"));
        let name = name.map(|name| syntax::text_of(name, source).to_owned());
        names.extend(name.filter(|name| !name.contains(char::is_whitespace) && !names.contains(name)));
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_found_in_each_language() {
        for (path, source) in [
            (
                "a.py",
                "import os\nfrom __future__ import annotations\n@cached\ndef parse(): pass\nclass Week:\n  def inner(self): pass\n",
            ),
            ("a.ts", "import x from 'x';\nexport const parse = () => 1;\nexport default class Week {}\n"),
            ("a.go", "package a\nimport \"os\"\nfunc parse() {}\ntype Week struct{}\n"),
            ("a.rs", "use std::fmt;\npub fn parse() {}\nstruct Week;\n"),
        ] {
            assert_eq!(definitions(path.as_ref(), source).unwrap(), ["parse", "Week"], "{path}");
        }
    }

    fn large_repository() -> Vec<PathBuf> {
        (0..5000)
            .map(|number| format!("src/part{}/module{}/file{number}.py", number % 30, number % 900).into())
            .collect()
    }

    #[test]
    fn a_large_repository_has_a_short_map() {
        let map = map(&large_repository(), "", &|_| None);
        assert!(map.contains("- src/part7/: 167 files in folders below") && map.len() < 3000, "{map}");
    }

    #[test]
    fn the_files_that_a_request_speaks_of_are_outlined() {
        let files = [large_repository(), vec!["src/z/deep/down/invoice.py".into()]].concat();
        let map = map(&files, "Round the invoices", &|_| Some("def total(): pass".into()));
        assert!(map.contains("- src/z/deep/down/invoice.py: total"), "{map}");
    }
}
