//! Questions about many objects, each answered by one git process.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::{Git, Repo};
use crate::model::{CommitId, EntryId, TreeId};
use crate::sys::error::{Error, Kind, Result};
use crate::text;

/// Git merges no change into the line next to another change, so a clean merge keeps that line, and no line beyond it.
const CONTEXT: &str = "--unified=1";
/// Digests are compared between clones, so nothing is left to a setting or an attribute.
const PATCH: [&str; 9] = [
    "--patch",
    CONTEXT,
    "--inter-hunk-context=0",
    "--text",
    "--diff-algorithm=myers",
    "--no-indent-heuristic",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
];

/// A change, as the trees before and after it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreePair {
    pub old: TreeId,
    pub new: TreeId,
}

impl Repo {
    pub fn blobs(&self, ids: &[&EntryId]) -> Result<Vec<Vec<u8>>> {
        read_blobs(self.git(), ids)
    }

    /// The tree of each of these commits or trees that this clone has.
    pub fn trees_of(&self, ids: &[&str]) -> Result<Vec<Option<TreeId>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let names: String = ids.iter().map(|id| format!("{id}^{{tree}}\n")).collect();
        let check = self.git().env("GIT_NO_LAZY_FETCH", "1").args(["cat-file", "--batch-check=%(objectname)"]);
        let tree = |line: &str| super::is_object_id(line).then(|| line.to_owned().into());
        Ok(check.input(names).text()?.lines().map(tree).collect())
    }

    /// Those of these ids that name a tree of this clone. An id from a note goes through here before git is to read it.
    pub fn present_trees(&self, ids: &[&TreeId]) -> Result<BTreeSet<TreeId>> {
        let trees = self.trees_of(&ids.iter().map(|id| id.as_str()).collect::<Vec<_>>())?;
        Ok(trees.into_iter().flatten().collect())
    }

    /// The commits that lead to one of `commits`, and that `tip` has not. Those that this clone lacks are left out.
    pub fn outside_of(&self, tip: &CommitId, commits: &[&CommitId]) -> Result<Vec<CommitId>> {
        let walk = self.git().env("GIT_NO_LAZY_FETCH", "1").args(["rev-list", "--ignore-missing", "--stdin"]);
        let listing = walk.input(format!("{}^{tip}\n", one_a_line(commits))).text()?;
        Ok(listing.lines().map(|hex| hex.to_owned().into()).collect())
    }

    /// For each change, a digest of the paths that it touches. No file is read.
    pub fn path_digests(&self, changes: &[&TreePair]) -> Result<Vec<String>> {
        self.digests(changes, &["--raw"], |line| line.splitn(2, |byte| *byte == b'\t').nth(1))
    }

    /// For each change, a digest of the whole files that it touches, before and after. No file is read.
    pub fn file_digests(&self, changes: &[&TreePair]) -> Result<Vec<String>> {
        self.digests(changes, &["--raw", "--no-abbrev"], |line| Some(line))
    }

    /// For each change, a digest of its paths, modes, removed and added lines, and their neighbours, with no line numbers.
    pub fn patch_digests(&self, changes: &[&TreePair]) -> Result<Vec<String>> {
        self.digests(changes, &PATCH, |line| (!line.starts_with(b"index ") && !line.starts_with(b"@@")).then_some(line))
    }

    fn digests(&self, changes: &[&TreePair], form: &[&str], part: fn(&[u8]) -> Option<&[u8]>) -> Result<Vec<String>> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let headers: Vec<_> = changes.iter().map(|change| format!("{} {}\n", change.old, change.new)).collect();
        let git = self.git().config("core.quotePath", "true").config("diff.suppressBlankEmpty", "false");
        // Git would read the user's whole index, for attributes that have no effect here.
        let git = git.env("GIT_DIFF_OPTS", CONTEXT).env("GIT_INDEX_FILE", self.state_dir().join("no-index"));
        let git = git.args(["diff-tree", "--stdin", "-r", "--no-renames", "--ignore-submodules=none"]);
        let output = git.args(form).input(headers.concat()).bytes()?;
        // Git repeats each line of its input before that diff, and no line of a diff has that form.
        let mut digests: Vec<Sha256> = Vec::new();
        for line in output.split_inclusive(|byte| *byte == b'\n') {
            if headers.get(digests.len()).is_some_and(|header| header.as_bytes() == line) {
                digests.push(Sha256::new());
            } else if let Some((digest, part)) = digests.last_mut().zip(part(line)) {
                digest.update(part);
            }
        }
        if let Some(TreePair { old, new }) = changes.get(digests.len()) {
            let message = format!("cannot read the changes from {old} to {new}");
            return Err(Error::new(Kind::Git, message, "run `git fsck`, and fix what it names"));
        }
        Ok(digests.into_iter().map(|digest| text::hex(&digest.finalize())).collect())
    }
}

