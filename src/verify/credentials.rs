//! `secret`: a credential that this diff adds. One that was in a changed file before has only moved.

use std::collections::{BTreeMap, HashSet};

use super::Sources;
use super::delta::{Delta, READABLE, about};
use crate::git::Repo;
use crate::model::{Entry, Finding, Rule};
use crate::rules::{FileChange, manifests};
use crate::sys::error::Result;
use crate::sys::files::MIB;
use crate::text::{self, secret};

/// A large file is searched in windows that overlap by more than any secret is long.
const WINDOW: usize = MIB as usize;
const OVERLAP: usize = 16 * 1024;

const ADVICE: &str = "Remove the value and read it from the environment or a secret store. \
    If it is real, tell the user, who should replace it.";

/// The secrets that a diff adds to a file of any kind, at most one for each line.
pub fn findings(delta: &Delta, sources: &Sources) -> Result<Vec<Finding>> {
    let mut findings = in_source(&sources.files);
    sources.set_subjects(&mut findings);
    for change in delta.changes {
        let is_source = sources.has(&change.path) && !manifests::is_lock(&change.path);
        let is_link = change.new.as_ref().is_some_and(Entry::is_link);
        let mut added = PackageGuard::in_file(delta.repo, change.new.as_ref(), !is_source || is_link)?;
        if !added.tokens.is_empty() {
            let before = PackageGuard::in_file(delta.repo, change.old.as_ref(), true)?;
            added.tokens.retain(|fingerprint, _| !before.tokens.contains_key(fingerprint));
        }
        let mut found: Vec<_> = added.tokens.into_values().collect();
        for (value, finding) in added.known {
            let base = delta.repo.without(delta.tree, delta.changes)?;
            if !delta.repo.tree_holds(&base, &value)? {
                found.push(finding);
            }
        }
        for finding in found.into_iter().map(|finding| about(change, finding)) {
            if !findings.iter().any(|earlier| earlier.place() == finding.place()) {
                findings.push(finding);
            }
        }
    }
    Ok(findings)
}

/// The secrets in one file, each with its finding.
#[derive(Default)]
struct PackageGuard {
    /// By fingerprint.
    tokens: BTreeMap<String, Finding>,
    /// By value.
    known: BTreeMap<String, Finding>,
}

impl PackageGuard {
    fn in_file(repo: &Repo, entry: Option<&Entry>, with_tokens: bool) -> Result<Self> {
        let mut held = Self::default();
        let Some(entry) = entry.filter(|entry| !entry.is_submodule()) else { return Ok(held) };
        if repo.blob_size(&entry.oid)? > READABLE {
            return Ok(held);
        }
        let bytes = repo.blob(&entry.oid)?;
        let mut lines_before = 0;
        for start in (0..bytes.len()).step_by(WINDOW) {
            let window = String::from_utf8_lossy(&bytes[start..bytes.len().min(start + WINDOW + OVERLAP)]);
            held.search(&window, lines_before, with_tokens);
            if window.contains('\0') {
                // UTF-16 has a NUL beside each ASCII character.
                held.search(&window.replace('\0', ""), lines_before, with_tokens);
            }
            if let Some(passed) = bytes.get(start..start + WINDOW) {
                lines_before += passed.iter().filter(|byte| **byte == b'\n').count();
            }
        }
        Ok(held)
    }

    fn search(&mut self, text: &str, lines_before: usize, with_tokens: bool) {
        let finding = |message: String, line: usize| {
            Finding::new(Rule::SECRET, message, ADVICE).on_lines((lines_before + line, lines_before + line))
        };
        for known in secret::known::found_in(text) {
            let line = text::line_at(text, text.find(&known.value).unwrap_or_default());
            self.known.entry(known.value).or_insert(finding(format!("this is the value of {}", known.origin), line));
        }
        if with_tokens {
            // Lock files and data are full of hashes that follow a label.
            for token in secret::occurrences(text).into_iter().filter(|token| token.is_certain) {
                let message = format!("this looks like {}", token.category);
                self.tokens.entry(token.fingerprint).or_insert(finding(message, token.lines.0));
            }
        }
    }
}

fn in_source(files: &[FileChange]) -> Vec<Finding> {
    let sources =
        files.iter().filter(|file| !manifests::is_lock(&file.path)).filter_map(|file| Some((file, file.new.as_ref()?)));
    let mut found: Vec<_> =
        sources.flat_map(|(file, new)| secret::occurrences(&new.text).into_iter().map(move |it| (file, it))).collect();
    found.retain(|(file, it)| (it.lines.0..=it.lines.1).any(|line| file.is_added(line)));
    if found.is_empty() {
        return Vec::new();
    }
    let old = files.iter().flat_map(|file| &file.old).flat_map(|old| secret::occurrences(&old.text));
    let known: HashSet<_> = old.map(|it| it.fingerprint).collect();
    found.retain(|(_, it)| !known.contains(&it.fingerprint));
    found.dedup_by_key(|(file, it)| (&file.path, it.lines.0));
    let finding = |(file, it): (&FileChange, secret::Occurrence)| {
        Finding::new(Rule::SECRET, format!("this looks like {}", it.category), ADVICE).at(&file.path).on_lines(it.lines)
    };
    found.into_iter().map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::secret::tests::noise;

    fn change(path: &str, old: Option<&str>, new: Option<&str>) -> FileChange {
        FileChange::new(path, old.map(str::to_owned), new.map(str::to_owned))
    }

    #[test]
    fn an_added_credential_is_placed_and_never_shown() {
        let value = noise(36);
        let found =
            in_source(&[change("a.py", Some("x = 1\r\n"), Some(&format!("x = 1\r\ntoken = 'ghp_{value}'\r\n")))]);
        assert_eq!(found.iter().map(Finding::place).collect::<Vec<_>>(), [Some("a.py:2".to_owned())]);
        assert!(!format!("{found:?}").contains(&value[..8]));
    }

    #[test]
    fn a_credential_that_stays_or_moves_is_not_new() {
        let line = format!("token = 'ghp_{}'\n", noise(36));
        let longer = format!("{line}y = 2\n");
        let requoted = line.replace('\'', "\"");
        for files in [
            vec![change("a.py", Some(&line), Some(&longer))],
            vec![change("a.py", Some(&line), Some(&requoted))],
            vec![change("a.py", Some(&line), None), change("b.py", None, Some(&line))],
        ] {
            assert_eq!(in_source(&files), []);
        }
    }

    #[test]
    fn a_new_key_under_an_old_header_is_new() {
        let key = |body: String| format!("-----BEGIN {0} KEY-----\n{body}\n-----END {0} KEY-----\n", "PRIVATE");
        assert_eq!(in_source(&[change("key.pem", Some(&key(noise(60))), Some(&key(noise(64))))]).len(), 1);
    }
}
