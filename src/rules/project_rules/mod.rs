//! `project-rule`: the user's own bans on imports and code patterns, held against added code.

mod imports;
mod patterns;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::identity::{self, Extent};
use super::syntax::Language;
use super::{FileChange, Source};
use crate::model::{Finding, Rule, Scope};
use crate::text::{self, secret};

/// One `[[verify.project_rules]]` table. It can be made only from a valid one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct ProjectRule(Written);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    paths: Option<Scope>,
    #[serde(default)]
    except: Scope,
    #[serde(default)]
    forbid_import: List,
    #[serde(default)]
    pattern: List,
    #[serde(default)]
    language: List,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum List {
    One(String),
    Many(Vec<String>),
}

/// A piece of code that a rule forbids.
struct Breach {
    /// Equal for the same breach in another place or layout.
    identity: String,
    what: String,
    lines: (usize, usize),
}

const LANGUAGES: &[(&str, &[Language])] = &[
    ("rust", &[Language::Rust]),
    ("python", &[Language::Python]),
    ("javascript", &[Language::JavaScript]),
    ("typescript", &[Language::TypeScript, Language::Tsx]),
    ("go", &[Language::Go]),
    ("java", &[Language::Java]),
];

pub fn findings(files: &[FileChange], rules: &[ProjectRule]) -> Vec<Finding> {
    identity::number_repeats(rules.iter().flat_map(|rule| rule.0.findings(files)).collect())
}

impl Written {
    fn languages(&self) -> impl Iterator<Item = Language> {
        let named = self.language.items();
        let rows = LANGUAGES.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|it| it == name));
        rows.flat_map(|(_, languages)| *languages).copied()
    }

    fn findings(&self, files: &[FileChange]) -> Vec<Finding> {
        let paths = self.paths.as_ref().map(Scope::matcher);
        let except = self.except.matcher();
        let is_covered = |file: &&FileChange| {
            paths.as_ref().is_none_or(|paths| paths.covers(&file.path)) && !except.covers(&file.path)
        };
        let mut compiled = HashMap::new();
        let mut breaches = |file: &FileChange, side: &Option<Source>| {
            let Some((source, language)) = side.as_ref().and_then(|source| Some((source, source.language?))) else {
                return Some(Vec::new());
            };
            if !self.languages().any(|known| known == language) {
                return Some(Vec::new());
            }
            let compile =
                || self.pattern.items().iter().filter_map(|it| patterns::compile(it, language)).collect::<Vec<_>>();
            let mut found = patterns::breaches(source, compiled.entry(language).or_insert_with(compile))?;
            found.extend(imports::breaches(&file.path, source, self.forbid_import.items()));
            Some(found)
        };
        let mut before = HashMap::new();
        let mut after = Vec::new();
        let mut findings = Vec::new();
        for file in files.iter().filter(is_covered) {
            for breach in breaches(file, &file.old).unwrap_or_default() {
                *before.entry(breach.identity).or_insert(0) += 1;
            }
            match breaches(file, &file.new) {
                Some(found) => after.extend(found.into_iter().map(|breach| (file, breach))),
                None => {
                    let cause = "it is nested too deeply for the project's patterns";
                    findings.push(Finding::new(Rule::NOT_JUDGED, cause, "Read this change yourself.").at(&file.path));
                }
            }
        }
        let is_added =
            |file: &FileChange, breach: &Breach| (breach.lines.0..=breach.lines.1).any(|line| file.is_added(line));
        // Breaches on old lines claim their old selves first.
        after.sort_by_cached_key(|(file, breach)| is_added(file, breach));
        for (file, breach) in after {
            let is_old =
                before.get_mut(&breach.identity).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
            if !is_old && is_added(file, &breach) {
                let message = format!("{} ({})", self.message, secret::redact(&breach.what));
                let advice = "Do this another way: the rule is the project's own, from .verify/verify.toml.";
                let finding = Finding::new(Rule::PROJECT_RULE, message, advice).at(&file.path).on_lines(breach.lines);
                let code = file.new.as_ref().map(|new| identity::code_at(new, breach.lines.0, Extent::Statement));
                let path = file.path.to_string_lossy();
                findings.push(finding.identified_by(&[&self.message, &path, &code.unwrap_or_default()]));
            }
        }
        findings.dedup_by(|later, first| {
            let is_on_the_same_line = later.place() == first.place();
            if is_on_the_same_line {
                first.identities.append(&mut later.identities);
            }
            is_on_the_same_line
        });
        findings
    }
}

impl TryFrom<Written> for ProjectRule {
    type Error = String;

    fn try_from(rule: Written) -> Result<Self, String> {
        let known = || LANGUAGES.iter().map(|(name, _)| *name);
        let is_invalid =
            |pattern: &&String| rule.languages().all(|language| patterns::compile(pattern, language).is_none());
        let fault = if rule.message.trim().is_empty() {
            "needs a `message` that says what is forbidden and why".to_owned()
        } else if rule.pattern.items().is_empty() && rule.forbid_import.items().is_empty() {
            "needs a `pattern` or a `forbid_import`".to_owned()
        } else if rule.paths.as_ref().is_some_and(Scope::is_read_only) {
            "has empty `paths`; leave the key out to cover every file".to_owned()
        } else if let Some(name) = rule.language.items().iter().find(|name| known().all(|known| known != *name)) {
            format!("names the language `{}`, which is not one of {}", text::clip(name, 40), text::join(known()))
        } else if let Some(name) = rule.forbid_import.items().iter().find(|name| !imports::is_module_name(name)) {
            format!("forbids the import `{}`, which is no module name such as `db` or `app.db`", text::clip(name, 80))
        } else if let Some(pattern) = rule.pattern.items().iter().find(is_invalid) {
            let shape = "one expression, statement or declaration of at most 500 bytes in its language";
            format!("has the pattern `{}`, which is not {shape}", text::clip(pattern, 80))
        } else {
            return Ok(Self(rule));
        };
        Err(format!("a project rule {fault}"))
    }
}

impl From<ProjectRule> for Written {
    fn from(rule: ProjectRule) -> Self {
        rule.0
    }
}

impl List {
    fn items(&self) -> &[String] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

impl Default for List {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}