pub fn read_blobs(git: Git, ids: &[impl std::fmt::Display]) -> Result<Vec<Vec<u8>>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let output = git.args(["cat-file", "--batch=%(objectsize)"]).input(one_a_line(ids)).bytes()?;
    let mut rest = &output[..];
    let mut next = || {
        let (size, after) = rest.split_at(rest.iter().position(|byte| *byte == b'\n')?);
        let (blob, after) = after[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
        rest = after.get(1..)?;
        Some(blob.to_vec())
    };
    let missing = |id| Error::new(Kind::Git, format!("cannot read {id}"), "run `git fsck`, and fix what it names");
    ids.iter().map(|id| next().ok_or_else(|| missing(id))).collect()
}

fn one_a_line(ids: &[impl std::fmt::Display]) -> String {
    ids.iter().map(|id| format!("{id}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Change, Entry};

    const PLAIN: u32 = 0o100_644;

    /// The digests of changes to one file, each from the first text to the second text and its mode.
    fn digests(changes: &[(&str, &str, u32)]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::new(&crate::git::git_program().unwrap(), folder.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["init", "-q"]).run().unwrap();
        let repo = Repo::discover(folder.path()).unwrap();
        let tree = |content: &str, mode| {
            let entry = Entry { mode, oid: repo.write_blob(content).unwrap() };
            let file = Change { path: "file".into(), old: None, new: Some(entry) };
            repo.with(&repo.empty_tree().unwrap(), &[file]).unwrap()
        };
        let pair = |(old, new, mode): &(&str, &str, u32)| TreePair { old: tree(old, PLAIN), new: tree(new, *mode) };
        let pairs: Vec<_> = changes.iter().map(pair).collect();
        repo.patch_digests(&pairs.iter().collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn lines_that_a_clean_merge_may_bring_do_not_count() {
        let sealed = ("a\nb\nc\nd\n", "A\nb\nc\nD\n", PLAIN);
        let digests = digests(&[sealed, ("a\nb\nx\ny\nc\nd\n", "A\nb\nx\ny\nc\nD\n", PLAIN)]);
        assert_eq!(digests[0], digests[1]);
    }

    #[test]
    fn the_neighbouring_lines_count() {
        let digests = digests(&[("f\nx\ng\nx\n", "f\ny\ng\nx\n", PLAIN), ("f\nx\ng\nx\n", "f\nx\ng\ny\n", PLAIN)]);
        assert_ne!(digests[0], digests[1]);
    }

    #[test]
    fn every_byte_counts_and_so_do_order_and_mode() {
        let texts = ["b\nc\n", "c\nb\n", " b\nc\n", "b\r\nc\n", "b\nc", "b\0\nc\n", "b\0\nd\n", "a\n"];
        let mut changes: Vec<_> = texts.iter().map(|text| ("a\n", *text, PLAIN)).collect();
        changes.push(("a\n", texts[0], 0o100_755));
        let distinct: BTreeSet<_> = digests(&changes).into_iter().collect();
        assert_eq!(distinct.len(), changes.len());
    }
}
