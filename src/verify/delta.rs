//! Rules that look only at the difference between the base and the snapshot.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::{LARGEST_SOURCE, Protected, Sources, credentials, line_endings};
use crate::git::Repo;
use crate::model::{Change, Entry, Finding, Matcher, Rule, Scope, TreeId};
use crate::plan::issue::is_ci_file;
use crate::rules::manifests;
use crate::sys::error::Result;
use crate::sys::files::MIB;
use crate::text;

const LARGE: u64 = MIB;
/// Larger files are not read into memory.
pub(super) const READABLE: u64 = 64 * MIB;
const LONGEST_LINK_CHAIN: usize = 40;

pub struct Delta<'a> {
    pub repo: &'a Repo,
    pub tree: &'a TreeId,
    pub changes: &'a [Change],
}

impl Delta<'_> {
    /// The rules that hold for any diff.
    pub fn findings(&self, sources: &Sources) -> Result<Vec<Finding>> {
        let mut findings = self.secrets(sources)?;
        findings.extend(line_endings::findings(self)?);
        let deleted = self.changes.iter().filter(|change| change.new.is_none());
        let mut deleted: HashSet<_> = deleted.filter_map(|change| Some(change.old.as_ref()?.oid.to_string())).collect();
        for change in self.changes {
            let has_moved = change.new.as_ref().is_some_and(|new| deleted.remove(&new.oid.to_string()));
            let mut found = vec![self.link(change)?];
            if !has_moved {
                found.extend([self.size(change)?, self.marker(change)?]);
            }
            findings.extend(found.into_iter().flatten().map(|finding| about(change, finding)));
        }
        Ok(findings)
    }

    pub fn secrets(&self, sources: &Sources) -> Result<Vec<Finding>> {
        credentials::findings(self, sources)
    }

    /// The rules that hold for a package's work.
    pub fn against_brief(&self, scope: &Scope, protected: &Protected) -> Result<Vec<Finding>> {
        if self.changes.is_empty() && !scope.is_read_only() {
            let advice = "Make the change that the goal asks for. If it cannot be done, say `stuck` under Outcome.";
            return Ok(vec![Finding::new(Rule::EMPTY_DIFF, "no file was changed", advice)]);
        }
        let matcher = scope.matcher();
        let mut findings = Vec::new();
        for change in self.changes {
            findings.extend(self.placement(change, scope, &matcher, protected)?.map(|finding| about(change, finding)));
        }
        Ok(findings)
    }

    /// For work from an issue, where a scope is not enough for the files of CI.
    pub fn against_ci(&self, allowed: &Scope) -> Vec<Finding> {
        let allowed = allowed.matcher();
        let message = "CI obeys this file, and work from an issue may change it only with the user's yes";
        let advice = "Undo the change. If the goal needs it, write `decision: <why>` under Open questions.";
        let refused = self.changes.iter().filter(|change| is_ci_file(&change.path) && !allowed.covers(&change.path));
        refused.map(|change| about(change, Finding::new(Rule::PROTECTED_PATH, message, advice))).collect()
    }

    fn placement(
        &self,
        change: &Change,
        scope: &Scope,
        matcher: &Matcher,
        protected: &Protected,
    ) -> Result<Option<Finding>> {
        let (verb, undo) = match (&change.old, &change.new) {
            (None, _) => ("added", "Delete it."),
            (_, None) => ("deleted", "Bring it back: `git show HEAD:<path>` prints the original."),
            _ => ("changed", "Undo the change: `git show HEAD:<path>` prints the original."),
        };
        if protected.covers(self.repo, change)? {
            let message = format!("{verb}, but it decides how work is judged, and only the user may change that");
            return Ok(Some(Finding::new(Rule::PROTECTED_PATH, message, undo)));
        }
        if in_scope(&change.path, matcher, self.changes) {
            return Ok(None);
        }
        let message = match scope.patterns() {
            [] => format!("{verb}, but this package is read-only"),
            patterns => format!("{verb}, but the write scope is {}", text::some_of(patterns, 6)),
        };
        let advice = format!("{undo} If the goal needs it, write `decision: <why>` under Open questions.");
        Ok(Some(Finding::new(Rule::OUT_OF_SCOPE, message, advice)))
    }

    fn link(&self, change: &Change) -> Result<Option<Finding>> {
        if !change.new.as_ref().is_some_and(Entry::is_link) || !self.escapes(&change.path)? {
            return Ok(None);
        }
        let advice = "Use a relative link to a file in the project, or a real file.";
        Ok(Some(Finding::new(Rule::SYMLINK_ESCAPE, "this link leads out of the project's files", advice)))
    }

    /// Resolves a path as the system would, through every link in the tree.
    fn escapes(&self, path: &Path) -> Result<bool> {
        let mut resolved = PathBuf::new();
        let mut rest = path.to_owned();
        let mut followed = 0;
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return Ok(false) };
            let mut next = parts.as_path().to_owned();
            match part {
                Component::CurDir => {}
                Component::ParentDir if resolved.pop() => {}
                Component::Normal(name) if !name.eq_ignore_ascii_case(".git") && followed <= LONGEST_LINK_CHAIN => {
                    resolved.push(name);
                    if let Some(link) = self.repo.entry(self.tree, &resolved)?.filter(Entry::is_link) {
                        next = Path::new(OsStr::from_bytes(&self.repo.blob(&link.oid)?)).join(next);
                        resolved.pop();
                        followed += 1;
                    }
                }
                _ => return Ok(true),
            }
            rest = next;
        }
    }

    fn size(&self, change: &Change) -> Result<Option<Finding>> {
        let size = self.file_size(change.new.as_ref())?;
        let old_size = self.file_size(change.old.as_ref())?;
        let was_as_large = old_size > LARGE && size <= 2 * old_size;
        if size <= LARGE || was_as_large || (manifests::is_lock(&change.path) && size <= READABLE) {
            return Ok(None);
        }
        let message = format!("{:.1} MiB, and the limit is {} MiB", size as f64 / MIB as f64, LARGE / MIB);
        Ok(Some(Finding::new(Rule::LARGE_FILE, message, "Delete it or make it smaller; history keeps it for ever.")))
    }

    fn marker(&self, change: &Change) -> Result<Option<Finding>> {
        let new = self.text(change.new.as_ref())?;
        if !new.lines().any(is_marker) {
            return Ok(None);
        }
        let advice = "Finish the merge: keep the right lines and delete the markers.";
        let finding = Finding::new(Rule::CONFLICT_MARKER, "a merge conflict marker is left in the file", advice);
        Ok(first_added_marker(&self.text(change.old.as_ref())?, &new)
            .map(|line| Finding { line: Some(line), ..finding }))
    }

    fn file_size(&self, entry: Option<&Entry>) -> Result<u64> {
        entry.filter(|entry| entry.is_file()).map_or(Ok(0), |entry| self.repo.blob_size(&entry.oid))
    }

    /// Empty for anything but a text file of a readable size.
    pub(super) fn text(&self, entry: Option<&Entry>) -> Result<String> {
        let (Some(entry), 1..=READABLE) = (entry, self.file_size(entry)?) else { return Ok(String::new()) };
        let bytes = self.repo.blob(&entry.oid)?;
        Ok(if bytes.contains(&0) { String::new() } else { String::from_utf8_lossy(&bytes).into_owned() })
    }
}

