//! What the user has agreed to, for a command that their agent starts. Such a command grants nothing beyond it.
//!
//! It is checked again under each package's lock, so that a change after the question stops the act.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Context;
use crate::forge::Remotes;
use crate::model::{Id, PolicyFingerprint, Rule, Waiver};
use crate::store::Package;
use crate::sys::error::{Error, Kind, Result};
use crate::text::{self, secret};

/// The default agrees to nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consent {
    /// A digest of each package as the user was shown it.
    shown: BTreeMap<Id, String>,
    is_for_a_remote: bool,
}

impl Consent {
    pub fn to(context: &Context, packages: &[Package]) -> Result<Self> {
        Self::default().with(context, packages)
    }

    /// It also holds only while the packages would go to the same remote.
    pub fn to_submit(context: &Context, packages: &[Package]) -> Result<Self> {
        Self { is_for_a_remote: true, ..Self::default() }.with(context, packages)
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.shown.keys().copied()
    }

    fn with(mut self, context: &Context, packages: &[Package]) -> Result<Self> {
        for package in packages {
            self.shown.insert(package.id(), self.digest(context, package)?);
        }
        Ok(self)
    }

    fn digest(&self, context: &Context, package: &Package) -> Result<String> {
        let record = &package.record;
        let mut parts = vec![
            json!([record.uid, record.target, package.text]),
            json!([record.life.seal(), record.life.findings(), package.asked_waivers()]),
        ];
        if self.is_for_a_remote {
            parts.push(json!(destination(context, &record.target)?));
        }
        Ok(text::digest(json!(parts).to_string()))
    }
}

/// Passes for a command that the user has typed.
pub fn require(context: &Context, package: &Package) -> Result<()> {
    let Some(consent) = &context.consent else { return Ok(()) };
    if consent.shown.get(&package.id()) == Some(&consent.digest(context, package)?) {
        return Ok(());
    }
    let message = format!("{} has changed since the user confirmed it", package.id());
    Err(Error::new(Kind::Usage, message, "look at it again, and ask the user again"))
}

/// The remote that gets the branches for a target, with its address. Nothing is sent to find it.
pub fn destination(context: &Context, target: &str) -> Result<String> {
    let forge = &context.config.forge;
    let name = Remotes::of(&context.repo, &context.home)?.own(forge.remote.as_deref(), target)?.remote.name;
    let git = context.repo.git_in(&context.home);
    let addresses = git.args(["remote", "get-url", "--push", "--all", "--", &name]).text()?;
    let addresses = text::join(addresses.lines().chain(forge.url.as_deref()));
    Ok(format!("{name} ({})", secret::without_url_logins(&addresses)))
}

/// What the user has last let the package be judged by. That is `now`, unless a change has yet to be accepted.
pub fn accepted_fingerprint(package: &Package, now: PolicyFingerprint) -> PolicyFingerprint {
    let accepts_it =
        |waiver: &Waiver| waiver.finding.rule == Rule::POLICY_CHANGED && waiver.finding.subject == Some(now.digest());
    match &package.record.work.fingerprint {
        Some(pinned) if !package.record.life.accepted().iter().any(accepts_it) => pinned.clone(),
        _ => now,
    }
}
