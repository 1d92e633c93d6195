//! The files that the new imports of a change may lead to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::text::{line_at, pattern};
use crate::verify::Sources;

/// Paths from the repository's root, most of them without an extension, as imports are written.
#[derive(Default)]
pub struct Imports(BTreeSet<PathBuf>);

impl Imports {
    pub fn added_in(changed: &Sources) -> Self {
        let mut imports = Self::default();
        for file in &changed.files {
            if let Some(source) = &file.new {
                imports.read(&file.path, &source.text, &|line| file.is_added(line));
            }
        }
        imports
    }

    pub fn lead_into(&self, folder: &Path) -> bool {
        self.0.iter().any(|module| module.starts_with(folder))
    }

    pub fn lead_to(&self, file: &Path) -> bool {
        let module = file.with_extension("");
        let stands_for_its_folder = ["index", "__init__", "mod"].iter().any(|name| module.ends_with(name))
            || file.extension().is_some_and(|extension| extension == "go");
        self.0.contains(file)
            || self.0.contains(&module)
            || (stands_for_its_folder && file.parent().is_some_and(|folder| self.0.contains(folder)))
    }

    fn read(&mut self, importer: &Path, text: &str, is_added: &dyn Fn(usize) -> bool) {
        static DOTTED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:from +(?<from>[\w.]+) +)?import +(?<names>\([^)]*\)|[\w.*, ]+)"));
        static RELATIVE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"\b(?:from|import|require|use)[ (]*["'](?<path>(?:\.\.?|[@~])/[^"'\n]+|\$lib/[^"'\n]+)["']"#)
        });
        static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"(?m)^[ \t]*(?:# *include|require(?:_relative)?)[ (]*["'](?<path>[^"'\n]+)["']"#)
        });
        static GO: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?m)^[ \t]*(?:import +)?(?:[\w.]+ +)?"(?<path>[\w.-]+/[\w./-]+)"[ \t]*$"#));
        static RUST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:pub\S* +)?mod +(?<path>\w+);"));
        let extension = importer.extension().unwrap_or_default().to_string_lossy();
        let statement: &Regex = match &*extension {
            "py" | "java" | "kt" | "scala" => &DOTTED,
            "js" | "jsx" | "cjs" | "mjs" | "ts" | "tsx" | "cts" | "mts" | "vue" | "svelte" | "astro" => &RELATIVE,
            "c" | "h" | "cc" | "cpp" | "hpp" | "rb" => &INCLUDE,
            "go" => &GO,
            "rs" => &RUST,
            _ => return,
        };
        for found in statement.captures_iter(text) {
            let span = found.get(0).map_or(0..0, |whole| whole.range());
            if !(line_at(text, span.start)..=line_at(text, span.end)).any(is_added) {
                continue;
            }
            let part = |name| found.name(name).map_or("", |part| part.as_str());
            let paths = match &*extension {
                "py" | "java" | "kt" | "scala" => dotted_paths(part("from"), part("names")),
                "go" => without_module_prefix(part("path")),
                "rs" => rust_paths(importer, part("path")),
                _ => vec![without_alias(part("path"))],
            };
            self.0.extend(paths.iter().flat_map(|path| places(importer, path)));
        }
    }
}

/// In `from a import b`, the file may be `a` or `a/b`.
fn dotted_paths(from: &str, names: &str) -> Vec<String> {
    let package = from.trim_start_matches('.');
    let start = match from.len() - package.len() {
        0 => String::new(),
        dots => format!("./{}", "../".repeat(dots - 1)),
    };
    let names = names.trim_matches(['(', ')']).split(',').filter_map(|name| name.split_whitespace().next());
    let mut modules: Vec<_> = names.map(|name| format!("{package}.{name}")).collect();
    if !package.is_empty() {
        modules.push(package.to_owned());
    }
    modules.iter().map(|module| start.clone() + &module.trim_start_matches('.').replace('.', "/")).collect()
}

/// Only `go.mod` tells where the module's own name ends, so each place is tried.
fn without_module_prefix(path: &str) -> Vec<String> {
    path.match_indices('/').map(|(slash, _)| path[slash + 1..].to_owned()).collect()
}

fn rust_paths(importer: &Path, module: &str) -> Vec<String> {
    let parent_module = importer.file_stem().unwrap_or_default().to_string_lossy();
    vec![format!("./{module}"), format!("./{parent_module}/{module}")]
}

fn without_alias(path: &str) -> String {
    path.trim_start_matches("@/").trim_start_matches("~/").trim_start_matches('$').to_owned()
}

/// A path that is not relative may start at any folder above the importer, or at the `src` in one.
fn places(importer: &Path, path: &str) -> Vec<PathBuf> {
    let folders = importer.ancestors().skip(1);
    if path.starts_with('.') {
        return folders.take(1).map(|folder| follow(folder, path)).collect();
    }
    folders.flat_map(|folder| [follow(folder, path), follow(&folder.join("src"), path)]).collect()
}

fn follow(folder: &Path, path: &str) -> PathBuf {
    let mut place = folder.to_owned();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                place.pop();
            }
            name => place.push(name),
        }
    }
    place
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_leads_to_its_file_and_to_no_namesake() {
        for (importer, text, file, leads_there) in [
            ("calc/a.py", "def f():\n    from calc.temp import convert", "calc/temp/convert.py", true),
            ("calc/x/a.py", "from ..temp import (\n  a,\n  convert as c,\n)", "calc/temp/convert.py", true),
            ("tests/a.py", "import calc.temp", "src/calc/temp/__init__.py", true),
            ("src/x/a.js", "const c = require('../tmp/convert');", "src/tmp/convert.js", true),
            ("src/a.ts", "import { c } from '@/temp';", "src/temp/index.ts", true),
            ("main.go", "import (\n\t\"example.com/m/temp\"\n)", "temp/convert.go", true),
            ("src/lib.rs", "pub mod temp;", "src/temp/mod.rs", true),
            ("src/a.c", "#include \"temp/convert.h\"", "src/temp/convert.h", true),
            ("calc/a.py", "import calc.convert", "build/lib/calc/convert.py", false),
            ("a.js", "require('tmp')", "tmp/index.js", false),
            ("README.md", "import temp.convert", "temp/convert.py", false),
        ] {
            let mut imports = Imports::default();
            imports.read(importer.as_ref(), text, &|_| true);
            assert_eq!(imports.lead_to(file.as_ref()), leads_there, "{text}");
        }
    }
}