pub(super) fn about(change: &Change, finding: Finding) -> Finding {
    Finding { subject: change.new.as_ref().map(|entry| entry.oid.to_string()), ..finding.at(&change.path) }
}

/// A lock file is in scope with the manifest beside it, or with a changed one below it, as in a workspace.
pub fn in_scope(path: &Path, scope: &Matcher, changes: &[Change]) -> bool {
    let folder = path.parent().unwrap_or(path);
    scope.covers(path)
        || manifests::locked_by(path).any(|manifest| {
            let is_member =
                |other: &Path| other.ends_with(manifest) && other.starts_with(folder) && scope.covers(other);
            scope.covers(&folder.join(manifest)) || changes.iter().any(|change| is_member(&change.path))
        })
}

/// `=======` alone is not one: it underlines headings.
fn is_marker(line: &str) -> bool {
    let rest = line.strip_prefix("<<<<<<<").or_else(|| line.strip_prefix(">>>>>>>"));
    rest.is_some_and(|rest| rest.starts_with(' ') || rest.trim().is_empty())
}

fn first_added_marker(old: &str, new: &str) -> Option<usize> {
    let count = |text: &str| text.lines().filter(|line| is_marker(line)).count();
    if count(new) <= count(old) {
        return None;
    }
    if old.len().max(new.len()) as u64 > LARGEST_SOURCE {
        return new.lines().position(is_marker).map(|index| index + 1);
    }
    let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(old, new);
    let added = diff.iter_all_changes().find(|line| line.tag() == ChangeTag::Insert && is_marker(line.value()));
    added?.new_index().map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_markers_count() {
        let sample = "<<<<<<< a\n=======\n>>>>>>> b\n";
        assert_eq!(first_added_marker("x\n", &format!("x\r\n{sample}")), Some(2));
        assert_eq!(first_added_marker(sample, &format!("intro\n{sample}")), None);
        assert_eq!(first_added_marker("", "Heading\n=======\n>>>>>>>>>>>>\n"), None);
    }
}
