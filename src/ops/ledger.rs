//! What must outlive the board: each package's target, whether it has ever landed there, and what a forge merged it in.
//!
//! It is one JSON blob under a ref, by uid. A brief cannot hold this, since other clones have other branches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Context;
use crate::git::Repo;
use crate::model::CommitId;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};

const REF: &str = "refs/dual-ledger";

pub type Ledger = BTreeMap<String, LedgerEntry>;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub target: String,
    #[serde(default)]
    pub has_landed: bool,
    /// The commits that merged it, by a forge's word.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged_in: Vec<CommitId>,
}

pub fn read(repo: &Repo) -> Result<Ledger> {
    parse(&repo.read_blob_ref(REF)?)
}

/// Brings the entries of these packages up to date.
pub fn note<'a>(context: &Context, packages: impl IntoIterator<Item = &'a Package>) -> Result<()> {
    let ledger = read(&context.repo)?;
    let mut news = Ledger::new();
    for package in packages.into_iter().filter(|package| !package.record.target.is_empty()) {
        let record = &package.record;
        let earlier = ledger.get(&record.uid).filter(|entry| entry.target == record.target);
        let has_landed =
            package.landed().is_some() || package.was_taken_out || earlier.is_some_and(|entry| entry.has_landed);
        if earlier.is_none_or(|entry| entry.has_landed != has_landed) {
            let entry = LedgerEntry { target: record.target.clone(), has_landed, merged_in: Vec::new() };
            news.insert(record.uid.clone(), entry);
        }
    }
    if news.is_empty() {
        return Ok(());
    }
    edit(&context.repo, |ledger| {
        for (uid, entry) in news {
            let merged_in = ledger.remove(&uid).map(|earlier| earlier.merged_in).unwrap_or_default();
            ledger.insert(uid, LedgerEntry { merged_in, ..entry });
        }
    })
}

/// Stores a forge's word that `commit` merged these packages. History then reads it as if it had their trailers.
pub fn note_merge(context: &Context, packages: &[&Package], commit: &CommitId) -> Result<()> {
    edit(&context.repo, |ledger| {
        for record in packages.iter().map(|package| &package.record) {
            let new = || LedgerEntry { target: record.target.clone(), has_landed: false, merged_in: Vec::new() };
            let entry = ledger.entry(record.uid.clone()).or_insert_with(new);
            if !entry.merged_in.contains(commit) {
                entry.merged_in.push(commit.clone());
            }
        }
    })?;
    // Also when the ledger had it already, since a kill may have come between the two.
    context.store.outdate_searches()
}

fn edit(repo: &Repo, change: impl FnOnce(&mut Ledger)) -> Result<()> {
    repo.edit_blob_ref(REF, |json| {
        let mut ledger = parse(json)?;
        change(&mut ledger);
        Ok(serde_json::to_vec(&ledger).unwrap_or_default())
    })
}

fn parse(json: &[u8]) -> Result<Ledger> {
    if json.is_empty() {
        return Ok(Ledger::new());
    }
    serde_json::from_slice(json).map_err(|cause| {
        let hint = format!("run `git update-ref -d {REF}`, then `git dual plan`");
        Error::new(Kind::Board, format!("cannot read {REF}: {cause}"), hint)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::{Git, git_program};
    use crate::sys::files;
    use crate::sys::progress::Silent;

    const BRIEF: &str = "---\ntitle: T\n---\n## Goal\nG\n## Evidence\nnone\n## Write scope\n- src\n## Boundaries\nnone\n\
                         ## Done when\n- It works\n## Return format\nA report\n## User's words\nDo it\n";

    #[test]
    fn a_forges_word_lands_a_commit_that_was_searched_before() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git::new(&git_program().unwrap(), folder.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let git = git.config("user.name", "Ada").config("user.email", "ada@example.com");
        git.clone().args(["init", "-q"]).run().unwrap();
        git.args(["commit", "-q", "--allow-empty", "-m", "Merged"]).run().unwrap();
        files::write(&folder.path().join("packets/WP-1/brief.md"), BRIEF).unwrap();
        let context = Context::open(folder.path(), &Silent).unwrap();
        context.register_home().unwrap();
        let read = || context.package("WP-1".parse().unwrap()).unwrap();
        let package = read();
        let commit = context.store.searched_tip(&package.record.target).unwrap().unwrap();
        assert_eq!(package.landed(), None);

        note_merge(&context, &[&package], &commit).unwrap();
        assert_eq!(read().landed(), Some(&commit));
        note(&context, [&read()]).unwrap();
        context.store.outdate_searches().unwrap();
        assert_eq!(read().landed(), Some(&commit));
    }
}
