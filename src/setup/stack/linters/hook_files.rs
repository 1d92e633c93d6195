//! The files that pre-commit would give a hook, as a shell pipeline. It finds files that are added later too.

use shell_words::quote;

/// With untracked files, so that an agent that runs the gate itself checks what it has just written.
pub const LIST: &str = "git ls-files -co --exclude-standard -x .venv";

/// `None` if a pattern needs more than `grep -E` has.
pub fn pipeline(globs: &str, wanted: &[&str], excluded: &[&str]) -> Option<String> {
    let mut command = format!("{LIST} -z {globs}");
    for (flags, patterns) in [("-zE", wanted), ("-zvE", excluded)] {
        for pattern in patterns.iter().filter(|pattern| !matches!(**pattern, "" | "^$")) {
            command += &format!(" | grep {flags} -e {}", quote(&for_grep(pattern)?));
        }
    }
    Some(command)
}

/// Turns a regular expression of Python's into one of POSIX.
fn for_grep(pattern: &str) -> Option<String> {
    let verbose = pattern.trim_start().strip_prefix("(?x)");
    let mut chars = verbose.unwrap_or(pattern.trim_end_matches('\n')).chars().peekable();
    let mut result = String::new();
    let mut in_class = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => match (chars.next()?, in_class) {
                ('d', false) => result += "[0-9]",
                ('d', true) => result += "0-9",
                ('w', false) => result += "[[:alnum:]_]",
                ('w', true) => result += "[:alnum:]_",
                (other, _) if other.is_alphanumeric() => return None,
                ('-' | ']' | '^', true) => return None,
                (other, false) if r".[()*+?{|^$\".contains(other) => result.extend(['\\', other]),
                (other, _) => result.push(other),
            },
            '[' | ']' => {
                in_class = c == '[';
                result.push(c);
            }
            _ if in_class => result.push(c),
            '#' if verbose.is_some() => while chars.next_if(|c| *c != '\n').is_some() {},
            _ if verbose.is_some() && c.is_whitespace() => {}
            '(' if chars.next_if_eq(&'?').is_some() => {
                chars.next_if_eq(&':')?;
                result.push('(');
            }
            '*' | '+' | '?' => {
                // Whether a repetition is lazy does not change which names match.
                chars.next_if_eq(&'?');
                result.push(c);
            }
            '\n' => return None,
            _ => result.push(c),
        }
    }
    Some(result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_translated_or_refused() {
        for (python, posix) in [
            (r"^docs\/.*?\.py$", Some(r"^docs/.*\.py$")),
            ("(?x)^(\n  old/|  # kept for now\n  (?:v\\d+)/[\\w ]\n)$\n", Some("^(old/|(v[0-9]+)/[[:alnum:]_ ])$")),
            ("^(?!src/)", None),
            (r"\bold", None),
        ] {
            assert_eq!(for_grep(python).as_deref(), posix, "{python}");
        }
    }
}
