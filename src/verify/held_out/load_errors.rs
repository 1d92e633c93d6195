//! Reads why held-out tests do not load: which file is at fault, and which name they miss.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::exec::Run;
use crate::exec::results::Test;
use crate::model::HeldOutFile;
use crate::text::{holds_whole, pattern};

/// How compilers and interpreters say that a name does not exist. Each has the name as its one group.
const ABSENCES: &[&str] = &[
    // Python
    r"(?:cannot import name|No module named|has no attribute) '([\w.]+)'",
    // JavaScript and TypeScript
    r#"(?:an export named|exported member(?: named)?|Cannot find module|Failed to load url) ['"]?([\w./@-]+)"#,
    r"([\w$]+)\)? is not a (?:function|constructor)",
    r"Property '([\w$]+)' does not exist",
    // Go
    r"(?:undefined:|has no field or method|unknown field) ([\w.]+)",
    // Rust
    r"(?:cannot find [a-z ,]+|unresolved imports?|no [a-z ,]+ named|could not find|no field) `([\w:]+)`",
    // Java
    r"symbol: +(?:method|class|variable) (\w+)",
];

/// The last part of each name that `output` says does not exist.
pub fn missing_names(output: &str) -> Vec<String> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| ABSENCES.iter().map(|source| pattern(source)).collect());
    let last_part = |name: &str| {
        let stem = Path::new(name).file_stem().filter(|_| name.contains('/')).and_then(|stem| stem.to_str());
        stem.unwrap_or(name).rsplit(['.', ':']).next().unwrap_or(name).to_owned()
    };
    let found = PATTERNS.iter().flat_map(|absence| absence.captures_iter(output));
    let mut names: Vec<_> = found.map(|found| last_part(&found[1])).filter(|name| !name.is_empty()).collect();
    names.sort();
    names.dedup();
    names
}

/// The one line that says best why nothing loads. The lines around it may quote the tests.
pub fn cause(output: &str) -> String {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\w*Error:|^error\b|^\S+:[0-9]+:[0-9]+: "));
    let line = output.lines().find(|line| !missing_names(line).is_empty());
    let line = line.or_else(|| output.lines().find(|line| ERROR.is_match(line)));
    crate::text::clip(line.unwrap_or_default().trim(), 300)
}

/// Whether the output points to a line of this file.
pub fn is_in_a_trace(path: &Path, output: &str) -> bool {
    let path = regex::escape(&path.to_string_lossy());
    Regex::new(&format!(r#"(?m)(?:^|[\s"(/]){path}(?::|", line )[0-9]"#)).is_ok_and(|place| place.is_match(output))
}

/// For a runner that names no test, and so does not tell a broken file from a failing one.
pub(super) fn is_in(run: &Run) -> bool {
    run.did_not_start() || tells_of_bad_syntax(&run.output)
}

pub fn tells_of_bad_syntax(output: &str) -> bool {
    static SYNTAX: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:syntax|parse) ?error\b"));
    SYNTAX.is_match(output)
}

/// The paths of the files that the runner's complaints name. All of them if it names none.
pub fn files_at_fault(files: &[HeldOutFile], broken: &[Test], output: &str) -> Vec<String> {
    let named_in = |text: &str| {
        let is_named = |file: &&HeldOutFile| {
            let stem = Path::new(&file.path).file_stem().and_then(|stem| stem.to_str());
            stem.is_some_and(|stem| holds_whole(text, stem))
        };
        Vec::from_iter(files.iter().filter(is_named).map(|file| file.path.clone()))
    };
    let reported = crate::text::join_lines(broken.iter().map(Test::function));
    let candidates = [named_in(&reported), named_in(output)];
    let all = || files.iter().map(|file| file.path.clone()).collect();
    candidates.into_iter().find(|paths| !paths.is_empty()).unwrap_or_else(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::results::Unit;

    #[test]
    fn the_missing_name_is_read_in_each_language() {
        for output in [
            "ImportError: cannot import name 'roman' from 'shop' (shop/__init__.py)",
            "ModuleNotFoundError: No module named 'shop.roman'",
            "AttributeError: module 'shop.money' has no attribute 'roman'",
            "SyntaxError: The requested module '../src/a.js' does not provide an export named 'roman'",
            "Error: Cannot find module '../src/roman.js'",
            "TypeError: (0 , _src.roman) is not a function",
            "./held_out_test.go:9:9: undefined: shop.roman",
            "error[E0432]: unresolved import `shop::roman`",
            "error[E0599]: no method named `roman` found for struct `Number`",
            "  symbol:   method roman(int)",
        ] {
            assert_eq!(missing_names(output), ["roman"], "{output}");
        }
    }

    #[test]
    fn only_the_file_that_the_runner_names_is_at_fault() {
        let files =
            ["tests/test_a.py", "tests/test_b.py"].map(|path| HeldOutFile { path: path.into(), text: "".into() });
        let broken = [Test::broken(Unit::Suite, "", "tests.test_b")];
        assert_eq!(files_at_fault(&files, &broken, "test_a ... ok"), ["tests/test_b.py"]);
        assert_eq!(files_at_fault(&files, &[], "out of memory").len(), 2);
    }
}
