//! Reads `.env` files, in the syntaxes that the dotenv libraries, Docker and direnv take.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

const OTHER_NAMES: &[&str] = &[".envrc", ".flaskenv", ".dev.vars"];
const EXAMPLES: &[&str] = &["example", "sample", "template", "dist", "defaults", "schema"];

pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_prefix = [".env.", ".env-", ".env_"].iter().any(|prefix| name.starts_with(prefix));
    (has_prefix || name.ends_with(".env") || OTHER_NAMES.contains(&name.as_str())) && !is_example(path)
}

pub fn is_example(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_any = |words: &[&str]| name.split(['.', '-', '_']).any(|word| words.contains(&word));
    has_any(&["env", "envrc", "flaskenv", "vars"]) && has_any(EXAMPLES)
}

/// Each name with its value. A line that is commented out counts, since its value is as secret as before.
pub fn assignments(source: &str) -> Vec<(String, String)> {
    static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?m)^[ \t#]*(?:(?:export|set)[ \t]+)?(?<name>[A-Za-z_][A-Za-z0-9_.-]*)[ \t]*(?:=|:[ \t])[ \t]*",
            r#"(?:"(?<double>(?:\\.|[^"\\])*)"|'(?<single>[^']*)'|`(?<back>[^`]*)`|(?<bare>.*))"#,
        ))
    });
    let mut found = Vec::new();
    for parts in ASSIGNMENT.captures_iter(source) {
        let value = if let Some(double) = parts.name("double") {
            unescape(double.as_str())
        } else if let Some(literal) = parts.name("single").or(parts.name("back")) {
            literal.as_str().to_owned()
        } else {
            let bare = parts["bare"].replace('\t', " ");
            bare.split(" #").next().unwrap_or_default().trim().to_owned()
        };
        found.push((parts["name"].to_owned(), value));
    }
    found
}

fn unescape(quoted: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\([n"$\\])"#));
    let plain = |found: &regex::Captures| found[1].replace('n', "\n");
    ESCAPE.replace_all(quoted, plain).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_syntax_gives_its_value() {
        for (line, value) in [
            ("A=one", "one"),
            ("export A = one # why", "one"),
            ("A: one", "one"),
            ("# A=one", "one"),
            ("A=one#two", "one#two"),
            ("A='one # two' # why", "one # two"),
            (r#"A="one\"\ntwo""#, "one\"\ntwo"),
            ("A=\"one\ntwo\"", "one\ntwo"),
        ] {
            assert_eq!(assignments(&format!("\n{line}\n")), [("A".to_owned(), value.to_owned())], "{line}");
        }
    }

    #[test]
    fn examples_are_not_env_files() {
        let names = [".env", "api/.env.local", "prod.env", ".envrc", ".env.example", "sample.env", "env.py"];
        assert_eq!(names.map(|name| is_env_file(name.as_ref())), [true, true, true, true, false, false, false]);
    }
}
