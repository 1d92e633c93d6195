//! What each rule finds, with an example and its fix. `git dual explain` and `docs/reference/rules.md` show it.
//!
//! The entries are the TOML files beside this one, and every rule has exactly one. Their texts are Markdown, wrapped to
//! fit a terminal. A rule's severity and its waivers are not written there, since [`Rule`] knows them.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::Rule;

const GROUPS: &[&str] = &[
    include_str!("tests.toml"),
    include_str!("code.toml"),
    include_str!("comments.toml"),
    include_str!("files.toml"),
    include_str!("commands.toml"),
    include_str!("rounds.toml"),
    include_str!("judges.toml"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub title: String,
    /// The page below `docs/` for the entries that name none.
    pub see: String,
    pub rules: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    #[serde(rename = "id")]
    pub rule: Rule,
    pub summary: String,
    /// What it finds, and why that matters.
    pub finds: String,
    /// When a finding has another severity than its rule.
    severity_note: Option<String>,
    /// The example in words, for a rule that only a verification can raise.
    pub example: Option<String>,
    /// The example as a change, by path, for a rule that `check` raises.
    #[serde(default)]
    pub files: BTreeMap<String, ExampleDiff>,
    pub fix: String,
    /// What it does not report.
    pub passes: String,
    pub see: Option<String>,
}

/// A whole file, in which each line that is not empty starts with `-`, `+` or a space.
///
/// What must not or cannot be shown, such as a credential or a link, is described between `<` and `>`.
#[derive(Deserialize)]
pub struct ExampleDiff(pub String);

pub fn groups() -> Vec<Group> {
    GROUPS.iter().map(|source| toml::from_str(source).expect("a test reads every entry")).collect()
}

impl Entry {
    pub fn severity_note(&self) -> Option<&str> {
        if super::slop::is_rule(self.rule) {
            return Some("A verification deletes the comment or makes the finding a note, so it costs\nno round.");
        }
        self.severity_note.as_deref()
    }
}

impl ExampleDiff {
    /// `None` for a new file.
    pub fn before(&self) -> Option<String> {
        self.without('+')
    }

    /// `None` for a deleted file.
    pub fn after(&self) -> Option<String> {
        self.without('-')
    }

    fn without(&self, sign: char) -> Option<String> {
        let mut text = String::new();
        for line in self.0.lines().filter(|line| !line.starts_with(sign)) {
            text.push_str(line.get(1..).unwrap_or_default());
            text.push('\n');
        }
        (!text.is_empty()).then_some(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entries() -> Vec<Entry> {
        groups().into_iter().flat_map(|group| group.rules).collect()
    }

    #[test]
    fn every_rule_has_exactly_one_entry() {
        let entries = entries();
        for rule in Rule::ALL {
            assert_eq!(entries.iter().filter(|entry| entry.rule == *rule).count(), 1, "entries for `{rule}`");
        }
    }

    #[test]
    fn every_entry_has_one_kind_of_example() {
        for entry in entries() {
            assert_eq!(entry.example.is_some(), entry.files.is_empty(), "{}", entry.rule);
        }
    }

    #[test]
    fn a_diff_gives_both_sides_of_its_file() {
        let diff = ExampleDiff(" kept\n\n-old\n+  new\n".into());
        assert_eq!(diff.before().unwrap(), "kept\n\nold\n");
        assert_eq!(diff.after().unwrap(), "kept\n\n  new\n");
        assert_eq!(ExampleDiff("+new\n".into()).before(), None);
    }
}
