//! `audit`: holds commits against the receipts. Anyone who can push can write one, and only a signature says who did.

mod rerun;
mod standing;

use serde::Serialize;

use self::rerun::Rerun;
use self::standing::Judge;
use super::Context;
use crate::model::{CommitId, Finding};
use crate::seal::matching::{Filed, Receipts};
use crate::seal::signature::AllowedSigners;
use crate::sys::error::Result;

pub struct Request<'a> {
    pub range: &'a str,
    pub rerun: bool,
    pub require_signed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    Verified,
    /// It makes a verified change on a target that had moved, so its tree was never tested.
    SameChange,
    /// It lies between a receipt's base and the commit that the receipt speaks for.
    Covered,
    /// It does not claim to be a seal.
    Unsealed,
    /// It has a seal's trailers, and no receipt.
    NoReceipt,
    BadReceipt,
    /// It was changed since it was tested, or it is a merge of sealed work with a change of its own.
    OtherTree,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Signature {
    /// By this allowed signer.
    Good(String),
    Missing,
    /// It is no allowed signer's, or it is not of this receipt.
    Untrusted,
    /// It is good, but the commit puts that tree on top of other work, and so undoes that work.
    OtherBase,
    /// It is good, but this clone cannot tell whether the commit makes the change at the signed place in its files.
    UnknownPlace,
}

pub struct Audited {
    pub commit: CommitId,
    pub subject: String,
    pub standing: Standing,
    /// The commit's own, or those of the seals whose change it makes, the last seal first.
    pub receipts: Vec<Filed>,
    /// For a merge with no change of its own, those of the commits that it brings in.
    merged: Vec<Filed>,
    pub covered_by: Option<CommitId>,
    /// `None` unless signatures are required and a receipt speaks for it.
    pub signature: Option<Signature>,
    /// What a rerun found, if there was one.
    pub rerun: Option<Vec<Finding>>,
}

impl Audited {
    /// Whether a receipt speaks for it, with a good signature where one is required.
    pub fn is_accounted_for(&self) -> bool {
        self.is_sealed_work() && self.signature.as_ref().is_none_or(Signature::is_good)
    }

    fn is_sealed_work(&self) -> bool {
        matches!(self.standing, Standing::Verified | Standing::SameChange | Standing::Covered)
    }
}

impl Signature {
    fn is_good(&self) -> bool {
        matches!(self, Self::Good(_))
    }
}

pub fn audit(context: &Context, request: &Request) -> Result<Vec<Audited>> {
    let repo = &context.repo;
    let (old, new) = repo.range(context.place(), request.range)?;
    let policy = request.rerun.then(|| context.refuse_under_guard().and_then(|()| context.policy())).transpose()?;
    // No commit of the range can reach this one. The checked-out branch and the config may both be the author's.
    let signers = request.require_signed.then(|| AllowedSigners::at(repo, &old)).transpose()?;
    let listing = repo.listing(Some(&old), &new)?;
    let judge = || {
        let receipts = Receipts::read(repo, |_| true)?;
        Judge { repo, listing: &listing, receipts: &receipts, signers: signers.as_ref() }.all(&new)
    };

    let mut audited = judge()?;
    let lacks_a_receipt = |commit: &Audited| commit.standing == Standing::SameChange || !commit.is_accounted_for();
    if audited.iter().any(lacks_a_receipt) && context.refuse_under_guard().is_ok() {
        let before = repo.notes()?;
        crate::ops::receipts::fetch(context)?;
        if repo.notes()? != before {
            audited = judge()?;
        }
    }
    if let Some(policy) = &policy {
        let rerun = Rerun { context, policy, listing: &listing, start: &old, require_signed: request.require_signed };
        rerun.all(&mut audited)?;
    }
    Ok(audited)
}
