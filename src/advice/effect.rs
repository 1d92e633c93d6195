//! What one step of a critique would do, told from its English wording.
//!
//! Wording only sorts a step. A fact goes only by `Archive <id>`, which the user must then pick.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::memory::terms;
use crate::memory::{Item, Tier, pairs};
use crate::model::Scope;
use crate::ops::Context;
use crate::text::pattern;

const TEST_FOLDERS: &[&str] = &["tests", "test", "spec", "__tests__"];

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Consequence {
    /// The step changes code.
    Code {
        /// The write scope of that change.
        scope: Scope,
    },
    /// The step asks to archive a fact.
    Archive {
        /// The step has the form `Archive <id>`. Without it, the facts that it is about are a guess.
        #[serde(skip)]
        is_by_id: bool,
    },
    /// The step asks to store a fact.
    Remember {
        /// The fact to store.
        fact: String,
    },
    /// The step goes against a recorded decision.
    Conflict,
}

fn stems(text: &str) -> BTreeSet<String> {
    terms::terms(text).iter().map(|term| terms::stem(term).to_owned()).collect()
}

/// With the facts that the step names, is near to, or goes against.
pub fn effect<'a>(action: &str, facts: &'a [Item], scope: impl Fn() -> Scope) -> (Consequence, Vec<&'a Item>) {
    static ABOUT_MEMORY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^\W*(?:\w+\W+){1,4}m-[0-9a-f]{8}\b|MEMORY\.md|\bproject memory|\bmemory (?:item|entr|fact)|^\W*(?:archive|forget|supersede)\b.*\b(?:fact|decision|constraint|memory|m-[0-9a-f]{8})|^\W*\w+ (?:\w+ ){0,3}facts?\b",
        )
    });
    static DROPS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\W*(?:\w+\W+){0,3}?(?:archive|forget|supersede|retire|remove|delete|drop|purge|prune)\b")
    });
    static ADDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)^(?:(?:record|store|add|save|note) (?:in|to) (?:project )?memory(?:\.md)?|record (?:a|the) decision)(?::| that) (.+)",
        )
    });
    static REVERSES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b(?:instead|rather than|replace|switch|migrate|move (?:from|away|off)|abandon|drop|stop|no longer|revers|revert|overwrit|overrul|remove|ditch)",
        )
    });
    let said = stems(action);
    let shared = |item: &Item| {
        let own = stems(&item.text);
        (own.intersection(&said).count(), own.len())
    };
    let is_named = |item: &&Item| {
        action.contains(&item.id()) || matches!(shared(item), (common, all) if common >= 2 && common * 4 >= all * 3)
    };
    if let Some(found) = ADDS.captures(action) {
        let proposed = Item::parse(&found[1], Tier::Warm);
        return (Consequence::Remember { fact: found[1].to_owned() }, pairs::near(&proposed, facts));
    }
    if let Some(named) = archived_by_id(action, facts) {
        return (Consequence::Archive { is_by_id: true }, named);
    }
    let named: Vec<_> = facts.iter().filter(is_named).collect();
    // Alone, those words are as likely about the program's own memory.
    let is_about_memory = ABOUT_MEMORY.is_match(action) || (action.contains("from memory") && !named.is_empty());
    if is_about_memory && DROPS.is_match(action) {
        return (Consequence::Archive { is_by_id: false }, named);
    }
    let is_opposed = |item: &&Item| {
        let is_about_it = is_named(item) || matches!(shared(item), (common, all) if common >= 2 && common * 3 >= all);
        item.is_decision() && is_about_it && REVERSES.is_match(action)
    };
    let opposed: Vec<_> = facts.iter().filter(is_opposed).collect();
    (if opposed.is_empty() { Consequence::Code { scope: scope() } } else { Consequence::Conflict }, opposed)
}

/// The facts of `Archive <id>, <id>: <why>`. Any other word before the colon makes it a sentence, and no such step.
fn archived_by_id<'a>(action: &str, facts: &'a [Item]) -> Option<Vec<&'a Item>> {
    let command = action.split(':').next()?.trim_end_matches('.');
    let mut words = command.split([' ', ',', '`']).filter(|word| !word.is_empty() && *word != "and");
    words.next().filter(|verb| verb.eq_ignore_ascii_case("archive"))?;
    let named: Option<Vec<_>> = words.map(|id| facts.iter().find(|item| item.id() == id)).collect();
    named.filter(|named| !named.is_empty())
}

/// The paths that an action names, or else the whole repository.
pub fn scope_of(context: &Context, action: &str, files: &[PathBuf]) -> Scope {
    let words = action
        .split(|c: char| c.is_whitespace() || "`'\"(),;:".contains(c))
        .map(|word| word.trim_end_matches('.').trim_start_matches("./"));
    let mut paths = BTreeSet::new();
    for word in words.filter(|word| word.contains(['/', '.']) && !word.starts_with('/') && !word.contains("..")) {
        let path = Path::new(word);
        let folder = path.parent().filter(|folder| folder.file_name().is_some());
        let by_name: Vec<_> = files.iter().filter(|file| file.ends_with(path)).take(2).collect();
        if files.iter().any(|file| file.starts_with(path) || folder.is_some_and(|folder| file.starts_with(folder))) {
            paths.insert(word.to_owned());
        } else if let [only] = by_name[..] {
            paths.insert(only.display().to_string());
        }
    }
    paths.retain(|path| !context.workspace().is_own(path.as_ref()));
    if !paths.is_empty() {
        paths.extend(
            TEST_FOLDERS
                .iter()
                .filter(|folder| files.iter().any(|file| file.starts_with(folder)))
                .map(ToString::to_string),
        );
    }
    Scope::try_from(Vec::from_iter(paths)).ok().filter(|scope| !scope.is_read_only()).unwrap_or_else(Scope::everything)
}
