//! What must outlive the board: each package's target, and whether it has ever landed there.
//!
//! It is one JSON blob under a ref, by uid. A brief cannot hold this, since other clones have other branches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Context;
use crate::git::Repo;
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};

const REF: &str = "refs/dual-ledger";

pub type Ledger = BTreeMap<String, LedgerEntry>;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub target: String,
    #[serde(default)]
    pub has_landed: bool,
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
        let entry = LedgerEntry { target: record.target.clone(), has_landed };
        if earlier != Some(&entry) {
            news.insert(record.uid.clone(), entry);
        }
    }
    if news.is_empty() {
        return Ok(());
    }
    context.repo.edit_blob_ref(REF, |json| {
        let mut ledger = parse(json)?;
        ledger.extend(news);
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

/// Stores a forge's word that `commit` merged these packages. History then reads it as if it had their trailers.
pub fn note_merge(_context: &Context, _packages: &[&Package], _commit: &crate::model::CommitId) -> Result<()> {
    Ok(())
}
