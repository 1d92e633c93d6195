//! Lets another package's check follow the test files that it names, when later work moves or removes them.

use std::path::Path;

use super::Context;
use crate::config::Policy;
use crate::exec::Command;
use crate::model::{Change, Rule, Treeish};
use crate::rules::tamper::is_test_path;
use crate::store::Package;
use crate::sys::error::Result;

/// The `checks` of `owner`, as they apply to the last attempt of `package`.
pub fn follow(
    context: &Context,
    policy: &Policy,
    package: &Package,
    owner: &Package,
    checks: Vec<Command>,
) -> Result<Vec<Command>> {
    let repo = &context.repo;
    let record = &package.record;
    let origin = owner.landed().or(owner.record.life.seal().map(|seal| &seal.commit));
    let Some(origin) = origin.filter(|commit| !checks.is_empty() && repo.has_tree(*commit)) else { return Ok(checks) };
    let base = record.base()?;
    let now: &dyn Treeish = match &record.work.attempt {
        Some(attempt) if repo.has_tree(&attempt.tree) => &attempt.tree,
        _ => base,
    };
    let changes = repo.changes(origin, now)?;
    let is_waived = package.brief.allow.contains(&Rule::TEST_REMOVED)
        || record.life.accepted().iter().any(|waiver| waiver.finding.rule == Rule::TEST_REMOVED);
    // The rules cannot read every kind of test, so a file that an agent deletes unasked must still fail its check.
    let may_be_gone = |path: &Path| is_waived || matches!(repo.entry(base, path), Ok(None));
    let followed = |check: Command| {
        let Some(argv) = &check.argv else { return Some(check) };
        let words = follow_words(argv, &changes, &may_be_gone)?;
        match Command::check(&shell_words::join(&words), policy) {
            Ok(moved) if words != *argv => Some(Command { inherited_from: check.inherited_from, ..moved }),
            _ => Some(check),
        }
    };
    Ok(checks.into_iter().filter_map(followed).collect())
}

/// `None` if every test file that the command names is gone.
fn follow_words(words: &[String], changes: &[Change], may_be_gone: &dyn Fn(&Path) -> bool) -> Option<Vec<String>> {
    let mut followed = Vec::new();
    for word in words {
        // pytest names a test as `path::name`.
        let (path, test) = word.split_at(word.find("::").unwrap_or(word.len()));
        let path = Path::new(path.trim_start_matches("./"));
        let deleted = changes.iter().find(|change| change.path == path && change.new.is_none() && is_test_path(path));
        match deleted.map(|deleted| new_place(deleted, changes)) {
            Some(Some(place)) => followed.push(format!("{}{test}", place.display())),
            Some(None) if may_be_gone(path) => {}
            _ => followed.push(word.clone()),
        }
    }
    let names_a_test = |word: &String| word.contains(['/', '.']) && is_test_path(word.as_ref());
    (followed.len() == words.len() || followed.iter().any(names_a_test)).then_some(followed)
}

/// The new file with the same content, or else the only new one with the same name.
fn new_place<'c>(deleted: &Change, changes: &'c [Change]) -> Option<&'c Path> {
    let added = || changes.iter().filter(|change| change.old.is_none());
    if let Some(same) = added().find(|change| change.new == deleted.old) {
        return Some(&same.path);
    }
    let mut namesakes = added().filter(|change| change.path.file_name() == deleted.path.file_name());
    let only = namesakes.next().filter(|_| namesakes.next().is_none())?;
    Some(&only.path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Entry;

    fn change(path: &str, old: &str, new: &str) -> Change {
        let entry =
            |content: &str| (!content.is_empty()).then(|| Entry { mode: 0o100_644, oid: content.to_owned().into() });
        Change { path: path.into(), old: entry(old), new: entry(new) }
    }

    #[test]
    fn a_check_follows_its_test_files() {
        let changes = [
            change("tests/test_a.py", "a", ""),
            change("tests/unit/test_renamed.py", "", "a"),
            change("tests/test_b.py", "b", ""),
            change("tests/unit/test_b.py", "", "b, edited"),
            change("tests/test_gone.py", "gone", ""),
            change("tool.sh", "tool", ""),
            change("bin/tool.sh", "", "tool"),
        ];
        for (command, may_be_gone, expected) in [
            ("pytest ./tests/test_a.py::test_x", false, Some("pytest tests/unit/test_renamed.py::test_x")),
            ("pytest tests/test_b.py tests/test_c.py", false, Some("pytest tests/unit/test_b.py tests/test_c.py")),
            ("pytest tests/test_gone.py tests/test_c.py", true, Some("pytest tests/test_c.py")),
            ("pytest -q tests/test_gone.py", true, None),
            ("pytest tests/test_gone.py", false, Some("pytest tests/test_gone.py")),
            ("sh tool.sh", true, Some("sh tool.sh")),
        ] {
            let words = shell_words::split(command).unwrap();
            let followed = follow_words(&words, &changes, &|_| may_be_gone).map(|words| words.join(" "));
            assert_eq!(followed.as_deref(), expected, "{command}");
        }
    }
}
