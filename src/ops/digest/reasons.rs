//! Why a changed line is worth reading.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::diff::Line;
use crate::model::Rule;
use crate::rules::{FileChange, interface, manifests, tamper, test_config};
use crate::seal::account::Account;
use crate::text::pattern;

/// An admission is about the lines after its comment.
const LINES_OF_A_SHORTCUT: usize = 3;

/// The most pressing first. The spelling is public: it is in `reasons` in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    AdmittedShortcut,
    Waived,
    ChangedTests,
    Migration,
    Ci,
    Dependencies,
    Untested,
    Noted,
    /// It is not text, or too large, so no other reason could be looked for.
    Unread,
    PublicInterface,
}

/// Gives the changed lines their reasons. Returns those that hold for the file, even if it has no lines to mark.
pub fn mark(file: &FileChange, account: &Account, lines: &mut [Line]) -> BTreeSet<Reason> {
    let mut of_the_file = BTreeSet::from_iter(of_path(&file.path));
    for reason in &of_the_file {
        mark_where(lines, *reason, |_| true);
    }
    let is_here = |path: &Option<String>| path.as_deref().is_some_and(|path| Path::new(path) == file.path);
    for note in account.notes.iter().filter(|note| is_here(&note.path) && !super::is_minor(note)) {
        let (reason, more) = match note.rule.parse() {
            Ok(Rule::UNTESTED_LINES) => (Reason::Untested, 0),
            Ok(Rule::ADMITTED_SHORTCUT) => (Reason::AdmittedShortcut, LINES_OF_A_SHORTCUT),
            Ok(Rule::LEFT_OUT) => continue,
            _ => (Reason::Noted, 0),
        };
        mark_finding(lines, reason, note.line, note.end_line.or(note.line).map(|last| last.saturating_add(more)));
        of_the_file.insert(reason);
    }
    for waiver in account.waivers.iter().filter(|waiver| is_here(&waiver.path)) {
        mark_finding(lines, Reason::Waived, waiver.line, waiver.end_line.or(waiver.line));
        of_the_file.insert(Reason::Waived);
    }
    // These two have no place of their own, since they are about all of the code.
    if !tamper::is_test_path(&file.path) && interface::changes_code(file) {
        if account.waivers.iter().any(|waiver| waiver.rule.parse() == Ok(Rule::HELD_OUT_FAILED)) {
            mark_where(lines, Reason::Waived, |_| true);
        } else if account.notes.iter().any(|note| note.is(Rule::UNEXAMINED)) {
            mark_where(lines, Reason::Noted, |_| true);
        }
    }
    if !lines.is_empty() {
        mark_changed_tests(file, lines);
        mark_interface(file, lines);
    }
    of_the_file
}

/// The reason to read every change to a file at this path.
pub fn of_path(path: &Path) -> Option<Reason> {
    static MIGRATION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?ix-u) (?:^|/) (?: (?:migrations?|db/migrate|db/changelog|alembic/versions)/
            | (?: migrations?\.\w+ | schema\.(?:sql|prisma) | db/schema\.rb | v\d[\d._]*__\w+\.sql )$ )
            | \.(?:up|down)\.sql$",
        )
    });
    static CI: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:\.?ci|\.circleci|\.buildkite|\.github/(?:actions|scripts))/|(?:^|/)Jenkinsfile")
    });
    let name = path.to_string_lossy();
    let is_prose = path.extension().is_some_and(|extension| extension == "md" || extension == "rst");
    if is_prose {
        None
    } else if test_config::is_pipeline(path) || CI.is_match(&name) {
        Some(Reason::Ci)
    } else if manifests::affects_setup(path) || path.ends_with(".gitmodules") {
        Some(Reason::Dependencies)
    } else {
        (MIGRATION.is_match(&name) && !tamper::is_test_path(path)).then_some(Reason::Migration)
    }
}

/// Returns whether it marked any.
fn mark_where(lines: &mut [Line], reason: Reason, is_meant: impl Fn(&Line) -> bool) -> bool {
    let mut has_marked = false;
    for line in lines.iter_mut().filter(|line| line.is_changed() && is_meant(line)) {
        line.reasons.insert(reason);
        has_marked = true;
    }
    has_marked
}

/// A finding that names no changed line, such as one on a removed test, is about all changes to its file.
fn mark_finding(lines: &mut [Line], reason: Reason, first: Option<usize>, last: Option<usize>) {
    let is_inside = |line: &Line| line.new.is_some() && first.is_some() && first <= line.new && line.new <= last;
    if !mark_where(lines, reason, is_inside) {
        mark_where(lines, reason, |_| true);
    }
}

/// An edit counts if it takes away or alters a line of the tests. New tests, imports and layout do not.
fn mark_changed_tests(file: &FileChange, lines: &mut [Line]) {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^\s*(?:(?:import|use|using|from \S+ import) |(?:const|let|var) [^=]*= *require\(|$)")
    });
    let Some(first) = first_line_of_tests(file) else { return };
    let squeezed = |line: &Line| line.text.split_whitespace().collect::<String>();
    for edit in lines.chunk_by_mut(|a, b| a.edit == b.edit) {
        let added: BTreeSet<_> = edit.iter().filter(|line| line.old.is_none()).map(squeezed).collect();
        let is_lost = |line: &Line| {
            line.new.is_none()
                && line.old >= Some(first)
                && !IMPORT.is_match(&line.text)
                && !added.contains(&squeezed(line))
        };
        if edit.iter().any(is_lost) {
            mark_where(edit, Reason::ChangedTests, |_| true);
        }
    }
}

