//! Takes a seal's notes along to its landing on a newer target, which runs the gates again and gathers no evidence.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use similar::DiffTag;

use super::diff::{compare, text_of};
use crate::git::Repo;
use crate::model::{Finding, Rule, Seal, TreeId, Waiver};
use crate::sys::error::Result;

/// A landing finds these anew, and what the seal said of them may no longer hold.
const FOUND_ANEW: [Rule; 3] = [Rule::ADMITTED_SHORTCUT, Rule::LEFT_OUT, Rule::BASELINE_FAILURE];

/// Adds `sealed_notes` to the landing's `notes`, and gives them and the seal's waivers their lines in the landing's tree.
pub fn onto(
    repo: &Repo,
    seal: &Seal,
    landing: &Seal,
    sealed_notes: &[Finding],
    notes: &mut Vec<Finding>,
    waivers: &mut [Waiver],
) -> Result<()> {
    let mut moves = BTreeMap::new();
    let mut moved = |finding: &Finding| -> Result<Vec<Finding>> {
        let Some(path) = finding.path.as_ref().filter(|_| finding.rule != Rule::OUTSIDE_CHANGE) else {
            return Ok(vec![finding.clone()]);
        };
        if !moves.contains_key(path) {
            moves.insert(path.clone(), Move::find(repo, seal, landing, path.as_ref())?);
        }
        Ok(moves[path].as_ref().map_or_else(|| vec![finding.clone()], |found: &Move| found.apply(finding)))
    };
    let fresh = notes.len();
    for note in sealed_notes.iter().filter(|note| !FOUND_ANEW.contains(&note.rule)) {
        for note in moved(note)? {
            if !notes[..fresh].iter().any(|known| is_the_same(known, &note)) {
                notes.push(note);
            }
        }
    }
    for waiver in waivers.iter_mut().filter(|waiver| seal.waivers.contains(waiver)) {
        let parts = moved(&waiver.finding)?;
        if let Some((first, last)) = parts.first().zip(parts.last()) {
            waiver.finding = Finding { end_line: last.end_line, ..first.clone() };
        }
    }
    Ok(())
}

fn is_the_same(a: &Finding, b: &Finding) -> bool {
    a.rule == b.rule && a.path == b.path && a.line == b.line && (a.line.is_some() || a.message == b.message)
}

/// What the target has done to one file of the seal.
struct Move {
    path: PathBuf,
    /// For each line of the seal's file, its number in the landing's, if it is still there.
    lines: Vec<Option<usize>>,
}

impl Move {
    /// `None` if the seal has no such text file.
    fn find(repo: &Repo, seal: &Seal, landing: &Seal, path: &Path) -> Result<Option<Self>> {
        let read = |tree: &TreeId, path: &Path| match repo.entry(tree, path).ok().flatten() {
            Some(entry) => text_of(repo, &entry),
            None => Ok(None),
        };
        let Some(old) = read(&seal.tree, path)? else { return Ok(None) };
        if let Some(new) = read(&landing.tree, path)? {
            return Ok(Some(Self::between(&old, &new, path)));
        }
        // The target has renamed it, so the landing changes a file that the seal did not.
        let sealed = repo.changes(&seal.base, &seal.tree)?;
        let mut candidates = vec![Self { path: path.into(), lines: Vec::new() }];
        for change in repo.changes(&landing.base, &landing.tree)? {
            if sealed.iter().all(|own| own.path != change.path)
                && let Some(new) = read(&landing.tree, &change.path)?
            {
                candidates.push(Self::between(&old, &new, &change.path));
            }
        }
        Ok(candidates.into_iter().max_by_key(|candidate| candidate.lines.iter().flatten().count()))
    }

    fn between(old: &str, new: &str, path: &Path) -> Self {
        let old: Vec<_> = old.lines().map(str::trim).collect();
        let new: Vec<_> = new.lines().map(str::trim).collect();
        let mut lines = vec![None; old.len()];
        for op in compare(&old, &new).iter().filter(|op| matches!(op.tag(), DiffTag::Equal | DiffTag::Replace)) {
            for (from, to) in op.old_range().zip(op.new_range()) {
                lines[from] = Some(to + 1);
            }
        }
        Self { path: path.into(), lines }
    }

    /// One finding for each range that its lines now make. If all have gone, it is about the whole file.
    fn apply(&self, finding: &Finding) -> Vec<Finding> {
        let in_file = Finding { line: None, end_line: None, ..finding.clone() }.at(&self.path);
        let Some(first) = finding.line else { return vec![in_file] };
        let last = finding.end_line.unwrap_or(first);
        let mut ranges: Vec<(usize, usize)> = Vec::new();
        for line in self.lines.iter().take(last).skip(first.saturating_sub(1)).flatten() {
            match ranges.last_mut() {
                Some((_, end)) if *end + 1 == *line => *end = *line,
                _ => ranges.push((*line, *line)),
            }
        }
        if ranges.is_empty() {
            return vec![in_file];
        }
        ranges.into_iter().map(|range| in_file.clone().on_lines(range)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_follows_its_lines() {
        let note = Finding::new(Rule::UNTESTED_LINES, "", "").at("a".as_ref()).on_lines((2, 3));
        for (new, expected) in [
            ("a\nb\nc\nd\n", &[(2, 3)][..]),
            ("x\ny\na\nb\nc\nd\n", &[(4, 5)]),
            ("b\r\nc\r\n", &[(1, 2)]),
            ("a\nb\nx\nc\nd\n", &[(2, 2), (4, 4)]),
            ("a\nd\n", &[]),
        ] {
            let moved = Move::between("a\nb\nc\nd\n", new, "a".as_ref()).apply(&note);
            let ranges: Vec<_> = moved.iter().filter_map(|note| note.line.zip(note.end_line)).collect();
            assert_eq!((&ranges[..], moved.is_empty()), (expected, false), "{new:?}");
        }
    }
}
