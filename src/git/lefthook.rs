//! The slop check as a job in lefthook's local config, since lefthook writes its hook anew whenever its config changes.
//!
//! Each line that is added ends with a mark, so the user's own lines stay as they are.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Repo;
use crate::sys::error::Result;
use crate::sys::files;
use crate::text::markdown::indent;

const STEMS: [&str; 3] = ["lefthook", ".lefthook", ".config/lefthook"];
const EXTENSIONS: [&str; 5] = ["yml", "yaml", "toml", "json", "jsonc"];
const MARK: &str = " # added by git dual";
const KEYS: [&str; 3] = ["pre-commit", "commands", "git-dual"];
/// lefthook gives braces a meaning of its own, so there are none.
const COMMAND: &str = "test -n \"$GIT_DUAL_HOOK_RAN\" || git rev-parse -q --verify MERGE_HEAD > /dev/null || \
                       ! command -v git-dual > /dev/null || git-dual slop --staged";

/// The user's own config, which lefthook merges into the project's.
pub struct LocalConfig {
    pub file: PathBuf,
    /// From the checkout's root.
    name: String,
}

impl LocalConfig {
    /// `None` in a project that does not use lefthook.
    pub fn find(checkout: &Path) -> Option<Self> {
        let existing = |stem: &str| {
            EXTENSIONS.iter().map(|extension| format!("{stem}.{extension}")).find(|name| checkout.join(name).is_file())
        };
        let local = STEMS.iter().find_map(|stem| existing(&format!("{stem}-local")));
        let beside_the_main =
            || STEMS.iter().find(|stem| existing(stem).is_some()).map(|stem| format!("{stem}-local.yml"));
        let name = local.or_else(beside_the_main)?;
        Some(Self { file: checkout.join(&name), name })
    }

    pub fn has_job(&self) -> bool {
        std::fs::read_to_string(&self.file).is_ok_and(|text| text.contains("git-dual slop"))
    }

    /// Returns whether anything changed. A file that cannot take the job safely is left as it is.
    pub fn add_job(&self, repo: &Repo) -> Result<bool> {
        if self.has_job() {
            return Ok(false);
        }
        if self.file.symlink_metadata().is_err() {
            repo.ignore(&[format!("/{}", self.name)])?;
            return files::write(&self.file, with_job_in_yaml("").unwrap_or_default()).map(|()| true);
        }
        let Ok(old) = std::fs::read_to_string(&self.file) else { return Ok(false) };
        let new = match self.name.rsplit('.').next() {
            Some("yml" | "yaml") => with_job_in_yaml(&old),
            Some("toml") => with_job_in_toml(&old),
            _ => None,
        };
        new.map_or(Ok(false), |new| files::rewrite(&self.file, new.as_bytes()).map(|()| true))
    }

    /// Returns whether anything changed.
    pub fn remove_job(&self) -> Result<bool> {
        let old = std::fs::read_to_string(&self.file).unwrap_or_default();
        let new = without_job(&old);
        if new == old {
            return Ok(false);
        }
        if new.is_empty() && !self.file.is_symlink() {
            files::remove(&self.file)?;
        } else {
            files::rewrite(&self.file, new.as_bytes())?;
        }
        Ok(true)
    }
}

fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// `added` goes in before the line at `position`.
fn with_lines(text: &str, position: usize, added: &[String]) -> String {
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let mut new = lines[..position].concat();
    if !new.is_empty() && !new.ends_with('\n') {
        new += ending;
    }
    new.extend(added.iter().map(|line| format!("{line}{MARK}{ending}")));
    new + &lines[position..].concat()
}

fn with_job_in_yaml(text: &str) -> Option<String> {
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    let mut within = 0..lines.len();
    let mut position = lines.len();
    let mut margin = 0;
    let mut found = 0;
    for key in &KEYS[..2] {
        let opens = |line: &str| indent(line) == margin && line.trim_start().starts_with(&format!("{key}:"));
        let Some(index) = within.clone().find(|index| opens(lines[*index])) else { break };
        position = index + 1;
        let end = (position..within.end).find(|index| is_content(lines[*index]) && indent(lines[*index]) <= margin);
        within = position..end.unwrap_or(within.end);
        margin = lines[within.clone()].iter().find(|line| is_content(line)).map_or(margin + 2, |line| indent(line));
        found += 1;
    }
    let mut added: Vec<_> = KEYS[found..].iter().map(|key| format!("{key}:")).collect();
    added.push(format!("run: '{COMMAND}'"));
    for (depth, line) in added.iter_mut().enumerate() {
        line.insert_str(0, &" ".repeat(margin + 2 * depth));
    }
    let new = with_lines(text, position, &added);
    let parsed: Value = serde_saphyr::from_str(new.trim_start_matches('\u{feff}')).ok()?;
    (parsed[KEYS[0]][KEYS[1]][KEYS[2]]["run"] == COMMAND).then_some(new)
}

fn with_job_in_toml(text: &str) -> Option<String> {
    let added = [format!("[{}]", KEYS.join(".")), format!("run = '{COMMAND}'")];
    Some(with_lines(text, text.lines().count(), &added)).filter(|new| new.parse::<toml::Table>().is_ok())
}

/// A key of ours stays if the user has since put something under it.
fn without_job(text: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    for line in text.split_inclusive('\n').rev() {
        let has_children = kept.iter().rfind(|next| is_content(next)).is_some_and(|next| indent(next) > indent(line));
        if has_children || !line.trim_end().ends_with(MARK) {
            kept.push(line);
        }
    }
    kept.into_iter().rev().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_job_goes_into_yaml_of_any_layout_and_out_again() {
        for text in [
            "",
            "# Mine\npre-push:\n  commands:\n    a:\n      run: x\n",
            "pre-commit:\n    jobs:\n    - run: x\npre-push:\n    commands:\n        a: {run: x}\n",
            "\u{feff}pre-commit: # mine\r\n  parallel: true\r\n  commands:\r\n\r\n     a:\r\n       skip: true\r\n",
        ] {
            let new = with_job_in_yaml(text).unwrap_or_else(|| panic!("{text}"));
            assert_eq!(without_job(&new), text);
        }
    }

    #[test]
    fn the_job_goes_into_toml_and_out_again() {
        let text = "[pre-commit]\nparallel = true\n";
        assert_eq!(without_job(&with_job_in_toml(text).unwrap()), text);
    }

    #[test]
    fn a_file_that_the_job_would_break_is_left_alone() {
        for text in ["pre-commit: {parallel: true}\n", "a: [\n"] {
            assert_eq!(with_job_in_yaml(text), None, "{text}");
        }
    }

    #[test]
    fn a_job_that_the_user_added_keeps_its_keys() {
        let rest = without_job(&(with_job_in_yaml("").unwrap() + "    mine:\n      run: x\n"));
        let parsed: Value = serde_saphyr::from_str(&rest).unwrap();
        assert_eq!(parsed, serde_json::json!({"pre-commit": {"commands": {"mine": {"run": "x"}}}}));
    }
}