/// In the old file. Rust keeps tests in a module at the end of the code's own file.
fn first_line_of_tests(file: &FileChange) -> Option<usize> {
    static MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"#\[cfg\(test\)\]\s*(?:pub\S* )?mod \w+\s*\{"));
    let old = &file.old.as_ref()?.text;
    if tamper::is_test_path(&file.path) {
        return Some(1);
    }
    file.path.extension().filter(|extension| *extension == "rs")?;
    MODULE.find(old).map(|module| crate::text::line_at(old, module.start()))
}

fn mark_interface(file: &FileChange, lines: &mut [Line]) {
    for declaration in interface::changed(file) {
        let number = |line: &Line| if declaration.is_removed { line.old } else { line.new };
        // A signature may have changed on a later line than its first.
        let Some(start) = lines.iter().position(|line| number(line) >= Some(declaration.line)) else { continue };
        let Some(index) = (start..lines.len()).find(|index| lines[*index].is_changed()) else { continue };
        lines[index].reasons.insert(Reason::PublicInterface);
        // With its old form, where the edit begins with it.
        let edit = lines[index].edit;
        let is_first = !lines[..index].iter().rev().take_while(|line| line.edit == edit).any(|line| line.new.is_some());
        if is_first && !declaration.is_removed {
            mark_where(&mut lines[..index], Reason::PublicInterface, |line| line.edit == edit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::diff::FileDiff;
    use super::*;
    use crate::text;

    /// Each hunk as its lines, how many of them are to be read, and its reasons.
    fn hunks(path: &str, old: &str, new: &str, account: serde_json::Value) -> String {
        let side = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let file = FileChange::new(path, side(old), side(new));
        let diff = FileDiff::of(&file, None, &serde_json::from_value(account).unwrap());
        text::join(diff.hunks.iter().map(|hunk| {
            let (first, last) = hunk.numbers.unwrap_or_default();
            format!("{first}-{last} {} {:?}", hunk.lines_to_read, hunk.reasons)
        }))
    }

    #[test]
    fn a_change_is_marked_by_its_kind() {
        let test = "from a import f\n\ndef test_f():\n    assert f() == 1\n";
        let inline = "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n    const WANTED: u8 = 1;\n}\n";
        for (path, old, new, expected) in [
            ("test_a.py", test, &*test.replace("== 1", "== 2"), "4-4 2 {ChangedTests}"),
            ("test_a.py", test, "", "1-4 4 {ChangedTests}"),
            ("test_a.py", test, &(test.replace("import f", "import f, g") + "\ndef test_g():\n    assert g()\n"), ""),
            ("test_a.py", test, &test.replace('\n', "\r\n"), ""),
            ("a.rs", inline, &inline.replace("= 1", "= 2"), "4-4 2 {ChangedTests}"),
            ("a.rs", inline, &inline.replace("{ 1 }", "{ 2 }"), ""),
            ("a.py", "def f(a):\n    return 1\n", "def f(a, b):\n    return 1\n", "1-1 2 {PublicInterface}"),
            ("a.py", "def f(a):\n    return 1\n", "def f(a):\n    return 2\n", ""),
            ("web/package.json", "{}\n", "{ }\n", "1-1 2 {Dependencies}"),
            ("Cargo.lock", "", "", "0-0 0 {Dependencies}"),
            ("app/migrations/0002_x.sql", "", "drop table a;\n", "1-1 1 {Migration}"),
            ("docs/migration.md", "", "Words\n", ""),
            (".github/workflows/ci.yml", "on: push\n", "", "1-1 1 {Ci}"),
        ] {
            assert_eq!(hunks(path, old, new, serde_json::json!({})), expected, "{path}: {new}");
        }
    }

    #[test]
    fn a_finding_marks_its_own_lines() {
        let new = "x\n".repeat(30);
        let note = |rule, line: usize, end_line: usize| serde_json::json!({"notes": [{"rule": rule, "path": "a", "line": line, "end_line": end_line}]});
        for (account, expected) in [
            (note("untested-lines", 5, 9), "5-9 5 {Untested}"),
            (note("admitted-shortcut", 5, 5), "5-8 4 {AdmittedShortcut}"),
            (note("admitted-shortcut", 29, usize::MAX), "29-30 2 {AdmittedShortcut}"),
            (note("slop-banner", 5, 5), ""),
            (serde_json::json!({"notes": [{"rule": "unexamined"}]}), "1-30 30 {Noted}"),
            (serde_json::json!({"waivers": [{"rule": "stub", "path": "a", "by": "brief"}]}), "1-30 30 {Waived}"),
        ] {
            assert_eq!(hunks("a", "", &new, account), expected);
        }
    }
}
